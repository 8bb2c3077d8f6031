//! `CREATE SEQUENCE`, and the options that identity columns share with it.

use tidewatch_types::{Result, SqlState, Type, Zone, format};

use super::syntax::{Ddl, SequenceOptions};
use crate::parse::Parser;

impl Parser<'_> {
    pub(super) fn sequence(&mut self) -> Result<Ddl> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.qualified_name()?);
        Ok(Ddl::Sequence { name, if_not_exists, options: self.sequence_options()? })
    }

    /// `ALWAYS AS IDENTITY (…)`. Returns whether it is `ALWAYS`.
    pub(super) fn identity(&mut self) -> Result<(bool, SequenceOptions)> {
        let always = self.is_always()?;
        self.expect("AS IDENTITY")?;
        let options = self.sees("(").then(|| self.parenthesized(Self::sequence_options)).transpose()?;
        Ok((always, options.unwrap_or_default()))
    }

    pub(super) fn is_always(&mut self) -> Result<bool> {
        Ok(self.eat_any(&["ALWAYS", "BY DEFAULT"]).ok_or_else(|| self.unexpected())? == "ALWAYS")
    }

    pub(super) fn sequence_options(&mut self) -> Result<SequenceOptions> {
        let mut options = SequenceOptions::default();
        while self.sequence_option(&mut options)? {}
        Ok(options)
    }

    /// Returns whether one came next.
    pub(super) fn sequence_option(&mut self, options: &mut SequenceOptions) -> Result<bool> {
        const WORDS: &str = "AS,CACHE,CYCLE,INCREMENT BY,INCREMENT,MAXVALUE,MINVALUE,NO CYCLE,NO MAXVALUE,NO MINVALUE,\
            OWNED BY NONE,OWNED BY,RESTART WITH,RESTART,SEQUENCE NAME,START WITH,START";
        let at = self.offset();
        let Some(phrase) = WORDS.split(',').find(|phrase| self.eat(phrase)) else { return Ok(false) };
        let has_number = self.peek(0).starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first));
        let is_repeated = match phrase {
            "AS" => options.ty.replace(self.data_type()?).is_some(),
            "CACHE" => options.cache.replace(self.bigint()?).is_some(),
            "CYCLE" | "NO CYCLE" => options.cycle.replace(phrase == "CYCLE").is_some(),
            "INCREMENT BY" | "INCREMENT" => options.increment.replace(self.bigint()?).is_some(),
            "MAXVALUE" => options.max.replace(Some(self.bigint()?)).is_some(),
            "MINVALUE" => options.min.replace(Some(self.bigint()?)).is_some(),
            "NO MAXVALUE" => options.max.replace(None).is_some(),
            "NO MINVALUE" => options.min.replace(None).is_some(),
            "OWNED BY NONE" => options.owner.replace(None).is_some(),
            "OWNED BY" => options.owner.replace(Some(self.table_and_column()?)).is_some(),
            "RESTART" if !has_number => options.restart.replace(None).is_some(),
            "RESTART WITH" | "RESTART" => options.restart.replace(Some(self.bigint()?)).is_some(),
            "SEQUENCE NAME" => options.name.replace(self.qualified_name()?).is_some(),
            _ => options.start.replace(self.bigint()?).is_some(),
        };
        if is_repeated {
            return Err(self.fault(SqlState::SYNTAX_ERROR, "conflicting or redundant options", at));
        }
        Ok(true)
    }

    fn bigint(&mut self) -> Result<i64> {
        if !self.peek(0).starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
            return Err(self.unexpected());
        }
        Ok(format::parse_text(Type::Int8, &self.plain_value()?, &Zone::utc())?.as_int().unwrap_or_default())
    }
}
