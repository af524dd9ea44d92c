//! Numbers in the three alphabets, and their check characters.

pub(crate) const CROCKFORD: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const BASE62: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Each is in ASCII order, so padded IDs sort as their numbers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alphabet {
    Decimal,
    Base32,
    Base62,
}

/// The value of each byte, or 255.
const fn values(symbols: &[u8]) -> [u8; 256] {
    let mut values = [u8::MAX; 256];
    let mut index = 0;
    while index < symbols.len() {
        values[symbols[index] as usize] = index as u8;
        index += 1;
    }
    values
}

impl Alphabet {
    fn symbols(self) -> &'static [u8] {
        match self {
            Self::Decimal => &BASE62[..10],
            Self::Base32 => CROCKFORD,
            Self::Base62 => BASE62,
        }
    }

    pub fn radix(self) -> u64 {
        self.symbols().len() as u64
    }

    pub fn value(self, symbol: u8) -> Option<u8> {
        static BASE32_VALUES: [u8; 256] = values(CROCKFORD);
        static BASE62_VALUES: [u8; 256] = values(BASE62);
        let table = if self == Self::Base32 { &BASE32_VALUES } else { &BASE62_VALUES };
        Some(table[usize::from(symbol)]).filter(|&value| u64::from(value) < self.radix())
    }

    /// Writes `number`, padded with zeros to `width`.
    pub fn write(self, number: u64, width: usize, out: &mut Vec<u8>) {
        match self {
            Self::Decimal => write_decimal(number, width, out),
            Self::Base32 => write_in(CROCKFORD, number, width, out),
            Self::Base62 => write_in(BASE62, number, width, out),
        }
    }

    pub fn read(self, text: &[u8]) -> Option<u64> {
        let digit =
            |number: u64, &symbol| number.checked_mul(self.radix())?.checked_add(self.value(symbol)?.into());
        text.iter().try_fold(0, digit).filter(|_| !text.is_empty())
    }

    /// Luhn's check, in this radix, over the bytes of `text` that are in the alphabet.
    pub fn check(self, text: &[u8]) -> u8 {
        let radix = self.radix() as u32;
        let (mut sum, mut doubles) = (0, true);
        for value in text.iter().rev().filter_map(|&symbol| self.value(symbol)) {
            let term = u32::from(value) << u32::from(doubles);
            sum += if term >= radix { term - radix + 1 } else { term };
            doubles = !doubles;
        }
        self.symbols()[(sum.next_multiple_of(radix) - sum) as usize]
    }
}

/// Base32 as Crockford lets people write it: in either case, with hyphens, and with O for 0 and I or L for 1.
pub(crate) fn crockford(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().filter(|&&symbol| symbol != b'-').map(|symbol| match symbol.to_ascii_uppercase() {
        b'O' => b'0',
        b'I' | b'L' => b'1',
        symbol => symbol,
    })
}

/// What is appended to an ID to catch a slip of the hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Check {
    Luhn,
    Ean,
    /// ISO 7064 MOD 97-10.
    Mod97,
}

impl Check {
    pub fn width(self) -> usize {
        if self == Self::Mod97 { 2 } else { 1 }
    }

    /// Appends the check of what `out` holds from `start` on.
    pub fn append(self, alphabet: Alphabet, start: usize, out: &mut Vec<u8>) {
        let digits =
            out[start..].iter().filter(|byte| byte.is_ascii_digit()).map(|byte| u64::from(byte - b'0'));
        match self {
            Self::Luhn => out.push(alphabet.check(&out[start..])),
            Self::Ean => {
                let sum: u64 =
                    digits.rev().zip([3, 1].iter().cycle()).map(|(digit, weight)| digit * weight).sum();
                out.push(b'0' + (sum.next_multiple_of(10) - sum) as u8);
            }
            Self::Mod97 => {
                let rest = digits.fold(0, |rest, digit| (rest * 10 + digit) % 97);
                write_decimal(98 - rest * 100 % 97, 2, out);
            }
        }
    }
}

#[inline]
pub(crate) fn write_decimal(number: u64, width: usize, out: &mut Vec<u8>) {
    write_padded(itoa::Buffer::new().format(number).as_bytes(), width, out);
}

/// Writes each number between `before` and `after`. It is fast for neighbours, which differ only in their last digits.
pub fn write_decimals(numbers: impl Iterator<Item = u64>, out: &mut Vec<u8>, before: &[u8], after: &[u8]) {
    const LOW: u64 = 100;
    const LINE_BYTES: usize = 32;
    static PAIRS: [[u8; 2]; LOW as usize] = {
        let (mut pairs, mut low) = ([[0; 2]; LOW as usize], 0);
        while low < LOW as u8 {
            pairs[low as usize] = [b'0' + low / 10, b'0' + low % 10];
            low += 1;
        }
        pairs
    };
    // The last line that was written in full serves as a pattern for the numbers from `base` up.
    let (mut line, mut len, mut base) = ([0; LINE_BYTES], 0, None);
    for number in numbers {
        let start = out.len();
        if let Some(low) = base.and_then(|base| number.checked_sub(base)).filter(|&low| low < LOW) {
            // A copy of a fixed size is a few instructions, where any other is a call.
            out.extend_from_slice(&line);
            out[start + len - after.len() - 2..][..2].copy_from_slice(&PAIRS[low as usize]);
            out.truncate(start + len);
            continue;
        }
        out.extend_from_slice(before);
        write_decimal(number, 0, out);
        out.extend_from_slice(after);
        len = out.len() - start;
        base = (number >= LOW && len <= LINE_BYTES).then(|| {
            line[..len].copy_from_slice(&out[start..]);
            number - number % LOW
        });
    }
}

fn write_in<const RADIX: usize>(symbols: &[u8; RADIX], mut number: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = [0; 13];
    let mut start = buffer.len();
    loop {
        start -= 1;
        buffer[start] = symbols[(number % RADIX as u64) as usize];
        number /= RADIX as u64;
        if number == 0 {
            return write_padded(&buffer[start..], width, out);
        }
    }
}

#[inline]
pub(super) fn write_padded(digits: &[u8], width: usize, out: &mut Vec<u8>) {
    if width > digits.len() {
        out.resize(out.len() + width - digits.len(), b'0');
    }
    out.extend_from_slice(digits);
}
