//! The parameters of an HTTP source. Its URL, its headers and its body may all hold secrets.

use tidewatch_types::Result;
use tidewatch_types::time::SECOND;
use url::Url;

use crate::bind::ddl::parameters::{Parameters, invalid, period};
use crate::catalog::Secret;
use crate::catalog::source::{Connector, Poll};

const TIMEOUT: i64 = 30 * SECOND;
const MAX_SIZE: usize = 64 << 20;
/// The client writes these itself.
const RESERVED: [&str; 6] =
    ["accept-encoding", "connection", "content-length", "expect", "transfer-encoding", "upgrade"];

pub fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    Ok(Connector::Http(Poll {
        url: parameters.require("url", url)?,
        every: parameters.require("every", |text| period("every", text))?,
        headers: parameters.take("headers", headers)?.unwrap_or_default(),
        body: parameters.take("body", |text| Ok(Secret::new(text)))?,
        timeout: parameters.period("timeout")?.unwrap_or(TIMEOUT),
        max_size: parameters.size("max_size")?.unwrap_or(MAX_SIZE),
        ca_file: parameters.take("ca_file", |text| Ok(text.into()))?,
    }))
}

fn url(text: &str) -> Result<Secret> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Secret::new(url)),
        _ => {
            Err(invalid("invalid value for parameter \"url\"")
                .with_hint("Write http://host/path or https://host/path."))
        }
    }
}

/// One to a line, as `Name: value`.
fn headers(text: &str) -> Result<Vec<(String, Secret)>> {
    let header = |line: &str| {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
        };
        let is_value = |value: &str| !value.contains(|c: char| c.is_control() && c != '\t');
        let Some((name, value)) = line.split_once(':').filter(|&(name, value)| is_name(name) && is_value(value)) else {
            let hint = "Write each header on a line of its own, as Name: value.";
            return Err(invalid("invalid value for parameter \"headers\"").with_hint(hint));
        };
        match name.to_ascii_lowercase() {
            name if RESERVED.contains(&name.as_str()) => Err(invalid(format!("a source cannot set the header {name}"))),
            name => Ok((name, Secret::new(value.trim()))),
        }
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(header).collect()
}
