//! The extended protocol: named statements, and portals that hold their parameters and unsent rows.

use std::pin::pin;

use hashbrown::HashMap;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, TARGET_TYPE_BYTE_PORTAL,
    TARGET_TYPE_BYTE_STATEMENT,
};
use tidewatch_engine::{Prepared, Rows, Status, Tag, Then};
use tidewatch_types::{Error, Result, SqlState, Type, Value, Zone, format};

use super::connection::Connection;
use super::rows::{self, Formats};
use super::wire::{Step, violation};

/// Like 0, this leaves a parameter's type to be inferred.
const UNKNOWN_OID: u32 = 705;

pub struct Portal {
    prepared: Prepared,
    formats: Formats,
    progress: Progress,
}

enum Progress {
    Bound(Vec<Value<'static>>),
    Suspended(Rows),
    /// All its rows have been sent.
    Drained(Tag),
    /// It had no rows, or it failed.
    Spent,
}

impl Connection<'_> {
    pub(super) fn parse(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        if name.is_empty() {
            self.statements.remove("");
        } else if self.statements.contains_key(&name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        } else {
            self.session.limits().check_prepared_statements(named(&self.statements))?;
        }
        let types: Vec<_> = parse.type_oids.into_iter().map(declared_type).collect::<Result<_>>()?;
        self.statements.insert(name, self.session.prepare(&parse.query, &types)?);
        self.wire.send(ParseComplete::new());
        Ok(())
    }

    pub(super) fn bind(&mut self, bind: Bind) -> Result<()> {
        let (name, statement) = (bind.portal_name.unwrap_or_default(), bind.statement_name.unwrap_or_default());
        let prepared = self.statements.get(&statement).ok_or_else(|| no_statement(&statement))?.clone();
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(Error::new(SqlState::DUPLICATE_CURSOR, format!("cursor \"{name}\" already exists")));
        }
        if !name.is_empty() {
            self.session.limits().check_cursors(named(&self.portals))?;
        }
        let (given, needed) = (bind.parameters.len(), prepared.parameters().len());
        if given != needed {
            return Err(violation(format_args!(
                "bind message supplies {given} parameters, but prepared statement \"{statement}\" requires {needed}"
            )));
        }
        let formats = Formats::new(bind.parameter_format_codes, given, "parameter")?;
        let parameters = prepared.parameters().iter().zip(&bind.parameters).enumerate().map(|(at, (ty, bytes))| {
            let value = read_parameter(*ty, bytes.as_deref(), formats.is_binary(at), self.session.zone());
            value.map_err(|error| error.with_context(format!("{} parameter ${}", portal_title(&name), at + 1)))
        });
        let progress = Progress::Bound(parameters.collect::<Result<_>>()?);
        let formats = match self.session.columns(&prepared) {
            Some(columns) => Formats::new(bind.result_column_format_codes, columns.len(), "result column")?,
            None => Formats::default(),
        };
        self.portals.insert(name, Portal { prepared, formats, progress });
        self.wire.send(BindComplete::new());
        Ok(())
    }

    pub(super) fn describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        let text = Formats::default();
        let (columns, prepared, formats) = match describe.target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                let prepared = self.statements.get(&name).ok_or_else(|| no_statement(&name))?;
                self.wire.send(ParameterDescription::new(prepared.parameters().iter().map(|ty| ty.oid()).collect()));
                (self.session.columns(prepared), Some(prepared), &text)
            }
            TARGET_TYPE_BYTE_PORTAL => match self.portals.get(&name) {
                Some(portal) => (self.session.columns(&portal.prepared), Some(&portal.prepared), &portal.formats),
                // To PostgreSQL a cursor is a portal, and psycopg describes it as one.
                None => (Some(self.session.cursor_columns(&name).ok_or_else(|| no_portal(&name))?), None, &text),
            },
            other => return Err(violation(format_args!("invalid DESCRIBE message subtype {other}"))),
        };
        match columns {
            Some(columns) => {
                rows::describe(self.wire, &columns, prepared.into_iter().flat_map(Prepared::origins), formats)
            }
            None => self.wire.send(NoData::new()),
        }
        Ok(())
    }

    pub(super) async fn execute(&mut self, execute: Execute) -> Step {
        let name = execute.name.unwrap_or_default();
        let limit = usize::try_from(execute.max_rows).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let mut portal = self.portals.remove(&name).ok_or_else(|| match self.session.cursor_columns(&name) {
            Some(_) => Error::unsupported("an Execute message for a declared cursor").with_hint("Use FETCH."),
            None => no_portal(&name),
        })?;
        let step = self.advance(&name, &mut portal, limit).await;
        self.portals.insert(name, portal);
        step
    }

    async fn advance(&mut self, name: &str, portal: &mut Portal, limit: usize) -> Step {
        let mut rows = match std::mem::replace(&mut portal.progress, Progress::Spent) {
            Progress::Bound(parameters) => {
                let then = if self.wire.sync_is_next().await? { Then::Sync } else { Then::More };
                let (wire, prepared) = (&mut self.wire, &portal.prepared);
                let reply =
                    wire.unless_gone(prepared.may_wait(), pin!(self.session.run(prepared, parameters, then))).await??;
                let Some(rows) = self.answer(reply).await? else { return Ok(()) };
                rows
            }
            _ if self.session.status() == Status::Failed => {
                let message = "current transaction is aborted, commands ignored until end of transaction block";
                return Err(Error::new(SqlState::IN_FAILED_SQL_TRANSACTION, message).into());
            }
            Progress::Suspended(rows) => {
                self.session.resume(&rows);
                rows
            }
            Progress::Drained(tag) => {
                portal.progress = Progress::Drained(tag);
                self.complete(rows::counting(tag, 0));
                return Ok(());
            }
            Progress::Spent => {
                let message = format!("portal \"{name}\" cannot be run");
                return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message).into());
            }
        };
        let ending = self.send_rows(&mut rows, &portal.formats, limit).await?;
        portal.progress = ending.map_or(Progress::Suspended(rows), Progress::Drained);
        Ok(())
    }

    pub(super) fn close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&name)),
            TARGET_TYPE_BYTE_PORTAL => drop(self.portals.remove(&name)),
            other => return Err(violation(format_args!("invalid CLOSE message subtype {other}"))),
        }
        self.wire.send(CloseComplete::new());
        Ok(())
    }
}

fn named<T>(all: &HashMap<String, T>) -> usize {
    all.len() - usize::from(all.contains_key(""))
}

fn declared_type(oid: u32) -> Result<Option<Type>> {
    match (oid, Type::from_oid(oid)) {
        (0 | UNKNOWN_OID, _) => Ok(None),
        (_, Some(ty)) => Ok(Some(ty)),
        (_, None) => Err(Error::unsupported(format_args!("a parameter of the type with OID {oid}"))),
    }
}

fn read_parameter(ty: Type, bytes: Option<&[u8]>, is_binary: bool, zone: &Zone) -> Result<Value<'static>> {
    let value = match bytes {
        None => Value::Null,
        Some(bytes) if is_binary => format::parse_binary(ty, bytes)?,
        Some(bytes) => format::parse_text(ty, format::utf8(bytes)?, zone)?,
    };
    Ok(value.into_owned())
}

fn portal_title(name: &str) -> String {
    if name.is_empty() { "unnamed portal".into() } else { format!("portal \"{name}\"") }
}

pub fn no_statement(name: &str) -> Error {
    let title =
        if name.is_empty() { "unnamed prepared statement".into() } else { format!("prepared statement \"{name}\"") };
    Error::new(SqlState::INVALID_SQL_STATEMENT_NAME, format!("{title} does not exist"))
}

fn no_portal(name: &str) -> Error {
    Error::new(SqlState::INVALID_CURSOR_NAME, format!("portal \"{name}\" does not exist"))
}
