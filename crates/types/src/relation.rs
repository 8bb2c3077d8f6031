//! What names a relation and its columns.

use serde::{Deserialize, Serialize};

use crate::{Modifier, Type};

/// A column of a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub modifier: Modifier,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, modifier: Modifier::None }
    }
}

/// Names a table or a materialized view's stored result. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u32);

impl TableId {
    const CHANGES: u32 = 1 << 31;

    /// Names the stream `CHANGES(relation)`. A row of it is `_op`, `_changed`, the relation's visible columns, ROWTIME,
    /// and a `bigint` that counts the rows.
    pub fn changes(self) -> Self {
        Self(self.0 | Self::CHANGES)
    }

    /// The relation, if this names its changes.
    pub fn changed(self) -> Option<Self> {
        (self.0 & Self::CHANGES != 0).then_some(Self(self.0 & !Self::CHANGES))
    }
}
