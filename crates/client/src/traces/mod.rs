//! Writes the traces in `clients/traces`, which the clients in other languages replay. Their README gives the format.
//!
//! A script supplies the clocks, the node's replies and the calls. The engine, behind this client's checks of
//! grants, supplies every outcome.

mod recorder;
mod scripts;
mod seams;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fahao_server::{Config, Server};
use fahao_wire::client::{Call, generator_path};
use serde_json::Value;

use crate::{Client, reply};
use recorder::Recorder;

/// The terms come from a real node, so that the traces also follow what nodes send.
fn record_all() -> BTreeMap<String, String> {
    let definitions: String = scripts::ALL
        .iter()
        .map(|script| format!("{} = {{ {} }}\n", script.name, script.definition))
        .collect();
    let folder = tempfile::tempdir().unwrap();
    let mut config =
        Config::parse(&format!("http = '127.0.0.1:0'\nthreads = 1\n[generators]\n{definitions}")).unwrap();
    config.data_dir = folder.path().into();
    let server = Server::start(config).unwrap();
    let client = Client::new(&server.http_addr().unwrap().to_string()).unwrap();
    let record = |script: &scripts::Script| {
        let call = Call::get(generator_path(script.name) + "/reserve");
        let terms: Value = client.call(Ok(call), reply::read).wait().unwrap();
        (format!("{}.jsonl", script.name), Recorder::run(script, terms))
    };
    scripts::ALL.iter().map(record).collect()
}

#[test]
fn the_committed_traces_are_what_the_engine_does() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../clients/traces");
    let recorded = record_all();
    if std::env::var_os("FAHAO_WRITE_TRACES").is_some() {
        recorded.iter().for_each(|(name, trace)| fs::write(folder.join(name), trace).unwrap());
    }
    let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut committed: Vec<_> = names.filter(|name| name.ends_with(".jsonl")).collect();
    committed.sort();
    let cure = "if that is meant, run this test with FAHAO_WRITE_TRACES=1 and bring every client along";
    assert!(recorded.keys().eq(&committed), "the scripts and the files differ; {cure}");
    for (name, trace) in &recorded {
        let old = fs::read_to_string(folder.join(name)).unwrap();
        let differs = old.lines().zip(trace.lines()).find(|(old, new)| old != new);
        assert!(old == *trace, "{name} has drifted: {differs:#?}\n{cure}");
    }
}
