//! Work that must be committed before it is answered: dense numbers and idempotency keys.
//!
//! Whatever callers queue while one commit is under way shares the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_store::{Key, MAX_COMMIT_BYTES, Token};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::refill::RefillTask;
use super::replies;
use crate::host::CALL_DEADLINE;
use crate::protocol::batch::{self, Answer, Command, Slots};
use crate::protocol::format::Stored;
use crate::protocol::keys::{DENSE, REPLIES, TURNS};
use crate::protocol::moves::Change;
use crate::protocol::{Drawn, Move};
use crate::storage::{Attempt, StoredGenerator};

/// The most commands that may wait on one generator.
const MAX_QUEUED: usize = 200_000;
/// The most that a counter's record, or a reply without its request and numbers, takes.
const RECORD_BYTES: usize = 200;
/// What is left of a commit after the turn and the receipt.
const BATCH_BYTES: usize = MAX_COMMIT_BYTES - 2 * RECORD_BYTES;
/// Lost races after which a node asks the others to let it through.
const PATIENCE: u32 = 2;
const LONGEST_TURN_US: u64 = 250_000;

/// The slot of the turn in a batch's snapshot.
const TURN: usize = 0;

/// At least as many bytes as a command's reply takes in the store.
fn reply_bytes(command: &Command) -> usize {
    let numbers = match command {
        Command::Remember(_, drawn) => drawn.runs.len() * 96 + drawn.wide.len() * 40,
        _ => 0,
    };
    command.idempotency_key().map_or(0, |key| RECORD_BYTES + 2 * key.request.len() + numbers)
}

/// How many of the first `commands` surely need no more than `most_keys` counters.
fn fitting(commands: &[Command], most_keys: usize) -> usize {
    let mut keys = commands[0].counters().len();
    let fits = |pair: &&[Command]| {
        keys += if pair[0].counters().eq(pair[1].counters()) { 0 } else { pair[1].counters().len() };
        keys <= most_keys
    };
    1 + commands.windows(2).take_while(fits).count()
}

struct Job {
    commands: Vec<Command>,
    reply: oneshot::Sender<Vec<Result<Answer>>>,
    queued_us: u64,
}

/// The jobs of one commit, and the records that they touch.
#[derive(Default)]
struct Batch {
    jobs: Vec<Job>,
    slots: Slots,
    keys: Vec<Key>,
    bytes: usize,
}

/// Written by a node that keeps losing. Every commit checks it, so the winners stop and read it.
#[derive(Serialize, Deserialize)]
struct Turn {
    pause_us: u64,
}

impl Stored for Turn {
    const WHAT: &'static str = "a dense sequence's turn";
}

pub(crate) struct Committer {
    generator: Arc<StoredGenerator>,
    /// The jobs, and how many commands they hold.
    queue: Mutex<(VecDeque<Job>, usize)>,
    refill: RefillTask,
    sweeping: AtomicBool,
}

impl Committer {
    pub(crate) fn new(generator: Arc<StoredGenerator>) -> Self {
        Self { generator, queue: Mutex::default(), refill: RefillTask::default(), sweeping: false.into() }
    }

    /// Does one command, and returns the numbers that it was answered with, if any.
    pub(super) async fn numbers(self: &Arc<Self>, command: Command) -> Result<Option<Drawn>> {
        let answer = self.submit(vec![command]).await.pop().transpose()?;
        Ok(if let Some(Answer::Issued(drawn)) = answer { Some(drawn) } else { None })
    }

    /// Does `commands` in order, and answers each once it is durable.
    pub(crate) async fn submit(self: &Arc<Self>, commands: Vec<Command>) -> Vec<Result<Answer>> {
        let count = commands.len();
        let pending = match self.enqueue(commands) {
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
        mut commands: Vec<Command>,
    ) -> Result<Vec<(usize, oneshot::Receiver<Vec<Result<Answer>>>)>> {
        let (context, storage) = (&self.generator.storage.context, &self.generator.storage);
        if commands.iter().any(|command| reply_bytes(command) > MAX_COMMIT_BYTES / 2) {
            let detail = "these IDs are too many to keep for an idempotency key; ask for fewer at a time";
            return Err(Error::new(ErrorKind::TooLarge, detail));
        }
        if commands.iter().any(|command| command.idempotency_key().is_some())
            && !self.sweeping.swap(true, Ordering::Relaxed)
        {
            context.spawn(replies::sweep_for_ever(self.generator.clone()));
        }
        let (most_keys, queued_us) =
            (storage.max_writes().min(BATCH_BYTES / RECORD_BYTES) - 1, context.elapsed_us());
        let (jobs, queued) = &mut *self.queue.lock();
        if *queued + commands.len() > MAX_QUEUED {
            return Err(Error::unavailable(format!(
                "{MAX_QUEUED} commands are waiting for the store; slow down and try again"
            )));
        }
        *queued += commands.len();
        let mut pending = Vec::new();
        while !commands.is_empty() {
            // A job fits one commit. Only a caller's lone command has an idempotency key, so keys are what counts.
            let size = fitting(&commands, most_keys);
            let rest = commands.split_off(size);
            let (reply, answers) = oneshot::channel();
            jobs.push_back(Job { commands: std::mem::replace(&mut commands, rest), reply, queued_us });
            pending.push((size, answers));
        }
        self.refill.wake(|| context.run(self.clone().work()));
        Ok(pending)
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        let context = &self.generator.storage.context;
        let mut turn = None;
        loop {
            let batch = self.next_batch();
            let Some(oldest) = batch.jobs.first() else {
                self.refill.rest(context, Duration::from_secs(3600)).await;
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
                    None => drop(job.reply.send(answers.by_ref().take(job.commands.len()).collect())),
                }
            }
        }
    }

    fn next_batch(&self) -> Batch {
        let storage = &self.generator.storage;
        let (mut batch, now_us) = (Batch::default(), storage.context.elapsed_us());
        batch.keys.push(Key::new(TURNS, self.generator.name.as_str()));
        let (jobs, queued) = &mut *self.queue.lock();
        while let Some(job) = jobs.pop_front() {
            let size = job.commands.len();
            if job.reply.is_closed()
                || now_us.saturating_sub(job.queued_us) > CALL_DEADLINE.as_micros() as u64
            {
                job.fail(&too_slow());
            } else if let Some(job) = batch.admit(job, &self.generator) {
                jobs.push_front(job);
                break;
            }
            *queued -= size;
        }
        batch
    }

    /// Commits a batch. `turn` is the token of the turn that this node has seen and honoured.
    async fn settle(&self, batch: &Batch, turn: &mut Option<Token>) -> Result<Vec<Result<Answer>>> {
        let (storage, context) = (&self.generator.storage, &self.generator.storage.context);
        let commands = || batch.jobs.iter().flat_map(|job| &job.commands);
        let mut fresh = !commands().all(Command::is_proved_by_commit);
        let (mut lost_races, mut has_yielded) = (0, false);
        loop {
            let (began_us, suspicions) = (context.elapsed_us(), storage.suspicions());
            let snapshot =
                match self.generator.snapshot(&batch.keys, std::mem::replace(&mut fresh, true)).await {
                    // One lost connection fails no caller, while nothing has been written.
                    Err(_) if storage.was_passing_failure(suspicions).await => continue,
                    snapshot => snapshot?,
                };
            let known_turn = std::mem::replace(turn, snapshot.token(TURN));
            // Never twice running, or a node could yield for ever.
            has_yielded = !has_yielded && known_turn.is_some() && known_turn != *turn;
            if has_yielded {
                let pause_us =
                    snapshot.get::<Turn>(TURN)?.map_or(0, |asked| asked.pause_us).min(LONGEST_TURN_US);
                context.sleep(Duration::from_micros(pause_us + context.random_below(pause_us))).await;
                continue;
            }
            let agreed_ms = replies::agreed_time(
                storage,
                batch.slots.replies.values().flat_map(|slot| &snapshot.records[*slot]).collect(),
            )
            .await?;
            let made = batch::apply(&snapshot, &batch.slots, commands(), context.now_ms(), agreed_ms)?;
            let made = match turn {
                _ if made.writes.is_empty() => made,
                Some(_) => made.change(TURN, Change::Keep),
                None => made.put(TURN, &Turn { pause_us: 0 }),
            };
            if let Attempt::Done(answers, _) = storage.commit(&snapshot, made).await? {
                return Ok(answers);
            }
            lost_races += u32::from(!snapshot.is_cached);
            if lost_races >= PATIENCE {
                let ask =
                    Move::granting(()).put(TURN, &Turn { pause_us: context.elapsed_us() - began_us + 500 });
                if let Attempt::Done((), token) = storage.commit(&snapshot, ask).await? {
                    *turn = token;
                }
                lost_races = 0;
            }
        }
    }
}

impl Job {
    fn fail(self, error: &Error) {
        let _ = self.reply.send(self.commands.iter().map(|_| Err(error.clone())).collect());
    }
}

impl Batch {
    /// Adds `job`, or hands it back if the commit has no room for it.
    fn admit(&mut self, job: Job, generator: &StoredGenerator) -> Option<Job> {
        let (had_keys, had_bytes) = (self.keys.len(), self.bytes);
        for command in &job.commands {
            self.bytes += reply_bytes(command);
            let reply = command.idempotency_key().map(|key| key.key.as_slice());
            for (name, family) in
                command.counters().map(|name| (name, DENSE)).chain(reply.map(|name| (name, REPLIES)))
            {
                let slots = if family == DENSE { &mut self.slots.counters } else { &mut self.slots.replies };
                if !slots.contains_key(name) {
                    slots.insert(name.to_vec(), self.keys.len());
                    self.keys.push(Key::new(generator.namespace(family), name));
                    self.bytes += RECORD_BYTES;
                }
            }
        }
        let fits = self.keys.len() <= generator.storage.max_writes() && self.bytes <= BATCH_BYTES;
        if fits || self.jobs.is_empty() {
            self.jobs.push(job);
            return None;
        }
        self.keys.truncate(had_keys);
        self.bytes = had_bytes;
        [&mut self.slots.counters, &mut self.slots.replies]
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
