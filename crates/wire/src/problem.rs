use fahao_core::Reason;
use serde::{Deserialize, Serialize};

/// An error, as an RFC 9457 problem document. A reader needs only `code` and `detail`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    /// What [`ErrorKind::code`](fahao_core::ErrorKind::code) gives, or a newer server's code.
    pub code: String,
    /// The cause and the cure as `detail`, beside what a page needs to say them in another language.
    #[serde(flatten)]
    pub reason: Reason,
    /// The HTTP status.
    #[serde(default)]
    pub status: u16,
    /// The status in words.
    #[serde(default)]
    pub title: String,
    /// Always `about:blank`.
    #[serde(default, rename = "type")]
    pub type_uri: String,
}
