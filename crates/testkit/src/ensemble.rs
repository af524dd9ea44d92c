use std::fs;

use crate::{Options, StoreKind, StoreServer, ask, wait_until};

/// Three members of etcd or ZooKeeper.
pub struct Ensemble {
    /// The members, killed ones too: `restart` brings one back.
    pub members: [StoreServer; 3],
}

impl Ensemble {
    /// Starts the members, and waits until they have a leader.
    pub fn start(kind: StoreKind) -> Self {
        let mut members = [(); 3].map(|()| StoreServer::unstarted(kind, Options::default()));
        let roll = members.iter().map(|StoreServer { port, peer_port, admin_port, .. }| match kind {
            StoreKind::Etcd => format!("{port}=http://127.0.0.1:{peer_port}"),
            StoreKind::ZooKeeper => format!("server.{port}=127.0.0.1:{peer_port}:{admin_port}"),
            _ => panic!("{kind:?} elects no leader"),
        });
        let roll: Vec<_> = roll.collect();
        for member in &mut members {
            member.install();
            if kind == StoreKind::Etcd {
                member.options.args = vec![format!("--initial-cluster={}", roll.join(","))];
            } else {
                member.options.args = roll.clone();
                fs::write(member.data().join("myid"), member.port.to_string())
                    .expect("write the member's id");
            }
            member.spawn();
        }
        members.iter_mut().for_each(StoreServer::wait_ready);
        Self { members }
    }

    /// The URL that names all three.
    pub fn url(&self) -> String {
        self.members[0].url_via(&self.members.each_ref().map(StoreServer::port))
    }

    /// Waits for a leader, kills it, and returns its index.
    pub fn kill_leader(&mut self) -> usize {
        let mut leader = None;
        wait_until("a leader", || {
            leader = self.members.iter().position(|member| match member.kind {
                StoreKind::Etcd => member.etcd_metric("is_leader"),
                _ => ask(member.port, "srvr").contains("Mode: leader"),
            });
            leader.is_some()
        });
        let leader = leader.expect("found");
        self.members[leader].kill();
        leader
    }
}
