//! Grants straight from the store: each call is one of `protocol`'s moves.

use std::sync::Arc;

use fahao_core::{Result, SequenceSpec, Source};
use parking_lot::Mutex;

use super::pool::Pool;
use super::source;
use super::worker_file::WorkerFile;
use super::{ForeignCounter, Grants, Origin, RangeGrant, RangeRequest, Window, WindowRequest, async_trait};
use crate::protocol::margins::TimeFloor;
use crate::protocol::window::Ticks;
use crate::protocol::windows::{self, Claimant};
use crate::protocol::{Run, counters, keys};
use crate::storage::{Attempt, StoredGenerator};

pub(crate) struct StoreGrants {
    pub(super) generator: Arc<StoredGenerator>,
    origin: Origin,
    file: WorkerFile,
    foreign: Mutex<Option<(Source, Arc<dyn ForeignCounter>)>>,
}

impl StoreGrants {
    pub(crate) fn new(generator: Arc<StoredGenerator>, origin: Origin) -> Self {
        let file = WorkerFile::open(origin.data_folder.clone(), generator.clone());
        Self { generator, origin, file, foreign: None.into() }
    }

    fn foreign(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        let mut foreign = self.foreign.lock();
        if let Some((_, counter)) = foreign.as_ref().filter(|(opened, _)| opened == source) {
            return Ok(counter.clone());
        }
        Ok(foreign.insert((source.clone(), self.origin.open(source, spec)?)).1.clone())
    }

    async fn try_claim(
        &self,
        claimant: Claimant<'_>,
        request: WindowRequest,
        round: u32,
    ) -> Result<Attempt<Window>> {
        let (generator, storage) = (&self.generator, &self.generator.storage);
        let snapshot = generator.snapshot(&[], false).await?;
        let spec = snapshot.generator().snowflake()?;
        Ticks::of(spec).check(&generator.name, request.now_ms, Ticks::of(spec).at(request.now_ms))?;
        let now_ms = TimeFloor::of(&snapshot.identity, snapshot.generator(), spec).time_at(request.now_ms);
        let pool = Pool::read(generator, spec, snapshot.share(), self.origin.pinned_worker, now_ms).await?;
        let worker = self.file.read(|log| pool.choose(claimant, log, round))?;

        let keys = [keys::worker(&generator.name, worker)];
        let snapshot = generator.snapshot(&keys, true).await?;
        if snapshot.get(0)?.as_ref() != pool.get(worker)
            || !snapshot.generator().snowflake()?.workers.contains(worker)
            || !snapshot.share().has_worker(worker)
        {
            return Ok(Attempt::Conflict);
        }
        let made = self.file.change(|log| windows::claim(&snapshot, worker, claimant, request, log))??;
        storage.commit(&snapshot, made).await
    }

    fn ticks(&self) -> Result<Ticks> {
        self.generator.version().snowflake().map(Ticks::of)
    }
}

#[async_trait]
impl Grants for StoreGrants {
    async fn range(&self, request: RangeRequest) -> Result<RangeGrant> {
        let version = self.generator.version();
        if let spec @ SequenceSpec { source: Some(source), .. } = version.sequence()? {
            return source::range(&self.generator, &*self.foreign(source, spec)?, &request).await;
        }
        let keys = [keys::counter(&self.generator.name, request.period)];
        let ((run, left), token) =
            self.generator.transact(&keys, |snapshot| counters::reserve(snapshot, &request)).await?;
        Ok(RangeGrant { run, receipt: token.map(counters::receipt).unwrap_or_default(), left })
    }

    async fn give_back_range(&self, receipt: &str, unused: Run) -> Result<()> {
        let keys = [keys::counter(&self.generator.name, unused.period)];
        self.generator
            .transact(&keys, |snapshot| counters::give_back_range(snapshot, receipt, unused.first))
            .await
            .map(drop)
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        let (storage, origin, ticks) = (&self.generator.storage, &self.origin, self.ticks()?);
        if origin.offline_start
            && storage.outage().is_some()
            && let Some(window) =
                self.file.read(|log| log.resume_offline(ticks.at(request.now_ms), origin.pinned_worker))
        {
            return Ok(window);
        }
        let claimant = Claimant {
            holder: &storage.context.random_name(),
            client: origin.client.as_deref(),
            label: &origin.label,
        };
        let claimed = storage.retry(|round| self.try_claim(claimant, request, round)).await;
        self.file.change(|log| match &claimed {
            Ok((window, _)) => log.hold(window.clone(), ticks),
            Err(_) => log.forget(claimant.holder),
        })?;
        Ok(claimed?.0)
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        let (keys, client) =
            ([keys::worker(&self.generator.name, window.worker)], self.origin.client.as_deref());
        let (longer, _) = self
            .generator
            .transact(&keys, |snapshot| {
                windows::extend(snapshot, window, client, &self.origin.label, request)
            })
            .await?;
        if let (Some(longer), ticks) = (&longer, self.ticks()?) {
            self.file.change(|log| log.hold(longer.clone(), ticks))?;
        }
        Ok(longer)
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        let keys = [keys::worker(&self.generator.name, window.worker)];
        if self.origin.offline_start {
            // A give-back that fails leaves the window of no use without the store, so see first that it answers.
            self.generator.snapshot(&keys, true).await?;
        }
        (self.generator.transact(&keys, |snapshot| {
            self.file.change(|log| windows::give_back_window(snapshot, window, unused, log))?
        }))
        .await?;
        self.file.read(|log| log.forget(&window.receipt));
        Ok(())
    }

    fn will_stamp(&self, mark: u64, reach_ms: i64) -> Result<()> {
        self.file.change(|log| log.will_stamp(mark, reach_ms))
    }
}
