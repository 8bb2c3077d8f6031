//! `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE`, each from after its first word.

use sqlparser::ast::{Expr, Ident, ObjectName};
use tidewatch_types::{Error, Result, SqlState};

use super::Parser;
use super::syntax::{Action, ConflictTarget, OnConflict, Setting, Syntax, Update, Write};

impl Parser<'_> {
    pub(super) fn insert(&mut self) -> Result<Syntax> {
        self.expect("INTO")?;
        let (table, alias) = (self.qualified_name()?, self.after("AS", Self::name)?);
        let starts_query = ["( SELECT", "( VALUES (", "( WITH", "( TABLE", "( ("].iter().any(|start| self.sees(start));
        let columns = if starts_query { Vec::new() } else { self.optional_list(Self::target_column)? };
        self.refuse("INSERT …", &["OVERRIDING"])?;
        let rows = if columns.is_empty() && self.eat("DEFAULT VALUES") { None } else { Some(self.query()?) };
        let on_conflict = self.after("ON CONFLICT", Self::on_conflict)?;
        self.finish_write(table, alias, Action::Insert { columns, rows, on_conflict })
    }

    pub(super) fn update(&mut self) -> Result<Syntax> {
        let (table, alias) = self.target()?;
        self.expect("SET")?;
        let update = self.assignments()?;
        self.finish_write(table, alias, Action::Update(update))
    }

    pub(super) fn delete(&mut self) -> Result<Syntax> {
        self.expect("FROM")?;
        let (table, alias) = self.target()?;
        self.refuse("DELETE …", &["USING"])?;
        let filter = self.filter()?;
        self.finish_write(table, alias, Action::Delete(filter))
    }

    /// No table has sequences or foreign keys, so the options about them change nothing.
    pub(super) fn truncate(&mut self) -> Result<Syntax> {
        self.eat("TABLE");
        let tables = self.list(Self::table_name)?;
        self.eat_any(&["RESTART IDENTITY", "CONTINUE IDENTITY"]);
        self.eat_any(&["CASCADE", "RESTRICT"]);
        Ok(Syntax::Truncate(tables))
    }

    /// No table has descendants for `ONLY` to leave out.
    pub(super) fn table_name(&mut self) -> Result<ObjectName> {
        self.eat("ONLY");
        self.qualified_name()
    }

    fn target(&mut self) -> Result<(ObjectName, Option<Ident>)> {
        let table = self.table_name()?;
        let has_alias = self.eat("AS") || (self.sees_name() && !self.sees("SET"));
        Ok((table, has_alias.then(|| self.name()).transpose()?))
    }

    fn target_column(&mut self) -> Result<Ident> {
        let name = self.name()?;
        match self.peek(0) {
            "[" => Err(self.unsupported("assignment to an array element")),
            "." => {
                let error = Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{}\" does not exist", name.value))
                    .with_hint("A target column cannot be qualified with the table's name.");
                Err(self.source.place(error, super::start(name.span)))
            }
            _ => Ok(name),
        }
    }

    fn filter(&mut self) -> Result<Option<Expr>> {
        self.refuse("", &["WHERE CURRENT OF"])?;
        self.after("WHERE", Self::expr)
    }

    fn assignments(&mut self) -> Result<Update> {
        let assignments = self.list(Self::assignment)?.into_iter().flatten().collect();
        self.refuse("UPDATE …", &["FROM"])?;
        Ok(Update { assignments, filter: self.filter()? })
    }

    /// `a = 1`, or `(a, b) = (1, 2)`.
    fn assignment(&mut self) -> Result<Vec<Setting>> {
        let names = self.optional_list(Self::target_column)?;
        if names.is_empty() {
            let name = self.target_column()?;
            self.expect("=")?;
            return Ok(vec![Setting { name, value: self.expr()? }]);
        }
        self.expect("=")?;
        if self.sees("( SELECT") {
            return Err(self.unsupported("a subquery in an expression"));
        }
        let at = self.offset();
        self.eat("ROW");
        let values = self.parenthesized(|parser| parser.list(Self::expr))?;
        if values.len() != names.len() {
            let error = Error::new(SqlState::SYNTAX_ERROR, "number of columns does not match number of values");
            return Err(self.source.place(error, at));
        }
        Ok(names.into_iter().zip(values).map(|(name, value)| Setting { name, value }).collect())
    }

    fn on_conflict(&mut self) -> Result<OnConflict> {
        let target = if self.eat("ON CONSTRAINT") {
            ConflictTarget::Constraint(self.name()?)
        } else if self.sees("(") {
            ConflictTarget::Columns(self.parenthesized(|parser| parser.list(Self::index_column))?)
        } else {
            ConflictTarget::Any
        };
        self.refuse("a conflict target with", &["WHERE"])?;
        self.expect("DO")?;
        if self.eat("NOTHING") {
            return Ok(OnConflict { target, update: None });
        }
        self.expect("UPDATE SET")?;
        Ok(OnConflict { target, update: Some(self.assignments()?) })
    }

    fn finish_write(&mut self, table: ObjectName, alias: Option<Ident>, action: Action) -> Result<Syntax> {
        let items = |parser: &mut Self| parser.list(|parser| parser.delegate(|library| library.parse_select_item()));
        let returning = self.after("RETURNING", items)?.unwrap_or_default();
        Ok(Syntax::Write(Box::new(Write { table, alias, action, returning })))
    }
}
