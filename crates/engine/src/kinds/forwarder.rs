//! Serves a snowflake's or trend sequence's calls from a peer's reserve, while this node has none and can get none.
//!
//! A peer answers from memory or not at all, so a forward is never sent on.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use fahao_core::{ErrorKind, Result};
use fahao_store::Token;
use parking_lot::Mutex;

use super::kind::Kind;
use super::request::Request;
use crate::host::CALL_DEADLINE;
use crate::peer::{Link, Peer};
use crate::protocol::Drawn;
use crate::protocol::forwarding::{Ask, Spared, version_name};
use crate::storage::StoredGenerator;

/// How long a call waits for a store that is not yet known to be in trouble.
pub(crate) const STORE_PATIENCE: Duration = Duration::from_secs(1);
/// How often a call that is waiting for the store tries the peers again.
const ASK_AGAIN: Duration = Duration::from_millis(250);
/// The most peers that one search asks.
const MAX_PEERS: usize = 16;
/// After a search has failed, how long calls that are no smaller make none.
const SEARCH_PAUSE_US: u64 = 100_000;
/// The longest wait for a peer's next tick.
const MAX_WAIT_US: u64 = 2_000_000;

pub(crate) struct Forwarder {
    generator: Arc<StoredGenerator>,
    link: Arc<Link>,
    /// The token of the definition that the generator was made from, until the store has confirmed one.
    first_token: Option<Token>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The peer that last served. Keeping to one is what lets IDs rise without waiting.
    last: Weak<Peer>,
    /// The elapsed time until which calls for so many numbers make no search.
    paused: (u64, u32),
}

impl Forwarder {
    pub(crate) fn new(generator: Arc<StoredGenerator>, link: Arc<Link>, first_token: Option<Token>) -> Self {
        Self { generator, link, first_token, state: Mutex::default() }
    }

    /// Adds the numbers of `request` to `out`, from `kind` or from a peer, whichever has them first.
    pub(super) async fn take(
        &self,
        kind: &Arc<dyn Kind>,
        request: &Request<'_>,
        out: &mut Drawn,
    ) -> Result<()> {
        let context = &self.generator.storage.context;
        let ends_us = context.elapsed_us() + CALL_DEADLINE.as_micros() as u64;
        let forward = || async {
            let left = Duration::from_micros(ends_us.saturating_sub(context.elapsed_us()));
            context.timeout(left, self.forward(&**kind, request)).await.ok().flatten()
        };
        // Apart from `out`, since what the kind has drawn is dropped if a peer serves the whole request.
        let mut own = pin!(async {
            let mut drawn = Drawn::default();
            kind.clone().take(request, &mut drawn).await.map(|()| drawn)
        });
        let mut patience = if self.is_held_back() { Duration::ZERO } else { STORE_PATIENCE };
        let drawn = loop {
            match context.timeout(patience, &mut own).await {
                Ok(Err(error)) if error.kind() == ErrorKind::Unavailable && self.is_held_back() => {
                    break forward().await.ok_or(error)?;
                }
                Ok(ended) => break ended?,
                Err(_) => match forward().await {
                    Some(drawn) => break drawn,
                    None => patience = ASK_AGAIN,
                },
            }
        };
        drawn.runs.into_iter().for_each(|run| out.push(run));
        Ok(())
    }

    /// Whether a grant would fail or have to wait, if one were asked for now.
    fn is_held_back(&self) -> bool {
        let trusted = pin!(self.generator.storage.trusted());
        !matches!(trusted.poll(&mut task::Context::from_waker(Waker::noop())), Poll::Ready(Ok(())))
    }

    async fn forward(&self, kind: &dyn Kind, request: &Request<'_>) -> Option<Drawn> {
        let context = &self.generator.storage.context;
        let (mut missing, mut out) = (u64::from(request.count), Drawn::default());
        let (mut peer, mut others) = (self.state.lock().last.upgrade(), None);
        loop {
            let ask = Arc::new(self.ask(kind, missing, request.consecutive)?);
            let spared = match peer.clone() {
                Some(peer) => {
                    let (link, on_engine, ask) = (self.link.clone(), context.clone(), ask.clone());
                    context.run(async move { Ok(link.ask(&on_engine, &peer, &ask).await) }).await.ok()?
                }
                None => Spared::Nothing,
            };
            match spared {
                Spared::Runs(runs) if ask.is_met_by(&runs) && kind.issue_forwarded(&runs) => {
                    missing -= runs.iter().map(|run| run.count).sum::<u64>();
                    runs.into_iter().for_each(|run| out.push(run));
                    if missing == 0 {
                        self.state.lock().last = Arc::downgrade(&peer?);
                        return Some(out);
                    }
                }
                Spared::Wait(us @ ..=MAX_WAIT_US) => context.sleep(Duration::from_micros(us)).await,
                _ => {
                    if others.is_none() {
                        others = Some(self.search(request.count)?.into_iter());
                    }
                    peer = others.as_mut()?.next();
                    if peer.is_none() {
                        let paused = (context.elapsed_us() + SEARCH_PAUSE_US, request.count);
                        *self.state.lock() = State { last: Weak::new(), paused };
                        return None;
                    }
                }
            }
        }
    }

    /// The peers to ask for `count` numbers, unless a search for as few has only just failed.
    fn search(&self, count: u32) -> Option<Vec<Arc<Peer>>> {
        let (context, (until_us, failed)) = (&self.generator.storage.context, self.state.lock().paused);
        (count < failed || context.elapsed_us() >= until_us)
            .then(|| self.link.peers_for(context, &self.generator.name, MAX_PEERS))
    }

    /// `None` if this node has a reserve after all, or must not issue.
    fn ask(&self, kind: &dyn Kind, count: u64, consecutive: bool) -> Option<Ask> {
        let floor = kind.shortfall(count, consecutive)?;
        let version = version_name(self.token().or(self.first_token)?);
        let (generator, recoveries) = (self.generator.name.clone(), self.recoveries()?);
        Some(Ask { generator, version, recoveries, count, consecutive, floor })
    }

    /// Whether this node may serve another's `ask`.
    pub(super) fn admits(&self, ask: &Ask) -> bool {
        self.token().zip(self.recoveries()).is_some_and(|(token, recoveries)| ask.is_for(token, recoveries))
    }

    /// A version that did not come straight from the store has no write count, and a token that anyone can guess.
    fn token(&self) -> Option<Token> {
        Some(self.generator.version()).filter(|version| version.writes > 0).map(|version| version.token)
    }

    fn recoveries(&self) -> Option<usize> {
        Some(self.generator.storage.identity().ok()?.recoveries().len())
    }
}
