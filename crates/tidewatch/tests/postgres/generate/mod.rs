//! Seeded random tables, writes and queries.
//!
//! A query is built by a grammar in which each production is a method of [`Grammar`]. Every query has exactly one right
//! answer, down to how each value is written: orders are total, float sums are exact, and no expression can fail.

mod expression;
mod nested;
pub mod policies;
mod query;
pub mod schema;
pub mod streams;
pub mod writes;

use fastrand::Rng;

use self::schema::{Constant, Kind};
use crate::client::Cell;

/// A query with holes for its constants, which are written `{0}`, `{1}` and so on.
pub struct Shape {
    /// The views that it reads, to be created first.
    pub views: Vec<View>,
    sql: String,
    holes: Vec<Hole>,
    is_ordered: bool,
}

pub struct View {
    pub name: String,
    pub sql: String,
    is_materialized: bool,
}

/// A shape with its holes filled.
pub struct Query {
    /// With every constant as a literal.
    pub literal: String,
    /// With some constants, perhaps, as `$1`, `$2` and so on.
    pub sql: String,
    pub parameters: Vec<Cell>,
    pub is_ordered: bool,
}

#[derive(Clone, Copy)]
enum Hole {
    /// What something of this kind is compared with. Sometimes NULL.
    Operand(Kind),
    /// A small whole number, never negative.
    Count,
    Pattern,
}

/// A column, or an expression that uses one.
#[derive(Clone)]
struct Term {
    sql: String,
    kind: Kind,
}

struct Grammar<'a> {
    random: &'a mut Rng,
    /// Tells this shape's views from those of others.
    number: usize,
    views: Vec<View>,
    holes: Vec<Hole>,
    aliases: usize,
    /// How many more tables the query may read.
    tables: usize,
    /// How many more subqueries, set operations and the like it may have.
    nestings: usize,
    /// The terms of enclosing queries.
    outer: Vec<Term>,
}

impl Shape {
    pub fn new(random: &mut Rng, number: usize) -> Self {
        let tables = pick(random, &[1, 1, 1, 2, 2, 2, 3, 3, 4]);
        let (nestings, (views, holes, outer)) = (pick(random, &[0, 0, 1, 1, 2, 3, 4]), Default::default());
        let mut grammar = Grammar { random, number, views, holes, aliases: 0, tables, nestings, outer };
        let select = grammar.select(0);
        Self { views: grammar.views, sql: select.sql, holes: grammar.holes, is_ordered: select.is_ordered }
    }

    pub fn draw(&self, random: &mut Rng) -> Query {
        let (mut literal, mut sql, mut parameters) = (self.sql.clone(), self.sql.clone(), Vec::new());
        let eighths_as_parameters = pick(random, &[0, 0, 4, 8]);
        for (marker, hole) in holes_in(&self.sql, &self.holes) {
            let constant = hole.draw(random);
            let mut written = constant.literal();
            literal = literal.replace(&marker, &written);
            if random.u8(..8) < eighths_as_parameters {
                parameters.push(Cell(constant.text.map(|text| text.into())));
                written = format!("${}", parameters.len());
            }
            sql = sql.replace(&marker, &written);
        }
        Query { literal, sql, parameters, is_ordered: self.is_ordered }
    }
}

impl View {
    pub fn create(&self) -> String {
        format!("CREATE {}VIEW {} AS {}", if self.is_materialized { "MATERIALIZED " } else { "" }, self.name, self.sql)
    }
}

impl Hole {
    fn draw(self, random: &mut Rng) -> Constant {
        let (kind, text) = match self {
            Self::Operand(kind) => return kind.draw_or_null(random, 20),
            Self::Count => (Kind::Int, pick(random, &["0", "1", "2", "2", "3", "5"])),
            Self::Pattern => (Kind::Text, pick(random, &["a%", "%b", "_", "%", "same%2", "ab", "%e_p%"])),
        };
        Constant { kind, text: Some(text) }
    }
}

impl Grammar<'_> {
    fn one_in(&mut self, chances: usize) -> bool {
        self.random.usize(..chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(self.random, choices)
    }

    /// From `least` to `most` of something.
    fn some<T>(&mut self, least: usize, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(least..=most)).map(|_| make(self)).collect()
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    fn hole(&mut self, hole: Hole) -> String {
        self.holes.push(hole);
        format!("{{{}}}", self.holes.len() - 1)
    }

    /// Fills the holes of `sql` for good.
    fn fill(&mut self, sql: &str) -> String {
        let fill =
            |sql: String, (marker, hole): (String, Hole)| sql.replace(&marker, &hole.draw(self.random).literal());
        holes_in(sql, &self.holes).fold(sql.to_owned(), fill)
    }
}

/// The holes that `sql` has, each with its marker.
fn holes_in(sql: &str, holes: &[Hole]) -> impl Iterator<Item = (String, Hole)> {
    let marked = holes.iter().enumerate().map(|(number, hole)| (format!("{{{number}}}"), *hole));
    marked.filter(|(marker, _)| sql.contains(marker))
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}
