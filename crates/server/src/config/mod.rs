//! The server's settings.

mod address;
mod compat;
mod file;
mod limits;
mod settings;
mod text_file;
mod tokens;

pub(crate) use address::Address;
pub use compat::{Compat, SharedTable};
pub use limits::Limits;
pub(crate) use settings::check_generator;
pub use settings::{Config, Io, LogFormat};
pub(crate) use tokens::is_pattern;
pub use tokens::{Scope, Secret, TokenConfig};
