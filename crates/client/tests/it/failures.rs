use std::time::Duration;

use fahao_client::{Client, ErrorKind, Request};
use fahao_testkit::{Proxy, free_port};
use serde_json::json;

use crate::support::{Node, assert_fails, forward, generator, impostor, url};

#[test]
fn a_wrong_address_token_or_name_says_what_is_wrong() {
    for nodes in ["", " , ", "redis://a", "http://", "a:port", "http://a:99999", "/path", "http://me:hush@a"]
    {
        let error = Client::new(nodes).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidRequest && !error.detail().contains("hush"),
            "{nodes}: {error}"
        );
    }
    assert_fails(Client::builder("a").token("a\nb").build(), ErrorKind::InvalidRequest, "token");
    assert_fails(Client::builder("a").timeout(Duration::MAX).build(), ErrorKind::InvalidRequest, "timeout");

    let node = Node::start("grpc = '127.0.0.1:0'\nadmin_token = 'sesame'");
    // With this timeout, a call that was retried would never end.
    let look_up = |nodes: &str, token: &str, name: &str| {
        Client::builder(nodes)
            .token(token)
            .timeout(Duration::from_secs(86_400))
            .build()?
            .generator(name)
            .wait()
    };
    let (dead, grpc) = (url(free_port()), node.server.grpc_addr().unwrap().to_string());
    assert_fails(
        look_up(&dead, "sesame", "trend"),
        ErrorKind::Unavailable,
        &format!("{dead}: Connection refused"),
    );
    assert_fails(look_up(&grpc, "sesame", "trend"), ErrorKind::InvalidRequest, "HTTP port");
    assert_fails(
        look_up(&impostor(|_| Some(json!("hello"))), "sesame", "trend"),
        ErrorKind::Unavailable,
        "HTTP port",
    );
    assert_fails(look_up(&node.url(), "wrong", "trend"), ErrorKind::Unauthenticated, "secret");
    assert_fails(look_up(&node.url(), "sesame", "nothing"), ErrorKind::NotFound, "nothing");
    assert_fails(look_up(&node.url(), "sesame", "trend/advance?"), ErrorKind::InvalidRequest, "name");

    let dense = look_up(&format!(" {dead},\r\n{}/ ", node.url()), "sesame", "dense").unwrap();
    assert_fails(dense.integers(&Request::new(0)), ErrorKind::InvalidRequest, "count");
    assert_fails(dense.integers(&Request::new(1).key("")), ErrorKind::InvalidRequest, "key");
    assert_fails(dense.integers(&Request::new(1).key(&[0; 99_999])), ErrorKind::TooLarge, "key");
    assert_fails(
        dense.integers(&Request::new(1).idempotency_key("")),
        ErrorKind::InvalidRequest,
        "idempotency key",
    );
    assert_fails(dense.integers(&fahao::Request::new(2).consecutive()), ErrorKind::InvalidRequest, "INCRBY");
    assert_eq!(dense.next_u64().unwrap(), 1);
}

#[test]
fn calls_move_past_nodes_that_are_cut_off_or_hang() {
    let node = Node::start("");
    let proxies = [(); 3].map(|()| Proxy::start(node.port()));
    let nodes = proxies.each_ref().map(|proxy| url(proxy.port())).join(",");
    let client = Client::builder(&nodes).node_timeout(Duration::from_millis(300)).build().unwrap();
    let (dense, trend) = (generator(&client, "dense"), generator(&client, "trend"));
    for working in 0..3 {
        proxies[working].heal();
        proxies[(working + 1) % 3].cut();
        proxies[(working + 2) % 3].black_hole();
        assert_eq!(dense.next_u64().unwrap(), working as u64 + 1);
        assert_eq!(trend.integers(&Request::new(5000)).unwrap().len(), 5000);
    }
}

#[test]
fn with_no_node_left_what_was_reserved_is_served_and_then_nothing() {
    let node = Node::start("");
    let proxy = Proxy::start(node.port());
    let client = Client::builder(&url(proxy.port())).timeout(Duration::from_secs(2)).build().unwrap();
    let [flakes, trend, strict] = ["default", "trend", "strict"].map(|name| generator(&client, name));
    flakes.prepare().wait().unwrap();
    let mut last = trend.next_u64().unwrap();
    proxy.cut();
    assert!(flakes.next_u64().is_ok());
    last =
        std::iter::from_fn(|| trend.next_u64().ok()).take(1_000_000).last().filter(|&id| id > last).unwrap();
    assert_fails(strict.next_u64(), ErrorKind::Unavailable, &url(proxy.port()));
    assert!(generator(&node.client(), "trend").next_u64().unwrap() > last);
    proxy.heal();
    assert_eq!(strict.next_u64().unwrap(), 1);
}

#[test]
fn a_lost_reply_leaves_no_gap_in_a_dense_sequence() {
    let node = Node::start("");
    let (port, mut requests) = (node.port(), 0);
    let forgetful = impostor(move |request| {
        requests += 1;
        Some(forward(port, request)).filter(|_| requests % 3 == 1)
    });
    let dense = generator(&Client::new(&forgetful).unwrap(), "dense");
    assert_eq!([(); 4].map(|()| dense.next_u64().unwrap()), [1, 2, 3, 4]);
}

#[cfg(feature = "tls")]
#[test]
#[ignore = "needs openssl"]
fn tls_checks_both_ends() {
    let folder = tempfile::TempDir::new().unwrap();
    let [own, other] =
        ["own", "other"].map(|name| fahao_testkit::Certificates::create(&folder.path().join(name)));
    let node = Node::start(&format!(
        "tls_cert = {:?}\ntls_key = {:?}\ntls_client_ca = {:?}",
        own.cert, own.key, other.ca
    ));
    let builder = Client::builder(&node.url().replace("http", "https")).tls_ca(&own.ca);
    let known = builder.clone().tls_identity(&other.cert, &other.key);
    let look_up = |builder: fahao_client::Builder| builder.build()?.generator("dense").wait();
    assert_eq!(look_up(known.clone()).unwrap().next_u64().unwrap(), 1);
    assert_fails(look_up(known.clone().tls_ca(&other.ca)), ErrorKind::Unavailable, "certificate");
    assert_fails(look_up(known.tls_ca(&own.key)), ErrorKind::InvalidRequest, "no certificate");
    assert_fails(look_up(builder), ErrorKind::Unavailable, "https://127.0.0.1");
    assert_fails(Client::builder(&node.url()).tls_ca(&own.ca).build(), ErrorKind::InvalidRequest, "https://");
}

#[test]
fn with_no_worker_number_a_node_issues_until_one_is_free() {
    let node = Node::start("[generators.pair]\nworkers = '0-1'");
    let (first, second) = (node.client(), node.client());
    let worker = |id: u64| id >> 12 & 1023;
    let held = worker(generator(&first, "pair").next_u64().unwrap());
    let borrower = generator(&second, "pair");
    assert_eq!(worker(borrower.next_u64().unwrap()), 1 - held);
    assert_eq!(worker(borrower.next_string().unwrap().parse().unwrap()), 1 - held);

    first.close().wait().unwrap();
    let has_number = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        worker(borrower.next_u64().unwrap()) == held
    };
    assert!((0..6000).any(has_number));
}
