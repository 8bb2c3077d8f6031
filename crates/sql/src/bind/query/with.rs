//! `WITH`. Each common table is bound once, and each use is a copy of it with columns of its own.

use std::ops::Range;

use sqlparser::ast::{self, SetExpr, SetOperator};
use tidewatch_plan::{ColumnId, Query, Relation};
use tidewatch_types::{Error, Expr, Field, Result, SqlState};

use super::combine::{Branches, keeps_all};
use super::from::Input;
use super::{Selection, unsorted};
use crate::bind::Binder;
use crate::bind::names::Name;
use crate::parse::start;

pub struct CommonTable {
    name: String,
    state: State,
}

enum State {
    /// Under `RECURSIVE`, it is in scope before it is defined.
    Later,
    /// It is being defined, in a part that must not use it, for this reason.
    Barred(&'static str),
    /// Its recursive term is being bound, from within so many frames. There it is one row of these columns.
    Working {
        columns: Vec<(ColumnId, Field)>,
        frames: usize,
        used: bool,
    },
    Defined(Box<Defined>),
}

struct Defined {
    selection: Selection,
    /// The ids of the columns that it makes.
    columns: Range<ColumnId>,
    /// How many relations it reads.
    relations: usize,
    used: bool,
}

impl Binder<'_> {
    /// Binds something with common tables in scope.
    pub(in crate::bind) fn with<T>(
        &mut self,
        with: &ast::With,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.common_tables.len();
        let bound = self.declare(with).and_then(|()| bind(self));
        self.common_tables.truncate(outer);
        bound
    }

    fn declare(&mut self, ast::With { recursive, cte_tables, .. }: &ast::With) -> Result<()> {
        super::check_width(cte_tables.len())?;
        let first = self.common_tables.len();
        let later = |table: &ast::Cte| CommonTable { name: table.alias.name.value.clone(), state: State::Later };
        self.common_tables.extend(cte_tables.iter().filter(|_| *recursive).map(later));
        for (position, table) in cte_tables.iter().enumerate() {
            let name = &table.alias.name;
            if cte_tables[..position].iter().any(|earlier| earlier.alias.name.value == name.value) {
                let message = format!("WITH query name \"{}\" specified more than once", self.ident(name)?);
                return Err(self.error(SqlState::DUPLICATE_ALIAS, message, start(name.span)));
            }
            let (first_column, relations) = (self.progress.last_column + 1, self.progress.relations);
            let mut selection =
                if *recursive { self.recursive(table, first + position)? } else { self.query(&table.query, &[])? };
            self.name_columns(&mut selection.fields, &table.alias)?;
            // Its relations count at each use.
            let relations = std::mem::replace(&mut self.progress.relations, relations) - relations;
            let columns = first_column..self.progress.last_column + 1;
            self.common_tables.extend((!recursive).then(|| later(table)));
            self.common_tables[first + position].state =
                State::Defined(Box::new(Defined { selection, columns, relations, used: false }));
        }
        Ok(())
    }

    fn name_columns(&self, fields: &mut [Field], alias: &ast::TableAlias) -> Result<()> {
        let renamed = self.rename("WITH query", fields.iter_mut(), alias);
        renamed.map_err(|error| self.source.place(error, start(alias.name.span)))
    }

    pub(in crate::bind) fn find_common_table(&self, name: Name<'_>) -> Option<usize> {
        self.common_tables.iter().rposition(|table| name.schema.is_none() && table.name == name.name)
    }

    /// The common table that a name refers to, if it refers to one.
    pub(super) fn common_table(&mut self, name: Name<'_>) -> Result<Option<Input>> {
        let Some(found) = self.find_common_table(name) else { return Ok(None) };
        let fault = match &mut self.common_tables[found].state {
            State::Later => return Err(self.unsupported("a reference to a later query of WITH RECURSIVE", name.at)),
            State::Barred(reason) => reason,
            State::Working { used: true, .. } => "must not appear more than once",
            State::Working { frames, .. } if self.enclosing[*frames + 1..].iter().any(|frame| frame.in_subquery) => {
                "must not appear within a subquery"
            }
            State::Working { columns, used, .. } => {
                *used = true;
                let (outputs, fields) =
                    columns.iter().map(|(id, field)| (Expr::column(field.ty, *id), field.clone())).unzip();
                let row = Selection::new(unsorted(Relation::unit(), outputs), fields);
                return Ok(Some(self.derived(row, name.name.into())));
            }
            State::Defined(defined) => {
                let (Selection { mut query, fields, rowtime }, columns) =
                    (defined.selection.clone(), defined.columns.clone());
                query.outputs.extend(rowtime);
                let again = std::mem::replace(&mut defined.used, true);
                self.progress.relations += defined.relations;
                self.count_copy(&query, again.then_some("a WITH query that is used more than once"))?;
                let shift = self.progress.last_column + 1 - columns.start;
                self.progress.last_column += columns.len();
                // An aggregate of an outer query gets its column here too.
                let outer = query.free_columns();
                query.renumber(&|column| {
                    if columns.contains(&column) && !outer.contains(&column) { column + shift } else { column }
                });
                let rowtime = query.outputs.split_off(fields.len()).pop();
                return Ok(Some(self.derived(Selection { query, fields, rowtime }, name.name.into())));
            }
        };
        Err(self.source.place(misplaced(name.name, fault), name.at))
    }

    /// A query of `WITH RECURSIVE`, which need not in fact use itself.
    fn recursive(&mut self, table: &ast::Cte, index: usize) -> Result<Selection> {
        let outer = self.common_tables.len();
        self.common_tables[index].state = State::Barred("must appear only in the recursive term of a UNION");
        let (body, tail) = self.unwrap_query(&table.query)?;
        let SetExpr::SetOperation { left, op: op @ SetOperator::Union, set_quantifier, right } = body else {
            return self.query(&table.query, &[]);
        };
        tail.with.iter().try_for_each(|with| self.declare(with))?;
        self.common_tables[index].state = State::Barred("must not appear within its non-recursive term");
        let base = self.branch(left)?;
        let mut fields = base.selection.fields.clone();
        self.name_columns(&mut fields, &table.alias)?;
        let columns: Vec<_> = fields.iter().map(|field| (self.new_column(), field.clone())).collect();
        let frames = self.enclosing.len();
        self.common_tables[index].state = State::Working { columns: columns.clone(), frames, used: false };
        let step = self.branch(right)?;

        let recurs = matches!(self.common_tables[index].state, State::Working { used: true, .. });
        let branches = Branches { distinct: !keeps_all(set_quantifier)?, ..self.pair(op, base, step)? };
        let selection = if !recurs {
            let united = self.unite(branches)?;
            self.finish_combined(united, &tail)
        } else if tail.has_clauses() {
            Err(Error::unsupported("ORDER BY, LIMIT, OFFSET or FOR UPDATE in a recursive query"))
        } else {
            recursion(&table.alias.name.value, columns, branches)
        };
        self.common_tables.truncate(outer);
        selection
    }
}

fn recursion(name: &str, columns: Vec<(ColumnId, Field)>, branches: Branches) -> Result<Selection> {
    for (number, ((_, first), overall)) in (1..).zip(columns.iter().zip(&branches.fields)) {
        if (first.ty, first.modifier) != (overall.ty, overall.modifier) {
            let [first, overall] = [first, overall].map(|field| field.modifier.describe(field.ty));
            let message = format!(
                "recursive query \"{name}\" column {number} has type {first} in non-recursive term but type {overall} overall"
            );
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message)
                .with_hint("Cast the output of the non-recursive term to the correct type."));
        }
    }
    branches.fields.iter().filter(|_| branches.distinct).try_for_each(|field| field.ty.check_equality())?;
    let (columns, fields): (Vec<_>, _) = columns.into_iter().map(|(id, field)| ((id, field.ty), field)).unzip();
    let terms: Vec<_> = branches.arms.into_iter().map(|arm| arm.query).collect();
    let [base, step]: [Query; 2] = terms.try_into().expect("a recursion has two terms");
    check_row_by_row(
        name,
        &step.relation,
        &columns.iter().map(|column| column.0).collect::<Vec<_>>(),
        branches.distinct,
    )?;
    let shown = columns.iter().map(|&(id, ty)| Expr::column(ty, id)).collect();
    let (branches, outputs, distinct) =
        (Box::new([base.relation, step.relation]), [base.outputs, step.outputs], branches.distinct);
    Ok(Selection::new(unsorted(Relation::Recursive { columns, branches, outputs, distinct }, shown), fields))
}

/// Checks that a recursive term gives for several rows just what it gives for each. `distinct` says whether the result's
/// duplicates are dropped in any case.
fn check_row_by_row(name: &str, term: &Relation, columns: &[ColumnId], distinct: bool) -> Result<()> {
    let recurs = |input: &&Relation| input.free_columns().iter().any(|column| columns.contains(column));
    let mut inputs = term.inputs().iter().filter(recurs);
    let Some(input) = inputs.next() else { return Ok(()) };
    let construct = match term {
        Relation::Optional(_) | Relation::Union { key: Some(_), .. } => {
            return Err(misplaced(name, "must not appear within an outer join"));
        }
        _ if inputs.next().is_some() => "more than one use",
        Relation::Aggregate { aggregates, group, .. } if !aggregates.is_empty() || group.is_empty() => {
            let message = "aggregate functions are not allowed in a recursive query's recursive term";
            return Err(Error::new(SqlState::INVALID_RECURSION, message));
        }
        Relation::Aggregate { .. } if !distinct => "DISTINCT or GROUP BY",
        Relation::Product(_) | Relation::Filter { .. } | Relation::Compute { .. } | Relation::Aggregate { .. } => {
            return check_row_by_row(name, input, columns, distinct);
        }
        Relation::Top { .. } => "LIMIT, OFFSET or DISTINCT ON",
        Relation::Window { .. } => "a window function",
        _ => "a subquery or a set operation",
    };
    Err(Error::unsupported(format!("{construct} over the recursive reference to \"{name}\"")))
}

fn misplaced(name: &str, fault: &str) -> Error {
    Error::new(SqlState::INVALID_RECURSION, format!("recursive reference to query \"{name}\" {fault}"))
}
