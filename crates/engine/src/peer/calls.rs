//! What one node asks of another over a [channel](super::channel), and what it is told.

use fahao_core::{Error, ErrorKind, Reason, Result};
use serde::{Deserialize, Serialize};

use crate::protocol::Run;
use crate::protocol::batch::{Answer, Command};

/// The most keys or commands in one call.
pub(crate) const MAX_PARTS: usize = 4096;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    /// Asks whether the node could be an owner.
    Greet,
    /// Asks for so many numbers of each key, from the holder of `lease`. Only a keyed sequence's keys are not empty.
    Draw { generator: String, lease: String, asks: Vec<(KeyText, u64)> },
    /// Asks the node to see to it that a section of a keyed sequence has an owner.
    Invite { generator: String, section: u32 },
    /// Asks a dense sequence's owner to commit these, if it holds the same version of the definition.
    Commit { generator: String, version: String, commands: Vec<Command> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    Done,
    Runs(Vec<Result<Run, Refusal>>),
    Answers(Vec<Result<Answer, Refusal>>),
    /// Nothing was done.
    Refused(Refusal),
}

/// An error, as it crosses the link. An older node sends and reads only `code` and `detail`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Refusal {
    code: String,
    #[serde(flatten)]
    reason: Reason,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { code: error.kind().code().into(), reason: error.reason().clone() }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { code, reason }: Refusal) -> Self {
        Self::because(ErrorKind::from_code(&code).unwrap_or(ErrorKind::Unavailable), reason)
    }
}

/// A key of any bytes as a JSON string, with one character for each byte.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeyText(String);

impl KeyText {
    pub(crate) fn new(key: &[u8]) -> Self {
        Self(key.iter().copied().map(char::from).collect())
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        if self.0.is_ascii() { self.0.into_bytes() } else { self.0.chars().map(|it| it as u8).collect() }
    }
}
