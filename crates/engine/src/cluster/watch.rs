//! The node's poll: changes of definitions, the store's clock, and whether the store can be believed.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::Probe;

use super::Node;
use super::join::check_place;
use crate::ledger::{QUIET, Trust};
use crate::records;

const POLL: Duration = Duration::from_secs(1);
const POLL_IN_TROUBLE: Duration = Duration::from_millis(200);

/// What the watch carries from one poll to the next.
#[derive(Default)]
struct Watch {
    server: Option<String>,
    /// The era and the stop that the generators were last told of.
    told: (u64, bool),
    /// The commits and the era when the data folder was last written.
    remembered: (u64, u64),
    alarm: bool,
}

impl Node {
    pub(super) async fn watch(self: Arc<Self>, server: Option<String>) {
        let mut watch = Watch { server, ..Watch::default() };
        let (mut is_sound, mut has_just_stopped) = (watch.server.is_some(), false);
        loop {
            if is_sound {
                let _ = self.context.timeout(POLL, self.ledger.alert.notified()).await;
            } else if !has_just_stopped {
                self.context.sleep(POLL_IN_TROUBLE).await;
            }
            if self.is_closed() {
                return;
            }
            self.tell_generators(&mut watch);
            let was_suspect = !matches!(self.ledger.state.lock().trust, Trust::From(_));
            let was_stopped = watch.told.1;
            let polled = self.poll(&mut watch).await;
            self.tell_generators(&mut watch);
            let is_stopped = self.ledger.state.lock().stop.is_some();
            // The other nodes learn of a stop from the next poll, so that must not wait.
            has_just_stopped = is_stopped && !was_stopped;
            // The first failure may be one stale connection, and is checked again at once.
            is_sound = (polled.is_ok() || !was_suspect) && !is_stopped;
            if let (Err(error), true, false) = (polled, was_suspect, is_stopped) {
                if !matches!(self.ledger.state.lock().trust, Trust::Down(_)) {
                    tracing::error!("the store is out of use; serving what is reserved: {error}");
                }
                self.ledger.set_trust(Trust::Down(error));
            }
            self.watch_clock(&mut watch);
        }
    }

    async fn poll(self: &Arc<Self>, watch: &mut Watch) -> Result<()> {
        let ledger = &self.ledger;
        let probe = ledger.call(ledger.store.probe()).await?;
        self.hear_store(&probe);
        if watch.server.as_ref() != Some(&probe.server) {
            ledger.state.lock().suspect();
        }
        if ledger.state.lock().stop.is_some() {
            return self.tend_stop().await;
        }
        let (doubts, was) = (ledger.doubts(), ledger.state.lock().trust.clone());
        if !matches!(was, Trust::From(_)) {
            // Evidence of a loss first: it must be told even of a server that is then refused.
            self.recheck().await?;
            self.report(&probe.server, true).await?;
            if watch.server.as_ref() != Some(&probe.server) {
                self.check_durability().await?;
                check_place(&ledger.identity()?.1, &probe)?;
            }
            watch.server = Some(probe.server.clone());
            if ledger.doubts() == doubts {
                tracing::info!("the store answers, and has every mark that this node saw");
                ledger.set_trust(Trust::From(self.context.elapsed_us() + QUIET.as_micros() as u64));
            }
        }
        let stored = ledger.read_now(&[records::identity_key(), records::catalog_key()]).await?;
        self.follow_catalog(stored[1].as_ref()).await?;
        self.report(&probe.server, false).await?;
        if probe.unix_ms.is_none() {
            self.hear_peers().await?;
        }
        let written = (ledger.commits.load(std::sync::atomic::Ordering::Relaxed), ledger.state.lock().era);
        if std::mem::replace(&mut watch.remembered, written) != written {
            self.remember();
        }
        Ok(())
    }

    /// Reads every record that this node remembers, which stops the node if one has gone back.
    pub(super) async fn recheck(&self) -> Result<()> {
        let mut keys = vec![records::identity_key()];
        keys.extend(
            self.ledger
                .state
                .lock()
                .seen
                .all()
                .map(|(key, _)| key.clone())
                .filter(|key| *key != records::identity_key()),
        );
        self.ledger.read_now(&keys).await.map(drop)
    }

    async fn tend_stop(self: &Arc<Self>) -> Result<()> {
        if matches!(self.ledger.state.lock().trust, Trust::Down(_)) {
            self.ledger.set_trust(Trust::Suspect);
        }
        if self.resume_if_recovered().await?
            || self.ledger.state.lock().stop.as_ref().is_none_or(|stop| stop.repaired)
        {
            return Ok(());
        }
        self.repair().await?;
        if self.auto_recover.is_some() {
            let node = self.clone();
            self.context.spawn(async move { node.recover_unattended().await });
        }
        Ok(())
    }

    fn tell_generators(&self, watch: &mut Watch) {
        let state = self.ledger.state.lock();
        let present = (state.era, state.stop.is_some());
        drop(state);
        if std::mem::replace(&mut watch.told, present) != present {
            self.refresh_all();
        }
    }

    pub(super) fn hear_store(&self, probe: &Probe) {
        if let Some(unix_ms) = probe.unix_ms {
            self.context.timeline.lock().hear(unix_ms.saturating_mul(1000), self.context.elapsed_us());
        }
    }

    fn watch_clock(&self, watch: &mut Watch) {
        self.context.now();
        let clock = self.context.timeline.lock().status();
        if !std::mem::replace(&mut watch.alarm, clock.alarm) && clock.alarm {
            tracing::error!(
                offset_ms = clock.offset_ms,
                witness_offset_ms = clock.witness_offset_ms,
                "the wall clock is over 10 s off; IDs stay unique, but check this machine's time and the store's"
            );
        }
    }
}
