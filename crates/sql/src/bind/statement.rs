//! Binds each kind of statement, and the statements that wrap a query.

use std::sync::Arc;

use sqlparser::ast::{self, Ident, ObjectName};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type};

use super::access::denied;
use super::query::Selection;
use super::scope::Scope;
use super::{Binder, Environment, Progress, Purpose};
use crate::Statement;
use crate::catalog::{Kind, Privileges, Stream, Watermark};
use crate::parse::syntax::{Read, Setting, Spanned, Syntax};
use crate::parse::{is_streaming, parse, start};
use crate::statement::{Ddl, Execute, Select};
use crate::template::{FETCH_OPTIONS, SUBSCRIBE_OPTIONS};

const FOLLOWS_CLOCK: &str = "Its watermark follows the clock. Only a stream with the option rowtime can be advanced.";

impl Binder<'_> {
    pub(super) fn statement(&mut self, syntax: Syntax) -> Result<Statement> {
        Ok(match syntax {
            Syntax::Read(read) => self.read_statement(&read)?,
            Syntax::Write(write) => Statement::Write(Box::new(self.write(&write)?)),
            Syntax::RetryDeliveries(search) => Statement::Write(Box::new(self.retry_deliveries(&search)?)),
            Syntax::CopyFrom { table, columns, format } => {
                Statement::CopyFrom(self.copy_from(&table, &columns, format)?.into())
            }
            Syntax::CopyTable { table, columns, format } => {
                Statement::CopyTo(Box::new(Statement::Select(self.copy_table(&table, &columns)?)), format)
            }
            Syntax::CopyTo(read, format) => Statement::CopyTo(Box::new(self.read_statement(&read)?), format),
            Syntax::Explain(explained) => Statement::Explain(Box::new(self.statement(*explained)?)),
            Syntax::Analyze(analyzed) => Statement::Analyze(Box::new(self.statement(*analyzed)?)),
            Syntax::ExplainRule(name) => self.explain_rule(&name)?,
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
                self.require_superuser("advance the clock")?;
                Statement::AdvanceClock(self.target_time(
                    "ADVANCE CLOCK",
                    &to,
                    &Field::new("clock", Type::TimestampTz),
                )?)
            }
            Syntax::Backup => self.require_superuser("take a backup").map(|()| Statement::Backup)?,
            Syntax::AdvanceStream(stream, to) => self.advance_stream(&stream, &to)?,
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
            Read::Query(query) if is_streaming(&query.node) => {
                self.subscription(query, &[]).map(|select| Statement::Subscribe(Select { bare: true, ..select }))
            }
            Read::Query(query) => self.query(&query.node, &[]).map(|selection| Statement::Select(self.lift(selection))),
            Read::Subscribe { query, options } => self.subscription(query, options).map(Statement::Subscribe),
        }
    }

    fn subscription(&mut self, query: &Spanned<Box<ast::Query>>, options: &[Setting]) -> Result<Select> {
        let since = options.iter().find(|option| option.name.value == "since");
        let streams = is_streaming(&query.node) || self.names_streaming_relation(&query.node, since.is_some())?;
        self.progress.purpose = if streams { Purpose::StreamingQuery } else { Purpose::LiveQuery };
        let selection = self.query(&query.node, &[])?;
        let streaming = streams || selection.query.relation.tables().iter().any(|table| table.changed().is_some());
        self.options(options, SUBSCRIBE_OPTIONS)?;
        if let Some(since) = since.filter(|_| !streaming) {
            let error = self.unsupported("the option since, other than for a streaming query,", start(since.name.span));
            return Err(error.with_hint("Write SUBSCRIBE (SELECT STREAM …) WITH (since = …)."));
        }
        let select = Select { streaming, ..self.lift(selection) };
        self.progress.template = self.progress.lifter.template(self.source, query.range.clone());
        Ok(select)
    }

    /// Whether a query is only the name of a view that is `SELECT STREAM`, or of a stream that it `replays`.
    fn names_streaming_relation(&mut self, query: &ast::Query, replays: bool) -> Result<bool> {
        let Some(name) = self.bare_relation(query)? else { return Ok(false) };
        match &self.relation(name)?.kind {
            Kind::View(view) => self.stored(&view.query, |parser| parser.query(), |_, query| Ok(is_streaming(&query))),
            Kind::Stream(_) => Ok(replays),
            _ => Ok(false),
        }
    }

    fn advance_stream(&mut self, name: &ObjectName, to: &ast::Expr) -> Result<Statement> {
        let definition = self.relation(self.name(name)?)?;
        let wrong = |message: String| Error::new(SqlState::WRONG_OBJECT_TYPE, message);
        let refusal = |hint| Err(wrong(format!("cannot advance stream \"{}\"", definition.name)).with_hint(hint));
        let ty = match definition.as_stream() {
            None => return Err(wrong(format!("\"{}\" is not a stream", definition.name))),
            Some(_) if definition.is_system() => return Err(denied(definition).with_hint(FOLLOWS_CLOCK)),
            Some(Stream { query: Some(_), .. }) => return refusal("Advance the streams that its query reads."),
            Some(Stream { watermark: Watermark::Clock, .. }) => return refusal(FOLLOWS_CLOCK),
            Some(stream) => definition.columns[stream.rowtime].field.ty,
        };
        self.require(definition, Privileges::UPDATE)?;
        self.progress.reads.insert(definition.id);
        Ok(Statement::AdvanceStream(
            definition.id,
            self.target_time("ADVANCE STREAM", to, &Field::new("watermark", ty))?,
        ))
    }

    /// The time to which a `statement` advances something.
    fn target_time(&mut self, statement: &'static str, to: &ast::Expr, advanced: &Field) -> Result<Expr> {
        let operand = self.in_scope(Scope::default(), statement, |binder| binder.expr(to))?;
        let mut to = self.assign(operand, advanced, "expression")?;
        self.progress.lifter.lift(&mut to);
        Ok(to)
    }

    fn lift(&mut self, Selection { mut query, fields, .. }: Selection) -> Select {
        query.for_each_expr(&mut |expr| self.progress.lifter.lift(expr));
        let Progress { reads, origins, .. } = &self.progress;
        let origins = query.outputs.iter().map(|output| origins.get(&output.as_column()?).copied()).collect();
        let reads = reads.iter().copied().collect();
        Select {
            query: Arc::new(query),
            fields: fields.into(),
            reads,
            origins,
            streaming: false,
            bare: false,
            veils: self.progress.rights.veils,
        }
    }

    fn copy_table(&mut self, table: &ObjectName, columns: &[Ident]) -> Result<Select> {
        let name = self.name(table)?;
        let table = self.relation(name)?;
        if !matches!(table.kind, Kind::Table(_) | Kind::Stream(_) | Kind::Window(_)) && table.as_mirror().is_none() {
            let message = format!("cannot copy from {} \"{}\"", table.kind.noun(), table.name);
            return Err(
                Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_hint("Try the COPY (SELECT ...) TO variant.")
            );
        }
        let selection = self.select_columns(name, &self.copied_columns(table, columns)?)?;
        Ok(self.lift(selection))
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
        binder.act_as_user();
        let bind = |(name, arguments): (String, Vec<_>)| binder.execute_arguments(&name, &arguments, types);
        parse(&self.source, |parser| parser.execute(), bind)
    }
}
