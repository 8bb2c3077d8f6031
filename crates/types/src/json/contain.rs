//! Whether one `jsonb` has another within it.

use super::{Document, Jsonb, Kind};
use crate::function::note_walk;

/// From this many elements on, it is quicker to sort an array than to walk it for each.
const WORTH_SORTING: usize = 16;

impl Jsonb<'_> {
    /// `@>`. Only at the top does an array contain a bare scalar.
    pub fn contains(self, part: Self) -> bool {
        if self.kind() == Kind::Array && part.kind().is_scalar() { self.has_element(part) } else { self.covers(part) }
    }

    /// `?`: whether `text` is one of its keys, one of its elements, or itself.
    pub fn has_key(self, text: &str) -> bool {
        match self.kind() {
            Kind::Object => self.get(text.as_bytes()).is_some(),
            Kind::Array => self.any_element(|element| element.is_string(text)),
            _ => self.is_string(text),
        }
    }

    fn covers(self, part: Self) -> bool {
        match (self.kind(), part.kind()) {
            (Kind::Object, Kind::Object) => {
                part.pairs().all(|(key, value)| self.get(key.bytes()).is_some_and(|own| own.covers(value)))
            }
            (Kind::Array, Kind::Array) if part.children().len() < WORTH_SORTING => {
                part.children().all(|element| self.has_element(element))
            }
            (Kind::Array, Kind::Array) => {
                let mut sorted: Vec<_> = self.children().collect();
                sorted.sort_unstable_by(|a, b| a.compare_nested(*b));
                let has_equal = |element| sorted.binary_search_by(|own| own.compare_nested(element)).is_ok();
                part.children().all(|element| has_equal(element) || self.has_element(element))
            }
            _ => self.compare_nested(part).is_eq(),
        }
    }

    fn has_element(self, part: Self) -> bool {
        self.any_element(|element| element.covers(part))
    }

    fn any_element(self, test: impl FnMut(Self) -> bool) -> bool {
        note_walk(self.0.len());
        self.children().any(test)
    }
}
