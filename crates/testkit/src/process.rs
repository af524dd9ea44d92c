//! Finding programs, and running them so that they end with the test.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};

use crate::wait_until;

/// A command for the program `name`, which Debian ships in `package`.
pub fn program(name: &str, package: &str) -> Command {
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.push("/usr/sbin".into());
    // Debian keeps PostgreSQL's programs off the path, in a folder for each version.
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut versions: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    versions.sort();
    let found =
        versions.pop().into_iter().chain(folders).map(|dir| dir.join(name)).find(|path| path.is_file());
    Command::new(found.unwrap_or_else(|| missing(name, package)))
}

pub fn missing(name: &str, package: &str) -> ! {
    panic!("this test needs `{name}`: install it with `sudo apt-get install {package}`")
}

pub fn is_root() -> bool {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// Runs a command to its end, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.trim_end().to_owned()
}

/// The kernel sends the death signal when the spawning *thread* ends, so one lasting thread spawns all.
static SPAWNER: LazyLock<mpsc::Sender<(Command, mpsc::Sender<std::io::Result<Child>>)>> =
    LazyLock::new(|| {
        let (sender, queue) = mpsc::channel::<(Command, mpsc::Sender<_>)>();
        std::thread::spawn(move || {
            for (mut command, reply) in queue {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });

/// A running server, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(mut command: Command, log: &Path) -> Self {
        let file = || File::options().create(true).append(true).open(log).expect("open the log");
        command.stdin(Stdio::null()).stdout(file()).stderr(file());
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let (reply, answer) = mpsc::channel();
        SPAWNER.send((command, reply)).expect("the spawner runs");
        Self { child: answer.recv().expect("the spawner runs").expect("start the server"), log: log.into() }
    }

    /// Waits for `ready`, and panics with the log if the server ends first.
    pub fn wait_for(&mut self, mut ready: impl FnMut() -> bool) {
        wait_until("a server to start", || {
            if let Ok(Some(status)) = self.child.try_wait() {
                panic!("the server ended ({status}):\n{}", fs::read_to_string(&self.log).unwrap_or_default());
            }
            ready()
        });
    }

    /// Signals the server and its children, and returns the children. PostgreSQL's leave its process group.
    pub fn signal(&self, signal: i32) -> Vec<u32> {
        // SAFETY: `kill` touches no memory.
        let send = |pid: u32| unsafe { libc::kill(pid as i32, signal) };
        let parent = self.child.id();
        send(parent);
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let children: Vec<_> = pids.filter(|&pid| living_parent(pid) == Some(parent)).collect();
        for &child in &children {
            send(child);
        }
        children
    }

    /// Whether SIGSTOP holds the server.
    pub fn is_stopped(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('T'))
    }

    /// Sends `signal` to the server, which stops its children itself, and waits for it to end.
    pub fn end_alone_with(mut self, signal: i32) {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(self.child.id() as i32, signal) };
        let _ = self.child.wait();
    }

    /// Sends `signal`, and waits for the server to end.
    pub fn end_with(&mut self, signal: i32) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(libc::SIGCONT);
            self.signal(signal);
            let _ = self.child.wait();
        }
    }
}

/// The parent of a process that has not ended.
fn living_parent(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.next()?.parse().ok()
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // Stopped first, so that it neither starts new children nor orphans them before they are found.
            let children = self.signal(libc::SIGSTOP);
            for &child in &children {
                // SAFETY: `kill` touches no memory.
                unsafe { libc::kill(child as i32, libc::SIGKILL) };
            }
            let _ = self.child.kill();
            let _ = self.child.wait();
            wait_until("a server to end", || children.iter().all(|&pid| living_parent(pid).is_none()));
        }
    }
}
