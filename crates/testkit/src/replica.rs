use std::ops::{Deref, DerefMut};

use crate::process::run;
use crate::{Proxy, StoreKind, StoreServer, wait_until};

/// An asynchronous replica of a PostgreSQL or a Redis. It is also a [`StoreServer`].
pub struct Replica {
    server: StoreServer,
    link: Proxy,
}

impl Replica {
    /// Starts a replica of `primary`, and waits until it has caught up.
    pub fn start(primary: &StoreServer) -> Self {
        assert!(!primary.options.tls, "replicas are set up without TLS");
        let link = Proxy::start(primary.port);
        let port = link.port().to_string();
        let mut server = StoreServer::unstarted(primary.kind, primary.options.clone());
        match primary.kind {
            StoreKind::Postgres => {
                let args = ["-h", "127.0.0.1", "-p", &port, "-R", "--no-sync", "--checkpoint=fast", "-D"];
                run(server.postgres("pg_basebackup").args(args).arg(server.data()));
                server.restart();
            }
            StoreKind::Redis => {
                server.install();
                server.restart();
                server.execute(&format!("REPLICAOF 127.0.0.1 {port}"));
            }
            kind => panic!("no replica is set up for {kind:?}"),
        }
        let replica = Self { server, link };
        replica.catch_up(primary);
        replica
    }

    /// Waits until it has all that `primary` has now.
    pub fn catch_up(&self, primary: &StoreServer) {
        if self.kind == StoreKind::Postgres {
            let position = primary.execute("SELECT pg_current_wal_flush_lsn()");
            let reached = format!("SELECT pg_last_wal_replay_lsn() >= '{position}'");
            return wait_until("the replica", || self.execute(&reached) == "t");
        }
        // ROLE prints a primary's offset on its second line, and a replica's (-1 until linked) on its fifth.
        let offset =
            |server: &StoreServer, line| server.execute("ROLE").lines().nth(line)?.parse::<i64>().ok();
        let position = offset(primary, 1);
        wait_until("the replica", || offset(self, 4) >= position);
    }

    /// From now on it receives nothing from its primary.
    pub fn lag(&self) {
        self.link.cut();
    }

    /// Makes it a primary, with whatever it has received.
    pub fn promote(&self) {
        match self.kind {
            StoreKind::Postgres => assert_eq!(self.execute("SELECT pg_promote()"), "t"),
            _ => assert_eq!(self.execute("REPLICAOF NO ONE"), "OK"),
        }
    }
}

impl Deref for Replica {
    type Target = StoreServer;

    fn deref(&self) -> &StoreServer {
        &self.server
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut StoreServer {
        &mut self.server
    }
}
