//! The productions for queries within queries: subqueries, set operations, `WITH` and recursion.

use super::expression::COMPARISONS;
use super::query::{Select, Source, clause, numbered};
use super::schema::Kind::{self, Int, Text};
use super::{Grammar, Hole, Term};

impl Grammar<'_> {
    /// Whether to nest one more query, which happens once in so many `chances` while there are any to spare.
    pub(super) fn nests(&mut self, chances: usize) -> bool {
        let nests = self.nestings > 0 && self.one_in(chances);
        self.nestings -= usize::from(nests);
        nests
    }

    /// Makes something that may use the terms of `scope`. Of a group's, PostgreSQL lets it use only the simplest.
    pub(super) fn within<T>(&mut self, scope: &[Term], make: impl FnOnce(&mut Self) -> T) -> T {
        let is_simple = |term: &&Term| {
            let column = term.sql.strip_prefix("max(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(&term.sql);
            !column.contains(['(', ' '])
        };
        let outer = self.outer.len();
        self.outer.extend(scope.iter().filter(is_simple).cloned());
        let made = make(self);
        self.outer.truncate(outer);
        made
    }

    /// Makes something that uses nothing from an enclosing query.
    pub(super) fn apart<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.outer);
        let made = make(self);
        self.outer = outer;
        made
    }

    /// A condition that ties `scope` to an enclosing query.
    pub(super) fn correlation(&mut self, scope: &[Term]) -> Option<String> {
        let outer = self.outer.clone();
        if outer.is_empty() || self.one_in(4) { None } else { self.link(&outer, scope) }
    }

    pub(super) fn subquery_test(&mut self, scope: &[Term]) -> String {
        let operands = self.some(1, 2, |this| this.term(scope));
        let kinds: Vec<_> = operands.iter().map(|term| term.kind).collect();
        let row = operands.iter().map(|term| term.sql.as_str()).collect::<Vec<_>>().join(", ");
        let (query, not) = (self.within(scope, |this| this.select_of(&kinds)), self.pick(&["", "NOT "]));
        match self.random.u8(..8) {
            0..3 => format!("{not}EXISTS ({query})"),
            3..6 => format!("({row}) {not}IN ({query})"),
            _ => format!("({row}) {} {} ({query})", self.pick(&COMPARISONS), self.pick(&["ANY", "ALL"])),
        }
    }

    pub(super) fn row_test(&mut self, scope: &[Term]) -> String {
        let [a, b] = [(); 2].map(|()| self.term(scope));
        let mut row = || format!("({}, {})", self.hole(Hole::Operand(a.kind)), self.hole(Hole::Operand(b.kind)));
        let [x, y] = [row(), row()];
        match self.random.bool() {
            true => format!("({}, {}) {} {x}", a.sql, b.sql, self.pick(&COMPARISONS)),
            false => format!("({}, {}) {}IN ({x}, {y})", a.sql, b.sql, self.pick(&["", "NOT "])),
        }
    }

    /// A subquery that has at most one row.
    pub(super) fn scalar(&mut self, scope: &[Term]) -> Term {
        self.within(scope, |this| {
            let Source { sql: rows, scope } = this.filtered_sources(1);
            let Term { sql: value, kind } = this.pick(&scope);
            match this.random.u8(..6) {
                0 => Term { sql: format!("ARRAY(SELECT {value}{rows} ORDER BY 1)::text"), kind: Text },
                1 => Term { sql: format!("(SELECT {value}{rows} ORDER BY 1 LIMIT 1)"), kind },
                2 => Term { sql: format!("(SELECT max({value}::text){rows} HAVING count(*) > 1)"), kind: Text },
                _ => {
                    let Term { sql, kind } = this.aggregate(&scope);
                    Term { sql: format!("(SELECT {sql}{rows})"), kind }
                }
            }
        })
    }

    /// A query whose columns are of these kinds.
    fn select_of(&mut self, kinds: &[Kind]) -> String {
        let Source { sql: rows, scope } = self.filtered_sources(1);
        let mut output = |(number, &kind): (usize, &Kind)| {
            let sql = self.of_kind(&scope, kind).unwrap_or_else(|| kind.typed(self.random));
            format!("{sql} AS c{number}")
        };
        format!("SELECT {}{rows}", (1..).zip(kinds).map(&mut output).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn set_operations(&mut self, depth: usize) -> Select {
        let Select { sql, kinds, .. } = self.select(depth + 1);
        let operators = ["UNION", "UNION ALL", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"];
        let rest = self.some(1, 2, |this| format!(" {} {}", this.pick(&operators), this.select_of(&kinds)));
        let is_ordered = self.one_in(4);
        let order = if is_ordered { self.order(&[], kinds.len()) } else { String::new() };
        Select { sql: format!("({sql}){}{order}", rest.concat()), is_ordered, kinds }
    }

    /// A common table that is used twice.
    pub(super) fn common_table(&mut self, depth: usize) -> (String, Vec<Term>) {
        let Select { sql, kinds, .. } = self.select(depth + 1);
        let [a, b] = ["a", "b"].map(|alias| Source::new("w", alias, numbered(&kinds)));
        let link = self.link(&a.scope, &b.scope).unwrap_or_else(|| "true".into());
        let rows = match self.random.bool() {
            true => format!("SELECT b.* FROM w a LEFT JOIN w b ON {link}"),
            false => {
                format!("SELECT * FROM w a WHERE {}EXISTS (SELECT FROM w b WHERE {link})", self.pick(&["", "NOT "]))
            }
        };
        (format!("(WITH w AS ({sql}) {rows})"), numbered(&kinds))
    }

    /// Walks a graph, which often has cycles.
    pub(super) fn recursion(&mut self, depth: usize) -> (String, Vec<Term>) {
        let start = self.select_of(&[Int, Int]);
        let edges = self.source(depth + 1);
        let [from, to] = [(); 2].map(|()| self.of_kind(&edges.scope, Int).unwrap_or_else(|| "1".into()));
        let name = self.alias();
        let scope = [Source::new("", &name, numbered(&[Int, Int])).scope, edges.scope].concat();
        let mut conditions = self.some(0, 1, |this| this.condition(&scope));
        conditions.extend(self.correlation(&scope).filter(|_| self.one_in(3)));
        let (all, first, next) = match self.one_in(3) {
            true => (" ALL", "0", format!("{name}.c1 + 1")),
            false => ("", "c1", format!("{name}.c1")),
        };
        conditions.extend((!all.is_empty()).then(|| format!("{name}.c1 < 2")));
        let (join, conditions) = (self.pick(&["JOIN", "JOIN", "LEFT JOIN"]), clause(" WHERE ", &conditions, " AND "));
        let step = format!("SELECT {next}, {to} FROM {name} {join} {} ON {from} = {name}.c2{conditions}", edges.sql);
        let base = format!("SELECT {first}::bigint, c2::bigint FROM ({start}) s");
        (format!("(WITH RECURSIVE {name} (c1, c2) AS ({base} UNION{all} {step}) TABLE {name})"), numbered(&[Int, Int]))
    }

    /// Thirty tables, each joined to an earlier one by its key.
    pub(super) fn long_join(&mut self) -> (String, Vec<Term>) {
        let mut join = |number: usize| {
            let kind = if self.one_in(4) { "LEFT JOIN" } else { "JOIN" };
            let (earlier, column) = (self.random.usize(..number), self.pick(&["id", "id", "id", "boss"]));
            format!(" {kind} traders j{number} ON j{number}.id = j{earlier}.{column}")
        };
        let joins: String = (1..30).map(&mut join).collect();
        (
            format!("(SELECT j0.id AS c1, j15.boss AS c2, j29.desk AS c3 FROM traders j0{joins})"),
            numbered(&[Int, Int, Text]),
        )
    }

    pub(super) fn generated_rows(&mut self) -> (String, Vec<Term>) {
        if self.nests(2) {
            let Source { sql: rows, scope } = self.filtered_sources(1);
            let [a, b] = [(); 2].map(|()| self.of_kind(&scope, Int).unwrap_or("2".into()));
            return (format!("(SELECT unnest(ARRAY[{a}, {b}]) AS c1, {b} AS c2{rows})"), numbered(&[Int, Int]));
        }
        let outer = self.outer.clone();
        let [a, b] =
            [(); 2].map(|()| self.of_kind(&outer, Int).filter(|term| !term.contains('(')).unwrap_or("2".into()));
        let rows = match self.random.u8(..3) {
            0 => format!("SELECT * FROM unnest(ARRAY[{a}, {b}, 1]) WITH ORDINALITY u (c1, c2)"),
            1 => format!("SELECT * FROM generate_series(1, {a} % 4) WITH ORDINALITY g (c1, c2)"),
            _ => format!("SELECT generate_series({a} % 4, 1, -1) AS c1, unnest(ARRAY[{b}, 0]) AS c2"),
        };
        (format!("({rows})"), numbered(&[Int, Int]))
    }
}
