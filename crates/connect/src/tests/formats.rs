//! What each format makes of its input.

use std::io::Read;

use tidewatch_engine::sources::{Csv, Destination, Format, Reading, explain};
use tidewatch_types::{Field, Type, Zone, format};

use crate::read::{Chunk, LONGEST_RECORD, Messages, Reader, Survey, Whole, format_of_file};

type Columns<'a> = &'a [(&'a str, Type)];

const ORDERS: Columns<'_> = &[("order_id", Type::Int4), ("name", Type::Text), ("price", Type::Numeric)];

fn reading(format: Format) -> Reading {
    Reading { format, encoding: None, time_format: None, records: None, zone: "UTC".into() }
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
        (None, "46088", "2: column at: the time \"46088\" is ambiguous. If it is a spreadsheet's count"),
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
fn a_plain_value_is_checked_like_any_other() {
    let input = r#"{"order_id": 2147483648, "name": "left behind"}
        {"order_id": 1, "orderId": 2}
        {"order_id": -2147483648, "name": 7, "price": "1.50"}
        {"order_id": "", "name": "", "price": -1e2}"#;
    let expected = ["-2147483648|7|1.50", "NULL||-100", "1: column order_id: value", "2: column order_id: two fields"];
    check(read(&reading(Format::Json), ORDERS, input), &expected);
}

#[test]
fn many_lines_at_once_give_what_each_gives_alone() {
    let columns = [
        ("id", Type::Int4),
        ("name", Type::Text),
        ("at", Type::TimestampTz),
        ("data", Type::Jsonb),
        ("price", Type::Numeric),
    ];
    let object = |id, name, at, data| format!(r#"{{"id":{id},"name":{name},"x":0,"at":{at},"data":{data}}}"#);
    let at = r#""2026-03-07T09:30:00Z""#;
    let objects = [
        object("1", r#""a""#, at, r#""b""#),
        object("null", r#""\"\u00e9""#, "null", r#"{"a": [1]}"#),
        object("1.0", "true", r#""7 Mar 2026""#, "null"),
        object(r#""""#, r#""""#, r#"" ""#, "1e3") + "\r",
        object(" 2", " null", at, "2"),
        object("01", "1", at, "1"),
        object("2147483648", "1", at, "1"),
        object("1", r#""\u0000""#, at, "1"),
        object("1", "1", r#""07/03/2026""#, "1"),
        object("1", "1", at, "1") + "}",
        r#"{"id":1,"ID":2}"#.into(),
        r#"{"id":1,"x":[{"name":"a","price":1}]}"#.into(),
        r#"{"price":1.50}"#.into(),
        String::new(),
    ];
    let scalars =
        ["-0", "-", "-a", "0.5", "00.5", "1.", ".5", "1.e1", "1.5E+2", "1.5.2", "1x", "\"é\"", "\"a\tb\"", "\"a"];
    let objects = Vec::from_iter(objects.into_iter().chain(scalars.map(|name| object("1", name, at, "1"))));
    let records = [
        "1,a,0,2026-03-07T09:30:00Z,1",
        r#","a, ""b""",,,"{""a"": 1}""#,
        "1.0,\"\",0,7 Mar 2026,\r",
        "\u{2212}1,\"two\nlines\",0,,",
        "\u{feff}1,a,0,,",
        "x,a,0,,",
        "1,a,0,07/03/2026,",
        "1,a,0,",
        "1,a,0,,,1",
        ",,,,",
        "id,name,x,at,data",
    ];
    let cases =
        [(reading(Format::Json), "", objects), (csv(), "id,name,x,at,data\n", records.map(String::from).into())];
    for (reading, header, records) in cases {
        let usual = format!("{}\n", records[0]).repeat(30);
        for (record, count) in records.iter().flat_map(|record| [(record, 1), (record, 30)]) {
            let odd = format!("{record}\n").repeat(count);
            // In fiftieths, these come a few lines at a time.
            for input in [format!("{header}{usual}{odd}{usual}"), format!("{header}{odd}{usual}")] {
                assert!(read(&reading, &columns, input).len() >= 30, "{record}");
            }
        }
    }
}

#[test]
fn a_field_that_many_lines_lack_is_absent_from_each() {
    let columns = ["a", "b"].map(|name| Destination { field: Field::new(name, Type::Int4), is_required: false });
    let input = "{\"a\":1}\n".repeat(10_000) + &"{\"a\":1,\"b\":null}\n".repeat(10_000) + "{\"b\":2}\n";
    let chunk = Whole::open(&reading(Format::Json), &columns, input.as_bytes()).unwrap().next().unwrap().unwrap();
    assert_eq!(chunk.records.absent, [vec![20_000], Vec::from_iter(0..10_000)]);
    assert!((0..=20_000).all(|row| chunk.line(row) == row as u64 + 1));
    assert_eq!(chunk.records.values.columns[1].get(20_000).as_int(), Some(2));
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

fn within(format: Format, path: &str) -> Reading {
    Reading { records: Some(path.split_terminator('/').map(String::from).collect()), ..reading(format) }
}

#[test]
fn csv_may_have_no_header_or_name_its_delimiter() {
    let named = Csv { columns: Some(vec!["name".into(), "x".into(), "Order ID".into()]), ..Csv::default() };
    for input in ["a,-,1\nb c,-,2\n", "\na;x,y;1\nb c;;2", "name,x,Order ID\na,,1\nb c,,2\n"] {
        assert_eq!(read(&reading(Format::Csv(named.clone())), ORDERS, input), ["1|a|NULL", "2|b c|NULL"], "{input}");
    }
    assert_eq!(read(&csv(), ORDERS, "sep=:\r\norder_id:name\r\n1:a,b\r\n"), ["1|a,b|NULL"]);
}

#[test]
fn json_records_are_found_by_a_path() {
    let input = "{\"name\": \"feed\", \"Data\": [\n{\"orders\": [{\"order_id\": 1},\n{\"order_id\": \"x\"}]},
        {\"orders\": null}, {}, {\"orders\": {\"name\": \"é]\"}}]}\n";
    let rows = ["1|NULL|NULL", "NULL|é]|NULL", "3: column order_id: invalid input"];
    check(read(&within(Format::Json, "data/orders"), ORDERS, input), &rows);
    let missing = "1: the document has no key \"items\". Check the option records. The keys there are: Data, name.";
    check(read(&within(Format::Json, "items"), ORDERS, input), &[missing]);
    check(read(&within(Format::Json, "a"), ORDERS, r#"{"a": [{"order_id": 1}, {"#), &["1: invalid JSON: EOF"]);
    check(read(&within(Format::Json, "a"), ORDERS, r#"{"a": []}"#), &[]);
}

#[test]
fn a_wrapper_is_not_taken_for_a_record() {
    let json = "{ \"name\": \"feed\",\n \"data\": {\"items\": [{\"name\": \"a\", \"price\": 1}]}}";
    let advice = "1: the records seem to be within this object. Set records = 'data/items'";
    check(read(&reading(Format::Json), ORDERS, json), &[advice]);
    let on_one_line = json.replace('\n', "");
    check(read(&within(Format::Json, ""), ORDERS, on_one_line), &["NULL|feed|NULL"]);
    let item = "<item><name>a</name><price>1</price></item>";
    let xml = format!("<rss><channel><name>feed</name>{item}{item}</channel></rss>");
    let advice = "1: the records seem to be within this element. Set records = 'channel/item'";
    check(read(&reading(Format::Xml), ORDERS, &xml), &[advice]);
    for path in ["channel/item", "rss/Channel/item"] {
        assert_eq!(read(&within(Format::Xml, path), ORDERS, &xml), ["NULL|a|1"; 2]);
    }
    check(read(&within(Format::Xml, "channel/items"), ORDERS, &xml), &["1: the document has no element \"items\""]);
    check(read(&within(Format::Xml, "channel/item"), ORDERS, xml.replace(item, "")), &[]);
}

#[test]
fn the_texts_of_xml_elements_do_not_run_together() {
    let input = "<a><b><price><x>1</x><y>50</y></price></b>\n<b><name>a<!-- -->b</name></b></a>";
    check(read(&reading(Format::Xml), ORDERS, input), &["NULL|ab|NULL", "1: column price: invalid input"]);
    let rates = "<rates><price name='EUR'>1.08</price></rates>";
    assert_eq!(read(&within(Format::Xml, "price"), ORDERS, rates), ["NULL|EUR|1.08"]);
}

#[test]
fn whole_input_must_not_be_cut_short() {
    let columns = [Destination { field: Field::new("a", Type::Int4), is_required: false }];
    let rows = |format, input: &str| {
        let whole = Whole::open(&reading(format), &columns, input.as_bytes());
        let rows = whole.and_then(|whole| whole.map(|chunk| Ok(chunk?.records.values.rows)).sum());
        rows.map_or_else(|error| error.message.clone(), |rows: usize| rows.to_string())
    };
    let csv = || Format::Csv(Csv::default());
    assert_eq!(
        [rows(csv(), ""), rows(csv(), "\u{feff}\r\n"), rows(csv(), "a"), rows(csv(), "a\r1")],
        ["0", "0", "0", "1"]
    );
    assert_eq!([rows(Format::Json, "[]"), rows(Format::Json, "[{\"a\":1}] \n")], ["0", "1"]);
    assert_eq!(rows(Format::Json, "[{\"a\":1},{\"a\":2}"), "invalid JSON: the array has no end");
    assert_eq!(rows(Format::Json, "["), "the input ends before its records begin");
    assert!(rows(Format::Xml, "<r><b a='1'/>").starts_with("invalid XML"));
}

/// Each column as `name type`, with any remark, or else the error.
fn survey(reading: &Reading, input: &str) -> Vec<String> {
    let mut survey = Survey::default();
    if let Err(error) = survey.examine(reading, || Ok(input.as_bytes())) {
        return vec![explain(&error)];
    }
    survey.finish().iter().map(|it| format!("{} {}: {}", it.name, it.ty, it.remark.as_deref().unwrap_or("-"))).collect()
}

#[test]
fn a_type_is_proposed_only_if_it_loses_nothing() {
    let long = "1".repeat(39);
    let cases = [
        ("1\n-20\n\n0", "bigint: -"),
        ("1\n9223372036854775808", "numeric: -"),
        ("1\n-0.75\n1.5e-7", "numeric: -"),
        ("1\n007", "text: is text, for \"007\" begins with a zero"),
        ("+4930123", "text: is text, for \"+4930123\" begins with a plus"),
        ("12E3", "text: is text, for \"12E3\" may be a code"),
        (&long, "text: is text, for \"111"),
        ("\"1,5\"", "text: is text, for \"1,5\" has a comma. Set decimal"),
        ("1\n2\nNA", "text: is text, for \"NA\" is no bigint"),
        ("TRUE\nfalse", "boolean: -"),
        ("no\nyes\n1", "text: -"),
        ("2026-03-07\n2026/03/07\n7 March 2026", "date: -"),
        ("7-Mar-2026 9:30 PM", "timestamp without time zone: -"),
        ("7 Mar 2026 09:30 -0500\nMay 2026", "text: -"),
        ("2026-03-07\n2026-03-07T09:30", "timestamp without time zone: -"),
        ("2026-03-07 09:30:00.5+01\n2026-03-07T09:30:00Z", "timestamp with time zone: -"),
        ("2026-03-07 09:30\n2026-03-07T09:30Z", "text: is text, for it has values of both"),
        ("2026-03-07T09:30:00.123456789Z", "text: is text, for \"2026-03-07T09:30:00.123456789Z\" is finer"),
        ("2026-02-30", "text: is text, for \"2026-02-30\" is no valid time"),
        ("01/02/2026", "text: is text, for \"01/02/2026\" may be a date. Set time_format"),
    ];
    for (values, expected) in cases {
        check(survey(&csv(), &format!("x\n{values}\n")), &[&format!("x {expected}")]);
    }
    let options = Format::Csv(Csv { decimal: Some(b','), ..Csv::default() });
    let settled = Reading { time_format: Some("DD.MM.YYYY".into()), ..reading(options) };
    let columns = ["column_1 bigint", "unit_price_(€) numeric", "order_day date", "column_4 text"];
    check(survey(&settled, ";Unit Price (€);orderDay;\n1;1.234.567;01.02.2026;\n2;3 000,5;;x\n"), &columns);
    check(survey(&csv(), "Sales\n\na,b,c\n1,2,3\n"), &["the header seems to be on line 3. Set skip = 2"]);
    check(survey(&csv(), "1,ann\n2,bob\n"), &["the first row seems to be no header"]);
}

#[test]
fn a_survey_finds_fields_that_come_late() {
    let json =
        "{\"id\": 1, \"zip\": \"12345\", \"at\": \"2026-03-07\"}\n".repeat(40_000) + r#"{"ID": 1e3, "tags": ["a"]}"#;
    check(survey(&reading(Format::Json), &json), &["id numeric", "zip text", "at date", "tags jsonb: -"]);
    let xml = "<all><a id='1'><On>true</On></a><a id='2'><note>x</note></a></all>";
    check(survey(&reading(Format::Xml), xml), &["id bigint", "on boolean", "note text"]);
}

#[test]
fn a_name_tells_the_format() {
    let names =
        ["a.CSV", "b.tsv.gz", "c.ndjson", "d/access.log.2.gz", "access_log-20260307", "e.txt", "catalog", "f.csv.bak"];
    let (csv, log) = (Some("csv"), Some("combined"));
    assert_eq!(names.map(format_of_file), [csv, csv, Some("json"), log, log, None, None, None]);
}

#[test]
fn a_number_is_read_or_its_fault_is_named() {
    let comma = reading(Format::Csv(Csv { decimal: Some(b','), ..Csv::default() }));
    let cases = [
        (&comma, "1 234,50", "1234.50"),
        (&comma, "\u{2212}1\u{202f}234", "-1234"),
        (&comma, "1'234,5", "1234.5"),
        (&comma, "12 34", "2: column n: \"12 34\" is not a number"),
        (&comma, "1 234.5", "2: column n: \"1 234.5\" is not a number"),
        (&csv(), "\u{2212}0.75", "-0.75"),
        (&csv(), "\u{2212}1.234", "2: column n: the number \"\u{2212}1.234\" is ambiguous"),
        (&csv(), "1 234", "2: column n: invalid input syntax for type numeric: \"1 234\". Set decimal"),
        (&csv(), "(0.75)", "2: column n: invalid input syntax for type numeric: \"(0.75)\". Save the column as plain"),
        (
            &csv(),
            "n/a",
            "2: column n: invalid input syntax for type numeric: \"n/a\". If it stands for no value, set null",
        ),
    ];
    for (reading, text, expected) in cases {
        check(read(reading, &[("n", Type::Numeric)], format!("n;x\n{text};\n")), &[expected]);
    }
}

#[test]
fn a_message_takes_the_options_that_find_its_fields() {
    let columns = [Destination { field: Field::new("a", Type::Int4), is_required: false }];
    let json = Messages::new(&within(Format::Json, "payload/after"), &columns).unwrap();
    assert_eq!(json.elements(br#"{"payload": {"after": {"a": 1}}}"#), Ok(Some(vec![&br#"{"a": 1}"#[..]])));
    assert!(json.elements(br#"{"a": 1}"#).is_err());
    let named = Csv { columns: Some(vec!["x".into(), "a".into()]), ..Csv::default() };
    let mut csv = Messages::new(&reading(Format::Csv(named)), &columns).unwrap();
    csv.add(b"1,2").unwrap();
    assert_eq!(csv.take().values.columns[0].get(0).as_int(), Some(2));
}
