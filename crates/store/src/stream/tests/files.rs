//! What is read, kept and freed on disk, and what becomes of damage.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use tidewatch_types::SqlState;

use super::*;

const ALL: std::ops::RangeInclusive<i64> = i64::MIN..=i64::MAX;

/// Commits a block of a megabyte for each of `blocks`, with ten ROWTIMEs each, and returns their commits.
fn fill(bench: &mut Bench, blocks: std::ops::Range<i64>) -> Vec<u64> {
    let commit = |block: i64| {
        let append = bench.append(vec![rows(block * 10..block * 10 + 10, 100_000)], block * 10 + 9, NEVER);
        bench.sync();
        append.commit
    };
    blocks.map(commit).collect()
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

fn open(path: &Path) -> fs::File {
    fs::File::options().write(true).open(path).unwrap()
}

/// Files are deleted by another thread.
fn await_files(bench: &Bench, expected: &[PathBuf]) {
    let start = Instant::now();
    while bench.files() != expected {
        assert!(start.elapsed() < Duration::from_secs(30), "{:?}", bench.files());
        std::thread::yield_now();
    }
}

#[test]
fn only_the_wanted_blocks_and_columns_are_read() {
    let mut bench = Bench::new();
    let commits = fill(&mut bench, 0..3);
    let [file] = &bench.files()[..] else { panic!() };
    // The header of the first block, and the text of the last.
    open(file).write_all_at(b"x", 20).unwrap();
    open(file).write_all_at(b"x", length(file) - 1000).unwrap();
    for _ in 0..2 {
        let stream = &bench.stream;
        let count = |columns: &[usize], times, from_row| -> Result<usize, SqlState> {
            stream.scan(columns, times, from_row).map(|it| it.map(|it| it.rows).map_err(|it| it.code)).sum()
        };
        assert_eq!(count(&[0, 1], 12..=19, 0), Ok(8));
        assert_eq!(count(&[1], ALL, 10), Ok(20));
        assert_eq!(count(&[0], 12..=20, 0), Err(SqlState::DATA_CORRUPTED));
        assert_eq!(count(&[1], 9..=19, 0), Err(SqlState::DATA_CORRUPTED));
        let replayed = |after, from| {
            let items = stream.replay(&[1], after, from).map(Result::unwrap);
            items.map(|it| (it.commit, it.batch.map(|it| it.rows), it.watermark)).collect::<Vec<_>>()
        };
        assert_eq!(replayed(commits[0], i64::MIN), [(commits[1], Some(10), 19), (commits[2], Some(10), 29)]);
        assert_eq!(replayed(0, 25), [(commits[1], None, 19), (commits[2], Some(5), 29)]);
        assert!(stream.replay(&[1], 0, 0).next().unwrap().is_err());
        bench.reopen().unwrap();
    }
}

#[test]
fn the_block_that_is_expiring_is_read_once() {
    let mut bench = Bench::new();
    fill(&mut bench, 0..1);
    for horizon in 1..8 {
        bench.append(Vec::new(), 9, horizon);
        assert_eq!(times(&bench.stream, i64::MIN..=horizon), Ok(vec![horizon]));
        open(&bench.files()[0]).set_len(0).unwrap();
    }
}

#[test]
fn retention_frees_files_once_no_snapshot_needs_them() {
    let mut bench = Bench::new();
    bench.append(vec![rows([i64::MAX], 0)], 0, NEVER);
    fill(&mut bench, 0..16);
    let (files, snapshot) = (bench.files(), bench.stream.clone());
    assert_eq!(files.len(), 4);
    bench.append(Vec::new(), 159, 155);
    bench.sync();
    assert_eq!(times(&snapshot, ALL).unwrap().len(), 161);
    drop(snapshot);
    await_files(&bench, &[files[0].clone(), files[3].clone()]);
    bench.reopen().unwrap();
    assert_eq!(times(&bench.stream, ALL), Ok(vec![i64::MAX, 155, 156, 157, 158, 159]));
}

#[test]
fn a_file_outlives_an_expiry_that_was_not_synced() {
    let mut bench = Bench::new();
    fill(&mut bench, 0..1);
    bench.append(Vec::new(), 100, 100);
    bench.disk.as_mut().unwrap().writes().append(ID, &bench.stream);
    bench.reopen().unwrap();
    assert_eq!(times(&bench.stream, ALL), Ok(Vec::from_iter(0..10)));
}

#[test]
fn a_large_commit_that_has_expired_is_never_written() {
    let mut bench = Bench::new();
    bench.append(vec![rows(0..100, 100_000)], 2000, 1000);
    bench.sync();
    assert_eq!((bench.files().len(), bench.stream.bytes(), bench.stream.appended()), (0, 0, 100));
}

#[test]
fn a_dropped_stream_frees_its_files_even_if_it_is_being_read_at_a_crash() {
    for crashes in [false, true] {
        let mut bench = Bench::new();
        fill(&mut bench, 0..2);
        bench.write(|writes| writes.save_state(ID, &[1; 200_000]));
        bench.write(|writes| writes.drop_table(ID));
        assert_eq!(times(&bench.stream, ALL), Ok(Vec::from_iter(0..20)));
        if crashes {
            assert!(bench.reopen().unwrap().states.is_empty());
        } else {
            bench.stream = Arc::new(Stream::new(&TYPES, ROWTIME));
        }
        await_files(&bench, &[]);
        bench.reopen().unwrap();
        assert_eq!(bench.stream.appended(), 0);
    }
}

#[test]
fn blocks_whose_record_was_torn_are_cut_off() {
    let mut bench = Bench::new();
    fill(&mut bench, 0..1);
    let (file, synced) = (bench.files().remove(0), bench.home.path().join("synced"));
    let (before, record) = (length(&file), fs::read(&synced).unwrap());
    bench.append(vec![rows(10..100, 100_000)], 99, NEVER);
    let stream = bench.stream.clone();
    bench.write(|writes| {
        writes.append(ID, &stream);
        writes.define(b"torn", Some(b""));
    });
    bench.disk = None;
    let journal = bench.home.path().join("journal-0");
    let torn = fs::read(&journal).unwrap().windows(4).position(|window| window == b"torn").unwrap();
    open(&journal).set_len(torn as u64).unwrap();
    fs::write(synced, record).unwrap();
    assert!(bench.reopen().unwrap().definitions.is_empty());
    await_files(&bench, std::slice::from_ref(&file));
    assert_eq!(length(&file), before);
    fill(&mut bench, 1..2);
    bench.reopen().unwrap();
    assert_eq!(times(&bench.stream, ALL), Ok(Vec::from_iter(0..20)));
}

#[test]
fn a_lost_block_is_named_until_that_is_accepted() {
    for (kept, is_missing) in [(10, false), (0, true)] {
        let mut bench = Bench::new();
        fill(&mut bench, 0..2);
        let file = bench.files().remove(0);
        if is_missing { fs::remove_file(&file) } else { open(&file).set_len(length(&file) - 1) }.unwrap();
        assert_eq!(times(&bench.stream, ALL).unwrap_err().code, SqlState::DATA_CORRUPTED);
        let error = bench.reopen().err().unwrap();
        assert_eq!(error.code, SqlState::DATA_CORRUPTED);
        assert!(error.message.contains(file.to_str().unwrap()));
        fs::remove_file(bench.home.path().join("synced")).unwrap();
        for _ in 0..2 {
            bench.reopen().unwrap();
            assert_eq!(times(&bench.stream, ALL), Ok(Vec::from_iter(0..kept)));
            assert!(bench.stream.has_lost_since(15) && bench.stream.has_lost_after(0));
        }
    }
}

#[test]
fn a_state_log_is_its_last_snapshot_and_the_records_since() {
    let (mut random, mut bench, mut log) = (fastrand::Rng::with_seed(1), Bench::new(), Vec::new());
    for round in 0..60 {
        bench.write(|writes| {
            for _ in 0..random.usize(1..4) {
                let bytes = vec![random.u8(..); [0, 10, 10, 200_000][random.usize(..4)]];
                if random.u8(..8) == 0 {
                    log.clear();
                    writes.save_state(ID, &bytes);
                } else {
                    writes.extend_state(ID, &bytes);
                }
                log.push(bytes);
            }
        });
        if round % 10 == 9 {
            assert!(bench.reopen().unwrap().states[&ID] == log);
        }
    }
    bench.write(|writes| writes.save_state(ID, b"small"));
    await_files(&bench, &[]);
}

#[test]
fn a_damaged_state_is_named_until_that_is_accepted() {
    let mut bench = Bench::new();
    bench.write(|writes| writes.save_state(ID, &[1; 200_000]));
    bench.write(|writes| writes.extend_state(ID, b"later"));
    open(&bench.files()[0]).write_all_at(b"x", 100_000).unwrap();
    assert_eq!(bench.reopen().err().unwrap().code, SqlState::DATA_CORRUPTED);
    fs::remove_file(bench.home.path().join("synced")).unwrap();
    for _ in 0..2 {
        assert!(bench.reopen().unwrap().states.is_empty());
    }
}
