//! A stream in the pieces that a backup has, and how they are put together again.
//!
//! A *stretch* is a block or the tail: its number, its first row, the commit before it, and its run, if it has one.

use std::sync::Arc;

use tidewatch_types::Result;

use super::Stream;
use super::block::{Moment, Summary};
use super::codec;
use super::directory::Directory;
use super::run::Run;
use super::stored::{head_entry, read_head};
use super::tail::Tail;
use crate::disk::{put_words, words};

impl Stream {
    /// The number of its blocks, the length of its stored head, that head, and the tail.
    pub(crate) fn copy_head(&self) -> Vec<u8> {
        let (head, mut out) = (head_entry(self), Vec::new());
        put_words([self.directory.search(|_| true).count() as u64, head.len() as u64], &mut out);
        [out, head, self.stretch(&self.tail.summary, self.tail.after(0))].concat()
    }

    /// Each is read only when it is asked for.
    pub(crate) fn copy_blocks(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        let blocks = self.directory.search(|_| true);
        blocks.map(move |block| Ok(self.stretch(&block.summary, Some(block.read_whole(&self.shape.layouts)?))))
    }

    fn stretch(&self, &Summary { number, first_row, before, .. }: &Summary, run: Option<Run>) -> Vec<u8> {
        let mut out = Vec::new();
        put_words([number, first_row.cast_unsigned()], &mut out);
        before.put(&mut out);
        out.extend(run.map(|run| codec::encode(&run, self.shape.layouts.len())).unwrap_or_default());
        out
    }

    fn read_stretch(&self, mut bytes: &[u8]) -> Option<Tail> {
        let ([number, first_row], before) = (words(&mut bytes)?, Moment::read(&mut bytes)?);
        let mut tail = Tail::new(Summary::empty(number, first_row.cast_signed(), before));
        if !bytes.is_empty() {
            tail.push(codec::decode_all(bytes, &self.shape.layouts).ok()?, self.shape.rowtime);
        }
        Some(tail)
    }
}

/// A stream that grows a block at a time, so that the disk can take each before the next is read.
pub(crate) struct Reassembly {
    /// Its tail is empty, and follows its last block.
    stream: Stream,
    blocks_to_come: u64,
    last_tail: Tail,
}

impl Reassembly {
    pub fn new(mut head: &[u8]) -> Option<Self> {
        let [blocks_to_come, length] = words(&mut head)?;
        let mut stream = read_head(head.split_off(..length as usize)?, Directory::default())?;
        stream.tail = Tail::new(Summary::empty(0, 0, Moment::START));
        Some(Self { last_tail: stream.read_stretch(head)?, stream, blocks_to_come })
    }

    pub fn add_block(&mut self, block: &[u8]) -> Option<&Self> {
        self.blocks_to_come = self.blocks_to_come.checked_sub(1)?;
        let stream = &mut self.stream;
        stream.tail = stream.read_stretch(block)?;
        Arc::make_mut(&mut stream.directory).push(Arc::new(stream.tail.to_block()));
        stream.tail.begin_next();
        Some(self)
    }

    pub fn so_far(&self) -> Arc<Stream> {
        let tail = if self.blocks_to_come == 0 { &self.last_tail } else { &self.stream.tail };
        Arc::new(Stream { tail: tail.clone(), ..self.stream.clone() })
    }
}
