//! What is asked of every store behind a network.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fahao_store::conformance::{self, create, get, record};
use fahao_store::{Key, Op, Outcome, Probe, Replicas, Store, StoreError};
use fahao_testkit::{Certificates, Ensemble, Options, Proxy, StoreKind, StoreServer, free_port};
use futures_util::future::join_all;

/// A password that a URL must escape. No error may show `hunter2`.
pub const PASSWORD: &str = "hunter2 @:/?#%&";

/// Declares the tests of this file, or of the module named, for one kind of server.
#[macro_export]
macro_rules! common_tests {
    ($kind:expr, $needs:literal, [$($test:ident),*]) => {
        $crate::common_tests!($kind, $needs, remote, [$($test),*]);
    };
    ($kind:expr, $needs:literal, $module:ident, [$($test:ident),*]) => {$(
        #[tokio::test]
        #[ignore = $needs]
        async fn $test() {
            $crate::$module::$test($kind).await;
        }
    )*};
}

/// Opens a URL that must be well formed.
pub fn open(url: &str) -> Arc<dyn Store> {
    fahao_drivers::open(url).unwrap()
}

/// A key in the tests' namespace.
pub fn key(name: &str) -> Key {
    Key::new("f", name)
}

/// Waits until the store answers.
pub async fn reach(store: &dyn Store) {
    let began = Instant::now();
    while let Err(error) = store.read(&[key("")]).await {
        assert!(!error.is_permanent() && began.elapsed() < Duration::from_secs(120), "{error}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Asserts that a call failed for good, named its `cause`, and kept the password to itself.
pub fn assert_refused<T>(result: Result<T, StoreError>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("accepted, in place of: {cause}"));
    let text = error.to_string();
    assert!(error.is_permanent() && text.contains(cause) && !text.contains("hunter2"), "{error:?}");
}

/// Asserts that the store's risks are exactly those that mention `causes`, in order.
pub async fn assert_risks(url: &str, causes: &[&str]) {
    let risks = open(url).risks().await.unwrap();
    let named = risks.iter().zip(causes).all(|(risk, cause)| risk.contains(cause));
    assert!(named && risks.len() == causes.len(), "{risks:?}");
}

/// Asserts that no call is served by a server that has been demoted under a live connection.
pub async fn assert_demotion_is_noticed(url: &str, demote: impl Fn()) {
    let stores = [(); 4].map(|()| open(url));
    let token = create(&*stores[0], &key("demoted"), "").await.token;
    join_all(stores.iter().map(|store| reach(&**store))).await;
    demote();
    for error in [
        stores[0].commit(&[Op::Check(key("demoted"), token)]).await.unwrap_err(),
        stores[1].read(&[key("demoted")]).await.unwrap_err(),
        stores[2].scan("f", None).await.unwrap_err(),
        stores[3].probe().await.unwrap_err(),
        open(url).probe().await.unwrap_err(),
    ] {
        assert!(!error.is_permanent() && error.to_string().contains("replica"), "{error}");
    }
}

/// A URL for the same server, with a table, prefix or path of its own.
fn elsewhere(server: &StoreServer, name: &str) -> String {
    match server.kind() {
        StoreKind::MySql | StoreKind::Postgres => format!("{}?table={name}", server.url()),
        StoreKind::ZooKeeper => format!("{}-apps/{name}", server.url()),
        _ => format!("{}?prefix={name}", server.url()),
    }
}

/// The conformance suite, then first starts all at once, each round in a fresh place.
pub async fn conforms(kind: StoreKind) {
    let server = StoreServer::start(kind);
    let nodes = [(); 3].map(|()| open(&server.url()));
    reach(&*nodes[0]).await;
    conformance::run(&nodes).await;
    assert_risks(&server.url(), &[]).await;

    for name in ["order", "a", "b", "c"] {
        let url = elsewhere(&server, name);
        join_all((0..8).map(async |node| create(&*open(&url), &key(&node.to_string()), "").await)).await;
        assert_eq!(open(&url).scan("f", None).await.unwrap().records.len(), 8);
    }
    assert_eq!(nodes[0].scan("f", None).await.unwrap().records, []);
    if let Some(unix_ms) = nodes[0].probe().await.unwrap().unix_ms {
        assert!(unix_ms.abs_diff(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64) < 60_000);
    }
}

/// A server that is down, hangs, is killed, or comes back from a backup.
pub async fn rides_out_faults(kind: StoreKind) {
    let mut server = StoreServer::start(kind);
    let proxy = Proxy::start(server.port());
    proxy.cut();
    let store = open(&server.url_via(&[proxy.port()]));
    assert!(!store.probe().await.unwrap_err().is_permanent());
    proxy.heal();
    reach(&*store).await;
    let first = create(&*store, &key("k"), "").await;
    let before = store.probe().await.unwrap().server;
    let backup = server.backup();

    // A commit that timed out arrives late, and is applied once at most.
    proxy.black_hole();
    let late = record("late");
    let error = store.commit(&[Op::Replace(key("k"), first.token, late.clone())]).await.unwrap_err();
    assert!(!error.is_permanent(), "{error}");
    // A dead server and a silent one are passed over.
    reach(&*open(&server.url_via(&[free_port(), proxy.port(), server.port()]))).await;
    proxy.heal();
    reach(&*store).await;
    let found = get(&*store, &key("k")).await.unwrap();
    assert!(found == first || found == late);

    // A client that reconnects by itself would do so in this second.
    proxy.retarget(server.port());
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(store.read(&[key("k")]).await.is_err(), "a broken connection went unreported");
    reach(&*store).await;

    server.pause();
    assert!(!store.probe().await.unwrap_err().is_permanent());
    server.resume();
    reach(&*store).await;

    let kept = create(&*store, &key("kept"), "").await;
    server.restart();
    assert!(store.read(&[key("kept")]).await.is_err(), "a restart went unreported");
    reach(&*store).await;
    assert_eq!(get(&*store, &key("kept")).await.as_ref(), Some(&kept));
    let has_quorum = matches!(kind, StoreKind::Etcd | StoreKind::ZooKeeper);
    assert_eq!(store.probe().await.unwrap().server == before, has_quorum);

    // After a restore, versions recur. Tokens must not.
    server.restore(&backup);
    reach(&*store).await;
    create(&*store, &key("kept"), "").await;
    assert_eq!(store.commit(&[Op::Check(key("kept"), kept.token)]).await.unwrap(), Outcome::Conflict);
}

/// The right password is taken, and a wrong or missing one is refused.
pub async fn checks_passwords(kind: StoreKind) {
    let server =
        StoreServer::start_with(kind, Options { password: Some(PASSWORD.into()), ..Options::default() });
    let url = server.url();
    reach(&*open(&url)).await;
    conformance::conditions(&*open(&url), &*open(&url)).await;
    assert_refused(open(&url.replace('@', "wrong@")).probe().await, "password");
    let (scheme, place) = (url.split_once("://").unwrap().0, url.split_once('@').unwrap().1);
    let user = if matches!(kind, StoreKind::MySql | StoreKind::Postgres) { "fahao@" } else { "" };
    assert_refused(open(&format!("{scheme}://{user}{place}")).probe().await, "password");
    if kind == StoreKind::Etcd {
        assert_refused(open(&elsewhere(&server, "other")).probe().await, "permission denied");
    }
}

/// TLS works, and a server that cannot prove itself is refused.
pub async fn speaks_tls(kind: StoreKind) {
    let options = Options { password: Some(PASSWORD.into()), tls: true, ..Options::default() };
    let server = StoreServer::start_with(kind, options);
    let url = server.url();
    reach(&*open(&url)).await;
    conformance::conditions(&*open(&url), &*open(&url)).await;

    let folder = tempfile::tempdir().unwrap();
    let stranger = Certificates::create(folder.path());
    let plain = url.split_once('?').unwrap().0;
    for (query, cause) in [
        (format!("tls_ca={}", stranger.ca.display()), "TLS failed"),
        ("tls=true".into(), "TLS failed"),
        (format!("tls_ca={}", stranger.key.display()), "no certificate"),
        (format!("tls_ca={}.missing", stranger.ca.display()), "readable PEM file"),
    ] {
        assert_refused(open(&format!("{plain}?{query}")).probe().await, cause);
    }
    assert!(open(plain).probe().await.is_err());
}

/// Each leader in turn is killed, and nothing is lost.
pub async fn survives_its_leader(kind: StoreKind) {
    let mut ensemble = Ensemble::start(kind);
    let store = open(&ensemble.url());
    reach(&*store).await;
    let Probe { server: before, replication, .. } = store.probe().await.unwrap();
    assert_eq!((replication.replicas, replication.servers.len()), (Replicas::Consensus, 0));
    assert_refused(fahao_drivers::open(&format!("{}?replicas=all", ensemble.url())), "`replicas` is for");
    for round in ["first", "second"] {
        let kept = create(&*store, &key(round), "").await;
        let killed = ensemble.kill_leader();
        reach(&*store).await;
        assert_eq!(get(&*store, &key(round)).await, Some(kept));
        assert_eq!(store.probe().await.unwrap().server, before);
        ensemble.members[killed].restart();
        reach(&*store).await;
    }
    let members = ensemble.members.each_ref().map(|member| open(&member.url()));
    join_all(members.iter().map(|member| reach(&**member))).await;
    conformance::conditions(&*members[0], &*members[1]).await;
    conformance::exact_totals(&members).await;
}
