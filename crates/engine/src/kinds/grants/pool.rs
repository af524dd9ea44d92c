//! Which worker number to claim. Any choice is safe: a good one starts at once and leaves numbers for others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fahao_core::{Error, Result, SnowflakeSpec, format_time, reason};

use super::MAX_RESUME_LEAD_MS;
use crate::protocol::resume::WindowLog;
use crate::protocol::shares::Share;
use crate::protocol::window::Ticks;
use crate::protocol::windows::{Claimant, Worker};
use crate::protocol::{format, keys};
use crate::storage::StoredGenerator;

/// A snowflake's worker numbers at one moment.
pub(super) struct Pool<'a> {
    generator: &'a StoredGenerator,
    spec: &'a SnowflakeSpec,
    share: Share,
    /// Every number of this site that has ever been claimed.
    used: BTreeMap<u64, Worker>,
    pinned: Option<u64>,
    now_ms: i64,
}

impl<'a> Pool<'a> {
    pub(super) async fn read(
        generator: &'a StoredGenerator,
        spec: &'a SnowflakeSpec,
        share: Share,
        pinned: Option<u64>,
        now_ms: i64,
    ) -> Result<Self> {
        if let Some(pinned) = pinned.filter(|pinned| !spec.workers.contains(*pinned)) {
            let (name, workers) = (&generator.name, &spec.workers);
            return Err(Error::conflict(reason!(
                pinned_worker_outside,
                "\"{name}\" has workers {workers}; pin one of those, not {pinned}",
                name,
                workers,
                pinned
            )));
        }
        if let Some(pinned) = pinned.filter(|pinned| !share.has_worker(*pinned)) {
            let own: Vec<_> = share.workers(spec).take(3).map(|worker| worker.to_string()).collect();
            return Err(Error::conflict(reason!(
                pinned_worker_of_other_site,
                "worker {pinned} belongs to another site than {site}; pin one of its own, which begin \
                 {own}, or none",
                pinned,
                site = share.site(),
                own = own.join(", ")
            )));
        }
        let mut used = BTreeMap::new();
        (generator.storage.scan(&generator.namespace(keys::WORKERS), |name, record| {
            let number = keys::worker_number(&name).filter(|number| share.has_worker(*number));
            used.extend(number.zip(Some(format::decode(&record.value)?)));
            Ok(())
        }))
        .await?;
        Ok(Self { generator, spec, share, used, pinned, now_ms })
    }

    pub(super) fn get(&self, number: u64) -> Option<&Worker> {
        self.used.get(&number)
    }

    /// The used numbers that this node may take.
    fn allowed(&self) -> impl Iterator<Item = (u64, &Worker)> {
        let is_allowed =
            |number| self.spec.workers.contains(number) && self.pinned.is_none_or(|own| own == number);
        self.used
            .iter()
            .map(|(number, worker)| (*number, worker))
            .filter(move |(number, _)| is_allowed(*number))
    }

    /// The tick that is `lead_ms` from now.
    fn tick_in(&self, lead_ms: i64) -> u64 {
        Ticks::of(self.spec).at(self.now_ms + lead_ms)
    }

    /// The number to try after `lost_races` tries.
    pub(super) fn choose(&self, claimant: Claimant, log: &WindowLog, lost_races: u32) -> Result<u64> {
        if let Some((number, _)) = self.allowed().find(|(_, worker)| worker.holder() == Some(claimant.holder))
        {
            // An earlier try was committed, and its reply lost.
            return Ok(number);
        }
        claimant.client.iter().try_for_each(|client| self.check_share(client))?;
        let (now, last_held) = (self.tick_in(0), log.last_worker());
        let inherited = (self.allowed().filter(|(_, worker)| worker.next() > now))
            .filter_map(|(number, worker)| Some((worker.inherited_from(number, log)?, number)))
            .min();
        if let Some((_, number)) = inherited.filter(|(start, _)| *start <= self.tick_in(MAX_RESUME_LEAD_MS)) {
            return Ok(number);
        }

        // A number given back by a node that had run ahead is as good as free.
        let soon = self.tick_in(self.spec.max_drift.as_millis() as i64) + 1;
        let is_free = |worker: &Worker| worker.next() <= if worker.holder().is_some() { now } else { soon };
        let mut free: Vec<_> = self.allowed().filter(|(_, worker)| is_free(worker)).collect();
        free.sort_by_key(|(number, worker)| Reverse((Some(*number) == last_held, worker.next())));
        let all = self.share.workers(self.spec).take_while(|_| self.pinned.is_none()).chain(self.pinned);
        let choices =
            free.iter().map(|(number, _)| *number).chain(all.filter(|it| !self.used.contains_key(it)));
        // Nodes that start together would all pick the same number, so each lost race widens the choice.
        let choices: Vec<_> = choices.take(1 << (2 * lost_races).min(10)).collect();
        let choice = choices.get(self.generator.storage.context.random_below(choices.len() as u64) as usize);

        let left_ahead =
            self.allowed().find(|(number, worker)| worker.holder().is_none() && Some(*number) == last_held);
        let last_resort = inherited.map(|(_, number)| number).or(left_ahead.map(|(number, _)| number));
        choice.copied().or(last_resort).ok_or_else(|| self.all_held())
    }

    fn size(&self) -> u64 {
        if self.share.is_whole() {
            self.spec.workers.len()
        } else {
            self.share.workers(self.spec).count() as u64
        }
    }

    fn all_held(&self) -> Error {
        let (name, size) = (&self.generator.name, self.size());
        let first_free = self.allowed().map(|(_, worker)| worker.next()).min().unwrap_or(self.tick_in(0));
        let free_at = format_time(Ticks::of(self.spec).start_ms(first_free));
        match self.pinned {
            Some(worker) => Error::conflict(reason!(
                pinned_worker_held,
                "worker {worker} of \"{name}\" is held by another process until {free_at}; stop that \
                 process, or pin another number",
                worker,
                name,
                free_at
            )),
            None => Error::unavailable(reason!(
                workers_all_held,
                "all {size} worker numbers of \"{name}\" are held, and the first comes free at {free_at} \
                 unless its holder renews it; stop a node, or add numbers to `workers` that no other site or \
                 system uses",
                size,
                name,
                free_at
            )),
        }
    }

    /// Keeps a quarter of the pool for nodes, and half of it from any one client.
    fn check_share(&self, client: &str) -> Result<()> {
        let lent =
            || self.used.values().filter(|worker| worker.next() > self.tick_in(0)).filter_map(Worker::client);
        let (name, size) = (&self.generator.name, self.size());
        if lent().count() as u64 >= size - size.div_ceil(4)
            || lent().filter(|to| *to == client).count() as u64 >= size / 2
        {
            return Err(Error::unavailable(format!(
                "clients may hold three quarters of the {size} worker numbers of \"{name}\", and one client half; close \
                 clients that are done, or add numbers to `workers` that no other site or system uses"
            )));
        }
        Ok(())
    }
}
