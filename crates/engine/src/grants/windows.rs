//! Windows of time on a snowflake's worker numbers.

use std::collections::BTreeMap;

use fahao_core::{Error, Result, SnowflakeSpec, format_time};
use fahao_store::Key;

use super::{StoreGrants, Window, WindowRequest};
use crate::ledger::{Trust, View};
use crate::records::{self, Mark, WORKERS};

/// Resuming further ahead of the clock than this is a last resort.
pub(crate) const MAX_RESUME_LEAD_MS: i64 = 10_000;

/// Converts between a layout's ticks and Unix time.
#[derive(Clone, Copy)]
pub(crate) struct Ticks {
    epoch_ms: i64,
    pub(crate) tick_ms: u64,
    pub(crate) last: u64,
}

impl Ticks {
    pub(crate) fn of(spec: &SnowflakeSpec) -> Self {
        Self { epoch_ms: spec.layout.epoch_ms(), tick_ms: spec.layout.tick_ms(), last: spec.last_tick }
    }

    /// The tick that holds `unix_ms`; 0 before the epoch.
    pub(crate) fn at(&self, unix_ms: i64) -> u64 {
        unix_ms.saturating_sub(self.epoch_ms).max(0) as u64 / self.tick_ms
    }

    pub(crate) fn start_ms(&self, tick: u64) -> i64 {
        self.epoch_ms.saturating_add_unsigned(tick.saturating_mul(self.tick_ms))
    }

    /// Refuses a time before the layout's life or a tick after it.
    pub(crate) fn check(&self, name: &str, now_ms: i64, tick: u64) -> Result<()> {
        if now_ms < self.epoch_ms {
            let (now, epoch) = (format_time(now_ms), format_time(self.epoch_ms));
            return Err(Error::unavailable(format!(
                "the time, {now}, is before the epoch of \"{name}\", {epoch}; check this machine's clock"
            )));
        }
        if tick > self.last {
            return Err(Error::exhausted(format!(
                "the layout of \"{name}\" ran out of time at {}; create a generator with a later epoch or more time bits",
                format_time(self.start_ms(self.last + 1))
            )));
        }
        Ok(())
    }

    /// Where a window that opens at `from` should end.
    fn until(&self, from: u64, request: WindowRequest) -> u64 {
        let length = request.length_ms.div_ceil(self.tick_ms);
        from.max(self.at(request.now_ms)).saturating_add(length).min(self.last) + 1
    }
}

type Pool = BTreeMap<u64, Mark>;

impl StoreGrants {
    fn worker_key(&self, worker: u64) -> Key {
        Key::new(self.book.folder(WORKERS), worker.to_string())
    }

    pub(super) async fn claim_window(&self, request: WindowRequest) -> Result<Window> {
        let file = self.origin.worker_file.as_deref();
        let is_down = matches!(self.book.ledger.state.lock().trust, Trust::Down(_));
        if let Some(file) = file.filter(|_| is_down && self.origin.offline_start)
            && let Some(window) = file.resume_offline(request.now_ms, self.origin.pinned_worker)
        {
            return Ok(window);
        }
        let holder = self.book.ledger.context.random_name();
        let mut round = 0;
        let claimed = (self.book.ledger.retry(|_| {
            round += 1;
            self.try_claim(&holder, request, round)
        }))
        .await;
        match (&claimed, file) {
            (Ok(window), Some(file)) => file.hold(window)?,
            (Err(_), Some(file)) => file.drop_window(&holder)?,
            (_, None) => {}
        }
        claimed
    }

    async fn try_claim(&self, holder: &str, request: WindowRequest, round: u64) -> Result<Option<Window>> {
        let view = self.book.view(&[], false).await?;
        let ticks = Ticks::of(view.snowflake()?);
        ticks.check(&self.book.name, request.now_ms, ticks.at(request.now_ms))?;
        let mut pool = Pool::new();
        (self.book.ledger.scan(&self.book.folder(WORKERS), |name, record| {
            let worker = str::from_utf8(&name).ok().and_then(|digits| digits.parse::<u64>().ok());
            let mark = records::decode(&record.value)?;
            pool.extend(worker.map(|worker| (worker, mark)));
            Ok(())
        }))
        .await?;
        let (worker, resume_at) = self.choose(&view, &pool, holder, request.now_ms, round)?;

        let key = self.worker_key(worker);
        let view = self.book.view(std::slice::from_ref(&key), true).await?;
        let old = view.mark()?;
        if old.as_ref() != pool.get(&worker) || !view.snowflake()?.workers.contains(worker) {
            return Ok(None);
        }
        let ceiling = old.map_or(0, |old| old.next);
        let from = resume_at.unwrap_or(ceiling).max(ticks.at(request.now_ms));
        ticks.check(&self.book.name, request.now_ms, from)?;
        let window =
            Window { worker, from, until: ticks.until(from, request).max(ceiling), receipt: holder.into() };
        let max_drift = view.snowflake()?.max_drift;
        self.origin.worker_file.iter().try_for_each(|file| file.intend(&window, max_drift))?;
        Ok(self.write_window(&view, &window).await?.then_some(window))
    }

    /// The number to take and, if it is this node's already, the tick inside its window to start at.
    fn choose(
        &self,
        view: &View,
        pool: &Pool,
        holder: &str,
        now_ms: i64,
        round: u64,
    ) -> Result<(u64, Option<u64>)> {
        let spec = view.snowflake()?;
        let (ticks, name) = (Ticks::of(spec), &self.book.name);
        let now = ticks.at(now_ms);
        let pinned = self.origin.pinned_worker;
        if let Some(pinned) = pinned.filter(|pinned| !spec.workers.contains(*pinned)) {
            let workers = &spec.workers;
            return Err(Error::conflict(format!(
                "\"{name}\" has workers {workers}; pin one of those, not {pinned}"
            )));
        }
        let is_allowed =
            |worker: u64| spec.workers.contains(worker) && pinned.is_none_or(|pinned| pinned == worker);
        let allowed = || pool.iter().filter(|(worker, _)| is_allowed(**worker));

        if let Some((worker, mark)) = allowed().find(|(_, mark)| mark.holder.as_deref() == Some(holder)) {
            // An earlier round was committed, and its reply lost.
            return Ok((*worker, Some(mark.from)));
        }
        self.check_client_share(spec, pool, now)?;
        let file = self.origin.worker_file.as_deref();
        let inherited = (allowed().filter(|(_, mark)| mark.next > now))
            .filter_map(|(worker, mark)| {
                Some((file?.inherited(*worker, mark.holder.as_ref()?)?.max(mark.from), *worker))
            })
            .min();
        let resume = inherited.map(|(start, worker)| (worker, Some(start)));
        if let Some(resume) =
            resume.filter(|(_, start)| *start <= Some(ticks.at(now_ms + MAX_RESUME_LEAD_MS)))
        {
            return Ok(resume);
        }

        // A number given back by a node that had run ahead is as good as free.
        let soon = ticks.at(now_ms + spec.max_drift.as_millis() as i64) + 1;
        let mut free: Vec<_> = allowed()
            .filter(|(_, mark)| mark.next <= if mark.holder.is_some() { now } else { soon })
            .collect();
        let last_held = file.and_then(|file| file.last_worker());
        free.sort_by_key(|(worker, mark)| std::cmp::Reverse((Some(**worker) == last_held, mark.next)));
        let unused = spec.workers.iter().filter(|worker| pinned.is_none() && !pool.contains_key(worker));
        let unused = unused.chain(pinned.filter(|pinned| !pool.contains_key(pinned)));
        // Nodes that start together would all pick the same number, so each lost race widens the choice.
        let choices: Vec<_> = free
            .iter()
            .map(|(worker, _)| **worker)
            .chain(unused)
            .take(1 << (2 * (round - 1)).min(10))
            .collect();
        if let Some(worker) =
            choices.get(self.book.ledger.context.random_below(choices.len() as u64) as usize)
        {
            return Ok((*worker, None));
        }

        let left_ahead =
            allowed().find(|(worker, mark)| mark.holder.is_none() && Some(**worker) == last_held);
        resume.or(left_ahead.map(|(worker, _)| (*worker, None))).ok_or_else(|| {
            let free_at = format_time(ticks.start_ms(allowed().map(|(_, mark)| mark.next).min().unwrap_or(now)));
            match pinned {
                Some(worker) => Error::conflict(format!(
                    "worker {worker} of \"{name}\" is held by another process until {free_at}; stop that process, or pin \
                     another number"
                )),
                None => Error::unavailable(format!(
                    "all {} worker numbers of \"{name}\" are held, and the first comes free at {free_at} unless its holder \
                     renews it; stop a node, or widen `workers`",
                    spec.workers.len()
                )),
            }
        })
    }

    /// Keeps a quarter of the pool for nodes, and half of it from any one client.
    fn check_client_share(&self, spec: &SnowflakeSpec, pool: &Pool, now: u64) -> Result<()> {
        let Some(client) = &self.origin.client else { return Ok(()) };
        let lent = || pool.values().filter(|mark| mark.next > now).filter_map(|mark| mark.client.as_ref());
        let size = spec.workers.len();
        if lent().count() as u64 >= size - size.div_ceil(4)
            || lent().filter(|to| *to == client).count() as u64 >= size / 2
        {
            return Err(Error::unavailable(format!(
                "clients may hold three quarters of the {size} worker numbers of \"{}\", and one client half; close \
                 clients that are done, or widen `workers`",
                self.book.name
            )));
        }
        Ok(())
    }

    async fn write_window(&self, view: &View, window: &Window) -> Result<bool> {
        let mark = Mark {
            next: window.until,
            from: window.from,
            holder: Some(window.receipt.clone()),
            client: self.origin.client.clone(),
            ..Mark::default()
        };
        Ok(self.book.commit_mark(view, &self.worker_key(window.worker), &mark).await?.is_some())
    }

    /// The view and mark of `window`, if its holder wrote the mark last.
    async fn own_mark(&self, window: &Window, fresh: bool) -> Result<Option<(View, Mark)>> {
        let view = self.book.view(&[self.worker_key(window.worker)], fresh).await?;
        Ok(view.mark()?.filter(|mark| mark.holder.as_ref() == Some(&window.receipt)).map(|mark| (view, mark)))
    }

    pub(super) async fn extend_window(
        &self,
        window: &Window,
        request: WindowRequest,
    ) -> Result<Option<Window>> {
        let extended = (self.book.ledger.retry(|fresh| async move {
            let Some((view, mark)) = self.own_mark(window, fresh).await? else {
                return Ok(fresh.then_some(None));
            };
            let spec = view.snowflake()?;
            if !spec.workers.contains(window.worker) {
                return Ok(Some(None));
            }
            let until = Ticks::of(spec).until(mark.from, request).max(mark.next);
            let longer = Window { from: mark.from, until, ..window.clone() };
            Ok(self.write_window(&view, &longer).await?.then_some(Some(longer)))
        }))
        .await?;
        if let (Some(longer), Some(file)) = (&extended, &self.origin.worker_file) {
            file.hold(longer)?;
        }
        Ok(extended)
    }

    pub(super) async fn try_give_back_window(&self, window: &Window, unused: u64) -> Result<Option<()>> {
        let Some((view, old)) = self.own_mark(window, true).await? else { return Ok(Some(())) };
        let mark = Mark { next: unused.max(old.from).min(old.next), from: old.from, ..Mark::default() };
        Ok(self.book.commit_mark(&view, &self.worker_key(window.worker), &mark).await?.map(drop))
    }
}
