//! The checks of a config that need the rest of the server.

use fahao_core::{Error, Result};

use crate::config::{Config, check_generator};
use crate::net::Tls;
use crate::service::Access;

const MAX_THREADS: usize = 1024;

impl Config {
    /// Checks all that can be checked without binding a port or reaching the store.
    pub fn check(&self) -> Result<()> {
        if self.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            return Err(Error::invalid(format!("`threads` must be from 1 to {MAX_THREADS}")));
        }
        self.limits.check()?;
        self.compat.check()?;
        for (name, definition) in &self.generators {
            check_generator(name, definition)?;
        }
        self.advertised_host()?;
        Tls::load(self)?;
        let access = Access::load(self, None)?;
        let Some((_, exposed)) = self.listeners()?.into_iter().find(|(_, address)| !address.is_local())
        else {
            return Ok(());
        };
        if self.store.is_none() {
            return Err(Error::invalid(format!(
                "listening on {exposed} needs an explicit --store, because nodes that each keep a private store \
                 issue the same IDs. Name the store that all nodes share; for a lone node, --store {}",
                self.store_url()
            )));
        }
        if access.is_open() {
            return Err(Error::invalid(format!(
                "listening on {exposed} needs access control: set --admin-token or add a [tokens.NAME] table, \
                 or pass --allow-anonymous to let anyone issue"
            )));
        }
        Ok(())
    }
}
