use std::io;
use std::path::Path;

use fahao_store::StoreError;
use rusqlite::ErrorCode;

pub enum Failure {
    Sqlite(rusqlite::Error),
    Io(io::Error),
    Replaced,
    Foreign,
    NewerSchema(i32),
    NoWal,
    ReadOnly,
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Failure {
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }

    pub fn explain(self, path: &Path) -> StoreError {
        const RESTORE: &str = "restore it from a backup, then run `fahao recover`";
        const RIGHTS: &str = "let this user write the file and its folder";
        const FULL: &str = "cannot grow: the disk is full; free some space";
        let transient = |text: &str| StoreError::transient(format!("SQLite store {} {text}", path.display()));
        let permanent = |text: &str| StoreError::permanent(format!("SQLite store {} {text}", path.display()));
        match self {
            Self::Replaced => transient("was deleted, moved or replaced while in use"),
            Self::Foreign => permanent("belongs to another application: give fahao a file of its own"),
            Self::NewerSchema(version) => {
                permanent(&format!("has the newer schema {version}: upgrade fahao"))
            }
            Self::NoWal => {
                permanent("cannot keep a write-ahead log: move it, with its data, to a local disk")
            }
            Self::ReadOnly => permanent(&format!("is read-only: {RIGHTS}")),
            Self::Io(error) if error.kind() == io::ErrorKind::StorageFull => transient(FULL),
            Self::Io(error) => permanent(&format!("cannot be opened ({error}): {RIGHTS}")),
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                    permanent(&format!("is damaged or not a database ({error}): {RESTORE}"))
                }
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                    permanent(&format!("cannot be written ({error}): {RIGHTS}"))
                }
                Some(ErrorCode::DiskFull) => transient(FULL),
                Some(ErrorCode::DatabaseBusy) => transient("is locked by another process: end or resume it"),
                Some(ErrorCode::SystemIoFailure) => {
                    transient(&format!("failed ({error}): check the disk and its free space"))
                }
                Some(_) => transient(&format!("failed: {error}")),
            },
        }
    }
}
