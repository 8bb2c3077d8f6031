//! `COPY` in and out. Messages are PostgreSQL's.

use tidewatch_engine::{Reply, Result};

use crate::client::{Client, start};

const NOTES: &str = "CREATE TABLE notes (id int PRIMARY KEY CHECK (id > 0), body varchar(20) DEFAULT 'none')";

async fn load(client: &mut Client, sql: &str, data: &[u8], chunk: usize) -> Result<String> {
    let Reply::CopyIn(mut copy) = client.reply(sql).await? else { panic!("{sql}") };
    data.chunks(chunk).try_for_each(|chunk| copy.write(chunk))?;
    Ok(client.0.finish_copy(copy).await?.to_string())
}

async fn dump(client: &mut Client, sql: &str) -> Vec<u8> {
    let Ok(Reply::CopyOut(mut copy)) = client.reply(sql).await else { panic!("{sql}") };
    let mut data = Vec::new();
    while let Some(lines) = copy.next().await.unwrap() {
        data.extend(lines.iter().flatten());
    }
    data
}

#[tokio::test]
async fn data_reads_the_same_however_it_is_cut() {
    let (_, mut client) = start(NOTES).await;
    for (options, data, rows) in [
        ("", "1\ta\\tb\\\\\n2\t\\N\n3\t\\101\\x42\\\nc\n\\.\nignored", "1|a\tb\\, 2|NULL, 3|AB\nc"),
        ("", "\u{feff}1\té\r\n2\t\r\n3\tlast", "1|é, 2|, 3|last"),
        (
            "(format csv, header)",
            "\u{feff}id,body\r\n1,\"a,\"\"b\"\"\r\nc\"\r\n2,\r\n3,\"\"",
            "1|a,\"b\"\r\nc, 2|NULL, 3|",
        ),
        (
            "(format csv, delimiter ';', escape '\\', null 'x')",
            "1;\"a\\\"\\b\"\n2;x\n3;\"x\"\n",
            "1|a\"\\b, 2|NULL, 3|x",
        ),
    ] {
        for chunk in [1, 2, 3, 1000] {
            let tag = load(&mut client, &format!("COPY notes FROM STDIN {options}"), data.as_bytes(), chunk).await;
            assert_eq!(tag.unwrap(), "COPY 3");
            assert_eq!(client.ask("DELETE FROM notes RETURNING *").await, rows);
        }
    }
    assert_eq!(load(&mut client, "COPY notes FROM STDIN", b"", 1).await.unwrap(), "COPY 0");
    load(&mut client, "COPY notes (id) FROM STDIN", b"7\n", 1).await.unwrap();
    assert_eq!(client.ask("TABLE notes").await, "7|none");
}

#[tokio::test]
async fn what_is_written_reads_back() {
    let (_, mut client) = start(NOTES).await;
    client.ask(r#"INSERT INTO notes VALUES (1, E'a\t"b",\\\r\n'), (2, NULL), (3, ''), (4, '\.')"#).await;
    let rows = client.ask("TABLE notes").await;
    assert_eq!(dump(&mut client, "COPY notes TO STDOUT").await, b"1\ta\\t\"b\",\\\\\\r\\n\n2\t\\N\n3\t\n4\t\\\\.\n");
    for options in ["", "(format csv, header)", "(format binary)"] {
        let data = dump(&mut client, &format!("COPY notes TO STDOUT {options}")).await;
        client.ask("TRUNCATE notes").await;
        load(&mut client, &format!("COPY notes FROM STDIN {options}"), &data, 3).await.unwrap();
        assert_eq!(client.ask("TABLE notes").await, rows);
    }
}

#[tokio::test]
async fn a_bad_row_names_its_place_and_stores_nothing() {
    let (_, mut client) = start(NOTES).await;
    let good: String = (1..=3000).map(|id| format!("{id},ok\n")).collect();
    for (bad, message, place) in [
        (&b"x,a\n"[..], "invalid input syntax for type integer: \"x\"", "3001, column id: \"x\""),
        (b"9999\n", "missing data for column \"body\"", "3001: \"9999\""),
        (b"9999,a,b\n", "extra data after last expected column", "3001: \"9999,a,b\""),
        (
            b"9998,\"a\nb\"\n0,a\n",
            "new row for relation \"notes\" violates check constraint \"notes_id_check\"",
            "3003",
        ),
        (b",a\n", "null value in column \"id\" of relation \"notes\" violates not-null constraint", "3001"),
        (b"5,a\n9999,b\n", "duplicate key value violates unique constraint \"notes_pkey\"", "3001"),
        (b"9999,\"a\n", "unterminated CSV quoted field", "3001"),
        (b"9999,a\rb\n", "unquoted carriage return found in data", "3001"),
        (b"9999,\xff\n", "invalid byte sequence for encoding \"UTF8\": 0xff", "3001, column body: \"\u{fffd}\""),
    ] {
        let data = [good.as_bytes(), bad].concat();
        let error = load(&mut client, "COPY notes FROM STDIN (format csv)", &data, 4096).await.unwrap_err();
        assert_eq!((&*error.message, error.context.clone()), (message, Some(format!("COPY notes, line {place}"))));
        assert_eq!(client.ask("SELECT count(*) FROM notes").await, "0");
    }
}

/// Enough for several blocks. Every seventh body has a line break and a quote, and every eleventh is NULL.
const MANY: &str = r#"CREATE TABLE many (id int CHECK (id > 0), body text, arrival serial);
    CREATE TABLE originals AS SELECT n AS id,
      CASE WHEN n % 11 > 0 THEN repeat('é', n % 200) || CASE WHEN n % 7 = 0 THEN E'\n"\\' ELSE '' END END AS body
    FROM generate_series(1, 12000) n"#;

#[tokio::test(flavor = "multi_thread")]
async fn large_data_keeps_its_order_and_its_values() {
    let (_, mut client) = start(MANY).await;
    client.ask("UPDATE originals SET body = repeat(E'long\\n', 300000) WHERE id = 5000").await;
    for options in ["", "(format csv, header)", "(format csv, escape '\\')", "(format binary)"] {
        let data = dump(&mut client, &format!("COPY (TABLE originals ORDER BY id) TO STDOUT {options}")).await;
        client.ask("TRUNCATE many RESTART IDENTITY").await;
        let tag = load(&mut client, &format!("COPY many (id, body) FROM STDIN {options}"), &data, 70_001).await;
        assert_eq!(tag.unwrap(), "COPY 12000");
        let same = "SELECT count(*) FROM many m JOIN originals o ON o.id = m.id
                    WHERE m.arrival = m.id AND m.body IS NOT DISTINCT FROM o.body";
        assert_eq!(client.ask(same).await, "12000", "{options}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_bad_line_of_many_is_blamed() {
    let (_, mut client) = start(MANY).await;
    let good = dump(&mut client, "COPY originals TO STDOUT (format csv)").await;
    let line = good.iter().filter(|&&byte| byte == b'\n').count() + 1;
    let sql = "COPY many (id, body) FROM STDIN (format csv)";
    for (bad, place) in [
        (&b"1,\xff\nx,a\n"[..], ", column body: \"\u{fffd}\""),
        (b"1,a\0\n", ", column body: \"a\\0\""),
        (b"0,a\nx,a\n", ""),
        (b"x\n", ", column id: \"x\""),
        (b"x,a,b\n", ": \"x,a,b\""),
    ] {
        let data = [&good, bad, &good[..200_000], b"\"\r", &good].concat();
        let error = load(&mut client, sql, &data, usize::MAX).await.unwrap_err();
        assert_eq!(error.context, Some(format!("COPY many, line {line}{place}")));
    }
    let ended = [&good[..], b"\\.\n", &good, b"x\n"].concat();
    assert_eq!(load(&mut client, sql, &ended, 4096).await.unwrap(), "COPY 12000");

    let binary = dump(&mut client, "COPY originals TO STDOUT (format binary)").await;
    let error = load(&mut client, &sql.replace("csv", "binary"), &binary.repeat(2), 4096).await.unwrap_err();
    assert_eq!(error.message, "received copy data after EOF marker");
}

#[tokio::test]
async fn a_stream_takes_every_format_and_checks_its_rows() {
    let (_, mut client) = start(
        "CREATE STREAM ticks (at timestamptz, price numeric(4, 1) CHECK (price > 0), source text DEFAULT 'feed')
           WITH (rowtime = 'at', lateness = '1 hour');
         CREATE STREAM notes (body text)",
    )
    .await;
    for options in ["", "(format csv)", "(format binary)"] {
        let data =
            dump(&mut client, &format!("COPY (SELECT timestamptz '2020-01-01Z', 1.25) TO STDOUT {options}")).await;
        let tag = load(&mut client, &format!("COPY ticks (at, price) FROM STDIN {options}"), &data, 9).await;
        assert_eq!(tag.unwrap(), "COPY 1");
    }
    for (bad, code) in [("2020-01-01,0", "23514"), (",1", "23502"), ("2020-01-01,1000", "22003")] {
        let data = format!("2020-01-01,1\n{bad}\n");
        let error = load(&mut client, "COPY ticks (at, price) FROM STDIN csv", data.as_bytes(), 9).await.unwrap_err();
        assert_eq!(error.code.as_str(), code);
        assert!(error.context.as_ref().unwrap().starts_with("COPY ticks, line 2"));
    }
    assert_eq!(client.ask("TABLE ticks").await, ["2020-01-01 00:00:00+00|1.3|feed"; 3].join(", "));

    load(&mut client, "COPY notes FROM STDIN", b"a\nb\n", 9).await.unwrap();
    assert_eq!(client.ask("SELECT body FROM notes WHERE ROWTIME > now() - interval '1 hour'").await, "a, b");
}

#[tokio::test]
async fn damaged_binary_data_is_refused_or_read_but_never_panics() {
    let (_, mut client) = start(NOTES).await;
    let data = dump(&mut client, "COPY (VALUES (1, 'one'), (2, NULL)) TO STDOUT (format binary)").await;
    let sql = "COPY notes FROM STDIN (format binary)";
    for at in 0..data.len() {
        let flipped = [&data[..at], &[!data[at]], &data[at + 1..]].concat();
        for damaged in [&data[..at], &flipped] {
            let error = load(&mut client, sql, damaged, 5).await.err();
            assert!(error.as_ref().is_none_or(|error| error.code.as_str().starts_with('2')), "{error:?}");
            client.ask("TRUNCATE notes").await;
        }
    }
    assert_eq!(load(&mut client, sql, &data[..30], 5).await.unwrap_err().message, "unexpected EOF in COPY data");
}

#[tokio::test]
async fn a_copy_within_a_script_holds_up_no_writer() {
    let (database, mut client) = start(NOTES).await;
    let mut script = client.0.script("UPDATE notes SET body = 'seen' WHERE id = 9; COPY notes FROM STDIN; TABLE notes");
    assert!(matches!(client.0.next_reply(&mut script).await, Some(Ok(Reply::Done(_)))));
    let Some(Ok(Reply::CopyIn(mut copy))) = client.0.next_reply(&mut script).await else { panic!() };
    database.execute("INSERT INTO notes VALUES (1, 'other')", &[]).await.unwrap();
    copy.write(b"2\tcopied\n").unwrap();
    client.0.finish_copy(copy).await.unwrap();
    let Some(Ok(Reply::Rows(mut rows))) = client.0.next_reply(&mut script).await else { panic!() };
    assert_eq!(rows.next(usize::MAX).await.unwrap().unwrap().rows, 2);
    assert_eq!(client.ask("TABLE notes").await, "1|other, 2|copied");
}
