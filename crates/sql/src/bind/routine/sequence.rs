//! `nextval`, `currval`, `setval` and `lastval`.

use std::borrow::Cow;
use std::sync::Arc;

use sqlparser::ast::{self, DataType};
use tidewatch_types::{Error, Expr, Reg, Result, SqlState, TableId, Type, Value};

use crate::bind::access::denied;
use crate::bind::aggregate::WrittenCall;
use crate::bind::expr::{Operand, plain_arguments};
use crate::bind::names::Name;
use crate::bind::{Binder, Environment};
use crate::catalog::{Definition, Privileges, name_parts};

impl Binder<'_> {
    /// `None` for any other function. A sequence that a literal names is found now, and any other when it is used.
    pub(super) fn sequence_call(&mut self, written: &WrittenCall<'_>) -> Result<Option<Operand>> {
        let (Some(function @ ("nextval" | "currval" | "setval" | "lastval")), at) =
            (written.name.built_in(), written.name.at)
        else {
            return Ok(None);
        };
        written.check_scalar().map_err(|error| self.source.place(error, at))?;
        self.progress.uses_sequences = true;
        let args = plain_arguments(written.args)?;
        let mut operands =
            Vec::from_iter(args.first().map(|first| self.sequence_operand(function, first, at)).transpose()?);
        operands.extend(self.exprs(args.into_iter().skip(1))?);
        self.call(function, operands, at).map(Some)
    }

    fn sequence_operand(&mut self, function: &str, written: &ast::Expr, at: usize) -> Result<Operand> {
        let Some(text) = literal_name(written) else {
            if self.occasion.is_some() && !self.environment.catalog.is_superuser(self.environment.role) {
                return Err(self.unsupported("a computed name of a sequence, in a rule of any but a superuser,", at));
            }
            let mut name = self.expr(without_cast(written))?;
            if self.type_of(&name).is_some_and(|ty| ty == Type::Oid || ty.is_integer()) {
                name = Operand::new(self.convert(name, Type::Reg(Reg::Class))?, at);
            }
            return Ok(Operand::new(self.convert(name, Type::Text)?, at));
        };
        let parts = name_parts(text)?;
        let name = split(&parts, at);
        let found = self.lookup(name).find(|found| found.kind.is_relation());
        let sequence = check_sequence(found, name).map_err(|error| self.source.place(error, at))?;
        self.require_schema(sequence)?;
        self.require_of(self.environment.role, sequence, privileges_for(function))?;
        self.note_use(name, sequence);
        Ok(id_operand(sequence.id))
    }

    pub(in crate::bind) fn next_value(&mut self, sequence: TableId) -> Result<Operand> {
        self.progress.uses_sequences = true;
        self.progress.reads.insert(sequence);
        self.call("nextval", vec![id_operand(sequence)], 0)
    }
}

impl<'a> Environment<'a> {
    /// The sequence that a text such as `app."Orders_id_seq"` names, if the role may call `function` on it.
    pub fn sequence(&self, text: &str, function: &str) -> Result<&'a Arc<Definition>> {
        let parts = name_parts(text)?;
        let name = split(&parts, 0);
        let found = self.lookup(name.schema, name.name).into_iter().find(|found| found.kind.is_relation());
        let sequence = check_sequence(found, name)?;
        let schema = self.catalog.schema(&sequence.schema).map(|schema| (schema, Privileges::USAGE));
        let mut needs = schema.into_iter().chain([(sequence, privileges_for(function))]);
        let unmet = needs.find(|(object, any_of)| !self.catalog.privileges(self.role, object).has_any(*any_of));
        unmet.map_or(Ok(sequence), |(object, _)| Err(denied(object)))
    }
}

/// Any of these allows a function on a sequence.
fn privileges_for(function: &str) -> Privileges {
    match function {
        "nextval" => Privileges::USAGE | Privileges::UPDATE,
        "currval" => Privileges::USAGE | Privileges::SELECT,
        _ => Privileges::UPDATE,
    }
}

fn id_operand(sequence: TableId) -> Operand {
    Operand::new(Expr::constant(Type::Int8, Value::Int(sequence.0.into())), 0)
}

fn without_cast(expr: &ast::Expr) -> &ast::Expr {
    match expr {
        ast::Expr::Cast { expr, data_type: DataType::Regclass, .. } => expr,
        _ => expr,
    }
}

fn literal_name(expr: &ast::Expr) -> Option<&str> {
    match without_cast(expr) {
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

fn split<'p>(parts: &'p [Cow<'_, str>], at: usize) -> Name<'p> {
    Name { schema: parts.iter().nth_back(1).map(|schema| &**schema), name: &parts[parts.len() - 1], at }
}

fn check_sequence<'d>(found: Option<&'d Arc<Definition>>, name: Name<'_>) -> Result<&'d Arc<Definition>> {
    match found {
        Some(sequence) if sequence.as_sequence().is_some() => Ok(sequence),
        Some(other) => Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is not a sequence", other.name))),
        None => Err(Error::new(SqlState::UNDEFINED_TABLE, format!("relation \"{name}\" does not exist"))),
    }
}
