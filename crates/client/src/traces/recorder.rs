//! The steps of a trace. Each is done to the engine, then written down with its outcome.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fahao_core::{Kind, Spec, parse_time};
use fahao_engine::host::Host;
use fahao_engine::{ClientEngine, Generator};
use fahao_wire::{Action, Reservation, Terms};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::scripts::Script;
use super::seams::{Stage, Watched};
use crate::Request;
use crate::grants::RemoteGrants;

const FIRST_ELAPSED_MS: u64 = 5000;

pub(super) struct Recorder<'a> {
    /// Its timers are paused, and have no bearing on the clocks that the engine reads.
    runtime: &'a Runtime,
    stage: Arc<Stage>,
    engine: Arc<ClientEngine>,
    generator: Generator,
    spec: Spec,
    /// The node's clock, which is always right.
    node_ms: i64,
    lines: Vec<String>,
}

impl Recorder<'_> {
    pub fn run(script: &Script, mut terms: Value) -> String {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let _inside = runtime.enter();
        let node_ms = parse_time(script.begins).unwrap();
        terms["now_ms"] = node_ms.into();
        let wall_ms = node_ms + script.clock_error_ms;
        let stage = Arc::new(Stage {
            wall_ms: wall_ms.into(),
            elapsed_ms: FIRST_ELAPSED_MS.into(),
            ..Stage::default()
        });
        let spawn = Arc::new(|job| drop(tokio::spawn(job)));
        let host = Host { clock: stage.clone(), seed: 1, spawn, folder: None };
        let engine = Arc::new(ClientEngine::new(Some(host)).unwrap());
        engine.hear(node_ms);
        let definition = serde_json::from_value::<Terms>(terms.clone()).unwrap().definition.unwrap();
        let spec = definition.understood(script.name).unwrap().compile().unwrap();
        let grants =
            RemoteGrants::new(script.name, spec.kind.clone(), stage.clone(), Arc::downgrade(&engine));
        let generator =
            engine.generator(script.name, spec.clone(), Arc::new(Watched(grants, stage.clone()))).unwrap();

        let mut recorder =
            Recorder { runtime: &runtime, stage, engine, generator, spec, node_ms, lines: Vec::new() };
        recorder.write(
            "open",
            json!({ "about": script.about, "needs": script.needs, "terms": terms,
                    "wall_ms": wall_ms, "elapsed_ms": FIRST_ELAPSED_MS }),
        );
        (script.steps)(&mut recorder);
        recorder.lines.concat()
    }

    /// Puts `step` first, where a reader looks for it. The other keys are sorted, whatever the build's features.
    fn write(&mut self, step: &str, mut rest: Value) {
        rest.sort_all_objects();
        self.lines.push(format!("{{\"step\":\"{step}\",{}\n", &rest.to_string()[1..]));
    }

    /// Lets the engine's background work run as far as it can.
    fn settle(&self) {
        self.runtime.block_on(async { tokio::time::sleep(Duration::from_secs(10)).await });
    }

    pub fn pass(&mut self, ms: u64) {
        self.leap(ms, 0);
    }

    /// Lets `ms` pass, during which the wall clock also steps by `step_ms`.
    pub fn leap(&mut self, ms: u64, step_ms: i64) {
        self.node_ms += ms as i64;
        self.set_clocks(ms, ms as i64 + step_ms);
    }

    /// Lets `ms` pass, of which the elapsed clock counts only ten, as when a virtual machine is frozen.
    pub fn freeze(&mut self, ms: u64) {
        self.node_ms += ms as i64;
        self.set_clocks(10, ms as i64);
    }

    fn set_clocks(&mut self, elapsed_by: u64, wall_by: i64) {
        *self.stage.elapsed_ms.lock() += elapsed_by;
        *self.stage.wall_ms.lock() += wall_by;
        let clocks =
            json!({ "wall_ms": *self.stage.wall_ms.lock(), "elapsed_ms": *self.stage.elapsed_ms.lock() });
        self.generator.now_ms();
        self.write("clock", clocks);
    }

    pub fn next(&mut self, calls: usize) {
        self.next_with(calls, &[]);
    }

    pub fn next_with(&mut self, calls: usize, fields: &[(&str, u64)]) {
        let (mut ids, mut refusal) = (Vec::new(), None);
        let request = Request::new(1).fields(fields);
        while ids.len() < calls && refusal.is_none() {
            match pin!(self.generator.strings_async(&request)).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Ok(issued)) => ids.extend(issued),
                Poll::Ready(Err(error)) => refusal = Some(error.kind().code()),
                Poll::Pending => refusal = Some("wait"),
            }
        }
        let mut step = json!({ "calls": calls, "ids": ids });
        if let Some(refusal) = refusal {
            step["refusal"] = refusal.into();
        }
        if !fields.is_empty() {
            step["fields"] = fields.iter().map(|(name, value)| (*name, value.to_string())).collect();
        }
        if let Some(first) = ids.first().filter(|_| matches!(self.spec.kind, Kind::Snowflake(_))) {
            let decoded = fahao_wire::Decoded::from(&self.generator.decode(first).unwrap());
            let sequence = decoded.fields.0.into_iter().find(|(name, _)| name.starts_with("seq"));
            step["random"] = sequence.unwrap().1.into();
        }
        self.write("next", step);
    }

    /// Waits for the engine to ask for what `fits`, and answers it.
    fn answer(
        &mut self,
        step: &str,
        mut about: Value,
        mut reply: Value,
        fits: impl Fn(&Reservation) -> bool,
    ) {
        reply["now_ms"] = self.node_ms.into();
        let asked = (0..20).find_map(|_| {
            self.settle();
            self.stage.asked.lock().take().filter(|(body, _)| fits(body))
        });
        let (_, answer) =
            asked.unwrap_or_else(|| panic!("no {step} is asked for after {}", self.lines.concat()));
        answer.send(reply.clone()).unwrap();
        self.settle();
        about["accepted"] = self.stage.accepted.lock().take().unwrap().into();
        about["reply"] = reply;
        self.write(step, about);
    }

    /// The period that is `ahead` of the node's.
    pub fn period(&self, ahead: u32) -> u32 {
        let Kind::Sequence(spec) = &self.spec.kind else { panic!("only a sequence has periods") };
        spec.calendar.period_at(self.node_ms) + ahead
    }

    pub fn range(&mut self, first: u64, count: u64, increment: u64) {
        self.range_in(self.period(0), first, count, increment);
    }

    pub fn range_in(&mut self, period: u32, first: u64, count: u64, increment: u64) {
        let Kind::Sequence(spec) = &self.spec.kind else { panic!("only a sequence has ranges") };
        let left = spec.last.saturating_sub(first + count.saturating_sub(1) * increment) / increment.max(1);
        let reply = json!({ "first": first.to_string(), "count": count, "increment": increment, "period": period,
                            "receipt": format!("r{first}"), "left": left.to_string() });
        self.answer("range", json!({ "period": period }), reply, |body| body.period == Some(period));
    }

    /// The tick of the node's clock.
    pub fn tick(&self) -> u64 {
        let Kind::Snowflake(spec) = &self.spec.kind else { panic!("only a snowflake has ticks") };
        (self.node_ms - spec.layout.epoch_ms()) as u64 / spec.layout.tick_ms()
    }

    pub fn claim(&mut self, worker: u64, from: u64, until: u64) {
        let reply = window(worker, from, until);
        self.answer("claim", json!({}), reply, |body| body.action == Some(Action::Claim));
    }

    pub fn extend(&mut self, worker: u64, reply: Value) {
        let fits = |body: &Reservation| body.worker.is_some_and(|asked| asked.0 == worker);
        self.answer("extend", json!({ "worker": worker }), reply, fits);
    }

    pub fn close(&mut self) {
        self.settle();
        self.stage.give_backs.lock().clear();
        let closing = self.engine.close();
        self.runtime.block_on(tokio::task::yield_now());
        self.stage.asked.lock().take();
        self.runtime.block_on(closing).unwrap();
        let give_backs = json!({ "give_backs": *self.stage.give_backs.lock() });
        self.write("close", give_backs);
    }
}

pub(super) fn window(worker: u64, from: u64, until: u64) -> Value {
    json!({ "worker": worker, "from": from.to_string(), "until": until.to_string(), "receipt": format!("w{worker}") })
}
