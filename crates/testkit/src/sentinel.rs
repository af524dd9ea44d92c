use std::fs;

use crate::process::{Process, program};
use crate::{StoreServer, free_port, wait_until};

/// One Redis Sentinel, which knows its primary as `main`.
pub struct Sentinel {
    port: u16,
    password: String,
    _process: Process,
    _folder: tempfile::TempDir,
}

impl Sentinel {
    /// Starts watching `primary`, whose replica must be running. Clients must give the Sentinel `password`.
    pub fn start(primary: &StoreServer, password: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().expect("a temporary folder"), free_port());
        let mut settings = format!(
            "bind 127.0.0.1\nport {port}\nrequirepass '{password}'\nsentinel monitor main 127.0.0.1 {} 1\n",
            primary.port
        );
        settings.extend(
            primary.options.password.iter().map(|pass| format!("sentinel auth-pass main '{pass}'\n")),
        );
        fs::write(folder.path().join("sentinel.conf"), settings).expect("write the Sentinel's settings");
        let mut command = program("redis-server", "redis-server");
        command.current_dir(folder.path()).args(["sentinel.conf", "--sentinel"]);
        let mut process = Process::spawn(command, &folder.path().join("log"));
        process.wait_for(|| tell(port, password, "PING").contains("PONG"));
        Self { port, password: password.into(), _process: process, _folder: folder }
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Runs one command, split at spaces, and returns what `redis-cli` printed.
    pub fn execute(&self, command: &str) -> String {
        tell(self.port, &self.password, command)
    }

    /// Has the Sentinel promote `replica`, and waits until it names it as the primary.
    pub fn fail_over(&self, replica: &StoreServer) {
        wait_until("a failover", || {
            // Asked first: an order given just as a failover ends would begin another, and undo it.
            let is_idle = !self.execute("SENTINEL MASTER main").contains("failover_in_progress");
            let is_done =
                self.execute("SENTINEL GET-MASTER-ADDR-BY-NAME main").contains(&replica.port.to_string());
            if is_idle && !is_done {
                self.execute("SENTINEL FAILOVER main");
            }
            is_done
        });
    }

    /// Keeps it from failing over by itself, and makes it quick to notice changes.
    pub(crate) fn obey_only_orders(&self) {
        for command in [
            "SENTINEL SET main down-after-milliseconds 3600000 failover-timeout 2000 parallel-syncs 9",
            "SENTINEL DEBUG info-period 200",
        ] {
            assert_eq!(self.execute(command).trim(), "OK");
        }
    }

    fn describe(&self, replica: &StoreServer, name: &str) -> Option<String> {
        let all = self.execute("SENTINEL REPLICAS main");
        let mut lines = all.lines().skip_while(|line| *line != format!("127.0.0.1:{}", replica.port));
        lines.find(|line| *line == name).and_then(|_| lines.next()).map(Into::into)
    }

    pub(crate) fn knows(&self, replica: &StoreServer) -> bool {
        self.describe(replica, "flags").is_some()
    }

    /// As [`fail_over`](Self::fail_over), where there may be other replicas to choose from.
    pub(crate) fn elect(&self, replica: &StoreServer, rivals: &[&StoreServer]) {
        // Until the last failover has ended, the Sentinel would undo this one.
        wait_until("an earlier failover", || {
            !self.execute("SENTINEL MASTER main").contains("failover_in_progress")
        });
        // A low priority is not enough: on a busy machine the Sentinel passes over a replica that answered late.
        rivals.iter().for_each(|rival| drop(rival.execute("CONFIG SET replica-priority 0")));
        replica.execute("CONFIG SET replica-priority 1");
        wait_until("Sentinel to see the replica", || {
            self.describe(replica, "slave-priority").as_deref() == Some("1")
                && self.describe(replica, "flags").as_deref() == Some("slave")
                && rivals.iter().all(|rival| self.describe(rival, "slave-priority").as_deref() == Some("0"))
        });
        self.fail_over(replica);
        for server in rivals.iter().chain([&replica]) {
            server.execute("CONFIG SET replica-priority 100");
        }
    }
}

fn tell(port: u16, password: &str, command: &str) -> String {
    let mut client = program("redis-cli", "redis-server");
    client.env("REDISCLI_AUTH", password).args(["-h", "127.0.0.1", "-p", &port.to_string()]);
    let output = client.args(command.split(' ')).output().expect("run redis-cli");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
