//! Calls of window functions. Each is bound as a column, which its window adds to the rows once they are grouped.

mod call;
mod frame;

use sqlparser::ast::{self, NamedWindowDefinition, NamedWindowExpr, WindowType};
use tidewatch_plan::{ColumnId, Frame, Relation, SortKey, WindowCall, WindowFunction};
use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Result, SqlState, Type};

use self::frame::{fault, needs_order};
use super::Binder;
use super::aggregate::{same_directions, same_form};
use super::query::check_width;
use super::scope::Clause;
use crate::parse::{base_and_exclusion, start};

/// One query's windows.
#[derive(Default)]
pub struct Windows {
    named: Vec<(String, Definition)>,
    /// The calls so far, by the way in which they part and sort the rows.
    sortings: Vec<(Sorting, Vec<(ColumnId, WindowCall)>)>,
    /// Why a call is not allowed here, if it is within another or within a window's definition.
    barred: Option<&'static str>,
}

#[derive(Clone, Default)]
struct Sorting {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    /// Whether the order is ROWTIME only because none is written, and the calls could do without it.
    is_implied: bool,
}

#[derive(Clone, Default)]
struct Definition {
    sorting: Sorting,
    frame: Option<Frame>,
}

impl Sorting {
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.partition.iter().chain(self.order.iter().map(|key| &key.expr))
    }
}

impl Windows {
    pub fn is_empty(&self) -> bool {
        self.sortings.is_empty()
    }

    pub fn is_barred(&self) -> bool {
        self.barred.is_some()
    }

    /// Whether a column is that of a call.
    pub fn has(&self, column: ColumnId) -> bool {
        self.calls().any(|(id, _)| *id == column)
    }

    fn calls(&self) -> impl Iterator<Item = &(ColumnId, WindowCall)> {
        self.sortings.iter().flat_map(|(_, calls)| calls)
    }

    /// All that the calls and their windows compute from the rows.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.sortings.iter_mut().flat_map(|(Sorting { partition, order, .. }, calls)| {
            let called = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
            partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)).chain(called)
        })
    }

    /// For rows that turn out to have no ROWTIME, or an order of their own.
    pub fn drop_implied_order(&mut self) {
        self.sortings
            .iter_mut()
            .filter(|(sorting, _)| sorting.is_implied)
            .for_each(|(sorting, _)| sorting.order.clear());
    }

    /// Adds each call's column to `input`.
    pub fn apply(mut self, input: Relation) -> Relation {
        // Rankings come last, where a filter on one can spare it the rows that do not pass.
        self.sortings.sort_by_key(|(_, calls)| calls.iter().all(|(_, call)| call.is_ranking()));
        self.sortings.into_iter().fold(input, |input, (Sorting { partition, order, .. }, calls)| Relation::Window {
            input: Box::new(input),
            partition,
            order,
            calls,
        })
    }
}

impl Binder<'_> {
    /// Binds a `WINDOW` clause.
    pub(super) fn declare_windows(&mut self, written: &[NamedWindowDefinition]) -> Result<()> {
        check_width(written.len())?;
        for NamedWindowDefinition(name, window) in written {
            let NamedWindowExpr::WindowSpec(window) = window else {
                return Err(Error::unsupported("a window's alias"));
            };
            if self.named_window(self.ident(name)?).is_ok() {
                let repeated = fault(format!("window \"{}\" is already defined", name.value));
                return Err(self.source.place(repeated, start(name.span)));
            }
            let definition = self.define_window(window)?;
            self.frame.windows.named.push((name.value.clone(), definition));
        }
        Ok(())
    }

    fn named_window(&mut self, name: &str) -> Result<Definition> {
        let found = self.frame.windows.named.iter().find(|(known, _)| known == name).map(|(_, found)| found.clone());
        let found =
            found.ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, format!("window \"{name}\" does not exist")))?;
        found.sorting.exprs().try_for_each(|expr| self.copy(expr).map(drop))?;
        Ok(found)
    }

    fn define_window(&mut self, written: &ast::WindowSpec) -> Result<Definition> {
        let (base, exclusion) = base_and_exclusion(written);
        let Definition { mut sorting, frame } =
            base.map_or(Ok(Definition::default()), |base| self.named_window(base))?;
        match base {
            Some(base) if !written.partition_by.is_empty() => {
                return Err(fault(format!("cannot override PARTITION BY clause of window \"{base}\"")));
            }
            Some(base) if !written.order_by.is_empty() && !sorting.order.is_empty() => {
                return Err(fault(format!("cannot override ORDER BY clause of window \"{base}\"")));
            }
            Some(base) if frame.is_some() => {
                return Err(fault(format!("cannot copy window \"{base}\" because it has a frame clause")));
            }
            _ => check_width(written.partition_by.len())?,
        }
        self.barring_windows("window functions are not allowed in window definitions", |binder| {
            binder.in_clause(Clause::WindowArgument, |binder| {
                sorting.order.extend(binder.inner_sort_keys(&written.order_by)?);
                for key in &written.partition_by {
                    sorting.partition.push(binder.comparable(key, Type::check_equality)?);
                }
                if let Some(frame) = &written.window_frame {
                    binder.order_by_rowtime(&mut sorting, needs_order(frame));
                }
                let frame = written
                    .window_frame
                    .as_ref()
                    .map(|frame| binder.window_frame(frame, exclusion, &mut sorting.order));
                Ok(Definition { sorting, frame: frame.transpose()? })
            })
        })
    }

    /// Orders a stream's rows by time, unless they have an order. If that is `needed`, there must be a ROWTIME.
    fn order_by_rowtime(&mut self, sorting: &mut Sorting, needed: bool) {
        if let Some(time) = self.frame.scope.rowtimes().next().filter(|_| sorting.order.is_empty()) {
            sorting.order.push(SortKey { expr: time.clone(), direction: Direction::default() });
            (sorting.is_implied, self.frame.mentions_rowtime) = (!needed, true);
        }
    }

    /// Binds something in which a call is an error, with this message.
    pub(super) fn barring_windows<T>(
        &mut self,
        message: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.frame.windows.barred.replace(message);
        let bound = bind(self);
        self.frame.windows.barred = outer;
        bound
    }

    fn check_window_allowed(&self) -> Result<()> {
        match (self.frame.clause, self.frame.windows.barred) {
            (Clause::AggregateArgument, _) => Err(Error::new(
                SqlState::GROUPING_ERROR,
                "aggregate function calls cannot contain window function calls",
            )),
            (_, Some(message)) => Err(fault(message)),
            (Clause::Other(clause), _) => Err(fault(format!("window functions are not allowed in {clause}"))),
            _ => Ok(()),
        }
    }

    /// The column for a call over a window, which is that of an equal one if there is any.
    fn window_column(&mut self, mut call: WindowCall, over: &WindowType) -> Result<Expr> {
        self.check_window_allowed()?;
        let Definition { mut sorting, frame } = match over {
            WindowType::WindowSpec(written) => self.define_window(written)?,
            WindowType::NamedWindow(name) => {
                self.named_window(self.ident(name)?).map_err(|error| self.source.place(error, start(name.span)))?
            }
        };
        if !matches!(call.function, WindowFunction::Aggregate(_)) {
            self.order_by_rowtime(&mut sorting, false);
        }
        call.frame = frame.unwrap_or_default();
        check_width(self.frame.windows.calls().count() + 1)?;

        let (id, ty) = (self.new_column(), call.ty);
        let (sortings, lifter) = (&mut self.frame.windows.sortings, &mut self.progress.lifter);
        let found = sortings.iter_mut().find(|(known, _)| {
            known.partition.len() == sorting.partition.len()
                && known.is_implied == sorting.is_implied
                && same_directions(&known.order, &sorting.order)
                && lifter.unify_all(known.exprs().zip(sorting.exprs()))
        });
        let Some((_, calls)) = found else {
            sortings.push((sorting, vec![(id, call)]));
            return self.count_relation().map(|()| Expr::column(ty, id));
        };
        let mut alike = calls.iter().filter(|(_, known)| same_call_form(known, &call));
        if let Some((known, _)) = alike.find(|(_, known)| lifter.unify_all(known.exprs().into_iter().zip(call.exprs())))
        {
            return Ok(Expr::column(ty, *known));
        }
        calls.push((id, call));
        Ok(Expr::column(ty, id))
    }
}

/// Whether two calls differ at most in their expressions.
fn same_call_form(a: &WindowCall, b: &WindowCall) -> bool {
    let form = |frame: &Frame| {
        (frame.units, frame.exclusion, std::mem::discriminant(&frame.start), std::mem::discriminant(&frame.end))
    };
    form(&a.frame) == form(&b.frame)
        && match (&a.function, &b.function) {
            (WindowFunction::Aggregate(a), WindowFunction::Aggregate(b)) => same_form(a, b),
            (a, b) => a == b,
        }
}
