use fahao_core::Result;
use hyper::Method;

use super::headers::Headers;
use super::query::Query;
use crate::channel::{Channel, Room};
use crate::service::{Session, Target};

/// A request, as a route's handler sees it.
pub(super) struct Call<'a> {
    pub channel: &'a Channel,
    pub session: &'a mut Session,
    pub method: &'a Method,
    pub query: Query<'a>,
    pub headers: Headers<'a>,
    pub body: Vec<u8>,
    pub room: Room,
}

impl Call<'_> {
    /// Waits for room for a reply of `count` IDs. Call it before they are drawn.
    #[inline]
    pub async fn make_room(&mut self, target: Target, count: u32) -> Result<()> {
        let (bytes, patience) =
            (self.session.reply_bytes(target, count), self.session.limits().stall_timeout);
        // After a refusal the connection ends, since the requests behind this one would each wait as long.
        self.room =
            self.channel.room_for(bytes, patience).await.inspect_err(|_| self.channel.ask_to_leave())?;
        Ok(())
    }
}
