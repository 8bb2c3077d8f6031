//! `GROUPING SETS`, `ROLLUP`, `CUBE` and `GROUPING()`.
//!
//! The input is read once. Each of its rows is repeated for each set, with NULL for the keys that the set lacks, and the
//! set's number is one more key.

use sqlparser::ast::{self, FunctionArguments};
use tidewatch_plan::{Aggregate, ColumnId, Relation};

use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use super::group::Grouping;
use super::join::product;
use super::select::Items;
use crate::bind::Binder;
use crate::bind::expr::{Operand, only_if, plain_arguments, without_parentheses};
use crate::bind::scope::Clause;

const MAX_SETS: usize = 4096;
const MAX_CUBE: usize = 12;

/// A grouping set: the positions of its keys.
pub type Set = Vec<usize>;

/// A call of `GROUPING()`, which is bound as a column.
pub struct GroupingCall {
    pub column: ColumnId,
    args: Vec<Expr>,
    /// Where its arguments are written.
    at: usize,
}

impl Binder<'_> {
    /// The sets that a list of `GROUP BY` stands for: each choice of one from each of its elements.
    pub(super) fn grouping_sets(
        &mut self,
        list: &[ast::Expr],
        items: &Items<'_>,
        keys: &mut Vec<Expr>,
    ) -> Result<Vec<Set>> {
        let mut sets = vec![Set::new()];
        for element in list {
            let choices = self.element(element, items, keys)?;
            check_count(sets.len() * choices.len())?;
            sets = sets.iter().flat_map(|set| choices.iter().map(move |choice| merge([set, choice]))).collect();
        }
        Ok(sets)
    }

    fn element(&mut self, element: &ast::Expr, items: &Items<'_>, keys: &mut Vec<Expr>) -> Result<Vec<Set>> {
        if let ast::Expr::GroupingSets(lists) = element {
            let mut sets = Vec::new();
            for element in lists.iter().flatten() {
                sets.extend(self.nested(1, |binder| binder.element(element, items, keys))?);
                check_count(sets.len())?;
            }
            return Ok(sets);
        }
        let Some((is_cube, parts)) = rollup_or_cube(element)? else {
            return Ok(vec![self.key_list(element, items, keys)?]);
        };
        let parts = parts.into_iter().map(|part| self.key_list(part, items, keys)).collect::<Result<Vec<_>>>()?;
        if !is_cube {
            check_count(parts.len())?;
            return Ok((0..=parts.len()).rev().map(|length| merge(&parts[..length])).collect());
        }
        if parts.len() > MAX_CUBE {
            return Err(Error::new(SqlState::TOO_MANY_COLUMNS, format!("CUBE is limited to {MAX_CUBE} elements")));
        }
        let subset = |omitted: usize| merge((0..parts.len()).filter(|at| omitted >> at & 1 == 0).map(|at| &parts[at]));
        Ok((0..1 << parts.len()).map(subset).collect())
    }

    /// One key, or several in parentheses.
    fn key_list(&mut self, written: &ast::Expr, items: &Items<'_>, keys: &mut Vec<Expr>) -> Result<Set> {
        let ast::Expr::Tuple(list) = without_parentheses(written) else {
            return Ok(vec![self.group_key(written, items, keys)?]);
        };
        let parts = list.iter().map(|part| self.nested(1, |binder| binder.key_list(part, items, keys)));
        Ok(merge(&parts.collect::<Result<Vec<_>>>()?))
    }

    pub(in crate::bind) fn grouping_call(&mut self, written: &[&ast::Expr], at: usize) -> Result<Operand> {
        if !(1..32).contains(&written.len()) {
            return Err(self.error(SqlState::TOO_MANY_ARGUMENTS, "GROUPING must have fewer than 32 arguments", at));
        }
        let fault = match self.frame.clause {
            Clause::AggregateArgument => Some("aggregate function calls cannot be nested".into()),
            Clause::Other(clause) => Some(format!("grouping operations are not allowed in {clause}")),
            _ => None,
        };
        fault.map_or(Ok(()), |fault| Err(self.error(SqlState::GROUPING_ERROR, fault, at)))?;
        let args = self.in_clause(Clause::AggregateArgument, |binder| binder.exprs(written.iter().copied()))?;
        let first = args[0].at;
        let args = args.into_iter().map(|arg| self.settle(arg)).collect::<Result<Vec<_>>>()?;
        let used = args.iter().flat_map(|arg| self.frame.sources(arg)).collect();
        if !self.frame.scope.has_any(&used) && self.enclosing.iter().any(|frame| frame.scope.has_any(&used)) {
            return Err(self.unsupported("GROUPING of an outer query", at));
        }
        let lifter = &mut self.progress.lifter;
        let mut is_alike =
            |call: &&GroupingCall| call.args.len() == args.len() && lifter.unify_all(call.args.iter().zip(&args));
        let column = self.frame.groupings.iter().find(&mut is_alike).map(|call| call.column).unwrap_or_else(|| {
            let column = self.new_column();
            self.frame.groupings.push(GroupingCall { column, args, at: first });
            column
        });
        Ok(Operand::new(Expr::column(Type::Int4, column), at))
    }

    /// Each call of `GROUPING()`, with its value for each set.
    pub(super) fn grouping_values(&mut self, grouping: &Grouping) -> Result<Vec<(ColumnId, Vec<i64>)>> {
        let mut calls = Vec::new();
        for GroupingCall { column, args, at } in std::mem::take(&mut self.frame.groupings) {
            let mut values = vec![0; grouping.sets.len()];
            for arg in &args {
                let key =
                    grouping.keys.iter().position(|key| self.progress.lifter.unify(key, arg)).ok_or_else(|| {
                        let message =
                            "arguments to GROUPING must be grouping expressions of the associated query level";
                        self.error(SqlState::GROUPING_ERROR, message, at)
                    })?;
                for (value, set) in values.iter_mut().zip(&grouping.sets) {
                    *value = *value << 1 | i64::from(!set.contains(&key));
                }
            }
            calls.push((column, values));
        }
        Ok(calls)
    }

    /// Aggregates `input` by several sets of the keys in `group`. Each of `calls` is a column with a value for each set.
    pub(super) fn aggregate_by_sets(
        &mut self,
        input: Relation,
        mut group: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
        sets: &[Set],
        mut calls: Vec<(ColumnId, Vec<i64>)>,
    ) -> Result<Relation> {
        calls.insert(0, (self.new_column(), (0..sets.len() as i64).collect()));
        let (empty, full): (Vec<_>, Vec<_>) = (0..sets.len()).partition(|&set| sets[set].is_empty());
        let listed = |chosen: &[usize]| -> (Vec<_>, Vec<Vec<_>>) {
            let row = |&set: &usize| calls.iter().map(|(_, all)| Expr::constant(Type::Int4, all[set].into())).collect();
            (calls.iter().map(|(id, _)| (*id, Type::Int4)).collect(), chosen.iter().map(row).collect())
        };
        // An empty set has its row even if there is no input, as only an aggregate with no keys does.
        let totals = match empty.is_empty() {
            true => None,
            false => {
                let total = Relation::Aggregate {
                    input: Box::new(input.clone()),
                    group: Vec::new(),
                    aggregates: aggregates.clone(),
                };
                let (columns, rows) = listed(&empty);
                Some(product(vec![self.copy_relation(&total, "GROUPING SETS")?, Relation::Values { columns, rows }]))
            }
        };

        let (mut columns, mut rows) = listed(&full);
        let keys = group.len();
        for (id, ty) in &mut columns {
            let listed = self.new_column();
            group.push((std::mem::replace(id, listed), Expr::column(*ty, listed)));
        }
        for (position, (_, key)) in group[..keys].iter_mut().enumerate() {
            if full.iter().any(|&set| !sets[set].contains(&position)) {
                let present = self.new_column();
                columns.push((present, Type::Bool));
                for (row, &set) in rows.iter_mut().zip(&full) {
                    row.push(Expr::constant(Type::Bool, sets[set].contains(&position).into()));
                }
                *key = only_if(Expr::column(Type::Bool, present), key.clone());
            }
        }
        self.count_terms(rows.len() * columns.len())?;
        let input = product(vec![input, Relation::Values { columns, rows }]);
        let key = group[..=keys].iter().map(|(id, _)| *id).collect();
        let called = aggregates.iter().map(|(id, call)| (*id, call.ty));
        let columns: Vec<_> = group.iter().map(|(id, key)| (*id, key.ty)).chain(called).collect();
        let grouped = self.aggregate_by(input, group, aggregates);
        let Some(totals) = totals else { return Ok(grouped) };

        let shown: Vec<_> = columns.iter().map(|&(id, ty)| Expr::column(ty, id)).collect();
        let padded = shown[..keys].iter().map(|key| Expr::constant(key.ty, Value::Null)).chain(shown[keys..].to_vec());
        let outputs = vec![shown.clone(), padded.collect()];
        Ok(Relation::Union { columns, branches: vec![grouped, totals], outputs, key: Some(key) })
    }
}

/// Whether an element of `GROUP BY` may stand for several sets.
pub fn has_sets(element: &ast::Expr) -> bool {
    matches!(element, ast::Expr::GroupingSets(_)) || matches!(rollup_or_cube(element), Ok(Some(_)))
}

/// If it is `ROLLUP (…)` or `CUBE (…)`, whether it is the second, and its parts.
fn rollup_or_cube(element: &ast::Expr) -> Result<Option<(bool, Vec<&ast::Expr>)>> {
    let ast::Expr::Function(ast::Function {
        name, args: FunctionArguments::List(list), over: None, filter: None, ..
    }) = element
    else {
        return Ok(None);
    };
    match name.to_string().as_str() {
        name @ ("rollup" | "cube") if list.clauses.is_empty() && list.duplicate_treatment.is_none() => {
            Ok(Some((name == "cube", plain_arguments(&list.args)?)))
        }
        _ => Ok(None),
    }
}

fn merge<'s>(sets: impl IntoIterator<Item = &'s Set>) -> Set {
    let mut merged: Set = sets.into_iter().flatten().copied().collect();
    merged.sort_unstable();
    merged.dedup();
    merged
}

fn check_count(sets: usize) -> Result<()> {
    if sets > MAX_SETS {
        let message = format!("too many grouping sets present (maximum {MAX_SETS})");
        return Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, message));
    }
    Ok(())
}
