//! What a source commits with its rows.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use tidewatch_engine::sources::{Part, Shape};
use tidewatch_types::{Error, Result, SqlState};

use super::survey::{Published, Survey};

pub const LSN: &str = "lsn";
const UPSTREAM: &str = "upstream";
const TABLE: &str = "table ";

/// A place in upstream's log.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lsn(pub u64);

#[derive(Default)]
pub struct Position {
    /// The tables hold every transaction that committed before it, and no other. There is none while a slot is being made.
    pub lsn: Option<Lsn>,
    /// Names the cluster, the publication and the slot that the rest speaks of. There is none before the first copy.
    pub upstream: Option<String>,
    /// By oid.
    pub tables: BTreeMap<u32, Published>,
}

impl Position {
    pub fn load(parts: Vec<Part>) -> Result<Self> {
        let mut position = Self::default();
        for (name, state) in parts.into_iter().filter_map(|part| Some((part.name, part.state?))) {
            match name.as_str() {
                LSN => position.lsn = Lsn::parse(&state),
                UPSTREAM => position.upstream = Some(state),
                _ => {
                    let unreadable = |_| Error::new(SqlState::DATA_CORRUPTED, "the source's position cannot be read");
                    let table: Published = serde_json::from_str(&state).map_err(unreadable)?;
                    position.tables.insert(table.oid, table);
                }
            }
        }
        Ok(position)
    }

    /// Whether a table needs no copy.
    pub fn has(&self, table: &Published) -> bool {
        self.tables.get(&table.oid).is_some_and(|known| known.holds_for(table))
    }

    pub fn has_all(&self, survey: &Survey) -> bool {
        self.tables.len() == survey.tables.len() && survey.tables.iter().all(|table| self.has(table))
    }

    /// A table takes the place of the one that had its name, and otherwise may be one that was renamed.
    pub fn shapes(&self, survey: &Survey, upstream: &str) -> Vec<Shape> {
        let now: HashMap<_, _> = survey.tables.iter().map(|table| (&table.origin, table)).collect();
        let then: HashMap<_, _> = self.tables.values().map(|table| (&table.origin, table)).collect();
        let before = |table: &Published| {
            let known = self.tables.get(&table.oid).filter(|_| self.upstream.as_deref() == Some(upstream))?;
            let is_renamed = !now.contains_key(&known.origin) && !then.contains_key(&table.origin);
            (known.origin == table.origin || is_renamed).then_some(known)
        };
        survey.tables.iter().map(|table| table.shape(before(table))).collect()
    }

    /// The parts that make it `next`, but for the place in the log.
    pub fn parts_for(&self, next: &Self) -> Vec<Part> {
        let gone = self.tables.keys().filter(|oid| !next.tables.contains_key(oid));
        let gone = gone.map(|oid| Part { name: format!("{TABLE}{oid}"), state: None });
        let upstream = Part { name: UPSTREAM.into(), state: next.upstream.clone() };
        gone.chain(next.tables.values().map(table_part)).chain([upstream]).collect()
    }
}

pub fn table_part(table: &Published) -> Part {
    Part { name: format!("{TABLE}{}", table.oid), state: Some(serde_json::to_string(table).expect("it is plain data")) }
}

pub fn lsn_part(lsn: Option<Lsn>) -> Part {
    Part { name: LSN.into(), state: lsn.map(|lsn| lsn.to_string()) }
}

impl Lsn {
    pub fn parse(text: &str) -> Option<Self> {
        let (high, low) = text.split_once('/')?;
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        Some(Self(half(high)? << 32 | half(low)?))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}
