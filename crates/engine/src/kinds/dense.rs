//! A sequence with no gaps, and a counter for each key: every number is committed before it is answered.

use std::sync::Arc;

use fahao_core::Result;
use fahao_store::{Key, async_trait};

use super::committer::Committer;
use super::kind::{GeneratorStatus, Kind};
use super::leases::Leases;
use super::replies;
use super::request::Request;
use crate::peer::{Call, Reply, not_the_owner};
use crate::protocol::batch::{Command, CounterOp};
use crate::protocol::counters::{Counter, CounterAction};
use crate::protocol::{Drawn, Run, dates, format, keys};
use crate::storage::StoredGenerator;

pub(super) struct Dense {
    generator: Arc<StoredGenerator>,
    committer: Arc<Committer>,
}

impl Dense {
    pub(super) fn new((generator, leases): (Arc<StoredGenerator>, Arc<Leases>)) -> Self {
        Self { committer: Committer::new(generator.clone(), Some(leases)).into(), generator }
    }

    fn place(&self, op: CounterOp) -> Result<CounterOp> {
        Ok(dates::place(self.generator.version().sequence()?, op, self.generator.storage.context.now_ms()))
    }
}

#[async_trait]
impl Kind for Dense {
    fn counters(&self) -> Option<&Arc<Committer>> {
        Some(&self.committer)
    }

    async fn take(self: Arc<Self>, request: &Request<'_>, out: &mut Drawn) -> Result<()> {
        if request.count == 0 {
            return self.generator.storage.trusted().await;
        }
        let action = match *request {
            Request { count, date: Some(date), .. } => CounterAction::NextOn { count, date },
            Request { count, consecutive, .. } => CounterAction::Next { count, consecutive },
        };
        let op = self.place(CounterOp { key: request.key.map(<[u8]>::to_vec), action })?;
        *out =
            self.committer.numbers(Command::Counter(op, replies::key_of(request))).await?.unwrap_or_default();
        Ok(())
    }

    async fn answer(self: Arc<Self>, call: Call) -> Result<Reply> {
        let Call::Commit { version, commands, .. } = call else { return Err(not_the_owner()) };
        let answers = self.committer.submit_forwarded(&version, commands).await?;
        Ok(Reply::Answers(answers.into_iter().map(|answer| answer.map_err(Into::into)).collect()))
    }

    fn is_owner(&self) -> bool {
        self.committer.has_followers()
    }

    /// Notes how much of the generator's own counter was gone when this node last saw it.
    fn report(&self, status: &mut GeneratorStatus) {
        let own = self.place(CounterOp { key: None, action: CounterAction::Current });
        let name = own.ok().and_then(|op| op.key).unwrap_or_default();
        let (storage, key) = (&self.generator.storage, Key::new(self.generator.namespace(keys::DENSE), name));
        let seen = storage.witness(|witness| format::decode_some::<Counter>(witness.seen(&key)));
        status.kind = "dense".into();
        if let (Ok(spec), Ok(Some(counter))) = (self.generator.version().sequence(), seen) {
            let is_current = counter.period() >= spec.calendar.period_at(storage.context.now_ms());
            status.note_share(spec, Run::rest_of(spec, if is_current { counter.next() } else { 0 }, 0).count);
        }
    }
}
