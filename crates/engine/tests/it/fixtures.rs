//! What each stored format looked like when it was released. Every later version must open it, whole.
//!
//! A fixture is never edited. For a new format, add a name to `FORMATS` and run with `FAHAO_WRITE_FIXTURE=name`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fahao_core::{Definition, ErrorKind, Order, Reset, Scramble};
use fahao_engine::host::Folder;
use fahao_engine::{Engine, Request};
use fahao_store::{Key, Record, Token};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::world::{World, issue, seconds};

const FORMATS: &[&str] = &["format-1"];

#[derive(Serialize, Deserialize)]
struct Fixture {
    /// Folder, name, token, write count and value.
    records: Vec<(String, String, String, u64, String)>,
    files: BTreeMap<String, String>,
    /// What each generator gave for the idempotency key, just before the crash.
    issued: BTreeMap<String, String>,
}

fn path(format: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", &format!("{format}.json")].iter().collect()
}

async fn one(engine: &Engine, name: &str, request: Request<'_>) -> String {
    issue(&engine.generator(name).await.unwrap(), request).await.unwrap().strings().remove(0)
}

const AGAIN: Request = Request::new(1).idempotency_key(b"again");

/// A node that has recovered once, used every kind, and crashed.
async fn write(format: &str) {
    let world = World::new();
    let machine = world.machine();
    let engine = machine.open().await;
    let sequence = Definition::sequence;
    let daily =
        sequence().reset(Reset::Daily).timezone("Asia/Shanghai").format("PAY{date:%Y%m%d}{n:8}{luhn}");
    engine.define("trend", sequence().increment(2)).await.unwrap();
    engine.recover(Some(100)).await.unwrap();
    let definitions = [
        ("payment", daily.scramble(Scramble::Whole)),
        ("strict", sequence().order(Order::Strict)),
        ("dense", sequence().order(Order::Dense).redis_keys(["order:*"])),
        ("uuid", Definition::uuid()),
        ("deleted", sequence()),
    ];
    for (name, definition) in definitions {
        engine.define(name, definition).await.unwrap();
    }
    engine.advance("strict", 5000).await.unwrap();
    engine.delete("deleted").await.unwrap();
    one(&engine, "dense", Request::new(41).key(b"order:1")).await;
    let mut issued = BTreeMap::new();
    for name in ["default", "trend", "payment", "strict", "dense", "uuid"] {
        issued.insert(name.into(), one(&engine, name, AGAIN).await);
    }
    sleep(seconds(2)).await;
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    let row = |(key, record): (Key, Record)| {
        (key.namespace, text(key.name), format!("{:032x}", record.token.0), record.writes, text(record.value))
    };
    let files =
        machine.list().into_iter().map(|name| (name.clone(), text(machine.read(&name).unwrap()))).collect();
    let fixture = Fixture { records: world.records.backup().into_iter().map(row).collect(), files, issued };
    std::fs::write(path(format), serde_json::to_string_pretty(&fixture).unwrap() + "\n").unwrap();
    machine.crash();
}

#[tokio::test(start_paused = true)]
async fn every_released_format_opens_whole() {
    if let Ok(format) = std::env::var("FAHAO_WRITE_FIXTURE") {
        write(&format).await;
    }
    for format in FORMATS {
        let fixture: Fixture = serde_json::from_slice(&std::fs::read(path(format)).unwrap()).unwrap();
        let world = World::new();
        let record = |(folder, name, token, writes, value): (String, String, String, u64, String)| {
            let token = Token(u128::from_str_radix(&token, 16).unwrap());
            (Key::new(folder, name), Record { token, writes, value: value.into() })
        };
        world.records.restore(fixture.records.into_iter().map(record).collect());
        let machine = world.machine();
        // A spare machine, so that this run draws other tokens than the fixture's did.
        world.machine();
        fixture.files.iter().for_each(|(name, text)| machine.write(name, text.as_bytes()).unwrap());
        sleep(seconds(20)).await;
        let engine = machine.open().await;

        for (name, id) in &fixture.issued {
            assert_eq!(&one(&engine, name, AGAIN).await, id, "{name}");
        }
        let number = async |name| one(&engine, name, Request::new(1)).await.parse::<u64>().unwrap();
        let (before, after) = (fixture.issued["default"].parse::<u64>().unwrap(), number("default").await);
        assert!(after > before && after >> 12 & 1023 == before >> 12 & 1023, "it resumes its worker number");
        assert_eq!(fixture.issued["trend"], "201", "it skipped the margin");
        assert!(number("trend").await > 1000 && number("strict").await > 6000);
        assert_eq!(number("dense").await, 2);
        assert_eq!(one(&engine, "dense", Request::new(1).key(b"order:1")).await, "42");
        assert_eq!(engine.route(b"order:2").await.unwrap().generator.name(), "dense");
        let payment = engine.generator("payment").await.unwrap().decode(&fixture.issued["payment"]).unwrap();
        assert_eq!((payment.number(), payment.period()), (Some(1), Some("2026-01-01")));
        assert_eq!(
            engine.define("deleted", Definition::uuid()).await.unwrap_err().kind(),
            ErrorKind::Conflict
        );
    }
}
