use std::collections::HashSet;
use std::thread;

use fahao::{Definition, ErrorKind, Order, Request};

#[test]
fn threads_handles_and_engines_on_one_file_never_meet() {
    let (folder, first) = crate::open();
    let second = fahao::open(&crate::url(&folder)).unwrap();
    let kinds = [("sequence", Definition::sequence()), ("snowflake", Definition::snowflake().max_workers(4))];
    for (name, definition) in kinds {
        let generators =
            [&first, &second].map(|engine| engine.ensure(name, definition.clone()).wait().unwrap());
        let threads: Vec<_> = (0..6)
            .map(|index| {
                let generator = generators[index % 2].clone();
                let mut local = generator.local();
                thread::spawn(move || match index / 2 {
                    0 => (0..50_000).map(|_| generator.next_u64().unwrap()).collect(),
                    1 => (0..50_000).map(|_| local.next_u64().unwrap()).collect(),
                    _ => (0..100).fold(Vec::new(), |mut ids, _| {
                        ids.extend(generator.integers(&Request::new(500)).unwrap());
                        ids
                    }),
                })
            })
            .collect();
        let mut all = HashSet::new();
        for thread in threads {
            let ids = thread.join().unwrap();
            assert!(ids.is_sorted(), "{name}");
            all.extend(ids);
        }
        assert_eq!(all.len(), 300_000, "{name}");
    }
}

#[test]
fn dropping_the_last_handle_gives_back() {
    let (folder, engine) = crate::open();
    let generator = engine.ensure("g", Definition::sequence()).wait().unwrap();
    drop(engine);
    assert_eq!(generator.next_u64().unwrap(), 1);
    drop(generator);
    let engine = fahao::open(&crate::url(&folder)).unwrap();
    assert_eq!(engine.generator("g").wait().unwrap().next_u64().unwrap(), 2);
}

#[tokio::test]
async fn blocking_and_async_calls_both_work_inside_a_runtime() {
    let (_folder, engine) = crate::open();
    let generator = engine.ensure("g", Definition::sequence().order(Order::Dense)).await.unwrap();
    // More calls than tokio's budget for one poll of a task.
    assert!((0..300).map(|_| generator.next_u64().unwrap()).eq(1..=300));
    assert_eq!(generator.next_u64_async().await.unwrap(), 301);
}

#[test]
fn uuids_and_ulids_are_well_formed_and_rise() {
    let (_folder, engine) = crate::open();
    let ids = |name, definition| {
        let generator = engine.ensure(name, definition).wait().unwrap();
        assert_eq!(generator.next_u64().unwrap_err().kind(), ErrorKind::InvalidRequest);
        generator.strings(&Request::new(20_000)).unwrap()
    };
    let (v7, v4) = (ids("v7", Definition::uuid()), ids("v4", Definition::uuid().version(4)));
    for (version, ids) in [(b'7', &v7), (b'4', &v4)] {
        assert!(ids.iter().map(String::as_bytes).all(|id| id[14] == version && b"89ab".contains(&id[19])));
    }
    assert_eq!(v4.iter().collect::<HashSet<_>>().len(), 20_000);
    assert!(v7.is_sorted_by(|a, b| a < b) && ids("ulid", Definition::ulid()).is_sorted_by(|a, b| a < b));
}
