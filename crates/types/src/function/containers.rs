//! The types with which a function declares documents, and arrays of which it knows or needs the element type.
//!
//! | declared | the body gets | and returns |
//! |---|---|---|
//! | [`Json`], [`Jsonb`] | itself | a `Cow` of its text or its stored form |
//! | [`ArrayOf<T>`], [`AnyArray`] | [`Elements`] | a `Cow` of the packed elements |

use std::borrow::Cow;
use std::marker::PhantomData;

use super::arguments::{Argument, strict};
use super::results::{Output, check_growth};
use super::{Parameter, Pattern};
use crate::expr::{Call, Operand};
pub(crate) use crate::json::{Json, Jsonb};
use crate::{Result, Type, Value, row};

pub(crate) struct ArrayOf<T>(PhantomData<T>);
pub(crate) struct AnyArray;

impl<T: Argument> ArrayOf<T> {
    const ELEMENT: Type = match T::PARAMETER.pattern {
        Pattern::Exactly(ty) => ty,
        _ => panic!("an array of any type is declared as `Array` or `AnyArray`"),
    };
}

#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    /// Of each element.
    pub ty: Type,
    pub packed: &'a [u8],
}

impl<'a> Elements<'a> {
    pub fn count(self) -> usize {
        row::cells(self.packed).count()
    }

    pub fn values(self) -> row::Values<'a> {
        row::values(self.packed)
    }

    /// The elements of an array of text.
    pub fn texts(self) -> impl Iterator<Item = Option<&'a str>> + Clone {
        self.values().map(|value| if let Value::Text(Cow::Borrowed(text)) = value { Some(text) } else { None })
    }
}

/// Makes an array's contents, unless they grow too large.
pub(crate) fn pack<'a>(elements: impl IntoIterator<Item = impl Into<Value<'a>>>) -> Result<Cow<'static, [u8]>> {
    let mut packed = Vec::new();
    for element in elements {
        let before = packed.len();
        row::pack(&element.into(), &mut packed);
        check_growth(before, packed.len())?;
    }
    Ok(packed.into())
}

/// Each line has a declared type and its pattern, how it is held, and what a body gets for that and its type.
macro_rules! containers {
    ($([$($generics:tt)*] $declared:ty = $pattern:expr, $variant:ident($held:ty), $item:ty = $wrap:expr;)*) => {$(
        impl<$($generics)*> Argument for $declared {
            const PARAMETER: Parameter = strict($pattern);
            type Reader<'a> = (Type, Operand<'a, &'a $held>);
            type Item<'a> = $item;

            #[inline]
            fn reader<'a>(call: &'a Call<'a>, position: usize) -> Self::Reader<'a> {
                (call.expr.args[position].ty.element(), Operand::new(&call.args[position]))
            }

            #[inline]
            fn read<'a>((ty, operand): &mut Self::Reader<'a>, row: usize) -> Result<Self::Item<'a>> {
                Ok($wrap(*ty, operand.get(row)))
            }
        }

        impl<$($generics)*> Output for $declared {
            const PATTERN: Pattern = $pattern;
            type Item<'a> = Cow<'a, $held>;

            #[inline]
            fn value<'a>(item: Self::Item<'a>) -> Result<Value<'a>> {
                Ok(Value::$variant(item))
            }
        }
    )*};
}

containers! {
    [] Json<'_> = Pattern::Exactly(Type::Json), Text(str), Json<'a> = |_, text| Json::new(text);
    [] Jsonb<'_> = Pattern::Exactly(Type::Jsonb), Jsonb([u8]), Jsonb<'a> = |_, stored| Jsonb(stored);
    [] AnyArray = Pattern::AnyArray, Array([u8]), Elements<'a> = |ty, packed| Elements { ty, packed };
    [T: Argument] ArrayOf<T> = Pattern::Exactly(Type::Array(&Self::ELEMENT)), Array([u8]),
        Elements<'a> = |ty, packed| Elements { ty, packed };
}
