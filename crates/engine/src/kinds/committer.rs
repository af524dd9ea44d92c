//! Work that must be committed before it is answered: dense numbers and idempotency keys.
//!
//! Whatever callers queue while one commit is under way shares the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result, reason};
use fahao_store::{Key, MAX_COMMIT_BYTES};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::leases::Leases;
use super::refill::RefillTask;
use super::replies;
use super::turns::{FOLLOW_FOR_US, GREETING_PATIENCE, Response, Turn, Turns};
use crate::host::CALL_DEADLINE;
use crate::peer::{Call, Failure, MAX_PARTS, Reply, not_the_owner};
use crate::protocol::batch::{self, Answer, Command, Slots};
use crate::protocol::format::{FORMAT, Stored};
use crate::protocol::forwarding::version_name;
use crate::protocol::keys::{DENSE, REPLIES, TURNS};
use crate::protocol::moves::Change;
use crate::protocol::{Drawn, Move, Snapshot};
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
        // The date, and the name of the counter.
        Command::Counter(op, _) => 48 + 4 * op.key.as_ref().map_or(0, Vec::len),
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
    /// It is another node's batch, and must not be sent on.
    forwarded: bool,
}

/// The jobs of one commit, and the records that they touch.
#[derive(Default)]
struct Batch {
    jobs: Vec<Job>,
    slots: Slots,
    keys: Vec<Key>,
    bytes: usize,
    commands: usize,
}

pub(crate) struct Committer {
    generator: Arc<StoredGenerator>,
    /// The way to a dense sequence's owner.
    leases: Option<Arc<Leases>>,
    /// The jobs, and how many commands they hold.
    queue: Mutex<(VecDeque<Job>, usize)>,
    refill: RefillTask,
    sweeping: AtomicBool,
    /// The elapsed time until which another node will pass its commands to this one.
    followed_until_us: AtomicU64,
}

impl Committer {
    pub(crate) fn new(generator: Arc<StoredGenerator>, leases: Option<Arc<Leases>>) -> Self {
        Self {
            generator,
            leases,
            queue: Mutex::default(),
            refill: RefillTask::default(),
            sweeping: false.into(),
            followed_until_us: 0.into(),
        }
    }

    /// Does one command, and returns the numbers that it was answered with, if any.
    pub(super) async fn numbers(self: &Arc<Self>, command: Command) -> Result<Option<Drawn>> {
        let answer = self.submit(vec![command]).await.pop().transpose()?;
        Ok(if let Some(Answer::Issued(drawn)) = answer { Some(drawn) } else { None })
    }

    /// Does `commands` in order, and answers each once it is durable.
    pub(crate) async fn submit(self: &Arc<Self>, commands: Vec<Command>) -> Vec<Result<Answer>> {
        let count = commands.len();
        let pending = match self.enqueue(commands, false) {
            Ok(pending) => pending,
            Err(error) => return (0..count).map(|_| Err(error.clone())).collect(),
        };
        let mut answers = Vec::new();
        for (size, job) in pending {
            let dropped = |_| {
                (0..size)
                    .map(|_| Err(Error::unavailable(reason!(committer_stopped, "the engine has stopped"))))
                    .collect()
            };
            answers.extend(job.await.unwrap_or_else(dropped));
        }
        answers
    }

    /// Does another node's batch, which it made under that `version` of the definition. After an error, nothing was done.
    pub(super) async fn submit_forwarded(
        self: &Arc<Self>,
        version: &str,
        commands: Vec<Command>,
    ) -> Result<Vec<Result<Answer>>> {
        let is_listening = self.leases.as_ref().is_some_and(|leases| leases.link.address().is_some());
        if !is_listening || version != version_name(self.generator.version().token) {
            return Err(not_the_owner());
        }
        let count = commands.len();
        let (_, job) = self.enqueue(commands, true)?.pop().ok_or_else(not_the_owner)?;
        let answers = job.await.unwrap_or_else(|_| (0..count).map(|_| Err(too_slow())).collect());
        if answers.is_empty() {
            return Err(not_the_owner());
        }
        let now_us = self.generator.storage.context.elapsed_us();
        self.followed_until_us.store(now_us + FOLLOW_FOR_US, Ordering::Relaxed);
        Ok(answers)
    }

    pub(super) fn has_followers(&self) -> bool {
        self.generator.storage.context.elapsed_us() < self.followed_until_us.load(Ordering::Relaxed)
    }

    #[expect(clippy::type_complexity, reason = "each job's size and answers")]
    fn enqueue(
        self: &Arc<Self>,
        mut commands: Vec<Command>,
        forwarded: bool,
    ) -> Result<Vec<(usize, oneshot::Receiver<Vec<Result<Answer>>>)>> {
        let (context, storage) = (&self.generator.storage.context, &self.generator.storage);
        if commands.iter().any(|command| reply_bytes(command) > MAX_COMMIT_BYTES / 2) {
            let detail = reason!(
                too_many_idempotent_ids,
                "these IDs are too many to keep for an idempotency key; ask for fewer at a time"
            );
            return Err(Error::because(ErrorKind::TooLarge, detail));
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
            return Err(Error::unavailable(reason!(
                store_queue_full,
                "{limit} commands are waiting for the store; slow down and try again",
                limit = MAX_QUEUED
            )));
        }
        *queued += commands.len();
        let mut pending = Vec::new();
        while !commands.is_empty() {
            // A job fits one commit. Only a caller's lone command has an idempotency key, so keys are what counts.
            // Another node's batch fits as it is.
            let size = if forwarded { commands.len() } else { fitting(&commands, most_keys) };
            let rest = commands.split_off(size);
            let (reply, answers) = oneshot::channel();
            jobs.push_back(Job {
                commands: std::mem::replace(&mut commands, rest),
                reply,
                queued_us,
                forwarded,
            });
            pending.push((size, answers));
        }
        self.refill.wake(|| context.run(self.clone().work()));
        Ok(pending)
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        let (context, mut turns) = (&self.generator.storage.context, Turns::default());
        loop {
            let owner = turns.followed(context.elapsed_us());
            let mut batch = self.next_batch(if owner.is_some() { 4 * MAX_PARTS } else { usize::MAX });
            let owner = owner.filter(|_| batch.can_be_forwarded());
            if owner.is_some() {
                // With no answers, the sender knows that nothing was done.
                batch
                    .jobs
                    .extract_if(.., |job| job.forwarded)
                    .for_each(|job| drop(job.reply.send(Vec::new())));
            }
            let Some(oldest) = batch.jobs.first() else {
                if self.queue.lock().0.is_empty() {
                    self.refill.rest(context, Duration::from_secs(3600)).await;
                }
                continue;
            };
            // A batch gets a fair try even if its oldest job is nearly out of time.
            let waited = Duration::from_micros(context.elapsed_us().saturating_sub(oldest.queued_us));
            let allowed = CALL_DEADLINE.saturating_sub(waited).max(CALL_DEADLINE / 5);
            let attempt = async {
                match owner.zip(self.leases.as_ref()) {
                    Some((owner, leases)) => Ok(self.forward(&mut batch, owner, leases, &mut turns).await),
                    None => self.settle(&batch, &mut turns).await,
                }
            };
            match context.timeout(allowed, attempt).await.unwrap_or_else(|_| Err(too_slow())) {
                Ok(Some(answers)) => {
                    let mut answers = answers.into_iter();
                    for job in batch.jobs {
                        let _ = job.reply.send(answers.by_ref().take(job.commands.len()).collect());
                    }
                }
                Ok(None) => {
                    let (jobs, queued) = &mut *self.queue.lock();
                    *queued += batch.commands().count();
                    batch.jobs.into_iter().rev().for_each(|job| jobs.push_front(job));
                }
                Err(error) => batch.jobs.into_iter().for_each(|job| job.fail(&error)),
            }
        }
    }

    /// Has `owner` commit the batch. With no answers, the jobs that are left in it may be tried again.
    async fn forward(
        &self,
        batch: &mut Batch,
        owner: String,
        leases: &Leases,
        turns: &mut Turns,
    ) -> Option<Vec<Result<Answer>>> {
        let (context, commands) =
            (&self.generator.storage.context, batch.commands().cloned().collect::<Vec<_>>());
        let (count, version) = (commands.len(), version_name(self.generator.version().token));
        // In case this is cut short.
        turns.shun(owner.clone(), context.elapsed_us());
        match leases
            .call(&owner, &Call::Commit { generator: self.generator.name.clone(), version, commands })
            .await
        {
            Ok(Reply::Answers(answers)) if answers.len() == count => {
                let answers: Vec<_> = answers.into_iter().map(|answer| answer.map_err(Error::from)).collect();
                // An owner that has lost the store is of no use to a node that may still have it.
                if !answers.iter().any(|it| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::Unavailable))
                {
                    turns.follow(owner, context.elapsed_us());
                }
                return Some(answers);
            }
            Ok(Reply::Refused(_)) | Err(Failure::Unsent(_)) => {}
            _ => {
                let in_doubt =
                    batch.jobs.extract_if(.., |job| !job.commands.iter().all(Command::is_repeatable));
                in_doubt.for_each(|job| job.fail(&Failure::InDoubt.into()));
            }
        }
        turns.shun(owner, context.elapsed_us());
        None
    }

    fn next_batch(&self, most_commands: usize) -> Batch {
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
            } else if let Some(job) = batch.admit(job, &self.generator, most_commands) {
                jobs.push_front(job);
                break;
            }
            *queued -= size;
        }
        batch
    }

    /// Commits a batch, unless it finds an owner to pass it to.
    async fn settle(&self, batch: &Batch, turns: &mut Turns) -> Result<Option<Vec<Result<Answer>>>> {
        let (storage, context) = (&self.generator.storage, &self.generator.storage.context);
        let mut fresh = !batch.commands().all(Command::is_proved_by_commit);
        let (mut lost_races, mut has_yielded) = (0, false);
        loop {
            let (began_us, suspicions) = (context.elapsed_us(), storage.suspicions());
            let snapshot =
                match self.generator.snapshot(&batch.keys, std::mem::replace(&mut fresh, true)).await {
                    // One lost connection fails no caller, while nothing has been written.
                    Err(_) if storage.was_passing_failure(suspicions).await => continue,
                    snapshot => snapshot?,
                };
            if !snapshot.is_cached {
                turns.note_read(context.elapsed_us() - began_us);
            }
            let known_turn = std::mem::replace(&mut turns.seen, snapshot.token(TURN));
            let is_new_turn = known_turn.is_some() && known_turn != turns.seen;
            let turn = || snapshot.get::<Turn>(TURN).map(Option::unwrap_or_default);
            if (is_new_turn || lost_races > 0)
                && batch.can_be_forwarded()
                && self.settle_ownership(&snapshot, turn()?, turns).await?
            {
                if turns.followed(context.elapsed_us()).is_some() {
                    return Ok(None);
                }
                continue;
            }
            // Never twice running, or a node could yield for ever.
            has_yielded = !has_yielded && is_new_turn;
            if has_yielded {
                let pause_us = turn()?.pause_us.min(LONGEST_TURN_US);
                context.sleep(Duration::from_micros(pause_us + context.random_below(pause_us))).await;
                continue;
            }
            let agreed_ms = replies::agreed_time(
                storage,
                batch.slots.replies.values().flat_map(|slot| &snapshot.records[*slot]).collect(),
            )
            .await?;
            let made = batch::apply(&snapshot, &batch.slots, batch.commands(), context.now_ms(), agreed_ms)?;
            let made = match turns.seen {
                _ if made.writes.is_empty() => made,
                Some(_) => made.change(TURN, Change::Keep),
                None => made.put(TURN, &Turn::default()),
            };
            if let Attempt::Done(answers, _) = storage.commit(&snapshot, made).await? {
                return Ok(Some(answers));
            }
            lost_races += u32::from(!snapshot.is_cached);
            if lost_races >= PATIENCE {
                let pause_us = context.elapsed_us() - began_us + 500;
                self.write_turn(&snapshot, Turn { pause_us, ..turn()? }, turns).await?;
                lost_races = 0;
            }
        }
    }

    /// Follows the owner or becomes it, since other nodes are committing too. False if it has done neither.
    async fn settle_ownership(&self, snapshot: &Snapshot<'_>, turn: Turn, turns: &mut Turns) -> Result<bool> {
        let context = &self.generator.storage.context;
        let Some(leases) = self.leases.as_ref().filter(|_| snapshot.identity.format() >= FORMAT) else {
            return Ok(false);
        };
        loop {
            match turns.respond(turn.owner.as_ref(), leases.link.address(), context.elapsed_us()) {
                // A call to a node that is gone would be in doubt, so a greeting goes first.
                Response::Follow(owner) if leases.obliges(&owner, &Call::Greet, GREETING_PATIENCE).await => {
                    turns.follow(owner, context.elapsed_us());
                    return Ok(true);
                }
                Response::Follow(owner) => turns.shun(owner, context.elapsed_us()),
                Response::Claim(owner) => {
                    return self
                        .write_turn(snapshot, Turn { pause_us: 0, owner: Some(owner) }, turns)
                        .await
                        .map(|()| true);
                }
                Response::CarryOn => return Ok(false),
            }
        }
    }

    async fn write_turn(&self, snapshot: &Snapshot<'_>, turn: Turn, turns: &mut Turns) -> Result<()> {
        let made = Move::granting(()).put(TURN, &turn);
        if let Attempt::Done((), token) = self.generator.storage.commit(snapshot, made).await? {
            turns.seen = token;
        }
        Ok(())
    }
}

impl Job {
    fn fail(self, error: &Error) {
        let _ = self.reply.send(self.commands.iter().map(|_| Err(error.clone())).collect());
    }
}

impl Batch {
    fn can_be_forwarded(&self) -> bool {
        !self.commands().any(|command| matches!(command, Command::Transaction(_)))
    }

    fn commands(&self) -> impl Iterator<Item = &Command> {
        self.jobs.iter().flat_map(|job| &job.commands)
    }

    /// Adds `job`, or hands it back if the commit has no room for it.
    fn admit(&mut self, job: Job, generator: &StoredGenerator, most_commands: usize) -> Option<Job> {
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
        if (fits && self.commands + job.commands.len() <= most_commands) || self.jobs.is_empty() {
            self.commands += job.commands.len();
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
    Error::unavailable(reason!(
        commit_too_slow,
        "the store did not commit within 5 s; try again, with an idempotency key to leave no gap"
    ))
}
