use fahao_core::KeyPattern;
use proptest::prelude::*;

use crate::seeded;

/// Every string of up to `length` of the given symbols.
fn strings(symbols: &str, length: usize) -> Vec<String> {
    if length == 0 {
        return vec![String::new()];
    }
    let shorter = strings(symbols, length - 1);
    let longer = symbols.chars().flat_map(|first| shorter.iter().map(move |rest| format!("{first}{rest}")));
    longer.chain([String::new()]).collect()
}

fn matches_by_backtracking(pattern: &[u8], key: &[u8]) -> bool {
    match pattern {
        [] => key.is_empty(),
        [b'*', rest @ ..] => (0..=key.len()).any(|skip| matches_by_backtracking(rest, &key[skip..])),
        [byte, rest @ ..] => key.first() == Some(byte) && matches_by_backtracking(rest, &key[1..]),
    }
}

#[test]
fn matching_and_overlap_agree_with_brute_force() {
    let keys = strings("ab", 6);
    let texts = strings("ab*", 4).into_iter().filter(|text| !text.is_empty());
    let patterns: Vec<(KeyPattern, u128)> = texts
        .map(|text| {
            let (pattern, mut matched) = (KeyPattern::parse(&text).unwrap(), 0);
            for (index, key) in keys.iter().enumerate() {
                let expected = matches_by_backtracking(text.as_bytes(), key.as_bytes());
                assert_eq!(pattern.matches(key.as_bytes()), expected, "{text} on {key}");
                matched |= u128::from(expected) << index;
            }
            (pattern, matched)
        })
        .collect();
    for (one, one_matched) in &patterns {
        for (other, other_matched) in &patterns {
            assert_eq!(one.overlaps(other), one_matched & other_matched != 0, "{one} and {other}");
        }
    }
}

#[test]
fn keys_that_java_serialized_can_be_matched() {
    for text in ["*order:*", r"\xac\xED\x00\x05t\x00*order:*"] {
        assert!(KeyPattern::parse(text).unwrap().matches(b"\xac\xed\x00\x05t\x00\x08order:42"));
    }
    let star = KeyPattern::parse(r"a\*").unwrap();
    assert!(star.matches(b"a*") && !star.matches(b"ab"));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_printed_pattern_parses_back(text in r"(\*|\\\*|\\\\|\\x[0-9a-f]{2}|[ax 订\n]){1,12}") {
        let pattern = KeyPattern::parse(&text).unwrap();
        prop_assert_eq!(KeyPattern::parse(&pattern.to_string()), Ok(pattern));
    }
}
