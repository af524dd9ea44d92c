//! Every tag of a segment table, shared with its owner or taken over.

use fahao_core::{Error, ErrorKind, Kind, MAX_ID, Result, SequenceSpec, Source, Spec};

use super::{Plan, Step, Target, with_margin};
use crate::counter::Stride;
use crate::{Counter, Counters, generator_name, quoted};

const MAX_FAULTS_SHOWN: usize = 20;

/// Which tags to import, and how.
pub struct Tags {
    /// Where they are.
    pub counters: Counters,
    /// These alone; all, if empty.
    pub only: Vec<String>,
    /// Not these.
    pub skip: Vec<String>,
    /// Fences each counter and skips this many numbers. Without it, counters stay shared.
    pub take_over: Option<u64>,
}

impl<'a, T: Target> Plan<'a, T> {
    /// Adds a generator for each tag.
    pub async fn add_tags(&mut self, tags: Tags) -> Result<()> {
        let Tags { counters, only, skip, take_over } = &tags;
        let mut found = counters.list().await?;
        counters.check_rights(take_over.is_some()).await?;
        if let Some(tag) =
            only.iter().chain(skip).find(|tag| found.iter().all(|counter| counter.tag != **tag))
        {
            return Err(Error::invalid(format!("{counters} has no tag {}: check its spelling", quoted(tag))));
        }
        found.retain(|counter| {
            (only.is_empty() || only.contains(&counter.tag)) && !skip.contains(&counter.tag)
        });
        if found.is_empty() {
            self.notes.push(format!("{counters} has no tags to import."));
        }
        let names: Vec<_> = found.iter().map(|counter| counter.tag.as_str()).collect();
        match counters.fence_obstacle(&names).await? {
            Some(obstacle) if take_over.is_some() => return Err(Error::conflict(obstacle)),
            Some(obstacle) => {
                self.notes.push(format!("Sharing works, but `fahao detach` will not: {obstacle}."))
            }
            None => {}
        }
        let mut faults = Vec::new();
        for (index, counter) in found.iter().enumerate() {
            match self.tag_step(&tags, counter).await {
                Ok(step) => self.steps.push(step),
                Err(error) if is_about_one_tag(&error) => faults.push(error.to_string()),
                Err(error) => return Err(error),
            }
            (self.progress)("checking tags", index + 1, Some(found.len()));
        }
        if !faults.is_empty() {
            let (count, shown) = (faults.len(), faults[..faults.len().min(MAX_FAULTS_SHOWN)].join("\n  "));
            return Err(Error::conflict(format!(
                "{count} of {} tags cannot be imported; correct them, or leave them out with --skip:\n  {shown}",
                found.len()
            )));
        }
        if found.iter().any(|counter| generator_name(&counter.tag) != counter.tag) {
            self.notes.push("Leaf's and tinyid's routes take a renamed tag in its old spelling.".into());
        }
        Ok(())
    }

    async fn tag_step(&self, tags: &Tags, counter: &Counter) -> Result<Step<'a>> {
        let (name, tag) = (generator_name(&counter.tag).into_owned(), quoted(&counter.tag));
        let existing = self.existing(&name).await?;
        let definition = tags.counters.definition(counter)?;
        let create = existing.is_none().then(|| definition.clone());
        let spec = existing.map_or_else(|| definition.compile(), Ok)?;
        let sequence = fitting(&name, &spec, &tags.counters.source(&counter.tag))?;
        let (stride, is_shared, next) = (Stride::of(sequence), sequence.source.is_some(), counter.next);
        counter.admit(stride)?;
        if counter.stored < 0 {
            return Err(Error::conflict(format!("{tag} is negative: raise it above every number issued")));
        }
        let margin = match tags.take_over {
            _ if counter.fenced && create.is_some() => {
                return Err(Error::conflict(format!(
                    "{tag} was fenced by a fahao that may still issue from it, and \"{name}\" is not here"
                )));
            }
            _ if counter.fenced => 0,
            Some(margin) => margin,
            None if !is_shared => {
                return Err(Error::conflict(format!(
                    "\"{name}\" counts by itself, so it cannot share {tag}: --take-over raises it above that counter"
                )));
            }
            None if create.is_none() => return Ok(Step::new(&name, format!("shares {tag} already"))),
            None => return Ok(Step::new(&name, format!("share {tag}, now at {next}")).creating(create)),
        };
        with_margin(&tag, next, margin, sequence.last.min(MAX_ID - 1))?;
        let summary = match (counter.fenced, is_shared) {
            (true, false) => format!("took over {tag} already; confirm that it starts from {next}"),
            (true, true) => format!("finish detaching from {tag}, at {next}"),
            (false, _) => format!("take over {tag}, now at {next}: skip {margin} and fence it"),
        };
        let (target, counters, tag) = (self.target, tags.counters.clone(), counter.tag.clone());
        Ok(Step::new(&name, summary).creating(create).changing(async move {
            // The margin goes into the old counter, so that a second run finds it there and adds no more.
            if margin > 0 {
                counters.take(&tag, margin, stride).await?;
            }
            let first = if is_shared {
                target.detach(&name).await?
            } else {
                let owner = target.fence_owner(&name).await?;
                let first = owner.check(counters.fence(&tag, stride, owner.number()).await?)?;
                target.advance(&name, first.saturating_sub(1)).await?;
                first
            };
            Ok(Some(format!("the old counter is fenced below {first}")))
        }))
    }
}

fn is_about_one_tag(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Conflict | ErrorKind::InvalidRequest | ErrorKind::Exhausted)
}

/// The generator's sequence, if it can stand for the counter at `source`.
fn fitting<'s>(name: &str, spec: &'s Spec, source: &Source) -> Result<&'s SequenceSpec> {
    let fault = match &spec.kind {
        Kind::Sequence(sequence) if sequence.calendar.resets() => "starts afresh each period",
        Kind::Sequence(SequenceSpec { source: Some(own), .. }) if own.redacted() != source.redacted() => {
            "shares another counter, or this one by another URL"
        }
        Kind::Sequence(sequence) => return Ok(sequence),
        _ => "is not a sequence",
    };
    Err(Error::conflict(format!("\"{name}\" exists and {fault}")))
}
