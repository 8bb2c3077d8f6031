//! Puts records in their partitions, in order, and reads back what a topic holds.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::future::join_all;
use tidewatch_engine::kafka::Codec;
use tidewatch_types::Result;

use crate::kafka::client::{self, Cluster, Edge, Isolation, Leader, Record, passing};

/// The header that every record has, with the sink's name.
const SINK: &str = "tidewatch-sink";
/// Well under the megabyte that a topic takes unless it is told otherwise.
const BATCH_BYTES: usize = 256 << 10;
/// Records are sent once this much waits, even in the middle of a commit.
const WAITING_BYTES: usize = 8 << 20;
/// About what a record takes besides its key, its value and the values of its headers.
const RECORD_BYTES: usize = 64;

pub struct Producer {
    leaders: Vec<Leader>,
    name: Bytes,
    codec: Option<Codec>,
    /// Each record with its size.
    queues: Vec<VecDeque<(Record, usize)>>,
    waiting: usize,
    /// Where records with no key go, until they are sent.
    sticky: usize,
    /// For each partition, the offset that follows all that it is known to have.
    ends: Vec<i64>,
    /// The offsets that it has seen taken by records that it did not send, each range with its partition.
    strange: Vec<(usize, Range<i64>)>,
}

impl Producer {
    pub async fn start(cluster: &Cluster, name: &str, codec: Option<Codec>) -> Result<Self> {
        let mut leaders = cluster.leaders().await?;
        let ends = client::offsets(&mut leaders, Edge::End).await?;
        let (name, queues) = (name.to_owned().into(), vec![VecDeque::new(); ends.len()]);
        Ok(Self { leaders, name, codec, queues, waiting: 0, sticky: 0, strange: Vec::new(), ends })
    }

    pub fn ends(&self) -> &[i64] {
        &self.ends
    }

    /// As Kafka's Java client chooses it.
    pub fn partition_of(&self, key: Option<&[u8]>) -> usize {
        key.map_or(self.sticky, |key| (murmur2(key) & 0x7fff_ffff) as usize) % self.ends.len()
    }

    /// Tells whether a record has the sink's name.
    pub fn recognizer(&self) -> impl Fn(&Record) -> bool + use<> {
        let name = self.name.clone();
        move |record| header(record, SINK) == Some(&name)
    }

    /// Queues a record, which has one header besides the sink's name.
    pub async fn push(
        &mut self,
        partition: usize,
        [key, value]: [Option<Bytes>; 2],
        (header, text): (&'static str, Bytes),
    ) -> Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let size =
            RECORD_BYTES + self.name.len() + text.len() + key.iter().chain(&value).map(Bytes::len).sum::<usize>();
        let mut record = client::record(key, value, now);
        record.headers.extend([(SINK.into(), Some(self.name.clone())), (header.into(), Some(text))]);
        self.waiting += size;
        self.queues[partition].push_back((record, size));
        if self.waiting < WAITING_BYTES { Ok(()) } else { self.flush().await }
    }

    /// Returns once the brokers have all that is queued. A partition has one batch under way at a time, so after a
    /// failure it has its records up to some point and none beyond.
    pub async fn flush(&mut self) -> Result<()> {
        while self.waiting > 0 {
            let (mut requests, mut counts) = (Vec::new(), Vec::new());
            for leader in &self.leaders {
                let mut batches = Vec::new();
                for &partition in &leader.partitions {
                    let (mut records, bytes) = take_batch(&mut self.queues[partition]);
                    if !records.is_empty() {
                        self.waiting -= bytes;
                        counts.push((partition, records.len() as i64));
                        batches.push((partition, client::encode(&mut records, self.codec)?));
                    }
                }
                requests.push(batches);
            }
            // Every request is seen to its end, so that none is still on its way when the topic is next read back.
            let busy = self.leaders.iter_mut().zip(&requests).filter(|(_, batches)| !batches.is_empty());
            let answers = join_all(busy.map(|(leader, batches)| leader.produce(batches))).await;
            let firsts = answers.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
            for ((partition, count), first) in counts.into_iter().zip(firsts) {
                self.reach(partition, first)?;
                self.ends[partition] += count;
            }
        }
        self.sticky += 1;
        Ok(())
    }

    /// Asks every leader where its partitions end.
    pub async fn probe(&mut self) -> Result<()> {
        let ends = client::offsets(&mut self.leaders, Edge::End).await?;
        ends.into_iter().enumerate().try_for_each(|(partition, end)| self.reach(partition, end))
    }

    fn reach(&mut self, partition: usize, offset: i64) -> Result<()> {
        let known = std::mem::replace(&mut self.ends[partition], offset);
        if offset < known {
            return Err(passing(format!("partition {partition} has lost records that it had taken")));
        }
        self.strange.extend((offset > known).then_some((partition, known..offset)));
        Ok(())
    }

    /// The offsets, with their partitions, that others have filled since this was last called.
    pub fn take_strange(&mut self) -> Vec<(usize, Range<i64>)> {
        std::mem::take(&mut self.strange)
    }

    /// Visits what is kept of a range of offsets in each partition, in order within each.
    pub async fn read(&mut self, mut ranges: Vec<Range<i64>>, mut visit: impl FnMut(usize, Record)) -> Result<()> {
        if ranges.iter().all(Range::is_empty) {
            return Ok(());
        }
        let starts = client::offsets(&mut self.leaders, Edge::Start).await?;
        ranges.iter_mut().zip(starts).for_each(|(range, start)| range.start = range.start.max(start));
        for leader in &mut self.leaders {
            loop {
                let unread = leader.partitions.iter().filter(|&&at| !ranges[at].is_empty());
                let from: Vec<_> = unread.map(|&at| (at, ranges[at].start)).collect();
                if from.is_empty() {
                    break;
                }
                let all = leader.fetch(&from, Isolation::Uncommitted, Duration::ZERO).await?;
                let is_exhausted = all.iter().all(|fetched| fetched.is_empty());
                for mut fetched in all {
                    let (partition, end) = (fetched.partition, ranges[fetched.partition].end);
                    while let Some((records, _)) = fetched.next_batch() {
                        records?.into_iter().filter(|it| it.offset < end).for_each(|it| visit(partition, it));
                    }
                    // If no partition has more to give, compaction has taken the rest.
                    ranges[partition].start = if is_exhausted { end } else { fetched.next };
                }
            }
        }
        Ok(())
    }
}

pub fn header<'a>(record: &'a Record, name: &str) -> Option<&'a Bytes> {
    record.headers.get(name.as_bytes())?.as_ref()
}

/// With its size. A record that is larger than a batch goes alone.
fn take_batch(queue: &mut VecDeque<(Record, usize)>) -> (Vec<Record>, usize) {
    let (mut records, mut bytes) = (Vec::new(), 0);
    while let Some((record, size)) = queue.pop_front_if(|(_, size)| bytes == 0 || bytes + *size <= BATCH_BYTES) {
        records.push(record);
        bytes += size;
    }
    (records, bytes)
}

/// MurmurHash2, with Kafka's seed.
fn murmur2(key: &[u8]) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ (word >> 24)).wrapping_mul(MIX)
    });
    if !rest.is_empty() {
        hash = (hash ^ rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))).wrapping_mul(MIX);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIX);
    hash ^ (hash >> 15)
}
