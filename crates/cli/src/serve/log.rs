//! The log. A thread of its own writes it, so a reader that has stopped costs lines and never holds up a call.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use fahao_server::{LOG_LINES_DROPPED, LogFormat};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Lines that come while this much waits are dropped.
const QUEUE_BYTES: usize = 1 << 20;

/// How long the last lines get when the process ends.
const FLUSH_WITHIN: Duration = Duration::from_secs(1);

struct Queue {
    lines: Vec<u8>,
    is_writing: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { lines: Vec::new(), is_writing: false });
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It is given each line whole.
struct Enqueue;

impl Write for Enqueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = queue();
        if queue.lines.len() < QUEUE_BYTES {
            queue.lines.extend_from_slice(line);
            CHANGED.notify_all();
        } else {
            LOG_LINES_DROPPED.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(format: LogFormat) -> io::Result<()> {
    thread::Builder::new().name("fahao-log".into()).spawn(write_for_ever)?;
    // Drivers are heard only through the errors that they return, which have been cleared of secrets.
    let log = tracing_subscriber::registry().with(Targets::new().with_target("fahao", Level::INFO));
    let lines =
        tracing_subscriber::fmt::layer().with_ansi(false).with_writer(|| Enqueue).log_internal_errors(false);
    match format {
        LogFormat::Text => log.with(lines).init(),
        LogFormat::Json => log.with(lines.json().flatten_event(true)).init(),
    }
    // The usual hook writes to standard error on the thread that panicked.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("a bug, please report it: {}", panic.to_string().escape_debug())
    }));
    Ok(())
}

fn write_for_ever() {
    let mut reported = 0;
    loop {
        let lines = {
            let mut queue = CHANGED
                .wait_while(queue(), |queue| queue.lines.is_empty())
                .unwrap_or_else(PoisonError::into_inner);
            queue.is_writing = true;
            std::mem::take(&mut queue.lines)
        };
        let mut has_failed = false;
        // A line at a time, so that processes which share a pipe do not cut into each other's lines.
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if io::stderr().write_all(line).is_err() {
                has_failed = true;
                LOG_LINES_DROPPED.fetch_add(1, Relaxed);
            }
        }
        // Only after writes have worked, or a closed pipe would keep this thread busy for ever.
        let dropped = LOG_LINES_DROPPED.load(Relaxed);
        if dropped > reported && !has_failed {
            tracing::warn!(
                lines = dropped - reported,
                "log lines were dropped, because standard error did not take them"
            );
            // If the queue was still full, that line was dropped too, and the next round says it again.
            if LOG_LINES_DROPPED.load(Relaxed) == dropped {
                reported = dropped;
            }
        }
        queue().is_writing = false;
        CHANGED.notify_all();
    }
}

/// Waits for the log to be written. False if standard error is not taking it.
pub fn flush() -> bool {
    let is_busy = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty();
    CHANGED.wait_timeout_while(queue(), FLUSH_WITHIN, is_busy).is_ok_and(|(_, wait)| !wait.timed_out())
}
