use std::fs;

use super::{Dialect, with_args};
use crate::launch::mysql_folder;
use crate::process::run;
use crate::{StoreKind, StoreServer, wait_until};

const READ_ONLY: &str = "--read-only";

pub struct MySql;

fn is_mariadb() -> bool {
    mysql_folder().is_none()
}

fn set_read_only(server: &mut StoreServer, is_read_only: bool) {
    server.options.args.retain(|arg| arg != READ_ONLY);
    server.options.args.extend(is_read_only.then(|| READ_ONLY.into()));
    if server.process.is_none() {
        server.restart();
    }
    server.execute(&format!("SET GLOBAL read_only = {}", u8::from(is_read_only)));
}

fn start_replica(server: &StoreServer, upstream: &StoreServer) {
    let port = upstream.port;
    server.execute(&if is_mariadb() {
        format!(
            "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'replica',
                MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1; START REPLICA"
        )
    } else {
        format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = 'replica',
                SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400; START REPLICA"
        )
    });
}

/// The GTIDs of a MariaDB, which all are of domain 0, as servers and numbers.
fn gtids(list: &str) -> Vec<(u64, u64)> {
    let gtid = |text: &str| {
        let (server, number) = text.strip_prefix("0-")?.split_once('-')?;
        Some((server.parse().ok()?, number.parse().ok()?))
    };
    list.split(',').filter_map(gtid).collect()
}

impl Dialect for MySql {
    fn found(&self, place: usize) -> StoreServer {
        let own = if is_mariadb() {
            "--log-slave-updates --gtid-strict-mode"
        } else {
            "--gtid-mode=ON --enforce-gtid-consistency"
        };
        let args = format!("--server-id={place} --log-bin=binlog --relay-log=relay --sync-binlog=1 {own}");
        let server = StoreServer::start_with(StoreKind::MySql, with_args(&args));
        server.execute("CREATE USER replica; GRANT REPLICATION SLAVE ON *.* TO replica");
        server
    }

    fn rebuild(&self, server: &mut StoreServer, upstream: &StoreServer) {
        set_read_only(server, true);
        let reset = if is_mariadb() { "RESET MASTER" } else { "RESET BINARY LOGS AND GTIDS" };
        // A server that others followed must let go of them before it can reset its log.
        let followers =
            "SELECT CONCAT('KILL ', id, ';') FROM information_schema.processlist WHERE user = 'replica'";
        let _ = server.client(&server.execute(followers)).output();
        server.execute(&format!("STOP REPLICA; RESET REPLICA ALL; {reset}"));
        let drops: String =
            server.execute("SHOW TABLES").lines().map(|name| format!("DROP TABLE `{name}`;")).collect();
        let dump = run(&mut upstream.mysql_dump());
        let mut script = format!("SET sql_log_bin = 0; {drops}\n{dump}\n");
        if is_mariadb() {
            let (_, rest) = dump.rsplit_once("gtid_slave_pos='").expect("the dump's position");
            let position = rest.split('\'').next().expect("the dump's position");
            // With the past of its upstream in its log, it can take that one's place for other replicas.
            let (writer, last) = gtids(position)[0];
            let past = gtids(&upstream.execute("SELECT @@gtid_binlog_state"));
            let past = past.iter().filter(|(server, number)| *server != writer && *number < last);
            let past: String = past.map(|(server, number)| format!("0-{server}-{number},")).collect();
            script +=
                &format!("SET GLOBAL gtid_binlog_state = '{past}{position}', gtid_slave_pos = '{position}';");
        }
        let file = server.folder().join("dump.sql");
        fs::write(&file, script).expect("write the dump");
        run(server.mysql_client().arg("fahao").stdin(fs::File::open(file).expect("open the dump")));
        start_replica(server, upstream);
    }

    fn follow(&self, server: &mut StoreServer, upstream: &StoreServer) {
        set_read_only(server, true);
        server.execute("STOP REPLICA");
        if is_mariadb() {
            server.execute("SET GLOBAL gtid_slave_pos = @@gtid_current_pos");
        }
        start_replica(server, upstream);
    }

    fn set_lagging(&self, replica: &StoreServer, is_lagging: bool) {
        replica.execute(if is_lagging { "STOP REPLICA IO_THREAD" } else { "START REPLICA" });
    }

    fn is_ahead(&self, replica: &StoreServer, primary: &StoreServer) -> bool {
        replica.execute("STOP REPLICA");
        if is_mariadb() {
            let [own, theirs] =
                [replica, primary].map(|server| gtids(&server.execute("SELECT @@gtid_binlog_state")));
            return own.iter().any(|own| !theirs.iter().any(|theirs| theirs.0 == own.0 && theirs.1 >= own.1));
        }
        let own = replica.execute("SELECT @@gtid_executed");
        primary.execute(&format!("SELECT GTID_SUBSET('{own}', @@gtid_executed)")) == "0"
    }

    fn catch_up(&self, replica: &StoreServer, primary: &StoreServer) {
        let (position, wait) = if is_mariadb() {
            ("gtid_binlog_pos", "MASTER_GTID_WAIT")
        } else {
            ("gtid_executed", "WAIT_FOR_EXECUTED_GTID_SET")
        };
        let position = primary.execute(&format!("SELECT @@{position}"));
        let has_caught_up = replica.execute(&format!("SELECT {wait}('{position}', 60)")) == "0";
        assert!(has_caught_up, "it did not reach {position}: {}", replica.execute("SHOW REPLICA STATUS"));
        wait_until("the replica to connect", || {
            let states = "SELECT state FROM information_schema.processlist WHERE user = 'system user'";
            replica.execute(states).contains("to send event")
        });
    }

    fn promote(&self, replica: &mut StoreServer) {
        // What it has received and not applied is lost, as in a hasty failover.
        replica.execute("STOP REPLICA; RESET REPLICA ALL");
        set_read_only(replica, false);
    }

    fn hand_over(&self, primary: &mut StoreServer, heir: &StoreServer) {
        set_read_only(primary, true);
        self.catch_up(heir, primary);
    }
}
