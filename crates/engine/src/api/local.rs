use fahao_core::Result;

use super::Generator;
use crate::host::changes;

const LARGEST_BLOCK: u64 = 4096;

/// One thread's handle on a generator. It takes small blocks, so most calls touch nothing shared.
///
/// Its IDs rise per handle. A snowflake's block is dropped once its tick is stale, and what is left of a
/// sequence's block when the handle is dropped is a gap. Strict and dense sequences take no blocks.
#[derive(Debug)]
pub struct Local {
    next: u64,
    /// What `next` is once the block is used up.
    end: u64,
    step: u64,
    /// The block is known to be good for as long as `changes` gives this.
    checked_at: u64,
    supplier: Box<Supplier>,
}

/// Apart from the block, so that the block can live in registers.
#[derive(Debug)]
struct Supplier {
    generator: Generator,
    stale_at_us: u64,
    revocations: u64,
    /// Doubles while blocks are used up, and halves when they go stale.
    block_size: u64,
}

/// The fields of a [`Local`] that are not its supplier, with `next` as the ID to return.
type Block = (u64, u64, u64, u64);

/// A count that `changes` never reaches.
const UNCHECKED: u64 = u64::MAX;

impl Local {
    pub(crate) fn new(generator: Generator) -> Self {
        let supplier = Box::new(Supplier { generator, stale_at_us: 0, revocations: 0, block_size: 1 });
        Self { next: 0, end: 0, step: 0, checked_at: UNCHECKED, supplier }
    }

    /// The next ID, from a generator whose IDs are integers.
    #[inline]
    pub fn next_u64(&mut self) -> Result<u64> {
        if self.next == self.end || changes() != self.checked_at {
            (self.next, self.end, self.step, self.checked_at) =
                self.supplier.check(self.next, self.end, self.step)?;
        }
        let id = self.next;
        self.next = id + self.step;
        Ok(id)
    }
}

impl Supplier {
    /// The same block if it is still good, or else another.
    #[cold]
    fn check(&mut self, next: u64, end: u64, step: u64) -> Result<Block> {
        let (checked_at, issuer) = (changes(), &*self.generator.issuer);
        let (plain, is_fresh) = (&issuer.plain, |stale_at_us| issuer.context.is_before(stale_at_us));
        issuer.context.check_process()?;
        let revocations = plain.dispenser.revocations();
        let (next, end, step) =
            if next != end && revocations == self.revocations && is_fresh(self.stale_at_us) {
                (next, end, step)
            } else {
                let size = if next == end { self.block_size * 2 } else { self.block_size / 2 };
                self.block_size = size.clamp(1, LARGEST_BLOCK);
                // A dropped block must not look good again, if this call fails.
                self.stale_at_us = 0;
                let Some((block, stale_at_us)) = plain.dispenser.draw(1, self.block_size, is_fresh) else {
                    return self.generator.next_u64().map(|id| (id, id + 1, 1, UNCHECKED));
                };
                (self.stale_at_us, self.revocations) = (stale_at_us, revocations);
                (block.first, block.first + block.count * block.step, block.step)
            };
        // Without the coarse clock, no change would be noted when the block goes stale.
        Ok((next, end, step, if plain.time.is_before(self.stale_at_us) { checked_at } else { UNCHECKED }))
    }
}
