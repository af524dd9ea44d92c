//! Business numbers: keys, periods, finer dates and check digits.

use std::collections::HashMap;
use std::time::Duration;

use fahao_core::{Codec, Date, Origin, parse_span, parse_time};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{KEY, NOW_MS, TODAY, assert_refused, codec, compile, seeded, sequence};

fn dense(keys: &str) -> Codec {
    codec(&format!("kind='sequence', order='dense', {keys}"))
}

fn issue(codec: &Codec, number: u64, key: &str, unix_ms: i64) -> String {
    let period = sequence(codec.spec()).calendar.period_at(unix_ms);
    let mut id = Vec::new();
    codec.write(number, Origin { period, key: key.as_bytes(), local_ms: codec.date_at(|| unix_ms) }, &mut id);
    String::from_utf8(id).unwrap()
}

#[test]
fn serials_print_and_decode() {
    #[rustfmt::skip]
    let cases = [
        ("reset='daily', format='P{date:%Y%m%d}{key:6}{n:4}'", "2026-12-25T06:00:00Z", "P202612250000420001", Some("2026-12-25")),
        ("format='{key}-{n}'", "2026-12-25T06:00:00Z", "42-1", None),
        ("reset='yearly', format='INV/{date:%Y}/{n:4}'", "2026-12-25T06:00:00Z", "INV/2026/0001", Some("2026")),
        ("reset='yearly', period_start='04-01', format='S-{date:%y}-{n:4}'", "2027-03-31T23:59:59Z", "S-26-0001", Some("2026")),
        ("reset='yearly', period_start='04-01', format='S-{date:%y}-{n:4}'", "2027-04-01T00:00:00Z", "S-27-0001", Some("2027")),
        ("reset='yearly', period_start='04-01', format='{date:%F}.{n}'", "2028-02-29T00:00:00Z", "2027-02-29.1", Some("2027")),
        ("reset='daily', period_start='23:00', timezone='Asia/Shanghai', format='{date:%F}.{n}'", "2026-12-31T14:59:59Z", "2026-12-31.1", Some("2026-12-31")),
        ("reset='daily', period_start='23:00', timezone='Asia/Shanghai', format='{date:%F.%H}.{n}'", "2026-12-31T15:00:00Z", "2027-01-01.23.1", Some("2027-01-01")),
        ("reset='weekly', format='W{date:%G%V}-{n:3}'", "2026-12-25T06:00:00Z", "W202652-001", Some("2026-W52")),
        ("reset='weekly', format='W{date:%G%V}-{n:3}'", "2027-01-03T23:00:00Z", "W202653-001", Some("2026-W53")),
        ("reset='hourly', format='H{date:%Y%m%d%H}{n:6}'", "2026-12-25T18:30:00Z", "H2026122518000001", Some("2026-12-25T18")),
        ("reset='yearly', format='{date:%Y-%m}-{n:5}'", "2026-12-25T06:00:00Z", "2026-12-00001", Some("2026")),
        ("format='FV-{date:%Y%m%d}-{n}'", "2026-12-25T06:00:00Z", "FV-20261225-1", None),
        ("reset='daily', unique='period', format='A{n:3}'", "2026-12-25T06:00:00Z", "A001", None),
        ("format='200{n:9}{ean}'", "2026-12-25T06:00:00Z", "2000000000015", None),
        ("format='794{n:2}{mod97}'", "2026-12-25T06:00:00Z", "7940130", None),
    ];
    for (keys, time, expected, period) in cases {
        let codec = dense(keys);
        assert_eq!(issue(&codec, 1, "42", parse_time(time).unwrap()), expected, "{keys}");
        let decoded = codec.decode(expected).unwrap();
        let key = keys.contains("{key").then_some("42");
        assert_eq!((decoded.number(), decoded.period(), decoded.key()), (Some(1), period, key), "{keys}");
        assert!(codec.spec().has_new_numbering(), "{keys}");
    }
    let checked = |number| issue(&dense("format='{n}{mod97}'"), number, "", 0).parse::<u64>().unwrap();
    assert!((0..200).all(|number| checked(number) % 97 == 1));
}

#[test]
fn new_keys_at_their_defaults_are_left_out() {
    let old = "kind='sequence', order='dense', reset='daily', format='{date:%F}{n}{luhn}'";
    let spelled = compile(&format!("{old}, unique='always', backdate='0s', period_start='00:00'")).unwrap();
    assert_eq!(spelled, compile(old).unwrap());
    assert!(!spelled.has_new_numbering());
}

#[test]
fn what_could_print_twice_is_refused_with_an_example() {
    #[rustfmt::skip]
    let cases = [
        ("format='{key}{n}'", r#"number 23 of key "1" and number 3 of key "12" would both print 123"#),
        ("format='{n}7{key}'", r#"number 1 of key "273" and number 172 of key "3" would both print 17273"#),
        ("format='{key}X{n:base62}'", "would both print 1X2X3"),
        ("reset='daily', format='{date:%m%d}{n}'", "2024-01-01 and 2025-01-01 would both print 01011"),
        ("reset='weekly', format='{date:%Y%V}{n}'", "2024-W01 and 2025-W01 would both print 2024011"),
        ("reset='hourly', format='{date:%y%m%d}{n}'", "2024-01-01T00 and 2024-01-01T01 would both print 2401011"),
        ("reset='yearly', format='{date:%G}{n}'", "2024 and 2025 would both print 20251"),
        ("reset='daily'", "every period would begin with 1"),
        ("reset='hourly', timezone='Europe/Berlin', format='{date:%F%H}{n}'", "repeat an hour"),
        ("reset='daily', period_start='23:00', timezone='Europe/Berlin', format='{date:%F}{n}'", "repeat an hour"),
        ("reset='yearly', period_start='02-29', format='{date:%Y}{n}'", "a day of every year"),
        ("reset='monthly', period_start='04-01', format='{date:%Y%m}{n}'", "yearly or daily"),
        ("unique='period'", "needs periods"),
        ("backdate='1d'", "would change nothing"),
        ("reset='daily', backdate='401d', format='{date:%F}{n}'", "400 periods"),
        ("format='{n:4}{luhn}{key:3}'", "move it after {key}"),
    ];
    for (keys, reason) in cases {
        assert_refused(compile(&format!("kind='sequence', order='dense', {keys}")), reason);
    }
    for keys in ["format='{key}-{n}'", "scramble='key'", "reset='daily', unique='period'"] {
        assert_refused(compile(&format!("kind='sequence', {keys}")), "dense");
    }
}

#[test]
fn a_key_that_could_print_like_another_is_refused() {
    let (padded, bare) = (dense("format='{key:4}{n}'"), dense("format='{key}-{n}'"));
    assert_refused(padded.check_key(None), "needs one");
    assert_refused(padded.check_key(Some(b"042")), "leading zero");
    for key in ["12345", "a"] {
        assert_refused(padded.check_key(Some(key.as_bytes())), "1 to 4 digits");
    }
    for key in [&b"a-1"[..], b"a\"", b"a b", b"\xff"] {
        assert_refused(bare.check_key(Some(key)), "letters, digits and _.:");
    }
    assert_eq!((padded.check_key(Some(b"0")), bare.check_key(Some("上海_1".as_bytes()))), (Ok(()), Ok(())));
}

#[test]
fn scrambling_by_key_is_ff1_with_the_key_after_the_period() {
    use fpe::ff1::{FF1, FlexibleNumeralString};
    let codec = dense("reset='daily', format='{date:%y%m%d}{key}-{n:8}', scramble='key'");
    for key in ["7", "acme", "a_key_that_is_longer_than_one_block"] {
        let tweak = [&u64::from(TODAY).to_be_bytes(), key.as_bytes()].concat();
        let plain = FlexibleNumeralString::from(vec![0, 0, 0, 0, 0, 0, 4, 2]);
        let hidden = FF1::<aes::Aes256>::new(&KEY, 10).unwrap().encrypt(&tweak, &plain).unwrap();
        let digits: String = Vec::from(hidden).iter().map(u16::to_string).collect();
        assert_eq!(issue(&codec, 42, key, NOW_MS), format!("261225{key}-{digits}"));
    }
}

#[test]
fn a_finer_date_stays_inside_its_period() {
    let codec = dense("reset='monthly', format='{date:%FT%T}.{n}'");
    let period = sequence(codec.spec()).calendar.period_at(NOW_MS);
    for (local_ms, expected) in [(0, "2026-12-01T00:00:00.1"), (i64::MAX, "2026-12-31T23:59:59.1")] {
        let mut id = Vec::new();
        codec.write(1, Origin { period, key: b"", local_ms: Some(local_ms) }, &mut id);
        assert_eq!(id, expected.as_bytes());
    }
    assert_refused(codec.decode("2026-02-30T00:00:00.1"), "not an ID");
}

#[test]
fn a_business_date_lies_within_backdate_and_in_a_period_that_has_begun() {
    let codec = dense("reset='monthly', format='{date:%Y%m}{n}'");
    let check = |date: &str, days: u64| {
        sequence(codec.spec()).calendar.check_date(date.parse()?, Duration::from_hours(24 * days), NOW_MS)
    };
    for (date, days) in [("2026-12-25", 0), ("2026-12-31", 0), ("2026-11-25", 30)] {
        assert_eq!(check(date, days), Ok(()));
    }
    assert_refused(check("2026-12-24", 0), "no `backdate`");
    assert_refused(check("2026-11-24", 30), "give 2026-11-25 or later");
    assert_refused(check("2027-01-01", 30), "has not begun");
    for text in ["2026-02-30", "26-12-25", "2026-1-5", "2026-12-25T00", "+026-12-25", ""] {
        assert_refused(text.parse::<Date>(), "not a date");
    }
}

#[test]
fn a_bare_date_is_that_whole_day_in_the_zone() {
    let at = |time| parse_time(time).unwrap();
    let day = parse_span("2026-12-26", "Asia/Shanghai").unwrap();
    assert_eq!(day, at("2026-12-25T16:00:00Z")..=at("2026-12-26T15:59:59.999Z"));
    assert_eq!(parse_span("1700000000000", "Asia/Shanghai"), Ok(1_700_000_000_000..=1_700_000_000_000));
}

#[test]
fn advice_names_the_right_zone_and_width() {
    assert_refused(compile("timezone='Asia/Beijing'"), "such as Asia/Shanghai");
    assert_refused(compile("timezone='Asia/Mumbai'"), "such as Asia/Kolkata");
    assert_refused(compile("timezone='europe/berln'"), "such as Europe/Berlin");
    let warnings = |format| dense(&format!("scramble=true, format='{format}'")).spec().warnings(NOW_MS);
    assert!(warnings("{n:base32:16}")[0].detail.contains("always begins with 000,"));
    assert_eq!(warnings("{n:base32:13}"), []);
}

const PARTS: &[&str] = &[
    "{key}",
    "{key:3}",
    "{date:%Y}",
    "{date:%y}",
    "{date:%m%d}",
    "{date:%F}",
    "{date:%G%V}",
    "{date:%V}",
    "{date:%H}",
    "{date:%Y%m%d%H}",
    "-",
    "/",
    "1",
    "A",
    "A_",
];
const PERIODS: &[&str] = &[
    "'never'",
    "'hourly'",
    "'daily'",
    "'daily', period_start='23:00'",
    "'weekly'",
    "'monthly'",
    "'yearly'",
    "'yearly', period_start='04-01'",
];

fn serials() -> impl Strategy<Value = String> {
    let number = select(&["{n}", "{n:7}", "{n:base32}", "{n:base62}"][..]);
    let parts = (prop::collection::vec(select(PARTS), 0..5), number).prop_flat_map(|(mut parts, number)| {
        parts.push(number);
        Just(parts).prop_shuffle()
    });
    let check = select(&["", "", "{check}", "{ean}", "{mod97}"][..]);
    (parts, check, select(PERIODS), select(&["false", "false", "true", "'key'"][..]))
        .prop_map(|(parts, check, reset, scramble)| {
            let format = parts.concat() + check;
            let scramble = if format.contains("{key") { scramble } else { "false" };
            format!("kind='sequence', order='dense', format='{format}', reset={reset}, scramble={scramble}")
        })
        .prop_filter("refused", |keys| compile(keys).is_ok())
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Keys and numbers are drawn from the same few symbols, and times from around the turn of a year.
    #[test]
    fn no_two_counters_or_numbers_print_alike(
        keys in serials(),
        calls in prop::collection::vec(("[1A_-]{1,3}|1{1,3}", select(&[1, 10, 11, 111][..]), 0..3i64, -200..200i64), 40),
    ) {
        let (codec, mut seen) = (codec(&keys), HashMap::new());
        let calendar = &sequence(codec.spec()).calendar;
        for (key, number, years, hours) in calls {
            if codec.check_key(Some(key.as_bytes())).is_err() {
                continue;
            }
            let unix_ms = NOW_MS + (years * 365 * 24 + hours + 160) * 3_600_000;
            let (id, label) = (issue(&codec, number, &key, unix_ms), calendar.label(calendar.period_at(unix_ms)));
            let meant = (Some(number), label, codec.uses_key().then_some(key));
            let decoded = codec.decode(&id).unwrap();
            prop_assert_eq!((decoded.number(), decoded.period(), decoded.key()), (meant.0, meant.1.as_deref(), meant.2.as_deref()));
            prop_assert_eq!(seen.entry(id).or_insert(meant.clone()).clone(), meant);
        }
    }

    #[test]
    fn every_sort_of_period_tiles_time(reset in select(&PERIODS[1..]), unix_ms in NOW_MS..NOW_MS * 4) {
        let codec = dense(&format!("unique='period', timezone='Asia/Kolkata', reset={reset}"));
        let calendar = &sequence(codec.spec()).calendar;
        let period = calendar.period_at(unix_ms);
        let next = calendar.start_of(period + 1);
        prop_assert!((calendar.start_of(period)..next).contains(&unix_ms));
        prop_assert_eq!([next - 1, next].map(|at| calendar.period_at(at)), [period, period + 1]);
    }
}

#[test]
fn a_week_belongs_to_the_year_of_its_thursday() {
    let codec = dense("reset='weekly', format='{date:%G-%V}.{n}'");
    let cases = [
        ("2024-12-29", "2024-52.1"),
        ("2024-12-30", "2025-01.1"),
        ("2021-01-03", "2020-53.1"),
        ("2028-01-02", "2027-52.1"),
    ];
    for (date, id) in cases {
        assert_eq!(issue(&codec, 1, "", parse_time(date).unwrap()), id);
    }
}
