//! Aggregate and window functions give PostgreSQL's answers: on chosen cases, and on random queries under random writes.

mod generate;

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::client::{Client, Reply, Row, sorted};
use crate::cluster::Cluster;
use crate::scripts::compare;
use crate::support::Server;
use crate::support::setting;

const QUERIES: usize = 40;
const BURSTS: usize = 7;

#[test]
fn chosen_calls_agree() {
    compare(|pair| pair.script(include_str!("calls.sql")));
}

/// These errors point at the call, where PostgreSQL points within it.
#[test]
fn misuses_fail_with_the_same_code() {
    let (cluster, server) = (Cluster::start(), Server::in_memory());
    let [ours, theirs] = [Client::of(&server), cluster.connect()].map(|mut client| {
        client.rows("CREATE TABLE t (id int, g text, f float8, j json)");
        let code = |sql| (sql, client.run(sql, &[]).expect_err(sql).code);
        include_str!("misuses.sql").lines().map(code).collect::<Vec<_>>()
    });
    assert_eq!(ours, theirs);
}

#[test]
fn random_calls_agree_plain_and_live() {
    let (first, rounds) = (setting("TIDEWATCH_SEED", 1), setting("TIDEWATCH_ROUNDS", 2));
    let cluster = Cluster::start();
    for seed in first..first + rounds {
        let workers = if seed % 2 == 0 { "1" } else { "3" };
        println!("TIDEWATCH_SEED={seed}, {workers} workers");
        let server = Server::start(&["serve", "--memory", "--workers", workers]);
        round(&mut Rng::with_seed(seed), &mut Client::of(&server), &mut cluster.connect());
    }
}

fn round(random: &mut Rng, ours: &mut Client, postgres: &mut Client) {
    let setup = generate::setup(random);
    [&mut *ours, postgres].into_iter().for_each(|client| _ = client.rows(&setup));
    let mut queries: Vec<_> = (0..QUERIES).map(|_| (generate::query(random), Replica::default())).collect();
    for (cursor, (sql, _)) in queries.iter().enumerate() {
        ours.rows(&format!("DECLARE c{cursor} CURSOR FOR SUBSCRIBE ({sql})"));
    }
    for burst in 0..BURSTS {
        // Sent together, so that several commits share a step.
        let writes: Vec<_> = (0..random.usize(1..4)).map(|_| generate::transaction(random)).collect();
        writes.iter().for_each(|sql| ours.send(sql));
        writes.iter().for_each(|sql| assert_eq!(ours.receive(), postgres.run(sql, &[]), "{sql}"));
        ours.rows("FLUSH");
        for (cursor, (sql, replica)) in queries.iter_mut().enumerate() {
            let expected = ask(postgres, sql);
            if burst % 3 == 0 {
                let plain = ask(ours, sql);
                assert_eq!(plain.columns, expected.columns, "{sql}");
                assert_same(&plain.rows, &expected.rows, sql);
            }
            replica.catch_up(ours, cursor, sql);
            assert_same(&replica.rows(), &expected.rows, &format!("SUBSCRIBE {sql}\nafter {writes:?}"));
        }
    }
}

fn ask(client: &mut Client, sql: &str) -> Reply {
    let reply = client.run(sql, &[]).unwrap_or_else(|failure| panic!("{sql}\nfailed: {failure:?}")).remove(0);
    Reply { rows: sorted(reply.rows), ..reply }
}

fn assert_same(ours: &[Row], expected: &[Row], what: &str) {
    let difference = ours.iter().zip(expected).find(|(ours, expected)| ours != expected);
    assert!(
        ours == expected,
        "{what}\ngave {} rows for {}; first (ours, PostgreSQL's): {difference:?}",
        ours.len(),
        expected.len()
    );
}

/// How many copies of each row a subscriber holds.
#[derive(Default)]
struct Replica(BTreeMap<Row, usize>);

impl Replica {
    fn catch_up(&mut self, client: &mut Client, cursor: usize, sql: &str) {
        let fetch = format!("FETCH ALL FROM c{cursor} WITH (timeout = '0 s') -- {sql}");
        for row in std::iter::repeat_with(|| client.rows(&fetch)).take_while(|rows| !rows.is_empty()).flatten() {
            match row[1].text() {
                "snapshot" | "insert" | "update" => *self.0.entry(row[3..].to_vec()).or_default() += 1,
                "delete" | "old" => *self.0.get_mut(&row[3..]).filter(|copies| **copies > 0).expect(sql) -= 1,
                _ => {}
            }
        }
    }

    fn rows(&self) -> Vec<Row> {
        self.0.iter().flat_map(|(row, &copies)| vec![row.clone(); copies]).collect()
    }
}
