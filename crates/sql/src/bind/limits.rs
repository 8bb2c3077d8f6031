//! How deep and how large a statement may grow as it is bound.

use tidewatch_plan::{Query, Relation};
use tidewatch_types::{Error, Expr, Result};

use super::Binder;
use crate::parse::too_complex;

/// How deeply expressions may nest, so that whatever recurses over them later needs no check of its own.
const MAX_DEPTH: usize = 400;
/// The share of that depth which a query within a query takes.
pub const QUERY_DEPTH: usize = 4;
/// How many tables and subqueries a statement may read, counting those within views.
const MAX_RELATIONS: usize = 500;
/// How deeply relations may lie within each other. A query takes several levels, and so may a join or a set operation.
const MAX_HEIGHT: usize = 600;
/// How many nodes may be copied by forms that use an operand twice, such as `BETWEEN`.
const MAX_COPIES: usize = 2_000_000;

impl Binder<'_> {
    /// Binds something that lies `depth` further in.
    pub(super) fn nested<T>(&mut self, depth: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.progress.depth + depth > MAX_DEPTH {
            let queries = MAX_DEPTH / QUERY_DEPTH;
            return Err(too_complex(format!(
                "Expressions may nest {MAX_DEPTH} deep, and queries and views {queries}."
            )));
        }
        self.progress.depth += depth;
        let bound = stacker::maybe_grow(256 << 10, 4 << 20, || bind(self));
        self.progress.depth -= depth;
        bound
    }

    pub(super) fn count_relation(&mut self) -> Result<()> {
        self.progress.relations += 1;
        if self.progress.relations > MAX_RELATIONS {
            return Err(too_complex(format!("A statement may read at most {MAX_RELATIONS} tables and subqueries.")));
        }
        Ok(())
    }

    pub(super) fn check_height(&self, relation: &Relation) -> Result<()> {
        if relation.height() > MAX_HEIGHT {
            return Err(too_complex(format!("Joins, subqueries and their clauses may nest {MAX_HEIGHT} deep.")));
        }
        Ok(())
    }

    /// Copies of copies grow exponentially, so all are counted.
    pub(super) fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        self.count_terms(terms(expr)).map(|()| expr.clone())
    }

    /// A copy, for a `construct` that reads a relation twice and must find the same rows.
    pub(super) fn copy_relation(&mut self, relation: &Relation, construct: &str) -> Result<Relation> {
        let copy = Query { relation: relation.clone(), outputs: Vec::new(), order: Vec::new() };
        relation.walk(&mut |part| {
            self.progress.relations += usize::from(part.inputs().is_empty() && *part != Relation::unit())
        });
        self.count_copy(&copy, Some(construct)).map(|()| copy.relation)
    }

    /// Counts a copy of a query, which must not be volatile if it is for a construct that `repeats` it.
    pub(super) fn count_copy(&mut self, query: &Query, repeats: Option<&str>) -> Result<()> {
        let mut count = 0;
        let is_unrepeatable = query.any_expr(|expr| {
            count += terms(expr);
            repeats.is_some() && expr.is_volatile()
        });
        if let Some(construct) = repeats.filter(|_| is_unrepeatable) {
            return Err(Error::unsupported(format!("a volatile function in {construct}")));
        }
        query.relation.walk(&mut |_| count += 1);
        self.count_relation().and_then(|()| self.count_terms(count))
    }

    pub(super) fn count_terms(&mut self, terms: usize) -> Result<()> {
        self.progress.copies += terms;
        if self.progress.copies > MAX_COPIES {
            return Err(too_complex(format!("Its expressions expand to more than {MAX_COPIES} terms.")));
        }
        Ok(())
    }
}

pub fn terms(expr: &Expr) -> usize {
    1 + expr.args.iter().map(terms).sum::<usize>()
}
