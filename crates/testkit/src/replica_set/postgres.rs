use std::fs;

use super::{Dialect, with_args};
use crate::process::run;
use crate::{StoreKind, StoreServer, wait_until};

const ARGS: &str = "--wal-keep-size=128MB --wal-retrieve-retry-interval=50ms";
const HAS_RECEIVER: &str = "SELECT count(*) FROM pg_stat_wal_receiver";

pub struct Postgres;

fn conninfo(upstream: &StoreServer) -> String {
    format!("host=127.0.0.1 port={} user=postgres", upstream.port)
}

/// Keeps the upstream in a file of its own, so that a lag can override it and be undone.
fn write_upstream(server: &StoreServer, upstream: &StoreServer) {
    let settings = server.data().join("postgresql.conf");
    let old = fs::read_to_string(&settings).expect("read the settings");
    let kept: String =
        old.split_inclusive('\n').filter(|line| !line.starts_with("primary_conninfo")).collect();
    fs::write(settings, format!("{kept}primary_conninfo = '{}'\n", conninfo(upstream)))
        .expect("write the settings");
}

fn start_as_standby(server: &mut StoreServer, upstream: &StoreServer) {
    write_upstream(server, upstream);
    fs::write(server.data().join("postgresql.auto.conf"), "").expect("forget an earlier lag");
    // The server's own user must be able to sync it.
    run(server.postgres("touch").arg(server.data().join("standby.signal")));
    server.restart();
}

/// Removes the shared memory that a killed server left, which only a start on the same data would.
fn free_shared_memory(server: &StoreServer) {
    let lock = fs::read_to_string(server.data().join("postmaster.pid")).unwrap_or_default();
    if let Some(id) = lock.lines().nth(6).and_then(|line| line.split_whitespace().nth(1)?.parse().ok()) {
        // SAFETY: removing a segment reads no buffer.
        unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) };
    }
}

impl Dialect for Postgres {
    fn found(&self, _: usize) -> StoreServer {
        let server = StoreServer::start_with(StoreKind::Postgres, with_args(ARGS));
        server.execute("GRANT pg_read_all_stats TO fahao");
        // Each rebuild copies and syncs every file, and three quarters of them are these databases'.
        for database in ["template0", "template1", "postgres"] {
            server.execute(&format!("ALTER DATABASE {database} IS_TEMPLATE false"));
            server.execute(&format!("DROP DATABASE {database}"));
        }
        server
    }

    fn recruit(&self, _: usize) -> StoreServer {
        StoreServer::unstarted(StoreKind::Postgres, with_args(ARGS))
    }

    fn rebuild(&self, server: &mut StoreServer, upstream: &StoreServer) {
        server.kill();
        if server.data().exists() {
            free_shared_memory(server);
            fs::remove_dir_all(server.data()).expect("remove the data folder");
        }
        let args = ["--no-sync", "--no-manifest", "--checkpoint=fast", "-d", &conninfo(upstream), "-D"];
        run(server.postgres("pg_basebackup").args(args).arg(server.data()));
        start_as_standby(server, upstream);
    }

    fn follow(&self, server: &mut StoreServer, upstream: &StoreServer) {
        if server.process.is_none() || server.execute("SELECT pg_is_in_recovery()") == "f" {
            return start_as_standby(server, upstream);
        }
        self.set_lagging(server, true);
        write_upstream(server, upstream);
        self.set_lagging(server, false);
    }

    fn set_lagging(&self, replica: &StoreServer, is_lagging: bool) {
        let change = if is_lagging { "SET primary_conninfo = ''" } else { "RESET primary_conninfo" };
        replica.execute(&format!("ALTER SYSTEM {change}"));
        replica.execute("SELECT pg_reload_conf()");
        if is_lagging {
            wait_until("the WAL receiver to stop", || replica.execute(HAS_RECEIVER) == "0");
        }
    }

    fn is_ahead(&self, replica: &StoreServer, primary: &StoreServer) -> bool {
        // A promoted server keeps showing where its recovery ended.
        let fork = primary.execute("SELECT pg_last_wal_replay_lsn()");
        let reached = "greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())";
        !fork.is_empty() && replica.execute(&format!("SELECT {reached} > '{fork}'")) == "t"
    }

    fn catch_up(&self, replica: &StoreServer, primary: &StoreServer) {
        let position = primary.execute("SELECT pg_current_wal_flush_lsn()");
        let reached = format!(
            "SELECT pg_last_wal_replay_lsn() >= '{position}' AND flushed_lsn >= '{position}' FROM pg_stat_wal_receiver"
        );
        wait_until("the replica", || replica.execute(&reached) == "t");
    }

    fn promote(&self, replica: &mut StoreServer) {
        assert_eq!(replica.execute("SELECT pg_promote()"), "t");
    }

    /// A clean shutdown sends all its WAL to the standbys before it ends.
    fn hand_over(&self, primary: &mut StoreServer, heir: &StoreServer) {
        self.catch_up(heir, primary);
        primary.process.take().expect("it runs").end_alone_with(libc::SIGINT);
    }
}
