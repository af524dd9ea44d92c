//! UUIDs, TypeIDs and ULIDs as text, and the times inside other IDs of their sort.

use crate::format::digits::{Alphabet, CROCKFORD, crockford};
use crate::pasted::forgiving;
use crate::words::quoted;
use crate::{Decoded, Error, Result, reason};

const HYPHENS: [usize; 4] = [8, 13, 18, 23];

/// Appends a UUID in lower case, with hyphens.
#[inline]
pub fn write_uuid(uuid: u128, out: &mut Vec<u8>) {
    const PLACES: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let mut text = [b'-'; 36];
    for (byte, place) in uuid.to_be_bytes().into_iter().zip(PLACES) {
        text[place] = HEX[usize::from(byte >> 4)];
        text[place + 1] = HEX[usize::from(byte & 15)];
    }
    out.extend_from_slice(&text);
}

/// Appends a ULID in upper case.
#[inline]
pub fn write_ulid(ulid: u128, out: &mut Vec<u8>) {
    let text: [u8; 26] = std::array::from_fn(|index| CROCKFORD[(ulid >> (125 - 5 * index)) as usize & 31]);
    out.extend_from_slice(&text);
}

/// Appends a TypeID: the prefix, an underscore unless that is empty, and the UUID in lower-case base32.
pub(crate) fn write_type_id(prefix: &str, uuid: u128, out: &mut Vec<u8>) {
    out.extend_from_slice(prefix.as_bytes());
    out.extend((!prefix.is_empty()).then_some(b'_'));
    let start = out.len();
    write_ulid(uuid, out);
    out[start..].make_ascii_lowercase();
}

pub(crate) fn check_prefix(prefix: &str, is_version_7: bool) -> Result<()> {
    if !is_version_7 {
        return Err(Error::invalid(reason!(
            prefix_needs_version_7,
            [version],
            "a TypeID is a UUID of version 7: remove `version`"
        )));
    }
    let is_word = prefix.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if !is_word || prefix.len() > 63 || prefix.starts_with('_') || prefix.ends_with('_') {
        return Err(Error::invalid(reason!(
            bad_prefix,
            "{text} is not a TypeID's prefix: use up to 63 of a to z, with _ only between them, such as \
             \"user\"",
            text = quoted(prefix)
        )));
    }
    Ok(())
}

/// What a pasted UUID means: its version, and the time of a version 1, 6 or 7.
pub fn decode_uuid(text: &str) -> Result<Decoded> {
    forgiving(text, read_uuid)
}

fn read_uuid(text: &str) -> Result<Decoded> {
    let bare = text.as_bytes();
    let hyphenated = bare.len() == 36 && HYPHENS.iter().all(|&place| bare[place] == b'-');
    let mut digits = bare.iter().enumerate().filter(|(place, _)| !(hyphenated && HYPHENS.contains(place)));
    let digit =
        |uuid: u128, (_, &byte): (usize, &u8)| Some(uuid << 4 | u128::from(char::from(byte).to_digit(16)?));
    let uuid = (hyphenated || bare.len() == 32).then(|| digits.try_fold(0, digit)).flatten();
    uuid.map(Decoded::uuid).ok_or_else(|| {
        Error::invalid(reason!(
            not_a_uuid,
            "{text} is not a UUID: expected 32 hex digits, in groups of 8-4-4-4-12",
            text = quoted(text)
        ))
    })
}

/// What a pasted ULID means: its time.
pub fn decode_ulid(text: &str) -> Result<Decoded> {
    forgiving(text, |text| read_base32(text, "ULID").map(Decoded::ulid))
}

/// What a pasted TypeID means: the version and time of its UUID.
pub fn decode_type_id(text: &str) -> Result<Decoded> {
    forgiving(text, |text| {
        let (prefix, suffix) = text.rsplit_once('_').unwrap_or(("", text));
        let (prefix, uuid, mut id) =
            (prefix.to_ascii_lowercase(), read_base32(suffix, "TypeID")?, Vec::new());
        check_prefix(&prefix, true)?;
        write_type_id(&prefix, uuid, &mut id);
        Ok(Decoded::uuid(uuid).spelled(String::from_utf8_lossy(&id).into_owned()))
    })
}

fn read_base32(text: &str, what: &str) -> Result<u128> {
    let symbols = || crockford(text.as_bytes());
    let digit = |bits: u128, byte: u8| Some(bits << 5 | u128::from(Alphabet::Base32.value(byte)?));
    let bits = (symbols().count() == 26).then(|| symbols().try_fold(0, digit)).flatten();
    let bits = bits.ok_or_else(|| {
        Error::invalid(reason!(
            not_base32,
            "{text} is not a {what}: expected 26 digits and letters, without U",
            text = quoted(text),
            what
        ))
    })?;
    if symbols().next() > Some(b'7') {
        return Err(Error::invalid(reason!(
            base32_overflows,
            "{text} is not a {what}: it overflows 128 bits, since its first character is above 7",
            text = quoted(text),
            what
        )));
    }
    Ok(bits)
}

/// The time of a pasted MongoDB ObjectId.
pub fn decode_object_id(text: &str) -> Result<Decoded> {
    forgiving(text, |text| {
        let call = text.strip_prefix("ObjectId(").and_then(|rest| rest.strip_suffix(')'));
        let hex = Some(call.map_or(text, crate::clean_id));
        let hex = hex.filter(|hex| hex.len() == 24 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let read = |hex: &str| Some((hex.to_ascii_lowercase(), i64::from_str_radix(&hex[..8], 16).ok()?));
        let (id, seconds) = hex.and_then(read).ok_or_else(|| {
            Error::invalid(format!("{} is not an ObjectId: expected 24 hex digits", quoted(text)))
        })?;
        Ok(Decoded::timed(id, seconds * 1000))
    })
}

/// The time of a pasted KSUID.
pub fn decode_ksuid(text: &str) -> Result<Decoded> {
    const EPOCH_S: i64 = 1_400_000_000;
    // 160 bits, as five words from low to high. The highest is the time.
    let digit = |mut words: [u32; 5], byte: u8| {
        let mut carry = u64::from(Alphabet::Base62.value(byte)?);
        for word in &mut words {
            carry += u64::from(*word) * 62;
            (*word, carry) = (carry as u32, carry >> 32);
        }
        (carry == 0).then_some(words)
    };
    forgiving(text, |text| {
        let words = (text.len() == 27).then(|| text.bytes().try_fold([0; 5], digit)).flatten();
        words.map(|[.., time]| Decoded::timed(text.into(), (EPOCH_S + i64::from(time)) * 1000)).ok_or_else(
            || {
                Error::invalid(format!(
                    "{} is not a KSUID: expected 160 bits as 27 digits and letters",
                    quoted(text)
                ))
            },
        )
    })
}

/// What a pasted ID means, if its shape alone says so: a UUID, ULID, TypeID, ObjectId or KSUID.
///
/// `None` if it has none of their shapes. Digits alone are more likely a long serial than the last two.
pub fn decode_by_shape(text: &str) -> Option<Result<Decoded>> {
    let text = crate::tidy_id(text);
    let decode = match text.bytes().filter(|&byte| byte != b'-').count() {
        _ if text.rsplit_once('_').is_some_and(|(_, suffix)| suffix.len() == 26) => decode_type_id,
        _ if text.starts_with("ObjectId(") => decode_object_id,
        26 => decode_ulid,
        30..=38 => decode_uuid,
        _ if text.bytes().all(|byte| byte.is_ascii_digit()) => return None,
        24 => decode_object_id,
        27 => decode_ksuid,
        _ => return None,
    };
    Some(decode(&text))
}
