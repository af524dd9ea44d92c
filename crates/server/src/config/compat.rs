use std::time::Duration;

use fahao_core::{Error, Result, System};
use fahao_engine::MAX_COUNT;
use fahao_migrate::Counters;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::limits::duration;
use super::tokens::Secret;
use crate::text::quoted;

/// How fahao stands in for other systems: the `[compat]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Compat {
    /// The generator behind their snowflake routes.
    pub snowflake: String,
    /// The zone of the dates that their routes print. Without it, the machine's.
    pub timezone: Option<String>,
    /// How many IDs tinyid's client gets at a time.
    pub tinyid_segment: u32,
    /// Tables in which every tag gets a generator that shares it.
    pub shared: Vec<SharedTable>,
    /// How often those tables are read.
    #[serde(deserialize_with = "duration")]
    pub poll: Duration,
}

/// One `[[compat.shared]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SharedTable {
    /// The system that owns it.
    #[serde(rename = "type")]
    pub system: System,
    /// Its database.
    pub url: Secret,
    /// Its name, if that is not the usual one.
    pub table: Option<String>,
}

impl Default for Compat {
    fn default() -> Self {
        Self {
            snowflake: "default".into(),
            timezone: None,
            tinyid_segment: 10_000,
            shared: Vec::new(),
            poll: Duration::from_secs(10),
        }
    }
}

impl Compat {
    pub(crate) fn check(&self) -> Result<()> {
        fahao_core::check_name(&self.snowflake)
            .map_err(|error| Error::invalid(format!("`compat.snowflake`: {error}")))?;
        if !(1..=MAX_COUNT).contains(&self.tinyid_segment) {
            return Err(Error::invalid(format!("`compat.tinyid_segment` must be from 1 to {MAX_COUNT}")));
        }
        if self.poll < Duration::from_millis(100) {
            return Err(Error::invalid("`compat.poll` must be at least 100ms"));
        }
        self.zone()?;
        self.tables().map(drop)
    }

    pub(crate) fn tables(&self) -> Result<Vec<Counters>> {
        let open = |SharedTable { system, url, table }: &SharedTable| match system {
            System::Redis => Err(Error::invalid("`type` is leaf, tinyid, ecp-uid or cosid")),
            _ => Counters::new(*system, url.reveal()?, table.as_deref()),
        };
        let tables = self.shared.iter().map(open).collect::<Result<_>>();
        tables.map_err(|error| Error::invalid(format!("`compat.shared`: {error}")))
    }

    pub(crate) fn zone(&self) -> Result<TimeZone> {
        let Some(name) = &self.timezone else { return Ok(machine_zone().unwrap_or(TimeZone::UTC)) };
        TimeZone::get(name.trim()).map_err(|_| {
            Error::invalid(format!(
                "`compat.timezone` must be a zone such as Asia/Shanghai, not {}",
                quoted(name)
            ))
        })
    }
}

fn machine_zone() -> Option<TimeZone> {
    let named = std::env::var("TZ").ok().and_then(|name| TimeZone::get(name.trim_start_matches(':')).ok());
    named.or_else(|| TimeZone::tzif("local", &std::fs::read("/etc/localtime").ok()?).ok())
}
