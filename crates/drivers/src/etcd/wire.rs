//! The few messages of etcd's v3 API that fahao uses, with only the fields that it uses.
//! A `oneof` is written as optional fields, which is the same on the wire.

use prost::Message;

#[derive(Clone, Message)]
pub struct Header {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
}

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "5")]
    pub value: Vec<u8>,
}

/// Linearizable, since it leaves `serializable` unset. Its first two fields also make a `DeleteRangeRequest`.
#[derive(Clone, Message)]
pub struct Range {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub range_end: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub limit: i64,
}

#[derive(Clone, Message)]
pub struct RangeResponse {
    #[prost(message, tag = "1")]
    pub header: Option<Header>,
    #[prost(message, repeated, tag = "2")]
    pub kvs: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Clone, Message)]
pub struct Put {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Compare {
    #[prost(int32, tag = "1")]
    result: i32,
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(bytes, tag = "3")]
    key: Vec<u8>,
    #[prost(int64, optional, tag = "5")]
    create_revision: Option<i64>,
    #[prost(bytes, optional, tag = "7")]
    value: Option<Vec<u8>>,
}

impl Compare {
    const EQUAL: i32 = 0;
    const GREATER: i32 = 1;
    const LESS: i32 = 2;
    const CREATE_REVISION: i32 = 1;
    const VALUE: i32 = 3;

    pub fn absent(key: Vec<u8>) -> Self {
        Self {
            result: Self::EQUAL,
            target: Self::CREATE_REVISION,
            key,
            create_revision: Some(0),
            value: None,
        }
    }

    /// Holds if the key is there, and its value sorts strictly between `low` and `high`.
    pub fn between(key: &[u8], low: Vec<u8>, high: Vec<u8>) -> [Self; 2] {
        [(Self::GREATER, low), (Self::LESS, high)].map(|(result, value)| Self {
            result,
            target: Self::VALUE,
            key: key.into(),
            create_revision: None,
            value: Some(value),
        })
    }
}

#[derive(Clone, Message)]
pub struct RequestOp {
    #[prost(message, tag = "1")]
    pub range: Option<Range>,
    #[prost(message, tag = "2")]
    pub put: Option<Put>,
    #[prost(message, tag = "3")]
    pub delete: Option<Range>,
}

#[derive(Clone, Message)]
pub struct ResponseOp {
    #[prost(message, tag = "1")]
    pub range: Option<RangeResponse>,
}

#[derive(Clone, Message)]
pub struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub compare: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub success: Vec<RequestOp>,
}

#[derive(Clone, Message)]
pub struct TxnResponse {
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    pub responses: Vec<ResponseOp>,
}

#[derive(Clone, Message)]
pub struct Authenticate {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub password: String,
}

#[derive(Clone, Message)]
pub struct AuthenticateResponse {
    #[prost(string, tag = "2")]
    pub token: String,
}
