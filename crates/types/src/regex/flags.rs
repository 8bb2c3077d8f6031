//! The option letters that a call, or the start of a pattern, may give.

use crate::{Error, Result, SqlState};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flags {
    pub ignores_case: bool,
    /// `g`: every match is wanted, not only the first.
    pub is_global: bool,
    /// The whole pattern is plain text.
    pub(super) is_literal: bool,
    /// White space and `#` comments in the pattern mean nothing.
    pub(super) is_expanded: bool,
    /// `.` and `[^…]` do not match a newline.
    pub(super) stops_at_newline: bool,
    /// `^` and `$` also match beside a newline.
    pub(super) anchors_at_newline: bool,
}

impl Flags {
    pub fn parse(letters: &str) -> Result<Self> {
        let mut flags = Self::default();
        for letter in letters.chars() {
            if letter == 'g' {
                flags.is_global = true;
            } else if !flags.set(letter)? {
                let message = format!("invalid regular expression option: \"{letter}\"");
                return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
            }
        }
        Ok(flags)
    }

    /// Whether the letter is an option.
    pub(super) fn set(&mut self, letter: char) -> Result<bool> {
        match letter {
            'b' | 'e' => return Err(Error::unsupported(format!("the regular expression option \"{letter}\""))),
            'c' | 'i' => self.ignores_case = letter == 'i',
            't' | 'x' => self.is_expanded = letter == 'x',
            'q' => self.is_literal = true,
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stops_at_newline = matches!(letter, 'm' | 'n' | 'p');
                self.anchors_at_newline = matches!(letter, 'm' | 'n' | 'w');
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
