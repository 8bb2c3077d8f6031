//! The parameters of a Kafka sink.

use tidewatch_types::Result;

use crate::bind::ddl::kafka::topic;
use crate::bind::ddl::parameters::{Parameters, not_among};
use crate::catalog::kafka::{Codec, KafkaSink};
use crate::catalog::sink::Peer;

pub fn peer(parameters: &mut Parameters<'_>) -> Result<Peer> {
    let topic = topic(parameters)?;
    parameters.take("format", |name| if name == "json" { Ok(()) } else { Err(not_among("format", name, "'json'")) })?;
    let compression =
        parameters.take("compression", |name| match Codec::ALL.into_iter().find(|it| it.name() == name) {
            None if name != "none" => Err(not_among("compression", name, "'none', 'gzip', 'snappy' or 'lz4'")),
            found => Ok(found),
        })?;
    Ok(Peer::Kafka(KafkaSink { topic, compression: compression.flatten() }))
}
