//! Every item that `cargo doc` shows for `fahao` and `fahao-client` at the release, used as a program may use it.
//!
//! The compiler is the judge, and nothing here runs. If a change breaks this module, it breaks somebody's build:
//! change the library back, not this. Each result is bound to its type, so that a changed type is noticed too.
#![allow(dead_code, clippy::let_underscore_future, reason = "it is compiled, and never called")]

/// Fails to compile unless each type has each trait.
macro_rules! implements {
    ($($type:ty),+ => $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// Fails to compile unless the struct has each public field, with that type.
macro_rules! has_fields {
    ($type:ty { $($field:ident: $field_type:ty),+ $(,)? }) => {
        const _: fn($type) = |value| {
            $(let _: $field_type = value.$field;)+
        };
    };
}

mod client;
mod definitions;
mod engine;
mod errors;
mod layouts;
mod status;

use std::panic::{RefUnwindSafe, UnwindSafe};

/// The automatic traits of a type that holds a running engine.
trait Handle: Send + Sync + Unpin {}
impl<T: Send + Sync + Unpin> Handle for T {}

/// The automatic traits of a type that is only data.
trait Data: Handle + UnwindSafe + RefUnwindSafe {}
impl<T: Handle + UnwindSafe + RefUnwindSafe> Data for T {}

/// Takes a future that a multi-threaded executor could run.
fn spawn<T>(_: impl Future<Output = T> + Send) {}
