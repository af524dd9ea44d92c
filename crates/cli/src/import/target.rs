//! The node that an import goes into.

use std::cell::RefCell;
use std::collections::BTreeMap;

use fahao::{Definition, Error, ErrorKind, GeneratorInfo, Result};
use fahao_migrate::import::Target;
use hyper::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::{Client, Remote, Reply, escaped, generator_path};

pub struct Server {
    remote: Remote,
    /// One for each call that was ever under way at once.
    idle: RefCell<Vec<Client>>,
}

fn refusal(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::unavailable(format!("{error:#}")))
}

impl Server {
    pub fn new(remote: Remote) -> anyhow::Result<Self> {
        Ok(Self { idle: vec![remote.client()?].into(), remote })
    }

    async fn call(&self, method: Method, path: String, body: Option<Value>) -> Result<Reply> {
        let idle = self.idle.borrow_mut().pop();
        let mut client = idle.map_or_else(|| self.remote.client(), Ok).map_err(refusal)?;
        let call = move || (client.call(method, &path, &[], body.as_ref()), client);
        let (reply, client) =
            tokio::task::spawn_blocking(call).await.map_err(|error| Error::unavailable(error.to_string()))?;
        self.idle.borrow_mut().push(client);
        reply.map_err(refusal)
    }

    async fn post(&self, name: &str, action: &str, body: Option<Value>) -> Result<Reply> {
        self.call(Method::POST, format!("{}/{action}", generator_path(name)), body).await
    }
}

impl Target for Server {
    async fn describe(&self, name: &str) -> Result<Option<Definition>> {
        match self.call(Method::GET, generator_path(name), None).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            reply => Ok(Some(reply?.parse::<GeneratorInfo>().map_err(refusal)?.definition)),
        }
    }

    async fn list(&self) -> Result<Vec<(String, Definition)>> {
        #[derive(Deserialize)]
        struct List {
            generators: Vec<GeneratorInfo>,
        }
        let list: List =
            self.call(Method::GET, "/v1/generators".into(), None).await?.parse().map_err(refusal)?;
        Ok(list.generators.into_iter().map(|info| (info.name, info.definition)).collect())
    }

    /// The server refuses the caller before it complains of an empty request.
    async fn check_admin(&self, name: &str) -> Result<()> {
        match self.post(name, "advance", Some(json!({}))).await {
            Err(error) if error.kind() != ErrorKind::InvalidRequest => Err(error),
            _ => Ok(()),
        }
    }

    async fn define(&self, name: &str, definition: &Definition) -> Result<()> {
        self.call(Method::PUT, generator_path(name), Some(json!(definition))).await.map(drop)
    }

    async fn prepare(&self, name: &str) -> Result<()> {
        self.call(Method::GET, format!("/readyz?generator={}", escaped(name)), None).await.map(drop)
    }

    async fn delete(&self, name: &str) -> Result<()> {
        self.call(Method::DELETE, generator_path(name), None).await.map(drop)
    }

    async fn advance(&self, name: &str, above: u64) -> Result<()> {
        self.post(name, "advance", Some(json!({ "above": above.to_string() }))).await.map(drop)
    }

    async fn advance_keys(&self, name: &str, floors: &[(&[u8], u64)]) -> Result<()> {
        let hex = |key: &[u8]| key.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let keys: BTreeMap<_, _> = floors.iter().map(|(key, above)| (hex(key), above.to_string())).collect();
        self.post(name, "advance", Some(json!({ "keys_hex": keys }))).await.map(drop)
    }

    async fn detach(&self, name: &str) -> Result<u64> {
        #[derive(Deserialize)]
        struct Detached {
            first: String,
        }
        let Detached { first } = self.post(name, "detach", None).await?.parse().map_err(refusal)?;
        fahao_core::parse_id(&first)
    }
}
