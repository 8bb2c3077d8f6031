//! `tidewatch load`.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;

use crate::support::{Server, rows, tidewatch};
use crate::{complaint, output, with_orders};

fn load(server: &Server, files: &[(&str, &[u8])], arguments: &str) -> Command {
    files.iter().for_each(|(name, bytes)| fs::write(server.folder().join(name), bytes).unwrap());
    let mut command = tidewatch(&server.folder());
    command.args(["load", "--url", &server.url()]).args(arguments.split(' '));
    command
}

/// Standard output and standard error, of a command that succeeds.
fn both(mut command: Command) -> [String; 2] {
    let output = command.output().unwrap();
    let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{texts:?}");
    texts
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn files_of_each_format_go_in_together() {
    let (server, client) = with_orders().await;
    let files: [(&str, &[u8]); 3] = [
        ("a.csv", "\u{feff}ID;Trader;Desk\r\n3;\"c;y\";x\r\n;;\r\n".as_bytes()),
        ("b.jsonl.gz", &gzip("{\"id\": 4, \"trader\": \"\", \"qty\": 7}")),
        ("c.xml", b"<all><order id='5' trader='\\N'><qty>8</qty></order></all>"),
    ];
    let notes = "note: a.csv has fields with no column, which were left out: Desk\n\
        note: a.csv has no field for these columns, which got their defaults: qty\n";
    assert_eq!(both(load(&server, &files, "Orders a.csv b.jsonl.gz c.xml")), ["Loaded 3 rows into orders.\n", notes]);
    assert_eq!(rows(&client, "SELECT * FROM orders WHERE id > 2 ORDER BY id").await, ["3|c;y|", "4||7", "5|\\N|8"]);
}

#[tokio::test]
async fn a_stream_gets_its_rows_in_order_with_their_defaults() {
    let (server, client) = with_orders().await;
    let create = "CREATE STREAM \"My ticks\" (at timestamptz, n int, note text DEFAULT 'none', tags int[], data jsonb)
        WITH (rowtime = 'at', lateness = '0 s')";
    rows(&client, create).await;
    let record = |n: usize| {
        let more = ["", ", \"note\": null", ", \"note\": \"own\", \"tags\": [1, null], \"data\": {\"a\": 1.50}"][n % 3];
        format!("{{\"at\": \"07/03/2026 09:30\", \"n\": {n}{more}}}\n")
    };
    let text: String = (0..300).map(record).collect();
    let mut command = load(&server, &[("in", text.as_bytes())], "--format json --zone Europe/Paris");
    command.args(["--time-format", "DD/MM/YYYY HH24:MI", "\"My ticks\"", "-"]);
    command.stdin(File::open(server.folder().join("in")).unwrap());
    assert_eq!(output(&mut command), "Loaded 300 rows into \"My ticks\".\n");
    let row =
        |n: usize| format!("2026-03-07 08:30:00+00|{n}|{}", ["none||", "||", "own|{1,NULL}|{\"a\": 1.50}"][n % 3]);
    assert_eq!(rows(&client, "SELECT * FROM \"My ticks\"").await, Vec::from_iter((0..300).map(row)));
}

#[tokio::test]
async fn bad_records_stop_everything_unless_they_are_to_be_skipped() {
    let (server, client) = with_orders().await;
    let files: [(&str, &[u8]); 2] = [
        ("good.csv", b"id,trader,qty\n3,c,1\n"),
        ("bad.csv", b"id,trader,qty\n4,\"d\nd\",1\n1,e,1\n5,f,many\n6,g,1\n3,h,1\n"),
    ];
    let said = complaint(&mut load(&server, &files, "orders good.csv bad.csv"));
    let lines = [
        "bad.csv, line 4: duplicate key value violates unique constraint \"orders_pkey\". Key (id)=(1) already exists.",
        "bad.csv, line 5: column qty: invalid input syntax for type integer: \"many\". If it stands for no value, set null to it.",
        "bad.csv, line 7: duplicate key value violates unique constraint \"orders_pkey\". Key (id)=(3) already exists.",
        "error: bad.csv has records that cannot be loaded",
        "detail: Nothing was loaded.",
    ];
    assert!(said.starts_with(&lines.join("\n")), "{said}");
    assert_eq!(rows(&client, "SELECT count(*) FROM orders").await, ["2"]);

    let said = output(&mut load(&server, &[], "orders good.csv bad.csv --skip-bad --rejects out.json"));
    assert_eq!(said, "Loaded 3 rows into orders. Skipped 3 records: see out.json.\n");
    assert_eq!(rows(&client, "SELECT string_agg(id::text, '' ORDER BY id) FROM orders").await, ["12346"]);
    let rejects = fs::read_to_string(server.folder().join("out.json")).unwrap();
    let field = |name| Vec::from_iter(rejects.lines().map(|it| it.parse::<serde_json::Value>().unwrap()[name].clone()));
    assert_eq!([field("record"), field("code")], [["1,e,1", "5,f,many", "3,h,1"], ["23505", "22P02", "23505"]]);
    assert!(complaint(&mut load(&server, &[], "orders good.csv --skip-bad")).contains("no record can be loaded"));
}

#[tokio::test]
async fn a_load_in_parts_says_how_far_it_came() {
    let (server, client) = with_orders().await;
    let text = format!("id\n{}x\n", String::from_iter((3..40_000).map(|id| format!("{id}\n"))));
    let said = complaint(&mut load(&server, &[("a.csv", text.as_bytes())], "orders a.csv --in-parts"));
    assert!(said.contains("detail: Loaded 32,768 rows, up to line 32769 of a.csv."), "{said}");
    assert_eq!(rows(&client, "SELECT count(*), max(id) FROM orders").await, ["32770|32770"]);
}

#[tokio::test]
async fn a_table_is_made_that_gives_the_values_back() {
    let (server, client) = with_orders().await;
    let text = b"Order ID,ZIP,Amount,Placed,Due,select\n12345678901234567890,01234,1.50,2026-03-07,01/02/2026,true\n";
    let mut command = load(&server, &[("in", text)], "sales - --create --format csv");
    command.stdin(File::open(server.folder().join("in")).unwrap());
    let [said, notes] = both(command);
    let columns = ["order_id numeric", "zip text", "amount numeric", "placed date", "due text", "\"select\" boolean"];
    assert_eq!(said, format!("CREATE TABLE sales (\n  {}\n);\nLoaded 1 row into sales.\n", columns.join(",\n  ")));
    assert!(notes.starts_with("note: zip is text, for \"01234\" begins with a zero\nnote: due is text"), "{notes}");
    assert_eq!(both(load(&server, &[], "sales in --create --format csv")), ["Loaded 1 row into sales.\n", ""]);
    assert_eq!(rows(&client, "TABLE sales").await, ["12345678901234567890|01234|1.50|2026-03-07|01/02/2026|t"; 2]);
}

#[tokio::test]
async fn what_cannot_be_loaded_is_explained() {
    let (server, client) = with_orders().await;
    let packed = gzip("id\n7\n8\n");
    let files: [(&str, &[u8]); 5] = [
        ("a.txt", b"id\n7\n"),
        ("title.csv", b"Orders\nid,qty\n7,1\n"),
        ("cut.csv.gz", &packed[..packed.len() - 4]),
        ("cut.json", b"[{\"id\": 7},"),
        ("ragged.csv", b"a,b\n1,2\n3\n"),
    ];
    let cases = [
        ("orders a.txt", "Set --format"),
        ("orders none.csv", "could not read none.csv"),
        ("order title.csv", "Add --create"),
        ("orders title.csv", "title.csv: the header seems to be on line 2"),
        ("orders title.csv --skip 1 --records x", "unrecognized parameter \"records\""),
        ("orders cut.csv.gz", "cut.csv.gz: "),
        ("orders cut.json", "cut.json: invalid JSON: the array has no end"),
        ("orders cut.json --skip-bad --rejects a.txt", "could not create a.txt"),
        ("made ragged.csv --create", "ragged.csv, line 3: the header has 2 fields"),
    ];
    for (arguments, cause) in cases {
        let said = complaint(&mut load(&server, &files, arguments));
        assert!(said.contains(cause), "{arguments}: {said}");
    }
    assert_eq!(rows(&client, "SELECT count(*), to_regclass('made') FROM orders").await, ["2|"]);
}

/// In the page's transcripts, `cat` shows a file that is to be made, and any other command what it must print.
#[test]
fn the_manual_shows_what_happens() {
    let (server, mut commands) = (Server::in_memory(), 0);
    let blocks =
        include_str!("../../../../docs/load.md").split("```").filter_map(|block| block.strip_prefix("console"));
    for step in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
        let (command, shown) = step.trim_end().split_once('\n').unwrap();
        if let Some(name) = command.strip_prefix("cat ") {
            fs::write(server.folder().join(name), shown).unwrap();
            continue;
        }
        let output = load(&server, &[], command.strip_prefix("tidewatch load ").unwrap()).output().unwrap();
        assert_eq!(String::from_utf8([output.stderr, output.stdout].concat()).unwrap().trim_end(), shown);
        commands += 1;
    }
    assert_eq!(commands, 3);
}
