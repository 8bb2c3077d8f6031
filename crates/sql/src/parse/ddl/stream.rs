//! `CREATE STREAM`, and what `ALTER STREAM` has of its own.

use tidewatch_types::Result;

use super::syntax::{Alter, Ddl, Stream, StreamContents};
use crate::parse::Parser;

impl Parser<'_> {
    pub(super) fn stream(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        let (contents, options) = match self.elements(&name)? {
            Some(elements) => (StreamContents::Elements(elements), self.options()?),
            None => {
                let (columns, options) = (self.optional_list(Self::name)?, self.options()?);
                self.expect("AS")?;
                (StreamContents::Query { columns, query: self.spanned(Self::query)? }, options)
            }
        };
        Ok(Ddl::Stream(Stream { name, or_replace, if_not_exists, contents, options }))
    }

    pub(super) fn stream_action(&mut self) -> Result<Alter> {
        match self.eat_any(&["SET", "RESET"]) {
            Some("SET") => self.parenthesized(|parser| parser.list(Self::option)).map(Alter::SetOptions),
            Some(_) => self.names().map(Alter::ResetOptions),
            None => Err(self.unknown_action("stream")),
        }
    }
}
