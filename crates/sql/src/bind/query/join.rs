//! Joins, and the columns that `USING` merges.

use std::mem::take;

use sqlparser::ast::{self, JoinConstraint, JoinOperator};
use tidewatch_plan::{ColumnId, Relation, SortKey};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type, Value};

use crate::bind::Binder;
use crate::bind::expr::{connect, is_null};
use crate::bind::scope::{Clause, Named, Range, Scope};

/// Joins, kept flat: the rows of a product that meet some conditions.
#[derive(Default)]
pub struct Joined {
    pub relations: Vec<Relation>,
    pub conditions: Vec<Expr>,
    pub scope: Scope,
    pub order: Vec<SortKey>,
}

impl Joined {
    fn extend(&mut self, other: Self) -> Result<()> {
        self.order = if self.relations.is_empty() { other.order } else { Vec::new() };
        self.relations.extend(other.relations);
        self.conditions.extend(other.conditions);
        self.scope.extend(other.scope)
    }

    pub fn take_rows(&mut self) -> Relation {
        filter(product(take(&mut self.relations)), take(&mut self.conditions))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Inner,
    Left,
    Right,
    Full,
}

pub fn product(relations: Vec<Relation>) -> Relation {
    <[Relation; 1]>::try_from(relations).map_or_else(Relation::Product, |[only]| only)
}

pub fn filter(input: Relation, conditions: Vec<Expr>) -> Relation {
    if conditions.is_empty() { input } else { input.filter(connect(Op::And, conditions)) }
}

impl Binder<'_> {
    /// The items of `FROM`.
    pub(in crate::bind) fn sources(&mut self, items: &[ast::TableWithJoins]) -> Result<Joined> {
        let mut joined = Joined::default();
        for item in items {
            let item = self.joins(item, &[&joined.scope])?;
            joined.extend(item)?;
        }
        Ok(joined)
    }

    /// `before` has what is to their left, which only a lateral item can see.
    pub(super) fn joins(&mut self, written: &ast::TableWithJoins, before: &[&Scope]) -> Result<Joined> {
        let mut joined = self.factor(&written.relation, before)?;
        for ast::Join { relation, global: _, join_operator } in &written.joins {
            let (kind, constraint) = match join_operator {
                JoinOperator::CrossJoin(JoinConstraint::None) => (Kind::Inner, None),
                JoinOperator::Join(on) | JoinOperator::Inner(on) => (Kind::Inner, Some(on)),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Kind::Left, Some(on)),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Kind::Right, Some(on)),
                JoinOperator::FullOuter(on) => (Kind::Full, Some(on)),
                _ => return Err(Error::unsupported("this kind of join")),
            };
            let right = self.factor(relation, &[before, &[&joined.scope]].concat())?;
            joined = self.join(joined, kind, right, constraint)?;
            joined.relations.last().map_or(Ok(()), |last| self.check_height(last))?;
        }
        Ok(joined)
    }

    fn join(&mut self, mut left: Joined, kind: Kind, mut right: Joined, on: Option<&JoinConstraint>) -> Result<Joined> {
        if matches!(kind, Kind::Right | Kind::Full) {
            check_not_lateral(&left.scope, &right.relations)?;
        }
        let (mut merged, mut conditions) = (Vec::new(), Vec::new());
        for name in self.shared_names(on, &left.scope, &right.scope)? {
            let sides = [take_column(&mut left.scope, &name, "left")?, take_column(&mut right.scope, &name, "right")?];
            merged.push(self.merge_columns(&sides, kind)?);
            let equal = self.compare(sides[0].operand(0), Comparison::Eq, sides[1].operand(0));
            conditions.push(equal.map_err(|error| error.with_position(None))?);
        }
        for (side, padded_in) in [(&mut left, Kind::Right), (&mut right, Kind::Left)] {
            if kind == padded_in || kind == Kind::Full {
                self.mark_presence(side);
            }
        }
        let mut scope = take(&mut left.scope);
        scope.extend(take(&mut right.scope))?;

        let (mut joined, frame) = self.in_frame(scope, Clause::Other("JOIN conditions"), |binder| {
            if let Some(JoinConstraint::On(condition)) = on {
                conditions.push(binder.condition(condition, "JOIN/ON")?);
            }
            binder.combine(left, kind, right, conditions)
        })?;
        if merged.iter().any(|column| column.expr.as_column().is_none()) {
            let rows = joined.take_rows();
            joined.relations.push(self.compute(rows, merged.iter_mut().map(|column| &mut column.expr)));
        }
        joined.scope = frame.scope;
        if let Some(JoinConstraint::UsingAlias(_, alias)) = on {
            let ranges = vec![Range::derived(self.ident(alias)?, merged.clone())];
            joined.scope.extend(Scope { ranges, columns: Vec::new() })?;
        }
        joined.scope.columns.splice(0..0, merged);
        Ok(joined)
    }

    fn mark_presence(&mut self, side: &mut Joined) {
        let present = self.new_column();
        side.scope.ranges.iter_mut().for_each(|range| _ = range.present.get_or_insert(present));
        side.relations.push(Relation::unit().compute(vec![(present, Expr::constant(Type::Bool, true.into()))]));
    }

    fn combine(&mut self, mut left: Joined, kind: Kind, mut right: Joined, on: Vec<Expr>) -> Result<Joined> {
        match kind {
            Kind::Inner if self.frame.subqueries.is_empty() => {
                left.extend(right)?;
                left.conditions.extend(on);
            }
            Kind::Inner => {
                left.extend(right)?;
                let rows = self.restrict(left.take_rows(), on)?;
                left.relations.push(rows);
            }
            Kind::Left => left.relations.push(Relation::Optional(Box::new(self.restrict(right.take_rows(), on)?))),
            Kind::Right => return self.combine(right, Kind::Left, left, on),
            Kind::Full => {
                let rows = self.full_join(left.take_rows(), right.take_rows(), on)?;
                left.relations.push(rows);
            }
        }
        Ok(left)
    }

    /// The left join, and the right side's rows that have no partner.
    fn full_join(&mut self, left: Relation, right: Relation, on: Vec<Expr>) -> Result<Relation> {
        let (left_columns, right_columns) = (left.typed_columns(), right.typed_columns());
        let matches = self.restrict(Relation::unit(), on)?;
        let [left_again, right_again, matches_again] =
            [&left, &right, &matches].map(|relation| self.copy_relation(relation, "a FULL JOIN"));

        let joined = product(vec![left, Relation::Optional(Box::new(product(vec![right, matches])))]);
        let (partners, found) = self.any_row(product(vec![left_again?, matches_again?]));
        let unmatched = product(vec![right_again?, partners]).filter(is_null(found));

        let column = |&(id, ty): &(ColumnId, Type)| Expr::column(ty, id);
        let null = |&(_, ty): &(ColumnId, Type)| Expr::constant(ty, Value::Null);
        let mut columns = [&left_columns[..], &right_columns].concat();
        let padded = left_columns.iter().map(null).chain(right_columns.iter().map(column));
        let mut outputs: Vec<Vec<_>> = vec![columns.iter().map(column).collect(), padded.collect()];

        // A row is known by its branch, and by its identity there.
        let key = joined.identity().zip(unmatched.identity()).map(|(first, second)| {
            let branch = [false, true].map(|second| Expr::constant(Type::Bool, second.into()));
            let first = first.iter().map(|part| [column(part), null(part)]);
            let parts = first.chain(second.iter().map(|part| [null(part), column(part)]));
            let add = |values: [Expr; 2]| {
                columns.push((self.new_column(), values[0].ty));
                outputs.iter_mut().zip(values).for_each(|(outputs, value)| outputs.push(value));
                columns[columns.len() - 1].0
            };
            [branch].into_iter().chain(parts).map(add).collect()
        });
        Ok(Relation::Union { columns, branches: vec![joined, unmatched], outputs, key })
    }

    fn shared_names(&self, on: Option<&JoinConstraint>, left: &Scope, right: &Scope) -> Result<Vec<String>> {
        match on {
            None | Some(JoinConstraint::On(_)) => Ok(Vec::new()),
            Some(JoinConstraint::Using(written) | JoinConstraint::UsingAlias(written, _)) => {
                super::check_width(written.len())?;
                let mut names = Vec::new();
                for name in written {
                    let name = self.name(name)?.to_string();
                    if names.contains(&name) {
                        let message = format!("column name \"{name}\" appears more than once in USING clause");
                        return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
                    }
                    names.push(name);
                }
                Ok(names)
            }
            Some(JoinConstraint::Natural) => {
                let names = left.columns.iter().map(|column| column.field.name.clone());
                Ok(names.filter(|name| right.columns.iter().any(|column| column.field.name == *name)).collect())
            }
            Some(JoinConstraint::None) => {
                Err(Error::new(SqlState::SYNTAX_ERROR, "syntax error: JOIN needs ON or USING"))
            }
        }
    }

    /// The one column that `USING` makes of two. In an inner join either will do, so it is one that needs no cast.
    fn merge_columns(&mut self, sides: &[Named; 2], kind: Kind) -> Result<Named> {
        let operands = sides.each_ref().map(|side| side.operand(0));
        let (ty, modifier) = self.common_type("JOIN/USING", &operands).map_err(|error| error.with_position(None))?;
        let [left, right] = operands.map(|side| self.convert(side, ty));
        let expr = match kind {
            Kind::Full => Expr::new(ty, Op::Coalesce, vec![left?, right?]),
            Kind::Inner if sides[0].field.ty != ty && sides[1].field.ty == ty => right?,
            Kind::Inner | Kind::Left => left?,
            Kind::Right => right?,
        };
        Ok(Named { field: Field { name: sides[0].field.name.clone(), ty, modifier }, expr })
    }
}

/// The right side of a right or full join has rows without the left, so it cannot use the left's columns.
fn check_not_lateral(left: &Scope, right: &[Relation]) -> Result<()> {
    let used: Vec<_> = right.iter().flat_map(Relation::free_columns).collect();
    let is_used = |named: &Named| named.expr.as_column().is_some_and(|column| used.contains(&column));
    let name = match left.ranges.iter().find(|range| used.iter().any(|&column| range.name_of(column).is_some())) {
        Some(range) => &range.name,
        None if left.columns.iter().any(is_used) => "unnamed_join",
        None => return Ok(()),
    };
    let message = format!("invalid reference to FROM-clause entry for table \"{name}\"");
    Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message)
        .with_detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."))
}

/// Takes a column that `USING` names out of one side's bare names.
fn take_column(scope: &mut Scope, name: &str, side: &str) -> Result<Named> {
    let mut found = scope.columns.extract_if(.., |column| column.field.name == name);
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        (Some(_), Some(_)) => {
            let message = format!("common column name \"{name}\" appears more than once in {side} table");
            Err(Error::new(SqlState::AMBIGUOUS_COLUMN, message))
        }
        (None, _) => {
            let message = format!("column \"{name}\" specified in USING clause does not exist in {side} table");
            Err(Error::new(SqlState::UNDEFINED_COLUMN, message))
        }
    }
}
