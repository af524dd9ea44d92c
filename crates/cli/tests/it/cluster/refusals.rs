//! A store that cannot or must not be used is one clear message, with no secret in it.

use fahao_testkit::StoreKind::{Etcd, MySql, Postgres, Redis, Sqlite, ZooKeeper};
use fahao_testkit::{Options, StoreKind, StoreServer};

use super::rig::{on_servers, start};
use crate::support::{Node, free_port};

const PASSWORD: &str = "hunter2";

mod bad_stores {
    super::on_servers!(bad_stores: mysql postgres redis etcd zookeeper);
}

#[track_caller]
fn assert_refused(url: &str, words: &str) {
    // So few connections that no machine's limit on open files draws a warning.
    let said = Node::new().store(url).config("[limits]\nconnections = 10").try_start().unwrap_err();
    print!("{said}");
    assert!(said.contains(words) && said.lines().count() == 1, "expected one line with {words:?}: {said}");
    assert!(!said.contains(PASSWORD), "{said}");
}

#[test]
fn bad_urls_and_files() {
    let port = free_port();
    assert_refused(&format!("mongodb://fahao:{PASSWORD}@127.0.0.1:{port}/ids"), "postgres://");
    assert_refused(&format!("fahao:{PASSWORD}@127.0.0.1:{port}"), "postgres://");
    assert_refused(&format!("mysql://fahao:{PASSWORD}@127.0.0.1:port/ids"), "HOST:PORT");
    assert_refused(&format!("redis://:{PASSWORD}@127.0.0.1:{port}?pasword={PASSWORD}"), "option");

    let folder = Node::new();
    let file = folder.write("notes.txt", "not a database, and longer than a header would be. ".repeat(9));
    assert_refused(&format!("sqlite://{}", file.display()), "not a database");
    assert_refused(&format!("sqlite://{}/fahao.db", file.display()), "cannot be opened");
}

fn bad_stores(kind: StoreKind) {
    let server =
        StoreServer::start_with(kind, Options { password: Some(PASSWORD.into()), ..Options::default() });
    // The password as people type it, so that a leak would be found.
    let login = |user: &str, password: &str, port| {
        let url = server.url_via(&[port]);
        format!("{}://{user}:{password}@{}", url.split_once("://").unwrap().0, url.split_once('@').unwrap().1)
    };
    let user = if kind == Redis { "" } else { "fahao" };
    let url = login(user, PASSWORD, server.port());
    let mut node = Node::new().store(&url);
    start(&mut node);

    let nowhere = free_port();
    assert_refused(&login(user, PASSWORD, nowhere), &nowhere.to_string());
    assert_refused(&login(user, &format!("{PASSWORD}-wrong"), server.port()), "password");

    let guest = login("guest", PASSWORD, server.port());
    match kind {
        MySql => server.execute(&format!("CREATE USER guest IDENTIFIED BY '{PASSWORD}'")),
        Postgres => server.execute(&format!("CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")),
        Redis => server.execute(&format!("ACL SETUSER guest on >{PASSWORD} ~theirs:* +@all")),
        Etcd | ZooKeeper | Sqlite => String::new(),
    };
    assert_refused(&if kind == Etcd { format!("{url}?prefix=theirs") } else { guest }, "permission denied");

    // A client cannot see etcd's or ZooKeeper's settings.
    let unsafe_setting = match kind {
        MySql => Some(("SET GLOBAL innodb_flush_log_at_trx_commit = 2", "innodb_flush_log_at_trx_commit")),
        Postgres => Some(("ALTER ROLE fahao SET synchronous_commit = off", "synchronous_commit")),
        Redis => Some(("CONFIG SET appendfsync everysec", "appendfsync")),
        Etcd | ZooKeeper | Sqlite => None,
    };
    if let Some((statement, setting)) = unsafe_setting {
        server.execute(statement);
        assert_refused(&url, setting);
        assert_refused(&url, "--trust-store");
        node.stop();
        node.args.push("--trust-store".into());
        start(&mut node);
        assert!(node.log().contains(setting));
    }
    assert_eq!(node.http().ids("default", 1).len(), 1);
    let shown = [node.http().get("/v1/status").body, node.http().get("/metrics").body, node.log()];
    assert!(!shown.concat().contains(PASSWORD));
}
