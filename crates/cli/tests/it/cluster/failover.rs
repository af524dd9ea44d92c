//! Another server takes the store's place.

use std::sync::Arc;

use fahao_testkit::{Ensemble, Replica, StoreKind};

use super::PACE;
use super::loss::{outrun_the_past, recovers_unattended, stops_until_recovered};
use super::rig::{Cluster, Journal, Load, Stream, assert_never_stopped, node_on, on_servers, start_together};
use crate::failover::rig::wait_for_grants;

mod the_leader_is_killed {
    super::on_servers!(the_leader_is_killed: etcd zookeeper);
}

mod a_lagging_replica_is_promoted {
    super::on_servers!(a_lagging_replica_is_promoted: postgres redis);
}

/// A quorum loses nothing, so nothing stops and no dense number is skipped.
fn the_leader_is_killed(kind: StoreKind) {
    let streams = [&Stream::RESERVED[..], &[Stream::INVOICES]].concat();
    let (mut ensemble, journal) = (Ensemble::start(kind), Arc::new(Journal::new()));
    let nodes = start_together([(); 3].map(|()| node_on(&ensemble.url(), &streams)));
    let load = Load::start(&nodes, &streams, &journal, 2 * PACE);
    load.wait_for_service();
    let failures = || [Stream::SNOWFLAKE, Stream::TREND].map(|stream| load.calls(&stream).1);
    let before = failures();

    let killed = ensemble.kill_leader();
    load.wait_for_service();
    ensemble.members[killed].restart();
    ensemble.kill_leader();
    load.wait_for_service();

    assert_eq!(failures(), before);
    load.finish();
    journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&nodes);
}

/// The nodes know one address, which follows the primary, and the replica is added while they run.
fn a_lagging_replica_is_promoted(kind: StoreKind) {
    let (mut cluster, journal) = (Cluster::start(kind, 3, &Stream::RESERVED), Arc::new(Journal::new()));
    let load = Load::start(&cluster.nodes, &Stream::RESERVED, &journal, PACE);
    load.wait_for_service();
    wait_for_grants(&cluster.nodes);
    let replica = Replica::start(&cluster.store);
    cluster.nodes.iter().for_each(|node| node.wait_for_log("has an asynchronous replica"));
    replica.catch_up(&cluster.store);
    replica.lag();
    outrun_the_past(&cluster, &journal, &load);

    cluster.store.kill();
    replica.promote();
    cluster.links.iter().for_each(|link| link.retarget(&replica));
    cluster.nodes.iter().for_each(|node| node.wait_for_log("are put back"));
    outrun_the_past(&cluster, &journal, &load);
    load.finish();
    journal.verify();
    assert_never_stopped(&cluster.nodes);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_is_flushed() {
    let mut cluster = Cluster::start(StoreKind::Redis, 3, &Stream::RESERVED);
    let journal = Arc::new(Journal::new());
    let load = Load::start(&cluster.nodes, &Stream::RESERVED, &journal, PACE);
    outrun_the_past(&cluster, &journal, &load);
    cluster.store.flush();
    stops_until_recovered(&cluster, &journal, &load);
    recovers_unattended(&mut cluster, &journal, &load, |cluster| cluster.store.flush());

    // With every node down, their data folders are the only witnesses.
    cluster.nodes.iter_mut().for_each(|node| node.kill());
    cluster.store.flush();
    let said = cluster.nodes[1].try_start().unwrap_err();
    assert!(said.contains("the store lost") && said.contains("`fahao recover`"), "{said}");
    load.finish();
    journal.verify();
}
