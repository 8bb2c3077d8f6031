//! A set of a batch's rows.

use std::ops::Not;

use arrow_buffer::{BooleanBuffer, NullBuffer};

/// No rows and all rows cost nothing, and a batch of one row never needs another set.
#[derive(Clone)]
pub(crate) enum Rows {
    None,
    All,
    /// At least one row, and not all.
    Some(BooleanBuffer),
}

impl Rows {
    #[inline]
    pub fn all_if(condition: bool) -> Self {
        if condition { Self::All } else { Self::None }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None)
    }

    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Some(bits) => bits.value(row),
        }
    }

    #[inline]
    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => Self::None,
            (Self::All, rows) | (rows, Self::All) => rows.clone(),
            (Self::Some(a), Self::Some(b)) => (a & b).into(),
        }
    }

    /// In order, for a batch of `length` rows.
    pub fn to_vec(&self, length: usize) -> Vec<u32> {
        match self {
            Self::None => Vec::new(),
            Self::All => (0..length as u32).collect(),
            Self::Some(bits) => {
                let mut rows = Vec::with_capacity(bits.count_set_bits());
                rows.extend(bits.set_indices_u32());
                rows
            }
        }
    }

    pub fn to_bits(&self, length: usize) -> BooleanBuffer {
        match self {
            Self::None => BooleanBuffer::new_unset(length),
            Self::All => BooleanBuffer::new_set(length),
            Self::Some(bits) => bits.clone(),
        }
    }

    /// The nulls of a column that has values in just these rows.
    pub fn to_nulls(&self, length: usize) -> Option<NullBuffer> {
        (!matches!(self, Self::All)).then(|| NullBuffer::new(self.to_bits(length)))
    }
}

impl From<BooleanBuffer> for Rows {
    fn from(bits: BooleanBuffer) -> Self {
        match (bits.has_true(), bits.has_false()) {
            (true, true) => Self::Some(bits),
            (has_true, _) => Self::all_if(has_true),
        }
    }
}

impl Not for Rows {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        match self {
            Self::None => Self::All,
            Self::All => Self::None,
            Self::Some(bits) => Self::Some(!&bits),
        }
    }
}
