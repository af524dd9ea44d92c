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
    /// Safe to retry. Numbers may have been spent.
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
pub struct Error(Arc<(ErrorKind, String)>);

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self(Arc::new((kind, detail.into())))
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

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The cause and the cure, in words.
    pub fn detail(&self) -> &str {
        &self.0.1
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::RateLimited)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.detail())
    }
}

impl std::error::Error for Error {}
