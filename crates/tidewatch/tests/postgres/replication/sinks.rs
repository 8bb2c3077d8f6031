//! The PostgreSQL sink.

use std::time::Duration;

use super::Pair;
use crate::client::Client;
use crate::cluster::Cluster;
use crate::support::{Server, setting};

impl Pair {
    fn for_sinks(there: &str, here: &str) -> Self {
        let mut pair = Self::of(Cluster::start(), Server::start(&["serve"]), there);
        pair.here.rows(here);
        pair
    }

    /// Sends a relation to the table of its name.
    fn sink(&mut self, relation: &str) {
        let options = format!("type = 'postgres', url = '{}', table = '{relation}'", self.cluster.url("admin"));
        self.here.rows(&format!("CREATE SINK {}_out FROM {relation} WITH ({options})", relation.replace('"', "")));
    }

    fn until_sent(&mut self, relation: &str) {
        let query = format!("SELECT * FROM {relation}");
        self.until_same(&query, &query);
    }
}

#[test]
fn a_table_stays_equal_to_a_relation_of_any_identity() {
    let mut pair = Pair::for_sinks(
        "SELECT",
        r#"CREATE TABLE "T" (id int PRIMARY KEY, g text, n numeric, doc json, b bytea, at timestamptz, tags text[], c char(3));
        CREATE VIEW groups AS SELECT g, id % 2 AS odd, sum(n) FROM "T" GROUP BY 1, 2;
        CREATE VIEW total AS SELECT count(*), max(c) FROM "T"; CREATE VIEW bag AS SELECT n, doc FROM "T";
        CREATE VIEW ids AS SELECT id FROM "T";
        INSERT INTO "T" VALUES (1, E'a\t\\.\n\\.\n''', 1.0, '{"a":  1}', '\x005c', '2026-03-08 02:30-05', '{"x,y",NULL}', 'a')"#,
    );
    let relations = [r#""T""#, "groups", "total", "bag", "ids"];
    relations.iter().for_each(|relation| pair.sink(relation));
    let steps = [
        "SELECT",
        "INSERT INTO … (id, n) VALUES (2, 1.0), (3, 1.00), (4, 1.00), (5, 1.00)",
        "UPDATE … SET n = n + 1, tags = ARRAY[g], g = coalesce(g, '') WHERE id < 3; DELETE FROM … WHERE id = 5",
        "UPDATE … SET id = id + 10 WHERE id > 2",
        "INSERT INTO … (id, g, n) SELECT n, n % 7, n % 3 FROM generate_series(100, 2600) n",
        "UPDATE … SET n = n + 1 WHERE id > 200",
        "TRUNCATE …",
    ];
    for step in steps {
        pair.here.rows(&step.replace('…', relations[0]));
        relations.iter().for_each(|relation| pair.until_sent(relation));
    }
    let log = std::fs::read_to_string(pair.server.folder().join("log")).unwrap();
    assert!(!log.contains("WARN"), "{log}");
}

#[test]
fn a_table_that_exists_keeps_its_types_its_other_columns_and_the_rows_that_are_right() {
    let mut pair = Pair::for_sinks(
        "CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE t (note text DEFAULT 'new', m mood, id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
        INSERT INTO t (id, m, note) OVERRIDING SYSTEM VALUE VALUES (1, 'sad', 'right'), (2, 'sad', 'wrong'), (9, 'sad', 'gone')",
        "CREATE TABLE t (id int PRIMARY KEY, m text, code text); INSERT INTO t VALUES (1, 'sad'), (2, 'glad'), (3, 'sad')",
    );
    let (version, query) = ("SELECT xmin FROM t WHERE id = 1", "SELECT id, m, code FROM t");
    let first = pair.ask_there(version);
    pair.sink("t");
    pair.until_unwell("ALTER TABLE public.t ADD code text");
    pair.there.rows("ALTER TABLE t ADD code varchar(2)");
    pair.until_same(query, query);
    assert_eq!(pair.ask_there("SELECT note FROM t ORDER BY id"), "right, wrong, new");

    pair.here.rows("UPDATE t SET code = 'long' WHERE id = 2");
    pair.until_unwell("value too long");
    pair.here.rows("UPDATE t SET code = 'ok' WHERE id = 2");
    pair.until_same(query, query);

    pair.there.rows("DELETE FROM t WHERE id = 3");
    pair.here.rows("UPDATE t SET m = 'glad' WHERE id = 3");
    pair.until_same(query, query);
    assert_eq!(pair.ask_there(version), first);

    pair.cluster.stop("fast");
    pair.until_unwell("sink t_out: could not connect");
    pair.revive_cluster();
    pair.until_well();
}

/// A trigger notes the sum of the balances as each transaction ends there.
#[test]
fn kills_lose_and_double_nothing_and_split_no_commit() {
    let seed = setting("TIDEWATCH_SEED", 1);
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut pair = Pair::for_sinks(
        "CREATE TABLE accounts (id int PRIMARY KEY, balance int); CREATE TABLE sums (sum bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN INSERT INTO sums SELECT sum(balance) FROM accounts; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON accounts INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION note()",
        "CREATE TABLE accounts (id int PRIMARY KEY, balance int); INSERT INTO accounts SELECT generate_series(0, 9), 0;
        CREATE STREAM transfers (round int, amount int)",
    );
    ["accounts", "transfers"].iter().for_each(|relation| pair.sink(relation));
    for round in 0..setting("TIDEWATCH_KILLS", 6) {
        let mut writer = Client::of(&pair.server);
        for _ in 0..200 {
            let (from, to, amount) = (random.u8(..10), random.u8(..10), random.u8(..));
            writer.send(&format!(
                "UPDATE accounts SET balance = balance - {amount} WHERE id = {from};
                UPDATE accounts SET balance = balance + {amount} WHERE id = {to}; INSERT INTO transfers VALUES ({round}, {amount})"
            ));
        }
        pair.until_same("SELECT true", &format!("SELECT count(*) > 0 FROM transfers WHERE round = {round}"));
        std::thread::sleep(Duration::from_millis(random.u64(..50)));
        if round % 2 == 0 {
            pair = pair.restart();
        } else {
            pair.cluster.stop("immediate");
            pair.revive_cluster();
            (0..200).for_each(|_| drop(writer.receive().unwrap()));
        }
    }
    ["accounts", "transfers"].iter().for_each(|relation| pair.until_sent(relation));
    assert_eq!(pair.ask_there("SELECT DISTINCT sum FROM sums"), "0");
}
