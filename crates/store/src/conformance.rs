//! The tests that every [`Store`] must pass. Each panics on the first broken promise.
//!
//! They take several handles on one store, as several nodes would hold, and work in namespaces of their own.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_util::future::{join, join_all};

use crate::{Key, MAX_COMMIT_BYTES, MAX_NAME_BYTES, Op, Outcome, Record, Store, Token};

/// Runs every test. `nodes` are at least two handles on one store.
pub async fn run(nodes: &[Arc<dyn Store>]) {
    let (a, b) = (&*nodes[0], &*nodes[1]);
    conditions(a, b).await;
    atomicity(a).await;
    exact_keys(a).await;
    size_limits(a).await;
    paged_scans(a).await;
    one_creator_wins(nodes).await;
    exact_totals(nodes).await;
    no_write_skew(a, b).await;
    checks_do_not_starve_a_write(nodes).await;
    dropped_calls(a, b).await;
    steady_probe(a).await;
}

/// A record with a fresh token.
pub fn record(value: impl Into<Vec<u8>>) -> Record {
    let half = || u128::from(RandomState::new().hash_one(0));
    Record { token: Token(half() << 64 | half()), writes: 1, value: value.into() }
}

/// Reads one key, which must not fail.
pub async fn get(store: &dyn Store, key: &Key) -> Option<Record> {
    store.read(std::slice::from_ref(key)).await.expect("read").remove(0)
}

/// Creates a record, which must not fail.
pub async fn create(store: &dyn Store, key: &Key, value: impl Into<Vec<u8>>) -> Record {
    let record = record(value);
    assert!(commits(store, &[Op::Create(key.clone(), record.clone())]).await, "{key:?} was taken");
    record
}

async fn commits(store: &dyn Store, ops: &[Op]) -> bool {
    store.commit(ops).await.expect("commit") == Outcome::Committed
}

fn fresh_namespace() -> String {
    format!("test/{:x}", record([]).token.0)
}

async fn scan_all(store: &dyn Store, namespace: &str) -> Vec<(Vec<u8>, Record)> {
    let (mut records, mut cursor) = (Vec::new(), None);
    loop {
        let page = store.scan(namespace, cursor.as_deref()).await.expect("scan");
        records.extend(page.records);
        cursor = page.next;
        if cursor.is_none() {
            records.sort_by(|a, b| a.0.cmp(&b.0));
            records.dedup();
            return records;
        }
    }
}

/// Each kind of operation holds with the right token and with no other.
pub async fn conditions(a: &dyn Store, b: &dyn Store) {
    let key = Key::new(fresh_namespace(), "k");
    let needing = |token| {
        let key = || key.clone();
        [Op::Replace(key(), token, record("x")), Op::Delete(key(), token), Op::Check(key(), token)]
    };
    assert!(commits(a, &[]).await);
    assert_eq!(a.read(&[]).await.expect("read"), []);
    for op in needing(Token(0)) {
        assert!(!commits(a, &[op]).await, "a missing key bears no token");
    }
    assert_eq!(get(b, &key).await, None);

    let first = create(a, &key, "same").await;
    assert!(!commits(b, &[Op::Create(key.clone(), first.clone())]).await, "created twice");
    for op in [0, 64, 127].into_iter().flat_map(|bit| needing(Token(first.token.0 ^ 1 << bit))) {
        assert!(!commits(b, &[op]).await, "every bit of a token counts");
    }
    assert!(commits(b, &[Op::Check(key.clone(), first.token)]).await);
    assert!(commits(b, &[Op::Replace(key.clone(), first.token, first.clone())]).await, "rewrite as it is");
    assert_eq!(get(b, &key).await.as_ref(), Some(&first));

    let second = record("same");
    assert!(commits(b, &[Op::Replace(key.clone(), first.token, second.clone())]).await);
    for op in needing(first.token) {
        assert!(!commits(a, &[op]).await, "an old token held because the value recurred");
    }
    assert!(commits(a, &[Op::Delete(key.clone(), second.token)]).await);
    assert_eq!(get(b, &key).await, None);
    let third = create(b, &key, "same").await;
    for op in needing(first.token) {
        assert!(!commits(a, &[op]).await, "an old token held because the version recurred");
    }
    assert_eq!(get(a, &key).await, Some(third));
}

/// One failed condition, of any kind and in any position, undoes the whole commit.
pub async fn atomicity(store: &dyn Store) {
    let namespace = fresh_namespace();
    let keys = ["a", "b", "c", "d"].map(|name| Key::new(&namespace, name));
    let mut before = vec![None];
    for key in &keys[1..] {
        before.push(Some(create(store, key, "old").await));
    }
    let token = |i: usize| before[i].as_ref().expect("created").token;
    let (made, changed) = (record("made"), record("changed"));
    let good = [
        Op::Create(keys[0].clone(), made.clone()),
        Op::Replace(keys[1].clone(), token(1), changed.clone()),
        Op::Delete(keys[2].clone(), token(2)),
        Op::Check(keys[3].clone(), token(3)),
    ];
    for name in ["0", "bb", "z"] {
        let spoiler = Key::new(&namespace, name);
        create(store, &spoiler, "").await;
        for bad in [
            Op::Create(spoiler.clone(), record("")),
            Op::Replace(spoiler.clone(), Token(1), record("")),
            Op::Delete(spoiler.clone(), Token(1)),
            Op::Check(spoiler.clone(), Token(1)),
        ] {
            for position in [0, 2, 4] {
                let mut ops = good.to_vec();
                ops.insert(position, bad.clone());
                assert!(!commits(store, &ops).await, "{ops:?}");
                assert_eq!(store.read(&keys).await.expect("read"), before, "part of {ops:?} was applied");
            }
        }
    }
    assert!(commits(store, &good).await);
    assert_eq!(store.read(&keys).await.expect("read"), [Some(made), Some(changed), None, before[3].clone()]);
}

/// Keys that differ in any byte are different keys, and namespaces are flat.
pub async fn exact_keys(store: &dyn Store) {
    let base = fresh_namespace();
    let mut names: Vec<Vec<u8>> = [
        "", " ", "a", "A", "a ", "a\0", "\0", ".", "..", "/", "a/b", "b", "%61", "*", "'\\", "é", "e\u{301}",
    ]
    .map(Vec::from)
    .into();
    names.extend([vec![0xff], vec![0xfe], (0..=255).collect()]);
    names.sort();
    let namespaces =
        ["", "/", "/a", "/A", "/a/b", "/a:b", "/a_b", "/..", "0"].map(|end| format!("{base}{end}"));
    let mut expected = Vec::new();
    for namespace in &namespaces {
        let records: Vec<_> = names.iter().map(|name| (name.clone(), record(name.clone()))).collect();
        let ops: Vec<_> =
            records.iter().map(|(name, new)| Op::Create(Key::new(namespace, &**name), new.clone())).collect();
        assert!(commits(store, &ops).await, "keys in {namespace} were taken for others");
        expected.push(records);
    }
    for (namespace, records) in namespaces.iter().zip(expected) {
        assert_eq!(scan_all(store, namespace).await, records, "{namespace}");
        let backwards = || records.iter().rev().chain(&records[..1]);
        let keys: Vec<_> = backwards().map(|(name, _)| Key::new(namespace, &**name)).collect();
        let wanted: Vec<_> = backwards().map(|(_, record)| Some(record.clone())).collect();
        assert_eq!(store.read(&keys).await.expect("read"), wanted);
    }
    assert_eq!(scan_all(store, &format!("{base}/none")).await, []);
}

/// The largest keys, commits, reads and numbers that the seam allows all fit.
pub async fn size_limits(store: &dyn Store) {
    let count = store.max_ops();
    assert!(count >= 64);
    let namespace = format!("{:/<160}", fresh_namespace());
    let name = |i: usize| [&[0xff; MAX_NAME_BYTES - 8][..], &(i as u64).to_be_bytes()].concat();
    let keys: Vec<_> = (0..count).map(|i| Key::new(&namespace, name(i))).collect();
    let fill = || keys.iter().map(|_| record(vec![0; MAX_COMMIT_BYTES / count])).collect::<Vec<_>>();
    let (old, new) = (fill(), fill());
    let ops: Vec<_> = (0..count).map(|i| Op::Create(keys[i].clone(), old[i].clone())).collect();
    assert!(commits(store, &ops).await);
    let ops: Vec<_> =
        (0..count).map(|i| Op::Replace(keys[i].clone(), old[i].token, new[i].clone())).collect();
    assert!(commits(store, &ops).await);
    assert!(store.read(&keys).await.expect("read").into_iter().eq(new.iter().cloned().map(Some)));
    assert_eq!(scan_all(store, &namespace).await.len(), count);
    let ops: Vec<_> = (0..count).map(|i| Op::Delete(keys[i].clone(), new[i].token)).collect();
    assert!(commits(store, &ops).await);
    assert_eq!(scan_all(store, &namespace).await, []);

    // Together these pass the reply limits of gRPC and ZooKeeper.
    let keys = &keys[..20];
    let value: Vec<_> = (0..MAX_COMMIT_BYTES).map(|i| i as u8).collect();
    let large = Record { token: Token(u128::MAX), writes: i64::MAX as u64, value };
    for key in keys {
        assert!(commits(store, &[Op::Create(key.clone(), large.clone())]).await);
    }
    assert!(store.read(keys).await.expect("read").iter().all(|found| found.as_ref() == Some(&large)));
    assert_eq!(scan_all(store, &namespace).await.len(), keys.len());
}

/// A scan that deletes as it goes, as a purge does, still meets every record.
pub async fn paged_scans(store: &dyn Store) {
    let namespace = fresh_namespace();
    let names: BTreeSet<_> = (0..1500).map(|i| i.to_string().into_bytes()).collect();
    let ops: Vec<_> =
        names.iter().map(|name| Op::Create(Key::new(&namespace, &**name), record([7; 40]))).collect();
    for batch in ops.chunks(store.max_ops()) {
        assert!(commits(store, batch).await);
    }
    let doomed = |name: &[u8]| !name.ends_with(b"0");
    let (mut seen, mut cursor) = (BTreeSet::new(), None);
    loop {
        let page = store.scan(&namespace, cursor.as_deref()).await.expect("scan");
        let deletes: Vec<_> = (page.records.into_iter())
            .filter(|(name, _)| seen.insert(name.clone()) && doomed(name))
            .map(|(name, record)| Op::Delete(Key::new(&namespace, name), record.token))
            .collect();
        for batch in deletes.chunks(store.max_ops()) {
            assert!(commits(store, batch).await);
        }
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(seen, names);
    let left = scan_all(store, &namespace).await.into_iter().map(|(name, _)| name);
    assert!(left.eq(names.into_iter().filter(|name| !doomed(name))));
}

/// Of nodes that race to create a key, one is told so, and its record is the one stored.
pub async fn one_creator_wins(nodes: &[Arc<dyn Store>]) {
    for _ in 0..20 {
        let key = Key::new(fresh_namespace(), "k");
        let results = join_all(nodes.iter().map(async |node| {
            let mine = record("");
            commits(&**node, &[Op::Create(key.clone(), mine.clone())]).await.then_some(mine)
        }));
        let winners: Vec<_> = results.await.into_iter().flatten().collect();
        assert_eq!(winners, [get(&*nodes[0], &key).await.expect("nobody won")]);
    }
}

/// Racing increments of two counters, named in either order, hand out each number once.
pub async fn exact_totals(nodes: &[Arc<dyn Store>]) {
    const EACH: u64 = 20;
    let namespace = fresh_namespace();
    let keys = [Key::new(&namespace, "x"), Key::new(&namespace, "y")];
    for key in &keys {
        create(&*nodes[0], key, "").await;
    }
    let racers = nodes.iter().chain(nodes).enumerate().map(async |(racer, node)| {
        let mut won = Vec::new();
        while won.len() < EACH as usize {
            let found: Vec<_> = node.read(&keys).await.expect("read").into_iter().flatten().collect();
            let next = |old: &Record| Record { writes: old.writes + 1, ..record("") };
            let mut ops = [0, 1].map(|i| Op::Replace(keys[i].clone(), found[i].token, next(&found[i])));
            ops.rotate_left(racer % 2);
            if commits(&**node, &ops).await {
                assert_eq!(found[0].writes, found[1].writes);
                won.push(found[0].writes);
            }
        }
        won
    });
    let mut numbers = join_all(racers).await.concat();
    numbers.sort_unstable();
    let total = 2 * EACH * nodes.len() as u64;
    assert_eq!(numbers, Vec::from_iter(1..=total));
    assert_eq!(get(&*nodes[0], &keys[1]).await.expect("kept").writes, total + 1);
}

/// Two commits that each check what the other writes cannot both hold.
pub async fn no_write_skew(a: &dyn Store, b: &dyn Store) {
    let namespace = fresh_namespace();
    let keys = [Key::new(&namespace, "x"), Key::new(&namespace, "y")];
    let mut now = [create(a, &keys[0], "").await, create(a, &keys[1], "").await];
    for _ in 0..60 {
        let new = [record(""), record("")];
        let [first, second] = [(0, 1), (1, 0)].map(|(checked, written)| {
            [
                Op::Check(keys[checked].clone(), now[checked].token),
                Op::Replace(keys[written].clone(), now[written].token, new[written].clone()),
            ]
        });
        match join(commits(a, &first), commits(b, &second)).await {
            (true, true) => panic!("write skew: both commits held"),
            (true, false) => now[1] = new[1].clone(),
            (false, true) => now[0] = new[0].clone(),
            (false, false) => {}
        }
        assert_eq!(b.read(&keys).await.expect("read"), now.clone().map(Some));
    }
}

/// A record that every commit checks can still be changed, and no commit holds on its old token after that.
pub async fn checks_do_not_starve_a_write(nodes: &[Arc<dyn Store>]) {
    const EACH: usize = 200;
    let namespace = fresh_namespace();
    let hot = Key::new(&namespace, "hot");
    let token = create(&*nodes[0], &hot, "").await.token;
    let replaced = AtomicBool::new(false);
    let checkers = nodes.iter().cycle().take(4 * nodes.len()).enumerate().map(async |(checker, node)| {
        for round in 0..EACH {
            if checker == 0 && round == 10 {
                assert!(commits(&**node, &[Op::Replace(hot.clone(), token, record(""))]).await);
                return replaced.store(true, Ordering::SeqCst);
            }
            let too_late = replaced.load(Ordering::SeqCst);
            let own = Op::Create(Key::new(&namespace, format!("{checker}-{round}")), record(""));
            if !commits(&**node, &[Op::Check(hot.clone(), token), own]).await {
                return;
            }
            assert!(!too_late, "a check held on a token that had been replaced");
        }
        panic!("the write starved behind {EACH} rounds of checks");
    });
    join_all(checkers).await;
}

/// Polls `call` at most `polls` times, then drops it.
async fn abandon<T>(call: impl Future<Output = T>, mut polls: usize) {
    let mut call = std::pin::pin!(call);
    poll_fn(|context| {
        polls -= 1;
        if call.as_mut().poll(context).is_ready() || polls == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// After a call is dropped at any point, replies still match their calls and commits are still committed.
pub async fn dropped_calls(a: &dyn Store, b: &dyn Store) {
    for polls in (1..=6).cycle().take(18) {
        let namespace = fresh_namespace();
        let pair = [Key::new(&namespace, "x"), Key::new(&namespace, "y")];
        let ops = pair.clone().map(|key| Op::Create(key, record("dropped")));
        abandon(a.commit(&ops), polls).await;
        abandon(a.read(&pair), polls).await;
        abandon(a.scan(&namespace, None), polls).await;

        let key = Key::new(&namespace, "after");
        let after = create(a, &key, "after").await;
        assert_eq!(get(b, &key).await.as_ref(), Some(&after), "an acknowledged commit is not visible");
        assert_eq!(get(a, &key).await, Some(after));

        // The dropped commit may still land, so settle it by taking one of its keys.
        while get(b, &pair[0]).await.is_none() {
            commits(b, &[Op::Create(pair[0].clone(), record("settled"))]).await;
        }
        let landed = get(b, &pair[0]).await.as_ref() == ops[0].record();
        assert_eq!(get(b, &pair[1]).await.is_some(), landed, "half of a dropped commit was applied");
    }
}

/// A store that has not changed says the same of itself.
pub async fn steady_probe(store: &dyn Store) {
    let before = store.probe().await.expect("probe");
    create(store, &Key::new(fresh_namespace(), ""), "").await;
    let after = store.probe().await.expect("probe");
    assert_eq!((before.server, before.place), (after.server, after.place));
}
