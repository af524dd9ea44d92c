use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fahao::{Definition, Request};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn issuing_from_memory_allocates_nothing() {
    let (_folder, engine) = crate::open();
    let wide = Definition::snowflake().layout("time:41 worker:1 sequence:21");
    for (name, definition) in [("sequence", Definition::sequence()), ("snowflake", wide)] {
        let generator = engine.ensure(name, definition).wait().unwrap();
        let mut local = generator.local();
        generator.integers(&Request::new(100_000)).unwrap();
        let mut allocations_in_a_round = || {
            let before = ALLOCATIONS.get();
            for _ in 0..20_000 {
                generator.next_u64().unwrap();
                local.next_u64().unwrap();
            }
            ALLOCATIONS.get() - before
        };
        // Some things happen once, such as a thread starting. Each round spans many slices and ticks.
        assert!((0..20).any(|_| allocations_in_a_round() == 0), "{name}");
    }
}
