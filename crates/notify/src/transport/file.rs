//! Appends lines of JSON to a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

const LINE_START: &[u8] = b"{\"id\":\"";
const CHUNK_BYTES: u64 = 64 << 10;

/// Returns once the lines are on disk. The file is opened each time, so it can be rotated by renaming it.
pub fn append(path: &Path, lines: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // A line that another channel is writing would look torn.
    file.lock()?;
    let length = file.metadata()?.len();
    if length == 0 {
        // The file's name must last as well as its content.
        File::open(path.canonicalize()?.parent().unwrap_or(path))?.sync_all()?;
    }
    mend(&mut file, length)?;
    file.write_all(lines)?;
    file.sync_data()
}

/// Removes a message that a crash cut short, which never counted as sent. Any other unfinished line is ended.
fn mend(file: &mut File, length: u64) -> io::Result<()> {
    let start = last_line_start(file, length)?;
    if start == length {
        Ok(())
    } else if LINE_START.starts_with(&read(file, start, LINE_START.len() as u64)?) {
        file.set_len(start)
    } else {
        file.write_all(b"\n")
    }
}

fn last_line_start(file: &mut File, length: u64) -> io::Result<u64> {
    // The last byte nearly always settles it.
    let (mut end, mut step) = (length, 1);
    while end > 0 {
        let start = end.saturating_sub(step);
        if let Some(at) = read(file, start, end - start)?.iter().rposition(|&byte| byte == b'\n') {
            return Ok(start + at as u64 + 1);
        }
        (end, step) = (start, CHUNK_BYTES);
    }
    Ok(0)
}

fn read(file: &mut File, start: u64, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_torn_line_does_not_spoil_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let long = format!("a\n{{\"id\":\"{}", "x".repeat(200_000));
        let cases =
            [("", ""), ("a\n", "a\n"), ("a\n{\"i", "a\n"), ("{\"id\":\"1", ""), (&long, "a\n"), ("note", "note\n")];
        for (before, kept) in cases {
            std::fs::write(&path, before).unwrap();
            super::append(&path, b"next\n").unwrap();
            assert_eq!(std::fs::read_to_string(&path).unwrap(), format!("{kept}next\n"));
        }
    }
}
