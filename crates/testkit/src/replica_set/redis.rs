use super::Dialect;
use crate::{StoreKind, StoreServer, wait_until};

pub struct Redis;

fn field(server: &StoreServer, name: &str) -> String {
    let info = server.execute("INFO");
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or_default().trim().into()
}

fn offset(server: &StoreServer) -> u64 {
    field(server, "master_repl_offset").parse().expect("an offset")
}

/// For a server that has been promoted.
pub fn start_as_primary(server: &mut StoreServer) {
    server.options.args.clear();
}

impl Dialect for Redis {
    fn found(&self, _: usize) -> StoreServer {
        StoreServer::start(StoreKind::Redis)
    }

    /// Redis decides by itself whether it needs a copy.
    fn rebuild(&self, server: &mut StoreServer, upstream: &StoreServer) {
        self.follow(server, upstream);
    }

    fn follow(&self, server: &mut StoreServer, upstream: &StoreServer) {
        server.options.args = vec!["--replicaof".into(), "127.0.0.1".into(), upstream.port.to_string()];
        if server.process.is_none() {
            return server.restart();
        }
        self.set_lagging(server, false);
        server.execute(&format!("REPLICAOF 127.0.0.1 {}", upstream.port));
    }

    /// A wrong password, because a Sentinel would undo a detour through a proxy.
    fn set_lagging(&self, replica: &StoreServer, is_lagging: bool) {
        if is_lagging {
            replica.execute("CONFIG SET masterauth wrong");
            replica.execute("CLIENT KILL TYPE master");
        } else {
            replica.run_client(replica.client("CONFIG SET masterauth").arg(""));
        }
    }

    fn is_ahead(&self, _: &StoreServer, _: &StoreServer) -> bool {
        false
    }

    fn catch_up(&self, replica: &StoreServer, primary: &StoreServer) {
        let position = offset(primary);
        wait_until("the replica", || {
            field(replica, "master_link_status") == "up"
                && field(replica, "master_replid") == field(primary, "master_replid")
                && field(replica, "aof_rewrite_in_progress") == "0"
                && offset(replica) >= position
        });
    }

    fn promote(&self, replica: &mut StoreServer) {
        assert_eq!(replica.execute("REPLICAOF NO ONE"), "OK");
        start_as_primary(replica);
    }

    fn hand_over(&self, primary: &mut StoreServer, heir: &StoreServer) {
        // It may have lagged before it was promoted.
        self.set_lagging(primary, false);
        let online = format!("port={},state=online", heir.port);
        wait_until("the heir to be online", || primary.execute("INFO replication").contains(&online));
        primary.execute(&format!("FAILOVER TO 127.0.0.1 {}", heir.port));
        wait_until("the handover", || field(primary, "master_failover_state") == "no-failover");
    }
}
