//! Which servers stand behind a URL, and what they are called.

use std::fmt;

use fahao_store::{StoreError, async_trait};

use super::{Address, Endpoint};

/// One server, under the name that every node knows it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub name: String,
    pub endpoint: Endpoint,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}

/// The URL's own list, or a service that keeps one.
#[async_trait]
pub(crate) trait Directory: Send + Sync {
    /// Every server, as last heard.
    fn members(&self) -> Vec<Member>;

    /// Brings [`members`](Self::members) up to date, and names the primary if it is the directory's to name.
    async fn look_up(&self) -> Result<Option<Member>, StoreError>;
}

/// The servers that a URL lists, named by their places from "1".
pub(crate) struct Listed(Vec<Member>);

impl Listed {
    pub fn new(address: &Address) -> Self {
        let member = |(place, endpoint): (usize, _)| Member { name: place.to_string(), endpoint };
        Self((1..).zip(address.endpoints.iter().cloned()).map(member).collect())
    }
}

#[async_trait]
impl Directory for Listed {
    fn members(&self) -> Vec<Member> {
        self.0.clone()
    }

    async fn look_up(&self) -> Result<Option<Member>, StoreError> {
        Ok(None)
    }
}
