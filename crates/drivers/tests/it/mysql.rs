use fahao_store::conformance::create;
use fahao_testkit::StoreKind::MySql;
use fahao_testkit::{Proxy, ReplicaSet, StoreServer, wait_until};

use crate::remote::{assert_demotion_is_noticed, assert_refused, assert_risks, key, open, reach};
use crate::replicas::{assert_setting_is_checked, assert_unconfirmed, confirmed, settle};

crate::common_tests!(
    MySql,
    "needs mariadb-server",
    [conforms, rides_out_faults, checks_passwords, speaks_tls]
);
crate::common_tests!(
    MySql,
    "needs mariadb-server",
    replicas,
    [knows_a_lone_server, confirms, deposes, keeps_confirmed_writes]
);

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn minds_settings_rights_and_schema() {
    let server = StoreServer::start(MySql);
    let (url, store) = (server.url(), open(&server.url()));
    create(&*store, &key("k"), "").await;
    server
        .execute("SET GLOBAL innodb_flush_log_at_trx_commit = 2; ALTER TABLE fahao_records ENGINE = MyISAM");
    assert_risks(&url, &["innodb_flush_log_at_trx_commit", "InnoDB"]).await;

    server.execute("DROP TABLE fahao_records; CREATE TABLE theirs (id INT PRIMARY KEY)");
    reach(&*store).await;
    create(&*store, &key("k"), "").await;
    assert_refused(open(&format!("{url}?table=theirs")).probe().await, "did not write");
    assert_refused(open(&format!("{url}?tls=true")).probe().await, "TLS");

    server.execute(
        "REVOKE ALL ON fahao.* FROM fahao; GRANT SELECT, INSERT, UPDATE, DELETE ON fahao.* TO fahao",
    );
    fahao_store::conformance::conditions(&*open(&url), &*open(&url)).await;
    assert_refused(open(&format!("{url}?table=new")).probe().await, "CREATE");
    assert_refused(open(&format!("{url}_missing")).probe().await, "permission denied");
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn follows_the_writable_server() {
    let [old, new] = [(); 2].map(|()| StoreServer::start(MySql));
    new.execute("SET GLOBAL read_only = 1");
    let store = open(&old.url_via(&[new.port(), old.port()]));
    create(&*store, &key("k"), "").await;
    assert_eq!(old.execute("SELECT COUNT(*) FROM fahao_records"), "1");
    assert_demotion_is_noticed(&old.url(), || drop(old.execute("SET GLOBAL read_only = 1"))).await;
    new.execute("SET GLOBAL read_only = 0");
    reach(&*store).await;
    create(&*store, &key("k"), "").await;
    assert_eq!(new.execute("SELECT COUNT(*) FROM fahao_records"), "1");
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn a_client_that_hangs_after_a_conflict_loses_its_locks() {
    use fahao_store::{Op, Token};
    let server = StoreServer::start(MySql);
    let proxy = Proxy::start(server.port());
    let store = open(&server.url_via(&[proxy.port()]));
    create(&*store, &key("k"), "").await;
    // The answer is held back, so no ROLLBACK follows; and the call, no longer polled, keeps its connection.
    proxy.delay(std::time::Duration::from_secs(3600));
    let ops = [Op::Delete(key("k"), Token(0))];
    let mut hung = store.commit(&ops);
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), &mut hung).await.is_err());
    assert_eq!(server.execute("UPDATE fahao_records SET writes = 7; SELECT writes FROM fahao_records"), "7");
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn what_is_issued_from_without_a_write_is_synced_before_it_is_shown() {
    use fahao_store::conformance::{get, record};
    use fahao_store::{Key, Op};
    let server = StoreServer::start(MySql);
    let proxy = Proxy::start(server.port());
    let store = open(&server.url_via(&[proxy.port()]));
    let (sure, unsure) = (create(&*store, &key("sure"), "").await, record(""));
    let reply = Key::new("replies/order", "k");
    create(&*open(&server.url()), &reply, "").await;
    proxy.delay(std::time::Duration::from_secs(3600));
    store.commit(&[Op::Create(key("unsure"), unsure.clone())]).await.unwrap_err();
    proxy.delay(std::time::Duration::ZERO);

    // As when the log cannot be synced: the row is there to be read, and no write gets through.
    server.execute(
        "CREATE TRIGGER stall BEFORE INSERT ON fahao_records FOR EACH ROW
            SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'stalled'",
    );
    assert_eq!(get(&*store, &key("sure")).await, Some(sure));
    for key in [key("unsure"), reply] {
        assert!(store.read(&[key]).await.unwrap_err().to_string().contains("stalled"));
    }
    server.execute("DROP TRIGGER stall");
    assert_eq!(get(&*store, &key("unsure")).await, Some(unsure));
    assert_eq!(server.execute("SELECT COUNT(*) FROM fahao_records"), "3");
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn uuid_short_does_not_look_like_a_restart() {
    let server = StoreServer::start(MySql);
    let released = "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, UUID_SHORT() >> 24)";
    let (store, name) = (open(&server.url()), server.execute(released));
    assert_eq!(store.probe().await.unwrap().server, name);
    server.execute("DO BENCHMARK(1 << 24, UUID_SHORT())");
    assert_ne!(server.execute(released), name);
    for store in [store, open(&server.url())] {
        assert_eq!(store.probe().await.unwrap().server, name);
    }
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn replicas_need_gtids() {
    let servers = [(); 2].map(|()| StoreServer::start(MySql));
    let store =
        open(&format!("{}?replicas=all", servers[0].url_via(&servers.each_ref().map(StoreServer::port))));
    let server = store.probe().await.unwrap().server;
    assert_refused(store.confirm(&server, &["2".into()]).await, "GTIDs: set log_bin");
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn replicas_that_only_seem_to_have_a_write_do_not_confirm() {
    let mut set = ReplicaSet::start(MySql, 2);
    let url = set.url_with("replicas=all");
    let is_mariadb = set.members[0].execute("SELECT @@version").contains("MariaDB");
    // MySQL shows its replicas only to a user with this right.
    set.members[0].execute(if is_mariadb { "DO 0" } else { "GRANT PROCESS ON *.* TO fahao" });
    let store = open(&url);
    assert!(settle(&*store).await.replication.has_asynchronous_replica);
    for (setting, wrong) in [("innodb_flush_log_at_trx_commit", 2), ("sync_binlog", 0)] {
        let [change, undo] = [wrong, 1].map(|value| format!("SET GLOBAL {setting} = {value}"));
        assert_setting_is_checked(&set, [&change, &undo], setting).await;
    }

    // Received, and not applied.
    confirmed(&*store, "2").await;
    set.members[1].execute("STOP REPLICA SQL_THREAD");
    create(&*store, &key("in the relay log"), "").await;
    assert_unconfirmed(&*store, "2", "lacks").await;
    set.members[1].execute("START REPLICA");
    confirmed(&*store, "2").await;

    // Applied, by a replica that takes writes too.
    set.members[1].execute("SET GLOBAL read_only = 0");
    assert_unconfirmed(&*store, "2", "takes writes").await;

    // It took one and was demoted again. The primary's numbers then pass that one's.
    set.members[1].execute("CREATE TABLE errant (id INT PRIMARY KEY); SET GLOBAL read_only = 1");
    set.members[1].execute(if is_mariadb { "SET GLOBAL gtid_strict_mode = 0" } else { "DO 0" });
    for name in ["a", "b", "c"] {
        create(&*store, &key(name), "").await;
    }
    set.catch_up(1);
    assert_unconfirmed(&*store, "2", "not on the primary's history").await;
    set.rejoin(1);
    confirmed(&*store, "2").await;

    // Its GTIDs advance, and the table does not.
    let filter = if is_mariadb {
        "SET GLOBAL replicate_ignore_table = 'fahao.fahao_records'"
    } else {
        "CHANGE REPLICATION FILTER REPLICATE_IGNORE_TABLE = (fahao.fahao_records)"
    };
    set.members[0].execute("SET GLOBAL binlog_format = ROW");
    set.members[1].execute(&format!("STOP REPLICA; {filter}; START REPLICA"));
    assert_unconfirmed(&*open(&url), "2", "replication filters").await;
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn a_replica_confirms_nothing_while_an_earlier_write_is_unapplied() {
    let set = ReplicaSet::start(MySql, 2);
    let (primary, replica) = (&set.members[0], &set.members[1]);
    let store = open(&set.url_with("replicas=all"));
    primary.execute("CREATE TABLE slow (id INT PRIMARY KEY)");
    let (out_of_order, earlier) = if primary.execute("SELECT @@version").contains("MariaDB") {
        ("slave_parallel_threads = 4, slave_domain_parallel_threads = 1", "SET gtid_domain_id = 7;")
    } else {
        ("replica_preserve_commit_order = 0", "")
    };
    replica.execute(&format!(
        "STOP REPLICA; SET GLOBAL {}; START REPLICA",
        out_of_order.replace(", ", ", GLOBAL ")
    ));
    confirmed(&*store, "2").await;
    std::thread::scope(|scope| {
        scope.spawn(|| replica.execute("LOCK TABLES slow READ; DO SLEEP(4)"));
        wait_until("the lock", || replica.execute("SHOW PROCESSLIST").contains("DO SLEEP"));
        primary.execute(&format!("{earlier} INSERT INTO slow VALUES (1)"));
        primary.execute("INSERT INTO fahao_records VALUES ('f', 'later', REPEAT('t', 16), 1, '')");
        wait_until("the later write", || replica.execute("SELECT name FROM fahao_records").contains("later"));
        let ask = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                assert_unconfirmed(&*open(&set.url_with("replicas=all")), "2", "lacks").await
            })
        };
        scope.spawn(ask).join().unwrap();
    });
    confirmed(&*store, "2").await;
}
