//! The XML files. Each notes which of its elements have been read, so that none is dropped in silence.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use jiff::{Span, SpanRelativeTo, SpanRound, Unit};
use roxmltree::{Document, Node, NodeId};

use crate::text::{comment, same};
use crate::tsql::Fault;
use crate::{Error, Result};

/// Settings that only tune or place the services of SQL Server.
const IDLE: &str = "ActionTimeout ApplicationExecutionSettings ChronicleQuantumLimit Database \
    DistributorLogging Distributors EncryptArguments EventThrottle FailureEventLogInterval FailuresBeforeAbort \
    FailuresBeforeLoggingEvent FileGroup Generator History InstanceName MulticastDelivery MulticastRecipientLimit \
    NonHostedProvider NotificationBatchSize NotificationThrottle PerformanceQueryInterval ProcessEventsInOrder \
    Protocols ProviderTimeout QuantumDuration Schedule SqlServerSystem SubscriptionQuantumLimit SubscriptionThrottle \
    SystemName VacuumSchedule Version WorkItemTimeout";

/// How many parameters one text may use, counting those that they use.
const MAX_SUBSTITUTIONS: usize = 1000;

/// The text of an XML file.
pub struct Source {
    path: PathBuf,
    pub text: String,
}

pub struct File<'a> {
    path: &'a Path,
    document: Document<'a>,
    parameters: &'a Parameters,
    read: RefCell<HashSet<NodeId>>,
    /// Elements that were read, and found to mean nothing here.
    idle: RefCell<Vec<(NodeId, String)>>,
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    node: Node<'a, 'a>,
    file: &'a File<'a>,
}

/// What each `%Name%` stands for, by its name in lower case.
#[derive(Default)]
pub struct Parameters(RefCell<HashMap<String, String>>);

impl Source {
    /// In the encoding of its byte-order mark, or else of its declaration.
    pub fn read(path: &Path) -> Result<Self> {
        let failure = |cause: &dyn Display| Error(format!("could not read {}: {cause}", path.display()));
        let bytes = std::fs::read(path).map_err(|cause| failure(&cause))?;
        let declaration = String::from_utf8_lossy(bytes.split(|&byte| byte == b'>').next().unwrap_or_default());
        let label = declaration.split_once("encoding").and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
        let declared = label.and_then(|label| Encoding::for_label(label.as_bytes()));
        let (text, encoding, is_broken) = declared.map_or(UTF_8, Encoding::output_encoding).decode(&bytes);
        if is_broken {
            return Err(failure(&format_args!("it is not in {}", encoding.name())));
        }
        tidewatch_types::xml::document_length(text.as_bytes()).map_err(|cause| failure(&cause.message))?;
        Ok(Self { path: path.into(), text: text.replace("\r\n", "\n") })
    }
}

impl<'a> File<'a> {
    pub fn parse(source: &'a Source, root: &str, parameters: &'a Parameters) -> Result<Self> {
        let failure = |cause: String| Error(format!("{}: {cause}", source.path.display()));
        let document = Document::parse(&source.text).map_err(|cause| failure(format!("invalid XML: {cause}")))?;
        match document.root_element().tag_name().name() {
            found if found != root => Err(failure(format!("the root element is <{found}>, and should be <{root}>"))),
            _ => Ok(Self {
                path: &source.path,
                document,
                parameters,
                read: RefCell::default(),
                idle: RefCell::default(),
            }),
        }
    }

    pub fn root(&self) -> Element<'_> {
        Element { node: self.document.root_element(), file: self }
    }

    /// A comment on the settings that have no meaning. Fails if any other element was not read.
    pub fn remarks(&self) -> Result<String> {
        let (mut idle, read) = (self.idle.take(), self.read.take());
        let is_read = |node: Node<'_, '_>| read.contains(&node.id()) || node == self.document.root_element();
        let is_first_unread = |node: &Node<'_, '_>| !is_read(*node) && node.parent_element().is_some_and(is_read);
        for node in self.document.descendants().filter(Node::is_element).filter(is_first_unread) {
            let name = node.tag_name().name();
            if IDLE.split(' ').any(|idle| idle == name) {
                idle.push((node.id(), name.into()));
            } else if node.descendants().any(|it| it.is_text() && it.text().is_some_and(|it| !it.trim().is_empty())) {
                return Err(Element { node, file: self }.error("it cannot be translated"));
            }
        }
        idle.sort_by_key(|(id, _)| id.get());
        let line = |id| self.document.get_node(id).map_or(0, |node| Element { node, file: self }.line());
        let lines: String = idle.iter().map(|(id, what)| comment(&format!("  line {}: {what}", line(*id)))).collect();
        let heading = comment(&format!("These settings in {} have no meaning here:", self.path.display()));
        Ok(if lines.is_empty() { lines } else { format!("--\n{heading}{lines}") })
    }
}

impl<'a> Element<'a> {
    /// The elements at a path such as `Schema/Field`.
    pub fn all(self, path: &str) -> Vec<Self> {
        path.split('/').fold(vec![self], |parents, name| {
            let found: Vec<_> = parents.iter().flat_map(|parent| parent.children(name)).collect();
            self.file.read.borrow_mut().extend(found.iter().map(|element| element.node.id()));
            found
        })
    }

    fn children(self, name: &str) -> impl Iterator<Item = Self> {
        self.node.children().filter(move |node| node.tag_name().name() == name).map(move |node| Self { node, ..self })
    }

    /// The first of that name. A second would be left unread.
    pub fn child(self, name: &str) -> Option<Self> {
        self.children(name).next().inspect(|child| _ = self.file.read.borrow_mut().insert(child.node.id()))
    }

    pub fn require(self, name: &str) -> Result<Self> {
        self.child(name).ok_or_else(|| self.error(format!("it has no <{name}>")))
    }

    /// Counts all that it holds as read.
    pub fn pass_over(self) {
        self.file.read.borrow_mut().extend(self.node.descendants().map(|node| node.id()));
    }

    /// Lists it among the settings that have no meaning.
    pub fn remark(self, what: impl Display) {
        self.pass_over();
        self.file.idle.borrow_mut().push((self.node.id(), what.to_string()));
    }

    /// The values of those of its arguments that have these names. Any other is remarked on.
    pub fn arguments<const N: usize>(self, names: [&str; N]) -> Result<[Option<Self>; N]> {
        let mut values = [None; N];
        for argument in self.all("Arguments/Argument") {
            let name = argument.require("Name")?.text()?;
            match names.iter().position(|wanted| same(wanted, &name)) {
                Some(at) => values[at] = Some(argument.require("Value")?),
                None => argument.remark(format_args!("the argument {name}")),
            }
        }
        Ok(values)
    }

    fn raw(self) -> String {
        self.node.children().filter(Node::is_text).filter_map(|node| node.text()).collect()
    }

    /// With its parameters replaced, and those that have no value left as they are.
    pub fn lenient(self) -> String {
        self.file.parameters.expand(&self.raw(), true).0.trim().into()
    }

    pub fn text(self) -> Result<String> {
        match self.file.parameters.expand(&self.raw(), true) {
            (text, None) if text.trim().is_empty() => Err(self.error("it is empty")),
            (text, None) => Ok(text.trim().into()),
            (_, Some(name)) => Err(self.error(format!("the parameter %{name}% has no value"))),
        }
    }

    /// Runs a translation of its text, in which `%` may also be a wildcard or an operator.
    pub fn sql<T>(self, translate: impl FnOnce(&str) -> std::result::Result<T, Fault>) -> Result<T> {
        translate(&self.file.parameters.expand(&self.raw(), false).0).map_err(|fault| {
            self.error_at(self.line() + fault.line.map_or(0, |line| line.saturating_sub(1)), fault.message)
        })
    }

    /// Whether it has such a child, which says `true`.
    pub fn flag(self, name: &str) -> Result<bool> {
        let Some(child) = self.child(name) else { return Ok(false) };
        match child.text()?.to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(child.error("it must be true or false")),
        }
    }

    /// A duration such as `PT90M`, as `1 hour 30 minutes`.
    pub fn duration(self) -> Result<String> {
        let balance = SpanRound::new().largest(Unit::Day).relative(SpanRelativeTo::days_are_24_hours());
        let span = self.text()?.parse::<Span>().and_then(|span| span.round(balance)).ok().filter(|it| it.is_positive());
        let span = span.ok_or_else(|| self.error("it must be a duration in days or less, such as PT2H"))?;
        let counts = [
            span.get_days().into(),
            span.get_hours().into(),
            span.get_minutes(),
            span.get_seconds(),
            span.get_milliseconds(),
        ];
        let parts = counts.into_iter().zip(["day", "hour", "minute", "second", "millisecond"]).filter(|it| it.0 > 0);
        let parts: Vec<_> =
            parts.map(|(count, unit)| format!("{count} {unit}{}", if count > 1 { "s" } else { "" })).collect();
        Ok(parts.join(" "))
    }

    fn line(self) -> u64 {
        self.file.document.text_pos_at(self.node.range().start).row.into()
    }

    pub fn error(self, message: impl Display) -> Error {
        self.error_at(self.line(), message)
    }

    fn error_at(self, line: u64, message: impl Display) -> Error {
        Error(format!("{}:{line}: <{}>: {message}", self.file.path.display(), self.node.tag_name().name()))
    }
}

impl Parameters {
    /// A later definition prevails, unless it only passes on the parameter of its own name.
    pub fn define(&self, definitions: Vec<Element<'_>>) -> Result<()> {
        for definition in definitions {
            let (name, value) = (definition.require("Name")?.raw(), definition.require("Value")?.raw());
            if !same(value.trim(), &format!("%{}%", name.trim())) {
                self.0.borrow_mut().insert(name.trim().to_lowercase(), value.trim().into());
            }
        }
        Ok(())
    }

    /// The text, and the first name in it that has no value. `%%` is a percent sign.
    fn expand(&self, text: &str, reads_environment: bool) -> (String, Option<String>) {
        let (mut done, mut rest, mut missing, mut allowance) =
            (String::new(), text.to_owned(), None, MAX_SUBSTITUTIONS);
        let mut at = 0;
        while let Some((before, after)) = rest[at..].split_once('%') {
            done += before;
            let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
            let named = after.split_once('%').filter(|(name, _)| is_name(name));
            let value = |name: &str| {
                let defined = self.0.borrow().get(&name.to_lowercase()).cloned();
                defined.or_else(|| std::env::var(name).ok().filter(|_| reads_environment))
            };
            let left = if let Some(("", tail)) = named {
                done.push('%');
                tail.len()
            } else if let Some((value, tail)) =
                named.filter(|_| allowance > 0).and_then(|it| Some((value(it.0)?, it.1)))
            {
                allowance -= 1;
                rest = value + tail;
                rest.len()
            } else {
                missing = missing.or(named.map(|(name, _)| name.into()));
                done.push('%');
                after.len()
            };
            at = rest.len() - left;
        }
        (done + &rest[at..], missing)
    }
}
