//! Reads the files of Nexmark's queries. The test against PostgreSQL uses this file too.

use super::events::{INPUTS, Input};

const OURS: &str = include_str!("tidewatch.sql");
const STREAM_OPTIONS: &str = "WITH (rowtime = 'at', lateness = '4 seconds', retention = '30 seconds')";

/// The part of a file that follows a line such as `-- q2: selection`.
#[derive(Clone, Copy)]
pub struct Query {
    pub number: usize,
    pub title: &'static str,
    pub sql: &'static str,
}

/// What a file has before its first query, and its queries.
pub fn read(file: &'static str) -> (&'static str, Vec<Query>) {
    let mut sections = file.split("\n-- q");
    let query = |section: &'static str| {
        let (number, rest) = section.split_once(": ")?;
        let (title, sql) = rest.split_once('\n')?;
        Some(Query { number: number.parse().ok()?, title, sql })
    };
    let definitions = sections.next().unwrap_or_default();
    (definitions, sections.map(|section| query(section).expect("a query has a number and a title")).collect())
}

/// Tidewatch's queries, in order.
pub fn ours() -> Vec<Query> {
    read(OURS).1
}

impl Query {
    pub fn reads(&self, input: &Input) -> bool {
        self.sql.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == input.name)
    }

    /// Whether its streams take their time from the clock, and not from their rows.
    pub fn goes_by_clock(&self) -> bool {
        !self.stream_options().contains("rowtime")
    }

    /// Makes its streams, and then its `result`.
    pub fn setup(&self) -> String {
        let create =
            |input: &Input| format!("CREATE STREAM {} ({}) {};\n", input.name, input.columns, self.stream_options());
        self.inputs().map(create).chain([self.sql.to_owned()]).collect()
    }

    /// Says that no row before `time` is still to come, and waits for all that follows from that.
    pub fn conclusion(&self, time: &str) -> Vec<String> {
        let advances = match self.goes_by_clock() {
            true => vec![format!("ADVANCE CLOCK TO '{time}Z'")],
            false => self.inputs().map(|input| format!("ADVANCE STREAM {} TO '{time}'", input.name)).collect(),
        };
        [advances, vec!["FLUSH".into()]].concat()
    }

    fn inputs(&self) -> impl Iterator<Item = &Input> {
        INPUTS.iter().filter(|input| self.reads(input))
    }

    fn stream_options(&self) -> &str {
        self.sql.lines().find_map(|line| line.strip_prefix("-- streams ")).unwrap_or(STREAM_OPTIONS)
    }
}
