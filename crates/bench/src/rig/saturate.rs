//! A closed-loop load that costs less than any server, so that the server's core is what saturates.

use std::cell::RefCell;
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use socket2::Socket;

use super::callers::Caller;
use super::process::{Core, Process};
use super::ring::{Event, Ring};
use crate::report::Pace;
use crate::timing::{Trial, median, medians, pin_to};

const WARM_UP: Duration = Duration::from_millis(30);
const LENGTH: Duration = Duration::from_millis(200);

/// A listener on this machine.
#[derive(Clone)]
pub enum Door {
    Port(u16),
    Unix(PathBuf),
}

impl Door {
    fn connect(&self) -> Result<Socket> {
        Ok(match self {
            Self::Port(port) => {
                let stream = TcpStream::connect(("127.0.0.1", *port))?;
                stream.set_nodelay(true)?;
                stream.into()
            }
            Self::Unix(path) => UnixStream::connect(path)?.into(),
        })
    }
}

/// A short run in which each connection is a copy of `caller`. A call that is refused fails it.
pub fn saturate(
    server: &Process,
    door: &Door,
    connections: usize,
    caller: &(impl Caller + Sync),
) -> Result<Pace> {
    let run = || {
        pin_to(Core::Load as usize);
        let (mut ring, mut callers) = (Ring::new()?, Vec::new());
        let sockets = (0..connections).map(|_| door.connect()).collect::<Result<Vec<_>>>()?;
        for (index, socket) in sockets.iter().map(AsRawFd::as_raw_fd).enumerate() {
            let (mut caller, mut greeting) = (caller.clone(), Vec::new());
            caller.begin(index, &mut greeting);
            ring.add(socket, &greeting)?;
            callers.resize(callers.len().max(socket as usize + 1), None);
            callers[socket as usize] = Some(caller);
        }
        let mut run_for = |length| {
            let (began, cpu_before, mut calls) = (Instant::now(), server.cpu_seconds()?, 0);
            while began.elapsed() < length || calls == 0 {
                ensure!(began.elapsed() < Duration::from_secs(30), "the server does not answer");
                ring.round(false, |event| match event {
                    Event::Received(socket, replies, next) => {
                        let caller = callers[socket as usize].as_mut().expect("each socket has a caller");
                        caller.hear(replies, next).map(|answered| calls += answered)
                    }
                    Event::Ended(_) | Event::SendFailed => bail!("the server closed a connection"),
                })?;
            }
            let (seconds, cpu) = (began.elapsed().as_secs_f64(), server.cpu_seconds()? - cpu_before);
            Ok(Pace { micros: seconds * 1e6 / calls as f64, cpu_micros: cpu * 1e6 / calls as f64 })
        };
        let pace = run_for(WARM_UP).and_then(|_| run_for(LENGTH));
        // The ring lets go of them only some time after it is closed.
        sockets.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        pace
    };
    thread::scope(|scope| scope.spawn(run).join().expect("the load failed"))
}

/// As [`medians`], for runs that give a pace.
pub fn paces<const N: usize>(rounds: usize, runs: [&dyn Fn() -> Result<Pace>; N]) -> Result<[Pace; N]> {
    let busy_shares = [(); N].map(|()| RefCell::new(Vec::new()));
    let trials: [_; N] = std::array::from_fn(|index| {
        let (run, shares) = (runs[index], &busy_shares[index]);
        move || {
            run()
                .inspect(|pace| shares.borrow_mut().push(pace.cpu_micros / pace.micros))
                .map(|pace| pace.micros)
        }
    });
    let micros = medians(rounds, trials.each_ref().map(|trial| trial as Trial))?;
    Ok(std::array::from_fn(|index| Pace {
        micros: micros[index],
        cpu_micros: micros[index] * median(busy_shares[index].take()),
    }))
}
