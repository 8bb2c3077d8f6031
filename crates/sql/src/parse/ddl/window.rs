//! `CREATE WINDOW`.

use sqlparser::ast::{Expr, OrderByExpr, OrderByOptions};
use sqlparser::tokenizer::Token;
use tidewatch_types::{Result, SqlState};

use super::syntax::{Ddl, Keep, Window, WindowBody};
use crate::catalog::KeepCount;
use crate::parse::Parser;

const POLICIES: &str = "Write KEEP LAST, KEEP n ROWS, or KEEP n LARGEST or SMALLEST BY x, each with PER or without; \
    KEEP INTERVAL '…'; or KEEP EVERY INTERVAL '…'.";

impl Parser<'_> {
    pub(super) fn window(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        let body = self.spanned(Self::window_body)?;
        Ok(Ddl::Window(Box::new(Window { name, or_replace, if_not_exists, body })))
    }

    /// All that follows the window's name.
    pub fn window_body(&mut self) -> Result<WindowBody> {
        let columns = self.optional_list(Self::name)?;
        self.expect("AS")?;
        let (query, mut keep) = (self.spanned(Self::query)?, None);
        while self.eat("KEEP") {
            self.policy(keep.get_or_insert_default())?;
        }
        Ok(WindowBody { columns, query, keep })
    }

    fn policy(&mut self, keep: &mut Keep) -> Result<()> {
        let is_time = self.sees("INTERVAL") || self.sees("EVERY");
        if if is_time { keep.time.is_some() } else { keep.count.is_some() } {
            let message = format!("a window can have only one {} policy", if is_time { "time" } else { "count" });
            return Err(self.fault(SqlState::SYNTAX_ERROR, message, self.offset()));
        }
        if !is_time {
            return self.count_policy(keep);
        }
        keep.every = self.eat("EVERY");
        keep.time = Some(self.expr()?);
        match self.sees("PER") {
            true => Err(self.unexpected().with_hint("PER goes with LAST, ROWS, LARGEST and SMALLEST.")),
            false => Ok(()),
        }
    }

    fn count_policy(&mut self, keep: &mut Keep) -> Result<()> {
        let count = if self.eat("LAST") { KeepCount::Last } else { self.so_many_rows()? };
        let is_ranked = matches!(count, KeepCount::Largest(_) | KeepCount::Smallest(_));
        let by = is_ranked.then(|| self.expr()).transpose()?;
        let per = self.after("PER", |parser| parser.list(Self::expr))?.unwrap_or_default();
        (keep.count, keep.per) = (Some(count), per.len());
        keep.keys = per.into_iter().chain(by).map(sort_key).collect();
        Ok(())
    }

    fn so_many_rows(&mut self) -> Result<KeepCount> {
        let Token::Number(digits, _) = &self.library.peek_token_ref().token else {
            return Err(self.unexpected().with_hint(POLICIES));
        };
        let count = digits.parse::<i64>().ok().and_then(|count| count.try_into().ok()).filter(|&count| count > 0);
        let message = "the count of KEEP must be a whole number above zero";
        let count = count.ok_or_else(|| self.fault(SqlState::INVALID_PARAMETER_VALUE, message, self.offset()))?;
        self.library.advance_token();
        match self.eat_any(&["ROWS", "ROW", "LARGEST BY", "SMALLEST BY"]) {
            Some("LARGEST BY") => Ok(KeepCount::Largest(count)),
            Some("SMALLEST BY") => Ok(KeepCount::Smallest(count)),
            Some(_) => Ok(KeepCount::Rows(count)),
            None => Err(self.unexpected().with_hint(POLICIES)),
        }
    }
}

fn sort_key(expr: Expr) -> OrderByExpr {
    OrderByExpr { expr, options: OrderByOptions { sort: None, nulls_first: None }, with_fill: None }
}
