//! What is asked of a broker about the partitions that it leads.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest, ProduceRequest, TopicName};
use tidewatch_types::Result;

use super::connection::Connection;
use super::{Fetched, check, garbled, topic_name};

/// A broker goes past these only to give the first batch whole.
const FETCH_BYTES: i32 = 4 << 20;
const PARTITION_BYTES: i32 = 1 << 20;
/// The replica that a client says it is.
const CLIENT: i32 = -1;
const ALL_REPLICAS: i16 = -1;

pub struct Leader {
    connection: Connection,
    topic: TopicName,
    pub partitions: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Edge {
    /// The oldest offset that is kept.
    Start,
    /// The offset that the next record will have.
    End,
    /// Likewise, or else where the oldest transaction that is still open begins.
    SettledEnd,
}

#[derive(Clone, Copy)]
pub enum Isolation {
    Uncommitted = 0,
    Committed = 1,
}

impl Leader {
    pub(super) fn new(connection: Connection, topic: &str, partitions: Vec<usize>) -> Self {
        Self { connection, topic: topic_name(topic), partitions }
    }

    pub(super) async fn offsets(&mut self, edge: Edge) -> Result<Vec<(usize, i64)>> {
        let (time, isolation) = match edge {
            Edge::Start => (-2, Isolation::Uncommitted),
            Edge::End => (-1, Isolation::Uncommitted),
            Edge::SettledEnd => (-1, Isolation::Committed),
        };
        let asked = |&at: &usize| ListOffsetsPartition::default().with_partition_index(at as i32).with_timestamp(time);
        let topic = ListOffsetsTopic::default().with_name(self.topic.clone());
        let request = ListOffsetsRequest::default()
            .with_replica_id(CLIENT.into())
            .with_isolation_level(isolation as i8)
            .with_topics(vec![topic.with_partitions(self.partitions.iter().map(asked).collect())]);
        let answers = self.connection.call(&request).await?.topics.into_iter().flat_map(|it| it.partitions);
        let answers =
            self.matched(self.partitions.iter().copied(), answers, |it| (it.partition_index, it.error_code))?;
        Ok(self.partitions.iter().copied().zip(answers.into_iter().map(|it| it.offset)).collect())
    }

    /// What follows an offset in each of some partitions, in the order given. The first are served first. If there is
    /// nothing at all, the broker waits for up to `wait`.
    pub async fn fetch(&mut self, from: &[(usize, i64)], isolation: Isolation, wait: Duration) -> Result<Vec<Fetched>> {
        let asked = |&(partition, offset): &(usize, i64)| {
            let asked = FetchPartition::default().with_partition(partition as i32).with_fetch_offset(offset);
            asked.with_partition_max_bytes(PARTITION_BYTES)
        };
        let topic = FetchTopic::default().with_topic(self.topic.clone());
        let request = FetchRequest::default()
            .with_max_wait_ms(wait.as_millis() as i32)
            .with_min_bytes(1)
            .with_max_bytes(FETCH_BYTES)
            .with_isolation_level(isolation as i8)
            .with_topics(vec![topic.with_partitions(from.iter().map(asked).collect())]);
        let answer = self.connection.call_patiently(&request, wait).await?;
        check(answer.error_code, || self.connection.to_string())?;
        // A client that is over its quota is told to pause, with an answer that may be about no partition.
        pause(answer.throttle_time_ms).await;
        if answer.responses.is_empty() && answer.throttle_time_ms > 0 {
            return Ok(Vec::new());
        }
        let answers = answer.responses.into_iter().flat_map(|it| it.partitions);
        let answers = self.matched(from.iter().map(|it| it.0), answers, |it| (it.partition_index, it.error_code))?;
        from.iter().zip(answers).map(|(&(partition, offset), answer)| Fetched::new(partition, offset, answer)).collect()
    }

    /// Appends a batch to each of some partitions. Once every replica that is in step has them, gives their first offsets.
    pub async fn produce(&mut self, batches: &[(usize, Bytes)]) -> Result<Vec<i64>> {
        let data = |(partition, batch): &(usize, Bytes)| {
            PartitionProduceData::default().with_index(*partition as i32).with_records(Some(batch.clone()))
        };
        let (topic, wait) = (TopicProduceData::default().with_name(self.topic.clone()), self.connection.timeout);
        let request = ProduceRequest::default()
            .with_acks(ALL_REPLICAS)
            .with_timeout_ms(wait.as_millis().min(i32::MAX as u128) as i32)
            .with_topic_data(vec![topic.with_partition_data(batches.iter().map(data).collect())]);
        let answer = self.connection.call_patiently(&request, wait).await?;
        pause(answer.throttle_time_ms).await;
        let answers: Vec<_> = answer.responses.into_iter().flat_map(|it| it.partition_responses).collect();
        let is_too_large = answers.iter().any(|it| it.error_code == ResponseError::MessageTooLarge.code());
        let cause = answers.iter().find_map(|it| it.error_message.as_ref()).map(|cause| cause.to_string());
        let hint = is_too_large.then(|| "Raise the topic's max.message.bytes.".into()).or(cause);
        match self.matched(batches.iter().map(|it| it.0), answers, |it| (it.index, it.error_code)) {
            Ok(answers) => Ok(answers.into_iter().map(|it| it.base_offset).collect()),
            Err(error) => Err(hint.into_iter().fold(error, |error, hint| error.with_hint(hint))),
        }
    }

    /// The answer about each partition that was asked about, unless one is missing or an error.
    fn matched<T>(
        &self,
        asked: impl Iterator<Item = usize>,
        answers: impl IntoIterator<Item = T>,
        heading: impl Fn(&T) -> (i32, i16),
    ) -> Result<Vec<T>> {
        let mut answers: foldhash::HashMap<_, _> = answers.into_iter().map(|it| (heading(&it).0, it)).collect();
        let answer = |partition: usize| {
            let answer = answers.remove(&(partition as i32)).ok_or_else(|| garbled("it leaves out a partition"))?;
            check(heading(&answer).1, || format!("partition {partition} of topic \"{}\"", self.topic.as_str()))?;
            Ok(answer)
        };
        asked.map(answer).collect()
    }
}

/// A broker that has asked for a pause answers nothing until it is over.
async fn pause(milliseconds: i32) {
    if milliseconds > 0 {
        tokio::time::sleep(Duration::from_millis(milliseconds as u64)).await;
    }
}
