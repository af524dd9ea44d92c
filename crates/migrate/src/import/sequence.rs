//! Reads a PostgreSQL sequence.

use fahao_core::Result;
use fahao_drivers::postgres;
use fahao_store::StoreError;

use super::column::Column;
use super::{Plan, Target};
use crate::connector::{self, Attempt, refuse};
use crate::counter::Stride;
use crate::quoted;

impl<T: Target> Plan<'_, T> {
    /// Adds a sequence that carries on a PostgreSQL sequence.
    pub async fn add_postgres_sequence(
        &mut self,
        name: &str,
        url: &str,
        sequence: &str,
        margin: u64,
    ) -> Result<()> {
        let address = connector::address(url, &["postgres", "postgresql"], postgres::parse)?;
        let read = async { read_sequence(&mut postgres::connect(&address).await?, sequence.trim()).await };
        let above = self.add_column(name, connector::at(&address, read).await?, margin).await?;
        self.notes.push(format!(
            "PostgreSQL can still count: every writer must use fahao before it passes {above}."
        ));
        Ok(())
    }
}

async fn read_sequence(session: &mut postgres::Session, name: &str) -> Attempt<Column> {
    let select = "SELECT seqrelid::regclass::text, seqincrement, seqmax, seqcycle, \
        has_sequence_privilege(seqrelid, 'SELECT') FROM pg_sequence WHERE seqrelid = to_regclass($1::text)";
    let Some(row) =
        session.query(select, &[(&name, postgres::Type::TEXT)]).await.map_err(postgres::explain)?.pop()
    else {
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
    let row = session.query_one(&format!("SELECT last_value FROM {what}")).await?;
    let last: i64 = row.try_get(0).map_err(|e| StoreError::permanent(e.to_string()))?;
    let stride = Stride { start: last.rem_euclid(increment) as u64, increment: increment as u64 };
    Ok(Column { what, last: last.max(0) as u64, stride, max: max as u64 })
}
