//! A window's frame.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};
use tidewatch_plan::{Exclusion, Frame, FrameBound, FrameUnits, SortKey};
use tidewatch_types::{Error, Expr, Result, SqlState, Type};

use crate::bind::Binder;
use crate::bind::aggregate::converts;
use crate::bind::expr::Operand;
use crate::bind::scope::Clause;

impl Binder<'_> {
    /// An offset in `RANGE` may retype the key of `order`.
    pub(super) fn window_frame(
        &mut self,
        written: &ast::WindowFrame,
        exclusion: Exclusion,
        order: &mut [SortKey],
    ) -> Result<Frame> {
        check_bounds(&written.start_bound, written.end_bound.as_ref())?;
        let units = match written.units {
            WindowFrameUnits::Rows => FrameUnits::Rows,
            WindowFrameUnits::Range => FrameUnits::Range,
            WindowFrameUnits::Groups if order.is_empty() => {
                return Err(fault("GROUPS mode requires an ORDER BY clause"));
            }
            WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let mut is_zoned = false;
        let mut bound = |bound: &WindowFrameBound| {
            let (make, offset): (fn(Expr) -> FrameBound, _) = match bound {
                WindowFrameBound::CurrentRow => return Ok(FrameBound::CurrentRow),
                WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                    return Ok(FrameBound::Unbounded);
                }
                WindowFrameBound::Preceding(Some(offset)) => (FrameBound::Preceding, offset),
                WindowFrameBound::Following(Some(offset)) => (FrameBound::Following, offset),
            };
            let offset = self.frame_offset(offset, units, order)?;
            is_zoned |= units == FrameUnits::Range && order[0].expr.ty == Type::TimestampTz;
            Ok::<_, Error>(make(offset))
        };
        let start = bound(&written.start_bound)?;
        let end = bound(written.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow))?;
        Ok(Frame { units, start, end, exclusion, zone: is_zoned.then(|| self.zone()) })
    }

    fn frame_offset(&mut self, written: &ast::Expr, units: FrameUnits, order: &mut [SortKey]) -> Result<Expr> {
        let (clause, construct) = match units {
            FrameUnits::Rows => ("window ROWS", "ROWS"),
            FrameUnits::Range => ("window RANGE", "RANGE"),
            FrameUnits::Groups => ("window GROUPS", "GROUPS"),
        };
        let operand = self.in_clause(Clause::Other(clause), |binder| binder.expr(written))?;
        let at = operand.at;
        let offset = match (units, order) {
            (FrameUnits::Range, [key]) => self.range_offset(operand, &mut key.expr)?,
            (FrameUnits::Range, _) => {
                return Err(fault("RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"));
            }
            _ => self.argument_of(construct, operand, Type::Int8)?,
        };
        if self.frame.scope.has_any(&self.frame.sources(&offset)) {
            let message = format!("argument of {construct} must not contain variables");
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, at));
        }
        if offset.is_volatile() {
            return Err(self.unsupported("a volatile function in a frame's offset", at));
        }
        Ok(offset)
    }

    fn range_offset(&mut self, offset: Operand, key: &mut Expr) -> Result<Expr> {
        let refusal = format!("RANGE with offset PRECEDING/FOLLOWING is not supported for column type {}", key.ty);
        let given = self.type_of(&offset);
        let ty = match key.ty {
            Type::Int2 | Type::Int4 | Type::Int8 => given.map_or(key.ty, |_| Type::Int8),
            Type::Float4 | Type::Float8 => Type::Float8,
            Type::Numeric => Type::Numeric,
            Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => Type::Interval,
            _ => return Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, refusal, offset.at)),
        };
        if let Some(given) = given.filter(|_| !converts(given, ty)) {
            return Err(self
                .error(SqlState::FEATURE_NOT_SUPPORTED, format!("{refusal} and offset type {given}"), offset.at)
                .with_hint("Cast the offset value to an appropriate type."));
        }
        if key.ty == Type::Date {
            *key = self.cast_expr(key.clone(), Type::Timestamp);
        }
        self.convert(offset, ty)
    }
}

/// Whether a frame is an error without `ORDER BY`.
pub(super) fn needs_order(frame: &ast::WindowFrame) -> bool {
    use WindowFrameBound::{Following, Preceding};
    let mut bounds = frame.end_bound.iter().chain([&frame.start_bound]);
    match frame.units {
        WindowFrameUnits::Rows => false,
        WindowFrameUnits::Range => bounds.any(|bound| matches!(bound, Preceding(Some(_)) | Following(Some(_)))),
        WindowFrameUnits::Groups => true,
    }
}

fn check_bounds(start: &WindowFrameBound, end: Option<&WindowFrameBound>) -> Result<()> {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    Err(fault(match (start, end) {
        (Following(None), _) => "frame start cannot be UNBOUNDED FOLLOWING",
        (_, Some(Preceding(None))) => "frame end cannot be UNBOUNDED PRECEDING",
        (Following(_), None) => "frame starting from following row cannot end with current row",
        (CurrentRow, Some(Preceding(_))) => "frame starting from current row cannot have preceding rows",
        (Following(_), Some(Preceding(_) | CurrentRow)) => {
            "frame starting from following row cannot have preceding rows"
        }
        _ => return Ok(()),
    }))
}

pub(super) fn fault(message: impl Into<String>) -> Error {
    Error::new(SqlState::WINDOWING_ERROR, message)
}
