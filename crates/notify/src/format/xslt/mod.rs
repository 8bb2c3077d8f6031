//! XSLT 1.0 stylesheets, applied to `<notifications><notification><Column>…`.
//!
//! XPath is a library's. The instructions are interpreted here, and only those in [`ELEMENTS`], none of which can reach
//! a file or the network.

mod output;
mod path;
mod run;

use roxmltree::{Document, Node};
use sxd_document::Package;
use tidewatch_engine::outbox::Message;
use tidewatch_types::format::to_text;
use tidewatch_types::xml;

use self::path::Piece;
use super::own_columns;

const XSL: &str = "http://www.w3.org/1999/XSL/Transform";

/// Each element that is understood, with the attributes that it needs and those that it may have.
const ELEMENTS: [(&str, &str, &str); 19] = [
    ("stylesheet", "", "version exclude-result-prefixes id"),
    ("transform", "", "version exclude-result-prefixes id"),
    ("output", "", "method version encoding indent omit-xml-declaration media-type"),
    ("strip-space", "", "elements"),
    ("template", "", "match name mode priority"),
    ("apply-templates", "", "select mode"),
    ("call-template", "name", ""),
    ("param", "name", "select"),
    ("with-param", "name", "select"),
    ("variable", "name", "select"),
    ("for-each", "select", ""),
    ("sort", "", "select order data-type"),
    ("if", "test", ""),
    ("choose", "", ""),
    ("when", "test", ""),
    ("otherwise", "", ""),
    ("value-of", "select", "disable-output-escaping"),
    ("text", "", "disable-output-escaping"),
    ("attribute", "name", ""),
];

type Result<T = ()> = std::result::Result<T, String>;

/// The text of a stylesheet that has been checked. What it parses into cannot pass between threads.
pub struct Stylesheet(String);

impl Stylesheet {
    /// Fails, naming the line, on anything that is not understood.
    pub fn new(source: &str) -> Result<Self> {
        xml::document_length(source.as_bytes()).map_err(|cause| cause.message.clone())?;
        let (document, blank) = (parse(source)?, &source[..source.len() - source.trim_start().len()]);
        if !matches!(instruction(document.root_element()), Some("stylesheet" | "transform")) {
            return Err("the root element must be xsl:stylesheet".into());
        }
        for element in document.descendants().filter(Node::is_element) {
            let line = || document.text_pos_at(element.range().start).row as usize + blank.matches('\n').count();
            check(element).map_err(|cause| format!("line {}: {cause}", line()))?;
        }
        Ok(Self(source.into()))
    }

    /// A column that is NULL has no element.
    pub(super) fn render(&self, message: &Message) -> Result<String> {
        self.apply(message.notifications.iter().map(|row| {
            let columns = own_columns(&message.kind, row).filter(|(_, value)| !value.is_null());
            columns.map(|(field, value)| (field.name.as_str(), to_text(field.ty, &value, &message.zone))).collect()
        }))
    }

    /// Each notification is given as its columns' names and texts.
    pub fn apply<'a>(&self, notifications: impl Iterator<Item = Vec<(&'a str, String)>>) -> Result<String> {
        let package = Package::new();
        let input = package.as_document();
        let all = input.create_element("notifications");
        input.root().append_child(all);
        for columns in notifications {
            let notification = input.create_element("notification");
            all.append_child(notification);
            for (name, text) in columns {
                let column = input.create_element(name);
                column.append_children((!text.is_empty()).then(|| input.create_text(&text)));
                notification.append_child(column);
            }
        }
        run::transform(parse(&self.0)?.root_element(), input.root().into())
    }
}

fn parse(source: &str) -> Result<Document<'_>> {
    Document::parse(source.trim_start()).map_err(|cause| format!("invalid XML: {cause}"))
}

/// Its name, if it is an element of XSLT.
fn instruction<'a>(node: Node<'a, 'a>) -> Option<&'a str> {
    (node.tag_name().namespace() == Some(XSL)).then(|| node.tag_name().name())
}

fn check(element: Node<'_, '_>) -> Result {
    let Some(name) = instruction(element) else {
        if element.tag_name().namespace().is_some_and(|uri| uri != "http://www.w3.org/1999/xhtml") {
            return Err(format!("the namespace of <{}> is not supported", element.tag_name().name()));
        }
        for attribute in element.attributes() {
            for piece in path::pieces(attribute.value())? {
                if let Piece::Path(text) = piece {
                    path::compile(text)?;
                }
            }
        }
        return Ok(());
    };
    let (_, needed, allowed) = ELEMENTS.iter().find(|it| it.0 == name).ok_or(format!("xsl:{name} is not supported"))?;
    if !needed.is_empty() && !element.has_attribute(*needed) {
        return Err(format!("xsl:{name} needs the attribute {needed}"));
    }
    for attribute in element.attributes() {
        let (key, value) = (attribute.name(), attribute.value());
        if key != *needed && !allowed.split(' ').any(|it| it == key) || key == "name" && value.contains('{') {
            return Err(format!("{key}=\"{value}\" in xsl:{name} is not supported"));
        } else if matches!(key, "select" | "test" | "match") {
            path::compile(value)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
