//! Patterns that send Redis keys to a dense or keyed sequence.

use std::fmt::{self, Write};
use std::str::FromStr;

use crate::words::quoted;
use crate::{Error, Reason, Result, reason};

const MAX_BYTES: usize = 256;

/// Bytes in which `*` stands for any run of bytes. `\xNN` is any byte, and `\*` and `\\` are themselves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyPattern {
    /// What lies between the wildcards. Only the first and the last may be empty.
    pieces: Vec<Vec<u8>>,
}

impl KeyPattern {
    /// Reads a pattern of 1 to 256 bytes.
    pub fn parse(text: &str) -> Result<Self> {
        let refuse =
            |why: Reason| Error::invalid(why).about(format_args!("{} is not a key pattern", quoted(text)));
        let mut pieces = Vec::new();
        let mut piece = Vec::new();
        let mut bytes = text.bytes();
        let mut length = 0;
        while let Some(byte) = bytes.next() {
            match byte {
                b'*' if piece.is_empty() && !pieces.is_empty() => {}
                b'*' => pieces.push(std::mem::take(&mut piece)),
                b'\\' => piece
                    .push(escaped(&mut bytes).ok_or_else(|| {
                        refuse(reason!(pattern_escape, r"the escapes are \xNN, \* and \\"))
                    })?),
                _ => piece.push(byte),
            }
            length += 1;
            if length > MAX_BYTES {
                return Err(refuse(reason!(
                    pattern_too_long,
                    "the limit is {limit} bytes",
                    limit = MAX_BYTES
                )));
            }
        }
        if length == 0 {
            return Err(refuse(reason!(pattern_empty, "write one such as \"order:*\"")));
        }
        pieces.push(piece);
        Ok(Self { pieces })
    }

    /// Whether the whole of `key` matches.
    pub fn matches(&self, key: &[u8]) -> bool {
        let [first, middle @ .., last] = self.pieces.as_slice() else {
            return self.pieces[0] == key;
        };
        let inside = key.strip_prefix(first.as_slice()).and_then(|rest| rest.strip_suffix(last.as_slice()));
        // The earliest place for each piece leaves the most room for the others.
        let after = |rest, piece: &Vec<u8>| {
            Some(&<[u8]>::as_ref(rest)[memchr::memmem::find(rest, piece)? + piece.len()..])
        };
        inside.and_then(|inside| middle.iter().try_fold(inside, after)).is_some()
    }

    /// Whether some key matches both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self.pieces.as_slice(), other.pieces.as_slice()) {
            // Each one's wildcards can take in the other's middle, so only the ends can disagree.
            ([a_first, .., a_last], [b_first, .., b_last]) => {
                (a_first.starts_with(b_first) || b_first.starts_with(a_first))
                    && (a_last.ends_with(b_last) || b_last.ends_with(a_last))
            }
            ([key], _) => other.matches(key),
            _ => self.matches(&other.pieces[0]),
        }
    }
}

fn escaped(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    match bytes.next()? {
        byte @ (b'*' | b'\\') => Some(byte),
        b'x' => {
            let mut hex = || char::from(bytes.next()?).to_digit(16);
            Some((hex()? * 16 + hex()?) as u8)
        }
        _ => None,
    }
}

impl FromStr for KeyPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for KeyPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, piece) in self.pieces.iter().enumerate() {
            if index > 0 {
                f.write_char('*')?;
            }
            for chunk in piece.utf8_chunks() {
                for c in chunk.valid().chars() {
                    match c {
                        '*' | '\\' => write!(f, "\\{c}")?,
                        _ if c.is_ascii_graphic() || c.is_alphanumeric() => f.write_char(c)?,
                        _ => c
                            .encode_utf8(&mut [0; 4])
                            .bytes()
                            .try_for_each(|byte| write!(f, "\\x{byte:02x}"))?,
                    }
                }
                chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
            }
        }
        Ok(())
    }
}
