//! Everyone else's side: finding the owner, forwarding to it, and succeeding it.

use std::pin::pin;
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};

use super::{Strict, Waiter};
use crate::peer::{Connection, MAX_FORWARD};
use crate::protocol::leases::{Observed, Offer};
use crate::protocol::{Run, Snapshot, counters};
use crate::storage::Attempt;

/// A forward that takes longer than this has the lease read again, and again.
const SLOW_FORWARD: Duration = Duration::from_millis(100);
/// A connection that was kept may have died unheard, as behind a firewall. After this long, another is tried.
const KEPT_CONNECTION_PATIENCE: Duration = Duration::from_secs(1);

/// Another node's term, as this one has seen it.
pub(super) struct Owner {
    observed: Observed,
    connection: Option<Connection>,
    /// Forwards that have failed in a row.
    failures: u32,
    /// The counter is nearly spent, so callers go one by one and the last numbers are not refused.
    singly: bool,
}

impl Strict {
    /// Takes one step towards serving those who wait. Gives the time to rest.
    pub(super) async fn follow(&self, known: &mut Option<Owner>) -> Result<Duration> {
        if known.as_ref().is_none_or(|owner| owner.failures > 0) {
            let (snapshot, observed) = self.read_lease(known.as_ref().map(|owner| &owner.observed)).await?;
            let Some(observed) = observed
                .filter(|observed| rule!("wait", !observed.left(self.context.elapsed_us()).is_zero()))
            else {
                return match self.link.address() {
                    Some(_) => self.write_lease(&snapshot, false).await,
                    None => self.commit_directly(&snapshot).await,
                }
                .map(|()| Duration::ZERO);
            };
            self.state.lock().note_holder(&observed.holder);
            match known.as_mut().filter(|owner| owner.observed.holder == observed.holder) {
                Some(owner) => owner.observed = observed,
                None => *known = Some(Owner { observed, connection: None, failures: 0, singly: false }),
            }
        }
        if let Some(owner) = known {
            self.forward(owner).await;
        }
        Ok(Duration::ZERO)
    }

    /// Reads the record, and says whose lease it bears.
    async fn read_lease(&self, earlier: Option<&Observed>) -> Result<(Snapshot<'_>, Option<Observed>)> {
        let snapshot = self.generator.snapshot(&self.keys, true).await?;
        let observed = Observed::of(&snapshot, earlier, self.context.elapsed_us())?;
        Ok((snapshot, observed))
    }

    /// Sends those who are waiting now. Later callers must not join: the owner may have drawn before they began.
    async fn forward(&self, owner: &mut Owner) {
        let mut group = self.take_group(if owner.singly { 0 } else { MAX_FORWARD });
        let spare = rule!("late-join", 0, 16);
        let count = group.iter().map(|waiter| waiter.count).sum::<u64>() + spare;
        if group.is_empty() {
            return;
        }
        let Observed { holder, lease, .. } = owner.observed.clone();
        let was_kept = owner.connection.is_some();
        let answer = {
            let call = self.link.forward(
                &mut owner.connection,
                &lease.address,
                &self.generator.name,
                &holder,
                count,
            );
            let mut give_up = pin!(self.until_superseded(&mut owner.observed, &group));
            tokio::select! {
                biased;
                answer = call => answer,
                () = &mut give_up => Err(Error::unavailable("the owner does not answer")),
                () = self.context.sleep(KEPT_CONNECTION_PATIENCE), if was_kept => {
                    Err(Error::unavailable("the connection to the owner has gone silent"))
                }
            }
        };
        let last = self.state.lock().settings.sequence().last;
        let within_limit = |run: Run| match run.end() - 1 <= last {
            true => Ok(run),
            false => Err(Error::unavailable("the owner's answer is past the sequence's limit")),
        };
        match answer.and_then(within_limit) {
            Ok(run) => {
                owner.failures = 0;
                rule!(
                    "late-join",
                    (),
                    group.extend(self.state.lock().waiting.pop_front_if(|late| late.count <= spare))
                );
                share_out(run, group);
            }
            Err(error) if error.kind() == ErrorKind::Exhausted && group.len() == 1 => {
                group.into_iter().for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))));
            }
            Err(error) => {
                owner.singly |= error.kind() == ErrorKind::Exhausted;
                owner.failures += 1;
                if owner.failures == 50 {
                    let address = &lease.address;
                    tracing::warn!(
                        generator = self.generator.name,
                        "cannot forward to {address}: {error}; check its --advertise"
                    );
                }
                self.put_back(group);
                let pause = Duration::from_millis(u64::from(owner.failures - 1).min(25) * 2);
                self.context.sleep(pause.min(owner.observed.left(self.context.elapsed_us()))).await;
            }
        }
    }

    /// Resolves when the term is over, or nobody is left waiting for the forward.
    async fn until_superseded(&self, observed: &mut Observed, group: &[Waiter]) {
        self.context.sleep(SLOW_FORWARD).await;
        while !group.iter().all(|waiter| waiter.reply.is_closed()) && !self.refill.is_closing() {
            match self.read_lease(Some(observed)).await {
                Ok((_, Some(latest))) if latest.holder == observed.holder => *observed = latest,
                Ok(_) => return,
                Err(_) => {}
            }
            match observed.left(self.context.elapsed_us()) {
                Duration::ZERO => return,
                left => self.context.sleep(left.min(SLOW_FORWARD)).await,
            }
        }
    }

    /// With no owner, a process that cannot listen serves its callers by a commit of their own.
    async fn commit_directly(&self, snapshot: &Snapshot<'_>) -> Result<()> {
        let offer = Offer::new(snapshot, self.context.now_ms(), None)?;
        let exhausted = counters::exhausted(&self.generator.name, snapshot.generator().sequence()?);
        self.state.lock().fail_waiting(&exhausted, |waiter| waiter.count > offer.room());
        let group = self.take_group(offer.room());
        let count = group.iter().map(|waiter| waiter.count).sum();
        if count > offer.room() {
            // It joined the line after the check above.
            self.put_back(group);
            return Ok(());
        }
        let committed = self.generator.storage.commit(snapshot, offer.draw(count)).await;
        match committed {
            Ok(Attempt::Done(run, _)) => share_out(run, group),
            _ => self.put_back(group),
        }
        committed.map(drop)
    }

    /// The first caller in line, and those after it while they ask for at most `most` in all.
    fn take_group(&self, most: u64) -> Vec<Waiter> {
        let waiting = &mut self.state.lock().waiting;
        let mut total = 0;
        let fitting = waiting.iter().take_while(|waiter| {
            total += waiter.count;
            total <= most
        });
        let size = fitting.count().max(1).min(waiting.len());
        waiting.drain(..size).collect()
    }

    fn put_back(&self, group: Vec<Waiter>) {
        let state = &mut *self.state.lock();
        group.into_iter().rev().for_each(|waiter| state.waiting.push_front(waiter));
        if let Err(refusal) = state.settings.check() {
            state.fail_waiting(&refusal, |_| true);
        }
    }
}

fn share_out(mut run: Run, group: Vec<Waiter>) {
    for waiter in group {
        let _ = waiter.reply.send(Ok(run.take(waiter.count)));
    }
}
