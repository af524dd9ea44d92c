//! `fahao`: what an engine says of its generators and its nodes.

use std::fmt::Debug;

use fahao::{ClockStatus, Defined, Definition, GeneratorInfo, GeneratorStatus, NodeReport, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Data;

implements!(Defined, GeneratorInfo, Status, GeneratorStatus, ClockStatus, NodeReport => Clone + Debug + Data);
implements!(GeneratorInfo, Status, GeneratorStatus, ClockStatus, NodeReport => Serialize + DeserializeOwned);
implements!(GeneratorStatus, ClockStatus => Default);

has_fields!(Defined { created: bool, info: GeneratorInfo, mark: Option<u64>, ceiling_ms: Option<i64> });

has_fields!(GeneratorInfo { name: String, definition: Definition });

has_fields!(Status {
    node: String,
    store_error: Option<String>,
    halted: Option<String>,
    losses: u64,
    store_writes: u64,
    clock: ClockStatus,
    generators: Vec<GeneratorStatus>,
});

has_fields!(GeneratorStatus {
    name: String,
    kind: String,
    has_stock: bool,
    seconds_left: Option<f64>,
    stock: Option<(u64, u64)>,
    workers: Vec<u64>,
    share_used: Option<f64>,
    ends_ms: Option<i64>,
    owner: bool,
    owner_changes: u64,
});

has_fields!(ClockStatus {
    offset_ms: i64,
    witness_offset_ms: Option<i64>,
    steps_back: u64,
    steps_ahead: u64,
    alarm: bool,
});

has_fields!(NodeReport {
    node: String,
    address: Option<String>,
    version: String,
    started_ms: i64,
    wall_ms: i64,
    age_ms: i64,
    store_server: String,
    clock: ClockStatus,
    generators: Vec<GeneratorStatus>,
});
