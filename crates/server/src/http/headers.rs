use hyper::header::{self, HeaderMap};

/// The request headers that matter, found in one pass, which is cheaper than a look-up for each.
#[derive(Default)]
pub(super) struct Headers<'a> {
    pub accept: &'a [u8],
    pub authorization: &'a [u8],
    pub user_agent: &'a [u8],
    pub host: Option<&'a [u8]>,
    pub origin: Option<&'a [u8]>,
    pub fetch_site: Option<&'a [u8]>,
    pub idempotency_key: Option<&'a [u8]>,
}

impl<'a> Headers<'a> {
    #[inline]
    pub fn read(map: &'a HeaderMap) -> Self {
        let mut headers = Self::default();
        for (name, value) in map {
            let value = value.as_bytes();
            match *name {
                header::HOST => headers.host = Some(value),
                header::ACCEPT => headers.accept = value,
                header::AUTHORIZATION => headers.authorization = value,
                header::USER_AGENT => headers.user_agent = value,
                header::ORIGIN => headers.origin = Some(value),
                _ => match name.as_str() {
                    "idempotency-key" => headers.idempotency_key = Some(value),
                    "sec-fetch-site" => headers.fetch_site = Some(value),
                    _ => {}
                },
            }
        }
        headers
    }

    /// The bearer token's secret; empty if there is none.
    #[inline]
    pub fn bearer(&self) -> &'a [u8] {
        bearer(self.authorization)
    }

    /// Whether `Accept` names plain text, and not JSON. Java and axios name both by default.
    #[inline]
    pub fn wants_text(&self) -> bool {
        let names = |kind: &[u8]| self.accept.windows(kind.len()).any(|part| part.eq_ignore_ascii_case(kind));
        names(b"text/plain") && !names(b"application/json")
    }
}

/// The secret in an `Authorization` header; empty if there is none.
#[inline]
pub(crate) fn bearer(authorization: &[u8]) -> &[u8] {
    match authorization.split_at_checked(7) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case(b"bearer ") => secret.trim_ascii(),
        _ => &[],
    }
}
