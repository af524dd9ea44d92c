//! A primary and its asynchronous replicas, and what operators and accidents do to them.

mod mysql;
mod postgres;
mod redis;

use crate::{Options, Sentinel, StoreKind, StoreServer, wait_until};

const SENTINEL_PASSWORD: &str = "watcher";

/// What becomes of the old primary when a replica is promoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It ends with SIGKILL.
    Killed,
    /// It hangs, until [`StoreServer::resume`] or [`ReplicaSet::rejoin`].
    Paused,
    /// Nobody fences it, and it goes on taking writes. A Sentinel demotes it after about 8 s.
    Serving,
}

/// One database's own commands for replication. Each leaves the server to restart in the role that it was given.
trait Dialect: Sync {
    /// Starts an empty server that others can follow. `place` counts from 1.
    fn found(&self, place: usize) -> StoreServer;
    /// Prepares a server for a first [`rebuild`](Self::rebuild).
    fn recruit(&self, place: usize) -> StoreServer {
        self.found(place)
    }
    /// Replaces the server's data with `upstream`'s and has it follow that. It may be stopped.
    fn rebuild(&self, server: &mut StoreServer, upstream: &StoreServer);
    /// Makes a running server a read-only replica of `upstream`, with the data that it has.
    fn follow(&self, server: &mut StoreServer, upstream: &StoreServer);
    fn set_lagging(&self, replica: &StoreServer, is_lagging: bool);
    /// Whether a replica that lags has writes that `primary` will never have.
    fn is_ahead(&self, replica: &StoreServer, primary: &StoreServer) -> bool;
    fn catch_up(&self, replica: &StoreServer, primary: &StoreServer);
    fn promote(&self, replica: &mut StoreServer);
    /// Stops a primary's writes, and returns once `heir` has them all.
    fn hand_over(&self, primary: &mut StoreServer, heir: &StoreServer);
}

/// Servers of MySQL, PostgreSQL or Redis, of which the first begins as the primary.
///
/// Methods name a server by its index in [`members`](Self::members).
pub struct ReplicaSet {
    /// Every server, killed ones too. One that is restarted keeps its role.
    pub members: Vec<StoreServer>,
    primary: usize,
    sentinel: Option<Sentinel>,
    dialect: &'static dyn Dialect,
}

impl ReplicaSet {
    /// Starts `size` servers, and waits until the replicas have caught up.
    pub fn start(kind: StoreKind, size: usize) -> Self {
        let dialect: &dyn Dialect = match kind {
            StoreKind::MySql => &mysql::MySql,
            StoreKind::Postgres => &postgres::Postgres,
            StoreKind::Redis => &redis::Redis,
            _ => panic!("{kind:?} has no replicas"),
        };
        let members = std::thread::scope(|scope| {
            let start = |place| if place == 1 { dialect.found(place) } else { dialect.recruit(place) };
            let starting: Vec<_> = (1..=size).map(|place| scope.spawn(move || start(place))).collect();
            starting.into_iter().map(|thread| thread.join().expect("start a server")).collect()
        });
        let mut set = Self { members, primary: 0, sentinel: None, dialect };
        (1..size).for_each(|index| set.rejoin(index));
        set
    }

    /// Starts `size` servers of Redis and a Sentinel, which fails over only at [`promote`](Self::promote).
    pub fn start_with_sentinel(size: usize) -> Self {
        let mut set = Self::start(StoreKind::Redis, size);
        let sentinel = Sentinel::start(&set.members[0], SENTINEL_PASSWORD);
        sentinel.obey_only_orders();
        wait_until("Sentinel to find the replicas", || {
            set.members[1..].iter().all(|one| sentinel.knows(one))
        });
        set.sentinel = Some(sentinel);
        set
    }

    /// The URL that lists every server, or names the Sentinel.
    pub fn url(&self) -> String {
        match &self.sentinel {
            Some(sentinel) => {
                let base = self.members[0].url_via(&[sentinel.port()]);
                format!("{base}?sentinel=main&sentinel_password={SENTINEL_PASSWORD}")
            }
            None => self.members[0].url_via(&Vec::from_iter(self.members.iter().map(StoreServer::port))),
        }
    }

    /// The URL with an option, such as `replicas=all`.
    pub fn url_with(&self, option: &str) -> String {
        format!("{}{}{option}", self.url(), if self.sentinel.is_some() { '&' } else { '?' })
    }

    /// The Sentinel, if there is one.
    pub fn sentinel(&self) -> Option<&Sentinel> {
        self.sentinel.as_ref()
    }

    /// What fahao calls a server, given [`url`](Self::url).
    pub fn name(&self, index: usize) -> String {
        match self.sentinel {
            Some(_) => format!("127.0.0.1:{}", self.members[index].port()),
            None => (index + 1).to_string(),
        }
    }

    /// The server that was promoted last.
    pub fn primary(&self) -> usize {
        self.primary
    }

    /// All the other servers, whatever their state.
    pub fn others(&self) -> Vec<usize> {
        (0..self.members.len()).filter(|&index| index != self.primary).collect()
    }

    /// From now on a replica receives nothing. It still answers.
    pub fn lag(&self, replica: usize) {
        self.dialect.set_lagging(&self.members[replica], true);
    }

    /// Ends a [`lag`](Self::lag). It does not wait for the replica to catch up.
    pub fn end_lag(&self, replica: usize) {
        self.dialect.set_lagging(&self.members[replica], false);
    }

    /// Waits until a replica has all that the primary has now.
    pub fn catch_up(&self, replica: usize) {
        self.dialect.catch_up(&self.members[replica], &self.members[self.primary]);
    }

    /// Makes a replica the primary with whatever it has received, and returns the old primary.
    ///
    /// Other replicas go on following the old one until [`repoint`](Self::repoint), unless a Sentinel moves them.
    pub fn promote(&mut self, replica: usize, fate: Fate) -> usize {
        assert_ne!(replica, self.primary, "it is the primary already");
        let old = std::mem::replace(&mut self.primary, replica);
        match fate {
            Fate::Killed => self.members[old].kill(),
            Fate::Paused => self.members[old].pause(),
            Fate::Serving => {}
        }
        if let Some(sentinel) = &self.sentinel {
            let is_rival = |&(index, server): &(usize, &StoreServer)| {
                index != replica && index != old && server.process.is_some() && !server.is_paused()
            };
            let rivals = Vec::from_iter(self.members.iter().enumerate().filter(is_rival).map(|it| it.1));
            sentinel.elect(&self.members[replica], &rivals);
            redis::start_as_primary(&mut self.members[replica]);
        } else {
            self.dialect.promote(&mut self.members[replica]);
        }
        old
    }

    /// Has a running replica follow the primary, ends its lag, and waits until it has caught up. It is rebuilt
    /// only if it has writes that the primary lacks.
    pub fn repoint(&mut self, replica: usize) {
        self.lag(replica);
        if self.dialect.is_ahead(&self.members[replica], &self.members[self.primary]) {
            return self.rejoin(replica);
        }
        self.follow(replica, self.primary);
        self.catch_up(replica);
    }

    /// Has a running server follow any other with the data that it has, fit or not, and does not wait for it.
    pub fn follow(&mut self, index: usize, upstream: usize) {
        let [server, upstream] = self.members.get_disjoint_mut([index, upstream]).expect("two servers");
        self.dialect.follow(server, upstream);
    }

    /// Makes any other server a replica with a fresh copy of the primary's data, and waits until it has caught up.
    /// One that was killed or paused takes no write on the way.
    pub fn rejoin(&mut self, index: usize) {
        let [server, primary] =
            self.members.get_disjoint_mut([index, self.primary]).expect("not the primary");
        if server.is_paused() {
            server.kill();
        }
        self.dialect.rebuild(server, primary);
        self.catch_up(index);
    }

    /// [`promote`](Self::promote)s, then repoints the other replicas and has the old primary rejoin.
    pub fn fail_over(&mut self, replica: usize, fate: Fate) {
        let old = self.promote(replica, fate);
        self.others().into_iter().filter(|&other| other != old).for_each(|other| self.repoint(other));
        self.rejoin(old);
    }

    /// A planned change of primary, as for a fail-back. No write is lost, and all the others follow the new one.
    ///
    /// Under a Sentinel, which knows no planned change, it may lose the last writes.
    pub fn switch_over(&mut self, replica: usize) {
        if self.sentinel.is_some() {
            self.catch_up(replica);
            return self.fail_over(replica, Fate::Serving);
        }
        let old = self.primary;
        let [primary, heir] = self.members.get_disjoint_mut([old, replica]).expect("not the primary");
        self.dialect.hand_over(primary, heir);
        self.promote(replica, Fate::Serving);
        self.follow(old, replica);
        self.catch_up(old);
        self.others().into_iter().filter(|&other| other != old).for_each(|other| self.repoint(other));
    }
}

fn with_args(args: &str) -> Options {
    Options { args: args.split_whitespace().map(Into::into).collect(), ..Options::default() }
}
