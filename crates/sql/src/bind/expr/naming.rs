//! The name that PostgreSQL gives an output column that has no alias.

use sqlparser::ast::{self, DataType};
use tidewatch_types::Type;

use super::{trim_function, without_parentheses};

/// `ty` is the expression's type.
pub fn column_name(expr: &ast::Expr, ty: Type) -> String {
    own_name(expr).map(str::to_owned).unwrap_or_else(|| match without_parentheses(expr) {
        ast::Expr::CompoundFieldAccess { root, .. } => {
            column_name(root, if ty == Type::Jsonb { ty } else { ty.array() })
        }
        ast::Expr::Collate { expr, .. } => column_name(expr, ty),
        ast::Expr::Cast { data_type: DataType::Array(_), .. } if matches!(ty, Type::Array(_)) => {
            ty.catalog_name().split_off(1)
        }
        ast::Expr::Cast { .. } | ast::Expr::TypedString(_) | ast::Expr::Interval(_) => ty.catalog_name(),
        ast::Expr::Case { .. } => "case".into(),
        _ => "?column?".into(),
    })
}

/// The part of an expression that may give it a name. That shows through casts and the `ELSE` of a `CASE`.
pub fn namesake(expr: &ast::Expr) -> &ast::Expr {
    match without_parentheses(expr) {
        ast::Expr::Cast { expr, .. } | ast::Expr::Case { else_result: Some(expr), .. } => namesake(expr),
        expr => expr,
    }
}

/// A name that comes from a column or a function.
fn own_name(expr: &ast::Expr) -> Option<&str> {
    Some(match namesake(expr) {
        ast::Expr::Identifier(name) => &name.value,
        ast::Expr::CompoundIdentifier(parts) => &parts.last()?.value,
        ast::Expr::Function(function) => &function.name.0.last()?.as_ident()?.value,
        ast::Expr::Exists { negated: false, .. } => "exists",
        ast::Expr::Array(_) => "array",
        ast::Expr::CompoundFieldAccess { root, access_chain } => {
            let mut fields = access_chain.iter().filter_map(|access| match access {
                ast::AccessExpr::Dot(field) => Some(field),
                ast::AccessExpr::Subscript(_) => None,
            });
            own_name(fields.next_back().unwrap_or(root))?
        }
        ast::Expr::AtTimeZone { .. } => "timezone",
        ast::Expr::Floor { .. } => "floor",
        ast::Expr::Extract { .. } => "extract",
        ast::Expr::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => "overlaps",
        ast::Expr::Collate { expr, .. } => own_name(expr)?,
        ast::Expr::Overlay { .. } => "overlay",
        ast::Expr::Position { .. } => "position",
        ast::Expr::Substring { .. } => "substring",
        ast::Expr::Trim { trim_where, .. } => trim_function(trim_where),
        _ => return None,
    })
}
