//! The node that an import goes into.

use fahao::{Definition, Error, ErrorKind, Result};
use fahao_migrate::import::{FenceOwner, Target};
use fahao_wire::client::{Call, Method, escape, generator_path};
use fahao_wire::{Advance, Described, Detached, Listed, Number};
use tokio::sync::OnceCell;

use crate::client::{AsyncClient, Reply};

pub struct Server {
    client: AsyncClient,
    /// Read once, since it comes with the list of every generator.
    cluster: OnceCell<Vec<String>>,
}

fn refusal(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::unavailable(format!("{error:#}")))
}

impl Server {
    pub fn new(client: AsyncClient) -> Self {
        Self { client, cluster: OnceCell::new() }
    }

    async fn call(&self, call: Call) -> Result<Reply> {
        self.client.call(&call).await.map_err(refusal)
    }

    async fn raise(&self, name: &str, advance: Advance) -> Result<()> {
        self.call(Call::post(generator_path(name) + "/advance", &advance)).await.map(drop)
    }
}

impl Target for Server {
    async fn describe(&self, name: &str) -> Result<Option<Definition>> {
        match self.call(Call::get(generator_path(name))).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            reply => reply?.parse::<Described>().map_err(refusal)?.definition.understood(name).map(Some),
        }
    }

    async fn list(&self) -> Result<Vec<(String, Option<Definition>)>> {
        let listed: Listed = self.call(Call::get("/v1/generators")).await?.parse().map_err(refusal)?;
        let entry = |Described { name, definition, .. }| {
            let definition = definition.understood(&name).ok();
            (name, definition)
        };
        let refused = listed.refused.into_iter().map(|refused| (refused.name, None));
        Ok(listed.generators.into_iter().map(entry).chain(refused).collect())
    }

    /// The server refuses the caller before it complains of an empty request.
    async fn check_admin(&self, name: &str) -> Result<()> {
        match self.raise(name, Advance::default()).await {
            Err(error) if error.kind() != ErrorKind::InvalidRequest => Err(error),
            _ => Ok(()),
        }
    }

    async fn define(&self, name: &str, definition: &Definition) -> Result<()> {
        self.call(Call::new(Method::PUT, generator_path(name)).body(definition)).await.map(drop)
    }

    async fn prepare(&self, name: &str) -> Result<()> {
        self.call(Call::get(format!("/readyz?generator={}", escape(name)))).await.map(drop)
    }

    async fn delete(&self, name: &str) -> Result<()> {
        self.call(Call::new(Method::DELETE, generator_path(name))).await.map(drop)
    }

    async fn advance(&self, name: &str, above: u64) -> Result<()> {
        self.raise(name, Advance { above: Some(Number(above)), ..Advance::default() }).await
    }

    async fn advance_keys(&self, name: &str, floors: &[(&[u8], u64)]) -> Result<()> {
        let hex = |key: &[u8]| key.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let keys = floors.iter().map(|&(key, above)| (hex(key), Number(above))).collect();
        self.raise(name, Advance { keys_hex: Some(keys), ..Advance::default() }).await
    }

    async fn is_split(&self) -> Result<bool> {
        let listed: Listed = self.call(Call::get("/v1/generators")).await?.parse().map_err(refusal)?;
        Ok(listed.site.is_some())
    }

    async fn fence_owner(&self, name: &str) -> Result<FenceOwner> {
        let read = async || {
            self.call(Call::get("/v1/generators"))
                .await?
                .parse()
                .map_err(refusal)
                .map(|it: Listed| it.cluster)
        };
        match self.cluster.get_or_try_init(read).await?.as_slice() {
            [] => {
                Err(Error::conflict("the server is too old to name its cluster in a fence: upgrade it first"))
            }
            cluster => Ok(FenceOwner::new(cluster, name)),
        }
    }

    async fn detach(&self, name: &str) -> Result<u64> {
        let reply = self.call(Call::new(Method::POST, generator_path(name) + "/detach")).await?;
        Ok(reply.parse::<Detached>().map_err(refusal)?.first.0)
    }
}
