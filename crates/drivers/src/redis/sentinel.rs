//! Asks the Sentinels which servers there are, and which is the primary.

use std::collections::HashMap;
use std::time::Duration;

use fahao_store::{Replicas, StoreError, async_trait};
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use redis::{FromRedisValue, cmd};
use tokio::time::timeout;

use super::session::{RedisConnection, explain};
use crate::remote::directory::{Directory, Member};
use crate::remote::{self, Address, Endpoint, all_failed, failure};

/// How long the others may take once one Sentinel has answered.
const GRACE: Duration = Duration::from_millis(100);

pub struct Sentinels {
    address: Address,
    name: String,
    /// An idle link to each, in the URL's order.
    links: Vec<Mutex<Option<RedisConnection>>>,
    members: Mutex<Vec<Member>>,
}

/// One Sentinel's answer.
struct View {
    /// Rises at each failover.
    epoch: u64,
    primary: Member,
    members: Vec<Member>,
}

fn member(host: String, port: u16) -> Member {
    let endpoint = Endpoint { host, port };
    Member { name: endpoint.to_string(), endpoint }
}

impl Sentinels {
    /// `None` unless the address's hosts are Sentinels.
    pub fn new(address: &Address) -> Option<Self> {
        Some(Self {
            name: address.option("sentinel")?.into(),
            address: address.clone(),
            links: address.endpoints.iter().map(|_| Mutex::default()).collect(),
            members: Mutex::default(),
        })
    }

    async fn ask(
        &self,
        endpoint: &Endpoint,
        idle: &Mutex<Option<RedisConnection>>,
    ) -> Result<View, StoreError> {
        let known = idle.lock().take();
        if let Some(mut link) = known
            && let Ok(view) = self.view(&mut link).await
        {
            *idle.lock() = Some(link);
            return Ok(view);
        }
        let login = [self.address.option("sentinel_user"), self.address.option("sentinel_password")];
        let mut link = RedisConnection::open(&self.address, endpoint, login).await?;
        let view = self.view(&mut link).await?;
        *idle.lock() = Some(link);
        Ok(view)
    }

    async fn view(&self, link: &mut RedisConnection) -> Result<View, StoreError> {
        // The epoch is read first, so that an old primary is never paired with a newer one.
        let watched: HashMap<String, String> = self.details(link, "MASTER").await?;
        let found: Option<_> =
            link.run(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(&self.name)).await?;
        let unknown =
            || StoreError::permanent("it watches no primary of that name: correct `sentinel` in the URL");
        let primary = found.map(|(host, port)| member(host, port)).ok_or_else(unknown)?;
        let replicas: Vec<HashMap<String, String>> = self.details(link, "REPLICAS").await?;
        // Until a failover ends, the promoted server is among the replicas and the old primary is still watched.
        let address = |server: &HashMap<String, String>| {
            Some(member(server.get("ip")?.clone(), server.get("port")?.parse().ok()?))
        };
        let members =
            replicas.iter().chain([&watched]).filter_map(address).chain([primary.clone()]).collect();
        let epoch = watched.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
        Ok(View { epoch, primary, members })
    }

    /// Only `replicas=all` needs the right to these subcommands.
    async fn details<T: FromRedisValue + Default>(
        &self,
        link: &mut RedisConnection,
        what: &str,
    ) -> Result<T, StoreError> {
        match cmd("SENTINEL").arg(what).arg(&self.name).query_async(&mut link.connection).await {
            Ok(details) => Ok(details),
            Err(error) if error.code() == Some("NOPERM") && self.address.replicas()? == Replicas::All => {
                Err(failure::rights("SENTINEL MASTER and SENTINEL REPLICAS, for replicas=all"))
            }
            Err(error) if error.code() == Some("NOPERM") || error.to_string().contains("No such master") => {
                Ok(T::default())
            }
            Err(error) => Err(explain(error)),
        }
    }

    /// The word of the Sentinel that knows of the latest failover: one that is cut off goes on naming the old
    /// primary.
    pub async fn primary(&self) -> Result<Member, StoreError> {
        let ask = |(place, (endpoint, idle))| async move {
            let context = format!("Sentinel {endpoint} (its password is the option sentinel_password)");
            let view = self.ask(endpoint, idle).await.map_err(|error| remote::explain(context, &error))?;
            Ok((std::cmp::Reverse(place), view))
        };
        let mut asking: FuturesUnordered<_> =
            self.address.endpoints.iter().zip(&self.links).enumerate().map(ask).collect();
        let (mut views, mut failures) = (Vec::new(), Vec::new());
        while views.is_empty() {
            match asking.next().await {
                Some(Ok(view)) => views.push(view),
                Some(Err(failure)) => failures.push(failure),
                None => break,
            }
        }
        let rest = async {
            while let Some(answer) = asking.next().await {
                views.extend(answer);
            }
        };
        let _ = timeout(GRACE, rest).await;
        views.sort_unstable_by_key(|(place, view)| (view.epoch, *place));
        let (_, latest) = views.pop().ok_or_else(|| all_failed(&failures))?;
        // Each finds replicas by itself, and may promote one that the others have not found yet.
        let mut members = latest.members;
        let agreeing = views.into_iter().filter(|(_, view)| view.primary == latest.primary);
        members.extend(agreeing.flat_map(|(_, view)| view.members));
        members.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        members.dedup();
        *self.members.lock() = members;
        Ok(latest.primary)
    }
}

#[async_trait]
impl Directory for Sentinels {
    fn members(&self) -> Vec<Member> {
        self.members.lock().clone()
    }

    async fn look_up(&self) -> Result<Option<Member>, StoreError> {
        self.primary().await.map(Some)
    }
}
