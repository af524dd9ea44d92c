//! Runs commands: the ones that issue, and transactions.

use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::CounterAction;

use super::command::{Arguments, Command, Next};
use super::connection::{Connection, Transaction};
use super::deferred::Shape;
use super::parser;
use crate::service::Target;

/// The frames that follow a command and are the same, byte for byte.
#[derive(Clone, Copy)]
pub(super) struct Copies<'a> {
    pub frame: &'a [u8],
    /// The input from the command on, as far as this turn may read.
    pub input: &'a [u8],
}

impl Copies<'_> {
    /// How many they are, with the command.
    #[inline]
    fn run(self) -> usize {
        // Most often all are, which one comparison shows.
        let (len, most) = (self.frame.len(), self.input.len() / self.frame.len());
        if self.input.starts_with(&self.input[len..most * len]) {
            return most;
        }
        1 + self.input.chunks_exact(self.frame.len()).skip(1).take_while(|&next| next == self.frame).count()
    }
}

impl Connection<'_> {
    /// Answers one command, and its copies too if they can share a request. Returns how many in all.
    #[inline]
    pub(super) async fn answer(&mut self, arguments: Arguments<'_>, copies: Copies<'_>) -> usize {
        if arguments.places.is_empty() {
            return 1;
        }
        match Command::parse(arguments) {
            Ok(Command::Exec) => {
                Box::pin(self.exec()).await;
                self.keyed = None;
            }
            Ok(Command::Quit) => {
                self.output.ok();
                self.ended = true;
            }
            command if self.transaction.is_some() => self.queue(arguments.frame, command),
            command => return self.execute(command, copies).await,
        }
        1
    }

    #[inline]
    async fn execute(&mut self, command: Result<Command<'_>>, copies: Copies<'_>) -> usize {
        #[cfg(feature = "lua")]
        if !self.deferred.transactions.is_empty() && !matches!(command, Ok(Command::Eval(_))) {
            Box::pin(self.settle()).await;
        }
        let outcome = match command {
            Ok(Command::Incr { key, by }) => self.incr(key, by, copies).await,
            Ok(Command::Next(next)) => self.next(&next, copies).await,
            Ok(command) => Box::pin(self.other(command)).await.map(|()| 1),
            Err(error) => Err(error),
        };
        outcome.unwrap_or_else(|error| {
            self.refuse(&error);
            1
        })
    }

    #[inline]
    async fn incr(&mut self, key: &[u8], by: u32, copies: Copies<'_>) -> Result<usize> {
        let (target, keyed) = self.session.route(key).await?;
        self.session.require_integers(target)?;
        if self.session.has_keys(target) {
            // A deferred command may be for the same key, and must draw first.
            if keyed
                && self.deferred.is_empty()
                && let Some(ids) = self.session.issue_key_at_once(target, key, by, by > 1)
                && let Some(top) = ids.try_integers()?.last()
            {
                self.output.id(top);
                self.keyed = Some(target);
                return Ok(1);
            }
            let (run, key) = (copies.run(), keyed.then_some(key));
            // With no other command to share its commit, a run is one request.
            if by == 1 && self.deferred.is_empty() && run * copies.frame.len() == copies.input.len() {
                return Ok(self.issue_run(target, run, &Next { key, ..Next::default() }, true).await);
            }
            let action = CounterAction::Next { count: by, consecutive: by > 1 };
            (0..run).for_each(|_| self.defer(target, key, action, Shape::Top));
            return Ok(run);
        }
        if by == 1 {
            return Ok(self.issue_run(target, copies.run(), &Next::default(), true).await);
        }
        let top = Box::pin(self.session.issue_consecutive(target, by)).await?;
        self.session.release_ids();
        self.output.id(top);
        Ok(1)
    }

    #[inline]
    async fn next(&mut self, next: &Next<'_>, copies: Copies<'_>) -> Result<usize> {
        let target = self.session.target(&String::from_utf8_lossy(next.name)).await?;
        let count = next.count.unwrap_or(1);
        if count > 1 {
            Box::pin(self.make_room(target, count)).await?;
        }
        if self.session.has_keys(target) {
            if next.idempotency_key.is_none() && next.fields.is_empty() {
                if next.count.is_none() && self.deferred.is_empty() {
                    // As for `INCR`: a run is one request, and a keyed sequence answers from memory.
                    let run = copies.run();
                    if run > 1 && run * copies.frame.len() == copies.input.len() {
                        return Ok(self.issue_run(target, run, next, false).await);
                    }
                    let key = next.key.filter(|_| next.date.is_none());
                    if let Some(ids) =
                        key.and_then(|key| self.session.issue_key_at_once(target, key, 1, false))
                    {
                        self.output.bulks(ids);
                        return Ok(1);
                    }
                }
                let shape = if next.count.is_some() { Shape::Array } else { Shape::Bulk };
                let plain = CounterAction::Next { count, consecutive: false };
                self.defer(
                    target,
                    next.key,
                    next.date.map_or(plain, |date| CounterAction::NextOn { count, date }),
                    shape,
                );
                return Ok(1);
            }
            // The commands before this one must draw first.
            Box::pin(self.settle()).await;
        }
        if next.count.is_none() && next.idempotency_key.is_none() {
            return Ok(self.issue_run(target, copies.run(), next, false).await);
        }
        let ids = self
            .session
            .issue_on(target, count, next.key, &next.fields, next.idempotency_key, next.date)
            .await?;
        if next.count.is_some() {
            self.output.array(ids.len());
        }
        self.output.bulks(ids);
        self.session.release_ids();
        Ok(1)
    }

    /// Answers `run` commands that each ask for one ID, with one request where that can be.
    #[inline]
    async fn issue_run(&mut self, target: Target, run: usize, next: &Next<'_>, as_integers: bool) -> usize {
        let (mut left, mut count) = (run, run);
        while left > 0 {
            match self.session.issue_on(target, count as u32, next.key, &next.fields, None, next.date).await {
                Ok(ids) if as_integers => self.output.integers(ids),
                Ok(ids) => self.output.bulks(ids),
                // There may be enough left for some of them.
                Err(error)
                    if count > 1 && matches!(error.kind(), ErrorKind::Exhausted | ErrorKind::RateLimited) =>
                {
                    count = 1;
                    continue;
                }
                Err(error) => {
                    (0..left).for_each(|_| self.refuse(&error));
                    break;
                }
            }
            self.session.release_ids();
            left -= count;
        }
        run
    }

    async fn other(&mut self, command: Command<'_>) -> Result<()> {
        match command {
            Command::Decode { name, id } => {
                let decoded =
                    self.session.decode(&String::from_utf8_lossy(name), &String::from_utf8_lossy(id)).await?;
                self.output.text_map(&decoded.pairs());
            }
            Command::Counter(command) => self.counter(command).await?,
            Command::Current(Next { name, key, date, .. }) => {
                let target = self.session.target(&String::from_utf8_lossy(name)).await?;
                self.defer(
                    target,
                    key,
                    date.map_or(CounterAction::Current, CounterAction::CurrentOn),
                    Shape::Value,
                );
            }
            #[cfg(feature = "lua")]
            Command::Eval(eval) => self.eval(eval).await?,
            #[cfg(feature = "lua")]
            Command::Script(arguments) => self.script_command(arguments)?,
            Command::Watch(keys) => self.watch(keys).await?,
            Command::Unwatch => {
                self.watched = None;
                self.output.ok();
            }
            Command::Hello(arguments) => {
                // Earlier replies belong to the earlier version of the protocol.
                self.settle().await;
                self.hello(arguments)?;
            }
            Command::Auth { secret } if self.log_in(secret) => self.output.ok(),
            Command::Auth { .. } => {}
            Command::Chat(chat) => self.chat(chat)?,
            Command::Multi => {
                self.session.authenticate()?;
                self.transaction = Some(Transaction::default());
                self.output.ok();
            }
            _ => return Err(Error::invalid("DISCARD without MULTI")),
        }
        Ok(())
    }

    fn queue(&mut self, frame: &[u8], command: Result<Command>) {
        let Some(mut transaction) = self.transaction.take() else { return };
        let (max_bytes, max_count) =
            (self.session.limits().request_bytes, self.session.limits().pipeline_depth);
        let outcome = match command {
            Ok(Command::Discard) => {
                self.watched = None;
                return self.output.ok();
            }
            Ok(Command::Watch(_)) => Err(Error::invalid("WATCH inside MULTI is not allowed")),
            Ok(Command::Multi) => Err(Error::invalid("MULTI calls cannot be nested")),
            Ok(_) if transaction.count == max_count || transaction.frames.len() + frame.len() > max_bytes => {
                let detail = format!("a MULTI may hold {max_count} commands and {max_bytes} bytes: split it");
                Err(Error::new(ErrorKind::TooLarge, detail))
            }
            command => command.map(drop),
        };
        match outcome {
            Ok(()) => {
                transaction.frames.extend_from_slice(frame);
                transaction.count += 1;
                self.output.raw(b"+QUEUED\r\n");
            }
            Err(error) => {
                transaction.failed = true;
                self.refuse(&error);
            }
        }
        self.transaction = Some(transaction);
    }

    async fn exec(&mut self) {
        let transaction = match self.transaction.take() {
            None => return self.refuse(&Error::invalid("EXEC without MULTI")),
            Some(transaction) if transaction.failed => {
                self.watched = None;
                return self.output.raw(b"-EXECABORT Transaction discarded because of previous errors.\r\n");
            }
            Some(transaction) => transaction,
        };
        if let Some(watched) = self.watched.take() {
            return self
                .exec_watched(*watched, transaction)
                .await
                .unwrap_or_else(|error| self.refuse(&error));
        }
        self.output.array(transaction.count);
        let (mut rest, mut places) = (transaction.frames.as_slice(), Vec::new());
        let mut full_at = self.turn_limit();
        while let Ok(len) = parser::parse(rest, usize::MAX, &mut places) {
            let frame = &rest[..len];
            let copies = Copies { frame, input: rest };
            let answered = self.execute(Command::parse(Arguments { frame, places: &places }), copies).await;
            rest = &rest[answered * len..];
            if self.turn_bytes() >= full_at && !rest.is_empty() {
                self.settle().await;
                self.ended |= self.give_way().await.is_err();
                full_at = self.begin_turn();
            }
            if self.ended {
                return;
            }
        }
    }
}
