//! `ARRAY[…]`, and the subscripts of arrays and of `jsonb`.

use sqlparser::ast::{self, AccessExpr, Subscript};
use tidewatch_types::cast::CastContext;
use tidewatch_types::expr::Op;
use tidewatch_types::format::{multidimensional, parse_text};
use tidewatch_types::function::{Resolved, resolve};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type, Zone};

use super::Operand;
use crate::bind::Binder;

impl Binder<'_> {
    /// `ARRAY[…]`, whose elements are cast to `element` if that is given.
    pub(super) fn array(&mut self, elements: &[ast::Expr], element: Option<Type>) -> Result<Operand> {
        let elements = self.exprs(elements)?;
        if elements.iter().any(|element| matches!(self.type_of(element), Some(Type::Array(_)))) {
            return Err(multidimensional());
        }
        let at = elements.first().map_or(0, |first| first.at);
        let ty = match element {
            Some(ty) => ty,
            None if elements.is_empty() => {
                return Err(Error::new(SqlState::INDETERMINATE_DATATYPE, "cannot determine type of empty array")
                    .with_hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
            }
            None => self.common_type("ARRAY", &elements)?.0,
        };
        Ok(Operand::new(Expr::new(ty.array(), Op::Array, self.convert_all(elements, ty)?), at))
    }

    /// `left operator ANY (array)`, or `ALL`, for an operator that is not a comparison.
    pub(super) fn quantified_operator(
        &mut self,
        left: Operand,
        name: &str,
        array: Operand,
        all: bool,
    ) -> Result<Operand> {
        let place = |error| self.source.place(error, self.operator_before(&array));
        let types = [self.type_of(&left), self.type_of(&array).map(Type::element)];
        let Resolved { function: operator, args, result } = resolve(name, &types).map_err(place)?;
        if result != Type::Bool {
            let message = "op ANY/ALL (array) requires operator to yield boolean";
            return Err(place(Error::new(SqlState::WRONG_OBJECT_TYPE, message)));
        }
        if let ty @ Type::Array(_) = args[1] {
            let message = format!("could not find array type for data type {ty}");
            return Err(place(Error::new(SqlState::UNDEFINED_OBJECT, message)));
        }
        let at = left.at;
        let args = vec![self.convert(left, args[0])?, self.convert(array, args[1].array())?];
        Ok(Operand::new(Expr::new(Type::Bool, Op::Quantified { operator, all }, args), at))
    }

    /// `root[…]`, where the start of `chain` may be the rest of a column's name.
    pub(super) fn subscripted(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Operand> {
        if let (ast::Expr::Nested(record), [AccessExpr::Dot(ast::Expr::Identifier(field))]) = (root, chain) {
            return self.record_field(record, field);
        }
        let (name, rest) = split_name(root, chain);
        let subscripts = rest.iter().map(|access| match access {
            AccessExpr::Subscript(subscript) => Ok(subscript),
            AccessExpr::Dot(_) => Err(Error::unsupported("a field selection")),
        });
        let subscripts = subscripts.collect::<Result<Vec<_>>>()?;
        let whole = match name.split_last() {
            Some((column, qualifiers)) => self.column(qualifiers, column)?,
            None => self.expr(root)?,
        };
        if self.is_vector(&whole) {
            return self.vector_subscript(whole, &subscripts);
        }
        let (at, modifier) = (whole.at, whole.modifier);
        let (function, mut args) = match (self.type_of(&whole), &subscripts[..]) {
            (Some(Type::Jsonb), _) => ("#>", vec![self.document_path(subscripts, at)?]),
            (Some(Type::Array(_)), [Subscript::Index { index }]) => ("element", vec![self.array_index(index)?]),
            (Some(Type::Array(_)), [Subscript::Slice { lower_bound, upper_bound, stride: None }]) => {
                let bounds = [(lower_bound, 1), (upper_bound, i32::MAX)].into_iter().map(|bound| match bound {
                    (Some(written), _) => self.array_index(written),
                    (None, furthest) => Ok(Operand::new(Expr::constant(Type::Int4, furthest.into()), at)),
                });
                ("slice", bounds.collect::<Result<_>>()?)
            }
            (Some(Type::Array(_)), [_]) => return Err(self.source.syntax_error(at)),
            (ty, _) => return Err(self.source.place(no_subscript(ty), at)),
        };
        args.insert(0, whole);
        Ok(self.apply(function, args, at)?.with_modifier(modifier))
    }

    /// What `SET column[…] = value` makes of the column's value `old`.
    pub(in crate::bind) fn assign_element(
        &mut self,
        column: &Field,
        old: Expr,
        subscripts: &[Subscript],
        value: Operand,
    ) -> Result<Expr> {
        let (at, element) = (value.at, Field { ty: column.ty.element(), ..column.clone() });
        let (old, place) = match (column.ty, subscripts) {
            (Type::Array(_), [Subscript::Index { index }]) => (old, self.array_index(index)?),
            (Type::Array(_), [_]) => return Err(self.unsupported("assignment to a slice of an array", at)),
            (Type::Jsonb, _) => (self.or_empty(old, subscripts)?, self.document_path(subscripts, at)?),
            (ty, _) => return Err(self.source.place(no_subscript(Some(ty)), at)),
        };
        if let Some(from) =
            self.type_of(&value).filter(|_| !self.can_convert(&value, element.ty, CastContext::Assignment))
        {
            let Field { name, ty, .. } = element;
            let message =
                format!("subscripted assignment to \"{name}\" requires type {ty} but expression is of type {from}");
            return Err(self
                .error(SqlState::DATATYPE_MISMATCH, message, at)
                .with_hint("You will need to rewrite or cast the expression."));
        }
        let value = Operand::new(self.assign(value, &element, "expression")?, at);
        let new = self.apply("set element", vec![Operand::new(old, at), place, value], at)?;
        self.settle(new)
    }

    /// A NULL document is assigned to as an empty array if its first subscript is an integer, or else as an object.
    fn or_empty(&mut self, document: Expr, subscripts: &[Subscript]) -> Result<Expr> {
        let is_array = match subscripts.first() {
            Some(Subscript::Index { index }) => self.expr(index).map(|first| self.is_index(&first))?,
            _ => false,
        };
        let empty = parse_text(Type::Jsonb, if is_array { "[]" } else { "{}" }, &Zone::utc())?;
        Ok(Expr::new(Type::Jsonb, Op::Coalesce, vec![document, Expr::constant(Type::Jsonb, empty)]))
    }

    pub(super) fn array_index(&mut self, index: &ast::Expr) -> Result<Operand> {
        let index = self.expr(index)?;
        let at = index.at;
        if !self.can_convert(&index, Type::Int4, CastContext::Assignment) {
            return Err(self.error(SqlState::DATATYPE_MISMATCH, "array subscript must have type integer", at));
        }
        Ok(Operand::new(self.convert(index, Type::Int4)?, at))
    }

    fn is_index(&self, step: &Operand) -> bool {
        matches!(self.type_of(step), Some(Type::Int2 | Type::Int4))
    }

    /// The subscripts of a `jsonb`, as an array of text.
    fn document_path<'s>(&mut self, subscripts: impl IntoIterator<Item = &'s Subscript>, at: usize) -> Result<Operand> {
        let steps = subscripts.into_iter().map(|subscript| {
            let Subscript::Index { index } = subscript else {
                return Err(self.error(SqlState::DATATYPE_MISMATCH, "jsonb subscript does not support slices", at));
            };
            let step = self.expr(index)?;
            match self.type_of(&step) {
                Some(ty) if !self.is_index(&step) && !self.can_convert(&step, Type::Text, CastContext::Implicit) => {
                    Err(self
                        .error(SqlState::DATATYPE_MISMATCH, format!("subscript type {ty} is not supported"), step.at)
                        .with_hint("jsonb subscript must be coercible to either integer or text."))
                }
                _ => self.convert(step, Type::Text),
            }
        });
        Ok(Operand::new(Expr::new(Type::Text.array(), Op::Array, steps.collect::<Result<_>>()?), at))
    }
}

/// The parts of the column's name that an access starts with, if it does, and what follows them.
fn split_name<'e>(root: &ast::Expr, mut chain: &'e [AccessExpr]) -> (Vec<ast::Ident>, &'e [AccessExpr]) {
    let ast::Expr::Identifier(first) = root else { return (Vec::new(), chain) };
    let mut name = vec![first.clone()];
    while let [AccessExpr::Dot(ast::Expr::Identifier(part)), rest @ ..] = chain {
        name.push(part.clone());
        chain = rest;
    }
    (name, chain)
}

fn no_subscript(ty: Option<Type>) -> Error {
    let ty = match ty {
        Some(Type::Array(_)) => return multidimensional(),
        Some(Type::Name) => return Error::unsupported("a subscript of type name"),
        ty => ty.map_or("unknown".into(), |ty| ty.to_string()),
    };
    let message = format!("cannot subscript type {ty} because it does not support subscripting");
    Error::new(SqlState::DATATYPE_MISMATCH, message)
}
