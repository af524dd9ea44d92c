//! What stock clients send when they connect.

use fahao_core::{Error, Result};

use super::command::{Arguments, Chat, keyword};
use super::connection::Connection;
use crate::text::quoted;

/// The Redis whose protocol this follows. Clients choose their commands by it.
const REDIS_VERSION: &str = "7.0.0";

/// How the clients for JavaScript begin their names.
const JAVASCRIPT: [&str; 4] = ["node-redis", "ioredis", "iovalkey", "glidejs"];

const MAX_NAME_BYTES: usize = 256;

/// The settings that clients and tools ask for. No Redis snapshot or log is kept, and nothing is evicted.
const SETTINGS: [(&str, &str); 5] = [
    ("save", ""),
    ("appendonly", "no"),
    ("databases", "16"),
    ("maxmemory", "0"),
    ("maxmemory-policy", "noeviction"),
];

impl Connection<'_> {
    /// If the secret is refused, says so and returns false.
    pub(super) fn log_in(&mut self, secret: &[u8]) -> bool {
        self.session.present(secret);
        let Err(error) = self.session.authenticate() else { return true };
        self.session.failed(&error);
        self.output.error_as("WRONGPASS", &error);
        false
    }

    pub(super) fn hello(&mut self, mut arguments: Arguments) -> Result<()> {
        let resp3 = match arguments.next() {
            None => self.output.dialect.resp3,
            Some(version @ (b"2" | b"3")) => version == b"3",
            Some(_) => {
                self.output.error_as("NOPROTO", &Error::invalid("unsupported protocol version: use 2 or 3"));
                return Ok(());
            }
        };
        let usage = || Error::invalid("write HELLO [2|3 [AUTH user secret] [SETNAME name]]");
        while let Some(option) = arguments.next() {
            match keyword(option, &mut [0; 16]) {
                b"AUTH" if self.log_in(arguments.nth(1).ok_or_else(usage)?) => {}
                b"AUTH" => return Ok(()),
                b"SETNAME" => self.set_name(arguments.next().ok_or_else(usage)?)?,
                _ => return Err(usage()),
            }
        }
        self.session.authenticate()?;
        let (id, output) = (self.client_id(), &mut self.output);
        output.dialect.resp3 = resp3;
        output.map(7);
        ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|word| output.bulk(word));
        output.integer(2 + u8::from(resp3));
        output.bulk("id");
        output.integer(id);
        ["mode", "standalone", "role", "master", "modules"].iter().for_each(|word| output.bulk(word));
        output.array(0);
        Ok(())
    }

    pub(super) fn chat(&mut self, chat: Chat) -> Result<()> {
        self.session.authenticate()?;
        match chat {
            Chat::Ok => self.output.ok(),
            Chat::Ping => self.output.raw(b"+PONG\r\n"),
            Chat::Echo(text) => self.output.bulk(text),
            Chat::Info => self.output.bulk(format!(
                "# Server\r\nredis_version:{REDIS_VERSION}\r\nredis_mode:standalone\r\nfahao_version:{}\r\n\r\n\
                 # Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\nconnected_slaves:0\r\n\r\n\
                 # Cluster\r\ncluster_enabled:0\r\n",
                env!("CARGO_PKG_VERSION")
            )),
            Chat::Client(arguments) => self.client(arguments)?,
            Chat::Command(mut arguments) => match keyword(arguments.next().unwrap_or_default(), &mut [0; 16]) {
                b"COUNT" => self.output.integer(0),
                b"DOCS" => self.output.map(0),
                _ => self.output.array(0),
            },
            Chat::Config(arguments) => {
                let asked = |name: &str| arguments.skip(1).any(|it| it == b"*" || it.eq_ignore_ascii_case(name.as_ref()));
                self.output.text_map(&SETTINGS.into_iter().filter(|(name, _)| asked(name)).collect::<Vec<_>>());
            }
        }
        Ok(())
    }

    fn client(&mut self, mut arguments: Arguments) -> Result<()> {
        let subcommand = arguments.next().unwrap_or_default();
        match keyword(subcommand, &mut [0; 16]) {
            b"SETINFO" => {
                if arguments.next().is_some_and(|attribute| attribute.eq_ignore_ascii_case(b"LIB-NAME")) {
                    let library = arguments.next().unwrap_or_default().to_ascii_lowercase();
                    self.output.dialect.rounds =
                        JAVASCRIPT.iter().any(|name| library.starts_with(name.as_bytes()));
                }
                self.output.ok();
            }
            b"NO-EVICT" | b"NO-TOUCH" => self.output.ok(),
            b"SETNAME" => {
                self.set_name(arguments.next().unwrap_or_default())?;
                self.output.ok();
            }
            b"GETNAME" => match &self.client_name {
                Some(name) => self.output.bulk(name),
                None => self.output.null(),
            },
            b"ID" => self.output.integer(self.client_id()),
            _ => return Err(Error::invalid(format!("unknown subcommand {} of CLIENT", quoted(subcommand)))),
        }
        Ok(())
    }

    fn set_name(&mut self, name: &[u8]) -> Result<()> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!("a client's name may have {MAX_NAME_BYTES} bytes")));
        }
        self.client_name = Some(name.to_vec()).filter(|name| !name.is_empty());
        Ok(())
    }

    /// No command takes a client's ID, so its port will do.
    fn client_id(&self) -> u16 {
        self.session.peer().port()
    }
}
