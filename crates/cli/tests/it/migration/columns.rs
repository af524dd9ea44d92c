//! Importing Redis counters, auto-increment columns and PostgreSQL sequences.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use fahao_testkit::{StoreKind, StoreServer};

use super::{assert_has, generator_names, import};
use crate::support::{Node, Reply, Resp};

/// `INCR` on a key that Java serialized.
fn incr_serialized(port: u16) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(b"*2\r\n$4\r\nINCR\r\n$12\r\n\xac\xed\x00\x05t\x00\x05n:[1]\r\n").unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
#[ignore = "needs Redis"]
fn redis_counters_carry_on() {
    let (redis, node) = (StoreServer::start(StoreKind::Redis), Node::new().started());
    let (url, mut old, mut new) = (redis.url(), Resp::new(redis.port()), node.resp());
    old.call(&["EVAL", "for i = 1, 1200 do redis.call('SET', 'order:' .. i, i * 10) end", "0"]).unwrap();
    redis.execute("MSET order:note hello other 5");
    assert_eq!(incr_serialized(redis.port()), ":1");

    import(&node, &url, "redis --pattern none:* --name orders --apply").fails(1, "no counter");
    import(&node, &url, "redis --pattern * --name orders --apply").fails(1, "would capture");
    import(&node, &url, "redis --pattern order:* --name default --apply").fails(1, "cannot answer");
    import(&node, &url, "redis --pattern other --name other --apply").fails(1, "choose another --name");
    let plan = import(&node, &url, "redis --pattern order:* --name orders --fence").ok();
    assert_has(&plan, "raise 1200 counters");
    assert_has(&plan, "left out, such as \"order:note\"");
    assert_eq!((generator_names(&node), redis.execute("GET order:1")), (vec!["default".into()], "10".into()));

    let command = "redis --pattern order:* --name orders --margin 5 --fence --apply";
    import(&node, &url, command).ok();
    assert_eq!(new.call(&["INCR", "order:7"]).unwrap(), Reply::Integer(76));
    import(&node, &url, command).ok();
    assert_eq!(new.call(&["INCR", "order:7"]).unwrap(), Reply::Integer(77));
    assert_eq!(new.call(&["INCR", "order:1200"]).unwrap(), Reply::Integer(12006));
    assert!(matches!(old.call(&["INCR", "order:7"]).unwrap(), Reply::Error(_)));
    assert_eq!(redis.execute("MGET order:note other"), "hello\n5");

    import(&node, &url, r"redis --pattern \xac\xed*n:[1] --name orders --margin 0 --apply").ok();
    assert_eq!(incr_serialized(node.resp_port), ":2");
    assert_eq!(new.call(&["INCR", "order:7"]).unwrap(), Reply::Integer(78));
}

#[test]
#[ignore = "needs Redis"]
fn tomorrows_dated_key_counts_only_on_fahao() {
    let (redis, node) = (StoreServer::start(StoreKind::Redis), Node::new().started());
    let (url, mut old, mut new) = (redis.url(), Resp::new(redis.port()), node.resp());
    let now_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let key = |days: i64| format!("pay:{}:acme", &fahao_core::format_time(now_ms + days * 86_400_000)[..10]);
    redis.execute(&format!("SET {} 7", key(0)));
    for _ in 0..2 {
        import(&node, &url, "redis --pattern pay:* --name pay --fence --apply").ok();
    }
    for key in [key(1), key(30)] {
        assert!(matches!(old.call(&["INCR", &key]).unwrap(), Reply::Error(_)));
        assert_eq!(new.call(&["INCR", &key]).unwrap(), Reply::Integer(1));
    }
    assert_eq!(new.call(&["INCR", &key(0)]).unwrap(), Reply::Integer(1008));
}

#[test]
#[ignore = "needs MariaDB"]
fn an_auto_increment_column_carries_on_in_step() {
    let (db, node) = (StoreServer::start(StoreKind::MySql), Node::new().started());
    let (url, mut http) = (db.url(), node.http());
    db.execute(
        "SET GLOBAL auto_increment_increment = 10, GLOBAL auto_increment_offset = 3;
         CREATE TABLE `my orders` (id int AUTO_INCREMENT PRIMARY KEY); CREATE TABLE plain (id int);
         INSERT INTO `my orders` VALUES (13), (503); DELETE FROM `my orders` WHERE id = 503",
    );
    import(&node, &url, "auto-increment --table plain --name a --apply").fails(1, "no auto-increment column");
    import(&node, &url, "auto-increment --table absent --name a --apply").fails(1, "doesn't exist");
    let command = "auto-increment --table my~orders --name a --apply --margin";
    import(&node, &url, &format!("{command} 3000000000")).fails(1, "leaves nothing below 2147483647");
    import(&node, &url, &format!("{command} 100")).ok();
    import(&node, &url, &format!("{command} 100")).fails(0, "Nothing to do");
    assert_eq!(http.numbers("a", 2), [613, 623]);
    import(&node, &url, &format!("{command} 100 --offset 4")).fails(1, "does not keep to steps");
    import(&node, &url, &format!("{command} 90000")).ok();
    assert_eq!(http.numbers("a", 1), [90513]);

    // Two sites import the column at different moments.
    let site2 = format!("sqlite://{}", node.folder().join("site2.db").display());
    node.cli(&["split", "--from", &node.sqlite_url(), "--to", &site2]).ok();
    crate::support::wait_until("the node to hear of it", || node.cli(&["status"]).ok().contains("site1"));
    let ids = [&node, &Node::new().store(site2).started()].map(|node| {
        import(node, &url, "auto-increment --table my~orders --name b --apply --margin 100").ok();
        db.execute("INSERT INTO `my orders` VALUES ()");
        node.http().numbers("b", 100)
    });
    crate::support::assert_unique(ids.concat());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sequence_carries_on_above_what_sessions_have_cached() {
    let (db, node) = (StoreServer::start(StoreKind::Postgres), Node::new().started());
    let url = db.url();
    db.execute(r#"CREATE SEQUENCE "Orders" START 7 INCREMENT 5 CACHE 20; SELECT nextval('"Orders"')"#);
    db.execute("CREATE SEQUENCE down INCREMENT -1");
    import(&node, &url, "sequence --sequence absent --name a --apply").fails(1, "no sequence");
    import(&node, &url, "sequence --sequence down --name a --apply").fails(1, "counts down");
    let command = r#"sequence --sequence "Orders" --name a --margin 11 --apply"#;
    import(&node, &url, command).fails(1, "needs SELECT");
    db.execute(r#"GRANT SELECT ON "Orders" TO fahao"#);
    import(&node, &url, command).ok();
    import(&node, &url, command).fails(0, "Nothing to do");
    assert_eq!(node.http().numbers("a", 2), [117, 122]);
}
