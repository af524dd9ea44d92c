//! The messages of `proto/fahao/v1/ids.proto`. A map is a list of entries, as it is on the wire.

use prost::Message;

#[derive(Message)]
pub(super) struct NextRequest {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint32, optional, tag = 2)]
    pub count: Option<u32>,
    #[prost(bytes, optional, tag = 3)]
    pub key: Option<Vec<u8>>,
    #[prost(message, repeated, tag = 4)]
    pub fields: Vec<Field>,
    #[prost(bytes, optional, tag = 5)]
    pub idempotency_key: Option<Vec<u8>>,
    #[prost(bool, tag = 6)]
    pub as_integers: bool,
    #[prost(string, optional, tag = 7)]
    pub date: Option<String>,
}

/// `NextResponse` is written straight into the reply. These are its fields' numbers.
pub(super) const IDS: u32 = 1;
pub(super) const INTEGERS: u32 = 2;
pub(super) const PERIOD: u32 = 3;

#[derive(Message)]
pub(super) struct CurrentRequest {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bytes, optional, tag = 2)]
    pub key: Option<Vec<u8>>,
    #[prost(string, optional, tag = 3)]
    pub date: Option<String>,
}

#[derive(Message)]
pub(super) struct CurrentResponse {
    #[prost(uint64, optional, tag = 1)]
    pub current: Option<u64>,
}

#[derive(Message)]
pub(super) struct Field {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint64, tag = 2)]
    pub value: u64,
}

#[derive(Message)]
pub(super) struct DecodeRequest {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub id: String,
}

#[derive(Message)]
pub(super) struct DecodeResponse {
    #[prost(string, tag = 1)]
    pub id: String,
    #[prost(int64, optional, tag = 2)]
    pub unix_ms: Option<i64>,
    #[prost(message, repeated, tag = 3)]
    pub fields: Vec<Field>,
    #[prost(uint64, optional, tag = 4)]
    pub n: Option<u64>,
    #[prost(string, optional, tag = 5)]
    pub period: Option<String>,
    #[prost(string, optional, tag = 6)]
    pub key: Option<String>,
    #[prost(string, optional, tag = 7)]
    pub warning: Option<String>,
}

/// Any message that is one string, such as `TermsRequest` and `TermsResponse`.
#[derive(Message)]
pub(super) struct Text {
    #[prost(string, tag = 1)]
    pub text: String,
}

#[derive(Message)]
pub(super) struct ReserveRequest {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(int32, tag = 2)]
    pub action: i32,
    #[prost(uint64, optional, tag = 3)]
    pub count: Option<u64>,
    #[prost(uint32, optional, tag = 4)]
    pub period: Option<u32>,
    #[prost(string, optional, tag = 5)]
    pub after: Option<String>,
    #[prost(uint64, optional, tag = 6)]
    pub length_ms: Option<u64>,
    #[prost(uint64, optional, tag = 7)]
    pub worker: Option<u64>,
    #[prost(string, optional, tag = 8)]
    pub receipt: Option<String>,
    #[prost(uint64, optional, tag = 9)]
    pub unused: Option<u64>,
}

#[derive(Message)]
pub(super) struct ReserveResponse {
    #[prost(int64, tag = 1)]
    pub now_ms: i64,
    #[prost(message, optional, tag = 2)]
    pub range: Option<Range>,
    #[prost(message, optional, tag = 3)]
    pub window: Option<Window>,
    #[prost(bool, tag = 4)]
    pub lost: bool,
}

#[derive(Message)]
pub(super) struct Range {
    #[prost(uint64, tag = 1)]
    pub first: u64,
    #[prost(uint64, tag = 2)]
    pub count: u64,
    #[prost(uint64, tag = 3)]
    pub increment: u64,
    #[prost(uint32, tag = 4)]
    pub period: u32,
    #[prost(string, tag = 5)]
    pub receipt: String,
    #[prost(uint64, tag = 6)]
    pub left: u64,
}

#[derive(Message)]
pub(super) struct Window {
    #[prost(uint64, tag = 1)]
    pub worker: u64,
    #[prost(uint64, tag = 2)]
    pub from_tick: u64,
    #[prost(uint64, tag = 3)]
    pub until_tick: u64,
    #[prost(string, tag = 4)]
    pub receipt: String,
}
