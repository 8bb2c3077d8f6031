//! XML documents. Each is taken whole, so that its records are one batch.

use std::borrow::Cow;

use roxmltree::Node;
use tidewatch_engine::sources::column_for;
use tidewatch_types::{Error, Result, xml};

use super::document::advise;
use super::rows::Rows;
use super::{Added, Document, Syntax, malformed};

const NIL: (&str, &str) = ("http://www.w3.org/2001/XMLSchema-instance", "nil");
/// How many elements within one are searched for a better record.
const SEARCHED: usize = 200;

pub struct Xml {
    /// The names of the elements that lead to the records, if an option gives them.
    path: Option<Vec<String>>,
}

impl Syntax for Xml {
    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()> {
        self.is_whole(record.as_bytes())?;
        self.fill(parse(record)?.root_element(), rows)
    }

    fn document(&mut self) -> Option<&mut dyn Document> {
        Some(self)
    }
}

impl Document for Xml {
    fn is_whole(&self, input: &[u8]) -> Result<bool> {
        xml::document_length(input).map(|length| length.is_some())
    }

    fn split_all(&mut self, text: &str, rows: &mut Rows, added: &mut Added<'_>) -> Result<()> {
        let document = parse(text)?;
        let root = document.root_element();
        let records = match &self.path {
            Some(path) => follow(root, path, rows)?,
            None if root.first_element_child().is_some() && !elements(root).any(has_fields) => vec![root],
            None => elements(root).collect(),
        };
        records.into_iter().try_for_each(|record| added(record.range(), rows.add(|rows| self.fill(record, rows))))
    }
}

impl Xml {
    pub fn new(path: Option<Vec<String>>) -> Self {
        Self { path }
    }

    /// A record's fields are its attributes and its child elements.
    fn fill(&self, record: Node<'_, '_>, rows: &mut Rows) -> Result<()> {
        let attributes = record.attributes().map(|attribute| (attribute.name(), Some(attribute.value().into())));
        // In `<rate of="EUR">1.08</rate>`, the record's own text is a field too.
        let has_text = self.path.is_some()
            && record.first_element_child().is_none()
            && value(record).is_some_and(|text| !text.trim().is_empty());
        let fields = elements(record).chain(has_text.then_some(record)).map(|field| (name(field), value(field)));
        let (mut outcome, mut matches) = (Ok(()), 0);
        for (name, text) in attributes.chain(fields) {
            if let Some(column) = rows.field(name) {
                outcome = outcome.and_then(|()| rows.set(column, text.as_deref()));
                matches += 1;
            }
        }
        if matches == 0 {
            outcome = rows.no_match("no field of the element");
        }
        if self.path.is_some() || outcome.is_ok() && 2 * matches > rows.destinations().len() {
            return outcome;
        }
        match (outcome, inner_record(record, rows)) {
            (Err(error), Some((inner, _))) => Err(point_to(inner, error)),
            (Ok(()), Some((inner, more)))
                if more > matches && inner.next_sibling_element().map(name) == Some(name(inner)) =>
            {
                Err(point_to(inner, malformed("the records seem to be within this element")))
            }
            (outcome, _) => outcome,
        }
    }
}

/// The elements that a path leads to. It may begin with the root's name or below it.
fn follow<'a, 'i>(root: Node<'a, 'i>, path: &[String], rows: &Rows) -> Result<Vec<Node<'a, 'i>>> {
    let is_named = |node: &Node<'_, '_>, step: &str| column_for(step, [name(*node)].into_iter()).is_some();
    let path = match path {
        [first, rest @ ..] if is_named(&root, first) && !elements(root).any(|child| is_named(&child, first)) => rest,
        _ => path,
    };
    let mut found = vec![root];
    for (at, step) in path.iter().enumerate() {
        let children = || found.iter().flat_map(|&parent| elements(parent));
        let next: Vec<_> = children().filter(|child| is_named(child, step)).collect();
        // A list may be empty, but then nothing else in it looks like a record.
        let is_like_record = |node| has_fields(node) && (rows.destinations().is_empty() || matches(node, rows) > 0);
        if next.is_empty() && (at + 1 < path.len() || children().any(|child| child.descendants().any(is_like_record))) {
            let mut names: Vec<_> = children().map(name).take(SEARCHED).collect();
            names.dedup();
            let hint = format!("Check the option records. The elements there are: {}.", names.join(", "));
            return Err(malformed(format!("the document has no element \"{step}\"")).with_hint(hint));
        }
        found = next;
    }
    Ok(found)
}

/// The first element within one that has the most fields for the columns, and how many. Any with fields will do.
fn inner_record<'a, 'i>(outer: Node<'a, 'i>, rows: &Rows) -> Option<(Node<'a, 'i>, usize)> {
    let inner = outer.descendants().skip(1).take(SEARCHED).filter(|node| node.is_element() && has_fields(*node));
    let is_listed = |node: Node<'_, '_>| node.next_sibling_element().map(name) == Some(name(node));
    let candidates =
        inner.map(|node| (node, matches(node, rows))).filter(|&(node, count)| count > 0 || is_listed(node));
    candidates.min_by_key(|(_, count)| std::cmp::Reverse(*count))
}

fn point_to(record: Node<'_, '_>, error: Error) -> Error {
    let mut path: Vec<_> = record.ancestors().filter(|node| node.parent_element().is_some()).map(name).collect();
    path.reverse();
    advise(error, &path)
}

fn matches(node: Node<'_, '_>, rows: &Rows) -> usize {
    let names = node.attributes().map(|attribute| attribute.name()).chain(elements(node).map(name));
    rows.count_matches(names.take(SEARCHED))
}

fn parse(text: &str) -> Result<roxmltree::Document<'_>> {
    roxmltree::Document::parse(text).map_err(|cause| malformed(format!("invalid XML: {cause}")))
}

fn elements<'a, 'i>(parent: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    parent.children().filter(Node::is_element)
}

fn name<'a>(element: Node<'a, '_>) -> &'a str {
    element.tag_name().name()
}

/// `xsi:nil` and its kin are no fields.
fn has_fields(node: Node<'_, '_>) -> bool {
    node.attributes().any(|attribute| attribute.namespace() != Some(NIL.0)) || node.first_element_child().is_some()
}

/// A field that holds elements is kept as XML, for their texts would otherwise run together.
fn value<'a>(field: Node<'a, '_>) -> Option<Cow<'a, str>> {
    if matches!(field.attribute(NIL), Some("true" | "1")) {
        return None;
    }
    if field.first_element_child().is_some() {
        return Some(field.document().input_text()[field.range()].into());
    }
    let mut texts = field.children().filter(Node::is_text).filter_map(|node| node.text());
    let first = Cow::from(texts.next().unwrap_or_default());
    Some(texts.fold(first, |all, text| all + text))
}
