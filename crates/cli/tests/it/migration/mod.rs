//! Moving from other systems: their routes, their counters, and `fahao import`.

mod columns;
mod old;
mod routes;
mod sharing;
mod tags;
mod way_out;
mod workers;

use crate::support::{Node, Ran};

/// `fahao import WORDS --url URL`. In the words, `~` stands for a space.
fn import(node: &Node, url: &str, words: &str) -> Ran {
    let words: Vec<_> = words.split(' ').map(|word| word.replace('~', " ")).collect();
    let args: Vec<_> =
        ["import"].into_iter().chain(words.iter().map(String::as_str)).chain(["--url", url]).collect();
    node.cli(&args)
}

fn generator_names(node: &Node) -> Vec<String> {
    let list = node.http().get("/v1/generators").json();
    list["generators"].as_array().unwrap().iter().map(|info| info["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in:\n{text}");
}
