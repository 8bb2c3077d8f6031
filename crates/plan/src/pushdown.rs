//! Which filters may move inside a relation that is not part of their block.

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Layout};

use crate::block::{comparisons, is_risky};
use crate::flow::{Columns, columns_of};
use crate::{ColumnId, Relation, WindowCall};

/// Whether `relation` can apply `conjunct` to its input instead of its output. The conjunct may use the columns
/// `outside` too, of which `constants` are a binding's.
pub(crate) fn accepts(relation: &Relation, conjunct: &Expr, outside: &Columns, constants: &Columns) -> bool {
    let inner = &columns_of([conjunct]) - outside;
    let defined = |columns: &[(ColumnId, Expr)]| {
        inner.iter().all(|id| columns.iter().any(|(column, expr)| column == id && !expr.is_volatile()))
    };
    let partitions = |exprs: Vec<&Expr>| inner.iter().all(|&id| exprs.iter().any(|expr| expr.as_column() == Some(id)));
    let fits = match relation {
        Relation::Union { columns, outputs, .. } => {
            inner.iter().all(|id| columns.iter().any(|column| column.0 == *id))
                && !outputs.iter().flatten().any(Expr::is_volatile)
        }
        Relation::Barrier(_) => inner.is_subset(&relation.columns()),
        _ if !treats_equals_alike(conjunct, outside) => false,
        Relation::Aggregate { group, .. } => defined(group),
        Relation::Top { partition, .. } => defined(partition) || partitions(partition.iter().map(|p| &p.1).collect()),
        Relation::Window { partition, .. } => partitions(partition.iter().collect()),
        _ => false,
    };
    fits && !inner.is_empty() && !is_risky(conjunct, constants)
}

/// Whether it gives one answer for all of a group's rows, though they may spell its value as 1.0 and as 1.00.
fn treats_equals_alike(conjunct: &Expr, outside: &Columns) -> bool {
    !conjunct.any(&mut |part| {
        let spelled = |arg: &Expr| {
            arg.as_column().is_some_and(|column| !outside.contains(&column))
                && !matches!(arg.ty.layout(), Layout::Bool | Layout::Int | Layout::Text)
        };
        !matches!(part.op, Op::Compare(_) | Op::Any(_) | Op::IsNull) && part.args.iter().any(spelled)
    })
}

/// Conjuncts on a relation's output, for its input, where `definitions` say how one comes from the other.
pub(crate) fn translate(conjuncts: &[Expr], definitions: &[(ColumnId, Expr)]) -> Vec<Expr> {
    let translate = |conjunct: &Expr| {
        let mut inside = conjunct.clone();
        inside.rewrite(&mut |part| {
            if let Some((_, definition)) = definitions.iter().find(|(column, _)| part.as_column() == Some(*column)) {
                // A column may be read as a type that holds its values unchanged, as `text` does a `varchar`'s.
                let definition = definition.clone();
                *part =
                    if definition.ty == part.ty { definition } else { Expr::new(part.ty, Op::Cast, vec![definition]) };
            }
        });
        inside
    };
    conjuncts.iter().map(translate).collect()
}

/// For a conjunct such as `place <= 3`, the ranking call that it bounds and the bound. Rows past it need no rank.
pub(crate) fn cutoff<'a>(
    calls: &[(ColumnId, WindowCall)],
    conjunct: &'a Expr,
    outside: &Columns,
) -> Option<(usize, &'a Expr)> {
    comparisons(conjunct).find_map(|(rank, comparison, bound)| {
        let call = calls.iter().position(|(column, _)| rank.as_column() == Some(*column))?;
        let bounds = matches!(comparison, Comparison::Eq | Comparison::Le | Comparison::Lt);
        let fixed = columns_of([bound]).is_subset(outside) && bound.ty.layout() == Layout::Int;
        (bounds && fixed && calls.iter().all(|(_, call)| call.is_ranking())).then_some((call, bound))
    })
}
