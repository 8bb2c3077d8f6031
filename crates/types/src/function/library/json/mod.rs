//! Functions of `json` and `jsonb`.

mod change;
mod make;
mod read;
mod unnest;

use crate::Function;

pub(super) fn add(functions: &mut Vec<Function>) {
    for add in [change::add, make::add, read::add, unnest::add] {
        add(functions);
    }
}
