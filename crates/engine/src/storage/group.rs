//! Joins the commits of many strict counters into few, as when a node succeeds the owner of a thousand.
//!
//! Each part keeps all its conditions, so a joined commit is applied only where each part alone would have been.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fahao_core::Result;
use fahao_store::{Key, MAX_COMMIT_BYTES, Op, Outcome};
use tokio::sync::oneshot;

use super::Storage;
use crate::host::Task;

type Reply = oneshot::Sender<Result<Outcome>>;

#[derive(Default)]
pub(super) struct Queue {
    parts: VecDeque<(Vec<Op>, Reply)>,
    is_sending: bool,
}

impl Queue {
    /// The parts that fit in one commit of `most` operations. With none, the queue is no longer being sent.
    fn next_commit(&mut self, most: usize) -> (Vec<Op>, Vec<Reply>) {
        let (mut joined, mut replies, mut bytes) = (BTreeMap::<Key, Op>::new(), Vec::new(), 0);
        while let Some((ops, _)) = self.parts.front() {
            bytes += ops.iter().filter_map(Op::record).map(|record| record.value.len()).sum::<usize>();
            // A commit names each key once, so two parts may share only the very same check.
            let is_compatible = |op: &Op| match (joined.get(op.key()), op) {
                (Some(Op::Check(_, token)), Op::Check(_, own)) => token == own,
                (other, _) => other.is_none(),
            };
            let fits = joined.len() + ops.len() <= most && bytes <= MAX_COMMIT_BYTES / 2;
            if !(replies.is_empty() || (fits && ops.iter().all(is_compatible))) {
                break;
            }
            let (ops, reply) = self.parts.pop_front().expect("it has just been looked at");
            joined.extend(ops.into_iter().map(|op| (op.key().clone(), op)));
            replies.push(reply);
        }
        self.is_sending = !replies.is_empty();
        (joined.into_values().collect(), replies)
    }
}

impl Storage {
    pub(super) async fn send_with_others(self: &Arc<Self>, ops: Vec<Op>) -> Result<Outcome> {
        let (reply, outcome) = Task::pending();
        let was_sending = {
            let queue = &mut *self.group.lock();
            queue.parts.push_back((ops, reply));
            std::mem::replace(&mut queue.is_sending, true)
        };
        if !was_sending {
            self.context.spawn(self.clone().send_queue());
        }
        outcome.await
    }

    async fn send_queue(self: Arc<Self>) {
        loop {
            // The tasks that are ready to run may have parts to add.
            tokio::task::yield_now().await;
            let (ops, replies) = self.group.lock().next_commit(self.max_writes());
            if replies.is_empty() {
                return;
            }
            let outcome = async { self.send(&self.snapshot_of(&[], Vec::new())?, ops).await }.await;
            replies.into_iter().for_each(|reply| drop(reply.send(outcome.clone())));
        }
    }
}
