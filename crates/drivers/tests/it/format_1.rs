//! Format 1 as it lies in each store, spelled out in literals, which every later version must open.
//!
//! The literals are never edited. A new format gets a file of its own.

use fahao_store::conformance::{get, record};
use fahao_store::{Key, Op, Outcome, Record, Token};
use fahao_testkit::{StoreKind, StoreServer};

use crate::remote::{open, reach};

/// Asserts that the two records of each fixture can be read, scanned and written over.
async fn assert_opens(server: &StoreServer) {
    let store = open(&server.url());
    reach(&*store).await;
    let (own, keyed) = (Key::new("dense/order", ""), Key::new("dense/order", b"\xfb\xff k"));
    let (own_token, keyed_token) =
        (Token(0xf0f1_f2f3_f4f5_f6f7_f8f9_fafb_fcfd_feff), Token(0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f));
    let stored = [
        (own.name.clone(), Record { token: own_token, writes: 1, value: Vec::new() }),
        (keyed.name.clone(), Record { token: keyed_token, writes: 258, value: b"1 {}".into() }),
    ];
    let read = store.read(&[own.clone(), keyed.clone()]).await.unwrap();
    assert_eq!(read, stored.clone().map(|(_, record)| Some(record)));
    let mut page = store.scan("dense/order", None).await.unwrap();
    page.records.sort_by(|one, other| one.0.cmp(&other.0));
    assert_eq!((page.records, page.next), (stored.into(), None));

    let new = record("new");
    assert_eq!(store.commit(&[Op::Create(keyed.clone(), new.clone())]).await.unwrap(), Outcome::Conflict);
    let ops = [Op::Replace(keyed.clone(), keyed_token, new.clone()), Op::Delete(own.clone(), own_token)];
    assert_eq!(store.commit(&ops).await.unwrap(), Outcome::Committed);
    assert_eq!((get(&*store, &keyed).await, get(&*store, &own).await), (Some(new), None));
}

#[cfg(feature = "mysql")]
#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn mysql() {
    let server = StoreServer::start(StoreKind::MySql);
    server.execute(
        "CREATE TABLE fahao_records (folder VARBINARY(160) NOT NULL, name VARBINARY(512) NOT NULL,
            token BINARY(16) NOT NULL, writes BIGINT NOT NULL, value MEDIUMBLOB NOT NULL,
            PRIMARY KEY (folder, name)) ENGINE = InnoDB;
        INSERT INTO fahao_records VALUES
            ('dense/order', '', x'f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff', 1, ''),
            ('dense/order', x'fbff206b', x'000102030405060708090a0b0c0d0e0f', 258, '1 {}')",
    );
    assert_opens(&server).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs postgresql"]
async fn postgres() {
    let server = StoreServer::start(StoreKind::Postgres);
    server.execute(
        r#"CREATE TABLE fahao_records (folder text COLLATE "C" NOT NULL, name bytea NOT NULL,
            token bytea NOT NULL, writes bigint NOT NULL, value bytea NOT NULL, PRIMARY KEY (folder, name));
        INSERT INTO fahao_records VALUES
            ('dense/order', '', '\xf0f1f2f3f4f5f6f7f8f9fafbfcfdfeff', 1, ''),
            ('dense/order', '\xfbff206b', '\x000102030405060708090a0b0c0d0e0f', 258, '1 {}');
        ALTER TABLE fahao_records OWNER TO fahao"#,
    );
    assert_opens(&server).await;
}

#[cfg(any(feature = "redis", feature = "etcd", feature = "zookeeper"))]
const PACKED: [&[u8]; 2] = [
    b"\xf0\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff\0\0\0\0\0\0\0\x01",
    b"\0\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\0\0\0\0\0\0\x01\x021 {}",
];

#[cfg(feature = "redis")]
#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis() {
    use fahao_drivers::redis::{connect, parse};
    let server = StoreServer::start(StoreKind::Redis);
    let mut link = connect(&parse(&server.url()).unwrap()).await.unwrap().link;
    for (name, value) in [&b""[..], b"\xfb\xff k"].into_iter().zip(PACKED) {
        link.run::<()>(::redis::cmd("HSET").arg("fahao:dense/order").arg(name).arg(value)).await.unwrap();
    }
    assert_opens(&server).await;
}

#[cfg(feature = "etcd")]
#[tokio::test]
#[ignore = "needs etcd-server"]
async fn etcd() {
    use std::io::{Read, Write};

    use base64::prelude::{BASE64_STANDARD, Engine};
    let server = StoreServer::start(StoreKind::Etcd);
    for (key, value) in [&b"fahao/dense/order#"[..], b"fahao/dense/order#\xfb\xff k"].into_iter().zip(PACKED)
    {
        let [key, value] = [key, value].map(|bytes| BASE64_STANDARD.encode(bytes));
        let body = format!(r#"{{"key":"{key}","value":"{value}"}}"#);
        let request = format!("POST /v3/kv/put HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let (mut stream, mut reply) =
            (std::net::TcpStream::connect(("127.0.0.1", server.port())).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.contains("200 OK"), "{reply}");
    }
    assert_opens(&server).await;
}

#[cfg(feature = "zookeeper")]
#[tokio::test]
#[ignore = "needs zookeeper"]
async fn zookeeper() {
    use fahao_drivers::zookeeper::{connect, parse};
    use zookeeper_client::Acls;
    use zookeeper_client::CreateMode::{Container, Persistent};
    let server = StoreServer::start(StoreKind::ZooKeeper);
    let client = connect(&parse(&server.url()).unwrap()).await.unwrap();
    for (path, mode, data) in [
        ("/fahao", Persistent, &b""[..]),
        ("/fahao/_dense~order", Persistent, b""),
        ("/fahao/_dense~order/0d9", Container, b""),
        ("/fahao/_dense~order/0d9/_", Persistent, PACKED[0]),
        ("/fahao/_dense~order/0d9/_/f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff", Persistent, b""),
        ("/fahao/_dense~order/0bc", Container, b""),
        ("/fahao/_dense~order/0bc/_-_8gaw", Persistent, PACKED[1]),
        ("/fahao/_dense~order/0bc/_-_8gaw/000102030405060708090a0b0c0d0e0f", Persistent, b""),
    ] {
        client.create(path, data, &mode.with_acls(Acls::anyone_all())).await.unwrap();
    }
    assert_opens(&server).await;
}
