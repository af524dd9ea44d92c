//! A value that a forked child finds empty.

use fahao_engine::host::Process;
use once_cell::race::OnceBox;

/// One `T` for each process, reached with no lock that a fork could catch held.
///
/// Uniqueness does not rest on this: a generator that was made before a fork refuses the child by itself.
pub struct PerProcess<T: Default> {
    process: Process,
    value: T,
    /// Set only in a descendant of `process`.
    next: OnceBox<Self>,
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self { process: Process::current(), value: T::default(), next: OnceBox::new() }
    }
}

impl<T: Default> PerProcess<T> {
    #[inline]
    pub fn get(&self) -> &T {
        let mut link = self;
        while !link.process.is_current() {
            link = link.next.get_or_init(Box::default);
        }
        &link.value
    }
}

impl<T: Default> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // An ancestor's value waits on threads that do not exist here.
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}
