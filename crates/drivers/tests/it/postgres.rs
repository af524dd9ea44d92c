use std::time::Instant;

use fahao_store::conformance::{self, create, get};
use fahao_store::{Key, Op, Outcome};
use fahao_testkit::StoreKind::Postgres;
use fahao_testkit::{Fate, Replica, ReplicaSet, StoreServer, wait_until};

use crate::remote::{assert_refused, assert_risks, key, open, reach};
use crate::replicas::{ask, assert_setting_is_checked, assert_unconfirmed, confirmed, settle};

crate::common_tests!(
    Postgres,
    "needs postgresql",
    [conforms, rides_out_faults, checks_passwords, speaks_tls]
);
crate::common_tests!(
    Postgres,
    "needs postgresql",
    replicas,
    [knows_a_lone_server, confirms, deposes, keeps_confirmed_writes]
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
        ("app@db?password=a&hunter2=1", "option 2 (not shown"),
        ("app@db?prefix=a", "`prefix` is not for this store"),
        ("app@db?pool_size=0", "1 to 64"),
        ("app@db?currentSchema=a'b", "letters"),
        ("app@db?table=a&table=b", "each once"),
        ("app@db?table=a;b", "a-z"),
        ("app@db?sslmode=maybe", "verify-full"),
        ("app@db?tls=false&tls_ca=ca.pem", "both on and off"),
        ("app@db?tls_cert=cert.pem", "go together"),
    ] {
        assert_refused(fahao_drivers::open(&format!("postgres://{url}")), cause);
    }
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn a_standby_is_checked_and_counts_once_it_has_flushed() {
    let mut set = ReplicaSet::start(Postgres, 2);
    let url = set.url_with("replicas=all");
    let changes =
        ["SET fsync = off", "RESET fsync"].map(|how| format!("ALTER SYSTEM {how}; SELECT pg_reload_conf()"));
    assert_setting_is_checked(&set, changes.each_ref().map(String::as_str), "fsync = off").await;

    set.members[0].execute("REVOKE pg_read_all_stats FROM fahao");
    set.catch_up(1);
    let store = open(&url);
    assert!(settle(&*store).await.replication.has_asynchronous_replica);
    assert!(assert_unconfirmed(&*store, "2", "GRANT pg_read_all_stats").await);
    set.members[0].execute("GRANT pg_read_all_stats TO fahao; ALTER ROLE fahao SET synchronous_commit = off");
    let hasty = open(&url);
    assert_refused(hasty.confirm(&settle(&*hasty).await.server, &[]).await, "synchronous_commit");
    set.members[0].execute("ALTER ROLE fahao RESET synchronous_commit");
    set.catch_up(1);

    set.members[1].execute("ALTER SYSTEM SET recovery_target_name = 'some day'");
    set.members[1].restart();
    assert!(assert_unconfirmed(&*store, "2", "recovery_target").await);
    set.members[1].execute("ALTER SYSTEM RESET recovery_target_name");
    set.members[1].restart();
    confirmed(&*store, "2").await;

    set.members[1].execute("SELECT pg_wal_replay_pause()");
    wait_until("the pause", || set.members[1].execute("SELECT pg_get_wal_replay_pause_state()") == "paused");
    let flushed = create(&*store, &key("flushed"), "").await;
    confirmed(&*store, "2").await;
    assert_eq!(set.members[1].execute("SELECT count(*) FROM fahao_records WHERE folder = 'f'"), "0");
    set.promote(1, Fate::Killed);
    reach(&*store).await;
    assert_eq!(get(&*store, &key("flushed")).await, Some(flushed));
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn a_fork_with_the_same_timeline_number_does_not_confirm() {
    let mut set = ReplicaSet::start(Postgres, 3);
    reach(&*open(&set.url())).await;
    set.others().into_iter().for_each(|standby| set.catch_up(standby));
    set.promote(1, Fate::Killed);
    set.promote(2, Fate::Serving);
    set.rejoin(0);
    // Both forks begin a new WAL file, so that the other one's standby is exactly where this primary is.
    let store = open(&set.url_with("replicas=all"));
    let switch = |index: usize| set.members[index].execute("CHECKPOINT; SELECT pg_switch_wal()");
    let position = |index: usize| set.members[index].execute("SELECT pg_current_wal_flush_lsn() - '0/0'");
    let position = |index| position(index).parse::<u64>().unwrap();
    let began = Instant::now();
    store.prefer("2");
    assert_eq!(settle(&*store).await.replication.name, "2");
    loop {
        switch(if position(1) < position(2) { 1 } else { 2 });
        if position(1) == position(2) {
            set.catch_up(0);
            let error = ask(&*store, "1").await.unwrap_err();
            if error.to_string().contains("does not show what the primary writes") {
                break;
            }
        }
        assert!(began.elapsed().as_secs() < 60, "the forks never stood level");
    }
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn a_reply_is_not_shown_until_a_synchronous_standby_has_it() {
    let set = ReplicaSet::start(Postgres, 2);
    let (store, reply) = (open(&set.url_with("replicas=synchronous")), Key::new("replies/order", "k"));
    let record = create(&*store, &reply, "").await;
    set.members[0].execute("ALTER SYSTEM SET synchronous_standby_names = '*'");
    set.members[0].execute("SELECT pg_reload_conf()");
    wait_until("the setting", || {
        set.members[0].execute("SELECT sync_state FROM pg_stat_replication") == "sync"
    });
    assert!(!store.probe().await.unwrap().replication.has_asynchronous_replica);
    set.lag(1);
    assert_eq!(get(&*store, &key("other")).await, None);
    store.read(std::slice::from_ref(&reply)).await.unwrap_err();
    set.end_lag(1);
    assert_eq!(get(&*store, &reply).await, Some(record));
}
