//! What a client must know to issue from a generator in its own process, and whether it may.

use fahao_core::{Kind, Result, SequenceSpec, SnowflakeSpec};
use fahao_wire::{FieldTerms, Number, SequenceTerms, SnowflakeTerms, Terms};
use serde_json::{Value, json};

use super::session::Session;
use crate::config::Scope;

impl Session {
    pub async fn terms(&mut self, name: &str) -> Result<Terms> {
        self.authorize(&[Scope::Issue], Some(name))?;
        let generator = self.generator(name).await?;
        let spec = generator.spec().without_source();
        let definition = spec.definition();
        let local = every_client_can_issue(&json!(definition))
            && !spec.has_new_numbering()
            && !generator.is_defined_anew();
        let (snowflake, sequence) = match &spec.kind {
            Kind::Snowflake(snowflake) if local => (Some(snowflake_terms(snowflake)), None),
            Kind::Sequence(sequence) if local => (None, Some(sequence_terms(sequence))),
            _ => (None, None),
        };
        Ok(Terms {
            name: name.into(),
            kind: definition.kind.to_string(),
            order: definition.order.map(|order| order.to_string()),
            local,
            owner: generator.is_owner(),
            sections: generator.owned_sections(),
            integer: spec.is_integer(),
            format: definition.format.clone(),
            outage_budget_ms: spec.outage_budget.as_millis() as u64,
            now_ms: self.now_ms(),
            snowflake,
            sequence,
            definition: local.then(|| definition.clone().into()),
        })
    }
}

/// Whether every released client would issue the right IDs from this definition.
///
/// A client that overlooks a key could repeat an ID or break an order, and released clients cannot be mended. So
/// this lists what version 0.1.0 of the clients knows, and **must not grow** when definitions gain a key or a value.
/// Those generators are issued by nodes, which every client can ask.
fn every_client_can_issue(definition: &Value) -> bool {
    let kind = definition["kind"].as_str().unwrap_or_default();
    let is_known = |(key, value): (&String, &Value)| {
        let text = value.as_str().unwrap_or_default();
        match (kind, key.as_str()) {
            ("snowflake" | "sequence" | "uuid" | "ulid", "kind" | "outage_budget" | "idempotency_ttl") => {
                true
            }
            ("snowflake", "layout" | "epoch" | "tick" | "workers" | "max_workers" | "max_drift") => true,
            ("sequence", "start" | "increment" | "lease") => true,
            ("sequence", "order") => text == "trend",
            ("sequence", "reset") => matches!(text, "never" | "daily" | "monthly" | "yearly"),
            ("snowflake" | "sequence", "max" | "timezone") => true,
            ("snowflake" | "sequence", "format") => every_client_can_print(text),
            ("snowflake" | "sequence", "scramble") => *value == false,
            ("uuid", "version") => *value == 7 || *value == 4,
            _ => false,
        }
    };
    definition.as_object().is_some_and(|keys| keys.iter().all(is_known))
}

/// Whether a format has only the placeholders and literals that version 0.1.0 of the Rust client knows.
fn every_client_can_print(format: &str) -> bool {
    const DATE_CODES: [&str; 11] = ["Y", "y", "m", "d", "H", "M", "S", "F", "T", "3f", ".3f"];
    let is_known = |placeholder: &str| match placeholder.split_once(':').unwrap_or((placeholder, "")) {
        ("date", pattern) => {
            pattern.split('%').skip(1).all(|rest| DATE_CODES.iter().any(|code| rest.starts_with(code)))
        }
        (name, _) => matches!(name, "n" | "tail" | "luhn" | "check") || name.starts_with("field."),
    };
    let mut placeholders = format.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    !format.contains('/') && placeholders.all(is_known)
}

fn sequence_terms(spec: &SequenceSpec) -> SequenceTerms {
    SequenceTerms {
        start: Number(spec.start),
        increment: spec.increment,
        last: Number(spec.last),
        resets: spec.calendar.resets(),
    }
}

fn snowflake_terms(spec: &SnowflakeSpec) -> SnowflakeTerms {
    let fields = spec.layout.explain().fields.into_iter().map(|field| {
        let is_datacenter = field.role == "worker" && field.name == "datacenter";
        FieldTerms {
            role: if is_datacenter { "datacenter" } else { field.role }.into(),
            name: field.name,
            shift: field.shift,
            bits: field.bits,
            value: field.value.map(Number),
        }
    });
    SnowflakeTerms {
        epoch_ms: spec.layout.epoch_ms(),
        tick_ms: spec.layout.tick_ms(),
        last_tick: Number(spec.last_tick),
        max_drift_ms: spec.max_drift.as_millis() as u64,
        max_workers: spec.max_workers,
        fields: fields.collect(),
    }
}

#[cfg(test)]
mod tests {
    use fahao_core::Definition;

    use super::*;

    fn as_served(definition: Value) -> Value {
        json!(serde_json::from_value::<Definition>(definition).unwrap().compile().unwrap().definition())
    }

    #[test]
    fn what_released_clients_issue_is_still_offered_to_them() {
        for definition in [
            json!({}),
            json!({ "workers": "0-7", "max_workers": 2, "max_drift": "2s", "max": "9000000000000000000" }),
            json!({ "format": "A{date:%Y%m%d%H%M%S%3f}{tail}{luhn}", "timezone": "+08:00", "scramble": false }),
            json!({ "layout": "time:41 worker:6 sequence:12 gene:4", "format": "{field.gene:2}-{n:base62}" }),
            json!({ "kind": "sequence", "start": 5, "increment": 2, "max": 99, "idempotency_ttl": "1h" }),
            json!({ "kind": "sequence", "reset": "daily", "format": "{date:%y%m%d}-{n:base32:6}{check}" }),
            json!({ "kind": "uuid", "version": 4 }),
            json!({ "kind": "ulid" }),
        ] {
            assert!(every_client_can_issue(&as_served(definition.clone())), "{definition}");
        }
    }

    #[test]
    fn a_key_or_value_that_released_clients_do_not_know_is_never_offered() {
        for definition in [
            json!({ "kind": "sequence", "order": "strict" }),
            json!({ "kind": "sequence", "scramble": true }),
            json!({ "kind": "sequence", "period_start": "04-01" }),
            json!({ "kind": "sequence", "reset": "hourly" }),
            json!({ "kind": "sequence", "format": "{key}-{n}" }),
            json!({ "kind": "sequence", "format": "{date:%G%V}{n}" }),
            json!({ "kind": "sequence", "format": "INV/{n}" }),
            json!({ "kind": "snowflake", "order": "strict" }),
            json!({ "kind": "uuid", "prefix": "user" }),
            json!({ "kind": "nanoid" }),
        ] {
            assert!(!every_client_can_issue(&definition), "{definition}");
        }
    }
}
