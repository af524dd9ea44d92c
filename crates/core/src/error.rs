use std::fmt;
use std::sync::Arc;

use crate::Reason;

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

#[derive(Clone, Debug, Eq)]
struct Inner {
    kind: ErrorKind,
    reason: Reason,
    is_permanent: bool,
    source: Option<Error>,
}

/// The reason's code is left out, so that an error equals one that [`Error::new`] makes of its kind and words.
impl PartialEq for Inner {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.reason.detail, self.is_permanent, &self.source)
            == (other.kind, &other.reason.detail, other.is_permanent, &other.source)
    }
}

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self::because(kind, detail.into())
    }

    /// An error of the given kind, whose words may have a code.
    #[doc(hidden)]
    #[cold]
    pub fn because(kind: ErrorKind, reason: impl Into<Reason>) -> Self {
        Self(Arc::new(Inner { kind, reason: reason.into(), is_permanent: false, source: None }))
    }

    /// An [`ErrorKind::InvalidRequest`].
    #[doc(hidden)]
    pub fn invalid(reason: impl Into<Reason>) -> Self {
        Self::because(ErrorKind::InvalidRequest, reason)
    }

    /// An [`ErrorKind::Conflict`].
    #[doc(hidden)]
    pub fn conflict(reason: impl Into<Reason>) -> Self {
        Self::because(ErrorKind::Conflict, reason)
    }

    /// An [`ErrorKind::Exhausted`].
    #[doc(hidden)]
    pub fn exhausted(reason: impl Into<Reason>) -> Self {
        Self::because(ErrorKind::Exhausted, reason)
    }

    /// An [`ErrorKind::Unavailable`].
    #[doc(hidden)]
    pub fn unavailable(reason: impl Into<Reason>) -> Self {
        Self::because(ErrorKind::Unavailable, reason)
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
        Arc::make_mut(&mut self.0).reason.detail = format!("{subject}: {self}");
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause and the cure, in words.
    pub fn detail(&self) -> &str {
        &self.0.reason.detail
    }

    /// The same words, with their code and parameters.
    #[doc(hidden)]
    pub fn reason(&self) -> &Reason {
        &self.0.reason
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
