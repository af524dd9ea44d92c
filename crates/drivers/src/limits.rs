//! Refuses calls that break the seam's limits, so that no driver can truncate a key or half apply a commit.

use std::sync::Arc;

use fahao_store::{
    Confirmation, Key, MAX_COMMIT_BYTES, MAX_NAME_BYTES, Op, Outcome, Page, Probe, Record, Sighting, Store,
    StoreError, async_trait,
};

const MAX_NAMESPACE_BYTES: usize = 160;

pub fn limited(store: impl Store) -> Arc<dyn Store> {
    Arc::new(Limited(store))
}

struct Limited<S>(S);

fn at_most(limit: usize, found: usize, what: &str) -> Result<(), StoreError> {
    if found <= limit {
        return Ok(());
    }
    Err(StoreError::permanent(format!("the store takes at most {limit} {what}, not {found}")))
}

fn check_namespace(namespace: &str) -> Result<(), StoreError> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte);
    if namespace.is_empty() || !namespace.bytes().all(allowed) {
        return Err(StoreError::permanent("a namespace's name takes only letters, digits and _ - . : /"));
    }
    at_most(MAX_NAMESPACE_BYTES, namespace.len(), "bytes in a namespace's name")
}

fn check_key(key: &Key) -> Result<(), StoreError> {
    check_namespace(&key.namespace)?;
    at_most(MAX_NAME_BYTES, key.name.len(), "bytes in a name")
}

#[async_trait]
impl<S: Store> Store for Limited<S> {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        at_most(self.max_ops(), keys.len(), "keys in a read")?;
        keys.iter().try_for_each(check_key)?;
        self.0.read(keys).await
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        check_namespace(namespace)?;
        self.0.scan(namespace, cursor).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        if ops.is_empty() {
            return Ok(Outcome::Committed);
        }
        at_most(self.max_ops(), ops.len(), "keys in a commit")?;
        let records = || ops.iter().filter_map(Op::record);
        at_most(MAX_COMMIT_BYTES, records().map(|record| record.value.len()).sum(), "bytes in a commit")?;
        if records().any(|record| i64::try_from(record.writes).is_err()) {
            return Err(StoreError::permanent("a record's write count must be below 2^63"));
        }
        let mut keys: Vec<_> = ops.iter().map(Op::key).collect();
        keys.iter().copied().try_for_each(check_key)?;
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(StoreError::permanent("a commit may name each key only once"));
        }
        self.0.commit(ops).await
    }

    fn max_ops(&self) -> usize {
        self.0.max_ops()
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        self.0.probe().await
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        self.0.risks().await
    }

    async fn confirm(&self, server: &str, replicas: &[String]) -> Result<Vec<Confirmation>, StoreError> {
        self.0.confirm(server, replicas).await
    }

    async fn survey(&self, key: &Key) -> Vec<(String, Sighting)> {
        self.0.survey(key).await
    }

    fn prefer(&self, name: &str) {
        self.0.prefer(name);
    }
}
