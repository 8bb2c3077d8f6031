//! Defining, replacing and dropping sources, and what their targets ask of rows.

use tidewatch_engine::sources::{Delivery, Part};
use tidewatch_engine::{Database, Options};

use super::{Rig, lines};

#[tokio::test]
async fn a_definition_is_checked_when_it_is_made() {
    let rig = Rig::new().await;
    rig.ask("CREATE STREAM t (uri text, agent text NOT NULL); CREATE VIEW v AS SELECT 1; CREATE STREAM u (x int)")
        .await;
    let cases = [
        ("t WITH (type = 'pigeon')", "22023", "pigeon"),
        ("t WITH (type = 'pipe')", "22023", "\"type\""),
        ("SCHEMA app WITH (…, format = 'csv')", "22023", "cannot fill a schema"),
        ("SCHEMA app WITH (type = 'postgres')", "22023", "\"url\""),
        ("SCHEMA app WITH (type = 'postgres', url = 'host=x password=y')", "22023", "\"url\""),
        ("SCHEMA app WITH (type = 'postgres', url = 'postgres://a@%2Fnone/c?sslmode=x')", "22023", "sslmode"),
        (
            "SCHEMA app WITH (type = 'postgres', url = 'postgres://a@%2Fnone/c?sslmode=verify-ca')",
            "22023",
            "verify-full",
        ),
        ("SCHEMA app WITH (type = 'postgres', url = 'postgres://a@%2Fnone/c?gssencmode=x')", "0A000", "keyword"),
        ("SCHEMA app WITH (type = 'postgres', url = 'postgres://a:b@%2Fnone', password = 'c')", "22023", "already"),
        ("SCHEMA app WITH (type = 'postgres', url = 'postgres://a@%2Fnone')", "22023", "\"publication\""),
        ("t WITH (type = 'postgres', url = 'postgres://a@%2Fnone', publication = 'p')", "22023", "own tables"),
        ("t WITH (type = 'file', format = 'csv')", "22023", "\"path\""),
        ("t WITH (type = 'file', path = 'a[', format = 'csv')", "22023", "invalid path"),
        ("t WITH (…, format = 'json', delimiter = ';')", "22023", "unrecognized parameter \"delimiter\""),
        ("t WITH (…, format = 'csv', format = 'csv')", "22023", "more than once"),
        ("t WITH (…, format = 'csv', start = 'middle')", "22023", "\"start\""),
        ("t WITH (…, format = 'csv', encoding = 'utf-16')", "0A000", "utf-16"),
        ("t WITH (…, format = 'csv', time_format = '%d/%m/%Y')", "22023", "no year"),
        ("t WITH (…, format = 'regex')", "22023", "\"pattern\""),
        ("t WITH (…, format = 'regex', pattern = '(?<agent>')", "2201B", "unclosed group"),
        ("t WITH (…, format = 'regex', pattern = '(.*)')", "22023", "no named group"),
        ("t WITH (…, format = 'regex', pattern = '(?<uri>.*)')", "42P17", "\"agent\" of \"t\" needs a value"),
        ("t WITH (…, format = 'common')", "42P17", "\"agent\" of \"t\" needs a value"),
        ("u WITH (…, format = 'combined')", "42P17", "no column of \"u\""),
        ("v WITH (…, format = 'csv')", "0A000", "view"),
        ("nothing WITH (…, format = 'csv')", "42P01", "nothing"),
        ("tidewatch.rejected_rows WITH (…, format = 'csv')", "42501", ""),
    ];
    for (rest, code, words) in cases {
        let sql = format!("CREATE SOURCE s INTO {}", rest.replace('…', "type = 'file', path = 'none'"));
        let error = rig.database.execute(&sql, &[]).await.expect_err(&sql);
        assert!(error.code.as_str() == code && error.message.contains(words), "{sql}: {error:?}");
    }
}

#[tokio::test]
async fn a_replaced_source_keeps_its_position_and_a_dropped_one_leaves_nothing() {
    let rig = Rig::new().await;
    rig.ask("CREATE STREAM t (n int, m int)").await;
    rig.append("log", lines(1..=2));
    rig.source("log", "format = 'regex', pattern = '(?<n>.*)'").await;
    rig.until("rows_read = 2").await;
    rig.source("log", "format = 'regex', pattern = '(?<n>.*)'").await;
    assert_eq!(rig.ask("SELECT lag FROM tidewatch.sources").await, "0");
    rig.source("log*", "format = 'regex', pattern = '(?<m>.*)', start = 'end'").await;
    rig.append("log", lines(3..=3));
    rig.until("rows_read = 3").await;
    assert_eq!(rig.ask("SELECT * FROM t").await, "1|NULL, 2|NULL, NULL|3");

    rig.ask("ALTER SOURCE src RENAME TO other").await;
    rig.ask("CREATE SOURCE IF NOT EXISTS other INTO t WITH (type = 'file', path = 'none', format = 'csv')").await;
    assert_eq!(rig.ask("SELECT name, type, target, rows_read FROM tidewatch.sources").await, "other|file|t|3");
    assert_eq!(rig.database.execute("DROP STREAM t", &[]).await.unwrap_err().code.as_str(), "2BP01");
    rig.ask("DROP STREAM t CASCADE; DROP SOURCE IF EXISTS other").await;
    assert_eq!(
        rig.ask("SELECT id FROM tidewatch.sources UNION SELECT source FROM tidewatch.source_positions").await,
        ""
    );
}

#[tokio::test]
async fn a_source_that_was_changed_meanwhile_commits_nothing() {
    let database = Database::open(Options::default()).await.unwrap();
    let define =
        |path| format!("CREATE OR REPLACE SOURCE s INTO t WITH (type = 'file', path = '{path}', format = 'csv')");
    database.execute(&format!("CREATE STREAM t (n int); {}", define("a")), &[]).await.unwrap();
    let mut sources = database.sources(|_| Ok(Vec::new())).unwrap();
    assert_eq!(crate::start(&database).err().unwrap().code.as_str(), "55006");
    for change in [define("b"), "DROP SOURCE s".into()] {
        let source = sources.list().await.unwrap().0.remove(0);
        let mut intake = sources.intake(source);
        database.execute(&change, &[]).await.unwrap();
        let delivery =
            Delivery { parts: vec![Part { name: "1".into(), state: Some("2".into()) }], ..Delivery::default() };
        assert_eq!(intake.commit(delivery, |_, _| unreachable!()).await.unwrap_err().code.as_str(), "55000");
        assert_eq!(intake.position(), []);
    }
}

#[tokio::test]
async fn a_row_that_breaks_a_rule_is_rejected_alone() {
    let rig = Rig::new().await;
    rig.ask("CREATE STREAM t (at timestamptz, n int NOT NULL DEFAULT 7 CHECK (n > 0)) WITH (rowtime = 'at', lateness = '1 day')")
        .await;
    let records = [r#""n": 1"#, r#""n": -1"#, r#""other": 1"#, r#""n": null"#, r#""n": "x""#, r#""n": 2"#];
    rig.append(
        "log",
        records.map(|field| format!("{{\"at\": \"1999-12-31 09:00\", {field}}}\n")).concat() + "{\"n\": 3}\n",
    );
    let path = rig.path("log");
    let define = format!("CREATE SOURCE src INTO t WITH (type = 'file', path = '{}', format = 'json')", path.display());
    rig.ask(&format!("SET TIME ZONE 'Asia/Tokyo'; {define}")).await;
    rig.until("rows_read = 3 AND rows_rejected = 4").await;
    assert_eq!(rig.ask("SELECT n FROM t WHERE at = '1999-12-31 00:00Z'").await, "1, 7, 2");
    assert_eq!(
        rig.ask("SELECT source, place, code FROM tidewatch.rejected_rows ORDER BY place").await,
        "src|log, line 2|23514, src|log, line 4|23502, src|log, line 5|22P02, src|log, line 7|23502"
    );
    assert_eq!(rig.ask("SELECT record FROM tidewatch.rejected_rows WHERE place LIKE '%7'").await, "{\"n\": 3}");
}

#[tokio::test]
async fn a_table_keeps_its_keys() {
    let rig = Rig::new().await;
    rig.ask(
        "CREATE TABLE kinds (kind text PRIMARY KEY); INSERT INTO kinds VALUES ('a');
         CREATE TABLE t (id serial, n int UNIQUE, kind text REFERENCES kinds, twice int GENERATED ALWAYS AS (2 * n) STORED)",
    )
    .await;
    rig.append("t.csv", "n,kind,twice\n1,a,0\n1,a,0\n2,b,0\n3,a,0\n");
    rig.source("t.csv", "format = 'csv'").await;
    rig.until("rows_read = 2").await;
    assert_eq!(rig.ask("SELECT n, twice FROM t WHERE id > 0 ORDER BY id").await, "1|2, 3|6");
    assert_eq!(rig.ask("SELECT record, code FROM tidewatch.rejected_rows").await, "1,a,0|23505, 2,b,0|23503");
}

#[tokio::test]
async fn a_file_that_needs_an_option_is_read_once_it_is_set() {
    let rig = Rig::new().await;
    rig.ask("CREATE STREAM t (n int)").await;
    rig.append("t.csv", "Numbers of the week\nn\n1\n");
    rig.source("t.csv", "format = 'csv'").await;
    rig.until("error LIKE '%line 2. Set skip = 1 %'").await;
    rig.source("t.csv", "format = 'csv', skip = 1").await;
    rig.until("rows_read = 1 AND error IS NULL").await;
}

#[tokio::test]
async fn a_stream_is_not_idle_while_its_source_is_behind() {
    let mut rig = Rig::new().await;
    rig.sources.take().unwrap().stop().await;
    rig.ask("CREATE STREAM t (at timestamptz) WITH (rowtime = 'at', lateness = '1 second', idle = '1 minute')").await;
    rig.append("t.csv", "at\n2000-01-01 00:10\n");
    rig.source("t.csv", "format = 'csv'").await;
    rig.ask("ADVANCE CLOCK TO '2000-01-01 01:00'").await;
    rig.sources = Some(crate::start(&rig.database).unwrap());
    rig.until("rows_read = 1").await;
    assert_eq!(rig.ask("SELECT count(*) FROM tidewatch.late_rows").await, "0");
}

#[tokio::test]
async fn an_xml_file_is_read_when_its_root_ends() {
    let rig = Rig::new().await;
    rig.ask("CREATE STREAM t (symbol text, price numeric(6,2))").await;
    rig.source("*.xml", "format = 'xml'").await;
    rig.append("1.xml", "<?xml version='1.0'?>\n<all xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>\n");
    rig.append("1.xml", "<e><Symbol>A&amp;B</Symbol><Price>1</Price></e><!-- </all> -->\n");
    rig.until("position LIKE '%waiting%'").await;
    assert_eq!(rig.ask("TABLE t").await, "");
    rig.append("1.xml", "<e symbol='/>'><price i:nil='true'/></e>\n<e price='dear'/></all>");
    rig.until("rows_read = 2").await;
    rig.append("1.xml", "\n");
    rig.append("2.xml", "<e><symbol>C</symbol><price>3</price></e>");
    rig.append("3.xml", "<a>".repeat(100_000));
    rig.append("4.xml", "<a><b></a></b>");
    rig.until("rows_read = 3 AND rows_rejected = 3").await;
    assert_eq!(rig.ask("TABLE t").await, "A&B|1.00, />|NULL, C|3.00");
    assert_eq!(
        rig.ask("SELECT place, code FROM tidewatch.rejected_rows ORDER BY 1").await,
        "1.xml, line 5|22P02, 3.xml, line 1|54000, 4.xml, line 1|22P04"
    );
}
