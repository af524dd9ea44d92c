//! Each node's report of itself, which others take as a witness of their clocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::Result;
use fahao_store::{Key, Record, Token};
use parking_lot::Mutex;

use super::status::{NodeReport, Status};
use crate::host::Context;
use crate::peer::Link;
use crate::protocol::format::{self, FORMAT};
use crate::protocol::keys::NODES;
use crate::protocol::moves::Change;
use crate::protocol::witness::Witness;
use crate::protocol::{Move, losses};
use crate::storage::{Attempt, Storage};

pub(super) const REPORT_EVERY_US: u64 = 3_000_000;
const RESCAN_EVERY_US: u64 = 60_000_000;
/// A report that has not changed for this long is deleted.
const SWEEP_AFTER_US: u64 = 900_000_000;
const WITNESSES: usize = 5;
const GENERATORS_REPORTED: usize = 64;
/// A change that was noticed later than this says too little of when it was made.
const FRESH_US: u64 = 4_000_000;
/// How long a report may have taken to be written.
const WRITE_US: u64 = 100_000;

pub(crate) struct Membership {
    started_ms: i64,
    context: Arc<Context>,
    storage: Arc<Storage>,
    link: Arc<Link>,
    peers: Mutex<Peers>,
}

#[derive(Default)]
struct Peers {
    /// This node's last report that the store acknowledged, and when it was sent.
    own: Option<(Record, u64)>,
    /// The reports on the first page, each with the time at which its token was first seen.
    known: BTreeMap<Vec<u8>, (Token, u64)>,
    witnesses: Vec<Key>,
    /// Whom a survey asks while the store is out.
    remembered: Vec<NodeReport>,
    /// Each live witness's wall clock less this node's elapsed time, and when it was heard.
    leads: BTreeMap<Vec<u8>, (i64, u64)>,
    scanned_us: u64,
    listened_us: u64,
}

impl Membership {
    pub(super) fn new(storage: Arc<Storage>, link: Arc<Link>) -> Self {
        let context = storage.context.clone();
        let started_ms = context.now_ms();
        Self { started_ms, context, storage, link, peers: Mutex::default() }
    }

    /// After a repair, the last report is no evidence of another loss.
    pub(super) fn forget_report(&self) {
        self.peers.lock().own = None;
    }

    fn report_key(&self) -> Key {
        Key::new(NODES, self.storage.node.as_str())
    }

    fn own_report(&self, mut status: Status, store_server: &str) -> NodeReport {
        status.generators.sort_by(|a, b| {
            a.seconds_left.unwrap_or(f64::MAX).total_cmp(&b.seconds_left.unwrap_or(f64::MAX))
        });
        status.generators.truncate(GENERATORS_REPORTED);
        self.whole_report(status, store_server)
    }

    pub(super) fn whole_report(&self, status: Status, store_server: &str) -> NodeReport {
        NodeReport {
            node: status.node,
            address: self.link.address(),
            version: env!("CARGO_PKG_VERSION").into(),
            format: FORMAT,
            started_ms: self.started_ms,
            wall_ms: self.context.clock.wall_us() / 1000,
            age_ms: 0,
            store_server: store_server.into(),
            clock: status.clock,
            generators: status.generators,
        }
    }

    pub(super) fn is_report_due(&self) -> bool {
        let sent_us = self.peers.lock().own.as_ref().map(|(_, sent_us)| *sent_us);
        sent_us.is_none_or(|sent_us| self.context.elapsed_us() - sent_us >= REPORT_EVERY_US)
    }

    /// Writes this node's report, and in format 1 stops the node if the store has lost the last one.
    pub(super) async fn report(&self, status: Status, store_server: &str) -> Result<()> {
        let (storage, keys, now_us) = (&self.storage, [self.report_key()], self.context.elapsed_us());
        let report = self.own_report(status, store_server);
        let mut old = self.peers.lock().own.clone().map(|(record, _)| record);
        for _ in 0..2 {
            let write = Move::granting(()).put(0, &report);
            if let Attempt::Done(mut written, _) = storage.amend(&keys, vec![old], write).await? {
                self.peers.lock().own = written.remove(0).map(|record| (record, now_us));
                break;
            }
            old = storage.peek(&keys).await?.remove(0);
            let Some((own, sent_us)) = self.peers.lock().own.clone() else { continue };
            if !storage.witness(Witness::has_terms)
                && losses::is_report_lost(
                    &own,
                    old.as_ref(),
                    self.context.elapsed_us() - sent_us >= SWEEP_AFTER_US / 2,
                )
            {
                storage.tell(|witness| witness.saw_loss("a node's report"));
                return storage.identity().map(drop);
            }
            if old.as_ref().is_some_and(|old| old.writes < own.writes)
                && !storage.term().is_ok_and(|it| it.keeps_roster())
            {
                tracing::warn!(
                    "the store has gone back, though not past any grant to this node; if it was restored, run `fahao recover`"
                );
            }
            if old.is_none() {
                // It was swept away. The next one counts from 1, even if its reply is lost.
                self.forget_report();
            }
        }
        self.rescan_if_due().await
    }

    pub(super) async fn withdraw_report(&self) -> Result<()> {
        let Some((record, _)) = self.peers.lock().own.take() else { return Ok(()) };
        let delete = Move::granting(()).change(0, Change::Delete);
        self.storage.amend(&[self.report_key()], vec![Some(record)], delete).await.map(drop)
    }

    /// Looks at the other nodes. True if one that seems alive last talked to another server.
    pub(super) async fn has_server_changed(&self, store_server: &str) -> Result<bool> {
        let recent_ms = self.context.now_ms() - SWEEP_AFTER_US as i64 / 1000;
        let reports = self.scan_peers().await?;
        Ok(reports.iter().any(|report| report.store_server != store_server && report.wall_ms >= recent_ms))
    }

    async fn rescan_if_due(&self) -> Result<()> {
        let is_due = {
            let peers = self.peers.lock();
            // A lone node looks more often: its scan is one record.
            let every_us = if peers.known.len() < WITNESSES { REPORT_EVERY_US } else { RESCAN_EVERY_US };
            self.context.elapsed_us() - peers.scanned_us >= every_us
        };
        if is_due { self.scan_peers().await.map(drop) } else { Ok(()) }
    }

    /// Reads one page of reports, picks witnesses among them, and deletes those that have long been still.
    async fn scan_peers(&self) -> Result<Vec<NodeReport>> {
        let mut page = self.storage.peek_first_page(NODES).await?;
        page.retain(|(name, _)| name != self.storage.node.as_bytes());
        page.sort_by(|a, b| a.0.cmp(&b.0));
        let now_us = self.context.elapsed_us();
        let mut reports: Vec<NodeReport> =
            page.iter().filter_map(|(_, record)| format::decode(&record.value).ok()).collect();
        let (keys, records): (Vec<_>, Vec<_>) = {
            let peers = &mut *self.peers.lock();
            let since = |name, token| {
                peers.known.get(name).filter(|known| known.0 == token).map_or(now_us, |known| known.1)
            };
            peers.known = page
                .iter()
                .map(|(name, record)| (name.clone(), (record.token, since(name, record.token))))
                .collect();
            reports.sort_by_key(|report| {
                std::cmp::Reverse((
                    peers.known.get(report.node.as_bytes()).map(|known| known.1),
                    report.wall_ms,
                ))
            });
            peers.witnesses =
                reports.iter().take(WITNESSES).map(|report| Key::new(NODES, report.node.as_str())).collect();
            peers.scanned_us = now_us;
            page.retain(|(name, _)| now_us - peers.known[name].1 > SWEEP_AFTER_US);
            page.dedup_by(|a, b| a.0 == b.0);
            let still = page.into_iter().take(self.storage.max_ops());
            still.map(|(name, record)| (Key::new(NODES, name), Some(record))).unzip()
        };
        self.remember(&reports);
        self.link.set_peers(reports.iter().filter_map(NodeReport::as_peer));
        let deletes =
            (0..keys.len()).fold(Move::granting(()), |made, slot| made.change(slot, Change::Delete));
        self.storage.amend(&keys, records, deletes).await?;
        Ok(reports)
    }

    /// Takes the middle wall clock of the nodes whose reports have just changed as the witness.
    pub(super) async fn hear_peers(&self) -> Result<()> {
        let witnesses = self.peers.lock().witnesses.clone();
        if witnesses.is_empty() {
            return Ok(());
        }
        let stored = self.storage.peek(&witnesses).await?;
        let (wall_us, now_us) = (self.context.clock.wall_us(), self.context.elapsed_us());
        let peers = &mut *self.peers.lock();
        let unseen_us = now_us - std::mem::replace(&mut peers.listened_us, now_us).max(peers.scanned_us);
        let is_fresh = unseen_us < FRESH_US;
        for (key, record) in
            witnesses.into_iter().zip(stored).filter_map(|(key, record)| Some((key, record?)))
        {
            let Some(known) = peers.known.get_mut(&key.name).filter(|known| known.0 != record.token) else {
                continue;
            };
            *known = (record.token, now_us);
            if let Some(report) = format::decode::<NodeReport>(&record.value).ok().filter(|_| is_fresh) {
                // It was written at some time since the last look, and only what that cannot explain is skew.
                let written_us = report.wall_ms.saturating_mul(1000);
                let theirs_us =
                    wall_us.clamp(written_us, written_us.saturating_add_unsigned(unseen_us + WRITE_US));
                peers.leads.insert(key.name, (theirs_us.saturating_sub(now_us as i64), now_us));
            }
        }
        peers.leads.retain(|_, (_, heard_us)| now_us - *heard_us < 3 * REPORT_EVERY_US);
        let mut leads: Vec<_> = peers.leads.values().map(|(lead, _)| *lead).collect();
        leads.sort_unstable();
        // Of two middle clocks the earlier, since a time too far ahead cannot be taken back.
        if let Some(lead) = leads.get(leads.len().saturating_sub(1) / 2) {
            self.context.timeline.lock().hear(lead.saturating_add(now_us as i64), now_us);
        }
        Ok(())
    }

    /// Every node's last report.
    pub(super) async fn stored_reports(&self) -> Result<Vec<NodeReport>> {
        let mut reports = BTreeMap::new();
        (self.storage.scan(NODES, |name, record| {
            reports.extend(format::decode::<NodeReport>(&record.value).map(|report| (name, report)));
            Ok(())
        }))
        .await?;
        let now_ms = self.context.now_ms();
        let reports: Vec<_> = reports.into_values().map(|report| report.aged(now_ms)).collect();
        self.remember(&reports);
        Ok(reports)
    }

    fn remember(&self, reports: &[NodeReport]) {
        let now_ms = self.context.now_ms();
        let bare = |report: &NodeReport| NodeReport { generators: Vec::new(), ..report.clone().aged(now_ms) };
        self.peers.lock().remembered = reports.iter().map(bare).collect();
    }

    /// The reports as they were last read, without their generators. That of a node which cannot be asked does not
    /// age, since only the store could say that the node is still alive.
    pub(super) fn remembered_reports(&self) -> Vec<NodeReport> {
        let (now_ms, reports) = (self.context.now_ms(), self.peers.lock().remembered.clone());
        reports.into_iter().map(|it| if it.link_address().is_some() { it.aged(now_ms) } else { it }).collect()
    }

    /// Every node's last report, with this node's as of now.
    pub(crate) async fn reports(&self, status: Status) -> Result<Vec<NodeReport>> {
        let mut reports: BTreeMap<_, _> =
            self.stored_reports().await?.into_iter().map(|report| (report.node.clone(), report)).collect();
        let store_server =
            reports.get(&self.storage.node).map(|own| own.store_server.clone()).unwrap_or_default();
        reports.insert(self.storage.node.clone(), self.own_report(status, &store_server));
        Ok(reports.into_values().collect())
    }
}
