//! `tidewatch compile`: a Notification Services application, printed as Tidewatch SQL.

use std::io::Write;
use std::path::PathBuf;

use tidewatch_notify::Stylesheet;

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Options {
    /// The application definition
    #[arg(value_name = "ADF.xml")]
    definition: PathBuf,
    /// The instance's configuration, which gives parameters and delivery channels
    #[arg(long, value_name = "FILE")]
    instance: Option<PathBuf>,
    /// Compare text as it stands, as under a case-sensitive collation. Rules can then use indexes on text
    #[arg(long)]
    match_case: bool,
}

pub fn run(options: Options) -> Outcome {
    let settings = tidewatch_compile::Options {
        instance: options.instance.as_deref(),
        matches_case: options.match_case,
        check_stylesheet: |text| Stylesheet::new(text).map(drop),
    };
    let sql = tidewatch_compile::compile(&options.definition, &settings).map_err(Failure::new)?;
    Ok(std::io::stdout().write_all(sql.as_bytes())?)
}
