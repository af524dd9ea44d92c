//! The proxy's faults. The servers are exercised by the drivers' tests.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use fahao_testkit::Proxy;

/// A server that answers every byte with `answer`.
fn serve(answer: u8) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            while stream.read_exact(&mut [0]).and_then(|()| stream.write_all(&[answer])).is_ok() {}
        }
    });
    port
}

fn call(mut stream: &TcpStream) -> Option<u8> {
    let mut answer = [0];
    stream.write_all(&[0]).and_then(|()| stream.read_exact(&mut answer)).ok().map(|()| answer[0])
}

#[test]
fn the_proxy_delays_hangs_cuts_and_retargets() {
    let proxy = Proxy::start(serve(1));
    let connect = || TcpStream::connect(("127.0.0.1", proxy.port())).unwrap();
    let (stream, began) = (connect(), Instant::now());
    proxy.delay(Duration::from_millis(50));
    assert_eq!(call(&stream), Some(1));
    assert!(began.elapsed() >= Duration::from_millis(50));

    proxy.black_hole();
    stream.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert_eq!(call(&stream), None);
    proxy.cut();
    assert_eq!(call(&connect()), None);
    proxy.heal();
    assert_eq!(call(&connect()), Some(1));
    proxy.retarget(serve(2));
    assert_eq!(call(&connect()), Some(2));
}
