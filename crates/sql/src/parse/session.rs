//! Statements about transactions and settings, which need no binding.

use tidewatch_types::Result;
use tidewatch_types::format::quote_identifier;

use super::Parser;
use crate::Statement;
use crate::statement::SetConstraints;

/// Settings that have a phrase as well as a name.
const PHRASES: [(&str, &str); 3] = [
    ("TIME ZONE", "timezone"),
    ("TRANSACTION ISOLATION LEVEL", "transaction_isolation"),
    ("SESSION AUTHORIZATION", "session_authorization"),
];

impl Parser<'_> {
    /// Reads what follows `verb`, if that starts such a statement.
    pub(super) fn session_statement(&mut self, verb: &str) -> Result<Option<Statement>> {
        Ok(Some(match verb {
            "BEGIN" => {
                self.eat_any(&["WORK", "TRANSACTION"]);
                Statement::Begin { tag: "BEGIN", read_only: self.transaction_modes()? }
            }
            "START" => {
                self.expect("TRANSACTION")?;
                Statement::Begin { tag: "START TRANSACTION", read_only: self.transaction_modes()? }
            }
            "COMMIT" | "END" => self.end_transaction(verb, Statement::Commit)?,
            "ROLLBACK" | "ABORT" => self.end_transaction(verb, Statement::Rollback)?,
            "SET" => self.set()?,
            "RESET" => Statement::Reset(self.unless_all(Self::setting_name)?),
            "SHOW" => Statement::Show(self.unless_all(Self::setting_name)?),
            "DEALLOCATE" => {
                self.eat("PREPARE");
                Statement::Deallocate(self.unless_all(Self::name)?.map(|name| name.value))
            }
            "SAVEPOINT" => Statement::Savepoint(self.name()?.value),
            "RELEASE" => Statement::Release(self.savepoint_name()?),
            "DISCARD" => match self.eat_any(&["ALL", "SEQUENCES", "PLANS", "TEMP", "TEMPORARY"]) {
                Some("ALL") => Statement::DiscardAll,
                Some("SEQUENCES") => Statement::DiscardSequences,
                Some("PLANS") => Statement::Nothing("DISCARD PLANS"),
                Some(_) => Statement::Nothing("DISCARD TEMP"),
                None => return Err(self.unexpected()),
            },
            "FLUSH" => Statement::Flush,
            _ => return Ok(None),
        }))
    }

    fn unless_all<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (!self.eat("ALL")).then(|| rule(self)).transpose()
    }

    /// Returns whether the transaction is read-only, if that is said.
    fn transaction_modes(&mut self) -> Result<Option<bool>> {
        let mut read_only = None;
        while !self.at_end() {
            let mode = if self.eat("ISOLATION LEVEL") {
                self.eat_any(&["SERIALIZABLE", "REPEATABLE READ", "READ COMMITTED", "READ UNCOMMITTED"])
            } else {
                self.eat_any(&["READ ONLY", "READ WRITE", "DEFERRABLE", "NOT DEFERRABLE"])
            };
            match mode.ok_or_else(|| self.unexpected())? {
                "READ ONLY" => read_only = Some(true),
                "READ WRITE" => read_only = Some(false),
                _ => {}
            }
            self.eat(",");
        }
        Ok(read_only)
    }

    fn end_transaction(&mut self, verb: &str, statement: Statement) -> Result<Statement> {
        self.eat_any(&["WORK", "TRANSACTION"]);
        if verb == "ROLLBACK" && self.eat("TO") {
            return self.savepoint_name().map(Statement::RollbackTo);
        }
        self.refuse(verb, &["AND CHAIN"])?;
        self.eat("AND NO CHAIN");
        Ok(statement)
    }

    fn savepoint_name(&mut self) -> Result<String> {
        if !self.peek(1).is_empty() {
            self.expect("SAVEPOINT")?;
        }
        Ok(self.name()?.value)
    }

    /// The value of `search_path`, in which a string too is one name.
    pub(super) fn schema_list(&mut self) -> Result<String> {
        let names = self.list(Self::plain_value)?;
        Ok(names.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", "))
    }

    fn setting_name(&mut self) -> Result<String> {
        match PHRASES.iter().find(|(phrase, _)| self.eat(phrase)) {
            Some((_, name)) => Ok((*name).into()),
            None => {
                let name = self.qualified_name()?;
                let parts: Vec<_> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
                Ok(parts.join(".").to_ascii_lowercase())
            }
        }
    }

    fn set_constraints(&mut self) -> Result<Statement> {
        let names = if self.eat("ALL") { Vec::new() } else { self.list(|parser| Ok(parser.name()?.value))? };
        if self.sees(".") {
            return Err(self.unsupported("SET CONSTRAINTS with a schema"));
        }
        let timing = self.eat_any(&["DEFERRED", "IMMEDIATE"]).ok_or_else(|| self.unexpected())?;
        Ok(Statement::SetConstraints(SetConstraints { names, deferred: timing == "DEFERRED" }))
    }

    fn set(&mut self) -> Result<Statement> {
        if self.eat("SESSION CHARACTERISTICS AS TRANSACTION") {
            return Ok(self.transaction_modes()?.map_or(Statement::Nothing("SET"), |read_only| Statement::Set {
                name: "default_transaction_read_only".into(),
                value: Some(if read_only { "on" } else { "off" }.into()),
                local: false,
            }));
        }
        if self.eat("CONSTRAINTS") {
            return self.set_constraints();
        }
        let local = self.eat_any(&["LOCAL", "SESSION"]) == Some("LOCAL");
        self.refuse("SET SESSION", &["AUTHORIZATION"])?;
        self.refuse("SET", &["SESSION AUTHORIZATION", "TRANSACTION SNAPSHOT", "TIME ZONE INTERVAL", "XML OPTION"])?;
        let name = match self.eat_any(&["TRANSACTION", "TIME ZONE", "NAMES", "SCHEMA", "ROLE TO", "ROLE =", "ROLE"]) {
            Some("TRANSACTION") => return Ok(Statement::SetTransaction { read_only: self.transaction_modes()? }),
            Some("TIME ZONE") => "timezone".into(),
            Some("NAMES") => "client_encoding".into(),
            Some("SCHEMA") => "search_path".into(),
            Some(_) => "role".into(),
            None => {
                let name = self.setting_name()?;
                self.refuse("SET …", &["FROM CURRENT"])?;
                self.eat_any(&["TO", "="]).ok_or_else(|| self.unexpected())?;
                name
            }
        };
        let is_default = self.eat("DEFAULT") || (name == "timezone" && self.eat("LOCAL"));
        let value = match name.as_str() {
            _ if is_default => None,
            "search_path" => Some(self.schema_list()?),
            _ => Some(self.list(Self::plain_value)?.join(", ")),
        };
        Ok(Statement::Set { name, value, local })
    }
}
