//! Reads a MySQL auto-increment column.

use fahao_core::{MAX_ID, Result};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::column::Column;
use super::{AutoIncrement, Plan, Target};
use crate::connector::mysql::{TableName, backquoted, sql_error};
use crate::connector::{Attempt, Connector, refuse};
use crate::counter::Stride;

impl<T: Target> Plan<'_, T> {
    /// Adds a sequence that carries on an auto-increment column.
    pub async fn add_auto_increment(&mut self, name: &str, from: AutoIncrement, margin: u64) -> Result<()> {
        let (connector, table, from) =
            (Connector::<Conn>::new(&from.url)?, &TableName::parse(&from.table)?, &from);
        let read =
            |mut conn| async move { read_column(&mut conn, table, from).await.map(|column| (conn, column)) };
        self.add_column(name, connector.call(read).await?, margin).await?;
        self.notes.push(
            "Move all the table's writers at once: inserting a new ID moves MySQL's counter above it.".into(),
        );
        Ok(())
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
