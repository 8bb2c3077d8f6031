//! Rows made from rows: `VALUES`, `generate_series`, `unnest`, and the members of a list.

use std::cmp::Ordering;
use std::sync::Arc;

use tidewatch_plan::{Expand, Generator};
use tidewatch_types::expr::{Context, Op};
use tidewatch_types::{BATCH_ROWS, BatchBuilder, Column, Error, Expr, Numeric, Result, SqlState, Type, Value, Zone};
use tidewatch_types::{key, row, time};

use crate::changes::Changes;

/// Yields a batch at a time, since one row may make billions.
pub(crate) struct Expansion {
    spec: Arc<Expand>,
    /// The types of the generated columns.
    types: Vec<Type>,
    input: Changes,
    /// A generator's arguments, evaluated for the whole input.
    args: Vec<Column>,
    /// The next input row, or for `VALUES` the next row of the list.
    next: usize,
    series: Option<Series>,
    /// How many values the series has given.
    place: i64,
}

impl Expansion {
    pub fn new(spec: &Arc<Expand>, output: &[Type], input: Changes, context: &Context) -> Result<Self> {
        let args = match &spec.generator {
            Generator::Values(_) => &[],
            Generator::Series(args) | Generator::Unnest(args) => &args[..],
            Generator::Members(array) => std::slice::from_ref(array),
        };
        let args = args.iter().map(|arg| arg.evaluate(&input.batch, context)).collect::<Result<_>>()?;
        Ok(Self {
            spec: spec.clone(),
            types: output[spec.keep.len()..].to_vec(),
            input,
            args,
            next: 0,
            series: None,
            place: 0,
        })
    }

    pub fn next_batch(&mut self, context: &Context) -> Result<Option<Changes>> {
        let mut made = BatchBuilder::new(self.types.iter().copied(), self.input.rows());
        let mut sources = Vec::new();
        let spec = self.spec.clone();
        while sources.len() < BATCH_ROWS {
            let source = match &spec.generator {
                Generator::Values(rows) => {
                    let Some(exprs) = rows.get(self.next) else { break };
                    self.push_values(exprs, context, &mut made)?;
                    sources.extend(0..self.input.rows() as u32);
                    self.next += 1;
                    continue;
                }
                _ if self.next == self.input.rows() => break,
                Generator::Series(_) => self.push_series(&mut made)?,
                Generator::Unnest(_) => self.push_elements(&mut made),
                Generator::Members(_) => self.push_members(&mut made),
            };
            sources.resize(made.rows(), source as u32);
        }
        if sources.is_empty() {
            return Ok(None);
        }
        let Changes { batch, stamps } = self.input.select(&spec.keep).take(sources);
        Ok(Some(Changes { batch: batch.beside(made.finish()), stamps }))
    }

    fn push_values(&self, exprs: &[Expr], context: &Context, made: &mut BatchBuilder) -> Result<()> {
        // Most cells of a long list are given outright, and need no column of their own.
        let given = |expr: &Expr| matches!(expr.op, Op::Constant(..) | Op::Parameter(_));
        let computed = exprs.iter().filter(|expr| !given(expr)).map(|expr| expr.evaluate(&self.input.batch, context));
        let computed = computed.collect::<Result<Vec<_>>>()?;
        for row in 0..self.input.rows() {
            let mut computed = computed.iter();
            made.push_values(exprs.iter().map(|expr| match expr.op {
                Op::Parameter(parameter) => context.parameters[parameter].clone(),
                _ => expr.as_constant().or_else(|| Some(computed.next()?.get(row))).unwrap_or(Value::Null),
            }));
        }
        Ok(())
    }

    /// Goes on with the current row's series, and gives that row.
    fn push_series(&mut self, made: &mut BatchBuilder) -> Result<usize> {
        let source = self.next;
        if self.series.is_none() {
            self.series =
                Series::new(self.types[0], self.args.iter().map(|arg| arg.get(source).into_owned()).collect())?;
        }
        while made.rows() < BATCH_ROWS {
            let Some(value) = self.series.as_mut().map(Series::next).transpose()?.flatten() else {
                (self.series, self.place, self.next) = (None, 0, source + 1);
                break;
            };
            self.place += 1;
            made.push_values([value, self.place.into()].into_iter().take(self.types.len()));
        }
        Ok(source)
    }

    fn push_elements(&mut self, made: &mut BatchBuilder) -> usize {
        let arrays: Vec<_> = self.args.iter().map(|arg| arg.get(self.next)).collect();
        let elements =
            arrays.iter().map(|array| row::values(if let Value::Array(packed) = array { packed } else { &[] }));
        let mut elements: Vec<_> = elements.collect();
        for place in 1..=elements.iter().map(|values| values.clone().count()).max().unwrap_or(0) as i64 {
            made.push_values(
                elements.iter_mut().map(|values| values.next().unwrap_or(Value::Null)).chain([place.into()]),
            );
        }
        self.next += 1;
        self.next - 1
    }

    fn push_members(&mut self, made: &mut BatchBuilder) -> usize {
        if let Value::Array(elements) = self.args[0].get(self.next) {
            let keyed = |member| {
                let mut key = Vec::new();
                key::encode(&member, &mut key);
                (key, member)
            };
            let mut members: Vec<_> = row::values(&elements).map(keyed).collect();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.dedup_by(|a, b| a.0 == b.0);
            members.into_iter().for_each(|(_, member)| made.push_values([member]));
        }
        self.next += 1;
        self.next - 1
    }
}

struct Series {
    ty: Type,
    next: Option<Value<'static>>,
    stop: Value<'static>,
    step: Value<'static>,
    /// How a value compares with `stop` once it is past it.
    past: Ordering,
    zone: Zone,
}

impl Series {
    /// None if an argument is NULL.
    fn new(ty: Type, args: Vec<Value<'static>>) -> Result<Option<Self>> {
        if args.iter().any(Value::is_null) {
            return Ok(None);
        }
        let (next, stop, step) = (Some(args[0].clone()), args[1].clone(), args[2].clone());
        let past = match &step {
            Value::Interval(step) => step.span().cmp(&0),
            Value::Numeric(step) => step.mantissa.cmp(&0),
            step => step.as_int().cmp(&Some(0)),
        };
        if past.is_eq() {
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "step size cannot equal zero"));
        }
        let zone = args.get(3).and_then(Value::as_text).map_or_else(|| Ok(Zone::utc()), Zone::named)?;
        Ok(Some(Self { ty, next, stop, step, past, zone }))
    }

    fn next(&mut self) -> Result<Option<Value<'static>>> {
        let Some(value) = self.next.take() else { return Ok(None) };
        let order = match (&value, &self.stop) {
            (Value::Numeric(value), Value::Numeric(stop)) => Numeric::compare(*value, *stop),
            (value, stop) => value.as_int().cmp(&stop.as_int()),
        };
        if order == self.past {
            return Ok(None);
        }
        self.next = match (&value, &self.step) {
            (Value::Int(value), Value::Int(step)) => value.checked_add(*step).map(Value::Int),
            (Value::Numeric(value), Value::Numeric(step)) => Some(value.checked_add(*step)?.into()),
            (Value::Int(value), Value::Interval(step)) => {
                Some(time::add_interval(self.ty, *value, *step, &self.zone)?.into())
            }
            _ => unreachable!("a series steps by its own type, or by an interval"),
        };
        Ok(Some(value))
    }
}
