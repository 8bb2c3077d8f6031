//! `CREATE` and `DROP`.

use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result, SqlState};

use super::Parser;
use super::syntax::{Column, Constraint, Ddl, Rule};

/// What else may follow `CREATE` or `DROP`, in PostgreSQL or in the rest of Tidewatch's language.
const REFUSED: &str = "ACCESS METHOD,AGGREGATE,CAST,CHANNEL,COLLATION,CONSTRAINT TRIGGER,CONVERSION,DATABASE,DOMAIN,\
    EVENT TRIGGER,EXTENSION,FOREIGN,FUNCTION,GLOBAL TEMPORARY,GROUP,LANGUAGE,LOCAL TEMPORARY,NOTIFICATION,OPERATOR,\
    OR REPLACE,OWNED,POLICY,PROCEDURE,PUBLICATION,RECURSIVE VIEW,ROLE,ROUTINE,RULE,SCHEMA,SEQUENCE,SERVER,SINK,SOURCE,\
    STATISTICS,STREAM,SUBSCRIPTION,TABLESPACE,TEMP,TEMPLATE,TEMPORARY,TEXT SEARCH,TRANSFORM,TRIGGER,TYPE,UNLOGGED,USER,\
    WINDOW";

impl Parser<'_> {
    /// A statement, with its command tag.
    pub fn ddl(&mut self) -> Result<(&'static str, Ddl)> {
        if self.eat("DROP") {
            return self.drop_relations();
        }
        self.expect("CREATE")?;
        match self.eat_any(&["TABLE", "INDEX", "UNIQUE INDEX", "VIEW", "MATERIALIZED VIEW"]) {
            Some("TABLE") => Ok(("CREATE TABLE", self.table()?)),
            Some("VIEW") => Ok(("CREATE VIEW", self.view(false)?)),
            Some("MATERIALIZED VIEW") => Ok(("CREATE MATERIALIZED VIEW", self.view(true)?)),
            Some(index) => Ok(("CREATE INDEX", self.index(index != "INDEX")?)),
            None => Err(self.unknown_object("CREATE")),
        }
    }

    fn drop_relations(&mut self) -> Result<(&'static str, Ddl)> {
        let kinds = [
            ("table", "DROP TABLE"),
            ("index", "DROP INDEX"),
            ("view", "DROP VIEW"),
            ("materialized view", "DROP MATERIALIZED VIEW"),
        ];
        let Some((noun, tag)) = kinds.into_iter().find(|(noun, _)| self.eat(noun)) else {
            return Err(self.unknown_object("DROP"));
        };
        self.refuse(tag, &["CONCURRENTLY"])?;
        let (if_exists, names) = (self.eat("IF EXISTS"), self.list(Self::qualified_name)?);
        let cascade = self.eat_any(&["CASCADE", "RESTRICT"]) == Some("CASCADE");
        Ok((tag, Ddl::Drop { noun, names, if_exists, cascade }))
    }

    fn unknown_object(&self, verb: &str) -> Error {
        self.refuse(verb, &REFUSED.split(',').collect::<Vec<_>>()).err().unwrap_or_else(|| self.unexpected())
    }

    fn table(&mut self) -> Result<Ddl> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.qualified_name()?);
        self.refuse("CREATE TABLE …", &["AS", "OF", "PARTITION OF"])?;
        let (mut columns, mut constraints) = (Vec::new(), Vec::new());
        if !self.eat("( )") {
            let element = |parser: &mut Self| {
                parser.refuse("CREATE TABLE …", &["LIKE", "EXCLUDE USING", "EXCLUDE ("])?;
                if parser.sees_name() {
                    columns.push(parser.column(&name.to_string(), &mut constraints)?);
                } else {
                    let name = parser.after("CONSTRAINT", Self::name)?;
                    constraints.push(parser.constraint(name, None)?);
                }
                Ok(())
            };
            self.parenthesized(|parser| parser.list(element))?;
        }
        let clauses = ["AS", "INHERITS", "ON COMMIT", "PARTITION BY", "TABLESPACE", "USING", "WITH", "WITHOUT OIDS"];
        self.refuse("CREATE TABLE …", &clauses)?;
        Ok(Ddl::Table { name, if_not_exists, columns, constraints })
    }

    fn column(&mut self, table: &str, constraints: &mut Vec<Constraint>) -> Result<Column> {
        let (name, ty) = (self.name()?, self.delegate(|library| library.parse_data_type())?);
        let mut column = Column { name, ty, not_null: None, default: None };
        while !(self.sees(",") || self.sees(")")) {
            let (at, name) = (self.offset(), self.after("CONSTRAINT", Self::name)?);
            self.refuse("a column with", &["COLLATE", "COMPRESSION", "GENERATED"])?;
            let fault = match self.eat_any(&["DEFAULT", "NOT NULL", "NULL"]) {
                Some("DEFAULT") => {
                    column.default.replace(self.spanned(Self::expr)?).map(|_| "multiple default values specified")
                }
                Some(phrase) => {
                    let not_null = phrase == "NOT NULL";
                    let conflicts = column.not_null.replace(not_null) == Some(!not_null);
                    conflicts.then_some("conflicting NULL/NOT NULL declarations")
                }
                None => {
                    constraints.push(self.constraint(name, Some(&column.name))?);
                    None
                }
            };
            if let Some(fault) = fault {
                let message = format!("{fault} for column \"{}\" of table \"{table}\"", column.name.value);
                return Err(self.source.place(Error::new(SqlState::SYNTAX_ERROR, message), at));
            }
        }
        Ok(column)
    }

    /// A constraint on the table, or on `column`.
    fn constraint(&mut self, name: Option<Ident>, column: Option<&Ident>) -> Result<Constraint> {
        if self.sees("REFERENCES") || self.sees("FOREIGN KEY") {
            return Err(self.unsupported("a foreign key"));
        }
        self.refuse("", &["UNIQUE NULLS NOT DISTINCT", "EXCLUDE"])?;
        let at = self.offset();
        let columns = |parser: &mut Self| match column {
            Some(column) => Ok(vec![column.clone()]),
            None => parser.parenthesized(|parser| parser.list(Self::name)),
        };
        let rule = match self.eat_any(&["PRIMARY KEY", "CHECK", "UNIQUE NULLS DISTINCT", "UNIQUE"]) {
            Some("PRIMARY KEY") => Rule::PrimaryKey(columns(self)?),
            Some("CHECK") => Rule::Check(Box::new(self.parenthesized(|parser| parser.spanned(Self::expr))?)),
            Some(_) => Rule::Unique(columns(self)?),
            None => return Err(self.unexpected()),
        };
        while self.eat_any(&["NOT DEFERRABLE", "INITIALLY IMMEDIATE"]).is_some() {}
        let clauses = ["DEFERRABLE", "INCLUDE", "INITIALLY DEFERRED", "NO INHERIT", "NOT VALID", "USING INDEX", "WITH"];
        self.refuse("a constraint with", &clauses)?;
        Ok(Constraint { name, at, rule })
    }

    fn index(&mut self, unique: bool) -> Result<Ddl> {
        self.refuse("CREATE INDEX", &["CONCURRENTLY"])?;
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = (if_not_exists || !self.sees("ON")).then(|| self.name()).transpose()?;
        self.expect("ON")?;
        let table = self.table_name()?;
        if self.eat("USING") && !self.eat("btree") {
            return Err(self.unsupported(format!("index method {}", self.peek(0))));
        }
        let column = |parser: &mut Self| {
            let name = parser.index_column()?;
            // An index finds the same rows in either order.
            parser.eat_any(&["ASC", "DESC"]);
            parser.eat_any(&["NULLS FIRST", "NULLS LAST"]);
            Ok(name)
        };
        let columns = self.parenthesized(|parser| parser.list(column))?;
        self.eat("NULLS DISTINCT");
        self.refuse("CREATE INDEX …", &["INCLUDE", "NULLS NOT DISTINCT", "TABLESPACE", "WHERE", "WITH"])?;
        Ok(Ddl::Index { name, if_not_exists, table, columns, unique })
    }

    pub(super) fn index_column(&mut self) -> Result<Ident> {
        if self.sees("(") || self.peek(1) == "(" {
            return Err(self.unsupported("an index on an expression"));
        }
        let name = self.name()?;
        if self.sees("COLLATE") || (self.sees_name() && !self.sees("NULLS")) {
            return Err(self.unsupported("a collation or an operator class in an index"));
        }
        Ok(name)
    }

    fn view(&mut self, materialized: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (materialized && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        let columns = self.optional_list(Self::name)?;
        self.refuse("a view with", &["TABLESPACE", "USING", "WITH"])?;
        self.expect("AS")?;
        let query = self.spanned(Self::query)?;
        self.refuse("a view", &["WITH NO DATA", "WITH CHECK OPTION", "WITH LOCAL", "WITH CASCADED"])?;
        if materialized {
            self.eat("WITH DATA");
        }
        Ok(Ddl::View { name, if_not_exists, columns, query, materialized })
    }
}
