//! Rereads tokens and certificates when their files change.
//!
//! It polls, because that also sees a swapped symbolic link, which is how Kubernetes updates a secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fahao_server::{Config, Server};

use super::Settings;

pub const POLL: Duration = Duration::from_millis(500);

/// Where a path leads, when that file was written, and its length.
type Stamp = Option<(PathBuf, SystemTime, u64)>;
type Stamps = BTreeMap<PathBuf, Stamp>;

pub struct Watched<'a> {
    settings: &'a Settings,
    /// Each was taken before its file was read, so no change is missed.
    loaded: Stamps,
    polled: Stamps,
}

impl<'a> Watched<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, loaded: stamps(settings.config.clone()), polled: Stamps::new() }
    }

    /// Also watches the files that `config` names.
    pub fn follow(&mut self, config: &Config) {
        self.loaded.extend(stamps(config.reloadable_files()));
    }

    /// Whether a file has changed and then stood still for a poll, and so is not half written.
    pub fn has_changed(&mut self) -> bool {
        let earlier = std::mem::replace(&mut self.polled, stamps(self.loaded.keys().cloned()));
        self.polled != self.loaded && self.polled == earlier
    }

    pub fn reload(&mut self, server: &Server) {
        self.loaded = stamps(self.loaded.keys().cloned());
        if self.settings.config.as_ref().is_some_and(|path| path.exists() && !path.is_file()) {
            return tracing::warn!("not reloaded: the config came through a pipe, which reads only once");
        }
        let outcome = self.settings.load().and_then(|config| {
            self.follow(&config);
            server.reload(config)
        });
        if let Err(error) = outcome {
            tracing::error!("not reloaded, so the old tokens and certificates stay: {error}");
        }
    }
}

fn stamps(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
    paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect()
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some((path.canonicalize().ok()?, metadata.modified().ok()?, metadata.len()))
}
