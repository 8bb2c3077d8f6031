//! Finds where an XML document ends without parsing it. Parsers recurse, so this also holds its depth to a limit.

use crate::{Error, Result, SqlState};

/// How deep elements may nest.
pub const MAX_DEPTH: usize = 100;

/// How the markup that holds no elements begins and ends.
const OPAQUE: [(&[u8], &[u8]); 3] = [(b"<!--", b"-->"), (b"<![CDATA[", b"]]>"), (b"<?", b"?>")];

/// The length up to the end of the root element. None if that has not come.
pub fn document_length(input: &[u8]) -> Result<Option<usize>> {
    let (mut rest, mut depth) = (input, 0_usize);
    while let Some(markup) = rest.iter().position(|&byte| byte == b'<').map(|at| &rest[at..]) {
        let Some(length) = markup_length(markup) else { break };
        rest = &markup[length..];
        match markup[..length] {
            [_, b'!' | b'?', ..] => continue,
            [_, b'/', ..] => depth = depth.saturating_sub(1),
            [.., b'/', _] => {}
            _ => depth += 1,
        }
        if depth > MAX_DEPTH {
            let message = format!("XML elements are nested more than {MAX_DEPTH} deep");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        } else if depth == 0 {
            return Ok(Some(input.len() - rest.len()));
        }
    }
    Ok(None)
}

fn markup_length(markup: &[u8]) -> Option<usize> {
    if let Some((start, end)) = OPAQUE.iter().find(|(start, _)| markup.starts_with(start)) {
        let inside = markup[start.len()..].windows(end.len()).position(|bytes| bytes == *end)?;
        return Some(start.len() + inside + end.len());
    }
    let mut quote = None;
    let end = markup.iter().position(|&byte| {
        match byte {
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
        byte == b'>' && quote.is_none()
    });
    end.map(|at| at + 1)
}
