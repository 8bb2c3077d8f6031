//! The productions for expressions, conditions and aggregates. A `scope` is the terms that they may use.

use super::schema::Kind::{self, Bool, Decimal, Float, Int, Money, Text, Time};
use super::{Grammar, Hole, Term};

pub(super) const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];
const BOUNDS: [&str; 4] = ["<", "<=", ">", ">="];

impl Grammar<'_> {
    /// Mostly one of the scope's own terms.
    pub(super) fn term(&mut self, scope: &[Term]) -> Term {
        if self.nests(12) {
            return self.scalar(scope);
        }
        if self.one_in(5) { self.expression(scope) } else { self.pick(scope) }
    }

    fn expression(&mut self, scope: &[Term]) -> Term {
        let Term { sql: a, kind } = self.term(scope);
        let b = self.of_kind(scope, kind).unwrap_or_else(|| a.clone());
        let (sql, kind) = match (kind, self.random.u8(..9)) {
            (_, 0) => (format!("coalesce({a}, {b})"), kind),
            (_, 1) => (format!("CASE WHEN {} THEN {a} ELSE {b} END", self.test(scope)), kind),
            (_, 2) => (format!("{}({a}, {b})", self.pick(&["greatest", "least", "nullif"])), kind),
            (_, 3) => (format!("({})", self.test(scope)), Bool),
            (Int, 4) => (format!("({a} {} {})", self.pick(&["+", "-", "*"]), self.hole(Hole::Count)), Int),
            (Int, 5) => (format!("({a} % 3)"), Int),
            // These two look to the planner as if they could fail.
            (Int, 6) => (format!("({a} / nullif({b}, 0))"), Int),
            (Int, 7) => (format!("CASE WHEN {b} <> 0 THEN {a} % {b} END"), Int),
            (Int | Money | Float, _) => (format!("({a} {} {b})", self.pick(&["+", "-"])), kind),
            (Text, 4 | 5) => (format!("({a} || {b})"), Text),
            (Text, 6) => (format!("length({a})"), Int),
            (Text, _) => (format!("upper({a})"), Text),
            (Time, 4 | 5) => (format!("({a} + interval '12 hours')"), Time),
            (Time, _) => (format!("date_trunc('day', {a})"), Time),
            (Bool, _) => (format!("(NOT {a})"), Bool),
            (Decimal, _) => (format!("abs({a})"), Decimal),
        };
        Term { sql, kind }
    }

    pub(super) fn of_kind(&mut self, scope: &[Term], kind: Kind) -> Option<String> {
        let alike: Vec<_> = scope.iter().filter(|term| term.kind == kind).collect();
        self.random.choice(alike).map(|term| term.sql.clone())
    }

    pub(super) fn condition(&mut self, scope: &[Term]) -> String {
        match self.random.u8(..12) {
            0 | 1 => format!("({})", self.some(2, 3, |this| this.test(scope)).join(" OR ")),
            2 => format!("({} AND {} OR {})", self.test(scope), self.test(scope), self.condition(scope)),
            3 => format!("NOT ({})", self.condition(scope)),
            4 => self.link(scope, scope).unwrap_or_else(|| self.test(scope)),
            _ => self.test(scope),
        }
    }

    /// Holds a term against constants.
    fn test(&mut self, scope: &[Term]) -> String {
        if self.nests(3) {
            return self.subquery_test(scope);
        } else if self.one_in(25) {
            return self.row_test(scope);
        }
        let Term { sql: a, kind } = self.term(scope);
        let [x, y] = [(); 2].map(|()| self.hole(Hole::Operand(kind)));
        let not = self.pick(&["", "", "", "NOT "]);
        match (kind, self.random.u8(..16)) {
            (Bool, 0..5) => a,
            (Text, 0 | 1) => format!("{a} {not}LIKE {}", self.hole(Hole::Pattern)),
            (Int | Money | Float, 0) => format!("{a} {} {}", self.pick(&COMPARISONS), self.pick(&["1.5", "2.0", "2"])),
            (_, 0..5) => format!("{a} = {x}"),
            (_, 5..8) => format!("{a} {} {x}", self.pick(&BOUNDS)),
            (_, 8) => format!("{x} {} {a}", self.pick(&COMPARISONS)),
            (_, 9) => format!("{a} {not}BETWEEN {x} AND {y}"),
            (_, 10) => format!("{a} > {x} AND {a} <= {y}"),
            (_, 11 | 12) => format!("{a} {not}IN ({})", self.some(1, 4, |g| g.hole(Hole::Operand(kind))).join(", ")),
            (_, 13) => format!("{a} IS {}NULL", self.pick(&["", "NOT "])),
            (_, 14) => format!("{a} IS {not}DISTINCT FROM {x}"),
            _ => format!("{a} <> {x}"),
        }
    }

    /// Compares a term of each side, if it comes upon two that can be compared.
    pub(super) fn link(&mut self, left: &[Term], right: &[Term]) -> Option<String> {
        let (a, b) = (0..20).find_map(|_| {
            let (a, b) = (self.term(left), self.term(right));
            let mixed = a.kind.is_number() && b.kind.is_number() && self.one_in(4);
            (a.kind == b.kind || mixed).then_some((a, b))
        })?;
        let (other, Term { sql: a, .. }, Term { sql: b, .. }) = (self.of_kind(left, a.kind), a, b);
        Some(match (self.random.u8(..12), other) {
            (0 | 1, _) => format!("{a} {} {b}", self.pick(&COMPARISONS)),
            (2, Some(other)) => format!("{b} BETWEEN {a} AND {other}"),
            (3, Some(other)) => format!("({b} = {a} OR {b} = {other})"),
            (4, Some(other)) => format!("{b} IN ({a}, {other})"),
            (5, _) => format!("{a} IS NOT DISTINCT FROM {b}"),
            _ => format!("{a} = {b}"),
        })
    }

    /// A result that would not be of any [`Kind`] is rounded or made text.
    pub(super) fn aggregate(&mut self, scope: &[Term]) -> Term {
        let Term { sql: a, kind } = self.apart(|this| this.term(scope));
        let (sql, kind) = match (kind, self.random.u8(..8)) {
            (_, 0) => ("count(*)".to_owned(), Int),
            (Bool, _) | (_, 1) => (format!("count({a})"), Int),
            (Text | Time, _) | (_, 2 | 3) => (format!("{}({a})", self.pick(&["min", "max"])), kind),
            (Float, 4) => (format!("avg({a})::text"), Text),
            (_, 4) => (format!("round(avg({a}), 2)"), Money),
            (Int, _) => (format!("sum({a})::bigint"), Int),
            (Decimal, _) => (format!("sum({a})::text"), Text),
            (Money | Float, _) => (format!("sum({a})"), kind),
        };
        Term { sql, kind }
    }
}
