use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fahao_store::conformance::{self, create, get, record};
use fahao_store::{Key, Op, Store};
use futures_util::future::join_all;
use tempfile::TempDir;

fn open(path: &Path) -> Arc<dyn Store> {
    fahao_drivers::open(&format!("sqlite://{}", path.display())).unwrap()
}

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fahao.db");
    (folder, path)
}

fn key(name: &str) -> Key {
    Key::new("f", name)
}

async fn place(path: &Path) -> String {
    open(path).probe().await.unwrap().place.unwrap()
}

#[tokio::test]
async fn conforms() {
    let (_folder, path) = scratch();
    conformance::run(&[open(&path), open(&path), open(&path)]).await;
}

#[tokio::test]
async fn many_start_at_once_in_a_missing_folder() {
    for _ in 0..10 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a b/c?d/fahao.db");
        join_all((0..8).map(async |i| create(&*open(&path), &key(&i.to_string()), "").await)).await;
        assert_eq!(open(&path).scan("f", None).await.unwrap().records.len(), 8);
    }
}

#[tokio::test]
async fn the_place_changes_only_with_a_copy_or_a_move() {
    let (_folder, path) = scratch();
    let other = path.with_extension("other");
    let first = place(&path).await;
    create(&*open(&path), &key("k"), "").await;
    assert_eq!(place(&path).await, first);
    fs::rename(&path, &other).unwrap();
    assert_ne!(place(&other).await, first);
    fs::copy(&other, &path).unwrap();
    assert_ne!(place(&path).await, first);
}

#[tokio::test]
async fn a_file_that_lost_its_name_acknowledges_nothing() {
    let harms: [fn(&Path); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::remove_file(path.with_extension("db-wal")).unwrap(),
        |path| fs::remove_dir_all(path.parent().unwrap()).unwrap(),
        |path| {
            fs::write(path.with_extension("new"), "").unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        },
    ];
    for harm in harms {
        let (_folder, path) = scratch();
        let store = open(&path);
        create(&*store, &key("before"), "").await;
        harm(&path);
        let error = store.commit(&[Op::Create(key("lost"), record(""))]).await.unwrap_err();
        assert!(error.to_string().contains("deleted, moved or replaced"), "{error}");
        let after = create(&*store, &key("after"), "").await;
        assert_eq!(get(&*open(&path), &key("after")).await, Some(after));
    }
}

#[tokio::test]
async fn an_unfit_file_is_refused_and_left_alone() {
    let (_folder, path) = scratch();
    create(&*open(&path), &key("k"), "").await;
    let good = fs::read(&path).unwrap();
    let with = |offset: usize, byte| {
        let mut bytes = good.clone();
        bytes[offset] = byte;
        bytes
    };
    // The header keeps the right to write at 18, the schema's version at 60, the application's mark at 68.
    for (bytes, cause) in [
        (vec![b'x'; 4096], "damaged"),
        (with(1024, 0xff), "damaged"),
        (with(18, 3), "let this user write"),
        (with(63, 2), "upgrade fahao"),
        (with(68, 0), "another application"),
    ] {
        fs::write(&path, &bytes).unwrap();
        let error = open(&path).commit(&[Op::Create(key("new"), record(""))]).await.unwrap_err();
        assert!(error.is_permanent() && error.to_string().contains(cause), "{error}");
        assert!(fs::read(&path).unwrap() == bytes);
    }
    for path in [&path.join("below-a-file.db"), path.parent().unwrap()] {
        let error = open(path).probe().await.unwrap_err();
        assert!(error.is_permanent() && error.to_string().contains("let this user write"), "{error}");
    }
    assert!(fahao_drivers::open("sqlite://").is_err() && fahao_drivers::open("sqlite://:memory:").is_err());
}
