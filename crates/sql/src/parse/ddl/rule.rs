//! `CREATE RULE`, and what `ALTER RULE` has of its own.

use tidewatch_types::Result;

use super::syntax::{Alter, Ddl, NewRule, On};
use crate::catalog::Remedy;
use crate::parse::Parser;
use crate::parse::syntax::Write;

const OTHER_STATEMENTS: [&str; 9] =
    ["SELECT", "WITH", "VALUES", "MERGE", "TRUNCATE", "COPY", "CREATE", "ALTER", "DROP"];

impl Parser<'_> {
    pub(super) fn rule(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        if self.sees("AS ON") {
            return Err(self
                .unsupported("a rule that rewrites statements")
                .with_hint("Write ON CHANGES(table) DO (…)."));
        }
        self.expect("ON")?;
        let (on, alias) = (self.trigger()?, self.after("AS", Self::name)?);
        self.expect("DO")?;
        let body = self.spanned(Self::rule_body)?;
        Ok(Ddl::Rule(Box::new(NewRule { name, or_replace, if_not_exists, on, alias, body })))
    }

    fn trigger(&mut self) -> Result<On> {
        if self.sees("CHANGES (") && self.eat("CHANGES") {
            return self.parenthesized(Self::qualified_name).map(On::Changes);
        }
        // A stream may be called `schedule`.
        if ["SCHEDULE DO", "SCHEDULE AS", "SCHEDULE ."].iter().any(|phrase| self.sees(phrase)) || !self.eat("SCHEDULE")
        {
            return self.qualified_name().map(On::Stream);
        }
        if self.sees_name() {
            return Ok(On::Due(self.qualified_name()?, self.parenthesized(Self::name)?));
        }
        self.spanned(Self::string).map(On::Schedule)
    }

    /// Writes in parentheses, parted by semicolons.
    pub fn rule_body(&mut self) -> Result<Vec<Write>> {
        self.parenthesized(|parser| {
            let mut writes = vec![parser.rule_statement()?];
            while parser.eat(";") {
                if !parser.sees(")") && !parser.sees(";") {
                    writes.push(parser.rule_statement()?);
                }
            }
            Ok(writes)
        })
    }

    fn rule_statement(&mut self) -> Result<Write> {
        if !self.sees_write() {
            return Err(match OTHER_STATEMENTS.iter().find(|word| self.sees(word)) {
                Some(word) => self
                    .unsupported(format!("{} in a rule", word.replace("WITH", "SELECT")))
                    .with_hint("A rule's statements are INSERT, UPDATE and DELETE."),
                None => self.unexpected(),
            });
        }
        let write = self.write()?;
        if write.returning.is_empty() { Ok(write) } else { Err(self.unsupported("RETURNING in a rule")) }
    }

    pub(super) fn rule_action(&mut self) -> Result<Alter> {
        match self.eat_any(&["RETRY", "SKIP", "ENABLE", "DISABLE"]) {
            Some("RETRY") => Ok(Alter::Remedy(Remedy::Retry)),
            Some("SKIP") => Ok(Alter::Remedy(Remedy::Skip)),
            Some(word) => Ok(Alter::Enable(word == "ENABLE")),
            None => Err(self.unknown_action("rule")),
        }
    }
}
