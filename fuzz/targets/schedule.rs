//! A schedule, and its occurrences after times from long ago to the end of the calendar.

#![cfg_attr(fuzzing, no_main)]

use tidewatch_fuzz::{ZONE, text};
use tidewatch_types::time::{DAY, SECOND, Schedule};

/// In days from 2000. Clocks in New York changed on the third and the fourth.
const STARTS: [i64; 5] = [-800_000, 0, 9563, 9801, 2_921_939];
const OCCURRENCES: usize = 4;

tidewatch_fuzz::target!(check);

fn check(input: &[u8]) -> Option<()> {
    let schedule = Schedule::parse(&text(input)?, &ZONE).ok()?;
    for start in STARTS {
        let mut after = start * DAY;
        for _ in 0..OCCURRENCES {
            let next = schedule.next(after)?;
            assert!(next > after && next % SECOND == 0, "{next} follows {after}");
            for between in [after.midpoint(next - 1), next - 1] {
                assert_eq!(schedule.next(between), Some(next), "after {after}, and again after {between}");
            }
            assert_eq!(schedule.latest(after, next), Some(next));
            after = next;
        }
    }
    Some(())
}
