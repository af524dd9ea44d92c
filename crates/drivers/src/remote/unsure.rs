//! The records that a node issues from on merely reading them, and which must therefore be durable when shown.

use std::collections::{HashSet, VecDeque};

use fahao_store::{Key, Op, Record, Token};

/// Far more than can fail between a commit's own failure and the read that follows it.
const MAX_COMMITS: usize = 64;

/// Whether a read found the IDs of an idempotency key. Another node may still be waiting for that commit.
pub fn has_reply(keys: &[Key], records: &[Option<Record>]) -> bool {
    keys.iter().zip(records).any(|(key, record)| record.is_some() && key.namespace.starts_with("replies/"))
}

/// The tokens of this node's commits that were sent and not acknowledged.
#[derive(Default)]
pub struct Unsure(VecDeque<HashSet<Token>>);

impl Unsure {
    pub fn note(&mut self, ops: &[Op]) {
        let tokens: HashSet<_> = ops.iter().filter_map(Op::record).map(|record| record.token).collect();
        if !tokens.is_empty() {
            self.0.drain(..self.0.len().saturating_sub(MAX_COMMITS - 1));
            self.0.push_back(tokens);
        }
    }

    /// A token of each such commit that left one of `records`.
    pub fn among(&self, records: &[Option<Record>]) -> Vec<Token> {
        let found = || records.iter().flatten().map(|record| record.token);
        self.0.iter().filter_map(|tokens| found().find(|token| tokens.contains(token))).collect()
    }

    /// Forgets the commits that wrote `known`.
    pub fn forget(&mut self, known: &[Token]) {
        self.0.retain(|tokens| !known.iter().any(|token| tokens.contains(token)));
    }
}
