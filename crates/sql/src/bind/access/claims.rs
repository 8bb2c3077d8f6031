//! Who is asking. Their name and claims are lifted like literals, so that all users under one policy share a template.

use sqlparser::ast;
use tidewatch_types::expr::Origin;
use tidewatch_types::{Expr, Result, Type, Value};

use crate::bind::expr::Operand;
use crate::bind::{Binder, Progress};
use crate::template::{SESSION_USER, Slot, USER};

/// What a bound statement takes a claim to be.
#[derive(Clone, Debug)]
pub enum Claimed {
    /// Any value but NULL.
    Present,
    Exactly(Option<String>),
}

impl Claimed {
    pub fn allows(&self, value: Option<&String>) -> bool {
        if let Self::Exactly(own) = self { own.as_ref() == value } else { value.is_some() }
    }
}

impl Binder<'_> {
    /// `current_user` and its kin.
    pub(in crate::bind) fn user(&mut self, function: &str, at: usize) -> Result<Operand> {
        self.ask_who(function, at)?;
        let (origin, name) = match function {
            "session_user" => (SESSION_USER, self.environment.session_user),
            _ => (USER, self.environment.user),
        };
        let name = Value::from(name.to_owned());
        Ok(Operand::new(self.progress.lifter.constant(Type::Name, name.clone(), origin, Slot::Fixed(name)), at))
    }

    /// `jwt_claim(name)`.
    pub(in crate::bind) fn claim(&mut self, name: &ast::Expr, at: usize) -> Result<Operand> {
        self.ask_who("jwt_claim()", at)?;
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(name), .. }) = name else {
            let error = self.unsupported("jwt_claim() of anything but a string literal", at);
            return Err(error.with_hint("Write the claim's name, as in jwt_claim('sub')."));
        };
        let (value, asked) = (self.environment.claims.and_then(|it| it.get(name)), &mut self.progress.rights.claims);
        let number = asked.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            asked.push((name.clone(), value.cloned()));
            asked.len() - 1
        });
        let expr = match value {
            Some(value) => self.progress.lifter.constant(
                Type::Text,
                value.as_str().into(),
                origin(number),
                Slot::Claim(name.clone()),
            ),
            None => Expr::constant(Type::Text, Value::Null),
        };
        Ok(Operand::new(expr, at))
    }

    fn ask_who(&mut self, function: &str, at: usize) -> Result<()> {
        self.progress.used_user = true;
        if self.progress.purpose.is_shared() { self.refuse_when_live(function, at) } else { Ok(()) }
    }
}

impl Progress {
    /// Each claim that the statement asks for.
    pub(in crate::bind) fn claimed(&self) -> Vec<(String, Claimed)> {
        let claimed = |(number, (name, value)): (usize, (String, Option<String>))| match value {
            Some(_) if !self.lifter.is_pinned(origin(number)) => (name, Claimed::Present),
            _ => (name, Claimed::Exactly(value)),
        };
        self.rights.claims.iter().cloned().enumerate().map(claimed).collect()
    }
}

/// Claims are numbered down from the last of the session's own values.
fn origin(number: usize) -> Origin {
    Origin { literal: SESSION_USER.literal - 1 - number, negated: false }
}
