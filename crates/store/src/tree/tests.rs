use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tidewatch_types::Value;

use super::*;

type Model = BTreeMap<Vec<u8>, Row>;

/// Short ones, ones that differ only in their zeros, and ones that are alike for longer than is compared at once.
fn key(number: u16, style: u64) -> Key {
    let (prefix, zeros) = ([0, 13, 15, 20, 30][style as usize % 5], usize::from(number % 3));
    Key::new(&[&vec![7; prefix][..], &(number / 3).to_be_bytes(), &vec![0; zeros]].concat())
}

fn plain<'a>((key, row): (&'a Key, &'a Row)) -> (&'a [u8], &'a Row) {
    (key, row)
}

fn check_range(tree: &Tree, model: &Model, range: KeyRange, random: &mut Rng) {
    let within = model.iter().filter(|(key, _)| (&range.start[..]..&range.end[..]).contains(&&key[..]));
    let (mut expected, mut found) = (within.map(|(key, row)| (&key[..], row)), tree.range(range.clone()).map(plain));
    let backward = random.u8(..=2);
    loop {
        let (found, expected) = match random.u8(..2) < backward {
            true => (found.next_back(), expected.next_back()),
            false => (found.next(), expected.next()),
        };
        assert_eq!(found, expected);
        if found.is_none() {
            return;
        }
    }
}

fn check_differences((old, was): &(Tree, Model), new: &Tree, is: &Model) {
    let keys = BTreeSet::from_iter(was.keys().chain(is.keys()));
    let expected = keys.into_iter().map(|key| (&key[..], was.get(key), is.get(key))).filter(|(_, a, b)| a != b);
    assert!(old.differences(new).map(|it| (&it.key[..], it.old, it.new)).eq(expected));
}

#[test]
fn every_version_agrees_with_a_map_while_it_grows_and_empties() {
    for seed in 0..5 {
        let (mut random, mut model) = (Rng::with_seed(seed), Model::new());
        let first = (0..[0, 1, 16, 257, 4500][seed as usize]).map(|n| (key(n, seed), Row::from_packed(&[])));
        let mut tree = Tree::from_sorted(first.inspect(|(key, row)| drop(model.insert(key.to_vec(), row.clone()))));
        let mut versions = vec![(tree.clone(), model.clone())];
        for round in 0..40 {
            let (start, stride) = (random.u16(..6000), [1, 5999, 77][random.usize(..3)]);
            for step in 0..if round == 39 { 6000 } else { [2, 40, 2000][round % 3] } {
                let key = key(((usize::from(start) + step * stride) % 6000) as u16, seed);
                let row = Row::from_iter([Value::Int(random.i64(0..2))]);
                match round < 20 && round % 4 != 3 || round < 39 && random.u8(..8) == 0 {
                    true => assert_eq!(tree.insert(key.clone(), row.clone()), model.insert(key.to_vec(), row)),
                    false => assert_eq!(tree.remove(&key), model.remove(&key[..])),
                }
                assert_eq!(tree.get(&key).map(|(_, row)| row), model.get(&key[..]));
            }
            let [start, end] = [(); 2].map(|()| key(random.u16(..6000), seed));
            check_range(&tree, &model, KeyRange { start, end }, &mut random);
            check_differences(&versions[random.usize(round.saturating_sub(2)..=round)], &tree, &model);
            versions.push((tree.clone(), model.clone()));
        }
        assert_eq!(tree.len(), 0);
        for (tree, model) in &versions {
            assert_eq!(tree.len(), model.len());
            assert!(tree.entries().map(plain).eq(model.iter().map(|(key, row)| (&key[..], row))));
            let (mut find, keys) = (tree.finder(), (0..6000).map(|n| key(n, seed)));
            keys.for_each(|key| assert_eq!(find(&key), model.get(&key[..])));
            assert!(tree.rows().rev().eq(model.values().rev()));
        }
    }
}
