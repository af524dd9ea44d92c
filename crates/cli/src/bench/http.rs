//! Load over HTTP/1.1.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use fahao_wire::Problem;
use fahao_wire::client::escape;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, header};
use hyper_util::rt::TokioIo;

use super::load::{Connection, Run};

const MAX_REPLY_BYTES: usize = 64 << 20;

pub struct Http {
    sender: SendRequest<Empty<Bytes>>,
    path: String,
}

impl Connection for Http {
    async fn open(run: &Run) -> Result<Self> {
        let (sender, connection) = http1::handshake(TokioIo::new(run.endpoint.connect().await?)).await?;
        tokio::task::spawn_local(connection);
        let plan = &run.plan;
        Ok(Self {
            sender,
            path: format!("/v1/ids/{}?count={}{}", escape(&plan.name), plan.count, plan.fields.query()),
        })
    }

    async fn exchange(&mut self, run: &Run, calls: Range<u64>) -> Result<()> {
        // A proxy, or a node that drains, may close a connection between calls.
        if self.sender.ready().await.is_err() {
            *self = Self::open(run).await?;
        }
        let key = run.plan.key(calls.start).map(|key| format!("&key={}", escape(&key))).unwrap_or_default();
        let mut request = Request::post(format!("{}{key}", self.path))
            .header(header::HOST, &run.endpoint.authority)
            .header(header::ACCEPT, "text/plain");
        if let Some(bearer) = &run.endpoint.bearer {
            request = request.header(header::AUTHORIZATION, bearer);
        }
        let response = self.sender.send_request(request.body(Empty::new())?).await;
        let (head, body) = response.context("no HTTP response (check --protocol and the port)")?.into_parts();
        let body =
            Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| anyhow!(error))?.to_bytes();
        if !head.status.is_success() {
            let problem = serde_json::from_slice::<Problem>(&body);
            return run
                .refused(&problem.map_or_else(|_| head.status.to_string(), |problem| problem.reason.detail));
        }
        body.trim_ascii().split(|&byte| byte == b'\n').for_each(|id| run.issued(calls.start, id));
        Ok(())
    }
}
