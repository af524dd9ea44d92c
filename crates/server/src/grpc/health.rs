//! The service `grpc.health.v1.Health`, which says what `/readyz` says.

use std::time::Duration;

use fahao_core::{Error, ErrorKind};
use prost::Message;

use super::call::Call;
use super::messages::Text;
use super::status::Status;
use crate::service::Session;

const SERVING: i32 = 1;
const NOT_SERVING: i32 = 2;
const SERVICE_UNKNOWN: i32 = 3;
const WATCH_EVERY: Duration = Duration::from_millis(250);

#[derive(Message)]
struct Health {
    #[prost(int32, tag = 1)]
    status: i32,
}

async fn status_of(service: &str, session: &Session) -> i32 {
    match service {
        "" | "fahao.v1.Ids" => session.ready(None).await.map_or(NOT_SERVING, |()| SERVING),
        _ => SERVICE_UNKNOWN,
    }
}

pub(super) async fn check(call: &mut Call<'_>, session: &Session) -> Result<(), Status> {
    let Text { text: service } = call.request().await?;
    let status = status_of(&service, session).await;
    if status == SERVICE_UNKNOWN {
        return Err(
            Error::new(ErrorKind::NotFound, "no such service: ask about fahao.v1.Ids, or none").into()
        );
    }
    call.reply(&Health { status });
    Ok(())
}

pub(super) async fn watch(call: &mut Call<'_>, session: &Session) -> Result<(), Status> {
    let Text { text: service } = call.request().await?;
    let mut told = None;
    loop {
        let status = status_of(&service, session).await;
        if told.replace(status) != Some(status) {
            call.reply(&Health { status });
            call.flush().await?;
        }
        if session.is_closing() {
            return Ok(());
        }
        call.pause(WATCH_EVERY).await?;
    }
}
