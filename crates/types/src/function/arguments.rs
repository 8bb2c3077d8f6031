//! The types that a function's arguments are declared with, and what its body gets for each.
//!
//! | declared | the body gets |
//! |---|---|
//! | [`Bool`] | `bool` |
//! | [`Int2`], [`Int4`], [`Int8`], [`Date`], [`Time`], [`Timestamp`], [`TimestampTz`] | `i64` |
//! | [`Float<32>`], [`Float8`] | `f64` |
//! | [`Numeric`], [`Interval`] | itself |
//! | [`Text`], [`Char`] | `&str` |
//! | [`Bytea`], [`Uuid`], [`Array`] | `&[u8]`, which for an array is its packed elements |
//! | [`Any`], [`NonArray`], [`Element`], [`AnyElement`] | a [`Typed`] value |
//! | `Option<T>` | `None` for NULL |
//! | [`Variadic<T>`] | an iterator of [`Typed`] values |
//! | [`Parsed<T>`] | a `T` made from text, and made again only when the text changes |
//! | [`SessionZone`] | the session's [`Zone`] |

use std::marker::PhantomData;
use std::ops::Range;
use std::rc::Rc;

use super::{Parameter, Pattern, Role};
use crate::expr::{Call, Datum, Operand};
pub(crate) use crate::{Interval, Numeric};
use crate::{Result, Type, Value, Zone};

pub(crate) trait Argument {
    const PARAMETER: Parameter;
    /// What is set up once for a batch.
    type Reader<'a>;
    type Item<'a>;

    fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a>;
    fn read<'a>(reader: &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>>;
}

pub(super) const fn strict(pattern: Pattern) -> Parameter {
    Parameter { pattern, role: Role::Strict, can_fail: false }
}

pub(crate) struct Bool;
pub(crate) struct Int<const BITS: u32>;
pub(crate) struct Float<const BITS: u32>;
pub(crate) struct Text;
pub(crate) struct Char;
pub(crate) struct Bytea;
pub(crate) struct Uuid;
pub(crate) struct Date;
pub(crate) struct Time;
pub(crate) struct Timestamp;
pub(crate) struct TimestampTz;
pub(crate) struct Array;

pub(crate) type Int2 = Int<16>;
pub(crate) type Int4 = Int<32>;
pub(crate) type Int8 = Int<64>;
pub(crate) type Float8 = Float<64>;

impl<const BITS: u32> Int<BITS> {
    pub const TYPE: Type = match BITS {
        16 => Type::Int2,
        32 => Type::Int4,
        _ => Type::Int8,
    };
}

impl<const BITS: u32> Float<BITS> {
    pub const TYPE: Type = if BITS == 32 { Type::Float4 } else { Type::Float8 };
}

macro_rules! read_natively {
    ($($declared:ident $(<$bits:ident>)?: $item:ty = $pattern:expr;)*) => {$(
        impl$(<const $bits: u32>)? Argument for $declared$(<$bits>)? {
            const PARAMETER: Parameter = strict($pattern);
            type Reader<'a> = Operand<'a, $item>;
            type Item<'a> = $item;

            #[inline]
            fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a> {
                Operand::new(&call.args[position])
            }

            #[inline]
            fn read<'a>(reader: &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
                Ok(reader.get(row))
            }
        }
    )*};
}

read_natively! {
    Bool: bool = Pattern::Exactly(Type::Bool);
    Int<BITS>: i64 = Pattern::Exactly(Self::TYPE);
    Float<BITS>: f64 = Pattern::Exactly(Self::TYPE);
    Numeric: Numeric = Pattern::Exactly(Type::Numeric);
    Text: &'a str = Pattern::Exactly(Type::Text);
    Char: &'a str = Pattern::Exactly(Type::Char);
    Bytea: &'a [u8] = Pattern::Exactly(Type::Bytea);
    Uuid: &'a [u8] = Pattern::Exactly(Type::Uuid);
    Date: i64 = Pattern::Exactly(Type::Date);
    Time: i64 = Pattern::Exactly(Type::Time);
    Timestamp: i64 = Pattern::Exactly(Type::Timestamp);
    TimestampTz: i64 = Pattern::Exactly(Type::TimestampTz);
    Interval: Interval = Pattern::Exactly(Type::Interval);
    Array: &'a [u8] = Pattern::Array;
}

pub(crate) struct Any;
pub(crate) struct NonArray;
pub(crate) struct Element;
pub(crate) struct AnyElement;

pub(crate) struct Typed<'a> {
    pub ty: Type,
    pub value: Value<'a>,
}

macro_rules! read_as_values {
    ($($declared:ident),*) => {$(
        impl Argument for $declared {
            const PARAMETER: Parameter = strict(Pattern::$declared);
            type Reader<'a> = (&'a Call<'a>, usize);
            type Item<'a> = Typed<'a>;

            fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a> {
                (call, position)
            }

            #[inline]
            fn read<'a>((call, position): &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
                Ok(typed(call, *position, row))
            }
        }
    )*};
}

read_as_values!(Any, NonArray, Element, AnyElement);

#[inline]
fn typed<'a>(call: &'a Call<'a>, position: usize, row: usize) -> Typed<'a> {
    Typed { ty: call.expr.args[position].ty, value: call.args[position].get(row) }
}

impl<T: Argument> Argument for Option<T> {
    const PARAMETER: Parameter = Parameter { role: Role::Nullable, ..T::PARAMETER };
    type Reader<'a> = Option<(&'a Datum<'a>, T::Reader<'a>)>;
    type Item<'a> = Option<T::Item<'a>>;

    fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a> {
        let datum = &call.args[position];
        (!matches!(datum, Datum::Scalar(Value::Null))).then(|| (datum, T::reader(call, position)))
    }

    #[inline]
    fn read<'a>(reader: &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
        reader.as_mut().filter(|(datum, _)| !datum.is_null(row)).map(|(_, reader)| T::read(reader, row)).transpose()
    }
}

pub(crate) struct Variadic<T>(PhantomData<T>);

/// One row's values of a [`Variadic`] argument.
pub(crate) struct Rest<'a> {
    call: &'a Call<'a>,
    positions: Range<usize>,
    row: usize,
}

impl<'a> Iterator for Rest<'a> {
    type Item = Typed<'a>;

    fn next(&mut self) -> Option<Typed<'a>> {
        self.positions.next().map(|position| typed(self.call, position, self.row))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}

impl<T: Argument> Argument for Variadic<T> {
    const PARAMETER: Parameter = Parameter { role: Role::Variadic, ..T::PARAMETER };
    type Reader<'a> = (&'a Call<'a>, Range<usize>);
    type Item<'a> = Rest<'a>;

    fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a> {
        (call, position..call.expr.written_args().len())
    }

    fn read<'a>((call, positions): &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
        Ok(Rest { call, positions: positions.clone(), row })
    }
}

/// Something that is costly to make from text, such as a pattern or a time zone.
pub(crate) trait FromText: Sized {
    fn from_text(text: &str) -> Result<Self>;
}

pub(crate) struct Parsed<T>(PhantomData<T>);

/// Keeps what was made from the last text that it read.
pub(crate) struct Memo<'a, T> {
    texts: Operand<'a, &'a str>,
    last: Option<(&'a str, T)>,
}

impl<'a, T: Clone> Memo<'a, T> {
    fn new(texts: &'a Datum<'a>) -> Self {
        Self { texts: Operand::new(texts), last: None }
    }

    #[inline]
    fn get(&mut self, row: usize, make: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let text = self.texts.get(row);
        match &self.last {
            Some((last, made)) if std::ptr::eq(*last, text) || *last == text => Ok(made.clone()),
            _ => Ok(self.last.insert((text, make(text)?)).1.clone()),
        }
    }
}

impl<T: FromText> Argument for Parsed<T> {
    const PARAMETER: Parameter = Parameter { can_fail: true, ..Text::PARAMETER };
    type Reader<'a> = Memo<'a, Rc<T>>;
    type Item<'a> = Rc<T>;

    fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a> {
        Memo::new(&call.args[position])
    }

    #[inline]
    fn read<'a>(reader: &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
        reader.get(row, |text| T::from_text(text).map(Rc::new))
    }
}

/// Declared last, and not written in a call. It makes a function [`zoned`](super::Function::zoned).
pub(crate) struct SessionZone;

impl Argument for SessionZone {
    const PARAMETER: Parameter = Parameter { role: Role::SessionZone, ..Text::PARAMETER };
    type Reader<'a> = Memo<'a, Zone>;
    type Item<'a> = Zone;

    fn reader<'a>(call: &'a Call<'a>, _: usize) -> Self::Reader<'a> {
        Memo::new(&call.args[call.args.len() - 1])
    }

    #[inline]
    fn read<'a>(reader: &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
        reader.get(row, Zone::named)
    }
}
