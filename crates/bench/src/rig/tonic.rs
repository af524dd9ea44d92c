//! The gRPC peer: a bare tonic server, which answers every unary call from a counter.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use tonic::server::Grpc;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::service_fn;

/// This program becomes the peer when it is given this flag and a port.
pub const FLAG: &str = "--serve-tonic";

#[derive(prost::Message)]
struct NextRequest {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(prost::Message)]
struct NextResponse {
    #[prost(string, repeated, tag = "1")]
    ids: Vec<String>,
}

async fn next(_: Request<NextRequest>) -> Result<Response<NextResponse>, Status> {
    static COUNTER: AtomicU64 = AtomicU64::new(1);
    Ok(Response::new(NextResponse { ids: vec![COUNTER.fetch_add(1, Relaxed).to_string()] }))
}

pub fn serve() -> Result<()> {
    let port: u16 = std::env::args().nth(2).context("give a port")?.parse()?;
    let service = service_fn(|request| async {
        Ok::<_, Infallible>(Grpc::new(ProstCodec::default()).unary(service_fn(next), request).await)
    });
    let server = tonic::transport::Server::builder().serve(([127, 0, 0, 1], port).into(), service);
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(server)?)
}
