//! What one connection remembers between commands, and how its replies leave.

use fahao_core::{Error, Result};

use super::deferred::Deferred;
use super::output::Output;
use crate::channel::{Channel, Closed, Phase, Room, SMALL_BYTES};
use crate::service::{Session, Target};

/// A turn ends early once it has this much to send.
const TURN_BYTES: usize = 256 << 10;

/// What a turn of many short commands counts as, when connections take turns.
const LEAST_TURN_BYTES: usize = 64 << 10;

pub(super) struct Connection<'a> {
    pub channel: &'a Channel,
    pub session: Session,
    pub output: Output,
    /// Stands in the budget for the large replies in `output` and `deferred`.
    rooms: Vec<Room>,
    /// What they hold, which counts towards the turn even if their commands were refused.
    room_bytes: usize,
    pub deferred: Deferred,
    /// The keyed sequence that the last command drew from at once. The next commands are likely to do the same.
    pub keyed: Option<Target>,
    pub transaction: Option<Transaction>,
    pub watched: Option<Box<Watched>>,
    #[cfg(feature = "lua")]
    pub scripts: Scripts,
    pub client_name: Option<Vec<u8>>,
    /// Set when no more commands are to be answered.
    pub ended: bool,
}

/// The commands between `MULTI` and `EXEC`.
#[derive(Default)]
pub(super) struct Transaction {
    pub frames: Vec<u8>,
    pub count: usize,
    /// A command was refused, so `EXEC` runs none.
    pub failed: bool,
}

/// The keys that a connection watches, and what they held.
#[derive(Default)]
pub(super) struct Watched {
    pub keys: Vec<Vec<u8>>,
    pub standings: Vec<u8>,
    /// A `WATCH` failed, so its `EXEC` must not go ahead unguarded.
    pub has_failed: bool,
}

/// What a connection remembers of its scripts.
#[cfg(feature = "lua")]
#[derive(Default)]
pub(super) struct Scripts {
    /// The digest and text of the last.
    pub last: Option<([u8; 40], std::sync::Arc<[u8]>)>,
    /// The processor time that those of this turn have taken. Past a limit, the rest are not run.
    pub spent_us: std::sync::Arc<std::sync::atomic::AtomicU64>,
}

impl<'a> Connection<'a> {
    pub fn new(channel: &'a Channel, session: Session) -> Self {
        Self {
            channel,
            session,
            output: Output::default(),
            rooms: Vec::new(),
            room_bytes: 0,
            deferred: Deferred::default(),
            keyed: None,
            transaction: None,
            watched: None,
            #[cfg(feature = "lua")]
            scripts: Default::default(),
            client_name: None,
            ended: false,
        }
    }

    pub fn refuse(&mut self, error: &Error) {
        self.session.failed(error);
        self.output.error(error);
    }

    /// Readies the output. Returns how many bytes of replies this turn may make.
    #[inline]
    pub fn begin_turn(&mut self) -> usize {
        self.output.bytes = self.channel.commons.buffer();
        self.turn_limit()
    }

    #[inline]
    pub fn turn_limit(&self) -> usize {
        if self.channel.is_tight() { SMALL_BYTES } else { TURN_BYTES }
    }

    /// About how much this turn has made.
    #[inline]
    pub fn turn_bytes(&self) -> usize {
        self.room_bytes.max(self.output.bytes.len() + self.deferred.bytes())
    }

    /// Waits for room for a reply of `count` IDs. Call it before they are drawn.
    pub async fn make_room(&mut self, target: Target, count: u32) -> Result<()> {
        let bytes = self.session.reply_bytes(target, count);
        if bytes > SMALL_BYTES {
            let room = self.channel.room_for(bytes, self.session.limits().stall_timeout).await;
            // The commands behind this one would each wait as long.
            self.ended |= room.is_err();
            self.rooms.push(room?);
            self.room_bytes += bytes;
        }
        Ok(())
    }

    /// Sends this turn's replies, and waits only while the client has more than its limit unread. Up to there
    /// commands are answered on, because many clients write a whole pipeline before they read anything.
    #[inline]
    pub async fn end_turn(&mut self) -> Result<(), Closed> {
        self.channel.send(std::mem::take(&mut self.output.bytes));
        self.rooms.clear();
        self.room_bytes = 0;
        self.channel.keep(self.transaction.as_ref().map_or(0, |transaction| transaction.frames.capacity()));
        self.channel.drain_to(self.session.limits().output_bytes).await
    }

    /// As [`end_turn`](Self::end_turn), with more to answer once the thread's other connections have had a turn.
    pub async fn give_way(&mut self) -> Result<(), Closed> {
        let cost = self.turn_bytes().clamp(LEAST_TURN_BYTES, TURN_BYTES);
        self.end_turn().await?;
        self.channel.enter(Phase::Working);
        self.channel.commons.take_turn(cost).await;
        Ok(())
    }
}
