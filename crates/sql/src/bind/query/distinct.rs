//! `DISTINCT` and `DISTINCT ON`.

use std::mem::replace;

use sqlparser::ast;
use tidewatch_plan::{Relation, SortKey};
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use super::select::{Items, check_width};
use crate::bind::Binder;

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
        Ok(Relation::Aggregate { input: Box::new(input), group, aggregates: Vec::new() })
    }

    /// The position of the item that each sort key of a `SELECT DISTINCT` is.
    pub(super) fn shown_keys(&mut self, order: &[SortKey], items: &Items<'_>) -> Result<Vec<usize>> {
        let shown = |key: &SortKey| {
            let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
            let mut items = items.named.iter();
            // An exact copy needs no literal pinned.
            (items.clone().position(|item| item.expr == key.expr))
                .or_else(|| items.position(|item| self.progress.lifter.unify(&item.expr, &key.expr)))
                .ok_or_else(|| Error::new(SqlState::INVALID_COLUMN_REFERENCE, message))
        };
        order.iter().map(shown).collect()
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
        if leading < order.len() && !keys.iter().all(|key| order[..leading].iter().any(|it| same(key, &it.expr))) {
            let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        Ok(keys)
    }

    /// The first row for each value of `keys`.
    pub(super) fn distinct_on(&mut self, input: Relation, keys: Vec<Expr>, order: &[SortKey]) -> Relation {
        let order = order.iter().filter(|sorted| !keys.contains(&sorted.expr)).cloned().collect();
        Relation::Top {
            input: Box::new(input),
            partition: keys.into_iter().map(|key| (self.new_column(), key)).collect(),
            order,
            limit: Expr::constant(Type::Int8, Value::Int(1)),
            offset: Expr::constant(Type::Int8, Value::Null),
        }
    }
}
