//! Tells a clone of a machine's system disk from the original. A file there keeps its path, inode and birth time.
//!
//! Only the machine ID says that a copy was made: it lives on that disk, outlasts reboots and renaming, and is made
//! anew for a clone by tools that prepare images. It says nothing of a separate volume or of a container's files,
//! which move between machines without being copied.

#[cfg(unix)]
use std::fs;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};

/// A table of its own, which versions that do not know it leave alone.
const SCHEMA: &str =
    "CREATE TABLE IF NOT EXISTS fahao_machines (place TEXT PRIMARY KEY, machine TEXT NOT NULL)";

/// The ID of the system installed at `root`, if it is no container and `file` is on the same file system as its ID.
#[cfg(unix)]
pub fn id(root: &Path, file: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let (source, device) = (root.join("etc/machine-id"), |path| fs::metadata(path).ok().map(|it| it.dev()));
    let is_container = [".dockerenv", "run/.containerenv"].iter().any(|sign| root.join(sign).exists());
    if is_container || device(&*source)? != device(file)? {
        return None;
    }
    let id = fs::read_to_string(&source).ok()?.trim().to_owned();
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

#[cfg(not(unix))]
pub fn id(_root: &Path, _file: &Path) -> Option<String> {
    None
}

/// `place` as it is on the first machine that had the file there, and with the machine's ID on any other.
pub fn qualify(connection: &Connection, place: String, machine: &str) -> rusqlite::Result<String> {
    let read = || {
        let mut select = connection.prepare_cached("SELECT machine FROM fahao_machines WHERE place = ?1")?;
        select.query_row([&place], |row| row.get::<_, String>(0)).optional()
    };
    // It takes the write lock only if the table is missing.
    connection.execute_batch(SCHEMA)?;
    if read()?.is_none() {
        connection.execute("INSERT OR IGNORE INTO fahao_machines VALUES (?1, ?2)", [&place, machine])?;
    }
    Ok(if read()?.as_deref() == Some(machine) { place } else { format!("{place} on machine {machine}") })
}

#[cfg(unix)]
#[test]
fn only_a_system_disk_with_a_whole_machine_id_has_one() {
    const ID: &str = "0123456789abcdef0123456789abcdef";
    let folder = tempfile::tempdir().unwrap();
    let (root, file) = (folder.path(), folder.path().join("fahao.db"));
    fs::create_dir(root.join("etc")).unwrap();
    fs::write(&file, "").unwrap();
    assert_eq!(id(root, &file), None);
    for (text, found) in [("", None), ("uninitialized", None), (ID, Some(ID))] {
        fs::write(root.join("etc/machine-id"), format!("{text}\n")).unwrap();
        assert_eq!(id(root, &file).as_deref(), found);
    }
    assert_eq!(id(root, Path::new("/dev/null")), None, "it is on another file system");
    fs::write(root.join(".dockerenv"), "").unwrap();
    assert_eq!(id(root, &file), None);
}
