//! Turns a `SIMILAR TO` pattern into a regular expression.

use crate::{Error, Result, SqlState};

/// What stands for the first and the second `"` that is escaped. They mark the part that `substring` gives.
const SEPARATORS: [&str; 2] = ["){1,1}?(", "){1,1}(?:"];

pub(crate) fn from_similar(pattern: &str, escape: Option<char>) -> Result<String> {
    let mut regex = String::from("^(?:");
    let (mut separators, mut brackets) = (SEPARATORS.into_iter(), Brackets::default());
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => match chars.next() {
                Some('"') if brackets.depth == 0 => regex += separators.next().ok_or_else(too_many_separators)?,
                Some(escaped) => {
                    regex.extend(['\\', escaped]);
                    brackets.length += 2;
                }
                None => {}
            },
            _ if brackets.depth > 0 || c == '[' => {
                regex.extend((c == '\\').then_some(c).into_iter().chain([c]));
                brackets.read(c);
            }
            '%' => regex += ".*",
            '_' => regex.push('.'),
            '(' => regex += "(?:",
            '\\' | '.' | '^' | '$' => regex.extend(['\\', c]),
            _ => regex.push(c),
        }
    }
    Ok(regex + ")$")
}

/// Where a pattern stands within `[…]`.
#[derive(Default)]
struct Brackets {
    depth: usize,
    /// Grows by 1 for a `^` and by 2 for anything else. Until it is 2, a `]` is a member and closes nothing.
    length: usize,
}

impl Brackets {
    fn read(&mut self, c: char) {
        match c {
            '[' if self.depth == 0 => *self = Self { depth: 1, length: 0 },
            '[' => *self = Self { depth: self.depth + 1, length: 2 },
            ']' if self.length >= 2 => self.depth -= 1,
            '^' => self.length += 1,
            _ => self.length += 2,
        }
    }
}

fn too_many_separators() -> Error {
    let message = "SQL regular expression may not contain more than two escape-double-quote separators";
    Error::new(SqlState::INVALID_USE_OF_ESCAPE_CHARACTER, message)
}
