//! `fahao`: definitions, and the words in them.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use fahao::{Definition, Error, KindName, Order, Reset, Scramble, Source, System};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Data;

implements!(KindName, Order, Reset, Scramble, System => Copy + Hash + Display + FromStr<Err = Error>);
implements!(KindName, Order, Reset, Scramble, Definition => Default);
implements!(
    KindName, Order, Reset, Scramble, System, Definition, Source
        => Clone + Debug + Eq + Serialize + DeserializeOwned + Data
);

const _: [KindName; 4] = [KindName::Snowflake, KindName::Sequence, KindName::Uuid, KindName::Ulid];
const _: [Order; 3] = [Order::Trend, Order::Strict, Order::Dense];
const _: [Reset; 4] = [Reset::Never, Reset::Daily, Reset::Monthly, Reset::Yearly];
const _: [Scramble; 3] = [Scramble::Off, Scramble::Whole, Scramble::Tail];
const _: [System; 5] = [System::Leaf, System::Tinyid, System::EcpUid, System::Cosid, System::Redis];
const _: &[&str] = Definition::KEYS;

fn words(
    kind: KindName,
    order: Order,
    reset: Reset,
    scramble: Scramble,
    system: System,
) -> [&'static str; 5] {
    [kind.as_str(), order.as_str(), reset.as_str(), scramble.as_str(), system.as_str()]
}

has_fields!(Definition {
    kind: KindName,
    layout: Option<String>,
    epoch: Option<String>,
    tick: Option<String>,
    workers: Option<String>,
    max_workers: Option<u32>,
    max_drift: Option<Duration>,
    order: Option<Order>,
    lease: Option<Duration>,
    start: Option<u64>,
    increment: Option<u64>,
    max: Option<u64>,
    reset: Option<Reset>,
    timezone: Option<String>,
    source: Option<Source>,
    redis_keys: Option<Vec<String>>,
    format: Option<String>,
    scramble: Option<Scramble>,
    scramble_key_file: Option<PathBuf>,
    version: Option<u8>,
    outage_budget: Option<Duration>,
    idempotency_ttl: Option<Duration>,
});

fn constructors(kind: KindName) -> [Definition; 5] {
    [
        Definition::new(kind),
        Definition::snowflake(),
        Definition::sequence(),
        Definition::uuid(),
        Definition::ulid(),
    ]
}

/// Generic, so that a setter cannot come to take fewer types of argument.
fn setters<Text: Into<String> + Copy>(
    text: Text,
    texts: impl IntoIterator<Item = Text>,
    path: impl Into<PathBuf>,
    source: Source,
) -> Definition {
    let definition = Definition::default()
        .layout(text)
        .epoch(text)
        .tick(text)
        .workers(text)
        .max_workers(2_u32)
        .max_drift(Duration::ZERO)
        .order(Order::Dense)
        .lease(Duration::ZERO)
        .start(1_u64)
        .increment(2_u64)
        .max(9_u64)
        .reset(Reset::Daily)
        .timezone(text)
        .source(source)
        .format(text)
        .scramble(Scramble::Tail)
        .scramble_key_file(path)
        .scramble_key_file(Path::new("key"))
        .version(7_u8)
        .outage_budget(Duration::ZERO)
        .idempotency_ttl(Duration::ZERO)
        .redis_keys(texts);
    Definition::redacted(&definition)
}

has_fields!(Source { system: System, url: String, key: String, table: Option<String> });

fn sources(url: impl Into<String>, key: impl Into<String>) -> Source {
    Source::redacted(&Source::new(System::Leaf, url, key))
}
