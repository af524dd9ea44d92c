//! Lua scripts on dense counters.

use std::thread;

use crate::support::{Node, Wire, assert_has, assert_starts, frame};

const SERIAL: &str = "local n = redis.call('INCR', KEYS[1]) redis.call('EXPIRE', KEYS[1], 86400) return n";

fn eval_frame(script: &str, rest: &str) -> Vec<u8> {
    frame(["EVAL", script].into_iter().chain(rest.split(' ')))
}

fn eval(wire: &mut Wire, script: &str, rest: &str) -> String {
    wire.write(eval_frame(script, rest));
    wire.reply()
}

#[test]
fn counter_scripts_answer_as_in_redis() {
    let node = Node::with("");
    let mut wire = node.resp();
    let cases = [
        (SERIAL, "1 order:a", ":1"),
        (
            "return string.format('%s-%04d', ARGV[1], redis.call('incrby', KEYS[1], 10 / 2))",
            "1 order:a X",
            "$X-0006",
        ),
        (
            "return {redis.call('GET', KEYS[1]), redis.call('GET', KEYS[2]), 3.9, true}",
            "2 order:a order:b",
            "*[$6 $-1 :3 :1]",
        ),
        ("return redis.call('SET', KEYS[1], redis.call('GET', KEYS[1]))", "1 order:a", "+OK"),
        ("return redis.pcall('SET', KEYS[1], 1).err:sub(1, 12)", "1 order:a", "$ERR conflict"),
        (
            "local t = {} table.insert(t, 'b') table.insert(t, 1, 'a') return table.concat({unpack(t)})",
            "0",
            "$ab",
        ),
        ("return redis.error_reply('NO\\r\\n+OK')", "0", "-NO  +OK"),
    ];
    for (script, rest, expected) in cases {
        assert_eq!(eval(&mut wire, script, rest), expected, "{script}");
    }
}

#[test]
fn scripts_are_kept_by_digest() {
    const DIGEST: &str = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    let node = Node::with("");
    let mut wire = node.resp();
    assert_starts(&wire.command(&format!("EVALSHA {DIGEST} 0")), "-NOSCRIPT");
    wire.write([frame(["SCRIPT", "LOAD", "return 1"]), frame(["SCRIPT", "LOAD", "return ("])].concat());
    assert_eq!(wire.reply(), format!("${DIGEST}"));
    assert_starts(&wire.reply(), "-ERR invalid_request");
    let replies = wire.pipeline(&format!(
        "EVALSHA {} 0; SCRIPT EXISTS {DIGEST} x; SCRIPT FLUSH; SCRIPT EXISTS {DIGEST}",
        DIGEST.to_uppercase()
    ));
    assert_eq!(replies, [":1", "*[:1 :0]", "+OK", "*[:0]"]);
}

#[test]
fn a_pipeline_keeps_scripts_and_commands_in_order() {
    let node = Node::with("");
    let mut wire = node.resp();
    let (script, incr) = (eval_frame(SERIAL, "1 order:a"), frame(["INCR", "order:a"]));
    wire.write([&incr, &script, &script, &incr, &script].map(Vec::as_slice).concat());
    assert_eq!([(); 5].map(|()| wire.reply()), [":1", ":2", ":3", ":4", ":5"]);
}

#[test]
fn a_script_that_goes_wrong_spends_nothing() {
    let node = Node::with("");
    let mut wire = node.resp();
    wire.command("SET order:big 9007199254740991");
    let cases = [
        ("while true do end", "limit"),
        ("local s = 'x' while true do s = s .. s end", "memory"),
        ("local a = ('\\0'):rep(80000) for i = 1, 5000 do if a < a then end end", "10ms"),
        ("local t = {} t[1] = t return t", "levels"),
        ("return ('x'):rep(1e9)", "memory"),
        ("table.insert({}, -2^31, 1)", "limit"),
        ("redis.pcall('INCR', 'order:other')", "not declared"),
        ("redis.call('DEL', KEYS[1])", "DEL is refused"),
        ("redis.call('SET', KEYS[1], 0)", "would repeat"),
        ("redis.call('INCR', KEYS[2])", "would round"),
        ("redis.call('NEXT', 'seq')", "only commands on counters"),
        ("n = 1", "cannot be set"),
        ("string.len = nil", "cannot be set"),
        ("return os.time()", "os is not available"),
        ("return loadstring('return 1')", "not available"),
        ("return ('a'):find('a')", "not available"),
    ];
    for (rest, reason) in cases {
        let reply = eval(&mut wire, &format!("redis.call('INCR', KEYS[1]) {rest}"), "2 order:a order:big");
        assert_starts(&reply, "-ERR");
        assert_has(&reply, reason);
    }
    for (script, rest) in [("\x1bLuaQ", "0"), (SERIAL, "2 order:a"), (SERIAL, "1 seq"), (SERIAL, "0 order:a")]
    {
        assert_starts(&eval(&mut wire, script, rest), "-ERR invalid_request");
    }
    assert_eq!(eval(&mut wire, SERIAL, "1 order:a"), ":1");
}

#[test]
fn a_script_has_its_callers_rights() {
    let node =
        Node::with("[tokens.a]\nsecret = 'plain'\n[tokens.b]\nsecret = 'narrow'\ngenerators = ['seq']");
    let mut wire = node.resp();
    assert_starts(&eval(&mut wire, "return 1", "0"), "-NOAUTH");
    wire.command("AUTH narrow");
    assert_starts(&eval(&mut wire, SERIAL, "1 order:a"), "-NOPERM");
    wire.command("AUTH plain");
    assert_starts(&eval(&mut wire, "redis.call('SET', KEYS[1], 9)", "1 order:a"), "-NOPERM");
    assert_eq!(eval(&mut wire, SERIAL, "1 order:a"), ":1");
}

#[test]
fn scripts_that_read_and_set_are_atomic_across_nodes() {
    const SCRIPT: &str = "local n = math.max(redis.call('GET', KEYS[1]) or 0, redis.call('GET', KEYS[2]) or 0) + 1 \
                          redis.call('SET', KEYS[1], n) return n";
    let folder = tempfile::tempdir().unwrap();
    let store = format!("store = 'sqlite://{}/ids.db'", folder.path().display());
    let nodes = [Node::with(&store), Node::with(&store)];
    let mut numbers: Vec<u64> = thread::scope(|scope| {
        let caller = |index: usize| {
            let (mut wire, keys) =
                (nodes[index % 2].resp(), ["2 order:a order:b", "2 order:b order:a"][index % 2]);
            scope.spawn(move || [(); 25].map(|()| eval(&mut wire, SCRIPT, keys)[1..].parse().unwrap()))
        };
        [0, 1, 2, 3].map(caller).into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=100));
}
