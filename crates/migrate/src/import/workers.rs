//! Worker numbers, reserved where the old system hands them out and used as a snowflake's `workers`.

use fahao_core::{Definition, Error, Kind, Layout, Result, Spec, WorkerSet};

use super::registry::Registry;
use super::{Plan, Step, Target};

const MAX_COUNT: usize = 256;

/// A system that hands out worker numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerSystem {
    /// Leaf's ZooKeeper tree for this `leaf.name`.
    Leaf(String),
    /// ecp-uid's ZooKeeper tree.
    EcpUid,
    /// uid-generator's `WORKER_NODE` table, or the tree of its ZooKeeper variant.
    UidGenerator,
    /// vesta's machine table.
    Vesta,
}

/// Which worker numbers to reserve, and for what.
pub struct Workers {
    /// Who hands them out.
    pub system: WorkerSystem,
    /// Its ZooKeeper or database.
    pub url: String,
    /// Its table, if that was renamed.
    pub table: Option<String>,
    /// How many to hold in all.
    pub count: usize,
    /// Marks the reservations, so that a second run finds them. Each fahao cluster needs its own.
    pub label: String,
    /// The snowflake that will use them.
    pub name: String,
    /// The old system's layout, if it is not the usual one.
    pub layout: Option<String>,
    /// The old system's epoch, if it is not the layout's.
    pub epoch: Option<String>,
    /// The old system's unit of time, if it is not the layout's.
    pub tick: Option<String>,
}

impl Workers {
    fn old_definition(&self) -> Result<Definition> {
        let layout = match (&self.layout, &self.system) {
            (Some(layout), _) => layout,
            (None, WorkerSystem::Leaf(_)) => "leaf",
            (None, WorkerSystem::EcpUid) => "ecp-snowflake",
            (None, WorkerSystem::Vesta) => "vesta-max-peak",
            (None, WorkerSystem::UidGenerator) => {
                return Err(Error::invalid(
                    "give uid-generator's bits and epoch, as in --layout \"time:29 worker:21 sequence:13\" \
                     --epoch 2016-09-20T00:00:00+08:00; its default layout has ended, and `fahao import baidu-ids` replaces it",
                ));
            }
        };
        let mut definition = Definition::snowflake().layout(layout);
        (definition.epoch, definition.tick) = (self.epoch.clone(), self.tick.clone());
        // It counts in seconds, and a list of fields would otherwise count in milliseconds.
        if self.system == WorkerSystem::UidGenerator && self.tick.is_none() {
            definition = definition.tick("1s");
        }
        Ok(definition)
    }

    /// The highest number that the old system could be handed.
    fn highest(&self, layout: &Layout) -> u64 {
        // ecp-uid's number fills the worker field alone; its datacenter comes from elsewhere.
        let field = layout.explain().fields.into_iter().find(|field| field.name == "worker");
        let bits = field.filter(|_| self.system == WorkerSystem::EcpUid).map(|field| field.bits);
        (1 << bits.unwrap_or(layout.worker_bits())) - 1
    }
}

impl<'a, T: Target> Plan<'a, T> {
    /// Adds the reservations, and a snowflake that uses them.
    pub async fn add_workers(&mut self, wanted: Workers) -> Result<()> {
        let (name, count) = (wanted.name.clone(), wanted.count);
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(Error::invalid(format!("reserve 1 to {MAX_COUNT} worker numbers")));
        }
        let old = wanted.old_definition()?.compile()?;
        let layout = layout_of(&name, &old)?;
        let explanation = layout.explain();
        if fahao_core::parse_time(&explanation.last_time).is_ok_and(|end| end <= self.now_ms) {
            return Err(Error::exhausted(format!(
                "this layout ended at {}: `fahao import baidu-ids` proposes another",
                explanation.last_time
            )));
        }
        let existing = self.existing(&name).await?;
        if let Some(spec) = &existing
            && !is_same_space(layout_of(&name, spec)?, layout)
        {
            return Err(Error::conflict(format!(
                "\"{name}\" has another layout, epoch or tick than the old system, so worker numbers would not \
                 keep them apart: choose a new generator with --name"
            )));
        }
        let registry = Registry::open(&wanted, wanted.highest(layout))?;
        let held = registry.inspect(count).await?;
        let definition = existing.as_ref().unwrap_or(&old).definition().clone();
        let is_complete = held.len() >= count;
        if is_complete && existing.is_some() && definition.workers == Some(set_of(&held)?) {
            self.steps
                .push(Step::new(&name, format!("uses the reserved workers {} already", set_of(&held)?)));
            return Ok(());
        }
        let summary = match is_complete {
            true => format!("use the reserved workers {}", set_of(&held)?),
            false => {
                format!("reserve {} worker numbers in {registry}, and use those alone", count - held.len())
            }
        };
        let summary = format!(
            "{summary}\n    {}, from {}, in ticks of {}",
            explanation.layout, explanation.epoch, explanation.tick
        );
        let target = self.target;
        self.steps.push(Step::new(&name, summary).changing(async move {
            let workers = set_of(&registry.reserve(count).await?)?;
            target.define(&name, &definition.workers(&workers)).await?;
            Ok(Some(format!("workers = \"{workers}\"")))
        }));
        Ok(())
    }
}

fn layout_of<'s>(name: &str, spec: &'s Spec) -> Result<&'s Layout> {
    match &spec.kind {
        Kind::Snowflake(snowflake) => Ok(&snowflake.layout),
        _ => Err(Error::conflict(format!("\"{name}\" is not a snowflake: choose another with --name"))),
    }
}

/// Whether a time and a worker number make the same bits in both.
fn is_same_space(one: &Layout, other: &Layout) -> bool {
    let shape = |layout: &Layout| {
        let workers = layout.place_worker((1 << layout.worker_bits()) - 1);
        (layout.epoch_ms(), layout.tick_ms(), layout.time_shift(), workers, layout.place_worker(1))
    };
    shape(one) == shape(other)
}

fn set_of(numbers: &[u64]) -> Result<String> {
    let list: Vec<_> = numbers.iter().map(u64::to_string).collect();
    Ok(list.join(",").parse::<WorkerSet>()?.to_string())
}
