//! What an ID means.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::format::digits::write_decimal;
use crate::pasted::rounding;
use crate::time::write_time;
use crate::{Layout, MAX_JS_INTEGER, Reason, format_time, write_ulid, write_uuid};

/// An ID taken apart. It serializes as the HTTP API prints it, and `Display` gives a line for each part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    id: Spelling,
    meaning: Meaning,
}

/// Kept as a number where it can be, so that decoding in bulk does not allocate.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Spelling {
    Unsigned(u64),
    Signed(i64),
    Uuid(u128),
    Ulid(u128),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Meaning {
    Snowflake { layout: Layout, raw: u64 },
    Sequence { n: u64, period: Option<String>, key: Option<String> },
    Random { unix_ms: Option<i64>, version: Option<u64> },
}

impl Decoded {
    pub(crate) fn snowflake(layout: &Layout, raw: u64) -> Self {
        Self { id: Spelling::Unsigned(raw), meaning: Meaning::Snowflake { layout: layout.clone(), raw } }
    }

    pub(crate) fn sequence(id: String, n: u64, period: Option<String>, key: Option<String>) -> Self {
        Self { id: Spelling::Text(id), meaning: Meaning::Sequence { n, period, key } }
    }

    pub(crate) fn uuid(uuid: u128) -> Self {
        let version = (uuid >> 76) as u64 & 15;
        // Versions 1 and 6 count 100 ns from 15 October 1582, with the parts in opposite orders.
        let gregorian = |ticks: u128| ticks as i64 / 10_000 - 12_219_292_800_000;
        let (first, second, third) = (uuid >> 96, uuid >> 80 & 0xffff, uuid >> 64 & 0xfff);
        let unix_ms = match version {
            1 => Some(gregorian(third << 48 | second << 32 | first)),
            6 => Some(gregorian(first << 28 | second << 12 | third)),
            7 => Some((uuid >> 80) as i64),
            _ => None,
        };
        Self { id: Spelling::Uuid(uuid), meaning: Meaning::Random { unix_ms, version: Some(version) } }
    }

    pub(crate) fn ulid(ulid: u128) -> Self {
        Self {
            id: Spelling::Ulid(ulid),
            meaning: Meaning::Random { unix_ms: Some((ulid >> 80) as i64), version: None },
        }
    }

    pub(crate) fn timed(id: String, unix_ms: i64) -> Self {
        Self { id: Spelling::Text(id), meaning: Meaning::Random { unix_ms: Some(unix_ms), version: None } }
    }

    pub(crate) fn spelled(self, id: String) -> Self {
        Self { id: Spelling::Text(id), ..self }
    }

    pub(crate) fn signed(mut self) -> Self {
        if let Spelling::Unsigned(id) = self.id {
            self.id = Spelling::Signed(id.cast_signed());
        }
        self
    }

    /// The ID in its one spelling.
    pub fn id(&self) -> String {
        let mut id = Vec::new();
        self.write_id(&mut id);
        String::from_utf8_lossy(&id).into_owned()
    }

    /// The time that the ID bears, in Unix milliseconds.
    pub fn unix_ms(&self) -> Option<i64> {
        match &self.meaning {
            Meaning::Snowflake { layout, raw } => Some(layout.time_of(layout.tick_of(*raw))),
            Meaning::Sequence { .. } => None,
            Meaning::Random { unix_ms, .. } => *unix_ms,
        }
    }

    /// The number before scrambling and formatting. A UUID or ULID has none.
    pub fn number(&self) -> Option<u64> {
        match self.meaning {
            Meaning::Snowflake { raw: number, .. } | Meaning::Sequence { n: number, .. } => Some(number),
            Meaning::Random { .. } => None,
        }
    }

    /// The period of a sequence that resets: `2026-12-25T18`, `2026-12-25`, `2026-W52`, `2026-12` or `2026`.
    pub fn period(&self) -> Option<&str> {
        match &self.meaning {
            Meaning::Sequence { period, .. } => period.as_deref(),
            _ => None,
        }
    }

    /// The key of a sequence whose format prints it.
    pub fn key(&self) -> Option<&str> {
        match &self.meaning {
            Meaning::Sequence { key, .. } => key.as_deref(),
            _ => None,
        }
    }

    /// Why the ID may not be the one that was issued: it looks rounded.
    pub fn warning(&self) -> Option<&'static str> {
        self.warning_reason().map(|reason| reason.detail.as_str())
    }

    /// The same warning, with its code.
    #[doc(hidden)]
    pub fn warning_reason(&self) -> Option<&'static Reason> {
        match &self.id {
            Spelling::Unsigned(id) if id.is_multiple_of(100) => rounding(itoa::Buffer::new().format(*id)),
            Spelling::Text(id) => rounding(id),
            _ => None,
        }
    }

    /// The parts that are text, other than the ID and its time.
    fn texts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let texts = [("period", self.period()), ("key", self.key()), ("warning", self.warning())];
        texts.into_iter().filter_map(|(name, text)| Some((name, text?)))
    }

    /// A snowflake's fields from high to low, or a UUID's version.
    pub fn fields(&self) -> impl Iterator<Item = (&str, u64)> {
        let (snowflake, version) = match &self.meaning {
            Meaning::Snowflake { layout, raw } => (Some(layout.values(*raw)), None),
            Meaning::Sequence { .. } => (None, None),
            Meaning::Random { version, .. } => (None, version.map(|version| ("version", version))),
        };
        snowflake.into_iter().flatten().chain(version)
    }

    /// The value of one of the [`fields`](Self::fields).
    pub fn field(&self, name: &str) -> Option<u64> {
        self.fields().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// Every part as a name and a value, with no nesting. A `time` among the fields becomes `ticks`.
    #[doc(hidden)]
    pub fn pairs(&self) -> Vec<(&str, String)> {
        let mut pairs = vec![("id", self.id())];
        if let Some(unix_ms) = self.unix_ms() {
            pairs.extend([("unix_ms", unix_ms.to_string()), ("time", format_time(unix_ms))]);
        }
        pairs.extend(self.counter().map(|n| ("n", n.to_string())));
        pairs.extend(self.texts().map(|(name, text)| (name, text.to_owned())));
        pairs.extend(
            self.fields()
                .map(|(name, value)| (if name == "time" { "ticks" } else { name }, value.to_string())),
        );
        pairs
    }

    /// Appends what serializing to JSON gives, without allocating.
    #[doc(hidden)]
    pub fn write_json(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{\"id\":\"");
        self.write_id(out);
        if let Some(unix_ms) = self.unix_ms() {
            out.extend_from_slice(b"\",\"unix_ms\":");
            out.extend_from_slice(itoa::Buffer::new().format(unix_ms).as_bytes());
            out.extend_from_slice(b",\"time\":\"");
            write_time(unix_ms, out);
        }
        if let Some(n) = self.counter() {
            out.extend_from_slice(b"\",\"n\":\"");
            write_decimal(n, 0, out);
        }
        for (name, text) in self.texts() {
            ["\",\"", name, "\":\"", text].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        }
        out.push(b'"');
        if let Some(reason) = self.warning_reason() {
            out.extend_from_slice(b",\"warning_reason\":");
            serde_json::to_writer(&mut *out, reason).expect("a reason holds only text");
        }
        let mut has_fields = false;
        self.fields().for_each(|(name, value)| {
            out.extend_from_slice(if has_fields { b",\"" } else { b",\"fields\":{\"" });
            out.extend_from_slice(name.as_bytes());
            out.extend_from_slice(b"\":");
            let quote = (value > MAX_JS_INTEGER).then_some(b'"');
            out.extend(quote);
            write_decimal(value, 0, out);
            out.extend(quote);
            has_fields = true;
        });
        out.extend_from_slice(if has_fields { b"}}" } else { b"}" });
    }

    /// A sequence's [`number`](Self::number).
    #[doc(hidden)]
    pub fn counter(&self) -> Option<u64> {
        self.number().filter(|_| matches!(self.meaning, Meaning::Sequence { .. }))
    }

    fn write_id(&self, out: &mut Vec<u8>) {
        match &self.id {
            Spelling::Unsigned(id) => write_decimal(*id, 0, out),
            Spelling::Signed(id) => out.extend_from_slice(itoa::Buffer::new().format(*id).as_bytes()),
            Spelling::Uuid(id) => write_uuid(*id, out),
            Spelling::Ulid(id) => write_ulid(*id, out),
            Spelling::Text(id) => out.extend_from_slice(id.as_bytes()),
        }
    }
}

impl Serialize for Decoded {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id())?;
        if let Some(unix_ms) = self.unix_ms() {
            map.serialize_entry("unix_ms", &unix_ms)?;
            map.serialize_entry("time", &format_time(unix_ms))?;
        }
        if let Some(n) = self.counter() {
            map.serialize_entry("n", &n.to_string())?;
        }
        self.texts().try_for_each(|(name, text)| map.serialize_entry(name, text))?;
        if let Some(reason) = self.warning_reason() {
            map.serialize_entry("warning_reason", reason)?;
        }
        if self.fields().next().is_some() {
            map.serialize_entry("fields", &Fields(self))?;
        }
        map.end()
    }
}

struct Fields<'a>(&'a Decoded);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.fields().map(|(name, value)| (name, crate::js_safe(value))))
    }
}

impl fmt::Display for Decoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.pairs();
        let width = pairs.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (index, (name, value)) in pairs.iter().enumerate() {
            write!(f, "{}{name:width$}  {value}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}
