//! What names mean at a point in a query.

use std::collections::BTreeSet;
use std::mem;

use sqlparser::ast::Ident;
use tidewatch_plan::{Aggregate, ColumnId};
use tidewatch_types::{Error, Expr, Field, Result, SqlState};

use super::Binder;
use super::expr::Operand;
use super::names::Name;
use super::query::{GroupingCall, SetCall};
use super::subquery::Subquery;
use super::window::Windows;
use crate::catalog::Definition;
use crate::parse::start;

pub const ROWTIME: &str = "rowtime";

/// The state of one query, or of one expression outside any.
#[derive(Default)]
pub struct Frame {
    pub scope: Scope,
    pub clause: Clause,
    /// The aggregate calls found so far. Each is bound as a column.
    pub aggregates: Vec<(ColumnId, Aggregate)>,
    pub windows: Windows,
    /// The calls of `GROUPING()`, the set-returning calls and the subqueries, which are bound as columns too.
    pub groupings: Vec<GroupingCall>,
    pub sets: Vec<SetCall>,
    pub subqueries: Vec<Subquery>,
    /// Whether a subquery of one of its expressions is being bound.
    pub in_subquery: bool,
    /// Where each column is named in a clause that allows aggregates, in case it is not grouped.
    pub mentions: Vec<(ColumnId, usize)>,
    /// Whether any of those is by the name ROWTIME, which in a grouped query may then mean its period's start.
    pub mentions_rowtime: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clause {
    #[default]
    SelectList,
    /// `HAVING`, `ORDER BY` or `DISTINCT ON`.
    AfterGrouping,
    AggregateArgument,
    /// Within a window function's call, or a window's definition.
    WindowArgument,
    /// Any other, by the name that messages give it.
    Other(&'static str),
}

impl Clause {
    fn follows_grouping(self) -> bool {
        matches!(self, Self::SelectList | Self::AfterGrouping | Self::WindowArgument)
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    /// What a qualified name can refer to.
    pub ranges: Vec<Range>,
    /// What a bare name can refer to, in the order of `*`.
    pub columns: Vec<Named>,
}

/// An item of `FROM`.
#[derive(Clone)]
pub struct Range {
    pub name: String,
    /// The schema and name of the relation that it reads.
    pub relation: Option<(String, String)>,
    pub columns: Vec<Named>,
    /// Its ROWTIME, if it reads a stream. That is a column, and may be one of `columns`.
    pub rowtime: Option<Expr>,
    /// Likewise if it reads a window. That makes it no stream, and a stream's ROWTIME has the better claim to the name.
    pub kept_time: Option<Expr>,
    /// The columns of its primary key, which determine the others.
    pub key: Vec<ColumnId>,
    /// If an outer join may pad it, a column that is NULL just then.
    pub present: Option<ColumnId>,
    /// Whether it is a function of one column, for which its own name stands.
    pub is_scalar: bool,
}

/// An expression with a name: a column in scope, or an item of a select list.
#[derive(Clone)]
pub struct Named {
    pub field: Field,
    pub expr: Expr,
}

impl Named {
    pub fn column(field: Field, column: ColumnId) -> Self {
        Self { expr: Expr::column(field.ty, column), field }
    }

    pub fn operand(&self, at: usize) -> Operand {
        Operand::new(self.expr.clone(), at).with_modifier(self.field.modifier)
    }
}

impl Range {
    /// A relation whose columns are numbered from `first`.
    pub fn of(relation: &Definition, first: ColumnId) -> Self {
        let columns = relation.columns.iter().zip(first..).map(|(column, id)| Named::column(column.field.clone(), id));
        Self {
            name: relation.name.clone(),
            relation: Some((relation.schema.clone(), relation.name.clone())),
            columns: columns.collect(),
            rowtime: None,
            kept_time: None,
            key: relation.primary_key().iter().flat_map(|key| &key.columns).map(|column| first + column).collect(),
            present: None,
            is_scalar: false,
        }
    }

    /// Likewise, for rows that have been written, and so have their ROWTIME if they are a stream's.
    pub fn stored(relation: &Definition, first: ColumnId) -> Self {
        let column = |at| Some(Expr::column(relation.stored_types().nth(at)?, first + at));
        let rowtime = relation.as_stream().and_then(|stream| column(stream.rowtime));
        let kept_time = relation.as_window().and_then(|window| column(window.rowtime));
        Self { rowtime, kept_time, ..Self::of(relation, first) }
    }

    pub fn derived(name: impl Into<String>, columns: Vec<Named>) -> Self {
        let (name, key) = (name.into(), Vec::new());
        Self { name, relation: None, columns, rowtime: None, kept_time: None, key, present: None, is_scalar: false }
    }

    pub fn aliased(self, alias: Option<&Ident>) -> Self {
        Self { name: alias.map_or(self.name, |alias| alias.value.clone()), ..self }
    }

    /// Its ROWTIME, unless it has a column of that name.
    fn hidden_rowtime(&self) -> Option<Named> {
        let expr = self.rowtime.as_ref().or(self.kept_time.as_ref())?;
        let expr = self.columns.iter().all(|column| column.field.name != ROWTIME).then(|| expr.clone())?;
        Some(Named { field: Field::new(ROWTIME, expr.ty), expr })
    }

    /// All that `range.name` can mean.
    fn named(&self, name: &str) -> Vec<Named> {
        let visible = self.columns.iter().filter(|column| column.field.name == name).cloned();
        visible.chain((name == ROWTIME).then(|| self.hidden_rowtime()).flatten()).collect()
    }

    /// The name that it has for a column, hidden or not.
    pub fn name_of(&self, column: ColumnId) -> Option<Named> {
        let is_it = |named: &Named| named.expr.as_column() == Some(column);
        self.columns.iter().find(|named| is_it(named)).cloned().or_else(|| self.hidden_rowtime().filter(is_it))
    }

    /// The schema by which it may be qualified, which it loses with its own name.
    fn schema(&self) -> Option<&str> {
        self.relation.as_ref().filter(|(_, name)| *name == self.name).map(|(schema, _)| schema.as_str())
    }
}

impl From<Range> for Scope {
    fn from(range: Range) -> Self {
        Self { columns: range.columns.clone(), ranges: vec![range] }
    }
}

impl Scope {
    /// Whether it has a name for any of these columns.
    pub fn has_any(&self, columns: &BTreeSet<ColumnId>) -> bool {
        let named = self.ranges.iter().flat_map(|range| &range.columns).chain(&self.columns).map(|named| &named.expr);
        let mut exprs = named.chain(self.ranges.iter().flat_map(|range| range.rowtime.iter().chain(&range.kept_time)));
        !columns.is_empty() && exprs.any(|expr| expr.as_column().is_some_and(|id| columns.contains(&id)))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let of_ranges = self.ranges.iter_mut().flat_map(|Range { columns, rowtime, kept_time, .. }| {
            columns.iter_mut().map(|column| &mut column.expr).chain(rowtime).chain(kept_time)
        });
        of_ranges.chain(self.columns.iter_mut().map(|column| &mut column.expr))
    }

    /// All that a bare name can mean.
    pub fn named(&self, name: &str) -> Vec<Named> {
        let visible = self.columns.iter().filter(|column| column.field.name == name).cloned();
        let has_stream = self.ranges.iter().any(|range| range.rowtime.is_some());
        let timed = self.ranges.iter().filter(|range| name == ROWTIME && range.rowtime.is_some() == has_stream);
        visible.chain(timed.filter_map(Range::hidden_rowtime)).collect()
    }

    /// The ROWTIME of each stream that no outer join may pad with NULL. The leftmost is that of their join.
    pub fn rowtimes(&self) -> impl Iterator<Item = &Expr> {
        self.ranges.iter().filter(|range| range.present.is_none()).flat_map(|range| &range.rowtime)
    }

    /// Puts another scope beside this one.
    pub fn extend(&mut self, other: Self) -> Result<()> {
        for range in other.ranges {
            let differ = |other: &Range| matches!((range.schema(), other.schema()), (Some(a), Some(b)) if a != b);
            if self.ranges.iter().any(|other| other.name == range.name && !differ(other)) {
                let message = format!("table name \"{}\" specified more than once", range.name);
                return Err(Error::new(SqlState::DUPLICATE_ALIAS, message));
            }
            self.ranges.push(range);
        }
        self.columns.extend(other.columns);
        Ok(())
    }
}

impl Binder<'_> {
    /// Binds something in a frame of its own, and returns the frame too.
    pub(super) fn in_frame<T>(
        &mut self,
        scope: Scope,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Frame)> {
        self.enclosing.push(mem::replace(&mut self.frame, Frame { scope, clause, ..Frame::default() }));
        let bound = bind(self);
        let frame = mem::replace(&mut self.frame, self.enclosing.pop().unwrap_or_default());
        Ok((bound?, frame))
    }

    /// Binds something that sees `scope` and is no part of a select list. Subqueries are refused unless it attaches them.
    pub(super) fn in_scope<T>(
        &mut self,
        scope: impl Into<Scope>,
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (bound, frame) = self.in_frame(scope.into(), Clause::Other(clause), bind)?;
        if frame.subqueries.is_empty() { Ok(bound) } else { Err(Error::unsupported(format!("a subquery in {clause}"))) }
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = mem::replace(&mut self.frame.clause, clause);
        let bound = bind(self);
        self.frame.clause = outer;
        bound
    }

    /// This frame's scope, and then those around it.
    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.enclosing.iter().chain([&self.frame]).rev().map(|frame| &frame.scope)
    }

    pub(super) fn range(&self, name: Name<'_>) -> Result<&Range> {
        let is_named =
            |range: &Range| range.name == name.name && (name.schema.is_none() || name.schema == range.schema());
        let nearest = self.scopes().find(|scope| scope.ranges.iter().any(is_named));
        let mut found = nearest.into_iter().flat_map(|scope| &scope.ranges).filter(|range| is_named(range));
        match (found.next(), found.next()) {
            (Some(range), None) => return Ok(range),
            (Some(_), Some(_)) => {
                let message = format!("table reference \"{name}\" is ambiguous");
                return Err(self.error(SqlState::AMBIGUOUS_ALIAS, message, name.at));
            }
            (None, _) => {}
        }
        let mut ranges = self.scopes().flat_map(|scope| &scope.ranges);
        let aliased = ranges.find(|range| range.relation.as_ref().is_some_and(|(_, own)| own == name.name));
        let message = |what| format!("{what} FROM-clause entry for table \"{}\"", name.name);
        Err(match aliased {
            Some(range) => self
                .error(SqlState::UNDEFINED_TABLE, message("invalid reference to"), name.at)
                .with_hint(format!("Perhaps you meant to reference the table alias \"{}\".", range.name)),
            None => self.error(SqlState::UNDEFINED_TABLE, message("missing"), name.at),
        })
    }

    pub(super) fn column(&mut self, qualifiers: &[Ident], ident: &Ident) -> Result<Operand> {
        let (name, at) = (self.ident(ident)?, start(qualifiers.first().unwrap_or(ident).span));
        let table = (!qualifiers.is_empty()).then(|| self.name_from(qualifiers.iter())).transpose()?;
        let found = match table {
            Some(table) => self.range(table)?.named(name),
            None => self.scopes().map(|scope| scope.named(name)).find(|found| !found.is_empty()).unwrap_or_default(),
        };
        let mut found = found.into_iter();
        let column = match (found.next(), found.next()) {
            (Some(column), None) => column,
            (Some(_), Some(_)) => {
                let message = format!("column reference \"{name}\" is ambiguous");
                return Err(self.error(SqlState::AMBIGUOUS_COLUMN, message, at));
            }
            (None, _) => match self.whole_range(name).filter(|range| range.is_scalar && table.is_none()) {
                Some(range) => range.columns[0].clone(),
                None => return Err(self.unknown_column(table, name, at)),
            },
        };
        self.frame.mentions_rowtime |= name == ROWTIME && self.frame.clause.follows_grouping();
        self.mention(&column.expr, at);
        Ok(Operand::new(column.expr, at).with_modifier(column.field.modifier))
    }

    /// The item of `FROM` that a bare name means, which it does only if no column has that name.
    pub(super) fn whole_range(&self, name: &str) -> Option<&Range> {
        let is_column = self.scopes().flat_map(|scope| &scope.columns).any(|column| column.field.name == name);
        self.scopes().flat_map(|scope| &scope.ranges).find(|range| !is_column && range.name == name)
    }

    pub(super) fn mention(&mut self, expr: &Expr, at: usize) {
        for frame in self.enclosing.iter_mut().chain([&mut self.frame]).filter(|frame| !frame.scope.ranges.is_empty()) {
            if frame.clause.follows_grouping() {
                expr.for_each_column(&mut |column| frame.mentions.push((column, at)));
            }
        }
    }

    fn unknown_column(&self, table: Option<Name<'_>>, name: &str, at: usize) -> Error {
        let ranges: Vec<_> = self.scopes().flat_map(|scope| &scope.ranges).collect();
        let message = match table {
            Some(table) => format!("column {}.{name} does not exist", table.name),
            None if ranges.iter().any(|range| range.name == name) => {
                return self.unsupported("a whole-row reference", at);
            }
            None => format!("column \"{name}\" does not exist"),
        };
        let error = self.error(SqlState::UNDEFINED_COLUMN, message, at);
        let mut columns =
            ranges.iter().flat_map(|range| range.columns.iter().map(move |column| (range, &column.field.name)));
        match columns.find(|(_, known)| resembles(known, name)) {
            Some((range, known)) => {
                error.with_hint(format!("Perhaps you meant to reference the column \"{}.{known}\".", range.name))
            }
            None if name == "stream" && table.is_none() => {
                error.with_hint("After SELECT STREAM, put an expression that starts with an operator in parentheses.")
            }
            None => error,
        }
    }
}

/// Whether two names differ only in case, or in a stretch that is short and under half of the name.
fn resembles(known: &str, name: &str) -> bool {
    let (known, name) = (known.to_ascii_lowercase().into_bytes(), name.to_ascii_lowercase().into_bytes());
    let prefix = known.iter().zip(&name).take_while(|(a, b)| a == b).count();
    let suffix = known[prefix..].iter().rev().zip(name[prefix..].iter().rev()).take_while(|(a, b)| a == b).count();
    known.len().max(name.len()) - prefix - suffix <= (name.len() / 2).min(2)
}
