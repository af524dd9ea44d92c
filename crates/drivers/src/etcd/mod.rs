//! etcd. A record's key is `PREFIX/NAMESPACE#NAME`, and a commit is one transaction.

mod client;
mod wire;

use client::{Client, FULL};
use fahao_store::{Key, Op, Page, Probe, Record, Replication, StoreError, async_trait};
use wire::{Compare, Put, Range, RangeResponse, RequestOp, Txn, TxnResponse};

use crate::remote::packed::{pack, unpack};
use crate::remote::{Address, Connection, Endpoint, Syntax, Verdict, failure};

const RANGE: &str = "/etcdserverpb.KV/Range";
const TXN: &str = "/etcdserverpb.KV/Txn";
const PAGE_RECORDS: i64 = 256;

pub struct Etcd {
    client: Client,
    prefix: String,
}

impl Etcd {
    fn key(&self, key: &Key) -> Vec<u8> {
        [self.prefix.as_bytes(), b"/", key.namespace.as_bytes(), b"#", &key.name].concat()
    }

    fn only(&self, key: &Key) -> Range {
        Range { key: self.key(key), ..Range::default() }
    }
}

#[async_trait]
impl Connection for Etcd {
    /// etcd allows 128 comparisons by default, and a token takes two.
    const MAX_OPS: usize = 64;

    fn parse(url: &str) -> Result<Address, StoreError> {
        let address = Address::parse(url, &Syntax { port: 2379, options: &["prefix"] })?;
        if !address.path.is_empty() {
            return Err(Address::wrong("it takes no path; set the keys' prefix with ?prefix=NAME"));
        }
        Ok(address)
    }

    /// The probe is a linearizable read, so a member that is cut off from its leader is passed over.
    async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        let prefix = address.option("prefix").unwrap_or("fahao").trim_end_matches('/').into();
        let mut etcd = Self { client: Client::connect(address, endpoint).await?, prefix };
        etcd.probe().await?;
        Ok(etcd)
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let success =
            keys.iter().map(|key| RequestOp { range: Some(self.only(key)), ..Default::default() }).collect();
        let reply: TxnResponse = self.client.call(TXN, Txn { compare: Vec::new(), success }).await?;
        if reply.responses.len() != keys.len() {
            return Err(failure::foreign());
        }
        let found = reply.responses.into_iter().map(|response| response.range?.kvs.pop());
        found.map(|entry| entry.map(|entry| unpack(&entry.value)).transpose()).collect()
    }

    async fn scan(&mut self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        // `$` follows `#`.
        let range_end = format!("{}/{namespace}$", self.prefix).into_bytes();
        let name_at = range_end.len();
        let key = self.key(&Key::new(namespace, cursor.unwrap_or_default()));
        let reply: RangeResponse =
            self.client.call(RANGE, Range { key, range_end, limit: PAGE_RECORDS }).await?;
        let records = reply.kvs.iter().map(|entry| {
            Ok((entry.key.get(name_at..).ok_or_else(failure::foreign)?.to_vec(), unpack(&entry.value)?))
        });
        let records: Vec<_> = records.collect::<Result<_, StoreError>>()?;
        let next = records.last().filter(|_| reply.more).map(|(name, _)| [&name[..], b"\0"].concat());
        Ok(Page { records, next })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Verdict, StoreError> {
        let mut txn = Txn::default();
        for op in ops {
            let key = self.key(op.key());
            // Revisions recur after a restore, so the token itself is compared. A value begins with its token,
            // and the byte after that, the top of the write count, is below 0x80.
            match op.expected().map(|token| token.0.to_be_bytes()) {
                Some(token) => {
                    txn.compare.extend(Compare::between(&key, token.into(), [&token[..], &[0xff]].concat()))
                }
                None => txn.compare.push(Compare::absent(key.clone())),
            }
            if let Some(new) = op.record() {
                txn.success
                    .push(RequestOp { put: Some(Put { key, value: pack(new) }), ..Default::default() });
            } else if let Op::Delete(key, _) = op {
                txn.success.push(RequestOp { delete: Some(self.only(key)), ..Default::default() });
            }
        }
        if txn.success.is_empty() {
            // A member answers a transaction of nothing but comparisons from its own, perhaps stale, copy.
            txn.success.push(RequestOp { range: Some(self.only(&Key::new("", ""))), ..Default::default() });
        }
        Ok(match self.client.call_unless_full(TXN, txn).await? {
            Some(TxnResponse { succeeded: true, .. }) => Verdict::Committed,
            Some(_) => Verdict::Conflict,
            None => Verdict::Full(FULL),
        })
    }

    async fn probe(&mut self) -> Result<Probe, StoreError> {
        let reply: RangeResponse = self.client.call(RANGE, self.only(&Key::new("", ""))).await?;
        let server = format!("{:x}", reply.header.unwrap_or_default().cluster_id);
        Ok(Probe { server, replication: Replication::consensus(), ..Probe::default() })
    }

    /// etcd syncs a quorum before it answers, and shows no setting that says otherwise.
    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }
}
