//! A MySQL auto-increment column or a PostgreSQL sequence, carried on above a margin.

use fahao_core::{Definition, Error, Kind, MAX_ID, Result};
use fahao_drivers::postgres;
use fahao_store::StoreError;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::{Plan, Step, Target, with_margin};
use crate::counter::Stride;
use crate::link::{self, Attempt, Link, TableName, backquoted, refuse, sql_error};
use crate::quoted;

/// A table whose auto-increment column fahao will fill.
pub struct AutoIncrement {
    /// The database.
    pub url: String,
    /// The table.
    pub table: String,
    /// `auto_increment_offset`, where sessions set their own.
    pub offset: Option<u64>,
    /// `auto_increment_increment`, where sessions set their own.
    pub increment: Option<u64>,
}

/// A database's own counter.
struct Column {
    what: String,
    /// No higher number has been handed out.
    last: u64,
    stride: Stride,
    max: u64,
}

impl<'a, T: Target> Plan<'a, T> {
    /// Adds a sequence that carries on an auto-increment column.
    pub async fn add_auto_increment(&mut self, name: &str, from: AutoIncrement, margin: u64) -> Result<()> {
        let (link, table, from) = (Link::<Conn>::new(&from.url)?, &TableName::parse(&from.table)?, &from);
        let read =
            |mut conn| async move { read_column(&mut conn, table, from).await.map(|column| (conn, column)) };
        self.add_column(name, link.call(read).await?, margin).await?;
        self.notes.push(
            "Move all the table's writers at once: inserting a new ID moves MySQL's counter above it.".into(),
        );
        Ok(())
    }

    /// Adds a sequence that carries on a PostgreSQL sequence.
    pub async fn add_postgres_sequence(
        &mut self,
        name: &str,
        url: &str,
        sequence: &str,
        margin: u64,
    ) -> Result<()> {
        let address = link::address(url, &["postgres", "postgresql"], postgres::parse)?;
        let read = async { read_sequence(&postgres::connect(&address).await?, sequence.trim()).await };
        let above = self.add_column(name, link::at(&address, read).await?, margin).await?;
        self.notes.push(format!(
            "PostgreSQL can still count: every writer must use fahao before it passes {above}."
        ));
        Ok(())
    }

    /// Returns the highest number that is left to the database.
    async fn add_column(&mut self, name: &str, column: Column, margin: u64) -> Result<u64> {
        let Column { what, last, stride, max } = column;
        let (above, increment) = (with_margin(&what, last, margin, max)?, stride.increment);
        let refusal =
            |why: &str| Err(Error::conflict(format!("\"{name}\" exists and {why}: use another name")));
        let step = match self.existing(name).await?.map(|spec| spec.kind) {
            None => {
                let start =
                    above + 1 + (stride.start % increment + increment - (above + 1) % increment) % increment;
                let definition = Definition::sequence().start(start).increment(increment).max(max);
                definition.compile()?;
                let summary = format!(
                    "carry on {what}, now at {last}: start at {start}, in steps of {increment}, up to {max}"
                );
                Step::new(name, summary).creating(Some(definition))
            }
            Some(Kind::Sequence(own)) if own.source.is_some() || own.calendar.resets() => {
                return refusal("has a `source` or a `reset`");
            }
            Some(Kind::Sequence(own)) if !Stride::of(&own).is_within(stride) => {
                return refusal(&format!("does not keep to steps of {increment} from {}", stride.start));
            }
            Some(Kind::Sequence(own)) if own.start > above => {
                Step::new(name, format!("starts above {what} already"))
            }
            Some(Kind::Sequence(own)) => {
                with_margin(&what, last, margin, own.last)?;
                let (target, owned) = (self.target, name.to_owned());
                Step::new(name, format!("carry on {what}, now at {last}: raise above {above}"))
                    .changing(async move { target.advance(&owned, above).await.map(|()| None) })
            }
            Some(_) => return refusal("is not a sequence"),
        };
        self.steps.push(step);
        Ok(above)
    }
}

/// The table's next automatic value, if it has such a column.
pub(super) async fn next_automatic(conn: &mut Conn, table: &TableName) -> Attempt<Option<u64>> {
    // MySQL 8 would answer from a cache that is a day old.
    conn.query_drop("/*!80003 SET information_schema_stats_expiry = 0 */").await.map_err(sql_error)?;
    let select = "SELECT auto_increment FROM information_schema.tables \
        WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?";
    Ok(conn.exec_first(select, (&table.schema, &table.name)).await.map_err(sql_error)?.flatten())
}

async fn read_column(conn: &mut Conn, table: &TableName, from: &AutoIncrement) -> Attempt<Column> {
    // Names a missing table or right, where the catalog would only be silent.
    conn.query_drop(format!("SELECT 1 FROM {table} LIMIT 0")).await.map_err(sql_error)?;
    let select = "SELECT column_name, column_type FROM information_schema.columns \
        WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? AND extra LIKE '%auto_increment%'";
    let column: Option<(String, String)> =
        conn.exec_first(select, (&table.schema, &table.name)).await.map_err(sql_error)?;
    let Some((column, kind)) = column else {
        return refuse(format!("{table} has no auto-increment column: check the table's name"));
    };
    let widths = [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)];
    let Some((_, bits)) = widths.into_iter().find(|(name, _)| kind.starts_with(name)) else {
        return refuse(format!(
            "the auto-increment column of {table} is {kind}: only integers can be imported"
        ));
    };
    let max = (u64::MAX >> (64 - bits + u32::from(!kind.contains("unsigned")))).min(MAX_ID);
    let what = format!("{table}.{}", backquoted(&column));
    let select = format!(
        "SELECT CAST(GREATEST(COALESCE(MAX({}), 0), 0) AS UNSIGNED), \
         @@global.auto_increment_offset, @@global.auto_increment_increment FROM {table}",
        backquoted(&column)
    );
    let (highest, offset, increment): (u64, u64, u64) =
        conn.query_first(select).await.map_err(sql_error)?.unwrap_or_default();
    let (offset, increment) = (from.offset.unwrap_or(offset), from.increment.unwrap_or(increment));
    if !(1..=increment).contains(&offset) || increment > 65_535 {
        return refuse(format!(
            "an offset of {offset} does not go with an increment of {increment}: \
             give --offset from 1 to --increment, which is at most 65535"
        ));
    }
    // The counter is above deleted rows, whose numbers may live on elsewhere.
    let last = highest.max(next_automatic(conn, table).await?.unwrap_or(0).saturating_sub(1));
    Ok(Column { what, last, stride: Stride { start: offset, increment }, max })
}

async fn read_sequence(session: &postgres::Session, name: &str) -> Attempt<Column> {
    let select = "SELECT seqrelid::regclass::text, seqincrement, seqmax, seqcycle, \
        has_sequence_privilege(seqrelid, 'SELECT') FROM pg_sequence WHERE seqrelid = to_regclass($1::text)";
    let Some(row) = session.client.query_opt(select, &[&name]).await.map_err(postgres::explain)? else {
        return refuse(format!(
            "there is no sequence {}: pg_get_serial_sequence names a column's",
            quoted(name)
        ));
    };
    let (what, increment, max): (String, i64, i64) = (row.get(0), row.get(1), row.get(2));
    if increment < 0 || max < 0 || row.get(3) {
        return refuse(format!(
            "{what} counts down, stays negative or cycles; fahao's sequences only rise from 0"
        ));
    }
    if !row.get::<_, bool>(4) {
        return refuse(format!("permission denied: the user needs SELECT on the sequence {what}"));
    }
    // `last_value` is above what sessions have cached.
    let row = session.client.query_one(&format!("SELECT last_value FROM {what}"), &[]).await;
    let last: i64 =
        row.map_err(postgres::explain)?.try_get(0).map_err(|e| StoreError::permanent(e.to_string()))?;
    let stride = Stride { start: last.rem_euclid(increment) as u64, increment: increment as u64 };
    Ok(Column { what, last: last.max(0) as u64, stride, max: max as u64 })
}
