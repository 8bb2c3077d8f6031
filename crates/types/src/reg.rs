//! `regclass` and its like: OIDs that are shown as the names of what they identify.
//!
//! One is held as text: the OID in ten digits, by which it sorts, and then the name. So only making one needs a catalog.

use crate::Value;

const DIGITS: usize = 10;

/// What such an OID identifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reg {
    Class,
    Namespace,
    Proc,
    Role,
    Type,
}

impl Reg {
    /// An OID that has no name is shown as a number, and 0 as a dash.
    pub fn value(oid: u32, name: Option<&str>) -> Value<'static> {
        match name.or((oid == 0).then_some("-")) {
            Some(name) => format!("{oid:0DIGITS$}{name}").into(),
            None => format!("{oid:0DIGITS$}{oid}").into(),
        }
    }

    /// The OID and the name in a value's text.
    pub(crate) fn split(held: &str) -> (u32, &str) {
        let (digits, name) = held.split_at_checked(DIGITS).unwrap_or_default();
        (digits.parse().unwrap_or_default(), name)
    }
}
