//! Grants from the cluster. None is used until it has been held against the definition and all earlier grants.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fahao_core::{Error, Kind, Result, SequenceSpec, SnowflakeSpec};
use fahao_engine::grants::{Grants, RangeGrant, RangeRequest, Window, WindowRequest, async_trait};
use fahao_engine::{Borrower, Run};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::net::{Call, Cluster, Patience};
use crate::wire::{self, malformed};

const MAX_RANGE: u64 = 1_000_000_000;

/// The pause after an extension that is due again at once, as happens when this clock leads the node's.
const SHORT_WINDOW_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Lender {
    name: String,
    kind: Kind,
    cluster: Arc<Cluster>,
    /// Weak, since the borrower owns this lender.
    borrower: Weak<Borrower>,
    /// The end of what this process may have used, for each period or each worker number.
    marks: Mutex<HashMap<u64, u64>>,
}

impl Lender {
    pub fn new(name: &str, kind: Kind, cluster: Arc<Cluster>, borrower: Weak<Borrower>) -> Self {
        Self { name: name.into(), kind, cluster, borrower, marks: Mutex::default() }
    }

    /// `read` is given the reply, unless it says that a worker number is lost.
    async fn reserve<T>(&self, body: Value, read: impl Fn(Option<&[u8]>) -> Result<T> + Send) -> Result<T> {
        let call = Call::post(format!("/v1/generators/{}/reserve", self.name), body.to_string());
        let read = move |reply: &[u8]| {
            let wire::Reserved { now_ms, lost } = wire::read(reply)?;
            let granted = read((!lost).then_some(reply))?;
            if let Some(borrower) = self.borrower.upgrade() {
                borrower.hear(now_ms.0);
            }
            Ok(granted)
        };
        self.cluster.call(&call, Patience::Refill, read).await
    }

    /// Notes that `from..until` of a period or worker number is granted, unless some of it was before.
    fn raise_mark(&self, of: u64, from: u64, until: u64) -> Result<()> {
        let mut marks = self.marks.lock();
        let mark = marks.entry(of).or_default();
        if from < *mark {
            return Err(Error::conflict(format!(
                "a grant of \"{}\" starts at {from}, below an earlier one that ends at {mark}, and was not used: \
                 check that all the nodes share one store, and run `fahao recover` if it lost writes",
                self.name
            )));
        }
        *mark = until;
        Ok(())
    }

    fn sequence(&self) -> Result<&SequenceSpec> {
        let Kind::Sequence(spec) = &self.kind else {
            return Err(Error::invalid("only a sequence has ranges"));
        };
        Ok(spec)
    }

    fn snowflake(&self) -> Result<&SnowflakeSpec> {
        let Kind::Snowflake(spec) = &self.kind else {
            return Err(Error::invalid("only a snowflake has windows"));
        };
        Ok(spec)
    }
}

fn read_range(reply: Option<&[u8]>, spec: &SequenceSpec, period: u32) -> Result<RangeGrant> {
    let range: wire::Range = wire::read(reply.unwrap_or_default())?;
    let run = Run { first: range.first.0, count: range.count, step: range.increment, period: range.period };
    // `increment` may have been narrowed to a multiple since the definition was read.
    let fits = run.is_sound()
        && run.period == period
        && run.step.is_multiple_of(spec.increment)
        && run.first.checked_sub(spec.start).is_some_and(|above| above.is_multiple_of(spec.increment))
        && last_of(run) <= spec.last
        && range.left.0 <= spec.last;
    let grant = RangeGrant { run, receipt: range.receipt, left: range.left.0 };
    fits.then_some(grant).ok_or_else(|| malformed("its range is not one of this sequence's"))
}

fn last_of(run: Run) -> u64 {
    run.first + (run.count - 1) * run.step
}

fn read_window(reply: Option<&[u8]>, spec: &SnowflakeSpec) -> Result<Window> {
    let wire::Window { worker, from, until, receipt } = wire::read(reply.unwrap_or_default())?;
    // `workers` can be edited, so only the layout is held against the number.
    let fits = worker >> spec.layout.worker_bits() == 0 && from.0 < until.0 && until.0 - 1 <= spec.last_tick;
    let window = Window { worker, from: from.0, until: until.0, receipt };
    fits.then_some(window).ok_or_else(|| malformed("its window does not fit the layout"))
}

#[async_trait]
impl Grants for Lender {
    async fn range(&self, RangeRequest { period, want, need, after }: RangeRequest) -> Result<RangeGrant> {
        let spec = self.sequence()?;
        let body = json!({ "count": want.max(need).clamp(1, MAX_RANGE), "period": period, "after": after });
        let grant = self.reserve(body, |reply| read_range(reply, spec, period)).await?;
        self.raise_mark(period.into(), grant.run.first, last_of(grant.run) + 1)?;
        Ok(grant)
    }

    async fn give_back_range(&self, receipt: &str, Run { first, period, .. }: Run) -> Result<()> {
        let body = json!({ "action": "give_back", "receipt": receipt, "unused": first.to_string(), "period": period });
        self.reserve(body, |_| Ok(())).await
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        let (spec, body) = (self.snowflake()?, json!({ "action": "claim", "length_ms": request.length_ms }));
        let window = self.reserve(body, |reply| read_window(reply, spec)).await?;
        self.raise_mark(window.worker, window.from, window.until)?;
        Ok(window)
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        let (spec, Window { worker, until, receipt, .. }) = (self.snowflake()?, window);
        let body = json!({ "action": "extend", "worker": worker, "receipt": receipt, "length_ms": request.length_ms });
        let read = |reply: &[u8]| match read_window(Some(reply), spec)? {
            longer if (&longer.worker, &longer.receipt) == (worker, receipt) && longer.until >= *until => {
                Ok(longer)
            }
            _ => Err(malformed("it does not extend the window that is held")),
        };
        let Some(longer) = self.reserve(body, |reply| reply.map(read).transpose()).await? else {
            return Ok(None);
        };
        self.raise_mark(*worker, *until, longer.until)?;
        if spec.layout.time_of(longer.until) <= request.now_ms + (request.length_ms * 4 / 5) as i64 {
            tokio::time::sleep(SHORT_WINDOW_PAUSE).await;
        }
        Ok(Some(longer))
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        let Window { worker, until, receipt, .. } = window;
        // Unless a later window on the number has raised the mark.
        if let Some(mark) = self.marks.lock().get_mut(worker).filter(|mark| **mark == *until) {
            *mark = unused.min(*until);
        }
        let body = json!({ "action": "give_back", "worker": worker, "receipt": receipt, "unused": unused.to_string() });
        self.reserve(body, |_| Ok(())).await
    }
}
