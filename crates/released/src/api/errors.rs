//! Errors and tasks, which both crates export.

use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::rc::Rc;

use fahao::{Error, ErrorKind, Result, Task};

use super::{Data, Handle, spawn};

implements!(ErrorKind => Copy + Debug + Eq + Hash + Data);
implements!(Error => Clone + Debug + Display + Eq + std::error::Error + Data + 'static);

const KINDS: [ErrorKind; 10] = [
    ErrorKind::InvalidRequest,
    ErrorKind::Unauthenticated,
    ErrorKind::Forbidden,
    ErrorKind::NotFound,
    ErrorKind::Conflict,
    ErrorKind::Exhausted,
    ErrorKind::TooLarge,
    ErrorKind::IdempotencyMismatch,
    ErrorKind::RateLimited,
    ErrorKind::Unavailable,
];

fn errors(kind: ErrorKind, text: &str) {
    let _: &'static str = kind.code();
    let _: Option<ErrorKind> = ErrorKind::from_code(text);
    let _: Error = Error::new(kind, text.to_owned());
    let error: Error = Error::new(kind, text);
    let _: ErrorKind = error.kind();
    let _: &str = error.detail();
    let _: bool = error.is_retryable();
}

fn results(own: Result<u8>, other: Result<u8, String>) {
    let _: std::result::Result<u8, Error> = own;
    let _: std::result::Result<u8, String> = other;
}

// A task asks less of its result than a derived implementation would.
implements!(Task<Cell<u8>>, Task<PhantomPinned> => Handle);
implements!(Task<Rc<fahao::Options>> => Debug + Unpin + Future);

fn tasks<T: Send>(waited: Task<T>, awaited: Task<T>) {
    let _: Result<T> = waited.wait();
    spawn::<Result<T>>(awaited);
}

/// A program that uses both crates may pass these from one to the other.
fn are_the_same_types(
    shared: (
        fahao_client::Error,
        fahao_client::ErrorKind,
        fahao_client::Result<u8>,
        fahao_client::Result<u8, String>,
        fahao_client::Task<u8>,
        fahao_client::Local,
    ),
) -> (Error, ErrorKind, Result<u8>, Result<u8, String>, Task<u8>, fahao::Local) {
    shared
}
