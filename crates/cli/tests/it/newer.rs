//! The commands, against a server that is newer than they are.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::Value;

use crate::support::{Node, fahao, run};

/// The address of a relay to `node` that passes on `GET` requests, and changes their replies as a newer version
/// might: every one gains a key, the generator `next` gains one, and layouts gain a role.
fn newer(node: &Node) -> String {
    let (listener, mut http) = (TcpListener::bind("127.0.0.1:0").unwrap(), node.http());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let body = http.get(head[0].split(' ').nth(1).unwrap()).body;
            let body = body.replace(r#""kind":"ulid""#, r#""kind":"ulid","flavour":"user""#);
            let mut reply: Value = serde_json::from_str(
                &body.replace("datacenter", "site@2").replace(r#""role":"worker""#, r#""role":"site""#),
            )
            .unwrap();
            reply["added_later"] = true.into();
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}").unwrap();
        }
    });
    address
}

#[test]
fn only_the_generator_that_is_not_understood_is_refused() {
    let node = Node::new()
        .config("[generators.next]\nkind = 'ulid'\n[generators.rows]\nkind = 'sequence'")
        .started();
    let server = newer(&node);
    let cli = |line: &str| run(fahao(&line.split(' ').collect::<Vec<_>>()).args(["--server", &server]));

    let listed = cli("list").fails(0, "unknown key").fails(0, "flavour").stdout;
    let row = |name| listed.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(row("next").contains("not understood") && row("rows").contains("trend"), "{listed}");
    cli("show next").fails(1, "does not understand the definition of \"next\"");
    assert_eq!(cli("show next --json").json()["definition"]["flavour"], "user");
    assert!(cli("show rows").ok().contains("kind = \"sequence\""));

    assert!(cli("explain default").ok().contains("site@2"));
    assert!(cli("decode default 1724551114655502435").ok().contains("site@2="));
    assert!(cli("status").ok().contains("NODE"));
}
