//! Work that must be committed before it is answered: dense numbers and idempotency keys.
//!
//! Whatever callers queue while one commit is under way shares the next.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Kind, Result};
use fahao_store::{Key, MAX_COMMIT_BYTES, Op, Token};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::counter::{self, CounterAction, CounterOp};
use super::keeper::Keeper;
use super::replies::{self, Memo, Reply};
use crate::host::CALL_DEADLINE;
use crate::ids::Drawn;
use crate::ledger::{Book, View};
use crate::records::{self, DENSE, Mark, REPLIES, TURNS};
use crate::{GeneratorStatus, Run};

/// The most commands that may wait on one generator.
const MAX_QUEUED: usize = 200_000;
/// Parts of a commit that are not the callers': the identity, the definition and the turn.
const GUARDS: usize = 3;
/// The most that a counter's record, or a reply without its request and numbers, takes.
const RECORD_BYTES: usize = 200;
/// Lost races after which a node asks the others to let it through.
const PATIENCE: u32 = 2;
const LONGEST_TURN_US: u64 = 250_000;

pub(crate) enum Work {
    Counter(CounterOp, Option<Memo>),
    /// What an idempotency key was given, if anything.
    Recall(Memo),
    /// Gives these numbers to an idempotency key, unless it has some.
    Remember(Memo, Drawn),
}

pub(crate) enum Answer {
    Issued(Drawn),
    Current(Option<u64>),
    Changed(bool),
    Unseen,
}

impl Work {
    fn counter(&self) -> Option<&[u8]> {
        match self {
            Self::Counter(op, _) => Some(op.key.as_deref().unwrap_or_default()),
            _ => None,
        }
    }

    fn memo(&self) -> Option<&Memo> {
        match self {
            Self::Counter(_, memo) => memo.as_ref(),
            Self::Recall(memo) | Self::Remember(memo, _) => Some(memo),
        }
    }

    /// At least as many bytes as its reply takes in the store.
    fn reply_bytes(&self) -> usize {
        let numbers = if let Self::Remember(_, drawn) = self { drawn.stored_bytes() } else { 0 };
        self.memo().map_or(0, |memo| RECORD_BYTES + 2 * memo.request.len() + numbers)
    }
}

struct Job {
    works: Vec<Work>,
    reply: oneshot::Sender<Vec<Result<Answer>>>,
    queued_us: u64,
}

/// The jobs of one commit, and the records that they touch, each with its place in the view.
#[derive(Default)]
struct Batch {
    jobs: Vec<Job>,
    counters: BTreeMap<Vec<u8>, usize>,
    replies: BTreeMap<Vec<u8>, usize>,
    keys: Vec<Key>,
    bytes: usize,
}

/// Written by a node that keeps losing. Every commit checks it, so the winners stop and read it.
#[derive(Serialize, Deserialize)]
struct Turn {
    pause_us: u64,
}

pub(crate) struct Committer {
    book: Arc<Book>,
    /// The jobs, and how many commands they hold.
    queue: Mutex<(VecDeque<Job>, usize)>,
    keeper: Keeper,
    sweeping: AtomicBool,
}

impl Committer {
    pub(crate) fn new(book: Arc<Book>) -> Self {
        Self { book, queue: Mutex::default(), keeper: Keeper::default(), sweeping: false.into() }
    }

    /// Notes how much of a dense sequence's own counter was gone when this node last saw it.
    pub(crate) fn report(&self, status: &mut GeneratorStatus) {
        let (ledger, entry) = (&self.book.ledger, self.book.entry());
        let seen = records::decode_some::<Mark>(
            ledger.state.lock().seen.get(&Key::new(self.book.folder(DENSE), [])),
        );
        if let (Kind::Sequence(spec), Ok(Some(mark))) = (&entry.spec.kind, seen) {
            let is_current = mark.period >= spec.calendar.period_at(ledger.context.now_ms());
            status.note_share(spec, Run::rest_of(spec, if is_current { mark.next } else { 0 }, 0).count);
        }
    }

    /// Does `works` in order, and answers each once it is durable.
    pub(crate) async fn submit(self: &Arc<Self>, works: Vec<Work>) -> Vec<Result<Answer>> {
        let count = works.len();
        let pending = match self.enqueue(works) {
            Ok(pending) => pending,
            Err(error) => return (0..count).map(|_| Err(error.clone())).collect(),
        };
        let mut answers = Vec::new();
        for (size, job) in pending {
            let dropped = |_| (0..size).map(|_| Err(Error::unavailable("the engine has stopped"))).collect();
            answers.extend(job.await.unwrap_or_else(dropped));
        }
        answers
    }

    #[expect(clippy::type_complexity, reason = "each job's size and answers")]
    fn enqueue(
        self: &Arc<Self>,
        mut works: Vec<Work>,
    ) -> Result<Vec<(usize, oneshot::Receiver<Vec<Result<Answer>>>)>> {
        let (context, ledger) = (&self.book.ledger.context, &self.book.ledger);
        if works.iter().any(|work| work.reply_bytes() > MAX_COMMIT_BYTES / 2) {
            let detail = "these IDs are too many to keep for an idempotency key; ask for fewer at a time";
            return Err(Error::new(ErrorKind::TooLarge, detail));
        }
        if works.iter().any(|work| work.memo().is_some()) && !self.sweeping.swap(true, Ordering::Relaxed) {
            context.spawn(replies::sweep_for_ever(self.book.clone()));
        }
        let (most_keys, queued_us) =
            (ledger.store.max_ops().min(MAX_COMMIT_BYTES / RECORD_BYTES) - GUARDS, context.elapsed_us());
        let (jobs, queued) = &mut *self.queue.lock();
        if *queued + works.len() > MAX_QUEUED {
            return Err(Error::unavailable(format!(
                "{MAX_QUEUED} commands are waiting for the store; slow down and try again"
            )));
        }
        *queued += works.len();
        let mut pending = Vec::new();
        while !works.is_empty() {
            // A job fits one commit. Only a caller's lone command has a memo, so keys are what counts.
            let changes =
                works.windows(2).enumerate().filter(|(_, pair)| pair[0].counter() != pair[1].counter());
            let size = changes.map(|(index, _)| index + 1).nth(most_keys - 1).unwrap_or(works.len());
            let rest = works.split_off(size);
            let (reply, answers) = oneshot::channel();
            jobs.push_back(Job { works: std::mem::replace(&mut works, rest), reply, queued_us });
            pending.push((size, answers));
        }
        self.keeper.wake(|| context.run(self.clone().keep()));
        Ok(pending)
    }

    async fn keep(self: Arc<Self>) -> Result<()> {
        let context = &self.book.ledger.context;
        let mut turn = None;
        loop {
            let batch = self.next_batch();
            let Some(oldest) = batch.jobs.first() else {
                self.keeper.rest(context, Duration::from_secs(3600)).await;
                continue;
            };
            // A batch gets a fair try even if its oldest job is nearly out of time.
            let waited = Duration::from_micros(context.elapsed_us().saturating_sub(oldest.queued_us));
            let allowed = CALL_DEADLINE.saturating_sub(waited).max(CALL_DEADLINE / 5);
            let answers = context
                .timeout(allowed, self.settle(&batch, &mut turn))
                .await
                .unwrap_or_else(|_| Err(too_slow()));
            let (mut answers, failure) = answers
                .map_or_else(|error| (Vec::new().into_iter(), Some(error)), |all| (all.into_iter(), None));
            for job in batch.jobs {
                match &failure {
                    Some(error) => job.fail(error),
                    None => drop(job.reply.send(answers.by_ref().take(job.works.len()).collect())),
                }
            }
        }
    }

    fn next_batch(&self) -> Batch {
        let ledger = &self.book.ledger;
        let (mut batch, now_us) = (Batch::default(), ledger.context.elapsed_us());
        batch.keys.push(Key::new(TURNS, self.book.name.as_str()));
        let (jobs, queued) = &mut *self.queue.lock();
        while let Some(job) = jobs.pop_front() {
            let size = job.works.len();
            if job.reply.is_closed()
                || now_us.saturating_sub(job.queued_us) > CALL_DEADLINE.as_micros() as u64
            {
                job.fail(&too_slow());
            } else if let Some(job) = batch.admit(job, &self.book) {
                jobs.push_front(job);
                break;
            }
            *queued -= size;
        }
        batch
    }

    async fn settle(&self, batch: &Batch, turn: &mut Option<Token>) -> Result<Vec<Result<Answer>>> {
        let (book, ledger) = (&self.book, &self.book.ledger);
        // Numbers are proved by their commit. Any other answer needs a read.
        let mut fresh = (batch.jobs.iter().flat_map(|job| &job.works)).any(|work| {
            !matches!(work, Work::Counter(CounterOp { action: CounterAction::Next { .. }, .. }, None))
        });
        let (mut lost_races, mut has_yielded) = (0, false);
        loop {
            let (began_us, doubts) = (ledger.context.elapsed_us(), ledger.doubts());
            let view = match book.view(&batch.keys, fresh).await {
                // One lost connection fails no caller, while nothing has been written.
                Err(_) if ledger.doubts() != doubts && ledger.trusted().await.is_ok() => continue,
                view => view?,
            };
            let known_turn = std::mem::replace(turn, view.token());
            // Never twice running, or a node could yield for ever.
            has_yielded = !has_yielded && known_turn.is_some() && known_turn != *turn;
            if has_yielded {
                let asked: Option<Turn> = records::decode_some(view.records[0].as_ref())?;
                let pause_us = asked.map_or(0, |asked| asked.pause_us).min(LONGEST_TURN_US);
                ledger
                    .context
                    .sleep(Duration::from_micros(pause_us + ledger.context.random_below(pause_us)))
                    .await;
                fresh = true;
                continue;
            }
            let (answers, mut ops) = self.apply(batch, &view)?;
            if ops.is_empty() && fresh {
                return Ok(answers);
            }
            if !ops.is_empty() {
                ops.extend(turn.map(|token| Op::Check(batch.keys[0].clone(), token)));
                let made =
                    turn.is_none().then(|| ledger.write(batch.keys[0].clone(), None, &Turn { pause_us: 0 }));
                ops.extend(made);
                if book.commit(&view, ops).await? {
                    return Ok(answers);
                }
                lost_races += u32::from(fresh);
            }
            fresh = true;
            if lost_races >= PATIENCE {
                let pause_us = (ledger.context.elapsed_us() - began_us) + 500;
                let ask = ledger.write(batch.keys[0].clone(), view.records[0].as_ref(), &Turn { pause_us });
                let token = ask.record().map(|record| record.token);
                if book.commit(&view, vec![ask]).await? {
                    *turn = token;
                }
                lost_races = 0;
            }
        }
    }

    /// The answers to a batch, and the writes that make them true.
    fn apply(&self, batch: &Batch, view: &View) -> Result<(Vec<Result<Answer>>, Vec<Op>)> {
        let ledger = &self.book.ledger;
        let now_ms = ledger.context.now_ms();
        let expires_ms = now_ms.saturating_add(view.entry.spec.idempotency_ttl.as_millis() as i64);
        let period = view.sequence().map_or(0, |spec| spec.calendar.period_at(now_ms));
        let mut marks: Vec<Option<Mark>> = vec![None; batch.keys.len()];
        for &slot in batch.counters.values() {
            marks[slot] = records::decode_some(view.records[slot].as_ref())?;
        }
        let (stored_marks, mut new_replies) = (marks.clone(), BTreeMap::<usize, Reply>::new());

        let mut answer = |work: &Work| {
            let memo = work.memo().map(|memo| (memo, batch.replies[&memo.key]));
            if let Some((memo, slot)) = memo {
                let stored: Option<Reply> = records::decode_some(view.records[slot].as_ref())?;
                if let Some(reply) =
                    new_replies.get(&slot).or(stored.as_ref()).filter(|reply| reply.expires_ms > now_ms)
                {
                    return reply.replay(memo).map(Answer::Issued);
                }
            }
            let answer = match work {
                Work::Recall(_) => Answer::Unseen,
                Work::Remember(_, drawn) => Answer::Issued(drawn.clone()),
                Work::Counter(op, _) => {
                    let mark = &mut marks[batch.counters[op.key.as_deref().unwrap_or_default()]];
                    counter::apply(&self.book.name, view, view.sequence()?, period, mark, op.action)?
                }
            };
            if let (Some((memo, slot)), Answer::Issued(drawn)) = (memo, &answer) {
                new_replies
                    .insert(slot, Reply { request: memo.request.clone(), expires_ms, drawn: drawn.clone() });
            }
            Ok(answer)
        };
        let answers = batch.jobs.iter().flat_map(|job| &job.works).map(&mut answer).collect();

        let place = |slot: usize| (batch.keys[slot].clone(), view.records[slot].as_ref());
        let changed = marks.iter().enumerate().filter(|(slot, mark)| **mark != stored_marks[*slot]);
        let mut ops: Vec<_> = changed
            .map(|(slot, mark)| (place(slot), mark))
            .map(|((key, old), mark)| ledger.write(key, old, mark))
            .collect();
        ops.extend(
            new_replies
                .iter()
                .map(|(slot, reply)| (place(*slot), reply))
                .map(|((key, old), reply)| ledger.write(key, old, reply)),
        );
        Ok((answers, ops))
    }
}

impl Job {
    fn fail(self, error: &Error) {
        let _ = self.reply.send(self.works.iter().map(|_| Err(error.clone())).collect());
    }
}

impl Batch {
    /// Adds `job`, or hands it back if the commit has no room for it.
    fn admit(&mut self, job: Job, book: &Book) -> Option<Job> {
        let (had_keys, had_bytes) = (self.keys.len(), self.bytes);
        for work in &job.works {
            self.bytes += work.reply_bytes();
            let memo = work.memo().map(|memo| memo.key.as_slice());
            for (name, slots, family) in
                [(work.counter(), &mut self.counters, DENSE), (memo, &mut self.replies, REPLIES)]
            {
                if let Some(name) = name.filter(|name| !slots.contains_key(*name)) {
                    slots.insert(name.to_vec(), self.keys.len());
                    self.keys.push(Key::new(book.folder(family), name));
                    self.bytes += RECORD_BYTES;
                }
            }
        }
        let fits =
            self.keys.len() - 1 + GUARDS <= book.ledger.store.max_ops() && self.bytes <= MAX_COMMIT_BYTES;
        if fits || self.jobs.is_empty() {
            self.jobs.push(job);
            return None;
        }
        self.keys.truncate(had_keys);
        self.bytes = had_bytes;
        [&mut self.counters, &mut self.replies]
            .into_iter()
            .for_each(|slots| slots.retain(|_, slot| *slot < had_keys));
        Some(job)
    }
}

fn too_slow() -> Error {
    Error::unavailable(
        "the store did not commit within 5 s; try again, with an idempotency key to leave no gap",
    )
}
