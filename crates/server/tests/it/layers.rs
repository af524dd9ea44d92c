//! The server's files use each other in one direction only, and only `net` knows of sockets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each part, and those that it may use besides `text` and `protocol`.
const PARTS: [(&str, &[&str]); 7] = [
    ("config", &[]),
    ("channel", &[]),
    ("service", &["config", "channel"]),
    ("resp", &["channel", "service"]),
    ("http", &["channel", "service"]),
    ("grpc", &["config", "channel", "service", "http"]),
    ("net", &["config", "channel", "service", "resp", "http", "grpc"]),
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The code of each file under `path`, without its comments and tests.
fn files(path: &Path) -> BTreeMap<PathBuf, String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
    [(path.into(), lines.filter(|line| !line.trim_start().starts_with("//")).collect())].into()
}

/// The word after each `prefix`, or the words in the braces there.
fn named_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let lists = code.split(prefix).skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap(),
        None => rest.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap(),
    });
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

#[test]
fn no_part_uses_one_above_it_and_only_net_has_sockets() {
    for (part, allowed) in PARTS {
        for (path, code) in files(&source().join(part)) {
            for used in named_after(&code, "crate::") {
                let is_allowed = [part, "text", "protocol"].contains(&used) || allowed.contains(&used);
                assert!(is_allowed, "{path:?} uses crate::{used}");
            }
            let has_socket = ["TcpStream", "UnixStream", "socket2"].iter().any(|word| code.contains(word));
            assert!(part == "net" || !has_socket, "{path:?} has a socket");
        }
    }
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let mut uses = BTreeMap::new();
    for (part, _) in PARTS {
        let (root, own_part) = (source().join(part), format!("crate::{part}::"));
        for (path, code) in files(&root) {
            let folder = path.parent().unwrap();
            // A name that is no file's comes from the folder's `mod.rs`, which uses every file beside it.
            let file = |folder: &Path, name: &str| {
                let candidates = [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")];
                candidates.into_iter().find(|file| file.exists()).unwrap_or_else(|| folder.join("mod.rs"))
            };
            let siblings = named_after(&code, if path.ends_with("mod.rs") { "mod " } else { "super::" });
            let mut used: Vec<_> = siblings.map(|name| file(folder, name)).collect();
            used.extend(named_after(&code, &own_part).map(|name| file(&root, name)));
            uses.insert(path.clone(), used);
        }
    }
    while let Some(leaf) = uses.keys().find(|path| uses[*path].iter().all(|used| !uses.contains_key(used))) {
        uses.remove(&leaf.clone());
    }
    assert!(uses.is_empty(), "some of these form a circle: {:#?}", uses.keys());
}
