//! The embedded library on SQLite, beside a bare atomic, ferroid and uuid.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use fahao::{Definition, Engine, Generator, Request};
use ferroid::generator::{AtomicSnowflakeGenerator, BasicSnowflakeGenerator};
use ferroid::time::{MonotonicClock, TWITTER_EPOCH};

use crate::report::Row;
use crate::timing::{medians, nanos};

pub const ROUNDS: usize = 31;
pub const CALLS: u64 = 2_000_000;

/// With 21 sequence bits, the CPU is the limit and not the layout.
pub const WIDE_LAYOUT: &str = "time:41 worker:1 sequence:21";

/// One worker's 4,096 IDs a millisecond.
const TWITTER_CEILING_NS: f64 = 1e6 / 4096.0;

ferroid::define_snowflake_id!(WideId, u64, reserved: 1, timestamp: 41, machine_id: 1, sequence: 21);

pub fn run() -> Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    let engine = fahao::open(&format!("sqlite://{}/fahao.db", folder.path().display()))?;
    let mut rows = sequences(&engine)?;
    rows.extend(snowflakes(&engine)?);
    rows.extend(many_workers(&engine)?);
    rows.push(uuids(&engine)?);
    Ok(rows)
}

pub fn shared(generator: &Generator, threads: u64) -> Result<f64> {
    nanos(threads, CALLS, |_| || generator.next_u64().expect("the generator issues"))
}

fn per_thread(generator: &Generator, threads: u64) -> Result<f64> {
    nanos(threads, 4 * CALLS, |_| {
        let mut local = generator.local();
        move || local.next_u64().expect("the generator issues")
    })
}

fn on(threads: u64) -> &'static str {
    if threads == 1 { "1 thread" } else { "2 threads" }
}

fn sequences(engine: &Engine) -> Result<Vec<Row>> {
    let (sequence, counter) = (engine.ensure("sequence", Definition::sequence()).wait()?, AtomicU64::new(0));
    let mut rows = Vec::new();
    for threads in [1, 2] {
        let bare = || nanos(threads, CALLS, |_| || counter.fetch_add(1, Relaxed));
        let [bare, shared, local] =
            medians(ROUNDS, [&bare, &|| shared(&sequence, threads), &|| per_thread(&sequence, threads)])?;
        let row = |handle, time| {
            Row::new(format!("sequence, {handle}, {}", on(threads)), time, "ns").beside("fetch_add", bare)
        };
        rows.extend([row("shared", shared).target(1.0 / 1.3), row("per thread", local).target(5.0)]);
    }
    Ok(rows)
}

fn snowflakes(engine: &Engine) -> Result<Vec<Row>> {
    let snowflake = engine.ensure("wide", Definition::snowflake().layout(WIDE_LAYOUT)).wait()?;
    let clock = MonotonicClock::<1>::with_epoch(TWITTER_EPOCH);
    let atomic = AtomicSnowflakeGenerator::<WideId, _>::new(0, clock.clone());
    let spin = |_| std::hint::spin_loop();
    let mut rows = Vec::new();
    for threads in [1, 2] {
        let peer_shared = || nanos(threads, CALLS, |_| || atomic.next_id(spin).to_raw());
        let peer_local = || {
            nanos(threads, 4 * CALLS, |thread| {
                let own = BasicSnowflakeGenerator::<WideId, _>::new(thread, clock.clone());
                move || own.next_id(spin).to_raw()
            })
        };
        let [peer_shared, shared, peer_local, local] = medians(
            ROUNDS,
            [&peer_shared, &|| shared(&snowflake, threads), &peer_local, &|| per_thread(&snowflake, threads)],
        )?;
        let row = |handle, time| Row::new(format!("snowflake, {handle}, {}", on(threads)), time, "ns");
        rows.push(row("shared", shared).beside("ferroid atomic", peer_shared).target(1.0));
        rows.push(row("per thread", local).beside("ferroid basic", peer_local).target(1.0));
    }
    Ok(rows)
}

fn many_workers(engine: &Engine) -> Result<[Row; 2]> {
    let generator = engine.ensure("twitter", Definition::snowflake().max_workers(32)).wait()?;
    // The first run lets the node take its workers and use up any drift that it is allowed.
    sustain(&generator, Duration::from_secs(3))?;
    let (time, stamp_error_ms) = sustain(&generator, Duration::from_secs(2))?;
    Ok([
        Row::new("twitter layout, 32 workers, sustained", time, "ns")
            .beside("one worker's ceiling", TWITTER_CEILING_NS)
            .target(20.0),
        Row::new("twitter layout, 32 workers, worst stamp error", stamp_error_ms, "ms").under(10.0),
    ])
}

/// Nanoseconds an ID, and the most that a sampled stamp lay outside the time of its call, in milliseconds.
fn sustain(generator: &Generator, length: Duration) -> Result<(f64, f64)> {
    const BETWEEN_SAMPLES: u64 = 20_000;
    let unix_ms = || SystemTime::UNIX_EPOCH.elapsed().map(|time| time.as_millis() as i64);
    let (mut local, began, mut issued, mut worst) = (generator.local(), Instant::now(), 0, 0);
    while began.elapsed() < length {
        for _ in 1..BETWEEN_SAMPLES {
            std::hint::black_box(local.next_u64()?);
        }
        let (before, id, after) = (unix_ms()?, local.next_u64()?, unix_ms()?);
        let stamp = (id >> 22) as i64 + TWITTER_EPOCH.as_millis() as i64;
        worst = worst.max(before - stamp).max(stamp - after);
        issued += BETWEEN_SAMPLES;
    }
    Ok((began.elapsed().as_nanos() as f64 / issued as f64, worst as f64))
}

fn uuids(engine: &Engine) -> Result<Row> {
    let generator = &engine.ensure("uuid", Definition::uuid()).wait()?;
    let ours = || {
        nanos(1, CALLS / 20, |_| {
            let (mut ids, mut text) = (fahao::Ids::default(), Vec::new());
            move || {
                pollster::block_on(generator.fill_async(&Request::new(1), &mut ids)).expect("it issues");
                text.clear();
                ids.write(&mut text, b"", b"");
                text[35].into()
            }
        })
    };
    let text = || uuid::Uuid::now_v7().hyphenated().encode_lower(&mut [0; 36]).as_bytes()[35].into();
    let [ours, peer] = medians(ROUNDS, [&ours, &|| nanos(1, CALLS / 20, |_| text)])?;
    Ok(Row::new("UUID v7 as text", ours, "ns").beside("uuid", peer))
}
