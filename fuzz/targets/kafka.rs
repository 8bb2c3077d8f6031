//! A partition's log, as a broker sends it. The first batch is given its right checksum, so that its records are read.

#![cfg_attr(fuzzing, no_main)]

use kafka_protocol::messages::fetch_response::{AbortedTransaction, PartitionData};
use tidewatch_connect::decoders::Fetched;

/// Where a batch's header has its fields.
const FIRST_OFFSET: usize = 0;
const LENGTH: usize = 8;
const CHECKSUM: usize = 17;
const FIRST_TIMESTAMP: usize = 27;

tidewatch_fuzz::target!(check);

fn check(input: &[u8]) -> Option<()> {
    let mut log = input.to_vec();
    // The library adds each record's distances to these two. That wraps in a release build, and would panic in this one.
    *log.get_mut(FIRST_OFFSET)? = 0;
    log.get_mut(FIRST_TIMESTAMP..FIRST_TIMESTAMP + 8)?.fill(0);
    let length = u32::from_be_bytes(*log[LENGTH..].first_chunk()?) as usize;
    let checksum = crc_fast::crc32_iscsi(log.get(CHECKSUM + 4..log.len().min(LENGTH + 4 + length))?);
    log[CHECKSUM..CHECKSUM + 4].copy_from_slice(&checksum.to_be_bytes());

    let aborted = vec![AbortedTransaction::default().with_producer_id(7.into())];
    let answer = PartitionData::default().with_aborted_transactions(Some(aborted)).with_records(Some(log.into()));
    let mut fetched = Fetched::new(0, 1, answer).ok()?;
    while let Some((records, next)) = fetched.next_batch() {
        assert!(next >= 1 && records.iter().flatten().all(|record| record.offset >= 1));
    }
    Some(())
}
