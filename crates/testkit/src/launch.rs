//! What differs between the databases: their programs and arguments.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::StoreKind::{Etcd, MySql, Postgres, Redis, Sqlite, ZooKeeper};
use crate::process::{is_root, missing, program, run};
use crate::{Certificates, StoreServer, ask, http};

/// PostgreSQL refuses to run as root.
pub(crate) const NOBODY: u32 = 65534;
const ZOOKEEPER_JAR: &str = "/usr/share/java/zookeeper.jar";

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
}

fn flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}

/// Where MySQL's programs are, if they are to be tested in place of MariaDB's.
pub(crate) fn mysql_folder() -> Option<PathBuf> {
    std::env::var_os("FAHAO_TEST_MYSQL").map(PathBuf::from)
}

/// A program that MySQL and MariaDB each have a name for.
fn mysql_program(mysql: &str, mariadb: &str) -> Command {
    let Some(folder) = mysql_folder() else { return program(mariadb, "mariadb-server") };
    assert!(
        folder.join(mysql).is_file(),
        "FAHAO_TEST_MYSQL names no folder with `{mysql}`: run scripts/test-mysql.sh"
    );
    Command::new(folder.join(mysql))
}

impl StoreServer {
    pub(crate) fn hand_over_folder(&self) {
        if self.kind == Postgres && is_root() {
            let files =
                fs::read_dir(self.folder()).expect("list the folder").flatten().map(|file| file.path());
            for path in files.chain([self.folder().into()]) {
                chown(path, Some(NOBODY), Some(NOBODY)).expect("hand the folder over");
            }
        }
    }

    pub(crate) fn postgres(&self, name: &str) -> Command {
        let mut command = program(name, "postgresql");
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.folder()).env("PGHOST", self.folder()).env("PGPORT", self.port.to_string());
        command.env("PGUSER", "postgres").env("PGDATABASE", "fahao").env("PGDATA", self.data());
        command
    }

    fn mysqld(&self, mariadb: &str) -> Command {
        let mut command = mysql_program("mysqld", mariadb);
        command.args(["--no-defaults", &flag("datadir", &self.data()), &flag("tmpdir", self.folder())]);
        let log = if mysql_folder().is_some() {
            "--innodb-redo-log-capacity=8M"
        } else {
            "--innodb-log-file-size=8M"
        };
        command.args([log, "--innodb-buffer-pool-size=32M", "--skip-name-resolve"]);
        command.args(is_root().then_some("--user=root"));
        command
    }

    pub(crate) fn install(&self) {
        match self.kind {
            MySql if mysql_folder().is_some() => drop(run(self.mysqld("").arg("--initialize-insecure"))),
            MySql => {
                let args = "--auth-root-authentication-method=normal --skip-test-db";
                run(self.mysqld("mariadb-install-db").args(words(args)));
            }
            Postgres => {
                run(self
                    .postgres("initdb")
                    .args(words("--no-sync --wal-segsize=1 --no-locale -E UTF8 -U postgres -A trust")));
                let host = if self.options.tls { "hostssl" } else { "host" };
                let method = if self.options.password.is_some() { "scram-sha-256" } else { "trust" };
                let rules = format!(
                    "local all all trust\nlocal replication all trust\nhost replication all 127.0.0.1/32 trust\n\
                     {host} all all 127.0.0.1/32 {method}\n"
                );
                fs::write(self.data().join("pg_hba.conf"), rules).expect("write the access rules");
            }
            Sqlite | Redis | Etcd | ZooKeeper => fs::create_dir(self.data()).expect("create the data folder"),
        }
    }

    pub(crate) fn create_user(&self) {
        let password = self.options.password.as_deref().unwrap_or_default();
        match self.kind {
            MySql => {
                let tls = if self.options.tls { "REQUIRE SSL" } else { "" };
                run(self.mysql_client().arg("-e").arg(format!(
                    "CREATE DATABASE fahao; CREATE USER fahao IDENTIFIED BY '{password}' {tls};
                     GRANT ALL ON fahao.* TO fahao"
                )));
            }
            Postgres => {
                let role = format!("CREATE ROLE fahao LOGIN PASSWORD '{password}'");
                let database = "CREATE DATABASE fahao OWNER fahao";
                run(self.postgres("psql").args(["-X", "-d", "postgres", "-c", &role, "-c", database]));
            }
            Etcd if self.options.password.is_some() => {
                // The range is the prefix `fahao/`, in Base64.
                let range = r#"{"permType":"READWRITE","key":"ZmFoYW8v","range_end":"ZmFoYW8w"}"#;
                for (path, body) in [
                    ("user/add", r#"{"name":"root","password":"root"}"#),
                    ("user/grant", r#"{"user":"root","role":"root"}"#),
                    ("user/add", &format!(r#"{{"name":"fahao","password":"{password}"}}"#)),
                    ("role/add", r#"{"name":"fahao"}"#),
                    ("role/grant", &format!(r#"{{"name":"fahao","perm":{range}}}"#)),
                    ("user/grant", r#"{"user":"fahao","role":"fahao"}"#),
                    ("enable", "{}"),
                ] {
                    let answer = http(self.admin_port, &format!("POST /v3/auth/{path}"), body);
                    assert!(answer.contains("200 OK"), "{path}: {answer}");
                }
            }
            Sqlite | Redis | Etcd | ZooKeeper => {}
        }
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = match self.kind {
            Sqlite => unreachable!("SQLite has no server"),
            MySql => self.mysql_command(),
            Postgres => self.postgres_command(),
            Redis => self.redis_command(),
            Etcd => self.etcd_command(),
            ZooKeeper => return self.zookeeper_command(),
        };
        command.args(&self.options.args);
        command
    }

    fn mysql_command(&self) -> Command {
        let mut command = self.mysqld("mariadbd");
        command.args(mysql_folder().map(|_| "--mysqlx=OFF"));
        command.args(["--bind-address=127.0.0.1", &format!("--port={}", self.port)]);
        command.arg(flag("socket", &self.folder().join("socket")));
        if let Some(Certificates { ca, cert, key }) = &self.certificates {
            command.args([flag("ssl-ca", ca), flag("ssl-cert", cert), flag("ssl-key", key)]);
        }
        command
    }

    fn postgres_command(&self) -> Command {
        let mut command = self.postgres("postgres");
        command.args(words("-h 127.0.0.1 --shared-buffers=16MB --dynamic-shared-memory-type=mmap -k"));
        command.arg(self.folder());
        if let Some(Certificates { cert, key, .. }) = &self.certificates {
            command.args(["--ssl=on", &flag("ssl-cert-file", cert), &flag("ssl-key-file", key)]);
        }
        command
    }

    fn redis_command(&self) -> Command {
        let mut command = program("redis-server", "redis-server");
        command.args(words(
            "--bind 127.0.0.1 --appendonly yes --appendfsync always --repl-diskless-sync-delay 0",
        ));
        command
            .args(["--save", "", "--port", &self.redis_plain_port().to_string(), "--dir"])
            .arg(self.data());
        if let Some(password) = &self.options.password {
            command.args(["--requirepass", password, "--masterauth", password]);
        }
        if let Some(Certificates { ca, cert, key }) = &self.certificates {
            command.args(["--tls-port", &self.port.to_string(), "--tls-ca-cert-file"]).arg(ca);
            command.arg("--tls-cert-file").arg(cert).arg("--tls-key-file").arg(key);
        }
        command
    }

    pub(crate) fn redis_plain_port(&self) -> u16 {
        if self.options.tls { self.admin_port } else { self.port }
    }

    fn etcd_command(&self) -> Command {
        let scheme = if self.options.tls { "https" } else { "http" };
        let client = format!("{scheme}://127.0.0.1:{}", self.port);
        let peer = format!("http://127.0.0.1:{}", self.peer_port);
        let mut command = program("etcd", "etcd-server");
        command.arg(flag("data-dir", &self.data())).args(words(&format!(
            "--name={0} --initial-cluster={0}={peer} --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
             --listen-client-urls={client},http://127.0.0.1:{1} --advertise-client-urls={client} --bcrypt-cost=4",
            self.port, self.admin_port
        )));
        if let Some(Certificates { ca, cert, key }) = &self.certificates {
            command.args([flag("trusted-ca-file", ca), flag("cert-file", cert), flag("key-file", key)]);
        }
        command
    }

    fn zookeeper_command(&self) -> Command {
        assert!(!self.options.tls, "fahao does not speak TLS to ZooKeeper");
        if !Path::new(ZOOKEEPER_JAR).exists() {
            missing(ZOOKEEPER_JAR, "zookeeper");
        }
        let file = self.folder().join("zoo.cfg");
        let settings = format!(
            "dataDir={}\nclientPortAddress=127.0.0.1\nclientPort={}\ntickTime=1000\ninitLimit=20\nsyncLimit=10\n\
             maxClientCnxns=0\nadmin.enableServer=false\npreAllocSize=1024\n{}\n",
            self.data().display(),
            self.port,
            self.options.args.join("\n")
        );
        fs::write(&file, settings).expect("write ZooKeeper's settings");
        let mut command = program("java", "zookeeper");
        command.args(words("-Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"));
        command.args(["-Dzookeeper.jmx.log4j.disable=true", "-cp", ZOOKEEPER_JAR]);
        command.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain").arg(file);
        command
    }

    pub(crate) fn mysql_client(&self) -> Command {
        let mut command = mysql_program("mysql", "mariadb");
        command.args(["--no-defaults", "-uroot", "-NB", &flag("socket", &self.folder().join("socket"))]);
        command
    }

    /// Prints one snapshot of the database `fahao`, with its GTIDs.
    pub(crate) fn mysql_dump(&self) -> Command {
        let mut command = mysql_program("mysqldump", "mariadb-dump");
        command.args(["--no-defaults", "-uroot", &flag("socket", &self.folder().join("socket"))]);
        let position = if mysql_folder().is_some() { "--source-data=2" } else { "--master-data=2 --gtid" };
        command.args(words(position)).args(words("--single-transaction --hex-blob --skip-add-locks fahao"));
        command
    }

    pub(crate) fn client(&self, statement: &str) -> Command {
        let (mut command, args) = match self.kind {
            MySql => (self.mysql_client(), vec!["fahao", "-e", statement]),
            Postgres => (self.postgres("psql"), vec!["-XAtq", "-c", statement]),
            Redis => {
                let mut command = program("redis-cli", "redis-server");
                command.args(["-h", "127.0.0.1", "-p", &self.redis_plain_port().to_string()]);
                command.envs(self.options.password.iter().map(|password| ("REDISCLI_AUTH", password)));
                (command, words(statement).collect())
            }
            Sqlite | Etcd | ZooKeeper => panic!("{:?} takes no statements", self.kind),
        };
        command.args(args);
        command
    }

    pub(crate) fn is_ready(&self) -> bool {
        let prints = |command: &mut Command, text: &str| {
            command.output().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(text))
        };
        match self.kind {
            Sqlite => true,
            MySql => prints(self.mysql_client().args(["-e", "SELECT 'ready'"]), "ready"),
            Postgres => self.postgres("pg_isready").output().is_ok_and(|output| output.status.success()),
            Redis => prints(&mut self.client("PING"), "PONG"),
            Etcd => {
                self.etcd_metric("has_leader") && http(self.admin_port, "GET /version", "").contains("200 OK")
            }
            ZooKeeper => ask(self.port, "srvr").contains("Mode: "),
        }
    }

    pub(crate) fn etcd_metric(&self, name: &str) -> bool {
        http(self.admin_port, "GET /metrics", "").contains(&format!("\netcd_server_{name} 1"))
    }
}
