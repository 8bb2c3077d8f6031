//! The ways in which a batch's records are compressed.

use std::io::{self, Read, Write};

use bytes::{Buf, Bytes};
use kafka_protocol::records::Compression;
use tidewatch_engine::kafka::Codec;

/// The most that one batch may expand to.
const LONGEST_BATCH: usize = 128 << 20;
/// Java's client cuts Snappy into blocks, after this and two version numbers. Others write one block and no heading.
const JAVA_SNAPPY: &[u8] = b"\x82SNAPPY\0";

pub fn unpack(packed: &Bytes, compression: Compression) -> io::Result<Bytes> {
    let (mut input, mut plain) = (&packed[..], Vec::new());
    match compression {
        Compression::None => return Ok(packed.clone()),
        Compression::Gzip => expand(flate2::bufread::MultiGzDecoder::new(input), &mut plain)?,
        Compression::Lz4 => expand(lz4_flex::frame::FrameDecoder::new(input), &mut plain)?,
        Compression::Zstd => {
            while !input.is_empty() {
                expand(ruzstd::decoding::StreamingDecoder::new(&mut input).map_err(io::Error::other)?, &mut plain)?;
            }
        }
        Compression::Snappy if input.starts_with(JAVA_SNAPPY) => {
            input = input.get(JAVA_SNAPPY.len() + 8..).ok_or(io::ErrorKind::UnexpectedEof)?;
            while !input.is_empty() {
                let length = input.try_get_u32()? as usize;
                expand_snappy(input.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?, &mut plain)?;
            }
        }
        Compression::Snappy => expand_snappy(input, &mut plain)?,
    }
    Ok(plain.into())
}

fn expand(decoder: impl Read, plain: &mut Vec<u8>) -> io::Result<()> {
    decoder.take((LONGEST_BATCH + 1 - plain.len()) as u64).read_to_end(plain)?;
    check_length(plain.len())
}

fn expand_snappy(block: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    let (start, length) = (plain.len(), snap::raw::decompress_len(block)?);
    check_length(start + length)?;
    plain.resize(start + length, 0);
    snap::raw::Decoder::new().decompress(block, &mut plain[start..])?;
    Ok(())
}

fn check_length(length: usize) -> io::Result<()> {
    if length > LONGEST_BATCH { Err(io::Error::other("the batch expands to more than 128 MB")) } else { Ok(()) }
}

pub fn pack(plain: &[u8], codec: Option<Codec>, out: &mut Vec<u8>) -> io::Result<()> {
    match codec {
        None => out.write_all(plain),
        Some(Codec::Snappy) => out.write_all(&snap::raw::Encoder::new().compress_vec(plain)?),
        Some(Codec::Gzip) => {
            let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
            encoder.write_all(plain).and_then(|()| encoder.try_finish())
        }
        Some(Codec::Lz4) => {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(out);
            encoder.write_all(plain).and_then(|()| Ok(encoder.try_finish()?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snappy_comes_in_javas_blocks_too() {
        let mut packed = [JAVA_SNAPPY, &[0, 0, 0, 1, 0, 0, 0, 1]].concat();
        for text in ["one block, ", "and another"] {
            let block = snap::raw::Encoder::new().compress_vec(text.as_bytes()).unwrap();
            packed.extend((block.len() as u32).to_be_bytes().into_iter().chain(block));
        }
        let packed = Bytes::from(packed);
        assert_eq!(unpack(&packed, Compression::Snappy).unwrap(), "one block, and another");
        assert!(unpack(&packed.slice(..packed.len() - 1), Compression::Snappy).is_err());
    }

    #[test]
    fn a_batch_cannot_expand_without_limit() {
        let claim = unpack(&Bytes::from_static(&[0xff, 0xff, 0xff, 0xff, 0x07]), Compression::Snappy);
        let endless = expand(io::repeat(0), &mut Vec::new());
        assert!([claim.unwrap_err(), endless.unwrap_err()].iter().all(|it| it.to_string().contains("128 MB")));
    }
}
