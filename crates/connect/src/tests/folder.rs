//! The folder source.

use std::fs;

use super::{Rig, gzip};

/// A rule runs once for each batch.
const TABLES: &str = "CREATE STREAM t (n int CHECK (n <> 13), note text DEFAULT 'none');
    CREATE TABLE batches (id serial, size bigint, total bigint);
    CREATE RULE count ON t DO (INSERT INTO batches (size, total) SELECT count(*), sum(n) FROM t)";

async fn watch(rig: &Rig, options: &str) {
    for statement in TABLES.split(";\n") {
        rig.ask(statement).await;
    }
    let path = rig.path("in");
    rig.ask(&format!("CREATE SOURCE src INTO t WITH (type = 'folder', path = '{}', {options})", path.display())).await;
}

impl Rig {
    /// Puts a file in the folder all at once.
    fn drop_in(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path("in")).unwrap();
        self.append("draft", bytes);
        self.rename("draft", &format!("in/{name}"));
    }

    async fn batches(&self) -> String {
        self.ask("SELECT size, total FROM batches ORDER BY id").await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_file_is_one_batch_and_is_read_once() {
    let mut rig = Rig::new().await;
    watch(&rig, "format = 'json', settle = '0 s'").await;
    // More than a chunk, with a record that cannot be read and one that breaks a constraint in the second.
    rig.drop_in(
        "a.jsonl",
        "{\"n\": 1}\n".repeat(40_000) + "{\"n\": \"x\"}\n{\"n\": 13}\n{\"n\": 2, \"note\": \"last\"}",
    );
    rig.until("rows_read = 40001").await;
    assert_eq!(rig.ask("SELECT note, count(*) FROM t GROUP BY 1 ORDER BY 1").await, "last|1, none|40000");
    let rejected = rig.ask("SELECT place, record FROM tidewatch.rejected_rows ORDER BY 1").await;
    assert_eq!(rejected, "in/a.jsonl, line 40001|{\"n\": \"x\"}, in/a.jsonl, line 40002|{\"n\": 13}");

    for name in ["b.json.tmp", ".c.json", "d.csv", "e.JSON"] {
        rig.drop_in(name, "[{\"n\": 5}]");
    }
    rig.until("position = 'e.JSON'").await;
    rig.restart(|rig| {
        rig.rename("in/a.jsonl", "in/renamed.json");
        rig.drop_in("e.JSON", "[{\"n\": 5}]\n");
    })
    .await;
    // The same records under another name are another batch.
    rig.drop_in("f.json.gz", gzip("[{\"n\": 5}]"));
    rig.until("position = 'f.json.gz' AND lag = 0").await;
    rig.drop_in("e.JSON", "[{\"n\": 6}]");
    rig.until_any("SELECT n FROM t WHERE n = 6").await;
    assert_eq!(rig.batches().await, "40001|40002, 1|5, 1|5, 1|6");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_a_file_that_is_added_to_only_the_rest_is_read() {
    let rig = Rig::new().await;
    watch(&rig, "format = 'csv', settle = '0 s', files = 'day-*'").await;
    rig.drop_in("day-1", "n\r\n1\r\n2");
    rig.until("rows_read = 2").await;
    rig.drop_in("day-1", "n\r\n1\r\n2\r\n30\r\n40\r\n");
    rig.until("rows_read > 2").await;
    assert_eq!(rig.batches().await, "2|3, 2|70");
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_file_waits_while_its_writer_has_it_open() {
    use std::io::Write;

    let rig = Rig::new().await;
    rig.drop_in("first.csv", "n\n1\n");
    watch(&rig, "format = 'csv', settle = '0 s'").await;
    rig.until("rows_read = 1").await;
    let mut slow = fs::File::create(rig.path("in/slow.csv")).unwrap();
    slow.write_all(b"n\n10\n2").unwrap();
    rig.until("position = 'waiting for slow.csv to be closed'").await;
    rig.drop_in("quick.csv", "n\n2\n");
    rig.until("rows_read = 2").await;
    slow.write_all(b"0\n").unwrap();
    drop(slow);
    rig.until("rows_read > 2").await;
    assert_eq!(rig.batches().await, "1|1, 1|2, 2|30");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_must_settle() {
    let rig = Rig::new().await;
    rig.drop_in("a.csv", "n\n1\n");
    watch(&rig, "format = 'csv', settle = '1 hour'").await;
    rig.until("lag = 4").await;
    assert_eq!(rig.batches().await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_cannot_be_read_is_named_and_holds_up_no_other() {
    let rig = Rig::new().await;
    watch(&rig, "format = 'xml', settle = '0 s', max_size = '1kB'").await;
    let whole = "<all><a n='1'/><a n='2'/></all>";
    let cases = [
        (whole.as_bytes()[..20].to_vec(), "invalid XML"),
        (gzip(whole)[..20].to_vec(), ""),
        (gzip(" ".repeat(2000)), "it holds more than 1024 bytes. Raise max_size."),
        ("<html><a href='/login'/></html>".into(), "no record can be read: line 1: no field"),
    ];
    for (count, (bytes, cause)) in (1..).zip(cases) {
        rig.drop_in("bad.xml", bytes);
        rig.until(&format!("error LIKE 'bad.xml: {cause}%'")).await;
        rig.drop_in(&format!("{count}.xml"), "<all><a n='7'/></all>");
        rig.until(&format!("rows_read = {count}")).await;
        rig.remove("in/bad.xml");
        rig.until("error IS NULL").await;
    }
    rig.rename("in", "away");
    rig.until("error LIKE 'the folder %'").await;
    rig.rename("away", "in");
    rig.drop_in("bad.xml", whole);
    rig.until("error IS NULL AND rows_read > 4").await;
    assert_eq!(rig.batches().await, "1|7, 1|7, 1|7, 1|7, 2|3");
}
