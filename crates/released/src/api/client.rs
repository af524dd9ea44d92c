//! `fahao-client`.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use fahao_client::{Builder, Client, Decoded, Generator, Local, MAX_COUNT, Request, Result, Task};
use serde::de::DeserializeOwned;

use super::{Data, Handle, spawn};

implements!(Client, Generator => Clone + Debug + Handle + 'static);
implements!(Builder => Clone + Debug + Data + 'static);
implements!(Request<'static> => Copy + Debug + Data);
implements!(Decoded => Clone + Debug + Eq + DeserializeOwned + Data);

const _: () = assert!(MAX_COUNT >= 100_000_u32);

fn connecting(nodes: &str, secret: impl Into<String>, file: impl Into<PathBuf> + Copy) -> Result<()> {
    let builder: Builder = Client::builder(nodes)
        .token(secret)
        .timeout(Duration::ZERO)
        .node_timeout(Duration::ZERO)
        .tls_ca(file)
        .tls_identity(file, "key.pem");
    let _: Result<Client> = builder.build();
    let client: Client = Client::new(nodes)?;
    let _: Task<Generator> = client.generator(nodes);
    let _: Task<()> = client.close();
    Ok(())
}

const REQUEST: Request<'static> = Request::new(1_u32).fields(&[("gene", 1_u64)]).idempotency_key("once");

/// Starts from a constant, so a request must also be usable for a shorter lifetime than its own.
fn requests<'a>(
    key: &'a (impl AsRef<[u8]> + ?Sized),
    fields: &'a [(&'a str, u64)],
    idempotency_key: &'a str,
) -> Request<'a> {
    REQUEST.key(key).fields(fields).idempotency_key(idempotency_key)
}

fn issuing(generator: &Generator, request: &Request<'_>, id: &str) {
    let _: &str = generator.name();
    let _: bool = generator.is_local();
    let _: Task<()> = generator.prepare();
    let _: Result<u64> = generator.next_u64();
    let _: Result<String> = generator.next_string();
    let _: Result<Vec<u64>> = generator.integers(request);
    let _: Result<Vec<String>> = generator.strings(request);
    let _: Option<Local> = generator.local();
    let _: Task<Decoded> = generator.decode(id);
    spawn::<Result<u64>>(generator.next_u64_async());
    spawn::<Result<Vec<u64>>>(generator.integers_async(request));
    spawn::<Result<Vec<String>>>(generator.strings_async(request));
}

has_fields!(Decoded {
    id: String,
    unix_ms: Option<i64>,
    fields: BTreeMap<String, u64>,
    n: Option<u64>,
    period: Option<String>,
});
