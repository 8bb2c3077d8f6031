//! Binds each kind of statement, and the statements that wrap a query.

use std::sync::Arc;

use sqlparser::ast::{self, Ident, ObjectName};
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type, cast};

use super::query::Selection;
use super::scope::Scope;
use super::{Binder, Environment, Progress, Purpose};
use crate::Statement;
use crate::catalog::Kind;
use crate::parse::syntax::{Read, Setting, Syntax};
use crate::parse::{parse, start};
use crate::statement::{Ddl, Execute, Select};
use crate::template::{FETCH_OPTIONS, OptionList, SUBSCRIBE_OPTIONS, Slot};

impl Binder<'_> {
    pub(super) fn statement(&mut self, syntax: Syntax) -> Result<Statement> {
        Ok(match syntax {
            Syntax::Read(read) => self.read_statement(&read)?,
            Syntax::Write(write) => Statement::Write(Box::new(self.write(&write)?)),
            Syntax::CopyFrom { table, columns, format } => {
                Statement::CopyFrom(self.copy_from(&table, &columns, format)?)
            }
            Syntax::CopyTable { table, columns, format } => {
                Statement::CopyTo(Box::new(Statement::Select(self.copy_table(&table, &columns)?)), format)
            }
            Syntax::CopyTo(read, format) => Statement::CopyTo(Box::new(self.read_statement(&read)?), format),
            Syntax::Explain(explained) => Statement::Explain(Box::new(self.statement(*explained)?)),
            Syntax::Declare { read, hold } => {
                Statement::Declare { statement: Box::new(self.read_statement(&read)?), hold }
            }
            Syntax::Fetch { count, options } => {
                self.options(&options, FETCH_OPTIONS).map(|()| Statement::Fetch { count })?
            }
            Syntax::Prepare { name, types, body } => {
                let types = types.iter().map(|ty| Ok(Some(self.data_type(ty)?.0))).collect::<Result<_>>()?;
                Statement::Prepare { name, types, source: self.source.tail(body)? }
            }
            Syntax::AdvanceClock(to) => {
                let operand = self.in_scope(Scope::default(), "ADVANCE CLOCK", |binder| binder.expr(&to))?;
                let mut to = self.assign(operand, &Field::new("clock", Type::TimestampTz), "expression")?;
                self.progress.lifter.lift(&mut to);
                Statement::AdvanceClock(to)
            }
            Syntax::Execute(name) => Statement::Execute(Execute { name, source: self.source.clone().into_owned() }),
            Syntax::Maintain { tag, tables } => {
                tables.iter().try_for_each(|table| self.relation(self.name(table)?).map(drop))?;
                Statement::Nothing(tag)
            }
            Syntax::Ddl(tag) => Statement::Ddl(Ddl { tag, source: self.source.clone().into_owned() }),
            Syntax::Complete(statement) => statement,
        })
    }

    fn read_statement(&mut self, read: &Read) -> Result<Statement> {
        match read {
            Read::Query(query) => self.query(query, &[]).map(|selection| Statement::Select(self.lift(selection))),
            Read::Subscribe { query, options } => {
                self.progress.purpose = Purpose::LiveQuery;
                let selection = self.query(&query.node, &[])?;
                self.options(options, SUBSCRIBE_OPTIONS)?;
                let select = self.lift(selection);
                self.progress.template = self.progress.lifter.template(self.source, query.range.clone());
                Ok(Statement::Subscribe(select))
            }
        }
    }

    fn lift(&mut self, Selection { mut query, fields }: Selection) -> Select {
        query.for_each_expr(&mut |expr| self.progress.lifter.lift(expr));
        let Progress { reads, origins, .. } = &self.progress;
        let origins = query.outputs.iter().map(|output| origins.get(&output.as_column()?).copied()).collect();
        Select { query: Arc::new(query), fields: fields.into(), reads: reads.iter().copied().collect(), origins }
    }

    fn copy_table(&mut self, table: &ObjectName, columns: &[Ident]) -> Result<Select> {
        let name = self.name(table)?;
        let table = self.relation(name)?;
        if !matches!(table.kind, Kind::Table(_)) {
            let message = format!("cannot copy from {} \"{}\"", table.kind.noun(), table.name);
            return Err(
                Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_hint("Try the COPY (SELECT ...) TO variant.")
            );
        }
        let selection = self.select_columns(name, &self.copied_columns(table, columns)?)?;
        Ok(self.lift(selection))
    }

    fn options(&mut self, settings: &[Setting], known: OptionList) -> Result<()> {
        for Setting { name, value } in settings {
            let at = start(name.span);
            let Some(&(name, ty)) = known.iter().find(|(known, _)| *known == name.value) else {
                if name.value == "since" {
                    return Err(self.unsupported("the option since, which is for streams,", at));
                }
                let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
                let error = self.error(SqlState::SYNTAX_ERROR, format!("option \"{}\" not recognized", name.value), at);
                return Err(error.with_hint(format!("The options are: {}.", names.join(", "))));
            };
            if self.progress.options.iter().any(|(given, _)| *given == name) {
                return Err(self.error(SqlState::SYNTAX_ERROR, "conflicting or redundant options", at));
            }
            let slot = self.option_value(name, value, ty).map_err(|error| self.source.place(error, at))?;
            self.progress.options.push((name, slot));
        }
        Ok(())
    }

    fn option_value(&mut self, name: &str, value: &ast::Expr, to: Type) -> Result<Slot> {
        if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(word), span }) = value
            && self.source.literal_at(start(*span)).is_none()
        {
            return Ok(Slot::Fixed(parse_text(to, word, self.environment.zone)?.into_owned()));
        }
        let operand = self.in_scope(Scope::default(), "options", |binder| binder.expr(value))?;
        let from = self.type_of(&operand).unwrap_or(to);
        let expr = self.convert(operand, from)?;
        match self.progress.lifter.slot(&expr) {
            Some(slot) if from == to => Ok(slot),
            Some(slot) if cast::context(from, to).is_some() => Ok(Slot::Cast { slot: Box::new(slot), from, to }),
            _ => {
                let message = format!("option \"{name}\" must be a literal or a parameter of type {to}");
                Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message))
            }
        }
    }

    fn execute_arguments(&mut self, name: &str, arguments: &[ast::Expr], types: &[Type]) -> Result<Vec<Expr>> {
        if arguments.len() != types.len() && !types.is_empty() {
            let message = format!("wrong number of parameters for prepared statement \"{name}\"");
            let detail = format!("Expected {} parameters but got {}.", types.len(), arguments.len());
            return Err(Error::new(SqlState::SYNTAX_ERROR, message).with_detail(detail));
        }
        let mut exprs = Vec::new();
        for (argument, &ty) in arguments.iter().zip(types) {
            let operand = self.in_scope(Scope::default(), "EXECUTE parameters", |binder| binder.expr(argument))?;
            let mut expr = self.assign(operand, &Field::new(format!("${}", exprs.len() + 1), ty), "expression")?;
            self.progress.lifter.fix(&mut expr);
            exprs.push(expr);
        }
        Ok(exprs)
    }
}

impl Execute {
    /// An expression for each of the prepared statement's parameters. They use no column and no slot.
    pub fn arguments(&self, types: &[Type], environment: &Environment<'_>) -> Result<Vec<Expr>> {
        let mut progress = Progress::default();
        let mut binder = Binder::new(&self.source, *environment, &mut progress);
        let bind = |(name, arguments): (String, Vec<_>)| binder.execute_arguments(&name, &arguments, types);
        parse(&self.source, |parser| parser.execute(), bind)
    }
}
