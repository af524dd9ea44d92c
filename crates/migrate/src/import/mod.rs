//! Plans for replacing another system. Making a [`Plan`] reads and checks everything and changes nothing;
//! [`Plan::apply`] carries it out, and a second run finishes or confirms the first.

#[cfg(feature = "mysql")]
mod auto_increment;
mod column;
#[cfg(feature = "redis")]
mod dated;
mod leaf_properties;
mod not_built;
#[cfg(feature = "redis")]
mod redis;
mod registry;
#[cfg(feature = "postgres")]
mod sequence;
mod tags;
mod way_out;
mod workers;

use std::fmt;

pub use column::AutoIncrement;
use fahao_core::{Definition, Error, Result, Scramble, Spec};
pub use fahao_engine::grants::FenceOwner;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{self, StreamExt};
pub use leaf_properties::LeafProperties;
pub use tags::Tags;
pub use way_out::OldIds;
pub use workers::{WorkerSystem, Workers};

/// Raising a floor waits three seconds, so steps run side by side.
const STEPS_AT_ONCE: usize = 16;

/// The fahao that an import goes into.
#[expect(async_fn_in_trait, reason = "an import runs on one thread")]
pub trait Target {
    /// A generator's definition, if it exists.
    async fn describe(&self, name: &str) -> Result<Option<Definition>>;
    /// Every generator, with its definition if this version understands that.
    async fn list(&self) -> Result<Vec<(String, Option<Definition>)>>;
    /// Fails unless the caller may change that generator. Changes nothing.
    async fn check_admin(&self, name: &str) -> Result<()>;
    /// Creates or edits a generator.
    async fn define(&self, name: &str, definition: &Definition) -> Result<()>;
    /// Makes a generator reserve, which proves that the server reaches its source.
    async fn prepare(&self, name: &str) -> Result<()>;
    /// Deletes a generator.
    async fn delete(&self, name: &str) -> Result<()>;
    /// Raises a sequence's floor.
    async fn advance(&self, name: &str, above: u64) -> Result<()>;
    /// Raises the floors of up to 1,000 of a dense sequence's keys.
    async fn advance_keys(&self, name: &str, floors: &[(&[u8], u64)]) -> Result<()>;
    /// The name in which the generator `name` of this cluster fences a counter.
    async fn fence_owner(&self, name: &str) -> Result<FenceOwner>;
    /// Whether the cluster has several sites.
    async fn is_split(&self) -> Result<bool>;
    /// Fences a sequence's source, and returns the first number after it.
    async fn detach(&self, name: &str) -> Result<u64>;
}

/// Which keys to import, and how.
pub struct RedisCounters {
    /// The Redis.
    pub url: String,
    /// The keys, as `redis_keys` writes them.
    pub pattern: String,
    /// The generator that will answer for them.
    pub name: String,
    /// How many numbers each counter skips.
    pub margin: u64,
    /// Makes `INCR` fail on the old keys.
    pub fence: bool,
    /// For how many days to come a dated key's successors are fenced too.
    pub ahead_days: u32,
}

/// Hears what is being done, how much of it is, and how much there is if that is known.
pub type Progress<'a> = &'a (dyn Fn(&str, usize, Option<usize>) + Sync);

/// A change that cannot be undone. It runs only when awaited, and may have a result to report.
type Change<'a> = LocalBoxFuture<'a, Result<Option<String>>>;

struct Step<'a> {
    generator: String,
    summary: String,
    /// A generator to create first, and to delete again if another cannot be created.
    create: Option<Definition>,
    change: Option<Change<'a>>,
}

impl<'a> Step<'a> {
    fn new(generator: &str, summary: impl Into<String>) -> Self {
        Self { generator: generator.into(), summary: summary.into(), create: None, change: None }
    }

    fn creating(self, create: Option<Definition>) -> Self {
        Self { create, ..self }
    }

    fn changing(self, change: impl Future<Output = Result<Option<String>>> + 'a) -> Self {
        Self { change: Some(Box::pin(change)), ..self }
    }

    fn has_work(&self) -> bool {
        self.create.is_some() || self.change.is_some()
    }
}

/// What an import would do. `Display` prints it.
pub struct Plan<'a, T> {
    target: &'a T,
    progress: Progress<'a>,
    now_ms: i64,
    steps: Vec<Step<'a>>,
    notes: Vec<String>,
}

impl<'a, T: Target> Plan<'a, T> {
    /// An empty plan, made at `now_ms`.
    pub fn new(target: &'a T, progress: Progress<'a>, now_ms: i64) -> Self {
        Self { target, progress, now_ms, steps: Vec::new(), notes: Vec::new() }
    }

    /// Whether applying it would do anything.
    pub fn has_work(&self) -> bool {
        self.steps.iter().any(Step::has_work)
    }

    /// The generator of that name, if there is one that an import may go into.
    async fn existing(&self, name: &str) -> Result<Option<Spec>> {
        fahao_core::check_name(name)?;
        if self.steps.iter().any(|step| step.generator == name) {
            return Err(Error::conflict(format!(
                "two parts of this import need the name \"{name}\": leave one out"
            )));
        }
        let spec = self.target.describe(name).await?.map(|definition| definition.compile()).transpose()?;
        if spec.as_ref().is_some_and(|spec| spec.scramble != Scramble::Off) {
            return Err(Error::conflict(format!(
                "\"{name}\" is scrambled, so its IDs could land among the old ones: use another generator"
            )));
        }
        Ok(spec)
    }

    /// Carries the plan out, and returns what it learnt on the way, a line each.
    pub async fn apply(self) -> Result<Vec<String>> {
        let Some(first) = self.steps.iter().find(|step| step.has_work()) else { return Ok(Vec::new()) };
        self.target.check_admin(&first.generator).await?;
        self.create_all().await?;

        let changes: Vec<_> =
            self.steps.into_iter().filter_map(|step| Some((step.generator, step.change?))).collect();
        let (total, mut done, mut results, mut failure) = (changes.len(), 0, Vec::new(), None);
        let has_failed = &std::cell::Cell::new(false);
        // A change under way is always seen to its end.
        let mut outcomes = stream::iter(changes)
            .take_while(|_| std::future::ready(!has_failed.get()))
            .map(|(name, change)| async move { (name, change.await) })
            .buffered(STEPS_AT_ONCE);
        while let Some((name, outcome)) = outcomes.next().await {
            match outcome {
                Ok(result) => {
                    results.extend(result.map(|result| format!("{name}: {result}")));
                    done += 1;
                    (self.progress)("applying", done, Some(total));
                }
                Err(error) => {
                    has_failed.set(true);
                    failure.get_or_insert((name, error));
                }
            }
        }
        let Some((name, error)) = failure else { return Ok(results) };
        let detail = format!(
            "\"{name}\": {error}. {done} of {total} steps are done; the same command finishes the rest"
        );
        Err(Error::new(error.kind(), detail))
    }

    async fn create_all(&self) -> Result<()> {
        let wanted: Vec<_> =
            self.steps.iter().filter_map(|step| Some((&step.generator, step.create.as_ref()?))).collect();
        let mut created = Vec::new();
        for &(name, definition) in &wanted {
            let mut outcome = self.target.define(name, definition).await;
            if outcome.is_ok() {
                created.push(name);
                // The server may not reach a database that this process does.
                if created.len() == 1 && definition.source.is_some() {
                    outcome = self.target.prepare(name).await;
                }
            }
            if let Err(error) = outcome {
                let mut left = 0;
                for name in created {
                    left += usize::from(left > 0 || self.target.delete(name).await.is_err());
                }
                let state = match left {
                    0 => "Nothing was imported".into(),
                    _ => format!("{left} generators were created; the same command finishes the rest"),
                };
                return Err(Error::new(error.kind(), format!("\"{name}\": {error}. {state}")));
            }
            (self.progress)("creating generators", created.len(), Some(wanted.len()));
        }
        Ok(())
    }
}

impl<T> fmt::Display for Plan<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.steps.iter().map(|step| step.generator.len()).max().unwrap_or(0).min(32);
        for Step { generator, summary, .. } in &self.steps {
            writeln!(f, "{generator:width$}  {summary}")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))
    }
}

/// `last + margin`, if that leaves room below `highest`.
fn with_margin(what: &str, last: u64, margin: u64, highest: u64) -> Result<u64> {
    last.checked_add(margin).filter(|&above| above < highest).ok_or_else(|| {
        Error::exhausted(format!(
            "{what} is at {last}, and a margin of {margin} leaves nothing below {highest}: lower --margin, but \
             not below what the old system may still issue"
        ))
    })
}
