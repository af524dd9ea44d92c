//! Reading and changing generators and the cluster. Every attempt at a change leaves an audit line.

use fahao_core::{Definition, Error, Patch, Result, reason};
use fahao_engine::{
    CounterAction, CounterOp, CounterReply, Defined, EditOptions, Engine, GeneratorInfo, MAX_KEY_BYTES,
    RecoveryOptions, RecoveryPlan, Task,
};
use fahao_wire::{Advanced, ClusterStatus, Counter, Described, Listed, Number, Refused};

use super::issue::require_dense;
use super::session::Session;
use crate::config::Scope;
use crate::text::quoted;

/// A bulk advance goes to the engine in parts of this many keys, which leaves its queue to others.
const KEYS_PER_CALL: usize = 1000;

/// A refused caller chooses the margins, so the audit line names only so many.
const MARGINS_AUDITED: usize = 16;

/// Which counters to raise, and above what.
pub(crate) enum Advance {
    Own(u64),
    Keys(Vec<(Vec<u8>, u64)>),
}

impl Session {
    pub(super) fn audit<T>(&self, action: &str, generator: &str, detail: &str, outcome: &Result<T>) {
        tracing::info!(
            target: "fahao::audit",
            action,
            // A refused caller chooses this text, so it is cut to the length of a name.
            generator = &generator[..generator.floor_char_boundary(128)],
            detail,
            token = self.caller.as_ref().map_or("none", |caller| caller.name()),
            peer = %self.peer,
            protocol = self.protocol.name(),
            outcome = outcome.as_ref().map_or_else(|error| error.kind().code(), |_| "ok"),
            "admin action"
        );
    }

    /// Runs `change` if the caller is an admin of `generator`, and audits the attempt.
    async fn administer<T>(
        &mut self,
        action: &str,
        generator: &str,
        detail: &str,
        change: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let outcome = match self.authorize(&[Scope::Admin], Some(generator)) {
            Ok(_) => change(self).await,
            Err(refusal) => Err(refusal),
        };
        self.audit(action, generator, detail, &outcome);
        outcome
    }

    /// The definition comes as it was parsed, so that a refusal goes before a complaint about it.
    pub async fn define(
        &mut self,
        name: &str,
        request: Result<(Definition, EditOptions)>,
    ) -> Result<Defined> {
        self.revise("define", name, |engine| {
            request.map(|(new, options)| engine.define_with(name, new, options))
        })
        .await
    }

    pub async fn edit(&mut self, name: &str, request: Result<(Patch, EditOptions)>) -> Result<Defined> {
        self.revise("edit", name, |engine| {
            request.map(|(patch, options)| engine.patch_with(name, patch, options))
        })
        .await
    }

    /// Like [`administer`](Self::administer), with what changed as the audit line's detail.
    async fn revise(
        &mut self,
        action: &str,
        name: &str,
        change: impl FnOnce(&Engine) -> Result<Task<Defined>>,
    ) -> Result<Defined> {
        let outcome = async {
            self.authorize(&[Scope::Admin], Some(name))?;
            change(&self.service.engine)?.await
        };
        let outcome = outcome.await;
        let changes: Vec<_> =
            outcome.iter().flat_map(|defined| &defined.changes).map(ToString::to_string).collect();
        self.audit(action, name, &changes.join("; "), &outcome);
        outcome
    }

    /// A plan reads key files and compares passwords, so it takes the scope of the change itself.
    pub async fn plan(&mut self, name: &str, request: Result<(Definition, EditOptions)>) -> Result<Defined> {
        self.authorize(&[Scope::Admin], Some(name))?;
        let (definition, options) = request?;
        self.service.engine.define_with(name, definition, EditOptions { is_plan: true, ..options }).await
    }

    pub async fn plan_edit(&mut self, name: &str, request: Result<(Patch, EditOptions)>) -> Result<Defined> {
        self.authorize(&[Scope::Admin], Some(name))?;
        let (patch, options) = request?;
        self.service.engine.patch_with(name, patch, EditOptions { is_plan: true, ..options }).await
    }

    pub async fn delete(&mut self, name: &str) -> Result<()> {
        self.administer("delete", name, "", async |this| this.service.engine.delete(name).await).await
    }

    pub async fn detach(&mut self, name: &str) -> Result<u64> {
        self.administer("detach", name, "", async |this| this.service.engine.detach(name).await).await
    }

    /// It touches every generator, so only the pattern `*` allows it.
    pub async fn recover(&mut self, options: RecoveryOptions) -> Result<()> {
        let all = options.margin.map(|margin| format!("margin {margin}"));
        let named =
            options.margins.iter().map(|(name, margin)| format!("{}={margin}", quoted(name.as_bytes())));
        let site = options.site.as_ref().map(|site| format!("site {}", quoted(site.as_bytes())));
        let detail =
            site.into_iter().chain(all).chain(named.take(MARGINS_AUDITED)).collect::<Vec<_>>().join(" ");
        self.administer("recover", "*", &detail, async |this| this.service.engine.recover_with(options).await)
            .await
    }

    /// It shows every generator's marks and reads every counter, so it is for those who may recover.
    pub async fn plan_recovery(&mut self, options: Result<RecoveryOptions>) -> Result<RecoveryPlan> {
        self.authorize(&[Scope::Admin], Some("*"))?;
        self.service.engine.plan_recovery(options?).await
    }

    pub async fn lift(&mut self, name: &str) -> Result<()> {
        self.administer("lift", name, "", async |this| this.service.engine.lift(name).await).await
    }

    /// False if there was nothing to do. It cannot be undone for any generator, so only the pattern `*` allows it.
    pub async fn upgrade(&mut self) -> Result<bool> {
        self.administer("upgrade", "*", "", async |this| this.service.engine.upgrade().await).await
    }

    /// It weakens what every generator's grants wait for, so only the pattern `*` allows it.
    pub async fn excuse(&mut self, server: Result<String>) -> Result<String> {
        let detail = server.as_ref().map(|name| format!("server {}", quoted(name.as_bytes())));
        let excuse = async |this: &Self| {
            let server = server.clone()?;
            this.service.engine.excuse(&server).await.map(|()| server)
        };
        self.administer("excuse", "*", &detail.unwrap_or_default(), excuse).await
    }

    pub async fn advance(&mut self, name: &str, advance: Result<Advance>) -> Result<Advanced> {
        let detail = match &advance {
            Ok(Advance::Own(above)) => format!("above {above}"),
            Ok(Advance::Keys(keys)) if keys.len() == 1 => {
                format!("{} above {}", quoted(&keys[0].0), keys[0].1)
            }
            Ok(Advance::Keys(keys)) => format!("{} keys", keys.len()),
            Err(_) => String::new(),
        };
        self.administer("advance", name, &detail, async |this| this.raise(name, advance?).await).await
    }

    async fn raise(&self, name: &str, advance: Advance) -> Result<Advanced> {
        let generator = self.generator(name).await?;
        let raised = match advance {
            Advance::Own(above) => self.service.engine.advance(name, above).await.map(|()| None)?,
            Advance::Keys(keys) => {
                require_dense(&generator)?;
                if let Some((key, _)) = keys.iter().find(|(key, _)| !(1..=MAX_KEY_BYTES).contains(&key.len()))
                {
                    return Err(Error::invalid(reason!(
                        bad_counter_key,
                        "the key {text} must be 1 to {limit} bytes",
                        text = quoted(key),
                        limit = MAX_KEY_BYTES
                    )));
                }
                let op = |(key, above): &(Vec<u8>, u64)| CounterOp {
                    key: Some(key.clone()),
                    action: CounterAction::Raise(*above),
                };
                let mut raised = 0;
                for part in keys.chunks(KEYS_PER_CALL) {
                    for reply in generator.counters(part.iter().map(op).collect()).await {
                        raised += usize::from(matches!(reply?, CounterReply::Changed(true)));
                    }
                }
                Some(raised)
            }
        };
        let warning_reason = generator.is_scrambled().then(|| {
            reason!(
                floor_before_scrambling,
                "the floor applies before scrambling, so IDs can still be below it"
            )
        });
        Ok(Advanced {
            name: name.to_owned(),
            raised,
            warning: warning_reason.as_ref().map(ToString::to_string),
            warning_reason,
        })
    }

    pub async fn describe(&mut self, name: &str) -> Result<Described> {
        self.authorize(&[Scope::Monitor, Scope::Admin], Some(name))?;
        self.service.engine.describe(name).await.map(described)
    }

    pub async fn counter(&mut self, name: &str) -> Result<Counter> {
        self.authorize(&[Scope::Monitor, Scope::Admin], Some(name))?;
        let it = self.service.engine.counter(name).await?;
        let (floor, current) = (it.floor.map(Number), it.current.map(Number));
        Ok(Counter { floor, current, exact: it.is_exact, last: Number(it.last) })
    }

    pub async fn list(&mut self) -> Result<Listed> {
        let covered = self.covered().await?;
        let fahao_engine::Status { cluster, site, .. } = self.service.engine.status();
        let mut listed = Listed { generators: Vec::new(), refused: Vec::new(), cluster, site };
        for info in covered {
            match info.refusal {
                Some(refusal) => listed.refused.push(Refused {
                    name: info.name,
                    refusal,
                    refusal_reason: info.refusal_reason,
                }),
                None => listed.generators.push(described(info)),
            }
        }
        Ok(listed)
    }

    /// The generators that the caller's token covers.
    pub(super) async fn covered(&mut self) -> Result<Vec<GeneratorInfo>> {
        let engine = self.service.engine.clone();
        let caller = self.authorize(&[Scope::Monitor, Scope::Admin], None)?;
        Ok(engine.list().await?.into_iter().filter(|info| caller.covers(&info.name)).collect())
    }

    /// With the store down, the other nodes are left out: this node's own status matters most then.
    pub async fn status(&mut self) -> Result<ClusterStatus> {
        let service = self.service.clone();
        let caller = self.authorize(&[Scope::Monitor], None)?;
        let (mut node, mut issued) = (service.engine.status(), service.issued());
        let mut nodes = match node.store_error {
            None => service.engine.nodes().await.unwrap_or_default(),
            Some(_) => Vec::new(),
        };
        issued.retain(|name, _| caller.covers(name));
        for generators in nodes.iter_mut().map(|report| &mut report.generators).chain([&mut node.generators])
        {
            generators.retain(|generator| caller.covers(&generator.name));
        }
        Ok(ClusterStatus { node, nodes, issued, clients: None })
    }
}

fn described(info: GeneratorInfo) -> Described {
    Described {
        revision: Some(info.revision()),
        name: info.name,
        definition: info.definition.into(),
        mark: None,
        ceiling_ms: None,
        created: None,
        changes: None,
        warnings: None,
        warning_reasons: None,
    }
}
