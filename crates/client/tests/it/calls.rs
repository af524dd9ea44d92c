//! The calls that the client shares with the library.

use std::time::{Duration, Instant};

use fahao_client::{Client, ErrorKind, Request};
use fahao_testkit::Proxy;

use crate::support::{Node, assert_fails, generator, url};

#[tokio::test]
async fn either_request_works_with_either_generator() {
    let node = Node::start("");
    let embedded = node.server.engine().generator("dense").await.unwrap();
    let remote = node.client().generator("dense").await.unwrap();
    let (of_bytes, of_text) = (fahao::Request::new(2).key(b"a"), Request::new(1).key("a"));
    assert_eq!(embedded.integers(&of_bytes).unwrap(), [1, 2]);
    assert_eq!(remote.integers_async(&of_bytes).await.unwrap(), [3, 4]);
    assert_eq!(embedded.strings_async(&of_text).await.unwrap(), ["5"]);
    assert_eq!(remote.strings(&of_text).unwrap(), ["6"]);
    assert_eq!(embedded.next_string_async().await.unwrap(), "1");
    assert_eq!(remote.next_string_async().await.unwrap(), "2");
}

#[test]
fn any_bytes_are_the_same_idempotency_key_to_both() {
    let node = Node::start("");
    let embedded = node.server.engine().generator("dense").wait().unwrap();
    let remote = generator(&node.client(), "dense");
    let keys: [&[u8]; 7] =
        [b"a", b" a ", b"a b", b"a\r\nb", "订单+1".as_bytes(), b"\xac\xed\0", &[0xff; 256]];
    for (key, expected) in keys.into_iter().zip(1..) {
        let request = fahao::Request::new(1).idempotency_key(key);
        assert_eq!(
            [remote.integers(&request), embedded.integers(&request)].map(Result::unwrap),
            [[expected]; 2]
        );
    }
}

#[test]
fn asking_for_text_as_integers_fails_and_spends_nothing() {
    let node = Node::start("[generators.bill]\nkind = 'sequence'\norder = 'dense'\nformat = 'B{n}'");
    let embedded = node.server.engine().generator("bill").wait().unwrap();
    let remote = generator(&node.client(), "bill");
    assert_fails(embedded.integers(&Request::new(1)), ErrorKind::InvalidRequest, "as text");
    assert_fails(remote.integers(&Request::new(1)), ErrorKind::InvalidRequest, "as text");
    assert_eq!(remote.next_string().unwrap(), "B1");
}

/// How long it takes to drop a client that has a range to give back, and whose node has fallen silent.
async fn time_to_drop(proxy: &Proxy) -> Duration {
    let trend = Client::new(&url(proxy.port())).unwrap().generator("trend").await.unwrap();
    trend.next_u64_async().await.unwrap();
    proxy.black_hole();
    let began = Instant::now();
    drop(trend);
    began.elapsed()
}

#[test]
fn dropping_the_last_handle_does_not_hold_up_an_executor() {
    let node = Node::start("");
    let proxies = [(); 2].map(|()| Proxy::start(node.port()));
    let elsewhere = pollster::block_on(time_to_drop(&proxies[0]));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let on_tokio = runtime.block_on(time_to_drop(&proxies[1]));
    assert!(elsewhere.max(on_tokio) < Duration::from_millis(1500), "{elsewhere:?}, {on_tokio:?}");
}

#[test]
fn a_blocking_program_waits_for_a_slow_give_back() {
    let node = Node::start("");
    // The node's own first reservation would come between the clients'.
    node.server.engine().generator("trend").wait().unwrap().prepare().wait().unwrap();
    let proxy = Proxy::start(node.port());
    let trend = generator(&Client::new(&url(proxy.port())).unwrap(), "trend");
    let first = trend.next_u64().unwrap();
    proxy.delay(Duration::from_millis(500));
    drop(trend);
    assert_eq!(generator(&node.client(), "trend").next_u64().unwrap(), first + 1);
}

#[test]
fn a_node_is_reached_on_its_unix_socket() {
    let folder = tempfile::TempDir::new().unwrap();
    let address = format!("unix:{}/http.sock", folder.path().display());
    let mut config = fahao_server::Config::parse("generators.trend.kind = 'sequence'").unwrap();
    (config.http, config.data_dir) = (Some(address.clone()), folder.path().into());
    let _server = fahao_server::Server::start(config).unwrap();
    let client = fahao_client::Client::new(&format!("{address}.gone, {address}")).unwrap();
    let trend = crate::support::generator(&client, "trend");
    assert!(trend.next_u64().unwrap() < trend.next_u64().unwrap());
}
