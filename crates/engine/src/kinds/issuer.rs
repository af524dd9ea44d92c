//! One generator on one node: checks a request, and passes it to the kind that serves it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use fahao_core::{Codec, Error, ErrorKind, Result, Scramble, Spec, reason};
use parking_lot::Mutex;

use super::committer::Committer;
use super::forwarder::Forwarder;
use super::grants::Sources;
use super::kind::{GeneratorStatus, Kind, Parts, Settings};
use super::replies;
use super::request::Request;
use super::strict::Strict;
use crate::dispenser::Dispenser;
use crate::host::{CoarseTime, Context, Process, Task, note_change};
use crate::protocol::Drawn;
use crate::protocol::batch::Command;
use crate::protocol::forwarding::{Ask, Spared};
use crate::protocol::generator::ScrambleKey;
use crate::storage::StoredGenerator;

/// The most UUIDs that are kept for one idempotency key.
const MAX_IDEMPOTENT_UUIDS: u32 = 1000;

pub(crate) struct Issuer {
    pub(crate) name: String,
    pub(crate) context: Arc<Context>,
    pub(crate) kind: Arc<dyn Kind>,
    /// The kind's, kept here so that drawing from it needs no virtual call.
    dispenser: Option<Arc<Dispenser>>,
    pub(crate) has_counters: bool,
    /// The kind again, if it is a keyed sequence.
    pub(crate) keyed: Option<Arc<Strict>>,
    pub(crate) printer: Arc<Printer>,
    /// The definition that it was made with. Only its frozen keys may be relied on.
    pub(crate) frozen: Arc<Spec>,
    pub(crate) plain: Plain,
    /// `None` in a client.
    pub(crate) stored: Option<Arc<StoredGenerator>>,
    /// How to reach other systems' counters on behalf of clients.
    pub(crate) sources: Option<Arc<dyn Sources>>,
    /// Only a node's snowflakes and trend sequences have one.
    pub(crate) forwarder: Option<Forwarder>,
    /// Stores the replies to idempotency keys. Made when first needed, since most generators never need it.
    replies: OnceLock<Arc<Committer>>,
    pub(crate) settings: Mutex<Settings>,
    may_issue: AtomicBool,
}

/// All that it takes to draw an ID that is a raw number as it is, within reach of one pointer.
pub(crate) struct Plain {
    /// Never opened if the generator's IDs are not plain.
    pub(crate) dispenser: Arc<Dispenser>,
    pub(crate) time: Arc<CoarseTime>,
    pub(crate) process: Process,
}

/// How a generator's raw numbers become IDs.
pub(crate) struct Printer {
    pub(crate) codec: Codec,
}

impl Issuer {
    pub(crate) fn new(kind: Arc<dyn Kind>, parts: Parts, scramble_key: Option<ScrambleKey>) -> Result<Self> {
        let Parts { name, context, settings, node, .. } = parts;
        let spec = settings.spec.clone();
        let codec = Codec::new(&spec, scramble_key.as_ref())?;
        let has_fields =
            matches!(&spec.kind, fahao_core::Kind::Snowflake(it) if it.layout.has_caller_fields());
        let plain = kind.dispenser().filter(|_| spec.is_integer() && codec.is_identity() && !has_fields);
        let dispenser = plain.cloned().unwrap_or_default();
        Ok(Self {
            name: name.into(),
            plain: Plain { dispenser, time: context.coarse_time(), process: context.process },
            context,
            dispenser: kind.dispenser().cloned(),
            has_counters: kind.counters().is_some(),
            keyed: kind.clone().keyed(),
            kind,
            printer: Arc::new(Printer { codec }),
            frozen: spec,
            stored: node.map(|(stored, _)| stored),
            sources: None,
            forwarder: None,
            replies: OnceLock::new(),
            may_issue: settings.refusal.is_none().into(),
            settings: settings.into(),
        })
    }

    #[inline]
    pub(crate) fn may_issue(&self) -> bool {
        self.may_issue.load(Ordering::Relaxed)
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.version().is_deleted())
    }

    /// Checks `request` before anything is spent, and returns the bits of the caller's fields.
    #[inline]
    pub(crate) fn admit(&self, request: &Request) -> Result<u64> {
        self.context.check_process()?;
        request.check_limits()?;
        if !self.may_issue() {
            self.settings.lock().check()?;
        }
        let name = &self.name;
        if request.key.is_some() != self.keyed.is_some() && !self.has_counters {
            return Err(Error::invalid(match request.key {
                Some(_) => reason!(
                    key_not_taken,
                    "\"{name}\" is not a dense sequence or a keyed one, so it takes no key; leave the key \
                     out",
                    name
                ),
                None => reason!(key_needed, "\"{name}\" has a number for each key; give a key", name),
            }));
        }
        if request.date.is_some() && !self.has_counters {
            return Err(Error::invalid(reason!(
                date_not_taken,
                "\"{name}\" is not a dense sequence, so it takes no date; leave the date out",
                name
            )));
        }
        self.printer.codec.check_key(request.key).map_err(|error| error.about(format_args!("\"{name}\"")))?;
        if request.consecutive && request.count > 1 && !self.counts_by_one() {
            return Err(self.not_consecutive());
        }
        match &self.frozen.kind {
            fahao_core::Kind::Snowflake(spec) => spec.layout.place_fields(request.fields),
            _ if request.fields.is_empty() => Ok(0),
            _ => Err(Error::invalid(reason!(
                fields_not_taken,
                "\"{name}\" is not a snowflake, so it takes no fields; leave them out",
                name
            ))),
        }
    }

    fn counts_by_one(&self) -> bool {
        let spec = self.settings.lock().spec.clone();
        spec.is_integer()
            && spec.scramble == Scramble::Off
            && matches!(&spec.kind, fahao_core::Kind::Sequence(spec) if spec.increment == 1)
            && self.stored.as_ref().is_none_or(|stored| stored.share().is_whole())
    }

    fn not_consecutive(&self) -> Error {
        Error::invalid(format!(
            "\"{}\" does not issue consecutive integers; ask for a batch instead",
            self.name
        ))
    }

    /// A split or an edit may have widened the step since `request` was admitted, and its caller would take the
    /// numbers in between for its own.
    #[inline]
    pub(crate) fn check_step(&self, request: &Request, drawn: &Drawn) -> Result<()> {
        match request.consecutive && drawn.runs.iter().any(|run| run.count > 1 && run.step > 1) {
            true => Err(self.not_consecutive()),
            false => Ok(()),
        }
    }

    /// Serves `count` numbers if they are in memory.
    #[inline]
    pub(crate) fn draw(&self, count: u64, out: &mut Drawn) -> bool {
        let Some(dispenser) = &self.dispenser else { return self.kind.draw(&self.context, count, out) };
        let drawn = dispenser.draw(count, count, |stale_at_us| self.context.is_before(stale_at_us));
        drawn.map(|(run, _)| out.push(run)).is_some()
    }

    /// The same for a keyed sequence.
    #[inline]
    pub(crate) fn draw_key(&self, request: &Request, out: &mut Drawn) -> bool {
        let drawn =
            self.keyed.as_ref().zip(request.key).and_then(|(it, key)| it.draw_key(key, request.count.into()));
        drawn.map(|run| out.push(run)).is_some()
    }

    /// Serves an admitted request, waiting if it must.
    pub(crate) async fn take(&self, request: &Request<'_>, field_bits: u64, out: &mut Drawn) -> Result<()> {
        // A kind with counters stores a reply in the same commit as its numbers.
        let key = if self.has_counters { None } else { replies::key_of(request) };
        if let Some(key) = &key {
            if !matches!(self.frozen.kind, fahao_core::Kind::Snowflake(_) | fahao_core::Kind::Sequence(_))
                && request.count > MAX_IDEMPOTENT_UUIDS
            {
                let detail = reason!(
                    too_many_idempotent_uuids,
                    "an idempotency key keeps at most {limit} UUIDs or ULIDs; ask for fewer",
                    limit = MAX_IDEMPOTENT_UUIDS
                );
                return Err(Error::because(ErrorKind::TooLarge, detail));
            }
            if let Some(earlier) = self.replies()?.numbers(Command::Recall(key.clone())).await? {
                *out = earlier;
                return Ok(());
            }
        }
        let mut rest = *request;
        if !self.draw(request.count.into(), out) && !self.kind.clone().take_at_once(&mut rest, out)? {
            self.wait_for(&rest, out).await?;
            // A child that was forked during the wait has drawn from its parent's reserve.
            self.context.check_process()?;
        }
        self.check_step(request, out)?;
        out.fill(field_bits);
        self.date(out);
        if let Some(key) = key {
            *out = self
                .replies()?
                .numbers(Command::Remember(key, std::mem::take(out)))
                .await?
                .unwrap_or_default();
        }
        Ok(())
    }

    /// Gives numbers the present time to print, if their format needs one and they have none.
    #[inline]
    pub(crate) fn date(&self, drawn: &mut Drawn) {
        drawn.local_ms = drawn.local_ms.or_else(|| self.printer.codec.date_at(|| self.context.now_ms()));
    }

    /// Gets a reserve of its own, and spends nothing.
    pub(crate) async fn prepare(&self) -> Result<()> {
        self.settings.lock().check()?;
        self.kind.clone().take(&Request::new(0), &mut Drawn::default()).await
    }

    /// Takes numbers from the kind, or from a peer if the kind is kept waiting for a grant.
    pub(crate) async fn wait_for(&self, request: &Request<'_>, out: &mut Drawn) -> Result<()> {
        match &self.forwarder {
            Some(forwarder) => Box::pin(forwarder.take(&self.kind, request, out)).await,
            None => self.kind.clone().take(request, out).await,
        }
    }

    /// Serves a peer that lacks a reserve. `None` if it is not admitted.
    pub(crate) fn spare(&self, ask: &Ask) -> Option<Spared> {
        self.forwarder.as_ref()?.admits(ask).then(|| self.kind.clone().spare(ask))
    }

    fn replies(&self) -> Result<&Arc<Committer>> {
        let in_client = || Error::invalid("an idempotency key needs the server; send this request there");
        let stored = self.stored.as_ref().ok_or_else(in_client)?;
        Ok(self.replies.get_or_init(|| Committer::new(stored.clone(), None).into()))
    }

    /// Replaces the settings with what `change` makes of them.
    pub(crate) fn update(&self, change: impl FnOnce(&mut Settings)) {
        // Held throughout, so that two updates reach the kind in the order in which they were made.
        let mut settings = self.settings.lock();
        change(&mut settings);
        self.may_issue.store(settings.refusal.is_none(), Ordering::Relaxed);
        self.kind.update(settings.clone());
        note_change();
    }

    /// Stops issuing for good with `refusal`, and starts giving back.
    pub(crate) fn close(&self, refusal: Error) -> Option<Task<()>> {
        self.update(|settings| (settings.refusal, settings.is_final) = (Some(refusal), true));
        self.kind.close()
    }

    pub(crate) fn status(&self) -> GeneratorStatus {
        let mut status = GeneratorStatus { name: self.name.clone(), ..GeneratorStatus::default() };
        self.kind.report(&mut status);
        status.has_stock &= self.may_issue();
        status
    }
}
