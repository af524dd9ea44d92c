//! The recipe for invoices with no gap, on PostgreSQL, with the numbering script and the node killed as it runs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fahao_testkit::{StoreKind, StoreServer};

use crate::support::{BINARY, Node, now_ms};

const GENERATOR: &str = "[generators.invoice]\nkind = 'sequence'\norder = 'dense'\nreset = 'yearly'\nbackdate = '60d'\n\
                         format = 'INV-{date:%Y}-{n:6}'";

const NEVER: u32 = u32::MAX;

/// Stands in front of `psql` and `fahao`. Before and after each is a step, and the script dies at step `KILL_AT`.
const KILLER: &str = r#"#!/bin/bash
step() { echo >>steps; (($(wc -l <steps) == KILL_AT)) || return 0; kill -9 "$SCRIPT_PID"; exit 1; }
step; PATH=${PATH#*:} "${0##*/}" "$@" || exit; step"#;

#[test]
#[ignore = "needs PostgreSQL"]
fn invoices_have_no_gap_whatever_is_killed() {
    let (db, mut node) = (StoreServer::start(StoreKind::Postgres), Node::new().config(GENERATOR).started());
    db.execute("SET ROLE fahao;
         CREATE TABLE invoice (id bigserial PRIMARY KEY, tenant text NOT NULL, dated date NOT NULL, number text)");
    for program in ["psql", "fahao"] {
        std::fs::set_permissions(node.write(program, KILLER), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let (folder, built) = (node.folder().to_owned(), Path::new(BINARY).parent().unwrap());
    let path = format!("{}:{}:{}", folder.display(), built.display(), std::env::var("PATH").unwrap());
    let start = |node: &Node, kill_at: u32| {
        node.write("steps", "");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/invoices/number.sh");
        let mut bash = Command::new("bash");
        bash.args(["-c", r#"SCRIPT_PID=$$ exec "$0" "$1""#, script, &db.url()]).current_dir(&folder);
        bash.env("PATH", &path).env("FAHAO_SERVER", node.url()).env("KILL_AT", kill_at.to_string());
        bash.spawn().unwrap()
    };

    let date = &fahao_core::format_time(now_ms() - 40 * 86_400_000)[..10];
    let insert = format!("INSERT INTO invoice (tenant, dated) VALUES ('a', '{date}'), ('b', '{date}')");
    // The query, and then a call and an update for each of two invoices.
    for step in 1..=10 {
        db.execute(&format!("BEGIN; {insert}; ROLLBACK; {insert}"));
        assert!(!start(&node, step).wait().unwrap().success(), "step {step}");
        if step % 2 == 0 {
            let mut script = start(&node, NEVER);
            std::thread::sleep(Duration::from_millis(u64::from(step) * 15));
            node.kill();
            script.wait().unwrap();
            node.start();
        }
        assert!(
            [start(&node, NEVER), start(&node, NEVER)].map(|mut it| it.wait().unwrap().success())
                == [true; 2]
        );
    }
    let expected: Vec<_> = (1..=10).map(|n| format!("{n:06}")).collect();
    for tenant in ["a", "b"] {
        let numbers = db
            .execute(&format!("SELECT right(number, 6) FROM invoice WHERE tenant = '{tenant}' ORDER BY id"));
        assert_eq!(numbers.lines().collect::<Vec<_>>(), expected);
    }
    assert!(node.cli(&["keys", "invoice"]).ok().lines().all(|line| line.ends_with("\t10")));
}
