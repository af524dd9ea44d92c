//! The worker numbers that clients hold, for `status`.

use fahao_core::Kind;
use serde::{Deserialize, Serialize};

use super::Generator;
use crate::host::Task;
use crate::protocol::window::Ticks;
use crate::protocol::windows::Worker;
use crate::protocol::{format, keys};

/// A worker number that is lent to a client.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loan {
    /// The snowflake's name.
    pub generator: String,
    /// The worker number.
    pub worker: u64,
    /// The client's token and address.
    pub holder: String,
    /// How long its window still lasts, unless it is extended.
    pub left_ms: i64,
}

impl Generator {
    /// The worker numbers that clients hold now, by the store.
    #[doc(hidden)]
    pub fn loans(&self) -> Task<Vec<Loan>> {
        let (Kind::Snowflake(spec), Some(stored)) = (&self.issuer.frozen.kind, self.issuer.stored.clone())
        else {
            return Task::ready(Ok(Vec::new()));
        };
        let (ticks, now_ms) = (Ticks::of(spec), self.now_ms());
        self.issuer.context.run(async move {
            let mut loans = Vec::new();
            (stored.storage.scan(&stored.namespace(keys::WORKERS), |name, record| {
                let held: Worker = format::decode(&record.value)?;
                let left_ms = ticks.start_ms(held.next()) - now_ms;
                if let (Some(worker), Some(client), 1..) =
                    (keys::worker_number(&name), held.client(), left_ms)
                {
                    let holder = held.held_by(held.next().saturating_sub(1)).unwrap_or(client).into();
                    loans.push(Loan { generator: stored.name.to_string(), worker, holder, left_ms });
                }
                Ok(())
            }))
            .await?;
            loans.sort_by_key(|loan| loan.worker);
            Ok(loans)
        })
    }
}
