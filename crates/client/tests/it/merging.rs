//! Callers of a strict or dense generator share requests, which go to its owner.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fahao_client::{Client, ErrorKind, Generator, Request, Result};
use fahao_engine::section_of;
use fahao_testkit::wait_until;
use tempfile::TempDir;

use crate::support::{Node, forward, generator, impostor};

/// The URL of a way to `node`, and how many requests for IDs have taken it. The reply to every `lose_each`th is lost.
fn counted(node: &Node, lose_each: u64) -> (String, Arc<AtomicU64>) {
    let (port, requests) = (node.port(), Arc::new(AtomicU64::new(0)));
    let count = requests.clone();
    let url = impostor(move |request| {
        let is_lost = request.contains("/v1/ids/") && (count.fetch_add(1, Relaxed) + 1) % lose_each == 0;
        Some(forward(port, request)).filter(|_| !is_lost)
    });
    (url, requests)
}

/// Makes all the calls before any is awaited for long.
async fn at_once(
    generator: &Generator,
    keys: impl Iterator<Item = Option<&'static str>>,
) -> Vec<Result<u64>> {
    let mut calls = tokio::task::JoinSet::new();
    for key in keys {
        let (generator, request) = (generator.clone(), Request::new(1));
        let request = key.map_or(request, |key| request.key(key));
        calls.spawn(async move { generator.integers_async(&request).await.map(|ids| ids[0]) });
    }
    calls.join_all().await
}

#[tokio::test]
async fn callers_with_one_key_share_requests_and_a_lost_reply_leaves_no_gap() {
    let node = Node::start("");
    let (url, requests) = counted(&node, 2);
    let dense = Client::new(&url).unwrap().generator("dense").await.unwrap();
    let ids = at_once(&dense, [Some("a"), Some("b")].into_iter().cycle().take(1000)).await;
    let mut ids: Vec<_> = ids.into_iter().map(Result::unwrap).collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq((1..=500).flat_map(|id| [id, id])));
    assert!(requests.load(Relaxed) < 200);
}

#[tokio::test]
async fn the_last_numbers_are_not_refused_for_being_asked_together() {
    let node = Node::start("[generators.last]\nkind = 'sequence'\norder = 'strict'\nmax = 20");
    let last = node.client().generator("last").await.unwrap();
    let (served, refused): (Vec<_>, Vec<_>) =
        at_once(&last, [None; 30].into_iter()).await.into_iter().partition(Result::is_ok);
    assert_eq!(served.len(), 20);
    assert!(refused.into_iter().all(|refusal| refusal.unwrap_err().kind() == ErrorKind::Exhausted));
}

#[test]
fn calls_move_to_the_owner() {
    let store = TempDir::new().unwrap();
    let nodes =
        [(); 2].map(|()| Node::start(&format!("store = 'sqlite://{}/fahao.db'", store.path().display())));
    let [(owner, at_owner), (other, at_other)] = nodes.each_ref().map(|node| counted(node, u64::MAX));
    nodes[0].server.engine().generator("strict").wait().unwrap().next_u64().unwrap();
    // A client starts at either node.
    for _ in 0..12 {
        let strict = generator(&Client::new(&format!("{other},{owner}")).unwrap(), "strict");
        let before = at_owner.load(Relaxed);
        wait_until("a call to the owner", || strict.next_u64().is_ok() && at_owner.load(Relaxed) > before);
        let passed_on = at_other.load(Relaxed);
        (0..5).for_each(|_| _ = strict.next_u64().unwrap());
        assert_eq!(at_other.load(Relaxed), passed_on);
    }
}

#[test]
fn the_calls_of_each_key_move_to_the_owner_of_its_section() {
    let store = TempDir::new().unwrap();
    let config = format!(
        "store = 'sqlite://{}/fahao.db'\n[generators.chat]\nkind = 'sequence'\norder = 'strict'\nkeyed = true",
        store.path().display()
    );
    let nodes = [(); 2].map(|()| Node::start(&config));
    let ways = nodes.each_ref().map(|node| counted(node, u64::MAX));
    let chats = nodes.each_ref().map(|node| node.server.engine().generator("chat").wait().unwrap());
    let chat = generator(&Client::new(&format!("{},{}", ways[0].0, ways[1].0)).unwrap(), "chat");
    wait_until("both nodes own sections, and get the calls of just those", || {
        let mut served = [0; 2];
        for key in (0..40).map(|key| key.to_string()) {
            let before = ways[0].1.load(Relaxed);
            chat.integers(&Request::new(1).key(&key)).unwrap();
            let called = usize::from(ways[0].1.load(Relaxed) == before);
            served[called] +=
                u32::from(chats[called].owned_sections()[section_of(key.as_bytes(), 64) as usize]);
        }
        served[0] + served[1] == 40 && !served.contains(&0)
    });
}
