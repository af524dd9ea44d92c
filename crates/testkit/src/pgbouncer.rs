use std::fs;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;

use crate::launch::NOBODY;
use crate::process::{Process, is_root, program, run};
use crate::{StoreServer, free_port};

/// PgBouncer in transaction mode, with few enough sessions that its clients must share them.
pub struct PgBouncer {
    port: u16,
    _process: Process,
}

impl PgBouncer {
    /// Starts it before a PostgreSQL that needs no password, with at most `sessions` on the server.
    pub fn start(server: &StoreServer, sessions: usize) -> Self {
        let (port, folder) = (free_port(), server.folder());
        let settings = format!(
            "[databases]\nfahao = host=127.0.0.1 port={} user=fahao\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = {sessions}\nserver_login_retry = 1\n",
            server.port()
        );
        let file = folder.join(format!("pgbouncer-{port}.ini"));
        fs::write(&file, settings).expect("write PgBouncer's settings");
        let mut command = program("pgbouncer", "pgbouncer");
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.arg(&file);
        let mut process = Process::spawn(command, &file.with_extension("log"));
        process.wait_for(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, _process: process }
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Runs SQL as another application on the same pool would, and returns what `psql` printed.
    pub fn execute(&self, statement: &str) -> String {
        let url = format!("postgres://fahao@127.0.0.1:{}/fahao", self.port);
        run(program("psql", "postgresql").args(["-XAtq", "-c", statement, &url]))
    }
}
