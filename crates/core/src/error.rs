use std::fmt;
use std::sync::Arc;

/// The result of any fahao call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms that every protocol shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or definition is malformed. Nothing was spent.
    InvalidRequest,
    /// No valid token was given.
    Unauthenticated,
    /// The token does not allow this.
    Forbidden,
    /// There is no such generator or route.
    NotFound,
    /// The request clashes with what is stored.
    Conflict,
    /// The generator has no numbers left.
    Exhausted,
    /// The request is over a stated limit.
    TooLarge,
    /// An idempotency key came back with a different request.
    IdempotencyMismatch,
    /// The token is over its rate.
    RateLimited,
    /// This node cannot serve the call. Retrying is safe, and numbers may have been spent.
    Unavailable,
}

impl ErrorKind {
    /// Every kind.
    #[doc(hidden)]
    pub const ALL: &'static [Self] = &[
        Self::InvalidRequest,
        Self::Unauthenticated,
        Self::Forbidden,
        Self::NotFound,
        Self::Conflict,
        Self::Exhausted,
        Self::TooLarge,
        Self::IdempotencyMismatch,
        Self::RateLimited,
        Self::Unavailable,
    ];

    /// The stable name that stands for this kind on the wire.
    pub fn code(self) -> &'static str {
        match self {
            Self::InvalidRequest => "invalid_request",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::Exhausted => "exhausted",
            Self::TooLarge => "too_large",
            Self::IdempotencyMismatch => "idempotency_mismatch",
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
        }
    }

    /// The kind that [`code`](Self::code) names.
    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.code() == code)
    }
}

/// A failure, with a message that names the cause and the cure. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Arc<Inner>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Inner {
    kind: ErrorKind,
    detail: String,
    is_permanent: bool,
    source: Option<Error>,
}

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self(Arc::new(Inner { kind, detail: detail.into(), is_permanent: false, source: None }))
    }

    /// An [`ErrorKind::InvalidRequest`].
    #[doc(hidden)]
    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidRequest, detail)
    }

    /// An [`ErrorKind::Conflict`].
    #[doc(hidden)]
    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, detail)
    }

    /// An [`ErrorKind::Exhausted`].
    #[doc(hidden)]
    pub fn exhausted(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::Exhausted, detail)
    }

    /// An [`ErrorKind::Unavailable`].
    #[doc(hidden)]
    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, detail)
    }

    /// The same error, for a cause that waiting cannot cure.
    #[doc(hidden)]
    #[must_use]
    pub fn permanent(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_permanent = true;
        self
    }

    /// The same error, with the messages of `cause` and its own causes as the chain of sources.
    #[doc(hidden)]
    #[must_use]
    pub fn caused_by(mut self, cause: &dyn std::error::Error) -> Self {
        let source = Self::new(self.kind(), cause.to_string());
        Arc::make_mut(&mut self.0).source = Some(match cause.source() {
            Some(deeper) => source.caused_by(deeper),
            None => source,
        });
        self
    }

    /// The same error, with `subject` before its message.
    #[doc(hidden)]
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        Arc::make_mut(&mut self.0).detail = format!("{subject}: {self}");
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause and the cure, in words.
    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    /// Whether the same call may succeed later with nobody's help. It cannot after a refused login to the store,
    /// or on a closed engine, though the kind is then [`ErrorKind::Unavailable`] since another node may serve.
    pub fn is_retryable(&self) -> bool {
        !self.0.is_permanent && matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::RateLimited)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.detail())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| source as _)
    }
}
