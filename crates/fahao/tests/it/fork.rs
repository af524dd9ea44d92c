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

#[test]
fn nor_does_it_finish_a_call_that_was_waiting() {
    use std::task::{Context, Poll, Waker};
    let (_folder, engine) = crate::open();
    for (name, order) in [("trend", fahao::Order::Trend), ("dense", fahao::Order::Dense)] {
        // The engine's thread may serve a call before its first poll has returned, so that is tried until one waits.
        let (generator, mut call) = (0..100)
            .find_map(|index| {
                let definition = Definition::sequence().order(order);
                let generator = engine.ensure(&format!("{name}{index}"), definition).wait().unwrap();
                let own = generator.clone();
                let mut call = Box::pin(async move { own.next_u64_async().await });
                call.as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
                    .then_some((generator, call))
            })
            .unwrap();
        let mut poll = || call.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        // The first call's numbers are ready by the time that a second has been served.
        let second = generator.next_u64().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200));
        // SAFETY: as above.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: as above.
            unsafe { libc::_exit(i32::from(matches!(poll(), Poll::Ready(Ok(_))))) }
        }
        let mut status = -1;
        // SAFETY: `status` outlives the call.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0, "{name}");
        assert!(matches!(poll(), Poll::Ready(Ok(first)) if first != second));
    }
}
