//! fahao and an old system on one counter.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use fahao_testkit::{Proxy, StoreKind, StoreServer, free_port};
use serde_json::json;

use super::old::{self, STEP, Writer};
use super::{assert_has, import};
use crate::support::{Node, assert_unique, wait_until};

fn shared(node: &Node, name: &str, system: &str, url: &str, key: &str) {
    let source = json!({ "type": system, "url": url, "key": key });
    node.http().define(name, &json!({ "kind": "sequence", "source": source }).to_string());
}

/// Ends the writers when the test fails, too.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Each writer hammers its counter while fahao issues from it, through a crash, a clean restart and a detach.
fn side_by_side(node: &mut Node, writers: Vec<(&str, Writer)>) {
    let names: Vec<_> = writers.iter().map(|(name, _)| *name).collect();
    let (mut ours, stop) = (vec![Vec::new(); names.len()], &AtomicBool::new(false));
    let mut draw = |node: &Node| {
        let mut http = node.http();
        for _ in 0..6 {
            names.iter().zip(&mut ours).for_each(|(name, ids)| ids.extend(http.numbers(name, 900)));
        }
    };
    let theirs: Vec<_> = thread::scope(|scope| {
        let _stop = StopOnDrop(stop);
        let hammer = |(_, mut writer): (&str, Writer)| {
            scope.spawn(move || {
                let mut ids = Vec::new();
                while let Some(more) = writer.fetch().filter(|_| !stop.load(Relaxed)) {
                    ids.extend(more);
                    thread::sleep(Duration::from_millis(1));
                }
                (ids, writer)
            })
        };
        let running: Vec<_> = writers.into_iter().map(hammer).collect();
        draw(node);
        node.kill();
        node.start();
        draw(node);
        node.stop();
        node.start();
        draw(node);
        assert!(!running.iter().any(|writer| writer.is_finished()), "fahao broke the old system's fetch");
        for name in &names {
            node.cli(&["detach", name]).ok();
        }
        wait_until("the fences to stop the writers", || running.iter().all(|writer| writer.is_finished()));
        running.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    draw(node);
    node.kill();
    node.start();
    draw(node);
    for ((name, ours), (theirs, mut writer)) in names.iter().zip(ours).zip(theirs) {
        assert_eq!(writer.fetch(), None, "{name} got past the fence");
        assert!(ours.last() > theirs.last());
        assert!(*name != "tinyid" || ours.iter().all(|id| id % 3 == 2), "these belong to another database");
        let mut all: Vec<_> =
            ours.iter().map(|&id| (id, true)).chain(theirs.iter().map(|&id| (id, false))).collect();
        assert_unique(all.iter().map(|(id, _)| *id));
        all.sort();
        let touching = all.windows(2).filter(|pair| pair[0].1 != pair[1].1 && pair[1].0 - pair[0].0 <= 3);
        assert!(touching.count() >= 2, "the ranges of {name} never met");
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn no_duplicate_beside_any_segment_table() {
    let db = old::database();
    db.execute(&format!(
        "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('leaf', {STEP});
         INSERT INTO tiny_id_info (biz_type, max_id, step, delta, remainder) VALUES ('tinyid', 1, {STEP}, 3, 2);
         INSERT INTO id_segment (biz_tag, step, max_id) VALUES ('ecp-uid', {STEP}, 1);
         INSERT INTO cosid (name) VALUES ('cosid')"
    ));
    // fahao's own state sits in the same database.
    let mut node = Node::new().store(db.url()).started();
    let systems = ["leaf", "tinyid", "ecp-uid", "cosid"];
    for system in systems {
        import(&node, &db.url(), &format!("{system} --apply")).ok();
    }
    side_by_side(&mut node, systems.map(|system| (system, Writer::sql(system, &db))).into());
}

#[test]
#[ignore = "needs Redis"]
fn no_duplicate_beside_redis_counters() {
    let (redis, mut node) = (StoreServer::start(StoreKind::Redis), Node::new().started());
    // Beyond what Lua's numbers hold exactly.
    redis.execute("MSET plain 9007199254740993 cosid:{shop.order}.adder 0");
    shared(&node, "plain", "redis", &redis.url(), "plain");
    import(&node, &redis.url(), "cosid --apply").ok();
    assert_eq!(node.http().numbers("plain", 1), [9007199254740994]);
    assert_eq!(node.http().numbers("shop.order", 1), [1]);
    let writers = [("plain", "plain"), ("shop.order", "cosid:{shop.order}.adder")];
    side_by_side(&mut node, writers.map(|(name, key)| (name, Writer::redis(key, &redis))).into());

    redis.execute("SET brief 5 EX 1000");
    redis.execute("RPUSH list 5");
    for (key, words) in [("absent", "is missing"), ("brief", "PERSIST"), ("list", "holds no counter")] {
        shared(&node, key, "redis", &redis.url(), key);
        assert_has(&node.http().issue(key, 1).unwrap().body, words);
    }
    assert_eq!(redis.execute("EXISTS absent"), "0");

    // Another generator, or another cluster, would carry on from the same number as the one that detached.
    assert_has(&redis.execute("GET plain"), "fahao-detached:9007");
    let other = Node::new().started();
    for (node, name) in [(&node, "again"), (&other, "plain")] {
        shared(node, name, "redis", &redis.url(), "plain");
        let refusal = node.http().post(&format!("/v1/generators/{name}/detach"), "").body;
        assert_has(&refusal, "another cluster or generator");
    }
    redis.execute("SET tenant:1 5");
    let take_over = "redis --pattern tenant:* --name tenants --fence --apply";
    import(&node, &redis.url(), take_over).ok();
    import(&node, &redis.url(), take_over).ok();
    assert_has(&import(&other, &redis.url(), take_over).stderr, "another cluster or generator");
}

/// The old system has moved to the new primary, and will take the same numbers there.
fn assert_demotion_stops_takes(system: &str, url: &str, demote: impl FnOnce()) {
    let node = Node::new().started();
    shared(&node, "order", system, url, "order");
    // A node that issues keeps its connection to the source, so the demotion happens under it.
    node.http().numbers("order", 1);
    let reserve = || node.http().post("/v1/generators/order/reserve", r#"{"count":1}"#);
    assert_eq!(reserve().status, 200);
    demote();
    assert_has(&reserve().body, "replica or read-only");
}

#[test]
#[ignore = "needs MariaDB"]
fn a_demoted_database_grants_nothing_to_a_user_who_may_still_write() {
    let db = old::database();
    db.execute("INSERT INTO leaf_alloc (biz_tag, step) VALUES ('order', 7); GRANT ALL ON *.* TO fahao");
    assert_demotion_stops_takes("leaf", &db.url(), || drop(db.execute("SET GLOBAL read_only = 1")));
}

#[test]
#[ignore = "needs Redis"]
fn a_demoted_redis_grants_nothing_though_it_takes_writes() {
    let redis = StoreServer::start(StoreKind::Redis);
    redis.execute("SET order 5");
    redis.execute("CONFIG SET replica-read-only no");
    let demote = || drop(redis.execute(&format!("REPLICAOF 127.0.0.1 {}", free_port())));
    assert_demotion_stops_takes("redis", &redis.url(), demote);
}

#[test]
#[ignore = "needs MariaDB"]
fn conventions_fences_and_faults() {
    let (db, mut node) = (old::database(), Node::new().started());
    let url = db.url();
    db.execute(
        "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('leaf', 7), ('back', 7), ('lost', 7);
         INSERT INTO tiny_id_info (biz_type, max_id, step, delta, remainder)
            VALUES ('tinyid', 1, 7, 1, 0), ('odd', 1, 7, 2, 1);
         INSERT INTO id_segment (biz_tag, step, max_id) VALUES ('ecp-uid', 7, 1);
         INSERT INTO cosid (name) VALUES ('cosid')",
    );
    for (system, first) in [("leaf", 1), ("tinyid", 2), ("ecp-uid", 2), ("cosid", 1)] {
        let twin = format!("{system}2");
        shared(&node, system, system, &url, system);
        shared(&node, &twin, system, &url, system);
        assert_eq!(node.http().numbers(system, 3), [first, first + 1, first + 2], "{system}");
        let last = *Writer::sql(system, &db).fetch().unwrap().last().unwrap();
        let fence =
            |name| node.http().post(&format!("/v1/generators/{name}/detach"), "").json()["first"].clone();
        let floor = fence(system);
        assert!(floor.as_str().unwrap().parse::<u64>().unwrap() > last);
        assert_has(&node.http().issue(&twin, 1).unwrap().body, "is fenced");
        let refusal = node.http().post(&format!("/v1/generators/{twin}/detach"), "").body;
        assert_has(&refusal, "another cluster or generator");
        // Its owner finds its own name on the fence.
        import(&node, &url, &format!("{system} --tag {system} --take-over --apply")).ok();
    }

    // The way back, as the documents give it.
    db.execute(
        "DELETE FROM leaf_alloc WHERE biz_tag = 'fahao-detached:leaf';
         UPDATE leaf_alloc SET max_id = 5000000 WHERE biz_tag = 'leaf';
         UPDATE tiny_id_info SET biz_type = 'tinyid', max_id = 5000000 WHERE biz_type = 'fahao-detached:tinyid'",
    );
    assert_eq!(Writer::sql("leaf", &db).fetch().unwrap()[0], 5000000);
    assert!(Writer::sql("tinyid", &db).fetch().unwrap()[0] > 5000000);

    let refusal = |node: &Node, name| node.http().issue(name, 1).unwrap().body;
    shared(&node, "odd", "tinyid", &url, "odd");
    assert_has(&refusal(&node, "odd"), "needs start = 1 and increment = 2");
    assert_eq!(db.execute("SELECT max_id FROM tiny_id_info WHERE biz_type = 'odd'"), "1");
    shared(&node, "absent", "leaf", &url, "absent");
    assert_has(&refusal(&node, "absent"), "has no row for");

    shared(&node, "back", "leaf", &url, "back");
    node.http().numbers("back", 5000);
    node.stop();
    db.execute("UPDATE leaf_alloc SET max_id = 1 WHERE biz_tag = 'back'");
    node.start();
    assert_has(&refusal(&node, "back"), "went backwards");

    // A take that the database applies after fahao has given up on it is never issued.
    let proxy = Proxy::start(db.port());
    shared(&node, "lost", "leaf", &db.url_via(&[proxy.port()]), "lost");
    let issued = node.http().numbers("lost", 1);
    let (runtime, stored) =
        (old::runtime(), || db.execute("SELECT max_id FROM leaf_alloc WHERE biz_tag = 'lost'"));
    let before = stored();
    let mut holder =
        runtime.block_on(mysql_async::Conn::from_url(format!("{url}?prefer_socket=false"))).unwrap();
    let mut run =
        |sql| runtime.block_on(mysql_async::prelude::Queryable::query_drop(&mut holder, sql)).unwrap();
    run("BEGIN; SELECT * FROM leaf_alloc WHERE biz_tag = 'lost' FOR UPDATE");
    let mut http = node.http();
    let caller = thread::spawn(move || http.issue("lost", 5000).unwrap().status);
    let waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'UPDATE%leaf_alloc%'";
    wait_until("the take to wait for the row", || db.execute(waiting) != "0");
    proxy.black_hole();
    run("COMMIT");
    assert_eq!(caller.join().unwrap(), 503);
    let unknown = before.parse::<u64>().unwrap()..stored().parse().unwrap();
    assert!(!unknown.is_empty());
    proxy.cut();
    proxy.heal();
    let mut later = Vec::new();
    wait_until("the source to answer", || {
        later.extend(
            node.http()
                .issue("lost", 5000)
                .ok()
                .filter(|reply| reply.status == 200)
                .map(|reply| reply.numbers()),
        );
        !later.is_empty()
    });
    assert!(!later[0].iter().chain(&issued).any(|id| unknown.contains(id)));
}
