//! `COPY … FROM STDIN` of generated data, much of it malformed, must load the same rows or fail with the same code.

use fastrand::Rng;

use crate::scripts::compare;

const ROUNDS: usize = 300;

fn agree(columns: &str, options: &str, mut data: impl FnMut() -> String) {
    compare(|pair| {
        pair.script(&format!("CREATE TABLE t ({columns})"));
        let sql = format!("COPY t FROM STDIN {options}; DELETE FROM t RETURNING *");
        let loads = |data: &String| pair.agree(&format!("{sql} {data:?}"), |it| it.run(&sql, data.as_bytes())).is_ok();
        let loaded = (0..ROUNDS).map(|_| data()).filter(loads).count();
        assert!((ROUNDS / 10..ROUNDS).contains(&loaded), "{loaded} of {ROUNDS} loaded");
    });
}

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split('|').collect::<Vec<_>>()).unwrap()
}

/// Records of two fields, each made of a few `pieces`.
fn records(pieces: &str, delimiter: &str) -> impl FnMut() -> String {
    let mut random = Rng::with_seed(3);
    move || {
        let (end, count) = (pick(&mut random, "\n|\r\n"), random.usize(1..4));
        let mut field = || (0..random.u8(..3)).map(|_| pick(&mut random, pieces)).collect::<String>();
        (0..count).map(|_| [&field(), delimiter, &field(), end].concat()).collect()
    }
}

#[test]
fn text_is_split_alike() {
    let pieces =
        "a|é|\\N|\\N|N|\\\\|\\t|\\101|\\x4|\\\t|\t|\"|a field that is long enough to reach into a later chunk of bytes";
    agree("a text, b text", "", records(pieces, "\t"));
}

#[test]
fn csv_is_split_alike() {
    let pieces = "a|é|\"\"|\"a\"|\"a,b\"|\"a\nb\"|\"a\"\"b\"|\"a\\\"b\\\\\"|\\|,|x| |a field that is long enough to reach into a later chunk";
    for options in ["(FORMAT csv)", "(FORMAT csv, ESCAPE '\\', NULL 'x')"] {
        agree("a text, b text", options, records(pieces, ","));
    }
}

#[test]
fn values_are_read_alike() {
    let columns = [
        ("smallint", "|0|-0|007|+1| 2 |-32768|32767|32768|-"),
        ("bigint", "|1|-1|999999999999999999|9223372036854775807|-9223372036854775808|9223372036854775808|1:"),
        ("numeric(5, 2)", "|0|-0.0|1.005|-.5|5.|1e2|+999.994|999.995|--1"),
        ("timestamp(1)", "|2024-02-29|2024-01-02 03:04:05.25|2024-01-02T03:04:05+02|infinity|Jan 2 2024|2023-02-29"),
        ("timestamptz", "|2024-01-02 03:04:05.678901-01:30|2024-01-02 24:00:00|2024-01-02 03:04:05Z|2024-13-01"),
        ("varchar(3)", "|\"\"|abc|ééé|abc  |a|abcd"),
        ("char(3)", "|a|ééé|abc  "),
    ];
    let mut random = Rng::with_seed(4);
    let definition: Vec<_> = columns.iter().enumerate().map(|(at, (ty, _))| format!("c{at} {ty}")).collect();
    agree(&definition.join(", "), "(FORMAT csv)", || {
        columns.map(|(_, values)| pick(&mut random, values)).join(",") + "\n"
    });
}
