//! Logs that the mock cluster never makes.

use kafka_protocol::messages::fetch_response::AbortedTransaction;

use super::*;

/// A batch whose records have these offsets, and their offsets as values.
fn batch(offsets: &[i64], change: impl Fn(&mut Record)) -> Vec<u8> {
    let one = |&offset: &i64| {
        let mut record = Record { offset, sequence: offset as i32, ..record(None, Some(offset.to_string().into()), 0) };
        change(&mut record);
        record
    };
    let (records, mut bytes): (Vec<_>, _) = (offsets.iter().map(one).collect(), Vec::new());
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut bytes, &records, &options).unwrap();
    bytes
}

fn written_by(producer: i64, offsets: &[i64]) -> Vec<u8> {
    batch(offsets, |record| (record.transactional, record.producer_id) = (true, producer))
}

fn mark(producer: i64, offset: i64, commits: bool) -> Vec<u8> {
    batch(&[offset], |record| {
        (record.transactional, record.control, record.producer_id) = (true, true, producer);
        record.key = Some(vec![0, 0, 0, commits.into()].into());
    })
}

fn fetched(from: i64, log: Vec<u8>, aborted: &[(i64, i64)]) -> Result<Fetched> {
    let transaction = |&(first, producer): &(i64, i64)| {
        AbortedTransaction::default().with_first_offset(first).with_producer_id(producer.into())
    };
    let answer = PartitionData::default().with_aborted_transactions(Some(aborted.iter().map(transaction).collect()));
    Fetched::new(0, from, answer.with_records(Some(log.into())))
}

/// The offsets of the records that are read, and the offset to fetch next.
fn read(from: i64, log: Vec<u8>, aborted: &[(i64, i64)]) -> (Vec<i64>, i64) {
    let mut fetched = fetched(from, log, aborted).unwrap();
    let records = std::iter::from_fn(|| fetched.next_batch()).flat_map(|(records, _)| records.unwrap());
    (records.map(|record| record.offset).collect(), fetched.next)
}

#[test]
fn only_committed_transactions_are_read() {
    let log = [
        written_by(7, &[0, 1]),
        written_by(8, &[2]),
        batch(&[3], |_| {}),
        written_by(7, &[4]),
        mark(7, 5, false),
        written_by(7, &[6]),
        mark(8, 7, true),
        mark(7, 8, true),
        written_by(8, &[9]),
        mark(8, 10, false),
    ];
    assert_eq!(read(0, log.concat(), &[(9, 8), (0, 7)]), (vec![2, 3, 6], 11));
    assert_eq!(read(4, log[3..].concat(), &[(9, 8), (0, 7)]), (vec![6], 11));
    assert_eq!(read(10, log[9].clone(), &[(9, 8)]), (vec![], 11));
}

#[test]
fn gaps_are_passed_and_a_torn_batch_is_left() {
    let (compacted, last) = (batch(&[10, 14, 19], |_| {}), batch(&[30, 31], |_| {}));
    assert_eq!(read(12, [&compacted[..], &last].concat(), &[]), (vec![14, 19, 30, 31], 32));
    for kept in 0..last.len() {
        assert_eq!(read(3, [&compacted, &last[..kept]].concat(), &[]), (vec![10, 14, 19], 20));
    }
}

#[test]
fn damage_is_an_error() {
    let whole = batch(&[5, 6], |_| {});
    for at in MAGIC..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x40;
        assert!(fetched(5, damaged, &[]).and_then(|mut it| it.next_batch().unwrap().0).is_err(), "byte {at}");
    }
}

#[test]
fn a_batch_is_one_whatever_its_codec() {
    for codec in [None, Some(Codec::Gzip), Some(Codec::Snappy), Some(Codec::Lz4)] {
        let mut records = vec![record(Some("key".into()), Some("value".repeat(100).into()), 1); 500];
        let mut fetched = fetched(0, encode(&mut records, codec).unwrap().into(), &[]).unwrap();
        assert_eq!(fetched.next_batch().unwrap().0.unwrap(), records);
        assert!(fetched.is_empty());
    }
}
