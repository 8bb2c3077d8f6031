//! A table's changed rows find the interests that they meet.

use hashbrown::HashMap;
use tidewatch_types::{Row, TableId, Value, row};

use super::{Matcher, Reader, Shared};
use crate::changes::{Output, Stamp};
use crate::live::RowChange;
use crate::live::audiences::Audiences;
use crate::live::graph::Address;
use crate::match_index::Crowd;

impl Matcher {
    /// `outputs` has nothing yet for the table's readers.
    pub(super) fn probe(
        &self,
        table: TableId,
        changes: &[RowChange],
        audiences: &mut Audiences,
        outputs: &mut HashMap<Address, Output>,
    ) {
        let Some(indexes) = self.indexes.get(&table) else { return };
        let (mut cells, mut scratch) = ([Vec::new(), Vec::new()], Vec::new());
        let (places, made, current, rows, name) = Default::default();
        let mut hits = Hits { matcher: self, audiences, places, made, current, rows, name };
        for change in changes {
            let versions = [change.old.as_ref(), change.new.as_ref()];
            for (cells, version) in cells.iter_mut().zip(versions) {
                cells.clear();
                version.into_iter().for_each(|row| row::cells(row).for_each(|cell| cells.push(cell)));
            }
            for Shared { shape, index, .. } in indexes {
                let is_alike = shape.columns().all(|column| cells[0].get(column) == cells[1].get(column));
                let mut locate = |at: usize| versions[at].and_then(|_| shape.locate(&cells[at], &mut scratch));
                let old = locate(0);
                let new = if is_alike && versions.iter().all(Option::is_some) { old.clone() } else { locate(1) };
                let probes = if old == new {
                    [(old, versions), (None, versions)]
                } else {
                    [(old, [versions[0], None]), (new, [None, versions[1]])]
                };
                for (point, versions) in probes {
                    let Some(point) = point else { continue };
                    hits.current = None;
                    index.probe(&point, |crowd| hits.add(crowd, versions, change.commit));
                }
            }
        }
        outputs.extend(hits.made.into_iter().map(|(address, _, out)| (address, out)));
    }
}

/// Pairs changed rows with the interests that they meet. Those of one operator mostly come together.
struct Hits<'a> {
    matcher: &'a Matcher,
    audiences: &'a mut Audiences,
    /// Each operator's place in `made`.
    places: HashMap<Address, usize>,
    made: Vec<(Address, &'a Reader, Output)>,
    /// The operator of this row's last interest. It has no place here if the change is to columns that it does not read.
    current: Option<(Address, Option<usize>)>,
    /// The columns that it reads of the old row and the new, packed.
    rows: [Vec<u8>; 2],
    /// That of the last audience, packed.
    name: Vec<u8>,
}

impl Hits<'_> {
    #[inline]
    fn add(&mut self, crowd: Crowd<'_>, versions: [Option<&Row>; 2], commit: u64) {
        let address = Address::from(crowd.owner);
        if self.current.is_none_or(|(current, _)| current != address) {
            self.current = Some((address, self.open(address, versions)));
        }
        let Some((_, Some(place))) = self.current else { return };
        let (_, reader, out) = &mut self.made[place];
        let mut crowd = crowd;
        if reader.is_direct && crowd.has_several() {
            out.charge(2 * crowd.members.len());
            self.name.clear();
            row::pack(&Value::Int(self.audiences.add(row::cells(crowd.members))), &mut self.name);
            crowd.members = &self.name;
        }
        for interest in crowd.rows() {
            for (at, sign) in [(0, -1), (1, 1)] {
                if versions[at].is_some() {
                    let stamp = Stamp { commit, weight: sign * crowd.weight };
                    out.push(interest.clone().chain(row::cells(&self.rows[at])), stamp);
                }
            }
        }
    }

    fn open(&mut self, address: Address, versions: [Option<&Row>; 2]) -> Option<usize> {
        self.matcher.writing.set(Some(address));
        let known = self.places.get(&address).copied();
        let reader = known.map_or_else(|| &self.matcher.readers[&address], |place| self.made[place].1);
        for (packed, version) in self.rows.iter_mut().zip(versions) {
            packed.clear();
            version
                .into_iter()
                .for_each(|row| reader.columns(row).for_each(|it| packed.extend_from_slice(it.packed())));
        }
        let is_seen = versions.iter().any(Option::is_none) || self.rows[0] != self.rows[1];
        is_seen.then(|| {
            known.unwrap_or_else(|| {
                self.places.insert(address, self.made.len());
                self.made.push((address, reader, Output::new(&reader.plan)));
                self.made.len() - 1
            })
        })
    }
}
