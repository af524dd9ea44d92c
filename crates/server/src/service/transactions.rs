//! Transactions over one dense sequence's counters, with the caller's rights.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::transaction::{Counters, MAX_TRANSACTION_KEYS, Script, Standing, Step, Transaction};
use fahao_engine::{CounterAction, MAX_COUNT};

use super::access::Caller;
use super::session::{Known, Session, unauthenticated};
use crate::config::Scope;
use crate::text::quoted;

/// The scopes that let a caller raise a counter.
pub(super) const RAISERS: [Scope; 2] = [Scope::Raise, Scope::Admin];

/// What a transaction does. It may be run more than once.
pub(crate) trait Program: Send + Sync + 'static {
    fn run(&self, keys: Keys) -> Result<(Keys, Vec<u8>)>;
}

/// A transaction's counters by their Redis keys, as far as the caller may use them.
pub(crate) struct Keys {
    counters: Counters,
    rights: Arc<Rights>,
    issued: u32,
}

struct Rights {
    keys: Vec<Vec<u8>>,
    caller: Arc<Caller>,
    /// How many IDs the caller has paid for, and how many the last whole run issued.
    paid: AtomicU32,
    issued: AtomicU32,
    tried_to_raise: AtomicBool,
}

/// Transactions on one generator, gathered so that they share a commit.
#[derive(Default)]
pub(crate) struct Transactions {
    generator: Option<Known>,
    waiting: Vec<Transaction>,
    rights: Vec<Arc<Rights>>,
}

/// A transaction that the caller may make.
pub(crate) struct Admitted(Known, Transaction, Arc<Rights>);

struct Job<P>(P, Arc<Rights>);

impl<P: Program> Script for Job<P> {
    fn run(&self, counters: Counters) -> Result<(Counters, Vec<u8>)> {
        let (keys, output) = self.0.run(Keys { counters, rights: self.1.clone(), issued: 0 })?;
        self.1.issued.store(keys.issued, Relaxed);
        Ok((keys.counters, output))
    }
}

impl Keys {
    /// The keys, as they were declared.
    pub fn names(&self) -> &[Vec<u8>] {
        &self.rights.keys
    }

    pub fn standing(&self, index: usize) -> Result<Standing> {
        self.counters.standing(index)
    }

    /// Issues `count` consecutive numbers, and returns the highest.
    pub fn add(&mut self, index: usize, count: u32) -> Result<u64> {
        let (rights, issued) = (&*self.rights, self.issued + count);
        if issued > MAX_COUNT {
            return Err(Error::invalid(format!("a transaction may issue {MAX_COUNT} numbers; split it")));
        }
        if let Some(owed @ 1..) = issued.checked_sub(rights.paid.load(Relaxed)) {
            rights.caller.spend(owed)?;
            rights.paid.store(issued, Relaxed);
        }
        let Step::Issued(run) =
            self.counters.apply(index, CounterAction::Next { count, consecutive: count > 1 })?
        else {
            unreachable!("`Next` issues or fails")
        };
        self.issued = issued;
        Ok(run.first + (run.count - 1) * run.step)
    }

    /// Sets a counter. Only one that `is_guarded` may be set to what it holds.
    pub fn set(&mut self, index: usize, value: u64, is_guarded: bool) -> Result<()> {
        self.check_raise(value)?;
        match is_guarded {
            true => self.counters.set(index, value),
            false => self.counters.apply(index, CounterAction::SetAbove(value)).map(drop),
        }
    }

    pub fn set_if_absent(&mut self, index: usize, value: u64) -> Result<bool> {
        self.check_raise(value)?;
        Ok(matches!(self.counters.apply(index, CounterAction::SetIfAbsent(value))?, Step::Changed(true)))
    }

    fn check_raise(&self, value: u64) -> Result<()> {
        self.rights.tried_to_raise.fetch_or(value > 0, Relaxed);
        match value == 0 || self.rights.caller.has(&RAISERS) {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Forbidden,
                "setting a counter needs a token with the scope `raise`",
            )),
        }
    }
}

impl Transactions {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether `next` is on the same generator as those that wait, of which there is at least one.
    #[cfg(feature = "lua")]
    pub fn can_take(&self, next: &Admitted) -> bool {
        self.generator.as_ref().is_some_and(|known| Arc::ptr_eq(&known.issued, &next.0.issued))
    }

    pub fn push(&mut self, Admitted(known, transaction, rights): Admitted) {
        self.generator = Some(known);
        self.waiting.push(transaction);
        self.rights.push(rights);
    }
}

impl Session {
    /// Checks that the caller may use `keys`, and that they are counters of one generator.
    pub async fn admit(&mut self, keys: Vec<Vec<u8>>, program: impl Program) -> Result<Admitted> {
        let wrong_count =
            || Error::invalid(format!("a transaction has 1 to {MAX_TRANSACTION_KEYS} keys; split it"));
        if keys.len() > MAX_TRANSACTION_KEYS {
            return Err(wrong_count());
        }
        let (mut generator, mut counters) = (None::<Known>, Vec::with_capacity(keys.len()));
        for key in &keys {
            let (target, keyed) = self.route(key).await?;
            self.require_dense(target)?;
            let (known, first) =
                (self.known(target), generator.get_or_insert_with(|| self.known(target).clone()));
            if known.generator.name() != first.generator.name() {
                let (one, other) = (quoted(first.generator.name()), quoted(known.generator.name()));
                return Err(Error::invalid(format!(
                    "the keys of a transaction must be of one generator, and these are of {one} and {other}; split it"
                )));
            }
            counters.push(keyed.then(|| key.clone()));
        }
        let caller = self.caller.clone().ok_or_else(|| unauthenticated(&self.secret))?;
        let rights =
            Arc::new(Rights { keys, caller, paid: 0.into(), issued: 0.into(), tried_to_raise: false.into() });
        let transaction = Transaction { keys: counters, script: Arc::new(Job(program, rights.clone())) };
        Ok(Admitted(generator.ok_or_else(wrong_count)?, transaction, rights))
    }

    /// Runs and empties `transactions`: one output for each, in order.
    pub async fn transact(&mut self, transactions: &mut Transactions) -> Vec<Result<Vec<u8>>> {
        let Transactions { generator: Some(known), waiting, rights } = std::mem::take(transactions) else {
            return Vec::new();
        };
        let tally = self.tally.of(self.protocol);
        let began = tally.begin();
        let outputs = known.generator.transact(waiting).await;
        tally.end(began);
        for (rights, output) in rights.iter().zip(&outputs) {
            let issued = if output.is_ok() { rights.issued.load(Relaxed) } else { 0 };
            rights.caller.refund(rights.paid.load(Relaxed) - issued);
            known.issued.0.add_own(issued.into());
            if rights.tried_to_raise.load(Relaxed) {
                self.audit(
                    "set",
                    known.generator.name(),
                    &format!("in a transaction on {}", quoted(&rights.keys[0])),
                    output,
                );
            }
        }
        outputs
    }

    /// Runs one transaction by itself.
    pub async fn transact_one(&mut self, keys: Vec<Vec<u8>>, program: impl Program) -> Result<Vec<u8>> {
        let mut alone = Transactions::default();
        alone.push(self.admit(keys, program).await?);
        self.transact(&mut alone).await.remove(0)
    }
}
