//! A changed row that many bindings have goes from its match to the sink once, for an *audience* of them. In place of a
//! binding's id it then has that audience's number, which is negative.

use tidewatch_types::row::Cells;

use super::BindingId;

/// Those of one step.
#[derive(Default)]
pub(crate) struct Audiences {
    members: Vec<BindingId>,
    /// Where each audience starts among them.
    starts: Vec<usize>,
}

impl Audiences {
    /// Gives the number of a new one.
    #[inline]
    pub fn add(&mut self, ids: Cells<'_>) -> i64 {
        self.starts.push(self.members.len());
        self.members.extend(ids.filter_map(|id| id.as_int()).map(|id| BindingId(id as u32)));
        -(self.starts.len() as i64)
    }

    /// The bindings that a row with this first column is for.
    #[inline]
    pub fn bindings(&self, first: i64) -> impl ExactSizeIterator<Item = BindingId> {
        let places = usize::try_from(!first)
            .map(|at| self.starts[at]..self.starts.get(at + 1).copied().unwrap_or(self.members.len()));
        let is_audience = places.is_ok();
        places.unwrap_or(0..1).map(move |at| if is_audience { self.members[at] } else { BindingId(first as u32) })
    }
}
