//! Filters and projection. A change to the input is the same change to the output, or none.

use std::borrow::Cow;

use tidewatch_plan::Map;
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Result};

use crate::changes::Changes;

pub(crate) fn apply(map: &Map, input: &Changes, context: &Context) -> Result<Changes> {
    let mut passed = Cow::Borrowed(input);
    for filter in &map.filters {
        let rows = filter.select(&passed.batch, context)?;
        if rows.is_empty() {
            return Ok(Changes::default());
        }
        if rows.len() < passed.rows() {
            passed = Cow::Owned(passed.take(rows));
        }
    }
    let columns = map.outputs.iter().map(|output| output.evaluate(&passed.batch, context)).collect::<Result<_>>()?;
    let batch = Batch { columns, rows: passed.rows() };
    let stamps = match passed {
        Cow::Borrowed(input) => input.stamps.clone(),
        Cow::Owned(passed) => passed.stamps,
    };
    Ok(Changes { batch, stamps })
}
