//! A connection is reset, and the same server answers again.

use std::time::{Duration, Instant};

use fahao_testkit::{Proxy, StoreKind, StoreServer};
use serde_json::{Map, json};

use super::rig::{insist, metric, nodes_on};
use crate::cluster::rig::{Journal, Stream, assert_never_stopped, on_servers};

const KEYS: usize = 32_000;
/// Far above the target of 1 s, and below the 8.5 s that reading every key again takes.
const LONGEST_PAUSE: Duration = Duration::from_secs(6);

mod many_dense_keys_make_no_long_pause {
    super::on_servers!(many_dense_keys_make_no_long_pause: mysql postgres redis);
}

fn many_dense_keys_make_no_long_pause(kind: StoreKind) {
    let (store, journal) = (StoreServer::start(kind), Journal::new());
    let proxy = Proxy::start(store.port());
    let nodes = nodes_on([store.url_via(&[proxy.port()])], &[Stream::INVOICES]);
    for first in (0..KEYS).step_by(1000) {
        let keys: Map<_, _> = (first..first + 1000).map(|key| (key.to_string(), json!(1))).collect();
        let answer =
            nodes[0].http().post("/v1/generators/invoices/advance", &json!({ "keys": keys }).to_string());
        assert_eq!(answer.status, 200, "{}", answer.body);
    }
    proxy.delay(Duration::from_millis(4));
    insist(&nodes[0], &journal, &Stream::INVOICES, 1);
    let term = metric(&nodes[0], "store_term");

    proxy.retarget(store.port());
    let calls = (0..20).map(|_| {
        let began = Instant::now();
        insist(&nodes[0], &journal, &Stream::INVOICES, 1);
        began.elapsed()
    });
    let pause = calls.max().unwrap();
    println!("{kind:?}: after a reset with {KEYS} keys in use, the slowest dense call took {pause:.0?}");
    assert!(pause < LONGEST_PAUSE);
    assert_eq!(metric(&nodes[0], "store_term"), term);
    journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&nodes);
}
