//! Tells statements apart, and reads subscriptions, cursors and prepared statements.

use sqlparser::ast::{Expr, Query, SetExpr, Table, Value};
use sqlparser::tokenizer::Token;
use tidewatch_types::{Error, Result, SqlState};

use super::Parser;
use super::syntax::{Read, Setting, Syntax};
use crate::Statement;

const QUERY_STARTS: [&str; 5] = ["SELECT", "VALUES", "TABLE", "WITH", "("];

const REFUSED: &[&str] = &[
    "CALL",
    "CHECKPOINT",
    "CLUSTER",
    "COMMIT PREPARED",
    "DO",
    "IMPORT",
    "LISTEN",
    "LOAD",
    "LOCK",
    "MERGE",
    "MOVE",
    "NOTIFY",
    "PREPARE TRANSACTION",
    "REINDEX",
    "ROLLBACK PREPARED",
    "SECURITY LABEL",
    "UNLISTEN",
];

impl Parser<'_> {
    pub fn statement(&mut self) -> Result<Syntax> {
        if self.sees_write() {
            return self.write().map(|write| Syntax::Write(Box::new(write)));
        }
        if self.sees_query() || self.sees("SUBSCRIBE") {
            return self.read().map(Syntax::Read);
        }
        if self.sees_ddl() {
            return self.ddl().map(|(tag, _)| Syntax::Ddl(tag));
        }
        if self.sees("EXECUTE") {
            return self.execute().map(|(name, _)| Syntax::Execute(name));
        }
        self.refuse("", REFUSED)?;
        let (at, verb) = (self.offset(), self.peek(0).to_ascii_uppercase());
        self.library.advance_token();
        match verb.as_str() {
            "ADVANCE" if self.eat("STREAM") => {
                let stream = self.qualified_name()?;
                self.expect("TO").and_then(|()| self.expr()).map(|to| Syntax::AdvanceStream(stream, Box::new(to)))
            }
            "ADVANCE" => {
                self.expect("CLOCK TO").and_then(|()| self.expr()).map(|to| Syntax::AdvanceClock(Box::new(to)))
            }
            "RETRY" if self.eat("DELIVERIES") => {
                let search = super::syntax::Search { from: Vec::new(), filter: self.after("WHERE", Self::expr)? };
                Ok(Syntax::RetryDeliveries(Box::new(search)))
            }
            "BACKUP" => self.expect("TO STDOUT").map(|()| Syntax::Backup),
            "COPY" => self.copy(),
            "EXPLAIN" => self.explain(),
            "DECLARE" => self.declare(),
            "FETCH" => self.fetch(),
            "CLOSE" if self.eat("ALL") => Ok(Syntax::Complete(Statement::CloseAll)),
            "CLOSE" => self.cursor_name().map(|()| Syntax::Complete(Statement::Close)),
            "PREPARE" => self.prepare(),
            "ANALYZE" | "ANALYSE" => self.maintain("ANALYZE"),
            "VACUUM" => self.maintain("VACUUM"),
            _ => self.session_statement(&verb)?.map(Syntax::Complete).ok_or_else(|| self.source.syntax_error(at)),
        }
    }

    pub(super) fn sees_query(&self) -> bool {
        QUERY_STARTS.iter().any(|start| self.sees(start))
    }

    pub(super) fn read(&mut self) -> Result<Read> {
        if !self.eat("SUBSCRIBE") {
            return self.spanned(Self::query).map(Read::Query);
        }
        self.eat("TO");
        let query =
            self.spanned(|parser| if parser.sees_query() { parser.query() } else { parser.whole_relation() })?;
        Ok(Read::Subscribe { query, options: self.options()? })
    }

    /// A relation's name, as the query `TABLE name`.
    fn whole_relation(&mut self) -> Result<Box<Query>> {
        let first = self.name()?;
        let table = match self.after(".", Self::name)? {
            Some(second) => Table { schema_name: Some(first), table_name: Some(second) },
            None => Table { schema_name: None, table_name: Some(first) },
        };
        Ok(Box::new(Query {
            with: None,
            body: Box::new(SetExpr::Table(Box::new(table))),
            order_by: None,
            limit_clause: None,
            fetch: None,
            locks: Vec::new(),
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: Vec::new(),
        }))
    }

    pub(super) fn options(&mut self) -> Result<Vec<Setting>> {
        let options = self.after("WITH", |parser| parser.parenthesized(|parser| parser.list(Self::option)))?;
        Ok(options.unwrap_or_default())
    }

    /// `name [=] value`, where a word stands for itself and no value for `true`.
    pub(super) fn option(&mut self) -> Result<Setting> {
        let name = self.label()?;
        let word = |text: String| Expr::Value(Value::SingleQuotedString(text).with_span(name.span));
        let value = if !self.eat("=") && (self.sees(",") || self.sees(")")) {
            word("true".into())
        } else if matches!(self.library.peek_token_ref().token, Token::Word(_)) && matches!(self.peek(1), "," | ")") {
            word(self.plain_value()?)
        } else {
            self.expr()?
        };
        Ok(Setting { name, value })
    }

    fn explain(&mut self) -> Result<Syntax> {
        let mut analyzes = self.eat("ANALYZE") || self.eat("ANALYSE");
        if !analyzes && self.sees("(") && !QUERY_STARTS.iter().any(|start| self.peek(1).eq_ignore_ascii_case(start)) {
            analyzes = self.optional_list(Self::explain_option)?.into_iter().flatten().last() == Some(true);
        }
        self.eat("VERBOSE");
        self.refuse("EXPLAIN", &["EXECUTE", "DECLARE", "CREATE", "MERGE", "REFRESH"])?;
        if analyzes {
            self.refuse("EXPLAIN ANALYZE", &["RULE"])?;
        }
        if self.eat("RULE") {
            return self.qualified_name().map(Syntax::ExplainRule);
        }
        let explained = if self.sees_write() { self.statement()? } else { Syntax::Read(self.read()?) };
        Ok(if analyzes { Syntax::Analyze } else { Syntax::Explain }(Box::new(explained)))
    }

    /// Gives the value of `ANALYZE`. Passes an option that only chooses how much of PostgreSQL's own detail is shown.
    fn explain_option(&mut self) -> Result<Option<bool>> {
        let (at, name) = (self.offset(), self.label()?.value);
        let value = if matches!(self.peek(0), "," | ")") { "true".into() } else { self.plain_value()?.to_lowercase() };
        let error = match (name.as_str(), value.as_str()) {
            ("buffers" | "costs" | "settings" | "summary" | "timing" | "verbose" | "wal", _) | ("format", "text") => {
                return Ok(None);
            }
            ("analyze" | "analyse", "true" | "on" | "1") => return Ok(Some(true)),
            ("analyze" | "analyse", "false" | "off" | "0") => return Ok(Some(false)),
            ("analyze" | "analyse", _) => {
                Error::new(SqlState::SYNTAX_ERROR, format!("{name} requires a Boolean value"))
            }
            ("format", _) => Error::unsupported(format!("EXPLAIN in format {value}")),
            _ => Error::new(SqlState::SYNTAX_ERROR, format!("unrecognized EXPLAIN option \"{name}\"")),
        };
        Err(self.source.place(error, at))
    }

    /// Passes a cursor's name, which the source has already found.
    fn cursor_name(&mut self) -> Result<()> {
        let at = self.offset();
        if self.name()?.value == self.source.cursor() { Ok(()) } else { Err(self.source.syntax_error(at)) }
    }

    fn declare(&mut self) -> Result<Syntax> {
        self.cursor_name()?;
        while self.eat_any(&["NO SCROLL", "INSENSITIVE", "ASENSITIVE"]).is_some() {}
        self.refuse("a cursor that is", &["BINARY", "SCROLL"])?;
        self.expect("CURSOR")?;
        let hold = self.eat_any(&["WITH HOLD", "WITHOUT HOLD"]) == Some("WITH HOLD");
        self.expect("FOR")?;
        Ok(Syntax::Declare { read: self.read()?, hold })
    }

    fn fetch(&mut self) -> Result<Syntax> {
        self.refuse("FETCH", &["PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD"])?;
        self.eat_any(&["NEXT", "FORWARD"]);
        let count = if self.eat("ALL") {
            None
        } else if self.sees("-") || self.sees("0") {
            return Err(self.unsupported("FETCH of no rows or backward"));
        } else if let Ok(count) = self.peek(0).parse() {
            self.library.advance_token();
            Some(count)
        } else {
            Some(1)
        };
        self.eat_any(&["FROM", "IN"]);
        self.cursor_name()?;
        Ok(Syntax::Fetch { count, options: self.options()? })
    }

    fn prepare(&mut self) -> Result<Syntax> {
        let name = self.name()?.value;
        let types = self.optional_list(Self::data_type)?;
        self.expect("AS")?;
        self.refuse("", &["MERGE"])?;
        let body = self.offset();
        if !(self.sees_query() || self.sees("SUBSCRIBE") || self.sees_write()) {
            return Err(self.unexpected());
        }
        self.statement()?;
        Ok(Syntax::Prepare { name, types, body })
    }

    /// The name and arguments of an `EXECUTE`.
    pub fn execute(&mut self) -> Result<(String, Vec<Expr>)> {
        self.expect("EXECUTE")?;
        Ok((self.name()?.value, self.optional_list(Self::expr)?))
    }

    fn maintain(&mut self, tag: &'static str) -> Result<Syntax> {
        self.optional_list(|parser| {
            parser.label()?;
            (!matches!(parser.peek(0), "," | ")")).then(|| parser.plain_value()).transpose()
        })?;
        while self.eat_any(&["FULL", "FREEZE", "VERBOSE", "ANALYZE", "ANALYSE"]).is_some() {}
        let table = |parser: &mut Self| {
            let name = parser.qualified_name()?;
            parser.optional_list(Self::name).map(|_| name)
        };
        Ok(Syntax::Maintain { tag, tables: if self.at_end() { Vec::new() } else { self.list(table)? } })
    }
}
