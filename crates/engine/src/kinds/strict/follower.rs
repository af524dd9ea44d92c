//! Everyone else's side: finding the owner, forwarding to it, and succeeding it.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Kind, Result, Spec, reason};

use super::counter::{Counter, Waiter};
use crate::kinds::leases::{Leases, SLOW_FORWARD};
use crate::peer::{Call, Connection, KeyText, MAX_FORWARD, MAX_PARTS, Reply, not_the_owner};
use crate::protocol::leases::{self, Lease, Observed, Offer};
use crate::protocol::timestamps::Positions;
use crate::protocol::{Run, Snapshot};
use crate::storage::Attempt;

/// A connection that was kept may have died unheard, as behind a firewall. After this long, another is tried.
const KEPT_CONNECTION_PATIENCE: Duration = Duration::from_secs(1);
/// How long another node is given to take a section that should be its own.
const INVITATION_PATIENCE: Duration = Duration::from_secs(1);
/// While a shared lease's holder does not answer, the counter itself is read again after so many failures.
const FAILURES_PER_READ: u32 = 25;

/// How far this node has come in finding the owner.
#[derive(Default)]
pub(super) struct Search {
    owner: Option<Owner>,
    /// Another node was asked to take the counter, so this one does if it is still free.
    has_invited: bool,
}

/// Another node's term, as this one has seen it.
struct Owner {
    holder: String,
    lease: Arc<Lease>,
    /// The counter's own record, which renews a lease that is not shared.
    observed: Observed,
    /// For a lease that is not shared, since its holder may be an older node.
    connection: Option<Connection>,
    /// Forwards that have failed in a row.
    failures: u32,
    /// The node has said that it is not the owner.
    has_declined: bool,
    /// The counter is nearly spent, so callers go one by one and the last numbers are not refused.
    singly: bool,
}

/// Asks the holder of a shared `lease` for so many numbers of each key, unless the lease ends first.
pub(super) async fn ask_owner(
    (leases, lease): (&Arc<Leases>, &Arc<Lease>),
    (generator, spec): (&str, &Spec),
    asks: &[(&[u8], u64)],
) -> Result<Vec<Result<Run>>> {
    let call = Call::Draw {
        generator: generator.into(),
        lease: lease.shared.clone().unwrap_or_default(),
        asks: asks.iter().map(|(key, count)| (KeyText::new(key), *count)).collect(),
    };
    let reply = tokio::select! {
        biased;
        reply = leases.call(&lease.address, &call) => reply?,
        () = leases.until_ended(lease) => return Err(no_answer()),
    };
    match reply {
        Reply::Runs(runs) if runs.len() == asks.len() => {
            Ok(runs.into_iter().zip(asks).map(|(run, (_, count))| check(run?, *count, spec)).collect())
        }
        Reply::Refused(refusal) => Err(refusal.into()),
        _ => Err(Error::unavailable("the owner's answer does not match the request")),
    }
}

fn no_answer() -> Error {
    Error::unavailable(reason!(owner_silent, "the owner does not answer"))
}

fn check(run: Run, count: u64, spec: &Spec) -> Result<Run> {
    let is_within = || match &spec.kind {
        Kind::Snowflake(spec) => run.step == 1 && run.end() - 1 <= Positions::of(spec).last(),
        Kind::Sequence(spec) => run.end() - 1 <= spec.last,
        _ => false,
    };
    match run.count == count && run.is_sound() && is_within() {
        true => Ok(run),
        false => {
            Err(Error::unavailable("the owner's answer is not what was asked for, or is past the limit"))
        }
    }
}

impl Counter {
    /// Takes one step towards serving those who wait.
    pub(super) async fn follow(&self, search: &mut Search) -> Result<()> {
        let (mut must_read, mut has_ended) = (true, false);
        match &mut search.owner {
            // This node may have been named the owner by a write whose reply was lost.
            _ if self.state.lock().waiting.iter().any(|waiter| waiter.forwarded) => {}
            Some(owner) if owner.failures == 0 => must_read = false,
            Some(owner) if owner.lease.shared.is_some() => {
                has_ended = self.leases.time_left(&owner.lease).await?.is_zero();
                must_read = has_ended || owner.has_declined || owner.failures % FAILURES_PER_READ == 0;
            }
            _ => {}
        }
        if must_read {
            // A successor to many counters has no time to read each again, and its commit will show if it had to.
            let fresh = !has_ended || self.leases.link.address().is_none();
            let snapshot = self.generator.snapshot(&self.keys, fresh).await?;
            search.owner = self.owner_in(&snapshot, search.owner.take()).await?;
            let Some(owner) = &search.owner else { return self.succeed(&snapshot, search).await };
            search.has_invited = false;
            self.state.lock().note_owner(&owner.lease.address);
        }
        if let Some(owner) = &mut search.owner {
            self.forward(owner).await;
        }
        Ok(())
    }

    /// The owner that `snapshot` shows, unless this node may take its place.
    async fn owner_in(&self, snapshot: &Snapshot<'_>, known: Option<Owner>) -> Result<Option<Owner>> {
        let Some((holder, lease)) = leases::owner(snapshot)? else { return Ok(None) };
        let now_us = self.context.elapsed_us();
        let observed = Observed::of(snapshot, known.as_ref().map(|known| known.observed), now_us);
        let is_free = match &lease.shared {
            // Only this node can be serving under its own lease, and it is not.
            Some(name) => self.leases.is_own(name) || self.leases.time_left(&lease).await?.is_zero(),
            None => observed.left(&lease, now_us).is_zero(),
        };
        let lease = Arc::new(lease);
        Ok(match known.filter(|known| known.holder == holder) {
            _ if is_free => None,
            Some(known) => Some(Owner { lease, observed, ..known }),
            None => Some(Owner {
                holder,
                lease,
                observed,
                connection: None,
                failures: 0,
                has_declined: false,
                singly: false,
            }),
        })
    }

    /// Gives an owner to a counter that has none.
    async fn succeed(&self, snapshot: &Snapshot<'_>, search: &mut Search) -> Result<()> {
        let (link, generator) = (&self.leases.link, &self.generator.name);
        if snapshot.generator().spec.keyed().is_some() && !std::mem::replace(&mut search.has_invited, true) {
            let invite = Call::Invite { generator: generator.clone(), section: self.section };
            while let Some(address) = link.better_owner(generator, self.section) {
                if self.leases.obliges(&address, &invite, INVITATION_PATIENCE).await {
                    return Ok(());
                }
            }
        }
        if link.address().is_some() {
            return self.write_lease(snapshot, false).await;
        }
        search.has_invited = false;
        self.commit_directly(snapshot).await
    }

    /// Sends those who are waiting now. Later callers must not join: the owner may have drawn before they began.
    async fn forward(&self, owner: &mut Owner) {
        let spec = self.state.lock().settings.spec.clone();
        // Callers without keys share one run.
        let mut groups: Vec<Vec<Waiter>> = match spec.keyed() {
            Some(_) => self.take_group(u64::MAX, MAX_PARTS).into_iter().map(|waiter| vec![waiter]).collect(),
            None => vec![self.take_group(if owner.singly { 0 } else { largest_draw(&spec) }, usize::MAX)],
        };
        groups.retain(|group| !group.is_empty());
        if groups.is_empty() {
            return;
        }
        let spare = rule!("late-join", 0, if spec.keyed().is_some() { 0 } else { 16 });
        let total = |group: &[Waiter]| group.iter().map(|waiter| waiter.count).sum::<u64>() + spare;
        let asks: Vec<_> = groups.iter().map(|group| (group[0].key.as_slice(), total(group))).collect();
        let answers = match owner.lease.shared {
            Some(_) => ask_owner((&self.leases, &owner.lease), (&self.generator.name, &spec), &asks).await,
            None => {
                let run = self.ask_older_owner(owner, asks[0].1, &groups[0]).await;
                Ok(vec![run.and_then(|run| check(run, asks[0].1, &spec))])
            }
        };
        let answers = answers.unwrap_or_else(|error| vec![Err(error); groups.len()]);
        let (mut unserved, mut failure) = (Vec::new(), None);
        for (mut group, answer) in groups.into_iter().zip(answers) {
            match answer {
                Ok(run) => {
                    let late =
                        || self.state.lock().waiting.pop_front_if(|late| late.count <= spare && spare > 0);
                    group.extend(rule!("late-join", None, late()));
                    share_out(run, group);
                }
                Err(error) if error.kind() == ErrorKind::Exhausted && group.len() == 1 => {
                    group.into_iter().for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))));
                }
                Err(error) => {
                    unserved.extend(group);
                    failure = Some(error);
                }
            }
        }
        self.state.lock().owner =
            (failure.is_none() && owner.lease.shared.is_some()).then(|| owner.lease.clone());
        self.put_back(unserved);
        match failure {
            Some(error) => self.pause_after(&error, owner).await,
            None => owner.failures = 0,
        }
    }

    async fn pause_after(&self, error: &Error, owner: &mut Owner) {
        owner.singly |= error.kind() == ErrorKind::Exhausted;
        (owner.failures, owner.has_declined) = (owner.failures + 1, error.kind() == ErrorKind::Forbidden);
        if owner.failures == 50 && self.section == 0 {
            let address = &owner.lease.address;
            tracing::warn!(
                generator = self.generator.name,
                "cannot forward to {address}: {error}; check its --advertise"
            );
        }
        let pause = Duration::from_millis(u64::from(owner.failures - 1).min(10) * 5);
        let left = match owner.lease.shared {
            Some(_) => self.leases.time_left(&owner.lease).await.unwrap_or(pause),
            None => owner.observed.left(&owner.lease, self.context.elapsed_us()),
        };
        self.context.sleep(pause.min(left)).await;
    }

    /// Forwards as format 1 does, on a connection of this counter's own.
    async fn ask_older_owner(&self, owner: &mut Owner, count: u64, group: &[Waiter]) -> Result<Run> {
        let Owner { holder, lease, observed, connection, .. } = owner;
        let was_kept = connection.is_some();
        let superseded = async {
            self.context.sleep(SLOW_FORWARD).await;
            while !group.iter().all(|waiter| waiter.reply.is_closed()) && !self.refill.is_closing() {
                if let Ok(snapshot) = self.generator.snapshot(&self.keys, true).await {
                    if leases::owner(&snapshot).ok().flatten() != Some((holder.clone(), Lease::clone(lease)))
                    {
                        return;
                    }
                    *observed = Observed::of(&snapshot, Some(*observed), self.context.elapsed_us());
                }
                match observed.left(lease, self.context.elapsed_us()) {
                    Duration::ZERO => return,
                    left => self.context.sleep(left.min(SLOW_FORWARD)).await,
                }
            }
        };
        tokio::select! {
            biased;
            run = self.leases.link.forward(connection, &lease.address, &self.generator.name, holder, count) => run,
            () = superseded => Err(no_answer()),
            () = self.context.sleep(KEPT_CONNECTION_PATIENCE), if was_kept => {
                Err(Error::unavailable(reason!(
                    owner_connection_silent,
                    "the connection to the owner has gone silent"
                )))
            }
        }
    }

    /// With no owner, a process that cannot listen serves its callers by a commit of their own.
    async fn commit_directly(&self, snapshot: &Snapshot<'_>) -> Result<()> {
        let (spec, now_ms) = (&snapshot.generator().spec, self.context.now_ms());
        let offer = Offer::new(snapshot, now_ms, None)?;
        let exhausted = leases::exhausted(snapshot.generator());
        self.state.lock().fail_waiting(&exhausted, |waiter| waiter.count > offer.room());
        let group = self.take_group(offer.room().min(largest_draw(spec)), usize::MAX);
        let count = group.iter().map(|waiter| waiter.count).sum();
        if count == 0 || count > offer.room() {
            // It joined the line after the check above.
            self.put_back(group);
            return Ok(());
        }
        if let Kind::Snowflake(spec) = &spec.kind {
            let wait = Positions::of(spec).wait_unowned(offer.first(), count, now_ms);
            self.context.sleep(wait).await;
        }
        let committed = self.generator.storage.commit(snapshot, offer.draw(count)).await;
        match committed {
            Ok(Attempt::Done(run, _)) => share_out(run, group),
            _ => self.put_back(group),
        }
        committed.map(drop)
    }

    /// The first caller in line, and up to `callers` with it while they ask for at most `most` numbers in all.
    /// Other nodes' calls are refused, since this node is not the owner.
    fn take_group(&self, most: u64, callers: usize) -> Vec<Waiter> {
        let state = &mut *self.state.lock();
        state.fail_waiting(&not_the_owner(), |waiter| waiter.forwarded);
        let mut total = 0;
        let fitting = state.waiting.iter().take(callers).take_while(|waiter| {
            total += waiter.count;
            total <= most
        });
        let size = fitting.count().max(1).min(state.waiting.len());
        state.waiting.drain(..size).collect()
    }

    fn put_back(&self, group: Vec<Waiter>) {
        let state = &mut *self.state.lock();
        group.into_iter().rev().for_each(|waiter| state.waiting.push_front(waiter));
        if let Err(refusal) = state.settings.check() {
            state.fail_waiting(&refusal, |_| true);
        }
    }
}

/// The most numbers that are drawn at once.
pub(super) fn largest_draw(spec: &Spec) -> u64 {
    let Kind::Snowflake(spec) = &spec.kind else { return MAX_FORWARD };
    Positions::of(spec).largest_batch().min(MAX_FORWARD)
}

fn share_out(mut run: Run, group: Vec<Waiter>) {
    for waiter in group {
        let _ = waiter.reply.send(Ok(run.take(waiter.count)));
    }
}
