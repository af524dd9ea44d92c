//! Grants from the cluster. None is used until it has been held against the definition and all earlier grants.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fahao_core::{Error, Kind, Result, SequenceSpec, SnowflakeSpec};
use fahao_engine::grants::{Grants, RangeGrant, RangeRequest, Window, WindowRequest, async_trait};
use fahao_engine::{ClientEngine, Run};
use fahao_wire::client::{Call, generator_path};
use fahao_wire::{Action, Grant, Number, Reservation, Reserved};
use parking_lot::Mutex;

use crate::borrowing::Borrowing;
use crate::cluster::{Cluster, Patience};
use crate::reply::{self, malformed};

const MAX_RANGE: u64 = 1_000_000_000;

/// The pause after an extension that is due again at once, as happens when this clock leads the node's.
const SHORT_WINDOW_PAUSE: Duration = Duration::from_millis(250);

/// Who answers reservations: the cluster, or the script of a trace.
pub(crate) trait Grantor: Send + Sync + 'static {
    fn reserve<T: Send>(
        &self,
        name: &str,
        body: Reservation,
        read: impl Fn(&[u8]) -> Result<T> + Send,
    ) -> impl Future<Output = Result<T>> + Send;
}

impl Grantor for Cluster {
    async fn reserve<T: Send>(
        &self,
        name: &str,
        body: Reservation,
        read: impl Fn(&[u8]) -> Result<T> + Send,
    ) -> Result<T> {
        // Callers who lack a worker number are served sooner by a node than by another round.
        let patience = if body.action == Some(Action::Claim) { Patience::OneRound } else { Patience::Refill };
        self.call(&Call::post(generator_path(name) + "/reserve", &body), patience, read).await
    }
}

pub(crate) struct RemoteGrants<G> {
    name: String,
    kind: Kind,
    cluster: Arc<G>,
    /// Weak, since the engine owns these grants.
    engine: Weak<ClientEngine>,
    /// The end of what this process may have used.
    marks: Mutex<HashMap<Line, u64>>,
    pub borrowing: Arc<Borrowing>,
}

/// The ticks of a worker number, or every `step`th number of a period. Each site grants from lines of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Line {
    of: u64,
    step: u64,
    remainder: u64,
}

impl Line {
    fn of_worker(worker: u64) -> Self {
        Self { of: worker, step: 1, remainder: 0 }
    }

    fn of_run(run: Run) -> Self {
        Self { of: run.period.into(), step: run.step, remainder: run.first % run.step }
    }

    fn meets(self, other: Self) -> bool {
        let (mut divisor, mut rest) = (self.step, other.step);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.of == other.of && self.remainder % divisor == other.remainder % divisor
    }
}

impl<G: Grantor> RemoteGrants<G> {
    pub fn new(name: &str, kind: Kind, cluster: Arc<G>, engine: Weak<ClientEngine>) -> Self {
        Self { name: name.into(), kind, cluster, engine, marks: Mutex::default(), borrowing: Arc::default() }
    }

    /// Asks the nodes in turn, until `read` accepts a reply.
    async fn reserve<T: Send>(
        &self,
        body: Reservation,
        read: impl Fn(Reserved) -> Result<T> + Send,
    ) -> Result<T> {
        let read = move |reply: &[u8]| {
            let reserved: Reserved = reply::read(reply)?;
            let now_ms = reserved.now_ms;
            reply::check_time(now_ms)?;
            let granted = read(reserved)?;
            if let Some(engine) = self.engine.upgrade() {
                engine.hear(now_ms);
            }
            Ok(granted)
        };
        self.cluster.reserve(&self.name, body, read).await
    }

    /// Notes that `from..until` of `line` is granted, unless some of it may have been before.
    fn raise_mark(&self, line: Line, from: u64, until: u64) -> Result<()> {
        let mut marks = self.marks.lock();
        let mark =
            marks.iter().filter(|(other, _)| line.meets(**other)).map(|(_, mark)| *mark).max().unwrap_or(0);
        if from < mark {
            return Err(Error::conflict(format!(
                "a grant of \"{}\" starts at {from}, below an earlier one that ends at {mark}, and was not used: \
                 check that the nodes share one store, or stores that `fahao split` made, and run `fahao recover` if it lost writes",
                self.name
            )));
        }
        marks.insert(line, until);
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

fn read_range(reply: Reserved, spec: &SequenceSpec, period: u32) -> Result<RangeGrant> {
    let Reserved { grant: Some(Grant::Range(range)), lost: false, .. } = reply else {
        return Err(malformed("it holds no range"));
    };
    let run = Run { first: range.first.0, count: range.count, step: range.increment, period: range.period };
    // A site's share, or an edit since the definition was read, makes the step a multiple of `increment`.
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

fn read_window(reply: Reserved, spec: &SnowflakeSpec) -> Result<Window> {
    let Reserved { grant: Some(Grant::Window(window)), lost: false, .. } = reply else {
        return Err(malformed("it holds no window"));
    };
    let fahao_wire::Window { worker, from, until, receipt } = window;
    // `workers` can be edited, so only the layout is held against the number.
    let fits = worker >> spec.layout.worker_bits() == 0 && from.0 < until.0 && until.0 - 1 <= spec.last_tick;
    let window = Window { worker, from: from.0, until: until.0, receipt };
    fits.then_some(window).ok_or_else(|| malformed("its window does not fit the layout"))
}

/// A request about a window that is held.
fn about(window: &Window, action: Action) -> Reservation {
    Reservation {
        action: Some(action),
        worker: Some(Number(window.worker)),
        receipt: Some(window.receipt.clone()),
        ..Reservation::default()
    }
}

#[async_trait]
impl<G: Grantor> Grants for RemoteGrants<G> {
    async fn range(&self, RangeRequest { period, want, need, after }: RangeRequest) -> Result<RangeGrant> {
        let spec = self.sequence()?;
        let count = Some(Number(want.max(need).clamp(1, MAX_RANGE)));
        let body = Reservation { count, period: Some(period), after, ..Reservation::default() };
        let grant = self.reserve(body, |reply| read_range(reply, spec, period)).await?;
        self.raise_mark(Line::of_run(grant.run), grant.run.first, last_of(grant.run) + 1)?;
        Ok(grant)
    }

    async fn give_back_range(&self, receipt: &str, Run { first, period, .. }: Run) -> Result<()> {
        let body = Reservation {
            action: Some(Action::GiveBack),
            receipt: Some(receipt.into()),
            unused: Some(Number(first)),
            period: Some(period),
            ..Reservation::default()
        };
        self.reserve(body, |_| Ok(())).await
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        let spec = self.snowflake()?;
        let body = Reservation {
            action: Some(Action::Claim),
            length_ms: Some(Number(request.length_ms)),
            ..Reservation::default()
        };
        let claimed = self.reserve(body, |reply| read_window(reply, spec)).await.and_then(|window| {
            self.raise_mark(Line::of_worker(window.worker), window.from, window.until).map(|()| window)
        });
        claimed
            .inspect(|_| self.borrowing.note_window())
            .inspect_err(|error| self.borrowing.note_failed_claim(error))
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        let (spec, Window { worker, until, receipt, .. }) = (self.snowflake()?, window);
        let body =
            Reservation { length_ms: Some(Number(request.length_ms)), ..about(window, Action::Extend) };
        let read = |reply| match read_window(reply, spec)? {
            longer if (&longer.worker, &longer.receipt) == (worker, receipt) && longer.until >= *until => {
                Ok(longer)
            }
            _ => Err(malformed("it does not extend the window that is held")),
        };
        let Some(longer) = self.reserve(body, |reply| (!reply.lost).then(|| read(reply)).transpose()).await?
        else {
            return Ok(None);
        };
        self.raise_mark(Line::of_worker(*worker), *until, longer.until)?;
        self.borrowing.note_window();
        if spec.layout.time_of(longer.until) <= request.now_ms + (request.length_ms * 4 / 5) as i64 {
            tokio::time::sleep(SHORT_WINDOW_PAUSE).await;
        }
        Ok(Some(longer))
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        let Window { worker, until, .. } = window;
        // Unless a later window on the number has raised the mark.
        if let Some(mark) =
            self.marks.lock().get_mut(&Line::of_worker(*worker)).filter(|mark| **mark == *until)
        {
            *mark = unused.min(*until);
        }
        let body = Reservation { unused: Some(Number(unused)), ..about(window, Action::GiveBack) };
        self.reserve(body, |_| Ok(())).await
    }
}
