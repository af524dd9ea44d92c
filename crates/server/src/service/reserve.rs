//! Grants for clients that issue in their own process.

use std::time::{SystemTime, UNIX_EPOCH};

use fahao::grants::{Grants, RangeGrant, RangeRequest, Window, WindowRequest};
use fahao::{Error, Order, Result, Run};
use fahao_core::{Kind, SnowflakeSpec, Spec};
use serde_json::{Value, json};

use super::Session;
use super::access::Caller;
use crate::config::Scope;

const MAX_RANGE: u32 = 1_000_000_000;
const DEFAULT_WINDOW_MS: u64 = 60_000;

/// What a claim or an extension counts as against a token's rate.
const WINDOW_COST: u32 = 100;

/// What a client wants done.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    /// A range, or a window on another worker number.
    #[default]
    Claim,
    Extend,
    GiveBack,
}

/// A client's request. Which parts it needs depends on the action and the generator's kind.
pub(crate) struct Reservation {
    pub action: Action,
    pub count: Option<u64>,
    pub period: Option<u32>,
    pub after: Option<String>,
    pub length_ms: Option<u64>,
    pub worker: Option<u64>,
    pub receipt: Option<String>,
    pub unused: Option<u64>,
}

/// What came of a [`Reservation`].
pub(crate) enum Reserved {
    Range(RangeGrant),
    Window(Window),
    /// The worker number has passed to another holder.
    Lost,
    GivenBack,
}

impl Session {
    /// What a client must know to issue from a generator, or that it may not.
    pub async fn terms(&mut self, name: &str) -> Result<Value> {
        self.authorize(&[Scope::Issue], Some(name))?;
        let generator = self.generator(name).await?;
        let spec = generator.spec().without_source();
        let order = if let Kind::Sequence(sequence) = &spec.kind { Some(sequence.order) } else { None };
        let is_local = !generator.is_scrambled() && matches!(order, None | Some(Order::Trend));
        let definition = json!(spec.definition());
        let mut terms = json!({
            "name": name,
            "local": is_local,
            "integer": spec.is_integer(),
            "outage_budget_ms": spec.outage_budget.as_millis() as u64,
            "now_ms": self.now_ms(),
        });
        for key in ["kind", "order", "format"] {
            if let Some(value) = definition.get(key) {
                terms[key] = value.clone();
            }
        }
        if is_local {
            terms["definition"] = definition;
            match &spec.kind {
                Kind::Snowflake(snowflake) => terms["snowflake"] = snowflake_terms(snowflake),
                Kind::Sequence(sequence) => {
                    terms["sequence"] = json!({
                        "start": sequence.start.to_string(),
                        "increment": sequence.increment,
                        "last": sequence.last.to_string(),
                        "resets": sequence.calendar.resets(),
                    });
                }
                _ => {}
            }
        }
        Ok(terms)
    }

    /// Grants, extends or takes back. `request` may be the protocol's failure to read one, which only a
    /// caller who is let in gets to hear.
    pub async fn reserve(&mut self, name: &str, request: Result<Reservation>) -> Result<Reserved> {
        self.authorize(&[Scope::Issue], Some(name))?;
        let caller = self.caller.clone().ok_or_else(|| super::unauthenticated(&self.secret))?;
        let client = match caller.is_anonymous() {
            true => self.peer.ip().to_canonical().to_string(),
            false => format!("token {}", caller.name()),
        };
        let generator = self.generator(name).await?;
        let (grants, spec, request) = (generator.lend(&client)?, generator.spec(), request?);
        let tally = self.tally.of(self.protocol);
        let began = tally.begin();
        let reserved = match &spec.kind {
            Kind::Snowflake(_) => window(&*grants, &caller, request).await,
            _ => range(&*grants, &caller, request, self.period(&spec)).await,
        };
        tally.end(began);
        reserved
    }

    /// The node's time, which a client takes as the witness of its own clock.
    pub fn now_ms(&self) -> i64 {
        let offset_ms = self.service.engine.status().clock.offset_ms;
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |wall| wall.as_millis() as i64) - offset_ms
    }

    fn period(&self, spec: &Spec) -> u32 {
        match &spec.kind {
            Kind::Sequence(spec) if spec.calendar.resets() => spec.calendar.period_at(self.now_ms()),
            _ => 0,
        }
    }
}

async fn range(grants: &dyn Grants, caller: &Caller, request: Reservation, now: u32) -> Result<Reserved> {
    let period = request.period.unwrap_or(now);
    match request.action {
        Action::Claim => {
            let count = needed("count", request.count)?;
            let Ok(count @ 1..=MAX_RANGE) = u32::try_from(count) else {
                return Err(Error::invalid(format!("`count` must be from 1 to {MAX_RANGE}, not {count}")));
            };
            let paid = caller.spend_up_to(count)?;
            let wanted = RangeRequest { period, want: paid.into(), need: 0, after: request.after };
            let granted = grants.range(wanted).await;
            let count = granted.as_ref().map_or(0, |grant| grant.run.count);
            caller.refund(u64::from(paid).saturating_sub(count) as u32);
            granted.map(Reserved::Range)
        }
        Action::Extend => Err(Error::invalid("a sequence has no window to extend: reserve another range")),
        Action::GiveBack => {
            let unused = Run { first: needed("unused", request.unused)?, period, ..Run::default() };
            grants.give_back_range(&needed("receipt", request.receipt)?, unused).await?;
            Ok(Reserved::GivenBack)
        }
    }
}

async fn window(grants: &dyn Grants, caller: &Caller, request: Reservation) -> Result<Reserved> {
    // The engine goes by its own clock, and by the stored window that bears this receipt.
    let wanted = WindowRequest { now_ms: 0, length_ms: request.length_ms.unwrap_or(DEFAULT_WINDOW_MS) };
    let held = match request.action {
        Action::Claim => None,
        Action::Extend | Action::GiveBack => {
            let (worker, receipt) = (needed("worker", request.worker)?, needed("receipt", request.receipt)?);
            Some(Window { worker, from: 0, until: 0, receipt })
        }
    };
    if let Some(held) = held.as_ref().filter(|_| request.action == Action::GiveBack) {
        grants.give_back_window(held, needed("unused", request.unused)?).await?;
        return Ok(Reserved::GivenBack);
    }
    let cost = caller.within_rate(WINDOW_COST);
    caller.spend(cost)?;
    let granted = match &held {
        None => grants.claim(wanted).await.map(Some),
        Some(held) => grants.extend(held, wanted).await,
    };
    Ok(granted.inspect_err(|_| caller.refund(cost))?.map_or(Reserved::Lost, Reserved::Window))
}

fn needed<T>(key: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(format!("this request needs `{key}`: add it")))
}

fn snowflake_terms(spec: &SnowflakeSpec) -> Value {
    let fields = spec.layout.explain().fields.into_iter().map(|field| {
        let role =
            if field.role == "worker" && field.name == "datacenter" { "datacenter" } else { field.role };
        let mut terms = json!({ "name": field.name, "role": role, "shift": field.shift, "bits": field.bits });
        if let Some(value) = field.value {
            terms["value"] = value.to_string().into();
        }
        terms
    });
    json!({
        "epoch_ms": spec.layout.epoch_ms(),
        "tick_ms": spec.layout.tick_ms(),
        "last_tick": spec.last_tick.to_string(),
        "max_drift_ms": spec.max_drift.as_millis() as u64,
        "max_workers": spec.max_workers,
        "fields": fields.collect::<Vec<_>>(),
    })
}
