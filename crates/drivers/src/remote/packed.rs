//! A record as one string of bytes: the token, the write count, the value.

use fahao_store::{Record, StoreError, Token};

use super::failure;

pub fn pack(record: &Record) -> Vec<u8> {
    [&record.token.0.to_be_bytes()[..], &record.writes.to_be_bytes(), &record.value].concat()
}

pub fn unpack(bytes: &[u8]) -> Result<Record, StoreError> {
    let (token, rest) = bytes.split_first_chunk().ok_or_else(failure::foreign)?;
    let (writes, value) = rest.split_first_chunk().ok_or_else(failure::foreign)?;
    Ok(Record {
        token: Token(u128::from_be_bytes(*token)),
        writes: u64::from_be_bytes(*writes),
        value: value.into(),
    })
}
