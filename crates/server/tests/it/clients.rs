//! Stock Redis clients, unchanged.

use std::process::Command;

use redis::Commands;

use crate::support::Node;

fn node() -> (Node, String) {
    let node = Node::with("admin_token = 'sesame'");
    let url = format!("redis://default:sesame@{}/1", node.server.resp_addr().unwrap());
    (node, url)
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_redis_crate() {
    let (_node, url) = node();
    for protocol in ["resp2", "resp3"] {
        let key = format!("order:{protocol}");
        let mut redis =
            redis::Client::open(format!("{url}?protocol={protocol}")).unwrap().get_connection().unwrap();
        assert_eq!(redis.get::<_, Option<u64>>(&key).unwrap(), None);
        assert_eq!(redis.incr::<_, _, u64>(&key, 5).unwrap(), 5);
        let replies: (u64, bool, i64) =
            redis::pipe().atomic().incr(&key, 1).expire(&key, 60).ttl(&key).query(&mut redis).unwrap();
        assert_eq!(replies, (6, true, -1));
        assert!(redis.del::<_, u64>(&key).unwrap_err().to_string().contains("repeat IDs"));
        let ids: Vec<String> = redis::cmd("NEXT").arg(&["default", "COUNT", "3"]).query(&mut redis).unwrap();
        assert_eq!(ids.len(), 3);
    }
}

#[test]
#[ignore = "needs redis-cli"]
fn redis_cli() {
    let (_node, url) = node();
    let cli = |arguments: &str| run(Command::new("redis-cli").args(["-u", &url]).args(arguments.split(' ')));
    assert_eq!(cli("-r 2 INCR seq"), "1\n2\n");
    assert_eq!(cli("-3 NEXT invoice COUNT 2"), "INV-000001\nINV-000002\n");
    assert_eq!(cli("-3 --json DECODE invoice INV-000002").trim(), r#"{"id":"INV-000002","n":"2"}"#);
}

#[test]
#[ignore = "needs Debian's python3-redis"]
fn redis_py() {
    let (_node, url) = node();
    let script = "import redis, sys
r = redis.from_url(sys.argv[1], client_name='test')
print(r.setnx('order:a', 10), r.incr('order:a'), r.pipeline().incr('order:a').expire('order:a', 60).execute())
print(r.get('order:a'), r.info()['redis_version'], r.execute_command('NEXT', 'invoice'))";
    let printed = run(Command::new("/usr/bin/python3").args(["-c", script, &url]));
    assert_eq!(printed, "True 11 [12, True]\nb'12' 7.0.0 b'INV-000001'\n");
}

#[test]
#[ignore = "needs Debian's node-redis"]
fn node_redis() {
    let (_node, url) = node();
    let script = "(async () => {
      const client = require('redis').createClient({ url: process.argv[1] });
      await client.connect();
      const first = await client.incr('order:a');
      const both = await client.multi().incrBy('order:a', 5).get('order:a').exec();
      console.log(JSON.stringify([first, both, await client.sendCommand(['NEXT', 'invoice'])]));
      await client.quit();
    })()";
    let printed = run(Command::new("node").env("NODE_PATH", "/usr/share/nodejs").args(["-e", script, &url]));
    assert_eq!(printed, "[1,[6,\"6\"],\"INV-000001\"]\n");
}
