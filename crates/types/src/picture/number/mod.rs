//! Pictures of numbers.

mod read;
mod write;

use super::{Case, Piece, pieces};
use crate::function::arguments::FromText;
use crate::{Error, Result, SqlState};

#[derive(Clone, Copy, PartialEq)]
enum Keyword {
    /// A digit, or a blank for a leading zero.
    Nine,
    Zero,
    Point,
    Comma,
    /// The locale's, which is a blank.
    Currency,
    /// `S`: `+` or `-`, next to the digits.
    Sign,
    /// `MI`, `PL` and `SG` stay where they are written.
    Minus,
    Plus,
    PlusOrMinus,
    /// `PR`: a negative number is `<1>`.
    Brackets,
    Roman(Case),
    Ordinal(Case),
    /// `V`: each `9` after it multiplies by ten.
    Shift,
    Scientific,
    Unpadded,
    /// PostgreSQL knows these, and does nothing with them.
    Blank,
    Ignored,
}

#[derive(Default)]
pub(crate) struct NumberPicture {
    pieces: Vec<Piece<Keyword>>,
    /// Whether its text is. `""` has no pieces either.
    is_empty: bool,
    /// How many digits come before the point, after it, and after `V`.
    whole: usize,
    fraction: usize,
    shift: usize,
    /// How many digits come before the first `0`, if that is before the point.
    zeros_from: Option<usize>,
    /// How many digits there are up to the last `0`.
    zeros_until: usize,
    /// How many digits come before an `S` that is not after the point.
    sign_after: Option<usize>,
    /// Each keyword that it has, once.
    keywords: Vec<Keyword>,
}

impl Keyword {
    fn take(text: &mut &str) -> Option<Self> {
        use Keyword::*;
        let plain = [
            ("9", Nine),
            ("0", Zero),
            (".", Point),
            ("D", Point),
            (",", Comma),
            ("G", Comma),
            ("L", Currency),
            ("MI", Minus),
            ("PL", Plus),
            ("SG", PlusOrMinus),
            ("SP", Ignored),
            ("S", Sign),
            ("PR", Brackets),
            ("V", Shift),
            ("EEEE", Scientific),
            ("FM", Unpadded),
            ("B", Blank),
            ("C", Ignored),
        ];
        (plain.into_iter().find_map(|(name, keyword)| Case::take(text, name).map(|_| keyword)))
            .or_else(|| Case::take(text, "RN").map(Roman))
            .or_else(|| Case::take(text, "TH").map(Ordinal))
    }
}

impl FromText for NumberPicture {
    fn from_text(text: &str) -> Result<Self> {
        let mut picture = Self { is_empty: text.is_empty(), ..Self::default() };
        let pieces = pieces(text, Keyword::take)?;
        for piece in &pieces {
            if let Piece::Keyword(keyword) = *piece {
                picture.conflict(keyword).map_or(Ok(()), |fault| Err(Error::new(SqlState::SYNTAX_ERROR, fault)))?;
                picture.add(keyword);
            }
        }
        Ok(Self { pieces, ..picture })
    }
}

impl NumberPicture {
    fn has(&self, keyword: Keyword) -> bool {
        self.keywords.contains(&keyword)
    }

    fn has_any(&self, keywords: &[Keyword]) -> bool {
        keywords.iter().any(|&keyword| self.has(keyword))
    }

    fn has_fixed_sign(&self) -> bool {
        self.has_any(&[Keyword::Minus, Keyword::Plus, Keyword::PlusOrMinus])
    }

    fn is_roman(&self) -> bool {
        self.has_any(&[Keyword::Roman(Case::Upper), Keyword::Roman(Case::Lower)])
    }

    /// Why a keyword cannot follow those so far.
    fn conflict(&self, keyword: Keyword) -> Option<&'static str> {
        use Keyword::*;
        Some(match keyword {
            _ if self.has(Scientific) => "\"EEEE\" must be the last pattern used",
            Nine | Zero if self.has(Brackets) => "digits must be ahead of \"PR\"",
            Point if self.has(Point) => "multiple decimal points",
            Point | Shift if self.has(if keyword == Point { Shift } else { Point }) => {
                "cannot use \"V\" and decimal point together"
            }
            Sign if self.has(Sign) => "cannot use \"S\" twice",
            Sign | Minus | Plus | PlusOrMinus | Brackets
                if self.has(Sign) || (keyword == Sign && (self.has_fixed_sign() || self.has(Brackets))) =>
            {
                "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together"
            }
            Brackets if self.has_fixed_sign() => "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together",
            Scientific
                if self.has_any(&[Blank, Unpadded, Sign, Brackets, Shift])
                    || self.has_fixed_sign()
                    || self.is_roman() =>
            {
                "\"EEEE\" is incompatible with other formats"
            }
            _ => return None,
        })
    }

    fn add(&mut self, keyword: Keyword) {
        let is_fraction = self.has(Keyword::Point);
        match keyword {
            Keyword::Nine if self.has(Keyword::Shift) => self.shift += 1,
            Keyword::Nine | Keyword::Zero if is_fraction => self.fraction += 1,
            Keyword::Nine | Keyword::Zero => self.whole += 1,
            Keyword::Sign if !is_fraction => self.sign_after = Some(self.whole),
            Keyword::Blank if self.whole + self.fraction > 0 => return,
            _ => {}
        }
        if keyword == Keyword::Zero {
            self.zeros_from = self.zeros_from.or((!is_fraction).then(|| self.whole - 1));
            self.zeros_until = self.whole + self.fraction;
        }
        if !self.has(keyword) {
            self.keywords.push(keyword);
        }
    }
}
