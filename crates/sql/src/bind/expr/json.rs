//! The functions that make JSON of rows. There is no type for a row, so one is bound as the object that it makes.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName};

use tidewatch_types::{Expr, Result, Type};

use super::{Operand, only_if, plain_arguments, without_parentheses};
use crate::bind::Binder;
use crate::bind::names::Name;
use crate::bind::scope::Range;

/// The functions among whose arguments a row, or an array of rows, may be.
pub const TAKES_ROWS: [&str; 8] = [
    "array_to_json",
    "json_build_array",
    "json_build_object",
    "jsonb_build_array",
    "jsonb_build_object",
    "row_to_json",
    "to_json",
    "to_jsonb",
];

/// A row as it is written.
enum Row<'e> {
    /// `t` or `t.*`.
    Whole(Name<'e>),
    /// `ROW(a, b)` or `(a, b)`.
    Constructed(Vec<Argument<'e>>),
}

pub struct BoundRow {
    pub fields: Vec<(String, Operand)>,
    /// True unless an outer join made the row up, if one may have.
    pub present: Option<Expr>,
}

#[derive(Clone, Copy)]
enum Argument<'e> {
    Expr(&'e ast::Expr),
    /// `t.*`.
    Columns(&'e ObjectName),
}

impl<'e> Argument<'e> {
    fn of(arg: &'e FunctionArg) -> Result<Self> {
        match arg {
            FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => Ok(Self::Columns(name)),
            _ => plain_arguments(std::slice::from_ref(arg)).map(|only| Self::from(only[0])),
        }
    }
}

impl<'e> From<&'e ast::Expr> for Argument<'e> {
    fn from(expr: &'e ast::Expr) -> Self {
        match without_parentheses(expr) {
            ast::Expr::QualifiedWildcard(name, _) => Self::Columns(name),
            other => Self::Expr(other),
        }
    }
}

impl Binder<'_> {
    /// A call of one of [`TAKES_ROWS`].
    pub(super) fn json_function(&mut self, name: &str, args: &[FunctionArg], at: usize) -> Result<Operand> {
        if let ("row_to_json", [first, rest @ ..]) = (name, args)
            && rest.len() < 2
            && let Some(row) = self.as_row(Argument::of(first)?)?
        {
            let on_lines = self.exprs(plain_arguments(rest)?)?.pop();
            return self.row_object(row, on_lines, at);
        }
        let args = args.iter().map(|arg| self.json_argument(arg, at).map(|(arg, _)| arg)).collect::<Result<_>>()?;
        self.apply(name, args, at)
    }

    /// Binds a row as `json`, and anything else as usual. Says too whether it is a row or an array.
    pub(in crate::bind) fn json_argument(&mut self, arg: &FunctionArg, at: usize) -> Result<(Operand, bool)> {
        self.json_member(Argument::of(arg)?, at)
    }

    fn json_member(&mut self, arg: Argument<'_>, at: usize) -> Result<(Operand, bool)> {
        let operand = match (self.as_row(arg)?, arg) {
            (Some(row), _) => return Ok((self.nested(1, |binder| binder.row_object(row, None, at))?, true)),
            (None, Argument::Expr(expr)) => self.expr(self.collecting_objects(expr)?.as_ref().unwrap_or(expr))?,
            (None, Argument::Columns(_)) => unreachable!("it is a row"),
        };
        let is_array = matches!(self.type_of(&operand), Some(Type::Array(_)));
        Ok((operand, is_array))
    }

    fn as_row<'e>(&self, arg: Argument<'e>) -> Result<Option<Row<'e>>> {
        Ok(match arg {
            Argument::Columns(name) => Some(Row::Whole(self.name(name)?)),
            Argument::Expr(ast::Expr::Identifier(word))
                if self.whole_range(&word.value).is_some_and(|range| !range.is_scalar) =>
            {
                Some(Row::Whole(self.name_from([word].into_iter())?))
            }
            Argument::Expr(ast::Expr::Tuple(items)) => Some(Row::Constructed(items.iter().map(Into::into).collect())),
            Argument::Expr(expr) => match self.call_of("row", expr)? {
                Some((call, items)) if call.over.is_none() && call.filter.is_none() => {
                    Some(Row::Constructed(items.iter().map(Argument::of).collect::<Result<_>>()?))
                }
                _ => None,
            },
        })
    }

    /// `array_agg(row)` as `array_agg(row_to_json(row))`, which makes the same JSON.
    fn collecting_objects(&self, expr: &ast::Expr) -> Result<Option<ast::Expr>> {
        let Some((call, [only])) = self.call_of("array_agg", expr)? else { return Ok(None) };
        if self.as_row(Argument::of(only)?)?.is_none() {
            return Ok(None);
        }
        let list =
            ast::FunctionArgumentList { duplicate_treatment: None, args: vec![only.clone()], clauses: Vec::new() };
        let object = ast::Function {
            name: Ident::new("row_to_json").into(),
            args: FunctionArguments::List(list),
            within_group: Vec::new(),
            filter: None,
            over: None,
            ..call.clone()
        };
        let mut call = call.clone();
        if let FunctionArguments::List(list) = &mut call.args {
            list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Function(object)))];
        }
        Ok(Some(ast::Expr::Function(call)))
    }

    /// The call and its arguments, if `expr` calls this function.
    pub(in crate::bind) fn call_of<'e>(
        &self,
        name: &str,
        expr: &'e ast::Expr,
    ) -> Result<Option<(&'e ast::Function, &'e [FunctionArg])>> {
        let ast::Expr::Function(call) = expr else { return Ok(None) };
        let FunctionArguments::List(list) = &call.args else { return Ok(None) };
        Ok((self.name(&call.name)?.built_in() == Some(name)).then_some((call, &list.args)))
    }

    fn row_object(&mut self, row: Row<'_>, on_lines: Option<Operand>, at: usize) -> Result<Operand> {
        let BoundRow { fields, present } = self.bind_row(row, at)?;
        let constant = |ty, value| Operand::new(Expr::constant(ty, value), at);
        let on_lines = on_lines.unwrap_or_else(|| constant(Type::Bool, false.into()));
        let fields = fields.into_iter().flat_map(|(name, value)| [constant(Type::Text, name.into()), value]);
        let object = self.apply("json row", [on_lines].into_iter().chain(fields).collect(), at)?;

        // A row that an outer join made up is NULL, not an object of nulls.
        let Some(present) = present else { return Ok(object) };
        Ok(Operand::new(only_if(present, self.settle(object)?), at))
    }

    /// Binds an argument if it is a row.
    pub(in crate::bind) fn row_argument(&mut self, arg: &FunctionArg, at: usize) -> Result<Option<BoundRow>> {
        self.as_row(Argument::of(arg)?)?.map(|row| self.bind_row(row, at)).transpose()
    }

    fn bind_row(&mut self, row: Row<'_>, at: usize) -> Result<BoundRow> {
        let (fields, present) = match row {
            Row::Whole(name) => (self.whole_row(name)?, self.range(name)?.present),
            Row::Constructed(items) => (self.constructed_row(items, at)?, None),
        };
        let present = present.map(|column| Expr::column(Type::Bool, column));
        present.iter().for_each(|present| self.mention(present, at));
        Ok(BoundRow { fields, present })
    }

    fn whole_row(&mut self, name: Name<'_>) -> Result<Vec<(String, Operand)>> {
        let Range { columns, .. } = self.range(name)?.clone();
        columns.iter().for_each(|column| self.mention(&column.expr, name.at));
        Ok(columns.iter().map(|column| (column.field.name.clone(), column.operand(name.at))).collect())
    }

    /// Within a constructor, `t.*` stands for the columns of `t`.
    fn constructed_row(&mut self, items: Vec<Argument<'_>>, at: usize) -> Result<Vec<(String, Operand)>> {
        let mut values = Vec::new();
        for item in items {
            match item {
                Argument::Columns(name) => {
                    values.extend(self.whole_row(self.name(name)?)?.into_iter().map(|field| field.1))
                }
                Argument::Expr(_) => values.push(self.json_member(item, at)?.0),
            }
        }
        Ok((1..).map(|number| format!("f{number}")).zip(values).collect())
    }
}
