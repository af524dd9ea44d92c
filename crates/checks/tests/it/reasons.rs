//! Every use of `reason!` has a code that stays as it is, and the console has Chinese for it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use fahao_core::Definition;

/// Each code, with the names of its parameters.
type Reasons = BTreeMap<String, BTreeSet<String>>;

fn in_sources() -> Reasons {
    let crates = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap();
    let mut reasons = Reasons::new();
    for source in crates.flat_map(|folder| sources_under(&folder.unwrap().path().join("src"))) {
        let lines: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        // The macro calls itself with `@`.
        for call in lines.join("\n").split("reason!(").skip(1).filter(|call| !call.starts_with('@')) {
            let arguments = arguments(call);
            let code = &arguments[0];
            let keys = arguments[1].strip_prefix('[').map(|keys| keys.trim_end_matches(']'));
            for key in keys.iter().flat_map(|keys| keys.split(", ")) {
                assert!(Definition::KEYS.contains(&key), "{code} blames {key}, which no definition has");
            }
            let params =
                arguments.iter().skip(2 + usize::from(keys.is_some())).map(|it| first_word(it).into());
            assert!(
                reasons.insert(code.clone(), params.collect()).is_none(),
                "two sentences are named {code}"
            );
        }
    }
    reasons
}

fn sources_under(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => vec![fs::read_to_string(path).unwrap()],
        Err(_) => Vec::new(),
    }
}

/// The arguments before the bracket that closes a call, with their strings emptied.
fn arguments(call: &str) -> Vec<String> {
    let (mut arguments, mut argument, mut depth, mut rest) = (Vec::new(), String::new(), 0, call.chars());
    loop {
        let next = rest.next().expect("a call is closed");
        match next {
            '"' => {
                while let Some(inside) = rest.next().filter(|&inside| inside != '"') {
                    if inside == '\\' {
                        rest.next();
                    }
                }
            }
            ',' | ')' if depth == 0 => {
                arguments.extend(Some(argument.trim().to_owned()).filter(|it| !it.is_empty()));
                if next == ')' {
                    return arguments;
                }
                argument.clear();
                continue;
            }
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        argument.push(next);
    }
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap()
}

#[test]
fn codes_and_their_parameters_are_stable() {
    let pinned: BTreeSet<_> =
        include_str!("reasons.txt").lines().filter(|line| !line.starts_with('#')).map(String::from).collect();
    let line =
        |(code, params): (String, BTreeSet<String>)| params.iter().fold(code, |line, it| line + " " + it);
    let found: BTreeSet<_> = in_sources().into_iter().map(line).collect();
    let [gone, new] = [&pinned - &found, &found - &pinned];
    assert!(gone.is_empty(), "programs may depend on these, which have changed or gone: {gone:#?}");
    assert!(new.is_empty(), "add these lines to reasons.txt: {new:#?}");
}

#[test]
fn every_reason_has_chinese_that_uses_only_its_parameters() {
    let mut reasons = in_sources();
    let lines = include_str!("../../../server/console/reasons-zh.js").lines();
    for (code, text) in lines.filter_map(|line| line.strip_prefix("  ")?.split_once(": \"")) {
        let params = reasons.remove(code).unwrap_or_else(|| panic!("{code} is no reason, or is there twice"));
        assert!(text.contains(|c| ('一'..='鿿').contains(&c)), "{code} is not in Chinese");
        assert!(text.matches('`').count().is_multiple_of(2), "{code} has a lone backtick");
        for param in text.split('$').skip(1).map(first_word) {
            assert!(params.contains(param), "{code} has no parameter named {param:?}, only {params:?}");
        }
    }
    assert!(reasons.is_empty(), "add these to the console's reasons-zh.js: {reasons:#?}");
}
