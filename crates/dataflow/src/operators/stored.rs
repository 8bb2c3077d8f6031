//! The stored form of aggregates' states, and of what they are made of. It never changes.

use std::collections::VecDeque;

use arrow_buffer::i256;
use smallvec::SmallVec;
use tidewatch_types::{Error, Key, Result, SqlState, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::bag::{Bag, Entry};
use crate::stream::timed::saved::{Reader, damaged, put_bytes, put_count, put_int, put_number, put_value};

/// Each takes at least one byte.
pub(crate) trait Stored {
    fn save(&self, out: &mut Vec<u8>);

    fn load(saved: &mut Reader<'_>) -> Result<Self>
    where
        Self: Sized;
}

/// Appends what `save` does, and a checksum. States are only sound if they agree with each other, which no reader of
/// their pieces could tell.
pub(crate) fn seal(out: &mut Vec<u8>, save: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    save(out);
    let checksum = xxh3_64(&out[start..]);
    out.extend_from_slice(&checksum.to_le_bytes());
}

/// Has `restore` read all that was [sealed](seal).
pub(crate) fn unseal(sealed: &[u8], restore: impl FnOnce(&mut Reader<'_>) -> Result<()>) -> Result<()> {
    let whole = sealed.split_last_chunk().filter(|(saved, checksum)| xxh3_64(saved).to_le_bytes() == **checksum);
    let mut saved = Reader::new(whole.ok_or_else(damaged)?.0);
    restore(&mut saved)?;
    saved.finish()
}

/// Stores a struct as its fields, in the order in which they are listed here. Any generics come first, in brackets.
macro_rules! stored {
    ($([$($generics:tt)*])? $ty:path { $($field:tt),+ }) => {
        impl$(<$($generics)*>)? $crate::operators::stored::Stored for $ty {
            fn save(&self, out: &mut Vec<u8>) {
                $($crate::operators::stored::Stored::save(&self.$field, out);)+
            }

            fn load(saved: &mut $crate::stream::timed::saved::Reader<'_>) -> tidewatch_types::Result<Self> {
                Ok(Self { $($field: $crate::operators::stored::Stored::load(saved)?),+ })
            }
        }
    };
}
pub(crate) use stored;

/// Stores a type by two expressions.
macro_rules! stored_by {
    ($([$($generics:tt)*])? $ty:path, |$value:ident, $out:ident| $save:expr, |$saved:ident| $load:expr) => {
        impl$(<$($generics)*>)? Stored for $ty {
            fn save(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $save
            }

            fn load($saved: &mut Reader<'_>) -> Result<Self> {
                $load
            }
        }
    };
}

fn narrowed<T: TryFrom<W>, W>(wide: W) -> Result<T> {
    wide.try_into().map_err(|_| damaged())
}

stored_by!(u8, |number, out| put_number((*number).into(), out), |saved| narrowed(saved.number()?));
stored_by!(usize, |number, out| put_number(*number as u64, out), |saved| narrowed(saved.number()?));
stored_by!(i32, |int, out| put_int((*int).into(), out), |saved| narrowed(saved.int()?));
stored_by!(i64, |int, out| put_int(*int, out), |saved| saved.int());
stored_by!(i128, |int, out| ((int >> 64) as i64, *int as i64).save(out), |saved| {
    Ok(i128::from(saved.int()?) << 64 | i128::from(saved.int()? as u64))
});
stored_by!(i256, |int, out| (int.to_parts().0 as i128, int.to_parts().1).save(out), |saved| {
    Ok(Self::from_parts(i128::load(saved)? as u128, i128::load(saved)?))
});
stored_by!(Key, |key, out| put_bytes(key, out), |saved| saved.bytes().map(Self::new));
stored_by!(String, |text, out| put_bytes(text.as_bytes(), out), |saved| narrowed(saved.bytes()?.to_vec()));
stored_by!(Value<'static>, |value, out| put_value(value, out), |saved| saved.value().map(Value::into_owned));
stored_by!([T: Stored] Vec<T>, |items, out| save_all(items.iter(), out), |saved| load_all(saved));
stored_by!([T: Stored] SmallVec<[T; 1]>, |items, out| save_all(items.iter(), out), |saved| load_all(saved));
stored_by!([T: Stored] VecDeque<T>, |items, out| save_all(items.iter(), out), |saved| load_all(saved));
stored_by!([T: Stored] Option<T>, |item, out| save_all(item.iter(), out), |saved| match saved.count()? {
    0 => Ok(None),
    1 => T::load(saved).map(Some),
    _ => Err(damaged()),
});

pub(crate) fn save_all<'a, T: Stored + 'a>(items: impl ExactSizeIterator<Item = &'a T>, out: &mut Vec<u8>) {
    put_count(items.len(), out);
    items.for_each(|item| item.save(out));
}

pub(crate) fn load_all<T: Stored, C: FromIterator<T>>(saved: &mut Reader<'_>) -> Result<C> {
    (0..saved.count()?).map(|_| T::load(saved)).collect()
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn save(&self, out: &mut Vec<u8>) {
        save_all(self.iter(), out);
    }

    fn load(saved: &mut Reader<'_>) -> Result<Self> {
        narrowed(Vec::<T>::load(saved)?)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn save(&self, out: &mut Vec<u8>) {
        self.0.save(out);
        self.1.save(out);
    }

    fn load(saved: &mut Reader<'_>) -> Result<Self> {
        Ok((A::load(saved)?, B::load(saved)?))
    }
}

impl<T: Stored> Stored for Result<T> {
    fn save(&self, out: &mut Vec<u8>) {
        save_all(self.as_ref().err().into_iter(), out);
        self.iter().for_each(|value| value.save(out));
    }

    fn load(saved: &mut Reader<'_>) -> Result<Self> {
        Option::load(saved)?.map_or_else(|| T::load(saved).map(Ok), |error| Ok(Err(error)))
    }
}

impl Stored for Error {
    fn save(&self, out: &mut Vec<u8>) {
        put_bytes(self.code.as_str().as_bytes(), out);
        self.message.save(out);
        [&self.detail, &self.hint, &self.context].into_iter().for_each(|part| part.save(out));
    }

    fn load(saved: &mut Reader<'_>) -> Result<Self> {
        let code = SqlState::from_code(&String::load(saved)?).ok_or_else(damaged)?;
        let mut error = Self::new(code, String::load(saved)?);
        for with_part in [Self::with_detail, Self::with_hint, Self::with_context] {
            error = Option::<String>::load(saved)?.into_iter().fold(error, with_part);
        }
        Ok(error)
    }
}

impl Stored for Bag {
    fn save(&self, out: &mut Vec<u8>) {
        put_count(self.iter().count(), out);
        for Entry { bytes, split, weight } in self.iter() {
            put_bytes(bytes, out);
            (split, weight).save(out);
        }
    }

    fn load(saved: &mut Reader<'_>) -> Result<Self> {
        let mut bag = Self::default();
        for _ in 0..saved.count()? {
            let (bytes, (split, weight)) = (saved.bytes()?, Stored::load(saved)?);
            bag.add(Some(Entry { bytes, split, weight }).filter(|_| split <= bytes.len()).ok_or_else(damaged)?);
        }
        Ok(bag)
    }
}
