use fahao_core::{decode_by_shape, decode_ulid, decode_uuid, parse_id, write_ulid, write_uuid};
use proptest::prelude::*;

use crate::{assert_refused, codec, seeded};

#[test]
fn both_json_writers_print_the_documented_shape() {
    let cases = [
        (
            "",
            "1724551114647752803",
            r#""unix_ms":1700000000999,"time":"2023-11-14T22:13:20.999Z","fields":{"datacenter":10,"worker":21,"sequence":99}"#,
        ),
        (
            "layout='time:1 seq:1 wide:60', epoch=0",
            "1152921504606846975",
            r#""unix_ms":0,"time":"1970-01-01T00:00:00.000Z","fields":{"seq":0,"wide":"1152921504606846975"}"#,
        ),
        ("kind='sequence'", "42", r#""n":"42""#),
        (
            "kind='sequence', reset='daily', format='{date:%y%m%d}{n:4}'",
            "2612250042",
            r#""n":"42","period":"2026-12-25""#,
        ),
        // The example of RFC 9562.
        (
            "kind='uuid'",
            "017f22e2-79b0-7cc3-98c4-dc0c0c07398f",
            r#""unix_ms":1645557742000,"time":"2022-02-22T19:22:22.000Z","fields":{"version":7}"#,
        ),
        ("kind='uuid', version=4", "919108f7-52d1-4320-9bac-f847db4148a8", r#""fields":{"version":4}"#),
        (
            "kind='ulid'",
            "01ARYZ6S41TSV4RRFFQ69G5FAV",
            r#""unix_ms":1469918176385,"time":"2016-07-30T22:36:16.385Z""#,
        ),
    ];
    for (keys, id, rest) in cases {
        let (decoded, expected) = (codec(keys).decode(id).unwrap(), format!(r#"{{"id":"{id}",{rest}}}"#));
        let mut fast = Vec::new();
        decoded.write_json(&mut fast);
        assert_eq!(String::from_utf8(fast).unwrap(), expected);
        assert_eq!(serde_json::to_string(&decoded).unwrap(), expected);
    }
}

#[test]
fn people_get_a_line_for_each_part() {
    let expected = "id        16777216\nunix_ms   1735689600010\ntime      2025-01-01T00:00:00.010Z\n\
                    ticks     1\nsequence  0\nmachine   0";
    assert_eq!(codec("layout='sonyflake-v2'").decode("16777216").unwrap().to_string(), expected);
}

#[test]
fn pasted_ids_read_like_clean_ones() {
    for text in ["42", " 42\r\n", "\u{feff}\"42\"", "'42", "=\"42\"", "“42”", "\u{a0}42\u{200b}", "`42`"]
    {
        assert_eq!(parse_id(text), Ok(42), "{text:?}");
    }
    assert_eq!(parse_id("-1"), Ok(u64::MAX));
    for text in ["", "4 2", "+42", "42.0", "18446744073709551616", "-9223372036854775809"] {
        assert_refused(parse_id(text), "is not an ID");
    }
    for text in ["1.72E+18", "1,72e18", "-1.7E+18", "2E+18"] {
        assert_refused(parse_id(text), "spreadsheet");
        assert_refused(codec("kind='sequence', format='{n:18}{luhn}'").decode(text), "spreadsheet");
    }
}

#[test]
fn malformed_uuids_and_ulids_are_refused() {
    assert_refused(decode_ulid("80000000000000000000000000"), "overflows");
    assert_refused(decode_ulid("01ARYZ6S41TSV4RRFFQ69G5FAU"), "not a ULID");
    assert_refused(decode_uuid("017f22e2-79b0-7cc3-98c4d-c0c0c07398f"), "not a UUID");
    assert_refused(decode_uuid("+17f22e279b07cc398c4dc0c0c07398f"), "not a UUID");
}

#[test]
fn what_people_do_to_ids_is_forgiven() {
    const UUID: &str = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";
    let cases = [
        ("", "１７２４５５１１１４６４７７５２８０３，", "1724551114647752803"),
        ("kind='sequence'", "\"42\",", "42"),
        ("kind='sequence', format='{n:base32:6}'", "oi6-jLO", "016J10"),
        ("kind='sequence', format='第１号{n},'", "第１号7,", "第１号7,"),
        ("kind='sequence', order='dense', format='{key}/{n:base32}'", "Acme/o-", "Acme/0"),
        ("kind='uuid'", &format!("URN:uuid:{UUID}"), UUID),
        ("kind='uuid'", &format!("{{{UUID}}},"), UUID),
        ("kind='ulid'", "o1aryz6s4l-tsv4rrffq69g5fav", "01ARYZ6S41TSV4RRFFQ69G5FAV"),
    ];
    for (keys, pasted, id) in cases {
        assert_eq!(codec(keys).decode(pasted).unwrap().id(), id);
    }
}

#[test]
fn an_id_that_looks_rounded_gets_a_warning() {
    let warning = |id| codec("").decode(id).unwrap().warning().unwrap_or_default();
    assert!(warning("1724551114647750000").contains("spreadsheet"));
    assert!(warning("1724551114647752700").contains("JavaScript"));
    assert_eq!(["1724551114647752803", "1724551114647752800", "4194304000"].map(warning), [""; 3]);
}

#[test]
fn other_ids_give_their_time() {
    let cases = [
        // The examples of RFC 9562, and of each specification.
        ("C232AB00-9414-11EC-B3C8-9F6BDECED846", 1_645_557_742_000),
        ("urn:uuid:1EC9414C-232A-6B00-B3C8-9F6BDECED846", 1_645_557_742_000),
        ("prefix_01h455vb4pex5vsknk084sn02q", 0x0189_0a5d_ac96),
        ("ObjectId(\"507f1f77bcf86cd799439011\")", 1_350_508_407_000),
        ("0ujtsYcgvSTl8PAuAdqWYSMnLOv", 1_507_608_047_000),
    ];
    for (id, unix_ms) in cases {
        assert_eq!(decode_by_shape(id).unwrap().unwrap().unix_ms(), Some(unix_ms), "{id}");
    }
    assert!(decode_by_shape("1724551114647752803").is_none());
}

#[test]
fn a_prefix_makes_a_type_id() {
    let (codec, mut id) = (codec("kind='uuid', prefix='user'"), Vec::new());
    codec.write_wide(0x01890a5d_ac96_774b_bcce_b302099a8057, &mut id);
    assert_eq!(id, b"user_01h455vb4pex5vsknk084sn02q");
    assert_eq!(codec.decode("user_01h455vb4pex5vsknk084sn02q").unwrap().field("version"), Some(7));
    assert_refused(codec.decode("post_01h455vb4pex5vsknk084sn02q"), "whose prefix is");
    for keys in ["prefix='user_'", "prefix='User'", "prefix='a1'", "prefix='user', version=4"] {
        assert_refused(crate::compile(&format!("kind='uuid', {keys}")), "TypeID");
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn uuids_and_ulids_round_trip_in_either_case(bits: u128) {
        let (mut uuid, mut ulid) = (Vec::new(), Vec::new());
        write_uuid(bits, &mut uuid);
        write_ulid(bits, &mut ulid);
        let (uuid, ulid) = (String::from_utf8(uuid).unwrap(), String::from_utf8(ulid).unwrap());
        prop_assert_eq!(uuid.replace('-', ""), format!("{bits:032x}"));
        prop_assert_eq!(decode_uuid(&format!("{bits:032X}")).unwrap().id(), uuid);
        prop_assert_eq!(decode_ulid(&ulid.to_lowercase()).unwrap().id(), ulid);
    }
}
