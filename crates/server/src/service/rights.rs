//! What the caller may do, so that a page offers nothing that would be refused.

use fahao_core::{Kind, Order, Result, Scramble, Spec};
use fahao_wire::{GeneratorRights, Rights};

use super::access::Caller;
use super::session::Session;
use crate::config::Scope::{Admin, Decode, Issue, Monitor};

impl Session {
    pub async fn rights(&mut self) -> Result<Rights> {
        let engine = self.service.engine.clone();
        let (caller, mut generators) = (self.authenticate()?, Vec::new());
        if caller.has(&[Decode, Monitor, Admin]) {
            for (index, info) in engine.list_known().await?.into_iter().enumerate() {
                if index % 64 == 63 {
                    tokio::task::yield_now().await;
                }
                let is_open = info.refusal.is_none() && caller.covers(&info.name);
                let Some(spec) = is_open.then(|| info.definition.compile().ok()).flatten() else { continue };
                let (kind, may) = (kind_of(&spec).into(), on_generator(caller, &spec));
                generators.push(GeneratorRights { name: info.name, kind, may });
            }
        }
        Ok(Rights {
            name: caller.name().into(),
            anonymous: caller.is_anonymous(),
            scopes: caller.scopes.iter().map(|scope| scope.name().into()).collect(),
            patterns: caller.patterns.clone(),
            may: allowed([
                ("monitor", caller.has(&[Monitor])),
                ("preview", caller.has(&[Monitor, Admin])),
                ("create", caller.has(&[Admin])),
                ("identify", caller.has(&[Decode])),
                ("recover", caller.has(&[Admin]) && caller.covers("*")),
            ]),
            generators,
        })
    }
}

fn on_generator(caller: &Caller, spec: &Spec) -> Vec<String> {
    let (may_read, is_admin) = (caller.has(&[Monitor, Admin]), caller.has(&[Admin]));
    let is_sequence = matches!(spec.kind, Kind::Sequence(_));
    allowed([
        ("issue", caller.has(&[Issue])),
        ("decode", caller.has(&[Decode]) || (caller.has(&[Issue]) && spec.scramble == Scramble::Off)),
        ("describe", may_read),
        ("counter", may_read && is_sequence),
        ("edit", is_admin),
        ("advance", is_admin && is_sequence),
        ("delete", is_admin),
    ])
}

fn allowed<const N: usize>(actions: [(&str, bool); N]) -> Vec<String> {
    actions.into_iter().filter(|(_, may)| *may).map(|(action, _)| action.into()).collect()
}

/// The word that a generator's status has.
fn kind_of(spec: &Spec) -> &'static str {
    match (&spec.kind, spec.order()) {
        (_, Order::Strict) => "strict",
        (_, Order::Dense) => "dense",
        (Kind::Sequence(_), _) => "trend",
        (Kind::Snowflake(_), _) => "snowflake",
        (Kind::Uuid4 | Kind::Uuid7, _) => "uuid",
        (Kind::Ulid, _) => "ulid",
    }
}
