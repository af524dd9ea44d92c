//! How long an operator waits: for a start with many generators, and for a move.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fahao_testkit::{Proxy, StoreKind, StoreServer};

use crate::report::Row;
use crate::rig::{Core, Load, Node, Process, fahao};

const GENERATORS: usize = 10_000;
const KEYS: u64 = 1_000_000;

pub fn run() -> Result<Vec<Row>> {
    Ok(starts()?.into_iter().chain(moves()?).collect())
}

fn starts() -> Result<Vec<Row>> {
    let store = StoreServer::start(StoreKind::Postgres);
    let proxy = Proxy::start(store.port());
    proxy.delay(Duration::from_millis(2));
    let kinds = ["sequence", "snowflake"].into_iter().cycle().take(GENERATORS).enumerate();
    let declared: String =
        kinds.map(|(index, kind)| format!("generators.g{index}.kind = '{kind}'\n")).collect();
    let start = |case| {
        let began = Instant::now();
        let _node = Node::start(&format!("store = '{}'\n{declared}", store.url_via(&[proxy.port()])))?;
        let case = format!("start with 10,000 {case} generators, PostgreSQL 2 ms away");
        Ok(Row::new(case, began.elapsed().as_secs_f64(), "s").under(5.0))
    };
    ["new", "known"].into_iter().map(start).collect()
}

fn moves() -> Result<Vec<Row>> {
    let stores =
        [("SQLite", StoreKind::Sqlite), ("MariaDB", StoreKind::MySql), ("PostgreSQL", StoreKind::Postgres)]
            .map(|(name, kind)| (name, StoreServer::start(kind)));
    let node = Node::start(&format!("store = '{}'\n{}", stores[0].1.url(), super::dense::GENERATOR))?;
    let keys = format!("dense --protocol resp -c 4 -P 1024 --keys {KEYS} --calls {KEYS} --seconds 300");
    ensure!(Load::run(node.resp, &keys)?.ids == KEYS, "the keys were not made in five minutes");
    let mut rows = Vec::new();
    for [(from, old), (to, new)] in stores.array_windows() {
        let (began, mut command, mut megabytes) = (Instant::now(), fahao(Core::Server)?, 0.0);
        command.args(["move", "--from", &old.url(), "--to", &new.url()]);
        let mut mover = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        while mover.0.try_wait()?.is_none() {
            megabytes = mover.peak_megabytes().unwrap_or(megabytes);
            std::thread::sleep(Duration::from_millis(20));
        }
        ensure!(mover.0.wait()?.success(), "the move from {from} to {to} failed");
        let case = format!("move a million dense keys from {from} to {to}");
        rows.push(Row::new(&case, began.elapsed().as_secs_f64(), "s").under(60.0));
        rows.push(Row::new(format!("{case}, memory"), megabytes, "MB"));
    }
    Ok(rows)
}
