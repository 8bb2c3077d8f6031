//! Foreign keys, which are enforced once a statement has made all of its own changes.
//!
//! Each changed key costs a lookup or two: the referenced columns have a unique index, and the referencing ones have
//! an index that the catalog [asks for](Catalog::orders). Changes that a key causes wait their turn, as in PostgreSQL.

use std::collections::VecDeque;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Definition, ForeignKey, Reaction};
use tidewatch_sql::statement::Cascade;
use tidewatch_store::{RowChange, Table};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{BATCH_ROWS, Error, Expr, Result, Row, TableId, Value, cast, row};

use super::{Origin, Target, constraints, partial};
use crate::transaction::{Breach, Transaction};

/// Changes to one table that touch no row twice.
type Changes = (TableId, Vec<RowChange>);

/// Enforces the keys that a statement's changes concern, and then notes those changes and all that they caused.
pub(crate) fn conclude(
    target: &Target<'_>,
    cascades: &[Cascade],
    changes: Vec<RowChange>,
    transaction: &mut Transaction,
) -> Result<()> {
    partial::check(target, changes.iter().filter_map(|change| change.new.as_ref()), transaction)?;
    let catalog = transaction.root().catalog.clone();
    let mut enforcer = Enforcer { target, cascades, catalog: &catalog, transaction, caused: Default::default() };
    let mut next = Some((target.table().id, changes));
    while let Some((id, changes)) = next {
        enforcer.enforce(id, &changes)?;
        enforcer.transaction.note_changes(id, changes);
        next = enforcer.caused.pop_front();
    }
    Ok(())
}

/// Checks every row of a table against a key that is new to it.
pub(super) fn validate(target: &Target<'_>, key: &ForeignKey, transaction: &mut Transaction) -> Result<()> {
    let (catalog, rows) = (transaction.root().catalog.clone(), transaction.read_whole(target.table().id)?);
    let mut enforcer = Enforcer { target, cascades: &[], catalog: &catalog, transaction, caused: Default::default() };
    enforcer.check_references(&enforcer.link(target.table(), key), rows.rows())
}

struct Enforcer<'a> {
    /// The statement's own.
    target: &'a Target<'a>,
    cascades: &'a [Cascade],
    catalog: &'a Catalog,
    transaction: &'a mut Transaction,
    caused: VecDeque<Changes>,
}

/// A foreign key, with both of its tables.
pub(super) struct Link<'a> {
    pub key: &'a ForeignKey,
    pub child: &'a Definition,
    pub parent: &'a Definition,
    /// The columns of the parent's unique index, and the child's column for each.
    unique: &'a [usize],
    probe: Vec<usize>,
}

impl Link<'_> {
    /// `row` is of either table. It has the key's value in `as_child` and in `as_parent`, in each index's order.
    fn breach(&self, row: &Row, as_child: &[usize], as_parent: &[usize], error: Error) -> Breach {
        let (referring, referenced) = (Table::rival_range(as_child, row), Table::rival_range(as_parent, row));
        Breach { key: self.key.clone(), child: self.child.id, referring, unique: self.unique.into(), referenced, error }
    }
}

impl<'a> Enforcer<'a> {
    fn link(&self, child: &'a Definition, key: &'a ForeignKey) -> Link<'a> {
        let get = |id| &**self.catalog.get(id).expect("what a key refers to cannot be dropped without it");
        let unique = get(key.index).as_index().map_or(&key.referenced, |index| &index.columns);
        let own = |column: &usize| key.referenced.iter().position(|other| other == column).map(|at| key.columns[at]);
        Link { key, child, parent: get(key.table), unique, probe: unique.iter().filter_map(own).collect() }
    }

    fn enforce(&mut self, id: TableId, changes: &[RowChange]) -> Result<()> {
        let catalog = self.catalog;
        if changes.iter().any(|change| change.old.is_some()) {
            for (child, key) in catalog.referrers(id) {
                let link = self.link(child, key);
                changes.iter().try_for_each(|change| self.react(&link, change))?;
            }
        }
        let Some(table) = catalog.get(id) else { return Ok(()) };
        for key in table.as_table().into_iter().flat_map(|table| &table.foreign_keys) {
            let changed = changes.iter().filter(|change| !keeps(&key.columns, change));
            self.check_references(&self.link(table, key), changed.filter_map(|change| change.new.as_ref()))?;
        }
        Ok(())
    }

    /// Checks that what some of the child's rows refer to is there.
    fn check_references<'r>(&mut self, link: &Link<'_>, rows: impl Iterator<Item = &'r Row>) -> Result<()> {
        let (Link { key, child, .. }, zone) = (link, self.target.zone);
        for row in rows {
            self.target.caller.canceller().check()?;
            let nulls = key.columns.iter().filter(|&&column| row::cell(row, column).is_null()).count();
            if nulls > 0 && nulls < key.columns.len() && key.match_full {
                return Err(constraints::partly_null(link));
            }
            // A row that has since gone, or changed, refers to nothing.
            if nulls == 0
                && !self.transaction.has_any(key.table, link.unique, Table::rival_range(&link.probe, row))?
                && self.transaction.has_any(child.id, &key.columns, Table::rival_range(&key.columns, row))?
            {
                let error = constraints::dangling(link, row, zone);
                match self.target.origin {
                    Origin::New => self.transaction.defer(link.breach(row, &key.columns, &link.probe, error))?,
                    Origin::Existing => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// Deals with the rows that refer to a row of the parent, if it has gone or its key has changed.
    fn react(&mut self, link: &Link<'_>, change: &RowChange) -> Result<()> {
        let key = link.key;
        let has_key = |old: &&Row| key.referenced.iter().all(|&column| !row::cell(old, column).is_null());
        let Some(old) = change.old.as_ref().filter(has_key).filter(|_| !keeps(&key.referenced, change)) else {
            return Ok(());
        };
        self.target.caller.canceller().check()?;
        let reaction = if change.new.is_some() { key.on_update } else { key.on_delete };
        let referring = Table::rival_range(&key.referenced, old);
        if reaction.changes_rows() {
            self.change_children(link, reaction, referring.clone(), change.new.as_ref())?;
        }
        let is_dangling = match reaction {
            Reaction::Cascade | Reaction::SetNull => false,
            _ if !self.transaction.has_any(link.child.id, &key.columns, referring)? => false,
            Reaction::Restrict => true,
            // Another row may have taken the key.
            _ => !self.transaction.has_any(key.table, link.unique, Table::rival_range(link.unique, old))?,
        };
        if !is_dangling {
            return Ok(());
        }
        let error = constraints::still_referenced(link, old, self.target.zone);
        match reaction {
            Reaction::NoAction => self.transaction.defer(link.breach(old, &key.referenced, link.unique, error)),
            _ => Err(error),
        }
    }

    /// `parent` is what the row that they refer to has become.
    fn change_children(
        &mut self,
        link: &Link<'_>,
        reaction: Reaction,
        range: KeyRange,
        parent: Option<&Row>,
    ) -> Result<()> {
        let (id, columns) = (link.child.id, &link.key.columns);
        let found = self.transaction.root().table(id)?.scan(columns, &range).into_iter().flatten();
        let children: Vec<Row> = found.map(|(_, row)| row.clone()).collect();
        self.transaction.note_read(id, columns, || range);
        if children.is_empty() {
            return Ok(());
        }
        let cascade =
            self.cascades.iter().find(|it| it.rules.table.id == id).expect("the binder followed the same keys");
        let target = Target { rules: &cascade.rules, ..*self.target };
        let changes = match (reaction, parent) {
            (Reaction::Cascade, None) => children.into_iter().map(RowChange::delete).collect(),
            _ => updates(&target, &self.new_row(link, reaction, cascade, parent)?, &children)?,
        };
        target.apply(&changes, self.transaction)?;
        partial::check(&target, changes.iter().filter_map(|change| change.new.as_ref()), self.transaction)?;
        self.caused.push_back((id, changes));
        Ok(())
    }

    /// A child's row as a reaction leaves it.
    fn new_row(
        &self,
        link: &Link<'_>,
        reaction: Reaction,
        cascade: &Cascade,
        parent: Option<&Row>,
    ) -> Result<Vec<Expr>> {
        let mut new: Vec<_> = link.child.stored_types().enumerate().map(|(at, ty)| Expr::column(ty, at)).collect();
        for (&own, &other) in link.key.columns.iter().zip(&link.key.referenced) {
            let field = &link.child.columns[own].field;
            new[own] = match (reaction, parent) {
                (Reaction::Cascade, Some(parent)) => {
                    let (from, value) = (link.parent.columns[other].field.ty, row::cell(parent, other).value());
                    let value = if from == field.ty || value.is_null() {
                        value
                    } else {
                        cast::convert(from, field.ty, value, self.target.zone)?
                    };
                    Expr::constant(field.ty, field.modifier.fit(field.ty, value, false)?)
                }
                (Reaction::SetDefault, _) => cascade.defaults[own].clone(),
                _ => Expr::constant(field.ty, Value::Null),
            };
        }
        Ok(new)
    }
}

fn updates(target: &Target<'_>, new_row: &[Expr], rows: &[Row]) -> Result<Vec<RowChange>> {
    let mut changes = Vec::with_capacity(rows.len());
    for part in rows.chunks(BATCH_ROWS) {
        let new = target.evaluate(new_row, &target.batch_of(part.iter()))?;
        let new = target.complete(new).map_err(|(_, error)| error)?;
        changes.extend(part.iter().enumerate().map(|(at, old)| RowChange::update(old.clone(), new.row(at))));
    }
    Ok(changes)
}

/// Whether a change is an update that leaves some columns equal.
fn keeps(columns: &[usize], change: &RowChange) -> bool {
    let (Some(old), Some(new)) = (&change.old, &change.new) else { return false };
    Table::rival_range(columns, old) == Table::rival_range(columns, new)
}
