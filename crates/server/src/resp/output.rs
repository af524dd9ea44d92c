//! Replies, in RESP2 or RESP3.

use fahao_core::{Error, ErrorKind};
use fahao_engine::Ids;

/// Scratch space that has grown beyond this is freed after use.
const KEPT_BYTES: usize = 2 << 10;

/// Replies not yet sent.
#[derive(Default)]
pub(super) struct Output {
    pub bytes: Vec<u8>,
    pub resp3: bool,
    /// IDs as text, on their way to being framed.
    scratch: Vec<u8>,
}

impl Output {
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    fn line(&mut self, marker: u8, number: impl itoa::Integer) {
        self.bytes.push(marker);
        self.raw(itoa::Buffer::new().format(number).as_bytes());
        self.raw(b"\r\n");
    }

    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    pub fn integer(&mut self, number: impl itoa::Integer) {
        self.line(b':', number);
    }

    #[inline]
    pub fn bulk(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'$', text.as_ref().len());
        self.raw(text.as_ref());
        self.raw(b"\r\n");
    }

    pub fn null(&mut self) {
        self.raw(if self.resp3 { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn array(&mut self, len: usize) {
        self.line(b'*', len);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.resp3 { self.line(b'%', pairs) } else { self.array(2 * pairs) }
    }

    pub fn text_map(&mut self, pairs: &[(&str, impl AsRef<[u8]>)]) {
        self.map(pairs.len());
        for (name, value) in pairs {
            self.bulk(name);
            self.bulk(value);
        }
    }

    /// An integer reply for each ID.
    #[inline]
    pub fn integers(&mut self, ids: &Ids) {
        ids.write(&mut self.bytes, b":", b"\r\n");
    }

    /// A bulk string for each ID.
    pub fn bulks(&mut self, ids: &Ids) {
        let mut lines = std::mem::take(&mut self.scratch);
        ids.write(&mut lines, b"", b"\n");
        lines.split(|&byte| byte == b'\n').take(ids.len()).for_each(|id| self.bulk(id));
        if lines.capacity() <= KEPT_BYTES {
            lines.clear();
            self.scratch = lines;
        }
    }

    /// Clients know a refusal by its first word; fahao's own code follows.
    #[cold]
    pub fn error(&mut self, error: &Error) {
        let prefix = match error.kind() {
            ErrorKind::Unauthenticated => "NOAUTH",
            ErrorKind::Forbidden => "NOPERM",
            _ => "ERR",
        };
        self.error_as(prefix, error);
    }

    pub fn error_as(&mut self, prefix: &str, error: &Error) {
        let detail = error.detail().replace(char::is_control, " ");
        self.raw(format!("-{prefix} {}: {detail}\r\n", error.kind().code()).as_bytes());
    }
}

/// The reply to a connection that is not let in.
pub(crate) fn refusal(error: &Error) -> Vec<u8> {
    let mut output = Output::default();
    output.error(error);
    output.bytes
}
