//! The blocking work on one open file.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use fahao_store::{Key, Op, Outcome, Page, Record, Token};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{Failure, machine};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"faha");
const SCHEMA_VERSION: i32 = 1;
const PAGE_RECORDS: usize = 512;
const LOCK_WAIT: Duration = Duration::from_secs(3);
const LOCK_POLL: Duration = Duration::from_micros(500);

/// Small pages, because a commit logs each page that it touches whole. The cache is in KiB.
const SETTINGS: &str = "PRAGMA page_size = 1024; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA cache_size = -1024; PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 16777216";

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS fahao_records (
    folder TEXT NOT NULL, name BLOB NOT NULL, token BLOB NOT NULL, writes INTEGER NOT NULL,
    value BLOB NOT NULL, PRIMARY KEY (folder, name)) WITHOUT ROWID";

pub struct Database {
    connection: Connection,
    /// The database and its log, each with the identity that it had when opened.
    files: [(PathBuf, FileId); 2],
    /// The ID of the machine whose system disk holds the file.
    machine: Option<String>,
}

/// Leaves out the device number, which can change at a reboot.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId {
    inode: u64,
    born_ns: u128,
}

impl From<Metadata> for FileId {
    fn from(metadata: Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { inode, born_ns: born.unwrap_or_default().as_nanos() }
    }
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        // SQLite does not wait for its lock when two processes switch a new file to WAL at once.
        let began = Instant::now();
        loop {
            match Self::try_open(path) {
                Err(failure) if failure.is_busy() && began.elapsed() < LOCK_WAIT => sleep(10 * LOCK_POLL),
                result => return result,
            }
        }
    }

    fn try_open(path: &Path) -> Result<Self, Failure> {
        if let Some(folder) = path.parent() {
            create_folders(folder)?;
        }
        let mut connection = Connection::open(path)?;
        let id = FileId::from(fs::metadata(path)?);
        if connection.is_readonly("main")? {
            return Err(Failure::ReadOnly);
        }
        // SQLite's own handler backs off to 100 ms, and so starves behind a busy writer.
        connection.busy_handler(Some(|tries: i32| {
            sleep(LOCK_POLL);
            LOCK_POLL * tries.unsigned_abs() < LOCK_WAIT
        }))?;
        connection.execute_batch(SETTINGS)?;
        let has_schema = has_schema(&connection)?;
        if connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0))? != "wal" {
            return Err(Failure::NoWal);
        }
        if !has_schema {
            connection.execute_batch(&format!(
                "BEGIN IMMEDIATE; {SCHEMA}; PRAGMA application_id = {APPLICATION_ID};
                 PRAGMA user_version = {SCHEMA_VERSION}; COMMIT"
            ))?;
        }
        // The log exists only once the file has been read in WAL mode.
        connection.query_row("PRAGMA user_version", [], |_| Ok(()))?;
        let mut log = fs::canonicalize(path)?.into_os_string();
        log.push("-wal");
        let log_id = fs::metadata(&log)?.into();
        let files = [(path.to_owned(), id), (log.into(), log_id)];
        Ok(Self { connection, files, machine: machine::id(Path::new("/"), path) })
    }

    /// The identity that the database's file had when it was opened.
    pub fn file_id(&self) -> FileId {
        self.files[0].1
    }

    pub fn check_in_place(&self) -> Result<(), Failure> {
        let in_place = |(path, id): &(PathBuf, FileId)| fs::metadata(path).is_ok_and(|now| *id == now.into());
        if self.files.iter().all(in_place) { Ok(()) } else { Err(Failure::Replaced) }
    }

    pub fn place(&self) -> Result<String, Failure> {
        let (path, FileId { inode, born_ns }) = &self.files[0];
        let place = format!("{} (inode {inode}, born {born_ns})", fs::canonicalize(path)?.display());
        let Some(machine) = &self.machine else { return Ok(place) };
        Ok(machine::qualify(&self.connection, place, machine)?)
    }

    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> rusqlite::Result<usize> {
        self.connection.prepare_cached(sql)?.execute(values)
    }

    pub fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, Failure> {
        // One transaction takes the file's read lock once, not once for each key.
        self.execute("BEGIN", [])?;
        let mut select = (self.connection).prepare_cached(
            "SELECT token, writes, value FROM fahao_records WHERE folder = ?1 AND name = ?2",
        )?;
        let records =
            keys.iter().map(|key| select.query_row(params![key.namespace, key.name], record).optional());
        let records = records.collect::<Result<_, _>>()?;
        self.execute("COMMIT", [])?;
        Ok(records)
    }

    pub fn scan(&self, from: &Key) -> Result<Page, Failure> {
        let mut select = self.connection.prepare_cached(
            "SELECT token, writes, value, name FROM fahao_records WHERE folder = ?1 AND name >= ?2 ORDER BY name",
        )?;
        let rows =
            select.query_map(params![from.namespace, from.name], |row| Ok((row.get(3)?, record(row)?)))?;
        let mut records: Vec<_> = rows.take(PAGE_RECORDS + 1).collect::<Result<_, _>>()?;
        let next = if records.len() > PAGE_RECORDS { records.pop().map(|(name, _)| name) } else { None };
        Ok(Page { records, next })
    }

    pub fn commit(&self, ops: &[Op]) -> Result<Outcome, Failure> {
        self.execute("BEGIN IMMEDIATE", [])?;
        for op in ops {
            if !self.apply(op)? {
                self.execute("ROLLBACK", [])?;
                return Ok(Outcome::Conflict);
            }
        }
        self.execute("COMMIT", [])?;
        Ok(Outcome::Committed)
    }

    /// Whether the condition held.
    fn apply(&self, op: &Op) -> rusqlite::Result<bool> {
        let Key { namespace, name } = op.key();
        let bytes = |token: &Token| token.0.to_be_bytes();
        let changed = match op {
            Op::Create(_, new) => self.execute(
                "INSERT INTO fahao_records VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
                params![namespace, name, bytes(&new.token), new.writes as i64, new.value],
            )?,
            Op::Replace(_, old, new) => self.execute(
                "UPDATE fahao_records SET token = ?4, writes = ?5, value = ?6
                 WHERE folder = ?1 AND name = ?2 AND token = ?3",
                params![namespace, name, bytes(old), bytes(&new.token), new.writes as i64, new.value],
            )?,
            Op::Delete(_, old) => self.execute(
                "DELETE FROM fahao_records WHERE folder = ?1 AND name = ?2 AND token = ?3",
                params![namespace, name, bytes(old)],
            )?,
            Op::Check(_, old) => {
                let sql = "SELECT 1 FROM fahao_records WHERE folder = ?1 AND name = ?2 AND token = ?3";
                return self.connection.prepare_cached(sql)?.exists(params![namespace, name, bytes(old)]);
            }
        };
        Ok(changed == 1)
    }
}

fn record(row: &Row) -> rusqlite::Result<Record> {
    let token = Token(u128::from_be_bytes(row.get(0)?));
    Ok(Record { token, writes: row.get::<_, i64>(1)? as u64, value: row.get(2)? })
}

fn has_schema(connection: &Connection) -> Result<bool, Failure> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema WHERE name = 'fahao_records')
               FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))? {
        (APPLICATION_ID, version, _) if version > SCHEMA_VERSION => Err(Failure::NewerSchema(version)),
        (APPLICATION_ID, _, has_table) => Ok(has_table),
        (0, 0, _) => Ok(false),
        _ => Err(Failure::Foreign),
    }
}

/// SQLite syncs the file's own folder, but a power cut could still lose a new folder above it.
fn create_folders(folder: &Path) -> std::io::Result<()> {
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(folder)?;
    for parent in folder.ancestors().skip(1).take(missing) {
        // Some systems cannot open or sync a folder.
        let _ = fs::File::open(parent).and_then(|parent| parent.sync_all());
    }
    Ok(())
}

#[test]
fn a_full_file_says_so_and_keeps_no_part_of_the_commit() {
    use fahao_store::conformance::record;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fahao.db");
    let Ok(database) = Database::open(&path) else { panic!("cannot open") };
    database.connection.pragma_update(None, "max_page_count", 8).unwrap();
    let ops =
        [Op::Create(Key::new("f", "a"), record("")), Op::Create(Key::new("f", "b"), record([0; 65536]))];
    let error = database.commit(&ops).unwrap_err().explain(&path);
    assert!(!error.is_permanent() && error.to_string().contains("disk is full"), "{error}");
    drop(database);
    let page = Database::open(&path).and_then(|database| database.scan(&Key::new("f", "")));
    assert!(page.is_ok_and(|page| page.records.is_empty()));
}

#[test]
fn the_place_changes_on_a_clone_that_has_another_machine_id() {
    let folder = tempfile::tempdir().unwrap();
    let place = |machine: Option<&str>| {
        let Ok(database) = Database::open(&folder.path().join("fahao.db")) else { panic!("cannot open") };
        Database { machine: machine.map(str::to_owned), ..database }.place().ok().unwrap()
    };
    // With no machine, this is the place that the first release stored.
    let original = place(None);
    assert_eq!(place(Some("first")), original);
    let clone = place(Some("second"));
    assert!(clone != original && place(Some("third")) != clone);
    assert_eq!(
        [place(Some("first")), place(None), place(Some("second"))],
        [original.clone(), original, clone]
    );
}
