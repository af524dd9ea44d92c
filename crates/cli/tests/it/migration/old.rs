//! The old systems' tables, and writers that take ranges as those systems do.

use std::ops::Range;

use fahao_testkit::{StoreKind, StoreServer};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, Result};
use tokio::runtime::Runtime;

use crate::support::{Reply, Resp};

const SCHEMA: &str = "
    CREATE TABLE leaf_alloc (biz_tag varchar(128) PRIMARY KEY, max_id bigint NOT NULL DEFAULT 1, step int NOT NULL,
        description varchar(256), update_time timestamp NOT NULL DEFAULT NOW() ON UPDATE NOW()) CHARSET utf8mb4;
    CREATE TABLE tiny_id_info (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, biz_type varchar(63) NOT NULL UNIQUE,
        begin_id bigint NOT NULL DEFAULT 0, max_id bigint NOT NULL, step int, delta int NOT NULL DEFAULT 1,
        remainder int NOT NULL DEFAULT 0, create_time timestamp NULL, update_time timestamp NULL,
        version bigint NOT NULL DEFAULT 0);
    CREATE TABLE id_segment (BIZ_TAG varchar(64) PRIMARY KEY, STEP int NOT NULL, MAX_ID bigint NOT NULL,
        LAST_UPDATE_TIME timestamp NULL, CURRENT_UPDATE_TIME timestamp NULL);
    CREATE TABLE cosid (name varchar(100) PRIMARY KEY, last_max_id bigint unsigned NOT NULL DEFAULT 0,
        last_fetch_time bigint unsigned NOT NULL DEFAULT 0)";

/// A MariaDB with each system's empty segment table.
pub fn database() -> StoreServer {
    let server = StoreServer::start(StoreKind::MySql);
    server.execute(SCHEMA);
    server
}

pub fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// How wide a range the writers take: narrow, for many boundaries.
pub const STEP: u64 = 7;

/// One running instance of an old system, with a counter named after that system.
pub enum Writer {
    Sql(&'static str, Conn, Runtime),
    Redis(&'static str, Resp),
}

impl Writer {
    pub fn sql(system: &'static str, server: &StoreServer) -> Self {
        let runtime = runtime();
        let options = Opts::from_url(&format!("{}?prefer_socket=false", server.url())).unwrap();
        Self::Sql(system, runtime.block_on(Conn::new(options)).unwrap(), runtime)
    }

    pub fn redis(key: &'static str, server: &StoreServer) -> Self {
        Self::Redis(key, Resp::new(server.port()))
    }

    /// The IDs of one fetch; `None` if the system gets none.
    pub fn fetch(&mut self) -> Option<Vec<u64>> {
        match self {
            Self::Sql(system, conn, runtime) => {
                let range = runtime.block_on(fetch(system, conn));
                runtime.block_on(conn.query_drop("ROLLBACK")).unwrap();
                let (delta, remainder) = if *system == "tinyid" { (3, 2) } else { (1, 0) };
                Some(range.ok()??.filter(|id| id % delta == remainder).collect())
            }
            Self::Redis(key, redis) => {
                redis.call(&["SETNX", key, "0"]).unwrap();
                match redis.call(&["INCRBY", key, &STEP.to_string()]).unwrap() {
                    Reply::Integer(new) => Some((new as u64 + 1 - STEP..=new as u64).collect()),
                    _ => None,
                }
            }
        }
    }
}

async fn fetch(system: &str, conn: &mut Conn) -> Result<Option<Range<u64>>> {
    let after = |old: u64| old + 1..old + 1 + STEP;
    match system {
        "leaf" => {
            conn.query_drop("BEGIN; UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = 'leaf'")
                .await?;
            let new: Option<u64> =
                conn.query_first("SELECT max_id FROM leaf_alloc WHERE biz_tag = 'leaf'").await?;
            conn.query_drop("COMMIT").await?;
            Ok(new.map(|new| new - STEP..new))
        }
        "cosid" => {
            conn.query_drop("INSERT IGNORE INTO cosid (name) VALUES ('cosid'); BEGIN").await?;
            conn.exec_drop("UPDATE cosid SET last_max_id = last_max_id + ? WHERE name = 'cosid'", (STEP,))
                .await?;
            let new: Option<u64> =
                conn.query_first("SELECT last_max_id FROM cosid WHERE name = 'cosid'").await?;
            conn.query_drop("COMMIT").await?;
            Ok(new.map(|new| after(new - STEP)))
        }
        _ => loop {
            let (read, swap) = match system {
                "tinyid" => (
                    "SELECT max_id, version FROM tiny_id_info WHERE biz_type = 'tinyid'",
                    "UPDATE tiny_id_info SET max_id = ?, version = version + 1
                        WHERE biz_type = 'tinyid' AND max_id = ? AND version = ?",
                ),
                _ => (
                    "SELECT max_id, 0 FROM id_segment WHERE biz_tag = 'ecp-uid'",
                    "UPDATE id_segment SET max_id = ? WHERE biz_tag = 'ecp-uid' AND max_id = ? AND 0 = ?",
                ),
            };
            let Some((old, version)) = conn.query_first::<(u64, u64), _>(read).await? else {
                return Ok(None);
            };
            conn.exec_drop(swap, (old + STEP, old, version)).await?;
            if conn.affected_rows() == 1 {
                return Ok(Some(after(old)));
            }
        },
    }
}
