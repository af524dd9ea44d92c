use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// A TCP proxy between two loopback ports, which can misbehave as a network does.
pub struct Proxy {
    port: u16,
    shared: Shared,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Open,
    Cut,
    BlackHole,
    Ended,
}

#[derive(Default)]
struct State {
    target: u16,
    mode: Mode,
    delay: Duration,
    /// The client's and the server's end of each connection.
    links: HashMap<usize, [Arc<TcpStream>; 2]>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Proxy {
    /// Starts forwarding to the loopback port `target`.
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = listener.local_addr().expect("its address").port();
        let shared = Shared(Arc::new(Mutex::new(State { target, ..State::default() })));
        let acceptor = shared.clone();
        thread::spawn(move || acceptor.accept(&listener));
        Self { port, shared }
    }

    /// The port that clients connect to.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Adds `delay` to every round trip, by holding back what the server sends.
    pub fn delay(&self, delay: Duration) {
        self.shared.lock().delay = delay;
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        self.shared.lock().close_all(Mode::Cut);
    }

    /// Passes nothing and closes nothing. What was sent meanwhile arrives late, after [`heal`](Self::heal).
    pub fn black_hole(&self) {
        self.shared.lock().mode = Mode::BlackHole;
    }

    /// Ends a cut or a black hole.
    pub fn heal(&self) {
        self.shared.lock().mode = Mode::Open;
    }

    /// Closes every connection, and forwards new ones to the loopback port `target`.
    pub fn retarget(&self, target: u16) {
        let mut state = self.shared.lock();
        state.target = target;
        state.close_all(Mode::Open);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.lock().close_all(Mode::Ended);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl State {
    fn close_all(&mut self, mode: Mode) {
        self.mode = mode;
        self.links.drain().for_each(|(_, link)| close(link));
    }
}

fn close(link: [Arc<TcpStream>; 2]) {
    for stream in link {
        let _ = stream.shutdown(Shutdown::Both);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    fn accept(&self, listener: &TcpListener) {
        for (id, client) in listener.incoming().flatten().enumerate() {
            let mut state = self.lock();
            match state.mode {
                Mode::Ended => return,
                Mode::Cut => continue,
                Mode::Open | Mode::BlackHole => {}
            }
            let Ok(server) = TcpStream::connect(("127.0.0.1", state.target)) else { continue };
            let [client, server] = [client, server].map(Arc::new);
            self.pump(id, client.clone(), server.clone(), false);
            self.pump(id, server.clone(), client.clone(), true);
            state.links.insert(id, [client, server]);
        }
    }

    /// Reads and writes on separate threads, so that a delay adds latency without limiting throughput.
    fn pump(&self, id: usize, from: Arc<TcpStream>, to: Arc<TcpStream>, delayed: bool) {
        let (chunks, queue) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(length @ 1..) = (&*from).read(&mut buffer) {
                let _ = chunks.send((Instant::now(), buffer[..length].to_vec()));
            }
        });
        let shared = self.clone();
        thread::spawn(move || {
            let _ = to.set_nodelay(true);
            for (arrived, chunk) in queue {
                let delay = if delayed { shared.lock().delay } else { Duration::ZERO };
                thread::sleep(delay.saturating_sub(arrived.elapsed()));
                shared.wait_out_black_hole();
                if (&*to).write_all(&chunk).is_err() {
                    break;
                }
            }
            shared.wait_out_black_hole();
            shared.lock().links.remove(&id).into_iter().for_each(close);
        });
    }

    fn wait_out_black_hole(&self) {
        while self.lock().mode == Mode::BlackHole {
            thread::sleep(Duration::from_millis(20));
        }
    }
}
