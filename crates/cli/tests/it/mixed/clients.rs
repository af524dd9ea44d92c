//! The released Rust and Java clients, each in a process that prints IDs until its input ends.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use tempfile::NamedTempFile;

use super::release::released;
use super::{LENT, Run, SERVING, streams};
use crate::cluster::rig::{Journal, Stream};
use crate::support::{Node, wait_until};

/// It ends with a failure at the first call that fails.
pub struct Client {
    language: &'static str,
    stream: Stream,
    began: Instant,
    process: Child,
    output: NamedTempFile,
}

impl Client {
    /// Starts a client of each language for each stream, and waits until all have issued.
    pub fn start_both(run: &Run, streams: &[Stream]) -> Vec<Self> {
        let nodes = run.cluster.nodes[..SERVING].iter().map(Node::url).collect::<Vec<_>>().join(",");
        let both = |stream: &Stream| {
            let mut java = Command::new("java");
            java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx64m", "-cp"])
                .arg(released("clients/java/target/classes"))
                .arg("fahao.tools.Issue");
            let rust = Command::new(released("target/debug/fahao-released"));
            [("Java", java), ("Rust", rust)].map(|(language, it)| Self::start(language, it, &nodes, *stream))
        };
        let mut clients: Vec<_> = streams.iter().flat_map(both).collect();
        clients.iter_mut().for_each(Self::wait_for_more);
        clients
    }

    fn start(language: &'static str, mut command: Command, nodes: &str, stream: Stream) -> Self {
        let (began, output) = (Instant::now(), NamedTempFile::new().unwrap());
        command.args([nodes, stream.name]).env_remove("FAHAO_TOKEN");
        let process = command.stdin(Stdio::piped()).stdout(File::create(&output).unwrap()).spawn().unwrap();
        Self { language, stream, began, process, output }
    }

    pub fn wait_for_more(&mut self) {
        let printed_bytes = || fs::metadata(&self.output).unwrap().len();
        let (goal, who) =
            (printed_bytes() + 60, format!("the {} client of {}", self.language, self.stream.name));
        wait_until(&format!("{who} to issue more"), || {
            assert_eq!(self.process.try_wait().unwrap(), None, "{who} ended");
            printed_bytes() >= goal
        });
    }

    /// Ends it, and records all that it printed as one long call.
    pub fn finish(mut self, journal: &Journal) {
        let ended = self.process.wait().unwrap();
        assert!(ended.success(), "the {} client of {} failed", self.language, self.stream.name);
        let lines = fs::read_to_string(&self.output).unwrap();
        journal.record(&self.stream, self.began, lines.lines().count() as u32, &lines);
    }
}

/// Old clients start against nodes that are all new, and issue beside the nodes' own callers.
pub fn issue_every_kind(run: &mut Run) {
    // These programs send no key, so the invoices stand for dense sequences. The lent streams have clients already.
    let is_wanted = |stream: &Stream| stream.query.is_empty() && LENT.iter().all(|it| it.name != stream.name);
    for stream in streams().into_iter().filter(is_wanted) {
        Client::start_both(run, &[stream]).into_iter().for_each(|client| client.finish(&run.journal));
    }
}
