//! What a node leaves for its successor in the same data folder, so that a crash burns no worker number.
//!
//! The log is a hint, unless it was written under the very lock that this process now holds. Then its writer
//! is dead, and the rest of its windows can be used from above anything that it may have stamped.
//!
//! An older copy of the log may have been put back, so each version names an [`Anchor`]. Before a process does
//! anything that an earlier version does not allow for, it moves to a new anchor and removes the old.

use fahao_core::SnowflakeSpec;
use fahao_store::{Record, Token};
use serde::{Deserialize, Serialize};

use super::format::{self, Stored};
use super::generator::{GeneratorRecord, Version};
use super::window::{Ticks, Window};

/// How far the time that may be stamped can run ahead of the boot clock before that is noted, since the two are
/// never read at one instant.
pub(crate) const JITTER_MS: i64 = 5;

/// An empty file, known by its birth, which a copy does not share.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Anchor {
    pub(crate) number: u64,
    /// `None` if it could not be made.
    pub(crate) birth: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WindowLog {
    generator: String,
    /// For a start without the store. Left out if it holds a key.
    definition: Option<Box<GeneratorRecord>>,
    lock: Option<String>,
    last_worker: Option<u64>,
    /// No tick from this one on has been stamped.
    mark: u64,
    /// The latest time that could be stamped at `elapsed_us`.
    reach_ms: i64,
    elapsed_us: u64,
    windows: Vec<Entry>,
    /// `None` in a file of the first release.
    #[serde(default)]
    anchor: Option<Anchor>,
    /// The least lead of `reach_ms` over the boot clock in the versions that name the anchor. `None` if they must
    /// all be disowned.
    #[serde(skip)]
    anchored_lead_ms: Option<i64>,
    /// The node's time in Unix milliseconds, as of `elapsed_us`.
    #[serde(skip)]
    now_ms: i64,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    window: Window,
    /// False while its grant or its give-back is in doubt: only the store can then say that it is held.
    granted: bool,
    /// Left by a dead process, and not taken up yet.
    #[serde(skip)]
    inherited: bool,
}

impl Stored for WindowLog {
    const WHAT: &'static str = "a worker file";
}

impl WindowLog {
    /// The log in the bytes of a generator's file, unless it is torn.
    pub(crate) fn read(generator: &str, bytes: &[u8]) -> Option<Self> {
        // Some file systems take two names that differ in case for one.
        format::unseal::<Self>(bytes).ok()?.filter(|log| log.generator == generator)
    }

    /// The bytes of the file.
    pub(crate) fn write(&mut self, generator: &Version) -> Vec<u8> {
        let record = &generator.record;
        self.generator.clone_from(&generator.name);
        self.definition = record.scramble_key.is_none().then(|| record.clone().into());
        self.anchored_lead_ms = self.anchored_lead_ms.min(Some(self.lead_ms()));
        let bytes = format::seal(self);
        self.definition = None;
        self.windows.shrink_to_fit();
        bytes
    }

    fn lead_ms(&self) -> i64 {
        self.reach_ms.saturating_sub((self.elapsed_us / 1000) as i64)
    }

    pub(crate) fn anchor(&self) -> Anchor {
        self.anchor.clone().unwrap_or_default()
    }

    /// Whether a successor that found an earlier version under the present anchor might repeat an ID.
    pub(crate) fn needs_new_anchor(&self) -> bool {
        self.anchored_lead_ms
            .is_none_or(|lead_ms| rule!("anchor-reach", self.lead_ms() > lead_ms + JITTER_MS))
    }

    /// Names `anchor` from the next write on. Until [`anchored`](Self::anchored), earlier versions still count.
    pub(crate) fn move_to(&mut self, anchor: Anchor) {
        (self.anchor, self.anchored_lead_ms) = (Some(anchor), None);
    }

    /// Notes that the earlier anchors are gone.
    pub(crate) fn anchored(&mut self) {
        self.anchored_lead_ms = Some(self.lead_ms());
    }

    pub(crate) fn has_granted_window(&self) -> bool {
        self.windows.iter().any(|entry| entry.granted)
    }

    /// The generator as the log's writer knew it. It has no write count, so any version from the store replaces it.
    pub(crate) fn generator(&self) -> Option<Version> {
        let value = format::encode(self.definition.as_deref()?);
        Version::parse(&self.generator, &Record { token: Token(0), writes: 0, value }).ok()
    }

    /// The log of a process that holds `lock` and has found this one, with the windows that it may take up.
    /// `birth` is that of the file which now has the name of its anchor.
    pub(crate) fn succeed(
        mut self,
        lock: Option<String>,
        birth: Option<String>,
        spec: &SnowflakeSpec,
        now_ms: i64,
        elapsed_us: u64,
    ) -> Self {
        let is_writer_dead = lock.is_some() && rule!("file-lock", self.lock == lock, true);
        let mut log =
            Self { lock, last_worker: self.last_worker, anchor: self.anchor.clone(), ..Self::default() };
        let is_anchored = self.anchor.as_ref().map(|anchor| birth.is_some() && anchor.birth == birth);
        if !is_writer_dead || rule!("file-anchor", is_anchored == Some(false)) || elapsed_us < self.elapsed_us
        {
            return log;
        }
        // The mark would do alone, unless this is an earlier version under the same anchor. The boot clock bounds
        // what was stamped after that, give or take the jitter of the stamper, of the anchor and of rounding.
        self.set_time(now_ms, elapsed_us);
        let reach_ms = (self.reach_ms + 3 * JITTER_MS)
            .max(rule!("file-wall-clock", now_ms + spec.max_drift.as_millis() as i64));
        let start =
            rule!("file-mark", self.mark).max(rule!("file-boot-clock", Ticks::of(spec).at(reach_ms) + 1));
        for Entry { window, granted, .. } in self.windows {
            let window = Window { from: window.from.max(start), ..window };
            // With no anchor, nothing but the store can say that the window was not given back.
            let granted = granted && is_anchored.is_some();
            log.windows.push(Entry { window, granted, inherited: true });
        }
        log
    }

    /// Brings the log up to the present. What may be stamped moves on no faster than the boot clock.
    pub(crate) fn set_time(&mut self, now_ms: i64, elapsed_us: u64) {
        let passed_ms = elapsed_us.saturating_sub(self.elapsed_us).div_ceil(1000);
        self.reach_ms = self.reach_ms.saturating_add_unsigned(passed_ms);
        (self.now_ms, self.elapsed_us) = (now_ms, elapsed_us.max(self.elapsed_us));
    }

    /// Notes, before a tick is stamped, that ticks below `mark` may be, and what time may be stamped at present.
    pub(crate) fn will_stamp(&mut self, mark: u64, reach_ms: i64) {
        (self.mark, self.reach_ms) = (mark, reach_ms);
    }

    pub(crate) fn last_worker(&self) -> Option<u64> {
        self.last_worker
    }

    /// The first safe tick of the window that a dead process held on `worker` as `holder`.
    pub(super) fn inherited(&self, worker: u64, holder: &str) -> Option<u64> {
        let mut left = self.windows.iter().filter(|entry| entry.inherited).map(|entry| &entry.window);
        let window = left
            .find(|window| window.worker == worker && rule!("file-token", window.receipt == holder, true));
        window.map(|window| window.from)
    }

    /// Takes up an inherited window that still has time at the tick `now`, with no store to ask.
    pub(crate) fn resume_offline(&mut self, now: u64, pinned: Option<u64>) -> Option<Window> {
        let entry = self.windows.iter_mut().find(|Entry { window, granted, inherited }| {
            let is_usable =
                window.from.max(now) < window.until && pinned.is_none_or(|own| own == window.worker);
            *inherited && rule!("file-granted", *granted, true) && is_usable
        })?;
        entry.inherited = false;
        Some(entry.window.clone())
    }

    pub(super) fn intend(&mut self, window: &Window, spec: &SnowflakeSpec) {
        // Every version of the file that names the window must bound its stamps.
        let reach_ms =
            (self.now_ms + spec.max_drift.as_millis() as i64).max(Ticks::of(spec).start_ms(window.from));
        self.reach_ms = self.reach_ms.max(rule!("file-first-reach", reach_ms));
        self.forget(&window.receipt);
        self.windows.push(Entry { window: window.clone(), granted: false, inherited: false });
    }

    /// Notes a window that has been granted or extended. It replaces any other on its number.
    pub(crate) fn hold(&mut self, mut window: Window, ticks: Ticks) {
        let earlier = self.windows.iter().find(|entry| entry.window.receipt == window.receipt);
        // After an offline start, the store's idea of the first tick is the dead process's.
        window.from = earlier.map_or(0, |entry| entry.window.from).max(window.from);
        let now = ticks.at(self.now_ms);
        self.windows.retain(|entry| entry.window.worker != window.worker && entry.window.until > now);
        self.last_worker = Some(window.worker);
        self.windows.push(Entry { window, granted: true, inherited: false });
    }

    /// Notes, before a window is given back, that only the store can say whether it is still held.
    pub(super) fn doubt(&mut self, receipt: &str) {
        self.windows.iter_mut().for_each(|entry| entry.granted &= entry.window.receipt != receipt);
        rule!("anchor-give-back", self.anchored_lead_ms = None);
    }

    pub(crate) fn forget(&mut self, receipt: &str) {
        self.windows.retain(|entry| entry.window.receipt != receipt);
    }
}
