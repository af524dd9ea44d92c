//! A line on standard error for each second of a long command.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::exit::note;

pub struct EachSecond {
    began: Instant,
    last_second: AtomicU64,
}

impl EachSecond {
    pub fn new() -> Self {
        Self { began: Instant::now(), last_second: AtomicU64::new(0) }
    }

    pub fn report(&self, what: &str, done: usize, total: Option<usize>) {
        let second = self.began.elapsed().as_secs();
        if self.last_second.swap(second, Relaxed) < second {
            note(format_args!(
                "{what}: {done}{}",
                total.map(|total| format!(" of {total}")).unwrap_or_default()
            ));
        }
    }
}
