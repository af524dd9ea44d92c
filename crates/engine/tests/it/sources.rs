//! Sequences that take their ranges from another system's counter.

use std::ops::Range;
use std::sync::Arc;

use fahao_core::{Definition, Result, SequenceSpec, Source, System};
use fahao_engine::grants::{Fence, ForeignCounter, RangeRequest, Sources, async_trait};
use fahao_engine::{Engine, Generator, Options};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::world::{World, next, seconds};

/// The last number that was taken, and the fence.
#[derive(Clone, Default)]
struct Shared(Arc<Mutex<(u64, Option<Fence>)>>);

impl Sources for Shared {
    fn open(&self, _: &Source, _: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl ForeignCounter for Shared {
    async fn take(&self, span: u64) -> Result<Range<u64>> {
        let last = &mut self.0.lock().0;
        *last += span;
        Ok(*last - span + 1..*last + 1)
    }

    async fn fence(&self, owner: u64) -> Result<Fence> {
        let (last, fence) = &mut *self.0.lock();
        Ok(*fence.get_or_insert(Fence { next: *last + 1, owner: Some(owner) }))
    }
}

fn sharing() -> Definition {
    Definition::sequence().source(Source::new(System::Redis, "redis://source", "counter"))
}

impl Shared {
    fn set(&self, last: u64) {
        self.0.lock().0 = last;
    }

    async fn start(&self, world: &Arc<World>) -> (Engine, Generator) {
        let engine = world.machine().open_with(Options::new().sources(Arc::new(self.clone()))).await.unwrap();
        let generator = engine.ensure("g", sharing()).await.unwrap();
        (engine, generator)
    }
}

/// The first of a hundred numbers, which no reserve stands in for.
async fn take(generator: &Generator) -> Result<u64> {
    let request = RangeRequest { want: 100, ..RangeRequest::default() };
    Ok(generator.lend("client")?.range(request).await?.run.first)
}

#[tokio::test(start_paused = true)]
async fn one_that_went_back_is_refused_by_every_node_until_it_is_lifted() {
    let (world, source) = (World::new(), Shared::default());
    let ((engine, first), (_, second)) = (source.start(&world).await, source.start(&world).await);
    assert_eq!((take(&first).await, take(&second).await), (Ok(1), Ok(101)));
    // No lower than the first node last saw it.
    source.set(100);
    for generator in [&first, &second].repeat(3) {
        assert!(take(generator).await.unwrap_err().detail().ends_with("`fahao recover --lift g`"));
    }
    assert!(engine.detach("g").await.unwrap_err().detail().contains("went backwards"));

    source.set(150);
    engine.lift("g").await.unwrap();
    assert!(take(&second).await.unwrap_err().detail().contains("went backwards"));
    source.set(9000);
    engine.lift("g").await.unwrap();
    assert_eq!(take(&second).await, Ok(9001));
}

#[tokio::test(start_paused = true)]
async fn one_that_was_restored_with_the_store_skips_the_margin() {
    let (world, source) = (World::new(), Shared::default());
    let (engine, generator) = source.start(&world).await;
    assert_eq!(take(&generator).await, Ok(1));
    // Its owner has taken far more than fahao.
    source.set(50_000);
    let backup = world.records.backup();
    assert_eq!(take(&generator).await, Ok(50_001));
    world.records.restore(backup);
    engine.close().await.unwrap();
    source.set(50_000);

    let (engine, generator) = source.start(&world).await;
    engine.recover(Some(1000)).await.unwrap();
    assert_eq!((take(&generator).await, take(&generator).await), (Ok(51_001), Ok(51_101)));
}

#[tokio::test(start_paused = true)]
async fn only_the_generator_that_set_a_fence_carries_on_above_it() {
    let (world, other_world, source) = (World::new(), World::new(), Shared::default());
    // A spare machine first, so that the two clusters draw different identities.
    other_world.machine();
    let ((engine, generator), (other, _)) = (source.start(&world).await, source.start(&other_world).await);
    engine.ensure("twin", sharing()).await.unwrap();
    source.set(70);
    assert_eq!(engine.detach("g").await, Ok(71));
    for refusal in [other.detach("g").await, engine.detach("twin").await] {
        assert!(refusal.unwrap_err().detail().contains("another cluster or generator"));
    }
    sleep(seconds(2)).await;
    assert_eq!(next(&generator).await, 71);
}

#[tokio::test(start_paused = true)]
async fn a_detach_does_not_carry_on_from_one_that_went_back() {
    let (world, source) = (World::new(), Shared::default());
    let (engine, generator) = source.start(&world).await;
    take(&generator).await.unwrap();
    source.set(7);
    assert!(engine.detach("g").await.unwrap_err().detail().contains("went backwards"));
}
