//! Issuing: the hot path.

use std::sync::Arc;
use std::time::Instant;

use fahao_core::{Date, Error, Result, reason};
use fahao_engine::{CounterAction, CounterOp, CounterReply, Generator, Ids, KeyPage, Request};
use futures_util::future::join_all;

use super::access::Caller;
use super::session::{Known, Session, unauthenticated};
use super::transactions::RAISERS;
use crate::config::Scope;
use crate::text::quoted;

/// How many generators a session remembers.
const RECENT: usize = 64;

/// An ID with its framing: the longest integer, and text somewhat longer than a UUID.
const INTEGER_BYTES: usize = 26;
const TEXT_BYTES: usize = 64;

/// Proof that the caller may issue from a generator. Use it before the session's next look-up.
#[derive(Clone, Copy)]
pub(crate) struct Target(usize);

/// Operations on dense and keyed counters, gathered so that each generator gets them in one call.
#[derive(Default)]
pub(crate) struct CounterBatch {
    groups: Vec<(Known, Vec<CounterOp>)>,
    steps: Vec<Step>,
}

struct Step {
    group: usize,
    /// Who paid for how many IDs.
    paid: Option<(Arc<Caller>, u32)>,
}

impl Session {
    /// The generator of that name, for issuing.
    #[inline]
    pub async fn target(&mut self, name: &str) -> Result<Target> {
        if let Some(target) = self.recall(name.as_bytes())? {
            return Ok(target);
        }
        self.authorize(&[Scope::Issue], Some(name))?;
        let generator = Box::pin(self.generator(name)).await?;
        Ok(self.remember(generator))
    }

    /// What a Redis key stands for: a generator, and whether the key is one of that generator's counters.
    #[inline]
    pub async fn route(&mut self, key: &[u8]) -> Result<(Target, bool)> {
        if let Some(target) = self.recall(key)? {
            return Ok((target, false));
        }
        self.authorize(&[Scope::Issue], None)?;
        let route = match self.service.engine.route_loaded(key) {
            Some(route) => route,
            None => self.service.engine.route(key).await?,
        };
        if let Some(target) = self.recall(route.generator.name().as_bytes())? {
            return Ok((target, route.keyed));
        }
        self.authorize(&[Scope::Issue], Some(route.generator.name()))?;
        Ok((self.remember(route.generator), route.keyed))
    }

    #[inline]
    fn recall(&mut self, name: &[u8]) -> Result<Option<Target>> {
        self.authenticate()?;
        Ok(self.find(name))
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<Target> {
        let tag = tag_of(name);
        let is_it = |known: &Known| {
            known.tag == tag && known.generator.name().as_bytes() == name && known.generator.is_current()
        };
        self.recent.iter().rposition(is_it).map(Target)
    }

    /// The commonest call, with nothing to wait for: one integer, in memory, from a generator that this session has
    /// used. `None` spends nothing, and the usual way then gives the answer or the reason.
    #[inline]
    pub fn issue_at_once(&mut self, name: &[u8]) -> Option<u64> {
        self.authenticate().ok()?;
        let (known, caller) = (&self.recent[self.find(name)?.0], self.caller.as_deref()?);
        let tally = self.tally.of(self.protocol);
        caller.spend(1).ok()?;
        let began = tally.next_is_timed().then(Instant::now);
        let Some(id) = known.generator.draw_plain() else {
            caller.refund(1);
            return None;
        };
        tally.calls.add_own(1);
        tally.end(began);
        known.issued.0.add_own(1);
        Some(id)
    }

    fn remember(&mut self, generator: Generator) -> Target {
        if self.recent.len() == RECENT {
            self.recent.remove(0);
        }
        let name = generator.name();
        self.recent.push(Known {
            tag: tag_of(name.as_bytes()),
            issued: self.tally.issued_by(name),
            generator,
        });
        Target(self.recent.len() - 1)
    }

    pub(super) fn known(&self, target: Target) -> &Known {
        &self.recent[target.0]
    }

    pub(super) async fn generator(&self, name: &str) -> Result<Generator> {
        match self.service.engine.loaded(name) {
            Some(generator) => Ok(generator),
            None => self.service.engine.generator(name).await,
        }
    }

    /// Whether it is a dense or keyed sequence, whose commands are best gathered in a [`CounterBatch`].
    #[inline]
    pub fn has_keys(&self, target: Target) -> bool {
        let generator = &self.recent[target.0].generator;
        generator.is_dense() || generator.is_keyed()
    }

    /// `count` IDs of a keyed sequence, if this node can issue them from memory. Otherwise nothing is spent.
    #[inline]
    pub fn issue_key_at_once(
        &mut self,
        target: Target,
        key: &[u8],
        count: u32,
        consecutive: bool,
    ) -> Option<&Ids> {
        let (known, caller) = (&self.recent[target.0], self.caller.as_deref()?);
        if !known.generator.is_keyed() || caller.spend(count).is_err() {
            return None;
        }
        let (tally, mut request) = (self.tally.of(self.protocol), Request::new(count).key(key));
        request.consecutive = consecutive;
        if !known.generator.fill_key_at_once(&request, &mut self.ids) {
            caller.refund(count);
            return None;
        }
        // It is counted only now, since a miss is counted where it is served. There is no wait to time.
        _ = tally.begin();
        known.issued.0.add(count.into());
        Some(&self.ids)
    }

    /// One ID for each of the first `keys`, for as long as they are counters of this keyed sequence that need not
    /// wait. Returns how many. The rest spend nothing.
    #[inline]
    pub fn issue_keys_at_once<'k>(
        &self,
        target: Target,
        keys: impl Iterator<Item = &'k [u8]>,
        mut print: impl FnMut(u64),
    ) -> usize {
        let (known, Some(caller)) = (&self.recent[target.0], self.caller.as_deref()) else { return 0 };
        let (mut paid, mut issued) = (0, 0);
        let keys = keys.take_while(|_| caller.spend(1).is_ok()).inspect(|_| paid += 1);
        self.service.engine.draw_plain_keys(&known.generator, keys, |id| {
            print(id);
            issued += 1;
        });
        if paid > issued {
            caller.refund(paid - issued);
        }
        self.tally.of(self.protocol).calls.add_own(issued.into());
        known.issued.0.add_own(issued.into());
        issued as usize
    }

    /// About how long a reply with `count` of the generator's IDs is, in any protocol.
    #[inline]
    pub fn reply_bytes(&self, target: Target, count: u32) -> usize {
        count as usize * if self.recent[target.0].generator.is_integer() { INTEGER_BYTES } else { TEXT_BYTES }
    }

    /// Fails unless the generator's IDs are integers.
    #[inline]
    pub fn require_integers(&self, target: Target) -> Result<()> {
        let generator = &self.recent[target.0].generator;
        if generator.is_integer() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the IDs of {} are text, not integers: use NEXT",
            quoted(generator.name())
        )))
    }

    /// Issues `count` IDs.
    #[inline]
    pub async fn issue(
        &mut self,
        target: Target,
        count: u32,
        key: Option<&[u8]>,
        fields: &[(&str, u64)],
        idempotency_key: Option<&[u8]>,
    ) -> Result<&Ids> {
        self.issue_on(target, count, key, fields, idempotency_key, None).await
    }

    /// [`issue`](Self::issue), under a business date if there is one.
    #[inline]
    pub async fn issue_on(
        &mut self,
        target: Target,
        count: u32,
        key: Option<&[u8]>,
        fields: &[(&str, u64)],
        idempotency_key: Option<&[u8]>,
        date: Option<Date>,
    ) -> Result<&Ids> {
        let mut request = Request::new(count).fields(fields);
        request.date = date;
        if let Some(key) = key {
            request = request.key(key);
        }
        if let Some(key) = idempotency_key {
            request = request.idempotency_key(key);
        }
        self.draw(target, count, &request).await
    }

    /// Issues `count` consecutive integers, and returns the highest.
    pub async fn issue_consecutive(&mut self, target: Target, count: u32) -> Result<u64> {
        let top = self.draw(target, count, &Request::new(count).consecutive()).await?.try_integers()?.last();
        top.ok_or_else(|| Error::unavailable("no answer came: retry"))
    }

    #[inline]
    async fn draw(&mut self, target: Target, count: u32, request: &Request<'_>) -> Result<&Ids> {
        let (known, tally) = (&self.recent[target.0], self.tally.of(self.protocol));
        let caller = self.caller.as_deref().ok_or_else(|| unauthenticated(&self.secret))?;
        caller.spend(count)?;
        let began = tally.begin();
        let outcome = known.generator.fill_async(request, &mut self.ids).await;
        tally.end(began);
        outcome.inspect_err(|_| caller.refund(count))?;
        known.issued.0.add_own(count.into());
        Ok(&self.ids)
    }

    /// Frees the memory of a large batch, once it has been printed.
    #[inline]
    pub fn release_ids(&mut self) {
        if self.ids.len() > 128 {
            self.ids = Ids::default();
        }
    }

    /// Fails unless the generator keeps counters that can be read and set.
    pub fn require_dense(&self, target: Target) -> Result<()> {
        require_dense(&self.recent[target.0].generator)
    }

    /// Checks an operation on a dense or keyed counter and adds it to `batch`.
    pub fn enqueue(&mut self, batch: &mut CounterBatch, target: Target, op: CounterOp) -> Result<()> {
        if !(matches!(op.action, CounterAction::Next { .. }) && self.has_keys(target)) {
            self.require_dense(target)?;
        }
        let known = &self.recent[target.0];
        let group = batch.groups.iter().position(|(other, _)| Arc::ptr_eq(&other.issued, &known.issued));
        let group = group.unwrap_or_else(|| {
            batch.groups.push((known.clone(), Vec::new()));
            batch.groups.len() - 1
        });
        let mut paid = None;
        match op.action {
            CounterAction::Next { count, .. } | CounterAction::NextOn { count, .. } => {
                let caller = self.caller.clone().ok_or_else(|| unauthenticated(&self.secret))?;
                caller.spend(count)?;
                paid = Some((caller, count));
            }
            // Counter code begins by setting 0, which can skip nothing.
            CounterAction::Current
            | CounterAction::CurrentOn(_)
            | CounterAction::SetAbove(0)
            | CounterAction::SetIfAbsent(0) => {}
            ref raise => {
                let name = batch.groups[group].0.generator.name();
                let allowed = self.authorize(&RAISERS, Some(name)).map(drop);
                let key = op.key.as_ref().map_or_else(String::new, quoted);
                self.audit("set", name, &format!("{raise:?} {key}"), &allowed);
                allowed?;
            }
        }
        batch.groups[group].1.push(op);
        batch.steps.push(Step { group, paid });
        Ok(())
    }

    /// Runs and empties `batch`: one reply for each operation, in order.
    pub async fn commit(&mut self, batch: &mut CounterBatch) -> Vec<Result<CounterReply>> {
        let tally = self.tally.of(self.protocol);
        let began = tally.begin();
        let calls = batch.groups.iter_mut().map(|(known, ops)| known.generator.counters(std::mem::take(ops)));
        let mut replies: Vec<_> = join_all(calls).await.into_iter().map(Vec::into_iter).collect();
        tally.end(began);
        let settle = |Step { group, paid }| {
            let reply =
                replies[group].next().unwrap_or_else(|| Err(Error::unavailable("no answer came: retry")));
            match (paid, &reply) {
                (Some((_, count)), Ok(_)) => _ = batch.groups[group].0.issued.0.add_own(count.into()),
                (Some((caller, count)), Err(_)) => caller.refund(count),
                (None, _) => {}
            }
            reply
        };
        let replies = batch.steps.drain(..).map(settle).collect();
        batch.groups.clear();
        replies
    }

    /// A dense counter's last number; `None` if it was never used.
    pub async fn current(
        &mut self,
        name: &str,
        key: Option<&[u8]>,
        date: Option<Date>,
    ) -> Result<Option<u64>> {
        self.authorize(&[Scope::Issue, Scope::Monitor, Scope::Admin], Some(name))?;
        let generator = self.generator(name).await?;
        require_dense(&generator)?;
        generator.current(key, date).await
    }

    /// A page of a dense sequence's counters. It names keys that the caller may not know of, so `issue` will not do.
    pub async fn keys(&mut self, name: &str, cursor: Option<&str>) -> Result<KeyPage> {
        self.authorize(&[Scope::Monitor, Scope::Admin], Some(name))?;
        self.generator(name).await?.keys(cursor).await
    }
}

/// Names that are alike mostly differ at their ends.
#[inline]
fn tag_of(name: &[u8]) -> u64 {
    match (name.first_chunk(), name.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))
        }
        _ => name.iter().fold(0, |tag, &byte| tag << 8 | u64::from(byte)),
    }
}

pub(super) fn require_dense(generator: &Generator) -> Result<()> {
    if generator.is_dense() {
        return Ok(());
    }
    let name = quoted(generator.name());
    Err(Error::invalid(reason!(
        no_counters,
        "{name} keeps no counters to read or set: that needs a sequence with order = \"dense\"",
        name
    )))
}
