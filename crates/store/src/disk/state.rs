//! The state of a standing query: a snapshot, then records of what has happened since.
//!
//! Each is an entry of kind `l`. Its value is 0 and the bytes, or for a large one 1 and their place in a file.

use std::io;

use tidewatch_types::{Error, Result, SqlState};

use super::entries::{Entries, STATE, Series};
use super::files::{Cursor, Found, Place};

/// From this size a second sync costs less than passing through the journal and the checkpoint.
const LARGE_BYTES: usize = 128 << 10;

const INLINE: u8 = 0;
const FILED: u8 = 1;

/// What the disk has of one log.
#[derive(Default)]
pub(super) struct StateLog {
    series: Series<STATE>,
    /// These keep its files.
    places: Vec<Place>,
    cursor: Cursor,
}

impl StateLog {
    pub fn push(&mut self, bytes: &[u8], entries: &mut Entries<'_>) -> io::Result<()> {
        if bytes.len() < LARGE_BYTES {
            self.series.push(&[&[INLINE], bytes].concat(), entries);
            return Ok(());
        }
        let (place, mut entry) = (entries.file(&mut self.cursor, bytes, bytes.len())?, vec![FILED]);
        place.put(&mut entry);
        self.places.push(place);
        self.series.push(&entry, entries);
        Ok(())
    }

    /// Returns the places that it used, which must be kept until this is synced.
    pub fn clear(&mut self, entries: &mut Entries<'_>) -> Vec<Place> {
        self.series.clear(entries);
        std::mem::take(self).into_places()
    }

    pub fn into_places(self) -> Vec<Place> {
        self.places
    }

    /// Takes account of an entry that is on disk, and reads its bytes.
    pub fn load(&mut self, number: u64, entry: &[u8], hash: u64, files: &mut Found<'_>) -> Result<Vec<u8>> {
        self.series.count(number, hash);
        let place = match entry.split_first() {
            Some((&INLINE, bytes)) => return Ok(bytes.into()),
            Some((&FILED, mut place)) => files.claim(&mut place).map(|(place, _)| place),
            _ => None,
        };
        let malformed = || Error::new(SqlState::DATA_CORRUPTED, "the stored state of a query is damaged");
        self.places.push_mut(place.ok_or_else(malformed)?).open()?.read_checked()
    }
}
