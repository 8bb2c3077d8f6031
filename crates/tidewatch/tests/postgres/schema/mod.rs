//! Schemas, constraints, sequences, access, `ALTER`, the richer writes, savepoints and functions that are written in SQL.

use crate::scripts::compare;

macro_rules! scripts {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            compare(|pair| {
                pair.checks_positions = false;
                pair.script(include_str!(concat!(stringify!($name), ".sql")));
            });
        }
    )*};
}

scripts!(alter deferred foreign_keys grants names partial policies routines sequences spellings writes);
