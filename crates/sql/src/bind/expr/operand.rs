//! Expressions whose type may still be open, and how they are given one.

use tidewatch_types::cast::{self, CastContext};
use tidewatch_types::expr::{Op, Origin};
use tidewatch_types::{Error, Expr, Field, Layout, Modifier, Result, SqlState, Type, Value};

use crate::bind::Binder;
use crate::template::{Given, Slot, ZONE};
use crate::text::Relative;

pub struct Operand {
    pub(super) form: Form,
    pub modifier: Modifier,
    /// The offset at which it is written.
    pub at: usize,
}

/// A literal is not read, nor a parameter's type fixed, until its use says as what.
pub(super) enum Form {
    Typed(Expr),
    Literal(Origin),
    Parameter(usize),
    Null,
}

impl Operand {
    pub fn new(expr: Expr, at: usize) -> Self {
        Self::of(Form::Typed(expr), at)
    }

    pub(super) fn of(form: Form, at: usize) -> Self {
        Self { form, modifier: Modifier::None, at }
    }

    pub fn with_modifier(self, modifier: Modifier) -> Self {
        Self { modifier, ..self }
    }

    /// `NOT` of a test.
    pub(super) fn negated(self) -> Self {
        match self.form {
            Form::Typed(test) => Self::new(super::not(test), self.at),
            _ => self,
        }
    }

    pub(super) fn has(&self, test: impl Fn(&Expr) -> bool) -> bool {
        matches!(&self.form, Form::Typed(expr) if expr.any(&mut |expr| test(expr)))
    }

    /// Which parameter it is, counted from 0, if it is one.
    pub fn parameter(&self) -> Option<usize> {
        if let Form::Parameter(index) = self.form { Some(index) } else { None }
    }

    pub fn has_columns(&self) -> bool {
        self.has(|expr| expr.as_column().is_some())
    }
}

impl Binder<'_> {
    /// `None` is PostgreSQL's `unknown`.
    pub(in crate::bind) fn type_of(&self, operand: &Operand) -> Option<Type> {
        match operand.form {
            Form::Typed(ref expr) => Some(expr.ty),
            Form::Literal(origin) => self.source.literals()[origin.literal].class.ty(origin.negated),
            Form::Parameter(index) => self.parameters.as_ref()?[index],
            Form::Null => None,
        }
    }

    pub(in crate::bind) fn copy_operand(&mut self, operand: &Operand) -> Result<Operand> {
        let form = match operand.form {
            Form::Typed(ref expr) => Form::Typed(self.copy(expr)?),
            Form::Literal(origin) => Form::Literal(origin),
            Form::Parameter(index) => Form::Parameter(index),
            Form::Null => Form::Null,
        };
        Ok(Operand { form, ..*operand })
    }

    /// An operand as its own type, or as text if it has none.
    pub(in crate::bind) fn settle(&mut self, operand: Operand) -> Result<Expr> {
        let ty = self.type_of(&operand).unwrap_or(Type::Text);
        self.convert(operand, ty)
    }

    /// An operand as a type to which the caller knows that it may be cast.
    pub(in crate::bind) fn convert(&mut self, operand: Operand, to: Type) -> Result<Expr> {
        let from = self.type_of(&operand).unwrap_or(to);
        if !self.can_convert(&operand, to, CastContext::Explicit) {
            return Err(self.error(SqlState::CANNOT_COERCE, format!("cannot cast type {from} to {to}"), operand.at));
        }
        if matches!(to.element(), Type::Reg(_))
            && self.type_of(&operand) != Some(to)
            && !matches!(operand.form, Form::Null)
        {
            return self.look_up(operand, to);
        }
        // Widening a number cannot fail, so it is done as the value is read. `x > 5` and `x > 2.5` then agree.
        let widens = is_number(from) && is_number(to) && self.can_convert(&operand, to, CastContext::Implicit);
        let expr = match operand.form {
            Form::Typed(expr) => expr,
            Form::Null => Expr::constant(to, Value::Null),
            Form::Literal(origin)
                if Relative::can_be(from)
                    && let Some(expr) = self.relative_time(origin, from, operand.at)? =>
            {
                expr
            }
            Form::Literal(origin) => {
                let ty = if widens { to } else { from };
                self.input(ty, Slot::Literal(origin, ty), Some(origin))?
            }
            Form::Parameter(index) => {
                let slot = self.parameter_slot(index, from);
                if widens && from.layout() != to.layout() {
                    self.input(to, Slot::Cast { slot: Box::new(slot), from, to }, None)?
                } else {
                    self.input(from, slot, None)?
                }
            }
        };
        Ok(self.cast_expr(expr, to))
    }

    pub(in crate::bind) fn convert_all(&mut self, operands: Vec<Operand>, to: Type) -> Result<Vec<Expr>> {
        operands.into_iter().map(|operand| self.convert(operand, to)).collect()
    }

    /// Fixes a parameter's type, which is open or already `ty`.
    pub(super) fn parameter_slot(&mut self, index: usize, ty: Type) -> Slot {
        if let Some(types) = &mut self.parameters {
            types[index] = Some(ty);
        }
        Slot::Parameter(index)
    }

    /// The expression for a slot that reads the literal `origin`, or else a parameter.
    pub(super) fn input(&mut self, ty: Type, slot: Slot, origin: Option<Origin>) -> Result<Expr> {
        let Some(origin) = origin else { return Ok(self.progress.lifter.parameter(ty, slot)) };
        let value =
            slot.value(&Given { source: self.source, parameters: &[], zone: self.environment.zone, claims: None })?;
        Ok(if self.lifts { self.progress.lifter.constant(ty, value, origin, slot) } else { Expr::constant(ty, value) })
    }

    /// The name of the zone, for a cast or a function that depends on it.
    pub(in crate::bind) fn zone(&mut self) -> Expr {
        let name = Value::from(self.environment.zone.name().to_owned());
        match self.lifts {
            true => self.progress.lifter.constant(Type::Text, name.clone(), ZONE, Slot::Fixed(name)),
            false => Expr::constant(Type::Text, name),
        }
    }

    pub(in crate::bind) fn cast_expr(&mut self, expr: Expr, to: Type) -> Expr {
        // Only a leaf is retyped: what any other node computes may depend on its type.
        let is_leaf = matches!(expr.op, Op::Column(_) | Op::Constant(..) | Op::Parameter(_));
        if expr.ty == to || (is_leaf && cast::is_relabel(expr.ty, to)) {
            return Expr { ty: to, ..expr };
        }
        if matches!(to.element(), Type::Reg(_)) {
            return self.cast_by_catalog(expr, to);
        }
        let zone = cast::needs_zone(expr.ty, to).then(|| self.zone());
        Expr::new(to, Op::Cast, [expr].into_iter().chain(zone).collect())
    }

    pub(super) fn can_convert(&self, operand: &Operand, to: Type, context: CastContext) -> bool {
        self.type_of(operand)
            .is_none_or(|from| from == to || cast::context(from, to).is_some_and(|least| least <= context))
    }

    pub(super) fn explicit_cast(&mut self, operand: Operand, (ty, modifier): (Type, Modifier)) -> Result<Operand> {
        let at = operand.at;
        Ok(Operand::new(fit(self.convert(operand, ty)?, modifier, true), at).with_modifier(modifier))
    }

    /// An operand as the type that a construct such as `WHERE` or `LIMIT` takes.
    pub(in crate::bind) fn argument_of(&mut self, construct: &str, operand: Operand, to: Type) -> Result<Expr> {
        match self.type_of(&operand) {
            Some(from) if !self.can_convert(&operand, to, CastContext::Assignment) => {
                let message = format!("argument of {construct} must be type {to}, not type {from}");
                Err(self.error(SqlState::DATATYPE_MISMATCH, message, operand.at))
            }
            _ => self.convert(operand, to),
        }
    }

    /// An operand as a column's type, not yet fitted to its modifier. `what` is what a message calls the operand.
    pub(in crate::bind) fn assign_type(&mut self, operand: Operand, column: &Field, what: &str) -> Result<Expr> {
        match self.type_of(&operand) {
            Some(from) if !self.can_convert(&operand, column.ty, CastContext::Assignment) => {
                let message =
                    format!("column \"{}\" is of type {} but {what} is of type {from}", column.name, column.ty);
                Err(self
                    .error(SqlState::DATATYPE_MISMATCH, message, operand.at)
                    .with_hint("You will need to rewrite or cast the expression."))
            }
            _ => self.convert(operand, column.ty),
        }
    }

    /// An operand as a value of a column.
    pub(in crate::bind) fn assign(&mut self, operand: Operand, column: &Field, what: &str) -> Result<Expr> {
        let fits = self.type_of(&operand) == Some(column.ty) && operand.modifier == column.modifier;
        let expr = self.assign_type(operand, column, what)?;
        Ok(if fits { expr } else { fit(expr, column.modifier, false) })
    }

    /// The type that the branches of a construct such as `CASE` take, and their modifier if they agree on it.
    pub(in crate::bind) fn common_type(&self, construct: &str, operands: &[Operand]) -> Result<(Type, Modifier)> {
        let types: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let ty = cast::common_type(&types).ok_or_else(|| self.mismatch(construct, operands))?;
        let modifier = operands.first().map_or(Modifier::None, |first| first.modifier);
        let agree = operands.iter().zip(types).all(|(operand, own)| own == Some(ty) && operand.modifier == modifier);
        Ok((ty, if agree { modifier } else { Modifier::None }))
    }

    /// Blames the first operand that cannot be matched with those before it.
    fn mismatch(&self, construct: &str, operands: &[Operand]) -> Error {
        let mut common = None;
        for operand in operands {
            let Some(ty) = self.type_of(operand) else { continue };
            let so_far = common.unwrap_or(ty);
            common = cast::common_type(&[Some(so_far), Some(ty)]);
            if common.is_none() {
                let message = format!("{construct} types {so_far} and {ty} cannot be matched");
                return self.error(SqlState::DATATYPE_MISMATCH, message, operand.at);
            }
        }
        Error::new(SqlState::DATATYPE_MISMATCH, format!("{construct} types cannot be matched"))
    }
}

fn is_number(ty: Type) -> bool {
    matches!(ty, Type::Int2 | Type::Int4 | Type::Int8) || matches!(ty.layout(), Layout::Numeric | Layout::Float)
}

pub(super) fn fit(expr: Expr, modifier: Modifier, explicit: bool) -> Expr {
    if modifier == Modifier::None { expr } else { Expr::new(expr.ty, Op::Fit { modifier, explicit }, vec![expr]) }
}
