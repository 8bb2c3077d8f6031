//! Evaluates an expression for a batch.
//!
//! Each step is given the set of rows that reach it. It can fail only for those, and what it gives for the others means
//! nothing. So `CASE`, `COALESCE`, `AND` and `OR` guard their arguments without copying any column, and whether a row
//! fails depends on that row alone.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::{Context, Datum, Expr, Op, Rows, compare, list};
use crate::function::arguments::{Any, Array, Variadic};
use crate::function::containers::pack;
use crate::function::results::{Inferred, build_column};
use crate::function::{Kernel, kernel};
use crate::{Batch, Column, ColumnBuilder, Error, Layout, Numeric, Result, SqlState, Type, Value, cast, row};

impl Expr {
    /// The value for each row.
    pub fn evaluate(&self, batch: &Batch, context: &Context) -> Result<Column> {
        Input { batch, context }.column(self, &Rows::all_if(batch.rows > 0))
    }

    /// A column for each expression. Calls of sequence functions can see each other, so several are made row by row.
    pub fn evaluate_all(exprs: &[Self], batch: &Batch, context: &Context) -> Result<Batch> {
        if context.sequences.is_some() && batch.rows > 1 && exprs.iter().map(Self::sequence_calls).sum::<usize>() > 1 {
            let rows = (0..batch.rows).map(|row| Self::evaluate_all(exprs, &batch.slice(row, 1), context));
            return Ok(Batch::concat(&Vec::from_iter(&rows.collect::<Result<Vec<_>>>()?)));
        }
        let columns = exprs.iter().map(|expr| expr.evaluate(batch, context)).collect::<Result<_>>()?;
        Ok(Batch { columns, rows: batch.rows })
    }

    /// The rows for which it is true, in order.
    pub fn select(&self, batch: &Batch, context: &Context) -> Result<Vec<u32>> {
        Self::select_all(std::slice::from_ref(self), batch, context)
    }

    /// The rows for which all are true, in order. Each is evaluated only for the rows that those before it pass.
    pub fn select_all(filters: &[Self], batch: &Batch, context: &Context) -> Result<Vec<u32>> {
        let (input, all) = (Input { batch, context }, Rows::all_if(batch.rows > 0));
        Ok(filters.iter().try_fold(all, |rows, filter| input.filter(filter, rows))?.to_vec(batch.rows))
    }

    /// The value of an expression that uses no column.
    pub fn evaluate_constant(&self, context: &Context) -> Result<Value<'static>> {
        Ok(match (Input { batch: &Batch::unit(), context }).evaluate(self, &Rows::All)? {
            Datum::Scalar(value) => value.into_owned(),
            Datum::Column(column) => column.get(0).into_owned(),
        })
    }

    /// Whether it, or anything within it, can fail for some row.
    pub fn can_fail(&self) -> bool {
        self.any(&mut |expr| match expr.op {
            Op::Call(function) | Op::Quantified { operator: function, .. } => function.can_fail_with(&expr.args),
            Op::Apply(ref body) => body.can_fail(),
            Op::Cast => cast::can_fail(expr.args[0].ty, expr.ty),
            Op::Fit { explicit, .. } => !(explicit && expr.ty.layout() == Layout::Text),
            _ => false,
        })
    }

    /// Whether it can differ between two evaluations for the same row and context.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |expr| match &expr.op {
            Op::Call(function) => function.volatile,
            Op::Apply(body) => body.is_volatile(),
            _ => false,
        })
    }
}

/// One step of an evaluation, with its arguments ready.
pub(crate) struct Call<'a> {
    pub expr: &'a Expr,
    pub args: &'a [Datum<'a>],
    /// The rows to compute: those that reach the step, and have no NULL where it is strict. There is at least one.
    pub rows: Rows,
    /// How many rows the batch has.
    pub length: usize,
    /// Whether every row has the same result.
    pub is_scalar: bool,
    pub context: &'a Context,
}

impl Call<'_> {
    #[inline]
    pub fn ty(&self) -> Type {
        self.expr.ty
    }
}

#[derive(Clone, Copy)]
struct Input<'a> {
    batch: &'a Batch,
    context: &'a Context,
}

impl<'a> Input<'a> {
    fn evaluate(self, expr: &'a Expr, rows: &Rows) -> Result<Datum<'a>> {
        if rows.is_empty() {
            return Ok(Datum::NULL);
        }
        match &expr.op {
            Op::Column(_) | Op::Parameter(_) | Op::Constant(..) | Op::Now => self.leaf(expr),
            Op::Cast if cast::is_relabel(expr.args[0].ty, expr.ty) => self.evaluate(&expr.args[0], rows),
            Op::IsNull | Op::Not => self.negation(expr, rows),
            Op::And => self.connective(&expr.args, false, rows),
            Op::Or => self.connective(&expr.args, true, rows),
            Op::Case => self.case(expr, rows),
            Op::Coalesce => self.coalesce(expr, rows),
            Op::Call(function) => self.apply(expr, function.kernel, rows),
            Op::Cast => self.apply(expr, cast::kernel(expr.args[0].ty, expr.ty), rows),
            Op::Compare(_) => self.apply(expr, compare::compare, rows),
            Op::Any(_) => self.apply(expr, list::any, rows),
            Op::Quantified { .. } => self.apply(expr, list::QUANTIFIED, rows),
            Op::IsNotDistinct => self.apply(expr, compare::IS_NOT_DISTINCT, rows),
            Op::Apply(body) => self.application(body, &expr.args, rows),
            Op::Pack => self.pack(&expr.args, None, rows),
            Op::Veil(secret) => self.pack(&expr.args, Some(secret), rows),
            Op::Array => self.apply(expr, ARRAY, rows),
            Op::Fit { .. } => self.apply(expr, fit, rows),
        }
    }

    fn column(self, expr: &'a Expr, rows: &Rows) -> Result<Column> {
        Ok(match self.evaluate(expr, rows)? {
            Datum::Scalar(value) if value.variable_length() == 0 => {
                Column::repeat(expr.ty.layout(), &value, self.batch.rows)
            }
            Datum::Scalar(value) => build_column(expr.ty, self.batch.rows, |_| Ok(value.borrowed()))?,
            Datum::Column(column) => column.into_owned(),
        })
    }

    fn application(self, body: &Expr, args: &'a [Expr], rows: &Rows) -> Result<Datum<'a>> {
        let columns = args.iter().map(|arg| self.column(arg, rows)).collect::<Result<_>>()?;
        let batch = Batch { columns, rows: self.batch.rows };
        Input { batch: &batch, context: self.context }.column(body, rows).map(Datum::from)
    }

    fn leaf(self, expr: &'a Expr) -> Result<Datum<'a>> {
        Ok(Datum::Scalar(match expr.op {
            Op::Column(at) if self.batch.rows > 1 => return Ok(Datum::Column(Cow::Borrowed(&self.batch.columns[at]))),
            Op::Column(at) => self.batch.columns[at].get(0),
            Op::Parameter(at) => self.context.parameters.get(at).map(Value::borrowed).ok_or_else(|| {
                Error::new(SqlState::UNDEFINED_PARAMETER, format!("there is no parameter ${}", at + 1))
            })?,
            Op::Now => Value::Int(self.context.now),
            _ => expr.as_constant().unwrap_or(Value::Null),
        }))
    }

    /// Those of `rows` for which `expr` is true. Here a NULL rules a row out as early as a false does.
    fn filter(self, expr: &'a Expr, rows: Rows) -> Result<Rows> {
        match expr.op {
            Op::And => expr.args.iter().try_fold(rows, |rows, arg| self.filter(arg, rows)),
            _ => Ok(self.evaluate(expr, &rows)?.rows_that_are(true).and(&rows)),
        }
    }

    /// Evaluates every argument, then runs a kernel on them. One or two arguments need no allocation.
    fn apply(self, expr: &'a Expr, kernel: Kernel, rows: &Rows) -> Result<Datum<'a>> {
        match &expr.args[..] {
            [only] => self.run(expr, kernel, &[self.evaluate(only, rows)?], rows),
            [left, right] => self.run(expr, kernel, &[self.evaluate(left, rows)?, self.evaluate(right, rows)?], rows),
            _ => self.apply_to_many(expr, kernel, rows),
        }
    }

    /// Apart from [`apply`](Self::apply), whose stack frame is taken once for each operator of a long chain.
    fn apply_to_many(self, expr: &'a Expr, kernel: Kernel, rows: &Rows) -> Result<Datum<'a>> {
        let args = expr.args.iter().map(|arg| self.evaluate(arg, rows)).collect::<Result<Vec<_>>>()?;
        self.run(expr, kernel, &args, rows)
    }

    fn run(self, expr: &Expr, kernel: Kernel, args: &[Datum<'_>], rows: &Rows) -> Result<Datum<'a>> {
        let strict = args.iter().enumerate().filter(|(position, _)| is_strict(expr, *position));
        let rows = strict.fold(rows.clone(), |rows, (_, arg)| rows.and(&arg.present()));
        if rows.is_empty() {
            return Ok(Datum::NULL);
        }
        let length = self.batch.rows;
        let is_volatile = matches!(expr.op, Op::Call(function) if function.volatile);
        let is_scalar = length == 1 || (!is_volatile && args.iter().all(|arg| matches!(arg, Datum::Scalar(_))));
        kernel(&Call { expr, args, rows, length, is_scalar, context: self.context })
    }

    fn pack(self, args: &'a [Expr], secret: Option<&[u8; 16]>, rows: &Rows) -> Result<Datum<'a>> {
        let args = args.iter().map(|arg| self.evaluate(arg, rows)).collect::<Result<Vec<_>>>()?;
        let (mut column, mut packed) = (ColumnBuilder::new(Layout::Bytes, self.batch.rows), Vec::new());
        for at in 0..self.batch.rows {
            packed.clear();
            args.iter().for_each(|arg| row::pack(&arg.get(at), &mut packed));
            let digest = secret.map(|secret| Sha256::new_with_prefix(secret).chain_update(&packed).finalize());
            column.push(&Value::Bytes(digest.as_ref().map_or(&packed[..], |digest| &digest[..16]).into()));
        }
        Ok(column.finish().into())
    }

    /// `IS NULL` or `NOT`.
    fn negation(self, expr: &'a Expr, rows: &Rows) -> Result<Datum<'a>> {
        let arg = self.evaluate(&expr.args[0], rows)?;
        Ok(match expr.op {
            Op::IsNull => Datum::boolean(&!arg.present(), &Rows::All, self.batch.rows),
            _ => Datum::boolean(&arg.rows_that_are(false), &arg.present(), self.batch.rows),
        })
    }

    /// `OR`, which a true argument decides, or `AND`, which a false one does.
    fn connective(self, args: &'a [Expr], decisive: bool, rows: &Rows) -> Result<Datum<'a>> {
        let (mut open, mut has_no_null) = (rows.clone(), Rows::All);
        for arg in args {
            let arg = self.evaluate(arg, &open)?;
            open = open.and(&!arg.rows_that_are(decisive));
            has_no_null = has_no_null.and(&arg.present());
            if open.is_empty() {
                break;
            }
        }
        let unknown = open.and(&!has_no_null);
        Ok(Datum::boolean(&if decisive { !open } else { open }, &!unknown, self.batch.rows))
    }

    fn case(self, expr: &'a Expr, rows: &Rows) -> Result<Datum<'a>> {
        let (mut open, mut choices) = (rows.clone(), Choices::default());
        for branch in expr.args.chunks(2) {
            let taken = match branch {
                [condition, _] => self.evaluate(condition, &open)?.rows_that_are(true).and(&open),
                _ => open.clone(),
            };
            choices.add(self.evaluate(&branch[branch.len() - 1], &taken)?, taken, &mut open);
            if open.is_empty() {
                break;
            }
        }
        choices.merge(expr.ty, &open, self.batch.rows)
    }

    fn coalesce(self, expr: &'a Expr, rows: &Rows) -> Result<Datum<'a>> {
        let (mut open, mut choices) = (rows.clone(), Choices::default());
        for arg in &expr.args {
            let value = self.evaluate(arg, &open)?;
            let taken = value.present().and(&open);
            choices.add(value, taken, &mut open);
        }
        choices.merge(expr.ty, &open, self.batch.rows)
    }
}

/// Results that are each for some of the rows.
#[derive(Default)]
struct Choices<'a>(Vec<(Datum<'a>, Rows)>);

impl<'a> Choices<'a> {
    /// Chooses `result` for the rows `taken`, which are then no longer `open`.
    fn add(&mut self, result: Datum<'a>, taken: Rows, open: &mut Rows) {
        if !taken.is_empty() {
            *open = open.and(&!taken.clone());
            self.0.push((result, taken));
        }
    }

    /// Rows that are still `open` are NULL.
    fn merge(mut self, ty: Type, open: &Rows, length: usize) -> Result<Datum<'a>> {
        if self.0.is_empty() || (self.0.len() == 1 && open.is_empty()) {
            return Ok(self.0.pop().map_or(Datum::NULL, |(only, _)| only));
        }
        let mut sources = vec![&Datum::NULL; length];
        for (result, rows) in &self.0 {
            rows.to_vec(length).into_iter().for_each(|row| sources[row as usize] = result);
        }
        build_column(ty, length, |row| Ok(sources[row].get(row))).map(Datum::from)
    }
}

/// Whether a NULL in this position makes the result NULL.
fn is_strict(expr: &Expr, position: usize) -> bool {
    match expr.op {
        Op::Call(function) => function.is_strict(position) || position >= expr.written_args().len(),
        // NULL is not in an empty array.
        Op::Any(_) | Op::Quantified { .. } => position == 1,
        Op::Array | Op::IsNotDistinct => false,
        _ => true,
    }
}

const ARRAY: Kernel = kernel!((elements: Variadic<Any>) -> Result<Array> = pack(elements.map(|each| each.value)));

/// Numbers mostly come from a column of the same declaration, and are then left as they are.
fn fit(call: &Call<'_>) -> Result<Datum<'static>> {
    const EACH: Kernel = kernel!(call (x: Any) -> Result<Inferred> = match call.expr.op {
        Op::Fit { modifier, explicit } => modifier.fit(call.ty(), x.value, explicit),
        _ => unreachable!("this is the kernel of Op::Fit"),
    });
    if let (Op::Fit { modifier, .. }, [Datum::Column(column)]) = (&call.expr.op, call.args)
        && let Column::Numeric(numbers) = &**column
        && numbers.iter().flatten().all(|slot| modifier.admits(Numeric::from_slot(slot)))
    {
        return Ok(Column::clone(column).into());
    }
    EACH(call)
}
