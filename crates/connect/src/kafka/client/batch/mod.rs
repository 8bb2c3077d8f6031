//! Batches of records, as a partition's log holds them.

use std::collections::BTreeSet;

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::fetch_response::PartitionData;
pub use kafka_protocol::records::Record;
use kafka_protocol::records::{self, Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions};
use tidewatch_engine::kafka::Codec;
use tidewatch_types::{Error, Result, SqlState};

use super::{codec, garbled, lasting};

/// Where a batch's header has its fields. The library reads past those that say where it ends and when it was appended.
const LENGTH: usize = 8;
const MAGIC: usize = 16;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER: usize = 43;
const HEADER_BYTES: usize = 61;

const HAS_APPEND_TIME: i16 = 1 << 3;
const IS_TRANSACTIONAL: i16 = 1 << 4;
const IS_CONTROL: i16 = 1 << 5;
/// The key of the control record that ends a transaction which was aborted, after its version.
const ABORT: [u8; 2] = [0, 0];

/// What one fetch gave of one partition. Nothing is unpacked until it is asked for.
pub struct Fetched {
    pub partition: usize,
    /// The offset to fetch next. It passes what compaction has removed, and the marks that end transactions.
    pub next: i64,
    /// The offset that the partition's next record will have.
    pub end: i64,
    from: i64,
    /// In reverse order, like `aborted`.
    batches: Vec<Batch>,
    /// The first offset and the producer of each aborted transaction that has yet to begin.
    aborted: Vec<(i64, i64)>,
    /// The producers that are within one.
    aborting: BTreeSet<i64>,
}

struct Batch(Bytes);

impl Batch {
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        self.0[at..at + N].try_into().expect("the header is whole")
    }

    fn first(&self) -> i64 {
        i64::from_be_bytes(self.field(0))
    }

    fn next(&self) -> i64 {
        self.first().saturating_add(i64::from(i32::from_be_bytes(self.field(LAST_OFFSET_DELTA))) + 1)
    }

    fn is(&self, attribute: i16) -> bool {
        i16::from_be_bytes(self.field(ATTRIBUTES)) & attribute != 0
    }

    fn records(&self) -> Result<Vec<Record>> {
        let unpack = |bytes: &mut Bytes, compression| Ok(codec::unpack(bytes, compression)?);
        let decoded = RecordBatchDecoder::decode_with_custom_compression(&mut self.0.clone(), Some(unpack));
        let mut records = decoded.map_err(|cause| Error::new(SqlState::DATA_CORRUPTED, cause.to_string()))?.records;
        if self.is(HAS_APPEND_TIME) {
            records.iter_mut().for_each(|record| record.timestamp = i64::from_be_bytes(self.field(MAX_TIMESTAMP)));
        }
        Ok(records)
    }
}

impl Fetched {
    pub fn new(partition: usize, from: i64, answer: PartitionData) -> Result<Self> {
        let (mut log, mut batches) = (answer.records.unwrap_or_default(), Vec::new());
        // The broker cuts the log at a size, so the last batch may be torn.
        while log.len() > MAGIC {
            if log[MAGIC] != 2 && batches.is_empty() {
                return Err(lasting(format!(
                    "partition {partition} has records in the format of Kafka 0.10 or before"
                )));
            }
            let length = u32::from_be_bytes(log[LENGTH..LENGTH + 4].try_into().expect("it is four bytes"));
            match (length as usize).saturating_add(LENGTH + 4) {
                length if length > log.len() || log[MAGIC] != 2 => break,
                ..HEADER_BYTES => return Err(garbled("a batch is shorter than its header")),
                length => batches.push(Batch(log.split_to(length))),
            }
        }
        let next = batches.last().map_or(from, |last| last.next().max(from));
        let aborted = answer.aborted_transactions.into_iter().flatten();
        let mut aborted: Vec<_> = aborted.map(|it| (it.first_offset, it.producer_id.0)).collect();
        aborted.sort_by(|a, b| b.cmp(a));
        batches.reverse();
        Ok(Self { partition, next, end: answer.high_watermark, from, batches, aborted, aborting: BTreeSet::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// The next batch's records that are for readers, and the offset that follows it.
    pub fn next_batch(&mut self) -> Option<(Result<Vec<Record>>, i64)> {
        let batch = self.batches.pop()?;
        while let Some((_, producer)) = self.aborted.pop_if(|(first, _)| *first < batch.next()) {
            self.aborting.insert(producer);
        }
        let place = format!("partition {}, offset {}", self.partition, batch.first());
        Some((self.open(&batch).map_err(|error| error.with_context(place)), batch.next().max(self.from)))
    }

    fn open(&mut self, batch: &Batch) -> Result<Vec<Record>> {
        let producer = i64::from_be_bytes(batch.field(PRODUCER));
        if batch.is(IS_CONTROL) {
            if batch.records()?.first().and_then(|mark| mark.key.as_ref()?.get(2..4)) == Some(&ABORT) {
                self.aborting.remove(&producer);
            }
            return Ok(Vec::new());
        }
        if batch.is(IS_TRANSACTIONAL) && self.aborting.contains(&producer) {
            return Ok(Vec::new());
        }
        // The broker sends the whole of the batch that holds the offset.
        let mut records = batch.records()?;
        records.retain(|record| record.offset >= self.from);
        Ok(records)
    }
}

/// A record to [`encode`]. Its timestamp is in milliseconds from 1970.
pub fn record(key: Option<Bytes>, value: Option<Bytes>, timestamp: i64) -> Record {
    Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: records::NO_PARTITION_LEADER_EPOCH,
        producer_id: records::NO_PRODUCER_ID,
        producer_epoch: records::NO_PRODUCER_EPOCH,
        timestamp_type: records::TimestampType::Creation,
        offset: 0,
        sequence: records::NO_SEQUENCE,
        timestamp,
        key,
        value,
        headers: Default::default(),
    }
}

/// Makes one batch.
pub fn encode(records: &mut [Record], codec: Option<Codec>) -> Result<Bytes> {
    // The library starts another batch wherever these two fall out of step.
    for (record, at) in records.iter_mut().zip(0..) {
        (record.offset, record.sequence) = (at.into(), records::NO_SEQUENCE + at);
    }
    let compression = codec.map_or(Compression::None, |codec| match codec {
        Codec::Gzip => Compression::Gzip,
        Codec::Snappy => Compression::Snappy,
        Codec::Lz4 => Compression::Lz4,
    });
    let pack = |plain: &mut BytesMut, out: &mut Vec<u8>, _| Ok(codec::pack(plain, codec, out)?);
    let (mut batch, options) = (Vec::new(), RecordEncodeOptions { version: 2, compression });
    let encoded = RecordBatchEncoder::encode_with_custom_compression(&mut batch, &*records, &options, Some(pack));
    encoded.map(|()| batch.into()).map_err(|cause| Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, cause.to_string()))
}

#[cfg(test)]
mod tests;
