//! Filters and projection. A change to the input is the same change to the output, or none.

use std::borrow::Cow;

use tidewatch_plan::Map;
use tidewatch_types::expr::Context;
use tidewatch_types::{Expr, Result};

use crate::changes::Changes;

pub(crate) fn apply(map: &Map, input: &Changes, context: &Context) -> Result<Changes> {
    let passed =
        (!map.filters.is_empty()).then(|| Expr::select_all(&map.filters, &input.batch, context)).transpose()?;
    let (batch, stamps) = match passed.filter(|passed| passed.len() < input.rows()) {
        None => (Cow::Borrowed(&input.batch), input.stamps.clone()),
        Some(passed) if passed.is_empty() => return Ok(Changes::default()),
        Some(passed) => {
            // Columns that only the filters read are not worth copying.
            let mut read = vec![false; input.batch.columns.len()];
            map.outputs.iter().for_each(|output| output.for_each_column(&mut |column| read[column] = true));
            let stamps = passed.iter().map(|&row| input.stamps[row as usize]).collect();
            (Cow::Owned(input.batch.take_only(passed, |column| read[column])), stamps)
        }
    };
    Ok(Changes { batch: Expr::evaluate_all(&map.outputs, &batch, context)?, stamps })
}
