//! `WATCH`, and the `EXEC` that follows it: one commit, made only if the watched counters are as they were.

use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::transaction::MAX_TRANSACTION_KEYS;

use super::command::{Arguments, Command, Counter};
use super::connection::{Connection, Transaction, Watched};
use super::output::{Dialect, Output};
use super::parser;
use super::value::{self, Value};
use crate::service::{Keys, Program};

/// They all run on the thread that commits.
const MAX_COMMANDS: usize = 128;
const STANDING_BYTES: usize = 12;

fn standings(keys: &Keys, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count * STANDING_BYTES);
    for index in 0..count {
        let (period, last) = keys.standing(index)?;
        bytes.extend(period.to_le_bytes().into_iter().chain(last.unwrap_or(u64::MAX).to_le_bytes()));
    }
    Ok(bytes)
}

struct Look;

impl Program for Look {
    fn run(&self, keys: Keys) -> Result<(Keys, Vec<u8>)> {
        standings(&keys, keys.names().len()).map(|standings| (keys, standings))
    }
}

/// The watched keys come first among its keys.
struct Exec {
    standings: Vec<u8>,
    queued: Transaction,
    dialect: Dialect,
}

impl Program for Exec {
    fn run(&self, mut keys: Keys) -> Result<(Keys, Vec<u8>)> {
        let (mut output, watched) = (Output::new(self.dialect), self.standings.len() / STANDING_BYTES);
        if standings(&keys, watched)? != self.standings {
            output.raw(if self.dialect.resp3 { b"_\r\n" } else { b"*-1\r\n" });
            return Ok((keys, output.bytes));
        }
        output.array(self.queued.count);
        each_command(&self.queued, |command| {
            let is_set = matches!(command, Command::Counter(Counter::Set { if_absent: false, .. }));
            match value::run(&mut keys, watched, command)? {
                // Code that compares and sets asks only whether `EXEC` went through, and would take the number.
                Value::Refusal(error) if is_set => return Err(error),
                value => output.value(&value),
            }
            Ok(())
        })?;
        Ok((keys, output.bytes))
    }
}

fn each_command(queued: &Transaction, mut visit: impl FnMut(Command) -> Result<()>) -> Result<()> {
    let (mut rest, mut places) = (queued.frames.as_slice(), Vec::new());
    while let Ok(len) = parser::parse(rest, usize::MAX, &mut places) {
        visit(Command::parse(Arguments { frame: &rest[..len], places: &places })?)?;
        rest = &rest[len..];
    }
    Ok(())
}

impl Connection<'_> {
    pub(super) async fn watch(&mut self, keys: Arguments<'_>) -> Result<()> {
        self.settle().await;
        let mut watched = self.watched.take().unwrap_or_default();
        let outcome = self.add_to_watch(&mut watched, keys).await;
        watched.has_failed |= outcome.is_err();
        self.watched = Some(watched);
        outcome.map(|()| self.output.ok())
    }

    async fn add_to_watch(&mut self, watched: &mut Watched, keys: Arguments<'_>) -> Result<()> {
        let mut all = watched.keys.clone();
        keys.into_iter().try_for_each(|key| add_key(&mut all, key))?;
        // With the earlier keys too, so that all are of one generator.
        let standings = self.session.transact_one(all.clone(), Look).await?;
        watched.standings.extend_from_slice(&standings[watched.standings.len()..]);
        watched.keys = all;
        Ok(())
    }

    pub(super) async fn exec_watched(&mut self, watched: Watched, queued: Transaction) -> Result<()> {
        let Watched { mut keys, standings, has_failed } = watched;
        if has_failed {
            return Err(Error::invalid("a WATCH failed, so nothing was run; mend it, and begin again"));
        }
        if queued.count > MAX_COMMANDS {
            let detail = format!("a MULTI after WATCH may hold {MAX_COMMANDS} commands; split it");
            return Err(Error::new(ErrorKind::TooLarge, detail));
        }
        each_command(&queued, |command| {
            value::keys_of(&command)?.iter().try_for_each(|key| add_key(&mut keys, key))
        })?;
        self.settle().await;
        let output =
            self.session.transact_one(keys, Exec { standings, queued, dialect: self.output.dialect }).await?;
        self.output.raw(&output);
        Ok(())
    }
}

fn add_key(keys: &mut Vec<Vec<u8>>, key: &[u8]) -> Result<()> {
    match keys.iter().any(|known| known == key) {
        true => {}
        false if keys.len() < MAX_TRANSACTION_KEYS => keys.push(key.into()),
        false => {
            return Err(Error::invalid(format!(
                "a transaction has at most {MAX_TRANSACTION_KEYS} keys; split it"
            )));
        }
    }
    Ok(())
}
