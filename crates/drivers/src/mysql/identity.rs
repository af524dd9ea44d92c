//! Which server this is, and whether it has replicas, from what any user may read.

use std::collections::HashMap;

use fahao_store::{Replicas, Replication, StoreError};
use mysql_async::{Conn, Error};

use super::session::{batch, convert, explain};

/// The start is the time of the statement that reads `Uptime`, less that. The clock is read on both sides of the
/// statement to learn its second.
const IDENTITY: &str = "SELECT 'before', CONCAT(UNIX_TIMESTAMP());
    SHOW GLOBAL STATUS WHERE Variable_name IN ('Uptime', 'Slaves_connected', 'Slave_connections', 'Com_start_slave',
        'Com_start_all_slaves', 'Com_slave_start', 'Com_replica_start', 'Com_group_replication_start');
    SELECT 'after', CONCAT(UNIX_TIMESTAMP());
    SELECT 'place', CONCAT_WS(' ', @@hostname, @@port, @@server_id);
    SELECT 'first_id', CONCAT(UUID_SHORT() >> 56)";

/// MySQL logs by default, but replicates only once all servers but one have another `server_id`. It lists other
/// users' threads only to a user with `PROCESS`.
const MYSQL_SIGNS: &str =
    "SELECT @@server_id > 1 OR @@global.gtid_mode <> 'OFF' OR @@global.gtid_executed <> '',
    (SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%')";

const MARIADB_SIGNS: &str = "SELECT @@global.gtid_slave_pos <> '', 0";

/// Under `EVENTUAL`, a new primary answers before it has applied what the old one committed. A server that has
/// left its group keeps the group's settings, so only the table of members says that it is in one.
const IS_GROUP_PRIMARY: &str = "SELECT COUNT(*) FROM performance_schema.replication_group_members
    WHERE member_id = @@server_uuid AND member_state = 'ONLINE' AND member_role = 'PRIMARY'
    AND @@group_replication_single_primary_mode AND @@session.group_replication_consistency <> 'EVENTUAL'";

/// The two differ in all that concerns replication.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    MySql,
    MariaDb,
}

impl Flavour {
    /// Only MariaDB runs this comment. The version's text can be set to anything.
    pub async fn of(conn: &mut Conn) -> Result<Self, StoreError> {
        let is_mariadb = convert(batch(conn, "SELECT 0 /*M! + 1 */").await.map_err(explain)?.pop())?;
        Ok(if is_mariadb { Self::MariaDb } else { Self::MySql })
    }
}

#[derive(Clone, Default)]
pub struct Identity {
    /// Changes when the server restarts.
    pub instance: String,
    /// Also changes whenever it is told to replicate, as it is when it is demoted or reloaded. A promotion
    /// leaves it alone.
    pub run: String,
    has_replicated: bool,
    replicas: u64,
}

impl Identity {
    pub async fn of(conn: &mut Conn) -> Result<Self, StoreError> {
        loop {
            let rows =
                batch(conn, IDENTITY).await.map_err(explain)?.into_iter().map(|row| convert(Some(row)));
            let facts: HashMap<String, String> = rows.collect::<Result<_, _>>()?;
            let number = |name: &str| facts.get(name).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
            if number("before") != number("after") {
                continue;
            }
            // The top 40 bits of the first `UUID_SHORT()`, which is how nodes of version 0.1 name the server. Later
            // values carry into those bits.
            let start =
                (number("first_id") << 32).wrapping_add(number("after").wrapping_sub(number("Uptime")));
            let instance = format!("{} {start}", facts.get("place").map_or("", String::as_str));
            let starts: u64 =
                facts.keys().filter(|name| name.starts_with("Com_")).map(|name| number(name)).sum();
            return Ok(Self {
                run: if starts == 0 { instance.clone() } else { format!("{instance} {starts}") },
                instance,
                has_replicated: starts + number("Slave_connections") > 0,
                replicas: number("Slaves_connected"),
            });
        }
    }

    /// A server that refuses a question counts as replicated, and as outside any group.
    pub async fn replication(&self, conn: &mut Conn, flavour: Flavour) -> Result<Replication, StoreError> {
        let signs = if flavour == Flavour::MariaDb { MARIADB_SIGNS } else { MYSQL_SIGNS };
        let (shows_signs, dumps): (bool, u64) = unless_refused(conn, signs).await?.unwrap_or((true, 0));
        let is_group_primary = flavour == Flavour::MySql
            && shows_signs
            && unless_refused(conn, IS_GROUP_PRIMARY).await?.unwrap_or(false);
        let has_asynchronous_replica = self.replicas + dumps > 0;
        Ok(Replication {
            replicas: if is_group_primary { Replicas::Consensus } else { Replicas::Unstated },
            run: self.run.clone(),
            is_replicated: self.has_replicated || shows_signs || has_asynchronous_replica,
            has_asynchronous_replica,
            ..Replication::default()
        })
    }
}

async fn unless_refused<T: mysql_async::prelude::FromRow>(
    conn: &mut Conn,
    sql: &str,
) -> Result<Option<T>, StoreError> {
    // A missing privilege, table, column or variable.
    const REFUSALS: [u16; 7] = [1044, 1054, 1109, 1142, 1146, 1193, 1227];
    match batch(conn, sql).await {
        Ok(mut rows) => convert(rows.pop()).map(Some),
        Err(Error::Server(refusal)) if REFUSALS.contains(&refusal.code) => Ok(None),
        Err(error) => Err(explain(error)),
    }
}
