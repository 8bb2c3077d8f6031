//! Rules that run on a schedule.

use std::path::Path;

use tidewatch_engine::{Database, Options, Reply};

use crate::client::{self, Client};

const DAILY: &str = "DTSTART:20200101T080000Z RRULE:FREQ=DAILY";
const HOURLY: &str = "DTSTART:20200101T000000Z RRULE:FREQ=HOURLY";
/// Times are logged as the day and the hour.
const RULE: &str = "CREATE TABLE log (id int, due text, previous text);
    CREATE RULE tell ON SCHEDULE plans (schedule) DO (
      INSERT INTO log SELECT id, to_char(_due, 'DD HH24'), to_char(_previous, 'DD HH24') FROM plans)";

/// A database whose clock is stopped at a day and an hour of March 2026.
async fn open(data: Option<&Path>, day: i64, hour: i64) -> (Database, Client) {
    let clock = Some(((9555 + day) * 24 + hour) * 3_600_000_000);
    let options = Options { data: data.map(Into::into), clock, ..Options::default() };
    let database = Database::open(options).await.unwrap();
    let client = Client(database.session());
    (database, client)
}

/// At the start of 1 March, with a table of plans and the rule that logs them.
async fn planned(data: Option<&Path>, key: &str) -> (Database, Client) {
    let (database, mut client) = open(data, 1, 0).await;
    client.ask(&format!("CREATE TABLE plans (id int {key}, schedule text, note text); {RULE}")).await;
    (database, client)
}

impl Client {
    async fn plan(&mut self, id: i32, schedule: &str) {
        self.ask(&format!("INSERT INTO plans (id, schedule) VALUES ({id}, '{schedule}')")).await;
    }

    /// What has fired since it was last asked, once the clock is at a day and an hour.
    async fn fired_by(&mut self, time: &str) -> String {
        self.ask(&format!("ADVANCE CLOCK TO '2026-03-{time}:00+00'")).await;
        self.ask("DELETE FROM log RETURNING *").await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_row_fires_for_its_own_occurrences_and_knows_its_last() {
    for key in ["PRIMARY KEY", ""] {
        let (_database, mut client) = planned(None, key).await;
        client.plan(1, DAILY).await;
        client.plan(2, "DTSTART:20260301T090000Z").await;
        client.plan(3, "DTSTART:20260228T090000Z").await;
        client.ask("INSERT INTO plans VALUES (4, NULL)").await;
        assert_eq!(client.fired_by("01 07").await, "");
        assert_eq!(client.fired_by("01 08").await, "1|01 08|NULL");
        client.plan(5, DAILY).await;
        client.ask("UPDATE plans SET note = 'changed'").await;
        assert_eq!(client.fired_by("01 23").await, "2|01 09|NULL");
        assert_eq!(client.fired_by("02 09").await, "1|02 08|01 08, 5|02 08|NULL");
        assert_eq!(client.fired_by("09 07").await, "1|08 08|02 08, 5|08 08|02 08");

        client.ask(&format!("UPDATE plans SET schedule = '{HOURLY}' WHERE id = 1")).await;
        client.ask("UPDATE plans SET schedule = NULL WHERE id = 5").await;
        assert_eq!(client.fired_by("09 10").await, "1|09 10|08 08");
        client
            .ask(&format!("UPDATE plans SET schedule = '{HOURLY}' WHERE id = 5; DELETE FROM plans WHERE id = 1"))
            .await;
        client.plan(1, HOURLY).await;
        assert_eq!(client.fired_by("09 11").await.split(", ").max(), Some("5|09 11|08 08"));

        client.ask("TRUNCATE plans").await;
        assert_eq!(client.fired_by("20 00").await, "");
        assert_eq!(client.ask("TABLE tidewatch.schedule_positions").await, "");
        assert_eq!(client.ask("TABLE tidewatch.schedule_exceptions").await, "");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fixed_schedule_keeps_the_zone_that_made_it_and_its_place_when_replaced() {
    let (_database, mut client) = open(None, 7, 0).await;
    let rule = |time| {
        format!(
            "SET TIME ZONE 'America/New_York';
            CREATE OR REPLACE RULE nightly ON SCHEDULE 'DTSTART:20260101T{time} RRULE:FREQ=DAILY' AS s
              DO (INSERT INTO log SELECT _due, _previous FROM s);
            RESET ALL"
        )
    };
    client.ask("CREATE TABLE log (due timestamptz, previous timestamptz)").await;
    client.ask(&rule("023000")).await;
    assert_eq!(client.ask("SELECT next_due FROM tidewatch.rules").await, "2026-03-07 07:30:00+00");
    assert_eq!(client.fired_by("07 08").await, "2026-03-07 07:30:00+00|NULL");
    assert_eq!(client.fired_by("08 07").await, "2026-03-08 07:00:00+00|2026-03-07 07:30:00+00");
    client.ask(&rule("010000")).await;
    assert_eq!(client.fired_by("09 04").await, "");
    assert_eq!(client.fired_by("09 05").await, "2026-03-09 05:00:00+00|2026-03-08 07:00:00+00");
    client.ask("DROP RULE nightly").await;
    assert_eq!(client.fired_by("20 00").await, "");
    assert_eq!(client.ask("TABLE tidewatch.schedule_positions").await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn occurrences_missed_in_downtime_fire_once() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = planned(Some(home.path()), "PRIMARY KEY").await;
    client.plan(1, DAILY).await;
    assert_eq!(client.fired_by("01 09").await, "1|01 08|NULL");
    client.plan(2, DAILY).await;
    database.close().await;
    for (day, fired) in
        [(1, ""), (5, "1|05 08|01 08, 2|05 08|NULL"), (5, ""), (3, ""), (6, "1|06 08|05 08, 2|06 08|05 08")]
    {
        let (database, mut client) = open(Some(home.path()), day, 12).await;
        assert_eq!(client.ask("FLUSH; DELETE FROM log RETURNING *").await, fired, "on day {day}");
        database.close().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disabled_rule_skips_its_occurrences_and_a_failed_one_keeps_them() {
    let (_database, mut client) = planned(None, "PRIMARY KEY").await;
    client.plan(1, DAILY).await;
    assert_eq!(client.fired_by("01 09").await, "1|01 08|NULL");
    client.ask("ALTER RULE tell DISABLE").await;
    assert_eq!(client.ask("SELECT next_due FROM tidewatch.rules").await, "NULL");
    assert_eq!(client.fired_by("03 09").await, "");
    client.plan(2, DAILY).await;
    client.ask("ALTER RULE tell ENABLE").await;
    assert_eq!(client.fired_by("03 10").await, "");
    assert_eq!(client.fired_by("04 09").await, "1|04 08|01 08, 2|04 08|NULL");

    client.ask("DELETE FROM plans WHERE id = 2; ALTER TABLE log ADD CONSTRAINT shut CHECK (id < 0)").await;
    assert_eq!([client.fired_by("05 09").await, client.fired_by("06 09").await], ["", ""]);
    client.ask("ALTER TABLE log DROP CONSTRAINT shut; ALTER RULE tell RETRY").await;
    assert_eq!(client.fired_by("06 10").await, "1|05 08|04 08, 1|06 08|05 08");
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_keep_their_past_when_their_table_is_rewritten() {
    for key in ["PRIMARY KEY", ""] {
        let (_database, mut client) = planned(None, key).await;
        client.plan(1, DAILY).await;
        assert_eq!(client.fired_by("01 09").await, "1|01 08|NULL");
        client.plan(2, DAILY).await;
        client.ask("ALTER TABLE plans DROP note, ADD rank int DEFAULT 7").await;
        assert_eq!(client.fired_by("02 09").await, "1|02 08|01 08, 2|02 08|NULL");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_may_change_the_rows_that_are_due() {
    let (_database, mut client) = planned(None, "PRIMARY KEY").await;
    let rule = "CREATE RULE tidy ON SCHEDULE plans (schedule) AS due DO (
        DELETE FROM public.plans WHERE id IN (SELECT id FROM due WHERE _previous IS NOT NULL))";
    client.ask(rule).await;
    client.plan(1, DAILY).await;
    for (time, fired) in [("01 09", "1|01 08|NULL"), ("02 09", "1|02 08|01 08"), ("03 09", "")] {
        assert_eq!(client.fired_by(time).await, fired);
    }
    assert_eq!(client.ask("TABLE tidewatch.schedule_positions").await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_is_checked_whenever_it_is_written() {
    let (database, mut client) = client::start("CREATE TABLE plans (id int PRIMARY KEY, schedule text)").await;
    let mut other = Client(database.session());
    client.plan(1, "soon").await;
    assert_eq!(client.code(RULE).await, "22007");
    client.ask("UPDATE plans SET schedule = NULL").await;
    other.ask("BEGIN; INSERT INTO plans VALUES (2, 'soon')").await;
    client.ask(RULE).await;
    assert_eq!(other.code("COMMIT").await, "40001");
    for sql in [
        "INSERT INTO plans VALUES (2, 'soon')",
        "UPDATE plans SET schedule = 'soon'",
        "INSERT INTO plans VALUES (1, NULL) ON CONFLICT (id) DO UPDATE SET schedule = 'soon'",
        "CREATE RULE fixed ON SCHEDULE 'soon' DO (DELETE FROM log)",
    ] {
        let error = client.error(sql).await;
        assert!(error.code.as_str() == "22007" && error.hint.is_some(), "{sql}: {error}");
    }
    client.ask("DROP RULE tell").await;
    client.plan(2, "soon").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_share_a_schedule_are_one_run_and_one_stored_place() {
    let (database, mut client) = planned(None, "PRIMARY KEY").await;
    client.ask(&format!("INSERT INTO plans SELECT i, '{DAILY}' FROM generate_series(1, 20000) i")).await;
    client.ask("ADVANCE CLOCK TO '2026-03-01 08:00+00'").await;
    assert_eq!(client.ask("SELECT rows_in, rows_out FROM tidewatch.rule_runs").await, "20000|20000");
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.schedule_positions").await, "1");
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.schedule_exceptions").await, "0");
    let commit = database.last_commit();
    client.ask("FLUSH").await;
    assert_eq!(database.last_commit(), commit);
}

#[tokio::test(flavor = "multi_thread")]
async fn few_rows_or_many_fire_in_order_of_key_whatever_their_schedules() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = planned(Some(home.path()), "PRIMARY KEY").await;
    // Rows 0 and 50 are due at one o'clock, and the others at two, by seven different texts.
    let schedule = "format('DTSTART:2020010%sT0%s0000Z RRULE:FREQ=DAILY', 7 - i % 7, 1 + least(i % 50, 1))";
    client.ask(&format!("INSERT INTO plans SELECT i, {schedule} FROM generate_series(0, 99) i")).await;
    assert_eq!(client.fired_by("01 01").await, "0|01 01|NULL, 50|01 01|NULL");
    let others = Vec::from_iter((1..100).filter(|&id| id != 50).map(|id| format!("{id}|01 02|NULL")));
    assert_eq!(client.fired_by("01 02").await, others.join(", "));
    database.close().await;

    let (_database, mut client) = open(Some(home.path()), 1, 3).await;
    assert_eq!(client.fired_by("02 01").await, "0|02 01|01 01, 50|02 01|01 01");
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.schedule_positions").await, "9");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_clock_fires_a_rule_with_no_write() {
    let (database, mut client) = client::start("CREATE TABLE log (due timestamptz, at timestamptz)").await;
    let mut watcher = Client(database.session());
    let query = "SUBSCRIBE SELECT 1 FROM log WHERE at >= due";
    let Ok(Reply::Rows(mut rows)) = watcher.reply(query).await else { panic!("{query}") };
    let rule = "CREATE RULE beat ON SCHEDULE 'DTSTART:20000101T000000Z RRULE:FREQ=SECONDLY' AS s
        DO (INSERT INTO log SELECT _due, now() FROM s)";
    client.ask(rule).await;
    while client.ask("SELECT count(DISTINCT due) >= 2 FROM log WHERE at >= due").await == "f" {
        rows.next(100).await.unwrap();
    }
}
