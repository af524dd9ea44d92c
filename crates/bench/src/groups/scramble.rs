//! FF1 with AES-256, beside the `fpe` crate.

use anyhow::{Context, Result, ensure};
use fahao_core::Ff1;
use fpe::ff1::{FF1, FlexibleNumeralString};

use crate::report::Row;
use crate::timing::{medians, nanos};

const KEY: [u8; 32] = [7; 32];
const TWEAK: &[u8] = b"20261225";
const BATCH: usize = 32;

pub fn run() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (domain, radix, length) in [("12 digits", 10, 12), ("63 bits", 2, 63)] {
        let ours = &Ff1::new(&KEY, radix, length).context("the domain is too small")?;
        let (tweak, peer) = (ours.tweak(TWEAK), FF1::<aes::Aes256>::new(&KEY, radix)?);
        let base = u64::from(radix);
        let by_peer = |mut value: u64| {
            let mut digits = vec![0; length as usize];
            for digit in digits.iter_mut().rev() {
                (*digit, value) = ((value % base) as u16, value / base);
            }
            let digits = peer.encrypt(TWEAK, &FlexibleNumeralString::from(digits)).expect("it encrypts");
            Vec::from(digits).iter().fold(0, |value, &digit| value * base + u64::from(digit))
        };
        ensure!(by_peer(42) == ours.encrypt(tweak, 42), "the two ciphers disagree");
        // Each call encrypts the last result, so that calls cannot overlap.
        let chain = |calls, step: &(dyn Fn(u64) -> u64 + Sync)| {
            nanos(1, calls, |mut value| {
                move || {
                    value = step(value);
                    value
                }
            })
        };
        let batched = || {
            let batch = nanos(1, 4000, |_| {
                let mut values: [u64; BATCH] = std::array::from_fn(|index| index as u64);
                move || {
                    ours.encrypt_all(|_| tweak, &mut values);
                    values[0]
                }
            });
            Ok(batch? / BATCH as f64)
        };
        let single = || chain(50_000, &|value| ours.encrypt(tweak, value));
        let [single, batched, peer] = medians(9, [&single, &batched, &|| chain(1500, &by_peer)])?;
        for (how, time) in [("one at a time", single), ("in batches of 32", batched)] {
            rows.push(Row::new(format!("FF1, {domain}, {how}"), time, "ns").beside("fpe", peer).target(20.0));
        }
    }
    Ok(rows)
}
