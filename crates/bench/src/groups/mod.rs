//! What is measured. A group is a module whose `run` returns its rows.

#[cfg(feature = "full")]
mod clients;
#[cfg(feature = "full")]
mod decode;
#[cfg(feature = "full")]
mod dense;
#[cfg(feature = "full")]
mod footprint;
#[cfg(feature = "full")]
mod grpc;
#[cfg(feature = "full")]
mod http;
#[cfg(feature = "full")]
mod keyed;
#[cfg(feature = "full")]
mod keys;
#[cfg(feature = "full")]
mod latency;
mod library;
#[cfg(feature = "full")]
mod operate;
#[cfg(feature = "full")]
mod owners;
#[cfg(feature = "full")]
mod replicas;
#[cfg(feature = "full")]
mod resp;
#[cfg(feature = "full")]
mod scale;
mod scramble;
#[cfg(feature = "full")]
mod serials;
#[cfg(feature = "full")]
mod strict;
#[cfg(feature = "full")]
mod timestamps;

use anyhow::Result;

use crate::report::Row;

type Group = (&'static str, fn() -> Result<Vec<Row>>);

pub const GROUPS: &[Group] = &[
    ("library", library::run),
    ("scramble", scramble::run),
    #[cfg(feature = "full")]
    ("resp", resp::run),
    #[cfg(feature = "full")]
    ("http", http::run),
    #[cfg(feature = "full")]
    ("grpc", grpc::run),
    #[cfg(feature = "full")]
    ("latency", latency::run),
    #[cfg(feature = "full")]
    ("strict", strict::run),
    #[cfg(feature = "full")]
    ("keyed", keyed::run),
    #[cfg(feature = "full")]
    ("timestamps", timestamps::run),
    #[cfg(feature = "full")]
    ("owners", owners::run),
    #[cfg(feature = "full")]
    ("dense", dense::run),
    #[cfg(feature = "full")]
    ("serials", serials::run),
    #[cfg(feature = "full")]
    ("replicas", replicas::run),
    #[cfg(feature = "full")]
    ("clients", clients::run),
    #[cfg(feature = "full")]
    ("footprint", footprint::run),
    #[cfg(feature = "full")]
    ("keys", keys::run),
    #[cfg(feature = "full")]
    ("operate", operate::run),
    #[cfg(feature = "full")]
    ("scale", scale::run),
    #[cfg(feature = "full")]
    ("decode", decode::run),
];
