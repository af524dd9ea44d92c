//! What ownership costs and saves: one dense counter on three nodes, and a thousand strict generators on one.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fahao_testkit::{Proxy, StoreKind, StoreServer};

use super::dense::GENERATOR;
use crate::report::Row;
use crate::rig::{Line, Load, Node};
use crate::timing::{median, medians};

/// The baseline's own counter. On the shared one, its node might be forwarding to an owner from the turn before.
const ALONE: &str = "generators.alone = { kind = 'sequence', order = 'dense' }";
const GENERATORS: usize = 1000;
/// Long enough for a new cluster to upgrade itself.
const QUIET: Duration = Duration::from_secs(5);

pub fn run() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (kind, store) in [(StoreKind::MySql, "MariaDB"), (StoreKind::Postgres, "PostgreSQL")] {
        rows.extend(dense(kind, store)?);
    }
    let pause = median((0..3).map(|_| succession()).collect::<Result<_>>()?);
    rows.push(Row::new("owner of 1,000 generators killed, until all serve", pause, "ms").under(600.0));
    rows.push(Row::new("1,000 idle strict generators", idle_commits()?, "commits/s").under(5.0));
    Ok(rows)
}

/// Sixteen connections on each of three ports at once.
fn three_loads(generator: &str, ports: [u16; 3]) -> Result<Vec<Load>> {
    let load = |port| Load::run(port, &format!("{generator} --protocol incr -c 16 --seconds 1"));
    thread::scope(|scope| {
        let running = ports.map(|port| scope.spawn(move || load(port)));
        running.into_iter().map(|load| load.join().expect("a load failed")).collect()
    })
}

fn dense(kind: StoreKind, store: &str) -> Result<[Row; 3]> {
    let server = StoreServer::start(kind);
    let start = |url: String| Node::start(&format!("store = '{url}'\n{GENERATOR}\n{ALONE}"));
    let proxy = Proxy::start(server.port());
    let nodes = [start(server.url())?, start(server.url())?, start(server.url())?];
    let far = start(server.url_via(&[proxy.port()]))?;
    sleep(QUIET);
    let ports = nodes.each_ref().map(|node| node.resp);
    let slowest = std::cell::RefCell::new(Vec::new());
    let micros = |loads: &[Load]| 1e6 / loads.iter().map(|load| load.ids as f64 / load.seconds).sum::<f64>();
    let three = || {
        let loads = three_loads("dense", ports)?;
        slowest.borrow_mut().push(loads.iter().map(|load| load.p99_us / 1000.0).fold(0.0, f64::max));
        Ok(micros(&loads))
    };
    let [one, three] = medians(5, [&|| Ok(micros(&three_loads("alone", [ports[0]; 3])?)), &three])?;

    proxy.delay(Duration::from_millis(20));
    let mixed = [ports[0], ports[1], far.resp];
    let loads = three_loads("dense", mixed).and_then(|_| three_loads("dense", mixed))?;
    Ok([
        Row::new(format!("{store}, dense, three nodes"), three, "µs").beside("one node", one).target(0.9),
        Row::new(format!("{store}, dense, three nodes, p99"), median(slowest.take()), "ms").under(20.0),
        Row::new(format!("{store}, dense, a node 20 ms further away"), micros(&loads[2..]), "µs")
            .beside("a near node", 2.0 * micros(&loads[..2]))
            .target(0.8),
    ])
}

/// A node that has used each of a thousand strict generators once, and their names.
fn owner(lease: &str) -> Result<(Node, Vec<String>)> {
    let names: Vec<_> = (0..GENERATORS).map(|index| format!("g{index}")).collect();
    let define =
        |name| format!("generators.{name} = {{ kind = 'sequence', order = 'strict', lease = '{lease}' }}\n");
    let node = Node::start(&names.iter().map(define).collect::<String>())?;
    call_all(&mut connect(&node)?, &names)?;
    Ok((node, names))
}

fn connect(node: &Node) -> Result<Vec<Line>> {
    (0..GENERATORS).map(|_| Line::connect(node.resp)).collect()
}

/// Calls every generator at once, each on a connection of its own.
fn call_all(lines: &mut [Line], names: &[String]) -> Result<Vec<u64>> {
    lines.iter_mut().zip(names).try_for_each(|(line, name)| line.send_incr(name))?;
    lines.iter_mut().map(|line| line.integer()?.context("a call failed")).collect()
}

fn succession() -> Result<f64> {
    rlimit::increase_nofile_limit(8192)?;
    let (owner, names) = owner("300ms")?;
    let other = owner.start_peer()?;
    // The owner may have let them go while the other node started.
    call_all(&mut connect(&owner)?, &names)?;
    let mut lines = connect(&other)?;
    let before = call_all(&mut lines, &names)?;
    let began = Instant::now();
    owner.process().signal(libc::SIGKILL);
    let after = call_all(&mut lines, &names)?;
    let pause = began.elapsed().as_secs_f64() * 1000.0;
    ensure!(before.iter().zip(after).all(|(before, after)| *before < after), "a number fell");
    Ok(pause)
}

/// While they are still owned. Once they are let go, there are none.
fn idle_commits() -> Result<f64> {
    let (node, _) = owner("2s")?;
    let mut line = Line::connect(node.http)?;
    let before = line.commits()?;
    sleep(Duration::from_secs(6));
    Ok((line.commits()? - before) / 6.0)
}
