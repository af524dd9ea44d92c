//! fahao and its peers, each on free ports in a folder of its own.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use fahao_testkit::free_port;
use tempfile::TempDir;

use super::{Core, Door, Line, Process, binary, fahao};

pub const SECRET: &str = "a-benchmark-token-of-32-letters-";

/// In the server's folder.
pub(super) const RESP_SOCKET: &str = "resp.sock";

const START_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Server {
    pub process: Process,
    pub port: u16,
    folder: TempDir,
}

/// Beside the binary, since the system's temporary folder may be memory, where syncing is free.
fn folder() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(binary()?.with_file_name(""))?)
}

impl Server {
    fn start(command: &mut Command, port: u16, folder: TempDir) -> Result<Self> {
        let (log, began) = (folder.path().join("log"), Instant::now());
        let file = File::create(&log)?;
        command.current_dir(&folder).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let mut process = Process(command.spawn()?);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if process.0.try_wait()?.is_some() || began.elapsed() > START_TIMEOUT {
                bail!("{command:?} did not start: {}", fs::read_to_string(log)?);
            }
            sleep(Duration::from_millis(1));
        }
        Ok(Self { process, port, folder })
    }

    /// With nothing on disk, or else syncing every write.
    pub fn redis(is_durable: bool) -> Result<Self> {
        Self::like_redis(Core::Server.command("redis-server"), is_durable)
    }

    /// A newer Redis or Valkey with nothing on disk, from the conda-forge package of that name.
    pub fn conda(name: &str) -> Result<Self> {
        let program = binary()?.with_file_name(format!("../peers/{name}/bin/{name}"));
        ensure!(program.exists(), "{} is missing: run scripts/bench.sh", program.display());
        Self::like_redis(Core::Server.command(program), false)
    }

    fn like_redis(mut command: Command, is_durable: bool) -> Result<Self> {
        let port = free_port();
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
            "--unixsocket",
            RESP_SOCKET,
        ]);
        if is_durable {
            command.args([
                "--appendonly",
                "yes",
                "--appendfsync",
                "always",
                "--auto-aof-rewrite-percentage",
                "0",
            ]);
        }
        Self::start(&mut command, port, folder()?)
    }

    /// Answers every request with one constant.
    pub fn nginx() -> Result<Self> {
        let (port, folder) = (free_port(), folder()?);
        let paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ access_log off; keepalive_requests 1000000000; {}
                     server {{ listen 127.0.0.1:{port}; return 200 '1234567890123456789'; }} }}",
            paths.concat()
        );
        fs::write(folder.path().join("nginx.conf"), config)?;
        let mut command = Core::Server.command("nginx");
        Self::start(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()), port, folder)
    }

    /// See [`super::tonic`].
    pub fn tonic() -> Result<Self> {
        Self::this_program(super::tonic::FLAG)
    }

    /// See [`super::bare`].
    pub fn bare() -> Result<Self> {
        Self::this_program(super::bare::FLAG)
    }

    /// A `program` that takes `serve PORT`.
    pub fn serving(program: &std::path::Path) -> Result<Self> {
        let (port, mut command) = (free_port(), Core::Server.command(program));
        Self::start(command.args(["serve", &port.to_string()]), port, folder()?)
    }

    fn this_program(flag: &str) -> Result<Self> {
        let (port, mut command) = (free_port(), Core::Server.command(std::env::current_exe()?));
        Self::start(command.args([flag, &port.to_string()]), port, folder()?)
    }

    pub fn unix_door(&self) -> Door {
        Door::Unix(self.folder.path().join(RESP_SOCKET))
    }
}

/// A `fahao serve`, on its own SQLite file unless its config names a store.
pub struct Node {
    server: Server,
    pub http: u16,
    pub resp: u16,
    pub grpc: u16,
}

impl Node {
    pub fn start(config: &str) -> Result<Self> {
        Self::start_with_flags(config, &[])
    }

    /// With the Redis protocol on a Unix socket, and not on its port.
    pub fn start_on_unix(config: &str) -> Result<Self> {
        Self::start_with_flags(config, &["--resp", &format!("unix:{RESP_SOCKET}")])
    }

    fn start_with_flags(config: &str, flags: &[&str]) -> Result<Self> {
        let ([http, resp, grpc], folder) = ([(); 3].map(|()| free_port()), folder()?);
        let listeners =
            format!("http = '127.0.0.1:{http}'\nresp = '127.0.0.1:{resp}'\ngrpc = '127.0.0.1:{grpc}'");
        fs::write(folder.path().join("fahao.toml"), format!("{listeners}\n{config}"))?;
        let server = Server::start(
            fahao(Core::Server)?.args(["serve", "--config", "fahao.toml"]).args(flags),
            http,
            folder,
        )?;
        Line::connect(http)?.get("/readyz")?;
        Ok(Self { server, http, resp, grpc })
    }

    /// With a token that has a pattern and a rate, so that every check runs.
    pub fn start_with_token(config: &str) -> Result<Self> {
        let token = format!(
            "secret = '{SECRET}', allow = ['issue', 'monitor'], generators = ['s*'], rate = 1000000000"
        );
        Self::start(&format!("tokens.bench = {{ {token} }}\n{config}"))
    }

    /// Another node on this one's SQLite file.
    pub fn start_peer(&self) -> Result<Self> {
        Self::start(&format!(
            "store = 'sqlite://{}/fahao-data/fahao.db'",
            self.server.folder.path().display()
        ))
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn process(&self) -> &Process {
        &self.server.process
    }
}
