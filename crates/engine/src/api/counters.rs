//! A dense sequence's counters as a whole: listing them, and transactions over several.

use fahao_core::{Date, Error, Kind, Result, reason};

use super::{CounterReply, Generator};
use crate::host::Task;
use crate::protocol::batch::{Answer, Command, CounterOp};
use crate::protocol::counters::{self, Counter, CounterAction};
use crate::protocol::transactions::{MAX_TRANSACTION_KEYS, Transaction};
use crate::protocol::{dates, format, keys};

/// Some of a dense sequence's counters, in no order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeyPage {
    /// It may be empty though more follow, and a counter may be on two pages.
    pub counters: Vec<KeyCounter>,
    /// The cursor of the next page, or `None` at the end.
    pub next: Option<String>,
}

/// One counter of a dense sequence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeyCounter {
    /// Its key, or `None` for the generator's own counter.
    pub key: Option<Vec<u8>>,
    /// The period that it counts in, if the sequence resets. Without `backdate`, only a key's latest is kept.
    pub period: Option<String>,
    /// Its last number.
    pub last: u64,
}

impl Generator {
    /// A dense counter's last number, in the period of `date` or else the present one. `None` if it has none.
    pub async fn current(&self, key: Option<&[u8]>, date: Option<Date>) -> Result<Option<u64>> {
        let action = date.map_or(CounterAction::Current, CounterAction::CurrentOn);
        match self.counters(vec![CounterOp { key: key.map(<[u8]>::to_vec), action }]).await.remove(0)? {
            CounterReply::Current(last) => Ok(last),
            _ => unreachable!("a read is answered with a number"),
        }
    }

    /// A page of a dense sequence's counters, from the start or from an earlier page's cursor.
    pub fn keys(&self, cursor: Option<&str>) -> Task<KeyPage> {
        let stored = self.issuer.stored.clone().filter(|_| self.is_dense());
        let stored = stored.ok_or_else(|| {
            Error::invalid(reason!(
                no_keys_to_list,
                "\"{name}\" is not a dense sequence, so it has no keys to list",
                name = self.name()
            ))
        });
        let cursor = cursor.map(|cursor| read_cursor(self.name(), cursor)).transpose();
        self.issuer.context.run(async move {
            let (stored, cursor) = (stored?, cursor?);
            let page = stored.storage.page_checked(&stored.namespace(keys::DENSE), cursor.as_deref()).await?;
            let snapshot = stored.snapshot(&[], true).await?;
            let (spec, mut listed) = (snapshot.generator().sequence()?, Vec::new());
            for (name, record) in &page.records {
                let (counter, (_, key)) =
                    (format::decode::<Counter>(&record.value)?, dates::split(spec, name));
                let last =
                    counters::last(&snapshot, spec, Some(counter).filter(Counter::is_used), counter.period());
                let (key, period) =
                    ((!key.is_empty()).then(|| key.to_vec()), spec.calendar.label(counter.period()));
                listed.extend(last.map(|last| KeyCounter { key, period, last }));
            }
            Ok(KeyPage { counters: listed, next: page.next.map(|next| write_cursor(&stored.name, &next)) })
        })
    }

    /// Runs transactions in order, sharing commits. Each is answered with its script's output.
    #[doc(hidden)]
    pub async fn transact(&self, transactions: Vec<Transaction>) -> Vec<Result<Vec<u8>>> {
        let (mut commands, mut admitted) = (Vec::with_capacity(transactions.len()), Vec::new());
        for transaction in transactions {
            admitted
                .push(self.admit_transaction(transaction).map(|it| commands.push(Command::Transaction(it))));
        }
        let mut answers = match self.issuer.kind.counters().filter(|_| !commands.is_empty()) {
            Some(committer) => committer.submit(commands).await.into_iter(),
            None => Vec::new().into_iter(),
        };
        let mut output = |()| match answers.next().transpose()? {
            Some(Answer::Output(output)) => Ok(output),
            _ => unreachable!("every transaction is answered"),
        };
        admitted.into_iter().map(|admitted| admitted.and_then(&mut output)).collect()
    }

    fn admit_transaction(&self, mut transaction: Transaction) -> Result<Transaction> {
        if !self.is_dense() || !self.issuer.printer.codec.is_identity() {
            return Err(Error::invalid(format!(
                "\"{}\" has no plain counters; a script or WATCH needs a dense sequence with no `format` or `scramble`",
                self.name()
            )));
        }
        if !(1..=MAX_TRANSACTION_KEYS).contains(&transaction.keys.len()) {
            return Err(Error::invalid(format!(
                "a transaction has 1 to {MAX_TRANSACTION_KEYS} keys; split it"
            )));
        }
        for key in &mut transaction.keys {
            let op = CounterOp { key: key.take(), action: CounterAction::Current };
            self.admit_counter(&op)?;
            *key = self.place(op).key;
        }
        Ok(transaction)
    }

    /// `op`, with the name of its counter's record in place of its key.
    pub(super) fn place(&self, op: CounterOp) -> CounterOp {
        match &self.issuer.frozen.kind {
            Kind::Sequence(spec) if !spec.backdate.is_zero() => {
                dates::place(spec, op, self.issuer.context.now_ms())
            }
            _ => op,
        }
    }
}

/// The store's cursor in hex, after a checksum, so that a mistyped one never reaches the store.
fn write_cursor(generator: &str, cursor: &[u8]) -> String {
    let sum = crc32fast::hash(&[generator.as_bytes(), cursor].concat());
    sum.to_be_bytes().iter().chain(cursor).map(|byte| format!("{byte:02x}")).collect()
}

fn read_cursor(generator: &str, text: &str) -> Result<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    let cursor: Option<Vec<u8>> = (8..text.len().min(4096)).step_by(2).map(byte).collect();
    cursor.filter(|cursor| write_cursor(generator, cursor) == text).ok_or_else(|| {
        Error::invalid(reason!(
            bad_cursor,
            "this is no cursor of this generator; give the `next` of an earlier page, or none"
        ))
    })
}
