//! libpq's `host=db dbname=ids password='a b'`.

use super::{Parts, escape};
use crate::{Error, Result};

fn is_keyword(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn is_form_of(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| is_keyword(name.trim()))
}

pub fn parse(mut text: &str) -> Result<Parts> {
    let malformed =
        || Error::invalid("write each setting as KEYWORD=VALUE, with 'quotes' round a value that has spaces");
    let mut options = Vec::new();
    while !text.is_empty() {
        let (name, rest) =
            text.split_once('=').filter(|(name, _)| is_keyword(name.trim())).ok_or_else(malformed)?;
        let rest = rest.trim_start();
        let is_quoted = rest.starts_with('\'');
        let (mut chars, mut value) = (rest[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match chars.next() {
                Some('\\') => value.extend(chars.next()),
                Some('\'') if is_quoted => break,
                None if is_quoted => return Err(malformed()),
                Some(char) if is_quoted || !char.is_whitespace() => value.push(char),
                _ => break,
            }
        }
        options.push((name.trim().into(), escape(&value)));
        text = chars.as_str().trim_start();
    }
    Ok(Parts { scheme: "postgres".into(), options, ..Parts::default() })
}
