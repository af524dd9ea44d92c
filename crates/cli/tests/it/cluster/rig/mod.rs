//! Several nodes on one store, callers that keep them busy, and a record of all that they issue.

mod journal;
mod link;
mod load;
mod stream;

use fahao_testkit::{StoreKind, StoreServer};
pub use journal::Journal;
pub use link::Link;
pub use load::Load;
pub use stream::{Order, Stream};

use crate::support::{Node, Response, wait_until};

/// Declares a module of tests that call `$body` with each store.
macro_rules! on_every_store {
    ($body:ident) => {
        mod $body {
            #[test]
            fn sqlite() {
                super::$body(fahao_testkit::StoreKind::Sqlite);
            }

            $crate::cluster::rig::on_servers!($body: mysql postgres redis etcd zookeeper);
        }
    };
}

/// Declares a test for each server named, inside a module beside `$body`.
macro_rules! on_servers {
    ($body:ident: $($server:ident)+) => { $($crate::cluster::rig::on_servers!($body, $server);)+ };
    ($body:ident, mysql) => { $crate::cluster::rig::on_servers!($body, mysql, MySql, "needs mariadb-server"); };
    ($body:ident, postgres) => { $crate::cluster::rig::on_servers!($body, postgres, Postgres, "needs postgresql"); };
    ($body:ident, redis) => { $crate::cluster::rig::on_servers!($body, redis, Redis, "needs redis-server"); };
    ($body:ident, etcd) => { $crate::cluster::rig::on_servers!($body, etcd, Etcd, "needs etcd-server"); };
    ($body:ident, zookeeper) => { $crate::cluster::rig::on_servers!($body, zookeeper, ZooKeeper, "needs zookeeper"); };
    ($body:ident, $test:ident, $kind:ident, $needs:literal) => {
        #[test]
        #[ignore = $needs]
        fn $test() {
            super::$body(fahao_testkit::StoreKind::$kind);
        }
    };
}

pub(crate) use {on_every_store, on_servers};

/// Nodes that each reach one store by a link of their own.
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
    pub store: StoreServer,
}

impl Cluster {
    pub fn start(kind: StoreKind, size: usize, streams: &[Stream]) -> Self {
        Self::start_with(kind, size, streams, |_, node| node)
    }

    /// As `start`, with `adjust` applied to each node first.
    pub fn start_with(
        kind: StoreKind,
        size: usize,
        streams: &[Stream],
        adjust: impl Fn(usize, Node) -> Node,
    ) -> Self {
        let store = StoreServer::start(kind);
        let links: Vec<_> = (0..size).map(|_| Link::to(&store)).collect();
        let nodes = links.iter().enumerate().map(|(at, link)| adjust(at, node_on(&link.url, streams)));
        Self { nodes: start_together(nodes), links, store }
    }

    /// Kills the store. SQLite has no process, so its folder vanishes instead.
    pub fn kill_store(&mut self) {
        match self.store.kind() {
            StoreKind::Sqlite => self.links.iter().for_each(Link::cut),
            _ => self.store.kill(),
        }
    }

    pub fn restart_store(&mut self) {
        match self.store.kind() {
            StoreKind::Sqlite => self.links.iter().for_each(Link::heal),
            _ => self.store.restart(),
        }
    }

    /// Runs `meanwhile` while the store hangs.
    pub fn with_store_hung(&self, meanwhile: impl FnOnce()) {
        let lock = self.lock_sqlite();
        if lock.is_some() {
            return meanwhile();
        }
        self.store.pause();
        meanwhile();
        self.store.resume();
    }

    /// Pauses a node at a moment when it does not hold SQLite's write lock, which would stop the others too.
    pub fn pause_alone(&self, at: usize) {
        let _lock = self.lock_sqlite();
        self.nodes[at].pause();
        let threads = format!("/proc/{}/task", self.nodes[at].pid());
        wait_until("every thread to stop", || {
            std::fs::read_dir(&threads).unwrap().flatten().all(|thread| {
                std::fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
            })
        });
    }

    /// Holds the write lock, if the store is SQLite.
    pub fn lock_sqlite(&self) -> Option<rusqlite::Connection> {
        let connection = rusqlite::Connection::open(self.store.url().strip_prefix("sqlite://")?).unwrap();
        wait_until("SQLite's write lock", || connection.execute_batch("BEGIN IMMEDIATE").is_ok());
        Some(connection)
    }
}

/// An unstarted node whose config file declares the streams' generators.
pub fn node_on(url: &str, streams: &[Stream]) -> Node {
    let tables =
        streams.iter().map(|stream| format!("[generators.{}]\n{}\n", stream.name, stream.definition));
    Node::new().store(url).config(&tables.collect::<String>())
}

/// Starts the nodes at the same moment, so that they race to set up the store.
pub fn start_together(nodes: impl IntoIterator<Item = Node>) -> Vec<Node> {
    let mut nodes: Vec<_> = nodes.into_iter().collect();
    std::thread::scope(|scope| {
        for node in &mut nodes {
            scope.spawn(|| start(node));
        }
    });
    nodes
}

/// Starts a node, and again if a busy machine made the store time out. Any other failure is the test's.
pub fn start(node: &mut Node) {
    wait_until("a node to start", || match node.try_start() {
        Ok(()) => true,
        Err(said) if ["answer", "locked", "check the server"].iter().any(|words| said.contains(words)) => {
            false
        }
        Err(said) => panic!("the node did not start:\n{said}"),
    });
}

/// Asks until the node answers 503 with `words`, and returns that answer.
pub fn wait_for_refusal(
    node: &Node,
    journal: &Journal,
    stream: &Stream,
    count: u32,
    words: &str,
) -> Response {
    let (mut http, mut refusal) = (node.http(), None);
    wait_until(&format!("a 503 from {} with {words:?}", stream.name), || {
        let response = journal.call(&mut http, stream, count, None).unwrap();
        refusal = Some(response).filter(|response| response.status == 503 && response.body.contains(words));
        refusal.is_some()
    });
    refusal.unwrap()
}

/// A store that lost nothing must never be accused of it.
pub fn assert_never_stopped(nodes: &[Node]) {
    for log in nodes.iter().map(Node::log) {
        assert!(!log.contains("issuing has stopped") && !log.contains("panicked"));
    }
}

/// The number in an environment variable, if it is set.
pub fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.trim().parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}
