//! What may be granted on an object.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

use crate::catalog::Kind;

/// A set of privileges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Privileges(u16);

/// Each one's name, and its letter in an access list, in the order of their bits and of that list.
const NAMES: [(&str, char); 9] = [
    ("INSERT", 'a'),
    ("SELECT", 'r'),
    ("UPDATE", 'w'),
    ("DELETE", 'd'),
    ("TRUNCATE", 'D'),
    ("REFERENCES", 'x'),
    ("TRIGGER", 't'),
    ("USAGE", 'U'),
    ("CREATE", 'C'),
];

impl Privileges {
    pub const NONE: Self = Self(0);
    pub const INSERT: Self = Self(1);
    pub const SELECT: Self = Self(1 << 1);
    pub const UPDATE: Self = Self(1 << 2);
    pub const DELETE: Self = Self(1 << 3);
    pub const TRUNCATE: Self = Self(1 << 4);
    pub const REFERENCES: Self = Self(1 << 5);
    pub const USAGE: Self = Self(1 << 7);
    pub const CREATE: Self = Self(1 << 8);
    pub const ALL: Self = Self((1 << NAMES.len()) - 1);

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().position(|(own, _)| own.eq_ignore_ascii_case(name)).map(|bit| Self(1 << bit))
    }

    /// Those that mean something for an object of this kind.
    pub fn on(kind: &Kind) -> Self {
        match kind {
            Kind::Schema => Self::USAGE | Self::CREATE,
            Kind::Sequence(_) => Self::USAGE | Self::SELECT | Self::UPDATE,
            _ if kind.has_rows() => Self::ALL - Self::USAGE - Self::CREATE,
            _ => Self::NONE,
        }
    }

    pub fn has_any(self, others: Self) -> bool {
        self & others != Self::NONE
    }

    /// The name and the letter of each.
    pub fn spellings(self) -> impl Iterator<Item = (&'static str, char)> {
        (0..).zip(NAMES).filter(move |(bit, _)| self.has_any(Self(1 << bit))).map(|(_, spelling)| spelling)
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Privileges {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Privileges {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self & Self(!other.0)
    }
}
