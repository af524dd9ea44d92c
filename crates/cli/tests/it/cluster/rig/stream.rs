/// A generator, how callers ask of it, and what it promises them.
#[derive(Clone, Copy)]
pub struct Stream {
    pub name: &'static str,
    /// Its keys, in TOML.
    pub definition: &'static str,
    /// More of the query string.
    pub query: &'static str,
    pub order: Order,
    /// Callers send an idempotency key, and retry with it on one node after another.
    pub retries: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    None,
    /// Rises on each running node.
    Node,
    /// A call begun after another ended gets more.
    Strict,
}

impl Stream {
    pub const SNOWFLAKE: Self = Self::new("snowflake", "kind = 'snowflake'", Order::Node);
    pub const TREND: Self = Self::new("trend", "kind = 'sequence'", Order::Node);
    pub const STRICT: Self =
        Self::new("strict", "kind = 'sequence'\norder = 'strict'\nlease = '500ms'", Order::Strict);
    /// One key of a keyed sequence, whose section moves as nodes come and go.
    pub const KEYED: Self = Self {
        query: "&key=chat",
        ..Self::new(
            "keyed",
            "kind = 'sequence'\norder = 'strict'\nlease = '500ms'\nkeyed = true\nsections = 1\nmax_keys = 2",
            Order::Strict,
        )
    };
    pub const TSO: Self =
        Self::new("tso", "layout = 'tso'\norder = 'strict'\nlease = '500ms'", Order::Strict);
    pub const DENSE: Self =
        Self { query: "&key=hot", ..Self::new("dense", "kind = 'sequence'\norder = 'dense'", Order::Strict) };
    /// Dense, with callers who lose no number. Their keys outlast any wrong clock that the tests set.
    pub const INVOICES: Self = Self {
        retries: true,
        ..Self::new("invoices", "kind = 'sequence'\norder = 'dense'\nidempotency_ttl = '720h'", Order::Strict)
    };

    /// The kinds that are reserved in the store, in their plain forms.
    pub const RESERVED: [Self; 4] = [Self::SNOWFLAKE, Self::TREND, Self::STRICT, Self::DENSE];

    /// The other kinds and forms. Short budgets keep the store busy and numbers changing hands.
    pub const OTHERS: [Self; 4] = [
        Self::new("scrambled", "kind = 'snowflake'\nscramble = 'tail'\noutage_budget = '2s'", Order::None),
        Self::new(
            "daily",
            "kind = 'sequence'\nreset = 'daily'\nformat = 'PAY{date:%Y%m%d}{n:12}{luhn}'\noutage_budget = '2s'",
            Order::Node,
        ),
        Self::new("uuid", "kind = 'uuid'", Order::Node),
        Self::new("ulid", "kind = 'ulid'", Order::Node),
    ];

    pub const fn new(name: &'static str, definition: &'static str, order: Order) -> Self {
        Self { name, definition, query: "", order, retries: false }
    }
}
