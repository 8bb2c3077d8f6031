//! The result of a stylesheet, written as HTML, XML or text.

use super::Result;

const MAX_BYTES: usize = 8 << 20;

/// The elements of HTML that have no end tag.
const VOID: &str = "area base basefont br col frame hr img input isindex link meta param";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Html,
    Xml,
    Text,
}

#[derive(Default)]
pub struct Output {
    /// Unless the stylesheet says, the first element settles it.
    method: Option<Method>,
    text: String,
    /// Those of the start tag that has not yet been closed.
    attributes: Option<Vec<(String, String)>>,
    /// Whether this is within a script or a style of HTML, where nothing is escaped.
    is_raw: bool,
}

impl Output {
    pub fn new(method: Option<Method>) -> Self {
        Self { method, ..Self::default() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn check_length(&self) -> Result {
        if self.text.len() > MAX_BYTES { Err(format!("the result is over {MAX_BYTES} bytes")) } else { Ok(()) }
    }

    pub fn start(&mut self, name: &str) {
        let method =
            *self.method.get_or_insert(if name.eq_ignore_ascii_case("html") { Method::Html } else { Method::Xml });
        if method != Method::Text {
            self.close_tag(">");
            self.text += &format!("<{name}");
            self.attributes = Some(Vec::new());
            self.is_raw = method == Method::Html && is_among(name, "script style");
        }
    }

    /// One that comes after the element's content is ignored, as XSLT allows.
    pub fn attribute(&mut self, name: &str, value: String) {
        if let Some(attributes) = &mut self.attributes {
            attributes.retain(|(earlier, _)| earlier != name);
            attributes.push((name.into(), value));
        }
    }

    pub fn end(&mut self, name: &str) {
        self.is_raw = false;
        match self.method {
            Some(Method::Text) => {}
            Some(Method::Html) if is_among(name, VOID) => self.close_tag(">"),
            Some(Method::Xml) if self.attributes.is_some() => self.close_tag("/>"),
            _ => self.write(&format!("</{name}>"), false),
        }
    }

    pub fn write(&mut self, text: &str, escapes: bool) {
        if !text.is_empty() {
            self.close_tag(">");
        }
        match escapes && self.method != Some(Method::Text) {
            // A value must not be able to end the element.
            true if self.is_raw => self.text += &text.replace("</", "<\\/"),
            true => self.text += &escape(text),
            false => self.text += text,
        }
    }

    fn close_tag(&mut self, ending: &str) {
        if let Some(attributes) = self.attributes.take() {
            for (name, value) in attributes {
                self.text += &format!(" {name}=\"{}\"", escape(&value).replace('"', "&quot;"));
            }
            self.text += ending;
        }
    }
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|it| it.eq_ignore_ascii_case(name))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
