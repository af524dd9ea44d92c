//! A MySQL auto-increment column or a PostgreSQL sequence, carried on above a margin.

use fahao_core::{Definition, Error, Kind, Result};

use super::{Plan, Step, Target, with_margin};
use crate::counter::Stride;

/// A table whose auto-increment column fahao will fill.
pub struct AutoIncrement {
    /// The database.
    pub url: String,
    /// The table.
    pub table: String,
    /// `auto_increment_offset`, where sessions set their own.
    pub offset: Option<u64>,
    /// `auto_increment_increment`, where sessions set their own.
    pub increment: Option<u64>,
}

/// How many shares a counter can be split into.
const MOST_SHARES: u64 = 1024;

/// A database's own counter.
pub(super) struct Column {
    pub what: String,
    /// No higher number has been handed out.
    pub last: u64,
    pub stride: Stride,
    pub max: u64,
}

impl<'a, T: Target> Plan<'a, T> {
    /// Returns the highest number that is left to the database.
    pub(super) async fn add_column(&mut self, name: &str, column: Column, margin: u64) -> Result<u64> {
        let Column { what, last, stride, max } = column;
        let (above, increment) = (with_margin(&what, last, margin, max)?, stride.increment);
        let refusal =
            |why: &str| Err(Error::conflict(format!("\"{name}\" exists and {why}: use another name")));
        let step = match self.existing(name).await?.map(|spec| spec.kind) {
            None => {
                // Sites' shares count from `start`, so two that import at different moments must agree modulo theirs.
                let apart =
                    increment.saturating_mul(if self.target.is_split().await? { MOST_SHARES } else { 1 });
                let start = (above + 1)
                    .saturating_add((stride.start % increment + (apart - (above + 1) % apart)) % apart);
                let definition = Definition::sequence().start(start).increment(increment).max(max);
                definition.compile()?;
                let summary = format!(
                    "carry on {what}, now at {last}: start at {start}, in steps of {increment}, up to {max}"
                );
                Step::new(name, summary).creating(Some(definition))
            }
            Some(Kind::Sequence(own)) if own.source.is_some() || own.calendar.resets() => {
                return refusal("has a `source` or a `reset`");
            }
            Some(Kind::Sequence(own)) if !Stride::of(&own).is_within(stride) => {
                return refusal(&format!("does not keep to steps of {increment} from {}", stride.start));
            }
            Some(Kind::Sequence(own)) if own.start > above => {
                Step::new(name, format!("starts above {what} already"))
            }
            Some(Kind::Sequence(own)) => {
                with_margin(&what, last, margin, own.last)?;
                let (target, owned) = (self.target, name.to_owned());
                Step::new(name, format!("carry on {what}, now at {last}: raise above {above}"))
                    .changing(async move { target.advance(&owned, above).await.map(|()| None) })
            }
            Some(_) => return refusal("is not a sequence"),
        };
        self.steps.push(step);
        Ok(above)
    }
}
