use fahao_core::Result;

use crate::host::block_on;
use crate::ids::Drawn;
use crate::{Generator, Request, Run};

const LARGEST_BLOCK: u64 = 1024;

/// One thread's handle on a generator. It takes small blocks, so most calls touch nothing shared.
///
/// Its IDs rise per handle. A snowflake's block is dropped once its tick is stale, and what is left of a
/// sequence's block when the handle is dropped is a gap. Strict and dense sequences take no blocks.
#[derive(Debug)]
pub struct Local {
    generator: Generator,
    block: Run,
    stale_at_us: u64,
    revocations: u64,
    /// Doubles while blocks are used up, and halves when they go stale.
    block_size: u64,
}

impl Local {
    pub(crate) fn new(generator: Generator) -> Self {
        Self { generator, block: Run::default(), stale_at_us: 0, revocations: 0, block_size: 1 }
    }

    /// The next ID, from a generator whose IDs are integers.
    #[inline]
    pub fn next_u64(&mut self) -> Result<u64> {
        let issuer = &*self.generator.issuer;
        if self.block.count > 0
            && issuer.context.process.is_current()
            && issuer.dispenser().is_some_and(|dispenser| dispenser.revocations() == self.revocations)
            && issuer.context.is_before(self.stale_at_us)
        {
            return Ok(self.pop());
        }
        self.refill()
    }

    #[inline]
    fn pop(&mut self) -> u64 {
        let id = self.block.first;
        self.block.first = id.wrapping_add(self.block.step);
        self.block.count -= 1;
        id
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<u64> {
        let issuer = &*self.generator.issuer;
        let Some(dispenser) = issuer.dispenser().filter(|_| issuer.is_plain) else {
            return self.generator.next_u64();
        };
        let size = if self.block.count == 0 { self.block_size * 2 } else { self.block_size / 2 };
        (self.block_size, self.block.count) = (size.clamp(1, LARGEST_BLOCK), 0);
        issuer.admit(&Request::new(1))?;
        self.revocations = dispenser.revocations();
        match dispenser.draw(1, self.block_size, |stale_at_us| issuer.context.is_before(stale_at_us)) {
            Some(block) => {
                (self.block, self.stale_at_us) = block;
                Ok(self.pop())
            }
            None => {
                let mut drawn = Drawn::default();
                block_on(issuer.wait_for(1, false, &mut drawn))?;
                Ok(drawn.first_run().expect("a request that succeeds draws a number").first)
            }
        }
    }
}
