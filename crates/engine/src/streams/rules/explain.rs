//! `EXPLAIN RULE`.

use tidewatch_plan::{ARRIVED, Names};
use tidewatch_sql::catalog::Trigger;
use tidewatch_types::{Result, TableId};

use super::ledger;
use super::program::{Planned, Program};
use crate::root::{Root, dropped};

/// Adds names for the rows that a rule runs on.
struct RuleNames<'a> {
    root: &'a Root,
    rows: String,
    columns: Vec<String>,
}

/// The plan that each of a rule's statements has, with the tables as they are in `root`.
pub(crate) fn explain_rule(rule: TableId, root: &Root, now: i64) -> Result<Vec<String>> {
    let program = Program::bind(root.catalog.get(rule).ok_or_else(dropped)?, &root.catalog)?;
    let (trigger, mut lines) = (&program.rule().trigger, Vec::new());
    let names = RuleNames::new(trigger, root);
    lines.push(format!("Rule {} on {}", program.definition.full_name(), ledger::trigger(trigger, &root.catalog)));
    for write in &program.body.writes {
        lines.push(format!("  {} on {}", write.action.command(), write.rules.table.name));
        lines.extend(Planned::new(write, root, now).plan.explain(&names).iter().map(|line| format!("    {line}")));
    }
    Ok(lines)
}

impl<'a> RuleNames<'a> {
    fn new(trigger: &Trigger, root: &'a Root) -> Self {
        let relation = trigger.relation().and_then(|id| root.catalog.get(id)).into_iter();
        let own = relation.clone().flat_map(|it| &it.columns).map(|column| column.field.clone());
        let (rows, fields): (_, Vec<_>) = match trigger {
            Trigger::Stream(stream) => (format!("the new rows of {}", Names::table(root, *stream)), own.collect()),
            Trigger::Changes(_) => ("the changes".into(), relation.flat_map(|it| it.change_fields()).collect()),
            _ => ("the rows that are due".into(), own.chain(Trigger::times()).collect()),
        };
        Self { root, rows, columns: fields.into_iter().map(|field| field.name).collect() }
    }
}

impl Names for RuleNames<'_> {
    fn table(&self, table: TableId) -> String {
        if table == ARRIVED { self.rows.clone() } else { Names::table(self.root, table) }
    }

    fn column(&self, table: TableId, column: usize) -> String {
        match table {
            ARRIVED => self.columns.get(column).map_or("rowtime", |name| name).into(),
            _ => self.root.column(table, column),
        }
    }

    fn index(&self, table: TableId, columns: &[usize]) -> Option<String> {
        self.root.index(table, columns)
    }
}
