//! The targets that use real nodes, under seeded changes to their seeds. Unlike `scripts/fuzz.sh`, this needs no
//! build of its own, and follows no coverage. `FUZZ_SECONDS` makes each test go on for that long.

use std::time::{Duration, Instant};

use fahao_fuzz::TARGETS;

const QUICK_RUNS: u64 = 300;

fn mutate(input: &mut Vec<u8>, seeds: &[Vec<u8>], dice: &mut fastrand::Rng) {
    let other = &seeds[dice.usize(..seeds.len())];
    let (at, from) = (dice.usize(2..=input.len()), dice.usize(..other.len()));
    let end = (at + dice.usize(..8)).min(input.len());
    match dice.u8(..5) {
        0 => drop(input.drain(at..end)),
        1 => drop(input.splice(at..end, other[from..].iter().copied().take(dice.usize(..120)))),
        2 => input.insert(at, b"0123456789 \r\n*$:/?&=%"[dice.usize(..21)]),
        3 => input.extend_from_slice(&other[2..]),
        _ => input.get_mut(at).into_iter().for_each(|byte| *byte = dice.u8(..)),
    }
}

fn run(name: &str) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let length = Duration::from_secs(std::env::var("FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap()));
    let (seeds, mut dice, began, mut runs) =
        ((target.seeds)(), fastrand::Rng::with_seed(7070), Instant::now(), 0);
    while runs < QUICK_RUNS || began.elapsed() < length {
        let mut input = seeds[dice.usize(..seeds.len())].clone();
        (input[0], input[1]) = (dice.u8(..), dice.u8(..));
        (0..dice.u8(..4)).for_each(|_| mutate(&mut input, &seeds, &mut dice));
        let outcome = std::panic::catch_unwind(|| (target.run)(&input));
        assert!(outcome.is_ok(), "{name} failed on {}", input.escape_ascii());
        runs += 1;
    }
    println!("{name}: {runs} inputs in {} s", began.elapsed().as_secs());
}

#[test]
fn the_redis_protocol_answers_alike_whole_and_in_pieces() {
    run("resp-node");
}

#[test]
fn http_answers_alike_whole_and_in_pieces() {
    run("http-node");
}

#[test]
fn grpc_neither_panics_nor_hangs() {
    run("grpc-node");
}
