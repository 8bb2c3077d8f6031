//! A stretch of inner joins, filters and computed columns, flattened so that its parts can be done in any order.

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Type, Value};

use crate::flow::{Columns, columns_of};
use crate::pushdown::translate;
use crate::{ColumnId, Relation, uses_time};

/// Views on views could double an expression's size with each.
const MOST_SPELLED_PARTS: usize = 256;

#[derive(Default)]
pub(crate) struct Block<'q> {
    pub inputs: Vec<&'q Relation>,
    pub conjuncts: Vec<Expr>,
    pub computed: Vec<(ColumnId, Expr)>,
}

impl<'q> Block<'q> {
    /// The block of `relation`, filtered by `conjuncts` too.
    pub fn new(relation: &'q Relation, conjuncts: Vec<Expr>) -> Self {
        let mut block = Self::default();
        block.absorb(relation);
        conjuncts.into_iter().for_each(|conjunct| block.require(conjunct));
        // An outer join whose padded rows would be dropped is an inner join.
        while let Some(at) = block.inputs.iter().position(|input| block.drops_padding(input)) {
            let later = block.inputs.split_off(at);
            let computed = std::mem::take(&mut block.computed);
            block.absorb(&later[0].inputs()[0]);
            block.inputs.extend(&later[1..]);
            block.computed.extend(computed);
        }
        block
    }

    fn absorb(&mut self, relation: &'q Relation) {
        match relation {
            Relation::Product(inputs) => inputs.iter().for_each(|input| self.absorb(input)),
            Relation::Filter { input, predicate } => {
                self.absorb(input);
                self.require(predicate.clone());
            }
            // A volatile column is computed once for each of its own input's rows, not for each joined row.
            Relation::Compute { input, columns } if !columns.iter().any(|(_, expr)| expr.is_volatile()) => {
                self.absorb(input);
                for (column, expr) in columns {
                    self.computed.push((*column, self.see_through(expr.clone())));
                }
            }
            _ => self.inputs.push(relation),
        }
    }

    fn drops_padding(&self, input: &Relation) -> bool {
        let Relation::Optional(inner) = input else { return false };
        let is_padded = |operand: &Expr| operand.as_column().is_some_and(|column| inner.columns().contains(&column));
        self.conjuncts.iter().any(|conjunct| match (&conjunct.op, &conjunct.args[..]) {
            (Op::Compare(_), operands) => operands.iter().any(is_padded),
            (Op::Any(_), [operand, _]) => is_padded(operand),
            (Op::Not, [test]) => test.op == Op::IsNull && is_padded(&test.args[0]),
            _ => false,
        })
    }

    fn require(&mut self, predicate: Expr) {
        match predicate.op {
            Op::And => predicate.args.into_iter().for_each(|arg| self.require(arg)),
            _ if predicate.as_constant() == Some(Value::Bool(true)) => {}
            Op::Compare(Comparison::Eq) if predicate.args.iter().all(|side| !columns_of([side]).is_empty()) => {
                // A join on a computed column is a join on what computes it, which may come before that is at hand.
                let sides = self.see_through(predicate).args.into_iter().map(|side| self.definition(side)).collect();
                self.conjuncts.push(Expr::new(Type::Bool, Op::Compare(Comparison::Eq), sides));
            }
            _ => self.conjuncts.push(self.see_through(predicate)),
        }
    }

    fn definition(&self, expr: Expr) -> Expr {
        let found = self.computed.iter().find(|(column, _)| expr.as_column() == Some(*column));
        found.map_or(expr, |(_, definition)| definition.clone())
    }

    /// Puts each equality between rows in terms of the inputs' own columns, so that they can be joined on it.
    pub fn spell_out_equalities(&mut self, constants: &Columns) {
        let is_tie = |conjunct: &&mut Expr| {
            conjunct.op == Op::Compare(Comparison::Eq)
                && conjunct.args.iter().all(|side| !columns_of([side]).is_subset(constants))
        };
        for tie in self.conjuncts.iter_mut().filter(is_tie) {
            // A column is defined by those before it.
            for definition in self.computed.chunks(1).rev() {
                let mut parts = 1..;
                if tie.any(&mut |_| parts.next() > Some(MOST_SPELLED_PARTS)) {
                    break;
                }
                *tie = translate(std::slice::from_ref(tie), definition).remove(0);
            }
        }
    }

    /// Replaces computed columns that are only other names, so that an index can serve a filter on a view.
    fn see_through(&self, mut expr: Expr) -> Expr {
        expr.rewrite(&mut |part| {
            let definition = self.computed.iter().find(|(column, _)| part.as_column() == Some(*column));
            if let Some((_, definition)) = definition.filter(|(_, definition)| definition.args.is_empty()) {
                part.op = definition.op.clone();
            }
        });
        expr
    }

    /// `wanted`, and all that the rest of the block needs to produce it.
    pub fn needs(&self, wanted: &Columns) -> Columns {
        let mut needs = columns_of(&self.conjuncts);
        needs.extend(wanted);
        needs.extend(self.inputs.iter().flat_map(|input| input.free_columns()));
        self.sources(&needs)
    }

    /// `columns`, and all that goes into computing them.
    pub fn sources(&self, columns: &Columns) -> Columns {
        let (mut sources, mut open) = (columns.clone(), Vec::from_iter(&self.computed));
        loop {
            let reached: Vec<_> = open.extract_if(.., |(column, _)| sources.contains(column)).collect();
            if reached.is_empty() {
                return sources;
            }
            sources.extend(columns_of(reached.into_iter().map(|(_, expr)| expr)));
        }
    }
}

/// A comparison, read both ways round.
pub(crate) fn comparisons(conjunct: &Expr) -> impl Iterator<Item = (&Expr, Comparison, &Expr)> {
    let both = match (&conjunct.op, &conjunct.args[..]) {
        (Op::Compare(comparison), [left, right]) if !conjunct.is_volatile() => {
            Some([(left, *comparison, right), (right, comparison.flipped(), left)])
        }
        _ => None,
    };
    both.into_iter().flatten()
}

/// Whether a filter on one table is applied as soon as that table is read, and so before anything that could fail.
pub fn is_harmless(predicate: &Expr) -> bool {
    match predicate.op {
        Op::And => predicate.args.iter().all(is_harmless),
        _ => !uses_time(predicate) && !columns_of([predicate]).is_empty() && !is_risky(predicate, &Columns::new()),
    }
}

/// Whether evaluating `expr` for a row that a later filter or join would drop could change the outcome. Parts that
/// use only `constant` columns fail for all rows or none.
pub(crate) fn is_risky(expr: &Expr, constant: &Columns) -> bool {
    fn blank_constants(expr: &mut Expr, constant: &Columns) {
        if columns_of([&*expr]).is_subset(constant) {
            *expr = Expr::constant(expr.ty, Value::Null);
        }
        expr.args.iter_mut().for_each(|arg| blank_constants(arg, constant));
    }
    expr.is_volatile()
        || expr.can_fail() && {
            let mut rest = expr.clone();
            blank_constants(&mut rest, constant);
            rest.can_fail()
        }
}
