//! Conditions that follow from those that a query has. They change no result, but let a plan reach more of its
//! tables by key.

use tidewatch_types::Expr;
use tidewatch_types::expr::{Comparison, Op};

use crate::block::Block;
use crate::{ARRIVED, Relation};

/// Pairs grow as the square of this.
const MOST_EQUALITIES: usize = 16;

/// The two sides of `a = b`, if both are columns of one type.
fn equated(conjunct: &Expr) -> Option<[&Expr; 2]> {
    match (&conjunct.op, &conjunct.args[..]) {
        (Op::Compare(Comparison::Eq), [a, b]) if a.ty == b.ty && a.as_column().and(b.as_column()).is_some() => {
            Some([a, b])
        }
        _ => None,
    }
}

impl Block<'_> {
    /// Requires by itself an equality that every arm of an `OR` has, so that it can be joined on.
    pub fn add_common_equalities(&mut self) {
        fn parts(arm: &Expr) -> &[Expr] {
            if arm.op == Op::And { &arm.args } else { std::slice::from_ref(arm) }
        }
        let mut common = Vec::new();
        for arms in self.conjuncts.iter().filter(|it| it.op == Op::Or).map(|it| &it.args) {
            let equalities = parts(&arms[0]).iter().filter(|it| it.op == Op::Compare(Comparison::Eq));
            common.extend(equalities.filter(|it| !it.is_volatile() && arms.iter().all(|arm| parts(arm).contains(it))));
        }
        for equality in Vec::from_iter(common.into_iter().cloned()) {
            if !self.conjuncts.contains(&equality) {
                self.conjuncts.push(equality);
            }
        }
    }

    /// Adds `b = c` wherever it has `a = b` and `a = c`.
    pub fn add_implied_equalities(&mut self) {
        let given = self.conjuncts.iter().filter_map(equated).take(MOST_EQUALITIES);
        let pairs: Vec<_> = given.flat_map(|[a, b]| [(a, b), (b, a)]).collect();
        let mut implied = Vec::new();
        for &(a, b) in &pairs {
            for &(_, c) in pairs.iter().filter(|&&(same, c)| same == a && b.as_column() < c.as_column()) {
                let equality = b.clone().compare(Comparison::Eq, c.clone());
                if !pairs.contains(&(b, c)) && !implied.contains(&equality) {
                    implied.push(equality);
                }
            }
        }
        self.conjuncts.extend(implied);
    }
}

/// `EXISTS (SELECT FROM arrived WHERE a = x AND b < y)` must be asked of each outer row. This puts beside it the same
/// with only the equalities, from which those rows can be looked up.
pub(crate) fn add_weaker_exists(relation: &mut Relation) {
    relation.rewrite(&mut |relation| {
        let Relation::Exists(input) = relation else { return };
        let Relation::Filter { input: rows, predicate } = &**input else { return };
        let equalities: Vec<_> = predicate.args.iter().filter(|it| equated(it).is_some()).cloned().collect();
        let is_mixed = predicate.op == Op::And && (1..predicate.args.len()).contains(&equalities.len());
        if is_mixed && matches!(**rows, Relation::Table { table: ARRIVED, .. }) {
            let weaker = equalities.into_iter().fold(Relation::clone(rows), Relation::filter);
            *relation = Relation::Product(vec![Relation::Exists(Box::new(weaker)), relation.clone()]);
        }
    });
}
