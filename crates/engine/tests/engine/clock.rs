//! Live queries and materialized views that follow the clock.

use tidewatch_engine::{Database, Event, Options};

use crate::client::{self, Client};
use crate::live::{started, told};

/// A database whose clock stands at the start of 7 March 2026, with sensors last seen then and five seconds later.
async fn stopped(workers: usize) -> (Database, Client) {
    let database = Database::open(Options { workers, clock: Some(0), ..Options::default() }).await.unwrap();
    let mut client = Client(database.session());
    client.ask("ADVANCE CLOCK TO '2026-03-07 00:00+00'").await;
    client.ask("CREATE TABLE sensors (id int PRIMARY KEY, seen timestamptz)").await;
    client.ask("INSERT INTO sensors VALUES (1, now()), (2, now() + interval '5 seconds'), (3, NULL)").await;
    (database, client)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_enters_at_the_microsecond_that_it_is_due() {
    for workers in [1, 3] {
        let (database, mut client) = stopped(workers).await;
        let queries = [
            "SELECT id FROM sensors WHERE seen < now() - interval '10 seconds'",
            "SELECT id FROM sensors WHERE now() - seen > interval '10 seconds'",
            "SELECT id FROM sensors WHERE now() - seen >= interval '10 seconds'",
        ];
        let mut feed = started(&database, &queries).await;
        for (time, expected) in [
            ("09.999999", &[][..]),
            ("10", &["commit 2: +[1]"]),
            ("10.000001", &["commit 0: +[1] 1: +[1]"]),
            ("59", &["commit 0: +[2] 1: +[2] 2: +[2]"]),
        ] {
            client.ask(&format!("ADVANCE CLOCK TO '2026-03-07 00:00:{time}+00'")).await;
            assert_eq!(told(&mut client, &mut feed).await, expected, "at {time}");
        }
        client.ask("UPDATE sensors SET seen = now() WHERE id = 1").await;
        assert_eq!(told(&mut client, &mut feed).await, ["commit 0: -[1] 1: -[1] 2: -[1]"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn time_moves_through_aggregates_outer_joins_and_the_select_list() {
    let (database, mut client) = stopped(3).await;
    let queries = [
        "SELECT count(*) FROM sensors WHERE seen >= now()",
        "SELECT a.id, coalesce(b.id, 0) FROM sensors a LEFT JOIN sensors b ON b.id = a.id AND b.seen >= now()",
        "SELECT extract(epoch FROM now() - seen)::int FROM sensors WHERE id = 2",
    ];
    let mut feed = started(&database, &queries).await;
    client.ask("ADVANCE CLOCK TO now() + interval '2 seconds'").await;
    assert_eq!(told(&mut client, &mut feed).await, ["commit 0: [2]>[1] 1: [1, 1]>[1, 0] 2: [-5]>[-3]"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_materialized_view_turns_the_day_in_the_zone_that_made_it() {
    let (_database, mut client) = stopped(1).await;
    client.ask("SET TIME ZONE 'Asia/Tokyo'; CREATE MATERIALIZED VIEW today AS SELECT current_date; RESET ALL").await;
    for (time, day) in [("14:59:59", "2026-03-07"), ("15:00", "2026-03-08")] {
        client.ask(&format!("ADVANCE CLOCK TO '2026-03-07 {time}+00'")).await;
        assert_eq!(client.ask("SELECT *, current_date FROM today").await, format!("{day}|2026-03-07"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_clock_only_goes_forward() {
    let (_database, mut client) = stopped(1).await;
    assert_eq!(client.code("ADVANCE CLOCK TO '2026-03-06'").await, "22023");
    assert_eq!(client.code("ADVANCE CLOCK TO 'infinity'").await, "22023");
    assert_eq!(client.ask("SELECT now()").await, "2026-03-07 00:00:00+00");
    assert_eq!(client.code("BEGIN; ADVANCE CLOCK TO '2026-03-08'").await, "25001");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_clock_changes_a_result_with_no_write() {
    let (database, mut client) = client::start("").await;
    assert_eq!(client.code("ADVANCE CLOCK TO '2100-01-01'").await, "55000");
    let mut feed = started(&database, &["SELECT now()"]).await;
    assert!(matches!(feed.next().await, Event::Commit { .. }));
}
