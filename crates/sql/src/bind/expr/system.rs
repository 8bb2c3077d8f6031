//! The functions and types that serve the catalog.

use sqlparser::ast::{self, Subscript};
use tidewatch_types::cast::CastContext;
use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Reg, Result, SqlState, Type};

use super::{ONE, Operand};
use crate::bind::{Binder, Purpose};
use crate::parse::start;
use crate::system::{Asks, Overload, overloads};

/// Gives a row for each element `x` of an array, with its number `n`.
pub const EXPAND_ARRAY: &str = "information_schema._pg_expandarray";
/// The OID of the type that a literal has before its use gives it one.
const UNKNOWN: u32 = 705;
/// What takes an `int2vector` or an `oidvector` as it takes an array, and whether it gives a subscript.
const ON_VECTORS: [(&str, bool); 8] = [
    ("array_lower", true),
    ("array_position", true),
    ("array_upper", true),
    ("array_length", false),
    ("array_ndims", false),
    ("array_to_string", false),
    ("cardinality", false),
    ("generate_subscripts value", false),
];

impl Binder<'_> {
    /// Whether a call is one for [`system_call`](Self::system_call).
    pub(super) fn is_system_call(&self, name: &str, args: &[Operand]) -> bool {
        !overloads(name).is_empty()
            || name == "pg_typeof" && args.len() == 1
            || args.iter().any(|arg| self.is_vector(arg)) && ON_VECTORS.iter().any(|(known, _)| *known == name)
    }

    pub(super) fn system_call(&mut self, name: &str, args: Vec<Operand>, at: usize) -> Result<Operand> {
        if name == "pg_typeof" {
            let (oid, name) =
                self.type_of(&args[0]).map_or((UNKNOWN, "unknown".into()), |ty| (ty.oid(), ty.to_string()));
            return Ok(Operand::new(Expr::constant(Type::Reg(Reg::Type), Reg::value(oid, Some(&name))), at));
        }
        if let Some(&(_, gives_subscript)) = ON_VECTORS.iter().find(|(known, _)| *known == name) {
            let args = args.into_iter().map(|arg| self.as_array(arg)).collect::<Result<_>>()?;
            let result = self.apply(name, args, at)?;
            return if gives_subscript { self.shift(result, -1) } else { Ok(result) };
        }
        let overload = overloads(name).iter().find(|overload| self.takes(overload, &args));
        let overload = overload.ok_or_else(|| self.no_function(name, &args, at))?;
        let args = args.into_iter().zip(&overload.parameters).map(|(arg, ty)| self.server_argument(arg, *ty));
        let args = args.collect::<Result<_>>()?;
        self.refuse_when_live(&format!("{name}()"), at)?;
        if overload.asks() == Asks::Changes && self.progress.purpose != Purpose::Read {
            return Err(self.unsupported(format!("{name}() outside a SELECT statement"), at));
        }
        Ok(Operand::new(self.ask(overload, overload.result, args), at))
    }

    fn takes(&self, overload: &Overload, args: &[Operand]) -> bool {
        let fits = |arg, ty| self.can_convert(arg, ty, CastContext::Implicit);
        (overload.required..=overload.parameters.len()).contains(&args.len())
            && args.iter().zip(&overload.parameters).all(|(arg, ty)| match *ty {
                Some(ty) => fits(arg, ty),
                None => fits(arg, Type::Text) || fits(arg, Type::Oid),
            })
    }

    /// With no type, it is taken as a name or as an OID. A `regclass` is passed as its OID.
    fn server_argument(&mut self, arg: Operand, ty: Option<Type>) -> Result<Expr> {
        let is_name = self.can_convert(&arg, Type::Text, CastContext::Implicit);
        let arg = self.convert(arg, ty.unwrap_or(if is_name { Type::Text } else { Type::Oid }))?;
        Ok(if matches!(arg.ty, Type::Reg(_)) { self.cast_expr(arg, Type::Oid) } else { arg })
    }

    /// A cast to `regclass` or its like, or to an array of one.
    pub(super) fn look_up(&mut self, operand: Operand, to: Type) -> Result<Expr> {
        let at = operand.at;
        let is_oid = [Type::Oid, Type::Oid.array()].map(|ty| self.can_convert(&operand, ty, CastContext::Implicit));
        let from = if self.type_of(&operand).is_some() && is_oid.contains(&true) { Type::Oid } else { Type::Text };
        let argument = self.convert(operand, if to == to.element() { from } else { from.array() })?;
        self.refuse_when_live(&format!("a cast to {to}"), at).map(|()| self.cast_by_catalog(argument, to))
    }

    /// The same, of text or of any kind of number.
    pub(super) fn cast_by_catalog(&mut self, expr: Expr, to: Type) -> Expr {
        self.ask(overloads(&format!("as {}", to.element()))[0], to, vec![expr])
    }

    fn ask(&mut self, overload: &Overload, ty: Type, args: Vec<Expr>) -> Expr {
        self.progress.asks = self.progress.asks.max(overload.asks());
        Expr::ask_server(ty, overload.number, overload.asks() == Asks::Changes, args)
    }

    pub(in crate::bind) fn is_vector(&self, operand: &Operand) -> bool {
        self.type_of(operand).and_then(Type::vector_element).is_some()
    }

    /// A vector as an array, which counts from 1. Anything else is left as it is.
    pub(in crate::bind) fn as_array(&mut self, operand: Operand) -> Result<Operand> {
        let Some(element) = self.type_of(&operand).and_then(Type::vector_element) else { return Ok(operand) };
        let at = operand.at;
        self.convert(operand, element.array()).map(|array| Operand::new(array, at))
    }

    /// Turns a subscript of a vector into one of an array, or back.
    pub(in crate::bind) fn shift(&mut self, subscript: Operand, by: i32) -> Result<Operand> {
        let at = subscript.at;
        self.apply("+", vec![subscript, Operand::new(Expr::constant(Type::Int4, by.into()), at)], at)
    }

    pub(super) fn vector_subscript(&mut self, vector: Operand, subscripts: &[&Subscript]) -> Result<Operand> {
        let at = vector.at;
        let (function, written) = match subscripts {
            [Subscript::Index { index }] => ("element", vec![index]),
            [Subscript::Slice { lower_bound: Some(first), upper_bound: Some(last), stride: None }] => {
                ("slice", vec![first, last])
            }
            _ => return Err(self.unsupported("this subscript of a vector", at)),
        };
        let mut args = vec![self.as_array(vector)?];
        for index in written {
            let index = self.array_index(index)?;
            args.push(self.shift(index, 1)?);
        }
        self.apply(function, args, at)
    }

    /// [`EXPAND_ARRAY`] as a set of records.
    pub(super) fn expand_in_select_list(&mut self, array: &ast::Expr, at: usize) -> Result<Operand> {
        let x = self.set_in_select_list("unnest", &[array], at).and_then(|x| self.settle(x))?;
        let n = self.set_in_select_list("element numbers", &[array, &ONE], at).and_then(|n| self.settle(n))?;
        if x.ty != Type::Int2 {
            return Err(self.unsupported(format!("a record of {} outside FROM", x.ty), at));
        }
        let args = [Expr::constant(Type::Text, "(%s,%s)".into()), x, n].map(|arg| Operand::new(arg, at));
        let text = self.apply("format", args.into(), at).and_then(|text| self.settle(text))?;
        Ok(Operand::new(Expr::new(Type::Record, Op::Cast, vec![text]), at))
    }

    /// `(record).x` or `(record).n`.
    pub(super) fn record_field(&mut self, record: &ast::Expr, field: &ast::Ident) -> Result<Operand> {
        let record = self.expr(record)?;
        let (at, pattern, ty) = match field.value.as_str() {
            _ if self.type_of(&record) != Some(Type::Record) => return Err(Error::unsupported("a field selection")),
            "x" => (record.at, r"\((.+),", Type::Int2),
            "n" => (record.at, r",(.+)\)", Type::Int4),
            other => {
                let message = format!("could not identify column \"{other}\" in record data type");
                return Err(self.error(SqlState::UNDEFINED_COLUMN, message, start(field.span)));
            }
        };
        let args = [self.convert(record, Type::Text)?, Expr::constant(Type::Text, pattern.into())];
        let text = self.apply("substring", args.map(|arg| Operand::new(arg, at)).into(), at)?;
        self.convert(text, ty).map(|value| Operand::new(value, at))
    }
}
