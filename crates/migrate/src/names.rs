//! Names for other systems' tags, which may hold any character.

use std::borrow::Cow;
use std::fmt::Write;

/// Begins every mapped name. A tag that begins with it is mapped too, which keeps the rule one-to-one.
const MARK: &str = "tag:";
const MAX_NAME_CHARS: usize = 128;

/// The generator that stands for a tag.
///
/// A tag that is a valid name is its own. Any other becomes `tag:` and the tag, with each UTF-16 unit but
/// letters, digits, `.` and `-` written as `_XXXX`. A result that is too long ends in a digest of the whole.
#[inline]
pub fn generator_name(tag: &str) -> Cow<'_, str> {
    if !tag.starts_with(MARK) && fahao_core::check_name(tag).is_ok() {
        return tag.into();
    }
    let mut name = String::from(MARK);
    for unit in tag.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() || b".-".contains(&byte) => name.push(byte.into()),
            _ => _ = write!(name, "_{unit:04X}"),
        }
    }
    shortened(name, MAX_NAME_CHARS).into()
}

/// `text` if it fits in `most` characters; otherwise its beginning, `:` and its 64-bit FNV-1a digest.
pub(crate) fn shortened(text: String, most: usize) -> String {
    if text.chars().count() <= most {
        return text;
    }
    let step = |digest: u64, byte: u8| (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let ending = format!(":{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step));
    text.chars().take(most - ending.len()).chain(ending.chars()).collect()
}
