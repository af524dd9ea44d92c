//! One generator's records, read and written under its definition.

use std::sync::{Arc, OnceLock};

use fahao_core::{Error, ErrorKind, Kind, Result, SequenceSpec, SnowflakeSpec, Spec};
use fahao_store::{Key, Op, Outcome, Record, Token};
use parking_lot::Mutex;

use super::Ledger;
use crate::Run;
use crate::records::{self, GeneratorRecord, Identity, Mark};

/// A recovery also skips in a period that begins this soon, which a node with a fast clock may have entered.
const SKEW_MS: i64 = 600_000;

/// One version of a generator's record.
pub(crate) struct Entry {
    pub(crate) token: Token,
    pub(crate) writes: u64,
    pub(crate) record: GeneratorRecord,
    pub(crate) spec: Arc<Spec>,
}

impl Entry {
    pub(crate) fn parse(stored: &Record) -> Result<Self> {
        let record: GeneratorRecord = records::decode(&stored.value)?;
        let spec = Arc::new(record.definition.compile()?);
        Ok(Self { token: stored.token, writes: stored.writes, record, spec })
    }

    pub(crate) fn not_found(name: &str) -> Error {
        Error::new(
            ErrorKind::NotFound,
            format!(
                "there is no generator named \"{name}\"; `fahao list` shows them, and `fahao create` adds one"
            ),
        )
    }
}

type Listener = Box<dyn Fn(&Entry) + Send + Sync>;

pub(crate) struct Book {
    pub(crate) name: String,
    pub(crate) ledger: Arc<Ledger>,
    entry: Mutex<Arc<Entry>>,
    on_change: OnceLock<Listener>,
}

/// What a grant is worked out from. Its commit fails if any of it has changed.
pub(crate) struct View {
    pub(crate) entry: Arc<Entry>,
    pub(crate) records: Vec<Option<Record>>,
    identity: Arc<Identity>,
    identity_token: Token,
}

impl Book {
    pub(crate) fn new(name: &str, ledger: Arc<Ledger>, entry: Entry) -> Self {
        Self { name: name.into(), ledger, entry: Arc::new(entry).into(), on_change: OnceLock::new() }
    }

    pub(crate) fn entry(&self) -> Arc<Entry> {
        self.entry.lock().clone()
    }

    /// Sets what is called after the definition changes.
    pub(crate) fn on_change(&self, call: impl Fn(&Entry) + Send + Sync + 'static) {
        let _ = self.on_change.set(Box::new(call));
    }

    /// Takes on a version of the generator's record, if it is later than the one held.
    pub(crate) fn adopt(&self, stored: &Record) -> Result<()> {
        {
            let mut entry = self.entry.lock();
            if stored.writes <= entry.writes {
                return Ok(());
            }
            *entry = Arc::new(Entry::parse(stored)?);
        }
        self.on_change.get().into_iter().for_each(|call| call(&self.entry()));
        Ok(())
    }

    pub(crate) fn folder(&self, family: &str) -> String {
        format!("{family}{}", self.name)
    }

    /// The records under `keys`: from memory where they are known, unless `fresh`.
    pub(crate) async fn view(&self, keys: &[Key], fresh: bool) -> Result<View> {
        self.ledger.trusted().await?;
        let known = {
            let state = self.ledger.state.lock();
            keys.iter().map(|key| state.seen.get(key).filter(|_| !fresh).cloned().map(Some)).collect()
        };
        let records = match known {
            Some(records) => records,
            None => {
                let guards = [records::identity_key(), records::generator_key(&self.name)];
                let mut records = self.ledger.read(&[&guards, keys].concat()).await?;
                records.drain(..guards.len()).skip(1).flatten().try_for_each(|stored| self.adopt(&stored))?;
                records
            }
        };
        let (identity_token, identity) = self.ledger.identity()?;
        let entry = self.entry();
        if entry.record.deleted {
            return Err(Entry::not_found(&self.name));
        }
        Ok(View { entry, records, identity, identity_token })
    }

    /// Commits `ops` if the definition and the cluster are as `view` saw them.
    pub(crate) async fn commit(&self, view: &View, mut ops: Vec<Op>) -> Result<bool> {
        ops.push(Op::Check(records::generator_key(&self.name), view.entry.token));
        Ok(self.ledger.commit(ops, view.identity_token).await? == Outcome::Committed)
    }

    /// Puts `mark` in place of the one record of `view`, and returns the new token if that was committed.
    pub(crate) async fn commit_mark(&self, view: &View, key: &Key, mark: &Mark) -> Result<Option<Token>> {
        let op = self.ledger.write(key.clone(), view.records[0].as_ref(), mark);
        let token = op.record().map(|record| record.token);
        Ok(if self.commit(view, vec![op]).await? { token } else { None })
    }
}

impl View {
    /// The one record of this view, as a mark.
    pub(crate) fn mark(&self) -> Result<Option<Mark>> {
        records::decode_some(self.records[0].as_ref())
    }

    pub(crate) fn token(&self) -> Option<Token> {
        self.records[0].as_ref().map(|record| record.token)
    }

    pub(crate) fn sequence(&self) -> Result<&SequenceSpec> {
        match &self.entry.spec.kind {
            Kind::Sequence(spec) => Ok(spec),
            _ => Err(Error::invalid("this works only on a sequence")),
        }
    }

    pub(crate) fn snowflake(&self) -> Result<&SnowflakeSpec> {
        match &self.entry.spec.kind {
            Kind::Snowflake(spec) => Ok(spec),
            _ => Err(Error::invalid("this works only on a snowflake")),
        }
    }

    /// The lowest number of `period` that nobody can have been granted, or `None` for a counter never used.
    pub(crate) fn frontier(&self, spec: &SequenceSpec, mark: Option<&Mark>, period: u32) -> Option<u64> {
        let generator = &self.entry.record;
        let mark = mark.filter(|mark| mark.period == period);
        let unskipped =
            self.identity.recoveries.iter().skip(mark.map_or(generator.born_after, |mark| mark.recoveries));
        let margin = unskipped
            .filter(|recovery| period <= spec.calendar.period_at(recovery.at_ms.saturating_add(SKEW_MS)))
            .fold(0, |sum: u64, recovery| sum.saturating_add(recovery.margin));
        let known = mark.map(|mark| mark.next).max(generator.floors.get(&period).copied());
        let skip = margin.saturating_mul(spec.increment);
        (known.is_some() || skip > 0).then(|| known.unwrap_or(0).max(spec.start).saturating_add(skip))
    }

    /// Whether there has been a recovery since `mark` was written.
    pub(crate) fn owes_margin(&self, mark: &Mark) -> bool {
        mark.recoveries < self.identity.recoveries.len()
    }

    /// Every number of `period` that is still free.
    pub(crate) fn free(&self, spec: &SequenceSpec, mark: Option<&Mark>, period: u32) -> Run {
        Run::rest_of(spec, self.frontier(spec, mark, period).unwrap_or(0), period)
    }

    /// The mark of a counter whose [`frontier`](Self::frontier) has been moved on to `next`.
    pub(crate) fn mark_at(&self, next: u64, period: u32) -> Mark {
        Mark { next, period, recoveries: self.identity.recoveries.len(), ..Mark::default() }
    }
}
