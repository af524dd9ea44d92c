//! Tests of the pure rules through the public API.

mod addresses;
mod calendar;
mod codec;
mod decoding;
mod definitions;
mod ff1;
mod layouts;
mod one_to_one;
mod patterns;
mod serials;

use fahao_core::{Codec, Definition, Kind, Result, SequenceSpec, SnowflakeSpec, Spec};
use proptest::test_runner::{Config, RngSeed};

/// The key of NIST's AES-256 samples.
const KEY: [u8; 32] = [
    0x2B, 0x7E, 0x15, 0x16, 0x28, 0xAE, 0xD2, 0xA6, 0xAB, 0xF7, 0x15, 0x88, 0x09, 0xCF, 0x4F, 0x3C, 0xEF,
    0x43, 0x59, 0xD8, 0xD5, 0x80, 0xAA, 0x4F, 0x7F, 0x03, 0x6D, 0x6F, 0x04, 0xFC, 0x6A, 0x94,
];

/// 2026-12-25T06:00:00.123Z, and its day since 1970.
const NOW_MS: i64 = 1_798_178_400_123;
const TODAY: u32 = 20_812;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Compiles the inside of a TOML inline table.
fn compile(keys: &str) -> Result<Spec> {
    #[derive(serde::Deserialize)]
    struct File {
        generator: Definition,
    }
    let file: File = toml::from_str(&format!("generator = {{ {keys} }}"))
        .map_err(|error| fahao_core::Error::invalid(error.message()))?;
    file.generator.compile()
}

fn codec(keys: &str) -> Codec {
    Codec::new(&compile(keys).unwrap(), Some(&KEY)).unwrap()
}

fn print(codec: &Codec, raw: u64, period: u32) -> String {
    let mut out = Vec::new();
    codec.write(raw, period, &mut out);
    String::from_utf8(out).unwrap()
}

fn snowflake(spec: &Spec) -> &SnowflakeSpec {
    let Kind::Snowflake(snowflake) = &spec.kind else { panic!("not a snowflake") };
    snowflake
}

fn sequence(spec: &Spec) -> &SequenceSpec {
    let Kind::Sequence(sequence) = &spec.kind else { panic!("not a sequence") };
    sequence
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, reason: &str) {
    match result {
        Ok(value) => panic!("expected {reason:?}, got {value:?}"),
        Err(error) => assert!(error.detail().contains(reason), "expected {reason:?} in: {error}"),
    }
}
