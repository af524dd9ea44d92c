//! Asking a peer for its figures. Each question has a connection of its own, so that a long answer holds up no call
//! for numbers, and a failure changes no node's opinion of who may be an owner.

use std::io;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{FIRST_BYTE, Link, send};
use crate::host::Context;

/// Enough for 50,000 generators.
const MAX_ANSWER: u64 = 32 << 20;
const DIAL_WITHIN: Duration = Duration::from_secs(1);
pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    /// The pass that would open a channel.
    pub(super) survey: String,
}

impl Link {
    /// The figures of the node at `address`. Call it on the engine's runtime.
    pub(crate) async fn survey<T: DeserializeOwned>(
        &self,
        context: &Context,
        address: &str,
        pass: &str,
    ) -> io::Result<T> {
        let exchange = async {
            let mut stream = context.timeout(DIAL_WITHIN, self.dial.dial(address)).await??;
            send(&mut stream, vec![FIRST_BYTE], &Question { survey: pass.into() }).await?;
            let mut line = Vec::new();
            BufReader::new(stream).take(MAX_ANSWER).read_until(b'\n', &mut line).await?;
            Ok(serde_json::from_slice(&line)?)
        };
        context.timeout(ANSWER_WITHIN, exchange).await?
    }
}
