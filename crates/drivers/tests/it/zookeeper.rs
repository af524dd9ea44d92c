use fahao_store::conformance::{create, get};
use fahao_testkit::StoreKind::ZooKeeper;
use fahao_testkit::StoreServer;

use crate::remote::{assert_refused, key, open, reach};

crate::common_tests!(
    ZooKeeper,
    "needs zookeeper",
    [conforms, rides_out_faults, checks_passwords, survives_its_leader]
);

#[test]
fn wrong_urls_are_refused() {
    for (url, cause) in [("a?tls=true", "does not speak TLS"), ("a/b//c", "znode"), ("hunter2@a", "both")] {
        assert_refused(fahao_drivers::open(&format!("zookeeper://{url}")), cause);
    }
}

#[tokio::test]
#[ignore = "needs zookeeper"]
async fn a_login_locks_out_no_node_and_no_neighbour() {
    let server = StoreServer::start(ZooKeeper);
    let logged_in = |path: &str| open(&format!("zookeeper://app:hunter2@127.0.0.1:{}/{path}", server.port()));
    let anonymous = |path: &str| open(&format!("zookeeper://127.0.0.1:{}/{path}", server.port()));
    reach(&*anonymous("open")).await;
    let report = create(&*logged_in("open"), &key("report"), "").await;
    assert_eq!(get(&*anonymous("open"), &key("report")).await, Some(report));

    create(&*logged_in("apps/private"), &key("k"), "").await;
    assert_refused(anonymous("apps/private").read(&[key("k")]).await, "permission denied");
    create(&*anonymous("apps/neighbour"), &key("k"), "").await;
}
