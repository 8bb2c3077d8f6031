//! `tidewatch compile`, and what its SQL does when it is applied.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use futures_util::StreamExt;
use tokio_postgres::Client;

use crate::support::{Process, Server, rows, tidewatch};
use crate::{complaint, output, soon};

/// Each subscriber has a device whose messages go to `alerts.jsonl`.
const SUBSCRIBERS: &str = "
    INSERT INTO tidewatch.subscribers (id, locale) VALUES ('ann', 'en-US'), ('bob', 'fr-FR'), ('cy', 'en-US');
    INSERT INTO tidewatch.devices (subscriber, name, channel, address)
      SELECT id, 'desk', 'outfile', id FROM tidewatch.subscribers";

fn server() -> Server {
    Server::start(&["serve", "--clock", "2026-03-07T09:00:00Z"])
}

/// Writes the tests' own application, with this as its event rule.
fn define(folder: &Path, action: &str) {
    let stylesheet = |word| {
        format!(
            "<x:stylesheet version='1.0' xmlns:x='http://www.w3.org/1999/XSL/Transform'>\
             <x:template match='notification'><i>{word} <x:value-of select='Clock'/></i></x:template></x:stylesheet>"
        )
    };
    fs::create_dir_all(folder.join("fr")).unwrap();
    fs::write(folder.join("reached.xslt"), stylesheet("at")).unwrap();
    fs::write(folder.join("fr/reached.xslt"), stylesheet("à")).unwrap();
    fs::write(folder.join("instance.xml"), include_str!("instance.xml")).unwrap();
    fs::write(folder.join("application.xml"), include_str!("application.xml").replace("ACTION", action)).unwrap();
}

fn compile(folder: &Path) -> Command {
    let mut command = tidewatch(folder);
    command.args(["compile", "application.xml", "--instance", "instance.xml"]);
    command
}

/// Compiles the definition in the server's folder, and applies it twice.
async fn apply(server: &Server) -> Client {
    fs::write(server.folder().join("application.sql"), output(&mut compile(&server.folder()))).unwrap();
    for _ in 0..2 {
        output(tidewatch(&server.folder()).args(["sql", "-f", "application.sql"]));
    }
    server.connect().await
}

/// Waits until a query has a row.
async fn until(server: &Server, query: &str) {
    let client = server.connect().await;
    let changes = client.query_raw(&format!("SUBSCRIBE {query}"), [0; 0]).await.unwrap();
    let mut operations = std::pin::pin!(changes.map(|row| row.unwrap().get::<_, String>("_op")));
    while soon(operations.next()).await.unwrap() == "ready" {}
}

/// Some members of each message in the file, once so many have been sent.
async fn messages(server: &Server, count: usize, members: &[&str]) -> Vec<String> {
    until(server, &format!("SELECT 1 FROM tidewatch.deliveries WHERE status = 'sent' HAVING count(*) >= {count}"))
        .await;
    let show = |line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        members.iter().map(|member| message[member].as_str().unwrap()).collect::<Vec<_>>().join("|")
    };
    let file = fs::read_to_string(server.folder().join("alerts.jsonl")).unwrap();
    let mut messages: Vec<_> = file.lines().map(show).collect();
    messages.sort();
    messages
}

#[tokio::test]
async fn a_target_is_told_once_when_the_high_reaches_it() {
    let server = server();
    define(
        &server.folder(),
        "SELECT dbo.ReachedNotify(w.SubscriberId, N'desk', NULL, q.Ticker, q.Last, q.At)
         FROM dbo.Quotes q, dbo.Peaks p, dbo.[Wishes] w
         WHERE p.Ticker = q.Ticker AND w.Ticker = q.Ticker AND p.Peak < w.[Limit] AND q.Last >= w.[Limit]
         UPDATE Peaks SET p.Peak = q.Last FROM Quotes q INNER JOIN Peaks p ON p.Ticker = q.Ticker AND p.Peak < q.Last
         INSERT Peaks SELECT Ticker, Last FROM Quotes WHERE Ticker NOT IN (SELECT p.Ticker FROM Peaks p)",
    );
    let client = apply(&server).await;
    let wishes = r#"INSERT INTO wishes (subscriberid, ticker, "limit", enabled)
        VALUES ('ann', 'AWKS', 71.00, 1), ('bob', 'awks', 71.80, 1), ('cy', 'AWKS', 71.00, 0)"#;
    client.batch_execute(&format!("{SUBSCRIBERS}; {wishes}")).await.unwrap();
    for (at, price) in [("09:00", 69.98), ("09:20", 70.35), ("09:40", 70.87), ("10:00", 71.55), ("10:20", 72.00)] {
        rows(&client, &format!("INSERT INTO quotes VALUES ('AWKS', {price}, '2026-03-07 {at}')")).await;
    }
    assert_eq!(
        rows(&client, r#"SELECT subscriber, "Clock" FROM reached ORDER BY id"#).await,
        ["ann|10:00", "bob|10:20"]
    );
    assert_eq!(
        messages(&server, 2, &["subscriber", "subject", "body"]).await,
        ["ann|Acme's desk: AWKS at 71.55|<i>at 10:00</i>", "bob|Acme's desk: AWKS at 72.00|<i>à 10:20</i>"]
    );
    let sql = fs::read_to_string(server.folder().join("application.sql")).unwrap();
    for part in ["--   line 69: NotificationBatchSize", "retry = '1 minute 30 seconds, 1 hour'", "digest_by = 'Ticker'"]
    {
        assert!(sql.contains(part), "{sql}");
    }
}

#[tokio::test]
async fn expressions_keep_their_meaning() {
    let cases = [
        ("Ticker + N'''s ' + CONVERT(nvarchar(20), Last * 100, 1)", "AWKS's 7,155.50"),
        ("CAST(Last AS int) + CAST(2.9 AS int) + '1' - -1", "76"),
        ("ISNULL(NULLIF(Ticker, 'awks'), 'same')", "same"),
        ("CASE Ticker WHEN 'x' THEN 1 WHEN 'Awks' THEN 2 ELSE 3 END", "2"),
        ("CASE WHEN Ticker LIKE 'a%' AND Ticker IN ('awks') AND 'a\\b' LIKE 'a\\_' THEN 'yes' END", "yes"),
        ("CONVERT(varchar, At)", "Jan 31 2026 11:59PM"),
        ("CONVERT(varchar, DATEADD(mm, 1, At), 101)", "02/28/2026"),
        ("CONVERT(varchar, DATEADD(dd, DATEDIFF(dd, 0, At + 1), 0), 120)", "2026-02-01 00:00:00"),
        ("CONVERT(varchar, CONVERT(datetime, '02.03.2026', 104), 12)", "260302"),
        ("DATEDIFF(month, At, '2026-02-01') + DATEDIFF(wk, At, '2026-02-01') + DATEDIFF(hh, At, '2026-02-01')", "3"),
        (
            "DATENAME(dw, At) + CAST(DATEPART(dw, At) AS varchar) + DATENAME(wk, At) + DATENAME(yy, GETDATE())",
            "Saturday752026",
        ),
        ("DATEDIFF(minute, '2026-03-07 08:30', GETUTCDATE())", "30"),
        ("LEN('ab  ') + CHARINDEX('k', Ticker) + FLOOR(1.5) + CEILING(1.5) + 7 / 2 + 7 % 2", "12"),
        ("SUBSTRING(Ticker, 2, 2) + SPACE(1) + REPLICATE('-', 2) + RIGHT(LOWER(Ticker), 1)", "WK --s"),
        ("(SELECT AVG(n) FROM (SELECT 1 AS n UNION ALL SELECT 2) x)", "1"),
        ("(SELECT TOP 1 t FROM (SELECT 'B' AS t UNION SELECT 'a' UNION SELECT NULL) x ORDER BY t DESC)", "B"),
        ("(SELECT COUNT(*) FROM Peaks WITH (NOLOCK))", "1"),
    ];
    let record = |(text, _): &(&str, &str)| {
        format!("INSERT [order log] (Text) SELECT CAST({text} AS nvarchar(99)) FROM Quotes\n")
    };
    let deletes = "SET NOCOUNT ON
        INSERT INTO Peaks VALUES ('awks', 1) INSERT INTO Peaks VALUES ('gone', 1) INSERT INTO Peaks VALUES ('too', 2)
        DELETE Peaks WHERE Peak = 2
        DELETE FROM Peaks FROM Peaks p LEFT JOIN Quotes q ON q.Ticker = p.Ticker WHERE q.Ticker IS NULL\n";
    let server = server();
    define(&server.folder(), &(deletes.to_owned() + &cases.iter().map(record).collect::<String>()));
    let client = apply(&server).await;
    rows(&client, "INSERT INTO quotes VALUES ('AWKS', 71.555, '2026-01-31 23:59:30')").await;
    let recorded = rows(&client, r#"SELECT text FROM "order log" ORDER BY n"#).await;
    assert_eq!(recorded, ["chronicle"].into_iter().chain(cases.map(|(_, value)| value)).collect::<Vec<_>>());
}

#[test]
fn what_cannot_be_translated_is_named_with_its_line() {
    let nested =
        |start: &str, open: &str, core, close: &str| [start, &open.repeat(22), core, &close.repeat(22)].concat();
    let folder = tempfile::tempdir().unwrap();
    for (action, expected) in [
        ("\nDECLARE @n int", "application.xml:43: <Action>: a statement that begins with DECLARE cannot be translated"),
        ("DELETE Peaks\n\nWHERE Nothing = 1", ":44: <Action>: there is no column Nothing"),
        ("DELETE Peaks\nWHERE Peak = )", ":43: <Action>: the T-SQL cannot be read"),
        ("DELETE Peaks WHERE SOUNDEX(Ticker) = ''", "the function SOUNDEX"),
        ("DELETE Other.dbo.Peaks", "is in another database"),
        ("SELECT dbo.ReachedNotify('ann')", "is given 1 values for 6 fields"),
        (&format!("DELETE Peaks WHERE Peak = 1{}", "+1".repeat(5000)), "more than 200 operators deep"),
        (&format!("INSERT Peaks {}SELECT 1", "SELECT 1 UNION ".repeat(6000)), "more than 200 operators deep"),
        (&nested("DELETE Peaks WHERE Peak = ", "DATEPART(week, ", "Peak", ")"), "translation would be too long"),
        (&nested("DELETE Peaks WHERE Ticker = ", "NULLIF(", "Ticker", ", '')"), "translation would be too long"),
        (&nested("INSERT Peaks SELECT * FROM ", "(SELECT *, *, * FROM ", "Peaks", ") p"), "would be too long"),
        (
            &format!("DELETE Peaks FROM JSON_TABLE('', '' COLUMNS ({}", "NESTED PATH '' COLUMNS (".repeat(3900)),
            "too deeply",
        ),
        ("DELETE Peaks]]></Action>\n<Novelty>1</Novelty><Action><![CDATA[", ":43: <Novelty>: it cannot be translated"),
    ] {
        define(folder.path(), action);
        let complaint = complaint(&mut compile(folder.path()));
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[tokio::test]
async fn the_compiled_example_notifies_as_the_demo_does() {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let (written, compiled) = (server(), server());
    for name in ["application.xml", "instance.xml", "stocks.xslt"] {
        fs::copy(root.join("../../examples/stocks").join(name), compiled.folder().join(name)).unwrap();
    }
    let clients = [written.connect().await, apply(&compiled).await];
    rows(&clients[0], &fs::read_to_string(root.join("src/demo/alerts.sql")).unwrap()).await;
    rows(&clients[0], "CREATE CHANNEL outfile WITH (type = 'file', path = 'alerts.jsonl')").await;
    for (client, key) in clients.iter().zip(["subscriber", "subscriberid"]) {
        let subscriptions = format!(
            "INSERT INTO watches ({key}, symbol, target) VALUES ('ann', 'A', 10), ('ann', 'B', 99), ('bob', 'A', 12);
             INSERT INTO mornings ({key}, schedule) VALUES ('ann', 'DTSTART:20260101T080000Z RRULE:FREQ=DAILY')"
        );
        rows(client, &format!("{SUBSCRIBERS}; {subscriptions}")).await;
    }

    let batches = [&[("A", 9), ("B", 5)][..], &[("A", 10), ("A", 11)], &[("A", 8)], &[("A", 13), ("B", 4)]];
    fs::create_dir(compiled.folder().join("events")).unwrap();
    let mut count = 0;
    for batch in batches {
        let values: Vec<_> = batch.iter().map(|(symbol, price)| format!("('{symbol}', {price})")).collect();
        rows(&clients[0], &format!("INSERT INTO ticks VALUES {}", values.join(", "))).await;
        let events =
            batch.iter().map(|(symbol, price)| format!("<t><Symbol>{symbol}</Symbol><Price>{price}</Price></t>"));
        let document = format!("<all>{}</all>", events.collect::<String>());
        count += batch.len();
        fs::write(compiled.folder().join(format!("events/{count}.xml")), document).unwrap();
        until(&compiled, &format!("SELECT 1 FROM tidewatch.sources WHERE rows_read = {count}")).await;
    }

    for (server, client) in [&written, &compiled].into_iter().zip(&clients) {
        // The alerts would expire before the morning.
        messages(server, 2, &[]).await;
        rows(client, "ADVANCE CLOCK TO '2026-03-08T08:00:00Z'").await;
        messages(server, 3, &[]).await;
        rows(client, "INSERT INTO ticks VALUES ('A', 10.5)").await;
        assert_eq!(
            messages(server, 4, &["subscriber", "body"]).await,
            [
                "ann|A peaked at 13.00, B peaked at 5.00",
                "ann|A reached 10.50",
                "ann|A reached 11.00",
                "bob|A reached 13.00"
            ]
        );
    }
}

#[test]
fn alerts_come_in_the_demo() {
    let mut server = Server::start(&["demo", "alerts"]);
    let mut commands = server.process.lines.by_ref().map(Result::unwrap).filter(|line| line.contains(" --data "));
    let shell =
        |command: String| Process::spawn(Command::new("/bin/sh").args(["-c", &format!("exec {command}")]).env_clear());
    let mut watch = shell(commands.next().unwrap());
    for command in commands.take(2) {
        assert!(shell(command).child.wait().unwrap().success());
    }
    assert!(watch.lines.any(|line| line.unwrap().contains("MINE")));
}
