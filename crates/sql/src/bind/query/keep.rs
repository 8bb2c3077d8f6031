//! A window's query with its `KEEP` clauses, and the stored row that they come to.

use sqlparser::ast::{self, OrderByExpr};
use tidewatch_plan::Query;
use tidewatch_types::expr::Context;
use tidewatch_types::time::Period;
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type, Value};

use super::{Selection, exact_length};
use crate::bind::expr::{is_null, not};
use crate::bind::scope::{ROWTIME, Scope};
use crate::bind::{Binder, QUERY_DEPTH};
use crate::catalog::{KeepCount, KeepTime, StoredSql, Window};
use crate::parse::ddl::syntax::{Keep, WindowBody};

/// A window as it would be made now.
pub struct Kept {
    /// It has no slots, and its outputs are the stored columns without the arrival.
    pub query: Query,
    pub visible: Vec<Field>,
    hidden: Vec<Field>,
    rowtime: usize,
    key: Vec<usize>,
    per: usize,
    count: Option<KeepCount>,
    time: Option<KeepTime>,
}

impl Kept {
    /// It has no reserve yet.
    pub fn window(&self, query: StoredSql) -> Window {
        let Self { rowtime, per, count, time, .. } = *self;
        Window { query, hidden: self.hidden.clone(), rowtime, key: self.key.clone(), per, count, time, reserve: None }
    }

    /// The position of an expression in the stored row, where it is hidden under this name if it is not yet there.
    fn place(&mut self, expr: Expr, name: impl ToString) -> usize {
        self.query.outputs.iter().position(|output| *output == expr).unwrap_or_else(|| {
            self.hidden.push(Field::new(name.to_string(), expr.ty));
            self.query.outputs.push(expr);
            self.query.outputs.len() - 1
        })
    }

    fn extend_key(&mut self, column: usize) {
        if !self.key.contains(&column) {
            self.key.push(column);
        }
    }

    /// `keys` are those of `PER` and then of `BY`, bound.
    fn arrange(&mut self, keep: &Keep, keys: Vec<Expr>) {
        let mut keys = keys.into_iter().zip(keep.keys.iter().map(|key| &key.expr));
        for (expr, written) in keys.by_ref().take(keep.per) {
            let column = self.place(expr, written);
            self.extend_key(column);
        }
        // A row's key is its partition's, so the one partition needs one.
        if keep.count == Some(KeepCount::Last) && keep.per == 0 {
            let column = self.place(Expr::constant(Type::Bool, Value::Bool(true)), true);
            self.extend_key(column);
        }
        self.per = self.key.len();
        match keys.next() {
            None if keep.count == Some(KeepCount::Last) => return,
            None => self.extend_key(self.rowtime),
            Some((by, written)) => {
                // NULL has the greatest key of all, and must rank last.
                if let Some(KeepCount::Largest(_)) = keep.count {
                    let column = self.place(not(is_null(by.clone())), format!("{written} IS NOT NULL"));
                    self.extend_key(column);
                }
                let column = self.place(by, written);
                self.extend_key(column);
            }
        }
        self.key.push(self.query.outputs.len());
    }
}

impl Binder<'_> {
    pub(in crate::bind) fn stored_window(&mut self, window: &Window) -> Result<Kept> {
        let bind = |binder: &mut Binder<'_>, body: WindowBody| {
            binder.kept(&body, body.keep.as_ref().expect("a window that is no mirror has a policy"))
        };
        self.stored(&window.query, |parser| parser.window_body(), bind)
    }

    pub(in crate::bind) fn kept(&mut self, body: &WindowBody, keep: &Keep) -> Result<Kept> {
        let keys: Vec<_> = keep.keys.iter().map(|key| by_position(key, &body.columns)).collect();
        let selection = self.nested(QUERY_DEPTH, |binder| binder.query_with_keys(&body.query.node, &keys))?;
        self.check_reads_stream(&selection.query)?;
        let (shown, time) = (selection.visible_rowtime(), self.time_policy(keep)?);
        let Selection { mut query, fields: visible, rowtime } = selection;
        let keys = std::mem::take(&mut query.order).into_iter().map(|key| key.expr).take(keys.len()).collect();
        let Some(rowtime) = rowtime else { return Err(self.untimed(Selection::new(query, visible))) };

        let (hidden, key) = Default::default();
        let mut kept = Kept { query, visible, hidden, rowtime: 0, key, per: 0, count: keep.count, time };
        kept.rowtime = shown.unwrap_or_else(|| kept.place(rowtime, ROWTIME));
        kept.arrange(keep, keys);
        kept.query.for_each_expr(&mut |expr| self.progress.lifter.fix(expr));
        Ok(kept)
    }

    /// Refuses a window whose query could never be final, or whose rows could never leave.
    pub(in crate::bind) fn check_kept(&self, kept: &Kept) -> Result<()> {
        if !self.frontiers(&kept.query)?[kept.rowtime] && kept.time.is_some() {
            let message = "cannot keep rows for a time, as the query's ROWTIME has no watermark";
            return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        Ok(())
    }

    /// The keys are bound as those of `ORDER BY` are, so that they can name outputs and the columns of `FROM` alike.
    fn query_with_keys(&mut self, query: &ast::Query, keys: &[OrderByExpr]) -> Result<Selection> {
        let (body, mut tail) = self.unwrap_query(query)?;
        if tail.has_clauses() {
            return Err(Error::unsupported("ORDER BY or LIMIT in a window's query")
                .with_hint("Use KEEP n ROWS or KEEP n LARGEST BY, and sort when you read the window."));
        }
        tail.order = keys;
        let mut open = self.open_query(body, &tail)?;
        self.settle_outputs(&mut open, &[]).map(|()| open.selection)
    }

    /// Most queries whose result has no ROWTIME could never be final, which is the more useful thing to say.
    fn untimed(&mut self, selection: Selection) -> Error {
        self.fixed_query(selection, false).and_then(|query| self.frontiers(&query)).err().unwrap_or_else(|| {
            Error::new(SqlState::INVALID_OBJECT_DEFINITION, "the result of a window's query must have a ROWTIME")
                .with_hint("Store it with CREATE STREAM … AS SELECT STREAM, and make a window of that stream.")
        })
    }

    fn check_reads_stream(&self, query: &Query) -> Result<()> {
        if query.relation.tables().into_iter().any(|table| self.environment.catalog.rowtime(table).is_some()) {
            return Ok(());
        }
        Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, "a window with KEEP must read a stream")
            .with_hint("Leave KEEP out to mirror a window, or read CHANGES(relation)."))
    }

    fn time_policy(&mut self, keep: &Keep) -> Result<Option<KeepTime>> {
        let Some(written) = &keep.time else { return Ok(None) };
        let operand = self.in_scope(Scope::default(), "KEEP", |binder| binder.expr(written))?;
        let length = self.assign(operand, &Field::new("KEEP", Type::Interval), "expression")?;
        let invalid = |fault| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("the interval of KEEP {fault}"));
        let length = self.fixed(length);
        if self.varies(&length) {
            return Err(invalid("must be a constant"));
        }
        match length.evaluate_constant(&Context::default())? {
            Value::Interval(interval) if interval.span() <= 0 => Err(invalid("must be above zero")),
            Value::Interval(interval) if keep.every => match Period::new(interval) {
                Some(period) => Ok(Some(KeepTime::Every(period))),
                None if interval.months == 0 => Err(invalid("is out of range")),
                None => Err(invalid("EVERY cannot mix months with days or less")),
            },
            length => exact_length("the interval of KEEP", &length).map(|micros| Some(KeepTime::For(micros))),
        }
    }
}

/// A key that is one of the names in the window's own list of columns, as that column's position.
fn by_position(key: &OrderByExpr, names: &[ast::Ident]) -> OrderByExpr {
    let ast::Expr::Identifier(name) = &key.expr else { return key.clone() };
    let Some(at) = names.iter().position(|own| own.value == name.value) else { return key.clone() };
    let position = ast::Value::Number((at + 1).to_string(), false).with_span(name.span);
    OrderByExpr { expr: ast::Expr::Value(position), ..key.clone() }
}
