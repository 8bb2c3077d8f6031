//! XML documents. Each is taken whole, so that its records are one batch.

use roxmltree::{Document, Node};
use tidewatch_types::{Error, Result, SqlState, xml};

use super::rows::Rows;
use super::{Chunk, EXCERPT_BYTES, Fault, Reader, Syntax, malformed};

/// The most bytes in one document.
pub const LONGEST_DOCUMENT: usize = 64 << 20;

const NIL: (&str, &str) = ("http://www.w3.org/2001/XMLSchema-instance", "nil");

/// A document whose root is its only record.
pub struct Xml;

impl Syntax for Xml {
    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()> {
        fill(parse(record)?.root_element(), rows)
    }
}

impl Reader {
    /// Takes nothing until the root element has ended, or no more will come.
    pub(super) fn take_document(&mut self, is_all: bool, chunk: &mut Chunk) -> bool {
        let (extent, line) = (self.cursor..self.buffer.len(), self.line());
        let is_blank = self.syntax.is_filler(&self.buffer[extent.clone()]);
        let length = xml::document_length(&self.buffer[extent.clone()]);
        if !is_blank && !is_all && matches!(length, Ok(None)) {
            return false;
        }
        self.advance(extent.len());
        if is_blank {
            return true;
        }
        chunk.add_record(extent.clone(), self.place);
        if self.place.offset > self.unwanted_until
            && let Err(error) = length.and_then(|_| self.split_document(extent.start, line, chunk))
        {
            let record = self.encoding.show(&self.buffer[extent.start..][..extent.len().min(EXCERPT_BYTES)]);
            chunk.faults.push(Fault { line, record, error });
        }
        true
    }

    fn split_document(&mut self, start: usize, mut line: u64, chunk: &mut Chunk) -> Result<()> {
        let text = self.encoding.decode(&self.buffer[start..])?;
        let document = parse(&text)?;
        let records = || document.root_element().children().filter(Node::is_element);
        let has_fields = |node: Node<'_, '_>| node.attributes().len() > 0 || node.first_element_child().is_some();
        if records().next().is_some() && !records().any(has_fields) {
            self.rows.add(|rows| self.syntax.split(&text, rows))?;
            chunk.add_row(start..self.buffer.len(), line);
            return Ok(());
        }
        // Text that had to be decoded had a byte to each character.
        let is_verbatim = text.len() == self.buffer.len() - start;
        let width = |piece: &str| if is_verbatim { piece.len() } else { piece.chars().count() };
        let (mut passed, mut offset) = (0, start);
        for record in records() {
            let before = &text[passed..record.range().start];
            (passed, offset) = (record.range().start, offset + width(before));
            line += before.matches('\n').count() as u64;
            match self.rows.add(|rows| fill(record, rows)) {
                Ok(()) => chunk.add_row(offset..offset + width(&text[record.range()]), line),
                Err(error) => chunk.faults.push(Fault { line, record: text[record.range()].into(), error }),
            }
        }
        Ok(())
    }
}

pub fn too_long() -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the document is longer than 64 MB")
}

fn parse(text: &str) -> Result<Document<'_>> {
    Document::parse(text).map_err(|cause| malformed(format!("invalid XML: {cause}")))
}

/// A record's fields are its attributes and its child elements.
fn fill(record: Node<'_, '_>, rows: &mut Rows) -> Result<()> {
    let attributes = record.attributes().map(|attribute| (attribute.name(), Some(attribute.value().to_owned())));
    let elements = record.children().filter(Node::is_element).map(|field| (field.tag_name().name(), value(field)));
    let mut is_empty = true;
    for (name, text) in attributes.chain(elements) {
        if let Some(column) = rows.column_for(name) {
            rows.set(column, text.as_deref())?;
            is_empty = false;
        }
    }
    if is_empty {
        let hint = format!("The columns are: {}.", rows.column_names());
        return Err(malformed("no field of the element is the name of a column").with_hint(hint));
    }
    Ok(())
}

fn value(field: Node<'_, '_>) -> Option<String> {
    let is_nil = matches!(field.attribute(NIL), Some("true" | "1"));
    (!is_nil).then(|| field.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect())
}
