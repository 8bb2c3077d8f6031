//! Turns a message's notifications into a subject, a body, HTML and headers.

mod headers;
mod jinja;
mod json;
mod locale;
mod plain;
mod xslt;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub use json::envelope;
use tidewatch_engine::outbox::{Formatter, Message, NotificationType, STANDARD_COLUMNS, Template, Variant};
use tidewatch_types::{Field, Row, Value};
pub use xslt::Stylesheet;

/// What a message says. Neither the subject nor a header holds a line break.
pub struct Content {
    pub subject: String,
    pub body: String,
    pub html: Option<String>,
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Subject,
    Body,
    Html,
    Headers,
}

impl Part {
    const ALL: [Self; 4] = [Self::Subject, Self::Body, Self::Html, Self::Headers];

    fn name(self) -> &'static str {
        ["subject", "body", "html", "headers"][self as usize]
    }

    fn source(self, template: &Template) -> Option<&str> {
        [&template.subject, &template.body, &template.html, &template.headers][self as usize].as_deref()
    }

    fn most_bytes(self) -> usize {
        match self {
            Self::Subject | Self::Headers => 32 << 10,
            Self::Body | Self::Html => 8 << 20,
        }
    }
}

/// One part of a template, compiled.
enum Text {
    Jinja(jinja::Program),
    Xslt(Stylesheet),
}

impl Text {
    fn compile(part: Part, source: &str, formatter: Formatter, kind: &NotificationType) -> Result<Self, String> {
        match (formatter, part) {
            (Formatter::Xslt, Part::Body | Part::Html) => Stylesheet::new(source).map(Self::Xslt),
            _ => jinja::Program::compile(part, source, &kind.fields).map(Self::Jinja),
        }
    }

    fn render(&self, message: &Message) -> Result<String, String> {
        match self {
            Self::Jinja(program) => program.render(message),
            Self::Xslt(stylesheet) => stylesheet.render(message),
        }
    }
}

/// A template's text for each [`Part`] that it has, or why that did not compile.
type Parts = [Option<Result<Text, String>>; 4];

/// A notification's templates.
struct Compiled {
    kind: Arc<NotificationType>,
    default: Parts,
    /// With their positions in the definition, the most specific first.
    variants: Vec<(usize, Parts)>,
}

impl Compiled {
    fn new(kind: &Arc<NotificationType>) -> Self {
        let compile = |template: &Template| {
            Part::ALL.map(|part| Some(Text::compile(part, part.source(template)?, template.formatter, kind)))
        };
        let mut variants: Vec<_> = kind.settings.variants.iter().enumerate().collect();
        variants.sort_by_key(|(_, variant)| (variant.locale.as_ref().map(String::len), variant.channel.is_some()));
        let variants = variants.into_iter().rev().map(|(at, variant)| (at, compile(&variant.template))).collect();
        Self { kind: kind.clone(), default: compile(&kind.settings.template), variants }
    }

    fn render(&self, part: Part, message: &Message) -> Result<Option<String>, String> {
        let fitting = self.variants.iter().filter(|(at, _)| fits(&self.kind.settings.variants[*at], message));
        let mut templates = fitting.map(|(_, parts)| parts).chain([&self.default]);
        let Some(text) = templates.find_map(|parts| parts[part as usize].as_ref()) else { return Ok(None) };
        match text.as_ref().map_err(String::clone).and_then(|text| text.render(message)) {
            Ok(text) if text.len() <= part.most_bytes() => Ok(Some(text)),
            Ok(_) => Err(failure(part, message, &format!("the result is over {} bytes", part.most_bytes()))),
            Err(cause) => Err(failure(part, message, &cause)),
        }
    }

    fn format(&self, message: &Message) -> Result<Content, String> {
        let subject = self.render(Part::Subject, message)?.unwrap_or_else(|| plain::subject(message));
        let headers = self.render(Part::Headers, message)?.unwrap_or_default();
        Ok(Content {
            subject: headers::one_line(subject.trim()),
            body: self.render(Part::Body, message)?.unwrap_or_else(|| plain::body(message)),
            html: self.render(Part::Html, message)?,
            headers: headers::parse(&headers).map_err(|cause| failure(Part::Headers, message, &cause))?,
        })
    }
}

fn fits(variant: &Variant, message: &Message) -> bool {
    let is_within = |range: &str| {
        let mut subtags = message.locale.as_deref().unwrap_or_default().split(['-', '_']);
        range.split('-').all(|wanted| subtags.next().is_some_and(|subtag| subtag.eq_ignore_ascii_case(wanted)))
    };
    variant.channel.as_ref().is_none_or(|channel| *channel == message.channel)
        && variant.locale.as_deref().is_none_or(is_within)
}

fn failure(part: Part, message: &Message, cause: &str) -> String {
    format!("the {} template of {} failed: {cause}", part.name(), message.kind.name)
}

/// The columns of a notification that are not standard ones.
fn own_columns<'a>(kind: &'a NotificationType, row: &'a Row) -> impl Iterator<Item = (&'a Field, Value<'a>)> {
    kind.fields.iter().zip(row.values()).skip(STANDARD_COLUMNS.len())
}

/// Formats messages, compiling each notification's templates once.
#[derive(Default)]
pub struct Templates(HashMap<String, Compiled>);

impl Templates {
    /// A failure is for good: the same message would fail again.
    pub fn format(&mut self, message: &Message) -> Result<Content, String> {
        let kind = &message.kind;
        let format = AssertUnwindSafe(|| {
            if !self.0.get(&kind.name).is_some_and(|compiled| Arc::ptr_eq(&compiled.kind, kind)) {
                self.0.insert(kind.name.clone(), Compiled::new(kind));
            }
            self.0[&kind.name].format(message)
        });
        catch_unwind(format).unwrap_or_else(|_| Err(format!("internal error: a template of {} panicked", kind.name)))
    }
}
