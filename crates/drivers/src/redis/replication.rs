//! Where a primary and its replicas stand, by replication ID and offset.
//!
//! With `appendfsync always`, a server syncs what it has applied before it sends any reply. So the offset in a
//! replica's `INFO` is on its disk, unless its append-only file is being written for the first time.

use std::sync::Arc;

use fahao_store::{Key, Record, Replication, Sighting, StoreError, async_trait};
use parking_lot::Mutex;
use redis::cmd;

use super::session::{self, RedisConnection, require_primary};
use super::{Redis, hash, prefix, risks};
use crate::remote::packed::unpack;
use crate::remote::replicas::{History, Look, Mark, Replicated, Standing, Visitor};
use crate::remote::{Address, Endpoint};

/// One answer to `INFO`, all of which is true of one moment.
pub struct Info<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Info<'a> {
    /// It is read for every confirmation, so the text is split only once.
    pub fn new(text: &'a str) -> Self {
        Self(text.lines().filter_map(|line| line.split_once(':')).collect())
    }

    fn text(&self, name: &str) -> &str {
        self.0.iter().find(|field| field.0 == name).map_or("", |field| field.1)
    }

    fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    /// The replication ID that a primary followed until it was promoted.
    fn former_id(&self) -> Option<&str> {
        Some(self.text("master_replid2")).filter(|id| id.bytes().any(|digit| digit != b'0'))
    }

    fn was_replica(&self) -> bool {
        self.former_id().is_some() || self.number("total_net_repl_input_bytes") > 0
    }

    /// Each promotion makes a new replication ID. So does a first replica, which is no change of server: the ID is
    /// left out for one that has never been a replica.
    pub fn server(&self) -> String {
        let run_id = self.text("run_id");
        if self.was_replica() { format!("{run_id} {}", self.text("master_replid")) } else { run_id.into() }
    }

    /// A full resync starts a new append-only file. It leaves no other trace, so an ordinary rewrite counts too.
    fn run(&self) -> String {
        let followed = if self.text("role") == "master" {
            self.former_id().unwrap_or("")
        } else {
            self.text("master_replid")
        };
        format!("{} {followed} {}", self.text("run_id"), self.number("aof_rewrites"))
    }

    pub fn replication(&self) -> Replication {
        let has_asynchronous_replica = self.number("connected_slaves") > 0;
        let had_replica = self.number("repl_backlog_active") + self.number("sync_full") > 0;
        Replication {
            run: self.run(),
            is_replicated: has_asynchronous_replica || had_replica || self.was_replica(),
            has_asynchronous_replica,
            ..Replication::default()
        }
    }

    fn history(&self, offset: &str) -> History {
        History::up_to(self.text("master_replid"), self.number(offset))
    }
}

#[async_trait]
impl Replicated for Redis {
    type Visitor = RedisVisitor;

    const SOURCE: &str = "replication ID";

    async fn mark(&mut self) -> Result<Mark, StoreError> {
        let text: String = self.link.run(&cmd("INFO")).await?;
        require_primary(&text)?;
        let info = Info::new(&text);
        Ok(Mark {
            server: info.server(),
            instance: info.text("run_id").into(),
            position: info.history("master_repl_offset").into(),
            awaited: String::new(),
        })
    }
}

/// The last answer that showed a replica with a whole append-only file.
pub(crate) struct Whole {
    run_id: String,
    replid: String,
    offset: u64,
}

pub(crate) struct RedisVisitor {
    link: RedisConnection,
    prefix: String,
    whole: Arc<Mutex<Option<Whole>>>,
}

/// Whether the append-only file holds all that the replica has applied.
///
/// It does during an ordinary rewrite, and does not during the one that follows a full resync, but `INFO` shows
/// both alike. A resync empties the backlog, so there was none if that still reaches back to a whole file.
fn is_file_whole(info: &Info, last: &mut Option<Whole>) -> bool {
    let (run_id, replid) = (info.text("run_id"), info.text("master_replid"));
    let is_rewriting = info.number("aof_rewrite_in_progress") + info.number("aof_rewrite_scheduled") > 0;
    let backlog_from = info.number("repl_backlog_first_byte_offset");
    let has_not_resynced = |last: &Whole| {
        last.run_id == run_id && last.replid == replid && (1..=last.offset).contains(&backlog_from)
    };
    let is_whole = info.text("aof_enabled") == "1"
        && info.text("aof_last_write_status") == "ok"
        && (!is_rewriting || last.as_ref().is_some_and(has_not_resynced));
    let offset = info.number("slave_repl_offset");
    *last = is_whole.then(|| Whole { run_id: run_id.into(), replid: replid.into(), offset });
    is_whole
}

#[async_trait]
impl Visitor for RedisVisitor {
    type Memory = Mutex<Option<Whole>>;

    async fn open(
        address: &Address,
        endpoint: &Endpoint,
        whole: Arc<Self::Memory>,
    ) -> Result<Self, StoreError> {
        Ok(Self { link: session::open(address, endpoint).await?.0, prefix: prefix(address), whole })
    }

    async fn read(&mut self, key: &Key) -> Result<Option<Record>, StoreError> {
        let packed: Option<Vec<u8>> =
            self.link.run(cmd("HGET").arg(hash(&self.prefix, &key.namespace)).arg(&key.name)).await?;
        packed.as_deref().map(unpack).transpose()
    }

    async fn sight(&mut self, key: &Key) -> Result<Sighting, StoreError> {
        let is_primary =
            require_primary(&self.link.run::<String>(cmd("INFO").arg("replication")).await?).is_ok();
        Ok(if is_primary { Sighting::Writable(self.read(key).await?) } else { Sighting::ReadOnly })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        risks(&mut self.link, &[("slave-read-only", "yes")]).await
    }

    async fn look(&mut self, _: &Mark) -> Result<Look, StoreError> {
        let text: String = self.link.run(&cmd("INFO")).await?;
        let info = Info::new(&text);
        let standing = if info.text("role") != "slave" || info.text("slave_read_only") != "1" {
            Standing::Writable
        } else if info.text("master_link_status") != "up" {
            // In a full resync it shows its old offset, while its data is being replaced.
            Standing::Unready("its link to the primary is down, or it is resyncing: check its log")
        } else if !is_file_whole(&info, &mut self.whole.lock()) {
            Standing::Unready(
                "its append-only file is not yet whole: wait for the rewrite, and check its log",
            )
        } else {
            Standing::Following { position: info.history("slave_repl_offset").into(), stream: None }
        };
        Ok(Look { instance: info.text("run_id").into(), run: info.run(), standing })
    }
}
