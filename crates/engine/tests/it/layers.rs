//! The engine's parts use each other in one direction only.

use std::path::Path;

/// Each part, and those that it may use.
const PARTS: [(&str, &[&str]); 8] = [
    ("protocol", &[]),
    ("host", &[]),
    ("dispenser.rs", &["protocol"]),
    ("peer", &["protocol", "host"]),
    ("storage", &["protocol", "host"]),
    ("kinds", &["protocol", "host", "dispenser", "peer", "storage"]),
    ("node", &["protocol", "host", "peer", "storage", "kinds"]),
    ("api", &["protocol", "host", "peer", "kinds", "node"]),
];

/// The code of a file or a folder, without its comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect()
}

fn part(name: &str) -> String {
    code(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

#[test]
fn no_part_uses_one_above_it() {
    for (name, allowed) in PARTS {
        for path in part(name).split("crate::").skip(1) {
            let used = path.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap();
            assert!(used == name || allowed.contains(&used), "{name} uses crate::{path:.40}");
        }
    }
}

#[test]
fn the_protocol_is_pure_and_only_storage_calls_the_store() {
    let protocol = part("protocol");
    for word in ["async ", "Mutex", "Atomic", "Instant", "SystemTime", "tokio", "std::fs", "tracing"] {
        assert!(!protocol.contains(word), "protocol uses {word}");
    }
    for (name, _) in PARTS.iter().filter(|(name, _)| !["storage", "protocol"].contains(name)) {
        let code = part(name);
        assert!(
            !code.contains("Op::Check") && !code.contains("Op::Replace") && !code.contains("store.commit(")
        );
    }
}
