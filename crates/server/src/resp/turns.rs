//! A connection's life, as turns.

use std::ops::Range;

use fahao_core::{Error, ErrorKind};

use super::command::Arguments;
use super::connection::Connection;
use super::execute::Copies;
use super::parser::{self, Stop};
use crate::channel::{Channel, Closed, Phase};
use crate::service::{Session, Target};

/// The shortest reply that bears an ID, in a turn's allowance of bytes.
const LEAST_REPLY_BYTES: usize = 16;

const SHORTEST_RUN: usize = 4;

pub(crate) async fn serve(channel: &Channel, session: Session) {
    _ = Connection::new(channel, session).run().await;
}

impl Connection<'_> {
    async fn run(&mut self) -> Result<(), Closed> {
        let (mut input, mut places) = (Vec::new(), Vec::new());
        while self.channel.receive(&mut input).await {
            let mut used = 0;
            while self.turn(&input, &mut used, &mut places).await {
                Box::pin(self.give_way()).await?;
            }
            input.drain(..used);
            self.end_turn().await?;
            if self.ended || (self.session.is_closing() && input.is_empty() && self.transaction.is_none()) {
                break;
            }
            self.channel.remain(if input.is_empty() { Phase::Idle } else { Phase::Receiving });
        }
        Ok(())
    }

    /// Answers commands from `input[*used..]`. Returns true if it stopped only to let others have a turn.
    async fn turn(&mut self, input: &[u8], used: &mut usize, places: &mut Vec<Range<usize>>) -> bool {
        let (full_at, limits) = (self.begin_turn(), self.session.limits());
        let (max_bytes, mut left) =
            (limits.request_bytes, limits.pipeline_depth.min(full_at / LEAST_REPLY_BYTES));
        let more = loop {
            let rest = &input[*used..];
            if rest.is_empty() || self.ended {
                break false;
            }
            if left == 0 || self.turn_bytes() >= full_at {
                break true;
            }
            if let Some(len) = self.incr_at_once(rest) {
                self.channel.enter(Phase::Working);
                (*used, left) = (*used + len, left - 1);
                continue;
            }
            let frame = match parser::parse(rest, max_bytes, places) {
                Ok(len) => &rest[..len],
                Err(Stop::Incomplete) => break false,
                Err(stop) => break self.end_with(stop),
            };
            self.channel.enter(Phase::Working);
            let copies = Copies { frame, input: &rest[..rest.len().min(left.saturating_mul(frame.len()))] };
            let answered = self.answer(Arguments { frame, places }, copies).await;
            *used += answered * frame.len();
            left -= answered;
            if let Some(target) = self.keyed.take() {
                let (count, len) = self.incr_keys_at_once(target, &input[*used..], left);
                (*used, left) = (*used + len, left - count);
            }
        };
        if !self.deferred.is_empty() {
            Box::pin(self.settle()).await;
        }
        more
    }

    /// Answers the command at the start of `input` if it is an `INCR` that need not wait, and returns its length.
    #[inline]
    fn incr_at_once(&mut self, input: &[u8]) -> Option<usize> {
        let (key, len) = parser::incr(input).filter(|_| self.transaction.is_none())?;
        // A run of copies is cheaper still, as one request.
        if input.get(len..SHORTEST_RUN * len).is_some_and(|next| input.starts_with(next)) {
            return None;
        }
        self.output.id(self.session.issue_at_once(key)?);
        Some(len)
    }

    /// Answers the `INCR`s at the start of `input` that are for keys of `target` and need not wait, up to `most` of them.
    /// Returns how many, and their length.
    fn incr_keys_at_once(&mut self, target: Target, input: &[u8], most: usize) -> (usize, usize) {
        let keys = incrs(input).map(|(key, _)| key).take(most);
        let count = self.session.issue_keys_at_once(target, keys, |id| self.output.id(id));
        (count, incrs(input).take(count).map(|(_, len)| len).sum())
    }

    #[cold]
    fn end_with(&mut self, stop: Stop) -> bool {
        self.refuse(&match stop {
            Stop::Malformed(why) => Error::invalid(format!("Protocol error: {why}")),
            _ => Error::new(
                ErrorKind::TooLarge,
                format!(
                    "Protocol error: a command may have {} arguments and {} bytes, or {} inline",
                    parser::MAX_ARGUMENTS,
                    self.session.limits().request_bytes,
                    parser::MAX_INLINE_BYTES
                ),
            ),
        });
        self.ended = true;
        false
    }
}

/// The key and the length of each `INCR` in a row at the start of `input`.
fn incrs(mut input: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    std::iter::from_fn(move || parser::incr(input).inspect(|(_, len)| input = &input[*len..]))
}
