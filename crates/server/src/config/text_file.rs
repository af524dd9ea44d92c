use std::fs::File;
use std::io::Read;
use std::path::Path;

use fahao_core::{Error, Result};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A text file as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let failed = |why: &str| Error::invalid(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| failed(&error.to_string()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(failed("it is over 16 MiB"));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>()).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.ok_or_else(|| failed("it is not UTF-8 text; save it as UTF-8"))
}
