//! `fahao decode`, and the reading of files that it shares with other commands.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Node, Ran, fahao, run, run_with_input};

const ID: &str = "1344795470853562375";
const MEANING: &str = "1344795470853562375 2021-01-01T00:00:00.000Z datacenter=3 worker=30 sequence=7\n";

fn twitter(input: impl AsRef<[u8]>) -> Ran {
    run_with_input(&mut fahao(&["decode", "--layout", "twitter"]), input)
}

#[test]
fn pasted_ids_read_like_clean_ones() {
    let pasted = format!("\u{feff}{ID}\r\n\r\n  \"{ID}\"\t\n\n'{ID}'\r=\"{ID}\"\n\u{a0}\n{ID}");
    assert_eq!(twitter(&pasted).ok(), MEANING.repeat(5));
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<_> = format!("{pasted}\n").repeat(100).encode_utf16().flat_map(unit).collect();
        assert_eq!(twitter(utf16).ok(), MEANING.repeat(500));
    }
    assert_eq!(twitter("").ok(), "");
}

#[test]
fn a_bad_id_names_its_line_and_the_rest_are_decoded() {
    let ran =
        twitter(format!("id\r\n\r\n{ID}\r\n1.72E+18\r\n{ID}\r\n")).fails(1, "line 1: \"id\" is not an ID");
    assert_eq!(ran.fails(1, "line 4: \"1.72E+18\" was rounded").stdout, MEANING.repeat(2));
    assert_eq!(
        twitter([ID.as_bytes(), b"\n\xff\n"].concat()).fails(1, "line 2: this is not UTF-8").stdout,
        MEANING
    );
    twitter("1".repeat(17 << 20)).fails(1, "over 16 MiB");
}

#[test]
fn each_answer_comes_before_the_input_ends() {
    let mut command = fahao(&["decode", "--layout", "twitter"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    write!(child.stdin.as_ref().unwrap(), "{ID}\r\n").unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, MEANING);
    assert!(child.wait().unwrap().success());
}

#[test]
fn ids_are_told_from_names_without_a_server() {
    let absent = Node::new();
    let decode = |args: &[&str]| absent.cli(&[&["decode", "--json"], args].concat());
    assert_eq!(decode(&["01arz3ndektsv4rrffq69g5fav"]).json()["unix_ms"], 1_469_922_850_259_u64);
    assert_eq!(decode(&["017F22E2-79B0-7CC3-98C4-DC0C0C07398F"]).json()["unix_ms"], 1_645_557_742_000_u64);
    assert_eq!(decode(&["--layout", "twitter", "-9223372036854775801"]).json()["fields"]["sequence"], 7);
    let custom = ["--layout", "time:41 seq:4", "--epoch", "1000", "--tick", "10ms", "35"];
    assert_eq!(decode(&custom).json()["unix_ms"], 1020);
    let guesses = decode(&[ID]).ok();
    let guesses: Vec<Value> = guesses.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(guesses.len() > 1 && guesses[0]["layout"] == "twitter");
    decode(&["5"]).fails(1, "no preset");
    decode(&["1.72E+18"]).fails(1, "rounded");
    decode(&["PAY20261225147971878"]).fails(2, "fahao decode NAME ID");
}

#[test]
fn the_server_and_a_layout_print_the_same() {
    let node = Node::new().config("[generators.1001]\nkind = 'sequence'\nformat = 'A#{n:4}{luhn}'").started();
    let route = node.http().get(&format!("/v1/ids/default/{ID}")).body + "\n";
    assert_eq!(node.cli(&["decode", "default", ID, "--json"]).ok(), route);
    assert_eq!(node.cli(&["decode", "--layout", "twitter", ID, "--json"]).ok(), route);
    assert_eq!(node.cli(&["decode", "default", ID]).ok(), MEANING);

    assert_eq!(node.cli(&["decode", "1001", "A#00422"]).ok(), "A#00422 n=42\n");
    let ran = run_with_input(&mut node.command(&["decode", "default"]), format!("x\n \"{ID}\"\n"));
    assert_eq!(ran.fails(1, "line 1").stdout, MEANING);
    node.cli(&["decode", "1001", "A#00423"]).fails(1, "check digit");
    assert_eq!(node.cli(&["decode", "missing", "1", "2"]).fails(1, "no generator").stderr.lines().count(), 1);
}

#[test]
fn with_no_name_a_server_says_which_generators_could_have_made_an_id() {
    let node = Node::new().config("[generators.bill]\nkind = 'sequence'\nformat = 'B-{n:4}'").started();
    let found = run(&mut fahao(&["decode", "B-0042", "--server", &node.url()])).ok();
    assert_eq!(found, "B-0042 n=42 generator=bill\n");
    let id = node.cli(&["next", "default"]).ok();
    assert!(node.cli(&["decode", "--which", id.trim()]).ok().ends_with(" generator=default\n"));
    node.cli(&["decode", "--which", "C-0042"]).fails(1, "no generator");
}
