//! What a Kafka source or sink knows of its topic, and of how to reach it.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Error, Field, Result, SqlState, Type};

use super::Secret;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    /// Hosts and ports. One of them is asked who the others are.
    pub brokers: Vec<(String, u16)>,
    pub tls: Option<Tls>,
    pub login: Option<Login>,
    /// How long a broker may take to answer, in microseconds.
    pub timeout: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tls {
    /// The authorities to trust in place of the system's.
    pub ca_file: Option<String>,
    /// The files of a certificate to show the brokers, and of its key.
    pub identity: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    pub mechanism: Mechanism,
    pub username: String,
    pub password: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mechanism {
    Plain,
    ScramSha256,
    ScramSha512,
}

impl Mechanism {
    pub const ALL: [Self; 3] = [Self::Plain, Self::ScramSha256, Self::ScramSha512];

    /// As Kafka spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KafkaSource {
    pub topic: Topic,
    /// Whether what the topic holds when it is first reached is passed over.
    pub from_end: bool,
    /// Whether to go on past records that the brokers can no longer give.
    pub skip_lost: bool,
    /// How long a partition that has been read to its end still holds the watermark back, in microseconds.
    pub partition_idle: i64,
}

/// What a record has besides its value. A column of its very name gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Envelope {
    Key,
    Timestamp,
    Partition,
    Offset,
}

impl Envelope {
    /// The one that a column gets, if any. It fails if the column's type could not hold that.
    pub fn of(column: &Field) -> Result<Option<Self>> {
        let (part, types): (_, &[Type]) = match column.name.as_str() {
            "kafka_key" => return Ok(Some(Self::Key)),
            "kafka_timestamp" => (Self::Timestamp, &[Type::TimestampTz]),
            "kafka_partition" => (Self::Partition, &[Type::Int4, Type::Int8]),
            "kafka_offset" => (Self::Offset, &[Type::Int8]),
            _ => return Ok(None),
        };
        if !types.contains(&column.ty) {
            let message = format!("column \"{}\" must be of type {}", column.name, types[0]);
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        Ok(Some(part))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KafkaSink {
    pub topic: Topic,
    pub compression: Option<Codec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Gzip,
    Snappy,
    Lz4,
}

impl Codec {
    pub const ALL: [Self; 3] = [Self::Gzip, Self::Snappy, Self::Lz4];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
        }
    }
}
