//! Addresses as people hold them, and what their modes of TLS check.

use fahao_store::conformance::{create, get};
use fahao_testkit::StoreKind::{MySql, Postgres};
use fahao_testkit::{Certificates, Options, StoreServer};

use crate::remote::{assert_refused, key, open};

async fn assert_one_store(server: &StoreServer, addresses: &[&str]) {
    let record = create(&*open(&server.url()), &key("k"), "").await;
    for address in addresses {
        let store = open(&address.replace("PORT", &server.port().to_string()));
        assert_eq!(get(&*store, &key("k")).await.as_ref(), Some(&record), "{address}");
    }
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn mysql_is_reached_in_every_form() {
    let server =
        StoreServer::start_with(MySql, Options { password: Some("p@ss".into()), ..Options::default() });
    let addresses = [
        "jdbc:mysql://127.0.0.1:PORT/fahao?useSSL=false&user=fahao&password=p@ss",
        "mysql+pymysql://fahao:p%40ss@localhost:PORT/fahao?charset=utf8mb4",
        "mysql://fahao:p%40ss@127.0.0.1:PORT/fahao?ssl-mode=PREFERRED",
    ];
    assert_one_store(&server, &addresses).await;
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn postgres_is_reached_in_every_form() {
    let server =
        StoreServer::start_with(Postgres, Options { password: Some("a b".into()), ..Options::default() });
    let addresses = [
        "jdbc:postgresql://127.0.0.1:PORT/fahao?user=fahao&password=a%20b&ApplicationName=orders",
        "postgresql+psycopg://fahao:a%20b@localhost:PORT/fahao?sslmode=prefer&connect_timeout=5",
        "host=127.0.0.1 port=PORT dbname=fahao user=fahao password='a b' target_session_attrs=read-write",
    ];
    assert_one_store(&server, &addresses).await;
    server.execute("CREATE SCHEMA ids AUTHORIZATION fahao");
    create(&*open(&format!("{}?currentSchema=ids", server.url())), &key("k"), "").await;
    assert_eq!(server.execute("SELECT count(*) FROM ids.fahao_records"), "1");
}

/// Each query must connect, or be refused for the cause given. `CA` and `CERT` are the server's files.
async fn assert_modes(server: &StoreServer, cases: &[(&str, Option<&str>)]) {
    let folder = tempfile::tempdir().unwrap();
    let (own, stranger) = (server.certificates(), Certificates::create(folder.path()));
    for (query, refusal) in cases {
        let (options, file) = query.rsplit_once('=').unwrap();
        let file = match file {
            "CA" => own.ca.to_str().unwrap(),
            "CERT" => own.cert.to_str().unwrap(),
            "STRANGER" => stranger.ca.to_str().unwrap(),
            value => value,
        };
        let probe =
            open(&format!("{}?{options}={file}", server.url().split_once('?').unwrap().0)).probe().await;
        assert_eq!(probe.is_ok(), refusal.is_none(), "{query}: {probe:?}");
        if let Some(cause) = refusal {
            assert_refused(probe, cause);
        }
    }
}

const NAMELESS: [(&str, Option<&str>); 9] = [
    ("sslmode=verify-ca&tls_ca=CA", None),
    ("sslmode=no-verify", None),
    ("sslmode=prefer", None),
    ("sslmode=verify-ca&tls_ca=STRANGER", Some("TLS failed")),
    ("sslmode=verify-ca", Some("TLS failed")),
    ("sslmode=verify-full&sslrootcert=CA", Some("sslmode=verify-ca")),
    ("tls_ca=CA", Some("TLS failed")),
    ("sslmode=require&tls_ca=CA", Some("TLS failed")),
    ("sslmode=require", Some("sslmode=no-verify")),
];

fn nameless(kind: fahao_testkit::StoreKind) -> StoreServer {
    let options = Options { password: Some("hunter2".into()), tls: true, ..Options::default() };
    let mut server = StoreServer::start_with(kind, options);
    server.certificates().reissue_nameless();
    server.restart();
    server
}

#[tokio::test]
#[ignore = "needs mariadb-server"]
async fn mysql_checks_what_each_mode_says() {
    let server = nameless(MySql);
    assert_modes(&server, &NAMELESS).await;
    assert_modes(&server, &[("ssl-mode=REQUIRED", None), ("ssl-mode=VERIFY_CA&ssl-ca=CA", None)]).await;
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn postgres_checks_what_each_mode_says() {
    let mut server = nameless(Postgres);
    assert_modes(&server, &NAMELESS).await;
    server.certificates().reissue_self_signed();
    server.restart();
    let cases = [
        ("sslmode=verify-full&sslrootcert=CERT", None),
        ("sslmode=require&channel_binding=require&sslrootcert=CERT", None),
        ("channel_binding=require", None),
        ("sslmode=verify-ca&sslrootcert=CA", Some("TLS failed")),
    ];
    assert_modes(&server, &cases).await;
}
