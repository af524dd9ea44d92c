use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use fahao_testkit::Certificates;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use crate::support::{Node, Wire, assert_has, config, connect};

type TlsWire = Wire<StreamOwned<ClientConnection, TcpStream>>;

#[allow(deprecated, reason = "ring builds with a C compiler alone")]
fn dial(address: Option<SocketAddr>, trusted: &Certificates, own: Option<&Certificates>) -> TlsWire {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&trusted.ca).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match own {
        None => builder.with_no_client_auth(),
        Some(own) => {
            let chain = vec![CertificateDer::from_pem_file(&own.cert).unwrap()];
            builder.with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(&own.key).unwrap()).unwrap()
        }
    };
    let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    Wire(BufReader::new(StreamOwned::new(connection, connect(address.unwrap()))))
}

fn is_refused(mut wire: TlsWire) -> bool {
    wire.0.get_mut().write_all(b"PING\r\n").and_then(|()| wire.0.read_exact(&mut [0])).is_err()
}

fn two_authorities() -> (TempDir, [Certificates; 2]) {
    let folder = TempDir::new().unwrap();
    let certificates = ["a", "b"].map(|name| Certificates::create(&folder.path().join(name)));
    (folder, certificates)
}

fn serving(certificates: &Certificates) -> String {
    format!("tls_cert = {:?}\ntls_key = {:?}\n", certificates.cert, certificates.key)
}

#[test]
fn every_listener_speaks_tls_and_takes_new_certificates() {
    let (_folder, [old, new]) = two_authorities();
    let node = Node::with(&serving(&old));
    let (http, resp) = (node.server.http_addr(), node.server.resp_addr());
    assert_eq!(dial(http, &old, None).request("GET /v1/ids/seq?count=50000", &[], "").ids().len(), 50_000);
    let mut open = dial(resp, &old, None);
    assert_eq!(open.pipeline("NEXT seq COUNT 50000; INCR seq")[1], ":100001");
    let mut plain = node.resp();
    plain.write("INCR seq\r\n");
    assert!(!plain.rest().contains(':'));

    let mismatched = format!("tls_cert = {:?}\ntls_key = {:?}", new.cert, old.key);
    assert_has(node.server.reload(config(&mismatched, &node.folder)).unwrap_err().detail(), "TLS files");
    assert!(!is_refused(dial(resp, &old, None)));
    node.server.reload(config(&serving(&new), &node.folder)).unwrap();
    assert!(is_refused(dial(resp, &old, None)));
    assert_eq!(dial(resp, &new, None).command("INCR seq"), ":100002");
    assert_eq!(open.command("INCR seq"), ":100003");
}

#[test]
fn client_certificates_are_required_once_an_authority_is_set() {
    let (folder, [server, client]) = two_authorities();
    let stranger = Certificates::create(folder.path());
    let node = Node::with(&format!("{}tls_client_ca = {:?}", serving(&server), client.ca));
    let (http, resp) = (node.server.http_addr(), node.server.resp_addr());
    for address in [http, resp] {
        assert!(is_refused(dial(address, &server, None)));
        assert!(is_refused(dial(address, &server, Some(&stranger))));
    }
    assert_eq!(dial(http, &server, Some(&client)).request("GET /v1/ids/seq", &[], "").ids(), ["1"]);
    assert_eq!(dial(resp, &server, Some(&client)).command("INCR seq"), ":2");
}
