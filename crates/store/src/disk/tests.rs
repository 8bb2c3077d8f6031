use std::fs;
use std::time::{Duration, Instant};

use fjall::AbstractTree;
use tidewatch_types::Value;

use super::*;

const TABLE: TableId = TableId(1);

fn row(id: i64, text: &str) -> Row {
    Row::from_iter([Value::from(id), Value::from(text)])
}

fn commit(disk: &mut Disk, number: u64, changes: &[RowChange]) {
    let mut writes = disk.writes();
    writes.change_rows(TABLE, &Table::new(&[0]), changes);
    writes.sync(number).unwrap();
}

fn reopen(path: &Path) -> Result<(u64, Vec<Row>)> {
    let (_, stored) = Disk::open(path)?;
    Ok((stored.commit, stored.rows.into_values().flatten().map(|(_, row)| row).collect()))
}

/// Returns once the checkpoint has every commit.
fn finish_checkpoints(disk: &mut Disk) {
    for _ in 0..2 {
        while !disk.resting.as_ref().unwrap().is_finished() {
            thread::yield_now();
        }
        disk.change_turns().unwrap();
    }
}

#[test]
fn files_are_used_again_and_nothing_stale_is_read() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    let mut old = None;
    // Each turn is shorter than the last, so the files end in records of earlier turns.
    for (number, turn) in (1..).zip((1..=6).rev().flat_map(|turn| (0..turn).rev())) {
        let new = Some(row(1, &format!("{number:03}")));
        commit(&mut disk, number, &[RowChange { old: std::mem::replace(&mut old, new.clone()), new }]);
        if turn == 0 && number < 20 {
            finish_checkpoints(&mut disk);
        }
    }
    drop(disk);
    assert_eq!(reopen(home.path()), Ok((21, vec![row(1, "021")])));
}

#[test]
fn a_start_reads_what_is_stored_and_not_its_history() {
    const ROWS: i64 = 200;
    let home = tempfile::tempdir().unwrap();
    let version = |id, number: u64| (number > 0).then(|| row(id, &number.to_string()));
    for life in 0..6 {
        let (mut disk, _) = Disk::open(home.path()).unwrap();
        assert_eq!(disk.checkpoint.entries.tree.active_memtable().len(), 0, "fjall has replayed its journal");
        for number in 5 * life + 1..=5 * life + 5 {
            let change = |id| RowChange { old: version(id, number - 1), new: version(id, number) };
            commit(&mut disk, number, &Vec::from_iter((0..ROWS).map(change)));
            finish_checkpoints(&mut disk);
        }
        drop(disk);
        let unread = |number| Segment::open(home.path(), number).unwrap().read().unwrap().bytes.len();
        assert_eq!([0, 1].map(unread), [0, 0], "the checkpoint has all of the journal");
    }
    let (disk, stored) = Disk::open(home.path()).unwrap();
    assert!(stored.rows[&TABLE].iter().map(|(_, row)| Some(row.clone())).eq((0..ROWS).map(|id| version(id, 30))));
    // Of the thirty versions of each row, compaction leaves a few.
    let began = Instant::now();
    while disk.checkpoint.entries.approximate_len() > 6 * ROWS as usize {
        assert!(began.elapsed() < Duration::from_secs(60), "old versions are kept");
        thread::yield_now();
    }
}

#[test]
fn a_torn_last_write_is_no_loss() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    commit(&mut disk, 1, &[RowChange::insert(row(1, "whole"))]);
    commit(&mut disk, 2, &[RowChange::insert(row(2, "torn"))]);
    disk.directory.record_synced(1).unwrap();
    drop(disk);
    let journal = home.path().join("journal-0");
    let bytes = fs::read(&journal).unwrap();
    fs::write(&journal, &bytes[..bytes.windows(4).position(|window| window == b"torn").unwrap()]).unwrap();
    assert_eq!(reopen(home.path()), Ok((1, vec![row(1, "whole")])));
}

#[test]
fn the_last_write_to_a_key_in_a_group_wins() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    let changes = [
        RowChange::insert(row(1, "a")),
        RowChange::delete(row(1, "a")),
        RowChange::insert(row(1, "b")),
        RowChange::insert(row(2, "c")),
        RowChange::delete(row(2, "c")),
    ];
    commit(&mut disk, 5, &changes);
    drop(disk);
    assert_eq!(reopen(home.path()), Ok((5, vec![row(1, "b")])));
}

#[test]
fn a_gap_before_the_last_commit_is_named_until_it_is_accepted() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    commit(&mut disk, 1, &[RowChange::insert(row(1, "lost")), RowChange::insert(row(2, "kept"))]);
    drop(disk);
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    let first = disk.checkpoint.entries.prefix([ROW]).next().unwrap().key().unwrap();
    disk.checkpoint.entries.remove(first).unwrap();
    commit(&mut disk, 2, &[]);
    drop(disk);
    assert_eq!(reopen(home.path()).unwrap_err().code, SqlState::DATA_CORRUPTED);
    fs::remove_file(home.path().join("synced")).unwrap();
    for _ in 0..2 {
        assert_eq!(reopen(home.path()), Ok((2, vec![row(2, "kept")])));
    }
}

#[test]
fn a_dropped_table_gives_its_space_back() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let insert = |id| RowChange::insert(row(id, &String::from_iter((0..1000).map(|_| random.alphanumeric()))));
    commit(&mut disk, 1, &(0..3000).map(insert).collect::<Vec<_>>());
    drop(disk);
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    let entries = disk.checkpoint.entries.clone();
    let mut writes = disk.writes();
    writes.drop_table(TABLE);
    writes.sync(2).unwrap();
    finish_checkpoints(&mut disk);
    while entries.contains_key(table_prefix(DROPPED, TABLE)).unwrap() {
        std::thread::yield_now();
    }
    let files = entries.path().join("tables");
    drop((entries, disk));
    assert!(fs::read_dir(files).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 100_000);
    assert_eq!(reopen(home.path()), Ok((2, Vec::new())));
}

#[test]
fn a_newer_format_is_refused() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("format"), "2\n").unwrap();
    assert!(reopen(home.path()).unwrap_err().message.ends_with("has format 2, but this program reads format 1"));
}
