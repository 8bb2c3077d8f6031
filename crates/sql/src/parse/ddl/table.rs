//! `CREATE TABLE`, and the columns and constraints that `ALTER TABLE` also adds.

use sqlparser::ast::{DataType, Ident, ObjectName};
use tidewatch_types::{Result, SqlState};

use super::syntax::{Column, Constraint, Contents, Ddl, Element, Filling, ForeignKey, Rule};
use crate::catalog::{Reaction, Timing};
use crate::parse::Parser;

const LIKE_OPTIONS: [&str; 9] =
    ["COMMENTS", "COMPRESSION", "CONSTRAINTS", "DEFAULTS", "GENERATED", "IDENTITY", "INDEXES", "STATISTICS", "STORAGE"];

impl Parser<'_> {
    pub(super) fn table(&mut self) -> Result<(&'static str, Ddl)> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.qualified_name()?);
        self.refuse("CREATE TABLE …", &["OF", "PARTITION OF"])?;
        let (tag, contents) = match self.elements(&name)? {
            Some(elements) => ("CREATE TABLE", self.table_options().map(|()| Contents::Elements(elements))?),
            None => ("CREATE TABLE AS", self.table_query()?),
        };
        Ok((tag, Ddl::Table { name, if_not_exists, contents }))
    }

    /// Columns and constraints in parentheses, unless something else comes next, such as a list of bare names.
    pub(super) fn elements(&mut self, table: &ObjectName) -> Result<Option<Vec<Element>>> {
        if self.eat("( )") {
            return Ok(Some(Vec::new()));
        }
        let (has_elements, table) = (self.sees("(") && !matches!(self.peek(2), "," | ")"), table.to_string());
        has_elements.then(|| self.parenthesized(|parser| parser.list(|parser| parser.element(&table)))).transpose()
    }

    fn table_options(&mut self) -> Result<()> {
        self.eat("WITHOUT OIDS");
        self.storage_parameters()?;
        self.refuse("CREATE TABLE …", &["INHERITS", "ON COMMIT", "PARTITION BY", "TABLESPACE", "USING"])
    }

    fn table_query(&mut self) -> Result<Contents> {
        let columns = self.optional_list(Self::name)?;
        self.table_options()?;
        self.expect("AS")?;
        self.refuse("CREATE TABLE … AS", &["EXECUTE"])?;
        let query = self.query()?;
        let with_data = self.eat_any(&["WITH DATA", "WITH NO DATA"]) != Some("WITH NO DATA");
        Ok(Contents::Query { columns, query, with_data })
    }

    fn element(&mut self, table: &str) -> Result<Element> {
        if self.eat("LIKE") {
            self.like()
        } else if self.sees_column() {
            self.column(table).map(|column| Element::Column(Box::new(column)))
        } else {
            self.table_constraint().map(Element::Constraint)
        }
    }

    pub(super) fn sees_column(&self) -> bool {
        self.sees_name() && !self.sees("EXCLUDE USING") && !self.sees("EXCLUDE (")
    }

    fn like(&mut self) -> Result<Element> {
        let (table, mut included) = (self.qualified_name()?, Vec::new());
        while let Some(verb) = self.eat_any(&["INCLUDING", "EXCLUDING"]) {
            let named = match self.eat("ALL") {
                true => LIKE_OPTIONS.to_vec(),
                false => vec![self.eat_any(&LIKE_OPTIONS).ok_or_else(|| self.unexpected())?],
            };
            included.retain(|option| !named.contains(option));
            included.extend(named.into_iter().filter(|_| verb == "INCLUDING"));
        }
        Ok(Element::Like(table, included))
    }

    pub(super) fn column(&mut self, table: &str) -> Result<Column> {
        let name = self.name()?;
        let (ty, filling) = match self.serial_type() {
            Some(ty) => (ty, Some(Filling::Serial)),
            None => (self.data_type()?, None),
        };
        let not_null = filling.is_some().then_some(true);
        let mut column = Column { name, ty, not_null, filling, constraints: Vec::new() };
        while !(self.sees(",") || self.sees(")") || self.at_end()) {
            let at = self.offset();
            if let Some(fault) = self.column_clause(&mut column)? {
                let message = format!("{fault} for column \"{}\" of table \"{table}\"", column.name.value);
                return Err(self.fault(SqlState::SYNTAX_ERROR, message, at));
            }
        }
        Ok(column)
    }

    fn serial_type(&mut self) -> Option<DataType> {
        match self.eat_any(&["smallserial", "serial2", "serial", "serial4", "bigserial", "serial8"])? {
            "smallserial" | "serial2" => Some(DataType::Int2(None)),
            "serial" | "serial4" => Some(DataType::Int4(None)),
            _ => Some(DataType::Int8(None)),
        }
    }

    /// Adds one clause to a column, and says how it conflicts with an earlier one if it does.
    fn column_clause(&mut self, column: &mut Column) -> Result<Option<String>> {
        let name = self.after("CONSTRAINT", Self::name)?;
        self.refuse("a column with", &["COMPRESSION"])?;
        let (filling, not_null) = match self.eat_any(&["DEFAULT", "GENERATED", "NOT NULL", "NULL"]) {
            Some("DEFAULT") => (Some(Filling::Default(self.spanned(Self::expr)?)), None),
            Some("GENERATED") => {
                let filling = self.generated()?;
                let not_null = matches!(filling, Filling::Identity { .. }).then_some(true);
                (Some(filling), not_null)
            }
            Some(phrase) => (None, Some(phrase == "NOT NULL")),
            None if self.collation()? => (None, None),
            None => {
                column.constraints.push(self.constraint(name, Some(&column.name))?);
                (None, None)
            }
        };
        if let Some(filling) = filling {
            if let Some(earlier) = &column.filling {
                return Ok(Some(conflict(earlier, &filling)));
            }
            column.filling = Some(filling);
        }
        let conflicts = not_null.is_some_and(|not_null| column.not_null.replace(not_null) == Some(!not_null));
        Ok(conflicts.then(|| "conflicting NULL/NOT NULL declarations".into()))
    }

    /// What follows `GENERATED`.
    fn generated(&mut self) -> Result<Filling> {
        if self.sees("ALWAYS AS (") && self.eat("ALWAYS AS") {
            let expr = self.parenthesized(|parser| parser.spanned(Self::expr))?;
            return self.expect("STORED").map(|()| Filling::Generated(expr));
        }
        self.identity().map(|(always, options)| Filling::Identity { always, options })
    }

    pub(super) fn table_constraint(&mut self) -> Result<Constraint> {
        let name = self.after("CONSTRAINT", Self::name)?;
        self.constraint(name, None)
    }

    /// A constraint on the table, or on `column`.
    fn constraint(&mut self, name: Option<Ident>, column: Option<&Ident>) -> Result<Constraint> {
        self.refuse("", &["UNIQUE NULLS NOT DISTINCT", "EXCLUDE", "UNIQUE USING INDEX", "PRIMARY KEY USING INDEX"])?;
        let at = self.offset();
        let columns = |parser: &mut Self| column.map_or_else(|| parser.names(), |column| Ok(vec![column.clone()]));
        let rule = match self.eat_any(&["PRIMARY KEY", "CHECK", "UNIQUE NULLS DISTINCT", "UNIQUE"]) {
            Some("PRIMARY KEY") => Rule::PrimaryKey(columns(self)?),
            Some("CHECK") => Rule::Check(Box::new(self.parenthesized(|parser| parser.spanned(Self::expr))?)),
            Some(_) => Rule::Unique(columns(self)?),
            None if column.is_some() || self.eat("FOREIGN KEY") => {
                let columns = columns(self)?;
                Rule::ForeignKey(self.references(columns)?)
            }
            None => return Err(self.unexpected()),
        };
        let is_key = matches!(rule, Rule::PrimaryKey(_) | Rule::Unique(_));
        if is_key {
            self.storage_parameters()?;
        }
        while self.eat_any(&["NOT DEFERRABLE", "INITIALLY IMMEDIATE"]).is_some() {}
        let validated = is_key || column.is_some() || !self.eat("NOT VALID");
        let clauses = ["DEFERRABLE", "INCLUDE", "INITIALLY DEFERRED", "NO INHERIT", "NOT VALID", "USING INDEX"];
        self.refuse("a constraint with", &clauses)?;
        Ok(Constraint { name, at, rule, validated })
    }

    fn references(&mut self, columns: Vec<Ident>) -> Result<ForeignKey> {
        self.expect("REFERENCES")?;
        let (table, referenced) = (self.qualified_name()?, self.optional_list(Self::name)?);
        self.refuse("", &["MATCH PARTIAL"])?;
        let match_full = self.eat_any(&["MATCH FULL", "MATCH SIMPLE"]) == Some("MATCH FULL");
        let on_update = self.after("ON UPDATE", Self::reaction)?;
        let on_delete = self.after("ON DELETE", Self::reaction)?.unwrap_or_default();
        let on_update = if on_update.is_none() { self.after("ON UPDATE", Self::reaction)? } else { on_update };
        let (on_update, timing) = (on_update.unwrap_or_default(), self.timing()?);
        if match_full && columns.len() > 1 && timing != Timing::Immediate {
            return Err(self.unsupported("DEFERRABLE with MATCH FULL"));
        }
        Ok(ForeignKey { columns, table, referenced, match_full, on_delete, on_update, timing })
    }

    fn timing(&mut self) -> Result<Timing> {
        let (at, deferrable) = (self.offset(), ["DEFERRABLE", "NOT DEFERRABLE"]);
        let before = self.eat_any(&deferrable);
        let is_deferred = self.eat_any(&["INITIALLY DEFERRED", "INITIALLY IMMEDIATE"]) == Some("INITIALLY DEFERRED");
        match (before.or_else(|| self.eat_any(&deferrable)), is_deferred) {
            (Some("NOT DEFERRABLE"), true) => {
                let message = "constraint declared INITIALLY DEFERRED must be DEFERRABLE";
                Err(self.fault(SqlState::SYNTAX_ERROR, message.to_owned(), at))
            }
            (_, true) => Ok(Timing::Deferred),
            (Some("DEFERRABLE"), false) => Ok(Timing::Deferrable),
            (_, false) => Ok(Timing::Immediate),
        }
    }

    fn reaction(&mut self) -> Result<Reaction> {
        if self.sees("SET") && self.peek(2) == "(" {
            return Err(self.unsupported("SET NULL or SET DEFAULT for only some of a key's columns"));
        }
        Reaction::ALL.into_iter().find(|reaction| self.eat(reaction.phrase())).ok_or_else(|| self.unexpected())
    }
}

fn conflict(earlier: &Filling, later: &Filling) -> String {
    let describe = |filling: &Filling| match filling {
        Filling::Default(_) | Filling::Serial => (0, "default", "multiple default values specified"),
        Filling::Identity { .. } => (1, "identity", "multiple identity specifications"),
        Filling::Generated(_) => (2, "generation expression", "multiple generation clauses specified"),
    };
    let (first, second) = (describe(earlier).min(describe(later)), describe(earlier).max(describe(later)));
    if first == second { first.2.into() } else { format!("both {} and {} specified", first.1, second.1) }
}
