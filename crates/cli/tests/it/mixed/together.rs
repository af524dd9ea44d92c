//! An old node and a new one serve side by side.

use serde_json::json;

use super::Run;
use super::release::name_of;
use crate::support::{self, Node, assert_unique, wait_until};

/// The old node and the new one, each way round, with a name for the first.
fn both_ways(run: &Run) -> [(&'static str, &Node, &Node); 2] {
    let (new, old) = (&run.cluster.nodes[0], &run.cluster.nodes[1]);
    assert!(new.binary.is_none() && old.binary.is_some());
    [("old", old, new), ("new", new, old)]
}

pub fn strict_calls_are_forwarded(run: &mut Run) {
    for (build, owner, follower) in both_ways(run) {
        // The first node to be asked becomes the owner, and the lease outlasts any stall of a busy machine.
        let name = format!("owned-by-{build}");
        owner.http().define(&name, r#"{"kind":"sequence","order":"strict","lease":"30s"}"#);
        let turns = [owner, follower].into_iter().cycle().take(20);
        let numbers: Vec<_> = turns.flat_map(|node| node.http().numbers(&name, 3)).collect();
        // A node that drew from the store by itself would have had to skip what the owner holds.
        assert_eq!(numbers, Vec::from_iter(1..=60), "with the {build} node as owner");
        let claim = format!("fahao_owner{{generator=\"{name}\"}} 1");
        assert_eq!(
            [owner, follower].map(|node| node.http().get("/metrics").body.contains(&claim)),
            [true, false]
        );
    }
}

pub fn edits_reach_the_other_build(run: &mut Run) {
    for (build, editor, reader) in both_ways(run) {
        definitions_are_read_alike(build, editor, reader);
        let (mut editor, mut reader) = (editor.http(), reader.http());

        let events = &format!("events-of-{build}");
        editor.define(events, r#"{"kind":"snowflake"}"#);
        let mut worker = || reader.numbers(events, 1)[0] >> 12 & 1023;
        assert!(worker() < 1000);
        editor.define(events, r#"{"kind":"snowflake","workers":"1000-1023"}"#);
        wait_until("the edit", || worker() >= 1000);

        let tickets = &format!("tickets-of-{build}");
        editor.define(tickets, r#"{"kind":"sequence"}"#);
        let mut issued = [editor.numbers(tickets, 5), reader.numbers(tickets, 5)].concat();
        editor.define(tickets, r#"{"kind":"sequence","increment":2}"#);
        let path = format!("/v1/generators/{tickets}");
        assert_eq!(editor.post(&format!("{path}/advance"), r#"{"above":"5000000"}"#).status, 200);
        let raised = reader.numbers(tickets, 5);
        assert!(raised.iter().all(|number| *number > 5_000_000 && number % 2 == 1), "{raised:?}");
        issued.extend(raised);

        assert_eq!(editor.send("DELETE", &path, &[], "").unwrap().status, 204);
        wait_until("the deletion", || reader.issue(tickets, 1).unwrap().status == 404);
        reader.define(tickets, r#"{"kind":"sequence","increment":2}"#);
        issued.extend([editor.numbers(tickets, 5), reader.numbers(tickets, 5)].concat());
        assert_unique(issued);
    }
}

/// An old node takes a key that it does not know for damage, so a new one must write none.
fn definitions_are_read_alike(build: &str, editor: &Node, reader: &Node) {
    let definitions = [
        json!({
            "layout": "time:41 worker:10 sequence:12", "epoch": "2020-01-01T00:00:00Z", "tick": "10ms",
            "workers": "0-511", "max_workers": 2, "max_drift": "2s", "scramble": "tail", "outage_budget": "5m",
        }),
        json!({
            "kind": "sequence", "start": 2, "increment": 2, "max": 99_999_998, "reset": "daily",
            "timezone": "Asia/Shanghai", "format": "PAY{date:%Y%m%d}{n:8}{luhn}", "scramble": true,
        }),
        json!({ "kind": "sequence", "order": "strict", "lease": "3s", "idempotency_ttl": "1h" }),
        json!({ "kind": "sequence", "order": "dense", "redis_keys": [format!("{build}:*")] }),
        json!({ "kind": "uuid", "version": 4 }),
        json!({ "kind": "ulid" }),
    ];
    for (at, definition) in definitions.iter().enumerate() {
        let name = format!("made-by-{build}-{at}");
        let made = editor.http().define(&name, &definition.to_string()).json();
        assert_eq!(
            reader.http().get(&format!("/v1/generators/{name}")).json()["definition"],
            made["definition"]
        );
        // Both must also hold the same scrambling key.
        let path = format!("/v1/ids/{name}/{}", reader.http().ids(&name, 1)[0]);
        let [ours, theirs] = [editor, reader].map(|node| node.http().get(&path));
        assert_eq!((ours.status, ours.json()), (200, theirs.json()));
    }
}

pub fn replies_and_commands_are_understood(run: &mut Run) {
    for (build, first, second) in both_ways(run) {
        // A stored reply is replayed by the other build.
        let name = &format!("orders-of-{build}");
        first.http().define(name, r#"{"kind":"sequence","order":"dense"}"#);
        let next = ["next", name, "-n", "2", "--idempotency-key", "once"];
        assert_eq!([first, second].map(|node| node.cli(&next).ok()), ["1\n2\n"; 2]);

        // One build's command line manages the other's node, and shows the reports of both.
        let command =
            |args: &[&str]| support::run(first.command(args).env("FAHAO_SERVER", second.url())).ok();
        assert_eq!(command(&["next", name]), "3\n");
        assert!(command(&["list"]).contains(name) && command(&["show", name]).contains("dense"));
        let status = command(&["status"]);
        assert!([first, second].iter().all(|node| status.contains(&name_of(node))), "{status}");
    }
}
