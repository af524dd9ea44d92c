//! SQLite: one connection on a thread of its own, one hop for each call.

mod database;
mod failure;
mod fork;
mod machine;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

use database::Database;
use fahao_store::{Key, Op, Outcome, Page, Probe, Record, Store, StoreError, async_trait};
use failure::Failure;
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub struct Sqlite {
    /// `None` tells the thread to end.
    jobs: mpsc::Sender<Option<Job>>,
    thread: Option<JoinHandle<()>>,
    process: u32,
}

struct Worker {
    path: PathBuf,
    slot: fork::Slot,
}

impl Worker {
    fn run<T>(&mut self, work: impl FnOnce(&Database) -> Result<T, Failure>) -> Result<T, Failure> {
        let mut slot = self.slot.lock();
        // A failure drops the connection, and with it any open transaction.
        let database = slot.take_or_open(&self.path)?;
        let result = work(&database);
        // Checked afterwards: a commit to a file that has lost its name is lost at the next start.
        database.check_in_place()?;
        let value = result?;
        slot.keep(database);
        Ok(value)
    }
}

impl Sqlite {
    pub fn open(path: &str) -> Result<Self, StoreError> {
        let path =
            std::path::absolute(Path::new(path)).ok().filter(|_| path != ":memory:").ok_or_else(|| {
                StoreError::permanent("a SQLite URL must name a file, as in sqlite:///var/lib/fahao/fahao.db")
            })?;
        let (jobs, queue) = mpsc::channel::<Option<Job>>();
        let thread = std::thread::Builder::new()
            .name("fahao-sqlite".into())
            .spawn(move || {
                let mut worker = Worker { path, slot: fork::Slot::new() };
                while let Ok(Some(job)) = queue.recv() {
                    job(&mut worker);
                }
            })
            .map_err(|error| StoreError::transient(format!("cannot start SQLite's thread: {error}")))?;
        Ok(Self { jobs, thread: Some(thread), process: std::process::id() })
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |worker| {
            if !reply.is_closed() {
                let _ = reply.send(worker.run(work).map_err(|failure| failure.explain(&worker.path)));
            }
        });
        // A job that cannot be sent is dropped, which the answer reports.
        let _ = self.jobs.send(Some(job));
        answer.await.unwrap_or_else(|_| Err(StoreError::permanent("SQLite's thread ended: restart fahao")))
    }
}

impl Drop for Sqlite {
    /// Waits for the file to be closed, so that the caller may then copy or remove it.
    fn drop(&mut self) {
        let thread = self.thread.take();
        if self.process != std::process::id() {
            // A forked child has the handle but not the thread.
            return std::mem::forget(thread);
        }
        let _ = self.jobs.send(None);
        let _ = thread.map(JoinHandle::join);
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let keys = keys.to_vec();
        self.call(move |database| database.read(&keys)).await
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let from = Key::new(namespace, cursor.unwrap_or_default());
        self.call(move |database| database.scan(&from)).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        let ops = ops.to_vec();
        self.call(move |database| database.commit(&ops)).await
    }

    fn max_ops(&self) -> usize {
        1024
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        let place = self.call(Database::place).await?;
        Ok(Probe { place: Some(place), ..Probe::default() })
    }

    /// Every setting that matters is set on connecting.
    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        self.call(|_| Ok(Vec::new())).await
    }
}
