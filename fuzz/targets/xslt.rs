//! The templates of a stylesheet, or else an XPath expression, applied to two notifications.

#![cfg_attr(fuzzing, no_main)]

use tidewatch_fuzz::text;
use tidewatch_notify::Stylesheet;

tidewatch_fuzz::target!(check);
tidewatch_fuzz::splice_phrases!();

fn check(input: &[u8]) -> Option<()> {
    let mut templates = text(input)?;
    if !templates.starts_with('<') {
        let path = templates.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        templates = format!("<x:template match='/notifications'><x:value-of select=\"{path}\"/></x:template>");
    }
    let source = format!("<x:stylesheet xmlns:x='http://www.w3.org/1999/XSL/Transform'>{templates}</x:stylesheet>");
    let rows = [("A&é", "1271.50"), ("", "-9")].map(|it| vec![("Symbol", it.0.into()), ("Price", it.1.into())]);
    Stylesheet::new(&source).ok()?.apply(rows.into_iter()).ok().map(drop)
}
