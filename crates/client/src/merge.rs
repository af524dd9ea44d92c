//! Callers who ask a strict or dense generator for the same thing at the same time share one request.
//!
//! A caller joins only a request that has not been sent, so order is kept. A dense request has one idempotency key for
//! all its callers, so a retry still leaves no gap.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use fahao_core::{ErrorKind, Result};
use fahao_engine::{ClientEngine, RequestOf, Task};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::owner::Route;
use crate::reply::{self, Id};
use crate::{Request, request};

/// The most IDs that callers share in one request. A caller who wants more goes alone.
const MAX_MERGED: u32 = 10_000;

/// What callers must have in common: the key and the fields.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Subject(Option<Vec<u8>>, Vec<(String, u64)>);

struct Waiter<T> {
    count: u32,
    since: Instant,
    reply: oneshot::Sender<Result<Vec<T>>>,
}

/// A line for each subject that has a request under way.
pub(crate) struct Lines<T>(Mutex<HashMap<Subject, VecDeque<Waiter<T>>>>);

impl<T: Id> Lines<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    /// `request` must be within the limits, or it would fail those who share with it.
    pub fn join<K: ?Sized>(
        self: &Arc<Self>,
        engine: &ClientEngine,
        route: &Arc<Route>,
        request: &RequestOf<'_, K>,
    ) -> Result<Task<Vec<T>>> {
        let fields = request.fields.iter().map(|(name, value)| (name.to_string(), *value));
        let subject = Subject(request.key.map(Vec::from), fields.collect());
        let (reply, ids) = engine.pending()?;
        let (waiter, mut lines) =
            (Waiter { count: request.count, since: Instant::now(), reply }, self.0.lock());
        match lines.get_mut(&subject) {
            Some(line) => line.push_back(waiter),
            None => {
                lines.insert(subject.clone(), [waiter].into());
                drop(lines);
                drop(engine.run(self.clone().serve(route.clone(), subject)));
            }
        }
        Ok(ids)
    }

    async fn serve(self: Arc<Self>, route: Arc<Route>, subject: Subject) -> Result<()> {
        while let Some(group) = self.next_group(&subject) {
            let refusal = match ask(&route, &subject, &group).await {
                Ok(ids) => {
                    let mut ids = ids.into_iter();
                    for Waiter { count, reply, .. } in group {
                        let _ = reply.send(Ok(ids.by_ref().take(count as usize).collect()));
                    }
                    continue;
                }
                Err(refusal) => refusal,
            };
            // These spend nothing, and may be due to the sum alone. But a rate limit also refuses the retry of a
            // request that was committed, and new requests would then leave a gap that no caller hears of.
            let is_for_size = matches!(refusal.kind(), ErrorKind::Exhausted | ErrorKind::TooLarge)
                || (refusal.kind() == ErrorKind::RateLimited && !route.is_dense);
            let goes_singly = is_for_size && group.len() > 1;
            for waiter in group {
                let alone = std::slice::from_ref(&waiter);
                let answer =
                    if goes_singly { ask(&route, &subject, alone).await } else { Err(refusal.clone()) };
                let _ = waiter.reply.send(answer);
            }
        }
        Ok(())
    }

    /// The callers of the next request. With none, the line is closed.
    fn next_group(&self, subject: &Subject) -> Option<Vec<Waiter<T>>> {
        let mut lines = self.0.lock();
        let line = lines.get_mut(subject)?;
        let (mut group, mut total) = (Vec::with_capacity(line.len().min(MAX_MERGED as usize)), 0);
        while let Some(waiter) = line.pop_front_if(|next| total == 0 || total + next.count <= MAX_MERGED) {
            if !waiter.reply.is_closed() {
                total += waiter.count;
                group.push(waiter);
            }
        }
        if group.is_empty() {
            lines.remove(subject);
            return None;
        }
        Some(group)
    }
}

async fn ask<T: Id>(
    route: &Arc<Route>,
    Subject(key, fields): &Subject,
    group: &[Waiter<T>],
) -> Result<Vec<T>> {
    let count = group.iter().map(|waiter| waiter.count).sum();
    let fields: Vec<_> = fields.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let mut request = Request::new(count).fields(&fields);
    request.key = key.as_deref();
    let call = request::issue(&route.name, &request, route.is_dense)?;
    route
        .call(route.section(request.key), &call, group[0].since.elapsed(), |reply| reply::ids(reply, count))
        .await
}
