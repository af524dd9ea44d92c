//! The moves of a snowflake's worker number: claiming, extending and giving back a window of its time.

use fahao_core::Result;
use serde::{Deserialize, Serialize};

use super::format::{Stored, is_default};
use super::holdings::Holdings;
use super::margins::TimeFloor;
use super::moves::{Holder, Move, Snapshot, give_back};
use super::resume::WindowLog;
use super::window::{Ticks, Window, WindowRequest};

/// How far a worker number's time has been granted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Worker {
    /// The high-water mark.
    pub(super) next: u64,
    /// Where the last holder's window began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) from: u64,
    /// The receipt of that window, until it is given back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) holder: Option<String>,
    /// The client that the window is lent to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) client: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) history: Holdings,
}

impl Stored for Worker {
    const WHAT: &'static str = "a worker number's record";
}

impl Worker {
    pub(crate) fn next(&self) -> u64 {
        self.next
    }

    pub(crate) fn holder(&self) -> Option<&str> {
        self.holder.as_deref()
    }

    pub(crate) fn client(&self) -> Option<&str> {
        self.client.as_deref()
    }

    /// The label of the node or client that held it at `tick`, if that is still known.
    pub(crate) fn held_by(&self, tick: u64) -> Option<&str> {
        self.history.at(tick)
    }

    /// The first tick of its window that a successor to the dead process of `log` may stamp.
    pub(crate) fn inherited_from(&self, worker: u64, log: &WindowLog) -> Option<u64> {
        Some(log.inherited(worker, self.holder()?)?.max(self.from))
    }
}

/// Who asks for a window.
#[derive(Clone, Copy)]
pub(crate) struct Claimant<'a> {
    /// A random name, which becomes the window's receipt.
    pub(crate) holder: &'a str,
    pub(crate) client: Option<&'a str>,
    /// What people know it by.
    pub(crate) label: &'a str,
}

/// Grants a window on `worker`. It starts at the mark, unless the ticks below are the claimant's own to use.
///
/// The window is noted in `log` first, so that a crash just after the commit does not orphan it.
pub(crate) fn claim(
    snapshot: &Snapshot,
    worker: u64,
    claimant: Claimant,
    request: WindowRequest,
    log: &mut WindowLog,
) -> Result<Move<Window>> {
    let generator = snapshot.generator();
    let (spec, old) = (generator.snowflake()?, snapshot.get::<Worker>(0)?.unwrap_or_default());
    let ticks = Ticks::of(spec);
    let now = ticks.at(TimeFloor::of(&snapshot.identity, generator, spec).time_at(request.now_ms));
    let own_from = match old.holder() == Some(claimant.holder) {
        // An earlier try was committed, and its reply lost.
        true => Some(old.from),
        false => old.inherited_from(worker, log).filter(|_| old.next > now),
    };
    let from = own_from.unwrap_or(rule!("window-floor", old.next)).max(now);
    ticks.check(&generator.name, request.now_ms, from)?;
    let until = ticks.until(from, request).max(old.next);
    let window = Window { worker, from, until, receipt: claimant.holder.into() };
    log.intend(&window, spec);
    Ok(write(
        window,
        claimant.client,
        own_from.and(old.holder),
        old.history.held(claimant.label, from..until),
    ))
}

/// Lengthens `window`, or grants nothing if its number has passed to another holder or left the pool.
///
/// Nor is a window from before a recovery lengthened: the store may have lost that its number passed on.
pub(crate) fn extend(
    snapshot: &Snapshot,
    window: &Window,
    client: Option<&str>,
    label: &str,
    request: WindowRequest,
) -> Result<Move<Option<Window>>> {
    let spec = snapshot.generator().snowflake()?;
    let is_in_pool = rule!("narrowed-worker", spec.workers.contains(window.worker), true)
        && snapshot.share().has_worker(window.worker);
    let Some(old) = own(snapshot, window)?.filter(|_| is_in_pool) else { return Ok(Move::granting(None)) };
    let floor = TimeFloor::of(&snapshot.identity, snapshot.generator(), spec);
    if rule!("recovered-extension", old.from < floor.tick) {
        return Ok(Move::granting(None));
    }
    let request = WindowRequest { now_ms: floor.time_at(request.now_ms), ..request };
    let until = Ticks::of(spec).until(old.from, request).max(old.next);
    // After an offline start, the window's first ticks were a dead process's.
    let history = old.history.held(label, window.from.max(old.from)..until);
    Ok(write(
        Window { from: old.from, until, ..window.clone() },
        client,
        Some(window.receipt.clone()),
        history,
    ))
}

/// Takes back the ticks of `window` from `unused` on.
///
/// The window is put in doubt in `log` first, or a successor could resume in ticks that another node has taken since.
pub(crate) fn give_back_window(
    snapshot: &Snapshot,
    window: &Window,
    unused: u64,
    log: &mut WindowLog,
) -> Result<Move<()>> {
    rule!("invalidate", log.doubt(&window.receipt));
    let Some(old) = own(snapshot, window)? else { return Ok(Move::granting(())) };
    let next = give_back(old.from..old.next, unused);
    let worker = Worker { next, holder: None, client: None, history: old.history.ending_at(next), ..old };
    Ok(Move::granting(()).mark(0, &worker, 0..0, Some(Holder::Name(window.receipt.clone()))))
}

/// The worker number's record, if the holder of `window` wrote it last.
fn own(snapshot: &Snapshot, window: &Window) -> Result<Option<Worker>> {
    Ok(snapshot
        .get::<Worker>(0)?
        .filter(|old| rule!("own-window", old.holder() == Some(&window.receipt), true)))
}

fn write<G: From<Window>>(
    window: Window,
    client: Option<&str>,
    held_as: Option<String>,
    history: Holdings,
) -> Move<G> {
    let (from, next, holder) = (window.from, window.until, Some(window.receipt.clone()));
    let worker = Worker { next, from, holder, client: client.map(str::to_owned), history };
    Move::granting(window.into()).mark(0, &worker, from..next, held_as.map(Holder::Name))
}
