//! What the engine reads back from the store, its data folder and other nodes. None of it may make it panic.

#[path = "../../engine/tests/it/world.rs"]
#[expect(dead_code, reason = "the engine's tests use the rest")]
mod world;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use fahao_core::{Definition, Order, Reset};
use fahao_engine::host::Folder;
use fahao_engine::{Engine, Options, Request};
use fahao_store::{Key, Record};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use world::{Machine, World, issue, seconds};

/// A store and a data folder, as a crash left them.
struct Left {
    records: BTreeMap<Key, Record>,
    files: Vec<(String, Vec<u8>)>,
}

static LEFT: LazyLock<Left> = LazyLock::new(|| {
    let make = async {
        let world = World::new();
        let machine = world.machine();
        let engine = machine.open().await;
        let daily = Definition::sequence().reset(Reset::Daily).format("{date:%Y%m%d}{n}");
        let kinds =
            [daily, Definition::sequence().order(Order::Strict), Definition::sequence().order(Order::Dense)];
        for (name, definition) in ["trend", "strict", "dense"].into_iter().zip(kinds) {
            engine.define(name, definition).await.expect("the definition is valid");
        }
        exercise(&engine).await;
        tokio::time::sleep(seconds(2)).await;
        let files = machine
            .list()
            .into_iter()
            .filter_map(|name| Some((name.clone(), machine.read(&name)?)))
            // An anchor is empty, and never read.
            .filter(|(_, bytes)| !bytes.is_empty())
            .collect();
        Left { records: world.records.backup(), files }
    };
    simulate(make)
});

fn simulate<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime starts").block_on(work)
}

async fn exercise(engine: &Engine) {
    for name in ["default", "trend", "strict", "dense"] {
        let Ok(generator) = engine.generator(name).await else { continue };
        if let Ok(ids) = issue(&generator, Request::new(2).idempotency_key(b"key")).await {
            assert_eq!(ids.strings().len(), 2);
        }
        let _ = issue(&generator, Request::new(2)).await.map(|ids| ids.strings());
    }
    let _ = engine.nodes().await;
}

/// Starts a node on `records` and on the folder that `prepare` fills, uses it, and stops it.
fn restart(records: BTreeMap<Key, Record>, prepare: impl FnOnce(&Arc<Machine>)) {
    simulate(async {
        let world = World::new();
        world.records.restore(records);
        let machine = world.machine();
        // A second machine, so that this run draws other tokens than the first did.
        world.machine();
        prepare(&machine);
        if let Ok(engine) = machine.open_with(Options::new().advertise("here")).await {
            exercise(&engine).await;
            let _ = engine.close().await;
        }
        machine.crash();
    });
}

pub(crate) fn record_seeds() -> Vec<Vec<u8>> {
    LEFT.records.values().zip(0..).map(|(record, index)| [&[index], &*record.value].concat()).collect()
}

/// The first byte picks a stored record, and the rest replaces its value.
pub(crate) fn records(input: &[u8]) {
    let Some((index, value)) = input.split_first() else { return };
    let mut records = LEFT.records.clone();
    records.values_mut().nth(usize::from(*index)).into_iter().for_each(|record| record.value = value.into());
    restart(records, |_| {});
}

/// A file's checksum and the space after it.
const SEAL: usize = 9;

pub(crate) fn file_seeds() -> Vec<Vec<u8>> {
    LEFT.files
        .iter()
        .zip(0..)
        .map(|((_, text), index)| [&[index], text[SEAL..].trim_ascii_end()].concat())
        .collect()
}

/// The first byte picks the worker file or the cluster file, and the rest replaces it under a true checksum.
pub(crate) fn files(input: &[u8]) {
    let Some((index, value)) = input.split_first() else { return };
    let (name, _) = &LEFT.files[usize::from(*index) % LEFT.files.len()];
    let text = [format!("{:08x} ", crc32fast::hash(value)).as_bytes(), value, b"\n"].concat();
    restart(LEFT.records.clone(), |machine| machine.write(name, &text).expect("memory is writable"));
}

pub(crate) fn link_seeds() -> Vec<Vec<u8>> {
    vec![b"\0{\"generator\":\"g\",\"holder\":\"00000000000000000000000000000000\",\"count\":1}\n".into()]
}

/// Bytes sent to the owner of a strict sequence. Without the term's secret name, they get no number.
pub(crate) fn link(input: &[u8]) {
    simulate(async {
        let machine = World::new().machine();
        let (engine, generator) = machine.start(&Definition::sequence().order(Order::Strict)).await;
        world::next(&generator).await;
        let (mut near, far) = tokio::io::duplex(input.len() + 4096);
        near.write_all(input).await.expect("the pipe has room");
        fahao_engine::link::serve(engine, far).await;
        let mut answer = String::new();
        near.read_to_string(&mut answer).await.expect("answers are text");
        assert!(!answer.starts_with("{\"run\""));
        assert_eq!(world::next(&generator).await, 2);
        machine.crash();
    });
}
