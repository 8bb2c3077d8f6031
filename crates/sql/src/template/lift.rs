//! Takes the constants out of a statement.
//!
//! While the binder works, it tells a [`Lifter`] how it read each literal and parameter, and *pins* the literals on
//! whose values it relied. Afterwards each constant that is not pinned becomes a slot. Any literal that is in no slot
//! must be the same in every statement that the result serves.

use std::collections::BTreeMap;
use std::ops::Range;

use tidewatch_types::expr::{Op, Origin};
use tidewatch_types::{Expr, Type, Value};

use super::Slot;
use crate::Source;
use crate::text::{Lexer, TokenKind};

/// The session's time zone and user are lifted as if they were literals with these numbers.
pub const ZONE: Origin = Origin { literal: usize::MAX, negated: false };
pub const USER: Origin = Origin { literal: usize::MAX - 1, negated: false };
pub const SESSION_USER: Origin = Origin { literal: usize::MAX - 2, negated: false };

#[derive(Default)]
pub struct Lifter {
    /// How each literal was read, or `None` once it is pinned.
    literals: BTreeMap<usize, Option<Slot>>,
    /// How each use of a parameter was read. Until it is lifted, an `Op::Parameter` is a position here.
    parameters: Vec<Slot>,
    pub slots: Vec<Slot>,
}

impl Lifter {
    /// A constant that can be lifted as `slot`.
    pub fn constant(&mut self, ty: Type, value: Value<'_>, origin: Origin, slot: Slot) -> Expr {
        let reading = self.literals.entry(origin.literal).or_insert_with(|| Some(slot.clone()));
        // A constant says which literal it is from, but not which of two readings.
        reading.take_if(|earlier| *earlier != slot);
        Expr::new(ty, Op::Constant([value].into_iter().collect(), Some(origin)), Vec::new())
    }

    pub fn parameter(&mut self, ty: Type, slot: Slot) -> Expr {
        self.parameters.push(slot);
        Expr::parameter(ty, self.parameters.len() - 1)
    }

    pub fn pin(&mut self, expr: &Expr) {
        if let Op::Constant(_, Some(origin)) = expr.op {
            self.pin_literal(origin);
        }
        expr.args.iter().for_each(|arg| self.pin(arg));
    }

    pub fn pin_literal(&mut self, origin: Origin) {
        self.literals.insert(origin.literal, None);
    }

    pub fn is_pinned(&self, origin: Origin) -> bool {
        self.literals.get(&origin.literal).is_some_and(Option::is_none)
    }

    /// Whether two expressions compute the same. If they do, their literals are pinned so that it stays true.
    pub fn unify(&mut self, left: &Expr, right: &Expr) -> bool {
        let same = self.same(left, right);
        if same {
            self.pin(left);
            self.pin(right);
        }
        same
    }

    /// Like [`unify`](Self::unify), for all of some pairs or none. Two copies of one expression need no pins.
    pub fn unify_all<'e>(&mut self, pairs: impl Iterator<Item = (&'e Expr, &'e Expr)>) -> bool {
        let pairs: Vec<_> = pairs.filter(|(left, right)| left != right).collect();
        pairs.iter().all(|(left, right)| self.same(left, right))
            && pairs.iter().all(|(left, right)| self.unify(left, right))
    }

    fn same(&self, left: &Expr, right: &Expr) -> bool {
        let same_op = match (&left.op, &right.op) {
            (Op::Constant(left, _), Op::Constant(right, _)) => left == right,
            (Op::Parameter(left), Op::Parameter(right)) => self.parameters[*left] == self.parameters[*right],
            (left, right) => left == right,
        };
        same_op
            && left.ty == right.ty
            && left.args.len() == right.args.len()
            && left.args.iter().zip(&right.args).all(|(left, right)| self.same(left, right))
    }

    /// The slot for a parameter, a constant or an array of them.
    pub fn slot(&self, expr: &Expr) -> Option<Slot> {
        match expr.op {
            Op::Parameter(index) => Some(self.parameters[index].clone()),
            Op::Constant(_, origin) => origin
                .and_then(|origin| self.literals[&origin.literal].clone())
                .or_else(|| Some(Slot::Fixed(expr.as_constant()?.into_owned()))),
            Op::Array => expr.args.iter().map(|arg| self.slot(arg)).collect::<Option<_>>().map(Slot::Array),
            _ => None,
        }
    }

    fn varies(&self, expr: &Expr) -> bool {
        match expr.op {
            Op::Parameter(_) => true,
            Op::Constant(_, origin) => origin.is_some_and(|origin| self.literals[&origin.literal].is_some()),
            Op::Array => expr.args.iter().any(|arg| self.varies(arg)),
            _ => false,
        }
    }

    /// Replaces what varies in an expression by slots. Call it once for each, when all are bound.
    pub fn lift(&mut self, expr: &mut Expr) {
        if self.varies(expr)
            && let Some(slot) = self.slot(expr)
        {
            *expr = Expr::parameter(expr.ty, self.slots.len());
            self.slots.push(slot);
        } else if let Op::Constant(_, origin) = &mut expr.op {
            *origin = None;
        } else if expr.op == Op::Array && expr.args.iter().all(|arg| arg.as_constant().is_some()) {
            // A list that stays is one value too, however long it is.
            *expr = Expr::constant(expr.ty, Value::array(expr.args.iter().filter_map(Expr::as_constant)));
        } else {
            expr.args.iter_mut().for_each(|arg| self.lift(arg));
        }
    }

    /// Finishes an expression that has no parameters and is to have no slots.
    pub fn fix(&mut self, expr: &mut Expr) {
        self.pin(expr);
        self.lift(expr);
    }

    /// Part of a statement's text, with each slot shown as `$n`.
    pub fn template(&self, source: &Source<'_>, range: Range<usize>) -> String {
        let (mut literals, mut parameters) = (BTreeMap::new(), BTreeMap::new());
        for (index, slot) in self.slots.iter().enumerate().rev() {
            slot.for_each_leaf(&mut |leaf| {
                match leaf {
                    Slot::Literal(origin, _) => literals.insert(origin.literal, (index, origin.negated)),
                    Slot::Parameter(parameter) => parameters.insert(parameter + 1, (index, false)),
                    _ => None,
                };
            });
        }
        let text = &source.text()[range.clone()];
        let (mut template, mut copied, mut previous) = (String::new(), 0, None);
        for token in Lexer::new(text) {
            let lifted = match token.kind {
                TokenKind::Literal(_) => source.literal_at(range.start + token.start).and_then(|at| literals.get(&at)),
                TokenKind::Parameter => text[token.start + 1..token.end].parse().ok().and_then(|n| parameters.get(&n)),
                _ => None,
            };
            let Some(&(slot, negated)) = lifted else { continue };
            let continues_list = previous.replace(slot) == Some(slot) && matches!(self.slots[slot], Slot::Array(_));
            if !continues_list {
                let before = &text[copied..token.start];
                let before = before.trim_end().strip_suffix('-').filter(|_| negated).unwrap_or(before);
                template += &format!("{before}${}", slot + 1);
            }
            copied = token.end;
        }
        template + &text[copied..]
    }
}
