//! Replies, in RESP2 or RESP3.

use fahao_core::{Error, ErrorKind};
use fahao_engine::Ids;

/// Scratch space that has grown beyond this is freed after use.
const KEPT_BYTES: usize = 2 << 10;

/// JavaScript's Redis clients misread integer replies from a little below 2^53.
const ROUNDED_FROM: u64 = 9_000_000_000_000_000;

/// How a client needs its replies.
#[derive(Clone, Copy, Default)]
pub(super) struct Dialect {
    pub resp3: bool,
    /// It reads integers as doubles.
    pub rounds: bool,
}

/// Replies not yet sent.
#[derive(Default)]
pub(super) struct Output {
    pub bytes: Vec<u8>,
    pub dialect: Dialect,
    /// IDs as text, on their way to being framed.
    scratch: Vec<u8>,
}

impl Output {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    /// An ID as an integer, or as text if the client would round it.
    #[inline]
    pub fn id(&mut self, id: u64) {
        match self.dialect.rounds && id >= ROUNDED_FROM {
            true => self.bulk(itoa::Buffer::new().format(id)),
            false => self.integer(id),
        }
    }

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

    #[inline]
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
        self.raw(if self.dialect.resp3 { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn array(&mut self, len: usize) {
        self.line(b'*', len);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.dialect.resp3 { self.line(b'%', pairs) } else { self.array(2 * pairs) }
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
        match self.dialect.rounds {
            true => ids.try_integers().into_iter().flatten().for_each(|id| self.id(id)),
            false => ids.write(&mut self.bytes, b":", b"\r\n"),
        }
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
