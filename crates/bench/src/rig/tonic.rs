//! The gRPC peer: a bare tonic server, which answers every call, unary or streaming, from a counter.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt};
use tonic::server::Grpc;
use tonic::{Request, Response, Status, Streaming};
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

fn count() -> NextResponse {
    static COUNTER: AtomicU64 = AtomicU64::new(1);
    NextResponse { ids: vec![COUNTER.fetch_add(1, Relaxed).to_string()] }
}

async fn next(_: Request<NextRequest>) -> Result<Response<NextResponse>, Status> {
    Ok(Response::new(count()))
}

async fn next_stream(
    requests: Request<Streaming<NextRequest>>,
) -> Result<Response<impl Stream<Item = Result<NextResponse, Status>>>, Status> {
    Ok(Response::new(requests.into_inner().map(|request| request.map(|_| count()))))
}

pub fn serve() -> Result<()> {
    let port: u16 = std::env::args().nth(2).context("give a port")?.parse()?;
    let service = service_fn(|request: hyper::Request<_>| async {
        let mut grpc = Grpc::new(ProstCodec::default());
        Ok::<_, Infallible>(match request.uri().path() {
            "/fahao.v1.Ids/NextStream" => grpc.streaming(service_fn(next_stream), request).await,
            _ => grpc.unary(service_fn(next), request).await,
        })
    });
    let server = tonic::transport::Server::builder().serve(([127, 0, 0, 1], port).into(), service);
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(server)?)
}
