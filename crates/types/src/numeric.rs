//! Exact decimals of up to 38 digits, each with a scale of its own.

use arrow_buffer::i256;

/// `mantissa / 10^scale`. `==` tells `1.0` from `1.00`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Numeric {
    pub mantissa: i128,
    pub scale: u8,
}

impl Numeric {
    /// An Arrow decimal column has one scale, so each value brings its own in the upper half of a 256-bit slot.
    pub fn to_slot(self) -> i256 {
        i256::from_parts(self.mantissa as u128, self.scale.into())
    }

    pub fn from_slot(slot: i256) -> Self {
        let (mantissa, scale) = slot.to_parts();
        Self { mantissa: mantissa as i128, scale: scale as u8 }
    }
}
