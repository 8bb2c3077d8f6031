//! `INSERT`, `UPDATE` and `DELETE`.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{Expr, Ident, ObjectName, Subscript, TableWithJoins, With};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use tidewatch_types::{Error, Result, SqlState};

use super::Parser;
use super::syntax::{
    Action, Assignment, ConflictTarget, Insert, OnConflict, Overriding, Search, Source, Target, Write,
};

impl Parser<'_> {
    /// Whether a write comes next, perhaps after `WITH` and its queries.
    pub(super) fn sees_write(&self) -> bool {
        let token = |at| &self.library.token_at(at).token;
        let is_verb = |at| matches!(token(at), Token::Word(word) if matches!(word.keyword, Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE));
        let (first, mut depth) = (self.library.index(), 0usize);
        if !self.sees("WITH") {
            return is_verb(first);
        }
        (first..).take_while(|&at| *token(at) != Token::EOF).any(|at| {
            depth += usize::from(*token(at) == Token::LParen);
            depth = depth.saturating_sub(usize::from(*token(at) == Token::RParen));
            depth == 0 && *token(at) == Token::RParen && is_verb(at + 1)
        })
    }

    pub(super) fn write(&mut self) -> Result<Write> {
        let with = self.after("WITH", Self::common_tables)?;
        let (table, alias, action) = match self.eat_any(&["INSERT", "UPDATE", "DELETE"]) {
            Some("INSERT") => {
                self.expect("INTO")?;
                (self.qualified_name()?, self.after("AS", Self::name)?, Action::Insert(self.insert()?))
            }
            Some("UPDATE") => {
                let (table, alias) = self.target()?;
                (table, alias, Action::Update(self.assignments()?, self.search("FROM")?))
            }
            _ => {
                self.expect("FROM")?;
                let (table, alias) = self.target()?;
                (table, alias, Action::Delete(self.search("USING")?))
            }
        };
        let items = |parser: &mut Self| parser.list(|parser| parser.delegate(|library| library.parse_select_item()));
        let returning = self.after("RETURNING", items)?.unwrap_or_default();
        Ok(Write { with, table, alias, action, returning })
    }

    fn common_tables(&mut self) -> Result<With> {
        let (with_token, recursive) = (AttachedToken(self.library.get_current_token().clone()), self.eat("RECURSIVE"));
        let cte_tables = self.list(|parser| parser.delegate(|library| library.parse_cte()))?;
        Ok(With { with_token, recursive, cte_tables })
    }

    fn insert(&mut self) -> Result<Insert> {
        let starts_query = ["( SELECT", "( VALUES (", "( WITH", "( TABLE", "( ("].iter().any(|start| self.sees(start));
        let columns = if starts_query { Vec::new() } else { self.optional_list(Self::whole_column)? };
        let overriding = match self.eat_any(&["OVERRIDING SYSTEM VALUE", "OVERRIDING USER VALUE"]) {
            Some("OVERRIDING SYSTEM VALUE") => Overriding::System,
            Some(_) => Overriding::User,
            None => Overriding::Neither,
        };
        let rows = if columns.is_empty() && self.eat("DEFAULT VALUES") { None } else { Some(self.query()?) };
        Ok(Insert { columns, overriding, rows, on_conflict: self.after("ON CONFLICT", Self::on_conflict)? })
    }

    /// No table has descendants for `ONLY` to leave out, or for `*` to add.
    pub(super) fn table_name(&mut self) -> Result<ObjectName> {
        if self.eat("ONLY") && self.sees("(") {
            return self.parenthesized(Self::qualified_name);
        }
        self.qualified_name().inspect(|_| _ = self.eat("*"))
    }

    fn target(&mut self) -> Result<(ObjectName, Option<Ident>)> {
        let table = self.table_name()?;
        let has_alias = self.eat("AS") || (self.sees_name() && !self.sees("SET"));
        Ok((table, has_alias.then(|| self.name()).transpose()?))
    }

    fn whole_column(&mut self) -> Result<Ident> {
        match self.target_column()? {
            Target { name, subscripts } if subscripts.is_empty() => Ok(name),
            _ => Err(self.unsupported("inserting into an element of a column")),
        }
    }

    fn target_column(&mut self) -> Result<Target> {
        let (name, mut subscripts) = (self.name()?, Vec::new());
        while self.eat("[") {
            let index = (!self.sees(":")).then(|| self.expr()).transpose()?.filter(|_| !self.sees(":"));
            subscripts.push(Subscript::Index {
                index: index.ok_or_else(|| self.unsupported("assignment to a slice of an array"))?,
            });
            self.expect("]")?;
        }
        if self.sees(".") {
            let error = Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{}\" does not exist", name.value))
                .with_hint("A target column cannot be qualified with the table's name.");
            return Err(self.source.place(error, super::start(name.span)));
        }
        Ok(Target { name, subscripts })
    }

    /// The other tables, which `word` introduces, and `WHERE`.
    fn search(&mut self, word: &str) -> Result<Search> {
        let item = |parser: &mut Self| -> Result<TableWithJoins> { parser.delegate(|it| it.parse_table_and_joins()) };
        let from = self.after(word, |parser| parser.list(item))?.unwrap_or_default();
        Ok(Search { from, filter: self.filter()? })
    }

    fn filter(&mut self) -> Result<Option<Expr>> {
        self.refuse("", &["WHERE CURRENT OF"])?;
        self.after("WHERE", Self::expr)
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("SET")?;
        self.list(Self::assignment)
    }

    /// `a = 1`, `(a, b) = (1, 2)` or `(a, b) = (SELECT …)`.
    fn assignment(&mut self) -> Result<Assignment> {
        let is_row = self.sees("(");
        let targets = if is_row { self.optional_list(Self::target_column)? } else { vec![self.target_column()?] };
        self.expect("=")?;
        let source = if !is_row {
            Source::Values(vec![self.expr()?])
        } else if ["( SELECT", "( WITH", "( VALUES (", "( TABLE"].iter().any(|start| self.sees(start)) {
            Source::Query(self.parenthesized(Self::query)?)
        } else {
            self.eat("ROW");
            Source::Values(self.parenthesized(|parser| parser.list(Self::expr))?)
        };
        Ok(Assignment { targets, source })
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
            return Ok(OnConflict { target, assignments: Vec::new(), filter: None });
        }
        self.expect("UPDATE")?;
        Ok(OnConflict { target, assignments: self.assignments()?, filter: self.filter()? })
    }
}
