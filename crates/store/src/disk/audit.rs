//! Checks the checkpoint's files against the checksums that the tree writes for them, and never reads itself.
//!
//! The tree trusts its list of files, and deletes those that are not on it, so one wrong byte there could cost all the
//! data. Its own errors name no file, and a wrong length can make it ask for more memory than there is.
//!
//! | file | holds |
//! |---|---|
//! | `current` | the number of a version, and its checksum |
//! | `v` number | that version: the number and the checksum of each sorted file, by level and run |
//! | `tables/` number | a sorted file |

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use tidewatch_types::Result;
use xxhash_rust::xxh3::Xxh3;

use super::trouble::{damaged, unreadable};

const READ_BYTES: usize = 256 << 10;

pub(super) fn check(folder: &Path) -> Result<()> {
    let (current, tables) = (folder.join("current"), folder.join("tables"));
    let pointer = match File::open(&current).and_then(|mut file| Ok((take(&mut file)?, take(&mut file)?))) {
        // It is made before any sorted file is.
        Err(cause) if cause.kind() == ErrorKind::NotFound && is_empty(&tables) => return Ok(()),
        pointer => pointer.map_err(|cause| unreadable(&current, &cause))?,
    };
    let version = folder.join(format!("v{}", u64::from_le_bytes(pointer.0)));
    match checksum(&version) {
        Ok(found) if found.to_le_bytes() == pointer.1 => {}
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(unreadable(&version, &cause)),
        _ => return Err(damaged(&[&current, &version], "The second is missing, or is not as the first describes it.")),
    }
    for (number, expected) in listed(&version).map_err(|cause| unreadable(&version, &cause))? {
        let table = tables.join(number.to_string());
        if checksum(&table).map_err(|cause| unreadable(&table, &cause))? != expected {
            return Err(damaged(&[&table], "It does not match its checksum."));
        }
    }
    Ok(())
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().next().is_none()
}

fn checksum(path: &Path) -> io::Result<u128> {
    let (mut input, mut hasher) = (BufReader::with_capacity(READ_BYTES, File::open(path)?), Xxh3::new());
    while let bytes @ [_, ..] = input.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        input.consume(length);
    }
    Ok(hasher.digest128())
}

/// The number and the checksum of each sorted file of a version.
fn listed(version: &Path) -> io::Result<Vec<(u64, u128)>> {
    let archive = sfa::Reader::new(version).map_err(io::Error::other)?;
    let input = &mut archive.toc().section(b"tables").ok_or(ErrorKind::InvalidData)?.buf_reader(version)?;
    let mut files = Vec::new();
    for _level in 0..u8::from_le_bytes(take(input)?) {
        for _run in 0..u8::from_le_bytes(take(input)?) {
            for _file in 0..u32::from_le_bytes(take(input)?) {
                let (number, [_algorithm], checksum, _age) =
                    (take(input)?, take(input)?, take(input)?, take::<8>(input)?);
                files.push((u64::from_le_bytes(number), u128::from_le_bytes(checksum)));
            }
        }
    }
    Ok(files)
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}
