//! `fahao serve` as a process: settings, logs, signals and reloading.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::panic::AssertUnwindSafe;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Node, Reply, fahao, free_port, run, wait_until};

#[test]
fn it_serves_both_protocols_and_names_its_addresses() {
    let mut node = Node::new().started();
    let first = node.http().numbers("default", 1)[0];
    assert!(matches!(node.resp().call(&["INCR", "default"]), Ok(Reply::Integer(id)) if id as u64 > first));
    let addresses = format!("ready http=127.0.0.1:{} resp=127.0.0.1:{}", node.http_port, node.resp_port);
    assert!(
        node.log().contains(&addresses)
            && [" io=uring ", " io=epoll "].iter().any(|io| node.log().contains(io))
    );
    node.signal(libc::SIGINT);
    assert!(node.wait().success());
}

#[test]
fn a_flag_beats_its_variable_which_beats_the_file() {
    let mut node = Node::new().config("worker = 1\nadmin_token = 'boss'\nallow_anonymous = true");
    let mut observe = |variables: &[(&str, &str)], flags: &[&str]| {
        node.env.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
        node.args = flags.iter().map(Into::into).collect();
        node.start();
        let id = node.http().token("boss").numbers("default", 1)[0];
        let anonymous = node.http().get("/v1/ids/default").status;
        node.stop();
        (id >> 12 & 1023, anonymous)
    };
    assert_eq!(observe(&[], &[]), (1, 200));
    assert_eq!(observe(&[("FAHAO_WORKER", "2"), ("FAHAO_ALLOW_ANONYMOUS", "0")], &[]), (2, 401));
    assert_eq!(observe(&[], &["--worker", "3", "--allow-anonymous"]), (3, 200));
}

#[test]
fn every_flag_has_a_variable_and_a_key_and_help_hides_secrets() {
    let secrets = [("FAHAO_ADMIN_TOKEN", "hunter2"), ("FAHAO_STORE", "mysql://u:hunter2@db/d")];
    let help = run(fahao(&["serve", "--help"]).envs(secrets)).ok();
    assert!(!help.contains("hunter2"));
    let flags = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split([' ', '[']).next());
    let keys: Vec<_> =
        flags.filter(|flag| !["config", "check"].contains(flag)).map(|flag| flag.replace('-', "_")).collect();
    assert!(keys.len() >= 18, "{keys:?}");
    let node = Node::new();
    for key in keys {
        assert!(help.contains(&format!("[env: FAHAO_{}", key.to_uppercase())), "{key}");
        node.write("one.toml", format!("{key} = []"));
        let ran = node.cli(&["serve", "--check", "--config", "one.toml"]).fails(1, "line 1");
        assert!(!ran.stderr.contains("unknown key"), "{key}");
    }
}

#[test]
fn check_touches_nothing_and_names_the_mistake() {
    let node = Node::new();
    let check = |toml: &str, flags: &[&str]| {
        node.write("a.toml", toml);
        run(node.command(&["serve", "--check", "--config", "a.toml"]).args(flags))
    };
    assert_eq!(
        check("\u{feff}[generators.a]\r\nkind = 'ulid'\r\n", &[]).ok(),
        "ok: generators 1, tokens 0\n"
    );
    check("\nthraeds = 2", &[]).fails(1, "line 2: unknown key `thraeds`: did you mean `threads`?");
    check("", &["--http", "0.0.0.0:7070"]).fails(1, "explicit --store");
    check("", &["--drain-delay", "soon"]).fails(2, "--drain-delay");
    assert!(!node.data_dir().exists());
}

#[test]
fn json_logs_are_json_to_the_last_line() {
    let mut node = Node::new().args(["--log-format", "json"]).started();
    let taken = format!("127.0.0.1:{}", node.http_port);
    let refusal = Node::new().args(["--log-format", "json", "--http", &taken]).try_start().unwrap_err();
    assert_eq!(serde_json::from_str::<Value>(refusal.lines().last().unwrap()).unwrap()["level"], "ERROR");
    node.stop();
    let lines: Vec<Value> = node.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "ready" && line["http"] == taken.as_str()));
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[test]
fn a_draining_node_is_unready_but_serves_until_a_second_signal() {
    let mut node = Node::new().args(["--drain-delay", "10m"]).started();
    assert_eq!(node.http().get("/readyz").status, 200);
    node.signal(libc::SIGTERM);
    wait_until("the node to turn unready", || node.http().get("/readyz").status == 503);
    assert_eq!(node.http().ids("default", 2).len(), 2);
    node.signal(libc::SIGTERM);
    assert_eq!(node.wait().code(), Some(1));
}

#[test]
fn tokens_reload_when_files_change_and_on_sighup() {
    let node = Node::new().config("[tokens.app]\nsecret_file = 'secret'");
    node.write("secret", "first\n");
    let node = node.started();
    let works = |secret| node.http().token(secret).get("/v1/ids/default").status == 200;
    node.signal(libc::SIGHUP);
    node.wait_for_log("certificates reloaded");

    node.write("secret", "second\n");
    wait_until("the new secret", || works("second"));
    assert!(!works("first"));

    node.write("fahao.toml", "[tokens.app]\nsecrte = 'third'");
    node.wait_for_log("not reloaded");
    assert!(works("second"));
    node.write("fahao.toml", "[tokens.app]\nsecret = 'third'");
    wait_until("the mended file", || works("third"));
    assert!(!node.log().contains("third"));
}

#[test]
fn an_unreachable_store_is_one_message_without_its_password() {
    let url = format!("postgres://user:hunter2@127.0.0.1:{}/ids", free_port());
    let refusal = Node::new().store(url).try_start().unwrap_err();
    assert!(refusal.contains("error: ") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn a_log_that_nobody_reads_holds_up_nothing_and_its_losses_are_counted() {
    let node = Node::new();
    let mut command = node.command(&["serve", "--http", &format!("127.0.0.1:{}", node.http_port)]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let observed = std::panic::catch_unwind(AssertUnwindSafe(|| {
        wait_until("the node to listen", || TcpStream::connect(("127.0.0.1", node.http_port)).is_ok());
        let (mut http, audited) = (node.http(), format!("/v1/generators/{}", "x".repeat(128)));
        let mut rounds = 0..40;
        while http.get("/metrics").body.contains("fahao_log_lines_dropped_total 0\n") {
            rounds.next().expect("the log's queue never fills");
            (0..500).for_each(|_| assert_eq!(http.post(&format!("{audited}/advance"), "?").status, 400));
        }
        assert_eq!(http.numbers("default", 1).len(), 1);
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("log lines were dropped")));
    }));
    child.kill().unwrap();
    child.wait().unwrap();
    observed.unwrap();
}
