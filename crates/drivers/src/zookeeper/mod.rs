//! ZooKeeper. A commit is one `multi`.

mod paths;
mod session;

use std::collections::BTreeSet;

use fahao_store::{Key, Op, Page, Probe, Record, Replication, StoreError, async_trait};
use futures_util::future::{FutureExt, join_all};
pub use session::{connect, explain, parse};
use zookeeper_client::{
    Acl, Acls, Client, CreateMode, CreateOptions, Error, MultiWriteError, Permission, StateWatcher,
};

use crate::remote::packed::{pack, unpack};
use crate::remote::{Address, Connection, Endpoint, Verdict, failure};

/// A page is whole buckets, added until it has this many records.
const PAGE_RECORDS: usize = 512;

pub(crate) struct ZooKeeper {
    client: Client,
    states: StateWatcher,
    root: String,
    acls: Acls<'static>,
}

fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>, StoreError> {
    match result {
        Err(Error::NoNode) => Ok(None),
        other => other.map(Some).map_err(explain),
    }
}

/// The znodes above the root are left open, because other applications may come to share them.
async fn make_root(client: &Client, root: &str, acls: Acls<'static>) -> Result<(), StoreError> {
    if let Some((parent, _)) = root.rsplit_once('/').filter(|(parent, _)| !parent.is_empty())
        && client.check_stat(parent).await.map_err(explain)?.is_none()
    {
        client.mkdir(parent, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.map_err(explain)?;
    }
    client.mkdir(root, &CreateMode::Persistent.with_acls(acls)).await.map_err(explain)
}

impl ZooKeeper {
    fn persistent(&self) -> CreateOptions<'static> {
        CreateMode::Persistent.with_acls(self.acls)
    }

    /// Makes the reads sent after it current. `sync` would not: a deposed leader answers it without a quorum.
    /// A `multi` always passes through one, even if it only checks.
    fn catch_up(&self) -> impl Future<Output = Result<(), StoreError>> {
        let mut barrier = self.client.new_multi_writer();
        let sent = barrier.add_check_version(&self.root, -1).map(|()| barrier.commit());
        async { unless_missing(sent.map_err(explain)?.await.map_err(Error::from)).map(drop) }
    }

    /// Sends every request before it waits for any, as the client sends when it is called.
    async fn fetch(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let paths: Vec<_> = keys.iter().map(|key| paths::record(&self.root, key)).collect();
        let replies = join_all(Vec::from_iter(paths.iter().map(|path| self.client.get_data(path)))).await;
        replies
            .into_iter()
            .map(|reply| unless_missing(reply)?.map(|(data, _)| unpack(&data)).transpose())
            .collect()
    }

    async fn children(&self, path: String) -> Result<Vec<String>, StoreError> {
        Ok(unless_missing(self.client.list_children(&path).await)?.unwrap_or_default())
    }

    /// Creates the namespaces and buckets that new records need. The server removes a bucket once it is empty.
    async fn make_room(&self, ops: &[Op]) -> Result<(), StoreError> {
        let new_keys = || ops.iter().filter(|op| matches!(op, Op::Create(..))).map(Op::key);
        let namespaces: BTreeSet<_> =
            new_keys().map(|key| paths::namespace(&self.root, &key.namespace)).collect();
        let buckets: BTreeSet<_> = new_keys().map(|key| paths::bucket(&self.root, key)).collect();
        let (persistent, container) = (self.persistent(), CreateMode::Container.with_acls(self.acls));
        let levels = (namespaces.iter().map(|path| (path, &persistent)))
            .chain(buckets.iter().map(|path| (path, &container)));
        let sent: Vec<_> = levels.map(|(path, options)| self.client.create(path, &[], options)).collect();
        join_all(sent).await.into_iter().try_for_each(|reply| match reply {
            Ok(_) | Err(Error::NodeExists) => Ok(()),
            Err(error) => Err(explain(error)),
        })
    }

    async fn multi(&self, ops: &[Op]) -> Result<(), MultiWriteError> {
        let (mut multi, options) = (self.client.new_multi_writer(), self.persistent());
        for op in ops {
            let path = paths::record(&self.root, op.key());
            match op {
                Op::Create(_, new) => multi.add_create(&path, &pack(new), &options)?,
                Op::Replace(_, old, new) => {
                    multi.add_delete(&paths::token(&path, *old), None)?;
                    multi.add_set_data(&path, &pack(new), None)?;
                }
                Op::Delete(_, old) => {
                    multi.add_delete(&paths::token(&path, *old), None)?;
                    multi.add_delete(&path, None)?;
                }
                Op::Check(_, old) => multi.add_check_version(&paths::token(&path, *old), -1)?,
            }
            if let Some(new) = op.record() {
                multi.add_create(&paths::token(&path, new.token), &[], &options)?;
            }
        }
        multi.commit().await.map(drop)
    }
}

#[async_trait]
impl Connection for ZooKeeper {
    /// With the longest names, this fits the default request limit of 1 MiB.
    const MAX_OPS: usize = 128;

    fn parse(url: &str) -> Result<Address, StoreError> {
        parse(url)
    }

    async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        let root = format!("/{}", if address.path.is_empty() { "fahao" } else { &address.path });
        let own = if address.user.is_some() { Acls::creator_all() } else { Acls::anyone_all() };
        let client = session::connect_to(address, endpoint).await?;
        if unless_missing(client.get_data(&root).await)?.is_none() {
            make_root(&client, &root, own).await?;
        }
        // While the root is open, nodes without this login may be at work, and must read what this one writes.
        let is_open = |acl: &Acl| acl.scheme() == "world" && acl.permission().has(Permission::CREATE);
        let (root_acls, _) = client.get_acl(&root).await.map_err(explain)?;
        let acls = if root_acls.iter().any(is_open) { Acls::anyone_all() } else { own };
        Ok(Self { states: client.state_watcher(), client, root, acls })
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        Ok(tokio::try_join!(self.catch_up(), self.fetch(keys))?.1)
    }

    async fn scan(&mut self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let parent = paths::namespace(&self.root, namespace);
        let ((), mut buckets) = tokio::try_join!(self.catch_up(), self.children(parent.clone()))?;
        buckets.retain(|bucket| bucket.as_bytes() >= cursor.unwrap_or_default());
        buckets.sort_unstable();
        // Buckets are about equally full, so each round shows how many the next may take.
        let (mut keys, mut listed) = (Vec::new(), 0);
        while listed < buckets.len() && keys.len() < PAGE_RECORDS {
            let wanted = if listed == 0 { 4 } else { listed * PAGE_RECORDS / keys.len().max(1) + 1 };
            let round = &buckets[listed..wanted.min(buckets.len())];
            listed += round.len();
            for children in
                join_all(round.iter().map(|bucket| self.children(format!("{parent}/{bucket}")))).await
            {
                for child in children? {
                    keys.push(Key::new(namespace, paths::name(&child).ok_or_else(failure::foreign)?));
                }
            }
        }
        let found = self.fetch(&keys).await?;
        let records =
            keys.into_iter().zip(found).filter_map(|(key, record)| Some((key.name, record?))).collect();
        Ok(Page { records, next: buckets.get(listed).map(|bucket| bucket.clone().into_bytes()) })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Verdict, StoreError> {
        let mut made_room = false;
        loop {
            let Err(error) = self.multi(ops).await else { return Ok(Verdict::Committed) };
            let MultiWriteError::OperationFailed {
                index,
                source: source @ (Error::NoNode | Error::NodeExists),
            } = error
            else {
                return Err(explain(error.into()));
            };
            let steps = |op: &Op| match op {
                Op::Check(..) => 1,
                Op::Create(..) | Op::Delete(..) => 2,
                Op::Replace(..) => 3,
            };
            let failed = ops.iter().flat_map(|op| std::iter::repeat_n(op, steps(op))).nth(index);
            if source != Error::NoNode || !matches!(failed, Some(Op::Create(..))) || made_room {
                return Ok(Verdict::Conflict);
            }
            // The server has refused the whole commit for want of a bucket, so sending it again is safe.
            self.make_room(ops).await?;
            made_room = true;
        }
    }

    /// ZooKeeper tells a client neither its time nor which ensemble it is.
    async fn probe(&mut self) -> Result<Probe, StoreError> {
        self.client.sync(&self.root).await.map_err(explain)?;
        Ok(Probe { replication: Replication::consensus(), ..Probe::default() })
    }

    /// ZooKeeper syncs a quorum before it answers, and shows no setting that says otherwise.
    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }

    fn check_unbroken(&mut self) -> Result<(), StoreError> {
        match tokio::task::unconstrained(self.states.changed()).now_or_never() {
            Some(_) => Err(explain(Error::ConnectionLoss)),
            None => Ok(()),
        }
    }
}
