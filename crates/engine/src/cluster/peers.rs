//! Each node's report of itself. Others take it as a clock witness, and its writer as a tripwire: nobody
//! else writes it, so no later write can hide that the store lost it.

use std::collections::BTreeMap;

use fahao_core::Result;
use fahao_store::{Key, Op, Outcome, Record, Token};

use super::Node;
use crate::NodeReport;
use crate::records::{self, NODES};

const REPORT_EVERY_US: u64 = 3_000_000;
const RESCAN_EVERY_US: u64 = 60_000_000;
/// A report that has not changed for this long is deleted.
const SWEEP_AFTER_US: u64 = 900_000_000;
const WITNESSES: usize = 5;
const GENERATORS_REPORTED: usize = 64;
/// A change that was noticed later than this says too little of when it was made.
const FRESH_US: u64 = 4_000_000;

#[derive(Default)]
pub(super) struct Peers {
    /// This node's last report that the store acknowledged, and when it was sent.
    own: Option<(Record, u64)>,
    /// The reports on the first page, each with the time at which its token was first seen.
    known: BTreeMap<Vec<u8>, (Token, u64)>,
    witnesses: Vec<Key>,
    /// Each live witness's wall clock less this node's elapsed time, and when it was heard.
    leads: BTreeMap<Vec<u8>, (i64, u64)>,
    scanned_us: u64,
    listened_us: u64,
}

impl Peers {
    pub(super) fn forget_own(&mut self) {
        self.own = None;
    }
}

impl Node {
    fn report_key(&self) -> Key {
        Key::new(NODES, self.name.as_str())
    }

    fn own_report(&self, store_server: &str) -> NodeReport {
        let mut status = self.status();
        status.generators.sort_by(|a, b| {
            a.seconds_left.unwrap_or(f64::MAX).total_cmp(&b.seconds_left.unwrap_or(f64::MAX))
        });
        status.generators.truncate(GENERATORS_REPORTED);
        NodeReport {
            node: status.node,
            address: self.link.address(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_ms: self.started_ms,
            wall_ms: self.context.clock.wall_us() / 1000,
            age_ms: 0,
            store_server: store_server.into(),
            clock: status.clock,
            generators: status.generators,
        }
    }

    /// Writes this node's report if it is due, and stops the node if the store has lost the last one.
    pub(super) async fn report(&self, store_server: &str, at_once: bool) -> Result<()> {
        let (ledger, key, now_us) = (&self.ledger, self.report_key(), self.context.elapsed_us());
        let mut own = self.peers.lock().own.clone();
        if !at_once && own.as_ref().is_some_and(|(_, sent_us)| now_us - sent_us < REPORT_EVERY_US) {
            return Ok(());
        }
        let (report, mut old) = (self.own_report(store_server), own.clone().map(|(record, _)| record));
        for _ in 0..2 {
            let write = ledger.write(key.clone(), old.as_ref(), &report);
            if ledger.call(ledger.store.commit(std::slice::from_ref(&write))).await? == Outcome::Committed {
                self.peers.lock().own = write.record().map(|record| (record.clone(), now_us));
                break;
            }
            old = ledger.call(ledger.store.read(std::slice::from_ref(&key))).await?.remove(0);
            let is_lost = own.as_ref().is_some_and(|(own, sent_us)| match &old {
                Some(stored) => stored.writes < own.writes,
                None => self.context.elapsed_us() - sent_us < SWEEP_AFTER_US / 2,
            });
            if is_lost && !self.is_closed() {
                let mut state = ledger.state.lock();
                state.halt("the store lost writes that it had acknowledged (a node's report)".into(), true);
                return state.check_running();
            }
            if old.is_none() {
                // It was swept away. The next one counts from 1, even if its reply is lost.
                self.peers.lock().forget_own();
                own = None;
            }
        }
        self.rescan_if_due().await
    }

    pub(super) async fn withdraw_report(&self) {
        let own = self.peers.lock().own.take();
        if let Some((record, _)) = own {
            let _ = self.ledger.store.commit(&[Op::Delete(self.report_key(), record.token)]).await;
        }
    }

    /// Looks at the other nodes. False if one that seems alive last talked to another server.
    pub(super) async fn meet_peers(&self, store_server: &str) -> Result<bool> {
        let recent_ms = self.context.now_ms() - SWEEP_AFTER_US as i64 / 1000;
        let reports = self.scan_peers().await?;
        Ok(reports.iter().all(|report| report.store_server == store_server || report.wall_ms < recent_ms))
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
        let ledger = &self.ledger;
        let mut page = ledger.call(ledger.store.scan(NODES, None)).await?;
        while page.records.is_empty() && page.next.is_some() {
            page = ledger.call(ledger.store.scan(NODES, page.next.as_deref())).await?;
        }
        page.records.retain(|(name, _)| name != self.name.as_bytes());
        let now_us = self.context.elapsed_us();
        let mut reports: Vec<NodeReport> =
            page.records.iter().filter_map(|(_, record)| records::decode(&record.value).ok()).collect();
        let still: Vec<_> = {
            let peers = &mut *self.peers.lock();
            let since = |name, token| {
                peers.known.get(name).filter(|known| known.0 == token).map_or(now_us, |known| known.1)
            };
            peers.known = page
                .records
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
            let still = peers.known.iter().filter(|(_, (_, since_us))| now_us - since_us > SWEEP_AFTER_US);
            still
                .take(ledger.store.max_ops())
                .map(|(name, (token, _))| Op::Delete(Key::new(NODES, name.clone()), *token))
                .collect()
        };
        if !still.is_empty() {
            let _ = ledger.call(ledger.store.commit(&still)).await?;
        }
        Ok(reports)
    }

    /// Takes the middle wall clock of the nodes whose reports have just changed as the witness.
    pub(super) async fn hear_peers(&self) -> Result<()> {
        let witnesses = self.peers.lock().witnesses.clone();
        if witnesses.is_empty() {
            return Ok(());
        }
        let stored = self.ledger.call(self.ledger.store.read(&witnesses)).await?;
        let (now_us, peers) = (self.context.elapsed_us(), &mut *self.peers.lock());
        let is_fresh =
            now_us - std::mem::replace(&mut peers.listened_us, now_us).max(peers.scanned_us) < FRESH_US;
        for (key, record) in
            witnesses.into_iter().zip(stored).filter_map(|(key, record)| Some((key, record?)))
        {
            let Some(known) = peers.known.get_mut(&key.name).filter(|known| known.0 != record.token) else {
                continue;
            };
            *known = (record.token, now_us);
            if let Some(report) = records::decode::<NodeReport>(&record.value).ok().filter(|_| is_fresh) {
                peers.leads.insert(
                    key.name,
                    (report.wall_ms.saturating_mul(1000).saturating_sub(now_us as i64), now_us),
                );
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

    /// Every node's last report, with this node's as of now.
    pub(crate) async fn reports(&self) -> Result<Vec<NodeReport>> {
        let mut reports = BTreeMap::new();
        (self.ledger.scan(NODES, |_, record| {
            reports.extend(
                records::decode::<NodeReport>(&record.value).map(|report| (report.node.clone(), report)),
            );
            Ok(())
        }))
        .await?;
        let now_ms = self.context.now_ms();
        reports
            .values_mut()
            .for_each(|report| report.age_ms = (now_ms - (report.wall_ms - report.clock.offset_ms)).max(0));
        let store_server = reports.get(&self.name).map(|own| own.store_server.clone()).unwrap_or_default();
        reports.insert(self.name.clone(), self.own_report(&store_server));
        Ok(reports.into_values().collect())
    }
}
