use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::{Process, run};
use crate::{Certificates, free_port};

/// The databases that fahao can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    /// A file. It has no process to kill or pause, and no port.
    Sqlite,
    /// MariaDB, or the MySQL whose programs are in the folder that `FAHAO_TEST_MYSQL` names.
    MySql,
    /// PostgreSQL.
    Postgres,
    /// Redis, syncing every write.
    Redis,
    /// One member of etcd.
    Etcd,
    /// A standalone ZooKeeper.
    ZooKeeper,
}

/// How a server is set up. The default is durable, open and unencrypted.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The password of the user `fahao` (for Redis, of the default user). It must hold no quote.
    pub password: Option<String>,
    /// Admit only TLS. Redis and etcd then also ask for a client certificate. Not for ZooKeeper.
    pub tls: bool,
    /// More arguments for the server; for ZooKeeper, lines of its configuration.
    pub args: Vec<String>,
}

/// A copy of a server's data folder.
pub struct Backup(TempDir);

/// One running database.
pub struct StoreServer {
    pub(crate) kind: StoreKind,
    pub(crate) options: Options,
    pub(crate) certificates: Option<Certificates>,
    pub(crate) port: u16,
    /// Where Redis and etcd answer without TLS.
    pub(crate) admin_port: u16,
    pub(crate) peer_port: u16,
    pub(crate) process: Option<Process>,
    folder: TempDir,
}

impl StoreServer {
    /// Starts an empty server, and waits until it answers.
    pub fn start(kind: StoreKind) -> Self {
        Self::start_with(kind, Options::default())
    }

    /// As [`start`](Self::start), with a password, TLS or other settings.
    pub fn start_with(kind: StoreKind, options: Options) -> Self {
        let mut server = Self::unstarted(kind, options);
        server.install();
        if kind != StoreKind::Sqlite {
            server.restart();
        }
        server.create_user();
        server
    }

    pub(crate) fn unstarted(kind: StoreKind, options: Options) -> Self {
        let folder = tempfile::Builder::new().prefix("fahao-store-").tempdir().expect("a temporary folder");
        let certificates = options.tls.then(|| Certificates::create(folder.path()));
        let [port, admin_port, peer_port] = [(); 3].map(|()| free_port());
        let server = Self { kind, options, certificates, port, admin_port, peer_port, process: None, folder };
        server.hand_over_folder();
        server
    }

    /// Which database this is.
    pub fn kind(&self) -> StoreKind {
        self.kind
    }

    /// The port that it listens on, the same after a restart.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The files that it serves TLS with. It reads them again when it restarts.
    pub fn certificates(&self) -> &Certificates {
        self.certificates.as_ref().expect("the server was started with TLS")
    }

    /// The URL that fahao takes, with the password and the certificates.
    pub fn url(&self) -> String {
        self.url_via(&[self.port])
    }

    /// The URL with other loopback ports in place of the server's own: a proxy's, or several servers'.
    pub fn url_via(&self, ports: &[u16]) -> String {
        let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let escaped = |text: &String| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
        let login = match (self.kind, self.options.password.as_ref().map(escaped)) {
            (StoreKind::Redis, Some(password)) => format!(":{password}@"),
            (_, Some(password)) => format!("fahao:{password}@"),
            (StoreKind::MySql | StoreKind::Postgres, None) => "fahao@".into(),
            (_, None) => String::new(),
        };
        let (scheme, path) = match self.kind {
            StoreKind::Sqlite => return format!("sqlite://{}", self.data().join("fahao.db").display()),
            StoreKind::MySql => ("mysql", "/fahao"),
            StoreKind::Postgres => ("postgres", "/fahao"),
            StoreKind::Redis => ("redis", ""),
            StoreKind::Etcd => ("etcd", ""),
            StoreKind::ZooKeeper => ("zookeeper", "/fahao"),
        };
        let query = self.certificates.as_ref().map_or_else(String::new, |Certificates { ca, cert, key }| {
            format!("?tls_ca={}&tls_cert={}&tls_key={}", ca.display(), cert.display(), key.display())
        });
        format!("{scheme}://{login}{}{path}{query}", hosts.join(","))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.folder().join("data")
    }

    fn running(&self) -> &Process {
        self.process.as_ref().unwrap_or_else(|| panic!("{:?} has no running process", self.kind))
    }

    /// Ends the server with SIGKILL, if it is running.
    pub fn kill(&mut self) {
        assert!(self.kind != StoreKind::Sqlite, "SQLite has no process to kill");
        self.process = None;
    }

    /// Kills the server if it is running, starts it on its data and port, and waits until it answers.
    pub fn restart(&mut self) {
        self.kill();
        self.spawn();
        self.wait_ready();
    }

    pub(crate) fn spawn(&mut self) {
        self.process = Some(Process::spawn(self.command(), &self.folder().join("log")));
    }

    pub(crate) fn wait_ready(&mut self) {
        let mut process = self.process.take().expect("spawned");
        process.wait_for(|| self.is_ready());
        self.process = Some(process);
    }

    /// Freezes the server: it accepts connections and answers nothing.
    pub fn pause(&self) {
        self.running().signal(libc::SIGSTOP);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.process.as_ref().is_some_and(Process::is_stopped)
    }

    /// Ends a pause.
    pub fn resume(&self) {
        self.running().signal(libc::SIGCONT);
    }

    /// Copies the data folder, as a disk snapshot would. The server is paused meanwhile.
    pub fn backup(&self) -> Backup {
        let backup = Backup(tempfile::tempdir().expect("a temporary folder"));
        self.process.as_ref().map(|process| process.signal(libc::SIGSTOP));
        run(Command::new("cp").arg("-a").arg(self.data()).arg(backup.0.path()));
        self.process.as_ref().map(|process| process.signal(libc::SIGCONT));
        backup
    }

    /// Kills the server, and starts it on a copy of `backup`.
    pub fn restore(&mut self, backup: &Backup) {
        self.process = None;
        fs::remove_dir_all(self.data()).expect("remove the data folder");
        run(Command::new("cp").arg("-a").arg(backup.0.path().join("data")).arg(self.folder()));
        if self.kind != StoreKind::Sqlite {
            self.restart();
        }
    }

    /// Runs SQL as the administrator in the database `fahao`, or one Redis command split at spaces, and
    /// returns what the database's own client printed.
    pub fn execute(&self, statement: &str) -> String {
        let output = self.run_client(&mut self.client(statement));
        assert!(!output.starts_with("ERR"), "{statement}: {output}");
        output
    }

    /// A Sentinel closes all of a server's connections when it changes its role, so a Redis is asked twice.
    pub(crate) fn run_client(&self, client: &mut Command) -> String {
        let first = (self.kind == StoreKind::Redis).then(|| client.output().expect("run redis-cli"));
        match first.filter(|first| first.status.success()) {
            Some(first) => String::from_utf8_lossy(&first.stdout).trim_end().into(),
            None => run(client),
        }
    }

    /// Empties a Redis.
    pub fn flush(&self) {
        assert_eq!(self.execute("FLUSHALL"), "OK");
    }
}

impl Drop for StoreServer {
    fn drop(&mut self) {
        // A killed PostgreSQL would leave its shared memory behind.
        if let (StoreKind::Postgres, Some(process)) = (self.kind, &mut self.process) {
            process.end_with(libc::SIGQUIT);
        }
    }
}
