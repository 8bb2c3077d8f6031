//! Plays a scenario on the server.
//!
//! Transactions go out in bursts, unanswered, so that several commits share a step. Meanwhile subscribers on another
//! connection join, read, leave and resume. All that they are sent is checked at the end.

use fastrand::Rng;

use super::reading::{Reading, Start};
use super::scenario::{Question, Scenario, Transaction};
use crate::client::{Call, Client, Row};
use crate::generate::policies::READER;
use crate::support::Server;

const LONGEST_BURST: usize = 12;
const ACTS_IN_A_BURST: usize = 24;

struct Play<'a> {
    scenario: &'a Scenario,
    random: Rng,
    writer: Client,
    reader: Client,
    /// The last tick that has been acknowledged.
    tick: usize,
    /// Each is read through a cursor that is named for its place here.
    readings: Vec<Reading<'a>>,
    open: Vec<usize>,
}

/// `upset` is called in the middle of every second burst.
pub fn play(scenario: &Scenario, server: &Server, mut upset: impl FnMut(&mut Rng)) {
    let (mut writer, mut reader) = (Client::of(server), Client::of(server));
    writer.rows(READER);
    for sql in scenario.setup.iter().cloned().chain(scenario.views.iter().map(|view| scenario.create(view))) {
        writer.rows(&sql);
    }
    reader.rows(scenario.reading_role());
    writer.rows("DECLARE clock CURSOR FOR SUBSCRIBE clock");
    let random = Rng::with_seed(scenario.seed);
    let mut play = Play { scenario, random, writer, reader, tick: 0, readings: Vec::new(), open: Vec::new() };
    // The rest start in mid-write, on templates that are already running.
    scenario.questions.iter().step_by(3).for_each(|question| play.join(question, Start::Snapshot));

    let mut rest = &scenario.transactions[..];
    let mut bursts = 0;
    while !rest.is_empty() {
        bursts += 1;
        let length = play.random.usize(1..=LONGEST_BURST).min(rest.len());
        play.burst(rest.split_off(..length).unwrap(), (bursts % 2 == 0).then_some(&mut upset));
    }
    play.finish();
}

impl<'a> Play<'a> {
    fn burst(&mut self, transactions: &[Transaction], mut upset: Option<impl FnMut(&mut Rng)>) {
        let last_tick = self.tick + transactions.iter().filter(|transaction| transaction.outcome.is_ok()).count();
        let (mut unsent, mut acts) = (transactions, ACTS_IN_A_BURST);
        while !unsent.is_empty() || acts > 0 {
            // Some together and some between acts, since the writer is the faster.
            let together = if self.random.u8(..6) == 0 { self.random.usize(..=unsent.len()) } else { 0 };
            unsent.split_off(..together).unwrap().iter().for_each(|transaction| self.writer.send(&transaction.sql));
            if let Some(mut upset) = upset.take_if(|_| acts == ACTS_IN_A_BURST / 2) {
                upset(&mut self.random);
            }
            if acts > 0 {
                self.act(last_tick);
                acts -= 1;
            }
        }
        for Transaction { sql, outcome } in transactions {
            assert_eq!(&self.writer.receive(), outcome, "{sql}");
        }
        self.tick = last_tick;
    }

    fn act(&mut self, last_tick: usize) {
        let question = &self.scenario.questions[self.random.usize(..self.scenario.questions.len())];
        match (self.random.u8(..16), self.random.choice(self.open.iter().copied())) {
            (0..3, Some(cursor)) => _ = self.fetch(cursor, "3"),
            (3, Some(cursor)) => self.leave(cursor),
            (4 | 5, Some(cursor)) => {
                self.leave(cursor);
                self.resume(cursor);
            }
            (6 | 7, _) => {
                let earlier = self.random.usize(..self.readings.len());
                self.resume(earlier);
            }
            (8, _) => self.join(question, Start::Now),
            (9 | 10, _) => {
                let (rows, answers) = (question.ask(&mut self.reader).rows, &question.answers[self.tick..=last_tick]);
                let query = self.scenario.describe(&question.query);
                assert!(answers.contains(&rows), "{query}\ngave {rows:?}\nwhich is none of {answers:?}");
            }
            _ => self.join(question, Start::Snapshot),
        }
    }

    fn join(&mut self, question: &'a Question, start: Start) {
        let (cursor, query) = (self.readings.len(), &question.query);
        let sql = format!("DECLARE c{cursor} CURSOR FOR SUBSCRIBE ({}){}", query.sql, start.options());
        if let Err(failure) = self.reader.call(Call { sql: &sql, parameters: &query.parameters, ..Call::default() }) {
            panic!("{}{}\nfailed: {failure:?}", self.scenario.describe(query), start.options());
        }
        self.readings.push(Reading::new(question, start, self.tick));
        self.open.push(cursor);
    }

    /// Goes on from any commit that an earlier subscriber saw the end of.
    fn resume(&mut self, earlier: usize) {
        let reading = &self.readings[earlier];
        if let Some(commit) = self.random.choice(reading.complete_commits()) {
            self.join(reading.question, Start::After(commit));
        }
    }

    /// True if there were rows.
    fn fetch(&mut self, cursor: usize, count: &str) -> bool {
        let reading = &mut self.readings[cursor];
        match self.reader.run(&format!("FETCH {count} FROM c{cursor} WITH (timeout = '0 s')"), &[]) {
            Ok(mut replies) => reading.receive(replies.remove(0)),
            Err(failure) => panic!("{}\nended: {failure:?}", self.scenario.describe(&reading.question.query)),
        }
    }

    fn leave(&mut self, cursor: usize) {
        self.fetch(cursor, "ALL");
        self.reader.rows(&format!("CLOSE c{cursor}"));
        self.open.retain(|&other| other != cursor);
    }

    fn finish(mut self) {
        for question in &self.scenario.questions {
            let query = self.scenario.describe(&question.query);
            assert_eq!(question.ask(&mut self.reader), question.last_reply, "{query}");
            self.join(question, Start::Snapshot);
        }
        self.reader.rows("FLUSH");
        for cursor in self.open.clone() {
            while self.fetch(cursor, "ALL") {}
        }
        let commits = self.commits();
        for (cursor, reading) in self.readings.iter().enumerate() {
            if let Err(fault) = reading.check(&commits, self.open.contains(&cursor)) {
                panic!("{}\n{fault}", self.scenario.describe(&reading.question.query));
            }
        }
    }

    /// The commit of each tick.
    fn commits(&mut self) -> Vec<u64> {
        let is_marker = |row: &Row| matches!(row[1].text(), "ready" | "commit");
        let rows = self.writer.rows("FETCH ALL FROM clock WITH (timeout = '0 s')").into_iter().filter(is_marker);
        let commits: Vec<_> = rows.map(|row| row[0].text().parse().unwrap()).collect();
        assert_eq!(commits.len(), self.tick + 1, "the clock has a commit for each tick");
        commits
    }
}
