//! The SQLite file of each released format, which every later version must open.
//!
//! A fixture is never edited. For a new format, add a name to `FORMATS` and run with `FAHAO_WRITE_FIXTURE=name`.

use std::fs;
use std::path::PathBuf;

use fahao::{Definition, Options, Order, Request};
use tempfile::TempDir;

const FORMATS: &[&str] = &["format-1"];

fn path(format: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", &format!("{format}.db")].iter().collect()
}

fn write(format: &str) {
    let (folder, engine) = crate::open();
    let dense = engine.ensure("dense", Definition::sequence().order(Order::Dense)).wait().unwrap();
    dense.strings(&Request::new(41).key(b"\xac\xed key")).unwrap();
    engine.ensure("trend", Definition::sequence()).wait().unwrap().strings(&Request::new(99)).unwrap();
    drop((dense, engine));
    // Closing the last connection folds the log into the file.
    while folder.path().join("ids.db-wal").exists() {
        std::thread::yield_now();
    }
    fs::copy(folder.path().join("ids.db"), path(format)).unwrap();
}

#[test]
fn a_copied_file_of_any_released_format_opens_after_a_recovery() {
    if let Ok(format) = std::env::var("FAHAO_WRITE_FIXTURE") {
        write(&format);
    }
    for format in FORMATS {
        let folder = TempDir::new().unwrap();
        let url = crate::url(&folder);
        fs::copy(path(format), folder.path().join("ids.db")).unwrap();
        assert!(fahao::open(&url).unwrap_err().detail().contains("copied or moved"));
        fahao::recover(&url, Options::new(), Some(1000)).unwrap();

        let engine = fahao::open(&url).unwrap();
        assert_eq!(engine.generator("trend").wait().unwrap().next_u64().unwrap(), 1100);
        let dense = engine.generator("dense").wait().unwrap();
        assert_eq!(dense.strings(&Request::new(1).key(b"\xac\xed key")).unwrap(), ["1042"]);
    }
}
