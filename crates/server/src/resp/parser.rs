//! Reads one command: an array of bulk strings, or an inline line. It never recurses, and allocates
//! nothing for a length that it has only been promised.

use std::ops::Range;

/// The most arguments that a command may have, counting its name.
pub const MAX_ARGUMENTS: usize = 1024;

/// The longest inline command.
pub const MAX_INLINE_BYTES: usize = 8 << 10;

/// The most digits in a length.
const MAX_DIGITS: usize = 10;

/// Why the input is no command. Except for `Incomplete`, the connection cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// More bytes are needed.
    Incomplete,
    /// It is over a limit.
    TooLarge,
    /// It breaks the protocol, as described.
    Malformed(&'static str),
}

/// Reads the command at the start of `input`, if it takes at most `max_bytes`. Returns its length, and
/// leaves in `arguments` where each argument lies. A blank line has no arguments.
#[inline]
pub fn parse(input: &[u8], max_bytes: usize, arguments: &mut Vec<Range<usize>>) -> Result<usize, Stop> {
    arguments.clear();
    let is_array = input.first() == Some(&b'*');
    let max_bytes = if is_array { max_bytes } else { max_bytes.min(MAX_INLINE_BYTES) };
    let window = &input[..input.len().min(max_bytes)];
    match if is_array { array(window, max_bytes, arguments) } else { inline(window, arguments) } {
        Err(Stop::Incomplete) if window.len() == max_bytes => Err(Stop::TooLarge),
        outcome => outcome,
    }
}

/// The key and the length of an `INCR` at the start of `input`, if it is whole and spelt as clients spell it. This is
/// several times quicker than [`parse`], and finds nothing that `parse` would read otherwise.
#[inline]
pub fn incr(input: &[u8]) -> Option<(&[u8], usize)> {
    let (head, rest) = input.split_first_chunk()?;
    if head != b"*2\r\n$4\r\nINCR\r\n$" && head != b"*2\r\n$4\r\nincr\r\n$" {
        return None;
    }
    let (len, rest) = match *rest {
        [ones @ b'0'..=b'9', b'\r', b'\n', ref rest @ ..] => (ones - b'0', rest),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ref rest @ ..] => {
            (10 * (tens - b'0') + (ones - b'0'), rest)
        }
        _ => return None,
    };
    let (key, rest) = rest.split_at_checked(len.into())?;
    Some((key, input.len() - rest.strip_prefix(b"\r\n")?.len()))
}

#[inline]
fn array(input: &[u8], max_bytes: usize, arguments: &mut Vec<Range<usize>>) -> Result<usize, Stop> {
    let (count, mut at) = length(input, 0, b'*')?;
    if count > MAX_ARGUMENTS as u64 {
        return Err(Stop::TooLarge);
    }
    for _ in 0..count {
        let (len, start) = length(input, at, b'$')?;
        if start as u64 + len + 2 > max_bytes as u64 {
            return Err(Stop::TooLarge);
        }
        let end = start + len as usize;
        at = line_end(input, end)?;
        arguments.push(start..end);
    }
    Ok(at)
}

/// Reads a line such as `$5`: the number, and where the next line begins.
#[inline]
fn length(input: &[u8], at: usize, marker: u8) -> Result<(u64, usize), Stop> {
    if *input.get(at).ok_or(Stop::Incomplete)? != marker {
        return Err(Stop::Malformed("a command's arguments must be bulk strings"));
    }
    let (mut number, mut digits) = (0, 0);
    loop {
        match *input.get(at + 1 + digits).ok_or(Stop::Incomplete)? {
            digit @ b'0'..=b'9' if digits < MAX_DIGITS => number = number * 10 + u64::from(digit - b'0'),
            b'\r' if digits > 0 => return Ok((number, line_end(input, at + 1 + digits)?)),
            _ => return Err(Stop::Malformed("a length must be a whole number of at most ten digits")),
        }
        digits += 1;
    }
}

#[inline]
fn line_end(input: &[u8], at: usize) -> Result<usize, Stop> {
    match input.get(at..at + 2).ok_or(Stop::Incomplete)? {
        b"\r\n" => Ok(at + 2),
        _ => Err(Stop::Malformed("expected CRLF")),
    }
}

fn inline(input: &[u8], arguments: &mut Vec<Range<usize>>) -> Result<usize, Stop> {
    // A page can make a browser open TLS to this port, and chooses some bytes of the handshake.
    let is_stop = |&byte: &u8| byte.is_ascii_control() && byte != b'\t' && byte != b'\r';
    let end = input.iter().position(is_stop).ok_or(Stop::Incomplete)?;
    if input[end] != b'\n' {
        return Err(Stop::Malformed("an inline command must be text, and this port has no TLS"));
    }
    let line = input[..end].trim_ascii_end();
    // It can also send HTTP here, with commands for a body.
    let starts_with =
        |text: &[u8]| line.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
    if line.windows(6).any(|part| part == b" HTTP/") || starts_with(b"POST ") || starts_with(b"Host:") {
        return Err(Stop::Malformed("this port speaks the Redis protocol, not HTTP"));
    }
    let mut at = 0;
    while let Some(&first) = line.get(at) {
        let rest = &line[at..];
        if first.is_ascii_whitespace() {
            at += 1;
        } else if first == b'"' || first == b'\'' {
            let len = rest[1..].iter().position(|&byte| byte == first || byte == b'\\');
            let closed = |&len: &usize| {
                rest[len + 1] == first && rest.get(len + 2).is_none_or(u8::is_ascii_whitespace)
            };
            let len = len
                .filter(closed)
                .ok_or(Stop::Malformed("inline quotes must be balanced and hold no escape"))?;
            arguments.push(at + 1..at + 1 + len);
            at += len + 2;
        } else {
            let len = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
            arguments.push(at..at + len);
            at += len;
        }
    }
    if arguments.len() > MAX_ARGUMENTS { Err(Stop::TooLarge) } else { Ok(end + 1) }
}
