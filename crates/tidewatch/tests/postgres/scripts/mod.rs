//! Files of statements, one to a line, whose outcomes must be PostgreSQL's: rows, column names and types, and command
//! tags, or else the SQLSTATE and position. The lines after a `COPY … FROM STDIN`, up to `\.`, are its data.

use std::fmt::Write;

use crate::client::{Call, Cell, Client, Failure, Format, Outcome, Reply, sorted};
use crate::cluster::Cluster;
use crate::support::Server;

#[test]
fn bad_statements_fail_alike() {
    compare(|pair| {
        pair.script(include_str!("tables.sql"));
        for (sql, data) in statements(include_str!("errors.sql")) {
            assert!(pair.agree(sql, |client| client.run(sql, data.as_bytes())).is_err(), "PostgreSQL accepts {sql}");
        }
        for (sql, _) in statements(include_str!("misplaced.sql")) {
            let outcome =
                pair.agree(sql, |client| client.run(sql, &[]).map_err(|error| Failure { position: None, ..error }));
            assert!(outcome.is_err(), "PostgreSQL accepts {sql}");
        }
        pair.script("SELECT * FROM orders\nSELECT * FROM quotes");
    });
}

#[test]
fn writes_have_the_same_effects() {
    compare(|pair| [include_str!("tables.sql"), include_str!("writes.sql")].into_iter().for_each(|s| pair.script(s)));
}

#[test]
fn queries_give_the_same_values() {
    compare(|pair| [include_str!("tables.sql"), include_str!("queries.sql")].into_iter().for_each(|s| pair.script(s)));
}

#[test]
fn every_form_of_query_gives_the_same_rows() {
    compare(|pair| [include_str!("tables.sql"), include_str!("forms.sql")].into_iter().for_each(|s| pair.script(s)));
}

#[test]
fn functions_are_written_alike() {
    compare(|pair| pair.script(include_str!("functions.sql")));
}

#[test]
fn binary_copy_goes_both_ways() {
    compare(|pair| {
        pair.script(include_str!("tables.sql"));
        let (export, import) = ("COPY samples TO STDOUT (FORMAT binary)", "COPY samples FROM STDIN (FORMAT binary)");
        let exported = pair.agree(export, |client| client.run(export, &[])).unwrap();
        let Cell(data) = &exported[0].rows[0][0];
        pair.agree(import, |client| client.run(import, data.as_ref().unwrap())).unwrap();
        pair.script("SELECT * FROM samples");
    });
}

pub struct Pair {
    ours: Client,
    postgres: Client,
    differences: String,
    /// Whether two errors must point at the same place.
    pub checks_positions: bool,
}

/// Reports all differences at the end, not just the first.
pub fn compare(test: impl FnOnce(&mut Pair)) {
    let (cluster, server) = (Cluster::start(), Server::in_memory());
    let mut pair = Pair {
        ours: Client::of(&server),
        postgres: cluster.connect(),
        differences: String::new(),
        checks_positions: true,
    };
    test(&mut pair);
    assert!(pair.differences.is_empty(), "\n{}", pair.differences);
}

impl Pair {
    pub fn script(&mut self, script: &str) {
        for (sql, data) in statements(script) {
            let earlier = self.differences.len();
            let outcome = self.agree(sql, |client| client.run(sql, data.as_bytes()));
            if sql.starts_with("SELECT") && outcome.is_ok() && self.differences.len() == earlier {
                self.binary_forms(sql);
            }
        }
    }

    /// Reads a query's result in binary, and sends each row back as binary parameters.
    fn binary_forms(&mut self, sql: &str) {
        let outcome =
            self.agree(sql, |client| client.call(Call { sql, result_format: Format::Binary, ..<_>::default() }));
        let Reply { columns, rows, .. } = &outcome.expect("it succeeded in text form")[0];
        let parameter_types = &columns.iter().map(|(_, oid)| *oid).collect::<Vec<_>>();
        let list: Vec<_> = (1..=columns.len()).map(|number| format!("${number}")).collect();
        let echo = &format!("SELECT {}", list.join(", "));
        for parameters in rows {
            let call =
                || Call { sql: echo, parameters, parameter_types, parameter_format: Format::Binary, ..<_>::default() };
            self.agree(sql, |client| client.call(call())).expect("PostgreSQL reads what it wrote");
        }
    }

    /// Does the same on both, and gives PostgreSQL's outcome.
    pub fn agree(&mut self, sql: &str, act: impl Fn(&mut Client) -> Outcome) -> Outcome {
        let arrange = |reply: Reply| match sql.contains("ORDER BY") {
            true => reply,
            false => Reply { rows: sorted(reply.rows), ..reply },
        };
        let [mut ours, theirs] = [&mut self.ours, &mut self.postgres]
            .map(|client| act(client).map(|replies| replies.into_iter().map(arrange).collect::<Vec<_>>()));
        // We may point at a name where PostgreSQL points at nothing.
        if let (Err(ours), Err(theirs)) = (&mut ours, &theirs) {
            ours.position.take_if(|_| theirs.position.is_none());
            if !self.checks_positions {
                ours.position.clone_from(&theirs.position);
            }
        }
        if ours != theirs {
            writeln!(self.differences, "{sql}\n  ours:       {ours:?}\n  PostgreSQL: {theirs:?}").unwrap();
        }
        theirs
    }
}

/// Each statement, with its data if it is a `COPY`.
fn statements(script: &str) -> impl Iterator<Item = (&str, String)> {
    let mut lines = script.lines();
    std::iter::from_fn(move || {
        let sql = lines.find(|line| !line.is_empty() && !line.starts_with("--"))?;
        let data = lines.by_ref().take(if sql.contains("FROM STDIN") { usize::MAX } else { 0 });
        Some((sql, data.take_while(|line| *line != "\\.").flat_map(|line| [line, "\n"]).collect()))
    })
}
