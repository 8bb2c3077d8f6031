//! `to_number`: each place of a picture takes one character of the text, and those that are digits make the number.

use super::{Keyword, NumberPicture};
use crate::picture::Piece;
use crate::{Error, Numeric, Result, SqlState};

struct Reader<'a> {
    picture: &'a NumberPicture,
    /// Bytes, since a place takes one byte even of a longer character, as in PostgreSQL.
    rest: &'a [u8],
    sign: Option<u8>,
    whole: String,
    /// The digits after the point, once that is read.
    fraction: Option<String>,
}

impl NumberPicture {
    /// NULL for an empty picture.
    pub fn read(&self, text: &str) -> Result<Option<Numeric>> {
        if self.is_empty {
            return Ok(None);
        }
        if self.is_roman() || self.has(Keyword::Scientific) {
            return Err(Error::unsupported("\"RN\" or \"EEEE\" for input"));
        }
        let mut reader = Reader { picture: self, rest: text.as_bytes(), sign: None, whole: "".into(), fraction: None };
        for piece in &self.pieces {
            match *piece {
                Piece::Keyword(keyword) => reader.keyword(keyword),
                Piece::Bare(_) | Piece::Quoted(_) => reader.skip_character(),
            }
        }
        let (sign, fraction) = (char::from(reader.sign.unwrap_or(b' ')), reader.fraction.unwrap_or_default());
        let point = if fraction.is_empty() { "" } else { "." };
        let number: Numeric = format!("{sign}{}{point}{fraction}", reader.whole).parse()?;
        if number.mantissa != 0 && number.whole_digits() > (self.whole + self.shift) as i32 {
            return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow"));
        }
        match self.has(Keyword::Shift) {
            true => number.checked_mul(Numeric::from(10).power((-(self.shift as i64)).into())?).map(Some),
            false => Ok(Some(number)),
        }
    }
}

impl Reader<'_> {
    fn take(&mut self, wanted: &[u8]) -> Option<u8> {
        let next = self.rest.first().filter(|next| wanted.contains(next))?;
        self.rest = &self.rest[1..];
        Some(*next)
    }

    fn skip_character(&mut self) {
        let length = self.rest.first().map_or(0, |first| first.leading_ones().max(1) as usize);
        self.rest = self.rest.get(length..).unwrap_or_default();
    }

    /// Skips characters that cannot be part of a number.
    fn skip_others(&mut self, count: usize) {
        for _ in 0..count {
            if self.rest.first().is_some_and(|next| !b"0123456789.,+-".contains(next)) {
                self.skip_character();
            }
        }
    }

    fn keyword(&mut self, keyword: Keyword) {
        match keyword {
            Keyword::Nine | Keyword::Zero | Keyword::Point => {
                self.place(keyword);
                self.rest = self.rest.get(1..).unwrap_or_default();
            }
            Keyword::Comma if !self.picture.has(Keyword::Unpadded) => drop(self.take(b",")),
            Keyword::Currency => self.skip_others(1),
            Keyword::Ordinal(_) if !self.picture.has(Keyword::Point) => self.skip_others(2),
            Keyword::Minus => self.fixed_sign(b"-"),
            Keyword::Plus => self.fixed_sign(b"+"),
            Keyword::PlusOrMinus => self.fixed_sign(b"+-"),
            _ => {}
        }
    }

    fn fixed_sign(&mut self, signs: &[u8]) {
        match self.take(signs) {
            None => self.skip_others(1),
            sign => self.sign = sign,
        }
    }

    fn has_digits(&self) -> bool {
        !self.whole.is_empty() || self.fraction.as_ref().is_some_and(|fraction| !fraction.is_empty())
    }

    /// Reads a digit or the point, with any blank or sign before it, and stays on the last character that it reads.
    fn place(&mut self, keyword: Keyword) {
        self.take(b" ");
        if self.sign.is_none() && keyword != Keyword::Point && !self.has_digits() {
            let signs: &[u8] = if self.picture.has(Keyword::Brackets) { b"+-<" } else { b"+-" };
            self.sign = self.take(signs).map(|sign| if sign == b'<' { b'-' } else { sign });
        }
        let has_digits = self.has_digits();
        match (self.rest.first(), &mut self.fraction) {
            (Some(b'0'..=b'9'), Some(fraction)) if fraction.len() == self.picture.fraction => return,
            (Some(&digit @ b'0'..=b'9'), fraction) => fraction.as_mut().unwrap_or(&mut self.whole).push(digit.into()),
            (Some(b'.'), None) if self.picture.has(Keyword::Point) => self.fraction = Some(String::new()),
            (Some(&sign @ (b'+' | b'-')), _) if self.picture.has_fixed_sign() && has_digits => {
                return self.sign = self.sign.or(Some(sign));
            }
            _ => return,
        }
        if let [_, sign @ (b'+' | b'-'), ..] = *self.rest
            && self.picture.has(Keyword::Sign)
            && self.sign.is_none()
            && self.has_digits()
        {
            (self.sign, self.rest) = (Some(sign), &self.rest[1..]);
        }
    }
}
