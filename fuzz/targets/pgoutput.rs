//! Messages of `pgoutput`, each after a byte that gives its length, about a table `public.t (id int, name text)`.

#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

use serde_json::json;
use tidewatch_connect::decoders::{Decoder, Position};

/// What the replication stream puts before each: a letter, two places in the log, and a time.
const ENVELOPE: [u8; 25] = [b'w'; 25];

static POSITION: LazyLock<Position> = LazyLock::new(|| {
    let column = |name: &str, number: i16, ty: u32| {
        json!({
            "name": name, "number": number, "ty": ty, "modifier": -1, "base": ty, "base_modifier": -1, "is_array": false
        })
    };
    let table = json!({
        "oid": 1, "origin": {"schema": "public", "name": "t"}, "columns": [column("id", 1, 23), column("name", 2, 25)],
        "key": ["id"], "is_partitioned": false, "hides_identity": false, "lineage": "", "file": 1, "versions": "",
        "members": [1], "rows": 0, "bytes": 0
    });
    Position { tables: [(1, serde_json::from_value(table).unwrap())].into(), ..Position::default() }
});

tidewatch_fuzz::target!(check);

fn check(mut input: &[u8]) -> Option<()> {
    let mut decoder = Decoder::default();
    loop {
        let length = *input.split_off_first()?;
        let message = input.split_off(..usize::from(length))?;
        _ = decoder.decode(message, &POSITION);
        _ = decoder.decode(&[&ENVELOPE, message].concat(), &POSITION);
    }
}
