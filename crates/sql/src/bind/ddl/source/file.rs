//! The parameters of a file source.

use tidewatch_types::Result;

use crate::bind::ddl::parameters::{Parameters, invalid, not_among};
use crate::catalog::source::Connector;

pub fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    let path = parameters.require("path", path)?;
    let from_end = parameters.starts_at_end()?;
    Ok(Connector::File { path, from_end })
}

fn path(text: &str) -> Result<String> {
    match glob::Pattern::new(text) {
        Ok(_) if text.is_empty() || text.ends_with('/') => {
            Err(not_among("path", text, "a pattern such as 'logs/*.log'"))
        }
        Ok(_) => Ok(text.into()),
        Err(cause) => Err(invalid(format!("invalid path \"{text}\": {}", cause.msg))),
    }
}
