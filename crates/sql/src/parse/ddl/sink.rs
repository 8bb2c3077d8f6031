//! `CREATE SINK`, from after those words.

use tidewatch_types::{Error, Result};

use super::syntax::{Ddl, Sink};
use crate::parse::Parser;

impl Parser<'_> {
    pub(super) fn sink(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        self.expect("FROM")?;
        if self.peek(0) == "(" {
            return Err(Error::unsupported("a sink of a query").with_hint("Make it a view, and name that."));
        }
        let relation = self.qualified_name()?;
        let options = self.text_options()?;
        Ok(Ddl::Sink(Sink { name, or_replace, if_not_exists, relation, options }))
    }
}
