use std::time::Duration;

use fahao_server::{Config, Server};
use tempfile::TempDir;

use crate::support::{Node, assert_has, assert_starts, config};

fn mistake(toml: &str) -> String {
    Config::parse(toml).and_then(|config| config.check()).expect_err(toml).detail().to_owned()
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let folder = TempDir::new().unwrap();
    let clean = "drain_delay = '1m30s'\n\n[generators.a]\nkind = 'sequence'\nstart = 5\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}\r\n  {}", clean.replace('\n', " \t\r\n")).into_bytes();
    for bytes in [clean.into(), clean.trim_end().replace('\n', "\r").into_bytes(), windows, utf16] {
        let path = folder.path().join("fahao.toml");
        std::fs::write(&path, bytes).unwrap();
        let config = Config::load(&path).unwrap();
        assert_eq!((config.drain_delay, config.generators["a"].start), (Duration::from_secs(90), Some(5)));
        assert_eq!(config.store_url(), "sqlite://./fahao-data/fahao.db");
    }
    assert_has(Config::load(folder.path().join("missing.toml")).err().unwrap().detail(), "missing.toml");
}

#[test]
fn a_mistake_names_its_line_and_the_nearest_key() {
    for (toml, line, part) in [
        ("\u{feff}\r\n\r\ndata-dir = 'x'", 3, "`data_dir`"),
        ("[limits]\nconections = 1", 2, "`connections`"),
        ("[tokens.a]\nsecret = 's'\nalow = []", 3, "`allow`"),
        ("[tokens.a]\nsecret = 's'\nallow = ['isue']", 3, "`issue`"),
        ("\n[tokens.a]\nallow = []", 2, "secret_file"),
        ("[generators.a]\nkind = 'sequence'\n\nincremnt = 2", 4, "`increment`"),
        ("[generators.a]\nkind = 'sequence'\nformat = 'A'", 3, "`format`"),
        ("\n[generators.'a b']\nkind = 'ulid'", 2, "name"),
        ("threads = '4'", 1, "whole number"),
        ("\ndrain_delay = 5", 2, "unit"),
    ] {
        let mistake = mistake(toml);
        assert_starts(&mistake, &format!("line {line}: "));
        assert_has(&mistake, part);
    }
    for (toml, part) in [
        ("threads = 0", "`threads`"),
        ("http = '7070'", "`http`"),
        ("advertise = 'host:7070'", "`advertise`"),
        ("tls_cert = 'cert.pem'", "`tls_key`"),
        ("[limits]\npipeline_depth = 0", "`limits.pipeline_depth`"),
        ("admin_token = ' '", "secret"),
        ("admin_token = 's'\n[tokens.a]\nsecret = 's'", "share a secret"),
    ] {
        assert_has(&mistake(toml), part);
    }
}

#[test]
fn a_mistake_never_echoes_a_secret() {
    for toml in [
        "admin_token = 31337",
        "admin_token = a31337",
        "admin_token = \"31337",
        "admin_token = 31337313373133731337313373133731337313373133731337",
        "admin_tokn = '31337'",
        "store = mysql://me:31337@db",
        "[tokens]\na = '31337'",
        "[tokens.a]\nsecret = ['31337']",
        "[tokens.a]\nsecret = '31337'\nsecret = '31337'",
        "[tokens.a]\nsecret_env = 'A31337'",
        "[tokens.a]\nsecret_file = '31337'",
        "[generators.a]\nkind = 'sequence'\nsource = 'mysql://me:31337@db'",
    ] {
        assert!(!mistake(toml).contains("31337"), "{}", mistake(toml));
    }
    let config = Config::parse("[tokens.a]\nsecret = '31337'").unwrap();
    assert!(!format!("{:?}", config.tokens).contains("31337"));
}

#[test]
fn only_named_listeners_are_on_and_a_taken_port_is_named() {
    let node = Node::start("resp = 'localhost:0'");
    assert_eq!((node.server.http_addr(), node.server.grpc_addr()), (None, None));
    let (taken, folder) = (node.server.resp_addr().unwrap(), TempDir::new().unwrap());
    let error = Server::start(config(&format!("http = '{taken}'"), &folder)).err().unwrap();
    assert_has(error.detail(), &format!("cannot listen on {taken}"));
}
