//! A store that has run out of room.

use fahao_store::conformance::{create, get, record};
use fahao_store::{Key, Op, Outcome, Store};
use fahao_testkit::StoreKind::{Etcd, Redis};
use fahao_testkit::{Options, StoreServer};

use crate::remote::{key, open, reach};

/// Adds idempotency keys until one is refused. Returns the deletes that would sweep them, and the refusal.
async fn fill(store: &dyn Store) -> (Vec<Op>, String) {
    let mut sweep = Vec::new();
    while sweep.len() < 60 {
        let (key, record) = (Key::new("replies/g", sweep.len().to_string()), record(vec![0; 100_000]));
        if let Err(error) = store.commit(&[Op::Create(key.clone(), record.clone())]).await {
            assert!(!error.is_permanent(), "{error}");
            return (sweep, error.to_string());
        }
        sweep.push(Op::Delete(key, record.token));
    }
    panic!("the store never filled");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_full_redis_refuses_only_what_grows_without_bound() {
    let server = StoreServer::start(Redis);
    let store = open(&server.url());
    let receipt = create(&*store, &key("receipt"), "").await;
    server.execute("CONFIG SET maxmemory 4mb");
    let (mut sweep, refusal) = fill(&*store).await;
    assert!(refusal.contains("raise maxmemory"), "{refusal}");

    server.execute("CONFIG SET maxmemory 3mb");
    create(&*store, &key("a new node's report"), "").await;
    sweep.insert(0, Op::Replace(key("receipt"), receipt.token, record("")));
    // A refusal does not hold back the commit that waits behind it.
    let (narrow, dense) = (open(&format!("{}?pool_size=1", server.url())), Key::new("dense/g", "k"));
    let grow = [Op::Create(dense.clone(), record(""))];
    let (refused, swept) = futures_util::future::join(narrow.commit(&grow), narrow.commit(&sweep)).await;
    assert!(refused.is_err());
    assert_eq!(swept.unwrap(), Outcome::Committed);
    create(&*store, &dense, "").await;
}

fn start_etcd(quota: u32) -> StoreServer {
    StoreServer::start_with(
        Etcd,
        Options { args: vec![format!("--quota-backend-bytes={quota}")], ..Options::default() },
    )
}

#[tokio::test]
#[ignore = "needs etcd-server"]
async fn a_full_etcd_takes_deletes_and_names_the_cure() {
    let server = start_etcd(1_000_000);
    let store = open(&server.url());
    reach(&*store).await;
    let guard = create(&*store, &key("guard"), "").await;
    let (mut sweep, refusal) = fill(&*store).await;
    assert!(refusal.contains("--quota-backend-bytes"), "{refusal}");
    sweep.push(Op::Check(key("guard"), guard.token));
    assert_eq!(get(&*store, &key("guard")).await, Some(guard));
    assert_eq!(store.commit(&sweep).await.unwrap(), Outcome::Committed);

    let past_quota = start_etcd(1);
    let store = open(&past_quota.url());
    reach(&*store).await;
    assert!(fill(&*store).await.0.is_empty());
    assert_eq!(store.commit(&sweep).await.unwrap(), Outcome::Conflict);
}
