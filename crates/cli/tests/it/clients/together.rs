//! Go, Java, Python and Rust processes and the nodes share generators, while nodes die and clocks step back.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::NamedTempFile;

use super::in_repository;
use crate::support::{FakeClock, Node, assert_unique, run, wait_until};

const THIS_TEST: &str = "clients::together::no_id_repeats_and_no_call_fails";

/// Set to `NODES NAME`, it turns this test, or the Go client's tests, into a client.
const BE_CLIENT: &str = "ISSUE_AS_CLIENT";

/// It has the package once `clients/python/install.sh` has run. That calls cargo, so a test cannot.
const PYTHON: &str = "target/python/bin/python";

/// Budgets are short, so that clients keep coming back for grants.
const GENERATORS: &str = r#"
[generators]
flake = { kind = "snowflake", outage_budget = "3s" }
trend = { kind = "sequence", outage_budget = "1s" }
strict = { kind = "sequence", order = "strict", lease = "1s" }
dense = { kind = "sequence", order = "dense" }
"#;

/// Prints IDs until standard input ends, as Java's `Issue` does.
fn be_client(nodes: &str, name: &str) {
    let ids = fahao_client::Client::new(nodes).unwrap().generator(name).wait().unwrap();
    let input = thread::spawn(|| io::stdin().read_to_end(&mut Vec::new()));
    println!();
    while !input.is_finished() {
        println!("{}", ids.next_u64().unwrap());
        thread::sleep(Duration::from_millis(1));
    }
}

/// A process that prints IDs. It ends when it is dropped, since its input closes.
struct Client {
    label: String,
    name: &'static str,
    process: Child,
    output: NamedTempFile,
}

impl Client {
    fn java(classes: &Path, nodes: &str, name: &'static str, clock: Option<&FakeClock>) -> Self {
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx64m", "-cp"]).arg(classes);
        Self::start("Java", java.args(["fahao.tools.Issue", nodes, name]), name, clock)
    }

    fn go(program: &Path, nodes: &str, name: &'static str, clock: Option<&FakeClock>) -> Self {
        Self::start("Go", Command::new(program).env(BE_CLIENT, format!("{nodes} {name}")), name, clock)
    }

    fn python(nodes: &str, name: &'static str, clock: Option<&FakeClock>) -> Self {
        let mut python = Command::new(in_repository(PYTHON));
        python.arg(in_repository("clients/python/tests/issue.py")).args([nodes, name]);
        Self::start("Python", &mut python, name, clock)
    }

    fn rust(nodes: &str, name: &'static str, clock: Option<&FakeClock>) -> Self {
        let mut rust = Command::new(env::current_exe().unwrap());
        rust.args([THIS_TEST, "--exact", "--ignored", "--nocapture"])
            .env(BE_CLIENT, format!("{nodes} {name}"));
        Self::start("Rust", &mut rust, name, clock)
    }

    fn start(language: &str, command: &mut Command, name: &'static str, clock: Option<&FakeClock>) -> Self {
        if let Some(clock) = clock {
            // The second keeps the JVM's timed waits from spinning.
            command.envs(Node::new().clock(clock).env.clone()).env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
        }
        let output = NamedTempFile::new().unwrap();
        let process = command.stdin(Stdio::piped()).stdout(File::create(&output).unwrap()).spawn().unwrap();
        let label =
            format!("{language} on {name}{}", if clock.is_some() { ", with a bad clock" } else { "" });
        Self { label, name, process, output }
    }

    fn printed_bytes(&self) -> u64 {
        fs::metadata(&self.output).unwrap().len()
    }

    fn finish(mut self) -> (&'static str, Vec<u64>) {
        assert!(self.process.wait().unwrap().success(), "{} failed", self.label);
        let text = fs::read_to_string(&self.output).unwrap();
        let ids: Vec<u64> = text.lines().filter_map(|line| line.parse().ok()).collect();
        assert!(ids.len() > 50 && ids.is_sorted_by(|a, b| a < b), "{}: IDs must rise", self.label);
        (self.name, ids)
    }
}

/// Waits for a second, so that windows fall due, and until every client has issued more. Draws on `node` too.
fn let_all_issue(clients: &mut [Client], node: &Node, issued: &mut Vec<(&'static str, Vec<u64>)>) {
    let before: Vec<_> = clients.iter().map(Client::printed_bytes).collect();
    let began = Instant::now();
    wait_until("every client to issue more", || {
        issued.extend(["flake", "trend"].map(|name| (name, node.http().numbers(name, 100))));
        for client in clients.iter_mut() {
            assert_eq!(client.process.try_wait().unwrap(), None, "{} ended", client.label);
        }
        began.elapsed() > Duration::from_secs(1)
            && clients.iter().zip(&before).all(|(client, before)| client.printed_bytes() > before + 60)
    });
    issued.push(("strict", node.http().numbers("strict", 100)));
}

#[test]
#[ignore = "needs Go, a JDK, libfaketime and clients/python/install.sh"]
fn no_id_repeats_and_no_call_fails() {
    if let Some((nodes, name)) = env::var(BE_CLIENT).unwrap_or_default().split_once(' ') {
        return be_client(nodes, name);
    }
    let has_package = Command::new(in_repository(PYTHON)).args(["-c", "import fahao"]).status();
    assert!(has_package.is_ok_and(|status| status.success()), "run clients/python/install.sh first");
    let classes = tempfile::tempdir().unwrap();
    run(Command::new(in_repository("clients/java/build.sh")).arg(classes.path())).ok();
    let go = classes.path().join("go-client");
    // As clients/go/test.sh builds it, so that the two share their compiled packages.
    let mut build = Command::new("go");
    build.current_dir(in_repository("clients/go")).env("CGO_CFLAGS", "-O0");
    assert!(build.args(["test", "-race", "-c", "-o"]).arg(&go).status().unwrap().success());
    let first = Node::new().config(GENERATORS).started();
    let [second, third] = [(); 2].map(|()| Node::new().store(first.sqlite_url()).started());
    let mut nodes = [first, second, third];
    let (urls, clock) = (nodes.each_ref().map(Node::url).join(","), FakeClock::ahead(0));

    let roles =
        [("flake", Some(&clock)), ("flake", None), ("trend", None), ("strict", None), ("dense", None)];
    let in_each_language = |(name, clock)| {
        [
            Client::go(&go, &urls, name, clock),
            Client::java(classes.path(), &urls, name, clock),
            Client::python(&urls, name, clock),
            Client::rust(&urls, name, clock),
        ]
    };
    let mut clients: Vec<_> = roles.into_iter().flat_map(in_each_language).collect();
    let mut issued = Vec::new();
    let_all_issue(&mut clients, &nodes[0], &mut issued);
    // A small step is taken for skew, and a large one is overruled by the nodes' time.
    for (victim, seconds) in [-2, -8, -3600].into_iter().enumerate() {
        nodes[victim].kill();
        clock.set(seconds);
        let_all_issue(&mut clients, &nodes[(victim + 1) % 3], &mut issued);
        nodes[victim].start();
        let_all_issue(&mut clients, &nodes[victim], &mut issued);
    }
    issued.extend(clients.into_iter().map(Client::finish));

    let all = |wanted| issued.iter().filter(move |(name, _)| *name == wanted).flat_map(|(_, ids)| ids);
    for name in ["flake", "trend", "strict", "dense"] {
        assert_unique(all(name));
        println!("{name}: {} IDs", all(name).count());
    }
    assert_eq!(all("dense").max(), Some(&(all("dense").count() as u64)), "a dense sequence has no gap");
}
