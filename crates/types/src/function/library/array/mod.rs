//! Functions of arrays, and of lists of values of any one type. An array has one dimension, counted from 1.

mod build;
mod measure;
mod search;
mod text;

use crate::Function;

pub(super) fn add(functions: &mut Vec<Function>) {
    for add in [build::add, measure::add, search::add, text::add] {
        add(functions);
    }
}
