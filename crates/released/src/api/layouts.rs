//! `fahao`: layouts, and IDs taken apart.

use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;

use fahao::{Decoded, ExplainedField, Explanation, Layout, Result};
use serde::Serialize;

use super::{Data, Handle};

implements!(Layout, Decoded, Explanation, ExplainedField => Clone + Debug + PartialEq + Data);
implements!(Layout, Decoded => Eq);
implements!(Layout, Decoded, Explanation => Display);
implements!(Decoded, Explanation, ExplainedField => Serialize);

fn layouts(layout: &Layout, text: &str, unix_ms: i64, fields: &[(&str, u64)]) {
    let _: Result<Layout> = Layout::parse(text, Some(text), None);
    let _: Result<Layout> = Layout::parse(text, None, Some(text));
    let _: Explanation = layout.explain();
    let _: Result<u64> = layout.compose(unix_ms, fields);
    let _: Result<RangeInclusive<u64>> = layout.range(unix_ms, unix_ms);
    let _: i64 = layout.epoch_ms();
    let _: u64 = layout.tick_ms();
    let _: Decoded = layout.decode(1_u64);
    let _: Result<Decoded> = layout.decode_text(text);
}

fn caller_fields(layout: &Layout) -> impl Iterator<Item = &str> + Handle {
    layout.caller_fields()
}

fn decoded(decoded: &Decoded, name: &str) {
    let _: String = decoded.id();
    let _: Option<i64> = decoded.unix_ms();
    let _: Option<u64> = decoded.number();
    let _: Option<&str> = decoded.period();
    let _: Option<u64> = decoded.field(name);
}

fn decoded_fields(decoded: &Decoded) -> impl Iterator<Item = (&str, u64)> + Handle {
    decoded.fields()
}

has_fields!(Explanation {
    layout: String,
    fields: Vec<ExplainedField>,
    epoch: String,
    tick: String,
    last_time: String,
    workers: u64,
    ids_per_second: u64,
    ordered: bool,
    javascript_safe: bool,
    javascript_safe_until: Option<String>,
});

has_fields!(ExplainedField { name: String, role: &'static str, bits: u32, shift: u32, value: Option<u64> });
