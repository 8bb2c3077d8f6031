//! How far each partition has been read, and how far it goes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidewatch_engine::kafka::KafkaSource;
use tidewatch_engine::sources::{Intake, Part};
use tidewatch_types::Result;

use super::gathering::Gathering;
use crate::kafka::client::{Cluster, Edge, Leader, lasting, offsets};

pub struct Position {
    topic: String,
    topic_id: Option<String>,
    partitions: Vec<Partition>,
    /// The names of parts to remove.
    stale: Vec<String>,
}

struct Partition {
    next: i64,
    end: i64,
    /// Whether `next` is other than what is stored.
    has_moved: bool,
    /// Whether a fetch from it has been read, since the source last connected.
    is_heard: bool,
    /// When it last had records, or else when the source connected.
    active_at: i64,
    is_idle: bool,
}

/// The state of the part named `topic/partition`.
#[derive(Serialize, Deserialize)]
struct Stored {
    offset: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    topic_id: Option<String>,
}

impl Position {
    /// Checks the stored offsets against those that the brokers have.
    pub async fn find(
        intake: &Intake,
        source: &KafkaSource,
        cluster: &Cluster,
        leaders: &mut [Leader],
        gathering: &mut Gathering,
    ) -> Result<Self> {
        let (topic, topic_id) = (source.topic.name.clone(), cluster.topic_id().map(String::from));
        let read = |Part { name, state }| {
            let partition = name.strip_prefix(&topic)?.strip_prefix('/')?.parse::<usize>().ok()?;
            Some((partition, serde_json::from_str::<Stored>(&state?).ok()?))
        };
        let mut stored: BTreeMap<_, _> = intake.position().into_iter().filter_map(read).collect();
        let (starts, ends) = (offsets(leaders, Edge::Start).await?, offsets(leaders, Edge::End).await?);
        // A partition that is added later is read from its start.
        let from_end = source.from_end && stored.is_empty();
        let firsts = if from_end { offsets(leaders, Edge::SettledEnd).await? } else { starts.clone() };

        let mut partitions = Vec::new();
        for (at, ((start, end), first)) in starts.into_iter().zip(ends).zip(firsts).enumerate() {
            let was = stored.remove(&at);
            let is_same = was.as_ref().and_then(|was| Some(was.topic_id.as_ref()? == topic_id.as_ref()?));
            let (next, loss) = match was.as_ref().map(|was| was.offset) {
                None => (first, None),
                Some(next) if is_same == Some(false) || next > end && is_same.is_none() => {
                    (start, Some((next..next, "the topic is not the one that was read before".to_owned())))
                }
                Some(next) if next > end => {
                    (end, Some((end..next, "the brokers have lost records that were read".into())))
                }
                Some(next) if next < start => {
                    (start, Some((next..start, "records were deleted before they were read".into())))
                }
                Some(next) => (next, None),
            };
            let has_moved = was.is_none() || loss.is_some();
            if let Some((offsets, cause)) = loss {
                gathering.lose(source, at, offsets, lasting(cause))?;
            }
            partitions.push(Partition {
                next,
                end,
                has_moved,
                is_heard: false,
                active_at: intake.now(),
                is_idle: false,
            });
        }
        // A broker that has yet to hear of a new partition does not list it, so its offset is kept unless it is known
        // to be another topic's.
        stored.retain(|_, was| was.topic_id.as_ref().zip(topic_id.as_ref()).is_some_and(|(was, is)| was != is));
        let stale = stored.keys().map(|at| format!("{topic}/{at}")).collect();
        Ok(Self { topic, topic_id, partitions, stale })
    }

    pub fn next(&self, partition: usize) -> i64 {
        self.partitions[partition].next
    }

    pub fn set_end(&mut self, partition: usize, end: i64) {
        let partition = &mut self.partitions[partition];
        (partition.end, partition.is_idle) = (end, partition.is_idle && end <= partition.next);
    }

    pub fn advance(&mut self, partition: usize, next: i64, now: i64) {
        let partition = &mut self.partitions[partition];
        (partition.next, partition.active_at, partition.has_moved) = (next, now, true);
    }

    /// Follows each fetch. A partition is idle if it has been read to its end, and has had nothing since `long_ago`.
    pub fn hear(&mut self, partition: usize, long_ago: i64) {
        let partition = &mut self.partitions[partition];
        partition.is_heard = true;
        partition.is_idle = partition.next >= partition.end && partition.active_at <= long_ago;
    }

    pub fn is_heard(&self) -> bool {
        self.partitions.iter().all(|partition| partition.is_heard)
    }

    /// The partitions that the watermark must wait for.
    pub fn awaited(&self) -> Vec<usize> {
        (0..self.partitions.len()).filter(|&at| !self.partitions[at].is_idle).collect()
    }

    pub fn lag(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.end.saturating_sub(partition.next).max(0) as u64).sum()
    }

    pub fn show(&self) -> String {
        let each = self.partitions.iter().enumerate().map(|(at, partition)| format!("{at}:{}", partition.next));
        each.collect::<Vec<_>>().join(" ")
    }

    /// The parts that differ from those that were last given.
    pub fn take_changes(&mut self) -> Vec<Part> {
        let mut parts: Vec<_> = self.stale.drain(..).map(|name| Part { name, state: None }).collect();
        for (at, partition) in self.partitions.iter_mut().enumerate() {
            if std::mem::take(&mut partition.has_moved) {
                let stored = Stored { offset: partition.next, topic_id: self.topic_id.clone() };
                parts.push(Part { name: format!("{}/{at}", self.topic), state: serde_json::to_string(&stored).ok() });
            }
        }
        parts
    }
}
