//! The Kafka sink. Each attempt begins by reading back what earlier ones left in the topic, and sends only the rest. So
//! no failure needs a remedy of its own, and whether a request that got no answer took effect does not matter.

mod producer;
mod relation;
mod stream;

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidewatch_engine::kafka::KafkaSink;
use tidewatch_engine::sinks::{Export, Outlet, Parcel};
use tidewatch_types::format::{write_json, write_json_string};
use tidewatch_types::{Field, Result, Type, Value};
use tokio::time::{Instant, timeout_at};

use self::producer::Producer;
use super::client::{Cluster, lasting};

/// How often a sink looks at its topic, so that trouble shows even while it has nothing to send.
const PROBE_PERIOD: Duration = Duration::from_secs(2);

/// What is kept with the sink's position.
#[derive(Serialize, Deserialize)]
struct State {
    /// The name that the sink had at first. It marks its records with that for good.
    name: String,
    /// Tells its rows' numbers from those of any other sink.
    token: String,
    topic: String,
    /// For each partition, an offset before which there is no row of a stream from the position on.
    ends: Vec<i64>,
}

impl State {
    fn store(&self, export: &mut Export) {
        export.set_state(serde_json::to_string(self).expect("it is plain data"));
    }
}

/// How the parcels of one kind of relation become records.
trait Writer {
    /// Returns once the topic has all of it.
    async fn write(&mut self, parcel: Parcel, producer: &mut Producer) -> Result<()>;

    /// Follows an acknowledgement.
    fn note(&mut self, _producer: &Producer, _export: &mut Export) {}

    /// Takes the offsets that others have filled, and fails if that calls for a fresh start.
    async fn audit(&self, _strange: Vec<(usize, Range<i64>)>, _producer: &mut Producer) -> Result<()> {
        Ok(())
    }
}

pub async fn send(outlet: &Outlet, sink: &KafkaSink) -> Result<()> {
    super::persist(async |has_worked| {
        let (mut export, cluster) = (outlet.open()?, Cluster::reach(&sink.topic, true).await?);
        let stored = export.state().map(serde_json::from_str::<State>).transpose();
        let stored = stored.map_err(|cause| lasting(format!("the sink's stored state cannot be read: {cause}")))?;
        let name = stored.as_ref().map_or_else(|| outlet.sink().name(), |state| state.name.clone());
        let mut producer = Producer::start(&cluster, &name, sink.compression).await?;
        let state = stored.filter(|state| state.topic == sink.topic.name).unwrap_or_else(|| {
            let token = format!("{:016x}", fastrand::u64(..));
            State { name, token, topic: sink.topic.name.clone(), ends: producer.ends().into() }
        });
        state.store(&mut export);
        export.save().await?;
        if export.outline().is_stream {
            let writer = stream::Appender::start(export.outline(), state, &mut producer).await?;
            run(writer, export, cluster, producer, has_worked).await
        } else {
            let writer = relation::Mirror::start(export.outline(), &mut producer).await?;
            run(writer, export, cluster, producer, has_worked).await
        }
    })
    .await
}

async fn run(
    mut writer: impl Writer,
    mut export: Export,
    mut cluster: Cluster,
    mut producer: Producer,
    has_worked: &mut bool,
) -> Result<()> {
    loop {
        let probe = Instant::now() + PROBE_PERIOD;
        while let Ok(parcel) = timeout_at(probe, export.next()).await {
            let parcel = parcel?;
            let is_whole = !matches!(parcel, Parcel::Contents { more: true, .. });
            writer.write(parcel, &mut producer).await?;
            export.acknowledge();
            writer.note(&producer, &mut export);
            *has_worked |= is_whole;
            if probe <= Instant::now() {
                break;
            }
        }
        cluster.check().await?;
        producer.probe().await?;
        writer.audit(producer.take_strange(), &mut producer).await?;
        *has_worked |= export.position().is_some();
    }
}

/// Writes some of a row's columns as a JSON object.
struct Object {
    /// Each with what comes before its value.
    members: Vec<(usize, Type, Vec<u8>)>,
}

impl Object {
    fn new(columns: &[Field], chosen: impl IntoIterator<Item = usize>) -> Self {
        let member = |(nth, at): (usize, usize)| {
            let mut lead = Vec::from_iter((nth > 0).then_some(b','));
            write_json_string(&columns[at].name, &mut lead);
            lead.push(b':');
            (at, columns[at].ty, lead)
        };
        Self { members: chosen.into_iter().enumerate().map(member).collect() }
    }

    fn of(&self, row: &[Value<'_>]) -> Bytes {
        let mut text = Vec::with_capacity(32 * self.members.len() + 2);
        text.push(b'{');
        for (at, ty, lead) in &self.members {
            text.extend_from_slice(lead);
            write_json(*ty, &row[*at], &mut text);
        }
        text.push(b'}');
        text.into()
    }
}
