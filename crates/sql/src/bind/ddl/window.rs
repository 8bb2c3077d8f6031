//! `CREATE [OR REPLACE] WINDOW`: with `KEEP` a table that a query fills, and without it a mirror of such a table.

use std::sync::Arc;

use sqlparser::ast::Ident;
use tidewatch_plan::Query;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::names::check_kind;
use super::{Editor, check_columns, named_columns};
use crate::bind::mirror::{Subset, not_a_subset};
use crate::bind::{Purpose, QUERY_DEPTH, bind_standing};
use crate::catalog::{Column, Definition, KeepCount, KeepTime, Kind, Mirror, View, Window};
use crate::parse::ddl::syntax::{self, Keep, WindowBody};
use crate::parse::is_streaming;
use crate::parse::syntax::Spanned;

const EXCESS: &str = "CREATE WINDOW specifies more column names than columns";

impl Editor<'_> {
    pub(super) fn create_window(&mut self, written: &syntax::Window) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        if self.skips(&schema, &name, written.if_not_exists) {
            return Ok(());
        }
        let old = self.catalog.find(&schema, &name).filter(|_| written.or_replace).cloned();
        old.as_ref().map_or(Ok(()), |old| check_kind(old, "window"))?;
        let (columns, kind) = match &written.body.node.keep {
            Some(keep) => self.kept_window(&written.body, keep)?,
            None => self.mirror(&written.body.node, old.as_deref())?,
        };
        match old {
            Some(old) => self.replace_window(&old, Definition { columns, kind, ..Definition::clone(&old) }),
            None => self.create(&schema, &name, columns, kind).map(|id| self.give_reserve(id)),
        }
    }

    fn kept_window(&self, body: &Spanned<WindowBody>, keep: &Keep) -> Result<(Vec<Column>, Kind)> {
        self.bind(|binder| {
            binder.progress.purpose = Purpose::Standing;
            let kept = binder.kept(&body.node, keep)?;
            binder.check_kept(&kept)?;
            let window = kept.window(binder.store(&body.range));
            Ok((named_columns(kept.visible, &body.node.columns, EXCESS)?, Kind::Window(Box::new(window))))
        })
    }

    /// A ranked window gets one whether or not it has a time policy, for it may be replaced by one that has.
    fn give_reserve(&mut self, id: TableId) {
        let reserve = self.catalog.next_id();
        let Some(window) = self.get(id).as_window().cloned() else { return };
        if let Some(KeepCount::Largest(_) | KeepCount::Smallest(_)) = window.count {
            self.catalog.reserve_ids(TableId(reserve.0 + 1));
            self.edit(id, |it| it.kind = Kind::Window(Box::new(Window { reserve: Some(reserve), ..window })));
        }
    }

    fn mirror(&self, body: &WindowBody, replaced: Option<&Definition>) -> Result<(Vec<Column>, Kind)> {
        let (selection, query, reads) = self.bind(|binder| {
            let selection = binder.nested(QUERY_DEPTH, |binder| binder.query(&body.query.node, &[]))?;
            Ok((selection, binder.store(&body.query.range), std::mem::take(&mut binder.progress.reads)))
        })?;
        let mirror = self.master_of(&selection.query, is_streaming(&body.query.node))?;
        if let Some(old) = replaced.filter(|old| reads.contains(&old.id)) {
            let message = format!("{} would read its own rows", self.describe(old));
            return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        Ok((named_columns(selection.fields, &body.columns, EXCESS)?, Kind::View(View { query, mirror: Some(mirror) })))
    }

    fn master_of(&self, query: &Query, streams: bool) -> Result<Mirror> {
        let invalid = |message| Error::new(SqlState::INVALID_OBJECT_DEFINITION, message);
        let tables = query.relation.tables();
        if streams || tables.iter().any(|&table| self.catalog.rowtime(table).is_some()) {
            return Err(invalid("a window of a stream needs KEEP")
                .with_hint("Say which rows stay, such as KEEP LAST PER a column, or KEEP INTERVAL '10' MINUTE."));
        }
        if let Some(subset) = Subset::of(&query.relation, &self.catalog) {
            return Ok(Mirror { master: subset.master.id, index: subset.index() });
        }
        let master = tables.into_iter().find(|&table| self.get(table).as_window().is_some()).ok_or_else(|| {
            invalid("a window with no KEEP is a mirror, and must read a window").with_hint("Use CREATE VIEW.")
        })?;
        Ok(Mirror { master, index: Vec::new() })
    }

    fn replace_window(&mut self, old: &Definition, new: Definition) -> Result<()> {
        match (old.as_window(), new.as_window()) {
            (Some(before), Some(after)) => self.replace_kept(old, before, &new, after),
            (None, None) => {
                let [before, after] = [old, &new].map(|it| it.as_mirror().map(|mirror| mirror.master));
                if before != after && self.catalog.dependents(old.id).next().is_some() {
                    return Err(cannot_change(old, "master").with_hint("Other objects depend on it."));
                }
                self.replace_view(old, new)
            }
            (Some(_), None) => Err(cannot_change(old, "policy").with_detail("It would become a mirror.")),
            (None, Some(_)) => Err(cannot_change(old, "policy").with_detail("It is a mirror.")),
        }
    }

    /// It keeps its id and its rows, to which the engine then applies the new policy.
    fn replace_kept(&mut self, old: &Definition, before: &Window, new: &Definition, after: &Window) -> Result<()> {
        check_columns(new)?;
        if !old.columns.iter().map(|it| &it.field).eq(new.columns.iter().map(|it| &it.field)) {
            return Err(cannot_change(old, "columns"));
        }
        if !stores_alike(before, after) {
            return Err(cannot_change(old, "ROWTIME, PER, BY or kind of count"));
        }
        let meaning = |definition| bind_standing(definition, &self.environment()).ok();
        let has_same_periods = !matches!(after.time, Some(KeepTime::Every(_))) || before.query.zone == after.query.zone;
        if (before.count, before.time) == (after.count, after.time) && has_same_periods && meaning(old) == meaning(new)
        {
            return Ok(());
        }
        self.edit(old.id, |it| it.kind = Kind::Window(Box::new(Window { reserve: before.reserve, ..after.clone() })));
        self.check_standing(&self.get(old.id))
    }

    /// Checks that a window's query still streams, and still gives the rows that are stored.
    pub(super) fn check_window(&self, definition: &Definition, window: &Window) -> Result<()> {
        let kept = self.bind(|binder| {
            binder.progress.purpose = Purpose::Standing;
            binder.stored_window(window).and_then(|kept| binder.check_kept(&kept).map(|()| kept))
        })?;
        if !stores_alike(window, &kept.window(window.query.clone())) {
            let message = format!("the rows of {} would no longer be stored alike", self.describe(definition));
            return Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message));
        }
        Ok(())
    }

    /// A mirror's master, and the positions there of the mirror's columns that an index names.
    pub(super) fn indexed_through(
        &self,
        mirror: &Definition,
        index: &syntax::Index,
    ) -> Result<(Arc<Definition>, Vec<usize>)> {
        if index.condition.is_some() {
            return Err(Error::unsupported("a partial index on a mirror").with_hint("Leave WHERE out."));
        }
        let query = self.query_of(mirror)?.expect("a mirror is a view");
        let subset = Subset::of(&query.relation, &self.catalog).ok_or_else(|| not_a_subset("an index on", mirror))?;
        self.require_owner(subset.master)?;
        let stored = |(position, name): (usize, &Ident)| {
            let stored = subset.position(&query.outputs[position]).filter(|&at| at < subset.master.columns.len());
            stored.ok_or_else(|| {
                Error::unsupported("an index on a mirror's computed column")
                    .with_detail(format!("\"{}\" is not a column of \"{}\".", name.value, subset.master.name))
            })
        };
        let positions = self.bind(|binder| binder.key_columns(mirror, &index.columns, ""))?;
        Ok((subset.master.clone(), positions.into_iter().zip(&index.columns).map(stored).collect::<Result<_>>()?))
    }
}

fn stores_alike(a: &Window, b: &Window) -> bool {
    // With no count policy the rows are stored as those of `ROWS` are.
    let kind = |window: &Window| std::mem::discriminant(&window.count.unwrap_or(KeepCount::Rows(1)));
    (&a.hidden, a.rowtime, &a.key, a.per, kind(a)) == (&b.hidden, b.rowtime, &b.key, b.per, kind(b))
}

fn cannot_change(window: &Definition, what: &str) -> Error {
    Error::new(SqlState::INVALID_TABLE_DEFINITION, format!("cannot change the {what} of window \"{}\"", window.name))
        .with_hint("Drop it and create it again. It will start from the rows that its stream retains.")
}
