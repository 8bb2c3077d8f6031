mod files;
mod model;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tidewatch_types::{BatchBuilder, Column, Interval, Numeric, Result, Row, TableId, Value};

use super::run::Mark;
use super::*;
use crate::{Disk, Stored};

const ID: TableId = TableId(7);
const TYPES: [Type; 2] = [Type::Text, Type::TimestampTz];
const ROWTIME: usize = 1;
const NEVER: i64 = i64::MIN;

/// A row for each time, whose text is `width` bytes long and follows from the time.
fn rows(times: impl IntoIterator<Item = i64>, width: usize) -> Batch {
    let mut batch = BatchBuilder::new(TYPES, 0);
    times.into_iter().for_each(|time| batch.push_values([Value::from(&*text(time, width)), Value::Int(time)]));
    batch.finish()
}

fn text(time: i64, width: usize) -> String {
    let digits = time.to_string();
    "-".repeat(width.saturating_sub(digits.len())) + &digits
}

fn ints(batch: &Batch, column: usize) -> Vec<i64> {
    (0..batch.rows).map(|row| batch.columns[column].get(row).as_int().unwrap()).collect()
}

fn times(stream: &Stream, range: std::ops::RangeInclusive<i64>) -> Result<Vec<i64>> {
    stream.scan(&[ROWTIME], range, 0).try_fold(Vec::new(), |all, batch| Ok([all, ints(&batch?, 0)].concat()))
}

/// One stream in a data directory.
struct Bench {
    disk: Option<Disk>,
    stream: Arc<Stream>,
    commit: u64,
    home: TempDir,
}

impl Bench {
    fn new() -> Self {
        let (stream, home) = (Arc::new(Stream::new(&TYPES, ROWTIME)), tempfile::tempdir().unwrap());
        Self { disk: Some(Disk::open(home.path()).unwrap().0), stream, commit: 0, home }
    }

    fn append(&mut self, batches: Vec<Batch>, watermark: i64, horizon: i64) -> Append {
        self.commit += 1;
        Arc::make_mut(&mut self.stream).append(self.commit, batches, watermark, horizon)
    }

    fn write(&mut self, write: impl FnOnce(&mut crate::Writes<'_>)) {
        let mut writes = self.disk.as_mut().unwrap().writes();
        write(&mut writes);
        self.commit += 1;
        writes.sync(self.commit).unwrap();
    }

    fn sync(&mut self) {
        let stream = self.stream.clone();
        self.write(|writes| writes.append(ID, &stream));
    }

    fn reopen(&mut self) -> Result<Stored> {
        self.disk = None;
        let (disk, mut stored) = Disk::open(self.home.path())?;
        self.stream = stored.streams.remove(&ID).unwrap_or_else(|| Arc::new(Stream::new(&TYPES, ROWTIME)));
        (self.disk, self.commit) = (Some(disk), stored.commit);
        Ok(stored)
    }

    /// In the order in which they were made.
    fn files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.home.path().join("streams")).unwrap();
        let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        files.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        files
    }
}

#[test]
fn every_layout_comes_back_from_any_slice() {
    let numeric = |mantissa, scale| Value::Numeric(Numeric { mantissa, scale });
    let interval = |months, days, micros| Value::Interval(Interval { months, days, micros });
    let bytes = |bytes: &'static [u8]| bytes.into();
    let large = 10i128.pow(38) - 1;
    let values: [[Value<'_>; 4]; 9] = [
        [true, false, false, true].map(Value::Bool),
        [i64::MIN, 255, 65_536, i64::MAX].map(Value::Int),
        [-0.0, f64::NAN, 1e300, f64::NEG_INFINITY].map(Value::Float),
        [numeric(-large, 0), numeric(-150, 2), numeric(1 << 63, 1), numeric(large, 38)],
        ["", "żółw", "a", "bc"].map(Value::from),
        [&b"\xff\0"[..], b"", b"1", b"22"].map(|it| Value::Bytes(bytes(it))),
        [interval(i32::MIN, 1, -1), interval(0, 0, 0), interval(1, i32::MAX, i64::MAX), interval(-1, -1, i64::MIN)],
        [&b"\x10"[..], b"", b"\x01", b"\x01\x02"].map(|it| Value::Array(bytes(it))),
        [&b"\x00"[..], b"\x01", b"\x02", b"\x00"].map(|it| Value::Jsonb(bytes(it))),
    ];
    let column = |(layout, values): (Layout, [Value<'_>; 4])| {
        Column::from_values(layout, values.into_iter().chain([Value::Null]).cycle().take(20))
    };
    let whole = Batch { columns: Layout::ALL.into_iter().zip(values).map(column).collect(), rows: 20 };
    let packed = |batch: &Batch| (0..batch.rows).map(|row| batch.row(row)).collect::<Vec<Row>>();
    for (start, end) in (0..=20).flat_map(|end| (0..=end).map(move |start| (start, end))) {
        let run = Run::of(Moment { commit: u64::MAX, watermark: -1 }, whole.slice(start, end - start));
        let read = codec::decode_all(&codec::encode(&run, Layout::ALL.len()), &Layout::ALL).unwrap();
        assert_eq!(packed(&read.batch), packed(&run.batch));
        assert!(matches!(read.marks[..], [Mark { moment, .. }] if moment == run.marks[0].moment));
    }
}

#[test]
fn a_copy_that_is_appended_to_leaves_the_other_alone() {
    let mut stream = Stream::new(&TYPES, ROWTIME);
    for commit in 1..200 {
        let mut abandoned = stream.clone();
        abandoned.append(commit, vec![rows([-1], 0)], 1000, 1000);
        stream.append(commit, vec![rows([commit as i64], 0)], 0, NEVER);
    }
    assert_eq!(times(&stream, i64::MIN..=i64::MAX), Ok(Vec::from_iter(1..200)));
}

#[test]
fn a_search_enters_only_the_branches_that_it_needs() {
    let mut stream = Stream::new(&TYPES, ROWTIME);
    for time in 0..5000 {
        stream.append(time as u64 + 1, vec![rows([if time == 77 { i64::MAX } else { time }], 0)], time, NEVER);
        stream.seal();
    }
    let asked = std::cell::Cell::new(0);
    let found = stream.directory.search(|it| {
        asked.set(asked.get() + 1);
        it.least <= 3000 && it.greatest >= 3000
    });
    assert_eq!(found.map(|block| block.summary.first_row).collect::<Vec<_>>(), [3000]);
    assert!(asked.get() < 120, "{asked:?}");
    stream.append(5001, Vec::new(), 4990, 4990);
    assert_eq!(stream.rows(), 11);
}

#[test]
fn nothing_piles_up_behind_the_horizon() {
    for retention in [0, 10] {
        let mut stream = Stream::new(&TYPES, ROWTIME);
        stream.append(1, vec![rows([i64::MAX], 0)], 0, 0);
        let row = rows([0], 0);
        for time in 2..30_000 {
            // Rows that have expired when they come, then no rows.
            stream.append(time as u64, Vec::from_iter((time < 15_000).then(|| row.clone())), time, time - retention);
            assert!(time % 1000 != 0 || stream.directory.search(|_| true).count() <= 2);
        }
        assert_eq!(times(&stream, i64::MIN..=i64::MAX), Ok(vec![i64::MAX]));
    }
}
