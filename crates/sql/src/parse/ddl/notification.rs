//! Notifications, their templates and channels, each from after the words that name the kind.

use sqlparser::ast::{DataType, Ident, ObjectName, TimezoneInfo};
use tidewatch_types::Result;

use super::syntax::{Column, Ddl, Element, Filling, SequenceOptions, Stream, StreamContents};
use crate::catalog::STANDARD_COLUMNS;
use crate::parse::Parser;

pub type Parameters = Vec<(Ident, String)>;

pub struct Notification {
    /// With the standard columns, and no options.
    pub stream: Stream,
    pub parameters: Parameters,
}

pub struct Template {
    pub notification: ObjectName,
    pub parameters: Parameters,
}

pub struct Channel {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub parameters: Parameters,
}

impl Parser<'_> {
    pub(super) fn notification(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        let own = self.elements(&name)?.unwrap_or_default();
        let contents = StreamContents::Elements(standard_columns().chain(own).collect());
        let parameters = if self.sees("WITH") { self.text_options()? } else { Vec::new() };
        let stream = Stream { name, or_replace, if_not_exists, contents, options: Vec::new() };
        Ok(Ddl::Notification(Notification { stream, parameters }))
    }

    pub(super) fn template(&mut self) -> Result<Template> {
        self.expect("FOR")?;
        Ok(Template { notification: self.qualified_name()?, parameters: self.text_options()? })
    }

    pub(super) fn channel(&mut self, or_replace: bool) -> Result<Ddl> {
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.qualified_name()?);
        Ok(Ddl::Channel(Channel { name, or_replace, if_not_exists, parameters: self.text_options()? }))
    }

    /// `WITH (name = value, …)`, where each value is a word, a number or a string.
    pub(super) fn text_options(&mut self) -> Result<Parameters> {
        self.expect("WITH")?;
        let parameter = |parser: &mut Self| {
            let name = parser.label()?;
            parser.expect("=")?;
            Ok((name, parser.plain_value()?))
        };
        self.parenthesized(|parser| parser.list(parameter))
    }
}

fn standard_columns() -> impl Iterator<Item = Element> {
    let time = DataType::Timestamp(None, TimezoneInfo::WithTimeZone);
    let types = [DataType::BigInt(None), DataType::Text, DataType::Text, DataType::Text, time];
    STANDARD_COLUMNS.into_iter().zip(types).map(|(name, ty)| {
        let filling = (name == "id").then(|| Filling::Identity { always: true, options: SequenceOptions::default() });
        let (name, not_null) = (Ident::new(name), filling.is_some().then_some(true));
        Element::Column(Box::new(Column { name, ty, not_null, filling, constraints: Vec::new() }))
    })
}
