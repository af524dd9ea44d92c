//! Where the released build is, and which build a node runs.

use std::path::PathBuf;

use crate::support::Node;

/// A file in the released commit's tree, once it is built.
pub fn released(path: &str) -> PathBuf {
    let tree = std::env::var_os("FAHAO_RELEASED").expect("run these tests with scripts/mixed.sh");
    PathBuf::from(tree).join(path)
}

#[derive(Clone, Copy, Debug)]
pub enum Build {
    Old,
    New,
}

impl Build {
    /// Makes this the build of the node's next start.
    pub fn install(self, node: &mut Node) {
        node.binary = match self {
            Self::Old => Some(released("target/debug/fahao")),
            Self::New => None,
        };
    }

    pub fn of(self, mut node: Node) -> Node {
        self.install(&mut node);
        node
    }
}

/// The store's format, as a new node has it.
#[track_caller]
pub fn format_of(node: &Node) -> u64 {
    let status = node.http().get("/v1/status").json();
    status["node"]["format"].as_u64().unwrap_or_else(|| panic!("no format in {status}"))
}

/// The name under which a node reports.
pub fn name_of(node: &Node) -> String {
    node.http().get("/v1/status").json()["node"]["node"].as_str().unwrap().into()
}
