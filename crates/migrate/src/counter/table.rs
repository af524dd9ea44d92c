//! The segment tables of Leaf, tinyid, ecp-uid and CosId.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Error, MAX_ID, Result, System};
use fahao_engine::grants::Fence;
use mysql_async::consts::ColumnFlags;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Row};

use super::{Counter, FENCE, Stride, fenced_error, no_room_error};
use crate::connector::mysql::{TableName, sql_error};
use crate::connector::{Attempt, Connector, refuse};
use crate::names::shortened;
use crate::quoted;

const MAX_ROWS: usize = 100_000;

/// How one system keeps its counters.
struct Convention {
    table: &'static str,
    tag: &'static str,
    tag_chars: usize,
    value: &'static str,
    /// Added to the stored value, gives the lowest number that nobody has taken.
    to_next: u64,
    /// The step, the time of the last fetch, delta and remainder.
    details: &'static str,
    /// What else the owner sets at each fetch.
    also_sets: &'static str,
    fence: Fencing,
    /// Where a fenced row's record says who fenced it. No system needs this column in order to take the row back.
    owner: OwnerColumn,
}

enum OwnerColumn {
    Number(&'static str),
    /// The number is kept as seconds since [`OWNER_EPOCH`].
    Time(&'static str),
}

/// Thirty bits of seconds from here lie within what a `TIMESTAMP` holds.
const OWNER_EPOCH: &str = "TIMESTAMP '1990-01-01 00:00:00'";

impl OwnerColumn {
    /// The column, the expression that stores a parameter in it, and the one that reads it back.
    fn sql(&self) -> (&'static str, String, String) {
        match *self {
            Self::Number(column) => (column, "?".into(), column.into()),
            Self::Time(column) => (
                column,
                format!("{OWNER_EPOCH} + INTERVAL ? SECOND"),
                format!("TIMESTAMPDIFF(SECOND, {OWNER_EPOCH}, {column})"),
            ),
        }
    }
}

enum Fencing {
    /// For owners that add in SQL. The row stays, so nothing can create it afresh, and holds the column's
    /// highest value, so every add overflows. A copy keeps the old value.
    Fill,
    /// For owners that add in Java, where an overflow wraps. They create no rows, so the row is renamed.
    Rename,
}

const LEAF: Convention = Convention {
    table: "leaf_alloc",
    tag: "biz_tag",
    tag_chars: 128,
    value: "max_id",
    to_next: 0,
    details: "step, CAST(update_time AS CHAR), 1, 0",
    also_sets: "",
    fence: Fencing::Fill,
    owner: OwnerColumn::Number("step"),
};

const TINYID: Convention = Convention {
    table: "tiny_id_info",
    tag: "biz_type",
    tag_chars: 63,
    value: "max_id",
    to_next: 1,
    details: "step, CAST(update_time AS CHAR), delta, remainder",
    also_sets: ", version = version + 1, update_time = NOW()",
    fence: Fencing::Rename,
    owner: OwnerColumn::Number("version"),
};

const ECP_UID: Convention = Convention {
    table: "id_segment",
    tag: "biz_tag",
    tag_chars: 64,
    value: "max_id",
    to_next: 1,
    details: "step, CAST(current_update_time AS CHAR), 1, 0",
    also_sets: ", last_update_time = current_update_time, current_update_time = NOW()",
    fence: Fencing::Rename,
    owner: OwnerColumn::Time("last_update_time"),
};

const COSID: Convention = Convention {
    table: "cosid",
    tag: "name",
    tag_chars: 100,
    value: "last_max_id",
    to_next: 1,
    details: "NULL, CAST(FROM_UNIXTIME(last_fetch_time) AS CHAR), 1, 0",
    also_sets: ", last_fetch_time = UNIX_TIMESTAMP()",
    fence: Fencing::Fill,
    owner: OwnerColumn::Number("last_fetch_time"),
};

#[derive(Clone)]
pub(super) struct Table {
    pub connector: Arc<Connector<Conn>>,
    pub name: TableName,
    system: System,
    convention: &'static Convention,
    is_checked: Arc<AtomicBool>,
}

impl Table {
    pub fn new(connector: Arc<Connector<Conn>>, system: System, name: Option<&str>) -> Result<Self> {
        let convention = match system {
            System::Leaf => &LEAF,
            System::Tinyid => &TINYID,
            System::EcpUid => &ECP_UID,
            System::Cosid => &COSID,
            _ => return Err(Error::invalid(format!("a {system} source has no table"))),
        };
        let name = TableName::parse(name.unwrap_or(convention.table))?;
        Ok(Self { connector, name, system, convention, is_checked: Arc::default() })
    }

    /// The tag under which a fenced row's last value is kept.
    fn record_tag(&self, tag: &str) -> String {
        shortened(format!("{FENCE}{tag}"), self.convention.tag_chars)
    }

    fn select(&self, rest: &str) -> String {
        let Convention { tag, value, details, .. } = self.convention;
        format!("SELECT {tag}, {value}, {details} FROM {} {rest}", self.name)
    }

    /// One statement, so the owner never waits on a lock while fahao is slow or cut off.
    fn add(&self) -> String {
        let Convention { tag, value, also_sets, .. } = self.convention;
        let (delta, remainder) =
            if self.system == System::Tinyid { ("delta", "remainder") } else { ("1", "0") };
        format!(
            "UPDATE {} SET {value} = LAST_INSERT_ID({value} + ?){also_sets} \
             WHERE {tag} = ? AND {value} BETWEEN 0 AND ? \
             AND {delta} > 0 AND ? % {delta} = 0 AND ? % {delta} = {remainder}",
            self.name
        )
    }

    /// Takes the record's tag, the value to keep, the fence's owner, and the row's tag.
    fn keep_record(&self) -> String {
        let (Convention { tag, value, fence, owner, .. }, table) = (self.convention, &self.name);
        let (column, owner, _) = owner.sql();
        match fence {
            Fencing::Fill => format!(
                "INSERT INTO {table} ({tag}, {value}, {column}) SELECT ?, ?, {owner} FROM {table} WHERE {tag} = ?"
            ),
            Fencing::Rename => {
                format!("UPDATE {table} SET {tag} = ?, {value} = ?, {column} = {owner} WHERE {tag} = ?")
            }
        }
    }

    async fn owner_of(&self, conn: &mut Conn, record_tag: &str) -> Attempt<Option<u64>> {
        let Convention { tag, owner, .. } = self.convention;
        let select = format!("SELECT {} FROM {} WHERE {tag} = ?", owner.sql().2, self.name);
        let row: Option<Row> = conn.exec_first(select, (record_tag,)).await.map_err(sql_error)?;
        Ok(row.and_then(|row| row.get_opt(0)?.ok()))
    }

    fn counter(&self, row: Row) -> Attempt<Counter> {
        let Ok((tag, stored, step, updated, delta, remainder)) = FromRow::from_row_opt(row) else {
            return refuse(format!(
                "a row of {} lacks its tag or its value: correct it, with a value above every number issued",
                self.name
            ));
        };
        let next = i128::clamp(stored, -1, MAX_ID.into()) + i128::from(self.convention.to_next);
        let fenced = stored >= i128::from(MAX_ID) && matches!(self.convention.fence, Fencing::Fill);
        Ok(Counter { tag, next: next.max(0) as u64, stored, fenced, step, updated, delta, remainder })
    }

    async fn row(&self, conn: &mut Conn, tag: &str, lock: &str) -> Attempt<Option<Row>> {
        let select = self.select(&format!("WHERE {} = ? {lock}", self.convention.tag));
        let mut rows: Vec<Row> = conn.exec(select, (tag,)).await.map_err(sql_error)?;
        match rows.len() {
            0 | 1 => Ok(rows.pop()),
            _ => refuse(format!("{} has several rows for {}: keep the highest", self.name, quoted(tag))),
        }
    }

    async fn read(&self, conn: &mut Conn, tag: &str) -> Attempt<Option<Counter>> {
        self.row(conn, tag, "").await?.map(|row| self.counter(row)).transpose()
    }

    /// An owner that adds and then reads back relies on a row lock to keep fahao out in between.
    async fn require_transactions(&self, conn: &mut Conn) -> Attempt<()> {
        if self.is_checked.load(Relaxed) {
            return Ok(());
        }
        let select = "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine) \
            WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? AND transactions = 'NO'";
        let TableName { schema, name } = &self.name;
        let engine: Option<String> = conn.exec_first(select, (schema, name)).await.map_err(sql_error)?;
        if let Some(engine) = engine {
            let table = &self.name;
            return refuse(format!(
                "{table} is {engine}, which has no row locks: run ALTER TABLE {table} ENGINE = InnoDB"
            ));
        }
        self.is_checked.store(true, Relaxed);
        Ok(())
    }

    /// Why one of `tags` cannot be fenced in columns as narrow as this table's.
    async fn narrow_column(&self, conn: &mut Conn, tags: &[&str]) -> Attempt<Option<String>> {
        let select = "SELECT column_name, data_type, character_maximum_length FROM information_schema.columns \
            WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?";
        let (Convention { tag, value, fence, .. }, table) = (self.convention, &self.name);
        let columns: Vec<(String, String, Option<usize>)> =
            conn.exec(select, (&table.schema, &table.name)).await.map_err(sql_error)?;
        let needed = tags.iter().map(|tag| self.record_tag(tag).chars().count()).max().unwrap_or(0);
        Ok(columns.into_iter().find_map(|(column, kind, chars)| {
            // Outside strict mode a narrower integer is clamped where it should overflow, and its owner goes on.
            let is_small = ["tinyint", "smallint", "mediumint", "int"].contains(&kind.to_lowercase().as_str());
            let wider = match column.to_lowercase() {
                name if name == *value && is_small && matches!(fence, Fencing::Fill) => "BIGINT".into(),
                name if name == *tag && chars.is_some_and(|chars| chars < needed) => {
                    format!("VARCHAR({})", self.convention.tag_chars)
                }
                _ => return None,
            };
            Some(format!("{table} cannot be fenced, because its column {column} is too narrow: widen it to {wider} first"))
        }))
    }

    pub async fn fence_obstacle(&self, tags: &[&str]) -> Result<Option<String>> {
        let work = |mut conn: Conn| async move {
            let obstacle = self.narrow_column(&mut conn, tags).await?;
            Ok((conn, obstacle))
        };
        self.connector.call(work).await
    }

    fn missing(&self, tag: &str) -> Error {
        Error::conflict(format!(
            "{}: {} has no row for {}: correct the source's `key`, or restore the row above every number issued",
            self.connector.address,
            self.name,
            quoted(tag)
        ))
    }

    pub async fn check_rights(&self, fence: bool) -> Result<()> {
        let work = |mut conn: Conn| async move {
            self.require_transactions(&mut conn).await?;
            // Rights are checked when a statement is prepared.
            for statement in [self.add()].into_iter().chain(fence.then(|| self.keep_record())) {
                conn.prep(statement).await.map_err(sql_error)?;
            }
            Ok((conn, ()))
        };
        self.connector.call(work).await
    }

    pub async fn list(&self) -> Result<Vec<Counter>> {
        let work = |mut conn: Conn| async move {
            let select = self.select(&format!("LIMIT {}", MAX_ROWS + 1));
            let rows: Vec<Row> = conn.exec(select, ()).await.map_err(sql_error)?;
            if rows.len() > MAX_ROWS {
                return refuse(format!(
                    "{} has over {MAX_ROWS} rows: create the generators one by one",
                    self.name
                ));
            }
            Ok((conn, rows.into_iter().map(|row| self.counter(row)).collect::<Attempt<Vec<_>>>()?))
        };
        let (records, mut counters): (Vec<_>, Vec<_>) =
            self.connector.call(work).await?.into_iter().partition(|counter| counter.tag.starts_with(FENCE));
        let mut records: HashMap<_, _> =
            records.into_iter().map(|record| (record.tag.clone(), record)).collect();
        let fenced = |tag: &str, record| Counter { tag: tag.into(), fenced: true, ..record };
        for counter in &mut counters {
            if let Some(record) = records.remove(&self.record_tag(&counter.tag)).filter(|_| counter.fenced) {
                *counter = fenced(&counter.tag, record);
            }
        }
        // A record whose tag was cut short no longer says whose it is.
        records.retain(|tag, _| tag.chars().count() < self.convention.tag_chars);
        counters.extend(records.into_iter().map(|(tag, record)| fenced(&tag[FENCE.len()..], record)));
        Ok(counters)
    }

    pub async fn take(&self, tag: &str, span: u64, stride: Stride) -> Result<Range<u64>> {
        // The column's highest value is kept for the fence.
        let room = (MAX_ID - 1).checked_sub(span).ok_or_else(|| no_room_error(tag))?;
        let work = |mut conn: Conn| async move {
            self.require_transactions(&mut conn).await?;
            let values = (span, tag, room, stride.increment, stride.start);
            conn.exec_drop(self.add(), values).await.map_err(sql_error)?;
            let outcome = match (conn.affected_rows(), conn.last_insert_id()) {
                (1, Some(stored)) if stored >= span => Ok(stored + self.convention.to_next),
                _ => {
                    let row = self.read(&mut conn, tag).await?;
                    let has_record = self.read(&mut conn, &self.record_tag(tag)).await?.is_some();
                    Err(self.why_not_taken(tag, row, has_record, room, stride))
                }
            };
            Ok((conn, outcome))
        };
        self.connector.call(work).await?.map(|end| end - span..end)
    }

    fn why_not_taken(
        &self,
        tag: &str,
        row: Option<Counter>,
        has_record: bool,
        room: u64,
        stride: Stride,
    ) -> Error {
        match row {
            None | Some(Counter { fenced: true, .. }) if has_record => fenced_error(tag),
            None => self.missing(tag),
            Some(row) if row.stored > i128::from(room) => no_room_error(tag),
            Some(row) if row.stored < 0 => Error::conflict(format!(
                "the source counter {} is negative: raise it above every number issued",
                quoted(tag)
            )),
            Some(row) => row.admit(stride).err().unwrap_or_else(|| {
                Error::unavailable(format!(
                    "{} did not report the counter's new value: if this lasts, connect without a proxy",
                    self.connector.address
                ))
            }),
        }
    }

    pub async fn fence(&self, tag: &str, stride: Stride, owner: u64) -> Result<Fence> {
        let work = |mut conn: Conn| async move {
            self.require_transactions(&mut conn).await?;
            if let Some(obstacle) = self.narrow_column(&mut conn, &[tag]).await? {
                return refuse(obstacle);
            }
            conn.query_drop("BEGIN").await.map_err(sql_error)?;
            let fence = self.fence_row(&mut conn, tag, stride, owner).await?;
            conn.query_drop("COMMIT").await.map_err(sql_error)?;
            Ok((conn, fence))
        };
        self.connector.call(work).await?.ok_or_else(|| self.missing(tag))
    }

    async fn fence_row(
        &self,
        conn: &mut Conn,
        tag: &str,
        stride: Stride,
        owner: u64,
    ) -> Attempt<Option<Fence>> {
        let (Convention { tag: tag_column, value, fence, .. }, table) = (self.convention, &self.name);
        let row = self.row(conn, tag, "FOR UPDATE").await?;
        let is_unsigned =
            row.as_ref().is_some_and(|row| row.columns_ref()[1].flags().contains(ColumnFlags::UNSIGNED_FLAG));
        // The transaction's snapshot is taken here, after any other fence of this row has committed.
        let record_tag = self.record_tag(tag);
        let record = self.read(conn, &record_tag).await?;
        let live = match row.map(|row| self.counter(row)).transpose()? {
            Some(live) if !live.fenced => live,
            Some(_) if record.is_none() => {
                return refuse(format!(
                    "{} is fenced, and the row {} that held its last value is gone: restore that row, with a \
                     value above every number issued",
                    quoted(tag),
                    quoted(record_tag)
                ));
            }
            _ => {
                let owner = self.owner_of(conn, &record_tag).await?;
                return Ok(record.map(|record| Fence { next: record.next, owner }));
            }
        };
        live.admit(stride).or_else(|error| refuse(error.detail()))?;
        // A record beside a live row is left from an earlier fence, and the row may have been created afresh.
        if record.is_some() {
            let delete = format!("DELETE FROM {table} WHERE {tag_column} = ?");
            conn.exec_drop(delete, (&record_tag,)).await.map_err(sql_error)?;
        }
        let last = record.filter(|record| record.stored > live.stored).unwrap_or(live);
        conn.exec_drop(self.keep_record(), (&record_tag, last.stored, owner, tag))
            .await
            .map_err(sql_error)?;
        if let Fencing::Fill = fence {
            let fill = format!("UPDATE {table} SET {value} = ? WHERE {tag_column} = ?");
            conn.exec_drop(fill, (if is_unsigned { u64::MAX } else { MAX_ID }, tag))
                .await
                .map_err(sql_error)?;
        }
        Ok(Some(Fence { next: last.next, owner: Some(owner) }))
    }
}
