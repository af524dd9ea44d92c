#![cfg(unix)]

use fahao::{Definition, Request};

#[test]
fn a_forked_child_issues_nothing_of_its_parents() {
    let (_folder, engine) = crate::open();
    let generator = engine.ensure("g", Definition::sequence()).wait().unwrap();
    let mut local = generator.local();
    assert_eq!([(); 3].map(|()| local.next_u64().unwrap()), [1, 2, 3]);

    // SAFETY: the child only calls the library, which is what is under test, and leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let is_refused = generator.next_u64().is_err()
            && local.next_u64().is_err()
            && generator.integers(&Request::new(5)).is_err()
            && engine.generator("g").wait().is_err()
            && engine.close().wait().is_err();
        drop((local, generator, engine));
        // SAFETY: ends the child without running the test harness's exit code twice.
        unsafe { libc::_exit(i32::from(!is_refused)) }
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
    assert_eq!(local.next_u64().unwrap(), 4);
}
