//! The queries, and PostgreSQL's answers to them.

use fastrand::Rng;

use super::history::{History, STREAMS};
use crate::client::{Cell, Client, Row};
use crate::support::setting;

const BINDINGS: usize = 6;

/// What both servers have. PostgreSQL takes it without `STREAM`.
pub const SCHEMA: &str = "CREATE TABLE traders (id int PRIMARY KEY, desk text);
    INSERT INTO traders VALUES (1, 'rates'), (2, 'rates'), (3, 'fx'), (5, NULL);
    CREATE VIEW desks AS SELECT desk, count(*) AS heads FROM traders GROUP BY desk;
    CREATE VIEW slow AS SELECT STREAM * FROM clicks WHERE ms > 3;
    CREATE VIEW halves AS SELECT STREAM date_bin('30 min', at, 'epoch') AS start, who, count(*) AS n
        FROM clicks GROUP BY 1, 2";

pub struct Case {
    pub sql: String,
    pub parameters: Vec<Cell>,
    /// With its parameter written in.
    pub literal: String,
    pub width: usize,
    /// Each row with the tick at which it is due, if the case says.
    pub answer: Vec<(Option<usize>, Row)>,
    /// The rows that are not final when the watermarks are at the history's middle, if the case says.
    pub since_middle: Option<Vec<Row>>,
    /// PostgreSQL's query, whose first column is the tick.
    oracle: Option<String>,
}

impl Case {
    pub fn all(random: &mut Rng, history: &History, postgres: &mut Client) -> Vec<Self> {
        let composed = (0..setting("TIDEWATCH_COMPOSITIONS", 20)).map(|_| {
            let [ours, theirs] = compose(random, 3);
            format!("SELECT STREAM id, at, who, ms FROM {ours} q ==> SELECT NULL, * FROM {theirs} q")
        });
        let (mut cases, filter) = (Vec::new(), std::env::var("TIDEWATCH_CASES").unwrap_or_default());
        for line in
            lines(include_str!("cases.sql")).map(str::to_owned).chain(composed).filter(|it| it.contains(&filter))
        {
            let line = spell_out(&line).replace("%zone", history.zone);
            cases.extend((0..if line.contains("$1") { BINDINGS } else { 1 }).map(|value| Self::new(&line, value)));
        }
        postgres.rows(&format!(
            "BEGIN; SET TIME ZONE '{}'; {}; {}",
            history.zone,
            include_str!("oracle.sql"),
            plain(SCHEMA)
        ));
        history.ticks.iter().for_each(|tick| _ = postgres.rows(&tick.noted));
        postgres.rows("ANALYZE clicks, buys, ships, traders");
        for case in &mut cases {
            (case.width, case.answer) = case.ask(postgres);
        }
        // As though all before the middle had come in one tick, and the rest in a second.
        postgres.rows("DELETE FROM marks");
        for stream in STREAMS {
            postgres.rows(&format!(
                "UPDATE {stream} SET tick = 1 + (at >= '{0}')::int;
                INSERT INTO marks VALUES (1, '{stream}', '{0}'), (2, '{stream}', 'infinity')",
                history.middle
            ));
        }
        for case in cases.iter_mut().filter(|case| case.answer.iter().any(|(due, _)| due.is_some())) {
            let later = case.ask(postgres).1.into_iter().filter(|(due, _)| *due == Some(2));
            case.since_middle = Some(later.map(|(_, row)| row).collect());
        }
        postgres.rows("ROLLBACK");
        cases
    }

    fn new(line: &str, value: usize) -> Self {
        let (sql, oracle) = match (line.split_once(" ==> "), line.split_once(" @ ")) {
            (Some((sql, oracle)), _) => (sql, Some(oracle.to_owned())),
            (_, Some((sql, due))) => (sql, Some(sql.replacen("STREAM", &format!("{due},"), 1))),
            _ => (line, None),
        };
        let fill = |sql: &str| sql.replace("$1", &value.to_string());
        let parameters = Vec::from_iter(sql.contains("$1").then(|| Cell(Some(value.to_string().into()))));
        let (literal, oracle) = (fill(sql), oracle.as_deref().map(fill));
        Self { sql: sql.into(), parameters, literal, width: 0, answer: Vec::new(), since_middle: None, oracle }
    }

    fn ask(&self, postgres: &mut Client) -> (usize, Vec<(Option<usize>, Row)>) {
        let sql = self.oracle.clone().unwrap_or_else(|| format!("SELECT NULL, * FROM ({}) q", plain(&self.literal)));
        let sql = sql
            .replace("(clicks, ROWTIME, ", "_clicks(")
            .replace("(buys, ROWTIME, ", "_buys(")
            .replace("ROWTIME", "at");
        let reply = postgres.run(&sql, &[]).unwrap_or_else(|failure| panic!("{sql}\nfailed: {failure:?}")).remove(0);
        let rows = reply.rows.into_iter().map(|mut row| (row.remove(0).text().parse().ok(), row));
        (reply.columns.len() - 1, rows.collect())
    }

    pub fn is_ordered(&self) -> bool {
        self.sql.rsplit(')').next().is_some_and(|end| end.contains("ORDER BY"))
    }
}

pub fn plain(sql: &str) -> String {
    sql.replace("SELECT STREAM", "SELECT")
}

fn lines(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("--"))
}

/// Writes out each `half(…)`.
fn spell_out(sql: &str) -> String {
    let mut parts = sql.split("half(");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |sql, part| sql + "date_bin('30 min', " + &part.replacen(')', ", 'epoch')", 1))
}

/// A stream, or up to `depth` steps on top of streams, as we write it and as PostgreSQL does.
fn compose(random: &mut Rng, depth: usize) -> [String; 2] {
    if depth == 0 {
        return [STREAMS[random.usize(..STREAMS.len())]; 2].map(str::to_owned);
    }
    let steps = Vec::from_iter(lines(include_str!("steps.sql")));
    let (step, depths) = (steps[random.usize(..steps.len())], [depth - 1, random.usize(..depth)]);
    let ([a, b], forms) =
        (depths.map(|depth| compose(random, depth)), step.split_once(" ==> ").unwrap_or((step, step)));
    [(forms.0, 0), (forms.1, 1)].map(|(step, side)| {
        format!("(SELECT * FROM ({}) s (id, at, who, ms))", step.replace("#a", &a[side]).replace("#b", &b[side]))
    })
}
