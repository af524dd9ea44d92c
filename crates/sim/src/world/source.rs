//! Another system's counter, which a sequence takes its ranges from and which can restart from a snapshot.

use std::ops::Range;
use std::sync::Arc;

use fahao_core::{Error, Result, SequenceSpec, Source};
use fahao_engine::grants::{Fence, ForeignCounter, Sources, async_trait};

use super::{Process, note, sleep};

#[derive(Clone, Copy, Default)]
pub(crate) struct SourceCounter {
    /// The last number that was taken.
    pub(crate) last: u64,
    /// What `last` was when the counter was last saved.
    pub(crate) saved: u64,
    /// The most that `last` has ever been.
    pub(crate) highest: u64,
}

impl SourceCounter {
    pub(crate) fn take(&mut self, span: u64) -> Range<u64> {
        self.last += span;
        self.highest = self.highest.max(self.last);
        self.last - span + 1..self.last + 1
    }
}

impl Process {
    pub(crate) fn sources(self: &Arc<Self>) -> Arc<dyn Sources> {
        Arc::new(Connection { process: self.clone(), subject: 0 })
    }
}

struct Connection {
    process: Arc<Process>,
    subject: usize,
}

impl Sources for Connection {
    fn open(&self, source: &Source, _: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        let subject = self.process.world.scenario.subjects.iter().position(|it| it.name == source.key);
        let subject = subject.expect("a source's key is its subject's name");
        Ok(Arc::new(Self { process: self.process.clone(), subject }))
    }
}

#[async_trait]
impl ForeignCounter for Connection {
    async fn take(&self, span: u64) -> Result<Range<u64>> {
        let (process, world) = (&self.process, &self.process.world);
        let latency = || if process.is_struck(world.scenario.odds.message) { world.some_time() } else { 1 };
        sleep(latency()).await;
        let taken = {
            let counter = &mut world.sources.lock()[self.subject];
            if world.dice.one_in(3) {
                counter.saved = counter.last;
            }
            counter.take(span)
        };
        note!(world, "{process} takes {taken:?} from the source");
        sleep(latency()).await;
        match process.is_struck(world.scenario.odds.message) {
            true => Err(Error::unavailable("the source's reply was lost")),
            false => Ok(taken),
        }
    }

    async fn fence(&self, _: u64) -> Result<Fence> {
        unreachable!("the simulated operator never detaches")
    }
}
