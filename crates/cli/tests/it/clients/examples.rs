use std::process::Command;

use super::in_repository;
use crate::support::{Node, run};

/// Runs the examples for HTTP and for the Redis protocol, with the right token and with a wrong one.
fn check(program: &str, scripts: [&str; 2]) {
    let node = Node::new().env("FAHAO_ADMIN_TOKEN", "sesame").started();
    let own = || node.http().token("sesame").numbers("default", 1);
    let mut ids = own();
    for (script, url) in
        scripts.into_iter().zip([node.url(), format!("redis://127.0.0.1:{}", node.resp_port)])
    {
        let with_token = |secret| {
            let mut command = Command::new(program);
            command.arg(in_repository(script)).arg(&url).env("FAHAO_TOKEN", secret);
            run(command.env("NODE_PATH", "/usr/share/nodejs").env("no_proxy", "127.0.0.1"))
        };
        let printed = with_token("sesame").ok();
        ids.extend(printed.lines().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()));
        with_token("wrong").fails(1, "belongs to no token");
    }
    ids.extend(own());
    assert!(ids.len() == 8 && ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}

#[test]
#[ignore = "needs Debian's python3-redis"]
fn python() {
    check("/usr/bin/python3", ["examples/python/over_http.py", "examples/python/over_redis.py"]);
}

#[test]
#[ignore = "needs Node and Debian's node-redis"]
fn node() {
    check("node", ["examples/node/over-http.cjs", "examples/node/over-redis.cjs"]);
}
