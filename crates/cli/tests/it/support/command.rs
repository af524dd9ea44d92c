use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Stdio};

/// The binary under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_fahao");

/// `fahao ARGS`, without any `FAHAO_*` variable of the caller's. `FAHAO_TEST_BINARY` names another build.
pub fn fahao(args: &[&str]) -> Command {
    fahao_at(std::env::var_os("FAHAO_TEST_BINARY").unwrap_or(BINARY.into()), args)
}

/// As [`fahao`], with the build at `binary`.
pub fn fahao_at(binary: impl AsRef<OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(binary);
    command.args(args);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("FAHAO_")) {
        command.env_remove(name);
    }
    command
}

/// What a finished command did.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code, or -1 if a signal ended it.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Runs a command to its end.
pub fn run(command: &mut Command) -> Ran {
    run_with_input(command, "")
}

/// Runs a command to its end, with `input` on its standard input.
pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
    Ran { code: output.status.code().unwrap_or(-1), stdout, stderr }
}

impl Ran {
    /// Asserts success, and returns the standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    /// Asserts success, and parses the standard output.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts the exit code, and that standard error holds `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &str) -> Self {
        assert!(self.code == code && self.stderr.contains(words), "expected {code} and {words:?}: {self:#?}");
        self
    }
}
