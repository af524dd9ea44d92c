use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Journal, Order, Stream};
use crate::support::{Http, Node, Response, wait_until};

/// Paced callers: one for each stream on each node.
pub struct Load(Vec<(Arc<Caller>, JoinHandle<()>)>);

struct Caller {
    stream: Stream,
    home: usize,
    ports: Vec<u16>,
    journal: Arc<Journal>,
    pace: Duration,
    /// IDs a call; 0 for a mix of small sizes.
    batch: AtomicU32,
    served: AtomicU64,
    failed: AtomicU64,
    last_failure: Mutex<String>,
    stopping: AtomicBool,
}

impl Load {
    pub fn start(nodes: &[Node], streams: &[Stream], journal: &Arc<Journal>, pace: Duration) -> Self {
        let pairs = (0..nodes.len()).flat_map(|home| streams.iter().map(move |stream| (home, *stream)));
        let callers = pairs.map(|(home, stream)| {
            let caller = Arc::new(Caller {
                stream,
                home,
                ports: nodes.iter().map(|node| node.http_port).collect(),
                journal: journal.clone(),
                pace,
                batch: 0.into(),
                served: 0.into(),
                failed: 0.into(),
                last_failure: Mutex::default(),
                stopping: false.into(),
            });
            (caller.clone(), thread::spawn(move || caller.run()))
        });
        Self(callers.collect())
    }

    /// Waits until every caller has been served afresh.
    pub fn wait_for_service(&self) {
        self.wait_for_calls(2, |_| true);
    }

    /// Waits until each caller on the chosen nodes has been served `calls` more times.
    pub fn wait_for_calls(&self, calls: u64, is_chosen: impl Fn(usize) -> bool) {
        let chosen = self.0.iter().filter(|(caller, _)| is_chosen(caller.home));
        let goals: Vec<_> = chosen.map(|entry| (entry, entry.0.served.load(Relaxed) + calls)).collect();
        for ((caller, thread), goal) in goals {
            wait_until(&format!("node {} to serve {}", caller.home, caller.stream.name), || {
                assert!(!thread.is_finished(), "a caller saw a promise broken");
                caller.served.load(Relaxed) >= goal
            });
        }
    }

    /// How many calls have been served, and how many have failed.
    pub fn calls(&self, stream: &Stream) -> (u64, u64) {
        let callers =
            || self.0.iter().map(|(caller, _)| caller).filter(|caller| caller.stream.name == stream.name);
        (
            callers().map(|caller| caller.served.load(Relaxed)).sum(),
            callers().map(|caller| caller.failed.load(Relaxed)).sum(),
        )
    }

    /// Sets how many IDs the stream's callers ask for at once; 0 for a mix of small sizes.
    pub fn set_batch(&self, stream: &Stream, batch: u32) {
        for (caller, _) in self.0.iter().filter(|(caller, _)| caller.stream.name == stream.name) {
            caller.batch.store(batch, Relaxed);
        }
    }

    /// Lets each caller finish its call, retries included.
    pub fn finish(mut self) {
        self.0.iter().for_each(|(caller, _)| caller.stopping.store(true, Relaxed));
        for (_, thread) in self.0.drain(..) {
            thread.join().expect("a caller saw a promise broken");
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        for (caller, _) in &self.0 {
            caller.stopping.store(true, Relaxed);
            let failure = caller.last_failure.lock().unwrap();
            if !failure.is_empty() {
                eprintln!("the last failure of {} on node {}: {failure}", caller.stream.name, caller.home);
            }
        }
    }
}

impl Caller {
    fn run(&self) {
        let mut clients: Vec<_> = self.ports.iter().map(|&port| Http::new(port)).collect();
        let mut highest = String::new();
        for round in (0..).take_while(|_| !self.stopping.load(Relaxed)) {
            let count = Some(self.batch.load(Relaxed)).filter(|&batch| batch > 0).unwrap_or(1 + round % 3);
            if self.stream.retries {
                self.call_until_served(&mut clients, count);
            } else {
                let answer = self.journal.call(&mut clients[self.home], &self.stream, count, None);
                self.note(&answer);
                self.check_rising(answer.ok(), &mut highest);
            }
            thread::sleep(self.pace);
        }
    }

    fn call_until_served(&self, clients: &mut [Http], count: u32) {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        let (began, key, mut at) = (Instant::now(), KEYS.fetch_add(1, Relaxed).to_string(), self.home);
        wait_until("a retry to be served", || {
            let answer = self.journal.call_since(began, &mut clients[at], &self.stream, count, Some(&key));
            at = (at + 1) % clients.len();
            self.note(&answer)
        });
    }

    /// Counts the answer, and says whether it held IDs.
    fn note(&self, answer: &std::io::Result<Response>) -> bool {
        let failure = match answer {
            Ok(response) if response.status == 200 => {
                self.served.fetch_add(1, Relaxed);
                return true;
            }
            Ok(response) => response.body.clone(),
            Err(error) => error.to_string(),
        };
        self.failed.fetch_add(1, Relaxed);
        *self.last_failure.lock().unwrap() = failure;
        false
    }

    /// While the connection lasts, the same process is answering.
    fn check_rising(&self, response: Option<Response>, highest: &mut String) {
        let Some(response) = response.filter(|response| response.header("connection") != Some("close"))
        else {
            return highest.clear();
        };
        if response.status == 200 && self.stream.order == Order::Node {
            let (first, name) = (response.body.lines().next().unwrap(), self.stream.name);
            assert!((first.len(), first) > (highest.len(), highest), "{name} gave {first} after {highest}");
            *highest = response.body.lines().next_back().unwrap().into();
        }
    }
}
