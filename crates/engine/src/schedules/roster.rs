//! The rows that a rule schedules. A fixed schedule is like a table of one row, which has no key and no columns.

use tidewatch_sql::catalog::{Definition, Trigger};
use tidewatch_types::{Key, TableId};

use crate::root::Root;
use crate::system_tables::text;

/// A row's schedule, unless it is NULL.
pub(super) type Text<'a> = Option<&'a str>;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Roster {
    Fixed(String),
    Column(TableId, usize),
}

impl Roster {
    pub fn of(trigger: &Trigger) -> Option<Self> {
        match trigger {
            Trigger::Schedule(text) => Some(Self::Fixed(text.clone())),
            Trigger::Due { table, column } => Some(Self::Column(*table, *column)),
            Trigger::Stream(_) | Trigger::Changes(_) => None,
        }
    }

    pub fn table(&self) -> Option<TableId> {
        if let Self::Column(table, _) = self { Some(*table) } else { None }
    }

    /// In order of key.
    pub fn entries<'a>(&'a self, root: &'a Root) -> Box<dyn Iterator<Item = (Key, Text<'a>)> + 'a> {
        match self {
            Self::Fixed(text) => Box::new([(Key::new(&[]), Some(text.as_str()))].into_iter()),
            Self::Column(table, column) => {
                Box::new(root.tables[table].entries().map(|(key, row)| (key.clone(), text(row, *column))))
            }
        }
    }

    /// Whether `later` has the same rows, though their schedules may differ or their table have been rewritten.
    pub fn is_continued_by(&self, later: &Self, root: &Root) -> bool {
        match (self.table(), later.table()) {
            (Some(old), Some(new)) => old == new || !root.tables.contains_key(&old),
            (old, new) => old == new,
        }
    }

    /// For each of the entries of a roster that continues this one, the entry that it was, if it can be told.
    pub fn origins<'a>(
        &'a self,
        later: &'a Self,
        [before, after]: [&'a Root; 2],
    ) -> Box<dyn Iterator<Item = Option<(Key, Text<'a>)>> + 'a> {
        let (&Self::Column(old, column), Some(new)) = (self, later.table()) else {
            return Box::new(self.entries(before).map(Some));
        };
        let (rows, later_rows) = (&before.tables[&old], &after.tables[&new]);
        let [key, later_key] =
            [(before, old), (after, new)].map(|(root, id)| root.catalog.get(id).map(|it| key_names(it)));
        if old == new || key == later_key && key != Some(Vec::new()) {
            let origin = move |(key, _): (&Key, _)| Some((key.clone(), text(rows.get(key)?, column)));
            Box::new(later_rows.entries().map(origin))
        } else if later_key == Some(Vec::new()) && rows.len() == later_rows.len() {
            // A rewrite numbers such rows afresh, in the order that they had.
            Box::new(self.entries(before).map(Some))
        } else {
            Box::new(std::iter::repeat(None))
        }
    }
}

/// The columns of a table's primary key.
fn key_names(table: &Definition) -> Vec<&str> {
    table.storage_key().iter().filter_map(|&column| Some(&*table.columns.get(column)?.field.name)).collect()
}
