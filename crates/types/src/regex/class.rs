//! The sets of characters that brackets and escapes stand for.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir};

use super::invalid;
use super::parse::Parser;
use crate::{Error, Result};

/// Each name, and the first and last characters of its ranges.
const NAMED: [(&str, &[u8]); 14] = [
    ("alnum", b"09AZaz"),
    ("alpha", b"AZaz"),
    ("ascii", b"\0\x7f"),
    ("blank", b"\t\t  "),
    ("cntrl", b"\0\x1f\x7f\x9f"),
    ("digit", b"09"),
    ("graph", b"!~"),
    ("lower", b"az"),
    ("print", b" ~"),
    ("punct", b"!/:@[`{~"),
    ("space", b"\t\r  "),
    ("upper", b"AZ"),
    ("word", b"09AZ__az"),
    ("xdigit", b"09AFaf"),
];

pub(super) enum Escape {
    Character(char),
    Class(ClassUnicode),
}

pub(super) fn hir(set: ClassUnicode) -> Hir {
    Hir::class(Class::Unicode(set))
}

pub(super) fn between(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}

fn named(name: &str) -> Result<ClassUnicode> {
    let (_, bounds) =
        NAMED.iter().find(|(known, _)| *known == name).ok_or_else(|| invalid("invalid character class"))?;
    Ok(ClassUnicode::new(bounds.chunks(2).map(|pair| ClassUnicodeRange::new(pair[0].into(), pair[1].into()))))
}

impl Parser<'_> {
    pub fn in_either_case(&self, mut set: ClassUnicode) -> ClassUnicode {
        if self.flags.ignores_case {
            let ascii = set.iter().flat_map(|range| range.start()..=range.end().min('z'));
            let others = ascii.filter(char::is_ascii_alphabetic).map(|letter| char::from(letter as u8 ^ 0x20));
            set.union(&ClassUnicode::new(others.map(|other| ClassUnicodeRange::new(other, other))));
        }
        set
    }

    pub fn all_but(&self, mut set: ClassUnicode) -> ClassUnicode {
        if self.flags.stops_at_newline {
            set.union(&between('\n', '\n'));
        }
        set.negate();
        set
    }

    /// What follows a `[`.
    pub fn bracket(&mut self) -> Result<ClassUnicode> {
        let is_negated = self.take("^");
        let mut ranges = self.range(true)?.ranges().to_vec();
        while !self.take("]") {
            ranges.extend(self.range(false)?.iter());
        }
        let set = self.in_either_case(ClassUnicode::new(ranges));
        Ok(if is_negated { self.all_but(set) } else { set })
    }

    fn range(&mut self, is_first: bool) -> Result<ClassUnicode> {
        let is_at_dash = |rest: &str| rest.starts_with('-') && !rest.starts_with("-]");
        let faulty = || invalid("invalid character range");
        if !is_first && is_at_dash(self.rest) {
            return Err(faulty());
        }
        match self.member()? {
            Escape::Class(set) => Ok(set),
            Escape::Character(first) if is_at_dash(self.rest) && self.take("-") => match self.member()? {
                Escape::Character(last) if first <= last => Ok(between(first, last)),
                _ => Err(faulty()),
            },
            Escape::Character(only) => Ok(between(only, only)),
        }
    }

    fn member(&mut self) -> Result<Escape> {
        let unbalanced = || invalid("brackets [] not balanced");
        for (opening, closing) in [("[:", ":]"), ("[.", ".]"), ("[=", "=]")] {
            if !self.take(opening) {
                continue;
            }
            let (name, rest) = self.rest.split_once(closing).ok_or_else(unbalanced)?;
            self.rest = rest;
            return match (opening, name.parse()) {
                ("[:", _) => named(name).map(Escape::Class),
                ("[.", Ok(only)) => Ok(Escape::Character(only)),
                (_, Ok(only)) => Ok(Escape::Class(between(only, only))),
                _ => Err(Error::unsupported("a named collating element in a regular expression")),
            };
        }
        match self.next().ok_or_else(unbalanced)? {
            '\\' => self.escape(),
            c => Ok(Escape::Character(c)),
        }
    }

    /// What follows a backslash, unless it is a constraint.
    pub fn escape(&mut self) -> Result<Escape> {
        let before = self.rest;
        let code = match self.next().ok_or_else(bad_escape)? {
            letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W') => return shorthand(letter).map(Escape::Class),
            'a' => 0x07,
            'b' => 0x08,
            'e' => 0x1b,
            'f' => 0x0c,
            'n' => 0x0a,
            'r' => 0x0d,
            't' => 0x09,
            'v' => 0x0b,
            'B' => '\\'.into(),
            'c' => u32::from(self.next().ok_or_else(bad_escape)?) & 0x1f,
            'u' => self.digits(16, 4, 4)?,
            'U' => self.digits(16, 8, 8)?,
            'x' => self.digits(16, 1, 255)?,
            '0'..='9' => {
                self.rest = before;
                self.octal()?
            }
            c if c.is_ascii_alphabetic() => return Err(bad_escape()),
            c => c.into(),
        };
        let refusal = || Error::unsupported("an escape beyond Unicode in a regular expression");
        char::from_u32(code).map(Escape::Character).ok_or_else(refusal)
    }

    /// One digit other than 0 is a back reference, and so are more if there are that many groups.
    fn octal(&mut self) -> Result<u32> {
        let length = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let is_group = self.rest[..length].parse().is_ok_and(|number: usize| number <= self.groups);
        match (self.rest.as_bytes()[0], length) {
            (b'1'.., _) if is_group => Err(Error::unsupported("a back reference in a regular expression")),
            (b'1'.., 1) => Err(invalid("invalid backreference number")),
            (first, _) => self.digits(8, 1, if first < b'4' { 3 } else { 2 }),
        }
    }

    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Result<u32> {
        let length = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok().filter(|_| length >= least).ok_or_else(bad_escape)
    }
}

/// `\d`, `\s` or `\w`, or in capitals all that they leave out.
fn shorthand(letter: char) -> Result<ClassUnicode> {
    let mut set = named(match letter.to_ascii_lowercase() {
        'd' => "digit",
        's' => "space",
        _ => "word",
    })?;
    if letter.is_ascii_uppercase() {
        set.negate();
    }
    Ok(set)
}

fn bad_escape() -> Error {
    invalid("invalid escape \\ sequence")
}
