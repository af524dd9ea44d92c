//! A keyed shuffle of the numbers from 0 to a bound, and its key.
//!
//! Issued IDs depend on every choice made here, so none of them can ever change.

use aes::Aes256Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};

use crate::ff1::{Ff1, Tweak};
use crate::{Error, Result, clean_id, reason};

pub(crate) const MIN_DOMAIN: u64 = 1_000_000;
pub(crate) const MIN_TAIL_BITS: u32 = 20;

/// FF1 in radix 10 where the domain is a power of ten. Otherwise FF1 over the fewest bits that hold it,
/// applied again until the result is inside. The tweak is a number, as eight big-endian bytes, and then
/// the caller's key if that counts.
pub(crate) struct Shuffle {
    ff1: Ff1,
    zero: Tweak,
    highest: u64,
}

impl Shuffle {
    pub fn new(key: &[u8; 32], highest: u64) -> Result<Self> {
        let size = highest + 1;
        let ff1 = match size.ilog10() {
            digits if 10u64.pow(digits) == size => Ff1::new(key, 10, digits),
            _ => Ff1::new(key, 2, highest.ilog2() + 1),
        };
        let ff1 =
            ff1.ok_or_else(|| Error::invalid(format!("scrambling needs at least {MIN_DOMAIN} values")))?;
        Ok(Self { zero: ff1.tweak(&[0; 8]), ff1, highest })
    }

    #[inline]
    pub fn tweak(&self, number: u64, key: &[u8]) -> Tweak {
        if key.is_empty() { self.zero.with(number) } else { self.ff1.tweak_of(&[&number.to_be_bytes(), key]) }
    }

    pub fn forward(&self, tweak: Tweak, value: u64) -> u64 {
        self.assert_inside(value);
        self.walk(tweak, self.ff1.encrypt(tweak, value))
    }

    pub fn forward_all(&self, tweak_at: impl Fn(usize) -> Tweak, values: &mut [u64]) {
        values.iter().for_each(|&value| self.assert_inside(value));
        self.ff1.encrypt_all(&tweak_at, values);
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.walk(tweak_at(index), *value);
        }
    }

    pub fn backward(&self, tweak: Tweak, mut value: u64) -> Option<u64> {
        if value > self.highest {
            return None;
        }
        loop {
            value = self.ff1.decrypt(tweak, value);
            if value <= self.highest {
                return Some(value);
            }
        }
    }

    fn walk(&self, tweak: Tweak, mut value: u64) -> u64 {
        while value > self.highest {
            value = self.ff1.encrypt(tweak, value);
        }
        value
    }

    /// A number outside the domain would land on another's ID, which is worse than a panic.
    fn assert_inside(&self, value: u64) {
        assert!(value <= self.highest, "{value} is beyond the generator's last number");
    }
}

/// Sixteen hex digits that tell keys apart and do not reveal them.
pub fn fingerprint(key: &[u8; 32]) -> String {
    let mut block = (*b"fahao key print.").into();
    Aes256Enc::new(key.into()).encrypt_block(&mut block);
    format!("{:016x}", u128::from_be_bytes(block.into()) >> 64)
}

/// Reads a key file: 64 hex digits, with any spaces, line ends, quotes or byte order mark.
pub fn parse_key(file_text: &str) -> Result<[u8; 32]> {
    let text = clean_id(file_text);
    let symbols = text.strip_prefix("0x").unwrap_or(text).chars().filter(|c| !c.is_whitespace());
    let digits: Option<Vec<u32>> = symbols.take(65).map(|c| c.to_digit(16)).collect();
    let digits = digits.filter(|digits| digits.len() == 64).ok_or_else(|| {
        Error::invalid(reason!(
            bad_scramble_key,
            [scramble_key_file],
            "a scrambling key is exactly 64 hex digits: make one with `openssl rand -hex 32`"
        ))
    })?;
    Ok(std::array::from_fn(|index| (digits[2 * index] * 16 + digits[2 * index + 1]) as u8))
}
