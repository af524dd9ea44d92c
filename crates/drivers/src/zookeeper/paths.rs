//! Where records live: `ROOT/NAMESPACE/BUCKET/NAME/TOKEN`.
//!
//! ZooKeeper lists a znode's children all at once, so a namespace is spread over buckets. Its conditions compare
//! versions, which recur when a znode is deleted and made again; so a record has one child, named for its token,
//! and a condition is that this child exists.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fahao_store::{Key, Token};

/// Part of the stored format, as is the hash.
const BUCKETS: u32 = 1024;

pub fn namespace(root: &str, namespace: &str) -> String {
    // The mark keeps a namespace named `..` a legal znode.
    format!("{root}/_{}", namespace.replace('/', "~"))
}

pub fn bucket(root: &str, key: &Key) -> String {
    let fnv = key
        .name
        .iter()
        .fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}/{:03x}", namespace(root, &key.namespace), (fnv ^ fnv >> 16) % BUCKETS)
}

pub fn record(root: &str, key: &Key) -> String {
    format!("{}/_{}", bucket(root, key), URL_SAFE_NO_PAD.encode(&key.name))
}

pub fn token(record: &str, token: Token) -> String {
    format!("{record}/{:032x}", token.0)
}

/// The name of the record that a bucket's child stands for.
pub fn name(child: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(child.strip_prefix('_')?).ok()
}

#[test]
fn the_stored_layout_is_fixed() {
    // FNV-1a of "a" is e40c292c.
    assert_eq!(record("/fahao", &Key::new("dense/x", "a")), "/fahao/_dense~x/120/_YQ");
}
