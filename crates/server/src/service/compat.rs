//! What other systems' routes need, and the watch on their tables.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use fahao_core::{Error, ErrorKind, Kind, Order, Result, Scramble, SnowflakeSpec, Source};
use fahao_engine::{Engine, Run};
use fahao_migrate::{Counter, Counters, generator_name};
use jiff::Timestamp;

use super::issue::Target;
use super::session::Session;
use super::shared::Service;
use crate::config::Scope;
use crate::text::quoted;

/// A sequence, as Leaf's pages list it.
pub(crate) struct Segment {
    pub tag: String,
    /// This node's next number, and one above the highest that it holds.
    pub stock: Option<(u64, u64)>,
    /// The row that it shares, if that was asked for.
    pub row: Option<Counter>,
}

impl Session {
    /// The generator behind other systems' snowflake routes, for issuing.
    #[inline]
    pub async fn snowflake_target(&mut self) -> Result<Target> {
        self.target(&self.snowflake.clone()).await
    }

    /// That generator's settings, for taking its IDs apart and putting them together.
    pub async fn snowflake_spec(&mut self) -> Result<SnowflakeSpec> {
        let name = self.snowflake.clone();
        self.authorize(&[Scope::Decode, Scope::Issue], Some(&name))?;
        let spec = self.generator(&name).await?.spec();
        match &spec.kind {
            Kind::Snowflake(snowflake) if spec.scramble == Scramble::Off => Ok(snowflake.clone()),
            _ => Err(Error::conflict(format!(
                "{} is not a plain snowflake: name one in `compat.snowflake`",
                quoted(&*name)
            ))),
        }
    }

    /// A worker number that this node holds for that generator.
    pub fn snowflake_worker(&self) -> Option<u64> {
        let generators = self.service.engine.status().generators;
        generators.iter().find(|status| status.name == *self.snowflake)?.workers.first().copied()
    }

    /// An instant in the zone of `[compat]`, by a `strftime` pattern.
    pub fn local_time(&self, unix_ms: i64, pattern: &str) -> Result<String> {
        let instant = Timestamp::from_millisecond(unix_ms)
            .map_err(|_| Error::invalid("that time is past the year 9999: check the value"))?;
        Ok(instant.to_zoned_datetime(self.service.zone.clone()).strftime(pattern).to_string())
    }

    /// Issues evenly spaced numbers, for a client that hands them out itself.
    pub async fn issue_segment(&mut self, name: &str, target: Target) -> Result<Run> {
        let (spec, site_step) = self.generator(name).await.map(|it| (it.spec(), it.site_step()))?;
        let step = match &spec.kind {
            Kind::Sequence(sequence) if sequence.order == Order::Trend && spec.scramble == Scramble::Off => {
                sequence.increment.saturating_mul(site_step)
            }
            _ => {
                return Err(Error::conflict(format!(
                    "{} has no ranges: that needs a plain trend sequence",
                    quoted(name)
                )));
            }
        };
        let mut count = self.service.compat.tinyid_segment;
        let ids = loop {
            match self.issue(target, count, None, &[], None).await {
                // The failed call left the last numbers in this node's stock, perhaps with others' between them.
                Err(error) if error.kind() == ErrorKind::Exhausted && count > 1 => {
                    let statuses = self.service.engine.status().generators;
                    let stock =
                        statuses.iter().find(|status| status.name == name).and_then(|status| status.stock);
                    let left = stock.map_or(1, |(next, end)| end.saturating_sub(next).div_ceil(step).max(1));
                    count = if left < count.into() { left as u32 } else { count / 2 };
                }
                issued => break issued?,
            }
        };
        // They may come from several ranges. The others become gaps.
        let (mut longest, mut run) = (Run::default(), Run { step, ..Run::default() });
        for id in ids.try_integers()? {
            if run.count == 0 || id != run.first.saturating_add(run.count * step) {
                (run.first, run.count) = (id, 0);
            }
            run.count += 1;
            if run.count > longest.count {
                longest = run;
            }
        }
        self.release_ids();
        Ok(longest)
    }

    /// The sequences that the caller's token covers.
    pub async fn segments(&mut self, with_rows: bool) -> Result<Vec<Segment>> {
        let statuses = self.service.engine.status().generators;
        let stocks: HashMap<_, _> = statuses.into_iter().map(|status| (status.name, status.stock)).collect();
        let (mut tables, mut segments) = (HashMap::new(), Vec::new());
        for info in self.covered().await? {
            if info.refusal.is_some() || info.definition.kind != fahao_core::KindName::Sequence {
                continue;
            }
            let (stock, mut row) = (stocks.get(&info.name).copied().flatten(), None);
            // The listed definition has no password.
            if with_rows
                && info.definition.source.is_some()
                && let Some(source) = self.generator(&info.name).await?.spec().definition().source.clone()
            {
                let Source { system, url, key, table, .. } = source;
                let place = (system, url, table);
                if !tables.contains_key(&place) {
                    tables.insert(
                        place.clone(),
                        rows(Counters::new(system, &place.1, place.2.as_deref())?).await,
                    );
                }
                row = tables[&place].get(&key).cloned();
            }
            segments.push(Segment {
                tag: info.definition.source.map_or(info.name, |source| source.key),
                stock,
                row,
            });
        }
        Ok(segments)
    }
}

/// One database that is down leaves only its own rows blank.
async fn rows(counters: Counters) -> BTreeMap<String, Counter> {
    counters.list().await.into_iter().flatten().map(|counter| (counter.tag.clone(), counter)).collect()
}

impl Service {
    /// Starts giving each tag of `compat.shared` a generator, now and as tags are added.
    pub fn watch_shared_tables(self: &Arc<Self>, tables: Vec<Counters>) -> io::Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let watch = watch(Arc::downgrade(self), tables, self.compat.poll);
        thread::Builder::new().name("fahao-shared".into()).spawn(move || runtime.block_on(watch)).map(drop)
    }
}

async fn watch(service: Weak<Service>, tables: Vec<Counters>, poll: Duration) {
    let mut watched: Vec<_> = tables.into_iter().map(|table| (table, HashSet::new(), None)).collect();
    while let Some(engine) = service
        .upgrade()
        .filter(|service| !service.draining.load(Relaxed))
        .map(|service| service.engine.clone())
    {
        for (table, seen, last_error) in &mut watched {
            let error = pick_up(&engine, table, seen).await.err();
            if let Some(error) = error.as_ref().filter(|_| error != *last_error) {
                tracing::warn!(%error, %table, "cannot pick up a shared table's tags");
            }
            *last_error = error;
        }
        drop(engine);
        tokio::time::sleep(poll).await;
    }
}

async fn pick_up(engine: &Engine, table: &Counters, seen: &mut HashSet<String>) -> Result<()> {
    for counter in table.list().await? {
        if counter.fenced || seen.contains(&counter.tag) {
            continue;
        }
        match share(engine, table, &counter).await {
            Err(error) if error.is_retryable() => return Err(error),
            Err(error) => {
                tracing::error!(%error, tag = ?counter.tag, "cannot share this tag; correct that and restart")
            }
            Ok(()) => {}
        }
        seen.insert(counter.tag);
    }
    Ok(())
}

async fn share(engine: &Engine, table: &Counters, counter: &Counter) -> Result<()> {
    let (name, definition) = (generator_name(&counter.tag), table.definition(counter)?);
    let counter_of = |source: Option<Source>| source.map(|source| (source.system, source.key));
    match engine.describe(&name).await {
        Ok(info) if counter_of(info.definition.source.clone()) == counter_of(definition.source.clone()) => {
            Ok(())
        }
        Ok(_) => {
            Err(Error::conflict(format!("{} counts elsewhere, so both may issue one number", quoted(&*name))))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            // Unlike `define`, it leaves a deleted name deleted.
            engine.declare(&name, definition).await?;
            let (generator, tag) = (&*name, &counter.tag);
            tracing::info!(generator, ?tag, "picked up a shared tag");
            Ok(())
        }
        Err(error) => Err(error),
    }
}
