//! Redis keys that bear a date, and the keys that their callers will go on to create.

use std::collections::BTreeSet;

use fahao_core::format_time;

const DAY_MS: i64 = 86_400_000;
/// A key counts as in use if its date is this recent. Tomorrow counts too, since the callers' zone is unknown.
const RECENT_DAYS: i64 = 7;

/// The ways to write a date, from the finest. `C` is the century, and each other letter is two digits.
const SPELLINGS: [&str; 12] =
    ["CYMD", "CY-M-D", "CY:M:D", "CY/M/D", "CY_M_D", "CY.M.D", "YMD", "CYM", "CY-M", "CY:M", "CY_M", "CY"];

fn spell(spelling: &str, unix_ms: i64) -> Vec<u8> {
    let date = format_time(unix_ms);
    let parts = [('C', 0), ('Y', 2), ('M', 5), ('D', 8)];
    parts
        .iter()
        .fold(spelling.to_owned(), |text, &(letter, at)| text.replace(letter, &date[at..at + 2]))
        .into()
}

/// For each of `keys` with a recent date in it, the same key under every date up to `days` ahead.
pub(super) fn successors<'a>(
    keys: impl Iterator<Item = &'a [u8]>,
    now_ms: i64,
    days: u32,
) -> impl Iterator<Item = Vec<u8>> {
    let dates = |spelling, from: i64, to: i64| -> BTreeSet<_> {
        (from..=to).map(|day| spell(spelling, now_ms + day * DAY_MS)).collect()
    };
    let recent = SPELLINGS.map(|spelling| dates(spelling, -RECENT_DAYS, 1));
    // Each stem is what stands before and after a date, with that date's spelling.
    let stem = |key: &'a [u8]| {
        let is_digit = |at: usize| key.get(at).is_some_and(u8::is_ascii_digit);
        let starts = || (0..key.len()).filter(|&at| is_digit(at) && !is_digit(at.wrapping_sub(1)));
        recent.iter().enumerate().find_map(|(spelling, dates)| {
            let len = dates.first()?.len();
            let at = starts().find(|&at| {
                !is_digit(at + len) && key.get(at..at + len).is_some_and(|it| dates.contains(it))
            })?;
            // An older day's key also holds a recent month or year.
            let goes_on =
                is_digit(at + len + 1) && !SPELLINGS[spelling].ends_with('D') && is_older_date(&key[at..]);
            Some((!goes_on).then_some((spelling, &key[..at], &key[at + len..])))
        })?
    };
    let stems: BTreeSet<_> = keys.filter_map(stem).collect();
    let coming = SPELLINGS.map(|spelling| dates(spelling, -1, i64::from(days) + 1));
    stems.into_iter().flat_map(move |(spelling, before, after)| {
        coming[spelling].iter().map(|date| [before, date, after].concat()).collect::<Vec<_>>()
    })
}

/// Whether `text` begins with a year, a month and a day, with one mark between them.
fn is_older_date(text: &[u8]) -> bool {
    matches!(text, [_, _, _, _, mark, b'0'..=b'1', b'0'..=b'9', again, b'0'..=b'3', b'0'..=b'9', rest @ ..]
        if mark == again && !rest.first().is_some_and(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    #[test]
    fn recent_dates_in_keys_are_carried_forward() {
        let keys = ["a:20261230", "a:20261229", "b:2026-12:7", "c:2026-12-01", "d:120261230", "e:20261101"];
        let now_ms = fahao_core::parse_time("2026-12-30").unwrap();
        let found: Vec<_> = super::successors(keys.iter().map(|key| key.as_bytes()), now_ms, 1).collect();
        let expected = ["a:20261229", "a:20261230", "a:20261231", "a:20270101", "b:2026-12:7", "b:2027-01:7"];
        assert_eq!(found, expected.map(Vec::from));
    }
}
