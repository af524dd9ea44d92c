//! Real nodes on real stores. One cluster serves several phases, since starting a store costs the most.

mod burst;
mod cold;
mod crashes;
mod definitions;
mod failover;
mod loss;
mod moves;
mod outage;
mod pool;
mod refusals;
pub mod rig;
mod sites;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fahao_testkit::StoreKind;
use rig::{Cluster, Journal, Load, Stream, assert_never_stopped, node_on, on_every_store, start_together};

const PACE: Duration = Duration::from_millis(50);

on_every_store!(three_nodes);

fn three_nodes(kind: StoreKind) {
    type Phase = fn(&mut Cluster, &Arc<Journal>);
    let (mut cluster, journal) = (Cluster::start(kind, 3, &Stream::RESERVED), Arc::new(Journal::new()));
    let phases: [(&str, Phase); 7] = [
        ("definitions", definitions::reach_every_node),
        ("cold burst", burst::a_cold_burst_fails_no_call),
        ("crashes", crashes::nodes_come_and_go),
        ("outages", outage::outages_are_ridden_out),
        ("offline start", outage::a_crashed_node_starts_offline),
        ("no false alarm", |cluster, _| assert_never_stopped(&cluster.nodes)),
        ("restore", loss::a_backup_is_restored),
    ];
    for (name, phase) in phases {
        let began = Instant::now();
        phase(&mut cluster, &journal);
        println!("{kind:?}, {name}: {:.1?}", began.elapsed());
    }
    journal.verify();
}

/// The judge of every other test, shown a mistake that does repeat IDs.
#[test]
fn nodes_with_private_stores_are_caught_repeating() {
    let nodes = start_together([(); 2].map(|()| node_on("sqlite://private.db", &[Stream::TREND])));
    let journal = Arc::new(Journal::new());
    let load = Load::start(&nodes, &[Stream::TREND], &journal, PACE);
    load.wait_for_service();
    load.finish();
    assert!(journal.verdict().unwrap_err().contains("duplicate: 1 in trend.ids"));
}
