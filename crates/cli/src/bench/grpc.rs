//! Load over gRPC.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use hyper::body::{Buf, Bytes};
use hyper::{HeaderMap, Request, Uri, header};
use percent_encoding::percent_decode;
use prost::Message;
use prost::bytes::BytesMut;

use super::load::{Connection, Run};
use super::{Bench, Protocol};

/// A message's compression flag and length.
const PREFIX_BYTES: usize = 5;
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
const NOT_GRPC: &str = "no gRPC response (check --protocol and the port)";

#[derive(Message)]
struct NextRequest {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, tag = "2")]
    count: u32,
    #[prost(string, optional, tag = "3")]
    key: Option<String>,
    #[prost(btree_map = "string, uint64", tag = "4")]
    fields: BTreeMap<String, u64>,
}

#[derive(Message)]
struct NextResponse {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    ids: Vec<Bytes>,
}

pub struct Grpc {
    sender: SendRequest<Bytes>,
    uri: Uri,
    stream: Option<(SendStream<Bytes>, Replies)>,
}

struct Replies {
    headers: HeaderMap,
    body: RecvStream,
    unread: BytesMut,
}

fn request(plan: &Bench, call: u64) -> Bytes {
    let fields = plan.fields.values().iter().cloned().collect();
    let message = NextRequest { name: plan.name.clone(), count: plan.count, key: plan.key(call), fields };
    let message = message.encode_to_vec();
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
}

impl Replies {
    async fn open(response: ResponseFuture) -> Result<Self> {
        let (head, body) = response.await.context(NOT_GRPC)?.into_parts();
        Ok(Self { headers: head.headers, body, unread: BytesMut::new() })
    }

    /// Reports the next message's IDs to `run`. False if the call has ended.
    async fn take(&mut self, run: &Run, call: u64) -> Result<bool> {
        loop {
            if let Some(&[_, a, b, c, d]) = self.unread.first_chunk() {
                let length = u32::from_be_bytes([a, b, c, d]) as usize;
                ensure!(length <= MAX_MESSAGE_BYTES, NOT_GRPC);
                if self.unread.len() >= PREFIX_BYTES + length {
                    self.unread.advance(PREFIX_BYTES);
                    let reply = NextResponse::decode(self.unread.split_to(length).freeze())?;
                    reply.ids.iter().for_each(|id| run.issued(call, id));
                    return Ok(true);
                }
            }
            let Some(data) = self.body.data().await.transpose()? else { return Ok(false) };
            self.body.flow_control().release_capacity(data.len())?;
            self.unread.extend_from_slice(&data);
        }
    }

    /// Why the call ended.
    async fn end(mut self) -> Result<String> {
        let trailers = self.body.trailers().await?.unwrap_or(self.headers);
        let message = trailers.get("grpc-message").map_or(&b"the call ended"[..], |text| text.as_bytes());
        Ok(percent_decode(message).decode_utf8_lossy().into())
    }
}

impl Grpc {
    async fn begin(&mut self, run: &Run) -> Result<(ResponseFuture, SendStream<Bytes>)> {
        let mut head = Request::post(self.uri.clone())
            .header(header::CONTENT_TYPE, "application/grpc")
            .header(header::TE, "trailers");
        if let Some(bearer) = &run.endpoint.bearer {
            head = head.header(header::AUTHORIZATION, bearer);
        }
        std::future::poll_fn(|cx| self.sender.poll_ready(cx)).await.context(NOT_GRPC)?;
        Ok(self.sender.send_request(head.body(())?, false)?)
    }

    async fn unary(&mut self, run: &Run, calls: Range<u64>) -> Result<()> {
        let mut responses = Vec::new();
        for call in calls {
            let (response, mut body) = self.begin(run).await?;
            body.send_data(request(&run.plan, call), true)?;
            responses.push((call, response));
        }
        for (call, response) in responses {
            let mut replies = Replies::open(response).await?;
            let (is_answered, end) = (replies.take(run, call).await?, replies.end().await?);
            if !is_answered {
                run.refused(&end)?;
            }
        }
        Ok(())
    }

    async fn streaming(&mut self, run: &Run, mut calls: Range<u64>) -> Result<()> {
        let send = |body: &mut SendStream<Bytes>| {
            calls.clone().try_for_each(|call| body.send_data(request(&run.plan, call), false))
        };
        let (body, mut replies) = match self.stream.take() {
            Some((mut body, replies)) => (send(&mut body).map(|()| body)?, replies),
            None => {
                let (response, mut body) = self.begin(run).await?;
                (send(&mut body).map(|()| body)?, Replies::open(response).await?)
            }
        };
        for call in calls.clone() {
            if !replies.take(run, call).await? {
                // The first refusal ends the stream, and with it the calls behind.
                let end = replies.end().await?;
                calls.start = call;
                return calls.try_for_each(|_| run.refused(&end));
            }
        }
        self.stream = Some((body, replies));
        Ok(())
    }
}

impl Connection for Grpc {
    async fn open(run: &Run) -> Result<Self> {
        let mut builder = h2::client::Builder::new();
        // No limit for the connection, so that unread replies cannot hold up the one that is being read.
        builder.initial_window_size(STREAM_WINDOW_BYTES).initial_connection_window_size(i32::MAX as u32);
        let (sender, connection) = builder.handshake(run.endpoint.connect().await?).await?;
        tokio::task::spawn_local(connection);
        let scheme = if run.endpoint.tls.is_some() { "https" } else { "http" };
        let method = if run.plan.protocol == Protocol::Grpc { "Next" } else { "NextStream" };
        let uri = format!("{scheme}://{}/fahao.v1.Ids/{method}", run.endpoint.authority).parse()?;
        Ok(Self { sender, uri, stream: None })
    }

    async fn exchange(&mut self, run: &Run, calls: Range<u64>) -> Result<()> {
        match run.plan.protocol {
            Protocol::Grpc => self.unary(run, calls).await,
            _ => self.streaming(run, calls).await,
        }
    }
}
