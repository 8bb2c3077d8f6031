//! What each format makes of its input.

use std::io::Read;

use tidewatch_engine::sources::{Csv, Destination, Format, Reading, explain};
use tidewatch_types::{Field, Type, Zone, format};

use crate::read::{Chunk, LONGEST_RECORD, Reader};

type Columns<'a> = &'a [(&'a str, Type)];

const ORDERS: Columns<'_> = &[("order_id", Type::Int4), ("name", Type::Text), ("price", Type::Numeric)];

fn reading(format: Format) -> Reading {
    Reading { format, encoding: None, time_format: None, zone: "UTC".into() }
}

fn csv() -> Reading {
    reading(Format::Csv(Csv::default()))
}

/// Rows as `a|b`, then faults as `line: cause`, or else the error. It is the same however the input is cut.
fn read(reading: &Reading, columns: Columns<'_>, input: impl AsRef<[u8]>) -> Vec<String> {
    let input = input.as_ref();
    let whole = read_in_pieces(reading, columns, input, input.len());
    assert_eq!(read_in_pieces(reading, columns, input, 1 + input.len() / 50), whole);
    whole
}

fn read_in_pieces(reading: &Reading, columns: Columns<'_>, input: &[u8], piece: usize) -> Vec<String> {
    let destination = |&(name, ty): &(&str, Type)| Destination { field: Field::new(name, ty), is_required: false };
    let mut reader = match Reader::open(reading, &columns.iter().map(destination).collect::<Vec<_>>(), &mut &input[..])
    {
        Ok(reader) => reader.expect("the records begin"),
        Err(error) => return vec![explain(&error)],
    };
    let start = reader.place();
    reader.resume(start);
    let (mut rest, mut chunks) = (&input[start.offset as usize..], Vec::<Chunk>::new());
    while !rest.is_empty() {
        chunks.push(reader.read(&mut rest.by_ref().take(piece as u64)).unwrap().0);
    }
    chunks.push(reader.finish());
    let rows = chunks.iter().map(|chunk| &chunk.records.values).flat_map(|batch| {
        (0..batch.rows).map(|row| {
            let values = batch.values(row).zip(columns).map(|(value, (_, ty))| match value.is_null() {
                true => "NULL".into(),
                false => format::to_text(*ty, &value, &Zone::utc()),
            });
            values.collect::<Vec<_>>().join("|")
        })
    });
    let faults = chunks.iter().flat_map(|chunk| &chunk.faults);
    rows.chain(faults.map(|fault| format!("{}: {}", fault.line, explain(&fault.error)))).collect()
}

/// Each line must begin as expected.
#[track_caller]
fn check(lines: Vec<String>, expected: &[&str]) {
    let agree =
        lines.len() == expected.len() && lines.iter().zip(expected).all(|(line, start)| line.starts_with(start));
    assert!(agree, "{lines:#?}");
}

#[test]
fn a_web_log_gives_its_fields() {
    use Type::{Int4, Int8, Text, TimestampTz};
    let types = [Text, Text, TimestampTz, Text, Text, Text, Int4, Int8, Text, Text];
    let columns: Vec<_> = tidewatch_engine::sources::WEB_LOG_FIELDS.into_iter().zip(types).collect();
    let log = r#"::1 - ann [07/Mar/2026:09:30:00 +0130] "GET /a?b=1 HTTP/1.1" 200 512 "http://x/" "curl/8"
h - a [b] c [T] "GET /caf\xC3\xA9 d HTTP/1.0" 304 - "-" "say \"hi\" \\" "10.0.0.1" 0.003
h - "" [T] "\x16\x03\x01\x00" 400 0 "http://\xe4/" ""
h - - [T] "-" 408 -
h - - [T] "GET /old" 200 1 "-" "-"
h - - [T] "GET / HTTP/1.1" 200 1 "-" "cut short
site:80 h - - [T] "GET / HTTP/1.1" 200 1 "-" "-"
h - - [31/Feb/2026:00:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "-"
h - - [T] "GET / HTTP/1.1" OK 1 "-" "-""#;
    let expected = [
        "::1|ann|2026-03-07 08:00:00+00|GET|/a?b=1|HTTP/1.1|200|512|http://x/|curl/8",
        r#"h|a [b] c|2026-12-31 23:00:00+00|GET|/café d|HTTP/1.0|304|NULL|NULL|say "hi" \"#,
        r"h||2026-12-31 23:00:00+00|NULL|NULL|NULL|400|0|http://\xe4/|",
        "h|NULL|2026-12-31 23:00:00+00|NULL|NULL|NULL|408|NULL|NULL|NULL",
        "h|NULL|2026-12-31 23:00:00+00|GET|/old|NULL|200|1|NULL|NULL",
        "6: the user agent has no closing quote",
        "7: not a line of a web log",
        "8: column at: date/time field value out of range",
        "9: not a line of a web log: expected the status",
    ];
    check(read(&reading(Format::Combined), &columns, log.replace("[T]", "[31/Dec/2026:18:00:00 -0500]")), &expected);
}

#[test]
fn csv_is_read_as_spreadsheets_save_it() {
    let inputs = [
        "order_id,name,price\n1,\"a, \"\"b\"\"\",2.50\n2,,\n",
        "\u{feff}Order ID ; NAME;Price\r\n1;\"a, \"\"b\"\"\";2.50\r\n;;\r\n\r\n2;;",
        "\n,,\nprice,extra,name,OrderId,,\n2.50,x, \"a, \"\"b\"\"\" ,1,,\nprice,extra,name,OrderId,,\n\"\",y,,2\n",
        "order_id, name, price\n1.0, \"a, \"\"b\"\"\", 2.50\n2.00, , \n",
        "order_id\tname\tprice\r1\ta, \"b\"\t2.50\r2\t\t\r",
    ];
    for input in inputs {
        assert_eq!(read(&csv(), ORDERS, input), ["1|a, \"b\"|2.50", "2|NULL|NULL"], "{input:?}");
    }
}

#[test]
fn a_bad_csv_record_spoils_no_other() {
    let input = b"order_id,name\n1,\"two\nlines\"\n2,\"open\n3,\"\"\n4,\"x\"\n5\n6,a,b\n7,caf\xe9\nx,y\n8,\"open\n9,z";
    let expected = [
        "1|two\nlines|",
        "3||",
        "4|x|",
        "9|z|",
        "4: a quoted field has no closing quote",
        "7: the header has 2 fields, and the record has 1",
        "8: the header has 2 fields, and the record has 3",
        "9: invalid byte sequence for encoding \"UTF8\": 0xe9 0x0a. If the file is not in UTF-8, set encoding",
        "10: column order_id: invalid input syntax",
        "11: a quoted field has no closing quote",
    ];
    check(read(&csv(), ORDERS, input), &expected);
}

#[test]
fn input_that_cannot_be_read_at_all_says_why() {
    let cases: [(&[u8], &str); 5] = [
        (b"1,a,2\n", "the header names no column"),
        (b"name,Name\n", "the header names the column \"name\" twice"),
        (b"Price,,\n\norder_id,name,price\n", "the header seems to be on line 3. Set skip = 2"),
        (b"\xff\xfen\0a\0", "the input is in UTF-16"),
        (b"PK\x03\x04", "the input is a workbook"),
    ];
    cases.into_iter().for_each(|(input, cause)| check(read(&csv(), ORDERS, input), &[cause]));
}

#[test]
fn options_settle_what_is_ambiguous() {
    let input = b"name;price\n\x80;1\nNA;1.234\nb;1.234,5\nc;1.5\n";
    let doubts =
        ["NULL|c|1.5", "2: invalid byte", "3: column price: the number \"1.234\" is ambiguous", "4: column price"];
    check(read(&csv(), ORDERS, input), &doubts);
    let options = Csv { decimal: Some(b','), null: Some("NA".into()), ..Csv::default() };
    let settled = Reading { encoding: Some("windows-1252".into()), ..reading(Format::Csv(options)) };
    check(read(&settled, ORDERS, input), &["NULL|€|1", "NULL|NULL|1234", "NULL|b|1234.5", "5: column price"]);
}

#[test]
fn a_time_is_never_guessed() {
    let cases = [
        (None, "2026-03-07T09:30:00+01:00", "2026-03-07 08:30:00+00"),
        (None, "7 Mar 2026 09:30", "2026-03-07 09:30:00+00"),
        (None, "07/03/2026", "2: column at: the time \"07/03/2026\" is ambiguous. Set time_format"),
        (None, "1772875800", "2: column at: the time \"1772875800\" is ambiguous"),
        (Some("DD/MM/YYYY HH24:MI"), "07/03/2026 09:30", "2026-03-07 09:30:00+00"),
        (Some("DD/MM/YYYY"), "07/03/2026 09:30", "2: column at: \"07/03/2026 09:30\" is not a time in the format"),
        (Some("DD/MM/YYYY"), "07/03/26", "2: column at"),
        (Some("epoch"), "1772875800.25", "2026-03-07 09:30:00.25+00"),
        (Some("epoch"), "1772875800000", "2: column at"),
        (Some("epoch_ms"), "1772875800000", "2026-03-07 09:30:00+00"),
    ];
    for (time_format, text, expected) in cases {
        let reading = Reading { time_format: time_format.map(String::from), ..csv() };
        check(read(&reading, &[("at", Type::TimestampTz)], format!("at\n{text}\n")), &[expected]);
    }
}

#[test]
fn json_comes_as_lines_or_as_an_array() {
    let columns = [("id", Type::Int8), ("name", Type::Text), ("tags", Type::Array(&Type::Text)), ("data", Type::Jsonb)];
    let objects = [
        r#"{"ID": 9007199254740993, "name": "a\"}\n", "x": [{}]}"#,
        r#"{"tags": ["b", null], "data": {"c":1}, "id": "2"}"#,
    ];
    let rows = ["9007199254740993|a\"}\n|NULL|NULL", "2|NULL|{b,NULL}|{\"c\": 1}"];
    let (json, spread) = (reading(Format::Json), objects.join("\n").replace("{\"", "{\n\""));
    for input in
        [objects.join("\r\n\n"), format!("[{}]", objects.join(",")), format!("[\n{}\n]\n", objects.join(",\n")), spread]
    {
        assert_eq!(read(&json, &columns, input), rows);
    }
    let faults =
        ["3|", "1: invalid JSON", "2: invalid JSON", "3: no key", "4: column name", "5: invalid JSON: trailing"];
    let input = "[INFO] up\n{\"id\": 1\n{\"x\": 1}\n{\"name\": \"\\u0000\"}\n{\"id\": 2} {\"id\": 2}\n{\"id\": 3}\n";
    check(read(&json, &columns, input), &faults);
}

#[test]
fn a_pattern_gives_its_named_groups() {
    let pattern = reading(Format::Regex(r"^#(?<OrderId>\d+) (?<name>\w+)(?: at (?<price>\S+))?$".into()));
    check(
        read(&pattern, ORDERS, "#1 café at 2.5\r\nnoise\n#2 b\n"),
        &["1|café|2.5", "2|b|NULL", "2: the line does not match"],
    );
}

#[test]
fn a_record_that_is_too_long_is_passed_over() {
    let long = "x".repeat(3 * LONGEST_RECORD);
    let expected = |line| ["1|".into(), "3|".into(), format!("{line}: the record does not end within 1 MB")];
    let cases = [
        (csv(), format!("order_id,name\n1,a\n2,{long}\n3,c\n"), 3),
        (reading(Format::Json), format!(r#"[{{"order_id":1}},{{"name":"{long}}}"}},{{"order_id":3}}]"#), 1),
    ];
    for (reading, input, line) in cases {
        check(read(&reading, ORDERS, input), &expected(line).each_ref().map(String::as_str));
    }
}
