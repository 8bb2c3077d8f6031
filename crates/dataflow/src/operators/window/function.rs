//! What each window function gives for a row.

use std::ops::Range;

use tidewatch_plan::{WindowCall, WindowFunction, Windowing};
use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value, row};

use super::cursor::Cursor;
use super::frame::Framer;
use super::sliding::{Framed, Sliding};
use super::tree::{Held, Place, Tree};

/// One call, for all partitions.
pub(super) struct Call {
    pub spec: WindowCall,
    pub place: Place,
    pub aggregate: Option<Framed>,
    /// The window's first key, which is the one to which `RANGE` adds an offset.
    pub range_key: Option<(Type, (usize, Direction))>,
}

impl Call {
    pub fn new(window: &Windowing, types: &[Type], index: usize) -> Self {
        let (spec, place) = (window.calls[index].clone(), (index, window.calls.len()));
        let aggregate = match &spec.function {
            WindowFunction::Aggregate(call) => Some(Framed::new(call, &spec.frame.start, place)),
            _ => None,
        };
        Self { spec, place, aggregate, range_key: window.order.first().map(|&key| (types[key.0], key)) }
    }
}

#[inline]
pub(super) fn argument<'a>(row: &'a Held, expr: &Expr) -> Value<'a> {
    row.get(expr.as_column().expect("a plan's window calls read plain columns"))
}

/// One call, while one partition stays as it is.
pub(super) struct Evaluator<'a> {
    pub call: &'a Call,
    pub rows: Cursor<'a>,
    pub framer: Result<Framer<'a>>,
    /// For rows other than the current one.
    others: [Cursor<'a>; 2],
    pub sliding: Sliding,
    /// For `ntile`, the first row whose argument is not NULL, and that argument.
    buckets: Option<(usize, i64)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(call: &'a Call, tree: &'a Tree, sliding: Sliding) -> Self {
        let mut rows = Cursor::new(tree);
        let searched = if call.spec.function == WindowFunction::Ntile { tree.len } else { 0 };
        let buckets =
            (0..searched).find_map(|at| Some((at, argument(rows.get(at), &call.spec.arguments[0]).as_int()?)));
        Self {
            call,
            framer: Framer::new(call, &mut rows),
            others: [rows.clone(), rows.clone()],
            rows,
            sliding,
            buckets,
        }
    }

    /// Appends the packed result for a row.
    #[inline]
    pub fn pack(&mut self, position: usize, out: &mut Vec<u8>) -> Result<()> {
        let (rows, len) = (&mut self.rows, self.others[0].tree.len);
        let framer = self.framer.as_mut().map_err(|error| error.clone())?;
        let WindowCall { function, arguments, .. } = &self.call.spec;
        let mut value_at = |source: usize| argument(self.others[0].get(source), &arguments[0]);
        let number = |zero_based: usize| Value::Int(zero_based as i64 + 1);
        let computed = match function {
            WindowFunction::RowNumber => number(position),
            WindowFunction::Rank => number(rows.peers(position).start),
            WindowFunction::DenseRank => number(rows.group(position)),
            WindowFunction::PercentRank => Value::Float(rows.peers(position).start as f64 / (len - 1).max(1) as f64),
            WindowFunction::CumeDist => Value::Float(rows.peers(position).end as f64 / len as f64),
            WindowFunction::Ntile => match self.buckets {
                Some((first, buckets)) if position >= first => number(bucket(position - first, len, buckets)?),
                _ => Value::Null,
            },
            WindowFunction::Lag | WindowFunction::Lead => {
                let row = rows.get(position);
                let offset = argument(row, &arguments[1]).as_int();
                match offset
                    .map(|offset| position as i64 + if *function == WindowFunction::Lag { -offset } else { offset })
                {
                    None => Value::Null,
                    Some(source) if (0..len as i64).contains(&source) => value_at(source as usize),
                    Some(_) => argument(row, &arguments[2]),
                }
            }
            WindowFunction::FirstValue | WindowFunction::LastValue | WindowFunction::NthValue => {
                let parts = framer.parts(rows, position);
                let source = match (function, arguments.get(1)) {
                    (WindowFunction::LastValue, _) => parts.into_iter().flatten().next_back(),
                    (_, None) => nth(parts, 1)?,
                    (_, Some(n)) => argument(rows.get(position), n).as_int().map_or(Ok(None), |n| nth(parts, n))?,
                };
                source.map_or(Value::Null, value_at)
            }
            WindowFunction::SessionStart | WindowFunction::SessionEnd => unreachable!("the planner rewrites sessions"),
            WindowFunction::Aggregate(_) => {
                let framed = self.call.aggregate.as_ref().expect("it was made with the call");
                out.extend_from_slice(self.sliding.result(framed, &mut self.others, framer.parts(rows, position))?);
                return Ok(());
            }
        };
        row::pack(&computed, out);
        Ok(())
    }
}

/// The bucket, from 0, of one of `len` rows. The first buckets each take one of the rows that are left over.
fn bucket(position: usize, len: usize, buckets: i64) -> Result<usize> {
    if buckets <= 0 {
        return Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_NTILE, "argument of ntile must be greater than zero"));
    }
    let (size, larger) = (len / buckets as usize, len % buckets as usize);
    Ok(if position < larger * (size + 1) { position / (size + 1) } else { (position - larger) / size })
}

/// The position of a frame's `n`th row, counting from 1.
fn nth(parts: [Range<usize>; 3], n: i64) -> Result<Option<usize>> {
    let [before, current, after] = parts;
    Ok(before.chain(current).chain(after).nth(rows_before_nth(n)?))
}

pub(crate) fn rows_before_nth(n: i64) -> Result<usize> {
    if n <= 0 {
        let message = "argument of nth_value must be greater than zero";
        return Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE, message));
    }
    Ok(n as usize - 1)
}
