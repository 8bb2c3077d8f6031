//! Records in.

use std::ops::RangeInclusive;

use tokio_postgres::Client;

use super::front::Front;
use super::{Kcat, Mock, health, until};
use crate::support::{Server, rows};

fn lines(numbers: RangeInclusive<usize>, padding: usize) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"padding\":\"{}\"}}\n", "x".repeat(padding))).collect()
}

/// Defines the source `bus` of the stream `s`, on the topic `t`.
async fn source(client: &Client, kcat: &Kcat, options: &str) {
    rows(client, &format!("CREATE OR REPLACE SOURCE bus INTO s WITH ({}, {options})", kcat.options("t"))).await;
}

async fn with_stream(definition: &str) -> (Server, Client) {
    let server = Server::start(&["serve", "--memory", "--clock", "2026-03-07T12:00:00Z"]);
    let client = server.connect().await;
    rows(&client, &format!("CREATE STREAM s {definition}")).await;
    (server, client)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_record_is_lost_or_doubled_by_a_kill() {
    let (mock, mut server) = (Mock::start(3), Server::start(&["serve"]));
    let (client, mut random, mut last) = (server.connect().await, fastrand::Rng::with_seed(7), 0);
    rows(&client, "CREATE STREAM s (n int CHECK (n % 100 <> 0), kafka_partition int, kafka_offset bigint)").await;
    source(&client, &mock.kcat, "format = 'json'").await;
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"].repeat(2) {
        let first = last + 1;
        last += random.usize(3000..6000);
        let (kcat, codec) = (mock.kcat.clone(), format!("compression.codec={codec}"));
        let arguments = ["-X", "batch.num.messages=50", "-X", "sticky.partitioning.linger.ms=0", "-X"];
        let producer = std::thread::spawn(move || {
            kcat.produce("t", &[&arguments[..], &[&codec]].concat(), lines(first..=last, 20))
        });
        // The kill comes while records are arriving.
        until(&server.connect().await, "sources", &format!("rows_read + rows_rejected >= {first}")).await;
        server = server.restart();
        producer.join().unwrap();
    }
    let client = server.connect().await;
    until(&client, "sources", &format!("rows_read + rows_rejected >= {last} AND lag = 0")).await;
    let mut found = rows(&client, "SELECT kafka_partition, kafka_offset, n FROM s").await;
    let held = mock.kcat.run(&["-C", "-t", "t", "-e", "-q", "-X", "fetch.wait.max.ms=10", "-f", "%p|%o|%s\n"], b"");
    let held = held.lines().map(|line| line.split_once(',').unwrap().0.replace("{\"n\":", ""));
    let mut expected: Vec<_> = held.filter(|line| !line.ends_with("00")).collect();
    found.sort();
    expected.sort();
    assert!(found == expected && found.len() == last - last / 100);
    let rejected = "SELECT count(*), count(DISTINCT place) FROM tidewatch.rejected_rows";
    assert_eq!(rows(&client, rejected).await, [format!("{0}|{0}", last / 100)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn records_become_rows_or_rejections() {
    let mock = Mock::start(1);
    let columns = "(kafka_key int, n int, kafka_offset bigint, note text DEFAULT '-', kafka_timestamp timestamptz)";
    let (_server, client) = with_stream(columns).await;
    let records: [&[u8]; 8] = [
        b"1\t{\"n\":1,\"kafka_offset\":99}",
        b"2\t{\n  \"N\": 2,\n  \"note\": \"a\"\n}",
        b"\t[{\"n\":3},{\"n\":\"x\"},{\"n\":4}]",
        b"five\t{\"n\":5}",
        b"6\t",
        b"7\t{\"n\":",
        b"8\t\xff",
        b"9\t{\"n\":9}",
    ];
    mock.kcat.produce("t", &["-p", "2", "-K", "\t", "-D", ";", "-Z"], records.join(&b';'));
    source(&client, &mock.kcat, "format = 'json'").await;
    until(&client, "sources", "position = '0:0 1:0 2:8 3:0'").await;
    let read = rows(&client, "SELECT kafka_key, n, kafka_offset, note FROM s").await;
    assert_eq!(read, ["1|1|0|-", "2|2|1|a", "|3|2|-", "|4|2|-", "9|9|7|-"]);
    let stamp = mock.kcat.run(&["-C", "-t", "t", "-p", "2", "-c", "1", "-q", "-f", "%T"], b"");
    assert_eq!(
        rows(&client, "SELECT (extract(epoch FROM kafka_timestamp) * 1000)::bigint FROM s WHERE n = 1").await,
        [stamp]
    );
    let rejected = [
        r#"partition 2, offset 2|{"n":"x"}|22P02"#,
        r#"partition 2, offset 3|{"n":5}|22P02"#,
        "partition 2, offset 4|6|22004",
        r#"partition 2, offset 5|{"n":|22P02"#,
        r"partition 2, offset 6|\xFF|22021",
    ];
    assert_eq!(rows(&client, "SELECT place, record, code FROM tidewatch.rejected_rows").await, rejected);

    for (topic, (options, record)) in [
        ("format = 'csv'", "1,\"a,b\""),
        ("format = 'csv', delimiter = ';'", "1;a,b"),
        ("format = 'xml'", "<r n='1'><note>a,b</note></r>"),
        (r"format = 'regex', pattern = '(?<n>\d+) (?<note>.*)'", "1 a,b"),
    ]
    .into_iter()
    .enumerate()
    {
        mock.kcat.produce(&topic.to_string(), &[], record);
        let define = format!(
            "CREATE TABLE t{topic} (n int, kafka_offset bigint NOT NULL, note text);
             CREATE SOURCE s{topic} INTO t{topic} WITH ({}, {options})",
            mock.kcat.options(&topic.to_string())
        );
        rows(&client, &define).await;
        until(&client, "sources", &format!("name = 's{topic}' AND rows_read + rows_rejected = 1")).await;
        assert_eq!(rows(&client, &format!("TABLE t{topic}")).await, ["1|0|a,b"], "{options}");
    }
    let mistyped = format!(
        "CREATE STREAM m (kafka_offset text); CREATE SOURCE n INTO m WITH ({}, format = 'json')",
        mock.kcat.options("t")
    );
    assert_eq!(client.batch_execute(&mistyped).await.unwrap_err().code().unwrap().code(), "42804");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_watermark_waits_for_the_slowest_partition() {
    let mock = Mock::start(1);
    let front = Front::start(&mock, None).await;
    let (_server, client) = with_stream("(at timestamptz) WITH (rowtime = 'at', lateness = '1 minute')").await;
    let send =
        |partition, time| mock.kcat.produce("t", &["-p", partition], format!("{{\"at\":\"2026-03-07 {time}Z\"}}"));
    let watermark =
        async || rows(&client, "SELECT to_char(watermark, 'HH24:MI') FROM tidewatch.streams WHERE name = 's'").await;
    send("0", "10:00");
    send("1", "09:00");
    send("2", "08:00");
    front.rules().stalled = Some(2);
    source(&client, &front.kcat, "format = 'json'").await;
    until(&client, "sources", "rows_read = 2 AND lag = 1").await;
    assert_eq!(watermark().await, [""]);

    // However long it takes, a partition that has records waiting is not idle.
    rows(&client, "ADVANCE CLOCK TO '2026-03-07 13:00Z'").await;
    send("0", "10:10");
    send("1", "09:10");
    until(&client, "sources", "rows_read = 4").await;
    assert_eq!(watermark().await, [""]);

    // The empty one is, by now.
    front.rules().stalled = None;
    until(&client, "sources", "rows_read = 5").await;
    assert_eq!(watermark().await, ["07:59"]);
    send("2", "11:00");
    until(&client, "sources", "rows_read = 6").await;
    assert_eq!(watermark().await, ["09:09"]);

    rows(&client, "ADVANCE CLOCK TO '2026-03-07 13:00:05Z'").await;
    until(&client, "streams", "name = 's' AND watermark = '2026-03-07 10:59Z'").await;
    assert_eq!(rows(&client, "SELECT count(*) FROM tidewatch.late_rows").await, ["0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_follows_leaders_and_new_partitions_and_outlasts_an_outage() {
    let mock = Mock::start(1);
    let (front, (server, client)) = (Front::start(&mock, None).await, with_stream("(n int)").await);
    front.rules().hidden_partitions = 1;
    mock.kcat.produce("t", &["-p", "0"], lines(0..=0, 0));
    source(&client, &front.kcat, "format = 'json', start = 'end'").await;
    until(&client, "sources", "position = '0:1 1:0 2:0'").await;

    front.rules().moves = 1;
    mock.kcat.produce("t", &["-p", "0"], lines(1..=1, 0));
    until(&client, "sources", "rows_read = 1").await;
    mock.kcat.produce("t", &["-p", "3"], lines(2..=2, 0));
    front.rules().hidden_partitions = 0;
    until(&client, "sources", "rows_read = 2").await;

    front.rules().is_down = true;
    until(&client, "sources", &format!("error LIKE '%broker {}%'", front.kcat.brokers)).await;
    assert!(health(&server).starts_with("HTTP/1.1 503"));
    mock.kcat.produce("t", &["-p", "1"], lines(3..=3, 0));
    front.rules().is_down = false;
    until(&client, "sources", "rows_read = 3 AND error IS NULL").await;
    assert!(health(&server).starts_with("HTTP/1.1 200"));
    assert_eq!((rows(&client, "TABLE s").await, front.rules().moves), (vec!["1".into(), "2".into(), "3".into()], 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn records_that_kafka_has_deleted_are_not_passed_in_silence() {
    let mock = Mock::start(1);
    let (front, (_server, client)) = (Front::start(&mock, None).await, with_stream("(n int)").await);
    source(&client, &front.kcat, "format = 'json'").await;
    until(&client, "sources", "position IS NOT NULL").await;
    front.rules().stalled = Some(0);
    mock.kcat.produce("t", &["-p", "0"], lines(0..=699, 10_000));
    until(&client, "sources", "error LIKE 'partition 0, offsets 0 to %deleted before they were read%skip_lost%'").await;

    front.rules().stalled = None;
    source(&client, &front.kcat, "format = 'json', skip_lost = true").await;
    until(&client, "sources", "position LIKE '0:700 %' AND error IS NULL").await;
    let told = rows(&client, "SELECT place FROM tidewatch.rejected_rows").await;
    assert_eq!(told, rows(&client, "SELECT 'partition 0, offsets 0 to ' || min(n) - 1 FROM s").await);

    // Another cluster's topic of the same name is shorter.
    let other = Mock::start(1);
    source(&client, &other.kcat, "format = 'json'").await;
    until(&client, "sources", "error LIKE '%not the one that was read before%'").await;
}
