//! A type's name in the catalog on one line, and then a value, which is read both as text and as binary.

#![cfg_attr(fuzzing, no_main)]

use tidewatch_fuzz::{ZONE, check_forms, exactly, heading, is_json, text};
use tidewatch_types::format::{parse_binary, parse_binary_column, parse_text, parse_text_column, utf8};
use tidewatch_types::{Field, SqlState, Type};

tidewatch_fuzz::target!(check);

fn check(input: &[u8]) -> Option<()> {
    let (name, bytes) = heading(input)?;
    let (ty, repeated) = (Type::from_catalog_name(name)?, text(bytes));
    let bytes = repeated.as_ref().map_or(bytes, String::as_bytes);
    let (field, cells) = (Field::new("value", ty), [Some(bytes)].into_iter());

    let as_text = utf8(bytes).and_then(|text| parse_text(ty, text, &ZONE));
    if ty == Type::Json && as_text.as_ref().err().is_none_or(|error| error.code != SqlState::STATEMENT_TOO_COMPLEX) {
        assert_eq!(as_text.is_ok(), is_json(bytes), "{as_text:?}");
    }
    // A bulk load has short cuts, which must agree with the long way.
    for (alone, column) in [
        (as_text, parse_text_column(&field, cells.clone(), &ZONE)),
        (parse_binary(ty, bytes), parse_binary_column(&field, cells)),
    ] {
        alone.iter().for_each(|value| check_forms(ty, value));
        assert_eq!(alone.map(|it| exactly(&it)), column.map(|it| exactly(&it.get(0))).map_err(|(_, error)| error));
    }
    Some(())
}
