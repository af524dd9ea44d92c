//! The store goes back in time.

use std::sync::Arc;

use fahao_store::Key;
use fahao_testkit::{StoreKind, wait_until};

use super::PACE;
use super::rig::{Cluster, Journal, Load, Stream, node_on, start, wait_for_refusal};

pub fn a_backup_is_restored(cluster: &mut Cluster, journal: &Arc<Journal>) {
    if cluster.store.kind() == StoreKind::Sqlite {
        return a_file_is_restored(cluster, journal);
    }
    let backup = cluster.store.backup();
    let load = Load::start(&cluster.nodes, &Stream::RESERVED, journal, PACE);
    outrun_the_past(cluster, journal, &load);
    cluster.store.restore(&backup);
    stops_until_recovered(cluster, journal, &load);
    recovers_unattended(cluster, journal, &load, |cluster| cluster.store.restore(&backup));
    load.finish();
}

/// Makes grants that the store is about to forget: a range on each node, and dense numbers.
pub fn outrun_the_past(cluster: &Cluster, journal: &Journal, load: &Load) {
    load.wait_for_service();
    for node in &cluster.nodes {
        assert_eq!(journal.call(&mut node.http(), &Stream::TREND, 2000, None).unwrap().status, 200);
    }
    load.wait_for_service();
}

/// After a loss, every node refuses every kind and says why, and no node joins, until `fahao recover`.
pub fn stops_until_recovered(cluster: &Cluster, journal: &Journal, load: &Load) {
    for node in &cluster.nodes {
        for stream in &Stream::RESERVED {
            let refusal = wait_for_refusal(node, journal, stream, 1, "`fahao recover`");
            assert!(refusal.body.contains("the store lost"), "{}", refusal.body);
        }
        assert!(node.http().get("/metrics").body.contains("\nfahao_halted 1"));
    }
    wait_for_stored_stop(&cluster.links[0].url);
    let said = node_on(&cluster.links[0].url, &[]).try_start().unwrap_err();
    assert!(said.contains("the store lost") && said.contains("`fahao recover`"), "{said}");

    cluster.nodes[1].cli(&["recover"]).ok();
    load.wait_for_service();
}

/// A witness refuses its own callers a moment before it has told the store, from which a newcomer learns.
fn wait_for_stored_stop(url: &str) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (store, keys) = (fahao_drivers::open(url).unwrap(), [Key::new("cluster", "identity")]);
    wait_until("the stop to be stored", || {
        let identity = runtime.block_on(store.read(&keys)).unwrap_or_default().pop().flatten();
        identity.is_some_and(|record| String::from_utf8_lossy(&record.value).contains("the store lost"))
    });
}

/// With a margin set on one node, the whole cluster goes on after `lose` by itself.
pub fn recovers_unattended(
    cluster: &mut Cluster,
    journal: &Journal,
    load: &Load,
    lose: impl FnOnce(&mut Cluster),
) {
    let node = &mut cluster.nodes[0];
    node.stop();
    node.args.push("--auto-recover-margin=2000000".into());
    start(node);
    outrun_the_past(cluster, journal, load);
    lose(cluster);
    cluster.nodes[0].wait_for_log("margin=2000000");
    load.wait_for_service();
}

/// A SQLite file is copied and restored with every process stopped, so no node is left to see the loss.
fn a_file_is_restored(cluster: &mut Cluster, journal: &Arc<Journal>) {
    cluster.nodes.iter_mut().for_each(|node| node.stop());
    let backup = cluster.store.backup();
    cluster.nodes.iter_mut().for_each(start);
    let load = Load::start(&cluster.nodes, &Stream::RESERVED, journal, PACE);
    outrun_the_past(cluster, journal, &load);
    cluster.nodes.iter_mut().for_each(|node| node.kill());
    cluster.store.restore(&backup);

    let url = cluster.store.url();
    for said in [cluster.nodes[0].try_start(), node_on(&url, &[]).try_start()].map(Result::unwrap_err) {
        assert!(said.contains("copied or moved") && said.contains("`fahao recover`"), "{said}");
    }
    cluster.nodes[0].cli(&["recover", "--store", &url, "--data-dir", "fahao-data"]).ok();
    cluster.nodes.iter_mut().for_each(start);
    load.wait_for_service();
    load.finish();
}
