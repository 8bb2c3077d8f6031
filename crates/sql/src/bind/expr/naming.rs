//! The name that PostgreSQL gives an output column that has no alias.

use sqlparser::ast::{self, DataType};
use tidewatch_types::Type;

use super::{trim_function, without_parentheses};

/// `ty` is the expression's type.
pub fn column_name(expr: &ast::Expr, ty: Type) -> String {
    own_name(expr).map(str::to_owned).unwrap_or_else(|| match without_parentheses(expr) {
        ast::Expr::Cast { data_type: DataType::Array(_), .. } if matches!(ty, Type::Array(_)) => {
            ty.catalog_name().split_off(1)
        }
        ast::Expr::Cast { .. } | ast::Expr::TypedString(_) | ast::Expr::Interval(_) => ty.catalog_name(),
        ast::Expr::Case { .. } => "case".into(),
        _ => "?column?".into(),
    })
}

/// A name that comes from a column or a function. It shows through casts and the `ELSE` of a `CASE`.
fn own_name(expr: &ast::Expr) -> Option<&str> {
    Some(match without_parentheses(expr) {
        ast::Expr::Identifier(name) => &name.value,
        ast::Expr::CompoundIdentifier(parts) => &parts.last()?.value,
        ast::Expr::Function(function) => &function.name.0.last()?.as_ident()?.value,
        ast::Expr::Cast { expr, .. } => own_name(expr)?,
        ast::Expr::Case { else_result, .. } => own_name(else_result.as_ref()?)?,
        ast::Expr::Array(_) => "array",
        ast::Expr::AtTimeZone { .. } => "timezone",
        ast::Expr::Extract { .. } => "extract",
        ast::Expr::Overlay { .. } => "overlay",
        ast::Expr::Position { .. } => "position",
        ast::Expr::Substring { .. } => "substring",
        ast::Expr::Trim { trim_where, .. } => trim_function(trim_where),
        _ => return None,
    })
}
