//! As much of a Kafka client as one topic needs. It joins no group, since positions are stored with the rows, and it
//! repeats no request, since only its caller can tell what that would double.

mod batch;
mod codec;
mod connection;
mod leader;
mod sasl;

use std::collections::BTreeMap;
use std::fmt::Display;

use futures_util::future::{join_all, try_join_all};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use tidewatch_engine::kafka::Topic;
use tidewatch_types::{Error, Result, SqlState};

pub use self::batch::{Fetched, Record, encode, record};
use self::connection::{Connection, Dialer};
pub use self::leader::{Edge, Isolation, Leader};

/// A topic's cluster, as one of its brokers described it.
pub struct Cluster {
    dialer: Dialer,
    informant: Connection,
    layout: Layout,
}

#[derive(PartialEq, Eq)]
struct Layout {
    id: Option<String>,
    /// The host and port of each partition's leader.
    leaders: Vec<(String, u16)>,
}

impl Cluster {
    /// With `may_create`, a topic that does not exist is made, if the brokers are set to do that.
    pub async fn reach(topic: &Topic, may_create: bool) -> Result<Self> {
        let dialer = Dialer::new(topic)?;
        let mut failure = None;
        for (host, port) in &topic.brokers {
            match dialer.dial(host, *port).await {
                Ok(mut informant) => {
                    let layout = Layout::ask(&mut informant, &topic.name, may_create).await?;
                    return Ok(Self { dialer, informant, layout });
                }
                // A broker that answers and refuses says more than one that is down.
                Err(error) => failure = failure.filter(|first| !is_passing(first)).or(Some(error)),
            }
        }
        Err(failure.expect("a topic has some broker"))
    }

    /// What tells the topic from an earlier one of its name. Brokers before Kafka 2.8 give none.
    pub fn topic_id(&self) -> Option<&str> {
        self.layout.id.as_deref()
    }

    /// Fails, in passing, if the topic's partitions or their leaders are no longer the same.
    pub async fn check(&mut self) -> Result<()> {
        if Layout::ask(&mut self.informant, &self.dialer.topic.name, false).await? != self.layout {
            return Err(passing("the topic's partitions or their leaders have changed"));
        }
        Ok(())
    }

    /// Connects to each broker that leads a partition.
    pub async fn leaders(&self) -> Result<Vec<Leader>> {
        let mut led = BTreeMap::<_, Vec<_>>::new();
        self.layout.leaders.iter().enumerate().for_each(|(partition, at)| led.entry(at).or_default().push(partition));
        let connections = try_join_all(led.keys().map(|(host, port)| self.dialer.dial(host, *port))).await?;
        let leader = |(connection, partitions)| Leader::new(connection, &self.dialer.topic.name, partitions);
        Ok(connections.into_iter().zip(led.into_values()).map(leader).collect())
    }
}

/// An offset for each partition, in order.
pub async fn offsets(leaders: &mut [Leader], edge: Edge) -> Result<Vec<i64>> {
    let answers = join_all(leaders.iter_mut().map(|leader| leader.offsets(edge))).await;
    let all: BTreeMap<_, _> = answers.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    Ok(all.into_values().collect())
}

impl Layout {
    async fn ask(broker: &mut Connection, topic: &str, may_create: bool) -> Result<Self> {
        // Before version 4 there is no way to forbid it.
        let may_create = may_create || broker.version::<MetadataRequest>()? < 4;
        let asked = MetadataRequestTopic::default().with_name(Some(topic_name(topic)));
        let request = MetadataRequest::default().with_topics(Some(vec![asked]));
        let answer = broker.call(&request.with_allow_auto_topic_creation(may_create)).await?;
        let described = answer.topics.first().ok_or_else(|| garbled("it does not describe the topic"))?;
        check(described.error_code, || format!("topic \"{topic}\""))?;
        let by_number: BTreeMap<_, _> = described.partitions.iter().map(|it| (it.partition_index, it)).collect();
        let leader = |partition: i32| {
            let id = by_number.get(&partition).map(|it| it.leader_id);
            let broker = answer.brokers.iter().find(|broker| Some(broker.node_id) == id);
            let address = broker.and_then(|it| Some((it.host.to_string(), u16::try_from(it.port).ok()?)));
            address.ok_or_else(|| passing(format!("partition {partition} of topic \"{topic}\" has no leader")))
        };
        Ok(Self {
            id: (!described.topic_id.is_nil()).then(|| described.topic_id.to_string()),
            leaders: (0..by_number.len().max(1) as i32).map(leader).collect::<Result<_>>()?,
        })
    }
}

fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}

/// A failure that a fresh start may well get past.
pub fn passing(message: impl Into<String>) -> Error {
    Error::new(SqlState::IO_ERROR, message)
}

pub fn is_passing(error: &Error) -> bool {
    error.code == SqlState::IO_ERROR
}

pub fn lasting(message: impl Into<String>) -> Error {
    Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
}

fn garbled(cause: impl Display) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, format!("the broker's answer cannot be read: {cause}"))
}

/// Turns a broker's error code about `subject` into an error.
fn check(code: i16, subject: impl FnOnce() -> String) -> Result<()> {
    let Some(refusal) = ResponseError::try_from_code(code) else { return Ok(()) };
    let message = match refusal {
        ResponseError::UnknownTopicOrPartition => format!("{} does not exist", subject()),
        ResponseError::TopicAuthorizationFailed => format!("the user has no right to {}", subject()),
        _ => format!("{}: the broker answered {refusal:?}", subject()),
    };
    // A fresh start looks at which offsets there are.
    Err(if refusal.is_retriable() || refusal == ResponseError::OffsetOutOfRange {
        passing(message)
    } else {
        lasting(message)
    })
}
