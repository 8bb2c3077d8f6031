//! `DISTINCT` and `DISTINCT ON`.

use std::mem::replace;

use sqlparser::ast::{self, Spanned};
use tidewatch_plan::{Aggregate, AggregateFunction, ColumnId, Relation, SortKey};
use tidewatch_types::{Expr, Modifier, Result, SqlState, Type};

use super::select::{Items, check_width};
use crate::bind::Binder;
use crate::parse::start;

impl Binder<'_> {
    /// A row for each value of `exprs`, which are rewritten to be its columns.
    pub(super) fn distinct<'e>(
        &mut self,
        input: Relation,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<Relation> {
        let mut group = Vec::new();
        for expr in exprs {
            expr.ty.check_equality()?;
            let known = group.iter().find(|(_, key)| key == expr && !expr.is_volatile()).map(|(id, _)| *id);
            let id = known.unwrap_or_else(|| self.new_column());
            let key = replace(expr, Expr::column(expr.ty, id));
            group.extend(known.is_none().then_some((id, key)));
        }
        if group.is_empty() {
            group.push((self.new_column(), Expr::constant(Type::Bool, true.into())));
        }
        Ok(self.aggregate_by(input, group, Vec::new()))
    }

    /// `char`s are equal without their trailing blanks. Unless they have one length, a group shows the least of them.
    pub(super) fn aggregate_by(
        &mut self,
        input: Relation,
        mut group: Vec<(ColumnId, Expr)>,
        mut aggregates: Vec<(ColumnId, Aggregate)>,
    ) -> Relation {
        for (id, key) in group.iter_mut().filter(|(_, key)| key.ty == Type::Char) {
            let mut columns = self.frame.scope.columns.iter();
            if !columns.any(|column| column.expr == *key && column.field.modifier != Modifier::None) {
                let written = replace(key, self.cast_expr(key.clone(), Type::Text));
                aggregates.push((
                    replace(id, self.new_column()),
                    Aggregate::plain(AggregateFunction::Min, written, Type::Char),
                ));
            }
        }
        Relation::Aggregate { input: Box::new(input), group, aggregates }
    }

    /// The position of the item that each sort key of a `SELECT DISTINCT` is.
    pub(super) fn shown_keys(
        &mut self,
        order: &[SortKey],
        written: &[ast::OrderByExpr],
        items: &Items<'_>,
    ) -> Result<Vec<usize>> {
        let shown = |(key, written): (&SortKey, &ast::OrderByExpr)| {
            let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
            let mut items = items.named.iter();
            // An exact copy needs no literal pinned.
            (items.clone().position(|item| item.expr == key.expr))
                .or_else(|| items.position(|item| self.progress.lifter.unify(&item.expr, &key.expr)))
                .ok_or_else(|| self.error(SqlState::INVALID_COLUMN_REFERENCE, message, start(written.span())))
        };
        order.iter().zip(written).map(shown).collect()
    }

    /// The expressions of `DISTINCT ON`, which must be the first that `order` sorts by.
    pub(super) fn distinct_keys(
        &mut self,
        on: &[ast::Expr],
        order: &[SortKey],
        items: &Items<'_>,
    ) -> Result<Vec<Expr>> {
        check_width(on.len())?;
        let keys = on.iter().map(|key| self.sort_key(key, items, "DISTINCT ON")).collect::<Result<Vec<_>>>()?;
        keys.iter().try_for_each(|key| key.ty.check_equality())?;
        let lifter = &mut self.progress.lifter;
        let mut same = |a: &Expr, b: &Expr| a == b || lifter.unify(a, b);
        let leading = order.iter().take_while(|sorted| keys.iter().any(|key| same(key, &sorted.expr))).count();
        let unsorted = keys.iter().position(|key| !order[..leading].iter().any(|it| same(key, &it.expr)));
        if let Some(key) = unsorted.filter(|_| leading < order.len()) {
            let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, start(on[key].span())));
        }
        Ok(keys)
    }

    /// The first row for each value of `keys`.
    pub(super) fn distinct_on(&mut self, input: Relation, keys: Vec<Expr>, order: &[SortKey]) -> Relation {
        let order = order.iter().filter(|sorted| !keys.contains(&sorted.expr)).cloned().collect();
        input.top(keys.into_iter().map(|key| (self.new_column(), key)).collect(), order, Some(1))
    }
}
