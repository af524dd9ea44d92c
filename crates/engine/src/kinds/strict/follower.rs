//! Everyone else's side: finding the owner, forwarding to it, and succeeding it.

use std::pin::pin;
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_store::Token;

use super::{Strict, Waiter};
use crate::Run;
use crate::grants::sequence_exhausted;
use crate::ledger::View;
use crate::link::{Connection, MAX_FORWARD};
use crate::records::{Lease, Mark};

/// A forward that takes longer than this has the lease read again, and again.
const SLOW_FORWARD: Duration = Duration::from_millis(100);
/// A connection that was kept may have died unheard, as behind a firewall. After this long, another is tried.
const KEPT_CONNECTION_PATIENCE: Duration = Duration::from_secs(1);

/// Another node's term, as this one has seen it.
pub(super) struct Owner {
    sighting: Sighting,
    connection: Option<Connection>,
    /// Forwards that have failed in a row.
    failures: u32,
    /// The counter is nearly spent, so callers go one by one and the last numbers are not refused.
    singly: bool,
}

#[derive(Clone)]
struct Sighting {
    holder: String,
    lease: Lease,
    token: Option<Token>,
    /// When this node first saw that token.
    since_us: u64,
}

impl Sighting {
    /// How long until the lease is surely over, with a tenth added for clocks that run at different rates.
    fn left(&self, now_us: u64) -> Duration {
        let length_us = self.lease.length_us + self.lease.length_us / 10;
        Duration::from_micros((self.since_us + length_us).saturating_sub(now_us))
    }
}

impl Strict {
    /// Takes one step towards serving those who wait. Gives the time to rest.
    pub(super) async fn follow(&self, known: &mut Option<Owner>) -> Result<Duration> {
        if known.as_ref().is_none_or(|owner| owner.failures > 0) {
            let (view, mark, sighting) = self.read_lease(known.as_ref().map(|owner| &owner.sighting)).await?;
            let Some(sighting) =
                sighting.filter(|sighting| !sighting.left(self.context.elapsed_us()).is_zero())
            else {
                return match self.link.address() {
                    Some(_) => self.write_lease(&view, mark, false).await,
                    None => self.commit_directly(&view, mark).await,
                }
                .map(|()| Duration::ZERO);
            };
            self.state.lock().note_holder(&sighting.holder);
            match known.as_mut().filter(|owner| owner.sighting.holder == sighting.holder) {
                Some(owner) => owner.sighting = sighting,
                None => *known = Some(Owner { sighting, connection: None, failures: 0, singly: false }),
            }
        }
        if let Some(owner) = known {
            self.forward(owner).await;
        }
        Ok(Duration::ZERO)
    }

    /// Reads the record, and says whose lease it bears.
    async fn read_lease(&self, earlier: Option<&Sighting>) -> Result<(View, Mark, Option<Sighting>)> {
        let view = self.book.view(std::slice::from_ref(&self.key), true).await?;
        let (mark, token) = (view.mark()?.unwrap_or_default(), view.token());
        let unchanged = earlier.filter(|earlier| earlier.token == token);
        let since_us = unchanged.map_or_else(|| self.context.elapsed_us(), |earlier| earlier.since_us);
        let held = mark.holder.clone().zip(mark.lease.clone());
        Ok((view, mark, held.map(|(holder, lease)| Sighting { holder, lease, token, since_us })))
    }

    /// Sends those who are waiting now. Later callers must not join: the owner may have drawn before they began.
    async fn forward(&self, owner: &mut Owner) {
        let group = self.take_group(if owner.singly { 0 } else { MAX_FORWARD });
        let count = group.iter().map(|waiter| waiter.count).sum();
        if group.is_empty() {
            return;
        }
        let Sighting { holder, lease, .. } = owner.sighting.clone();
        let was_kept = owner.connection.is_some();
        let answer = {
            let call =
                self.link.forward(&mut owner.connection, &lease.address, &self.book.name, &holder, count);
            let mut give_up = pin!(self.until_superseded(&mut owner.sighting, &group));
            tokio::select! {
                biased;
                answer = call => answer,
                () = &mut give_up => Err(Error::unavailable("the owner does not answer")),
                () = self.context.sleep(KEPT_CONNECTION_PATIENCE), if was_kept => {
                    Err(Error::unavailable("the connection to the owner has gone silent"))
                }
            }
        };
        let last = self.state.lock().terms.sequence().last;
        let within_limit = |run: Run| match run.end() - 1 <= last {
            true => Ok(run),
            false => Err(Error::unavailable("the owner's answer is past the sequence's limit")),
        };
        match answer.and_then(within_limit) {
            Ok(run) => {
                owner.failures = 0;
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
                        generator = self.book.name,
                        "cannot forward to {address}: {error}; check its --advertise"
                    );
                }
                self.put_back(group);
                let pause = Duration::from_millis(u64::from(owner.failures - 1).min(25) * 2);
                self.context.sleep(pause.min(owner.sighting.left(self.context.elapsed_us()))).await;
            }
        }
    }

    /// Resolves when the term is over, or nobody is left waiting for the forward.
    async fn until_superseded(&self, sighting: &mut Sighting, group: &[Waiter]) {
        self.context.sleep(SLOW_FORWARD).await;
        while !group.iter().all(|waiter| waiter.reply.is_closed()) && !self.keeper.is_closing() {
            match self.read_lease(Some(sighting)).await {
                Ok((_, _, Some(latest))) if latest.holder == sighting.holder => *sighting = latest,
                Ok(_) => return,
                Err(_) => {}
            }
            match sighting.left(self.context.elapsed_us()) {
                Duration::ZERO => return,
                left => self.context.sleep(left.min(SLOW_FORWARD)).await,
            }
        }
    }

    /// With no owner, a process that cannot listen serves its callers by a commit of their own.
    async fn commit_directly(&self, view: &View, mark: Mark) -> Result<()> {
        let spec = view.sequence()?;
        let period = spec.calendar.period_at(self.context.now_ms()).max(mark.period);
        let mut free = view.free(spec, Some(&mark), period);
        self.state
            .lock()
            .fail_waiting(&sequence_exhausted(&self.book.name, spec), |waiter| waiter.count > free.count);
        let group = self.take_group(free.count);
        let run = free.take(group.iter().map(|waiter| waiter.count).sum());
        if run.count < group.iter().map(|waiter| waiter.count).sum() {
            // It joined the line after the check above.
            self.put_back(group);
            return Ok(());
        }
        let committed = self.book.commit_mark(view, &self.key, &view.mark_at(run.end(), period)).await;
        match committed {
            Ok(Some(_)) => share_out(run, group),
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
        if let Err(refusal) = state.terms.check() {
            state.fail_waiting(&refusal, |_| true);
        }
    }
}

fn share_out(mut run: Run, group: Vec<Waiter>) {
    for waiter in group {
        let _ = waiter.reply.send(Ok(run.take(waiter.count)));
    }
}
