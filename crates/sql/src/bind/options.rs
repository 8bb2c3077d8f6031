//! Lists of options, as in `WITH (name = value, …)`. Each value is a literal or a parameter.

use sqlparser::ast::{self, Ident};
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Result, SqlState, Type, Value, cast};

use super::Binder;
use super::scope::Scope;
use crate::parse::start;
use crate::parse::syntax::Setting;
use crate::template::{Given, OptionList, Slot};

impl Binder<'_> {
    /// Gives each of a statement's options a slot.
    pub(super) fn options(&mut self, settings: &[Setting], known: OptionList) -> Result<()> {
        for Setting { name, value } in settings {
            let at = start(name.span);
            let (name, ty) = self.known_option(name, known)?;
            if self.progress.options.iter().any(|(given, _)| *given == name) {
                return Err(self.error(SqlState::SYNTAX_ERROR, "conflicting or redundant options", at));
            }
            let slot = self.option_value(name, value, ty).map_err(|error| self.source.place(error, at))?;
            self.progress.options.push((name, slot));
        }
        Ok(())
    }

    /// The options of a definition, each with its value.
    pub(super) fn fixed_options(
        &mut self,
        settings: &[Setting],
        known: OptionList,
    ) -> Result<Vec<(&'static str, Value<'static>)>> {
        self.options(settings, known)?;
        let given = Given { source: self.source, parameters: &[], zone: self.environment.zone, claims: None };
        self.progress.options.drain(..).map(|(name, slot)| Ok((name, slot.value(&given)?))).collect()
    }

    pub(super) fn known_option(&self, name: &Ident, known: OptionList) -> Result<(&'static str, Type)> {
        known.iter().copied().find(|(known, _)| *known == name.value).ok_or_else(|| {
            let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
            self.error(SqlState::SYNTAX_ERROR, format!("option \"{}\" not recognized", name.value), start(name.span))
                .with_hint(format!("The options are: {}.", names.join(", ")))
        })
    }

    fn option_value(&mut self, name: &str, value: &ast::Expr, to: Type) -> Result<Slot> {
        if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(word), span }) = value
            && self.source.literal_at(start(*span)).is_none()
        {
            return Ok(Slot::Fixed(parse_text(to, word, self.environment.zone)?.into_owned()));
        }
        let operand = self.in_scope(Scope::default(), "options", |binder| binder.expr(value))?;
        let from = self.type_of(&operand).unwrap_or(to);
        let expr = self.convert(operand, from)?;
        match self.progress.lifter.slot(&expr) {
            Some(slot) if from == to => Ok(slot),
            Some(slot) if cast::context(from, to).is_some() => Ok(Slot::Cast { slot: Box::new(slot), from, to }),
            _ => {
                let message = format!("option \"{name}\" must be a literal or a parameter of type {to}");
                Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message))
            }
        }
    }
}
