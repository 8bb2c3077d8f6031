//! Where a frame starts or ends. As in PostgreSQL, neither ever moves back.

use tidewatch_types::Value;

use super::held::Held;
use crate::operators::stored::stored;
use crate::operators::window::frame::{Distance, Side};

/// A place between two rows of a partition.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    /// How many rows lie before it.
    pub position: usize,
    /// How many sets of peers do, if it moves by those.
    groups: usize,
}

stored!(Edge { position, groups });

/// The row whose results are being computed.
#[derive(Clone, Copy, Default)]
pub(super) struct Current {
    pub position: usize,
    pub key: i64,
    /// How many sets of peers there are up to its own.
    pub dense_rank: usize,
    pub rank: usize,
}

stored!(Current { position, key, dense_rank, rank });

impl Edge {
    /// Moves to a distance from the current row. An unbounded one is the partition's start.
    #[inline]
    pub fn advance(&mut self, distance: &Distance, side: Side, current: &Current, held: &Held) {
        let is_end = side == Side::End;
        let back = |from: usize, by: i64| (from + usize::from(is_end)).saturating_sub(by.unsigned_abs() as usize);
        match *distance {
            Distance::Unbounded => {}
            Distance::Rows(count) => self.position = back(current.position, count),
            Distance::Groups(count) => {
                while self.groups < back(current.dense_rank - 1, count) {
                    let peers = held.key(self.position);
                    self.pass_while(held, |key| Some(key) == peers);
                    self.groups += 1;
                }
            }
            Distance::Keys { ref offset, .. } => {
                let target = offset.target(&Value::Int(current.key), false, is_end);
                self.pass_while(held, |key| {
                    let order = target.order_of(&Value::Int(key));
                    key <= current.key && if is_end { order.is_le() } else { order.is_lt() }
                });
            }
        }
    }

    #[inline]
    fn pass_while(&mut self, held: &Held, is_before: impl Fn(i64) -> bool) {
        while held.key(self.position).is_some_and(&is_before) {
            self.position += 1;
        }
    }
}
