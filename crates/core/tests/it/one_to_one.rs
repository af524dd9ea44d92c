//! Whatever compiles must decode back to what was printed, which shows that no two numbers print alike.

use fahao_core::{Codec, Definition, MAX_ID, Order, Reset, Scramble, Spec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::{KEY, codec, print, seeded, sequence, snowflake};

const NUMBERS: &[&str] =
    &["{n}", "{n:6}", "{n:12}", "{n:19}", "{n:base32}", "{n:base32:11}", "{n:base62}", "{n:base62:9}"];
const ZONES: &[&str] = &["UTC", "Asia/Shanghai", "America/Sao_Paulo", "Europe/Berlin", "-09:30"];
const CHECKS: &[&str] = &["", "{check}", "{check}0"];

fn maxima() -> impl Strategy<Value = u64> {
    prop_oneof![3 => Just(MAX_ID), 1 => (any::<u64>(), 1..44).prop_map(|(max, shift)| max >> shift)]
}

fn compiled(definition: Definition) -> Option<Spec> {
    definition.compile().ok()
}

fn sequences() -> impl Strategy<Value = Spec> {
    let periods = select(
        &[
            (Reset::Never, "1"),
            (Reset::Daily, "{date:%Y%m%d}"),
            (Reset::Daily, "{date:%d%m%y}"),
            (Reset::Daily, "{date:%m%d}"),
            (Reset::Monthly, "{date:%y%m}"),
            (Reset::Monthly, "{date:%Y}"),
            (Reset::Yearly, "{date:%y}"),
            (Reset::Yearly, "{date:%y0%Y}"),
        ][..],
    );
    let keys = (periods, select(NUMBERS), any::<[bool; 2]>(), select(CHECKS), select(ZONES), maxima());
    keys.prop_filter_map("refused", |((reset, date), number, [date_first, hide], check, zone, max)| {
        let format =
            if date_first { format!("{date}{number}{check}") } else { format!("{number}{date}{check}") };
        let scramble = if hide { Scramble::Whole } else { Scramble::Off };
        compiled(
            Definition::sequence().reset(reset).format(format).timezone(zone).max(max).scramble(scramble),
        )
    })
}

fn snowflakes() -> impl Strategy<Value = Spec> {
    let extras = subsequence(&["datacenter:3", "worker:6", "gene:4", "site:2=2"][..], 0..=4);
    let layouts = (extras, 20..44, 10..22).prop_flat_map(|(extras, time, sequence)| {
        let mut fields = vec![format!("time:{time}"), format!("sequence:{sequence}")];
        fields.extend(extras.into_iter().map(String::from));
        Just(fields).prop_shuffle().prop_map(|fields| fields.join(" "))
    });
    let dates = select(
        &[
            "",
            "{field.sequence}",
            "{date:%m%d}",
            "{date:%Y%m%d%H%M}",
            "{date:%y%m%d%H%M%S}",
            "{date:%y%m%d%H%M%3f}",
            "{date:%FT%T%.3f}",
        ][..],
    );
    let numbers = prop_oneof![1 => select(NUMBERS), 4 => Just("{tail}")];
    let formats = prop::option::weighted(0.95, (dates, numbers, select(CHECKS)));
    let ticks = select(&["1ms", "10ms", "999ms", "1s", "1500ms", "1m", "1h"][..]);
    let scrambles = select(&[Scramble::Off, Scramble::Whole, Scramble::Tail][..]);
    let keys = (layouts, 0..2_000_000_000_000u64, ticks, formats, scrambles, select(ZONES), maxima());
    keys.prop_filter_map("refused", |(layout, epoch, tick, format, scramble, zone, max)| {
        let mut definition = Definition::snowflake().layout(layout).epoch(epoch.to_string()).tick(tick);
        definition.format = format.map(|(date, number, check)| format!("{date}{number}{check}"));
        compiled(definition.scramble(scramble).timezone(zone).max(max))
    })
}

fn assert_round_trips(spec: &Spec, raws: &[u64], period: u32, label: Option<&str>) {
    let stored = serde_json::to_string(spec.definition()).unwrap();
    let reloaded = serde_json::from_str::<Definition>(&stored).unwrap().compile().unwrap();
    assert_eq!(&reloaded, spec);

    let (codec, mut each) = (Codec::new(spec, Some(&KEY)).unwrap(), String::new());
    for &raw in raws {
        let id = print(&codec, raw, period);
        let decoded = codec.decode(&id).unwrap();
        assert_eq!((decoded.number(), decoded.period()), (Some(raw), label), "{id}");
        if spec.is_integer() {
            assert_eq!(codec.integer(raw, 0).to_string(), id);
            assert!(Some(codec.integer(raw, 0)) <= spec.definition().max);
        }
        each += &format!("1{id},");
    }
    let mut all = Vec::new();
    Codec::new(&reloaded, Some(&KEY)).unwrap().write_all(raws, period, &mut all, b"1", b",");
    assert_eq!(String::from_utf8(all).unwrap(), each);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn sequences_round_trip(spec in sequences(), n: u64, unix_ms in -1i64 << 40..1 << 43) {
        let (last, calendar) = (sequence(&spec).last, &sequence(&spec).calendar);
        let period = calendar.period_at(unix_ms);
        assert_round_trips(&spec, &[0, n % last, last], period, calendar.label(period).as_deref());
    }

    #[test]
    fn snowflakes_round_trip(spec in snowflakes(), tick: u64, bits: u64) {
        let (layout, last_tick) = (&snowflake(&spec).layout, snowflake(&spec).last_tick);
        let raws = [(0, 0), (tick % (last_tick + 1), bits), (last_tick, u64::MAX)].map(|(tick, bits)| {
            let gene: Vec<_> = layout.caller_fields().map(|_| ("gene.key", bits >> 40)).collect();
            tick << layout.time_shift()
                | (bits % (1 << layout.sequence_bits())) << layout.sequence_shift()
                | layout.place_worker(bits >> 30)
                | layout.place_fields(&gene).unwrap()
                | layout.constants()
        });
        assert_round_trips(&spec, &raws, 0, None);
    }

    #[test]
    fn no_text_panics_a_format_or_its_decoder(
        format in r"(\{(n|n:[0-9]|n:base32|tail|date:%[Ymdé3]f?|luhn|mod97|key|key:2|date:%[GV]|field\.[a-z]{0,2})?\}?|[é%:}A1]){0,5}",
        id in "[0-9é.E+-]{0,24}",
    ) {
        for definition in [Definition::snowflake(), Definition::sequence().order(Order::Dense)] {
            if let Ok(spec) = definition.format(&format).compile()
                && let Ok(decoded) = Codec::new(&spec, None).unwrap().decode(&id)
            {
                prop_assert_eq!(&decoded.id(), &id);
            }
        }
    }
}

#[test]
fn a_long_batch_prints_as_single_ids_do() {
    let spec = Definition::snowflake().scramble(Scramble::Tail).compile().unwrap();
    assert_round_trips(&spec, &(0..150).map(|step| step << 20).collect::<Vec<_>>(), 0, None);
}

#[test]
fn tail_scrambling_keeps_time_and_the_callers_fields() {
    let codec = codec("layout='time:39 worker:8 sequence:12 gene:4', scramble='tail'");
    for raw in (1 << 60..).step_by(1_234_567).take(50) {
        let id = codec.integer(raw, 0);
        assert_eq!((id >> 24, id % 16), (raw >> 24, raw % 16));
        assert_ne!(id, raw);
    }
}
