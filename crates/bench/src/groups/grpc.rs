//! gRPC, beside a bare tonic server's unary calls.

use anyhow::Result;

use super::resp::GENERATORS;
use crate::report::Row;
use crate::rig::{Load, Node, ROUNDS, Server};
use crate::timing::medians;

pub fn run() -> Result<Vec<Row>> {
    let (tonic, node) = (Server::tonic()?, Node::start(GENERATORS)?);
    let [peer, unary, streaming] = medians(
        ROUNDS,
        [
            &|| Load::cpu(&tonic.process, tonic.port, "sequence --protocol grpc"),
            &|| Load::cpu(node.process(), node.grpc, "sequence --protocol grpc"),
            &|| Load::cpu(node.process(), node.grpc, "sequence --protocol grpc-stream -P 64"),
        ],
    )?;
    let row = |case, cost| Row::new(case, cost, "µs CPU").beside("tonic, unary", peer);
    Ok(vec![row("unary", unary).target(0.9), row("streaming, 64 in flight", streaming).target(5.0)])
}
