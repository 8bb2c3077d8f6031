//! The privileges that a write takes, the rows that it may find, and the tests of those that it makes.

use std::mem::replace;

use tidewatch_plan::{ColumnId, Query, Relation};
use tidewatch_types::expr::Op;
use tidewatch_types::{Expr, Result, Type};

use crate::bind::Binder;
use crate::bind::scope::Range;
use crate::catalog::{Definition, Privileges, Test};
use crate::statement::{Cascade, Formula};

impl Binder<'_> {
    /// Checks the right to one `command`, and to `SELECT` too if the statement `reads` the table's columns.
    pub(in crate::bind) fn require_write(
        &mut self,
        table: &Definition,
        command: Privileges,
        reads: bool,
    ) -> Result<()> {
        self.require(table, command)?;
        if reads {
            self.require(table, Privileges::SELECT)?;
            self.check_sources(table)?;
        }
        self.conceal_unless_readable(table);
        Ok(())
    }

    pub(in crate::bind) fn conceal_cascades(&mut self, cascades: &[Cascade]) {
        cascades.iter().for_each(|cascade| self.conceal_unless_readable(&cascade.rules.table));
    }

    fn conceal_unless_readable(&mut self, table: &Definition) {
        let (catalog, role) = (self.environment.catalog, self.progress.rights.acting.reader);
        self.progress.rights.conceals |= !catalog.privileges(role, table).has_any(Privileges::SELECT)
            || catalog.binds(role, table)
            || super::sources::check(catalog, role, table).is_err();
    }

    /// Lets a query find only the rows of `table` that a command may. Their columns are numbered from `first`.
    pub(in crate::bind) fn confine_target(
        &mut self,
        query: &mut Relation,
        (table, first): (&Definition, ColumnId),
        command: Privileges,
        reads: bool,
    ) -> Result<()> {
        let restrictions = self.restrictions(table, &tests(Test::Finds(command), reads))?;
        let mut confined = Ok(());
        query.rewrite(&mut |part| match part {
            Relation::Table { columns, .. } if columns[0].0 == first && !restrictions.is_empty() => {
                let rows =
                    self.confine(replace(part, Relation::unit()), table, &Range::stored(table, first), &restrictions);
                confined = rows.map(|rows| *part = rows);
            }
            _ => {}
        });
        confined
    }

    /// Likewise for the rows of a mirror, which are `range`.
    pub(in crate::bind) fn confine_deletion(
        &mut self,
        rows: Relation,
        mirror: &Definition,
        range: &Range,
    ) -> Result<Relation> {
        let restrictions = self.restrictions(mirror, &[Test::Finds(Privileges::DELETE)])?;
        if restrictions.is_empty() { Ok(rows) } else { self.confine(rows, mirror, range, &restrictions) }
    }

    /// Whether a whole row of `table` passes a test, if any policy binds it. With `reads`, it must be visible too.
    pub(in crate::bind) fn admission(
        &mut self,
        table: &Definition,
        test: Test,
        reads: bool,
    ) -> Result<Option<Formula>> {
        let restrictions = self.restrictions(table, &tests(test, reads))?;
        if restrictions.is_empty() {
            return Ok(None);
        }
        let first = self.new_row(table);
        let (inputs, mut range) = (first..self.progress.last_column + 1, Range::stored(table, first));
        if table.as_stream().is_some_and(|stream| stream.rowtime == table.columns.len()) {
            range.rowtime = Some(Expr::new(Type::TimestampTz, Op::Now, Vec::new()));
        }
        let mut relation = Relation::unit();
        let outputs = vec![self.passes(&mut relation, table, &range, &restrictions)?];
        Ok(Some(Formula { query: Query { relation, outputs, order: Vec::new() }, inputs }))
    }

    /// Checks the right to add rows that come from no query, and gives their test, which has no slots.
    pub(in crate::bind) fn fixed_admission(&mut self, table: &Definition) -> Result<Option<Formula>> {
        self.require(table, Privileges::INSERT)?;
        let mut admission = self.admission(table, Test::Writes(Privileges::INSERT), false)?;
        if let Some(formula) = &mut admission {
            formula.query.for_each_expr(&mut |expr| self.progress.lifter.fix(expr));
            formula.number_inputs(0);
        }
        Ok(admission)
    }
}

fn tests(own: Test, reads: bool) -> Vec<Test> {
    [own].into_iter().chain(reads.then_some(Test::Finds(Privileges::SELECT))).collect()
}
