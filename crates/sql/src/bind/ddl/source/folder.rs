//! The parameters of a folder source.

use tidewatch_types::Result;
use tidewatch_types::time::SECOND;

use crate::bind::ddl::parameters::{Parameters, length, not_among};
use crate::catalog::source::{Connector, Folder};

const SETTLE: i64 = SECOND;
const MAX_SIZE: usize = 256 << 20;

pub fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    let path =
        |text: &str| if text.is_empty() { Err(not_among("path", text, "a folder's path")) } else { Ok(text.into()) };
    let files = |text: &str| match glob::Pattern::new(text) {
        Ok(_) if !text.is_empty() && !text.contains('/') => Ok(text.into()),
        _ => Err(not_among("files", text, "a pattern for names, such as 'orders-*.csv'")),
    };
    Ok(Connector::Folder(Folder {
        path: parameters.require("path", path)?,
        files: parameters.take("files", files)?,
        settle: parameters.take("settle", |text| length("settle", text))?.unwrap_or(SETTLE),
        max_size: parameters.size("max_size")?.unwrap_or(MAX_SIZE),
    }))
}
