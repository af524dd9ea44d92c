//! IDs as people paste them.

use std::sync::LazyLock;

use crate::words::quoted;
use crate::{Error, Reason, Result, reason};

/// Strips the spaces, line ends, quotes and byte order mark around an ID. No format prints any of them.
pub fn clean_id(text: &str) -> &str {
    let is_invisible = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}')
    };
    let text = text.trim_matches(is_invisible);
    // A spreadsheet keeps digits as text when they are written ="123".
    let text = text.strip_prefix("=\"").unwrap_or(text);
    text.trim_matches(|c| is_invisible(c) || matches!(c, '"' | '\'' | '`' | '“' | '”' | '‘' | '’'))
}

/// An ID without what keyboards, lists and URNs add: full-width forms, a trailing comma, braces and `urn:uuid:`.
///
/// A format may print some of these, so an ID is first read as it is.
pub fn tidy_id(text: &str) -> String {
    let narrow = |c: char| match c {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(c) - 0xfee0) as u8),
        _ => c,
    };
    let text: String = text.chars().map(narrow).collect();
    let text = clean_id(clean_id(&text).trim_end_matches([',', ';', '、']));
    let text = clean_id(text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text));
    let urn = text.split_at_checked(9).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("urn:uuid:"));
    urn.map_or(text, |(_, uuid)| uuid).to_owned()
}

/// Reads `text` as it is, or else tidied.
pub(crate) fn forgiving<T>(text: &str, read: impl Fn(&str) -> Result<T>) -> Result<T> {
    let text = clean_id(text);
    read(text).or_else(|error| match tidy_id(text) {
        tidied if tidied == text => Err(error),
        tidied => read(&tidied),
    })
}

/// Why a long decimal ID looks as if it has been through a floating-point number. About one true ID in a hundred
/// does at most, so this is only a warning.
pub(crate) fn rounding(id: &str) -> Option<&'static Reason> {
    static BY_SPREADSHEET: LazyLock<Reason> = LazyLock::new(|| {
        reason!(
            maybe_rounded_by_spreadsheet,
            "it may have been rounded to 15 digits by a spreadsheet; if so, its low parts are wrong"
        )
    });
    static BY_DOUBLE: LazyLock<Reason> = LazyLock::new(|| {
        reason!(
            maybe_rounded_by_double,
            "it may have been rounded by JavaScript or a JSON parser; if so, its low parts are wrong"
        )
    });
    const SPREADSHEET_DIGITS: usize = 15;
    if id.len() < SPREADSHEET_DIGITS + 2
        || !id.ends_with("00")
        || !id.bytes().all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    if id.trim_start_matches('0').len() < SPREADSHEET_DIGITS + 2 {
        return None;
    }
    if id.trim_matches('0').len() <= SPREADSHEET_DIGITS {
        return Some(&*BY_SPREADSHEET);
    }
    let is_double = id.parse::<f64>().is_ok_and(|double| double.to_string() == id);
    is_double.then_some(&*BY_DOUBLE)
}

/// Reads a pasted decimal ID. A negative one, from a generator that overflowed, gives its 64 bits.
pub fn parse_id(text: &str) -> Result<u64> {
    forgiving(text, read_decimal)
}

fn read_decimal(text: &str) -> Result<u64> {
    let parsed = match text.as_bytes().first() {
        Some(b'-') => text.parse::<i64>().ok().filter(|&id| id < 0).map(i64::cast_unsigned),
        Some(b'0'..=b'9') => text.parse().ok(),
        _ => None,
    };
    if let Some(id) = parsed {
        return Ok(id);
    }
    check_not_rounded(text)?;
    Err(Error::invalid(reason!(
        not_an_integer_id,
        "{text} is not an ID: expected a whole number of at most 64 bits",
        text = quoted(text)
    )))
}

/// Refuses a number in scientific notation, such as `1.72E+18`.
pub(crate) fn check_not_rounded(text: &str) -> Result<()> {
    let is_rounded = text.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        mantissa.replace(',', ".").parse::<f64>().is_ok() && exponent.parse::<u8>().is_ok()
    });
    if is_rounded {
        return Err(Error::invalid(reason!(
            id_rounded,
            "{text} was rounded by a spreadsheet, and its last digits are lost: export it again with the \
             column formatted as text",
            text = quoted(text)
        )));
    }
    Ok(())
}
