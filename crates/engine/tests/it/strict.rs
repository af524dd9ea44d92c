use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::Options;
use tokio::time::{Instant, sleep};

use crate::world::{World, batch, burst, next, seconds};

fn strict() -> Definition {
    Definition::sequence().order(Order::Strict)
}

#[tokio::test(start_paused = true)]
async fn any_node_gives_the_next_number() {
    let world = World::new();
    let mut generators =
        vec![world.machine().start(&strict()).await.1, world.machine().start(&strict()).await.1];
    generators.push(world.machine().open_with(Options::new()).await.unwrap().generator("g").await.unwrap());
    for expected in 1..=3000 {
        assert_eq!(next(&generators[(expected as usize - 1) % 3]).await, expected);
        sleep(Duration::from_millis(3)).await;
    }
    assert!(burst(&generators, 6000).await.into_iter().eq(3001..=9000));
    assert!(batch(&generators[1], 100_000).await.into_iter().eq(9001..=109_000));
}

#[tokio::test(start_paused = true)]
async fn a_successor_waits_out_a_dead_owner_but_not_one_that_handed_over() {
    let world = World::new();
    let machine = world.machine();
    let (_, first) = machine.start(&strict()).await;
    let (second_engine, second) = world.machine().start(&strict()).await;
    let (_, third) = world.machine().start(&strict()).await;
    assert_eq!(next(&first).await, 1);

    machine.crash();
    let began = Instant::now();
    let after_crash = next(&second).await;
    assert!((Duration::from_millis(2200)..Duration::from_millis(2300)).contains(&began.elapsed()));

    assert_eq!(next(&third).await, after_crash + 1);
    let began = Instant::now();
    second_engine.hand_over().await.unwrap();
    assert_eq!(next(&third).await, after_crash + 2);
    assert_eq!(next(&second).await, after_crash + 3);
    assert!(began.elapsed() < Duration::from_millis(50));
}

#[tokio::test(start_paused = true)]
async fn an_owner_without_the_store_stops_when_its_lease_ends() {
    let world = World::new();
    let (_, generator) = world.machine().start(&strict()).await;
    next(&generator).await;
    world.is_down.store(true, Relaxed);
    sleep(Duration::from_millis(1900)).await;
    assert_eq!(next(&generator).await, 2);
    sleep(Duration::from_millis(200)).await;
    assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::Unavailable);
    world.is_down.store(false, Relaxed);
    sleep(seconds(1)).await;
    assert_eq!(next(&generator).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_cannot_listen_commits_for_itself() {
    let engine = World::new().machine().open_with(Options::new()).await.unwrap();
    let generator = engine.ensure("g", strict().max(3)).await.unwrap();
    assert_eq!(batch(&generator, 3).await, [1, 2, 3]);
    assert!(!engine.status().generators[0].owner);
    assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::Exhausted);
}

#[tokio::test(start_paused = true)]
async fn advance_and_idleness_leave_the_order_whole() {
    let (engine, generator) = World::new().machine().start(&strict()).await;
    next(&generator).await;
    engine.advance("g", 5_000_000).await.unwrap();
    assert_eq!(next(&generator).await, 5_000_001);
    sleep(seconds(70)).await;
    assert!(!engine.status().generators[0].owner);
    assert_eq!(next(&generator).await, 5_000_002);
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_number_past_the_limit_is_not_issued() {
    let (world, definition) = (World::new(), strict().max(999_999));
    let (owner, other) =
        (world.machine().start(&definition).await.1, world.machine().start(&definition).await.1);
    assert_eq!(next(&owner).await, 1);
    *world.next_link_says.lock() = Some(r#"{"run":{"first":1000000,"count":1,"step":1,"period":0}}"#);
    assert_eq!(next(&other).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_link_that_goes_silent_is_replaced_and_fails_no_call() {
    let world = World::new();
    let (owner, other) = (world.machine().start(&strict()).await.1, world.machine().start(&strict()).await.1);
    assert_eq!(next(&owner).await, 1);
    *world.next_link_says.lock() = Some(r#"{"run":{"first":1,"count":1,"step":1,"period":0}}"#);
    assert_eq!(next(&other).await, 1, "this came over the link that then goes silent");
    assert_eq!(next(&other).await, 2);
}
