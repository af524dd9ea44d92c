//! A site's *share* of every counter and worker pool. Two sites' shares never overlap, so sites need not talk.
//!
//! A share is in the cluster's identity, on which every grant is conditional. A split halves it: the site keeps its
//! index, and so its name, and the new site takes the other half.

use std::fmt;

use fahao_core::{Error, Kind, Order, Result, SequenceSpec, SnowflakeSpec, Spec, reason};
use serde::{Deserialize, Serialize};

use super::generator::{GeneratorRecord, Version};
use super::identity::Identity;
use super::run::Run;

/// How often one site's share can be halved. Each halving costs it a bit of every counter.
const MAX_HALVINGS: u32 = 10;

/// Every `2^halvings`th step of a counter and worker number of a pool, from the `index`th on. The default is all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Share {
    index: u64,
    halvings: u32,
}

impl Share {
    /// The share that `generator` has at the site of `identity`.
    pub(crate) fn of(identity: &Identity, generator: &Version) -> Self {
        if is_divisible(&generator.spec) { identity.site().share() } else { Self::default() }
    }

    /// How many shares of this size there are in the whole.
    pub(crate) fn parts(self) -> u64 {
        1 << self.halvings.min(MAX_HALVINGS)
    }

    pub(crate) fn is_whole(self) -> bool {
        self.halvings == 0
    }

    /// What the site is called.
    pub(crate) fn site(self) -> String {
        format!("site{}", self.index + 1)
    }

    pub(super) fn is_same_site(self, other: Self) -> bool {
        self.index == other.index
    }

    pub(super) fn contains(self, other: Self) -> bool {
        other.halvings >= self.halvings && other.index % self.parts() == self.index
    }

    /// The half that a site keeps when it is split.
    pub(super) fn kept(self) -> Self {
        Self { halvings: self.halvings + 1, ..self }
    }

    /// What went to the new site in the split that left this share.
    pub(super) fn other_half(self) -> Self {
        Self { index: rule!("other-half", self.index + self.parts() / 2, self.index), ..self }
    }

    pub(crate) fn has_worker(self, worker: u64) -> bool {
        rule!("share-workers", worker % self.parts() == self.index, true)
    }

    /// The numbers of a snowflake's pool that are in this share.
    pub(crate) fn workers(self, spec: &SnowflakeSpec) -> impl Iterator<Item = u64> {
        spec.workers.iter().filter(move |worker| self.has_worker(*worker))
    }

    /// This share of a sequence's numbers, from `floor` on.
    pub(crate) fn numbers(self, spec: &SequenceSpec, floor: u64, period: u32) -> Run {
        let (mut all, parts) = (Run::rest_of(spec, 0, period), rule!("share-numbers", self.parts(), 1));
        all.take(self.index);
        Run { count: all.count.div_ceil(parts), step: all.step.saturating_mul(parts), ..all }.from(floor)
    }

    /// Refuses a split that would leave one of the two sites unable to serve one of `generators`.
    pub(crate) fn check_halving<'a>(self, generators: impl Iterator<Item = &'a Version>) -> Result<()> {
        if self.halvings >= MAX_HALVINGS {
            return Err(Error::conflict(format!(
                "{} has been halved {MAX_HALVINGS} times, which is the limit; split another site",
                self.site()
            )));
        }
        for generator in generators.filter(|generator| !generator.is_deleted()) {
            for half in [self.kept(), self.kept().other_half()] {
                let refused = half.check_pool(&generator.spec).err();
                refused.map_or(Ok(()), |error| Err(error.about(format_args!("\"{}\"", generator.name))))?;
            }
        }
        Ok(())
    }

    fn check_pool(self, spec: &Spec) -> Result<()> {
        match &spec.kind {
            Kind::Snowflake(pool) if is_divisible(spec) && self.workers(pool).next().is_none() => {
                Err(Error::conflict(reason!(
                    site_has_no_worker,
                    [workers],
                    "the pool of workers {workers} is too small: {site} would have none, since it has the \
                     numbers that leave {index} when divided by {parts}; add numbers to `workers` that no \
                     other system uses",
                    workers = pool.workers,
                    site = self.site(),
                    index = self.index,
                    parts = self.parts()
                )))
            }
            _ => Ok(()),
        }
    }

    /// Whether only another site may make a generator of this name and sort.
    pub(crate) fn is_for_another_site(self, name: &str, spec: &Spec) -> bool {
        !self.is_whole() && !is_divisible(spec) && site_named_in(name) != self.site()
    }

    /// Refuses to store `new` in place of `old` at this site, if that could overlap with another site's IDs.
    pub(crate) fn check_definition(
        self,
        name: &str,
        old: Option<&Version>,
        new: &GeneratorRecord,
    ) -> Result<()> {
        if self.is_whole() || new.deleted {
            return Ok(());
        }
        let (spec, site) = (new.definition.compile()?, self.site());
        let old = old.filter(|old| old.is_same_life(new));
        self.check_pool(&spec)?;
        if old.is_some_and(|old| {
            rule!("frozen-increment", old.record.definition.increment != new.definition.increment)
        }) {
            return Err(Error::conflict(reason!(
                increment_frozen_by_split,
                [increment],
                "`increment` is frozen since the cluster was split, as the sites' shares are counted in its \
                 steps; keep it, and use `fahao split` for another site"
            )));
        }
        if old.is_none() && new.scramble_key.is_some() {
            return Err(Error::conflict(reason!(
                sites_need_key_file,
                [scramble_key_file],
                "this cluster has several sites, and two scrambling keys would map their numbers onto the \
                 same IDs; give it a `scramble_key_file` that every site shares"
            )));
        }
        if is_divisible(&spec) {
            return Ok(());
        }
        let patterns = new.definition.redis_keys.iter().flatten().filter(|it| !new.patterns.contains(it));
        let mut taken = patterns.map(String::as_str).chain(old.is_none().then_some(name));
        let Some(foreign) = taken.find(|name| rule!("site-prefix", site_named_in(name) != site)) else {
            return Ok(());
        };
        let cure = match self.index {
            0 => "choose a name and `redis_keys` that cannot begin with another site's".into(),
            _ => format!("begin its name and its `redis_keys` with \"{site}-\""),
        };
        Err(Error::conflict(reason!(
            name_of_other_site,
            "\"{name}\" may be counted at {site}, and a strict or dense counter is served by one site only; \
             define it there, or {cure}",
            name = foreign,
            site = site_named_in(foreign)
        )))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_whole() {
            true => write!(f, "the only site, with all numbers"),
            false => {
                write!(f, "{}, with one in {} of the numbers and worker numbers", self.site(), self.parts())
            }
        }
    }
}

/// Whether sites divide a generator. One that keeps an order across the cluster stays at one site.
pub(crate) fn is_divisible(spec: &Spec) -> bool {
    !matches!(spec.definition().order, Some(Order::Strict | Order::Dense))
}

/// The site that a name or a pattern begins with. The first site has all other names.
fn site_named_in(name: &str) -> &str {
    let literal = name.split('*').next().unwrap_or_default();
    let rest = literal.strip_prefix("site").unwrap_or_default();
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let is_open_ended = "site".starts_with(literal) || (literal.starts_with("site") && digits == rest.len());
    match digits {
        _ if is_open_ended && literal != name => "any site",
        0 => "site1",
        _ => &name[.."site".len() + digits],
    }
}

impl Version {
    /// Refuses a generator that stayed at another site.
    pub(crate) fn check_site(&self, identity: &Identity) -> Result<()> {
        let home = self.record.born_in;
        if is_divisible(&self.spec) || rule!("one-site", home.is_same_site(identity.site().share()), true) {
            return Ok(());
        }
        // A client that lists several sites takes this as a reason to ask the next node.
        let (name, site) = (&self.name, home.site());
        Err(Error::unavailable(reason!(
            served_by_other_site,
            "\"{name}\" keeps one order, so only {site} serves it; ask a node there",
            name,
            site
        )))
    }

    /// Whether another site has been given this generator.
    pub(crate) fn is_shared(&self, identity: &Identity) -> bool {
        self.record.born_in != identity.site().share()
    }
}
