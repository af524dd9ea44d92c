use fahao_core::{Calendar, format_time, parse_time};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{NOW_MS, TODAY, compile, seeded, sequence};

fn calendar(reset: &str, date: &str, zone: &str) -> Calendar {
    let keys = format!("kind='sequence', reset='{reset}', format='{{date:{date}}}{{n}}', timezone='{zone}'");
    sequence(&compile(&keys).unwrap()).calendar.clone()
}

#[test]
fn a_day_begins_at_its_first_instant_in_the_zone() {
    let cases = [
        ("Asia/Shanghai", "2026-12-25", "2026-12-24T16:00:00Z"),
        ("-03:30", "2026-12-25", "2026-12-25T03:30:00Z"),
        // The first midnight is skipped and the second comes twice.
        ("America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z"),
        ("America/Havana", "2023-11-05", "2023-11-05T04:00:00Z"),
    ];
    for (zone, day, start) in cases {
        let (calendar, start) = (calendar("daily", "%F", zone), parse_time(start).unwrap());
        let period = calendar.period_at(start);
        assert_eq!(calendar.label(period).unwrap(), day);
        assert_eq!((calendar.start_of(period), calendar.period_at(start - 1)), (start, period - 1));
    }
}

#[test]
fn periods_stop_where_the_format_would_repeat() {
    let short = calendar("daily", "%y%m%d", "UTC");
    assert_eq!(short.period_at(NOW_MS), TODAY);
    assert_eq!(short.label(short.period_at(i64::MIN)).unwrap(), "2000-01-01");
    assert_eq!(short.label(short.period_at(i64::MAX)).unwrap(), "2099-12-31");
    assert!(short.start_of(short.period_at(i64::MAX) + 1) > 1 << 60);

    let never = compile("kind='sequence'").unwrap();
    assert_eq!((sequence(&never).calendar.resets(), sequence(&never).calendar.period_at(NOW_MS)), (false, 0));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn periods_tile_time(
        (reset, date) in select(&[("daily", "%F"), ("monthly", "%Y%m"), ("yearly", "%Y")][..]),
        zone in select(&["UTC", "Asia/Shanghai", "America/Santiago", "Australia/Lord_Howe", "+14"][..]),
        unix_ms in NOW_MS..NOW_MS * 4,
    ) {
        let calendar = calendar(reset, date, zone);
        let period = calendar.period_at(unix_ms);
        let next = calendar.start_of(period + 1);
        prop_assert!((calendar.start_of(period)..next).contains(&unix_ms));
        prop_assert_eq!([next - 1, next].map(|at| calendar.period_at(at)), [period, period + 1]);
    }

    #[test]
    fn printed_times_parse_back(unix_ms in -62_000_000_000_000i64..253_000_000_000_000) {
        prop_assert_eq!(parse_time(&format_time(unix_ms)), Ok(unix_ms));
    }
}
