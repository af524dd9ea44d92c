use std::sync::Arc;

use super::PACE;
use super::rig::{Cluster, Journal, Load, Stream, start};

/// One node is killed, one paused and one stopped, while the others go on serving every kind. Then all crash.
pub fn nodes_come_and_go(cluster: &mut Cluster, journal: &Arc<Journal>) {
    let load = Load::start(&cluster.nodes, &Stream::RESERVED, journal, PACE);
    load.wait_for_service();
    cluster.nodes[0].kill();
    load.wait_for_calls(2, |at| at != 0);
    start(&mut cluster.nodes[0]);

    load.wait_for_service();
    cluster.pause_alone(1);
    load.wait_for_calls(2, |at| at != 1);
    cluster.nodes[1].resume();

    load.wait_for_service();
    cluster.nodes[2].stop();
    start(&mut cluster.nodes[2]);

    load.wait_for_service();
    cluster.nodes.iter_mut().for_each(|node| node.kill());
    cluster.nodes.iter_mut().for_each(start);
    load.wait_for_service();
    load.finish();
}
