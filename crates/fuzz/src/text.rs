//! Parsers of what users and clients send.

// The file alone, so that fuzzing need not build the server.
#[path = "../../server/src/resp/parser.rs"]
mod parser;

use std::sync::LazyLock;

use fahao_core::{
    Codec, Definition, Kind, Layout, Origin, Spec, decode_ulid, decode_uuid, parse_id, preset_names,
};

const KEY: [u8; 32] = [7; 32];

const DEFINITIONS: &[&str] = &[
    r#"{"kind":"sequence","reset":"daily","timezone":"Asia/Shanghai","format":"PAY{date:%Y%m%d}{n:8}{luhn}","scramble":true}"#,
    r#"{"kind":"sequence","order":"dense","start":5,"increment":3,"max":"9000000","format":"A-{n:base32}{check}"}"#,
    r#"{"kind":"sequence","order":"dense","reset":"weekly","format":"{date:%G%V%d}/{key}-{n}{mod97}","scramble":"key"}"#,
    r#"{"kind":"sequence","order":"dense","reset":"yearly","period_start":"04-01","backdate":"9d","format":"{key:4}{date:%y%m}{n}"}"#,
    r#"{"kind":"sequence","order":"dense","redis_keys":["order:*","\\xac*x"]}"#,
    r#"{"kind":"snowflake","format":"{date:%Y%m%d%H%M%S}{tail}","tick":"1s","layout":"time:31 worker:8 sequence:16","scramble":"tail"}"#,
    r#"{"kind":"snowflake","layout":"time:41 worker:6 sequence:8 type:4 gene:4","format":"T{field.type}-{n:base62}","workers":"3,7-9"}"#,
    r#"{"kind":"snowflake","layout":"js53","scramble":true,"epoch":"2026-01-01T00:00:00Z","max_drift":"2s"}"#,
];

fn bytes_of(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

pub(crate) fn resp_seeds() -> Vec<Vec<u8>> {
    bytes_of(&["*2\r\n$4\r\nINCR\r\n$1\r\na\r\n", "NEXT a COUNT 3 KEY \"b c\"\r\n"])
}

/// A command lies inside its input, and does not depend on where the input is cut.
pub(crate) fn resp(input: &[u8]) {
    let (mut arguments, mut again) = (Vec::new(), Vec::new());
    let Ok(length) = parser::parse(input, 1024, &mut arguments) else { return };
    assert!(parser::incr(input).is_none_or(|quick| quick == (&input[arguments[1].clone()], length)));
    assert!(length <= input.len() && arguments.iter().all(|argument| argument.end <= length));
    assert_eq!((parser::parse(&input[..length], 1024, &mut again), &again), (Ok(length), &arguments));
    assert_eq!(parser::parse(&input[..length - 1], 1024, &mut again), Err(parser::Stop::Incomplete));
}

pub(crate) fn layout_seeds() -> Vec<Vec<u8>> {
    let custom = "v:1=0 time:39 datacenter:3 sequence:8 worker:6 gene:4\n2020-01-01T00:00:00+08:00\n10ms";
    bytes_of(&[preset_names(), vec![custom]].concat())
}

/// Up to three lines: fields, epoch and tick. Worker numbers come back out of a layout as they went in.
pub(crate) fn layout(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.lines();
    let Ok(layout) = Layout::parse(lines.next().unwrap_or_default(), lines.next(), lines.next()) else {
        return;
    };
    let highest = (1 << layout.worker_bits()) - 1;
    assert_eq!(layout.worker_of(layout.place_worker(highest) | layout.constants()), highest);
    assert!(!layout.explain().to_string().is_empty());
    [0, u64::MAX].into_iter().for_each(|id| layout.decode(id).write_json(&mut Vec::new()));
    let _ = layout.range(0, i64::MAX);
}

fn compile(json: &[u8]) -> Option<(Spec, Codec)> {
    let spec = serde_json::from_slice::<Definition>(json).ok()?.compile().ok()?;
    let codec = Codec::new(&spec, Some(&KEY)).expect("a definition that compiles has a codec");
    Some((spec, codec))
}

/// The IDs of a generator's lowest and highest numbers, and of their neighbours.
fn extremes(spec: &Spec, codec: &Codec) -> Vec<String> {
    let (mut raws, period) = match &spec.kind {
        Kind::Sequence(spec) => (
            vec![spec.start, (spec.start + 1).min(spec.last), spec.last],
            spec.calendar.period_at(1_800_000_000_000),
        ),
        Kind::Snowflake(spec) => {
            let at = |tick: u64| spec.layout.constants() | tick << spec.layout.time_shift();
            (
                vec![
                    at(0),
                    at(0) | 1 << spec.layout.sequence_shift(),
                    at(spec.last_tick.min(1)),
                    at(spec.last_tick),
                ],
                0,
            )
        }
        _ => (Vec::new(), 0),
    };
    raws.sort_unstable();
    raws.dedup();
    let mut text = Vec::new();
    codec.write_all(
        &raws,
        Origin { period, key: b"7", local_ms: codec.date_at(|| 1_800_000_000_000) },
        &mut text,
        b"",
        b"\n",
    );
    String::from_utf8(text).expect("IDs are text").lines().map(str::to_owned).collect()
}

pub(crate) fn format_seeds() -> Vec<Vec<u8>> {
    bytes_of(DEFINITIONS)
}

/// A definition in JSON. If it is accepted it can be stored, and its IDs are distinct and decode.
pub(crate) fn format(input: &[u8]) {
    let Some((spec, codec)) = compile(input) else { return };
    let (stored, _) =
        compile(&serde_json::to_vec(spec.definition()).expect("it is JSON")).expect("it compiles again");
    assert_eq!(stored.definition(), spec.definition());
    let ids = extremes(&spec, &codec);
    for (index, id) in ids.iter().enumerate() {
        assert!(!ids[..index].contains(id));
        match codec.decode(id) {
            Ok(decoded) => assert_eq!(decoded.id(), *id),
            // It does not print all that it was scrambled by.
            Err(error) => assert!(error.detail().contains("cannot be decoded"), "{error}"),
        }
    }
}

static GENERATORS: LazyLock<Vec<(Spec, Codec)>> = LazyLock::new(|| {
    DEFINITIONS.iter().map(|json| compile(json.as_bytes()).expect("the seeds compile")).collect()
});

pub(crate) fn id_seeds() -> Vec<Vec<u8>> {
    let issued = GENERATORS.iter().flat_map(|(spec, codec)| extremes(spec, codec)).map(String::into_bytes);
    let others = [
        "\u{feff} \"-17\"\r",
        "1.72E+18",
        "017f22e2-79b0-7cc3-98c4-dc0c0c07398f",
        "01ARZ3NDEKTSV4RRFFQ69G5FAV",
    ];
    issued.chain(bytes_of(&others)).collect()
}

/// An ID as pasted. Whatever decodes has one spelling, which decodes to the same.
pub(crate) fn id(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = (parse_id(&text), decode_uuid(&text), decode_ulid(&text));
    for (_, codec) in GENERATORS.iter() {
        if let Ok(decoded) = codec.decode(&text) {
            assert_eq!(
                codec.decode(&decoded.id()).expect("its own spelling decodes").pairs(),
                decoded.pairs()
            );
        }
    }
}
