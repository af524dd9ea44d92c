//! TLS between a socket and its channel: bytes in and bytes out, so that both drivers have it.

use std::io::{self, BufRead, Write};
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};

use crate::channel::Channel;

pub(super) struct Cipher {
    tls: ServerConnection,
    /// What has come since the last whole record, at most. rustls holds it.
    pub undeciphered: usize,
    /// The length and capacity of the channel's output that is being sent.
    sealed: (usize, usize),
}

impl Cipher {
    pub fn new(config: Arc<ServerConfig>) -> Result<Box<Self>, rustls::Error> {
        let mut tls = ServerConnection::new(config)?;
        // The channel has the limits.
        tls.set_buffer_limit(None);
        Ok(Box::new(Self { tls, undeciphered: 0, sealed: (0, 0) }))
    }

    pub fn is_handshaking(&self) -> bool {
        self.tls.is_handshaking()
    }

    /// Feeds `channel` with what `bytes` complete.
    pub fn open(&mut self, mut bytes: &[u8], channel: &Channel) -> io::Result<()> {
        while !bytes.is_empty() && !channel.has_input_ended() {
            let len = self.tls.read_tls(&mut bytes)?;
            self.undeciphered += len;
            let state = self.tls.process_new_packets().map_err(io::Error::other)?;
            let mut reader = self.tls.reader();
            while let Ok(plain @ [_, ..]) = reader.fill_buf() {
                let plain_len = plain.len();
                channel.feed(plain);
                reader.consume(plain_len);
                self.undeciphered = len.saturating_sub(plain_len);
            }
            if state.peer_has_closed() || len == 0 {
                channel.end_input();
            }
        }
        Ok(())
    }

    /// The next bytes for the socket: TLS's own, and the channel's next output.
    pub fn seal(&mut self, channel: &Channel) -> Option<Vec<u8>> {
        if let Some(plain) = channel.next_output() {
            // With no limit on its buffer, rustls takes it all.
            _ = self.tls.writer().write_all(&plain);
            self.sealed = (plain.len(), plain.capacity());
            channel.commons.recycle(plain);
        }
        if !self.tls.wants_write() {
            self.sent(channel);
            return None;
        }
        let mut bytes = channel.commons.buffer();
        // A record of 16 KiB grows by under 32 bytes.
        bytes.reserve_exact(self.sealed.0 + self.sealed.0 / 512 + 32);
        while self.tls.wants_write() && self.tls.write_tls(&mut bytes).is_ok() {}
        Some(bytes)
    }

    /// Says that what was last sealed has left. Returns true if the protocol was waiting for that.
    pub fn sent(&mut self, channel: &Channel) -> bool {
        let (len, capacity) = std::mem::take(&mut self.sealed);
        channel.sent(len, capacity)
    }

    pub fn has_output(&self) -> bool {
        self.tls.wants_write()
    }

    /// Queues the notice that nothing more will be sent.
    pub fn end_output(&mut self) {
        self.tls.send_close_notify();
    }
}
