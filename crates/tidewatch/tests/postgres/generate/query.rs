//! The productions for queries and their `FROM` clauses.

use super::schema::{Kind, TABLES};
use super::{Grammar, Hole, Term, View};

/// How deeply queries nest.
const DEEPEST: usize = 3;

pub(super) struct Select {
    pub sql: String,
    pub is_ordered: bool,
    /// Of its columns. Within another query they are named `c1`, `c2` and so on.
    pub kinds: Vec<Kind>,
}

/// Part of a `FROM` clause, and the columns that it brings into scope.
pub(super) struct Source {
    pub sql: String,
    pub scope: Vec<Term>,
}

impl Source {
    pub fn new(sql: &str, alias: &str, columns: Vec<Term>) -> Self {
        let scope = columns.into_iter().map(|column| Term { sql: format!("{alias}.{}", column.sql), ..column });
        Self { sql: format!("{sql} {alias}"), scope: scope.collect() }
    }
}

impl Grammar<'_> {
    pub(super) fn select(&mut self, depth: usize) -> Select {
        if self.nests(8) {
            return self.set_operations(depth);
        }
        let Source { sql: mut clauses, mut scope } = self.filtered_sources(depth);
        if self.random.u8(..5) < 2 {
            clauses += &self.group(&mut scope);
        }
        let outputs = self.some(1 + depth.min(1), 4, |this| this.term(&scope));
        let (distinct, is_ordered) = match self.random.u8(..16) {
            0 => ("DISTINCT ON (1) ", true),
            1 | 2 => ("DISTINCT ", self.one_in(3)),
            _ => ("", self.one_in(3)),
        };
        if distinct.contains("ON") {
            clauses += &self.sort_by((1..=outputs.len()).map(|ordinal| ordinal.to_string()).collect());
        } else if is_ordered {
            clauses += &self.order(if distinct.is_empty() { &scope } else { &[] }, outputs.len());
        }
        // At the top some go unnamed, to see what name they get.
        let name = |(number, term): (usize, &Term)| match term.sql.clone() {
            sql if depth == 0 && self.one_in(2) => sql,
            sql => format!("{sql} AS c{number}"),
        };
        let list: Vec<_> = (1..).zip(&outputs).map(name).collect();
        let kinds = outputs.iter().map(|term| term.kind).collect();
        Select { sql: format!("SELECT {distinct}{}{clauses}", list.join(", ")), is_ordered, kinds }
    }

    /// The `FROM` and `WHERE` clauses.
    pub(super) fn filtered_sources(&mut self, depth: usize) -> Source {
        let (Source { sql, scope }, mut conditions) = self.sources(depth);
        conditions.extend(self.correlation(&scope));
        conditions.extend(self.some(0, if depth == 0 { 2 } else { 1 }, |this| this.condition(&scope)));
        Source { sql: format!(" FROM {sql}{}", clause(" WHERE ", &conditions, " AND ")), scope }
    }

    /// Replaces `scope` with keys and aggregates.
    fn group(&mut self, scope: &mut Vec<Term>) -> String {
        let nestings = std::mem::take(&mut self.nestings);
        let keys = self.some(0, 2, |this| this.term(scope));
        self.nestings = nestings;
        let aggregates = self.some(1, 3, |this| this.aggregate(scope));
        let mut names: Vec<_> = keys.iter().map(|key| key.sql.clone()).collect();
        // Over sets, PostgreSQL may take a test of a key for a test of what the key is made of.
        let has_sets = !names.is_empty() && !names.iter().any(|key| key.contains(['(', ' '])) && self.one_in(3);
        *scope = [keys, aggregates].concat();
        if has_sets {
            let (all, first) = (names.join(", "), &names[0]);
            scope.push(Term { sql: format!("grouping({all})"), kind: Kind::Int });
            names = vec![match self.random.u8(..4) {
                0 => format!("ROLLUP ({all})"),
                1 => format!("CUBE ({all})"),
                2 => format!("GROUPING SETS (({all}), {first})"),
                _ => format!("GROUPING SETS ((), ({all}), ())"),
            }];
        }
        let having = if self.one_in(3) { self.some(1, 2, |this| this.condition(scope)) } else { Vec::new() };
        clause(" GROUP BY ", &names, ", ") + &clause(" HAVING ", &having, " AND ")
    }

    /// Ends with all the outputs, so that rows that tie read the same.
    pub(super) fn order(&mut self, scope: &[Term], outputs: usize) -> String {
        let mut ordinals: Vec<_> = (1..=outputs).map(|ordinal| ordinal.to_string()).collect();
        self.random.shuffle(&mut ordinals);
        let first = self.some(0, usize::from(!scope.is_empty()), |this| this.term(scope).sql);
        self.sort_by([first, ordinals].concat())
    }

    fn sort_by(&mut self, keys: Vec<String>) -> String {
        let directions = ["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"];
        let keys: Vec<_> = keys.into_iter().map(|key| key + self.pick(&directions)).collect();
        let [limit, offset] = [(); 2].map(|()| self.hole(Hole::Count));
        let cut = match self.random.u8(..8) {
            0 | 1 => String::new(),
            2 => format!(" OFFSET {offset}"),
            3 | 4 => format!(" LIMIT {limit} OFFSET {offset}"),
            5 => format!(" OFFSET {offset} FETCH FIRST {limit} ROWS WITH TIES"),
            _ => format!(" LIMIT {limit}"),
        };
        clause(" ORDER BY ", &keys, ", ") + &cut
    }

    /// A `FROM` clause, and the conditions that it leaves to `WHERE`.
    fn sources(&mut self, depth: usize) -> (Source, Vec<String>) {
        let (mut all, mut conditions, with_commas) = (self.source(depth), Vec::new(), self.one_in(4));
        while self.tables > 0 && (depth == 0 || self.one_in(2)) {
            let kind = self.pick(&["", "", "", "", "LEFT ", "LEFT ", "LEFT ", "RIGHT ", "FULL "]);
            let next = match matches!(kind, "" | "LEFT ") && self.nests(3) {
                true => self.within(&all.scope, |this| this.lateral(depth)),
                false => self.source(depth),
            };
            let links = (0..self.pick(&[0, 1, 1, 1, 1, 1, 1, 2])).filter_map(|_| self.link(&all.scope, &next.scope));
            let mut links: Vec<_> = links.collect();
            if kind == "FULL " {
                // PostgreSQL needs an equality.
                let Term { sql: left, kind } = self.pick(&all.scope);
                let equal = self.of_kind(&next.scope, kind).map(|right| format!("{left} = {right}"));
                links = equal.map_or(vec!["false".into()], |equal| [vec![equal], links].concat());
            }
            all.sql += &match links.is_empty() {
                _ if with_commas => format!(", {}", next.sql),
                true => format!(" CROSS JOIN {}", next.sql),
                false => format!(" {kind}JOIN {} ON {}", next.sql, links.join(" AND ")),
            };
            all.scope.extend(next.scope);
            conditions.extend(links.into_iter().filter(|_| with_commas));
        }
        (all, conditions)
    }

    fn lateral(&mut self, depth: usize) -> Source {
        let (sql, columns) = if self.one_in(3) { self.generated_rows() } else { self.derived(depth) };
        Source::new(&format!("LATERAL {sql}"), &self.alias(), columns)
    }

    fn derived(&mut self, depth: usize) -> (String, Vec<Term>) {
        let select = self.select(depth + 1);
        (format!("({})", select.sql), numbered(&select.kinds))
    }

    pub(super) fn source(&mut self, depth: usize) -> Source {
        let (sql, columns) = match self.random.u8(..24) {
            _ if self.nests(20) => self.common_table(depth),
            _ if self.nests(12) => self.recursion(depth),
            _ if self.nests(100) => self.long_join(),
            0..5 if depth < DEEPEST => self.derived(depth),
            5..8 if depth < DEEPEST => self.apart(|this| this.view(depth)),
            choice => {
                self.tables = self.tables.saturating_sub(1);
                if choice == 8 { self.constant_rows() } else { self.table() }
            }
        };
        Source::new(&sql, &self.alias(), columns)
    }

    fn table(&mut self) -> (String, Vec<Term>) {
        let table = &TABLES[self.random.usize(..TABLES.len())];
        let columns = table.columns.iter().map(|&(name, _, kind)| Term { sql: name.to_owned(), kind });
        (table.name.to_owned(), columns.collect())
    }

    fn view(&mut self, depth: usize) -> (String, Vec<Term>) {
        let select = self.select(depth + 1);
        let name = format!("view_{}_{}", self.number, self.views.len());
        let view = View { name: name.clone(), sql: self.fill(&select.sql), is_materialized: self.one_in(2) };
        self.views.push(view);
        (name, numbered(&select.kinds))
    }

    fn constant_rows(&mut self) -> (String, Vec<Term>) {
        let rows = match self.random.bool() {
            true => "(VALUES (1), (2), (2), (NULL))".to_owned(),
            false => format!("generate_series(0, {})", self.hole(Hole::Count)),
        };
        (format!("(SELECT c1 FROM {rows} v (c1))"), numbered(&[Kind::Int]))
    }
}

pub(super) fn numbered(kinds: &[Kind]) -> Vec<Term> {
    (1..).zip(kinds).map(|(number, &kind)| Term { sql: format!("c{number}"), kind }).collect()
}

pub(super) fn clause(keyword: &str, items: &[String], separator: &str) -> String {
    if items.is_empty() { String::new() } else { format!("{keyword}{}", items.join(separator)) }
}
