//! The text of the scripts that this node was given. Clients send one again when it has been dropped.

use std::sync::Arc;

use fahao_core::Result;

use super::session::Session;
use crate::config::Scope;

const MAX_KEPT_SCRIPTS: usize = 1024;

impl Session {
    /// The text of a script, which is kept if it is `given`.
    pub fn script(&mut self, digest: &[u8; 40], given: Option<&[u8]>) -> Result<Option<Arc<[u8]>>> {
        self.authorize(&[Scope::Issue], None)?;
        let scripts = &mut *self.service.scripts.lock();
        if let Some(text) = given.filter(|_| !scripts.contains_key(digest)) {
            if scripts.len() == MAX_KEPT_SCRIPTS {
                scripts.clear();
            }
            scripts.insert(*digest, text.into());
        }
        Ok(scripts.get(digest).cloned())
    }

    pub fn forget_scripts(&mut self) -> Result<()> {
        self.authorize(&[Scope::Admin], Some("*"))?;
        self.service.scripts.lock().clear();
        Ok(())
    }
}
