//! Plays a history on a server, tick by tick, and reads what streaming queries emit.

use super::cases::{Case, SCHEMA};
use super::history::{History, LATENESS, STREAMS};
use crate::client::{Call, Client, Failure, Row};
use crate::support::Server;

/// Rows in the order of their coming, each with the tick whose commit it came under.
pub type Timeline = Vec<(usize, Row)>;

const SEATS: &str = "CREATE STREAM moves (who int, seat text);
    CREATE WINDOW seats AS SELECT who, seat FROM moves KEEP LAST PER who;
    INSERT INTO moves VALUES (1, 'front'), (2, 'back'), (1, 'aisle')";

pub struct Play<'a> {
    history: &'a History,
    pub server: Server,
    pub client: Client,
    /// Of each tick so far, from tick 0.
    pub commits: Vec<u64>,
}

impl<'a> Play<'a> {
    pub fn new(history: &'a History, server: Server, expires: bool) -> Self {
        let mut client = Client::of(&server);
        let retention = if expires { ", retention = '150 minutes'" } else { "" };
        for stream in STREAMS {
            client.rows(&format!(
                "CREATE STREAM {stream} (id int, at timestamptz, who int, uri text, ms int, tick int)
                WITH (rowtime = 'at', lateness = '{LATENESS} microseconds'{retention})"
            ));
        }
        client.rows(&format!("{SCHEMA}; {SEATS}; CREATE TABLE clock (tick int)"));
        let mut play = Self::connect(history, server, Vec::new());
        play.commit("");
        play
    }

    fn connect(history: &'a History, server: Server, commits: Vec<u64>) -> Self {
        let mut client = Client::of(&server);
        client.rows(&format!("SET TIME ZONE '{}'", history.zone));
        client.rows("DECLARE clock CURSOR FOR SUBSCRIBE clock WITH (snapshot = false); FETCH ALL FROM clock");
        Self { history, server, client, commits }
    }

    /// Goes on as a role whose policies hide no row, but are planned in each of the ways that a policy can be.
    pub fn confine(&mut self) {
        self.client.rows("CREATE ROLE reader; GRANT ALL ON ALL TABLES IN SCHEMA public TO reader");
        let conditions = ["id >= 0 OR id IS NULL", "current_user = 'reader'", "0 IN (SELECT tick FROM allowed)"];
        self.client.rows("CREATE TABLE allowed AS SELECT 0 AS tick; GRANT SELECT ON allowed TO reader");
        for (stream, condition) in STREAMS.into_iter().zip(conditions) {
            self.client.rows(&format!(
                "ALTER STREAM {stream} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {stream} USING ({condition})"
            ));
        }
        self.client.rows("SET ROLE reader");
    }

    /// Ends every subscription.
    pub fn restart(self) -> Self {
        Self::connect(self.history, self.server.restart(), self.commits)
    }

    pub fn tick(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn step(&mut self) {
        self.commit(&self.history.ticks[self.tick()].sql);
    }

    fn commit(&mut self, sql: &str) {
        self.client.rows(&format!("{sql} INSERT INTO clock VALUES ({})", self.commits.len()));
        self.commits.push(self.client.rows("FLUSH; FETCH ALL FROM clock")[0][0].text().parse().unwrap());
    }

    pub fn subscribe(&mut self, cursor: &str, case: &Case, options: &str) -> Result<(), Failure> {
        let sql = format!("DECLARE {cursor} CURSOR FOR SUBSCRIBE ({}) {options}", case.sql);
        self.client.call(Call { sql: &sql, parameters: &case.parameters, ..Call::default() }).map(drop)
    }

    /// All that a cursor has been sent and has not yet given.
    pub fn read(&mut self, cursor: &str) -> Result<Timeline, Failure> {
        let mut timeline = Vec::new();
        loop {
            let rows = self.client.run(&format!("FETCH ALL FROM {cursor} WITH (timeout = '0 s')"), &[])?.remove(0).rows;
            if rows.is_empty() {
                return Ok(timeline);
            }
            for mut markers in rows.into_iter().filter(|row| !matches!(row[1].text(), "ready" | "commit")) {
                assert_eq!(markers[1].text(), "insert");
                let tick = self.commits.binary_search(&markers[0].text().parse().unwrap());
                timeline.push((tick.expect("only a tick makes rows final"), markers.split_off(3)));
            }
        }
    }

    /// Stores a case's rows in the stream `name`, and sorts those by their ROWTIME into `{name}_sorted`.
    pub fn derive(&mut self, name: &str, case: &Case) -> Result<(), Failure> {
        let columns = Vec::from_iter((0..case.width).map(|at| format!("c{at}"))).join(", ");
        let sql = format!(
            "CREATE STREAM {name} ({columns}) AS {};
            CREATE STREAM {name}_sorted AS SELECT STREAM * FROM {name} ORDER BY ROWTIME",
            case.literal
        );
        self.client.run(&sql, &[]).map(drop)
    }

    pub fn select(&mut self, sql: &str) -> Result<Vec<Row>, Failure> {
        Ok(self.client.run(sql, &[])?.remove(0).rows)
    }
}
