//! Scalar expressions.

mod array;
mod call;
mod compare;
mod conditional;
mod json;
mod naming;
mod operand;
mod row;
mod standard;
mod system;
mod time;

use std::sync::LazyLock;

use sqlparser::ast::{self, BinaryOperator, CastKind, InTarget, TrimWhereField, UnaryOperator};
use tidewatch_types::expr::{Comparison, Op, Origin};
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use super::Binder;
use crate::parse::{SESSION_WORDS, start};
use crate::template::no_parameter;
pub use call::{name_and_value, plain_arguments};
pub use naming::{column_name, namesake};
use operand::Form;
pub use operand::Operand;
pub use system::EXPAND_ARRAY;

/// The protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = 65_535;

/// The number that `FETCH FIRST ROW` and `substring(… FOR n)` imply.
pub static ONE: LazyLock<ast::Expr> =
    LazyLock::new(|| ast::Expr::Value(ast::Value::Number("1".into(), false).with_empty_span()));

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Operand> {
        let expr = without_parentheses(expr);
        self.nested(1, |binder| binder.row_test(expr).unwrap_or_else(|| binder.any_expr(expr)))
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Operand>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn any_expr(&mut self, expr: &ast::Expr) -> Result<Operand> {
        use ast::Expr as Written;
        match expr {
            Written::Identifier(word) if is_default(expr) => {
                Err(self.error(SqlState::SYNTAX_ERROR, "DEFAULT is not allowed in this context", start(word.span)))
            }
            Written::Identifier(word) if word.quote_style.is_none() && SESSION_WORDS.contains(&word.value.as_str()) => {
                self.call(&word.value, Vec::new(), start(word.span))
            }
            Written::Identifier(name) => self.column(&[], name),
            Written::CompoundIdentifier(parts) if !parts.is_empty() => {
                self.column(&parts[..parts.len() - 1], &parts[parts.len() - 1])
            }
            Written::Value(value) => self.value(value),
            Written::TypedString(typed) => self.typed_string(typed),
            Written::Interval(interval) => self.interval(interval),
            Written::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
                self.cast(expr, data_type)
            }
            Written::Array(ast::Array { elem, named: true }) => self.array(elem, None),
            Written::CompoundFieldAccess { root, access_chain } => self.subscripted(root, access_chain),
            Written::Function(function) => self.function(function),
            Written::Prefixed { prefix, value } => self.prefix_operator(prefix, value),
            Written::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.chain(expr, op),
            Written::BinaryOp { left, op: BinaryOperator::Overlaps, right } => self.overlaps(left, right),
            Written::BinaryOp { left, op, right } => self.binary_operator(left, op, right),
            Written::UnaryOp { op: UnaryOperator::Not, expr } => {
                let operand = self.expr(expr)?;
                let at = operand.at;
                Ok(Operand::new(not(self.boolean(operand, "NOT")?), at))
            }
            Written::IsNull(expr) => self.null_test(expr),
            Written::IsNotNull(expr) => self.null_test(expr).map(Operand::negated),
            Written::IsTrue(expr) => self.truth_test(expr, Some(true), "IS TRUE"),
            Written::IsNotTrue(expr) => self.truth_test(expr, Some(true), "IS NOT TRUE").map(Operand::negated),
            Written::IsFalse(expr) => self.truth_test(expr, Some(false), "IS FALSE"),
            Written::IsNotFalse(expr) => self.truth_test(expr, Some(false), "IS NOT FALSE").map(Operand::negated),
            Written::IsUnknown(expr) => self.truth_test(expr, None, "IS UNKNOWN"),
            Written::IsNotUnknown(expr) => self.truth_test(expr, None, "IS NOT UNKNOWN").map(Operand::negated),
            Written::IsNotDistinctFrom(left, right) => self.not_distinct(left, right),
            Written::IsDistinctFrom(left, right) => self.not_distinct(left, right).map(Operand::negated),
            Written::Between { expr, negated, low, high } => self.between(expr, *negated, low, high),
            Written::In { expr, target: InTarget::List(items), negated, global: false } => {
                self.in_list(expr, items).map(|test| if *negated { test.negated() } else { test })
            }
            Written::In { expr, target: InTarget::Subquery(query), negated, global: false } => {
                let test = self.compare_with_query(expr, Comparison::Eq, query, true)?;
                Ok(if *negated { test.negated() } else { test })
            }
            Written::Exists { subquery, negated } => {
                self.exists(subquery).map(|test| if *negated { test.negated() } else { test })
            }
            Written::Subquery(query) => self.scalar_subquery(query),
            Written::AnyOp { left, compare_op, right, is_some: _ } => self.quantified(left, compare_op, right, false),
            Written::AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            Written::Like { negated, any: false, expr, pattern, escape_char } => {
                self.like(if *negated { "!~~" } else { "~~" }, expr, pattern, escape_char.as_deref())
            }
            Written::ILike { negated, any: false, expr, pattern, escape_char } => {
                self.like(if *negated { "!~~*" } else { "~~*" }, expr, pattern, escape_char.as_deref())
            }
            Written::SimilarTo { negated, expr, pattern, escape_char } => {
                self.similar_to(*negated, expr, pattern, escape_char.as_deref())
            }
            Written::Collate { expr, collation } => self.collate(expr, collation),
            Written::Case { case_token, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), start(case_token.0.span))
            }
            Written::Extract { field, syntax: _, expr } => self.extract(field, expr),
            Written::Floor { expr, field: ast::CeilFloorKind::DateTimeField(unit) } => self.floor_to(expr, unit),
            Written::Ceil { .. } => {
                Err(Error::unsupported("CEIL(… TO unit)").with_hint("Use FLOOR(… TO unit), and add an interval."))
            }
            Written::AtTimeZone { timestamp, time_zone } => self.call_written("timezone", [&**time_zone, timestamp]),
            Written::Position { expr, r#in } => self.call_written("position", [&**r#in, expr]),
            Written::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let from = substring_from.as_deref().or(substring_for.as_ref().map(|_| &*ONE));
                self.call_written("substring", [Some(&**expr), from, substring_for.as_deref()].into_iter().flatten())
            }
            Written::Overlay { expr, overlay_what, overlay_from, overlay_for } => self.call_written(
                "overlay",
                [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()),
            ),
            Written::Trim { trim_where, trim_what, expr, trim_characters } => {
                let arguments =
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten());
                self.call_written(trim_function(trim_where), arguments)
            }
            _ => Err(refusal(expr)),
        }
    }

    fn value(&mut self, ast::ValueWithSpan { value, span }: &ast::ValueWithSpan) -> Result<Operand> {
        let at = start(*span);
        let form = match (value, self.source.literal_at(at)) {
            (ast::Value::Null, _) => Form::Null,
            (ast::Value::Boolean(value), _) => Form::Typed(Expr::constant(Type::Bool, (*value).into())),
            (ast::Value::Placeholder(name), _) => {
                match name[1..].parse::<usize>().ok().and_then(|number| self.arguments.get(number.checked_sub(1)?)) {
                    Some(argument) => Form::Typed(argument.clone()),
                    None => Form::Parameter(self.parameter(&name[1..], at)?),
                }
            }
            (_, Some(literal)) => Form::Literal(Origin { literal, negated: false }),
            // The only number that is not written is `ONE`.
            (ast::Value::Number(..), None) => Form::Typed(Expr::constant(Type::Int4, Value::Int(1))),
            _ => return Err(self.source.syntax_error(at)),
        };
        Ok(Operand::of(form, at))
    }

    fn parameter(&mut self, digits: &str, at: usize) -> Result<usize> {
        let number = digits.parse().ok().filter(|number| (1..=MAX_PARAMETERS).contains(number));
        let (Some(number), Some(types)) = (number, &mut self.parameters) else {
            return Err(self.source.place(no_parameter(digits), at));
        };
        types.resize(types.len().max(number), None);
        Ok(number - 1)
    }

    fn typed_string(&mut self, typed: &ast::TypedString) -> Result<Operand> {
        let ast::TypedString { data_type, value, uses_odbc_syntax: _ } = typed;
        if !matches!(value.value, ast::Value::SingleQuotedString(_)) {
            return Err(self.source.syntax_error(start(value.span)));
        }
        let target = match data_type {
            // Only here does `char` with no length mean any length.
            ast::DataType::Char(None) | ast::DataType::Character(None) => (Type::Char, Default::default()),
            _ => self.data_type(data_type)?,
        };
        let literal = self.value(value)?;
        self.explicit_cast(literal, target)
    }

    fn interval(&mut self, interval: &ast::Interval) -> Result<Operand> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            interval;
        let literal = self.expr(value)?;
        let at = literal.at;
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) = &**value else {
            return Err(self.unsupported("INTERVAL with a precision", at));
        };
        match (leading_field, leading_precision, last_field, fractional_seconds_precision) {
            (None, None, None, None) => self.explicit_cast(literal, (Type::Interval, Default::default())),
            (Some(unit), None, None, None) if text.trim().parse::<i64>().is_ok() => {
                let text = format!("{text} {unit}");
                let value = parse_text(Type::Interval, &text, self.environment.zone);
                Ok(Operand::new(
                    Expr::constant(Type::Interval, value.map_err(|error| self.source.place(error, at))?),
                    at,
                ))
            }
            _ => Err(self.unsupported("an interval qualifier other than one unit after a whole number", at)),
        }
    }

    fn cast(&mut self, expr: &ast::Expr, data_type: &ast::DataType) -> Result<Operand> {
        let target = self.data_type(data_type)?;
        let operand = match (without_parentheses(expr), target.0) {
            (ast::Expr::Array(ast::Array { elem, named: true }), Type::Array(element)) => {
                self.array(elem, Some(*element))?
            }
            _ => self.expr(expr)?,
        };
        self.explicit_cast(operand, target)
    }

    /// A run of `AND`s or of `OR`s, walked without recursion as it may be long.
    fn chain(&mut self, expr: &ast::Expr, link: &BinaryOperator) -> Result<Operand> {
        let (op, name) = if *link == BinaryOperator::And { (Op::And, "AND") } else { (Op::Or, "OR") };
        let (mut pending, mut terms, mut at) = (vec![expr], Vec::new(), usize::MAX);
        while let Some(expr) = pending.pop() {
            match without_parentheses(expr) {
                ast::Expr::BinaryOp { left, op, right } if op == link => pending.extend([&**right, left]),
                term => {
                    let term = self.expr(term)?;
                    at = at.min(term.at);
                    terms.push(self.boolean(term, name)?);
                }
            }
        }
        Ok(Operand::new(connect(op, terms), at))
    }

    /// An expression that must be boolean, as the argument of `construct`.
    pub(super) fn condition(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let operand = self.expr(expr)?;
        self.boolean(operand, construct)
    }

    fn boolean(&mut self, operand: Operand, construct: &str) -> Result<Expr> {
        self.argument_of(construct, operand, Type::Bool)
    }

    fn null_test(&mut self, expr: &ast::Expr) -> Result<Operand> {
        let operand = self.expr(expr)?;
        if let (Form::Parameter(index), None) = (&operand.form, self.type_of(&operand)) {
            return Err(super::indeterminate(*index));
        }
        let at = operand.at;
        Ok(Operand::new(is_null(self.settle(operand)?), at))
    }

    fn truth_test(&mut self, expr: &ast::Expr, truth: Option<bool>, construct: &str) -> Result<Operand> {
        let operand = self.expr(expr)?;
        let at = operand.at;
        let args = vec![self.boolean(operand, construct)?, Expr::constant(Type::Bool, Value::from(truth))];
        Ok(Operand::new(Expr::new(Type::Bool, Op::IsNotDistinct, args), at))
    }
}

pub fn without_parentheses(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

pub fn is_default(expr: &ast::Expr) -> bool {
    matches!(without_parentheses(expr),
        ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value == "default")
}

/// The `And` or `Or` of one or more terms, flattened.
pub fn connect(op: Op, terms: Vec<Expr>) -> Expr {
    let mut flat = Vec::with_capacity(terms.len());
    for term in terms {
        if term.op == op { flat.extend(term.args) } else { flat.push(term) }
    }
    match <[Expr; 1]>::try_from(flat) {
        Ok([only]) => only,
        Err(terms) => Expr::new(Type::Bool, op, terms),
    }
}

pub fn is_null(expr: Expr) -> Expr {
    Expr::new(Type::Bool, Op::IsNull, vec![expr])
}

pub fn not(expr: Expr) -> Expr {
    Expr::new(Type::Bool, Op::Not, vec![expr])
}

/// `value` where the condition is true, and otherwise NULL. It is evaluated only there.
pub fn only_if(condition: Expr, value: Expr) -> Expr {
    let otherwise = Expr::constant(value.ty, Value::Null);
    Expr::new(value.ty, Op::Case, vec![condition, value, otherwise])
}

fn trim_function(side: &Option<TrimWhereField>) -> &'static str {
    match side {
        None | Some(TrimWhereField::Both) => "btrim",
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
    }
}

fn refusal(expr: &ast::Expr) -> Error {
    use ast::Expr as Written;
    Error::unsupported(match expr {
        Written::Tuple(fields) if !fields.is_empty() => "a row constructor outside a comparison",
        Written::Array(_) => "an array of more than one dimension",
        Written::IsJson { .. } => "IS JSON",
        Written::IsNormalized { .. } => "IS NORMALIZED",
        Written::Wildcard(_) | Written::QualifiedWildcard(..) => "a whole-row reference",
        _ => return Error::new(SqlState::SYNTAX_ERROR, "syntax error in an expression"),
    })
}
