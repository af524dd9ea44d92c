use fahao_testkit::StoreKind::ZooKeeper;

use crate::remote::assert_refused;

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
