//! UUIDs and ULIDs: no store, and unique by chance.

use std::sync::Arc;

use fahao_core::Result;
use fahao_store::async_trait;
use parking_lot::Mutex;

use super::kind::{GeneratorStatus, Kind};
use super::request::Request;
use crate::host::Context;
use crate::protocol::Drawn;

const VARIANT: u128 = 0b10 << 62;
const LOW_62: u128 = (1 << 62) - 1;

pub(crate) enum Uuids {
    V4,
    V7(Rising<74>),
    Ulid(Rising<80>),
}

/// Milliseconds above `RANDOM_BITS` bits that start at random and rise by random steps.
#[derive(Default)]
pub(crate) struct Rising<const RANDOM_BITS: u32>(Mutex<u128>);

impl<const RANDOM_BITS: u32> Rising<RANDOM_BITS> {
    fn take(&self, context: &Context, count: u64, mut emit: impl FnMut(u128)) {
        let now = (context.now_ms().max(0) as u128) << RANDOM_BITS;
        let mut last = self.0.lock();
        for _ in 0..count {
            *last = match *last < now {
                // The top bit stays clear, which leaves room to rise.
                true => now | context.random() >> (129 - RANDOM_BITS),
                false => *last + 1 + u128::from(context.random_below(1 << 32)),
            };
            emit(*last);
        }
    }
}

#[async_trait]
impl Kind for Uuids {
    fn draw(&self, context: &Context, count: u64, out: &mut Drawn) -> bool {
        let out = &mut out.wide;
        match self {
            Self::V4 => out.extend((0..count).map(|_| with_version(4, context.random() >> 6))),
            Self::V7(rising) => rising.take(context, count, |bits| out.push(with_version(7, bits))),
            Self::Ulid(rising) => rising.take(context, count, |bits| out.push(bits)),
        }
        true
    }

    async fn take(self: Arc<Self>, _: &Request<'_>, _: &mut Drawn) -> Result<()> {
        // Only a call to get ready comes here, since `draw` serves all others.
        Ok(())
    }

    fn report(&self, status: &mut GeneratorStatus) {
        (status.kind, status.has_stock) =
            (if matches!(self, Self::Ulid(_)) { "ulid" } else { "uuid" }.into(), true);
    }
}

/// Spreads 122 bits around the version and variant fields.
fn with_version(version: u128, bits: u128) -> u128 {
    (bits >> 74) << 80 | version << 76 | (bits >> 62 & 0xfff) << 64 | VARIANT | bits & LOW_62
}
