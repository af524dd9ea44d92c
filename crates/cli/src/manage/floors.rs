//! A file of keys and floors, as people type it and spreadsheets save it. A guess would raise the wrong counter
//! and leave the right one to repeat its numbers, so a line that can be read two ways is refused.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fahao::MAX_KEY_BYTES;
use fahao_core::{MAX_ID, clean_id, parse_id};

use crate::input::{Lines, name_of};

const FORM: &str =
    "expected a key and a number, as in acme,4711 or \"acme, inc\",4711, and no title or heading";

/// A spreadsheet that saves with one of these leaves the later ones inside its cells, unquoted.
const SEPARATORS: [char; 3] = ['\t', ';', ','];

/// How many digits of a number a spreadsheet keeps.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `acme,4711`
    Cells,
    /// `acme 4711`
    Words,
    /// `acme 4,711`: the key `acme 4`, or a number with its thousands marked.
    Either,
}

/// The highest floor of each key, none above `last`. The whole file is read first, so a mistake changes nothing.
pub fn read(path: &Path, last: u64) -> Result<BTreeMap<String, u64>> {
    let (mut lines, mut floors, file) = (Lines::open(path)?, BTreeMap::new(), name_of(path));
    // For each form, its first line and how many lines have it.
    let mut forms = [None::<(u64, u64)>; 3];
    while let Some(line) = lines.next()? {
        if line.text.split(SEPARATORS).all(|cell| clean_id(cell).is_empty()) {
            continue;
        }
        let (key, above, form) = parse(line.text).map_err(|error| line.error(format!("{error:#}")))?;
        if above > last {
            return Err(line.error(format!("{above} is past the generator's limit of {last}")));
        }
        forms[form as usize].get_or_insert((line.number, 0)).1 += 1;
        floors.entry(key).and_modify(|floor| *floor = above.max(*floor)).or_insert(above);
    }
    match forms {
        [None, None, None] => bail!("{file} has no keys"),
        [None, _, Some((line, _))] | [_, Some(_), Some((line, _))] => bail!(
            "{file}, line {line}: {FORM}; put a key with a space in quotes, and write numbers without separators"
        ),
        // Above a table or stray in it, `Counters 2026` is a title or a key that lacks its number.
        [Some(cells), Some(words), _] if words.0 < cells.0 || words.1 <= cells.1 => {
            bail!("{file}, line {}: {FORM}; this line lacks the separator that others have", words.0)
        }
        _ => Ok(floors),
    }
}

fn parse(line: &str) -> Result<(String, u64, Form)> {
    let line = line.trim_start_matches(' ');
    let (quoted, rest) = take_quoted(line)?.map_or((None, line), |(key, rest)| (Some(key), rest));
    // A separator inside a quoted number is none, and nor is a tab that is only trailing space.
    let outside = rest.split('"').next().unwrap_or_default();
    let is_used = |separator: &char| outside.contains(*separator) && rest.trim_end().contains(*separator);
    let separator = SEPARATORS.into_iter().find(is_used);
    let (bare, number) = match separator {
        Some(separator) => rest.split_once(separator),
        None if rest.contains('\t') => None,
        None => rest.split_once(' '),
    }
    .context(FORM)?;
    // A spreadsheet pads short rows with separators.
    let (bare, number) =
        (bare.trim(), clean_id(number.trim_end_matches(|c| SEPARATORS.contains(&c) || c == ' ')));
    let above = floor(number)?;

    let is_group =
        |digits: &str| (1..=3).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    let form = match (separator, bare.rsplit_once(' ')) {
        (None, _) => Form::Words,
        (Some(','), Some((_, digits))) if is_group(digits) && number.len() == 3 => Form::Either,
        _ => Form::Cells,
    };
    let key = match quoted {
        // Saving a cell that holds ="007" quotes it once more.
        Some(key) if bare.is_empty() => {
            key.strip_prefix("=\"").and_then(|it| it.strip_suffix('"')).unwrap_or(&key).into()
        }
        None if clean_id(bare) == bare && !bare.contains(char::is_control) => String::from(bare),
        _ => bail!(
            "{FORM}; put a key that has quotes or invisible characters of its own in straight double quotes"
        ),
    };
    ensure!(!key.is_empty(), "{FORM}; the first cell is empty");
    ensure!(key.len() <= MAX_KEY_BYTES, "a key is 1 to {MAX_KEY_BYTES} bytes");
    if key.contains("E+") && key.replace(',', ".").parse::<f64>().is_ok() {
        bail!(
            "the key {key:?} was rounded by a spreadsheet: export it again with the column formatted as text"
        );
    }
    Ok((key, above, form))
}

/// A first cell written `"so"`, or `="so"` to keep it text, and the rest of the line.
fn take_quoted(line: &str) -> Result<Option<(String, &str)>> {
    let Some(quoted) = line.strip_prefix("=\"").or(line.strip_prefix('"')) else { return Ok(None) };
    // Inside quotes, a quote is written twice.
    let end = quoted.replace("\"\"", "..").find('"').context(FORM)?;
    Ok(Some((quoted[..end].replace("\"\"", "\""), &quoted[end + 1..])))
}

fn floor(text: &str) -> Result<u64> {
    match parse_id(text) {
        Ok(above @ ..=MAX_ID) if looks_rounded(above) => {
            bail!(
                "{above} may have been rounded down by a spreadsheet: export the column as text, or if it is \
                 exact, use --above"
            )
        }
        Ok(above @ ..=MAX_ID) => Ok(above),
        Err(rounded) if text.contains("E+") => bail!(rounded),
        _ if text.is_empty() => bail!("{FORM}; the number is missing"),
        _ => {
            bail!("{FORM}; {:?} is not a whole number in plain digits", &text[..text.floor_char_boundary(40)])
        }
    }
}

/// Whether it has only zeros after the digits that a spreadsheet keeps, and is no round number that somebody chose.
fn looks_rounded(number: u64) -> bool {
    let digits = number.to_string();
    digits.len() > EXACT_DIGITS && (10..=EXACT_DIGITS).contains(&digits.trim_end_matches('0').len())
}
