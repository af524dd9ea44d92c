//! A node's memory as a dense sequence gains keys.

use anyhow::{Result, ensure};

use crate::report::Row;
use crate::rig::{Load, Node};

pub fn run() -> Result<Vec<Row>> {
    let node = Node::start(super::dense::GENERATOR)?;
    let add = |(prefix, keys, case): (&str, u64, &str)| {
        let arguments =
            format!("dense --protocol resp -c 4 -P 1024 --keys {keys} --calls {keys} --key-prefix {prefix}");
        let load = Load::run(node.resp, &format!("{arguments} --seconds 300"))?;
        ensure!(load.ids == keys, "only {} of {keys} keys were made in five minutes", load.ids);
        Ok(Row::new(case, node.process().peak_megabytes()?, "MB").under(100.0))
    };
    [("a", 1_000_000, "dense, 1 million keys"), ("b", 9_000_000, "dense, 10 million keys")]
        .into_iter()
        .map(add)
        .collect()
}
