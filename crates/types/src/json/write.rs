//! The text of `jsonb`.

use super::{Document, Jsonb, Kind};
use crate::Result;
use crate::format::write_json_string;
use crate::function::results::check_length;

const INDENT: usize = 4;

impl Jsonb<'_> {
    pub fn write(self, out: &mut Vec<u8>) {
        self.write_at(None, out);
    }

    /// With each member on a line of its own.
    pub fn pretty(self) -> Result<Vec<u8>> {
        check_length(self.0.len() + self.indentation(0))?;
        let mut out = Vec::new();
        self.write_at(Some(0), &mut out);
        Ok(out)
    }

    /// About how many spaces [`pretty`](Self::pretty) takes.
    fn indentation(self, level: usize) -> usize {
        level * INDENT + self.children().map(|child| child.indentation(level + 1)).sum::<usize>()
    }

    /// `level` is how far in the value's line starts, or `None` if all goes on one line.
    fn write_at(self, level: Option<usize>, out: &mut Vec<u8>) {
        let [open, close] = match self.kind() {
            Kind::Null => return out.extend_from_slice(b"null"),
            Kind::False => return out.extend_from_slice(b"false"),
            Kind::True => return out.extend_from_slice(b"true"),
            Kind::Number => return out.extend_from_slice(self.bytes()),
            Kind::String => return write_json_string(self.str(), out),
            Kind::Array => *b"[]",
            Kind::Object => *b"{}",
        };
        let inner = level.map(|level| level + 1);
        out.push(open);
        for (at, child) in self.children().enumerate() {
            if self.kind() == Kind::Object && at % 2 == 1 {
                out.extend_from_slice(b": ");
            } else {
                if at > 0 {
                    out.extend_from_slice(if level.is_some() { b"," } else { b", " });
                }
                start_line(inner, out);
            }
            child.write_at(inner, out);
        }
        start_line(level, out);
        out.push(close);
    }
}

fn start_line(level: Option<usize>, out: &mut Vec<u8>) {
    if let Some(level) = level {
        out.push(b'\n');
        out.resize(out.len() + level * INDENT, b' ');
    }
}
