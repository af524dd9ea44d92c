use fahao_store::conformance::{self, create, get};
use fahao_store::{Op, Outcome};
use fahao_testkit::StoreKind::Postgres;
use fahao_testkit::{Replica, StoreServer, wait_until};

use crate::remote::{assert_refused, assert_risks, key, open, reach};

crate::common_tests!(
    Postgres,
    "needs postgresql",
    [conforms, rides_out_faults, checks_passwords, speaks_tls]
);

#[tokio::test]
#[ignore = "needs postgresql"]
async fn minds_settings_rights_and_schema() {
    let options = fahao_testkit::Options { args: vec!["--fsync=off".into()], ..Default::default() };
    let server = StoreServer::start_with(Postgres, options);
    let (url, store) = (server.url(), open(&server.url()));
    create(&*store, &key("k"), "").await;
    server.execute("ALTER ROLE fahao SET synchronous_commit = off; ALTER TABLE fahao_records SET UNLOGGED");
    assert_risks(&url, &["fsync", "synchronous_commit", "SET LOGGED"]).await;

    server.execute("DROP TABLE fahao_records; CREATE TABLE theirs (id int); CREATE ROLE guest LOGIN");
    reach(&*store).await;
    create(&*store, &key("k"), "").await;
    assert_refused(open(&format!("{url}?table=theirs")).probe().await, "did not write");
    assert_refused(open(&format!("{url}?sslmode=require")).probe().await, "does not offer TLS");
    assert_refused(open(&format!("{url}_missing")).probe().await, "does not exist");

    let guest = url.replace("fahao@", "guest@");
    assert_refused(open(&guest).read(&[key("k")]).await, "permission denied");
    server.execute("GRANT SELECT, INSERT, UPDATE, DELETE ON fahao_records TO guest");
    conformance::conditions(&*open(&guest), &*store).await;
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn follows_a_promoted_replica_and_says_so() {
    let mut primary = StoreServer::start(Postgres);
    let replica = Replica::start(&primary);
    let store = open(&primary.url_via(&[replica.port(), primary.port()]));
    let kept = create(&*store, &key("kept"), "").await;
    let before = store.probe().await.unwrap().server;
    replica.catch_up(&primary);
    assert!(open(&replica.url()).read(&[key("kept")]).await.unwrap_err().to_string().contains("replica"));
    replica.lag();
    create(&*store, &key("lost"), "").await;

    primary.kill();
    replica.promote();
    reach(&*store).await;
    assert_ne!(store.probe().await.unwrap().server, before);
    assert_eq!((get(&*store, &key("kept")).await, get(&*store, &key("lost")).await), (Some(kept), None));
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn slow_checks_do_not_starve_a_write() {
    let server = StoreServer::start(Postgres);
    let nodes = [(); 3].map(|()| open(&server.url()));
    reach(&*nodes[0]).await;
    // As on a slow disk, commits last long enough that their shared locks always overlap.
    server.execute(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.01 + random() / 50); RETURN NULL; END';
        CREATE TRIGGER dawdle AFTER INSERT ON fahao_records FOR EACH ROW EXECUTE FUNCTION dawdle()",
    );
    conformance::checks_do_not_starve_a_write(&nodes).await;
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn plans_made_for_a_small_table_suit_a_large_one() {
    let server = StoreServer::start(Postgres);
    let store = open(&server.url());
    create(&*store, &key("first"), "").await;
    server.execute("ALTER TABLE fahao_records SET (autovacuum_enabled = off); ANALYZE fahao_records");
    let token = create(&*store, &key("k"), "").await.token;
    get(&*store, &key("k")).await;
    store.scan("f", None).await.unwrap();
    server.execute(
        "INSERT INTO fahao_records SELECT 'g', int4send(i), '', 1, '' FROM generate_series(1, 9999) i",
    );
    get(&*store, &key("k")).await;
    store.scan("f", None).await.unwrap();
    assert_eq!(store.commit(&[Op::Delete(key("k"), token)]).await.unwrap(), Outcome::Committed);
    // A session reports its counts when it ends.
    drop(store);
    tokio::task::yield_now().await;
    let count = |columns| server.execute(&format!("SELECT {columns} FROM pg_stat_user_tables"));
    wait_until("the counts", || count("n_tup_del") == "1");
    assert!(count("seq_tup_read + idx_tup_fetch").parse::<u32>().unwrap() < 100);
}

#[test]
fn urls_are_parsed_or_refused_without_their_secrets() {
    let url = " postgresql://a%40b:hunter2@x/y#z@[::1]:1, db ,c:2/ids/?table=t&sslmode=verify-full\r\n";
    let address = fahao_drivers::postgres::parse(url).unwrap();
    assert_eq!(address.to_string(), "postgresql://[::1]:1,db:5432,c:2");
    assert_eq!((address.user.as_deref(), address.password.as_deref()), (Some("a@b"), Some("hunter2@x/y#z")));
    assert_eq!((&*address.path, address.table().unwrap(), address.tls.is_some()), ("ids", "t", true));
    for (url, cause) in [
        ("db/ids", "name a user"),
        ("app:hunter2/ids", "HOST:PORT"),
        ("app@db:65536", "HOST:PORT"),
        ("app@a,,b", "HOST:PORT"),
        ("app@", "HOST:PORT"),
        ("app:1?hunter2@db", "%3F"),
        ("app:hunter2%ff@db", "%25"),
        ("app@db?hunter2=1", "its options are table"),
        ("app@db?table=a&table=b", "each once"),
        ("app@db?table=a;b", "a-z"),
        ("app@db?sslmode=prefer", "tls=true"),
        ("app@db?tls=false&tls_ca=ca.pem", "both on and off"),
        ("app@db?tls_cert=cert.pem", "go together"),
    ] {
        assert_refused(fahao_drivers::open(&format!("postgres://{url}")), cause);
    }
}
