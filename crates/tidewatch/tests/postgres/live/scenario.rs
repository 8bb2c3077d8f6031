//! Random queries and transactions, and PostgreSQL's answer to each query after each transaction.

use fastrand::Rng;

use crate::client::{Call, Client, Outcome, Reply, Row, sorted};
use crate::generate::streams::Streams;
use crate::generate::{Query, Shape, View, writes};

const SHAPES: usize = 16;
const DRAWS: usize = 4;
const TRANSACTIONS: usize = 48;

/// A *tick* counts the transactions that have committed. Each writes its own to the table `clock`, so that a
/// subscription to that table tells which commit it was.
pub struct Scenario {
    pub seed: u64,
    pub setup: Vec<String>,
    /// Whether the questions are asked by the role `reader`, whom policies bind.
    pub is_confined: bool,
    pub views: Vec<View>,
    pub transactions: Vec<Transaction>,
    pub questions: Vec<Question>,
}

pub struct Transaction {
    pub sql: String,
    pub outcome: Outcome,
}

pub struct Question {
    pub query: Query,
    /// One for each tick, from zero. Sorted, unless the query has an order.
    pub answers: Vec<Vec<Row>>,
    /// To the query with its parameters, at the last tick.
    pub last_reply: Reply,
}

impl Scenario {
    /// `choose` says which tables are streams on the server, and `policies` gives the statements that confine the reader.
    pub fn new(
        seed: u64,
        choose: fn(&mut Rng) -> Streams,
        policies: fn(&mut Rng) -> Vec<String>,
        postgres: &mut Client,
    ) -> Self {
        let random = &mut Rng::with_seed(seed);
        let mut streams = choose(random);
        let mut setup = writes::setup(random, &mut streams);
        setup.push("CREATE TABLE clock (tick int); INSERT INTO clock VALUES (0)".to_owned());
        let policies = policies(random);
        let is_confined = !policies.is_empty();
        setup.extend(policies);
        postgres.rows("DEALLOCATE ALL; DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        let (as_tables, as_streams) = streams.create();
        postgres.rows(&[as_tables, setup.clone(), streams.expire().collect()].concat().join("; "));
        let setup = [as_streams, setup].concat();
        let mut scenario =
            Self { seed, setup, is_confined, views: Vec::new(), transactions: Vec::new(), questions: Vec::new() };
        let mut numbers = 0..;
        while scenario.questions.len() < SHAPES * DRAWS {
            scenario.consider(Shape::new(random, numbers.next().unwrap()), postgres, random);
        }
        scenario.consult(postgres, &mut streams, random);
        scenario
    }

    /// Takes a shape if half its draws have rows, since a result that stays empty shows little.
    fn consider(&mut self, shape: Shape, postgres: &mut Client, random: &mut Rng) {
        // PostgreSQL keeps only a plain view current, and must be told to bind its reader by policies.
        for View { name, sql, .. } in &shape.views {
            postgres.rows(&format!(
                "CREATE VIEW {name} WITH (security_invoker) AS {sql}; GRANT SELECT ON {name} TO reader"
            ));
        }
        postgres.rows(self.reading_role());
        let queries = [(); DRAWS].map(|()| shape.draw(random));
        let has_rows = |query: &&Query| {
            let rows = postgres.rows(&query.literal);
            // An aggregate of nothing has a row too.
            rows.iter().flatten().any(|cell| !matches!(cell.text(), "" | "0"))
        };
        let with_rows = queries.iter().filter(has_rows).count();
        postgres.rows("RESET ROLE");
        if with_rows >= DRAWS / 2 {
            let question = |query| Question { query, answers: Vec::new(), last_reply: Reply::default() };
            self.questions.extend(queries.map(question));
            self.views.extend(shape.views);
        }
    }

    fn consult(&mut self, postgres: &mut Client, streams: &mut Streams, random: &mut Rng) {
        // Searching for the best order of a long join would take most of the test's time.
        postgres.rows("SET join_collapse_limit = 1");
        for (number, question) in self.questions.iter().enumerate() {
            postgres.rows(&format!("PREPARE q{number} AS {}", question.query.literal));
        }
        self.note_answers(postgres);
        for _ in 0..TRANSACTIONS {
            let sql = format!("{}; UPDATE clock SET tick = tick + 1", writes::transaction(random, streams));
            let outcome = postgres.run(&sql, &[]);
            if outcome.is_ok() {
                streams.expire().for_each(|delete| _ = postgres.rows(&delete));
                self.note_answers(postgres);
            }
            self.transactions.push(Transaction { sql, outcome });
        }
        postgres.rows(self.reading_role());
        for question in &mut self.questions {
            question.last_reply = question.ask(postgres);
        }
        postgres.rows("RESET ROLE");
    }

    fn note_answers(&mut self, postgres: &mut Client) {
        let all: String = (0..self.questions.len()).map(|number| format!("EXECUTE q{number};")).collect();
        postgres.rows(self.reading_role());
        let replies = postgres.run(&format!("{all} RESET ROLE"), &[]).expect("no generated query fails");
        for (question, reply) in self.questions.iter_mut().zip(replies) {
            question.answers.push(question.arrange(reply.rows));
        }
    }

    pub fn reading_role(&self) -> &'static str {
        if self.is_confined { "SET ROLE reader" } else { "RESET ROLE" }
    }

    /// No policy binds a materialized view, so a confined reader has none.
    pub fn create(&self, view: &View) -> String {
        let View { name, sql, .. } = view;
        if self.is_confined {
            format!("CREATE VIEW {name} AS {sql}; GRANT SELECT ON {name} TO reader")
        } else {
            view.create()
        }
    }

    /// A query as a failure shows it: with its parameters, and the views that it may read.
    pub fn describe(&self, query: &Query) -> String {
        let mut text = format!("{} with {:?}", query.sql, query.parameters);
        for view in self.views.iter().rev() {
            if text.contains(&format!("{} ", view.name)) {
                text += &format!("\n{}", self.create(view));
            }
        }
        text
    }
}

impl Question {
    /// Runs it as a plain query.
    pub fn ask(&self, client: &mut Client) -> Reply {
        let Query { sql, parameters, .. } = &self.query;
        let outcome = client.call(Call { sql, parameters, ..Call::default() });
        let reply =
            outcome.unwrap_or_else(|failure| panic!("{sql} with {parameters:?}\nfailed: {failure:?}")).remove(0);
        Reply { rows: self.arrange(reply.rows), ..reply }
    }

    /// Puts a whole result in the form in which it is compared.
    pub fn arrange(&self, rows: Vec<Row>) -> Vec<Row> {
        if self.query.is_ordered { rows } else { sorted(rows) }
    }
}
