//! How other threads reach an event loop: with new connections, and to say that one can go on.

use std::mem::{swap, take};
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use socket2::Socket;

use super::driver::Bell;
use super::speak::Arrival;

#[derive(Default)]
pub(super) struct Mail {
    pub arrivals: Vec<(Socket, Arrival)>,
    /// The keys of connections that were woken.
    pub woken: Vec<usize>,
    /// No more connections will come, and those that are open should end.
    pub must_stop: bool,
}

impl Mail {
    fn is_empty(&self) -> bool {
        self.arrivals.is_empty() && self.woken.is_empty() && !self.must_stop
    }
}

pub(super) struct Mailbox {
    /// With whether the loop may be asleep. Ringing costs a system call, so it is done only then.
    mail: Mutex<(Mail, bool)>,
    bell: Bell,
}

impl Mailbox {
    pub fn new(bell: Bell) -> Arc<Self> {
        Arc::new(Self { mail: Mutex::default(), bell })
    }

    pub fn post(&self, add: impl FnOnce(&mut Mail)) {
        let was_asleep = {
            let (mail, is_asleep) = &mut *self.mail.lock();
            add(mail);
            take(is_asleep)
        };
        if was_asleep {
            (self.bell)();
        }
    }

    /// Exchanges what has come for `empty`.
    #[inline]
    pub fn collect(&self, empty: &mut Mail) {
        let (mail, is_asleep) = &mut *self.mail.lock();
        *is_asleep = false;
        swap(mail, empty);
    }

    /// Whether nothing has come. If so, whatever comes next rings the bell.
    #[inline]
    pub fn may_sleep(&self) -> bool {
        let (mail, is_asleep) = &mut *self.mail.lock();
        *is_asleep = mail.is_empty();
        *is_asleep
    }

    /// It may outlive its connection, and then costs the key's next holder a needless poll.
    pub fn waker(self: &Arc<Self>, key: usize) -> Waker {
        Arc::new(Wakeup { mailbox: self.clone(), key }).into()
    }
}

struct Wakeup {
    mailbox: Arc<Mailbox>,
    key: usize,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.mailbox.post(|mail| mail.woken.push(self.key));
    }
}
