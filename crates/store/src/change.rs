//! What a write does to one row.

use tidewatch_types::Row;

/// An insert has no `old`, and a delete has no `new`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowChange {
    pub old: Option<Row>,
    pub new: Option<Row>,
}

impl RowChange {
    pub fn insert(new: Row) -> Self {
        Self { old: None, new: Some(new) }
    }

    pub fn update(old: Row, new: Row) -> Self {
        Self { old: Some(old), new: Some(new) }
    }

    pub fn delete(old: Row) -> Self {
        Self { old: Some(old), new: None }
    }

    /// Whether it puts the very same row in the place of itself.
    pub fn is_idle(&self) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_some_and(|(old, new)| old.is_same(new))
    }
}
