//! UUIDs and ULIDs as text.

use crate::format::digits::{Alphabet, CROCKFORD};
use crate::words::quoted;
use crate::{Decoded, Error, Result, clean_id};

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

/// What a pasted UUID means: its version, and the time of a version 7.
pub fn decode_uuid(text: &str) -> Result<Decoded> {
    let text = clean_id(text);
    let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).as_bytes();
    let hyphenated = bare.len() == 36 && HYPHENS.iter().all(|&place| bare[place] == b'-');
    let mut digits = bare.iter().enumerate().filter(|(place, _)| !(hyphenated && HYPHENS.contains(place)));
    let digit =
        |uuid: u128, (_, &byte): (usize, &u8)| Some(uuid << 4 | u128::from(char::from(byte).to_digit(16)?));
    let uuid = (hyphenated || bare.len() == 32).then(|| digits.try_fold(0, digit)).flatten();
    uuid.map(Decoded::uuid).ok_or_else(|| {
        Error::invalid(format!(
            "{} is not a UUID: expected 32 hex digits, in groups of 8-4-4-4-12",
            quoted(text)
        ))
    })
}

/// What a pasted ULID means: its time.
pub fn decode_ulid(text: &str) -> Result<Decoded> {
    let text = clean_id(text);
    let refuse = |why: &str| Error::invalid(format!("{} is not a ULID: {why}", quoted(text)));
    let digit = |ulid: u128, byte: u8| {
        Some(ulid << 5 | u128::from(Alphabet::Base32.value(byte.to_ascii_uppercase())?))
    };
    let ulid = (text.len() == 26).then(|| text.bytes().try_fold(0, digit)).flatten();
    let ulid = ulid.ok_or_else(|| refuse("expected 26 digits and letters, without I, L, O or U"))?;
    if text.as_bytes()[0] > b'7' {
        return Err(refuse("it overflows 128 bits, since its first character is above 7"));
    }
    Ok(Decoded::ulid(ulid))
}
