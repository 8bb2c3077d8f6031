//! Reads an interval as PostgreSQL writes it (`1 day 02:00 ago`), as the SQL standard does (`1-2 3 4:05`), or as
//! ISO 8601 does (`P1DT2H`).

use super::token::{self, Token, split_fraction, whole};
use super::{Fault, Parsed};
use crate::format::{split_sign, trim};
use crate::time::{DAY, HOUR, MINUTE, SECOND, Unit};
use crate::{Interval, Result, Type};

const SECOND_UNITS: [Unit; 3] = [Unit::Microsecond, Unit::Millisecond, Unit::Second];

pub(in crate::format) fn parse_interval(text: &str) -> Result<Interval> {
    let total = match text.strip_prefix('P') {
        Some(iso) => read_iso(iso),
        None => read_words(&trim(text).to_ascii_lowercase()),
    };
    let total = total.map_err(|fault| fault.report(Type::Interval, text))?;
    let months = total.years.checked_mul(12).and_then(|months| months.checked_add(total.months));
    Interval::checked(months, Some(total.days), Some(total.micros))
}

#[derive(Default)]
struct Total {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

/// A number's whole part and its fraction, which have the same sign.
type Amount = (i64, f64);

fn add_to<T: Copy + Into<i128> + TryFrom<i128>>(total: &mut T, amount: i128) -> Parsed<()> {
    *total = T::try_from((*total).into() + amount).map_err(|_| Fault::Field)?;
    Ok(())
}

impl Total {
    /// A fraction goes to the smaller units, except that one of a year goes only to months.
    fn add(&mut self, amount: Amount, unit: Unit) -> Parsed<()> {
        match unit {
            Unit::Microsecond => self.add_micros(amount, 1),
            Unit::Millisecond => self.add_micros(amount, 1000),
            Unit::Second => self.add_micros(amount, SECOND),
            Unit::Minute => self.add_micros(amount, MINUTE),
            Unit::Hour => self.add_micros(amount, HOUR),
            Unit::Day => self.add_days(amount, 1),
            Unit::Week => self.add_days(amount, 7),
            Unit::Month => add_to(&mut self.months, amount.0.into()).and_then(|()| self.add_days((0, amount.1), 30)),
            Unit::Year => self.add_years(amount, 1),
            Unit::Decade => self.add_years(amount, 10),
            Unit::Century => self.add_years(amount, 100),
            Unit::Millennium => self.add_years(amount, 1000),
            _ => Err(Fault::Syntax),
        }
    }

    fn add_micros(&mut self, (whole, fraction): Amount, each: i64) -> Parsed<()> {
        let part = fraction * each as f64;
        let part = part.trunc() + part.fract().round_ties_even();
        add_to(&mut self.micros, i128::from(whole) * i128::from(each) + part as i128)
    }

    fn add_days(&mut self, (whole, fraction): Amount, each: i32) -> Parsed<()> {
        let part = fraction * f64::from(each);
        add_to(&mut self.days, i128::from(whole) * i128::from(each) + part as i128)?;
        self.add_micros((0, part.fract()), DAY)
    }

    fn add_years(&mut self, (whole, fraction): Amount, each: i32) -> Parsed<()> {
        add_to(&mut self.years, i128::from(whole) * i128::from(each))?;
        add_to(&mut self.months, (fraction * f64::from(each) * 12.0).round_ties_even() as i128)
    }

    fn negated(self) -> Option<Self> {
        let (years, months) = (self.years.checked_neg()?, self.months.checked_neg()?);
        Some(Self { years, months, days: self.days.checked_neg()?, micros: self.micros.checked_neg()? })
    }
}

/// Reads from the right, so that each number's unit is known on reaching it.
fn read_words(text: &str) -> Parsed<Total> {
    let (mut total, mut used, mut unit, mut is_ago) = (Total::default(), Vec::new(), Unit::Second, false);
    for token in token::split(text)?.into_iter().rev() {
        let (sign, number) = match token {
            Token::Word("ago") => {
                is_ago = true;
                continue;
            }
            Token::Word(name) => {
                unit = Unit::named(name).ok_or(Fault::Syntax)?;
                continue;
            }
            Token::Signed(is_negative, number) => (if is_negative { -1 } else { 1 }, number),
            Token::Number(number) | Token::Clock(number) | Token::Joined(number) => (1, number),
        };
        if number.contains(':') {
            add_to(&mut total.micros, i128::from(sign) * token::clock(number)?)?;
            used.extend(SECOND_UNITS.into_iter().chain([Unit::Minute]));
            unit = Unit::Hour;
        } else if let Some((years, months)) = number.split_once('-') {
            let months = Some(whole(months)?).filter(|&months| months < 12).ok_or(Fault::Field)?;
            add_to(&mut total.months, i128::from(sign) * (i128::from(whole(years)?) * 12 + i128::from(months)))?;
            unit = Unit::Month;
        } else {
            let (digits, fraction) = split_fraction(number)?;
            total.add((sign * whole(digits)?, sign as f64 * fraction), unit)?;
            if unit == Unit::Second && fraction != 0.0 {
                used.extend(&SECOND_UNITS[..2]);
            }
        }
        used.push(unit);
        // A bare number before the hours is days.
        if unit == Unit::Hour {
            unit = Unit::Day;
        }
    }
    used.sort_unstable();
    if used.is_empty() || used.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(Fault::Syntax);
    }
    if is_ago { total.negated().ok_or(Fault::Field) } else { Ok(total) }
}

/// What follows the `P`.
fn read_iso(text: &str) -> Parsed<Total> {
    if text.is_empty() {
        return Err(Fault::Syntax);
    }
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut total = Total::default();
    let date_units = [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    read_iso_half(date, &date_units, ('-', 8), &mut total)?;
    read_iso_half(time, &[('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)], (':', 6), &mut total)?;
    Ok(total)
}

/// Numbers that are each followed by a unit's letter, or else up to three that are separated or packed as in a date.
fn read_iso_half(
    text: &str,
    units: &[(char, Unit)],
    (separator, packed): (char, usize),
    total: &mut Total,
) -> Parsed<()> {
    let is_letter = |c: char| units.iter().any(|(letter, _)| *letter == c);
    if text.is_empty() || text.ends_with(is_letter) {
        return text.split_inclusive(is_letter).try_for_each(|part| {
            let (letter, unit) = units.iter().find(|(letter, _)| part.ends_with(*letter)).ok_or(Fault::Syntax)?;
            total.add(iso_amount(part.trim_end_matches(*letter))?, *unit)
        });
    }
    let numbers = match text.len() == packed && text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => vec![&text[..packed - 4], &text[packed - 4..packed - 2], &text[packed - 2..]],
        false => text.splitn(3, separator).collect(),
    };
    numbers.into_iter().zip(units).try_for_each(|(number, (_, unit))| total.add(iso_amount(number)?, *unit))
}

fn iso_amount(number: &str) -> Parsed<Amount> {
    let is_numeric = !number.starts_with('+') && !split_sign(number).1.starts_with(char::is_alphabetic);
    match number.parse::<f64>() {
        Ok(value) if is_numeric && value.abs() <= 1e15 => Ok((value as i64, value.fract())),
        Ok(_) if is_numeric => Err(Fault::Field),
        _ => Err(Fault::Syntax),
    }
}
