//! A strict snowflake through one Rust client, beside the `tsoracle` crate's server and client.

use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use fahao_client::{Client, Generator};
use tokio::task::JoinSet;

use crate::report::Row;
use crate::rig::{Core, Node, Server, binary};
use crate::timing::{medians, pin_to};

const CALLERS: usize = 64;
const LENGTH: Duration = Duration::from_millis(300);

pub fn run() -> Result<Vec<Row>> {
    let program = binary()?.with_file_name("../peers/tsoracle/release/tsoracle-peer");
    ensure!(program.exists(), "{} is missing: run scripts/bench.sh", program.display());
    let (peer, node) =
        (Server::serving(&program)?, Node::start("generators.tso = { layout = 'tso', order = 'strict' }")?);
    let theirs = |flush_ms: u32| {
        let arguments = format!("call {} {CALLERS} {} {flush_ms}", peer.port, LENGTH.as_secs_f64());
        let output = Core::Load.command(&program).args(arguments.split(' ')).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    };
    // On a thread of its own, so that only it and the client's thread are held to the load's core.
    let measure = || {
        pin_to(Core::Load as usize);
        let tso = Client::new(&format!("http://127.0.0.1:{}", node.http))?.generator("tso").wait()?;
        let [ours, at_once, by_default] = medians(9, [&|| micros_an_id(&tso), &|| theirs(0), &|| theirs(1)])?;
        Ok(vec![
            Row::new("64 callers in one Rust client", ours, "µs")
                .beside("tsoracle", at_once.min(by_default))
                .target(2.0),
            Row::new("furthest from the true time", furthest_ms(&tso)?, "ms").under(10.0),
        ])
    };
    thread::scope(|scope| scope.spawn(measure).join().expect("the callers failed"))
}

fn micros_an_id(tso: &Generator) -> Result<f64> {
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        let (began, mut callers) = (Instant::now(), JoinSet::new());
        for tso in vec![tso.clone(); CALLERS] {
            callers.spawn(async move {
                let (mut count, mut last) = (0_u64, 0);
                while count % 16 != 0 || began.elapsed() < LENGTH {
                    let id = tso.next_u64_async().await?;
                    ensure!(id > last, "{id} came after {last}");
                    (count, last) = (count + 1, id);
                }
                Ok(count)
            });
        }
        let count = callers.join_all().await.into_iter().sum::<Result<u64>>()?;
        Ok(began.elapsed().as_secs_f64() * 1e6 / count as f64)
    })
}

/// How far any timestamp of three seconds lies outside the time that its call took.
fn furthest_ms(tso: &Generator) -> Result<f64> {
    let now_ms = || SystemTime::now().duration_since(UNIX_EPOCH).map(|since| since.as_secs_f64() * 1000.0);
    let (began, mut furthest) = (Instant::now(), 0.0_f64);
    while began.elapsed() < Duration::from_secs(3) {
        let (before, stamped, after) = (now_ms()?, (tso.next_u64()? >> 18) as f64, now_ms()?);
        furthest = furthest.max(before - stamped).max(stamped - after);
    }
    Ok(furthest)
}
