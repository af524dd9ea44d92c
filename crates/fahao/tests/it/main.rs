//! The library as a program uses it: real threads, the real clock and SQLite.

mod allocations;
mod fixtures;
mod fork;
mod threads;

use fahao::Engine;
use tempfile::TempDir;

fn url(folder: &TempDir) -> String {
    format!("sqlite://{}", folder.path().join("ids.db").display())
}

fn open() -> (TempDir, Engine) {
    let folder = TempDir::new().unwrap();
    let engine = fahao::open(&url(&folder)).unwrap();
    (folder, engine)
}
