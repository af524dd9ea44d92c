use fahao_testkit::StoreKind::Etcd;

use crate::remote::assert_refused;

crate::common_tests!(
    Etcd,
    "needs etcd-server",
    [conforms, rides_out_faults, checks_passwords, speaks_tls, survives_its_leader]
);

#[test]
fn a_path_is_not_taken_for_a_prefix() {
    assert_refused(fahao_drivers::open("etcd://a:2379,b:2379/ids"), "?prefix=");
}
