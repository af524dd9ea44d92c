use std::collections::BTreeSet;

use fahao_core::{Definition, Layout, MAX_ID, WorkerSet, format_time, plausible_presets, preset_names};

use crate::{NOW_MS, assert_refused, compile, snowflake};

fn layout(text: &str) -> Layout {
    Layout::parse(text, None, None).unwrap()
}

#[test]
fn every_vector_decodes_and_composes() {
    let mut covered = BTreeSet::from(["js53"]);
    for row in include_str!("../vectors.tsv").lines().skip(1) {
        let [name, id, unix_ms, fields, _source] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (id, unix_ms) = (id.parse().unwrap(), unix_ms.parse().unwrap());
        let fields = fields.split(';').map(|field| field.split_once('=').unwrap());
        let mut fields: Vec<(&str, u64)> =
            fields.map(|(name, value)| (name, value.parse().unwrap())).collect();

        // The stored definition spells the preset out, and must mean the same.
        let stored = Definition::snowflake().layout(name).compile().unwrap().definition().compile().unwrap();
        let layout = &snowflake(&stored).layout;
        let decoded = layout.decode(id);
        assert_eq!(decoded.unix_ms(), Some(unix_ms), "{row}");
        assert_eq!(decoded.fields().collect::<Vec<_>>(), fields, "{row}");
        fields.retain(|(name, _)| *name != "time");
        assert_eq!(layout.compose(unix_ms, &fields), Ok(id), "{row}");
        covered.insert(name);
    }
    assert_eq!(covered, preset_names().into_iter().collect());
}

#[test]
fn only_instagram_leaves_a_field_to_the_caller() {
    for name in preset_names() {
        assert_eq!(layout(name).has_caller_fields(), name == "instagram", "{name}");
    }
}

#[test]
fn life_ends_at_the_first_bound() {
    let cases = [
        ("layout='twitter'", "2080-07-10T17:30:30.208Z"),
        ("layout='baidu'", "2024-11-20T13:24:15.000Z"),
        ("layout='discord'", "2084-09-06T15:47:35.551Z"),
        ("layout='yitter', max=9007199254740991", "2089-10-26T10:07:37.551Z"),
        ("epoch='0', max=8388606", "1970-01-01T00:00:00.000Z"),
        ("epoch='0', max=8388607", "1970-01-01T00:00:00.001Z"),
        ("epoch='0', format='{n:8}'", "1970-01-01T00:00:00.022Z"),
        (
            "layout='yitter', format='{date:%y%m%d%H%M%S%3f}{tail}', timezone='+08:00'",
            "2119-12-31T15:59:59.999Z",
        ),
        ("layout='yitter', format='{date:%Y}{n}'", "9999-12-31T23:59:59.999Z"),
    ];
    for (keys, last) in cases {
        assert_eq!(snowflake(&compile(keys).unwrap()).explain().last_time, last, "{keys}");
    }
}

#[test]
fn worker_numbers_span_fields_that_are_apart() {
    let layout = layout("time:41 datacenter:2 sequence:8 worker:3");
    assert_eq!(layout.place_worker(0b10101), 0b10 << 11 | 0b101);
    assert_eq!(layout.worker_of(0b10 << 11 | 0b101), 0b10101);
    assert_eq!(self::layout("time:41 sequence:22").place_worker(0), 0);
    assert!(self::layout("sonyflake").time_leads());
    assert!(!self::layout("vesta-2015-max-peak").time_leads());
}

#[test]
fn caller_fields_are_all_given_once_and_fit() {
    let layout = layout("time:41 worker:6 sequence:8 type:4 gene:4");
    assert_eq!(layout.place_fields(&[("gene", 15), ("type", 3)]), Ok(0x3f));
    assert_eq!(layout.place_fields(&[("type", 0), ("gene.key", 1_234_567)]), Ok(1_234_567 % 16));
    assert_refused(layout.place_fields(&[("type", 3)]), "`gene` is missing");
    assert_refused(layout.place_fields(&[("type", 3), ("gene", 16)]), "holds 0 to 15");
    assert_refused(layout.place_fields(&[("gene", 0), ("gene.key", 0)]), "given twice");
    assert_refused(layout.place_fields(&[("tpye", 3)]), "did you mean `type`");
    assert_refused(layout.place_fields(&[("worker", 3)]), "unknown field");
}

#[test]
fn a_range_covers_exactly_its_span() {
    let twitter = layout("twitter");
    let range = twitter.range(NOW_MS, NOW_MS + 999).unwrap();
    let times = [range.start() - 1, *range.start(), *range.end(), range.end() + 1]
        .map(|id| twitter.decode(id).unix_ms());
    assert_eq!(times, [-1, 0, 999, 1000].map(|offset| Some(NOW_MS + offset)));
    assert_eq!(twitter.range(i64::MIN, i64::MAX), Ok(0..=MAX_ID));
    assert_refused(twitter.range(0, 1), "outside this layout's life");
    assert_refused(twitter.range(NOW_MS, 0), "swap");
    assert_refused(layout("vesta-2015-max-peak").range(NOW_MS, NOW_MS), "`machine` lies above time");
    let vesta = layout("vesta-max-peak");
    assert!(vesta.range(NOW_MS, NOW_MS).unwrap().contains(&vesta.compose(NOW_MS, &[("worker", 9)]).unwrap()));
}

#[test]
fn an_overflowed_id_decodes_and_keeps_its_sign() {
    let seconds = (NOW_MS - 1_463_673_600_000) / 1000;
    let id = seconds << 35 | 7 << 13;
    assert!(id < 0);
    let decoded = layout("baidu").decode_text(&id.to_string()).unwrap();
    assert_eq!(
        (decoded.id(), decoded.unix_ms(), decoded.field("worker")),
        (id.to_string(), Some(NOW_MS - 123), Some(7))
    );
    assert!(plausible_presets(id as u64, NOW_MS).iter().any(|(name, _)| *name == "baidu"));
    assert_eq!(layout("vesta-max-peak").decode(u64::MAX).field("version"), Some(1));
    assert_eq!(layout("site:2=1 time:41 sequence:8").decode(5 << 51).field("unused"), Some(5));
    let far = Layout::parse("time:62 sequence:1", None, Some("1h")).unwrap().decode(u64::MAX);
    assert_eq!(format_time(far.unix_ms().unwrap()), "+292278994-08-17T07:12:55.807Z");
}

#[test]
fn only_presets_with_a_likely_time_are_offered() {
    let names = |id| plausible_presets(id, NOW_MS).into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    assert!(names(1_344_795_470_853_562_375).contains(&"twitter"));
    assert!(!names(1_344_795_470_853_562_375).contains(&"js53"));
    assert!(names(42).is_empty());
}

#[test]
fn an_explanation_draws_the_bits_and_gives_the_limits() {
    let expected = "\
+----------------------+------------+--------+----------+
|         time         | datacenter | worker | sequence |
|       41 bits        |   5 bits   | 5 bits | 12 bits  |
|        62-22         |   21-17    | 16-12  |   11-0   |
+----------------------+------------+--------+----------+
epoch         2010-11-04T01:42:54.657Z
tick          1ms
last date     2080-07-10T17:30:30.208Z
workers       1024
IDs a second  4096000 for each worker
order         rises with time
JavaScript    rounds IDs made after 2010-11-28T22:14:18.304Z: send them as strings";
    assert_eq!(layout("twitter").explain().to_string(), expected);
    assert!(layout("js53").explain().javascript_safe);
}

#[test]
fn worker_sets_merge_their_parts() {
    let set: WorkerSet = " 9, 3 - 5,4,6".parse().unwrap();
    assert_eq!((set.to_string().as_str(), set.len()), ("3-6,9", 5));
    assert_eq!(set.iter().collect::<Vec<_>>(), [3, 4, 5, 6, 9]);
    assert_eq!([0, 4, 5].map(|index| set.nth(index)), [Some(3), Some(9), None]);
    assert!(set.contains(9) && !set.contains(7));
    assert_eq!("0-4294967295,7".parse::<WorkerSet>().unwrap().len(), 1 << 32);
}
