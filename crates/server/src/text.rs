//! Callers' text: reading numbers from it, and quoting it back.

use fahao_core::reason;
use fahao_engine::MAX_COUNT;

/// A caller's text, cut short and escaped, for use in a message.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(128)]);
    format!("`{}{}`", shown.escape_debug(), if text.len() > 128 { "…" } else { "" })
}

/// A whole number written in decimal digits alone.
pub(crate) fn whole_number(what: &str, text: &[u8]) -> fahao_core::Result<u64> {
    let digit =
        |sum: u64, &byte: &u8| sum.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into());
    text.iter().try_fold(0, digit).filter(|_| !text.is_empty()).ok_or_else(|| {
        fahao_core::Error::invalid(reason!(
            not_a_whole_number,
            "{what} must be a whole number below 2^64, not {text}",
            text = quoted(text)
        ))
    })
}

/// How many IDs a call asks for.
pub(crate) fn id_count(what: &str, text: &[u8]) -> fahao_core::Result<u32> {
    match whole_number(what, text).map(u32::try_from) {
        Ok(Ok(count @ 1..=MAX_COUNT)) => Ok(count),
        _ => Err(fahao_core::Error::invalid(reason!(
            bad_count,
            "{what} must be from 1 to {limit}, not {text}",
            limit = MAX_COUNT,
            text = quoted(text)
        ))),
    }
}
