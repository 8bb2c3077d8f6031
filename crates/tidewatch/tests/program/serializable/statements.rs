//! Random statements on so few keys that transactions often meet. Each has one right answer, in one order.

use fastrand::Rng;

pub const SCHEMA: &str = "CREATE STREAM commits (number int);
    CREATE TABLE owners (id int PRIMARY KEY, badge int UNIQUE);
    CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int CHECK (balance >= 0), owner int REFERENCES owners ON DELETE CASCADE);
    CREATE INDEX ON accounts (branch);
    CREATE TABLE cards (id int PRIMARY KEY, owner int REFERENCES owners DEFERRABLE INITIALLY DEFERRED, active bool);
    CREATE UNIQUE INDEX one_active ON cards (owner) WHERE active;
    CREATE TABLE notes (topic int, n int);
    CREATE VIEW branches AS SELECT branch, sum(balance) AS total FROM accounts GROUP BY branch;
    CREATE MATERIALIZED VIEW holdings AS SELECT owner, count(*) AS accounts FROM accounts GROUP BY owner;
    CREATE STREAM events (topic int, n int);
    CREATE WINDOW latest AS SELECT * FROM events KEEP LAST PER topic;
    CREATE TABLE tally (topic int PRIMARY KEY, n bigint);
    CREATE RULE tally ON events DO (
      INSERT INTO tally SELECT topic, count(*) FROM events GROUP BY topic ON CONFLICT (topic) DO UPDATE SET n = tally.n + excluded.n);
    INSERT INTO owners SELECT n, n FROM generate_series(0, 7, 2) n;
    INSERT INTO accounts SELECT n, n % 4, 50, n % 4 * 2 FROM generate_series(0, 15, 2) n";

/// All that there is at the end.
pub const CONTENTS: [&str; 10] = [
    "TABLE owners ORDER BY id",
    "TABLE accounts ORDER BY id",
    "TABLE cards ORDER BY id",
    "TABLE notes ORDER BY topic, n",
    "TABLE holdings ORDER BY owner",
    "TABLE events",
    "TABLE latest ORDER BY topic",
    "TABLE tally ORDER BY topic",
    "TABLE side ORDER BY n",
    "SELECT relname FROM pg_class WHERE relname IN ('side', 'one_note') ORDER BY 1",
];

/// In these, each `{name}` stands for one small random number.
const READS: &[&str] = &[
    "SELECT * FROM accounts WHERE id = {id}",
    "SELECT id, balance FROM accounts WHERE id BETWEEN {id} AND {id} + 2 ORDER BY id",
    "SELECT id FROM accounts WHERE id >= {id} ORDER BY id LIMIT 1",
    "SELECT id FROM accounts WHERE id <= {id} ORDER BY id DESC LIMIT 1",
    "SELECT id FROM accounts WHERE branch = {few} ORDER BY id",
    "SELECT count(*), max(id) FROM accounts WHERE balance > {amount}",
    "SELECT total FROM branches WHERE branch = {few}",
    "SELECT accounts FROM holdings WHERE owner = {owner}",
    "SELECT a.id, badge FROM owners o LEFT JOIN accounts a ON a.owner = o.id WHERE o.id = {owner} ORDER BY 1",
    "SELECT EXISTS (SELECT FROM cards WHERE owner = {owner})",
    "SELECT id FROM owners WHERE badge = {owner}",
    "SELECT count(*), sum(n) FROM notes WHERE topic = {few}",
    "SELECT count(*) FROM events WHERE topic = {few}",
    "SELECT n FROM latest WHERE topic = {few}",
    "SELECT n FROM tally WHERE topic = {few}",
];

const WRITES: &[&str] = &[
    "UPDATE accounts SET balance = {amount} WHERE id = {id}",
    "UPDATE accounts SET balance = balance - {amount} WHERE id = {id} RETURNING balance",
    "UPDATE accounts SET balance = balance + 1 WHERE branch = {few}",
    "UPDATE accounts SET branch = {few}, owner = {owner} WHERE id = {id}",
    "UPDATE accounts SET id = {amount} % 16 WHERE id = {id}",
    "UPDATE accounts SET balance = 50 WHERE id = {id}",
    "INSERT INTO accounts VALUES ({id}, {few}, {amount}, {owner})",
    "INSERT INTO accounts VALUES ({id}, {few}, {amount}) ON CONFLICT DO NOTHING",
    "INSERT INTO accounts VALUES ({id}, {few}, 1) ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + 1",
    "DELETE FROM accounts WHERE id = {id}",
    "INSERT INTO owners VALUES ({owner}, {id})",
    "UPDATE owners SET badge = {id} WHERE id = {owner}",
    "DELETE FROM owners WHERE id = {owner}",
    "INSERT INTO cards VALUES ({id}, {owner}, {few} > 0)",
    "DELETE FROM cards WHERE owner = {owner}",
    "INSERT INTO notes SELECT {few}, count(*) FROM accounts WHERE branch = {few}",
    "DELETE FROM notes WHERE topic = {few}",
    "INSERT INTO events VALUES ({few}, {amount})",
    "DELETE FROM latest WHERE topic = {few}",
];

/// These are for rounds in which the catalog changes.
const CATALOG_READS: &[&str] = &[
    "TABLE side ORDER BY n",
    "SELECT count(*) FROM pg_class WHERE relname IN ('side', 'one_note')",
    "SELECT to_regclass('side') IS NULL",
];

const CATALOG_WRITES: &[&str] = &[
    "CREATE TABLE IF NOT EXISTS side (n int)",
    "CREATE TABLE side AS SELECT count(*)::int AS n FROM notes",
    "DROP TABLE IF EXISTS side",
    "INSERT INTO side VALUES ({amount})",
    "CREATE UNIQUE INDEX one_note ON notes (topic)",
    "DROP INDEX IF EXISTS one_note",
    "INSERT INTO notes VALUES ({few}, {amount}) ON CONFLICT DO NOTHING",
    "ALTER TABLE notes ADD CONSTRAINT small CHECK (n < 30)",
    "ALTER TABLE notes DROP CONSTRAINT small",
    "TRUNCATE notes",
];

pub fn read(random: &mut Rng, alters: bool) -> String {
    one_of(if alters && random.u8(..3) == 0 { CATALOG_READS } else { READS }, random)
}

pub fn any(random: &mut Rng, alters: bool) -> String {
    if random.bool() {
        return read(random, alters);
    }
    one_of(if alters && random.bool() { CATALOG_WRITES } else { WRITES }, random)
}

fn one_of(forms: &[&str], random: &mut Rng) -> String {
    let form = forms[random.usize(..forms.len())].to_owned();
    let ranges = [("{id}", 16), ("{owner}", 8), ("{few}", 4), ("{amount}", 60)];
    ranges.into_iter().fold(form, |text, (name, end)| text.replace(name, &random.u32(..end).to_string()))
}
