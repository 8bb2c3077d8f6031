//! `CREATE SOURCE`, from after those words.

use tidewatch_types::Result;

use super::syntax::{Ddl, Source, SourceTarget};
use crate::parse::Parser;

impl Parser<'_> {
    pub(super) fn data_source(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        self.expect("INTO")?;
        // A relation may be called "schema".
        let is_schema = self.peek(1) != "." && !self.peek(1).eq_ignore_ascii_case("WITH") && self.eat("SCHEMA");
        let target =
            if is_schema { SourceTarget::Schema(self.name()?) } else { SourceTarget::Relation(self.qualified_name()?) };
        let options = self.text_options()?;
        Ok(Ddl::Source(Source { name, or_replace, if_not_exists, target, options }))
    }
}
