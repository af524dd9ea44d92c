//! One generator on one node: checks a request, and passes it to the kind that serves it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use fahao_core::{Codec, Error, ErrorKind, Kind, Order, Result, Scramble, Spec};
use parking_lot::Mutex;

use crate::dispenser::Dispenser;
use crate::grants::{Grants, Sources};
use crate::host::{Beat, Context, Process, Task, stir};
use crate::ids::{Drawn, Printer};
use crate::kinds::{
    Answer, Committer, CounterAction, CounterOp, Memo, Snowflake, Strict, Terms, Trend, Uuids, Work,
};
use crate::ledger::Book;
use crate::link::Link;
use crate::{GeneratorStatus, Request};

/// The most UUIDs that are kept for one idempotency key.
const MAX_IDEMPOTENT_UUIDS: u32 = 1000;

pub(crate) struct Issuer {
    pub(crate) name: String,
    pub(crate) context: Arc<Context>,
    pub(crate) supply: Supply,
    pub(crate) printer: Arc<Printer>,
    /// The definition that it was made with. Only its frozen keys may be relied on.
    pub(crate) frozen: Arc<Spec>,
    pub(crate) plain: Plain,
    /// `None` in a client.
    pub(crate) stored: Option<Stored>,
    pub(crate) terms: Mutex<Terms>,
    may_issue: AtomicBool,
}

/// All that it takes to draw an ID that is a raw number as it is, within reach of one pointer.
pub(crate) struct Plain {
    /// Never opened if the generator's IDs are not plain.
    pub(crate) dispenser: Arc<Dispenser>,
    pub(crate) beat: Arc<Beat>,
    pub(crate) process: Process,
}

pub(crate) struct Stored {
    pub(crate) book: Arc<Book>,
    pub(crate) sources: Option<Arc<dyn Sources>>,
    committer: OnceLock<Arc<Committer>>,
}

impl Stored {
    /// Made when first needed, since most generators never need one.
    fn committer(&self) -> &Arc<Committer> {
        self.committer.get_or_init(|| Committer::new(self.book.clone()).into())
    }
}

pub(crate) enum Supply {
    Snowflake(Arc<Snowflake>),
    Trend(Arc<Trend>),
    Strict(Arc<Strict>),
    Dense,
    Uuids(Uuids),
}

impl Supply {
    /// The dispenser that may be drawn from with no further check.
    #[inline]
    pub(crate) fn dispenser(&self) -> Option<&Arc<Dispenser>> {
        match self {
            Self::Snowflake(snowflake) => Some(&snowflake.dispenser),
            Self::Trend(trend) => Some(&trend.dispenser),
            _ => None,
        }
    }
}

/// What an issuer is made from.
pub(crate) struct Parts<'a> {
    pub(crate) name: &'a str,
    pub(crate) context: Arc<Context>,
    pub(crate) terms: Terms,
    pub(crate) scramble_key: Option<[u8; 32]>,
    pub(crate) grants: Arc<dyn Grants>,
    pub(crate) store: Option<(Arc<Book>, Arc<Link>)>,
    pub(crate) sources: Option<Arc<dyn Sources>>,
}

impl Issuer {
    pub(crate) fn new(
        Parts { name, context, terms, scramble_key, grants, store, sources }: Parts,
    ) -> Result<Self> {
        let spec = terms.spec.clone();
        let supply = match (&spec.kind, store.clone()) {
            (Kind::Snowflake(_), _) => {
                Supply::Snowflake(Snowflake::new(name, context.clone(), grants, terms.clone()).into())
            }
            (Kind::Sequence(sequence), _) if sequence.order == Order::Trend => {
                Supply::Trend(Trend::new(name, context.clone(), grants, terms.clone()).into())
            }
            (Kind::Sequence(sequence), Some((book, link))) if sequence.order == Order::Strict => {
                Supply::Strict(Strict::new(book, link, terms.clone()).into())
            }
            (Kind::Sequence(_), Some(_)) => Supply::Dense,
            (Kind::Sequence(_), None) => return Err(not_lendable(name)),
            (Kind::Uuid4, _) => Supply::Uuids(Uuids::V4),
            (Kind::Uuid7, _) => Supply::Uuids(Uuids::V7(Default::default())),
            (Kind::Ulid, _) => Supply::Uuids(Uuids::Ulid(Default::default())),
        };
        let codec = Codec::new(&spec, scramble_key.as_ref())?;
        let has_fields =
            matches!(&spec.kind, Kind::Snowflake(snowflake) if snowflake.layout.has_caller_fields());
        let dispenser =
            supply.dispenser().filter(|_| spec.is_integer() && codec.is_identity() && !has_fields);
        let plain = Plain {
            dispenser: dispenser.cloned().unwrap_or_default(),
            beat: context.beat(),
            process: context.process,
        };
        Ok(Self {
            name: name.into(),
            context,
            supply,
            plain,
            printer: Arc::new(Printer { codec, is_ulid: matches!(spec.kind, Kind::Ulid) }),
            frozen: spec,
            stored: store.map(|(book, _)| Stored { committer: OnceLock::new(), book, sources }),
            may_issue: terms.refusal.is_none().into(),
            terms: terms.into(),
        })
    }

    pub(crate) fn strict(&self) -> Option<&Arc<Strict>> {
        if let Supply::Strict(strict) = &self.supply { Some(strict) } else { None }
    }

    #[inline]
    pub(crate) fn may_issue(&self) -> bool {
        self.may_issue.load(Ordering::Relaxed)
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.book.entry().record.deleted)
    }

    /// Checks `request` before anything is spent, and returns the bits of the caller's fields.
    #[inline]
    pub(crate) fn admit(&self, request: &Request) -> Result<u64> {
        self.context.check_process()?;
        request.check_limits()?;
        if !self.may_issue() {
            self.terms.lock().check()?;
        }
        let name = &self.name;
        if request.key.is_some() && !matches!(self.supply, Supply::Dense) {
            return Err(Error::invalid(format!(
                "\"{name}\" is not a dense sequence, so it takes no key; leave the key out"
            )));
        }
        if request.consecutive && request.count > 1 && !self.counts_by_one() {
            return Err(Error::invalid(format!(
                "\"{name}\" does not issue consecutive integers; ask for a batch instead"
            )));
        }
        match &self.frozen.kind {
            Kind::Snowflake(spec) => spec.layout.place_fields(request.fields),
            _ if request.fields.is_empty() => Ok(0),
            _ => Err(Error::invalid(format!(
                "\"{name}\" is not a snowflake, so it takes no fields; leave them out"
            ))),
        }
    }

    fn counts_by_one(&self) -> bool {
        let spec = self.terms.lock().spec.clone();
        spec.is_integer()
            && spec.scramble == Scramble::Off
            && matches!(&spec.kind, Kind::Sequence(spec) if spec.increment == 1)
    }

    /// Serves `count` numbers if they are in memory.
    #[inline]
    pub(crate) fn draw(&self, count: u64, out: &mut Drawn) -> bool {
        let is_fresh = |stale_at_us| self.context.is_before(stale_at_us);
        let run = match &self.supply {
            Supply::Strict(strict) => strict.draw(count),
            Supply::Uuids(uuids) => {
                uuids.take(&self.context, count, &mut out.wide);
                return true;
            }
            supply => {
                supply.dispenser().and_then(|dispenser| Some(dispenser.draw(count, count, is_fresh)?.0))
            }
        };
        run.map(|run| out.push(run)).is_some()
    }

    /// Serves an admitted request, waiting if it must.
    pub(crate) async fn take(&self, request: &Request<'_>, field_bits: u64, out: &mut Drawn) -> Result<()> {
        let memo = Memo::of(request);
        if matches!(self.supply, Supply::Dense) {
            let action = CounterAction::Next { count: request.count, consecutive: request.consecutive };
            let op = CounterOp { key: request.key.map(<[u8]>::to_vec), action };
            return self.commit_into(Work::Counter(op, memo), out).await.map(drop);
        }
        if let Some(memo) = &memo {
            if matches!(self.supply, Supply::Uuids(_)) && request.count > MAX_IDEMPOTENT_UUIDS {
                let detail = format!(
                    "an idempotency key keeps at most {MAX_IDEMPOTENT_UUIDS} UUIDs or ULIDs; ask for fewer"
                );
                return Err(Error::new(ErrorKind::TooLarge, detail));
            }
            if self.commit_into(Work::Recall(memo.clone()), out).await? {
                return Ok(());
            }
        }
        if !self.draw(request.count.into(), out) {
            self.wait_for(request.count.into(), request.consecutive, out).await?;
        }
        out.fill(field_bits);
        match memo {
            Some(memo) => self.commit_into(Work::Remember(memo, std::mem::take(out)), out).await.map(drop),
            None => Ok(()),
        }
    }

    /// Takes numbers that the dispenser lacks. With a `count` of 0 it only waits until there are some.
    pub(crate) async fn wait_for(&self, count: u64, consecutive: bool, out: &mut Drawn) -> Result<()> {
        match &self.supply {
            Supply::Snowflake(snowflake) => snowflake.take(count, out).await,
            Supply::Trend(trend) => trend.take(count, consecutive, out).await,
            Supply::Strict(strict) if count > 0 => strict.take(count).await.map(|run| out.push(run)),
            _ => Ok(()),
        }
    }

    /// Does one piece of work. True if it put numbers in `out`.
    async fn commit_into(&self, work: Work, out: &mut Drawn) -> Result<bool> {
        match self.commit(vec![work]).await?.pop().transpose()? {
            Some(Answer::Issued(drawn)) => *out = drawn,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(crate) async fn commit(&self, works: Vec<Work>) -> Result<Vec<Result<Answer>>> {
        let in_client = || Error::invalid("an idempotency key needs the server; send this request there");
        Ok(self.stored.as_ref().ok_or_else(in_client)?.committer().submit(works).await)
    }

    /// Replaces the terms with what `change` makes of them.
    pub(crate) fn update(&self, change: impl FnOnce(&mut Terms)) {
        // Held throughout, so that two updates reach the kind in the order in which they were made.
        let mut terms = self.terms.lock();
        change(&mut terms);
        self.may_issue.store(terms.refusal.is_none(), Ordering::Relaxed);
        match &self.supply {
            Supply::Snowflake(snowflake) => snowflake.update(terms.clone()),
            Supply::Trend(trend) => trend.update(terms.clone()),
            Supply::Strict(strict) => strict.update(terms.clone()),
            Supply::Dense | Supply::Uuids(_) => {}
        }
        stir();
    }

    /// Stops issuing for good with `refusal`, and starts giving back.
    pub(crate) fn close(&self, refusal: Error) -> Option<Task<()>> {
        self.update(|terms| (terms.refusal, terms.is_final) = (Some(refusal), true));
        match &self.supply {
            Supply::Snowflake(snowflake) => snowflake.close(),
            Supply::Trend(trend) => trend.close(),
            Supply::Strict(strict) => strict.close(),
            Supply::Dense | Supply::Uuids(_) => None,
        }
    }

    pub(crate) fn status(&self) -> GeneratorStatus {
        let mut status = GeneratorStatus { name: self.name.clone(), ..GeneratorStatus::default() };
        let (kind, report): (_, &dyn Fn(&mut GeneratorStatus)) = match &self.supply {
            Supply::Snowflake(snowflake) => ("snowflake", &|status| snowflake.report(status)),
            Supply::Trend(trend) => ("trend", &|status| trend.report(status)),
            Supply::Strict(strict) => ("strict", &|status| strict.report(status)),
            Supply::Dense => {
                ("dense", &|status| self.stored.iter().for_each(|own| own.committer().report(status)))
            }
            Supply::Uuids(Uuids::Ulid(_)) => ("ulid", &|status| status.has_stock = self.may_issue()),
            Supply::Uuids(_) => ("uuid", &|status| status.has_stock = self.may_issue()),
        };
        status.kind = kind.into();
        report(&mut status);
        status
    }
}

pub(crate) fn not_lendable(name: &str) -> Error {
    Error::invalid(format!(
        "\"{name}\" cannot be issued by a client: only unscrambled snowflakes and trend sequences can; ask the server for its IDs"
    ))
}
