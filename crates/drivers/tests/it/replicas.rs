//! What is asked of every store that has replicas.

use std::time::{Duration, Instant};

use fahao_store::conformance::{create, get, record};
use fahao_store::{Confirmation, Op, Outcome, Probe, Replicas, Sighting, Store};
use fahao_testkit::{Fate, Proxy, ReplicaSet, StoreKind, StoreServer};
use futures_util::future::join_all;

use crate::remote::{assert_refused, key, open, reach};

/// Probes until the store has settled on a server.
pub async fn settle(store: &dyn Store) -> Probe {
    let began = Instant::now();
    loop {
        match store.probe().await {
            Ok(probe) => return probe,
            Err(error) => assert!(!error.is_permanent() && began.elapsed().as_secs() < 60, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// One replica's answer.
pub async fn ask(store: &dyn Store, name: &str) -> Confirmation {
    let server = settle(store).await.server;
    store.confirm(&server, &[name.into()]).await.unwrap().remove(0)
}

/// Asks until the replica confirms, and returns its run.
pub async fn confirmed(store: &dyn Store, name: &str) -> String {
    let began = Instant::now();
    loop {
        match ask(store, name).await {
            Ok(run) => return run,
            Err(error) => assert!(began.elapsed().as_secs() < 30, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Asserts that the replica does not confirm, and comes to give `cause` as the reason. Returns whether that is
/// permanent.
pub async fn assert_unconfirmed(store: &dyn Store, name: &str, cause: &str) -> bool {
    let began = Instant::now();
    loop {
        let error = ask(store, name).await.expect_err(cause);
        if error.to_string().contains(cause) {
            assert!(error.to_string().starts_with("replica 127.0.0.1:"), "{error}");
            return error.is_permanent();
        }
        assert!(began.elapsed().as_secs() < 20, "{error}, in place of: {cause}");
    }
}

/// Asserts that a replica is refused for good while `change` holds, with `setting` named.
pub async fn assert_setting_is_checked(set: &ReplicaSet, [change, undo]: [&str; 2], setting: &str) {
    let (url, replica) = (set.url_with("replicas=all"), &set.members[1]);
    let store = open(&url);
    confirmed(&*store, "2").await;
    change.split("; ").for_each(|statement| drop(replica.execute(statement)));
    // A connection that is in use reads the settings again after a second.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert!(assert_unconfirmed(&*store, "2", setting).await);
    undo.split("; ").for_each(|statement| drop(replica.execute(statement)));
    confirmed(&*store, "2").await;
}

async fn survey(store: &dyn Store) -> Vec<String> {
    let word = |(name, sighting)| match sighting {
        Sighting::Writable(record) => format!("{name} {:?}", record.map(|record| record.value.len())),
        other => format!("{name} {other:?}"),
    };
    store.survey(&key("term")).await.into_iter().map(word).collect()
}

/// A survey is short, so on a busy machine it may miss a server that is well.
pub async fn assert_surveyed(store: &dyn Store, expected: &[String]) {
    let began = Instant::now();
    while let found = survey(store).await
        && !(found.len() == expected.len() && expected.iter().all(|one| found.contains(one)))
    {
        assert!(began.elapsed().as_secs() < 10, "{found:?}, in place of {expected:?}");
    }
}

/// A lone server says that it is one, in the same words whatever address leads to it.
pub async fn knows_a_lone_server(kind: StoreKind) {
    let mut server = StoreServer::start(kind);
    let probe = open(&server.url()).probe().await.unwrap();
    let facts = &probe.replication;
    assert_eq!((facts.replicas, &*facts.name, facts.servers.len()), (Replicas::Unstated, "1", 1));
    let proxy = Proxy::start(server.port());
    let other =
        open(&format!("{}?replicas=synchronous", server.url_via(&[proxy.port()]))).probe().await.unwrap();
    assert_eq!((other.server, other.replication.replicas), (probe.server, Replicas::Synchronous));

    // MySQL tells its starts apart by their second.
    tokio::time::sleep(Duration::from_secs(1)).await;
    server.restart();
    let restarted = settle(&*open(&server.url())).await.replication;
    assert_ne!(restarted.run, facts.run);
    assert!([facts, &restarted].iter().all(|facts| !facts.is_replicated && !facts.has_asynchronous_replica));

    let twice = server.url_via(&[server.port(), server.port()]);
    for (url, cause) in [
        (format!("{}?replicas=all", server.url()), "replicas=all needs the primary and every replica"),
        (format!("{twice}?replicas=all"), "repeats one"),
        (format!("{twice}?replicas=2"), "replicas=all or replicas=synchronous"),
    ] {
        assert_refused(fahao_drivers::open(&url), cause);
    }
}

/// Only a replica that has the writes confirms them, and its troubles are its own.
pub async fn confirms(kind: StoreKind) {
    let mut set = ReplicaSet::start(kind, 3);
    let store = open(&set.url_with("replicas=all"));
    let probe = settle(&*store).await;
    let (facts, both) = (&probe.replication, ["2".to_owned(), "3".to_owned()]);
    assert!(facts.replicas == Replicas::All && facts.is_replicated && facts.servers.len() == 3, "{facts:?}");
    assert_eq!(facts.servers[2].address, format!("127.0.0.1:{}", set.members[2].port()));
    let runs = [confirmed(&*store, "2").await, confirmed(&*store, "3").await];
    assert!(store.confirm("another server", &both).await.is_err());
    assert!(ask(&*store, "4").await.unwrap_err().is_permanent());

    // Each barrier sees replicas that are past its mark, which must not look like another past.
    join_all((0..16).map(async |task| {
        for round in 0..8 {
            create(&*store, &key(&format!("{task} {round}")), "").await;
            for (answer, run) in store.confirm(&probe.server, &both).await.unwrap().into_iter().zip(&runs) {
                match answer {
                    Ok(found) => assert_eq!(found, *run),
                    Err(error) => assert!(!error.to_string().contains("history"), "{error}"),
                }
            }
        }
    }))
    .await;

    // The barrier covers other nodes' commits.
    set.lag(2);
    create(&*open(&set.url()), &key("theirs"), "").await;
    let began = Instant::now();
    assert!(
        store.confirm(&probe.server, &both).await.unwrap()[1]
            .as_ref()
            .is_err_and(|error| !error.is_permanent())
    );
    assert!(began.elapsed() < Duration::from_secs(2));
    confirmed(&*store, "2").await;
    set.end_lag(2);
    confirmed(&*store, "3").await;

    // A commit that had begun would be held back if a replica's failure counted as the primary's.
    set.members[2].pause();
    let writes = async {
        let began = Instant::now();
        while began.elapsed() < Duration::from_millis(1200) {
            let op = Op::Create(key(&format!("{:?}", began.elapsed())), record(""));
            assert_eq!(store.commit(&[op]).await.unwrap(), Outcome::Committed);
        }
    };
    assert!(!tokio::join!(assert_unconfirmed(&*store, "3", "no answer"), writes).0);
    assert_surveyed(&*store, &["1 None".into(), "2 ReadOnly".into(), "3 Silent".into()]).await;
    set.members[2].restart();
    assert_ne!(confirmed(&*store, "3").await, runs[1]);
    assert_eq!(store.probe().await.unwrap().server, probe.server);

    // A replica of a replica counts, and not when the one between them lags.
    set.follow(2, 1);
    create(&*store, &key("relayed"), "").await;
    confirmed(&*store, "3").await;
    set.lag(1);
    create(&*store, &key("held up"), "").await;
    ask(&*store, "3").await.unwrap_err();
    set.end_lag(1);
    confirmed(&*store, "3").await;

    let [primary, replica] = [0, 1].map(|index| set.members[index].port());
    let proxies = [primary, replica].map(Proxy::start);
    let aliases = set.members[0].url_via(&[primary, proxies[0].port(), replica, proxies[1].port()]);
    let aliased = open(&format!("{aliases}?replicas=all"));
    assert!(assert_unconfirmed(&*aliased, "2", "same server as the primary").await);
    confirmed(&*aliased, "3").await;
    assert!(assert_unconfirmed(&*aliased, "4", &format!("same server as 127.0.0.1:{replica}")).await);
}

/// An old primary that nobody fenced gets no confirmation, and a node that has left it does not go back.
pub async fn deposes(kind: StoreKind) {
    let mut set = ReplicaSet::start(kind, 3);
    let proxy = Proxy::start(set.members[1].port());
    let url = set.members[0].url_via(&[set.members[0].port(), proxy.port(), set.members[2].port()]);
    let [stays, moves, asleep] = [(); 3].map(|()| open(&format!("{url}?replicas=all")));
    let kept = create(&*stays, &key("kept"), "").await;
    let (run, first) = (confirmed(&*stays, "2").await, settle(&*moves).await);

    set.promote(1, Fate::Serving);
    assert!(!assert_unconfirmed(&*stays, "2", "takes writes").await);
    create(&*open(&set.members[1].url()), &key("term"), "2").await;
    assert_surveyed(&*moves, &["1 None".into(), "2 Some(1)".into(), "3 ReadOnly".into()]).await;
    assert_eq!(moves.probe().await.unwrap().replication.name, "1");

    moves.prefer("2");
    let error = moves.commit(&[Op::Create(key("unannounced"), record(""))]).await.unwrap_err();
    assert!(error.to_string().contains("another has taken its place"), "{error}");
    let second = moves.probe().await.unwrap();
    assert_eq!((&*second.replication.name, &second.replication.run), ("2", &run));
    assert!(second.server != first.server && second.replication.is_replicated);
    assert_eq!(
        (get(&*moves, &key("kept")).await, get(&*moves, &key("unannounced")).await),
        (Some(kept), None)
    );
    assert!(moves.confirm(&first.server, &["3".into()]).await.is_err());
    proxy.retarget(set.members[1].port());
    assert_eq!(settle(&*moves).await.replication.name, "2");

    // The third server follows the old primary, which writes on until its log is the longer.
    for round in 0..20 {
        create(&*stays, &key(&format!("stale {round}")), "x".repeat(1000)).await;
    }
    confirmed(&*stays, "3").await;
    assert!(!assert_unconfirmed(&*moves, "3", "not on the primary's history").await);
    set.repoint(2);
    confirmed(&*moves, "3").await;
    ask(&*stays, "3").await.unwrap_err();

    // Demoted, reloaded and promoted again, the first server is not what it was.
    assert_eq!(settle(&*asleep).await.server, first.server);
    asleep.confirm(&first.server, &[]).await.unwrap();
    set.rejoin(0);
    confirmed(&*moves, "1").await;
    set.switch_over(0);
    assert!(asleep.confirm(&first.server, &[]).await.is_err());
    let third = settle(&*asleep).await;
    assert!(third.replication.name == "1" && third.server != first.server);
    assert_eq!(settle(&*moves).await.server, third.server);
    assert_eq!(get(&*moves, &key("stale 0")).await, None);
    confirmed(&*moves, "2").await;
    confirmed(&*moves, "3").await;
}

/// Whatever was confirmed outlives each kind of promotion, and a primary that hangs holds up nothing.
pub async fn fails_over(mut set: ReplicaSet, rounds: usize) {
    let store = open(&set.url_with("replicas=all"));
    let mut servers = Vec::new();
    for (round, fate) in
        [Fate::Paused, Fate::Killed, Fate::Serving].into_iter().cycle().take(rounds).enumerate()
    {
        let (heir, probe) = (set.others()[round % set.others().len()], settle(&*store).await);
        assert_eq!(probe.replication.name, set.name(set.primary()));
        assert!(!servers.contains(&probe.server));
        servers.push(probe.server);
        let (kept, lost) = (key(&format!("kept {round}")), key(&format!("lost {round}")));
        let record = create(&*store, &kept, "").await;
        let run = confirmed(&*store, &set.name(heir)).await;
        set.lag(heir);
        create(&*store, &lost, "").await;

        let old = set.promote(heir, fate);
        let began = Instant::now();
        let prefer = async {
            let is_heir =
                |(name, sighting): &_| *name == set.name(heir) && matches!(sighting, Sighting::Writable(_));
            while !store.survey(&kept).await.iter().any(is_heir) {}
            store.prefer(&set.name(heir));
        };
        let (read, ()) = tokio::join!(store.read(std::slice::from_ref(&kept)), prefer);
        assert!(fate == Fate::Serving || read.is_err());
        let facts = settle(&*store).await.replication;
        assert!(began.elapsed() < Duration::from_millis(2500), "{fate:?}: {:?}", began.elapsed());
        assert_eq!((facts.name, facts.run), (set.name(heir), run));
        assert_eq!((get(&*store, &kept).await, get(&*store, &lost).await), (Some(record), None));

        set.others().into_iter().filter(|&other| other != old).for_each(|other| set.repoint(other));
        set.rejoin(old);
    }
    let record = create(&*store, &key("last"), "").await;
    set.switch_over(set.others()[0]);
    store.prefer(&set.name(set.primary()));
    reach(&*store).await;
    assert_eq!(get(&*store, &key("last")).await, Some(record));
    for other in set.others() {
        confirmed(&*store, &set.name(other)).await;
    }
}

/// Three promotions in a pair, or as many as `FAHAO_TEST_PROMOTIONS` says among three servers.
pub fn size_and_rounds() -> (usize, usize) {
    std::env::var("FAHAO_TEST_PROMOTIONS").map_or((2, 3), |rounds| (3, rounds.parse().expect("a number")))
}

/// [`fails_over`], for servers that the URL lists.
pub async fn keeps_confirmed_writes(kind: StoreKind) {
    let (size, rounds) = size_and_rounds();
    fails_over(ReplicaSet::start(kind, size), rounds).await;
}
