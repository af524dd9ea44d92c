//! Clients that issue in the caller's process, over grants from a real node.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use fahao::Definition;

use super::library::{CALLS, ROUNDS, WIDE_LAYOUT, shared};
use crate::report::Row;
use crate::rig::{Node, binary};
use crate::timing::{medians, nanos};

pub fn run() -> Result<Vec<Row>> {
    Ok(rust()?.into_iter().chain(java()?).collect())
}

fn rust() -> Result<Vec<Row>> {
    let node = Node::start(&format!(
        "generators.sequence.kind = 'sequence'\ngenerators.snowflake = {{ kind = 'snowflake', layout = '{WIDE_LAYOUT}' }}"
    ))?;
    let client = fahao_client::Client::builder(&format!("http://127.0.0.1:{}", node.http)).build()?;
    let folder = tempfile::tempdir()?;
    let engine = fahao::open(&format!("sqlite://{}/fahao.db", folder.path().display()))?;
    let row = |(name, definition)| {
        let (remote, embedded) = (client.generator(name).wait()?, engine.ensure(name, definition).wait()?);
        let ours = || nanos(1, CALLS, |_| || remote.next_u64().expect("the client issues"));
        let [ours, peer] = medians(ROUNDS, [&ours, &|| shared(&embedded, 1)])?;
        Ok(Row::new(format!("Rust, {name}"), ours, "ns").beside("embedded", peer).target(0.95))
    };
    [("sequence", Definition::sequence()), ("snowflake", Definition::snowflake().layout(WIDE_LAYOUT))]
        .into_iter()
        .map(row)
        .collect()
}

fn java() -> Result<Vec<Row>> {
    let script = crate::repository().join("clients/java/bench.sh");
    let output = Command::new(script).arg(binary()?).output().context("cannot run the Java benchmark")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let row = |line: &str| {
        Ok(match line.split('\t').collect::<Vec<_>>()[..] {
            [case, bytes] => Row::new(case, bytes.parse()?, "").under(0.01),
            [case, ours, name, peer, target] => Row::new(case, ours.parse()?, "ns")
                .beside(name.to_owned().leak(), peer.parse()?)
                .target(target.parse()?),
            _ => bail!("Java printed {line:?}"),
        })
    };
    String::from_utf8(output.stdout)?.lines().map(row).collect()
}
