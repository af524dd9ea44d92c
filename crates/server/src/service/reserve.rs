//! Grants for clients that issue in their own process.

use fahao_core::{Error, Kind, Result, Spec};
use fahao_engine::Run;
use fahao_engine::grants::{Grants, RangeGrant, RangeRequest, Window, WindowRequest};
use fahao_wire::{self as wire, Action, Grant, Number, Reservation, Reserved};

use super::access::Caller;
use super::session::{Session, unauthenticated};
use crate::config::Scope;

const MAX_RANGE: u32 = 1_000_000_000;
const DEFAULT_WINDOW_MS: u64 = 60_000;

/// What a claim or an extension counts as against a token's rate.
const WINDOW_COST: u32 = 100;

impl Session {
    /// Grants, extends or takes back. `request` may be the protocol's failure to read one, which only a
    /// caller who is let in gets to hear.
    pub async fn reserve(&mut self, name: &str, request: Result<Reservation>) -> Result<Reserved> {
        self.authorize(&[Scope::Issue], Some(name))?;
        let caller = self.caller.clone().ok_or_else(|| unauthenticated(&self.secret))?;
        let address = self.peer.host();
        let label = format!("client {} at {address}", caller.name());
        let client = match caller.is_anonymous() {
            true => address,
            false => format!("token {}", caller.name()),
        };
        let generator = self.generator(name).await?;
        let (grants, spec, request) = (generator.lend_as(&client, label)?, generator.spec(), request?);
        let (action, worker) = (request.action.unwrap_or_default(), request.worker);
        let tally = self.tally.of(self.protocol);
        let began = tally.begin();
        let granted = match &spec.kind {
            Kind::Snowflake(_) => window(&*grants, &caller, request).await,
            _ => range(&*grants, &caller, request, self.period(&spec)).await,
        };
        tally.end(began);
        let (grant, engine) = (granted?, &self.service.engine);
        match (&grant, &spec.kind, worker) {
            (Some(Grant::Range(range)), ..) => engine.note_lent_range(name, range.count),
            (Some(Grant::Window(window)), Kind::Snowflake(spec), _) => {
                engine.note_lent_window(name, window.worker, spec.layout.time_of(window.until.0));
            }
            (None, Kind::Snowflake(_), Some(worker)) if action == Action::GiveBack => {
                engine.note_lent_window(name, worker.0, 0);
            }
            _ => {}
        }
        // A client waits for a window that opens after this time, so it must be the one that placed the window.
        Ok(Reserved { lost: action == Action::Extend && grant.is_none(), grant, now_ms: generator.now_ms() })
    }

    /// The node's time, which a client takes as the witness of its own clock.
    pub fn now_ms(&self) -> i64 {
        self.service.engine.now_ms()
    }

    fn period(&self, spec: &Spec) -> u32 {
        match &spec.kind {
            Kind::Sequence(spec) if spec.calendar.resets() => spec.calendar.period_at(self.now_ms()),
            _ => 0,
        }
    }
}

async fn range(
    grants: &dyn Grants,
    caller: &Caller,
    request: Reservation,
    now: u32,
) -> Result<Option<Grant>> {
    let period = request.period.unwrap_or(now);
    match request.action.unwrap_or_default() {
        Action::Claim => {
            let count = needed("count", request.count)?.0;
            let Ok(count @ 1..=MAX_RANGE) = u32::try_from(count) else {
                return Err(Error::invalid(format!("`count` must be from 1 to {MAX_RANGE}, not {count}")));
            };
            let paid = caller.spend_up_to(count)?;
            let wanted = RangeRequest { period, want: paid.into(), need: 0, after: request.after };
            let granted = grants.range(wanted).await;
            let count = granted.as_ref().map_or(0, |grant| grant.run.count);
            caller.refund(u64::from(paid).saturating_sub(count) as u32);
            let RangeGrant { run, receipt, left } = granted?;
            Ok(Some(Grant::Range(wire::Range {
                first: Number(run.first),
                count: run.count,
                increment: run.step,
                period: run.period,
                receipt,
                left: Number(left),
            })))
        }
        Action::Extend => Err(Error::invalid("a sequence has no window to extend: reserve another range")),
        Action::GiveBack => {
            let unused = Run { first: needed("unused", request.unused)?.0, period, ..Run::default() };
            grants.give_back_range(&needed("receipt", request.receipt)?, unused).await?;
            Ok(None)
        }
    }
}

/// Nothing is granted by a give-back, or by an extension of a window whose worker number has another holder.
async fn window(grants: &dyn Grants, caller: &Caller, request: Reservation) -> Result<Option<Grant>> {
    let action = request.action.unwrap_or_default();
    let length_ms = request.length_ms.map_or(DEFAULT_WINDOW_MS, |length| length.0);
    // The engine goes by its own clock, and by the stored window that bears this receipt.
    let wanted = WindowRequest { now_ms: 0, length_ms };
    let held = match action {
        Action::Claim => None,
        Action::Extend | Action::GiveBack => {
            let (worker, receipt) =
                (needed("worker", request.worker)?.0, needed("receipt", request.receipt)?);
            Some(Window { worker, from: 0, until: 0, receipt })
        }
    };
    if let Some(held) = held.as_ref().filter(|_| action == Action::GiveBack) {
        grants.give_back_window(held, needed("unused", request.unused)?.0).await?;
        return Ok(None);
    }
    let cost = caller.within_rate(WINDOW_COST);
    caller.spend(cost)?;
    let granted = match &held {
        None => grants.claim(wanted).await.map(Some),
        Some(held) => grants.extend(held, wanted).await,
    };
    Ok(granted.inspect_err(|_| caller.refund(cost))?.map(|Window { worker, from, until, receipt }| {
        Grant::Window(wire::Window { worker, from: Number(from), until: Number(until), receipt })
    }))
}

fn needed<T>(key: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(format!("this request needs `{key}`: add it")))
}
