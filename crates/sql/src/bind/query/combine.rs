//! `UNION`, `INTERSECT` and `EXCEPT`.
//!
//! All three start from the rows of both sides together. The last two then count each row's copies on either side.

use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};
use tidewatch_plan::{Aggregate, AggregateFunction, Query, Relation};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type, Value};

use super::join::product;
use super::{Open, Selection, unsorted};
use crate::bind::Binder;
use crate::bind::expr::{Operand, is_null, not};

/// Queries whose rows are to be taken together. A run of `UNION`s is kept as one.
pub struct Branches {
    pub arms: Vec<Arm>,
    pub fields: Vec<Field>,
    pub distinct: bool,
}

pub struct Arm {
    pub query: Query,
    rowtime: Option<Expr>,
}

impl From<Selection> for Arm {
    fn from(Selection { query, rowtime, .. }: Selection) -> Self {
        Self { query, rowtime }
    }
}

/// Whether a quantifier keeps duplicates.
pub fn keeps_all(quantifier: &SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::All => Ok(true),
        SetQuantifier::None | SetQuantifier::Distinct => Ok(false),
        _ => Err(Error::unsupported(quantifier)),
    }
}

impl Binder<'_> {
    /// A run of set operations, walked without recursion as it may be long.
    pub(super) fn set_operations(&mut self, mut first: &SetExpr) -> Result<Selection> {
        let mut rest = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            rest.push((op, keeps_all(set_quantifier)?, &**right));
            first = left;
        }
        let mut left = Some(self.branch(first)?);
        let mut branches = Branches { arms: Vec::new(), fields: Vec::new(), distinct: false };
        for (op, all, right) in rest.into_iter().rev() {
            let right = self.branch(right)?;
            branches = match left.take() {
                Some(left) => self.pair(op, left, right)?,
                None if *op == SetOperator::Union && !(all && branches.distinct) => self.append(op, branches, right)?,
                None => {
                    let left: Open = self.unite(branches)?.into();
                    self.check_height(&left.selection.query.relation)?;
                    self.pair(op, left, right)?
                }
            };
            match op {
                SetOperator::Union => branches.distinct = !all,
                _ => {
                    let compared = self.compare_sides(op, all, branches)?;
                    branches =
                        Branches { fields: compared.fields.clone(), arms: vec![compared.into()], distinct: false };
                }
            }
        }
        self.unite(branches)
    }

    /// Two queries, with their outputs given the types that they have in common.
    pub(super) fn pair(&mut self, op: &SetOperator, mut left: Open, mut right: Open) -> Result<Branches> {
        let fields = self.common_fields(op, &left, &right)?;
        let types: Vec<_> = fields.iter().map(|field| field.ty).collect();
        for side in [&mut left, &mut right] {
            self.settle_outputs(side, &types)?;
            self.cast_outputs(&mut side.selection.query, &fields);
        }
        Ok(Branches { arms: vec![left.selection.into(), right.selection.into()], fields, distinct: false })
    }

    fn append(&mut self, op: &SetOperator, mut branches: Branches, right: Open) -> Result<Branches> {
        let Arm { query, rowtime } = branches.arms.pop().expect("a run has a first query");
        let pair = self.pair(op, Selection { query, fields: branches.fields, rowtime }.into(), right)?;
        branches.arms.iter_mut().for_each(|arm| self.cast_outputs(&mut arm.query, &pair.fields));
        branches.arms.extend(pair.arms);
        Ok(Branches { fields: pair.fields, ..branches })
    }

    fn common_fields(&mut self, op: &SetOperator, left: &Open, right: &Open) -> Result<Vec<Field>> {
        if left.selection.fields.len() != right.selection.fields.len() {
            let message = format!("each {op} query must have the same number of columns");
            return Err(self.at_output(Error::new(SqlState::SYNTAX_ERROR, message), &right.places, 0));
        }
        let mut fields = Vec::new();
        for (position, field) in left.selection.fields.iter().enumerate() {
            let sides = [left, right].map(|side| match side.untyped.iter().find(|(at, _)| *at == position) {
                Some((_, operand)) => self.copy_operand(operand),
                None => {
                    let Field { ty, modifier, .. } = side.selection.fields[position];
                    Ok(Operand::new(Expr::constant(ty, Value::Null), 0).with_modifier(modifier))
                }
            });
            let common = self.common_type(&op.to_string(), &sides.into_iter().collect::<Result<Vec<_>>>()?);
            let (ty, modifier) = common.map_err(|error| self.at_output(error, &right.places, position))?;
            fields.push(Field { name: field.name.clone(), ty, modifier });
        }
        Ok(fields)
    }

    fn cast_outputs(&mut self, query: &mut Query, fields: &[Field]) {
        for (output, field) in query.outputs.iter_mut().zip(fields).filter(|(output, field)| output.ty != field.ty) {
            *output = self.cast_expr(output.clone(), field.ty);
        }
    }

    pub(super) fn unite(&mut self, Branches { mut arms, fields, distinct }: Branches) -> Result<Selection> {
        // A hidden column would tell rows apart that look the same.
        let rowtime = shown_rowtime(&arms).or_else(|| (!distinct).then(|| append_rowtime(&mut arms)).flatten());
        let mut query = <[_; 1]>::try_from(arms).map_or_else(|arms| self.union_all(arms), |[only]| only.query);
        if distinct {
            query.relation = self.distinct(query.relation, &mut query.outputs)?;
        }
        let rowtime = rowtime.map(|at| query.outputs[at].clone());
        query.outputs.truncate(fields.len());
        Ok(Selection { query, fields, rowtime })
    }

    fn union_all(&mut self, arms: Vec<Arm>) -> Query {
        let columns: Vec<_> = arms[0].query.outputs.iter().map(|output| (self.new_column(), output.ty)).collect();
        let shown = columns.iter().map(|&(id, ty)| Expr::column(ty, id)).collect();
        let (branches, outputs) = arms.into_iter().map(|Arm { query, .. }| (query.relation, query.outputs)).unzip();
        unsorted(Relation::Union { columns, branches, outputs, key: None }, shown)
    }

    /// `INTERSECT` or `EXCEPT`, of two branches.
    fn compare_sides(&mut self, op: &SetOperator, all: bool, mut sides: Branches) -> Result<Selection> {
        // Each side has a tag that is NULL in the other's rows.
        for (side, Arm { query, .. }) in sides.arms.iter_mut().enumerate() {
            query.outputs.extend([0, 1].map(|tag| Expr::constant(Type::Bool, (tag == side).then_some(true).into())));
        }
        let Query { relation, mut outputs, .. } = self.union_all(sides.arms);
        let (function, ty) =
            if all { (AggregateFunction::Count, Type::Int8) } else { (AggregateFunction::Max, Type::Bool) };
        let tags = outputs.split_off(sides.fields.len()).into_iter();
        let counts: Vec<_> = tags.map(|tag| (self.new_column(), Aggregate::plain(function.clone(), tag, ty))).collect();
        let [left, right] = [0, 1].map(|side| Expr::column(ty, counts[side].0));
        let mut relation = self.distinct(relation, &mut outputs)?;
        if let Relation::Aggregate { aggregates, .. } = &mut relation {
            aggregates.extend(counts);
        }
        let intersects = *op == SetOperator::Intersect;
        let relation = if all {
            let operands = vec![Operand::new(left, 0), Operand::new(right, 0)];
            let copies = self.call(if intersects { "least" } else { "-" }, operands, 0)?;
            let one = || Expr::constant(Type::Int8, Value::Int(1));
            let (columns, copies) = (vec![(self.new_column(), Type::Int8)], self.settle(copies)?);
            let has_copies = copies.clone().compare(Comparison::Ge, one());
            product(vec![relation.filter(has_copies), Relation::Series { columns, args: vec![one(), copies, one()] }])
        } else {
            let in_right = not(is_null(right));
            relation.filter(Expr::new(
                Type::Bool,
                Op::And,
                vec![left, if intersects { in_right } else { not(in_right) }],
            ))
        };
        Ok(Selection::new(unsorted(relation, outputs), sides.fields))
    }
}

/// The position at which every arm has its ROWTIME for an output.
fn shown_rowtime(arms: &[Arm]) -> Option<usize> {
    let is_shown = |at: &usize| arms.iter().all(|arm| arm.rowtime.as_ref() == Some(&arm.query.outputs[*at]));
    (0..arms[0].query.outputs.len()).find(is_shown)
}

/// Makes each arm's ROWTIME its last output, if all have one of the same type, and gives that position.
fn append_rowtime(arms: &mut [Arm]) -> Option<usize> {
    let (ty, position) = (arms[0].rowtime.as_ref()?.ty, arms[0].query.outputs.len());
    arms.iter().all(|arm| arm.rowtime.as_ref().is_some_and(|time| time.ty == ty)).then(|| {
        arms.iter_mut().for_each(|arm| arm.query.outputs.extend(arm.rowtime.take()));
        position
    })
}
