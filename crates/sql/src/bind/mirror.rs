//! What a mirror's query says of its master's rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewatch_plan::{ColumnId, Relation};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Type};

use crate::Catalog;
use crate::catalog::{Definition, Window};

/// A relation that has some of one window's rows, each once, and all of their columns.
pub struct Subset<'c> {
    pub master: &'c Arc<Definition>,
    window: &'c Window,
    columns: Vec<(ColumnId, Type)>,
    conjuncts: Vec<Expr>,
}

impl<'c> Subset<'c> {
    pub fn of(mut relation: &Relation, catalog: &'c Catalog) -> Option<Self> {
        let is_test = |other: &Relation| matches!(other, Relation::Exists(_)) || other.is_single_row();
        let mut conjuncts = Vec::new();
        loop {
            relation = match relation {
                Relation::Table { table, columns, .. } => {
                    let master = catalog.get(*table)?;
                    return Some(Self { master, window: master.as_window()?, columns: columns.clone(), conjuncts });
                }
                Relation::Filter { input, predicate } => {
                    split(predicate, &mut conjuncts);
                    input
                }
                Relation::Compute { input, .. } | Relation::Barrier(input) => input,
                Relation::Product(inputs) if inputs.iter().skip(1).all(is_test) => inputs.first()?,
                _ => return None,
            };
        }
    }

    /// The id of the first of the master's columns.
    pub fn first_column(&self) -> ColumnId {
        self.columns[0].0
    }

    pub fn rowtime(&self) -> Expr {
        self.column(self.window.rowtime)
    }

    pub fn key(&self) -> Vec<Expr> {
        self.window.key.iter().map(|&position| self.column(position)).collect()
    }

    /// Where the master stores an expression, if that is just one of its columns.
    pub fn position(&self, expr: &Expr) -> Option<usize> {
        self.columns.iter().position(|(id, _)| Some(*id) == expr.as_column())
    }

    /// The columns of an index that finds its rows: those that it fixes, and then one that it bounds. Failing that
    /// ROWTIME comes last, by which queries often narrow them further. There are none if no index would help.
    pub fn index(&self) -> Vec<usize> {
        let (mut fixed, mut listed, mut bounded) = (BTreeSet::new(), None, None);
        for conjunct in &self.conjuncts {
            let [left, right] = &conjunct.args[..] else { continue };
            let compared = self.compared(left, right);
            match (&conjunct.op, compared.or_else(|| self.compared(right, left))) {
                (Op::Compare(Comparison::Eq), Some(column)) => _ = fixed.insert(column),
                (Op::Compare(Comparison::Ne), _) => {}
                (Op::Compare(_), column) => bounded = bounded.or(column),
                (Op::Any(Comparison::Eq), _) => listed = listed.or(compared),
                _ => {}
            }
        }
        fixed.extend(listed);
        let first = self.window.key[0];
        if fixed.contains(&first) || fixed.is_empty() && bounded.is_none_or(|column| column == first) {
            return Vec::new();
        }
        let last = Some(bounded.unwrap_or(self.window.rowtime)).filter(|column| !fixed.contains(column));
        fixed.into_iter().chain(last).collect()
    }

    /// The position of `column`, if `value` is the same for every row.
    fn compared(&self, column: &Expr, value: &Expr) -> Option<usize> {
        self.position(column).filter(|_| !value.any(&mut |part| part.as_column().is_some()))
    }

    fn column(&self, position: usize) -> Expr {
        let (id, ty) = self.columns[position];
        Expr::column(ty, id)
    }
}

fn split(predicate: &Expr, conjuncts: &mut Vec<Expr>) {
    match predicate.op {
        Op::And => predicate.args.iter().for_each(|arg| split(arg, conjuncts)),
        _ => conjuncts.push(predicate.clone()),
    }
}

/// The error for an `action` on a mirror that is no subset.
pub fn not_a_subset(action: &str, mirror: &Definition) -> Error {
    Error::unsupported(format!("{action} a mirror that joins, groups or limits its master's rows"))
        .with_detail(format!("The rows of \"{}\" are not those of one window.", mirror.name))
        .with_hint("Name the master instead.")
}
