//! The released commit and this build in one cluster. "Old" is the release, and "new" this build.
//!
//! `scripts/mixed.sh` builds the release and runs these tests. They take minutes, so no other command has them.

mod clients;
mod release;
mod rolling;
mod together;
mod upgrade;

use std::sync::Arc;
use std::time::{Duration, Instant};

use clients::Client;
use fahao_testkit::{StoreKind, StoreServer};
use release::{Build, format_of};

use crate::cluster::rig::{
    Cluster, Journal, Load, Order, Stream, assert_never_stopped, node_on, on_every_store, start,
};
use crate::support::wait_until;

const PACE: Duration = Duration::from_millis(100);

/// The nodes under load. The cluster has one more, which is left old through the upgrade.
const SERVING: usize = 3;

/// What clients issue in their own processes for a whole run. The budgets are short, so that a grant from one
/// build is extended or followed by the other.
const LENT: [Stream; 2] = [
    Stream::new("lent-snowflake", "kind = 'snowflake'\noutage_budget = '10s'", Order::Node),
    Stream::new("lent-trend", "kind = 'sequence'\noutage_budget = '10s'", Order::Node),
];

fn streams() -> Vec<Stream> {
    [&Stream::RESERVED[..], &Stream::OTHERS, &[Stream::INVOICES], &LENT].concat()
}

/// A cluster whose callers never rest, and all that they were given.
struct Run {
    load: Load,
    cluster: Cluster,
    journal: Arc<Journal>,
}

on_every_store!(a_cluster_rolls_both_ways);

fn a_cluster_rolls_both_ways(kind: StoreKind) {
    let cluster = Cluster::start_with(kind, SERVING + 1, &streams(), |_, node| Build::Old.of(node));
    let journal = Arc::new(Journal::new());
    let load = Load::start(&cluster.nodes[..SERVING], &streams(), &journal, PACE);
    let mut run = Run { load, cluster, journal };
    run.cluster.nodes[SERVING].stop();
    let mut lasting = Client::start_both(&run, &LENT);

    type Phase = fn(&mut Run);
    let phases: [(&str, Phase); 12] = [
        ("one node forward", |run| rolling::roll(run, 0..1, Build::New)),
        ("strict calls both ways", together::strict_calls_are_forwarded),
        ("edits from either side", together::edits_reach_the_other_build),
        ("replies and commands", together::replies_and_commands_are_understood),
        ("a data folder", rolling::a_crashed_folder_passes_both_ways),
        ("a refused upgrade", upgrade::is_refused_while_old_nodes_report),
        ("the rest forward", rolling::forward_stays_in_format_1),
        ("old clients", clients::issue_every_kind),
        ("back", |run| rolling::roll(run, 0..SERVING, Build::Old)),
        ("forward again", |run| rolling::roll(run, 0..SERVING, Build::New)),
        ("the upgrade", upgrade::shuts_out_old_nodes),
        ("old clients after it", clients::issue_every_kind),
    ];
    println!();
    for (name, phase) in phases {
        let began = Instant::now();
        phase(&mut run);
        run.load.wait_for_service();
        lasting.iter_mut().for_each(Client::wait_for_more);
        println!("{kind:?}, {name}: {:.1?}", began.elapsed());
    }

    lasting.into_iter().for_each(|client| client.finish(&run.journal));
    run.load.finish();
    println!("{kind:?}: {} IDs, and no duplicate or inversion", run.journal.verify());
    run.journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&run.cluster.nodes);
}

on_every_store!(a_new_store_upgrades_itself);

fn a_new_store_upgrades_itself(kind: StoreKind) {
    let store = StoreServer::start(kind);
    let mut new = node_on(&store.url(), &Stream::RESERVED);
    start(&mut new);
    if kind == StoreKind::Sqlite {
        assert_eq!(format_of(&new), 2, "no old node can remember a file that did not exist");
    }
    wait_until("the store to upgrade itself", || format_of(&new) == 2);
    upgrade::assert_cannot_start(&mut Build::Old.of(node_on(&store.url(), &Stream::RESERVED)));
    assert_eq!(new.http().numbers(Stream::TREND.name, 1), [1]);
}
