//! The constants that instructions can hold, each as its field of the instruction.

use super::encoding::Size;

/// For sums and comparisons: 12 bits, which may be shifted left by 12.
pub fn arithmetic(value: u64) -> Option<u32> {
    match (value >> 12, value & 0xfff) {
        (0, low) => Some(low as u32),
        (high @ ..0x1000, 0) => Some(1 << 12 | high as u32),
        _ => None,
    }
}

/// For logic: one rotated run of ones, repeated every 2, 4, 8, 16, 32 or 64 bits.
pub fn logical(size: Size, value: u64) -> Option<u32> {
    let bits = if size == Size::W { size.cut(value) * (1 << 32 | 1) } else { value };
    let starts = bits & !bits.rotate_left(1);
    let period = (1..=6).map(|power| 1 << power).find(|&by| bits.rotate_left(by) == bits)?;
    if starts.count_ones() * period != 64 {
        return None;
    }
    let ones = bits.count_ones() * period / 64;
    let rotation = (period - starts.trailing_zeros()) % period;
    // The period is told by the ones above the length of the run, and by one more bit if it is 64.
    let length = !(2 * period - 1) & 0x3f | (ones - 1);
    Some(u32::from(period == 64) << 12 | rotation << 6 | length)
}

/// For floats: a sign, an exponent from -3 to 4, and four bits of fraction.
pub fn float(size: Size, bits: u64) -> Option<u32> {
    let (fraction_bits, bias) = if size == Size::W { (23, 127) } else { (52, 1023) };
    let exponent = (bits >> fraction_bits & (2 * bias + 1)) as i64 - bias as i64;
    let fits = size.cut(bits) == bits
        && bits.trailing_zeros() >= fraction_bits - 4
        && (-3..=4).contains(&exponent);
    fits.then(|| ((bits >> (size.bits() - 1)) << 7 | bits >> (fraction_bits - 4) & 0x7f) as u32)
}

/// For a load or store of `1 << width` bytes: a count of those, in 12 bits.
pub fn scaled_offset(width: u32, offset: i32) -> Option<u32> {
    let count = u32::try_from(offset >> width).ok()?;
    (count < 0x1000 && offset.trailing_zeros() >= width).then_some(count)
}

/// For any load or store: a count of bytes, in 9 bits with a sign.
pub fn unscaled_offset(offset: i32) -> Option<u32> {
    (-256..256).contains(&offset).then_some(offset as u32 & 0x1ff)
}

/// For a pair of words: a count of words, in 7 bits with a sign.
pub fn pair_offset(offset: i32) -> Option<u32> {
    (offset % 8 == 0 && (-512..512).contains(&offset)).then_some((offset / 8) as u32 & 0x7f)
}

/// A way to set a register 16 bits at a time.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub size: Size,
    /// Whether the first instruction sets the other bits, instead of clearing them.
    pub is_inverted: bool,
    bits: u64,
}

impl Pieces {
    /// The way with the fewest instructions.
    pub fn of(bits: u64) -> Pieces {
        let size = if bits >> 32 == 0 { Size::W } else { Size::X };
        let [plain, inverted] = [false, true].map(|is_inverted| Pieces { size, is_inverted, bits });
        if inverted.count() < plain.count() { inverted } else { plain }
    }

    /// The shifts of the pieces that are not like the other bits.
    pub fn shifts(self) -> impl Iterator<Item = u32> {
        let rest = if self.is_inverted { u16::MAX } else { 0 };
        (0..self.size.bits()).step_by(16).filter(move |shift| (self.bits >> shift) as u16 != rest)
    }

    pub fn count(self) -> usize {
        self.shifts().count().max(1)
    }
}
