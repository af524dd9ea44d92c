use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::RequestOf;
use fahao_wire::client::Call;

/// Nodes refuse a longer request without saying why.
const MAX_PATH_BYTES: usize = 16 << 10;

/// What to issue, with its keys given as text. One with an idempotency key always goes to a node.
pub type Request<'a> = RequestOf<'a, str>;

/// `request` as a node takes it.
pub(crate) fn issue<K: ?Sized>(name: &str, request: &RequestOf<'_, K>, is_dense: bool) -> Result<Call> {
    if request.consecutive {
        return Err(Error::invalid(format!(
            "the IDs of \"{name}\" come from a node, and HTTP cannot ask for consecutive ones: leave out \
             `consecutive`, or use INCRBY on the Redis protocol"
        )));
    }
    // From the first attempt on, so that a retry after a lost reply leaves no gap.
    let made_up = (is_dense && request.idempotency_key.is_none()).then(random_key).transpose()?;
    let idempotency_key = request.idempotency_key.or(made_up.as_deref().map(str::as_bytes));
    let call = short_enough(
        Call::issue(name, request.count, request.key, request.fields, idempotency_key).on(request.date),
    )?;
    request.check_limits()?;
    Ok(call)
}

pub(crate) fn decode(name: &str, id: &str) -> Result<Call> {
    short_enough(Call::decode(name, id))
}

fn short_enough(call: Call) -> Result<Call> {
    if call.path.len() > MAX_PATH_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, "the key, fields or ID are far too long: shorten them"));
    }
    Ok(call)
}

fn random_key() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::unavailable(format!("the system gives no random numbers: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
