//! The differences from PostgreSQL that are meant.

use tidewatch_types::Type;

use super::Answer;
use super::calls::Call;

const REFUSED: &str = "0A000";
const OUT_OF_RANGE: &str = "22003";
const NUMERIC_DIGITS: usize = 38;

pub fn is_excused(call: &Call, _args: &[String], ours: &Answer, theirs: &Answer) -> bool {
    match (ours, theirs) {
        (Err(code), _) if code == REFUSED => true,
        (Ok((_, ours)), Ok((_, theirs))) if call.is_volatile => ours == theirs,
        // A numeric holds 38 digits. More in its fraction are rounded away, and more in its whole part are an error.
        (_, Ok((long, oid))) if *oid == Type::Numeric.oid() && long.text().len() > NUMERIC_DIGITS => match ours {
            Ok((short, _)) => is_rounding(short.text(), long.text()),
            Err(code) => code == OUT_OF_RANGE && !(1e-200..1e38).contains(&long.text().parse::<f64>().unwrap().abs()),
        },
        _ => false,
    }
}

/// Whether `short` is `long` as far as 38 digits hold it.
fn is_rounding(short: &str, long: &str) -> bool {
    let parse = |text: &str| text.parse::<tidewatch_types::Numeric>().ok();
    parse(long).is_some_and(|long| Some(long) == parse(short))
}
