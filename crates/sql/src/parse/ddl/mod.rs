//! Statements that change the catalog.

pub mod access;
mod alter;
pub mod notification;
mod routine;
mod rule;
mod sequence;
mod sink;
mod source;
mod stream;
pub mod syntax;
mod table;
mod window;

use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Token;
use tidewatch_types::{Error, Result, SqlState};

use self::syntax::{Ddl, Index, Member, Object, View};
use super::{COLLATIONS, Parser};
use crate::catalog::IndexOrder;

/// Each kind of object, with the command tags of `ALTER` and `DROP`.
const KINDS: [[&str; 3]; 15] = [
    ["schema", "ALTER SCHEMA", "DROP SCHEMA"],
    ["table", "ALTER TABLE", "DROP TABLE"],
    ["stream", "ALTER STREAM", "DROP STREAM"],
    ["window", "ALTER WINDOW", "DROP WINDOW"],
    ["index", "ALTER INDEX", "DROP INDEX"],
    ["view", "ALTER VIEW", "DROP VIEW"],
    ["materialized view", "ALTER MATERIALIZED VIEW", "DROP MATERIALIZED VIEW"],
    ["sequence", "ALTER SEQUENCE", "DROP SEQUENCE"],
    ["source", "ALTER SOURCE", "DROP SOURCE"],
    ["sink", "ALTER SINK", "DROP SINK"],
    ["rule", "ALTER RULE", "DROP RULE"],
    ["notification", "ALTER NOTIFICATION", "DROP NOTIFICATION"],
    ["channel", "ALTER CHANNEL", "DROP CHANNEL"],
    ["function", "ALTER FUNCTION", "DROP FUNCTION"],
    ["aggregate", "ALTER AGGREGATE", "DROP AGGREGATE"],
];

/// What else may follow `CREATE`, `ALTER` or `DROP`, in PostgreSQL or in the rest of Tidewatch's language.
const REFUSED: &str = "ACCESS METHOD,CAST,COLLATION,CONSTRAINT TRIGGER,CONVERSION,DATABASE,DEFAULT CONVERSION,\
    DEFAULT PRIVILEGES,DOMAIN,EVENT TRIGGER,EXTENSION,FOREIGN,GLOBAL TEMPORARY,LANGUAGE,LARGE OBJECT,LOCAL TEMPORARY,\
    OPERATOR,PROCEDURAL LANGUAGE,PROCEDURE,PUBLICATION,RECURSIVE VIEW,ROUTINE,SERVER,STATISTICS,SUBSCRIPTION,SYSTEM,\
    TABLESPACE,TEMP,TEMPLATE,TEMPORARY,TEXT SEARCH,TRANSFORM,TRIGGER,TRUSTED,TYPE,UNLOGGED,USER MAPPING";

/// They order text by its bytes, as every index here does.
const BYTE_ORDERS: [&str; 3] = ["text_pattern_ops", "varchar_pattern_ops", "bpchar_pattern_ops"];

impl Parser<'_> {
    pub(super) fn sees_ddl(&self) -> bool {
        ["CREATE", "ALTER", "DROP", "COMMENT", "TRUNCATE", "REFRESH", "GRANT", "REVOKE", "REASSIGN"]
            .iter()
            .any(|verb| self.sees(verb))
    }

    /// A statement, with its command tag.
    pub fn ddl(&mut self) -> Result<(&'static str, Ddl)> {
        if let Some((tag, access)) = self.access()? {
            return Ok((tag, Ddl::Access(access)));
        }
        match self.eat_any(&["CREATE", "ALTER", "DROP", "COMMENT ON", "TRUNCATE", "REFRESH MATERIALIZED VIEW"]) {
            Some("CREATE") => self.create(),
            Some("ALTER") => self.kind("ALTER").and_then(|[noun, tag, _]| Ok((tag, self.alter(noun)?))),
            Some("DROP") if self.eat("TEMPLATE") => Ok((
                "DROP TEMPLATE",
                Ddl::DropTemplate { if_exists: self.eat("IF EXISTS"), template: self.template()? },
            )),
            Some("DROP") => self.kind("DROP").and_then(|[noun, _, tag]| Ok((tag, self.drop_objects(noun)?))),
            Some("COMMENT ON") => Ok(("COMMENT", self.comment()?)),
            Some("TRUNCATE") => Ok(("TRUNCATE TABLE", self.truncate()?)),
            Some(tag) => Ok((tag, self.refresh()?)),
            None => Err(self.unexpected()),
        }
    }

    fn create(&mut self) -> Result<(&'static str, Ddl)> {
        let or_replace = self.eat("OR REPLACE");
        if self.eat("RULE") {
            return Ok(("CREATE RULE", self.rule(or_replace)?));
        }
        match self.eat_any(&["NOTIFICATION", "TEMPLATE", "CHANNEL"]) {
            Some("NOTIFICATION") => return Ok(("CREATE NOTIFICATION", self.notification(or_replace)?)),
            Some("TEMPLATE") => {
                return Ok(("CREATE TEMPLATE", Ddl::Template { template: self.template()?, or_replace }));
            }
            Some(_) => return Ok(("CREATE CHANNEL", self.channel(or_replace)?)),
            None => {}
        }
        if self.eat("SINK") {
            return Ok(("CREATE SINK", self.sink(or_replace)?));
        }
        if self.eat("SOURCE") {
            return Ok(("CREATE SOURCE", self.data_source(or_replace)?));
        }
        let kinds = [
            "STREAM",
            "WINDOW",
            "VIEW",
            "MATERIALIZED VIEW",
            "FUNCTION",
            "AGGREGATE",
            "SCHEMA",
            "TABLE",
            "SEQUENCE",
            "INDEX",
            "UNIQUE INDEX",
        ];
        Ok(match self.eat_any(if or_replace { &kinds[..6] } else { &kinds }) {
            Some("STREAM") => ("CREATE STREAM", self.stream(or_replace)?),
            Some("WINDOW") => ("CREATE WINDOW", self.window(or_replace)?),
            Some("VIEW") => ("CREATE VIEW", self.view(or_replace, false)?),
            Some("MATERIALIZED VIEW") => ("CREATE MATERIALIZED VIEW", self.view(or_replace, true)?),
            Some("FUNCTION") => ("CREATE FUNCTION", self.function(or_replace)?),
            Some("AGGREGATE") => ("CREATE AGGREGATE", self.aggregate(or_replace)?),
            Some("SCHEMA") => ("CREATE SCHEMA", self.schema()?),
            Some("TABLE") => self.table()?,
            Some("SEQUENCE") => ("CREATE SEQUENCE", self.sequence()?),
            Some(index) => ("CREATE INDEX", self.index(index != "INDEX")?),
            None => return Err(self.unknown_kind("CREATE")),
        })
    }

    fn kind(&mut self, verb: &str) -> Result<[&'static str; 3]> {
        KINDS.into_iter().find(|[noun, ..]| self.eat(noun)).ok_or_else(|| self.unknown_kind(verb))
    }

    fn unknown_kind(&self, verb: &str) -> Error {
        self.refuse(verb, &REFUSED.split(',').collect::<Vec<_>>()).err().unwrap_or_else(|| self.unexpected())
    }

    fn object(&mut self, noun: &'static str) -> Result<Object> {
        let name = if noun == "schema" { vec![self.name()?].into() } else { self.qualified_name()? };
        if noun == "rule" && self.sees("ON") {
            return Err(self
                .unsupported("a rule that belongs to a table")
                .with_hint("Name the rule alone, without ON."));
        }
        let has_arguments = matches!(noun, "function" | "aggregate") && self.sees("(");
        Ok(Object { noun, name, arguments: has_arguments.then(|| self.argument_types()).transpose()? })
    }

    fn drop_objects(&mut self, noun: &'static str) -> Result<Ddl> {
        if noun == "index" {
            self.eat("CONCURRENTLY");
        }
        let (if_exists, objects) = (self.eat("IF EXISTS"), self.list(|parser| parser.object(noun))?);
        Ok(Ddl::Drop { objects, if_exists, cascade: self.cascades() })
    }

    fn cascades(&mut self) -> bool {
        self.eat_any(&["CASCADE", "RESTRICT"]) == Some("CASCADE")
    }

    fn truncate(&mut self) -> Result<Ddl> {
        self.eat("TABLE");
        let tables = self.list(Self::table_name)?;
        let restart = self.eat_any(&["RESTART IDENTITY", "CONTINUE IDENTITY"]) == Some("RESTART IDENTITY");
        Ok(Ddl::Truncate { tables, restart, cascade: self.cascades() })
    }

    fn refresh(&mut self) -> Result<Ddl> {
        self.eat("CONCURRENTLY");
        let name = self.qualified_name()?;
        self.refuse("a materialized view", &["WITH NO DATA"])?;
        self.eat("WITH DATA");
        Ok(Ddl::Refresh(name))
    }

    fn comment(&mut self) -> Result<Ddl> {
        self.refuse("COMMENT ON", &["ROLE"])?;
        let of_table = |name, member| (Object::named("table", name), Some(member));
        let (object, member) = if self.eat("COLUMN") {
            self.table_and_column().map(|(table, column)| of_table(table, Member::Column(column)))?
        } else if let Some(constraint) = self.after("CONSTRAINT", Self::name)? {
            self.expect("ON")?;
            of_table(self.qualified_name()?, Member::Constraint(constraint))
        } else {
            let [noun, ..] = self.kind("COMMENT ON")?;
            (self.object(noun)?, None)
        };
        Ok(Ddl::Comment { object, member, text: self.comment_text()? })
    }

    /// `IS 'text'`. An empty comment is none.
    fn comment_text(&mut self) -> Result<Option<String>> {
        self.expect("IS")?;
        Ok(if self.eat("NULL") { None } else { Some(self.string()?).filter(|text| !text.is_empty()) })
    }

    /// `table.column`.
    fn table_and_column(&mut self) -> Result<(ObjectName, Ident)> {
        let mut parts = vec![self.name()?];
        while self.eat(".") {
            parts.push(self.name()?);
        }
        match parts.pop().filter(|_| !parts.is_empty()) {
            Some(column) => Ok((parts.into(), column)),
            None => Err(Error::new(SqlState::SYNTAX_ERROR, "column name must be qualified")),
        }
    }

    fn schema(&mut self) -> Result<Ddl> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = (!self.sees("AUTHORIZATION")).then(|| self.name()).transpose()?;
        let owner = self.after("AUTHORIZATION", Self::role_name)?;
        self.refuse("CREATE SCHEMA …", &["CREATE", "GRANT"])?;
        Ok(Ddl::Schema { name, if_not_exists, owner })
    }

    fn index(&mut self, unique: bool) -> Result<Ddl> {
        self.eat("CONCURRENTLY");
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = (if_not_exists || !self.sees("ON")).then(|| self.name()).transpose()?;
        self.expect("ON")?;
        let table = self.table_name()?;
        if self.eat("USING") && !self.eat("btree") {
            return Err(self.unsupported(format!("index method {}", self.peek(0))));
        }
        let column = |parser: &mut Self| {
            let name = parser.index_column()?;
            let descending = parser.eat_any(&["ASC", "DESC"]) == Some("DESC");
            let nulls_first =
                parser.eat_any(&["NULLS FIRST", "NULLS LAST"]).map_or(descending, |at| at == "NULLS FIRST");
            Ok((name, IndexOrder { descending, nulls_first }))
        };
        let (columns, order) = self.parenthesized(|parser| parser.list(column))?.into_iter().unzip();
        self.eat("NULLS DISTINCT");
        self.storage_parameters()?;
        self.refuse("CREATE INDEX …", &["INCLUDE", "NULLS NOT DISTINCT", "TABLESPACE"])?;
        let condition = self.after("WHERE", |parser| parser.spanned(Self::expr))?.map(Box::new);
        Ok(Ddl::Index(Index { name, if_not_exists, table, columns, order, unique, condition }))
    }

    pub(super) fn index_column(&mut self) -> Result<Ident> {
        if self.sees("(") || self.peek(1) == "(" {
            return Err(self.unsupported("an index on an expression"));
        }
        let name = self.name()?;
        self.collation()?;
        if self.eat_any(&BYTE_ORDERS).is_none() && self.sees_name() && !self.sees("NULLS") {
            return Err(self.unsupported(format!("the operator class {}", self.peek(0))));
        }
        Ok(name)
    }

    fn view(&mut self, or_replace: bool, materialized: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (materialized && !or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        let columns = self.optional_list(Self::name)?;
        if materialized {
            self.storage_parameters()?;
        }
        self.refuse("a view with", &["TABLESPACE", "USING", "WITH"])?;
        self.expect("AS")?;
        let query = self.spanned(Self::query)?;
        self.refuse("a view", &["WITH NO DATA", "WITH CHECK OPTION", "WITH LOCAL", "WITH CASCADED"])?;
        if materialized {
            self.eat("WITH DATA");
        }
        Ok(Ddl::View(View { name, or_replace, if_not_exists, materialized, columns, query }))
    }

    /// Passes any `WITH (…)` that tunes how PostgreSQL lays out or vacuums its pages, and so changes no answer.
    fn storage_parameters(&mut self) -> Result<()> {
        let parameter = |parser: &mut Self| {
            let name = parser.qualified_name()?.to_string();
            let prefixes = ["fillfactor", "autovacuum_", "toast", "parallel_workers", "deduplicate_items", "vacuum_"];
            if !prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                return Err(Error::new(
                    SqlState::INVALID_PARAMETER_VALUE,
                    format!("unrecognized parameter \"{name}\""),
                ));
            }
            parser.after("=", Self::plain_value)
        };
        self.after("WITH", |parser| parser.parenthesized(|parser| parser.list(parameter))).map(drop)
    }

    /// Passes any `COLLATE` that names the one collation there is, and returns whether there was one.
    fn collation(&mut self) -> Result<bool> {
        if !self.eat("COLLATE") {
            return Ok(false);
        }
        self.eat("pg_catalog .");
        match self.label()?.value.as_str() {
            name if COLLATIONS.contains(&name) => Ok(true),
            other => Err(self.unsupported(format!("the collation \"{other}\""))),
        }
    }

    fn names(&mut self) -> Result<Vec<Ident>> {
        self.parenthesized(|parser| parser.list(Self::name))
    }

    fn string(&mut self) -> Result<String> {
        match self.library.peek_token_ref().token {
            Token::SingleQuotedString(_) => self.plain_value(),
            _ => Err(self.unexpected()),
        }
    }

    fn fault(&self, code: SqlState, message: impl Into<String>, at: usize) -> Error {
        self.source.place(Error::new(code, message), at)
    }
}
