//! `fahao verify`.

use std::collections::HashSet;

use serde_json::json;

use crate::support::{Node, Ran, Seeded, fahao, run_with_input};

fn verify(flags: &[&str], input: &str) -> Ran {
    run_with_input(fahao(&["verify", "-"]).args(flags), input)
}

fn call(began_us: u64, ended_us: u64, ids: &[u64]) -> String {
    format!("{}\n", json!({ "began_us": began_us, "ended_us": ended_us, "ids": ids, "node": "a" }))
}

#[test]
fn a_duplicate_is_found_across_files_and_forms() {
    let folder = Node::new();
    folder.write("a", "\u{feff}1\r\n\r\n \"9007199254740993\" \r\nPAY1\r\n007\r\n");
    folder.write("b", "7\n9007199254740992\npay1\n{017f22e2-79b0-7cc3-98c4-dc0c0c07398f}\n");
    folder.write("c", r#"{"ids":[9007199254740993,"PAY1"]}"#);
    assert_eq!(folder.cli(&["verify", "a", "b"]).ok(), "8 IDs, 0 duplicates\n");
    assert_eq!(
        folder.cli(&["verify", "a", "b", "c"]).fails(1, "").stdout,
        "duplicate: PAY1 in a line 4 and c line 1\n\
         duplicate: 9007199254740993 in a line 3 and c line 1\n\
         10 IDs, 2 duplicates\n"
    );
    folder.cli(&["verify", "a", "absent"]).fails(1, "cannot read absent");
}

#[test]
fn only_a_call_that_began_after_another_ended_must_be_higher() {
    let code = |input: &str| {
        assert_eq!(verify(&[], input).code, 0);
        verify(&["--strict"], input).code
    };
    assert_eq!(code(&(call(0, 10, &[2]) + &call(5, 20, &[1]))), 0);
    assert_eq!(code(&(call(0, 10, &[2]) + &call(10, 20, &[1]))), 0);
    assert_eq!(code(&(call(11, 20, &[1]) + &call(0, 10, &[2]))), 1);
    assert_eq!(code(&(call(0, 10, &[1, 5]) + &call(11, 20, &[4, 6]))), 1);
    assert_eq!(code(&(call(0, 10, &[2, 1]) + &call(3, 4, &[]))), 1);
    assert_eq!(code("9\n10\n0998\n0999\n1000\n18446744073709551616\n"), 0);
    assert_eq!(code(r#"{"began_us":"1","ended_us":2.5,"ids":["7"]}"#), 0);
    assert_eq!(code("V-02\nV-01\n"), 1);
}

#[test]
fn what_cannot_be_judged_is_refused_with_its_line() {
    verify(&[], "1\n1.72E+18\n").fails(1, "line 2: \"1.72E+18\" was rounded");
    verify(&[], "\n{\"ids\":[1").fails(1, "line 2");
    verify(&[], "[\n  {\n    \"ids\": [1]\n  }\n]").fails(1, "line 1: a line is one ID, or one whole call");
    verify(&[], "\"1\",\n\"1\"").fails(1, "line 1: a line is one ID");
    verify(&[], &format!("# exported\n{}", call(1, 2, &[1]))).fails(1, "line 2: the file mixes");
    verify(&[], "\r\n").fails(0, "standard input is empty");
    verify(&[], "1,a\n1,b\n").fails(0, "line 1 looks like several columns");
    verify(&[], "{\"ids\":[1e19]}").fails(1, "must be a string");
    verify(&["--strict"], "{\"ids\":[1]}").fails(1, "needs each call's began_us");
    verify(&["--strict"], &call(2, 1, &[1])).fails(1, "ends before it begins");
}

#[test]
fn several_passes_count_what_a_set_counts() {
    let mut random = Seeded(1);
    let mut ids: Vec<String> = (0..60_000)
        .map(|_| match random.below(400_000) {
            number if number % 4 == 0 => format!("T{number}"),
            number => number.to_string(),
        })
        .collect();
    // Runs of one ID that are longer than a pass, on many lines and on one.
    ids.extend(vec!["5000".to_owned(); 50_000]);
    let folder = Node::new();
    folder.write("ids", ids.join("\n"));
    folder.write("call", call(0, 0, &[5000; 50_000]));
    let duplicates = ids.len() + 50_000 - ids.iter().collect::<HashSet<_>>().len();
    let printed = folder.cli(&["verify", "--memory", "1", "ids", "call"]).fails(1, "").stdout;
    assert_eq!(printed.lines().last().unwrap(), format!("160000 IDs, {duplicates} duplicates"));
    assert_eq!(printed.lines().count(), 11);
}

#[test]
fn an_inversion_is_seen_across_passes() {
    let slow = call(0, 100, &(2..60_000).collect::<Vec<_>>());
    let history = |began_us| call(began_us, 90, &[1]) + &slow + &call(0, 50, &[60_000]);
    assert_eq!(verify(&["--strict", "--memory", "1"], &history(50)).code, 0);
    let printed = verify(&["--strict", "--memory", "1"], &history(51)).fails(1, "").stdout;
    assert!(printed.ends_with("60000 IDs, 0 duplicates, 1 inversion\n"), "{printed}");
}

#[test]
fn inversions_are_counted_as_by_comparing_every_pair() {
    for seed in 0..20 {
        let mut random = Seeded(seed);
        let calls: Vec<_> = (0..30)
            .map(|id| {
                let began_us = id * 3 + random.below(seed + 1);
                (began_us, began_us + random.below(5), id)
            })
            .collect();
        let is_inverted = |high: &&(u64, u64, u64)| calls.iter().any(|low| low.2 < high.2 && high.1 < low.0);
        let inversions = calls.iter().filter(is_inverted).count();
        let input: String = calls.iter().rev().map(|&(began, ended, id)| call(began, ended, &[id])).collect();
        let ran = verify(&["--strict"], &input);
        assert!(
            ran.stdout.contains(&format!("0 duplicates, {inversions} inversion")),
            "seed {seed}: {ran:?}"
        );
        assert_eq!(ran.code, i32::from(inversions > 0));
    }
}
