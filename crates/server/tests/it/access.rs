use std::io::Write;
use std::sync::{Arc, Mutex};

use fahao_server::Server;
use tempfile::TempDir;

use crate::support::{Answer, Node, assert_has, assert_starts, config};

const SCOPES: [&str; 4] = ["issue", "decode", "monitor", "admin"];

fn token(name: &str, rest: &str) -> String {
    format!("[tokens.{name}]\nsecret = 'secret-{name}'\n{rest}\n")
}

fn ask(node: &Node, token: &str, line: &str, body: &str) -> Answer {
    node.http().request(line, &[&format!("Authorization: Bearer secret-{token}")], body)
}

#[test]
fn each_scope_is_refused_on_each_protocol() {
    let node = Node::with(&SCOPES.map(|scope| token(scope, &format!("allow = ['{scope}']"))).concat());
    let routes = [
        ("GET /v1/ids/seq", "", "issue"),
        ("GET /v1/ids/seq/1", "", "issue decode"),
        ("GET /v1/ids/hidden/1", "", "decode"),
        ("GET /v1/generators/dense/current", "", "issue monitor admin"),
        ("GET /v1/generators/default/explain", "", "decode monitor admin"),
        ("GET /v1/generators/default/range?from=2024-01-01&to=2024-01-02", "", "issue decode"),
        ("GET /v1/generators/default/compose?time=2024-01-01", "", "issue decode"),
        ("GET /v1/generators", "", "monitor admin"),
        ("GET /v1/generators/seq", "", "monitor admin"),
        ("POST /v1/preview", r#"{"kind":"ulid"}"#, "monitor admin"),
        ("GET /v1/status", "", "monitor"),
        ("GET /v1/cluster", "", "monitor"),
        ("GET /v1/caller", "", "issue decode monitor admin"),
        ("GET /v1/generators/seq/counter", "", "monitor admin"),
        ("PATCH /v1/generators/seq/plan", "{}", "admin"),
        ("GET /metrics", "", "monitor"),
        ("GET /openapi.json", "", "issue decode monitor admin"),
        ("PUT /v1/generators/new", r#"{"kind":"ulid"}"#, "admin"),
        ("DELETE /v1/generators/new", "", "admin"),
        ("POST /v1/generators/dense/advance", r#"{"above":"5"}"#, "admin"),
        ("POST /v1/generators/seq/detach", "", ""),
        ("POST /v1/recover", "", ""),
        ("GET /v1/recover/plan", "", ""),
    ];
    for (line, body, allowed) in routes {
        assert_eq!(node.send(line, body).header("www-authenticate"), Some("Bearer"), "{line}");
        ask(&node, "wrong", line, body).problem(401, "unauthenticated");
        for scope in SCOPES.into_iter().filter(|&scope| !allowed.is_empty() || scope != "admin") {
            let answer = ask(&node, scope, line, body);
            match allowed.contains(scope) {
                true => assert!(answer.status < 300, "{scope} {line}: {answer:?}"),
                false => _ = answer.problem(403, "forbidden"),
            }
        }
    }
    assert_eq!([node.ask("GET /healthz").status, node.ask("GET /readyz").status], [200, 200]);

    let commands = [
        ("INCR seq", "issue"),
        ("NEXT seq", "issue"),
        ("INCR order:a", "issue"),
        ("GET order:a", "issue"),
        ("SETNX order:b 0", "issue"),
        ("SET order:a 50", ""),
        ("DECODE seq 1", "issue decode"),
        ("DECODE hidden 1", "decode"),
        ("PING", "issue decode monitor admin"),
    ];
    for (command, allowed) in commands {
        assert_starts(&node.resp().command(command), "-NOAUTH");
        for scope in SCOPES {
            let reply = node.resp().pipeline(&format!("AUTH secret-{scope}; {command}")).remove(1);
            assert_eq!(reply.starts_with('-'), !allowed.contains(scope), "{scope} {command}: {reply}");
            assert!(!reply.starts_with('-') || reply.starts_with("-NOPERM"), "{reply}");
        }
    }
}

#[test]
fn a_token_reaches_only_its_generators() {
    let narrow = token("narrow", "allow = ['issue', 'monitor', 'admin']\ngenerators = ['se*']");
    let node = Node::with(&format!("admin_token = 'secret-root'\n{narrow}"));
    assert_eq!(ask(&node, "root", "GET /v1/ids/default", "").status, 200);
    assert_eq!(ask(&node, "narrow", "GET /v1/ids/seq", "").ids(), ["1"]);
    for line in
        ["GET /v1/ids/default", "GET /v1/ids/nothing", "DELETE /v1/generators/tiny", "POST /v1/recover"]
    {
        ask(&node, "narrow", line, "").problem(403, "forbidden");
    }
    for line in ["GET /v1/generators", "GET /v1/status", "GET /metrics"] {
        let body = ask(&node, "narrow", line, "").body;
        assert!(body.contains("\"seq\"") && !body.contains("\"default\""), "{body}");
    }

    // A connection remembers nothing of the caller before.
    let mut wire = node.http();
    assert_eq!(wire.request("GET /v1/ids/default", &["Authorization: bearer secret-root"], "").status, 200);
    assert_eq!(wire.request("GET /v1/ids/default", &["Authorization: Bearer secret-narrow"], "").status, 403);
    assert_eq!(wire.request("GET /v1/ids/seq", &[], "").status, 401);
    let replies = node.resp().pipeline(
        "HELLO 3; HELLO 2 AUTH me secret-root; SET order:a 7; INCR order:a; AUTH me secret-narrow; INCR order:a; \
         AUTH secret-roo; INCR seq",
    );
    for (reply, start) in
        replies.iter().zip(["-NOAUTH", "*[", "+OK", ":8", "+OK", "-NOPERM", "-WRONGPASS", "-NOAUTH"])
    {
        assert_starts(reply, start);
    }
}

#[test]
fn a_rate_is_shared_by_protocols_and_outlives_a_reload() {
    let toml = token("slow", "rate = 1000");
    let node = Node::with(&toml);
    assert_has(&ask(&node, "slow", "GET /v1/ids/seq?count=1001", "").problem(429, "rate_limited"), "fewer");
    let began = std::time::Instant::now();
    let (mut wire, mut granted) = (node.resp(), 0);
    wire.command("AUTH secret-slow");
    for _ in 0..10 {
        granted += 500 * u64::from(ask(&node, "slow", "GET /v1/ids/seq?count=500", "").status == 200);
        granted += 500 * u64::from(wire.command("INCRBY order:a 500").starts_with(':'));
        node.server.reload(config(&toml, &node.folder)).unwrap();
    }
    assert!((1000..=1001 + began.elapsed().as_millis() as u64).contains(&granted), "{granted}");
    assert_starts(&wire.command("NEXT seq COUNT 2000"), "-ERR rate_limited");
}

#[test]
fn a_reload_reaches_open_connections() {
    let node = Node::with(&token("old", ""));
    let mut wire = node.resp();
    assert_eq!(wire.pipeline("AUTH secret-old; INCR seq"), ["+OK", ":1"]);
    assert_has(node.server.reload(config("", &node.folder)).unwrap_err().detail(), "restart");
    assert_eq!(wire.command("INCR seq"), ":2");

    let file = node.folder.path().join("secret");
    std::fs::write(&file, "\u{feff}secret-new\r\n").unwrap();
    node.server.reload(config(&format!("[tokens.new]\nsecret_file = {file:?}"), &node.folder)).unwrap();
    assert_starts(&wire.command("INCR seq"), "-NOAUTH");
    assert_eq!(wire.pipeline("AUTH secret-new; INCR seq"), ["+OK", ":3"]);
}

#[test]
fn anonymous_callers_only_issue() {
    let node = Node::with("allow_anonymous = true");
    assert_eq!(ask(&node, "ignored", "GET /v1/ids/seq", "").ids(), ["1"]);
    for line in ["DELETE /v1/generators/seq", "GET /metrics", "GET /v1/ids/hidden/1"] {
        node.ask(line).problem(403, "forbidden");
    }
    let node = Node::with("allow_anonymous = true\nadmin_token = 'secret-root'");
    assert_eq!(node.resp().command("INCR seq"), ":1");
    node.ask("DELETE /v1/generators/seq").problem(401, "unauthenticated");
    assert_eq!(ask(&node, "root", "DELETE /v1/generators/seq", "").status, 204);
}

#[test]
fn beyond_loopback_needs_a_store_and_access_control() {
    let folder = TempDir::new().unwrap();
    let check = |toml: &str| config(&format!("resp = '0.0.0.0:0'\n{toml}"), &folder).check();
    assert_has(check("allow_anonymous = true").unwrap_err().detail(), "--store");
    assert_has(check("store = 'sqlite://x'").unwrap_err().detail(), "--allow-anonymous");
    check("store = 'sqlite://x'\nallow_anonymous = true").unwrap();
    check("store = 'sqlite://x'\nadmin_token = 'a'").unwrap();
    assert!(Server::start(config("resp = '0.0.0.0:0'", &folder)).is_err());
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn admin_actions_are_audited_without_secrets() {
    let log = Log::default();
    let writer = log.clone();
    tracing_subscriber::fmt().with_ansi(false).with_writer(move || writer.clone()).init();
    let node = Node::start(&(token("auditor", "allow = ['admin']") + &token("intern", "")));
    ask(&node, "auditor", "PUT /v1/generators/audited", r#"{"kind":"ulid"}"#);
    ask(&node, "intern", "DELETE /v1/generators/audited%0Aforged", "");

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let lines: Vec<_> = log.lines().filter(|line| line.contains("generator=\"audited")).collect();
    for part in
        ["fahao::audit", r#"action="define""#, r#"token="auditor""#, "peer=127.0.0.1:", r#"outcome="ok""#]
    {
        assert_has(lines[0], part);
    }
    for part in [r#"action="delete""#, r"audited\nforged", r#"token="intern""#, r#"outcome="forbidden""#] {
        assert_has(lines[1], part);
    }
    assert!(!log.contains("secret-"));
}
