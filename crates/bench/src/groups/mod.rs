//! What is measured. A group is a function that returns its rows.

mod library;
mod scramble;

use anyhow::Result;

use crate::report::Row;

type Group = (&'static str, fn() -> Result<Vec<Row>>);

pub const GROUPS: &[Group] = &[("library", library::run), ("scramble", scramble::run)];
