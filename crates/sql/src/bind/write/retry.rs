//! `RETRY DELIVERIES`, which is an update that SQL could not otherwise make.

use std::sync::Arc;

use tidewatch_types::{Expr, Result};

use super::row_of;
use crate::bind::scope::Range;
use crate::bind::{Binder, Purpose};
use crate::catalog::{DELIVERIES, StoredSql};
use crate::parse::syntax::Search;
use crate::statement::{Action, Write};

/// It leaves alone a message that is waiting for its first attempt, and a row that only counts others.
const CAN_BE_RETRIED: &str = "notifications IS NOT NULL AND (status <> 'pending' OR attempts > 0)";
const RESET: [(&str, &str); 5] =
    [("status", "'pending'"), ("due", "now()"), ("expires", "NULL"), ("finished", "NULL"), ("failures", "0")];

impl Binder<'_> {
    pub(in crate::bind) fn retry_deliveries(&mut self, search: &Search) -> Result<Write> {
        (self.progress.purpose, self.bars_stream) = (Purpose::Write, Some("RETRY DELIVERIES"));
        self.require_superuser("retry deliveries")?;
        let table = self.environment.catalog.get(DELIVERIES).expect("the system's tables are always there");
        let first = self.progress.last_column + 1;
        let (mut row, mut scan) = (row_of(table, first), self.scan(table));
        let condition = self.stored(
            &StoredSql::built_in(CAN_BE_RETRIED),
            |parser| parser.expr(),
            |binder, it| binder.in_scope(Range::of(table, first), "WHERE", |binder| binder.condition(&it, "WHERE")),
        )?;
        scan.relation = self.restrict(scan.relation, vec![condition])?;
        for (name, value) in RESET {
            let at = table.column_position(name).expect("it is a column of the table");
            let bind = |binder: &mut Binder<'_>, value| binder.default_expr(&value, &table.columns[at].field);
            row[at] = self.stored(&StoredSql::built_in(value), |parser| parser.expr(), bind)?;
        }
        let outputs: Vec<Expr> = row[..1].iter().chain(&row).cloned().collect();
        let (query, _) = self.search(scan, None, search, |_| Ok(outputs))?;
        self.check_height(&query.relation)?;
        let (rules, query) = (self.rules(table)?, Arc::new(query));
        Ok(self.lift_write(Write {
            rules,
            action: Action::Update,
            query,
            cascades: Vec::new(),
            returning: None,
            admission: None,
        }))
    }
}
