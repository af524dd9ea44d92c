//! The service `fahao.v1.Ids`.

use fahao_core::{Error, ErrorKind};
use fahao_engine::MAX_COUNT;
use fahao_wire::{self as wire, Action, Grant, Number, Reservation, Reserved};
use prost::encoding::{WireType, encode_key, encode_varint};

use super::call::Call;
use super::messages::{
    CurrentRequest, CurrentResponse, DecodeRequest, DecodeResponse, Field, IDS, INTEGERS, NextRequest,
    PERIOD, Range, ReserveRequest, ReserveResponse, Text, Window,
};
use super::status::Status;
use crate::service::Session;

pub(super) async fn next(call: &mut Call<'_>, session: &mut Session) -> Result<(), Status> {
    session.authenticate()?;
    let request = call.request().await?;
    issue(call, session, &request, &mut Vec::new()).await
}

pub(super) async fn next_stream(call: &mut Call<'_>, session: &mut Session) -> Result<(), Status> {
    let (mut request, mut text) = (NextRequest::default(), Vec::new());
    while call.next(&mut request).await? {
        if session.is_closing() {
            return Err(Error::unavailable("this node is shutting down: use another").into());
        }
        let copies = call.copies_ahead();
        if copies == 0 || !issue_run(call, session, &request, 1 + copies, &mut text).await? {
            issue(call, session, &request, &mut text).await?;
        }
        session.release_ids();
        text.clear();
        text.shrink_to(4096);
    }
    Ok(())
}

/// Answers `run` requests that are alike with one draw, which for a dense sequence is one commit. False if they must
/// go one by one, which also finds the exact one that fails.
async fn issue_run(
    call: &mut Call<'_>,
    session: &mut Session,
    request: &NextRequest,
    run: usize,
    text: &mut Vec<u8>,
) -> Result<bool, Status> {
    if request.count.unwrap_or(1) != 1 || request.idempotency_key.is_some() {
        return Ok(false);
    }
    let target = session.target(&request.name).await?;
    if request.as_integers && session.require_integers(target).is_err() {
        return Ok(false);
    }
    let _room = call.room_for(session.reply_bytes(target, run as u32)).await?;
    let fields: Vec<_> = request.fields.iter().map(|field| (field.name.as_str(), field.value)).collect();
    let (key, date) = (request.key.as_deref(), request.date.as_deref().map(str::parse).transpose()?);
    let ids =
        match call.unless_cancelled(session.issue_on(target, run as u32, key, &fields, None, date)).await {
            // There may be enough left for some of them.
            Err(Status::Failed(error))
                if matches!(error.kind(), ErrorKind::Exhausted | ErrorKind::RateLimited) =>
            {
                return Ok(false);
            }
            ids => ids?,
        };
    let period = ids.period();
    if request.as_integers {
        for id in ids.try_integers()? {
            call.reply_with(10, |output| {
                write_integers(1, [id].into_iter(), output);
                write_period(period.as_ref(), output)
            });
        }
    } else {
        ids.write(text, b"", b"\n");
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            call.reply_with(line.len() + 2, |output| {
                write_lines(line, output);
                write_period(period.as_ref(), output)
            });
        }
    }
    call.skip_copies(run - 1);
    Ok(true)
}

/// `text` is empty, and there to be printed into.
#[inline]
async fn issue(
    call: &mut Call<'_>,
    session: &mut Session,
    request: &NextRequest,
    text: &mut Vec<u8>,
) -> Result<(), Status> {
    let count = request.count.unwrap_or(1);
    let target = session.target(&request.name).await?;
    if !(1..=MAX_COUNT).contains(&count) {
        return Err(Error::invalid(format!("`count` must be from 1 to {MAX_COUNT}, not {count}")).into());
    }
    if request.as_integers && session.require_integers(target).is_err() {
        return Err(Error::invalid("this generator's IDs are text: leave `as_integers` out").into());
    }
    // Before drawing, since a call that waited afterwards would hold its IDs in memory.
    let _room = call.room_for(session.reply_bytes(target, count)).await?;
    let fields: Vec<_> = request.fields.iter().map(|field| (field.name.as_str(), field.value)).collect();
    let (key, idempotency_key) = (request.key.as_deref(), request.idempotency_key.as_deref());
    let date = request.date.as_deref().map(str::parse).transpose()?;
    let ids =
        call.unless_cancelled(session.issue_on(target, count, key, &fields, idempotency_key, date)).await?;
    let period = ids.period();
    if request.as_integers {
        let integers = ids.try_integers()?;
        call.reply_with(4 + 8 * ids.len(), |output| {
            write_integers(ids.len(), integers, output);
            write_period(period.as_ref(), output)
        });
    } else {
        text.reserve(24 * ids.len());
        ids.write(text, b"", b"\n");
        call.reply_with(text.len() + ids.len(), |output| {
            write_lines(text, output);
            write_period(period.as_ref(), output)
        });
    }
    Ok(())
}

fn write_period(period: Option<&String>, output: &mut Vec<u8>) {
    period.into_iter().for_each(|period| prost::encoding::string::encode(PERIOD, period, output));
}

fn write_integers(count: usize, ids: impl Iterator<Item = u64>, output: &mut Vec<u8>) {
    encode_key(INTEGERS, WireType::LengthDelimited, output);
    encode_varint(8 * count as u64, output);
    ids.for_each(|id| output.extend_from_slice(&id.to_le_bytes()));
}

fn write_lines(text: &[u8], output: &mut Vec<u8>) {
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let id = &line[..line.len() - 1];
        encode_key(IDS, WireType::LengthDelimited, output);
        encode_varint(id.len() as u64, output);
        output.extend_from_slice(id);
    }
}

pub(super) async fn decode(call: &mut Call<'_>, session: &mut Session) -> Result<(), Status> {
    let DecodeRequest { name, id } = call.request().await?;
    let decoded = session.decode(&name, &id).await?;
    call.reply(&DecodeResponse {
        id: decoded.id(),
        unix_ms: decoded.unix_ms(),
        fields: decoded.fields().map(|(name, value)| Field { name: name.into(), value }).collect(),
        n: decoded.number(),
        period: decoded.period().map(String::from),
        key: decoded.key().map(String::from),
        warning: decoded.warning().map(String::from),
    });
    Ok(())
}

pub(super) async fn current(call: &mut Call<'_>, session: &mut Session) -> Result<(), Status> {
    let CurrentRequest { name, key, date } = call.request().await?;
    let current =
        session.current(&name, key.as_deref(), date.as_deref().map(str::parse).transpose()?).await?;
    call.reply(&CurrentResponse { current });
    Ok(())
}

pub(super) async fn terms(call: &mut Call<'_>, session: &mut Session) -> Result<(), Status> {
    let Text { text: name } = call.request().await?;
    call.reply(&Text { text: serde_json::json!(session.terms(&name).await?).to_string() });
    Ok(())
}

pub(super) async fn reserve(call: &mut Call<'_>, session: &mut Session) -> Result<(), Status> {
    let ReserveRequest { name, action, count, period, after, length_ms, worker, receipt, unused } =
        call.request().await?;
    let action = match action {
        0 => Ok(Action::Claim),
        1 => Ok(Action::Extend),
        2 => Ok(Action::GiveBack),
        _ => Err(Error::invalid(format!("there is no action {action}: claim, extend or give back"))),
    };
    let request = action.map(|action| Reservation {
        action: Some(action),
        count: count.map(Number),
        period,
        after,
        length_ms: length_ms.map(Number),
        worker: worker.map(Number),
        receipt,
        unused: unused.map(Number),
    });
    let Reserved { grant, lost, now_ms } = session.reserve(&name, request).await?;
    let mut response = ReserveResponse { lost, now_ms, ..ReserveResponse::default() };
    match grant {
        Some(Grant::Range(wire::Range { first, count, increment, period, receipt, left })) => {
            response.range = Some(Range { first: first.0, count, increment, period, receipt, left: left.0 });
        }
        Some(Grant::Window(wire::Window { worker, from, until, receipt })) => {
            response.window = Some(Window { worker, from_tick: from.0, until_tick: until.0, receipt });
        }
        None => {}
    }
    call.reply(&response);
    Ok(())
}
