//! `x op ANY (array)`, and `ALL`.
//!
//! A long list tends to come again, batch after batch, so each thread keeps the last few, sorted. A list is known by its
//! bytes, which are far quicker to compare than to read.

use std::cell::RefCell;

use super::compare::{comparison, truth};
use super::{Call, Comparison, Context, Datum, Expr, Op, Rows};
use crate::function::arguments::{Any, Array, Bool, Typed};
use crate::function::containers::{AnyArray, Elements};
use crate::function::results::Output;
use crate::function::{Kernel, kernel};
use crate::{Batch, Column, Result, Type, Value, row};

/// From this many rows on, it is quicker to sort a list once than to walk it for each.
const ROWS_WORTH_SORTING: usize = 8;
/// A list of up to this many elements is compared with a column an element at a time.
const SHORT: usize = 8;
/// The sizes, in bytes, of the lists that are kept.
const WORTH_KEEPING: std::ops::Range<usize> = 128..8 << 20;
const LISTS_KEPT: usize = 4;

thread_local! {
    /// The latest is last.
    static RECENT: RefCell<Vec<List>> = const { RefCell::new(Vec::new()) };
}

/// True if the comparison holds for an element. Otherwise NULL if it is NULL for one, and otherwise false.
pub(super) fn any(call: &Call<'_>) -> Result<Datum<'static>> {
    const BY_WALKING: Kernel = kernel!(call (x: Any, elements: Array) -> Option<Bool> = {
        walk(&x.value, comparison(call), row::values(elements))
    });
    let [values, Datum::Scalar(Value::Array(elements))] = call.args else { return BY_WALKING(call) };
    let rows = if call.is_scalar { 1 } else { call.length };
    if rows > 1 && row::cells(elements).nth(SHORT).is_none() {
        return Ok(by_element(call, values, elements));
    }
    let search = |list: &mut List| {
        list.rows += rows;
        if list.rows < ROWS_WORTH_SORTING {
            return BY_WALKING(call);
        }
        let sorted = list.sorted.get_or_insert_with(|| Sorted::new(elements));
        Option::<Bool>::run(call, |row| Ok(sorted.any(elements, &values.get(row), comparison(call))))
    };
    if WORTH_KEEPING.contains(&elements.len()) {
        RECENT.with_borrow_mut(|recent| search(recall(recent, elements)))
    } else {
        search(&mut List::default())
    }
}

/// Compares the whole column with one element after another.
fn by_element(call: &Call<'_>, values: &Datum<'_>, elements: &[u8]) -> Datum<'static> {
    // The rows for which no comparison has held yet, and those for which none has been NULL.
    let (mut open, mut known) = (call.rows.clone(), Rows::All);
    for element in row::values(elements).map(Datum::Scalar) {
        let present = values.present().and(&element.present());
        let rows = open.and(&present);
        if !rows.is_empty() {
            let holds = truth(&Call { args: &[values.clone(), element], rows: rows.clone(), ..*call });
            open = open.and(&!holds.and(&rows));
        }
        known = known.and(&present);
    }
    Datum::boolean(&!open.clone(), &call.rows.and(&!open.and(&!known)), call.length)
}

#[inline]
fn walk<'a>(value: &Value<'_>, comparison: Comparison, elements: impl Iterator<Item = Value<'a>>) -> Option<bool> {
    let mut otherwise = Some(false);
    for element in elements {
        if value.is_null() || element.is_null() {
            otherwise = None;
        } else if comparison.holds(value.compare(&element)) {
            return Some(true);
        }
    }
    otherwise
}

pub(super) const QUANTIFIED: Kernel =
    kernel!(call (x: Any, elements: AnyArray) -> Result<Option<Bool>> = quantify(&call.expr.op, x, elements));

/// Applies the operator to the elements as to a column.
fn quantify(op: &Op, x: Typed<'_>, elements: Elements<'_>) -> Result<Option<bool>> {
    let &Op::Quantified { operator, all } = op else { unreachable!("this is the kernel of Op::Quantified") };
    let test =
        Expr::new(Type::Bool, Op::Call(operator), vec![Expr::constant(x.ty, x.value), Expr::column(elements.ty, 0)]);
    let columns = vec![Column::from_values(elements.ty.layout(), elements.values())];
    let batch = Batch { columns, rows: elements.count() };
    let truths = test.evaluate(&batch, &Context::default())?;
    let is_decided = (0..batch.rows).any(|row| truths.get(row) == Value::Bool(!all));
    Ok(if is_decided { Some(!all) } else { (truths.array().null_count() == 0).then_some(all) })
}

#[derive(Default)]
struct List {
    packed: Vec<u8>,
    /// How many rows have searched it.
    rows: usize,
    sorted: Option<Sorted>,
}

fn recall<'a>(recent: &'a mut Vec<List>, packed: &[u8]) -> &'a mut List {
    let known = recent.iter().rposition(|list| list.packed == packed).map(|at| recent.remove(at));
    if recent.len() == LISTS_KEPT {
        recent.remove(0);
    }
    recent.push_mut(known.unwrap_or_else(|| List { packed: packed.to_vec(), ..List::default() }))
}

struct Sorted {
    /// Where each element but a NULL starts in the packed list, in the order of their values.
    starts: Vec<u32>,
    has_null: bool,
}

impl Sorted {
    fn new(packed: &[u8]) -> Self {
        let (mut elements, mut start, mut has_null) = (Vec::new(), 0, false);
        for cell in row::cells(packed) {
            has_null |= cell.is_null();
            elements.extend((!cell.is_null()).then(|| (cell.value(), start)));
            start += cell.packed().len() as u32;
        }
        elements.sort_unstable_by(|a, b| a.0.compare(&b.0));
        Self { starts: elements.iter().map(|element| element.1).collect(), has_null }
    }

    fn any(&self, packed: &[u8], value: &Value<'_>, comparison: Comparison) -> Option<bool> {
        let order = |&start: &u32| value.compare(&row::cell(&packed[start as usize..], 0).value());
        let holds = |start: Option<&u32>| start.is_some_and(|start| comparison.holds(order(start)));
        let is_found = match comparison {
            _ if value.is_null() && !self.starts.is_empty() => return None,
            Comparison::Eq => self.starts.binary_search_by(|start| order(start).reverse()).is_ok(),
            // If another comparison holds for any element, it holds for the least or the greatest.
            _ => holds(self.starts.first()) || holds(self.starts.last()),
        };
        (is_found || !self.has_null).then_some(is_found)
    }
}
