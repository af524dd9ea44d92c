//! The dispenser's atomics, under every interleaving that loom can find.

macro_rules! rule {
    ($name:literal, $right:expr, $wrong:expr) => {
        $right
    };
}

#[path = "../../../src/dispenser.rs"]
#[expect(dead_code, reason = "the models use only part of it")]
mod dispenser;

mod sync {
    pub(super) use loom::sync::atomic::{AtomicU64, fence};
    pub(super) use loom::thread::yield_now;
}

use dispenser::Dispenser;
use loom::sync::Arc;
use loom::thread;

use fahao_engine::Run;

fn numbers(run: Run) -> Vec<u64> {
    (0..run.count).map(|index| run.first + index * run.step).collect()
}

fn one(dispenser: &Dispenser) -> Option<Run> {
    dispenser.draw_one(|_| true).map(|first| Run { first, count: 1, step: 1, period: 0 })
}

/// Races `draw` on other threads against the replacement of one run by another, and checks that each number
/// ends up in exactly one place.
fn race<const THREADS: usize>(draw: [fn(&Dispenser) -> Vec<Run>; THREADS]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.max_permutations = Some(5000);
    model.check(move || {
        let dispenser = Arc::new(Dispenser::default());
        dispenser.open(Run { first: 10, count: 2, step: 1, period: 0 }, u64::MAX);
        let drawers = draw.map(|draw| {
            let dispenser = dispenser.clone();
            thread::spawn(move || draw(&dispenser))
        });
        let mut all = numbers(dispenser.close());
        dispenser.open(Run { first: 100, count: 3, step: 5, period: 0 }, u64::MAX);
        all.extend(drawers.into_iter().flat_map(|drawer| drawer.join().unwrap()).flat_map(numbers));
        all.extend(numbers(dispenser.close()));
        all.sort_unstable();
        assert_eq!(all, [10, 11, 100, 105, 110]);
    });
}

#[test]
fn single_draws_neither_repeat_nor_lose_a_number() {
    race([|dispenser| (0..2).filter_map(|_| one(dispenser)).collect()]);
}

#[test]
fn a_batch_beside_a_single_draw_neither_repeats_nor_loses_a_number() {
    race([
        |dispenser| one(dispenser).into_iter().collect(),
        |dispenser| dispenser.draw(2, 2, |_| true).map(|(run, _)| run).into_iter().collect(),
    ]);
}
