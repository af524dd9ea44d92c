//! The web console's files. They hold no data, so they need no token.

use hyper::header::{self, HeaderValue};

use super::reply::Reply;

/// Only the node's own files run, no string can become markup, and no other page can frame the console.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) struct File {
    path: &'static str,
    text: &'static str,
}

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[
            File { path: "/", text: include_str!("../../console/index.html") },
            $(File { path: concat!("/console/", $name), text: include_str!(concat!("../../console/", $name)) }),*
        ]
    };
}

const FILES: &[File] = files![
    "api.js",
    "bits.js",
    "charts.js",
    "cluster.js",
    "counter.js",
    "create.js",
    "decoder.js",
    "definition-fields.js",
    "dom.js",
    "edit.js",
    "en.js",
    "figures.js",
    "forms.js",
    "generator.js",
    "health.js",
    "icon.svg",
    "key-list.js",
    "keys.js",
    "language.js",
    "main.js",
    "nodes.js",
    "overview.js",
    "parts.js",
    "rates.js",
    "reasons-zh.js",
    "reasons.js",
    "recovery.js",
    "route.js",
    "sign-in.js",
    "store.js",
    "style.css",
    "take.js",
    "zh.js",
];

impl File {
    pub fn at(path: &str) -> Option<&'static Self> {
        FILES.iter().find(|file| file.path == path)
    }

    pub fn reply(&self) -> Reply {
        let content_type = match self.path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        Reply::ok(HeaderValue::from_static(content_type), self.text.as_bytes())
            .header(header::CONTENT_SECURITY_POLICY, POLICY)
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
            .header(header::REFERRER_POLICY, "no-referrer")
    }
}
