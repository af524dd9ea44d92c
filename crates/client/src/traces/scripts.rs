//! What happens in each trace. A script never says what should come of it.

use serde_json::json;

use super::recorder::{Recorder, window};

pub(super) struct Script {
    pub name: &'static str,
    pub about: &'static str,
    /// What a client must be able to do to replay it, beyond plain snowflakes and trend sequences.
    pub needs: &'static [&'static str],
    /// The inside of a TOML table.
    pub definition: &'static str,
    pub begins: &'static str,
    /// How far the client's wall clock is ahead of the node's at first.
    pub clock_error_ms: i64,
    pub steps: fn(&mut Recorder),
}

const MINUTE: u64 = 60_000;
const HOUR_MS: i64 = 3_600_000;
const DAY: u64 = 86_400_000;

const PLAIN: Script = Script {
    name: "",
    about: "",
    needs: &[],
    definition: "kind = 'snowflake'",
    begins: "2027-03-01T08:00:00Z",
    clock_error_ms: 0,
    steps: a_few_ticks,
};

/// Finds no window, and gets one on worker 5. Gives its first tick.
fn begin(trace: &mut Recorder, ticks: u64) -> u64 {
    let now = trace.tick();
    trace.next(1);
    trace.claim(5, now, now + ticks);
    now
}

fn a_few_ticks(trace: &mut Recorder) {
    begin(trace, MINUTE);
    for pause_ms in [0, 1, 7, 999, 2000] {
        trace.pass(pause_ms);
        trace.next(3);
    }
    trace.close();
}

fn a_few_numbers(trace: &mut Recorder) {
    trace.next(1);
    for first in [1, 28, 58, 3840, 99_995] {
        trace.range(first, 5, 1);
        trace.next(6);
    }
}

fn with_fields(trace: &mut Recorder) {
    let now = trace.tick();
    trace.next_with(1, &[("type", 1), ("gene", 2)]);
    trace.claim(5, now, now + MINUTE);
    trace.next_with(2, &[("type", 3), ("gene", 15)]);
    trace.next_with(2, &[("type", 0), ("gene.key", 1_234_567)]);
    trace.pass(5);
    trace.next_with(1, &[("type", 3)]);
    trace.next_with(1, &[("type", 4), ("gene", 1)]);
    trace.next_with(1, &[("type", 1), ("gene", 1), ("gene.key", 1)]);
    trace.next_with(1, &[("type", 1), ("gene", 1), ("worker", 1)]);
    trace.next_with(2, &[("type", 1), ("gene.key", u64::MAX)]);
}

fn two_periods(trace: &mut Recorder) {
    trace.next(1);
    trace.range(41, 5000, 1);
    trace.next(2);
    trace.range_in(trace.period(1), 1, 5000, 1);
    trace.pass(4999);
    trace.next(2);
    trace.pass(1);
    trace.next(2);
    trace.leap(1000, -5000);
    trace.next(2);
    trace.leap(400 * DAY, 5000);
    trace.next(1);
    trace.range(7, 5000, 1);
    trace.next(2);
    trace.close();
}

pub(super) const ALL: &[Script] = &[
    Script { name: "snowflake", about: "A quiet tick starts at a random sequence value", ..PLAIN },
    Script {
        name: "snowflake-full-ticks",
        about: "A full tick runs ahead by max_drift at most, and a busy tick starts at 0",
        definition: "layout = 'time:41 worker:5 sequence:3', max_drift = '2ms'",
        steps: |trace| {
            begin(trace, MINUTE);
            trace.next(40);
            trace.pass(1);
            trace.next(40);
            trace.pass(3);
            trace.next(2);
            trace.pass(50);
            trace.next(2);
            trace.close();
        },
        ..PLAIN
    },
    Script {
        name: "snowflake-long-ticks",
        about: "A tick of 10 ms, a constant, and a sequence that is not the lowest field and so starts at 0",
        definition: "layout = 'version:2=1 time:39 sequence:8 machine:8', tick = '10ms'",
        ..PLAIN
    },
    Script {
        name: "snowflake-datacenter",
        about: "The datacenter takes the high bits of the worker number, wherever the two fields lie",
        definition: "layout = 'time:41 worker:2 flag:1=1 datacenter:3 sequence:12'",
        ..PLAIN
    },
    Script {
        name: "snowflake-fields",
        about: "The caller's fields, and calls whose fields are refused and spend nothing",
        definition: "layout = 'time:41 type:2 worker:6 sequence:10 gene:4'",
        steps: with_fields,
        ..PLAIN
    },
    Script {
        name: "snowflake-windows",
        about: "A window ends, is extended, and is lost; what was granted stays good",
        steps: |trace| {
            let from = begin(trace, 100);
            trace.pass(99);
            trace.next(2);
            trace.pass(1);
            trace.next(1);
            trace.extend(5, window(5, from, from + 300));
            trace.next(2);
            trace.pass(100);
            trace.extend(5, json!({ "lost": true }));
            trace.next(2);
            trace.pass(100);
            trace.next(1);
            trace.claim(9, from + 300, from + MINUTE);
            trace.next(2);
            trace.close();
        },
        ..PLAIN
    },
    Script {
        name: "snowflake-window-ahead",
        about: "A window that opens within max_drift of the clock is used at once, from its first tick",
        steps: |trace| {
            let now = trace.tick();
            trace.next(1);
            trace.claim(5, now + 400, now + MINUTE);
            trace.next(2);
            trace.pass(100);
            trace.next(2);
            trace.pass(400);
            trace.next(2);
        },
        ..PLAIN
    },
    Script {
        name: "snowflake-bad-windows",
        about: "Windows that are rejected, the last because it overlaps an earlier one",
        steps: |trace| {
            let now = trace.tick();
            trace.next(1);
            trace.claim(1024, now, now + 100);
            trace.claim(5, now, now);
            trace.claim(5, now, (1 << 41) + 1);
            trace.next(1);
            trace.claim(5, now, now + 100);
            trace.pass(99);
            trace.next(1);
            trace.pass(1);
            trace.extend(5, window(6, now, now + 200));
            let mut another = window(5, now, now + 200);
            another["receipt"] = "another".into();
            trace.extend(5, another);
            trace.next(1);
            trace.extend(5, json!({ "lost": true }));
            trace.claim(5, now + 99, now + MINUTE);
        },
        ..PLAIN
    },
    Script {
        name: "snowflake-end",
        about: "The layout runs out of time",
        definition: "layout = 'time:31 worker:10 sequence:12', tick = '1s', epoch = '2020-01-01T00:00:00Z'",
        begins: "2088-01-19T03:14:06Z",
        steps: |trace| {
            begin(trace, 2);
            for _ in 0..3 {
                trace.next(2);
                trace.pass(1000);
            }
        },
        ..PLAIN
    },
    Script {
        name: "clock-steps",
        about: "After a small step back, time goes on at half speed; a small step ahead is followed",
        steps: |trace| {
            begin(trace, MINUTE);
            for (pause_ms, step_ms) in [(10, 0), (100, -2000), (1000, 0), (2000, 0), (2000, 0), (100, 9000)] {
                trace.leap(pause_ms, step_ms);
                trace.next(2);
            }
        },
        ..PLAIN
    },
    Script {
        name: "clock-leaps",
        about: "A leap of over 10 s that the node's clock contradicts is not followed",
        steps: |trace| {
            begin(trace, MINUTE);
            for step_ms in [HOUR_MS, 0, -HOUR_MS, -HOUR_MS, 0, HOUR_MS] {
                trace.leap(100, step_ms);
                trace.next(2);
            }
        },
        ..PLAIN
    },
    Script {
        name: "clock-wrong-at-start",
        about: "A clock that is an hour out from the start yields to the node's",
        clock_error_ms: HOUR_MS,
        ..PLAIN
    },
    Script {
        name: "clock-frozen",
        about: "A leap is followed once a node's reply bears it out",
        steps: |trace| {
            let from = begin(trace, 100);
            trace.next(1);
            trace.freeze(30 * MINUTE);
            trace.next(1);
            trace.extend(5, window(5, from, trace.tick() + MINUTE));
            trace.pass(10);
            trace.next(2);
        },
        ..PLAIN
    },
    Script {
        name: "several-workers",
        about: "A full tick goes on with the next higher worker number, and runs at most 4 ms ahead",
        needs: &["max_workers"],
        definition: "layout = 'time:41 worker:5 sequence:2', max_workers = 2",
        steps: |trace| {
            let now = begin(trace, MINUTE);
            trace.next(30);
            trace.claim(2, now, now + MINUTE);
            trace.pass(2);
            trace.next(30);
            trace.pass(100);
            trace.next(10);
        },
        ..PLAIN
    },
    Script {
        name: "trend",
        about: "Ranges are used in order, and the tail of the last is given back",
        definition: "kind = 'sequence'",
        steps: |trace| {
            trace.next(1);
            trace.range(1, 3, 1);
            trace.next(2);
            trace.range(4, 2, 1);
            trace.range(1001, 2, 1);
            trace.next(9);
            trace.range(2001, 300, 1);
            trace.next(70);
            trace.next_with(1, &[("gene", 1)]);
            trace.close();
        },
        ..PLAIN
    },
    Script {
        name: "trend-bad-ranges",
        about: "A range may step by a multiple of increment. Others are rejected, the last because it overlaps",
        definition: "kind = 'sequence', start = 10, increment = 3, max = 1000000",
        steps: |trace| {
            trace.next(1);
            for (first, count, increment) in [(7, 2, 3), (11, 2, 3), (10, 0, 3), (10, 2, 0), (10, 2, 4)] {
                trace.range(first, count, increment);
            }
            trace.range(999_997, 3, 3);
            trace.next(1);
            trace.range(10, 2, 3);
            trace.range(16, 3, 6);
            trace.next(6);
            trace.range(28, 3, 6);
        },
        ..PLAIN
    },
    Script {
        name: "trend-sites",
        about: "Another site's range may lie lower. The last could share a number with an earlier one",
        definition: "kind = 'sequence'",
        steps: |trace| {
            trace.next(1);
            for (first, increment) in [(1, 1), (1001, 2), (4, 2), (10, 4), (12, 4)] {
                trace.range(first, 3, increment);
            }
            trace.next(16);
            trace.range(1003, 3, 4);
        },
        ..PLAIN
    },
    Script {
        name: "trend-top",
        about: "The highest numbers that there are",
        definition: "kind = 'sequence'",
        steps: |trace| {
            trace.next(1);
            trace.range(i64::MAX as u64 - 1, 3, 1);
            trace.range(i64::MAX as u64 - 1, 2, 1);
            trace.next(2);
        },
        ..PLAIN
    },
    Script {
        name: "format-decimal",
        about: "Padding, and Luhn's digit over every digit before it",
        needs: &["format"],
        definition: "kind = 'sequence', format = '发票7-{n:6}{luhn}.x'",
        steps: a_few_numbers,
        ..PLAIN
    },
    Script {
        name: "format-base32",
        about: "Crockford's alphabet, and a check character over the letters of that alphabet",
        needs: &["format"],
        definition: "kind = 'sequence', format = 'CU-a{n:base32:5}{check}'",
        steps: a_few_numbers,
        ..PLAIN
    },
    Script {
        name: "format-base62",
        about: "Base 62 with no padding",
        needs: &["format"],
        definition: "kind = 'sequence', format = 'u_{n:base62}{check}'",
        steps: a_few_numbers,
        ..PLAIN
    },
    Script {
        name: "format-tail",
        about: "A snowflake as the time of its tick and the rest of its bits",
        needs: &["format"],
        definition: "layout = 'version:2=1 time:41 worker:6 sequence:10', timezone = 'Asia/Shanghai', \
                     format = 'T{date:%y%m%d%H%M%S%3f}{tail}{luhn}'",
        begins: "2027-12-31T15:59:59Z",
        ..PLAIN
    },
    Script {
        name: "format-fields",
        about: "A snowflake with fields and the longer date codes",
        needs: &["format"],
        definition: "layout = 'time:41 type:2 worker:6 sequence:10 gene:4', timezone = '-03:30', \
                     format = '{field.type}{field.gene:3}-{field.worker}-{date:%F_%T%.3f}-{n:base62:12}'",
        steps: with_fields,
        ..PLAIN
    },
    Script {
        name: "reset-daily",
        about: "Each day has its own ranges, and the day never goes back",
        needs: &["format", "reset"],
        definition: "kind = 'sequence', reset = 'daily', timezone = 'Asia/Shanghai', format = 'D{date:%Y%m%d}{n:7}'",
        begins: "2027-02-28T15:59:55Z",
        steps: two_periods,
        ..PLAIN
    },
    Script {
        name: "reset-monthly",
        about: "Months, in a zone with daylight saving",
        needs: &["format", "reset"],
        definition: "kind = 'sequence', reset = 'monthly', timezone = 'Europe/Berlin', format = '{date:%y%m}-{n}'",
        begins: "2027-06-30T21:59:55Z",
        steps: two_periods,
        ..PLAIN
    },
    Script {
        name: "reset-yearly",
        about: "Years",
        needs: &["format", "reset"],
        definition: "kind = 'sequence', reset = 'yearly', format = 'INV-{date:%Y}-{n:7}'",
        begins: "2027-12-31T23:59:55Z",
        steps: two_periods,
        ..PLAIN
    },
];
