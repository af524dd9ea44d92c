use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use fahao_client::{ErrorKind, Request};

use crate::support::{Node, assert_fails, generator};

#[test]
fn clients_and_the_node_never_repeat_each_other() {
    let node = Node::start("");
    for name in ["default", "trend", "daily", "uuid"] {
        let issue = || {
            let ids = generator(&node.client(), name);
            assert!(ids.is_local());
            let ids: Vec<_> = (0..5000).map(|_| ids.next_string().unwrap()).collect();
            assert!(ids.is_sorted_by_key(|id| (id.len(), id.clone())), "{name}");
            ids
        };
        let own = node.server.engine().generator(name).wait().unwrap();
        let all: HashSet<_> = thread::scope(|scope| {
            let clients = [scope.spawn(issue), scope.spawn(issue)];
            let own: Vec<_> = (0..5000).map(|_| own.next_string().unwrap()).collect();
            clients.into_iter().flat_map(|client| client.join().unwrap()).chain(own).collect()
        });
        assert_eq!(all.len(), 15_000, "{name}");
    }
}

#[test]
fn strict_dense_and_scrambled_ids_come_from_a_node_one_call_at_a_time() {
    let node = Node::start("");
    let clients = [node.client(), node.client()];
    for name in ["strict", "dense"] {
        let turns = clients.iter().cycle().take(6).map(|client| generator(client, name).next_u64().unwrap());
        assert_eq!(turns.collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
    }
    let dense = generator(&clients[0], "dense");
    assert_eq!(dense.integers(&Request::new(2).key(b"a&b= \xff")).unwrap(), [1, 2]);
    assert_eq!(dense.strings(&Request::new(1).key("a")).unwrap(), ["1"]);
    let hidden = generator(&clients[0], "hidden");
    assert!(!hidden.is_local() && hidden.local().is_none());
    assert_eq!(hidden.decode(&hidden.next_string().unwrap()).wait().unwrap().n, Some(1));

    let once = Request::new(3).idempotency_key("order-17");
    let [first, again] = clients.map(|client| generator(&client, "trend").integers(&once).unwrap());
    assert_eq!(first, again);
}

#[tokio::test]
async fn async_calls_fill_fields_and_decode() {
    let node = Node::start("");
    let client = node.client();
    let gene = client.generator("gene").await.unwrap();
    let ids = gene.strings_async(&Request::new(2).fields(&[("gene", 9)])).await.unwrap();
    let decoded = gene.decode(&ids[1]).await.unwrap();
    assert_eq!((&decoded.id, decoded.fields["gene"], decoded.unix_ms.is_some()), (&ids[1], 9, true));
    assert_eq!(client.generator("dense").await.unwrap().next_u64_async().await.unwrap(), 1);
    assert_fails(gene.next_u64_async().await, ErrorKind::InvalidRequest, "gene");
}

#[test]
fn closing_or_dropping_gives_back_what_is_unused() {
    let node = Node::start("");
    // The node's own first reservation would come between the clients'.
    node.server.engine().generator("trend").wait().unwrap().prepare().wait().unwrap();
    let client = node.client();
    let (trend, flakes) = (generator(&client, "trend"), generator(&client, "default"));
    let first = trend.next_u64().unwrap();
    assert_eq!(generator(&client, "trend").next_u64().unwrap(), first + 1);
    let worker = flakes.local().unwrap().next_u64().unwrap() >> 12 & 1023;
    client.close().wait().unwrap();
    assert!(trend.next_u64().is_err() && flakes.next_u64().is_err());
    assert_fails(client.generator("dense").wait(), ErrorKind::Conflict, "closed");

    for expected in [first + 2, first + 3] {
        let client = node.client();
        assert_eq!(generator(&client, "trend").next_u64().unwrap(), expected);
        assert_eq!(generator(&client, "default").next_u64().unwrap() >> 12 & 1023, worker);
    }
}

#[test]
fn a_window_is_extended_for_as_long_as_it_is_used() {
    let node = Node::start("");
    let (brief, began) = (generator(&node.client(), "brief"), Instant::now());
    let first = brief.next_u64().unwrap();
    while (brief.next_u64().unwrap() >> 22) - (first >> 22) < 2500 {
        assert!(began.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(10));
    }
    assert!(began.elapsed() > Duration::from_millis(1400), "timestamps are true");
}

#[test]
fn a_counter_is_used_to_its_end_and_a_rate_is_waited_out() {
    let node = Node::start("[tokens.slow]\nsecret = 'slow'\nallow = ['issue']\nrate = 2000");
    let client = fahao_client::Client::builder(&node.url()).token("slow\n").build().unwrap();
    let began = Instant::now();
    assert_eq!(generator(&client, "trend").integers(&Request::new(3000)).unwrap().len(), 3000);
    assert!(began.elapsed() > Duration::from_millis(400));

    let (tiny, own) = (generator(&client, "tiny"), node.server.engine().generator("tiny").wait().unwrap());
    own.prepare().wait().unwrap();
    let mut ids: Vec<_> = std::iter::from_fn(|| tiny.next_u64().ok()).collect();
    assert_fails(tiny.next_u64(), ErrorKind::Exhausted, "tiny");
    ids.extend(std::iter::from_fn(|| own.next_u64().ok()));
    ids.sort_unstable();
    assert_eq!(ids, [1, 2, 3]);
}
