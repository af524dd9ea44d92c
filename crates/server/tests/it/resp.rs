use crate::support::{Node, assert_has, assert_starts, frame};

#[test]
fn issues_with_next_and_incr() {
    let node = Node::with("");
    let mut wire = node.resp();
    assert_eq!(
        wire.pipeline("INCR seq; incr seq; NEXT seq; NEXT seq; NEXT seq count 2; INCRBY seq 1; INCRBY seq 10; NEXT invoice"),
        [":1", ":2", "$3", "$4", "*[$5 $6]", ":7", ":17", "$INV-000001"]
    );
    assert_eq!(
        wire.pipeline("NEXT seq IDEMPOTENCY a; NEXT seq IDEMPOTENCY a; NEXT seq"),
        ["$18", "$18", "$19"]
    );
    assert_starts(&wire.command("NEXT seq COUNT 2 IDEMPOTENCY a"), "-ERR idempotency_mismatch");
    assert_eq!(wire.command("DECODE invoice INV-000042"), "*[$id $INV-000042 $n $42]");
    let id = wire.command("NEXT gene FIELD gene 5");
    assert_has(&wire.command(&format!("DECODE gene {}", &id[1..])), "$gene $5");
}

#[test]
fn errors_leave_the_connection_usable_and_spend_nothing() {
    let node = Node::with("");
    let mut wire = node.resp();
    assert_starts(&wire.command("INCR nothing"), "-ERR not_found");
    let bad = "INCR; INCR a b; INCR invoice; INCRBY seq x; INCRBY seq 100001; INCRBY default 2; NEXT; NEXT seq COUNT; \
               NEXT seq COUNT 0; NEXT seq KEY k; NEXT seq WHAT 1; NEXT gene; GET seq; EXEC; DISCARD";
    for reply in wire.pipeline(bad) {
        assert_starts(&reply, "-ERR invalid_request");
    }
    wire.write(frame(["INCR", "line\r\n+OK"]));
    assert_starts(&wire.reply(), "-ERR");
    assert_eq!(wire.command("INCR seq"), ":1");
}

#[test]
fn a_run_is_one_call_and_gets_the_last_numbers() {
    let node = Node::with("");
    let mut wire = node.resp();
    let expected: Vec<_> = (1..=50).map(|n| format!(":{n}")).collect();
    assert_eq!(wire.pipeline(&["INCR seq"; 50].join(";")), expected);
    assert_eq!(node.metric(r#"fahao_calls_total{protocol="resp"}"#), 1.0);

    let replies = wire.pipeline(&["INCR tiny"; 5].join(";"));
    assert_eq!(replies[..3], [":1", ":2", ":3"]);
    replies[3..].iter().for_each(|reply| assert_starts(reply, "-ERR exhausted"));
}

#[test]
fn reads_inline_and_split_frames() {
    let node = Node::with("");
    let mut wire = node.resp();
    wire.write("\r\nPING\r\n  incr  seq \nECHO \"a b\"\r\n*0\r\n");
    assert_eq!([wire.reply(), wire.reply(), wire.reply()], ["+PONG", ":1", "$a b"]);
    for byte in frame(["INCR", "seq"]) {
        wire.write([byte]);
    }
    assert_eq!(wire.reply(), ":2");
    wire.write("INCR order:1\r\n*1\r\n:1\r\nINCR seq\r\n");
    assert_eq!(wire.reply(), ":1");
    assert_starts(&wire.reply(), "-ERR invalid_request: Protocol error");
    assert_eq!(wire.rest(), "");
}

#[test]
fn shakes_hands_in_both_versions() {
    let node = Node::with("");
    let mut wire = node.resp();
    assert_eq!(
        wire.pipeline(
            "AUTH anything; SELECT 3; CLIENT SETINFO lib-name x; CLIENT SETNAME me; CLIENT GETNAME; COMMAND"
        ),
        ["+OK", "+OK", "+OK", "+OK", "$me", "*[]"]
    );
    assert_eq!(wire.command("CONFIG GET appendonly"), "*[$appendonly $no]");
    assert_has(&wire.command("INFO server"), "redis_version:7.0.0\r\n");
    assert_starts(&wire.command("HELLO 4"), "-NOPROTO");
    let replies =
        wire.pipeline("GET order:1; HELLO 3 AUTH default x SETNAME me; GET order:1; DECODE seq 5; QUIT");
    assert_starts(&replies[1], "%[$server $redis $version $7.0.0 $proto :3");
    assert_eq!([&replies[0], &replies[2], &replies[3], &replies[4]], ["$-1", "_", "%[$id $5 $n $5]", "+OK"]);
    assert_eq!(wire.rest(), "");
}

#[test]
fn runs_redis_counter_code() {
    let node = Node::with("");
    let mut wire = node.resp();
    let steps = [
        ("GET order:a", "$-1"),
        ("EXISTS order:a", ":0"),
        ("TTL order:a", ":-2"),
        ("SETNX order:a 0", ":1"),
        ("SETNX order:a 5", ":0"),
        ("GET order:a", "$0"),
        ("INCR order:a", ":1"),
        ("PING", "+PONG"),
        ("INCRBY order:a 10", ":11"),
        ("INCRBY order:a 0", ":11"),
        ("INCR seq", ":1"),
        ("EXPIRE order:a 0", ":1"),
        ("TTL order:a", ":-1"),
        ("SET order:a 100 EX 5", "+OK"),
        ("SET order:a 200 NX", "$-1"),
        ("SET order:a 99", "-ERR conflict"),
        ("NEXT dense KEY order:a", "$101"),
        ("NEXT dense KEY order:a IDEMPOTENCY i", "$102"),
        ("NEXT dense KEY order:a COUNT 2", "*[$103 $104]"),
        ("INCR order:b", ":1"),
        ("INCR dense", ":1"),
        ("MGET order:a order:c order:b", "*[$104 $-1 $1]"),
        ("EXISTS order:a order:c order:b", ":2"),
        ("DEL order:a", "-ERR conflict: DEL is refused"),
        ("DECR order:a", "-ERR conflict"),
        ("INCRBY order:a -1", "-ERR conflict"),
        ("FLUSHALL", "-ERR conflict"),
        ("INCR order:a", ":105"),
    ];
    for (reply, (command, expected)) in wire.pipeline(&steps.map(|step| step.0).join(";")).iter().zip(steps) {
        assert!(
            reply == expected || expected.starts_with('-') && reply.starts_with(expected),
            "{command}: {reply}"
        );
    }
    wire.write(
        [frame([&b"INCR"[..], b"order:\xff\0\r\n"]), frame([&b"INCR"[..], b"order:\xfe\0\r\n"])].concat(),
    );
    assert_eq!([wire.reply(), wire.reply()], [":1", ":1"]);
}

#[test]
fn transactions_run_whole_or_not_at_all() {
    let node = Node::with("");
    let mut wire = node.resp();
    let replies = wire.pipeline("MULTI; INCR order:a; INCR order:a; INCR seq; EXPIRE order:a 9; EXEC");
    assert_eq!(replies, ["+OK", "+QUEUED", "+QUEUED", "+QUEUED", "+QUEUED", "*[:1 :2 :1 :1]"]);
    assert_eq!(wire.pipeline("MULTI; INCR order:a; DISCARD")[2], "+OK");
    assert_starts(&wire.pipeline("MULTI; INCR order:a; DEL order:a; EXEC")[3], "-EXECABORT");
    assert_eq!(wire.command("GET order:a"), "$2");
}

#[test]
fn a_pipeline_of_dense_commands_shares_its_commit() {
    let node = Node::start("[generators.dense]\nkind = 'sequence'\norder = 'dense'\nredis_keys = ['k:*']");
    let mut wire = node.resp();
    wire.command("INCR k:warm");
    let before = node.metric("fahao_store_writes_total");
    let replies = wire.pipeline(&["INCR k:a; INCR k:b; PING"; 25].join(";"));
    assert_eq!(replies[72..], [":25", ":25", "+PONG"]);
    assert_eq!(node.metric(r#"fahao_calls_total{protocol="resp"}"#), 2.0);
    assert!(node.metric("fahao_store_writes_total") - before < 10.0);
}
