//! The order of `jsonb`: by kind, then arrays and objects by their size, and then by their children.

use std::cmp::Ordering;

use super::number::Decimal;
use super::{Document, Jsonb, Kind};

impl Jsonb<'_> {
    pub fn compare(self, other: Self) -> Ordering {
        self.rank().cmp(&other.rank()).then_with(|| self.compare_nested(other))
    }

    /// Appends bytes that are in the order of [`compare`](Self::compare). They are stored, so they never change.
    pub fn encode_key(self, out: &mut Vec<u8>) {
        out.push(self.rank());
        self.encode_nested(out);
    }

    /// PostgreSQL puts an empty array first of all, unless it is part of something.
    fn rank(self) -> u8 {
        if self.kind() == Kind::Array && self.children().len() == 0 { 1 } else { 2 }
    }

    pub(super) fn compare_nested(self, other: Self) -> Ordering {
        self.kind().cmp(&other.kind()).then_with(|| match self.kind() {
            Kind::String => self.bytes().cmp(other.bytes()),
            Kind::Number => Decimal::new(self.str()).compare(&Decimal::new(other.str())),
            _ => {
                let (own, others) = (self.children(), other.children());
                own.len().cmp(&others.len()).then_with(|| {
                    let mut orders = own.zip(others).map(|(a, b)| a.compare_nested(b));
                    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
                })
            }
        })
    }

    fn encode_nested(self, out: &mut Vec<u8>) {
        out.push(self.kind() as u8);
        match self.kind() {
            // A string holds no NUL.
            Kind::String => out.extend(self.bytes().iter().chain(&[0])),
            Kind::Number => Decimal::new(self.str()).encode_key(out),
            Kind::Array | Kind::Object => {
                out.extend((self.children().len() as u32).to_be_bytes());
                self.children().for_each(|child| child.encode_nested(out));
            }
            Kind::Null | Kind::False | Kind::True => {}
        }
    }
}
