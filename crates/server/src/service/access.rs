//! Who may do what, and how fast.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use fahao_core::{Error, ErrorKind, Result, reason};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use crate::config::{Config, Scope, TokenConfig, is_pattern};
use crate::text::quoted;

/// The tokens of one reading of the config.
pub(crate) struct Access {
    tokens: Vec<(Digest, Arc<Caller>)>,
    anonymous: Option<Arc<Caller>>,
}

impl Access {
    /// A token whose rate is as it was in `previous` keeps what it has spent.
    pub fn load(config: &Config, previous: Option<&Self>) -> Result<Self> {
        let admin = config.admin_token.clone().map(|secret| {
            let mut token = TokenConfig::default();
            (token.secret, token.allow) = (Some(secret), Scope::ALL.into());
            token
        });
        let named = config.tokens.iter().map(|(name, token)| (name.as_str(), token));
        let mut tokens: Vec<(Digest, Arc<Caller>)> = Vec::new();
        for (name, token) in named.chain(admin.iter().map(|token| ("admin_token", token))) {
            let hash = digest(&SHA256, token.resolve(name)?.reveal()?.as_bytes());
            if let Some((_, twin)) = tokens.iter().find(|(other, _)| other.as_ref() == hash.as_ref()) {
                let (one, other) = (quoted(twin.name()), quoted(name));
                return Err(Error::invalid(format!(
                    "tokens {one} and {other} share a secret: give each its own"
                )));
            }
            let rate = token.rate.map(|per_second| {
                let kept = previous.and_then(|previous| previous.rate_of(name));
                kept.filter(|rate| rate.per_second == per_second).unwrap_or_else(|| Rate::new(per_second))
            });
            let (scopes, patterns) = (token.allow.clone(), token.generators.clone());
            tokens.push((hash, Arc::new(Caller { token: Some(name.to_owned()), scopes, patterns, rate })));
        }
        let all = || vec!["*".to_owned()];
        let anonymous = match &config.anonymous_generators {
            Some(patterns) if !patterns.iter().all(|pattern| is_pattern(pattern)) => {
                return Err(Error::invalid(
                    "each of `allow_anonymous` must be a name, with `*` for any run of characters",
                ));
            }
            Some(patterns) => Some((vec![Scope::Issue], patterns.clone())),
            None if config.allow_anonymous => Some((vec![Scope::Issue], all())),
            None => tokens.is_empty().then(|| (Scope::ALL.into(), all())),
        };
        let caller = |(scopes, patterns)| Arc::new(Caller { token: None, scopes, patterns, rate: None });
        Ok(Self { tokens, anonymous: anonymous.map(caller) })
    }

    fn rate_of(&self, name: &str) -> Option<Arc<Rate>> {
        self.tokens.iter().find(|(_, caller)| caller.name() == name)?.1.rate.clone()
    }

    pub fn has_tokens(&self) -> bool {
        !self.tokens.is_empty()
    }

    /// Whether anyone may do anything.
    pub fn is_open(&self) -> bool {
        self.anonymous.as_ref().is_some_and(|caller| caller.has(&[Scope::Admin]))
    }

    /// Who presents `secret`, which is empty for none. Every hash is compared, in constant time.
    pub fn identify(&self, secret: &[u8]) -> Option<Arc<Caller>> {
        if secret.is_empty() || self.tokens.is_empty() {
            return self.anonymous.clone();
        }
        let hash = digest(&SHA256, secret);
        let same = |known: &Digest| bool::from(known.as_ref().ct_eq(hash.as_ref()));
        self.tokens
            .iter()
            .fold(None, |found, (known, caller)| same(known).then_some(caller).or(found))
            .cloned()
    }
}

/// A token's holder, or the anonymous caller.
pub(crate) struct Caller {
    token: Option<String>,
    pub(super) scopes: Vec<Scope>,
    pub(super) patterns: Vec<String>,
    rate: Option<Arc<Rate>>,
}

impl Caller {
    pub fn name(&self) -> &str {
        self.token.as_deref().unwrap_or("anonymous")
    }

    pub fn is_anonymous(&self) -> bool {
        self.token.is_none()
    }

    /// Whether it has any one of `scopes`.
    pub fn has(&self, scopes: &[Scope]) -> bool {
        scopes.iter().any(|scope| self.scopes.contains(scope))
    }

    pub fn covers(&self, generator: &str) -> bool {
        self.patterns.iter().any(|pattern| matches(pattern, generator))
    }

    /// Counts IDs against the rate.
    #[inline]
    pub fn spend(&self, count: u32) -> Result<()> {
        match &self.rate {
            Some(rate) if !rate.spend(count) => Err(self.over_rate(rate.per_second, count)),
            _ => Ok(()),
        }
    }

    /// Counts as many of `count` IDs as the rate allows now, and says how many.
    pub fn spend_up_to(&self, count: u32) -> Result<u32> {
        let Some(rate) = &self.rate else { return Ok(count) };
        // Smaller grants would cost the store a write for every few IDs.
        let least = rate.per_second.div_ceil(10);
        let count = u64::from(count).min(rate.allowance().max(least)) as u32;
        self.spend(count).map(|()| count)
    }

    /// `count`, or a second's worth if that is less.
    pub fn within_rate(&self, count: u32) -> u32 {
        self.rate.as_ref().map_or(count, |rate| rate.per_second.min(count.into()) as u32)
    }

    /// Takes back a [`spend`](Self::spend) whose call failed.
    pub fn refund(&self, count: u32) {
        if let Some(rate) = &self.rate {
            rate.paid_until.fetch_sub(rate.cost(count), Relaxed);
        }
    }

    #[cold]
    fn over_rate(&self, per_second: u64, count: u32) -> Error {
        let cure = if u64::from(count) > per_second { "ask for fewer at once" } else { "retry in a second" };
        let detail = reason!(
            over_rate,
            "token {token} is limited to {per_second} IDs a second: {cure}",
            token = quoted(self.name()),
            per_second
        );
        Error::because(ErrorKind::RateLimited, detail)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    let after =
        |inner| middle.split('*').try_fold(inner, |inner: &str, part| Some(inner.split_once(part)?.1));
    inner.and_then(after).is_some()
}

/// A token bucket that holds one second's worth, kept as the time at which it will be full again.
struct Rate {
    per_second: u64,
    began: Instant,
    paid_until: AtomicU64,
}

impl Rate {
    const SECOND_NS: u64 = 1_000_000_000;

    fn new(per_second: u64) -> Arc<Self> {
        Arc::new(Self { per_second, began: Instant::now(), paid_until: AtomicU64::new(0) })
    }

    fn cost(&self, count: u32) -> u64 {
        u64::from(count) * Self::SECOND_NS / self.per_second
    }

    /// How many IDs could be spent now.
    fn allowance(&self) -> u64 {
        let owed_ns = self.paid_until.load(Relaxed).saturating_sub(self.began.elapsed().as_nanos() as u64);
        let free_ns = Self::SECOND_NS.saturating_sub(owed_ns);
        (u128::from(free_ns) * u128::from(self.per_second) / u128::from(Self::SECOND_NS)) as u64
    }

    fn spend(&self, count: u32) -> bool {
        let (now, cost) = (self.began.elapsed().as_nanos() as u64, self.cost(count));
        let pay = |until: u64| Some(until.max(now) + cost).filter(|&until| until <= now + Self::SECOND_NS);
        self.paid_until.fetch_update(Relaxed, Relaxed, pay).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_run() {
        for (pattern, name) in
            [("*", "a"), ("a*", "a"), ("a*", "ab"), ("*b", "ab"), ("a*b*c", "axbyc"), ("a", "a")]
        {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in
            [("a", "ab"), ("a*", "ba"), ("a*a", "a"), ("a*b*c", "ac"), ("a*", "A"), ("a*", "*")]
        {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }
}
