use std::path::{Path, PathBuf};
use std::time::Duration;

use fahao_testkit::{Proxy, StoreServer};
use tempfile::TempDir;

/// One node's way to the store: a proxy, or for SQLite a symbolic link to its folder.
pub struct Link {
    pub url: String,
    way: Way,
}

enum Way {
    Network(Proxy),
    Disk { folder: TempDir, target: PathBuf },
}

impl Link {
    pub fn to(store: &StoreServer) -> Self {
        let url = store.url();
        let Some(file) = url.strip_prefix("sqlite://") else {
            let proxy = Proxy::start(store.port());
            return Self { url: store.url_via(&[proxy.port()]), way: Way::Network(proxy) };
        };
        let (folder, target) = (tempfile::tempdir().unwrap(), Path::new(file).parent().unwrap().into());
        let url = format!("sqlite://{}/mount/fahao.db", folder.path().display());
        let link = Self { url, way: Way::Disk { folder, target } };
        link.heal();
        link
    }

    /// Every call fails at once.
    pub fn cut(&self) {
        match &self.way {
            Way::Network(proxy) => proxy.cut(),
            // A link to itself: no folder can be found there, or made.
            Way::Disk { folder, .. } => point(folder.path(), Path::new("mount")),
        }
    }

    /// Calls go unanswered, and arrive late once the link is healed. On a disk, the same as `cut`.
    pub fn black_hole(&self) {
        match &self.way {
            Way::Network(proxy) => proxy.black_hole(),
            Way::Disk { .. } => self.cut(),
        }
    }

    pub fn heal(&self) {
        match &self.way {
            Way::Network(proxy) => proxy.heal(),
            Way::Disk { folder, target } => point(folder.path(), target),
        }
    }

    /// Slows each round trip on a network.
    pub fn delay(&self, delay: Duration) {
        if let Way::Network(proxy) = &self.way {
            proxy.delay(delay);
        }
    }

    /// Leads to another server from now on, as an address does after a failover.
    pub fn retarget(&self, server: &StoreServer) {
        let Way::Network(proxy) = &self.way else { panic!("SQLite has no failover") };
        proxy.retarget(server.port());
    }
}

fn point(folder: &Path, target: &Path) {
    std::os::unix::fs::symlink(target, folder.join("draft")).unwrap();
    std::fs::rename(folder.join("draft"), folder.join("mount")).unwrap();
}
