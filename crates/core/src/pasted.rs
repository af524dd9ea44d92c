//! IDs as people paste them.

use crate::words::quoted;
use crate::{Error, Result};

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

/// Reads a pasted decimal ID. A negative one, from a generator that overflowed, gives its 64 bits.
pub fn parse_id(text: &str) -> Result<u64> {
    let text = clean_id(text);
    let parsed = match text.as_bytes().first() {
        Some(b'-') => text.parse::<i64>().ok().filter(|&id| id < 0).map(i64::cast_unsigned),
        Some(b'0'..=b'9') => text.parse().ok(),
        _ => None,
    };
    if let Some(id) = parsed {
        return Ok(id);
    }
    check_not_rounded(text)?;
    Err(Error::invalid(format!("{} is not an ID: expected a whole number of at most 64 bits", quoted(text))))
}

/// Refuses a number in scientific notation, such as `1.72E+18`.
pub(crate) fn check_not_rounded(text: &str) -> Result<()> {
    let is_rounded = text.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        mantissa.replace(',', ".").parse::<f64>().is_ok() && exponent.parse::<u8>().is_ok()
    });
    if is_rounded {
        return Err(Error::invalid(format!(
            "{} was rounded by a spreadsheet, and its last digits are lost: \
             export it again with the column formatted as text",
            quoted(text)
        )));
    }
    Ok(())
}
