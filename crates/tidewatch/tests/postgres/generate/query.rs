//! The productions for queries and their `FROM` clauses.

use super::schema::{Kind, TABLES};
use super::{Grammar, Hole, Term, View};

/// How deeply queries nest.
const DEEPEST: usize = 3;

pub(super) struct Select {
    pub sql: String,
    pub is_ordered: bool,
    /// Of its columns. Within another query they are named `c1`, `c2` and so on.
    kinds: Vec<Kind>,
}

/// Part of a `FROM` clause, and the columns that it brings into scope.
struct Source {
    sql: String,
    scope: Vec<Term>,
}

impl Grammar<'_> {
    pub(super) fn select(&mut self, depth: usize) -> Select {
        let (Source { sql: from, mut scope }, mut conditions) = self.sources(depth);
        conditions.extend(self.some(0, if depth == 0 { 2 } else { 1 }, |this| this.condition(&scope)));
        let mut clauses = format!(" FROM {from}{}", clause(" WHERE ", &conditions, " AND "));
        if self.random.u8(..5) < 2 {
            clauses += &self.group(&mut scope);
        }
        let outputs = self.some(1 + depth.min(1), 4, |this| this.term(&scope));
        let is_ordered = self.one_in(3);
        if is_ordered {
            clauses += &self.order(&scope, outputs.len());
        }
        // At the top some go unnamed, to see what name they get.
        let name = |(number, term): (usize, &Term)| match term.sql.clone() {
            sql if depth == 0 && self.one_in(2) => sql,
            sql => format!("{sql} AS c{number}"),
        };
        let list: Vec<_> = (1..).zip(&outputs).map(name).collect();
        let kinds = outputs.iter().map(|term| term.kind).collect();
        Select { sql: format!("SELECT {}{clauses}", list.join(", ")), is_ordered, kinds }
    }

    /// Replaces `scope` with keys and aggregates.
    fn group(&mut self, scope: &mut Vec<Term>) -> String {
        let keys = self.some(0, 2, |this| this.term(scope));
        let aggregates = self.some(1, 3, |this| this.aggregate(scope));
        let names: Vec<_> = keys.iter().map(|key| key.sql.clone()).collect();
        *scope = [keys, aggregates].concat();
        let having = if self.one_in(3) { self.some(1, 2, |this| this.condition(scope)) } else { Vec::new() };
        clause(" GROUP BY ", &names, ", ") + &clause(" HAVING ", &having, " AND ")
    }

    /// Ends with all the outputs, so that rows that tie read the same.
    fn order(&mut self, scope: &[Term], outputs: usize) -> String {
        let mut ordinals: Vec<_> = (1..=outputs).map(|ordinal| ordinal.to_string()).collect();
        self.random.shuffle(&mut ordinals);
        let keys = [self.some(0, 1, |this| this.term(scope).sql), ordinals].concat().into_iter();
        let directions = ["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"];
        let keys: Vec<_> = keys.map(|key| key + self.pick(&directions)).collect();
        let [limit, offset] = [(); 2].map(|()| self.hole(Hole::Count));
        let cut = match self.random.u8(..8) {
            0 | 1 => String::new(),
            2 => format!(" OFFSET {offset}"),
            3 | 4 => format!(" LIMIT {limit} OFFSET {offset}"),
            _ => format!(" LIMIT {limit}"),
        };
        clause(" ORDER BY ", &keys, ", ") + &cut
    }

    /// A `FROM` clause, and the conditions that it leaves to `WHERE`.
    fn sources(&mut self, depth: usize) -> (Source, Vec<String>) {
        let (mut all, mut conditions, with_commas) = (self.source(depth), Vec::new(), self.one_in(4));
        while self.tables > 0 && (depth == 0 || self.one_in(2)) {
            let next = self.source(depth);
            let links = (0..self.pick(&[0, 1, 1, 1, 1, 1, 1, 2])).filter_map(|_| self.link(&all.scope, &next.scope));
            let links: Vec<_> = links.collect();
            all.sql += &match links.is_empty() {
                _ if with_commas => format!(", {}", next.sql),
                true => format!(" CROSS JOIN {}", next.sql),
                false => format!(" JOIN {} ON {}", next.sql, links.join(" AND ")),
            };
            all.scope.extend(next.scope);
            conditions.extend(links.into_iter().filter(|_| with_commas));
        }
        (all, conditions)
    }

    fn source(&mut self, depth: usize) -> Source {
        let (sql, columns) = match self.random.u8(..24) {
            0..5 if depth < DEEPEST => {
                let select = self.select(depth + 1);
                (format!("({})", select.sql), numbered(&select.kinds))
            }
            5..8 if depth < DEEPEST => self.view(depth),
            choice => {
                self.tables -= 1;
                if choice == 8 { self.constant_rows() } else { self.table() }
            }
        };
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        let scope = columns.into_iter().map(|column| Term { sql: format!("{alias}.{}", column.sql), ..column });
        Source { sql: format!("{sql} {alias}"), scope: scope.collect() }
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

fn numbered(kinds: &[Kind]) -> Vec<Term> {
    (1..).zip(kinds).map(|(number, &kind)| Term { sql: format!("c{number}"), kind }).collect()
}

fn clause(keyword: &str, items: &[String], separator: &str) -> String {
    if items.is_empty() { String::new() } else { format!("{keyword}{}", items.join(separator)) }
}
