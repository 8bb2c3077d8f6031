//! Translates an application definition of SQL Server Notification Services into Tidewatch SQL.
//!
//! The result can be applied in one transaction, and again with no effect. What cannot be translated is an [`Error`]
//! that names its element and line, and settings that mean nothing here are listed in a comment.

mod channels;
mod classes;
mod document;
mod notifications;
mod paths;
mod providers;
mod text;
mod tsql;

use std::fmt;
use std::path::Path;

use self::channels::Channels;
use self::document::{Element, File, Parameters, Source};
use self::paths::Paths;
use self::text::comment;
use self::tsql::Translator;

pub type Result<T> = std::result::Result<T, Error>;

/// Says what is wrong, and where.
#[derive(Debug)]
pub struct Error(String);

pub struct Options<'a> {
    /// The instance's configuration, which gives parameters and channels.
    pub instance: Option<&'a Path>,
    /// Whether rules compare text as it stands, which T-SQL as a rule does not.
    pub matches_case: bool,
    /// Says why a stylesheet could not be applied.
    pub check_stylesheet: fn(&str) -> std::result::Result<(), String>,
}

/// An application, as far as it has been read.
struct Application<'a> {
    options: &'a Options<'a>,
    paths: Paths,
    translator: Translator,
    channels: Channels,
    /// How long events and notifications are kept.
    retention: Option<String>,
    statements: Vec<String>,
    /// The rules' names so far.
    rules: Vec<String>,
}

/// The SQL for the definition in a file.
pub fn compile(definition: &Path, options: &Options<'_>) -> Result<String> {
    let (source, instance_source) = (Source::read(definition)?, options.instance.map(Source::read).transpose()?);
    let parameters = Parameters::default();
    let file = File::parse(&source, "Application", &parameters)?;
    let instance = instance_source.as_ref().map(|it| File::parse(it, "NotificationServicesInstance", &parameters));
    let instance = instance.transpose()?;

    parameters.define(file.root().all("ParameterDefaults/Parameter"))?;
    let mut paths = Paths::beside(definition)?;
    if let Some(instance) = &instance {
        parameters.define(instance.root().all("ParameterDefaults/Parameter"))?;
        if let Some(entry) = entry_for(definition, instance.root())? {
            parameters.define(entry.all("Parameters/Parameter"))?;
            paths.set_base(entry.child("BaseDirectoryPath"));
        }
    }
    let channels = Channels::read(instance.as_ref().map(File::root), &paths)?;
    let retention = file.root().all("ApplicationExecutionSettings/Vacuum/RetentionAge");
    let retention = retention.first().map(|age| age.duration()).transpose()?;
    let translator = Translator::new(options.matches_case);
    let (statements, rules) = Default::default();
    let mut application = Application { options, paths, translator, channels, retention, statements, rules };
    application.read(file.root())?;

    let mut sql = comment(&format!("Compiled from {}. Apply it with: tidewatch sql -f FILE", definition.display()));
    for file in [&file].into_iter().chain(&instance) {
        sql += &file.remarks()?;
    }
    for channel in application.channels.unused() {
        sql += &comment(&format!("The channel {channel} is left out, for no notification class has its protocol."));
    }
    if instance.is_none() {
        sql += &comment("There are no channels, for no instance file was given.");
    }
    let statements = application.channels.statements().into_iter().chain(application.statements);
    Ok(statements.fold(sql, |sql, statement| format!("{sql}\n{statement};\n")))
}

/// The application among an instance's that a definition is for.
fn entry_for<'a>(definition: &Path, instance: Element<'a>) -> Result<Option<Element<'a>>> {
    let mut entries = instance.all("Applications/Application");
    entries.iter().for_each(|entry| entry.pass_over());
    if entries.len() > 1 {
        let file_name = definition.file_name().unwrap_or_default().to_string_lossy();
        let is_named =
            |path: Element<'_>| paths::parts(&path.lenient()).last().is_some_and(|it| text::same(it, &file_name));
        entries.retain(|entry| entry.child("ApplicationDefinitionFilePath").is_some_and(is_named));
        if entries.len() != 1 {
            return Err(instance.error(format!("just one of its applications must be defined by {file_name}")));
        }
    }
    Ok(entries.pop())
}

impl Application<'_> {
    /// Relations come first, since a rule may name any of them.
    fn read(&mut self, root: Element<'_>) -> Result<()> {
        let events = root.all("EventClasses/EventClass");
        let subscriptions = root.all("SubscriptionClasses/SubscriptionClass");
        events.iter().try_for_each(|class| self.event_class(*class))?;
        subscriptions.iter().try_for_each(|class| self.subscription_class(*class))?;
        root.all("NotificationClasses/NotificationClass").into_iter().try_for_each(|it| self.notification_class(it))?;
        events.iter().try_for_each(|class| self.chronicle_rule(*class))?;
        subscriptions.iter().try_for_each(|class| self.subscription_rules(*class))?;
        root.all("Providers/HostedProvider").into_iter().try_for_each(|provider| self.provider(provider))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
