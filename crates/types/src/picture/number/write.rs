//! `to_char` of a number: it is rounded to plain digits, which are then dealt out to the picture's places.

use super::{Keyword, NumberPicture};
use crate::picture::{Case, Piece, ordinal_suffix, roman};
use crate::{Error, Numeric, Result, SqlState, Type};

const ROMAN_WIDTH: usize = 15;

impl NumberPicture {
    /// `ty` is the type that the number had, within which `V` must keep it.
    pub fn write_exact(&self, ty: Type, number: Numeric) -> Result<String> {
        if self.is_roman() {
            return self.deal_roman(Type::Int4.checked_int(number.to_i64())?);
        }
        if self.has(Keyword::Scientific) {
            return Ok(match ty {
                Type::Int4 => self.scientific_float(number.to_f64()),
                _ => self.scientific(number),
            });
        }
        let mut shifted = number;
        for _ in 0..self.shift {
            shifted = shifted.checked_mul(10.into())?;
        }
        if ty.is_integer() && self.shift > 0 {
            ty.checked_int(10_i64.checked_pow(self.shift as u32))?;
            ty.checked_int(shifted.to_i64())?;
        }
        self.deal(&with_places(shifted, self.fraction)?, self.fraction)
    }

    /// No more digits are written than the type is sure of.
    pub fn write_float(&self, ty: Type, number: f64) -> Result<String> {
        if self.is_roman() {
            return self.deal_roman(number.round_ties_even() as i64);
        }
        if self.has(Keyword::Scientific) {
            return Ok(self.scientific_float(number));
        }
        let narrow = |number: f64| if ty == Type::Float4 { f64::from(number as f32) } else { number };
        let number = narrow(number * narrow(10_f64.powf(self.shift as f64)));
        let plain = |number: f64, places: usize| match number {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            _ => format!("{number:.places$}"),
        };
        let sure = if ty == Type::Float4 { f32::DIGITS } else { f64::DIGITS } as usize;
        let places = self.fraction.min(sure.saturating_sub(plain(number.abs(), 0).len()));
        self.deal(&plain(number, places), places)
    }

    fn scientific(&self, number: Numeric) -> String {
        let exponent = if number.mantissa == 0 { 0 } else { number.whole_digits() - 1 };
        let leading = Numeric { scale: (i32::from(number.scale) + exponent) as u8, ..number };
        signed_scientific(&with_places(leading, self.fraction).expect("it is below ten"), exponent)
    }

    fn scientific_float(&self, number: f64) -> String {
        // A float has fewer digits than this.
        const EXACT_PLACES: usize = 800;
        let text = format!("{number:.0$e}", self.fraction.min(EXACT_PLACES));
        match text.split_once('e') {
            Some((digits, exponent)) => {
                let digits = digits.to_owned() + &"0".repeat(self.fraction.saturating_sub(EXACT_PLACES));
                signed_scientific(&digits, exponent.parse().expect("an exponent is an integer"))
            }
            None => format!(" {}.{}", "#".repeat(self.whole), "#".repeat(self.fraction + 4)),
        }
    }

    fn deal_roman(&self, number: i64) -> Result<String> {
        let numeral = if (1..4000).contains(&number) { roman(number) } else { "#".repeat(ROMAN_WIDTH) };
        let width = if self.has(Keyword::Unpadded) { 0 } else { ROMAN_WIDTH };
        let mut out = String::new();
        for piece in &self.pieces {
            match *piece {
                Piece::Bare(c) | Piece::Quoted(c) => out.push(c),
                Piece::Keyword(Keyword::Roman(case)) => case.write(&format!("{numeral:>width$}"), &mut out),
                Piece::Keyword(Keyword::Unpadded) => {}
                Piece::Keyword(_) => return Err(Error::unsupported("\"RN\" with a pattern other than \"FM\"")),
            }
        }
        Ok(out)
    }

    /// `plain` is a number with `places` digits after its point.
    fn deal(&self, plain: &str, places: usize) -> Result<String> {
        let (is_negative, digits) = (plain.starts_with('-'), plain.trim_start_matches('-'));
        let (room, length) = (self.whole + self.shift, digits.find('.').unwrap_or(digits.len()));
        let overflow = (length > room).then(|| format!("{}.{}", "#".repeat(room), "#".repeat(places)));
        let digits = overflow.as_deref().unwrap_or(digits);
        let mut dealer = Dealer::new(self, digits, is_negative, room.saturating_sub(length), room + places);
        for piece in &self.pieces {
            match *piece {
                Piece::Bare(c) | Piece::Quoted(c) => dealer.out.push(c),
                Piece::Keyword(keyword) => dealer.keyword(keyword)?,
            }
        }
        // A place that gets no digit ends the text.
        dealer.out.truncate(dealer.out.find(NO_DIGIT).unwrap_or(usize::MAX));
        Ok(dealer.out)
    }
}

/// Rounded or padded to so many places, even more than a `numeric` has.
fn with_places(number: Numeric, places: usize) -> Result<String> {
    let rounded = number.round(places.min(number.scale.into()) as i32)?;
    let point = if rounded.scale == 0 && places > 0 { "." } else { "" };
    Ok(format!("{rounded}{point}{}", "0".repeat(places - usize::from(rounded.scale))))
}

fn signed_scientific(digits: &str, exponent: i32) -> String {
    format!("{}{digits}e{exponent:+03}", if digits.starts_with('-') { "" } else { " " })
}

const NO_DIGIT: char = '\0';

/// Fills a picture's places from left to right.
struct Dealer<'a> {
    picture: &'a NumberPicture,
    digits: &'a str,
    is_negative: bool,
    is_padded: bool,
    /// How many places come before the first digit.
    unused: usize,
    /// Under `FM`, the last of `digits` that is written.
    last_shown: Option<usize>,
    /// Whether an `S` goes before the digits.
    sign_leads: bool,
    has_brackets: bool,
    owes_sign: bool,
    /// The place after which a closing sign goes, counted from 1.
    last_place: usize,
    /// How many places, and how many of `digits`, have been dealt.
    place: usize,
    dealt: usize,
    follows_digit: bool,
    out: String,
}

impl<'a> Dealer<'a> {
    fn new(picture: &'a NumberPicture, digits: &'a str, is_negative: bool, unused: usize, places: usize) -> Self {
        let (is_padded, has_point) = (!picture.has(Keyword::Unpadded), picture.has(Keyword::Point));
        let has_fixed_sign = picture.has_fixed_sign();
        let owes_sign = match has_fixed_sign {
            true => !picture.has_any(&[Keyword::Minus, Keyword::PlusOrMinus]),
            false => is_negative || is_padded || picture.has(Keyword::Sign),
        };
        let last_shown = digits.rfind(|c| c != '0').filter(|_| !is_padded && has_point && digits.contains('.'));
        let last_zero = picture.zeros_until.saturating_sub(unused).min(digits.len() - 1);
        Self {
            picture,
            digits,
            is_negative,
            is_padded,
            unused,
            last_shown: last_shown.map(|last| last.max(last_zero)),
            sign_leads: picture.sign_after.is_some_and(|before| before != picture.whole + picture.shift),
            has_brackets: picture.has(Keyword::Brackets) && (is_negative || is_padded || has_fixed_sign),
            owes_sign,
            last_place: (places + usize::from(owes_sign || unused > 0) + usize::from(has_point)).saturating_sub(1),
            place: 0,
            dealt: 0,
            follows_digit: false,
            out: String::new(),
        }
    }

    fn sign(&self) -> char {
        if self.is_negative { '-' } else { '+' }
    }

    /// Writes a character if it is wanted, and otherwise pads.
    fn write_if(&mut self, is_wanted: bool, c: char) {
        self.out.extend(if is_wanted { Some(c) } else { self.is_padded.then_some(' ') });
    }

    fn keyword(&mut self, keyword: Keyword) -> Result<()> {
        match keyword {
            Keyword::Nine | Keyword::Zero | Keyword::Point => self.fill_place(keyword),
            Keyword::Comma => self.write_if(self.follows_digit, ','),
            Keyword::Currency => self.out.push(' '),
            Keyword::Minus => self.write_if(self.is_negative, '-'),
            Keyword::Plus => self.write_if(!self.is_negative, '+'),
            Keyword::PlusOrMinus => self.out.push(self.sign()),
            Keyword::Ordinal(case) => self.ordinal(case)?,
            _ => {}
        }
        Ok(())
    }

    fn ordinal(&mut self, case: Case) -> Result<()> {
        if self.is_negative || self.digits.starts_with('#') || self.picture.has(Keyword::Point) {
            return Ok(());
        }
        if !self.digits.ends_with(|c: char| c.is_ascii_digit()) {
            let message = format!("\"{}\" is not a number", self.digits);
            return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message));
        }
        case.write(ordinal_suffix(self.digits), &mut self.out);
        Ok(())
    }

    fn fill_place(&mut self, keyword: Keyword) {
        let zeros_from = self.picture.zeros_from;
        // The zero of `0.5` is left out, unless `FM` would then leave nothing but the point.
        let is_lone_zero = zeros_from.is_none() && self.dealt == 0 && self.digits.starts_with("0.");
        let ends_at_point = self.last_shown.is_some_and(|last| self.digits.as_bytes()[last] == b'.');
        let has_begun = self.place >= self.unused || zeros_from == Some(self.place);
        if self.owes_sign && has_begun && (!is_lone_zero || ends_at_point) {
            self.opening_sign();
        }
        if self.place < self.unused {
            self.follows_digit = zeros_from.is_some_and(|from| from <= self.place);
            self.write_if(self.follows_digit, '0');
        } else {
            let digit = self.digits.as_bytes().get(self.dealt).map_or(NO_DIGIT, |&digit| digit.into());
            let is_dropped = keyword != Keyword::Zero && self.last_shown.is_some_and(|last| self.dealt > last);
            self.follows_digit = digit != '.' && !is_dropped && !is_lone_zero;
            if !is_dropped {
                self.write_if(!is_lone_zero || ends_at_point, digit);
            }
            self.dealt = self.digits.len().min(self.dealt + 1);
        }
        self.place += 1;
        if self.place == self.last_place && self.last_shown != Some(self.dealt) {
            self.closing_sign();
        }
    }

    fn opening_sign(&mut self) {
        match (self.picture.has(Keyword::Sign), self.sign_leads) {
            (true, false) => return,
            (true, true) => self.out.push(self.sign()),
            _ if self.has_brackets => self.out.push(if self.is_negative { '<' } else { ' ' }),
            _ => self.write_if(self.is_negative, '-'),
        }
        self.owes_sign = false;
    }

    fn closing_sign(&mut self) {
        if self.has_brackets && !self.owes_sign {
            self.out.push(if self.is_negative { '>' } else { ' ' });
        } else if self.picture.has(Keyword::Sign) && !self.sign_leads {
            self.out.push(self.sign());
        }
    }
}
