//! The commands that talk to a node, and their exit codes.

use std::process::Stdio;

use fahao::Definition;
use fahao_testkit::Certificates;
use serde_json::json;

use crate::support::{Node, fahao, run, run_with_input, wait_until};

const DENSE: &str = "[generators.n]\nkind = 'sequence'\norder = 'dense'";

#[test]
fn a_wrong_call_exits_with_2_and_an_absent_node_with_1() {
    let absent = Node::new();
    for line in [
        "",
        "nxet",
        "next",
        "next a -n 0",
        "next a -n 100001",
        "next a --field type",
        "next a --server ftp://127.0.0.1",
        "next a --server 127.0.0.1:99999",
        "next a --tls-client-cert a.pem",
        "decode --layout twiter 1",
        "decode --epoch 0 1",
        "explain",
        "explain a --layout twitter",
        "range --layout twitter --from then --to now",
        "compose --layout twitter",
        "create a/b",
        "create a --kind flake",
        "create a --start one",
        "advance a",
        "advance a --above 1 --file keys",
        "recover --server 127.0.0.1:1 --data-dir d",
        "upgrade --server 127.0.0.1:1 --data-dir d",
        "verify",
        "completions tcsh",
    ] {
        absent.cli(&line.split_whitespace().collect::<Vec<_>>()).fails(2, "");
    }
    for line in ["next a", "decode a 1", "list", "show a", "create a", "delete a", "detach a", "status"] {
        absent.cli(&line.split(' ').collect::<Vec<_>>()).fails(1, "Start `fahao serve`");
    }
    let with_password = format!("http://u:hunter2@127.0.0.1:{}", absent.http_port);
    assert!(
        !absent.cli(&["list", "--server", &with_password]).fails(2, "no password").stderr.contains("hunter2")
    );
}

#[test]
fn next_sends_any_key_as_text() {
    let node = Node::new().config(DENSE).started();
    assert_eq!(node.cli(&["next", "n", "-n", "3"]).ok(), "1\n2\n3\n");
    for key in ["a b", "a+b", "a&count=5", "a%20b", "发票/1"] {
        assert_eq!(node.cli(&["next", "n", "--key", key]).ok(), "1\n", "{key}");
    }
    for _ in 0..2 {
        assert_eq!(node.cli(&["next", "n", "--idempotency-key", "once"]).ok(), "4\n");
    }
    let address = format!("127.0.0.1:{}", node.http_port);
    assert_eq!(run(&mut fahao(&["next", "n", "--server", &address])).ok(), "5\n");
    node.cli(&["next", "n/5"]).fails(1, "error: ");
    node.cli(&["next", "missing"]).fails(1, "no generator named");
    node.cli(&["next", "n", "--server", &format!("127.0.0.1:{}", node.resp_port)]).fails(1, "HTTP port");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_a_verdict() {
    let node = Node::new().started();
    node.write("twice", "1\n1\n");
    let cases = [("next default", 0), ("list", 0), ("completions zsh", 0), ("decode --layout js53 1", 0)];
    for (line, code) in cases.into_iter().chain([("verify twice", 1)]) {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = node.command(&line.split(' ').collect::<Vec<_>>());
        let output = command.stdin(Stdio::null()).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), Vec::new()), "{line}");
    }
}

#[test]
fn create_has_a_flag_for_every_key() {
    let help = run(&mut fahao(&["create", "--help"])).ok();
    for key in Definition::KEYS {
        assert!(help.contains(&format!("--{}", key.replace('_', "-"))), "{key}");
    }
}

#[test]
fn a_generator_is_created_shown_copied_edited_and_deleted() {
    let node = Node::new().started();
    let flags = "--kind sequence --order dense --start 5 --increment 2 --redis-keys a:* --redis-keys b:*";
    assert_eq!(run(node.command(&["create", "n.1"]).args(flags.split(' '))).ok(), "created n.1\n");
    let definition = |name| node.cli(&["show", name, "--json"]).json()["definition"].take();
    let first = definition("n.1");
    assert_eq!(first["redis_keys"], json!(["a:*", "b:*"]));
    assert_eq!(node.cli(&["next", "n.1", "-n", "2"]).ok(), "5\n7\n");
    node.cli(&["create", "n.1", "--kind", "ulid"]).fails(1, "kind");

    let shown = [node.cli(&["show", "n.1"]).ok(), node.cli(&["show", "n.1", "--json"]).ok()];
    assert_eq!(node.cli(&["delete", "n.1"]).ok(), "deleted n.1\n");
    node.cli(&["show", "n.1"]).fails(1, "n.1");
    for text in &shown {
        run_with_input(&mut node.command(&["create", "n.1", "--file", "-"]), text).ok();
        assert_eq!(definition("n.1"), first);
    }
    assert_eq!(node.cli(&["next", "n.1"]).ok(), "9\n");
    node.write("n.toml", &shown[0]);
    let narrowed = node.cli(&["create", "n.1", "--file", "n.toml", "--increment", "4"]).ok();
    assert!(narrowed.ends_with("must start above 9\n"), "{narrowed}");
    node.cli(&["detach", "n.1"]).fails(1, "no source");

    node.write("bare.toml", "\u{feff}epoch = 2026-01-01T00:00:00Z\r\n\r\nlayout = 'js53'\r\n");
    node.cli(&["create", "s", "--file", "bare.toml"]).ok();
    assert_eq!(definition("s")["epoch"], "2026-01-01T00:00:00.000Z");
    node.cli(&["create", "other", "--file", "n.toml"]).fails(1, "no [generators.other]");
    node.write("bad.toml", "kind = 'sequence'\nsource = { url = 'mysql://u:hunter2@db");
    assert!(!node.cli(&["create", "b", "--file", "bad.toml"]).fails(1, "line 2").stderr.contains("hunter2"));
}

#[test]
fn advance_raises_a_counter_a_key_or_a_file_of_keys() {
    let node = Node::new().config(DENSE).started();
    let next = |key| node.cli(&["next", "n", "--key", key]).ok();
    let advance = |text: &str| run_with_input(&mut node.command(&["advance", "n", "--file", "-"]), text);
    node.cli(&["advance", "n", "--above", "99"]).ok();
    assert_eq!(node.cli(&["next", "n"]).ok(), "100\n");
    node.cli(&["advance", "n", "--key", "a", "--above", "7"]).ok();
    assert_eq!(next("a"), "8\n");

    let many: String = (0..1200).map(|index| format!("k{index} {index}\n")).collect();
    let saved = "\u{feff}a,3\r\n\r\n b ; 20 \r\nb\t10\n\"c, \"\"d\"\"\",\"30\",,\n,,\n";
    assert!(advance(&format!("{saved}{many}")).ok().contains(" raised, "));
    assert_eq!(["a", "b", "c, \"d\"", "k1199"].map(next), ["9\n", "21\n", "31\n", "1200\n"]);

    for bad in ["key,last", "z,1,234", "z 1 234", "z", "z,-1", "z,1.5", "\"z,1"] {
        advance(&format!("untouched,5\n{bad}\n")).fails(1, "line 2: expected a key and a number");
    }
    advance("z,1.72E+18").fails(1, "rounded");
    assert_eq!(next("untouched"), "1\n");
    node.cli(&["advance", "default", "--above", "1"]).fails(1, "error: ");
}

#[test]
fn layouts_answer_alike_offline_and_by_name() {
    let node =
        Node::new().config("[generators.few]\nworkers = '0-2'\n[generators.u]\nkind = 'ulid'").started();
    for line in
        ["explain", "range --from 2024-01-01 --to 2024-02-01", "compose --time 2024-01-01 --field worker=3"]
    {
        for json in [&[][..], &["--json"]] {
            let ask = |subject| run(node.command(&[]).args(line.split(' ')).arg(subject).args(json));
            assert_eq!(ask("default").ok(), ask("--layout=twitter").ok(), "{line}");
            ask("u").fails(1, "needs a snowflake");
        }
    }
    assert_eq!(node.cli(&["explain", "few", "--json"]).json()["workers"], 3);
    assert_eq!(node.cli(&["compose", "few", "--time", "2024-01-01", "--json"]).json()["issued"], false);
    node.cli(&["explain", "sonyflake"]).fails(1, "--layout sonyflake");
}

#[test]
fn status_shows_every_node_and_its_worker() {
    let first = Node::new().args(["--worker", "7"]).started();
    let second = Node::new().store(first.sqlite_url()).args(["--worker", "9"]).started();
    wait_until("both workers in the status", || {
        let text = first.cli(&["status"]).ok();
        let rows = text.lines().filter(|line| line.starts_with("default"));
        let mut workers: Vec<_> = rows.filter_map(|row| row.split_whitespace().nth(3)).collect();
        workers.sort();
        workers == ["7", "9"] && text.contains(&second.resp_port.to_string())
    });
    assert_eq!(first.cli(&["status", "--json"]).json()["nodes"].as_array().unwrap().len(), 2);
}

#[test]
fn status_shows_the_worker_numbers_that_clients_hold() {
    let node = Node::new().started();
    let reserve = |body: &str| node.http().post("/v1/generators/default/reserve", body).json();
    let (kept, returned) = (reserve("{}"), reserve("{}"));
    let (worker, receipt, from) = (&returned["worker"], &returned["receipt"], &returned["from"]);
    reserve(&format!(r#"{{"action":"give_back","worker":{worker},"receipt":{receipt},"unused":{from}}}"#));
    node.http().ids("default", 1);

    let clients = node.cli(&["status", "--json"]).json()["clients"].take();
    assert_eq!((clients.as_array().unwrap().len(), &clients[0]["worker"]), (1, &kept["worker"]));
    let text = node.cli(&["status"]).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains(&format!("at 127.0.0.1 {} ", kept["worker"])), "{text}");
    assert!(node.http().get("/v1/status").json().get("clients").is_none());
}

#[test]
fn tokens_and_certificates_are_sent_and_a_new_certificate_is_picked_up() {
    let node = Node::new().env("FAHAO_ADMIN_TOKEN", "hunter2");
    let [old, new] = ["old", "new"].map(|name| Certificates::create(&node.folder().join(name)));
    let live = node.folder().join("live");
    std::os::unix::fs::symlink("old", &live).unwrap();
    let flags = "--tls-cert live/cert.pem --tls-key live/key.pem --tls-client-ca old/ca.pem";
    let node = node.args(flags.split(' ')).started();
    let next = |ca, token: &str, with_certificate: bool| {
        let mut command =
            node.command(&["next", "default", "--server", &node.url().replace("http", "https")]);
        command.env("FAHAO_TOKEN", token).arg("--tls-ca").arg(ca);
        if with_certificate {
            command.arg("--tls-client-cert").arg(&old.cert).arg("--tls-client-key").arg(&old.key);
        }
        run(&mut command)
    };
    next(&old.ca, "hunter2", true).ok();
    next(&old.ca, "wrong", true).fails(1, "FAHAO_TOKEN");
    next(&old.ca, "hunter2", false).fails(1, "--tls-client-cert");
    next(&new.ca, "hunter2", true).fails(1, "--tls-ca");
    node.cli(&["next", "default"]).fails(1, "https://");

    std::os::unix::fs::symlink("new", node.folder().join("draft")).unwrap();
    std::fs::rename(node.folder().join("draft"), live).unwrap();
    wait_until("the new certificate", || next(&new.ca, "hunter2", true).code == 0);
    assert!(!run(fahao(&["next", "--help"]).env("FAHAO_TOKEN", "hunter2")).ok().contains("hunter2"));
}
