use std::fs;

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
    let first = disk.entries.prefix([ROW]).next().unwrap().key().unwrap();
    disk.entries.remove(first).unwrap();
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
    disk.entries.rotate_memtable_and_wait().unwrap();
    let mut writes = disk.writes();
    writes.drop_table(TABLE);
    writes.sync(2).unwrap();
    while disk.entries.contains_key(table_prefix(DROPPED, TABLE)).unwrap() {
        std::thread::yield_now();
    }
    let files = disk.entries.path().join("tables");
    drop(disk);
    assert!(fs::read_dir(files).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 100_000);
    assert_eq!(reopen(home.path()), Ok((2, Vec::new())));
}

#[test]
fn a_newer_format_is_refused() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("format"), "2\n").unwrap();
    assert!(reopen(home.path()).unwrap_err().message.ends_with("has format 2, but this program reads format 1"));
}
