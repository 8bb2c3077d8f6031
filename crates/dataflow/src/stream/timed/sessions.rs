//! Gathers each key's rows into sessions, and gives a session's rows once nothing more can join it.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use hashbrown::HashMap;
use smallvec::SmallVec;
use tidewatch_plan::Plan;
use tidewatch_types::{Batch, Key, Result, Value, key, row};

use super::saved::{self, Reader};
use super::{Given, Operator, times};
use crate::changes::Stamp;

pub(crate) struct Sessions {
    input: Plan,
    keys: usize,
    time: usize,
    gap: i64,
    /// Those that a row may yet join.
    current: HashMap<Key, Session>,
    /// The end, number and key of each current session. An end is brought up to date only when it comes to the top.
    ends: BinaryHeap<Reverse<(i64, u64, Key)>>,
    /// Those that a later row's time has ended, in order of end.
    ended: VecDeque<Session>,
    /// The start and number of each session of either kind.
    starts: BTreeSet<(i64, u64)>,
    next_number: u64,
    /// Of all sessions' rows.
    bytes: usize,
}

struct Session {
    /// Orders sessions that end together.
    number: u64,
    start: i64,
    end: i64,
    /// Packed, end to end.
    rows: SmallVec<[u8; 32]>,
}

impl Sessions {
    pub fn new(input: &Plan, keys: usize, time: usize, gap_micros: i64) -> Self {
        Self {
            input: input.clone(),
            keys,
            time,
            gap: gap_micros,
            current: HashMap::new(),
            ends: BinaryHeap::new(),
            ended: VecDeque::new(),
            starts: BTreeSet::new(),
            next_number: 0,
            bytes: 0,
        }
    }

    fn start(&mut self, start: i64, end: i64, rows: &[u8]) -> Session {
        self.next_number += 1;
        self.bytes += rows.len();
        self.starts.insert((start, self.next_number));
        Session { number: self.next_number, start, end, rows: SmallVec::from_slice(rows) }
    }

    fn make_current(&mut self, key: Key, session: Session) {
        self.ends.push(Reverse((session.end, session.number, key.clone())));
        self.current.insert(key, session);
    }

    /// Ends the sessions that a row of this time could not join.
    #[inline]
    fn end_by(&mut self, time: i64) {
        while self.ends.peek().is_some_and(|Reverse((end, ..))| *end <= time) {
            if let Some(key) = self.pop_if_accurate() {
                self.ended.extend(self.current.remove(&key));
            }
        }
    }

    /// Takes the top of `ends`, or brings it up to date.
    fn pop_if_accurate(&mut self) -> Option<Key> {
        let mut top = self.ends.peek_mut()?;
        let end = self.current[&top.0.2].end;
        if end == top.0.0 {
            return Some(PeekMut::pop(top).0.2);
        }
        top.0.0 = end;
        None
    }

    fn give(&mut self, session: &Session, bounds: &mut Vec<u8>, out: &mut Given) {
        bounds.clear();
        [session.start, session.end].into_iter().for_each(|time| row::pack(&Value::Int(time), bounds));
        let mut cells = row::cells(&session.rows);
        while !cells.rest().is_empty() {
            out.rows.push(cells.by_ref().take(self.input.types.len()).chain(row::cells(bounds)), Stamp::ONCE);
        }
        self.starts.remove(&(session.start, session.number));
        self.bytes -= session.rows.len();
    }

    fn restore_session(&mut self, reader: &mut Reader<'_>) -> Result<Session> {
        let (start, end, rows) = (reader.int()?, reader.int()?, reader.bytes()?);
        let (mut checker, mut checked) = (Reader::new(rows), 0);
        while checked < rows.len().max(1) {
            checked += checker.row(&self.input.types)?.len();
        }
        Ok(self.start(start, end, rows))
    }
}

impl Operator for Sessions {
    fn add(&mut self, _: usize, rows: &[Batch], _: &mut Given) {
        let (mut key, mut packed) = (Vec::new(), Vec::new());
        for batch in rows {
            for (row, &time) in times(batch, self.time).iter().enumerate() {
                self.end_by(time);
                key.clear();
                batch.encode_key(row, 0..self.keys, &mut key);
                packed.clear();
                batch.pack(row, &mut packed);
                let end = time.saturating_add(self.gap);
                if let Some(session) = self.current.get_mut(&key[..]) {
                    session.end = session.end.max(end);
                    session.rows.extend_from_slice(&packed);
                    self.bytes += packed.len();
                } else {
                    let session = self.start(time, end, &packed);
                    self.make_current(Key::new(&key), session);
                }
            }
        }
    }

    fn pass(&mut self, _: usize, passed: i64, out: &mut Given) {
        self.end_by(passed);
        let mut bounds = Vec::new();
        while let Some(session) = self.ended.pop_front_if(|session| session.end <= passed) {
            self.give(&session, &mut bounds, out);
        }
        if self.current.len() <= self.current.capacity() / 4 {
            self.current.shrink_to(self.current.len() * 2);
            self.ends.shrink_to(self.ends.len() * 2);
        }
        if self.ended.len() <= self.ended.capacity() / 4 {
            self.ended.shrink_to(self.ended.len() * 2);
        }
    }

    fn due(&self, _: usize) -> Option<i64> {
        self.ended.front().map(|session| session.end).or_else(|| self.ends.peek().map(|Reverse((end, ..))| *end))
    }

    fn open(&self) -> Option<i64> {
        self.starts.first().map(|&(start, _)| start)
    }

    fn save(&mut self, out: &mut Vec<u8>) {
        let mut current: Vec<_> = self.current.values().collect();
        current.sort_unstable_by_key(|session| session.number);
        for sessions in [self.ended.iter().collect(), current] {
            saved::put_count(sessions.len(), out);
            for session in sessions {
                saved::put_int(session.start, out);
                saved::put_int(session.end, out);
                saved::put_bytes(&session.rows, out);
            }
        }
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (mut reader, mut key) = (Reader::new(saved), Vec::new());
        for _ in 0..reader.count()? {
            let session = self.restore_session(&mut reader)?;
            self.ended.push_back(session);
        }
        for _ in 0..reader.count()? {
            let session = self.restore_session(&mut reader)?;
            key.clear();
            row::values(&session.rows).take(self.keys).for_each(|value| key::encode(&value, &mut key));
            if self.current.contains_key(&key[..]) {
                return Err(saved::damaged());
            }
            self.make_current(Key::new(&key), session);
        }
        reader.finish()
    }

    fn size(&self) -> usize {
        let queues = self.ends.capacity() * size_of::<(i64, u64, Key)>() + self.ended.capacity() * size_of::<Session>();
        self.current.allocation_size() + queues + self.starts.len() * size_of::<(i64, u64)>() + self.bytes
    }
}
