//! Prometheus's text format, summed over the threads when it is asked for.

use std::fmt::{Display, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::{ErrorKind, Result};
use fahao_engine::{FailoverStatus, GeneratorStatus, Status};

use super::session::Session;
use super::shared::Service;
use super::tally::{BUCKETS_US, Count, Tally};
use crate::config::Scope;
use crate::protocol::Protocol;

/// Counted by whoever writes the process's log.
pub static LOG_LINES_DROPPED: AtomicU64 = AtomicU64::new(0);

impl Session {
    /// The node's metrics, for the generators that the caller's token covers.
    pub fn metrics(&mut self) -> Result<String> {
        let (service, ready) = (self.service.clone(), self.service.check_ready().is_ok());
        let caller = self.authorize(&[Scope::Monitor], None)?;
        let mut status = service.engine.status();
        status.generators.retain(|generator| caller.covers(&generator.name));

        let mut page = Page::default();
        page.family("build_info", "gauge", "The running version.");
        page.sample("", &[("version", env!("CARGO_PKG_VERSION"))], 1);
        page.single("ready", "gauge", "1 if /readyz would answer 200.", u8::from(ready));
        page.family("ids_issued_total", "counter", "IDs sent to callers.");
        // The status lists no generator that was deleted, and is in order of name.
        let is_listed =
            |name: &str| status.generators.binary_search_by(|it| it.name.as_str().cmp(name)).is_ok();
        for (name, count) in service.issued().iter().filter(|(name, _)| is_listed(name)) {
            page.sample("", &[("generator", name)], count);
        }
        page.traffic(&service);
        let dropped = LOG_LINES_DROPPED.load(Relaxed);
        page.single(
            "log_lines_dropped_total",
            "counter",
            "Lines that standard error did not take in time.",
            dropped,
        );
        page.node(&status);
        page.failover(&status.failover);
        page.generators(&status.generators);
        Ok(page.text)
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn traffic(&mut self, service: &Service) {
        let sum = |pick: &dyn Fn(&Tally) -> &Count| {
            service.tallies.iter().map(|tally| pick(tally).get()).sum::<u64>()
        };
        self.family(
            "calls_total",
            "counter",
            "Calls for IDs. Pipelined commands that were merged are one call.",
        );
        for protocol in Protocol::ALL {
            self.sample("", &[("protocol", protocol.name())], sum(&|tally| &tally.of(protocol).calls));
        }
        self.family("errors_total", "counter", "Errors sent to callers.");
        for protocol in Protocol::ALL {
            for (index, kind) in ErrorKind::ALL.iter().enumerate() {
                let labels = [("protocol", protocol.name()), ("code", kind.code())];
                self.sample("", &labels, sum(&|tally| &tally.of(protocol).errors[index]));
            }
        }
        self.family(
            "call_duration_seconds",
            "histogram",
            "Time to get IDs from the engine, for one call in 64.",
        );
        for protocol in Protocol::ALL {
            let label = ("protocol", protocol.name());
            let bounds = BUCKETS_US.iter().map(|&us| (us as f64 / 1e6).to_string()).chain(["+Inf".into()]);
            let mut count = 0;
            for (index, bound) in bounds.enumerate() {
                count += sum(&|tally| &tally.of(protocol).buckets[index]);
                self.sample("_bucket", &[label, ("le", &bound)], count);
            }
            self.sample("_sum", &[label], sum(&|tally| &tally.of(protocol).sampled_ns) as f64 / 1e9);
            self.sample("_count", &[label], count);
        }
        self.single("connections", "gauge", "Open connections.", service.open_connections());
        self.single(
            "connections_limit",
            "gauge",
            "The most connections allowed.",
            service.limits.connections,
        );
        self.family("connections_dropped_total", "counter", "Connections that the server ended.");
        self.sample("", &[("reason", "idle")], sum(&|tally| &tally.closed_idle));
        self.sample("", &[("reason", "stalled")], sum(&|tally| &tally.closed_stalled));
        self.sample("", &[("reason", "limit")], sum(&|tally| &tally.closed_over_limit));
        self.sample("", &[("reason", "tls")], sum(&|tally| &tally.closed_tls));
        self.sample("", &[("reason", "memory")], sum(&|tally| &tally.closed_for_memory));
        self.single(
            "buffer_bytes",
            "gauge",
            "What connections hold of requests and replies.",
            service.budget.used(),
        );
        self.single("buffer_bytes_limit", "gauge", "The most that they may hold.", service.budget.limit());
    }

    fn node(&mut self, status: &Status) {
        let (clock, seconds) = (&status.clock, |ms: i64| ms as f64 / 1e3);
        self.single("store_up", "gauge", "1 if the store answers.", u8::from(status.store_error.is_none()));
        self.single("store_writes_total", "counter", "Commits to the store.", status.store_writes);
        self.single(
            "halted",
            "gauge",
            "1 while a loss of state stops issuing.",
            u8::from(status.halted.is_some()),
        );
        self.single("state_losses_total", "counter", "Times the store was seen to go back.", status.losses);
        self.single(
            "clock_offset_seconds",
            "gauge",
            "Wall clock minus the node's time.",
            seconds(clock.offset_ms),
        );
        if let Some(ms) = clock.witness_offset_ms {
            self.single(
                "clock_witness_offset_seconds",
                "gauge",
                "Offset from the witness's clock.",
                seconds(ms),
            );
        }
        self.single("clock_alarm", "gauge", "1 while the wall clock is not trusted.", u8::from(clock.alarm));
        self.family("clock_steps_total", "counter", "Steps of the wall clock.");
        self.sample("", &[("direction", "back")], clock.steps_back);
        self.sample("", &[("direction", "ahead")], clock.steps_ahead);
    }

    fn failover(&mut self, failover: &FailoverStatus) {
        let FailoverStatus { term, waiting, missing, servers, warning, .. } = failover;
        self.single("store_term", "gauge", "Rises when the store's server restarts or is replaced.", term);
        self.single("grants_held", "gauge", "1 while new grants must wait.", u8::from(waiting.is_some()));
        self.single("roll_call_missing_nodes", "gauge", "Nodes that a roll call waits for.", missing.len());
        self.family("replicas", "gauge", "The replicas of a store with replicas=all.");
        for standing in ["awaited", "silent", "excused"] {
            let count = servers.iter().filter(|server| server.standing == standing).count();
            self.sample("", &[("standing", standing)], count);
        }
        self.single(
            "replicas_option_missing",
            "gauge",
            "1 if the store has an asynchronous replica and its URL no replicas option.",
            u8::from(warning.is_some()),
        );
    }

    fn generators(&mut self, generators: &[GeneratorStatus]) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let mut each = |name, kind, help, value: &dyn Fn(&GeneratorStatus) -> Option<f64>| {
            self.family(name, kind, help);
            for (generator, value) in generators.iter().filter_map(|one| Some((one, value(one)?))) {
                self.sample("", &[("generator", &generator.name)], value);
            }
        };
        each("outage_seconds_left", "gauge", "How long it could issue without the store.", &|one| {
            one.seconds_left
        });
        each("workers", "gauge", "Worker numbers that this node holds.", &|one| {
            (!one.workers.is_empty()).then_some(one.workers.len() as f64)
        });
        each("used_ratio", "gauge", "The share used of the counter, or of its period.", &|one| {
            one.share_used
        });
        each("layout_seconds_left", "gauge", "Time until the layout's last tick.", &|one| {
            one.ends_ms.map(|ms| (ms as f64 / 1e3 - now).round())
        });
        let strict = |one: &GeneratorStatus| one.owner || one.owner_changes > 0;
        each("owner", "gauge", "1 if this node owns the strict generator.", &|one| {
            strict(one).then_some(f64::from(one.owner))
        });
        each("owner_changes_total", "counter", "Changes of the strict generator's owner.", &|one| {
            strict(one).then_some(one.owner_changes as f64)
        });
    }

    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        _ = writeln!(self.text, "# HELP fahao_{name} {help}\n# TYPE fahao_{name} {kind}");
    }

    fn single(&mut self, name: &'static str, kind: &str, help: &str, value: impl Display) {
        self.family(name, kind, help);
        self.sample("", &[], value);
    }

    /// Label values need no escaping: they are constants or generators' names.
    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        _ = write!(self.text, "fahao_{}{suffix}", self.family);
        for (index, (label, text)) in labels.iter().enumerate() {
            _ = write!(self.text, "{}{label}=\"{text}\"", if index == 0 { '{' } else { ',' });
        }
        _ = writeln!(self.text, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }
}
