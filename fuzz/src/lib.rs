//! What the fuzz targets share: their entry point, the marks that repeat part of an input, and the laws of values.

pub mod splice;
pub mod statements;

use std::sync::LazyLock;

use serde::de::IgnoredAny;
use tidewatch_types::format::{parse_binary, parse_text, to_text, write_binary, write_json};
use tidewatch_types::{Row, Type, Value, Zone};

/// Twenty-two levels are within every limit but show work that doubles with each. Three thousand
/// show recursion that has no limit.
const REPEATS: [(char, char, usize); 2] = [('«', '»', 22), ('‹', '›', 3000)];
const LONGEST_REPEATED: usize = 200_000;

/// It has daylight saving, and an offset with seconds in its past.
pub static ZONE: LazyLock<Zone> = LazyLock::new(|| Zone::named("America/New_York").unwrap());

/// Makes a program of a function that checks one input. Outside `cargo fuzz`, it checks the files that it is given.
#[macro_export]
macro_rules! target {
    ($check:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            _ = $check(input);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|input| _ = $check(&input)))
        }
    };
}

/// The input as text, with what stands between a pair of `REPEATS` repeated. Mutation alone seldom nests anything deeply.
pub fn text(input: &[u8]) -> Option<String> {
    REPEATS.iter().try_fold(str::from_utf8(input).ok()?.to_owned(), |text, &(open, close, count)| {
        let mut parts = text.split(open);
        parts.next().map(String::from).and_then(|first| {
            parts.try_fold(first, |done, part| {
                let (repeated, rest) = part.split_once(close)?;
                (done.len() + repeated.len() * count <= LONGEST_REPEATED).then(|| done + &repeated.repeat(count) + rest)
            })
        })
    })
}

/// The first line, which says how to read the rest, and the rest.
pub fn heading(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

/// As a row, in which NaN equals itself and `1.0` differs from `1.00`.
pub fn exactly(value: &Value<'_>) -> Row {
    Row::from_iter([value.borrowed()])
}

/// Each form of a value must read back as that value, and its JSON must be JSON.
pub fn check_forms(ty: Type, value: &Value<'_>) {
    if value.is_null() || ty.is_catalog_only() {
        return;
    }
    let text = to_text(ty, value, &ZONE);
    assert_eq!(parse_text(ty, &text, &Zone::utc()).map(|it| exactly(&it)), Ok(exactly(value)), "{ty} as {text}");

    let (mut binary, mut json) = (Vec::new(), Vec::new());
    write_binary(ty, value, &mut binary);
    assert_eq!(parse_binary(ty, &binary).map(|it| exactly(&it)), Ok(exactly(value)), "{ty} as {binary:?}");

    write_json(ty, value, &mut json);
    assert!(is_json(&json), "{ty} as {}", json.escape_ascii());
}

pub fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}
