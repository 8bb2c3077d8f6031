//! The parameters of a Kafka source.

use tidewatch_types::Result;
use tidewatch_types::time::SECOND;

use crate::bind::ddl::kafka::topic;
use crate::bind::ddl::parameters::{Parameters, length};
use crate::catalog::Definition;
use crate::catalog::kafka::{Envelope, KafkaSource};
use crate::catalog::source::Connector;

const PARTITION_IDLE: i64 = 5 * SECOND;

pub fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    let topic = topic(parameters)?;
    let from_end = parameters.starts_at_end()?;
    let partition_idle = parameters.take("partition_idle", |text| length("partition_idle", text))?;
    Ok(Connector::Kafka(KafkaSource {
        topic,
        from_end,
        skip_lost: parameters.flag("skip_lost")?.unwrap_or(false),
        partition_idle: partition_idle.unwrap_or(PARTITION_IDLE),
    }))
}

/// The names of the columns that are filled from outside a record's value.
pub fn envelope(target: &Definition) -> Result<Vec<String>> {
    let fields = target.fillable_columns().map(|at| &target.columns[at].field);
    fields.filter_map(|field| Envelope::of(field).map(|part| part.map(|_| field.name.clone())).transpose()).collect()
}
