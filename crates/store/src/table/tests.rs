use std::collections::BTreeMap;

use tidewatch_types::{Value, key};

use super::*;

fn row(id: i64, group: Option<i64>) -> Row {
    Row::from_iter([Value::from(id), Value::from(group)])
}

fn equal_to(value: i64) -> KeyRange {
    let mut prefix = Vec::new();
    key::encode(&value.into(), &mut prefix);
    KeyRange::prefixed(&prefix)
}

fn scan(table: &Table, columns: &[usize], range: &KeyRange) -> Vec<Row> {
    table.scan(columns, range).unwrap().map(|(_, row)| row.clone()).collect()
}

#[test]
fn scans_snapshots_and_net_changes_agree_with_a_model() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut table, mut model) = (Table::new(&[0]), BTreeMap::new());
    table.ensure_index(&[1], false).unwrap();
    for _ in 0..20 {
        let (before, mut changes) = (table.clone(), Vec::new());
        for _ in 0..100 {
            let (from, to, group) = (random.i64(0..200), random.i64(0..200), random.i64(0..8));
            let old = model.get(&from).map(|&group| row(from, Some(group)));
            let change = RowChange { old, new: (random.u8(0..4) > 0).then(|| row(to, Some(group))) };
            let collides = change.new.is_some() && from != to && model.contains_key(&to);
            assert_eq!(table.apply(&change).is_err(), collides);
            if !collides {
                model.remove(&from);
                model.extend(change.new.as_ref().map(|_| (to, group)));
                changes.push(change);
            }
        }
        let mut replayed = before.clone();
        before.net(changes).iter().for_each(|change| replayed.overwrite(change));
        let mut caught_up = Index::build(&before, &[1]);
        caught_up.catch_up(&before, &table);
        assert!(caught_up.rows.entries().eq(table.index(&[1]).unwrap().rows.entries()));
        for value in 0..8 {
            let rows = || model.iter().map(|(&id, &group)| (id, group, row(id, Some(group))));
            let group: Vec<_> = rows().filter(|entry| entry.1 == value).map(|entry| entry.2).collect();
            assert_eq!(scan(&table, &[1], &equal_to(value)), group);
            assert_eq!(scan(&replayed, &[1], &equal_to(value)), group);
            let point: Vec<_> = rows().filter(|entry| entry.0 == value).map(|entry| entry.2).collect();
            assert_eq!(scan(&table, &[0], &equal_to(value)), point);
        }
    }
}

#[test]
fn a_unique_index_refuses_duplicates_but_not_nulls() {
    let mut table = Table::new(&[0]);
    table.insert_all(&[row(1, Some(5)), row(2, None), row(3, None)]).unwrap();
    table.ensure_index(&[1], true).unwrap();
    let duplicate = Violation::Duplicate { columns: [1].into(), row: row(4, Some(5)) };
    assert_eq!(table.apply(&RowChange::insert(row(4, Some(5)))), Err(duplicate.clone()));
    assert_eq!(table.clone().insert_all(&[row(9, None), row(4, Some(5))]), Err((1, duplicate)));
    table.apply(&RowChange::update(row(1, Some(5)), row(7, Some(5)))).unwrap();
    table.ensure_index(&[1], false).unwrap();
    table.apply(&RowChange::insert(row(4, Some(5)))).unwrap();
    assert!(table.ensure_index(&[1], true).is_err());
}

#[test]
fn rows_that_fill_an_empty_table_are_refused_at_the_first_violation() {
    let mut table = Table::new(&[0]);
    table.ensure_index(&[1], true).unwrap();
    let blamed = |rows: &[Row]| table.clone().insert_all(rows).map_err(|(at, _)| at);
    assert_eq!(blamed(&[row(3, None), row(1, None), row(3, Some(1)), row(1, Some(2))]), Err(2));
    assert_eq!(blamed(&[row(3, Some(5)), row(1, Some(5)), row(2, None)]), Err(1));
    table.insert_all(&[row(3, Some(5)), row(1, None), row(2, None)]).unwrap();
    assert!(table.rows().eq(&[row(1, None), row(2, None), row(3, Some(5))]));
    assert_eq!(scan(&table, &[1], &equal_to(5)), [row(3, Some(5))]);
}

#[test]
fn an_overlong_key_is_refused() {
    let long = Row::from_iter([Value::from("k".repeat(MAX_KEY_BYTES))]);
    let refused = Table::new(&[0]).apply(&RowChange::insert(long));
    assert_eq!(refused, Err(Violation::KeyTooLong { bytes: MAX_KEY_BYTES + 2 }));
}

#[test]
fn indexes_follow_many_changes_at_once() {
    let (mut random, mut table) = (fastrand::Rng::with_seed(8), Table::new(&[0]));
    table.ensure_index(&[1], false).unwrap();
    table.ensure_index(&[1, 0], true).unwrap();
    for (first, count) in [(0, 10), (10, 3000), (3010, 5), (3015, 1000)] {
        let mut group = || Some(random.i64(0..50)).filter(|&group| group > 0);
        table.insert_all(&Vec::from_iter((first..first + count).map(|id| row(id, group())))).unwrap();
        let change = |(at, old): (i64, &Row)| match at % 3 {
            0 => RowChange::delete(old.clone()),
            1 => RowChange::update(old.clone(), row(-1 - first - at, group())),
            _ => RowChange::update(old.clone(), old.values().take(1).chain([group().into()]).collect()),
        };
        table.apply_all(&Vec::from_iter((0..count).zip(table.rows()).map(change))).unwrap();
        for index in table.indexes() {
            assert!(index.rows.entries().eq(Index::build(&table, index.columns()).rows.entries()));
        }
        assert_eq!(table.indexes().len(), 2);
    }
}
