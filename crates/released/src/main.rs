//! A user's program, written against the release at commit 8926c8f.
//!
//! Built in today's workspace, it shows that such a program still compiles: see the `api` module. Built in the
//! release's own workspace by `scripts/mixed.sh`, it is the released Rust client of the mixed cluster.
//!
//! `fahao-released NODES GENERATOR` prints about one ID a millisecond until standard input ends, as the Java
//! client's `Issue` does, and fails at the first call that fails.
#![allow(deprecated, reason = "a released item may be deprecated, but not removed")]

mod api;

use std::error::Error;
use std::time::Duration;
use std::{env, io, thread};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, nodes, name] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fahao-released NODES GENERATOR".into());
    };
    let client = fahao_client::Client::new(nodes)?;
    let generator = client.generator(name).wait()?;
    let input = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    while !input.is_finished() {
        println!("{}", generator.next_string()?);
        thread::sleep(Duration::from_millis(1));
    }
    Ok(client.close().wait()?)
}
