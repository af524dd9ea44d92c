//! gRPC calls to one member, with its login.

use std::error::Error as _;
use std::io;

use fahao_store::StoreError;
use hyper_util::rt::TokioIo;
use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::wire::{Authenticate, AuthenticateResponse};
use crate::remote::transport::dial;
use crate::remote::{Address, Endpoint, failure};

/// A page of the largest records.
const MAX_REPLY_BYTES: usize = 80 << 20;

pub const FULL: &str = "etcd has reached its quota: restart each member with a higher --quota-backend-bytes, and run \
    `etcdctl alarm disarm`. Compacting and defragmenting free only old versions; if idempotency keys fill it, shorten \
    idempotency_ttl. Do not delete fahao's keys";

pub struct Client {
    grpc: Grpc<Channel>,
    login: Option<Authenticate>,
    token: Option<AsciiMetadataValue>,
}

impl Client {
    pub async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        // The channel gets one socket. If it could reconnect, a restarted server would go unnoticed.
        let mut socket = Some(TokioIo::new(dial(endpoint, address.tls.as_ref(), &["h2"]).await?));
        let once = tower::service_fn(move |_| {
            std::future::ready(socket.take().ok_or(io::Error::from(io::ErrorKind::ConnectionReset)))
        });
        let target =
            Channel::from_shared(format!("http://{endpoint}")).map_err(|error| failure::passing(&error))?;
        let channel = target.connect_with_connector(once).await.map_err(|error| failure::passing(&error))?;
        let password = address.password.clone().unwrap_or_default();
        let mut client = Self {
            grpc: Grpc::new(channel).max_decoding_message_size(MAX_REPLY_BYTES),
            login: address.user.clone().map(|name| Authenticate { name, password }),
            token: None,
        };
        client.log_in().await?;
        Ok(client)
    }

    async fn log_in(&mut self) -> Result<(), StoreError> {
        let Some(login) = self.login.clone() else { return Ok(()) };
        self.token = None;
        match self.send::<_, AuthenticateResponse>("/etcdserverpb.Auth/Authenticate", login).await {
            Ok(reply) => self.token = Some(reply.token.parse().map_err(|_| failure::login())?),
            Err(status) if status.message().contains("authentication is not enabled") => {}
            Err(status) => return Err(explain(&status)),
        }
        Ok(())
    }

    async fn send<Q, R>(&mut self, method: &'static str, message: Q) -> Result<R, Status>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        let mut request = Request::new(message);
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.clone());
        }
        self.grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let reply =
            self.grpc.unary(request, PathAndQuery::from_static(method), ProstCodec::default()).await?;
        Ok(reply.into_inner())
    }

    pub async fn call<Q, R>(&mut self, method: &'static str, message: Q) -> Result<R, StoreError>
    where
        Q: Message + Clone + 'static,
        R: Message + Default + 'static,
    {
        self.call_unless_full(method, message).await?.ok_or_else(|| StoreError::transient(FULL))
    }

    /// `None` if etcd is full. It may have applied the request all the same.
    pub async fn call_unless_full<Q, R>(
        &mut self,
        method: &'static str,
        message: Q,
    ) -> Result<Option<R>, StoreError>
    where
        Q: Message + Clone + 'static,
        R: Message + Default + 'static,
    {
        let again = self.login.is_some().then(|| message.clone());
        let reply = match (self.send(method, message).await, again) {
            // An expired token is refused before the request is proposed, so this is not a second sending.
            (Err(status), Some(message)) if status.code() == Code::Unauthenticated => {
                self.log_in().await?;
                self.send(method, message).await
            }
            (reply, _) => reply,
        };
        match reply {
            Err(status) if status.message().contains("database space exceeded") => Ok(None),
            reply => reply.map(Some).map_err(|status| explain(&status)),
        }
    }
}

fn explain(status: &Status) -> StoreError {
    let says = |words| status.message().contains(words);
    if says("authentication failed") || says("user name is empty") {
        failure::login()
    } else if status.code() == Code::PermissionDenied {
        failure::rights("to read and write the keys under the prefix")
    } else if says("too many operations") || says("request is too large") {
        StoreError::permanent(
            "etcd's limits are too low: restore --max-txn-ops and --max-request-bytes to their defaults",
        )
    } else {
        status.source().map_or_else(|| StoreError::transient(status.message()), failure::passing)
    }
}
