//! Expressions: names, literals and operators.

use sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DateTimeField, Expr, Ident, InTarget, UnaryOperator, Value,
};

use super::convert::convert;
use super::{Fault, Kind, Result, Translator, unsupported};
use crate::text::{literal, name, same};

/// Translated SQL, and the kind of its value.
#[derive(Clone)]
pub struct Typed {
    pub sql: String,
    pub kind: Kind,
}

impl Kind {
    pub(super) fn of(self, sql: impl Into<String>) -> Typed {
        Typed { sql: sql.into(), kind: self }
    }
}

impl Typed {
    /// Its text, if it is just a string.
    pub fn constant(&self) -> Option<String> {
        let inside = self.sql.strip_prefix('\'')?.strip_suffix('\'')?;
        (!inside.replace("''", "").contains('\'')).then(|| inside.replace("''", "'"))
    }

    /// In parentheses, unless it is one word.
    pub(super) fn operand(&self) -> String {
        let is_word = self.sql.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '_'));
        if is_word { self.sql.clone() } else { format!("({})", self.sql) }
    }

    /// A number counts days from the start of 1900.
    pub(super) fn into_time(self) -> String {
        match self.kind {
            Kind::Time => self.sql,
            kind if kind.is_number() => format!("(timestamp '1900-01-01' + {} * interval '1 day')", self.operand()),
            _ => format!("CAST({} AS timestamp)", self.sql),
        }
    }
}

impl Translator {
    pub(super) fn expr(&mut self, expr: &Expr) -> Result<Typed> {
        let value = self.deeper(|translator| translator.value(expr))?;
        self.spend(value.sql.len()).map(|()| value)
    }

    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn value(&mut self, expr: &Expr) -> Result<Typed> {
        const WHOLE: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match expr {
            Expr::Identifier(column) => self.column(None, column),
            Expr::CompoundIdentifier(parts) => match &parts[..] {
                [table, column] | [_, table, column] => self.column(Some(table), column),
                _ => unsupported(expr),
            },
            Expr::Value(value) => constant(&value.value),
            Expr::Nested(inner) => self.expr(inner).map(|it| it.kind.of(format!("({})", it.sql))),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                Ok(Kind::Other.of(format!("NOT {}", self.expr(expr)?.sql)))
            }
            Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                self.expr(expr).map(|it| it.kind.of(format!("{op}{}", it.operand())))
            }
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Cast { kind: CastKind::Cast, expr, data_type, format: None } => {
                convert(self.expr(expr)?, data_type, 0)
            }
            Expr::Convert { is_try: false, expr, data_type: Some(data_type), styles, .. } => {
                let style = styles.first().map_or(Ok(0), |style| style.to_string().parse());
                convert(self.expr(expr)?, data_type, style.or_else(|_| unsupported("a style that is no constant"))?)
            }
            Expr::Function(function) => self.function(function),
            Expr::Floor { expr, field } if *field == WHOLE => self.call("floor", &[expr]),
            Expr::Substring { expr, substring_from: Some(from), substring_for: Some(count), .. } => {
                self.call("substring", &[expr, from, count])
            }
            Expr::Subquery(query) => {
                let query = self.query(query, false)?;
                Ok(query.columns.first().map_or(Kind::Other, |it| it.kind).of(format!("({})", query.sql)))
            }
            _ => self.predicate(expr).map(|sql| Kind::Other.of(sql)),
        }
    }

    fn predicate(&mut self, whole: &Expr) -> Result<String> {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        Ok(match whole {
            Expr::IsNull(expr) => format!("{} IS NULL", self.expr(expr)?.sql),
            Expr::IsNotNull(expr) => format!("{} IS NOT NULL", self.expr(expr)?.sql),
            Expr::Exists { subquery, negated } => {
                format!("{}EXISTS ({})", not(negated), self.query(subquery, false)?.sql)
            }
            Expr::Between { expr, negated, low, high } => {
                let all = self.compared([&**expr, low, high])?;
                format!("{} {}BETWEEN {} AND {}", all[0], not(negated), all[1], all[2])
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let all = self.compared([&**expr].into_iter().chain(list))?;
                format!("{} {}IN ({})", all[0], not(negated), all[1..].join(", "))
            }
            Expr::In { expr, target: InTarget::Subquery(query), negated, .. } => {
                let value = self.expr(expr)?;
                let query = self.query(query, value.kind == Kind::Text)?;
                format!("{} {}IN ({})", self.folded(value), not(negated), query.sql)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                let (value, pattern) = (self.expr(expr)?, self.expr(pattern)?);
                if pattern.sql.contains('[') {
                    return unsupported("a LIKE pattern with […]");
                }
                let escape = match escape_char {
                    Some(escape) => format!(" ESCAPE {}", self.expr(escape)?.sql),
                    None if pattern.constant().is_some_and(|it| !it.contains('\\')) => String::new(),
                    None => " ESCAPE ''".into(),
                };
                let like = if self.matches_case { "LIKE" } else { "ILIKE" };
                format!("{} {}{like} {}{escape}", value.sql, not(negated), pattern.sql)
            }
            _ => return unsupported(whole),
        })
    }

    fn column(&self, table: Option<&Ident>, column: &Ident) -> Result<Typed> {
        let ranges =
            self.scopes.iter().rev().flatten().filter(|it| table.is_none_or(|table| same(&it.name, &table.value)));
        let found = ranges.flat_map(|range| &range.columns).find(|it| same(&it.name, &column.value));
        let prefix = table.map_or(String::new(), |table| name(&table.value) + ".");
        let missing = || Fault::at(column, format!("there is no column {prefix}{}", column.value));
        Ok(found.ok_or_else(missing)?.kind.of(format!("{prefix}{}", name(&column.value))))
    }

    fn binary(&mut self, left: &Expr, op: &BinaryOperator, right: &Expr) -> Result<Typed> {
        use BinaryOperator::*;
        if matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq) {
            return Ok(Kind::Other.of(self.compared([left, right])?.join(&format!(" {op} "))));
        }
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        let (kind, a, b) = (left.kind.max(right.kind), &left.sql, &right.sql);
        Ok(kind.of(match (op, kind) {
            (And | Or, _) => format!("{a} {op} {b}"),
            (Plus, Kind::Text) => format!("{a} || {b}"),
            (Plus | Minus, Kind::Time) if right.kind.is_number() => {
                format!("{a} {op} {} * interval '1 day'", right.operand())
            }
            (Plus | Minus | Multiply | Divide | Modulo, _) if kind.is_number() => {
                format!("{} {op} {}", coerced(left, kind), coerced(right, kind))
            }
            (BitwiseAnd | BitwiseOr, _) => format!("({a} {op} {b})"),
            (BitwiseXor, _) => format!("({a} # {b})"),
            _ => return unsupported(format_args!("the operator {op} between {a} and {b}")),
        }))
    }

    /// Values that are compared with each other.
    pub(super) fn compared<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<String>> {
        let values = self.exprs(exprs)?;
        let kind = greatest_kind(&values);
        Ok(values.into_iter().map(|it| if kind == Kind::Text { self.folded(it) } else { coerced(it, kind) }).collect())
    }

    /// In the form in which it is compared.
    pub(super) fn folded(&self, value: Typed) -> String {
        match value.constant() {
            _ if self.matches_case || value.kind != Kind::Text => value.sql,
            Some(_) => value.sql.to_ascii_lowercase(),
            None => format!("lower({})", value.sql),
        }
    }

    fn case(&mut self, operand: Option<&Expr>, arms: &[CaseWhen], otherwise: Option<&Expr>) -> Result<Typed> {
        let results = self.exprs(arms.iter().map(|arm| &arm.result).chain(otherwise))?;
        let mut tests = self.compared(operand.into_iter().chain(arms.iter().map(|arm| &arm.condition)))?.into_iter();
        let mut words = vec!["CASE".to_owned()];
        words.extend(operand.and_then(|_| tests.next()));
        for Typed { sql, .. } in &results {
            words.push(tests.next().map_or(format!("ELSE {sql}"), |test| format!("WHEN {test} THEN {sql}")));
        }
        Ok(greatest_kind(&results).of(words.join(" ") + " END"))
    }
}

pub(super) fn greatest_kind(values: &[Typed]) -> Kind {
    values.iter().map(|value| value.kind).max().unwrap_or(Kind::Null)
}

/// T-SQL converts text that meets a number or a time, where PostgreSQL converts only a literal.
fn coerced(value: Typed, kind: Kind) -> String {
    match value.kind == Kind::Text && value.constant().is_none() && (kind.is_number() || kind == Kind::Time) {
        true => format!("CAST({} AS {})", value.sql, kind.widest_type()),
        false => value.sql,
    }
}

fn constant(value: &Value) -> Result<Typed> {
    let is_amount = |text: &str| text.chars().all(|c| matches!(c, '0'..='9' | '.'));
    Ok(match value {
        Value::Null => Kind::Null.of("NULL"),
        Value::SingleQuotedString(text) | Value::NationalStringLiteral(text) => Kind::Text.of(literal(text)),
        Value::Number(digits, _) if digits.parse::<u64>().is_ok() => Kind::Integer.of(digits),
        Value::Number(digits, _) => Kind::Decimal.of(digits),
        Value::Placeholder(text) if text.strip_prefix('$').is_some_and(is_amount) => {
            Kind::Money.of(format!("CAST({} AS numeric(19,4))", &text[1..]))
        }
        _ => return unsupported(value),
    })
}
