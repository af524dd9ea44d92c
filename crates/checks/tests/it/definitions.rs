//! The manual's definitions are real.

use std::collections::BTreeMap;

use fahao_core::{Codec, Definition, Kind, Layout, Origin, preset_names};

/// The scrambling key of the manual's samples.
const KEY: [u8; 32] = [
    0x2B, 0x7E, 0x15, 0x16, 0x28, 0xAE, 0xD2, 0xA6, 0xAB, 0xF7, 0x15, 0x88, 0x09, 0xCF, 0x4F, 0x3C, 0xEF,
    0x43, 0x59, 0xD8, 0xD5, 0x80, 0xAA, 0x4F, 0x7F, 0x03, 0x6D, 0x6F, 0x04, 0xFC, 0x6A, 0x94,
];

/// Their time: 2026-12-25T06:00:00.123Z.
const NOW_MS: i64 = 1_798_178_400_123;

const DEFINITIONS: &str = include_str!("../../../../docs/definitions.md");
const RECIPES: &str = include_str!("../../../../docs/recipes.md");

#[derive(serde::Deserialize)]
struct File {
    generators: BTreeMap<String, Definition>,
}

/// An ID of the generator at a fixed time: the 42nd of key 1017, or one from worker 1 with 3 in every caller field.
fn sample(definition: &Definition) -> String {
    let spec = definition.compile().unwrap();
    let (raw, period) = match &spec.kind {
        Kind::Snowflake(snowflake) => {
            let mut fields: Vec<_> = snowflake.layout.caller_fields().map(|name| (name, 3)).collect();
            fields.extend((snowflake.layout.worker_bits() > 0).then_some(("worker", 1)));
            fields.push(("sequence", 42));
            (snowflake.layout.compose(NOW_MS, &fields).unwrap(), 0)
        }
        Kind::Sequence(sequence) => {
            (sequence.start + 41 * sequence.increment, sequence.calendar.period_at(NOW_MS))
        }
        _ => panic!("UUIDs and ULIDs have no fixed sample"),
    };
    let codec = Codec::new(&spec, Some(&KEY)).unwrap();
    let mut id = Vec::new();
    codec.write(raw, Origin { period, key: b"1017", local_ms: codec.date_at(|| NOW_MS) }, &mut id);
    let id = String::from_utf8(id).unwrap();
    assert_eq!(codec.decode(&id).unwrap().number(), Some(raw));
    id
}

#[test]
fn every_recipe_prints_the_id_beside_its_name() {
    for page in [DEFINITIONS, RECIPES] {
        let blocks: Vec<&str> =
            page.split("```toml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!blocks.is_empty());
        for block in blocks {
            for (name, definition) in toml::from_str::<File>(block).unwrap().generators {
                let heading = format!("[generators.{name}]  # {}\n", sample(&definition));
                assert!(block.contains(&heading), "expected {heading}");
            }
        }
    }
}

#[test]
fn the_reference_has_every_key_and_preset() {
    for key in Definition::KEYS {
        assert!(DEFINITIONS.contains(&format!("| `{key}` |")), "{key}");
    }
    for name in preset_names() {
        let about = Layout::parse(name, None, None).unwrap().explain();
        let last_year = about.last_time.split('-').next().unwrap().trim_start_matches(['+', '0']);
        let row =
            format!("| `{name}` | `{}` | {} | {} | {last_year} |", about.layout, about.tick, about.epoch);
        assert!(DEFINITIONS.contains(&row), "expected {row}");
    }
}
