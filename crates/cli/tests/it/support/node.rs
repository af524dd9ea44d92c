use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::{fs, ptr};

use tempfile::TempDir;

use super::{Http, Ran, Resp, fahao, fahao_at, free_port, run, wait_until};

/// A `fahao serve` in a temporary folder. It keeps its ports and files across restarts, dies with the
/// test, and prints its log if the test fails.
pub struct Node {
    /// Another build than the one under test, for the next start and for its commands.
    pub binary: Option<PathBuf>,
    /// Flags for the next start.
    pub args: Vec<OsString>,
    /// Variables for the next start. The listeners are set here, so flags beat them.
    pub env: Vec<(String, OsString)>,
    /// Its HTTP port.
    pub http_port: u16,
    /// Its Redis protocol port.
    pub resp_port: u16,
    folder: TempDir,
    log: Arc<Mutex<String>>,
    running: Option<(Child, JoinHandle<()>)>,
}

impl Default for Node {
    fn default() -> Self {
        Self::new()
    }
}

impl Node {
    /// A node that has not started, with HTTP and RESP on free ports, two threads, and SQLite.
    pub fn new() -> Self {
        let (http_port, resp_port, folder) = (free_port(), free_port(), tempfile::tempdir().unwrap());
        let (args, env, log) = Default::default();
        Self { binary: None, args, env, http_port, resp_port, folder, log, running: None }
            .env("FAHAO_HTTP", format!("127.0.0.1:{http_port}"))
            .env("FAHAO_RESP", format!("127.0.0.1:{resp_port}"))
            .env("FAHAO_THREADS", "2")
    }

    /// Adds flags.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Uses the store at `url`.
    pub fn store(self, url: impl AsRef<OsStr>) -> Self {
        self.env("FAHAO_STORE", url)
    }

    /// Uses a config file, `fahao.toml` in its folder.
    pub fn config(self, toml: &str) -> Self {
        self.write("fahao.toml", toml);
        self.env("FAHAO_CONFIG", "fahao.toml")
    }

    /// Reads the wall clock from `clock`.
    pub fn clock(self, clock: &FakeClock) -> Self {
        self.env("LD_PRELOAD", &clock.library)
            .env("FAKETIME_TIMESTAMP_FILE", clock.folder.path().join("offset"))
            .env("FAKETIME_NO_CACHE", "1")
            .env("DONT_FAKE_MONOTONIC", "1")
    }

    /// Starts it, and waits until it is ready.
    #[track_caller]
    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    /// Starts it, or starts it again, and waits until it is ready.
    #[track_caller]
    pub fn start(&mut self) {
        self.try_start().unwrap_or_else(|log| panic!("the node did not start:\n{log}"));
    }

    /// As `start`. If it exits instead, the error is what it said.
    pub fn try_start(&mut self) -> Result<(), String> {
        let earlier = self.log().len();
        match self.spawn().recv_timeout(std::time::Duration::from_secs(120)) {
            Ok(()) => Ok(()),
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("the node neither started nor ended"),
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                assert_eq!(self.wait().code(), Some(1), "a start that fails exits with 1");
                Err(self.log().split_off(earlier))
            }
        }
    }

    /// Starts it without waiting. The channel yields once it is ready, and closes when it ends.
    pub fn spawn(&mut self) -> mpsc::Receiver<()> {
        assert!(self.running.is_none(), "the node is running");
        let mut command = self.fahao(&["serve"]);
        command.args(&self.args).envs(self.env.iter().cloned()).current_dir(self.folder());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        // SAFETY: the closure makes only system calls that are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                // So that `limit_file_size` fails writes, as a full disk does.
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
                Ok(())
            });
        }
        let ((spawned, child), (ready, readiness), log) =
            (mpsc::channel(), mpsc::channel(), self.log.clone());
        // The death signal comes when the spawning thread ends, so the log's reader spawns it.
        let reader = thread::spawn(move || {
            let mut child = command.spawn().unwrap();
            let stderr = BufReader::new(child.stderr.take().unwrap());
            spawned.send(child).unwrap();
            for line in stderr.lines().map_while(Result::ok) {
                log.lock().unwrap().extend([&line, "\n"]);
                if line.contains(": ready ") || line.contains(r#""message":"ready""#) {
                    let _ = ready.send(());
                }
            }
        });
        self.running = Some((child.recv().unwrap(), reader));
        readiness
    }

    /// Its process ID.
    pub fn pid(&self) -> i32 {
        self.running.as_ref().expect("the node is not running").0.id() as i32
    }

    /// Sends a signal, such as `libc::SIGHUP`.
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` touches no memory.
        assert_eq!(unsafe { libc::kill(self.pid(), signal) }, 0);
    }

    /// SIGSTOP.
    pub fn pause(&self) {
        self.signal(libc::SIGSTOP);
    }

    /// SIGCONT.
    pub fn resume(&self) {
        self.signal(libc::SIGCONT);
    }

    /// kill -9, and waits for it to end.
    pub fn kill(&mut self) {
        self.signal(libc::SIGKILL);
        self.wait();
    }

    /// SIGTERM, and waits for it to end, which must be with success.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(libc::SIGTERM);
        assert!(self.wait().success(), "the node did not stop cleanly");
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        let (mut child, reader) = self.running.take().expect("the node is not running");
        let status = child.wait().unwrap();
        reader.join().unwrap();
        status
    }

    /// Makes every write past `bytes` into any file fail. `None` lifts the limit.
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        let limit =
            libc::rlimit { rlim_cur: bytes.unwrap_or(libc::RLIM_INFINITY), rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` outlives the call, and the old limit is not asked for.
        assert_eq!(unsafe { libc::prlimit(self.pid(), libc::RLIMIT_FSIZE, &limit, ptr::null_mut()) }, 0);
    }

    /// All that it has logged, in every run.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits until its log holds `words`.
    pub fn wait_for_log(&self, words: &str) {
        wait_until(&format!("{words:?} in the log"), || self.log().contains(words));
    }

    /// Its working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its data folder, unless a flag names another.
    pub fn data_dir(&self) -> PathBuf {
        self.folder().join("fahao-data")
    }

    /// The URL of its own SQLite store, for other nodes to share.
    pub fn sqlite_url(&self) -> String {
        format!("sqlite://{}/fahao.db", self.data_dir().display())
    }

    /// Writes a file into its working folder.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// Its HTTP address, as a URL.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.http_port)
    }

    /// A new HTTP client.
    pub fn http(&self) -> Http {
        Http::new(self.http_port)
    }

    /// A new Redis protocol client.
    pub fn resp(&self) -> Resp {
        Resp::new(self.resp_port)
    }

    /// `fahao ARGS`, in its folder and aimed at it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.fahao(args);
        command.env("FAHAO_SERVER", self.url()).current_dir(self.folder());
        command
    }

    /// Runs that command.
    pub fn cli(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    fn fahao(&self, args: &[&str]) -> Command {
        self.binary.as_ref().map_or_else(|| fahao(args), |binary| fahao_at(binary, args))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.running.is_some() {
            self.kill();
        }
        if thread::panicking() {
            eprintln!("--- the log of the node at {}\n{}", self.url(), self.log());
        }
    }
}

/// A wall clock for nodes, shifted by libfaketime. Elapsed time stays true.
pub struct FakeClock {
    library: PathBuf,
    folder: TempDir,
}

impl FakeClock {
    /// A clock that is `seconds` ahead of the real one.
    pub fn ahead(seconds: i64) -> Self {
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(Path::new(&library).exists(), "this test needs `sudo apt-get install libfaketime`");
        let clock = Self { library: library.into(), folder: tempfile::tempdir().unwrap() };
        clock.set(seconds);
        clock
    }

    /// Steps it to `seconds` ahead of the real one.
    pub fn set(&self, seconds: i64) {
        let [draft, file] = ["draft", "offset"].map(|name| self.folder.path().join(name));
        fs::write(&draft, format!("{seconds:+}\n")).and_then(|()| fs::rename(draft, file)).unwrap();
    }
}
