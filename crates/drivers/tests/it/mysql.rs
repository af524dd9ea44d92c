use fahao_store::conformance::create;
use fahao_testkit::StoreKind::MySql;
use fahao_testkit::{Proxy, StoreServer};

use crate::remote::{assert_demotion_is_noticed, assert_refused, assert_risks, key, open, reach};

crate::common_tests!(
    MySql,
    "needs mariadb-server",
    [conforms, rides_out_faults, checks_passwords, speaks_tls]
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
