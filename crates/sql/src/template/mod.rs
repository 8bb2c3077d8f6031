//! A bound statement, which serves every statement of its shape.

mod lift;
mod options;
mod slot;

use std::sync::Arc;

use tidewatch_types::{Result, TableId, Type, Value, Zone};

use crate::bind::Claimed;
use crate::catalog::{Claims, RoleId};
use crate::text::{Relative, string_value};
use crate::{Environment, Permit, Source, Statement};
pub use lift::{Lifter, SESSION_USER, USER, ZONE};
pub use options::{FETCH_OPTIONS, OptionList, Options, SUBSCRIBE_OPTIONS};
pub use slot::{Given, Slot, no_parameter};

#[derive(Clone, Debug)]
pub struct Bound {
    pub statement: Statement,
    /// The types of the user's `$1`, `$2` and so on.
    pub parameters: Vec<Type>,
    /// For `Subscribe`, the query's text with `$n` for each slot.
    pub template: String,
    pub asks: crate::system::Asks,
    /// The relations and functions whose definitions it relies on.
    pub reads: Vec<TableId>,
    pub uses_sequences: bool,
    /// The rights that it relies on, unless they are just the administrator's.
    pub permit: Option<Arc<Permit>>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) options: Vec<(&'static str, Slot)>,
    pub(crate) premises: Premises,
}

/// What the binder relied on, besides the shape.
#[derive(Clone, Debug)]
pub struct Premises {
    /// The literals that are in no slot, as they were written.
    pub pinned: Vec<(usize, Box<str>)>,
    /// The literals that slots read as dates or times. None of them is relative to the present.
    pub times: Vec<usize>,
    pub declared: Vec<Option<Type>>,
    pub catalog: u64,
    pub zone: Zone,
    pub search_path: String,
    pub role: RoleId,
    pub claims: Vec<(String, Claimed)>,
    /// These two are `None` if they made no difference.
    pub session_user: Option<String>,
    pub inline_views: Option<bool>,
}

impl Bound {
    /// Whether binding `source` would give this statement. It must be the source that was bound, or one of the same
    /// shape. This compares the pinned literals, the declared types, and what was used of the environment, the
    /// catalog's version included.
    pub fn fits(&self, source: &Source<'_>, declared: &[Option<Type>], environment: &Environment<'_>) -> bool {
        let premises = &self.premises;
        premises.catalog == environment.catalog.version()
            && premises.pinned.iter().all(|(literal, spelling)| source.spelling(*literal) == &**spelling)
            && !premises.times.iter().any(|&literal| is_relative(source.spelling(literal)))
            && premises.declared == declared
            && premises.zone.name() == environment.zone.name()
            && premises.search_path == environment.search_path
            && premises.role == environment.role
            && premises.claims.iter().all(|(name, it)| it.allows(environment.claims.and_then(|all| all.get(name))))
            && premises.session_user.as_ref().is_none_or(|user| user == environment.session_user)
            && premises.inline_views.is_none_or(|inline| inline == environment.inline_views)
    }

    /// The names of the claims that it reads.
    pub fn claims(&self) -> impl Iterator<Item = &str> {
        self.premises.claims.iter().map(|(name, _)| name.as_str())
    }

    /// The value of each slot, for a source and claims that it fits and the values of the user's parameters.
    pub fn arguments(
        &self,
        source: &Source<'_>,
        parameters: &[Value<'_>],
        claims: Option<&Claims>,
    ) -> Result<Vec<Value<'static>>> {
        let given = Given { source, parameters, zone: &self.premises.zone, claims };
        let mut values = Vec::with_capacity(self.slots.len());
        for slot in &self.slots {
            values.push(slot.value(&given)?);
        }
        Ok(values)
    }

    /// The options, for a source that it fits and the values of the user's parameters.
    pub fn options(&self, source: &Source<'_>, parameters: &[Value<'_>]) -> Result<Options> {
        let given = Given { source, parameters, zone: &self.premises.zone, claims: None };
        let mut options = Options::default();
        for (name, slot) in &self.options {
            options.set(name, &slot.value(&given)?)?;
        }
        Ok(options)
    }
}

/// The literals of a source that none of `slots` reads.
pub fn pinned_literals<'s>(source: &Source<'_>, slots: impl Iterator<Item = &'s Slot>) -> Vec<(usize, Box<str>)> {
    if source.shape().is_none() {
        return Vec::new();
    }
    let mut lifted = vec![false; source.literals().len()];
    for slot in slots {
        slot.for_each_leaf(&mut |leaf| {
            if let Slot::Literal(origin, _) = leaf {
                lifted[origin.literal] = true;
            }
        });
    }
    (0..lifted.len())
        .filter(|&literal| !lifted[literal])
        .map(|literal| (literal, source.spelling(literal).into()))
        .collect()
}

/// The literals that `slots` read as dates or times.
pub fn time_literals(slots: &[Slot]) -> Vec<usize> {
    let mut literals = Vec::new();
    for slot in slots {
        slot.for_each_leaf(&mut |leaf| match leaf {
            Slot::Literal(origin, ty) if Relative::can_be(*ty) => literals.push(origin.literal),
            _ => {}
        });
    }
    literals
}

fn is_relative(spelling: &str) -> bool {
    !matches!(spelling.as_bytes(), [b'\'', b'0'..=b'9', ..])
        && string_value(spelling).is_ok_and(|text| Relative::read(&text).is_some())
}
