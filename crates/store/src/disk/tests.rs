use std::fs;
use std::path::PathBuf;

use lsm_tree::{AbstractTree, Guard, SeqNo};
use tidewatch_types::{Row, SqlState, Value};

use super::*;

const TABLE: TableId = TableId(1);

fn listed(rows: SortedRows) -> Vec<Row> {
    Table::from_sorted(&[0], rows).rows().cloned().collect()
}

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
    Ok((stored.commit, stored.rows.into_values().flat_map(listed).collect()))
}

/// Returns once the checkpoint has every commit.
fn finish_checkpoints(disk: &mut Disk) {
    disk.keeper.wait().unwrap();
    disk.keeper.change_turns(&mut disk.active);
    disk.keeper.wait().unwrap();
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Flips a bit of some text in a file, or flips it back.
fn flip(path: &Path, text: &str) {
    let mut bytes = fs::read(path).unwrap();
    let at = memchr::memmem::find(&bytes, text.as_bytes()).unwrap();
    bytes[at - 1] ^= 1;
    fs::write(path, bytes).unwrap();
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
        for number in 5 * life + 1..=5 * life + 5 {
            let change = |id| RowChange { old: version(id, number - 1), new: version(id, number) };
            commit(&mut disk, number, &Vec::from_iter((0..ROWS).map(change)));
            finish_checkpoints(&mut disk);
        }
        drop(disk);
        let unread = |number| Segment::open(home.path(), number, 0).unwrap().read().unwrap().records().count();
        assert_eq!([0, 1].map(unread), [0, 0], "the checkpoint has all of the journal");
    }
    let (_, stored) = Disk::open(home.path()).unwrap();
    assert!(stored.rows.into_values().flat_map(listed).map(Some).eq((0..ROWS).map(|id| version(id, 30))));
    // Of the thirty versions of each row, compaction leaves a few.
    assert!(Checkpoint::open(home.path()).unwrap().tree.approximate_len() < 6 * ROWS as usize);
}

#[test]
fn a_torn_last_write_is_no_loss() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    commit(&mut disk, 1, &[RowChange::insert(row(1, "whole"))]);
    commit(&mut disk, 2, &[RowChange::insert(row(2, "torn"))]);
    disk.synced.record(1).unwrap();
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
    finish_checkpoints(&mut disk);
    commit(&mut disk, 2, &[]);
    drop(disk);
    let Checkpoint { tree, .. } = Checkpoint::open(home.path()).unwrap();
    let mut ingestion = tree.ingestion().unwrap();
    ingestion.write_tombstone(tree.prefix([ROW], SeqNo::MAX, None).next().unwrap().key().unwrap()).unwrap();
    ingestion.finish().unwrap();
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
    finish_checkpoints(&mut disk);
    let mut writes = disk.writes();
    writes.drop_table(TABLE);
    writes.sync(2).unwrap();
    drop(disk);
    let files = files_in(&home.path().join("checkpoint"));
    assert!(files.iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() < 100_000);
    assert_eq!(reopen(home.path()), Ok((2, Vec::new())));
}

#[test]
fn a_large_dropped_table_takes_no_row_of_its_neighbours() {
    let home = tempfile::tempdir().unwrap();
    let checkpoint = Checkpoint::open(home.path()).unwrap();
    // The table in the middle has a file to itself, and shares another.
    for runs in [&[(2, 0..100_010_u32)][..], &[(1, 0..5), (2, 0..5), (3, 0..5)]] {
        let mut ingestion = checkpoint.tree.ingestion().unwrap();
        for (table, key) in runs.iter().flat_map(|(table, keys)| keys.clone().map(|key| (TableId(*table), key))) {
            ingestion.write([&table_prefix(ROW, table)[..], &key.to_be_bytes()].concat(), []).unwrap();
        }
        ingestion.finish().unwrap();
    }
    checkpoint.sweep(&[TableId(2)].into()).unwrap();
    let tables =
        Vec::from_iter(checkpoint.entries(&[][..]..&[checkpoint::DROPPED][..]).map(|entry| entry.unwrap().0[4]));
    assert_eq!(tables, [[1; 5], [3; 5]].concat());
    assert!(files_in(&checkpoint.folder).iter().all(|file| file.metadata().unwrap().len() < 10_000));
}

#[test]
fn a_damaged_byte_is_named_unless_nothing_needs_it() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open_with(home.path(), 4096).unwrap();
    let rows = Vec::from_iter((1..=3).map(|id| row(id, "text")));
    for (number, row) in (1..).zip(&rows) {
        commit(&mut disk, number, &[RowChange::insert(row.clone())]);
        if number == 1 {
            finish_checkpoints(&mut disk);
        }
    }
    drop(disk);
    let files = Vec::from_iter(files_in(home.path()).into_iter().map(|path| (fs::read(&path).unwrap(), path)));
    let is_ours = |path: &Path| !["lock", "format"].iter().any(|name| path.ends_with(name));
    for (bytes, path) in files.iter().filter(|(_, path)| is_ours(path)) {
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        for at in (0..used).step_by(1 + used / 30) {
            files_in(home.path()).iter().for_each(|path| fs::remove_file(path).unwrap());
            files.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
            fs::write(path, [&bytes[..at], &[bytes[at] ^ 1 << (at % 8)], &bytes[at + 1..]].concat()).unwrap();
            let opened = reopen(home.path()).or_else(|error| {
                assert!(error.message.contains(&format!("\"{}\"", path.display())), "{path:?} at {at}: {error}");
                fs::write(path, bytes).unwrap();
                reopen(home.path())
            });
            assert_eq!(opened, Ok((3, rows.clone())), "{path:?} at {at}");
        }
    }
}

#[test]
fn a_missing_file_of_the_checkpoint_is_named_and_costs_no_other() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    commit(&mut disk, 1, &[RowChange::insert(row(1, "kept"))]);
    finish_checkpoints(&mut disk);
    drop(disk);
    for path in files_in(&home.path().join("checkpoint")) {
        let aside = home.path().join("aside");
        fs::rename(&path, &aside).unwrap();
        assert!(reopen(home.path()).unwrap_err().message.contains(path.to_str().unwrap()));
        fs::rename(&aside, &path).unwrap();
    }
    assert_eq!(reopen(home.path()), Ok((1, vec![row(1, "kept")])));
}

#[test]
fn damage_is_no_torn_write_though_a_power_cut_has_set_the_record_back() {
    let home = tempfile::tempdir().unwrap();
    let (mut disk, _) = Disk::open(home.path()).unwrap();
    commit(&mut disk, 1, &[RowChange::insert(row(1, "damaged"))]);
    commit(&mut disk, 2, &[RowChange::insert(row(2, "later"))]);
    disk.synced.record(0).unwrap();
    drop(disk);
    flip(&home.path().join("journal-0"), "damaged");
    let error = reopen(home.path()).unwrap_err();
    assert_eq!(error.message, format!("file \"{}/journal-0\" is damaged", home.path().display()));
    assert_eq!(error.detail.as_deref(), Some("Commit 2 was synced, but it ends at commit 0."));
}

#[test]
fn damage_that_a_checkpoint_meets_stops_writes_and_is_not_passed_over() {
    for (file, text) in [("journal-1", "second"), ("checkpoint/tables/0", "first")] {
        let home = tempfile::tempdir().unwrap();
        let (mut disk, _) = Disk::open(home.path()).unwrap();
        commit(&mut disk, 1, &[RowChange::insert(row(1, "first"))]);
        finish_checkpoints(&mut disk);
        commit(&mut disk, 2, &[RowChange::insert(row(2, "second"))]);
        flip(&home.path().join(file), text);
        let failure = (3..100).find_map(|number| {
            let checkpoint = disk.keeper.wait().map(|()| disk.keeper.change_turns(&mut disk.active));
            checkpoint.and_then(|()| disk.writes().sync(number)).err()
        });
        assert_eq!(failure.unwrap().message, format!("file \"{}/{file}\" is damaged", home.path().display()));
        drop(disk);
        flip(&home.path().join(file), text);
        assert_eq!(reopen(home.path()).unwrap().1, [row(1, "first"), row(2, "second")]);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("format"), "2\n").unwrap();
    assert!(reopen(home.path()).unwrap_err().message.ends_with("has format 2, but this program reads format 1"));
}
