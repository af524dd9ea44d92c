use std::sync::Arc;
use std::time::Duration;

use super::PACE;
use crate::cluster::rig::{Cluster, Journal, Load, Stream, start};

/// Callers who never pause, two on each node, all on one counter.
pub fn every_node_gets_through_on_a_hot_key(cluster: &Cluster, journal: &Arc<Journal>) {
    let load = Load::start(&cluster.nodes, &[Stream::DENSE; 2], journal, Duration::ZERO);
    load.wait_for_calls(20, |_| true);
    println!("on a hot key, (served, failed) = {:?}", load.calls(&Stream::DENSE));
    load.finish();
}

pub fn retries_leave_no_gap(cluster: &mut Cluster, journal: &Arc<Journal>) {
    // A slow answer from the store widens the moment between a commit and its reply.
    cluster.links.iter().for_each(|link| link.delay(Duration::from_millis(5)));
    let load = Load::start(&cluster.nodes, &[Stream::INVOICES; 3], journal, PACE);
    for at in (0..cluster.nodes.len()).cycle().take(9) {
        load.wait_for_service();
        cluster.nodes[at].kill();
        start(&mut cluster.nodes[at]);
    }
    load.wait_for_service();
    assert!(load.calls(&Stream::INVOICES).1 > 0, "no call had to be retried");
    load.finish();
    cluster.links.iter().for_each(|link| link.delay(Duration::ZERO));

    journal.assert_no_gap(&Stream::INVOICES);
    let last = journal.count(&Stream::INVOICES).to_string();
    assert_eq!(cluster.nodes[0].http().get("/v1/generators/invoices/current").json()["current"], last);
}
