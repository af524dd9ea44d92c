//! What a line means. Anything doubtful is refused: taken for an ID, it would pass or fail falsely.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use fahao_core::{clean_id, parse_id};
use serde::Deserialize;
use serde_json::Value;

use super::entry::{Id, Place, Span};

const FORM: &str = r#"a line is one ID, or one whole call such as {"began_us":1,"ended_us":2,"ids":["7"]}"#;

/// One line: a bare ID, or a call.
pub struct Record<'a> {
    pub ids: &'a [Id<&'a str>],
    pub span: Option<Span>,
    pub place: Place,
}

/// Reads the lines of one file.
pub struct Reader {
    pub needs_times: bool,
    /// Whether they are calls or bare IDs, once there has been one.
    pub holds_calls: Option<bool>,
}

#[derive(Deserialize)]
struct Call {
    began_us: Option<Value>,
    ended_us: Option<Value>,
    ids: Vec<Value>,
}

impl Reader {
    pub fn read(&mut self, line: &str, place: Place, visit: &mut impl FnMut(&Record)) -> Result<()> {
        let id = match Id::new(line) {
            id @ Id::Number(_) => id,
            Id::Text(_) => match clean_id(line) {
                "" => return Ok(()),
                // A UUID may be written in braces too.
                text if text.starts_with('{') && text.contains(['"', ':']) => {
                    return self.read_call(text, place, visit);
                }
                text if text.starts_with('[') || text.contains('"') || text == "{" => bail!(FORM),
                text => read_id(text)?,
            },
        };
        self.check_form(false)?;
        visit(&Record { ids: &[id], span: None, place });
        Ok(())
    }

    fn check_form(&mut self, is_call: bool) -> Result<()> {
        let is_alike = *self.holds_calls.get_or_insert(is_call) == is_call;
        ensure!(
            is_alike,
            "the file mixes calls with other lines: remove those, or put bare IDs in another file"
        );
        Ok(())
    }

    fn read_call(&mut self, text: &str, place: Place, visit: &mut impl FnMut(&Record)) -> Result<()> {
        self.check_form(true)?;
        let call: Call = serde_json::from_str(text)
            .or_else(|error| bail!("{}; {FORM}", error.to_string().replace(" at line 1 ", " at ")))?;
        let span = (self.needs_times && !call.ids.is_empty()).then(|| call.span()).transpose()?;
        let texts = call.ids.iter().map(|id| match id {
            Value::String(text) if !clean_id(text).is_empty() => Ok(Cow::from(clean_id(text))),
            Value::Number(number) if !number.is_f64() => Ok(number.to_string().into()),
            _ => bail!("each of `ids` must be a string, or an integer of at most 64 bits"),
        });
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let ids = texts.iter().map(|text| read_id(text)).collect::<Result<Vec<_>>>()?;
        visit(&Record { ids: &ids, span, place });
        Ok(())
    }
}

impl Call {
    fn span(&self) -> Result<Span> {
        let micros = |time: &Option<Value>| match time.as_ref()? {
            Value::String(text) => text.trim().parse().ok(),
            number => number.as_i64().or_else(|| Some(number.as_f64()? as i64)),
        };
        let times = micros(&self.began_us).zip(micros(&self.ended_us));
        let (began_us, ended_us) =
            times.context("--strict needs each call's began_us and ended_us, as numbers")?;
        ensure!(began_us <= ended_us, "the call ends before it begins: time calls with a monotonic clock");
        Ok(Span { began_us, ended_us })
    }
}

/// Refuses an ID that a spreadsheet has rounded.
fn read_id(text: &str) -> Result<Id<&str>> {
    if text.contains('+')
        && text.contains(['E', 'e'])
        && text.replace(',', ".").parse::<f64>().is_ok()
        && let Err(rounded) = parse_id(text)
    {
        bail!(rounded);
    }
    Ok(Id::new(text))
}
