use std::borrow::Cow;

use fahao_core::{Error, Result, reason};
use percent_encoding::{percent_decode, percent_decode_str};

use crate::text::{quoted, whole_number};

/// More than any layout can have.
const MAX_FIELDS: usize = 64;

/// A query string. A parameter that is unknown or repeated is an error: a misspelt `key` must not draw
/// from the wrong counter.
#[derive(Clone, Copy)]
pub(super) struct Query<'a>(&'a str);

pub(super) type Values<'a, const N: usize> = [Option<Cow<'a, [u8]>>; N];

/// The `field.NAME=V` parameters.
#[derive(Default)]
pub(super) struct Fields<'a>(Vec<(Cow<'a, str>, u64)>);

impl Fields<'_> {
    #[inline]
    pub fn pairs(&self) -> Vec<(&str, u64)> {
        self.0.iter().map(|(name, value)| (&**name, *value)).collect()
    }
}

impl<'a> Query<'a> {
    pub fn new(query: Option<&'a str>) -> Self {
        Self(query.unwrap_or_default())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// The value of each of `names`.
    pub fn values<const N: usize>(self, names: [&str; N]) -> Result<Values<'a, N>> {
        self.read(names, None)
    }

    pub fn texts<const N: usize>(self, names: [&str; N]) -> Result<[Option<Cow<'a, str>>; N]> {
        Ok(self.values(names)?.map(|value| value.map(lossy)))
    }

    #[inline]
    pub fn values_and_fields<const N: usize>(self, names: [&str; N]) -> Result<(Values<'a, N>, Fields<'a>)> {
        let mut fields = Fields::default();
        Ok((self.read(names, Some(&mut fields))?, fields))
    }

    #[inline]
    fn read<const N: usize>(
        self,
        names: [&str; N],
        mut fields: Option<&mut Fields<'a>>,
    ) -> Result<Values<'a, N>> {
        let mut values = [const { None }; N];
        for pair in self.0.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let (name, value) = (lossy(decode(name)), decode(value));
            match (names.iter().position(|known| *known == name), &mut fields) {
                (Some(index), _) if values[index].is_none() => values[index] = Some(value),
                (Some(_), _) => return Err(Error::invalid(format!("give {} only once", quoted(&*name)))),
                (None, Some(fields)) if name.starts_with("field.") => {
                    if fields.0.len() == MAX_FIELDS {
                        return Err(Error::invalid(reason!(
                            too_many_given_fields,
                            "give at most {limit} fields",
                            limit = MAX_FIELDS
                        )));
                    }
                    let field = match name {
                        Cow::Borrowed(name) => Cow::Borrowed(&name["field.".len()..]),
                        Cow::Owned(name) => Cow::Owned(name["field.".len()..].to_owned()),
                    };
                    fields.0.push((field, whole_number("a field's value", &value)?));
                }
                // Browsers' libraries add this one to defeat caches.
                (None, _) if name == "_" => {}
                (None, fields) => {
                    let known: Vec<_> =
                        names.into_iter().chain(fields.is_some().then_some("field.NAME")).collect();
                    let (name, known) = (quoted(&*name), known.join(", "));
                    return Err(Error::invalid(format!(
                        "unknown parameter {name}: this route takes {known}"
                    )));
                }
            }
        }
        Ok(values)
    }
}

/// A segment of a path, decoded.
#[inline]
pub(super) fn text(segment: &str) -> Cow<'_, str> {
    if segment.contains('%') { percent_decode_str(segment).decode_utf8_lossy() } else { segment.into() }
}

pub(super) fn decode(text: &str) -> Cow<'_, [u8]> {
    if text.contains('+') {
        return percent_decode(text.replace('+', " ").as_bytes()).collect();
    }
    percent_decode(text.as_bytes()).into()
}

fn lossy(bytes: Cow<'_, [u8]>) -> Cow<'_, str> {
    match bytes {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}
