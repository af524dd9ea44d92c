use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{program, run};

/// A new authority, and one certificate from it that serves `127.0.0.1` and `localhost` and also suits a client.
#[derive(Clone, Debug)]
pub struct Certificates {
    /// The authority's certificate.
    pub ca: PathBuf,
    /// The issued certificate.
    pub cert: PathBuf,
    /// The issued certificate's key.
    pub key: PathBuf,
}

impl Certificates {
    /// Writes them into `folder`, as PEM files.
    pub fn create(folder: &Path) -> Self {
        fs::create_dir_all(folder).expect("create the folder");
        let request = |rest| request(folder, rest);
        request("-subj /CN=authority -keyout ca.key -out ca.pem");
        request(
            "-subj /O=fahao -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:localhost",
        );
        Self { ca: folder.join("ca.pem"), cert: folder.join("cert.pem"), key: folder.join("key.pem") }
    }

    /// Replaces the certificate with one that names no host, like the one that MySQL makes for itself.
    pub fn reissue_nameless(&self) {
        self.reissue("-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE");
    }

    /// Replaces the certificate with a self-signed one, made as PostgreSQL's manual shows.
    pub fn reissue_self_signed(&self) {
        self.reissue("-text");
    }

    fn reissue(&self, how: &str) {
        let folder = self.cert.parent().expect("a folder");
        request(folder, &format!("-subj /CN=database -keyout key.pem -out cert.pem {how}"));
    }
}

fn request(folder: &Path, rest: &str) {
    let common = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    run(program("openssl", "openssl").current_dir(folder).args(common.split(' ')).args(rest.split(' ')));
}
