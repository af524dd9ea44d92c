//! The settings under which a server may lose an acknowledged commit.

use std::collections::HashMap;

use fahao_store::StoreError;
use mysql_async::Row;

use super::identity::Flavour;
use super::session::convert;

pub struct Settings(HashMap<String, String>);

fn present<const N: usize>(risks: [(bool, &str); N]) -> Vec<String> {
    risks.into_iter().filter(|(present, _)| *present).map(|(_, risk)| risk.into()).collect()
}

impl Settings {
    pub fn query(table: &str) -> String {
        format!(
            "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('innodb_flush_log_at_trx_commit', 'innodb_flush_method',
                'log_bin', 'sync_binlog', 'gtid_mode', 'wsrep_on', 'group_replication_single_primary_mode');
             SELECT 'engine', engine FROM information_schema.tables
             WHERE table_schema = DATABASE() AND table_name = '{table}'"
        )
    }

    pub fn from_rows(rows: Vec<Row>) -> Result<Self, StoreError> {
        rows.into_iter().map(|row| convert(Some(row))).collect::<Result<_, _>>().map(Self)
    }

    fn is(&self, name: &str, values: &[&str]) -> bool {
        self.0.get(name).is_some_and(|value| values.contains(&&**value))
    }

    pub fn risks(&self) -> Vec<String> {
        present([
            (
                !self.is("innodb_flush_log_at_trx_commit", &["1", "3"]),
                "MySQL does not show that it syncs each commit: set innodb_flush_log_at_trx_commit = 1",
            ),
            (
                self.is("innodb_flush_method", &["nosync"]),
                "MySQL has innodb_flush_method = nosync: remove that setting",
            ),
            (
                self.is("log_bin", &["ON"]) && !self.is("sync_binlog", &["1"]),
                "MySQL's recovery can undo commits that its binary log lost: set sync_binlog = 1",
            ),
            (
                !self.is("engine", &["InnoDB"]),
                "fahao's table is not in InnoDB: run ALTER TABLE ... ENGINE = InnoDB",
            ),
            (
                self.is("wsrep_on", &["ON"]) || self.is("group_replication_single_primary_mode", &["OFF"]),
                "this cluster takes writes on several servers, which do not share locks: use a single primary",
            ),
        ])
    }

    pub fn replica_risks(mut self, flavour: Flavour) -> Vec<String> {
        // A replica that has no table yet only lags.
        self.0.entry("engine".into()).or_insert_with(|| "InnoDB".into());
        let own = present([
            (
                flavour == Flavour::MySql && !self.is("gtid_mode", &["ON"]),
                "MySQL does not show which transactions it has applied: set gtid_mode = ON",
            ),
            (
                !self.is("log_bin", &["ON"]),
                "MySQL keeps no record of what it wrote while it was not a replica: set log_bin",
            ),
        ]);
        [self.risks(), own].concat()
    }
}
