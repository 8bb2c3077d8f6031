//! Policies on `CHANGES(relation)`. The changes are made once for all readers, so each policy within the relation is
//! applied to them afterwards. That is right only if a row of the relation stands for one row that the policy is on.

use std::collections::BTreeSet;

use tidewatch_plan::{ColumnId, Relation};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Result, SqlState, TableId, Type, Value};

use crate::bind::Binder;
use crate::bind::expr::connect;
use crate::bind::query::Input;
use crate::bind::scope::Range;
use crate::catalog::{Definition, Privileges, Restriction};

/// The policies of a relation that was read for its changes, over its columns there.
pub(super) struct Deferred {
    pub relation: TableId,
    pub range: Range,
    pub restrictions: Vec<(Privileges, Restriction)>,
}

impl Binder<'_> {
    /// Leaves of a relation's `changes` those that may be seen. `read` is the relation as it has just been read. The
    /// changes' columns are the two markers and then the relation's own, and `differing` names those that an update changed.
    pub(in crate::bind) fn visible_changes(
        &mut self,
        definition: &Definition,
        read: &Input,
        mut changes: Input,
        differing: Expr,
    ) -> Result<Input> {
        let deferred = std::mem::take(&mut self.progress.rights.deferred);
        if deferred.is_empty() {
            return Ok(changes);
        }
        if self.progress.purpose.is_shared() {
            return Err(super::sources::unshareable(definition));
        }
        let own = changes.range.columns[2..].to_vec();
        for Deferred { relation, mut range, restrictions } in deferred {
            let source = self.environment.catalog.get(relation).expect("it was just read");
            let ids = Vec::from_iter(range.columns.iter().filter_map(|column| column.expr.as_column()));
            for column in &mut range.columns {
                let shown = read.range.columns.iter().position(|it| it.expr == column.expr);
                column.expr = shown.map_or(column.expr.clone(), |at| own[at].expr.clone());
            }
            changes.relation = self.confine(changes.relation, source, &range, &restrictions)?;
            let stands_for_one = relation == definition.id || ids.iter().all(|&id| passes_through(&read.relation, id));
            if !stands_for_one || !changes.relation.free_columns().is_empty() {
                return Err(out_of_reach(definition, source));
            }
        }
        let mut tested = BTreeSet::new();
        changes.relation.walk(&mut |part| {
            part.exprs().iter().for_each(|expr| expr.for_each_column(&mut |id| _ = tested.insert(id)));
        });
        let is_tested = |at: &usize| own[*at].expr.as_column().is_some_and(|id| tested.contains(&id));
        let names = (0..own.len()).filter(is_tested).map(|at| &definition.columns[at].field.name);
        let moves =
            names.map(|name| Expr::new(Type::Bool, Op::Any(Comparison::Eq), vec![text(name), differing.clone()]));
        let moves = Vec::from_iter(moves);
        Ok(if moves.is_empty() { changes } else { self.unpaired(changes, connect(Op::Or, moves)) })
    }

    /// An update that `moves` a row may have one half hidden, which the other must not tell of. So it is shown as a
    /// delete and an insert.
    fn unpaired(&mut self, mut changes: Input, moves: Expr) -> Input {
        let [op, changed, ..] = &mut changes.range.columns[..] else { unreachable!("the markers come first") };
        let case = |test, then: Expr, otherwise| Expr::new(then.ty, Op::Case, vec![test, then, otherwise]);
        let half = case(op.expr.clone().compare(Comparison::Eq, text("old")), text("delete"), text("insert"));
        op.expr = case(moves.clone(), half, op.expr.clone());
        changed.expr = case(moves, Expr::constant(changed.expr.ty, Value::Null), changed.expr.clone());
        changes.relation = self.compute(changes.relation, [&mut op.expr, &mut changed.expr].into_iter());
        changes
    }
}

fn text(text: &str) -> Expr {
    Expr::constant(Type::Text, text.into())
}

/// Whether a column comes up from its table through nothing but filters and inner joins.
fn passes_through(relation: &Relation, column: ColumnId) -> bool {
    match relation {
        Relation::Table { columns, .. } => columns.iter().any(|(id, _)| *id == column),
        Relation::Compute { columns, .. } if columns.iter().any(|(id, _)| *id == column) => true,
        Relation::Filter { .. } | Relation::Compute { .. } | Relation::Product(_) => {
            relation.inputs().iter().any(|input| passes_through(input, column))
        }
        _ => false,
    }
}

fn out_of_reach(view: &Definition, source: &Definition) -> Error {
    let message =
        format!("the row security of {} {} cannot bind CHANGES({})", source.kind.noun(), source.name, view.name);
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
        .with_detail("The view must only filter and join those rows, and show the columns that the policies test.")
        .with_hint("Use SUBSCRIBE to follow the view.")
}
