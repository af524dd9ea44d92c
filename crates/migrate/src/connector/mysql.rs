//! Another system's MySQL.

use fahao_core::{Error, Result};
use fahao_drivers::mysql;
use fahao_drivers::remote::Address;
use fahao_store::StoreError;
use mysql_async::Conn;

use super::{Attempt, Connection, address};

impl Connection for Conn {
    fn address(url: &str) -> Result<Address> {
        address(url, &["mysql", "mariadb"], mysql::parse)
    }

    async fn connect(address: &Address) -> Attempt<Self> {
        mysql::connect(address).await
    }

    async fn check_primary(&mut self) -> Attempt<()> {
        mysql::check_writable(self).await
    }
}

/// Names the cause and the cure of an error in another system's table.
pub(crate) fn sql_error(error: mysql_async::Error) -> StoreError {
    let mysql_async::Error::Server(refusal) = &error else { return mysql::explain(error) };
    let cure = match refusal.code {
        1146 => "check the database in the URL, and the table's name",
        1054 => "this is not that system's table; check the system and the table's name",
        1142 | 1143 => "grant that right to the user in the URL",
        _ => return mysql::explain(error),
    };
    StoreError::permanent(format!("{}: {cure}", refusal.message))
}

/// A table's name: `NAME` or `SCHEMA.NAME`.
#[derive(Clone)]
pub(crate) struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (schema, name) = text.split_once('.').map_or((None, text), |(schema, name)| (Some(schema), name));
        if !schema.into_iter().chain([name]).all(|part| (1..=64).contains(&part.chars().count())) {
            return Err(Error::invalid("a table is NAME or SCHEMA.NAME, each of 1 to 64 characters"));
        }
        Ok(Self { schema: schema.map(Into::into), name: name.into() })
    }
}

pub(crate) fn backquoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{}.", backquoted(schema)))?;
        f.write_str(&backquoted(&self.name))
    }
}
