//! FF1 (NIST SP 800-38G) with AES-256, for numerals whose halves each fit 64 bits.
//!
//! All of a round's input but its last block is the same in every round, so it is enciphered once,
//! and a round costs one AES block.

use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, KeyInit};
use aes::{Aes256Enc, Block};

const ROUNDS: u8 = 10;
/// How many numerals go through the rounds side by side.
pub(crate) const LANES: usize = 64;

/// FF1 for one key, radix and length.
pub struct Ff1 {
    cipher: Aes256Enc,
    radix: u32,
    length: u32,
    /// The sizes of the left and right halves.
    moduli: [u64; 2],
    /// The standard's `b`.
    half_bytes: u32,
}

/// A tweak, folded into what every round's last block is combined with.
#[derive(Clone, Copy, Debug)]
pub struct Tweak(u128);

impl Tweak {
    /// Turns the tweak of eight zero bytes into that of `value`, big-endian. They must lie in the last
    /// block, as they do for every numeral of at most 64 bits.
    pub(crate) fn with(self, value: u64) -> Self {
        Self(self.0 ^ u128::from(value) << 64)
    }
}

impl Ff1 {
    /// `None` if the domain is under a million, or a half of it is over 63 bits.
    pub fn new(key: &[u8; 32], radix: u32, length: u32) -> Option<Self> {
        let size = |digits| u64::from(radix).checked_pow(digits).filter(|&size| size <= 1 << 63);
        let moduli = [size(length / 2)?, size(length - length / 2)?];
        if !(2..=1 << 16).contains(&radix) || moduli[0].saturating_mul(moduli[1]) < 1_000_000 {
            return None;
        }
        let half_bytes = ((moduli[1] - 1).ilog2() + 1).div_ceil(8);
        Some(Self { cipher: Aes256Enc::new(key.into()), radix, length, moduli, half_bytes })
    }

    /// Prepares a tweak.
    pub fn tweak(&self, tweak: &[u8]) -> Tweak {
        self.tweak_of(&[tweak])
    }

    /// Prepares the tweak that is all of `parts` in a row.
    pub(crate) fn tweak_of(&self, parts: &[&[u8]]) -> Tweak {
        let bytes: usize = parts.iter().map(|part| part.len()).sum();
        let head = 0x010201 << 24 | u128::from(self.radix);
        let head = (head << 8 | u128::from(ROUNDS)) << 8 | u128::from((self.length / 2) as u8);
        let mut state = (head << 32 | u128::from(self.length)) << 32 | bytes as u128;
        let mut input = parts.iter().copied().flatten().copied();
        for _ in 0..(bytes + 1 + self.half_bytes as usize).div_ceil(16) {
            let block = std::array::from_fn(|_| input.next().unwrap_or(0));
            state = self.encipher(state) ^ u128::from_be_bytes(block);
        }
        Tweak(state)
    }

    /// Encrypts a numeral, given as its value.
    pub fn encrypt(&self, tweak: Tweak, value: u64) -> u64 {
        self.join(self.encrypt_halves(tweak, self.split(value)))
    }

    /// Encrypts a numeral, given as the values of its halves.
    pub fn encrypt_halves(&self, tweak: Tweak, mut halves: [u64; 2]) -> [u64; 2] {
        self.cipher.encrypt_with_backend(Rounds { ff1: self, tweak, halves: &mut halves });
        halves
    }

    /// Encrypts many numerals in place, each under the tweak for its index.
    pub fn encrypt_all(&self, tweak_at: impl Fn(usize) -> Tweak, values: &mut [u64]) {
        for (chunk, values) in values.chunks_mut(LANES).enumerate() {
            let mut blocks = [Block::default(); LANES];
            let mut lanes = [(Tweak(0), [0; 2]); LANES];
            let (blocks, lanes) = (&mut blocks[..values.len()], &mut lanes[..values.len()]);
            for (index, (lane, value)) in lanes.iter_mut().zip(&*values).enumerate() {
                *lane = (tweak_at(chunk * LANES + index), self.split(*value));
            }
            for round in 0..ROUNDS {
                for (block, (tweak, halves)) in blocks.iter_mut().zip(&*lanes) {
                    *block = self.input(*tweak, round, halves[1]).to_be_bytes().into();
                }
                self.cipher.encrypt_blocks(blocks);
                for (block, (_, halves)) in blocks.iter().zip(&mut *lanes) {
                    *halves = self.advance(round, *halves, u128::from_be_bytes((*block).into()));
                }
            }
            for (value, (_, halves)) in values.iter_mut().zip(&*lanes) {
                *value = self.join(*halves);
            }
        }
    }

    /// The reverse of [`encrypt`](Self::encrypt).
    pub fn decrypt(&self, tweak: Tweak, value: u64) -> u64 {
        let [mut left, mut right] = self.split(value);
        for round in (0..ROUNDS).rev() {
            let modulus = self.moduli[usize::from(round & 1)];
            let addend = self.reduce(self.encipher(self.input(tweak, round, left)), modulus);
            (left, right) = ((right + modulus - addend) % modulus, left);
        }
        self.join([left, right])
    }

    fn split(&self, value: u64) -> [u64; 2] {
        [value / self.moduli[1], value % self.moduli[1]]
    }

    fn join(&self, [left, right]: [u64; 2]) -> u64 {
        left * self.moduli[1] + right
    }

    #[inline]
    fn input(&self, tweak: Tweak, round: u8, half: u64) -> u128 {
        tweak.0 ^ u128::from(round) << (8 * self.half_bytes) ^ u128::from(half)
    }

    #[inline]
    fn advance(&self, round: u8, [left, right]: [u64; 2], output: u128) -> [u64; 2] {
        let modulus = self.moduli[usize::from(round & 1)];
        let sum = left + self.reduce(output, modulus);
        [right, sum.min(sum.wrapping_sub(modulus))]
    }

    /// The standard's `y`, the first 8 or 12 bytes of a round's output, modulo a half's size.
    #[inline]
    fn reduce(&self, output: u128, modulus: u64) -> u64 {
        match self.half_bytes {
            ..=4 if self.radix == 2 => (output >> 64) as u64 & (modulus - 1),
            ..=4 => (output >> 64) as u64 % modulus,
            _ => ((output >> 32) % u128::from(modulus)) as u64,
        }
    }

    #[inline]
    fn encipher(&self, input: u128) -> u128 {
        let mut block = input.to_be_bytes().into();
        self.cipher.encrypt_block(&mut block);
        u128::from_be_bytes(block.into())
    }
}

/// All the rounds of one numeral. Run inside the cipher's back end, they pick the processor's AES
/// instructions once and keep the block in registers, which halves their cost.
struct Rounds<'a> {
    ff1: &'a Ff1,
    tweak: Tweak,
    halves: &'a mut [u64; 2],
}

impl BlockSizeUser for Rounds<'_> {
    type BlockSize = U16;
}

impl BlockCipherEncClosure for Rounds<'_> {
    #[inline(always)]
    fn call<B: BlockCipherEncBackend<BlockSize = U16>>(self, backend: &B) {
        let mut halves = *self.halves;
        for round in 0..ROUNDS {
            let mut block = Block::from(self.ff1.input(self.tweak, round, halves[1]).to_be_bytes());
            backend.encrypt_block_inplace(&mut block);
            halves = self.ff1.advance(round, halves, u128::from_be_bytes(block.into()));
        }
        *self.halves = halves;
    }
}
