//! gRPC, beside a bare tonic server under the same calls.

use anyhow::Result;

use super::resp::GENERATORS;
use crate::report::Row;
use crate::rig::{Door, Grpc, Node, SATURATED_ROUNDS, Server, paces, saturate};

/// Short of this, a server of fahao's own would not be worth keeping.
const WORTH_KEEPING: f64 = 1.3;

pub fn run() -> Result<Vec<Row>> {
    let (tonic, node) = (Server::tonic()?, Node::start(GENERATORS)?);
    let row = |(case, connections, caller)| {
        let [ours, peer] = paces(
            SATURATED_ROUNDS,
            [&|| saturate(node.process(), &Door::Port(node.grpc), connections, &caller), &|| {
                saturate(&tonic.process, &Door::Port(tonic.port), connections, &caller)
            }],
        )?;
        Ok(Row::paced(case, ours, ("tonic", peer)).target(WORTH_KEEPING))
    };
    [
        ("unary, 50 connections", 50, Grpc::new(false, 1)),
        ("unary, 4 connections of 32 calls", 4, Grpc::new(false, 32)),
        ("streaming, 1 in flight", 50, Grpc::new(true, 1)),
        ("streaming, 64 in flight", 50, Grpc::new(true, 64)),
    ]
    .into_iter()
    .map(row)
    .collect()
}
