use fahao_core::{Codec, fingerprint, parse_key};

use crate::ff1::reference;
use crate::{KEY, TODAY, assert_refused, codec, compile, print};

/// 2021-01-01T00:00:00Z, datacenter 3, worker 30, sequence 7.
const TWEET: u64 = 1_344_795_470_853_562_375;
const PAYMENT: &str = "kind='sequence', reset='daily', format='PAY{date:%Y%m%d}{n:8}{luhn}', scramble=true";

/// Issued IDs depend on these. A change that needs a new value here would repeat IDs in use.
#[test]
fn outputs_are_frozen() {
    let cases = [
        ("kind='sequence', format='{n}{luhn}'", 7_992_739_871, 0, "79927398713"),
        ("kind='sequence', format='订单-{n:6}'", 42, 0, "订单-000042"),
        ("kind='sequence', format='{n:base32}'", 1234, 0, "16J"),
        ("kind='sequence', format='T-{n:base32:6}{check}'", 1234, 0, "T-00016JY"),
        ("kind='sequence', format='{n:base62}{check}'", 1234, 0, "Jus"),
        ("kind='sequence', reset='monthly', format='{date:%y%m}-{n}'", 7, 683, "2612-7"),
        ("kind='sequence', reset='yearly', format='{n:3}.{date:%Y}'", 7, 56, "007.2026"),
        ("kind='sequence', scramble=true", 1, 0, "1547258847627344122"),
        ("kind='sequence', scramble=true, max=5000000", 1, 0, "1122924"),
        ("kind='sequence', scramble=true, format='{n:base62:7}'", 1, 0, "NKYeEZh"),
        (PAYMENT, 1, TODAY, "PAY20261225103470287"),
        (PAYMENT, 1, TODAY + 1, "PAY20261226312139663"),
        ("layout='cosid', format='{n:base62:11}'", 515_047_113_617_330_184, 0, "0c2v7GO4yIS"),
        ("format='{date:%F}_{field.worker}_{n}'", TWEET, 0, "2021-01-01_30_1344795470853562375"),
        (
            "format='{date:%Y%m%d%H%M%S%3f}{tail}', timezone='Asia/Shanghai'",
            TWEET,
            0,
            "202101010800000000516103",
        ),
        ("format='{date:%y%m%d%H%M%S%3f}{tail}', scramble='tail'", TWEET, 0, "2101010000000000535133"),
        ("scramble='tail'", TWEET, 0, "1344795470853581405"),
        ("scramble=true", TWEET, 0, "1775025389094316979"),
    ];
    for (keys, raw, period, id) in cases {
        let codec = codec(keys);
        assert_eq!(print(&codec, raw, period), id, "{keys}");
        assert_eq!(codec.decode(id).unwrap().number(), Some(raw), "{keys}");
    }
    assert_eq!(fingerprint(&KEY), "a3d28cbbf46500dd");
}

#[test]
fn scrambling_is_standard_ff1_as_documented() {
    let serial = reference(&KEY, 10, 8, &u64::from(TODAY).to_be_bytes(), 42);
    assert_eq!(print(&codec(PAYMENT), 42, TODAY)[..19], format!("PAY20261225{serial:08}"));
    assert_eq!(codec("scramble=true").integer(TWEET, 0), reference(&KEY, 2, 63, &[0; 8], TWEET));

    let (clear, hidden) = (TWEET >> 22 << 22, TWEET % (1 << 22));
    assert_eq!(
        codec("scramble='tail'").integer(TWEET, 0),
        clear | reference(&KEY, 2, 22, &clear.to_be_bytes(), hidden)
    );

    let bounded = codec("kind='sequence', scramble=true, max=1100000");
    for raw in 0..20 {
        let mut walk =
            std::iter::successors(Some(raw), |&value| Some(reference(&KEY, 2, 21, &[0; 8], value)));
        walk.next();
        assert_eq!(Some(bounded.integer(raw, 0)), walk.find(|&value| value <= 1_100_000));
    }
}

#[test]
#[should_panic(expected = "beyond the generator's last number")]
fn a_number_outside_the_domain_is_never_scrambled_onto_another() {
    codec("kind='sequence', scramble=true, max=999999").integer(1_000_000, 0);
}

#[test]
fn a_check_character_catches_every_single_mistake() {
    let alphabets = [
        ("{n:8}{luhn}", "0123456789"),
        ("{n:base32:6}{check}", "0123456789ABCDEFGHJKMNPQRSTVWXYZ"),
        ("{n:base62:5}{check}", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"),
    ];
    for (format, alphabet) in alphabets {
        let codec = codec(&format!("kind='sequence', format='{format}'"));
        let id = print(&codec, 31_415_926, 0);
        for (place, right) in id.char_indices() {
            for wrong in alphabet.chars().filter(|&c| c != right) {
                assert_refused(
                    codec.decode(&format!("{}{wrong}{}", &id[..place], &id[place + 1..])),
                    "check digit",
                );
            }
        }
    }
}

#[test]
fn an_id_has_one_spelling() {
    let cases: [(&str, &[&str]); 7] = [
        ("kind='sequence', max=500", &["007", "501", "-1"]),
        ("kind='snowflake'", &["01344795470853562375"]),
        ("kind='sequence', format='A{n}'", &["A007", "a7", "A", "A+7", "B7", "A9223372036854775808"]),
        ("kind='sequence', format='{n:base32:4}'", &["16J", "U16J", "0-6J", "0016J"]),
        (
            "kind='sequence', reset='daily', format='{date:%Y%m%d}{n}'",
            &["202602301", "202613011", "196912311"],
        ),
        (
            "format='{date:%Y%m%d}-{field.worker}-{n}'",
            &["20210102-30-1344795470853562375", "20210101-29-1344795470853562375"],
        ),
        (
            "layout='js53', format='{date:%y%m%d%H%M%S%3f}{tail}'",
            &["2101010000000004096", "2101012400000000001"],
        ),
    ];
    for (keys, ids) in cases {
        for id in ids {
            assert_refused(codec(keys).decode(id), "is not an ID of this generator");
        }
    }
}

#[test]
fn base32_may_be_pasted_in_lower_case() {
    let codec = codec("kind='sequence', format='Ref-{n:base32:6}{check}'");
    let id = print(&codec, 987_654_321, 0);
    assert_eq!(codec.decode(&format!(" \"{}\"\r", id.to_lowercase())).unwrap().id(), id);
}

#[test]
fn keys_are_read_as_people_save_them_and_never_shown() {
    let hex: String = KEY.iter().map(|byte| format!("{byte:02x}")).collect();
    for text in [
        format!("{hex}\n"),
        format!("\u{feff}{}\r\n\r\n", hex.to_uppercase()),
        format!("{}\n{}", &hex[..60], &hex[60..]),
    ] {
        assert_eq!(parse_key(&text).unwrap(), KEY);
    }
    for text in ["", &hex[1..], &format!("{hex}0"), &hex.replace('e', "g")] {
        assert!(!parse_key(text).unwrap_err().detail().contains("2b7"));
    }
    assert_eq!(format!("{:?}", codec("scramble=true")), "Codec { format: None, scramble: Whole, .. }");
    assert_refused(Codec::new(&compile("scramble=true").unwrap(), None), "needs its key");
    assert_ne!(fingerprint(&KEY), fingerprint(&[0; 32]));
}

proptest::proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_run_of_decimals_prints_as_each_would_alone(
        first: u64,
        shift in 1..64_u32,
        step in 1..130_u64,
        before in "[a-z]{0,14}",
        after in "[a-z]{0,3}",
    ) {
        let numbers = (0..300).map(|index| (first >> shift) + index * step);
        let mut out = b"kept".to_vec();
        fahao_core::write_decimals(numbers.clone(), &mut out, before.as_bytes(), after.as_bytes());
        let expected: String = numbers.map(|number| format!("{before}{number}{after}")).collect();
        assert_eq!(String::from_utf8(out).unwrap(), format!("kept{expected}"));
    }
}
