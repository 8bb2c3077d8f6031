//! Calls of window functions.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Expr, Type};

use crate::Aggregate;

/// In a plan, each of its expressions is a plain column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WindowCall {
    pub function: WindowFunction,
    /// An aggregate has its own instead.
    pub arguments: Vec<Expr>,
    pub frame: Frame,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    /// These two always have three arguments: the value, the offset and the default.
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
    /// The first time in a row's session. The window is ordered by that time alone, which is never NULL, and a row that
    /// is the one argument or more after the last starts a new session. No plan has these two: they are rewritten first.
    SessionStart,
    /// The last time in a row's session, plus the argument.
    SessionEnd,
    /// It is not `distinct`, and has no `order` of its own.
    Aggregate(Aggregate),
}

/// The rows around a row from which its value is computed. Its expressions are the same in all of a partition's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: Exclusion,
    /// The name of the time zone in which an offset is added to a `timestamptz`.
    pub zone: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameUnits {
    Rows,
    /// With an offset, the window is ordered by one key: a number, a timestamp, a time or an interval.
    Range,
    Groups,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameBound {
    Unbounded,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Exclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

static NAMES: &[(&str, WindowFunction)] = &[
    ("row_number", WindowFunction::RowNumber),
    ("rank", WindowFunction::Rank),
    ("dense_rank", WindowFunction::DenseRank),
    ("percent_rank", WindowFunction::PercentRank),
    ("cume_dist", WindowFunction::CumeDist),
    ("ntile", WindowFunction::Ntile),
    ("lag", WindowFunction::Lag),
    ("lead", WindowFunction::Lead),
    ("first_value", WindowFunction::FirstValue),
    ("last_value", WindowFunction::LastValue),
    ("nth_value", WindowFunction::NthValue),
];

impl WindowFunction {
    /// The function of this name, unless it is an aggregate.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, function)| function.clone())
    }
}

/// The rows up to the current one's last peer.
impl Default for Frame {
    fn default() -> Self {
        let (start, end) = (FrameBound::Unbounded, FrameBound::CurrentRow);
        Self { units: FrameUnits::Range, start, end, exclusion: Exclusion::NoOthers, zone: None }
    }
}

impl Frame {
    fn looks_only_back(&self) -> bool {
        let ends_in_time = matches!(self.end, FrameBound::Preceding(_) | FrameBound::CurrentRow);
        ends_in_time && !matches!(self.start, FrameBound::Following(_)) && self.exclusion == Exclusion::NoOthers
    }
}

/// One list of a call's expressions, for shared and for mutable borrows.
macro_rules! exprs {
    ($call:expr, $exprs:ident) => {{
        let WindowCall { function, arguments, frame: Frame { start, end, zone, .. }, .. } = $call;
        let offsets = [start, end].into_iter().filter_map(|bound| match bound {
            FrameBound::Preceding(offset) | FrameBound::Following(offset) => Some(offset),
            FrameBound::Unbounded | FrameBound::CurrentRow => None,
        });
        let aggregated =
            if let WindowFunction::Aggregate(aggregate) = function { Some(aggregate.$exprs()) } else { None };
        aggregated.into_iter().flatten().chain(arguments).chain(offsets).chain(zone).collect()
    }};
}

impl WindowCall {
    /// A call with no arguments and the default frame.
    pub fn plain(function: WindowFunction, ty: Type) -> Self {
        Self { function, arguments: Vec::new(), frame: Frame::default(), ty }
    }

    pub fn name(&self) -> &str {
        match &self.function {
            WindowFunction::Aggregate(aggregate) => aggregate.function.name(),
            function => NAMES.iter().find(|(_, known)| known == function).map_or("", |(name, _)| name),
        }
    }

    /// Whether it counts up from 1 along the order, and looks at no later row.
    pub fn is_ranking(&self) -> bool {
        matches!(self.function, WindowFunction::RowNumber | WindowFunction::Rank | WindowFunction::DenseRank)
    }

    /// Whether a stream can compute it as its rows go by, from a bounded stretch of them or a running state. It is asked
    /// of a query's call, whose expressions have not yet been made columns.
    pub fn looks_only_back(&self) -> bool {
        use WindowFunction as F;
        let is_fixed = |expr: &Expr| !expr.any(&mut |part| part.as_column().is_some());
        match self.function {
            F::RowNumber | F::Rank | F::DenseRank => true,
            F::PercentRank | F::CumeDist | F::Ntile | F::Lead | F::SessionStart | F::SessionEnd => false,
            F::Lag => is_fixed(&self.arguments[1]),
            F::NthValue => is_fixed(&self.arguments[1]) && self.frame.looks_only_back(),
            F::FirstValue | F::LastValue | F::Aggregate(_) => self.frame.looks_only_back(),
        }
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(self, exprs)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(self, exprs_mut)
    }
}
