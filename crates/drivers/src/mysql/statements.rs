//! The SQL. A batch cannot carry parameters, so every key and value is a hexadecimal literal.

use fahao_store::{Key, Op, Record, Token};

use super::session::WRITABLE;

/// "Subquery returns more than 1 row": the one way to raise an error at will on both MySQL and MariaDB.
pub const CONDITION_FAILED: u16 = 1242;

/// A batch that fails stops with its locks held. The short `wait_timeout` frees them if the client then hangs.
const BEGIN: &str = "SET wait_timeout = 2; START TRANSACTION";
const COMMIT: &str = "COMMIT; SET wait_timeout = 600; SELECT 'committed'";
pub const ROLLBACK: &str = "ROLLBACK; SET wait_timeout = 600";

const COLUMNS: &str = "folder, name, token, writes, value";

pub fn create(table: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS `{table}` (folder VARBINARY(160) NOT NULL, name VARBINARY(512) NOT NULL,
         token BINARY(16) NOT NULL, writes BIGINT NOT NULL, value MEDIUMBLOB NOT NULL,
         PRIMARY KEY (folder, name)) ENGINE = InnoDB"
    )
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    let digits = bytes.as_ref().iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]);
    "x'".chars().chain(digits).chain(['\'']).collect()
}

fn is_key(key: &Key) -> String {
    format!("folder = {} AND name = {}", hex(&key.namespace), hex(&key.name))
}

fn row(key: &Key, Record { token, writes, value }: &Record) -> String {
    format!("({}, {}, x'{:032x}', {writes}, {})", hex(&key.namespace), hex(&key.name), token.0, hex(value))
}

/// Without the hint, a small table is scanned, and a locking scan locks every row.
fn matching(table: &str, conditions: &[String]) -> String {
    format!("FROM `{table}` FORCE INDEX (PRIMARY) WHERE {}", conditions.join(" OR "))
}

pub fn read(table: &str, keys: &[Key]) -> String {
    format!("SELECT {COLUMNS} {}", matching(table, &Vec::from_iter(keys.iter().map(is_key))))
}

pub fn scan(table: &str, from: &Key, limit: usize) -> String {
    let range = format!("folder = {} AND name >= {}", hex(&from.namespace), hex(&from.name));
    format!("SELECT {COLUMNS} {} ORDER BY name LIMIT {limit}", matching(table, &[range]))
}

/// A write that leaves nothing. No record has an empty namespace, and no other session this name.
pub fn flush(table: &str, session: u32) -> String {
    let key = Key::new("", session.to_be_bytes());
    let row = row(&key, &Record { token: Token(0), writes: 0, value: Vec::new() });
    let delete = format!("DELETE `{table}` {}", matching(table, &[is_key(&key)]));
    format!("{BEGIN}; INSERT INTO `{table}` ({COLUMNS}) VALUES {row}; {delete}; {COMMIT}")
}

/// Locks and counts the rows that bear their tokens, fails unless all do, then writes. The primary key is
/// the condition of a `Create`. Nothing rests on counts of affected rows, whose meaning varies.
pub fn commit(table: &str, ops: &[Op]) -> String {
    let mut ops: Vec<_> = ops.iter().collect();
    ops.sort_unstable_by_key(|op| op.key());
    let [mut checked, mut changed, mut created, mut replaced, mut deleted] = [const { Vec::new() }; 5];
    for op in ops {
        match op {
            Op::Create(key, new) => created.push(row(key, new)),
            Op::Replace(key, _, new) => replaced.push(row(key, new)),
            Op::Delete(key, _) => deleted.push(is_key(key)),
            Op::Check(..) => {}
        }
        if let Some(token) = op.expected() {
            let locked = if matches!(op, Op::Check(..)) { &mut checked } else { &mut changed };
            locked.push(format!("{} AND token = x'{:032x}'", is_key(op.key()), token.0));
        }
    }

    let (mut batch, mut holds) = (vec![BEGIN.to_owned()], WRITABLE.to_owned());
    for (count, rows, lock) in
        [("@checked", checked, "LOCK IN SHARE MODE"), ("@changed", changed, "FOR UPDATE")]
    {
        if !rows.is_empty() {
            batch.push(format!("SELECT COUNT(*) INTO {count} {} {lock}", matching(table, &rows)));
            holds += &format!(" AND {count} <=> {}", rows.len());
        }
    }
    batch.push(format!("SET @guard = (SELECT 1 UNION ALL SELECT 1 FROM DUAL WHERE NOT ({holds}))"));
    let overwrite =
        " ON DUPLICATE KEY UPDATE token = VALUES(token), writes = VALUES(writes), value = VALUES(value)";
    for (rows, ending) in [(created, ""), (replaced, overwrite)] {
        if !rows.is_empty() {
            batch.push(format!("INSERT INTO `{table}` ({COLUMNS}) VALUES {}{ending}", rows.join(", ")));
        }
    }
    if !deleted.is_empty() {
        batch.push(format!("DELETE `{table}` {}", matching(table, &deleted)));
    }
    batch.push(COMMIT.into());
    batch.join("; ")
}
