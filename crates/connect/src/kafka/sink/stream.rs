//! Appends a stream's rows to a topic, each once.

use std::collections::BTreeSet;

use tidewatch_engine::sinks::{Export, Outline, Parcel};
use tidewatch_types::Result;

use super::producer::header;
use super::{Object, Producer, State, Writer};

/// Its value is the sink's token, the row's number and its ROWTIME, with hyphens between. A server that is put back to a
/// backup gives the same numbers to other rows.
const ID: &str = "tidewatch-id";

pub struct Appender {
    key: Option<Object>,
    value: Object,
    state: State,
    /// The numbers and ROWTIMEs of the rows that the topic has already, though the stored position is before them.
    sent: BTreeSet<(i64, i64)>,
}

impl Appender {
    pub async fn start(outline: &Outline, state: State, producer: &mut Producer) -> Result<Self> {
        let since =
            |(at, &end): (usize, &i64)| state.ends.get(at).copied().filter(|&from| from <= end).unwrap_or(0)..end;
        let (ranges, mut sent) = (producer.ends().iter().enumerate().map(since).collect(), BTreeSet::new());
        let row = |id: &[u8]| {
            let (number, rowtime) =
                str::from_utf8(id).ok()?.strip_prefix(&state.token)?.strip_prefix('-')?.split_once('-')?;
            Some((number.parse().ok()?, rowtime.parse().ok()?))
        };
        producer.read(ranges, |_, record| sent.extend(header(&record, ID).and_then(|id| row(id)))).await?;
        let key = outline.key.clone().map(|key| Object::new(&outline.columns, key));
        Ok(Self { key, value: Object::new(&outline.columns, 0..outline.columns.len()), state, sent })
    }
}

impl Writer for Appender {
    async fn write(&mut self, parcel: Parcel, producer: &mut Producer) -> Result<()> {
        let Parcel::Rows(parts) = parcel else { unreachable!("a stream has only these") };
        for part in &parts {
            for at in (0..part.rows.rows).filter(|&at| !self.sent.contains(&(part.number(at), part.rowtime(at)))) {
                let row: Vec<_> = part.rows.values(at).collect();
                let (key, id) = (
                    self.key.as_ref().map(|key| key.of(&row)),
                    format!("{}-{}-{}", self.state.token, part.number(at), part.rowtime(at)),
                );
                producer
                    .push(producer.partition_of(key.as_deref()), [key, Some(self.value.of(&row))], (ID, id.into()))
                    .await?;
            }
        }
        producer.flush().await
    }

    fn note(&mut self, producer: &Producer, export: &mut Export) {
        self.sent = self.sent.split_off(&(export.position().unwrap_or(0), i64::MIN));
        // Until then, another crash would need to find those rows again.
        if self.sent.is_empty() {
            self.state.ends = producer.ends().into();
            self.state.store(export);
        }
    }
}
