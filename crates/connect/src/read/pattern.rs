//! Lines whose fields are the named groups of a regular expression.

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use tidewatch_types::{Error, Result, SqlState};

use super::rows::Rows;
use super::{Syntax, malformed};

pub struct Pattern {
    regex: Regex,
    captures: Captures,
    /// Each group that has a column, with that column.
    columns: Vec<(usize, usize)>,
}

impl Pattern {
    pub fn new(pattern: &str, rows: &mut Rows) -> Result<Self> {
        let regex =
            Regex::new(pattern).map_err(|cause| Error::new(SqlState::INVALID_REGULAR_EXPRESSION, cause.to_string()))?;
        let groups = regex.group_info().all_names();
        let columns = groups.filter_map(|(_, group, name)| Some((group, rows.field(name?)?))).collect();
        Ok(Self { captures: regex.create_captures(), regex, columns })
    }
}

impl Syntax for Pattern {
    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()> {
        self.regex.captures(record, &mut self.captures);
        if !self.captures.is_match() {
            return Err(malformed("the line does not match the pattern"));
        }
        let mut matched =
            self.columns.iter().filter_map(|&(group, column)| Some((self.captures.get_group(group)?, column)));
        matched.try_for_each(|(span, column)| rows.set(column, Some(&record[span.range()])))
    }
}
