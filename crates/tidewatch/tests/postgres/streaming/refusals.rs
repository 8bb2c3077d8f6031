//! Any query at all, with `STREAM`, is either refused with a hint or gives PostgreSQL's answer.

use fastrand::Rng;

use crate::client::{Client, Failure, Row, sorted};
use crate::cluster::Cluster;
use crate::generate::Shape;
use crate::generate::schema::{Kind, TABLES, Table};
use crate::support::{Server, setting};

const QUERIES: usize = 300;

#[test]
fn a_random_query_is_refused_or_right() {
    let (first, rounds) = (setting("TIDEWATCH_SEED", 1), setting("TIDEWATCH_ROUNDS", 1));
    let cluster = Cluster::start();
    let (mut postgres, mut faults) = (cluster.connect(), 0);
    for seed in first..first + rounds {
        let (mut random, server) = (Rng::with_seed(seed), Server::in_memory());
        let (mut ours, mut accepted) = (Client::of(&server), 0);
        postgres.rows("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        TABLES.iter().for_each(|table| fill(table, &mut random, &mut postgres, &mut ours));
        for number in 0..QUERIES {
            let shape = Shape::new(&mut random, number);
            let query = shape.draw(&mut random).literal;
            let views =
                String::from_iter(shape.views.iter().map(|it| format!("CREATE VIEW {} AS {};", it.name, it.sql)));
            ours.rows(&views);
            postgres.rows(&views);
            let streaming = query.replacen("SELECT", "SELECT STREAM", 1);
            let fault = match ours
                .run(&format!("DECLARE c CURSOR FOR SUBSCRIBE ({streaming}) WITH (since = '-infinity')"), &[])
            {
                Err(failure) if failure.code == "0A000" && failure.hint.is_some() => continue,
                Err(failure) => format!("{failure:?}"),
                Ok(_) => {
                    accepted += 1;
                    let (found, answer) = (drain(&mut ours).map(sorted), sorted(postgres.rows(&query)));
                    ours.rows("CLOSE ALL");
                    if found.as_ref() == Ok(&answer) {
                        continue;
                    }
                    format!("gave    {found:?}\nand not {answer:?}")
                }
            };
            println!("\nTIDEWATCH_SEED={seed}: {views} {streaming}\n{fault}");
            faults += 1;
        }
        assert!(accepted > QUERIES / 100, "only {accepted} were accepted");
    }
    assert_eq!(faults, 0);
}

#[test]
fn what_could_never_be_final_is_refused() {
    let (cluster, server) = (Cluster::start(), Server::in_memory());
    let (mut postgres, mut ours, mut random) = (cluster.connect(), Client::of(&server), Rng::with_seed(1));
    TABLES.iter().for_each(|table| fill(table, &mut random, &mut postgres, &mut ours));
    for query in include_str!("refused.sql").lines() {
        let failure = ours.run(&format!("DECLARE c CURSOR FOR {query}"), &[]).expect_err(query);
        assert!(failure.code == "0A000" && failure.hint.is_some(), "{query}: {failure:?}");
    }
}

/// A table that has a time is a stream in ours, with that for its ROWTIME, and has come to its end.
fn fill(table: &Table, random: &mut Rng, postgres: &mut Client, ours: &mut Client) {
    let (name, columns) = (table.name, table.column_list());
    let rowtime = table.columns.iter().find(|column| column.2 == Kind::Time).map(|column| column.0);
    // The others keep their keys, without which the generator's long joins have exponentially many rows.
    postgres.rows(&if rowtime.is_some() { format!("CREATE TABLE {name} ({columns})") } else { table.create() });
    ours.rows(&match rowtime {
        Some(time) => format!("CREATE STREAM {name} ({columns}) WITH (rowtime = '{time}', lateness = '20000 days')"),
        None => table.create(),
    });
    for _ in 0..random.usize(4..12) {
        let draw = |&(_, _, kind): &(_, _, Kind)| {
            if kind == Kind::Time { kind.draw(random) } else { kind.draw_or_null(random, 7) }.literal()
        };
        let insert =
            format!("INSERT INTO {name} VALUES ({})", Vec::from_iter(table.columns.iter().map(draw)).join(", "));
        assert_eq!(ours.run(&insert, &[]), postgres.run(&insert, &[]), "{insert}");
    }
    if rowtime.is_some() {
        ours.rows(&format!("ADVANCE STREAM {name} TO '2100-01-01'"));
    }
}

fn drain(client: &mut Client) -> Result<Vec<Row>, Failure> {
    let mut found = Vec::new();
    loop {
        client.rows("FLUSH");
        let rows = client.run("FETCH ALL FROM c WITH (timeout = '0 s')", &[])?.remove(0).rows;
        if rows.is_empty() {
            return Ok(found);
        }
        found.extend(rows.into_iter().filter(|row| row[1].text() == "insert").map(|mut row| row.split_off(3)));
    }
}
