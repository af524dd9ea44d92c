use fahao_server::resp_parser::{MAX_ARGUMENTS, Stop, incr, parse};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::frame;

fn read(input: &[u8], max_bytes: usize) -> Result<(usize, Vec<Vec<u8>>), Stop> {
    let mut places = Vec::new();
    let len = parse(input, max_bytes, &mut places)?;
    Ok((len, places.into_iter().map(|place| input[..len][place].to_vec()).collect()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7071), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_frame_reads_back_and_no_part_of_it_does(
        arguments in vec(vec(any::<u8>(), 0..20), 0..6),
        after in vec(any::<u8>(), 0..8),
    ) {
        let frame = frame(&arguments);
        prop_assert_eq!(read(&[&frame[..], &after].concat(), frame.len()), Ok((frame.len(), arguments)));
        prop_assert_eq!(read(&frame, frame.len() - 1), Err(Stop::TooLarge));
        for cut in 0..frame.len() {
            prop_assert_eq!(read(&frame[..cut], 1024), Err(Stop::Incomplete));
        }
    }

    #[test]
    fn the_quick_reading_of_incr_agrees_with_the_full_one(
        key in vec(any::<u8>(), 0..99),
        (place, byte) in (0..130_usize, prop::sample::select(b"09\r\n$a".to_vec())),
    ) {
        let mut input = frame([b"INCR", &key[..]]);
        prop_assert_eq!(incr(&input), Some((&key[..], input.len())));
        prop_assert!((0..input.len()).all(|cut| incr(&input[..cut]).is_none()));
        input.get_mut(place).into_iter().for_each(|old| *old = byte);
        if let Some((key, len)) = incr(&input) {
            prop_assert_eq!(read(&input, 1024), Ok((len, vec![b"INCR".into(), key.into()])));
        }
    }

    #[test]
    fn more_input_never_changes_a_verdict(
        parts in vec(prop::sample::select(&["*", "$", "0", "1", "2", "-1", "\r\n", "\r\n", "\n", " ", "a", "\"", "\\", "\0"][..]), 0..24),
    ) {
        let input = parts.concat().into_bytes();
        let verdict = read(&input, 32);
        for cut in 0..input.len() {
            let early = read(&input[..cut], 32);
            prop_assert!(early == verdict || early == Err(Stop::Incomplete) && cut < 32);
        }
    }
}

#[test]
fn a_promise_over_the_limit_is_refused_at_once() {
    assert_eq!(read(b"*1\r\n$9999999999\r\n", 1 << 20), Err(Stop::TooLarge));
    assert_eq!(read(format!("*{}\r\n", MAX_ARGUMENTS + 1).as_bytes(), 1 << 20), Err(Stop::TooLarge));
    assert_eq!(read(&[b'a'; 9000], 1 << 20), Err(Stop::TooLarge));
    for input in ["*-1\r\n", "*1\r\n*1\r\n", "*99999999999\r\n", "*1\r\n$1\r\nab\r\n", "GET \"a\n"] {
        assert!(matches!(read(input.as_bytes(), 1 << 20), Err(Stop::Malformed(_))), "{input:?}");
    }
}
