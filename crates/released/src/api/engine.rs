//! `fahao`: opening an engine, managing generators and issuing.

use std::fmt::Debug;
use std::path::PathBuf;

use fahao::{
    CounterAction, CounterOp, CounterReply, Decoded, Defined, Definition, Engine, Generator, GeneratorInfo,
    Ids, Local, MAX_COUNT, MAX_KEY_BYTES, NodeReport, Options, Request, Result, Status, Task,
};

use super::{Data, Handle, spawn};

implements!(Engine, Generator => Clone + Debug + Handle + 'static);
implements!(Options => Clone + Default + Handle + 'static);
implements!(Local => Debug + Handle + 'static);
implements!(Request<'static> => Copy + Debug + Data);
implements!(Ids => Clone + Debug + Default + Data);
implements!(CounterOp => Clone + Debug + Data);
implements!(CounterAction => Copy + Debug + Eq + Data);
implements!(CounterReply => Debug + Data);

// A limit may rise, but a call that was within it must stay so.
const _: () = assert!(MAX_COUNT >= 100_000_u32 && MAX_KEY_BYTES >= 256_usize);

fn opening(url: &str, folder: impl Into<PathBuf>, name: impl Into<String>) {
    let options: Options = Options::new()
        .data_dir(folder)
        .worker(1_u64)
        .offline_start(true)
        .trust_store(true)
        .auto_recover(1_u64)
        .declare(name, Definition::snowflake());
    let _: Result<Engine> = fahao::open(url);
    let _: Result<Engine> = fahao::open_with(url, options.clone());
    let _: Task<Engine> = fahao::open_async(url, options.clone());
    let _: Result<()> = fahao::recover(url, options, Some(1_u64));
}

fn managing(engine: &Engine, name: &str) {
    let _: Task<Generator> = engine.generator(name);
    let _: Task<Generator> = engine.ensure(name, Definition::snowflake());
    let _: Task<Defined> = engine.define(name, Definition::snowflake());
    let _: Task<GeneratorInfo> = engine.describe(name);
    let _: Task<Vec<GeneratorInfo>> = engine.list();
    let _: Task<()> = engine.delete(name);
    let _: Task<()> = engine.advance(name, 1_u64);
    let _: Task<()> = engine.recover(Some(1_u64));
    let _: Task<()> = engine.recover(None);
    let _: Status = engine.status();
    let _: Task<Vec<NodeReport>> = engine.nodes();
    let _: Task<()> = engine.close();
}

const REQUEST: Request<'static> =
    Request::new(1_u32).key(b"key").fields(&[("gene", 1_u64)]).idempotency_key(b"once").consecutive();

/// Starts from a constant, so a request must also be usable for a shorter lifetime than its own.
fn requests<'a>(key: &'a [u8], fields: &'a [(&'a str, u64)]) -> Request<'a> {
    REQUEST.key(key).fields(fields).idempotency_key(key)
}

fn issuing(generator: &Generator, request: &Request<'_>, ids: &mut Ids, id: &str) {
    let _: &str = generator.name();
    let _: Result<u64> = generator.next_u64();
    let _: Result<String> = generator.next_string();
    let _: Result<Ids> = generator.issue(request);
    let _: Result<Decoded> = generator.decode(id);
    let _: Task<()> = generator.prepare();
    let _: [bool; 3] = [generator.is_integer(), generator.is_dense(), generator.is_scrambled()];
    spawn::<Result<u64>>(generator.next_u64_async());
    spawn::<Result<()>>(generator.issue_into(request, ids));

    let mut local: Local = generator.local();
    let _: Result<u64> = local.next_u64();
}

fn batches(ids: &Ids, out: &mut Vec<u8>, around: &[u8]) -> impl Iterator<Item = u64> + Handle {
    let _: usize = ids.len();
    let _: bool = ids.is_empty();
    let _: Vec<String> = ids.strings();
    let () = ids.write(out, around, around);
    ids.integers()
}

has_fields!(CounterOp { key: Option<Vec<u8>>, action: CounterAction });

/// `CounterOp` and `CounterAction::Next` are built from their fields, so neither can gain one.
fn counters(generator: &Generator) {
    let actions = [
        CounterAction::Next { count: 1_u32, consecutive: true },
        CounterAction::Current,
        CounterAction::Raise(1_u64),
        CounterAction::Set(1_u64),
        CounterAction::SetIfAbsent(1_u64),
    ];
    let ops: Vec<CounterOp> = actions.map(|action| CounterOp { key: None, action }).into();
    spawn::<Vec<Result<CounterReply>>>(generator.counters(ops));
}

fn counter_replies(ids: Ids, last: Option<u64>, changed: bool) -> [CounterReply; 3] {
    [CounterReply::Issued(ids), CounterReply::Current(last), CounterReply::Changed(changed)]
}
