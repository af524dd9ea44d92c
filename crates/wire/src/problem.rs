use serde::{Deserialize, Serialize};

/// An error, as an RFC 9457 problem document. A reader needs only `code` and `detail`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    /// What [`ErrorKind::code`](fahao_core::ErrorKind::code) gives, or a newer server's code.
    pub code: String,
    /// The cause and the cure.
    pub detail: String,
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
