//! Makes a `jsonb` that differs from another. Whatever is not on the way to the change is copied unread.

use super::{Builder, Document, Jsonb, Kind, invalid, parse_index, position};
use crate::{Error, Result, SqlState};

/// What happens at the end of a path.
#[derive(Clone, Copy)]
pub(crate) enum Edit<'a> {
    Delete,
    /// Only if something is there.
    Replace(Jsonb<'a>),
    /// Even if nothing is there, so long as the rest of the path is.
    Set(Jsonb<'a>),
    InsertBefore(Jsonb<'a>),
    InsertAfter(Jsonb<'a>),
    /// Makes whatever is missing of the path, and pads an array with nulls.
    Assign(Jsonb<'a>),
}

impl<'a> Edit<'a> {
    /// What is added where the last step finds nothing.
    fn addition(self) -> Option<Jsonb<'a>> {
        match self {
            Self::Delete | Self::Replace(_) => None,
            Self::Set(new) | Self::InsertBefore(new) | Self::InsertAfter(new) | Self::Assign(new) => Some(new),
        }
    }
}

impl Jsonb<'_> {
    /// `||`: merges two objects, and joins anything else as arrays.
    pub fn concat(self, other: Self) -> Result<Vec<u8>> {
        let kind = if (self.kind(), other.kind()) == (Kind::Object, Kind::Object) { Kind::Object } else { Kind::Array };
        let add = |out: &mut Builder, side: Self| match side.kind() == kind {
            true => out.extend(side.children()),
            false => out.push(side),
        };
        Builder::build(self.0.len() + other.0.len(), |out| {
            out.container(kind, |out| add(out, self).and_then(|()| add(out, other)))
        })
    }

    /// Without the fields, or the strings among its elements, that `is_named` picks.
    pub fn without_keys(self, is_named: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
        let stays = |key: &Self| key.kind() != Kind::String || !is_named(key.str());
        self.refill(|out| match self.kind() {
            Kind::Object => out.extend(self.pairs().filter(|(key, _)| stays(key)).flat_map(<[_; 2]>::from)),
            _ => out.extend(self.children().filter(stays)),
        })
    }

    pub fn without_element(self, index: i64) -> Result<Vec<u8>> {
        if self.kind() == Kind::Object {
            return Err(invalid("cannot delete from object using integer index"));
        }
        let gone = position(index, self.children().len());
        self.refill(|out| {
            out.extend(self.children().enumerate().filter(|(at, _)| Some(*at) != gone).map(|kept| kept.1))
        })
    }

    /// An array or object like this one, with the children that a deletion leaves.
    fn refill(self, fill: impl FnOnce(&mut Builder) -> Result<()>) -> Result<Vec<u8>> {
        if self.kind().is_scalar() {
            return Err(invalid("cannot delete from scalar"));
        }
        Builder::build(self.0.len(), |out| out.container(self.kind(), fill))
    }

    /// Without the fields that are null, at any depth.
    pub fn strip_nulls(self) -> Result<Vec<u8>> {
        Builder::build(self.0.len(), |out| self.add_stripped(out))
    }

    fn add_stripped(self, out: &mut Builder) -> Result<()> {
        match self.kind() {
            Kind::Array => {
                out.container(Kind::Array, |out| self.children().try_for_each(|each| each.add_stripped(out)))
            }
            Kind::Object => out.container(Kind::Object, |out| {
                let kept = self.pairs().filter(|(_, value)| value.kind() != Kind::Null);
                kept.flat_map(<[_; 2]>::from).try_for_each(|each| each.add_stripped(out))
            }),
            _ => out.push(self),
        }
    }

    pub fn edit(self, path: &[Option<&str>], edit: Edit<'_>) -> Result<Vec<u8>> {
        match edit {
            Edit::Delete if self.kind().is_scalar() => Err(invalid("cannot delete path in scalar")),
            _ if self.kind().is_scalar() && !matches!(edit, Edit::Assign(_)) => {
                Err(invalid("cannot set path in scalar"))
            }
            _ if path.is_empty() || (self.children().len() == 0 && edit.addition().is_none()) => Ok(self.0.to_vec()),
            _ => Builder::build(self.0.len(), |out| Step { path, number: 1, edit }.add_edited(self, out)),
        }
    }
}

/// A place along the path of an edit.
#[derive(Clone, Copy)]
struct Step<'a> {
    path: &'a [Option<&'a str>],
    /// Counted from 1.
    number: usize,
    edit: Edit<'a>,
}

impl<'a> Step<'a> {
    fn text(self) -> Result<&'a str> {
        self.path[self.number - 1].ok_or_else(|| self.error(SqlState::NULL_VALUE_NOT_ALLOWED, "is null"))
    }

    fn next(self) -> Option<Self> {
        (self.number < self.path.len()).then_some(Self { number: self.number + 1, ..self })
    }

    fn add_edited(self, value: Jsonb<'_>, out: &mut Builder) -> Result<()> {
        let text = self.text()?;
        match (value.kind(), self.edit) {
            (Kind::Object, _) => out.container(Kind::Object, |out| self.edit_object(value, text, out)),
            (Kind::Array, _) => out.container(Kind::Array, |out| self.edit_array(value, text, out)),
            (_, Edit::Assign(_)) => Err(invalid("cannot replace existing key")
                .with_detail("The path assumes key is a composite object, but it is a scalar value.")),
            _ => out.push(value),
        }
    }

    fn edit_object(self, object: Jsonb<'_>, key: &str, out: &mut Builder) -> Result<()> {
        out.extend(object.pairs().filter(|(own, _)| !own.is_string(key)).flat_map(<[_; 2]>::from))?;
        match (object.get(key.as_bytes()), self.next(), self.edit) {
            (Some(_), None, Edit::Delete) => Ok(()),
            (Some(_), None, Edit::InsertBefore(_) | Edit::InsertAfter(_)) => {
                Err(invalid("cannot replace existing key")
                    .with_hint("Try using the function jsonb_set to replace key value."))
            }
            (Some(found), ..) => out.string(key).and_then(|()| self.add_in_place_of(found, out)),
            (None, ..) if self.adds() => out.string(key).and_then(|()| self.add_missing(out)),
            (None, ..) => Ok(()),
        }
    }

    fn edit_array(self, array: Jsonb<'_>, text: &str, out: &mut Builder) -> Result<()> {
        let not_integer =
            || self.error(SqlState::INVALID_TEXT_REPRESENTATION, &format!("is not an integer: \"{text}\""));
        let (index, count) = (parse_index(text).ok_or_else(not_integer)?, array.children().len());
        match (position(index, count), self.edit) {
            (Some(place), _) => array.children().enumerate().try_for_each(|(at, element)| match at == place {
                true => self.add_in_place_of(element, out),
                false => out.push(element),
            }),
            (None, _) if !self.adds() => out.extend(array.children()),
            (None, Edit::Assign(_)) if index < 0 => {
                Err(self.error(SqlState::INVALID_PARAMETER_VALUE, &format!("is out of range: {index}")))
            }
            (None, _) if index < 0 => self.add_missing(out).and_then(|()| out.extend(array.children())),
            (None, _) => out.extend(array.children()).and_then(|()| self.add_after_gap(index - count as i64, out)),
        }
    }

    /// Adds what becomes of the value that this step finds.
    fn add_in_place_of(self, found: Jsonb<'_>, out: &mut Builder) -> Result<()> {
        match (self.next(), self.edit) {
            (Some(next), _) => next.add_edited(found, out),
            (None, Edit::Delete) => Ok(()),
            (None, Edit::Replace(new) | Edit::Set(new) | Edit::Assign(new)) => out.push(new),
            (None, Edit::InsertBefore(new)) => out.extend([new, found]),
            (None, Edit::InsertAfter(new)) => out.extend([found, new]),
        }
    }

    /// Whether something is added if this step finds nothing.
    fn adds(self) -> bool {
        matches!(self.edit, Edit::Assign(_)) || (self.next().is_none() && self.edit.addition().is_some())
    }

    /// Adds the new value, within an array or an object for each step that is left.
    fn add_missing(self, out: &mut Builder) -> Result<()> {
        let Some(next) = self.next() else { return out.extend(self.edit.addition()) };
        let text = next.text()?;
        match parse_index(text) {
            Some(index) => out.container(Kind::Array, |out| next.add_after_gap(index, out)),
            None => out.container(Kind::Object, |out| out.string(text).and_then(|()| next.add_missing(out))),
        }
    }

    fn add_after_gap(self, gap: i64, out: &mut Builder) -> Result<()> {
        if let Edit::Assign(_) = self.edit {
            out.nulls(gap.max(0) as usize)?;
        }
        self.add_missing(out)
    }

    fn error(self, code: SqlState, fault: &str) -> Error {
        Error::new(code, format!("path element at position {} {fault}", self.number))
    }
}
