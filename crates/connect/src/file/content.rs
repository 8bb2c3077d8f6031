//! What a file holds, whether or not it is compressed, as of the length that it had when it was listed.
//!
//! A file that is being copied or compressed grows meanwhile. Held to one length, it cannot be judged by one part of
//! its content and then read by another.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::read::{GZIP, OPENING_BYTES};

const BUFFER_BYTES: usize = 64 << 10;
/// How much of each end of an archive goes into its seal.
const SEAL_BYTES: u64 = 4096;

pub struct Content {
    /// Without the zeros at its start.
    stored: Stored,
    archive: Option<Archive>,
    /// Its first bytes, which are read again and again.
    head: Vec<u8>,
    position: u64,
}

/// The rest of a file's own bytes, up to a set length.
#[derive(Clone)]
struct Stored {
    file: Arc<File>,
    start: u64,
    end: u64,
}

struct Archive {
    decoder: MultiGzDecoder<BufReader<Stored>>,
    position: u64,
    is_incomplete: bool,
}

impl Content {
    /// `hole` is the length of the zeros that began the file when it was last opened.
    pub fn open(file: Arc<File>, length: u64, hole: u64) -> io::Result<Self> {
        let stored = Stored { file, start: 0, end: length }.after_hole(hole)?;
        let mut content = Self { stored, archive: None, head: Vec::new(), position: 0 };
        if content.stretch(0, GZIP.len())? == GZIP {
            content.archive = Some(Archive::new(&content.stored));
        }
        content.head = content.stretch(0, OPENING_BYTES)?;
        content.position = 0;
        Ok(content)
    }

    pub fn at_path(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for its writer.
        let length = Some(path.metadata()?).filter(|metadata| metadata.is_file()).ok_or(ErrorKind::InvalidInput)?.len();
        Self::open(Arc::new(File::open(path)?), length, 0)
    }

    /// The same stretch of a plain file, with nothing remembered of it.
    pub fn afresh(&self) -> Self {
        Self { stored: self.stored.clone(), archive: None, head: Vec::new(), position: 0 }
    }

    pub fn hole(&self) -> u64 {
        self.stored.start
    }

    pub fn is_archive(&self) -> bool {
        self.archive.is_some()
    }

    /// Whether an archive has been found to stop short of its proper end.
    pub fn is_incomplete(&self) -> bool {
        self.archive.as_ref().is_some_and(|archive| archive.is_incomplete)
    }

    /// Tells one archive from another without unpacking them. Its last bytes hold a checksum of its content.
    pub fn seal(&self) -> io::Result<Option<u64>> {
        if !self.is_archive() {
            return Ok(None);
        }
        let (mut plain, length) = (self.afresh(), self.stored.end - self.stored.start);
        let [first, last] =
            [0, length.saturating_sub(SEAL_BYTES)].map(|start| plain.stretch(start, SEAL_BYTES as usize));
        Ok(Some(xxh3_64_with_seed(&[first?, last?].concat(), length)))
    }

    /// How many of the file's own bytes it takes to give the content up to an offset that has just been read.
    pub fn stored_offset(&self, offset: u64) -> u64 {
        self.archive.as_ref().map_or(self.stored.start + offset, |archive| archive.decoder.get_ref().get_ref().start)
    }

    pub fn length(&mut self) -> io::Result<u64> {
        let Some(archive) = &mut self.archive else { return Ok(self.stored.end - self.stored.start) };
        io::copy(archive, &mut io::sink())?;
        Ok(archive.position)
    }

    pub fn seek(&mut self, offset: u64) {
        self.position = offset;
    }

    /// Fewer than `count` if the content ends first.
    pub fn stretch(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count);
        self.seek(offset);
        self.take(count as u64).read_to_end(&mut bytes).map(|_| bytes)
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.archive {
            _ if self.position < self.head.len() as u64 => (&self.head[self.position as usize..]).read(buffer)?,
            None => Stored { start: self.stored.start + self.position, ..self.stored.clone() }.read(buffer)?,
            Some(archive) => {
                if archive.position > self.position {
                    *archive = Archive::new(&self.stored);
                }
                let gap = self.position - archive.position;
                if gap > 0 && io::copy(&mut archive.take(gap), &mut io::sink())? < gap {
                    0
                } else {
                    archive.read(buffer)?
                }
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Stored {
    /// A writer that does not append goes on at its old offset after a truncation, and leaves zeros before that.
    fn after_hole(mut self, hole: u64) -> io::Result<Self> {
        let mut buffer = [1; 4096];
        if (1..=self.end).contains(&hole) && self.file.read_at(&mut buffer[..1], hole - 1)? == 1 && buffer[0] == 0 {
            self.start = hole;
        }
        loop {
            let count = self.clone().read(&mut buffer)?;
            let zeros = buffer[..count].iter().take_while(|&&byte| byte == 0).count();
            self.start += zeros as u64;
            if zeros < count || count == 0 {
                return Ok(self);
            }
        }
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.end.saturating_sub(self.start).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.start)?;
        self.start += count as u64;
        if count == 0 && wanted > 0 {
            Err(io::Error::other("the file is shorter than its stated size"))
        } else {
            Ok(count)
        }
    }
}

impl Archive {
    fn new(stored: &Stored) -> Self {
        let decoder = MultiGzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, stored.clone()));
        Self { decoder, position: 0, is_incomplete: false }
    }
}

/// Half of an archive holds the start of its content.
impl Read for Archive {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match if self.is_incomplete { Ok(0) } else { self.decoder.read(buffer) } {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                self.is_incomplete = true;
                0
            }
            count => count?,
        };
        self.position += count as u64;
        Ok(count)
    }
}
