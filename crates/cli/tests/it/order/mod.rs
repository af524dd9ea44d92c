//! Strict order and gap-free numbers, across real nodes that fail.

mod dense;
mod strict;

use std::sync::Arc;
use std::time::Duration;

use fahao_testkit::StoreKind;

use crate::cluster::rig::{Cluster, Journal, Order, Stream, assert_never_stopped, on_every_store};

const PACE: Duration = Duration::from_millis(10);

on_every_store!(promises_hold);

fn promises_hold(kind: StoreKind) {
    let streams = [Stream::STRICT, Stream::KEYED, Stream::TSO, Stream::DENSE, Stream::INVOICES];
    let mut cluster = Cluster::start(kind, 3, &streams);
    let journal = Arc::new(Journal::new());
    dense::every_node_gets_through_on_a_hot_key(&cluster, &journal);
    dense::retries_leave_no_gap(&mut cluster, &journal);
    strict::owners_fail(&mut cluster, &journal);
    journal.verify();
    assert_never_stopped(&cluster.nodes);
}

/// The judge of order, shown a sequence that makes no such promise.
#[test]
fn a_trend_is_caught_out_of_order() {
    let stream = Stream { order: Order::Strict, ..Stream::TREND };
    let (cluster, journal) = (Cluster::start(StoreKind::Sqlite, 2, &[stream]), Journal::new());
    for at in [0, 1, 0] {
        assert_eq!(journal.call(&mut cluster.nodes[at].http(), &stream, 1, None).unwrap().status, 200);
    }
    assert!(journal.verdict().unwrap_err().contains("0 duplicates, 1 inversion"));
}
