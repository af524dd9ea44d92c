use fahao_core::Ff1;
use fpe::ff1::{FF1, FlexibleNumeralString};
use proptest::prelude::*;

use crate::{KEY, seeded};

/// FF1 by the `fpe` crate.
pub fn reference(key: &[u8; 32], radix: u32, length: u32, tweak: &[u8], value: u64) -> u64 {
    let base = u64::from(radix);
    let digits: Vec<u16> = (0..length).rev().map(|place| (value / base.pow(place) % base) as u16).collect();
    let cipher = FF1::<aes::Aes256>::new(key, radix).unwrap();
    let digits: Vec<u16> = cipher.encrypt(tweak, &FlexibleNumeralString::from(digits)).unwrap().into();
    digits.iter().fold(0, |value, &digit| value * base + u64::from(digit))
}

#[test]
fn matches_the_nist_samples_for_aes_256() {
    let decimal = Ff1::new(&KEY, 10, 10).unwrap();
    assert_eq!(decimal.encrypt(decimal.tweak(b""), 123_456_789), 6_657_667_009);
    assert_eq!(decimal.encrypt(decimal.tweak(b"9876543210"), 123_456_789), 1_001_623_463);

    let halves = |text: &str| [&text[..9], &text[9..]].map(|half| u64::from_str_radix(half, 36).unwrap());
    let base36 = Ff1::new(&KEY, 36, 19).unwrap();
    let encrypted = base36.encrypt_halves(base36.tweak(b"7777pqrs777"), halves("0123456789abcdefghi"));
    assert_eq!(encrypted, halves("xs8a0azh2avyalyzuwd"));
}

#[test]
fn refuses_a_domain_under_a_million() {
    assert!(Ff1::new(&KEY, 10, 5).is_none());
    assert!(Ff1::new(&KEY, 2, 19).is_none());
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn matches_the_fpe_crate_at_every_width(
        key: [u8; 32],
        tweak in prop::collection::vec(any::<u8>(), 0..40),
        value: u64,
    ) {
        for (radix, length) in (6..=19).map(|digits| (10, digits)).chain((20..=63).map(|bits| (2, bits))) {
            let ff1 = Ff1::new(&key, radix, length).unwrap();
            let (prepared, value) = (ff1.tweak(&tweak), value % u64::from(radix).pow(length));
            let expected = reference(&key, radix, length, &tweak, value);
            prop_assert_eq!(ff1.encrypt(prepared, value), expected);
            prop_assert_eq!(ff1.decrypt(prepared, expected), value);
            let mut batch = [value; 3];
            ff1.encrypt_all(|_| prepared, &mut batch);
            prop_assert_eq!(batch, [expected; 3]);
        }
    }
}
