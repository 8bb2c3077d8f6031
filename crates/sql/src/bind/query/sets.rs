//! Functions that return sets of rows, in `FROM` and in the select list.

use sqlparser::ast;
use tidewatch_plan::{ColumnId, Query, Relation, SortKey};
use tidewatch_types::expr::Op;
use tidewatch_types::format::parse_text;
use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type, cast};

use super::from::Input;
use super::join::product;
use crate::bind::Binder;
use crate::bind::expr::{EXPAND_ARRAY, Operand};
use crate::bind::names::Name;
use crate::bind::scope::{Clause, Named, Range};

/// A column of a set-returning function: its name, if it has one of its own, and the scalar function that gives all of
/// its values as an array, from the same arguments.
type SetColumn = (Option<&'static str>, &'static str);

/// The set-returning functions, other than `generate_series` and `unnest`.
const SET_FUNCTIONS: &[(&str, &[SetColumn])] = &[
    ("element numbers", &[(None, "generate_subscripts value")]),
    ("generate_subscripts", &[(None, "generate_subscripts value")]),
    ("json_array_elements", &[(Some("value"), "json_array_elements value")]),
    ("json_array_elements_text", &[(Some("value"), "json_array_elements_text value")]),
    ("json_each", &[(Some("key"), "json_each key"), (Some("value"), "json_each value")]),
    ("json_each_text", &[(Some("key"), "json_each_text key"), (Some("value"), "json_each_text value")]),
    ("json_object_keys", &[(None, "json_object_keys key")]),
    ("jsonb_array_elements", &[(Some("value"), "jsonb_array_elements value")]),
    ("jsonb_array_elements_text", &[(Some("value"), "jsonb_array_elements_text value")]),
    ("jsonb_each", &[(Some("key"), "jsonb_each key"), (Some("value"), "jsonb_each value")]),
    ("jsonb_each_text", &[(Some("key"), "jsonb_each_text key"), (Some("value"), "jsonb_each_text value")]),
    ("jsonb_object_keys", &[(None, "jsonb_object_keys key")]),
    ("pg_get_keywords", &[(Some("word"), "keywords")]),
    ("pg_partition_ancestors", &[(Some("relid"), "partition ancestors")]),
    ("regexp_matches", &[(None, "regexp_matches_as_text")]),
    ("regexp_split_to_table", &[(None, "regexp_split_to_array")]),
    ("string_to_table", &[(None, "string_to_array")]),
];

pub fn returns_set(name: &str) -> bool {
    matches!(name, "generate_series" | "unnest") || SET_FUNCTIONS.iter().any(|(known, _)| *known == name)
}

/// A call in a select list. It is bound as the first column of its rows.
pub struct SetCall {
    pub column: ColumnId,
    pub rows: Relation,
}

/// A function's rows, and its columns, with the names that they have of their own.
struct Generated {
    rows: Relation,
    columns: Vec<(Option<&'static str>, Expr)>,
}

impl Binder<'_> {
    /// A function in `FROM`. One that returns no set has one row.
    pub(super) fn table_function(
        &mut self,
        name: Name<'_>,
        args: &[&ast::Expr],
        alias: Option<&ast::TableAlias>,
        with_ordinality: bool,
    ) -> Result<Input> {
        self.count_relation()?;
        let (args, function) = (self.exprs(args.iter().copied())?, name.built_in().unwrap_or(name.name));
        let Generated { mut rows, mut columns } = if name.built_in().is_some_and(returns_set) {
            self.generate(function, args, name.at)?
        } else if args.len() == 1 && name.to_string() == EXPAND_ARRAY {
            let Generated { mut rows, mut columns } = self.generate("unnest", args, name.at)?;
            let (x, n) = (columns.remove(0).1, self.ordinal(&mut rows));
            Generated { rows, columns: vec![(Some("x"), x), (Some("n"), self.cast_expr(n, Type::Int4))] }
        } else {
            let value = self.call(function, args, name.at).and_then(|value| self.settle(value))?;
            let (id, ty) = (self.new_column(), value.ty);
            let rows = Relation::Values { columns: vec![(id, ty)], rows: vec![vec![value]] };
            Generated { rows, columns: vec![(None, Expr::column(ty, id))] }
        };
        let unnamed = alias.filter(|_| columns.len() == 1).map_or(name.name, |alias| &alias.name.value);
        columns.extend(with_ordinality.then(|| (Some("ordinality"), self.ordinal(&mut rows))));
        let rows = self.beside(Relation::unit(), rows)?;
        let rows = self.compute(rows, columns.iter_mut().map(|(_, expr)| expr));
        let named =
            |(own, expr): (Option<&str>, Expr)| Named { field: Field::new(own.unwrap_or(unnamed), expr.ty), expr };
        let is_scalar = columns.len() == 1;
        let range = Range { is_scalar, ..Range::derived(name.name, columns.into_iter().map(named).collect()) };
        Ok(Input::new(rows, range))
    }

    pub(in crate::bind) fn set_in_select_list(
        &mut self,
        name: &str,
        args: &[&ast::Expr],
        at: usize,
    ) -> Result<Operand> {
        let barred = match self.frame.clause {
            _ if self.frame.windows.is_barred() && self.frame.clause == Clause::AfterGrouping => Some("HAVING"),
            Clause::SelectList | Clause::AfterGrouping | Clause::Other("GROUP BY") => None,
            Clause::AggregateArgument | Clause::WindowArgument => Some("an aggregate or a window function"),
            Clause::Other(clause) => Some(clause),
        };
        if let Some(clause) = barred {
            let message = format!("set-returning functions are not allowed in {clause}");
            return Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, message, at));
        }
        let args = self.exprs(args.iter().copied())?;
        if name == "unnest" && args.len() > 1 {
            return Err(self.no_function(name, &args, at));
        }
        self.count_relation()?;
        let Generated { rows, columns } = self.generate(name, args, at)?;
        let Ok([(_, mut value)]) = <[_; 1]>::try_from(columns) else {
            return Err(self.unsupported(format!("{name}, which has several columns, outside FROM"), at));
        };
        // Calls advance side by side, so two that are alike are one.
        let lifter = &mut self.progress.lifter;
        let mut is_alike = |call: &&SetCall| {
            let (known, new) = (call.rows.exprs(), rows.exprs());
            known.len() == new.len() && known.iter().zip(new).all(|(a, b)| !a.is_volatile() && lifter.unify(a, b))
        };
        let column = self.frame.sets.iter().find(&mut is_alike).map(|call| call.column).unwrap_or_else(|| {
            let column = rows.typed_columns()[0].0;
            self.frame.sets.push(SetCall { column, rows });
            column
        });
        value.rewrite(&mut |part| part.as_column().into_iter().for_each(|_| part.op = Op::Column(column)));
        Ok(Operand::new(value, at))
    }

    /// Multiplies the rows of `input` by the calls that `exprs` use. Calls within another's arguments go first.
    pub(super) fn expand<'e>(
        &mut self,
        mut input: Relation,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> Result<Relation> {
        if self.frame.sets.is_empty() {
            return Ok(input);
        }
        let (mut used, mut due) = (Vec::new(), Vec::new());
        for expr in exprs {
            self.check_unconditional(expr)?;
            expr.for_each_column(&mut |column| used.push(column));
        }
        while let Some(at) = self.frame.sets.iter().position(|call| used.contains(&call.column)) {
            due.push(self.frame.sets.remove(at));
            used.extend(due[due.len() - 1].rows.free_columns());
        }
        while !due.is_empty() {
            let waiting: Vec<_> = due.iter().map(|call| call.column).collect();
            let is_ready = |call: &mut SetCall| call.rows.free_columns().iter().all(|used| !waiting.contains(used));
            let ready = due.extract_if(.., is_ready).map(|call| call.rows).collect();
            input = self.side_by_side(input, ready)?;
        }
        Ok(input)
    }

    fn check_unconditional(&self, expr: &Expr) -> Result<()> {
        let is_set = |part: &Expr| self.frame.sets.iter().any(|call| part.as_column() == Some(call.column));
        if expr.any(&mut |part| matches!(part.op, Op::Case | Op::Coalesce) && part.any(&mut |part| is_set(part))) {
            return Err(Error::unsupported("a set-returning function in CASE, COALESCE or NULLIF"));
        }
        Ok(())
    }

    fn side_by_side(&mut self, mut input: Relation, calls: Vec<Relation>) -> Result<Relation> {
        let calls = match <[_; 1]>::try_from(calls) {
            Ok([only]) => return self.beside(input, only),
            Err(calls) => calls,
        };
        let (mut columns, mut arrays) = (Vec::new(), Vec::new());
        for mut rows in calls {
            input = self.attach(input, rows.exprs_mut())?;
            columns.push(rows.typed_columns()[0]);
            if let Relation::Unnest { arrays: own, .. } = rows {
                arrays.extend(own);
                continue;
            }
            let (id, ty) = columns[columns.len() - 1];
            let order = vec![SortKey { expr: self.ordinal(&mut rows), direction: Direction::default() }];
            let (collected, array) = self.collect(Query { relation: rows, outputs: vec![Expr::column(ty, id)], order });
            input = product(vec![input, collected]);
            arrays.push(array);
        }
        columns.push((self.new_column(), Type::Int8));
        Ok(product(vec![input, Relation::Unnest { columns, arrays }]))
    }

    /// The product of `input` and generated `rows`, whose arguments may have subqueries.
    pub(in crate::bind) fn beside(&mut self, input: Relation, mut rows: Relation) -> Result<Relation> {
        let input = self.attach(input, rows.exprs_mut())?;
        Ok(if input == Relation::unit() { rows } else { product(vec![input, rows]) })
    }

    /// What counts a function's rows from 1.
    fn ordinal(&mut self, rows: &mut Relation) -> Expr {
        match rows {
            Relation::Series { columns, .. } => columns.push((self.new_column(), Type::Int8)),
            Relation::Unnest { .. } => {}
            _ => return Expr::constant(Type::Int8, 1_i64.into()),
        }
        Expr::column(Type::Int8, rows.columns().last().copied().unwrap_or_default())
    }

    fn generate(&mut self, name: &str, args: Vec<Operand>, at: usize) -> Result<Generated> {
        let (mut arrays, of_vector) = (Vec::new(), args.first().is_some_and(|first| self.is_vector(first)));
        match SET_FUNCTIONS.iter().find(|(known, _)| *known == name) {
            None if name == "generate_series" => return self.series(args, at),
            None if args.is_empty() => return Err(self.no_function(name, &args, at)),
            None => {
                for array in args {
                    let array = self.as_array(array)?;
                    if !matches!(self.type_of(&array), Some(Type::Array(_))) {
                        return Err(self.no_function(name, &[array], at));
                    }
                    arrays.push((None, self.settle(array)?));
                }
            }
            Some((_, columns)) => {
                for &(column, function) in *columns {
                    let copies = args.iter().map(|arg| self.copy_operand(arg)).collect::<Result<_>>()?;
                    let array = self.call(function, copies, at).map_err(|error| match error.code {
                        SqlState::UNDEFINED_FUNCTION | SqlState::AMBIGUOUS_FUNCTION => {
                            self.no_function(name, &args, at)
                        }
                        _ => error,
                    })?;
                    arrays.push((column, self.settle(array)?));
                }
            }
        }
        let mut ids: Vec<_> = arrays.iter().map(|(_, array)| (self.new_column(), array.ty.element())).collect();
        let (names, arrays): (Vec<_>, _) = arrays.into_iter().unzip();
        let mut columns: Vec<_> = names.into_iter().zip(ids.iter().map(|&(id, ty)| Expr::column(ty, id))).collect();
        if name == "regexp_matches" {
            // An array cannot hold arrays, so each match travels as text.
            columns[0].1 = self.cast_expr(columns[0].1.clone(), Type::Text.array());
        }
        if name == "generate_subscripts" && of_vector {
            columns[0].1 = self.shift(Operand::new(columns[0].1.clone(), at), -1).and_then(|it| self.settle(it))?;
        }
        ids.push((self.new_column(), Type::Int8));
        Ok(Generated { rows: Relation::Unnest { columns: ids, arrays }, columns })
    }

    fn series(&mut self, operands: Vec<Operand>, at: usize) -> Result<Generated> {
        let types: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let (ty, step) = series_types(&types).ok_or_else(|| self.no_function("generate_series", &operands, at))?;
        let args = operands.into_iter().zip([ty, ty, step]).map(|(operand, ty)| self.convert(operand, ty));
        let mut args = args.collect::<Result<Vec<_>>>()?;
        if args.len() == 2 {
            args.push(Expr::constant(ty, parse_text(ty, "1", self.environment.zone)?));
        }
        args.extend((ty == Type::TimestampTz).then(|| self.zone()));
        let id = self.new_column();
        Ok(Generated {
            rows: Relation::Series { columns: vec![(id, ty)], args },
            columns: vec![(None, Expr::column(ty, id))],
        })
    }
}

/// The types of the values and of the step.
fn series_types(args: &[Option<Type>]) -> Option<(Type, Type)> {
    if !(2..=3).contains(&args.len()) {
        return None;
    }
    let has_interval = matches!(args[2..], [None | Some(Type::Interval)]);
    match (cast::common_type(args), cast::common_type(&args[..2])) {
        (Some(Type::Int2 | Type::Int4), _) => Some((Type::Int4, Type::Int4)),
        (Some(ty @ (Type::Int8 | Type::Numeric)), _) => Some((ty, ty)),
        (_, Some(Type::Timestamp)) if has_interval => Some((Type::Timestamp, Type::Interval)),
        (_, Some(Type::Date | Type::TimestampTz)) if has_interval => Some((Type::TimestampTz, Type::Interval)),
        _ if args == [None, None, Some(Type::Interval)] => Some((Type::TimestampTz, Type::Interval)),
        _ => None,
    }
}
