use hyper::header::HeaderMap;

/// The request headers that matter, found in one pass, which is cheaper than a look-up for each.
#[derive(Default)]
pub(super) struct Headers<'a> {
    pub accept: &'a [u8],
    pub authorization: &'a [u8],
    pub user_agent: &'a [u8],
    pub host: Option<&'a [u8]>,
    /// How many `Host` headers there are.
    pub hosts: usize,
    pub origin: Option<&'a [u8]>,
    pub fetch_site: Option<&'a [u8]>,
    pub idempotency_key: Option<&'a [u8]>,
}

impl<'a> Headers<'a> {
    #[inline]
    pub fn read(map: &'a HeaderMap) -> Self {
        let mut headers = Self::default();
        map.iter().for_each(|(name, value)| headers.note(name.as_str(), value.as_bytes()));
        headers
    }

    /// Keeps a header if it matters.
    #[inline]
    pub fn note(&mut self, name: &str, value: &'a [u8]) {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        match () {
            () if is("host") => (self.host, self.hosts) = (Some(value), self.hosts + 1),
            () if is("accept") => self.accept = value,
            () if is("authorization") => self.authorization = value,
            () if is("user-agent") => self.user_agent = value,
            () if is("origin") => self.origin = Some(value),
            () if is("idempotency-key") => self.idempotency_key = Some(value),
            () if is("sec-fetch-site") => self.fetch_site = Some(value),
            () => {}
        }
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
