//! Calls to a node's HTTP API, with errors that name this program's flags. No request is ever sent twice.

pub mod tls;

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fahao::{Error, ErrorKind};
use fahao_wire::Problem;
use fahao_wire::client::{Address, Bearer, Call, Failure, Node, Resend, Scheme, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::exit::usage;

const DEFAULT_SERVER: &str = "http://127.0.0.1:7070";
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const HEADING: &str = "Server";

/// The flags of every command that talks to a node.
#[derive(clap::Args)]
pub struct Remote {
    // The variable is read by hand, so that `recover` can tell it from the flag.
    /// A node's HTTP address [env: FAHAO_SERVER] [default: http://127.0.0.1:7070]
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    pub server: Option<String>,
    /// A token's secret
    #[arg(long, env = "FAHAO_TOKEN", value_name = "SECRET", help_heading = HEADING)]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    #[command(flatten)]
    tls: tls::Files,
}

/// Nothing accepted the connection, so nothing was sent.
#[derive(Debug)]
pub struct NoServer(String);

impl fmt::Display for NoServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. Start `fahao serve`, or name a node with --server", self.0)
    }
}

/// A node, for async code.
pub struct AsyncClient(Node);

/// A node, for a command that makes one call at a time.
pub struct Client {
    runtime: Runtime,
    inner: AsyncClient,
}

/// A successful response.
pub struct Reply {
    pub status: StatusCode,
    pub body: String,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body)
            .context("the reply is not one that this version of fahao knows; check --server")
    }
}

impl Remote {
    /// Checks the flags. The connection is made by the first call.
    pub fn async_client(&self) -> Result<AsyncClient> {
        let named = self.server.clone().or_else(|| std::env::var("FAHAO_SERVER").ok());
        let usual = if self.tls.is_used() { Scheme::Https } else { Scheme::Http };
        // The text is not repeated, since it may hold a password.
        let address =
            Address::parse(named.as_deref().unwrap_or(DEFAULT_SERVER).trim(), usual).map_err(|_| {
                usage(format!("--server must be a URL such as {DEFAULT_SERVER}, with no password"))
            })?;
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let bearer =
            token.map(|token| Bearer::new(token).ok_or_else(|| usage("--token must be one line of text")));
        let node = Node::new(address, bearer.transpose()?);
        match node.address().scheme {
            Scheme::Https => Ok(AsyncClient(node.tls(self.tls.connector()?))),
            Scheme::Http if self.tls.is_used() => Err(usage("the --tls flags need an https:// --server")),
            Scheme::Http => Ok(AsyncClient(node)),
        }
    }

    pub fn client(&self) -> Result<Client> {
        let inner = self.async_client()?;
        Ok(Client { runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?, inner })
    }
}

impl Client {
    pub fn address(&self) -> &Address {
        self.inner.0.address()
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        self.call(&Call::get(path))
    }

    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<Reply> {
        self.call(&Call::post(path, body))
    }

    pub fn call(&self, call: &Call) -> Result<Reply> {
        self.runtime.block_on(self.inner.call(call))
    }
}

impl AsyncClient {
    /// A refusal by the server comes back as a [`fahao::Error`].
    pub async fn call(&self, call: &Call) -> Result<Reply> {
        let late = |_| Failure::NoReply(format!("{} s passed", REPLY_TIMEOUT.as_secs()));
        match timeout(REPLY_TIMEOUT, self.0.send(call, Resend::Never)).await.map_err(late).flatten() {
            Ok(reply) => {
                Ok(Reply { status: reply.status, body: String::from_utf8_lossy(&reply.body).into() })
            }
            Err(failure) => Err(explain(failure, self.0.address())),
        }
    }
}

fn explain(failure: Failure, node: &Address) -> anyhow::Error {
    match failure {
        Failure::Unsendable(why) => Error::invalid(format!("cannot be sent: {why}")).into(),
        Failure::Unreachable(cause) => anyhow!(NoServer(format!("cannot reach {node}: {cause}"))),
        Failure::Tls(cause) => anyhow!(
            "TLS with {node} failed: {cause}. Name its authority with --tls-ca, or use http:// if it has no TLS"
        ),
        Failure::NoReply(cause) => {
            let cure = match node.scheme {
                Scheme::Http => "Check that this is a node's HTTP port, and use https:// if it has TLS",
                Scheme::Https => "If the node requires a client certificate, give --tls-client-cert",
            };
            anyhow!("no reply from {node}: {cause}. {cure}")
        }
        Failure::NotFahao(status) => {
            anyhow!("{node} answered {status}, and not as fahao does; check --server")
        }
        Failure::Refused(_, Problem { code, reason: fahao_core::Reason { detail, .. }, .. }) => {
            match ErrorKind::from_code(&code) {
                Some(ErrorKind::Unauthenticated) => {
                    anyhow!("{node} needs a valid token: give --token, or set FAHAO_TOKEN")
                }
                Some(kind) => Error::new(kind, detail).into(),
                None => anyhow!(detail),
            }
        }
    }
}
