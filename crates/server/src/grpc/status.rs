//! How a call ends.

use fahao_core::{Error, ErrorKind};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// Why a call failed.
pub(super) enum Status {
    Failed(Error),
    Unimplemented(Error),
    /// The client cancelled, or the connection broke.
    Gone,
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<h2::Error> for Status {
    fn from(_: h2::Error) -> Self {
        Self::Gone
    }
}

impl From<prost::DecodeError> for Status {
    fn from(error: prost::DecodeError) -> Self {
        Error::invalid(format!("{error}: check the client's copy of the .proto file")).into()
    }
}

impl Status {
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) | Self::Unimplemented(error) => Some(error),
            Self::Gone => None,
        }
    }

    /// Adds the trailers that tell of `outcome`.
    #[inline]
    pub fn write(outcome: &Result<(), Self>, trailers: &mut HeaderMap) {
        match outcome {
            Ok(()) => drop(trailers.insert(STATUS, const { HeaderValue::from_static("0") })),
            Err(status) => status.write_failure(trailers),
        }
    }

    #[cold]
    fn write_failure(&self, trailers: &mut HeaderMap) {
        trailers.insert(STATUS, self.number().into());
        let Some(error) = self.error() else { return };
        trailers.insert("fahao-code", HeaderValue::from_static(error.kind().code()));
        if let Ok(message) = utf8_percent_encode(error.detail(), ESCAPED).to_string().try_into() {
            trailers.insert("grpc-message", message);
        }
    }

    fn number(&self) -> u16 {
        match self {
            Self::Gone => 1,
            Self::Unimplemented(_) => 12,
            Self::Failed(error) => match error.kind() {
                ErrorKind::InvalidRequest => 3,
                ErrorKind::NotFound => 5,
                ErrorKind::Forbidden => 7,
                ErrorKind::TooLarge | ErrorKind::RateLimited => 8,
                ErrorKind::Conflict | ErrorKind::IdempotencyMismatch => 9,
                ErrorKind::Exhausted => 11,
                ErrorKind::Unauthenticated => 16,
                _ => 14,
            },
        }
    }
}
