//! Notification classes: their fields, their stylesheets and their protocols.

use tidewatch_types::format::quote_identifier;

use crate::channels::Protocol;
use crate::classes::Field;
use crate::document::{Element, Source};
use crate::paths::{entries, parts, within};
use crate::text::{block, same, with};
use crate::tsql::{ADDRESSING, Column, Kind, Role};
use crate::{Application, Result};

/// The column that holds a subject which is computed.
const SUBJECT: &str = "SmtpSubject";

type Settings = Vec<(&'static str, String)>;

/// A notification class, as far as it has been read.
#[derive(Default)]
struct Class {
    /// Those that a rule gives.
    fields: Vec<Field>,
    /// Each with its T-SQL.
    computed: Vec<(Field, String)>,
    settings: Settings,
    protocols: Vec<Protocol>,
    is_html: bool,
}

impl Application<'_> {
    pub(crate) fn notification_class(&mut self, element: Element<'_>) -> Result<()> {
        let mut class = self.class_fields(element)?;
        for protocol in element.all("Protocols/Protocol") {
            self.protocol(protocol, &mut class)?;
        }
        let Class { fields, computed, mut settings, protocols, is_html } = class;
        let role =
            Role::Notifications(computed.iter().map(|((it, _), text)| (it.name.clone(), text.clone())).collect());
        let name = self.declare(element.require("NotificationClassName")?, &fields, role)?;
        // They keep their case, which a stylesheet depends on.
        let own = fields[ADDRESSING.len()..].iter().chain(computed.iter().map(|(field, _)| field));
        let columns: Vec<_> = own.map(|(column, sql)| format!("{} {sql}", quote_identifier(&column.name))).collect();

        settings.extend(element.child("ExpirationAge").map(Element::duration).transpose()?.map(|age| ("expires", age)));
        settings.extend(self.retention.clone().map(|age| ("retention", age)));
        // A file has no use for the HTML of a message, so it gets the same as the body.
        let has_files = is_html && protocols.contains(&Protocol::File);
        let files = if has_files { self.channels.names(Protocol::File) } else { Vec::new() };
        let mut templates = Vec::new();
        for (locale, stylesheet) in self.stylesheets(element.require("ContentFormatter")?)? {
            let locale: Settings = locale.into_iter().map(|locale| ("locale", locale)).collect();
            let text = |part| vec![("formatter", "xslt".into()), (part, stylesheet.clone())];
            match text(if is_html { "html" } else { "body" }) {
                text if locale.is_empty() => settings.extend(text),
                text => templates.push([locale.clone(), text].concat()),
            }
            templates
                .extend(files.iter().map(|it| [locale.clone(), vec![("channel", it.clone())], text("body")].concat()));
        }
        self.statements.push(format!("CREATE OR REPLACE NOTIFICATION {name} {}{}", block(&columns), with(&settings)));
        self.statements.extend(templates.iter().map(|it| format!("CREATE OR REPLACE TEMPLATE FOR {name}{}", with(it))));
        Ok(())
    }

    fn class_fields(&mut self, element: Element<'_>) -> Result<Class> {
        let addressing = ADDRESSING.map(|(name, _)| (Column { name: name.into(), kind: Kind::Text }, String::new()));
        let (given, computed) =
            (element.all("Schema/Fields/Field"), element.all("Schema/ComputedFields/ComputedField"));
        let settings = digest(element, &[&given[..], &computed].concat())?;
        let mut class =
            Class { fields: [addressing.into(), self.fields(given)?].concat(), settings, ..Class::default() };
        for field in computed {
            self.compute(&field.require("FieldName")?.text()?, field.require("SqlExpression")?, &mut class)?;
        }
        Ok(class)
    }

    fn compute(&mut self, name: &str, formula: Element<'_>, class: &mut Class) -> Result<()> {
        let columns: Vec<_> = class.fields.iter().map(|(column, _)| column.clone()).collect();
        let (kind, text) = formula.sql(|text| Ok((self.translator.formula(text, &columns)?.kind, text.to_owned())))?;
        class.computed.push(((Column { name: name.into(), kind }, kind.widest_type().into()), text));
        Ok(())
    }

    fn protocol(&mut self, element: Element<'_>, class: &mut Class) -> Result<()> {
        let protocol = Protocol::named(element.require("ProtocolName")?)?;
        let mut sender = None;
        for field in element.all("Fields/Field") {
            let name = field.require("FieldName")?.text()?;
            let value = field.child("FieldReference").map_or_else(|| field.require("SqlExpression"), Ok)?;
            let constant = value.sql(|text| self.translator.formula(text, &[])).ok().and_then(|it| it.constant());
            match (name.to_lowercase().as_str(), constant) {
                _ if protocol == Protocol::File => field.remark(format_args!("the field {name} of the protocol File")),
                ("subject", Some(text)) => class.settings.push(("subject", verbatim(&text))),
                ("subject", None) => self.subject(value, class)?,
                ("from", Some(address)) => sender = Some(address),
                ("bodyformat", Some(format)) => class.is_html = same(&format, "html"),
                ("priority", Some(level)) => {
                    class.settings.push(("headers", verbatim(&format!("Importance: {level}"))))
                }
                ("from" | "bodyformat" | "priority", None) => {
                    return Err(value.error(format!("{name} must be a string")));
                }
                ("to", _) if same(&value.lenient(), "DeviceAddress") => {}
                ("to", _) => return Err(value.error("To must be DeviceAddress")),
                _ => return Err(field.error(format!("the field {name} cannot be translated"))),
            }
        }
        if protocol == Protocol::Smtp {
            let sender = sender.ok_or_else(|| element.error("it needs the field From"))?;
            self.channels.share(protocol, "sender", sender, element)?;
        }
        let delays = element.all("ProtocolExecutionSettings/RetrySchedule/RetryDelay");
        let delays = delays.into_iter().map(Element::duration).collect::<Result<Vec<_>>>()?;
        class.protocols.push(protocol);
        self.channels.share(protocol, "retry", delays.join(", "), element)
    }

    /// A subject that is no constant is a field: one that it names, or else one more.
    fn subject(&mut self, value: Element<'_>, class: &mut Class) -> Result<()> {
        let own = class.fields[ADDRESSING.len()..].iter().chain(class.computed.iter().map(|(field, _)| field));
        let named = own.map(|(column, _)| column.name.clone()).find(|name| same(name, &value.lenient()));
        if named.is_none() {
            self.compute(SUBJECT, value, class)?;
        }
        class
            .settings
            .push(("subject", format!("{{{{ notifications[0][{:?}] }}}}", named.as_deref().unwrap_or(SUBJECT))));
        Ok(())
    }

    /// The stylesheet in the formatter's folder, and those in its subfolders, which are named for locales.
    fn stylesheets(&self, formatter: Element<'_>) -> Result<Vec<(Option<String>, String)>> {
        let class = formatter.require("ClassName")?;
        if class.text()? != "XsltFormatter" {
            return Err(class.error(format!("the formatter {} cannot be translated. Use XsltFormatter", class.text()?)));
        }
        let [folder, file, raw] = formatter.arguments(["XsltBaseDirectoryPath", "XsltFileName", "DisableEscaping"])?;
        if let Some(raw) = raw.filter(|raw| same(&raw.lenient(), "true")) {
            return Err(
                raw.error("DisableEscaping cannot be translated. Use disable-output-escaping in the stylesheet")
            );
        }
        let file = file.ok_or_else(|| formatter.error("it needs the argument XsltFileName"))?;
        let folder =
            folder.map(|it| self.paths.resolve(it)).filter(|it| it.is_dir()).unwrap_or(self.paths.folder.clone());
        let file_name = parts(&file.text()?).pop().unwrap_or_default();
        let read = |path: &std::path::Path| {
            let text = Source::read(path).map_err(|cause| file.error(cause))?.text;
            (self.options.check_stylesheet)(&text)
                .map_err(|cause| file.error(format!("{}: {cause}", path.display())))?;
            Ok(text)
        };
        let mut found = Vec::new();
        for subfolder in entries(&folder) {
            let (locale, path) =
                (subfolder.file_name().unwrap_or_default().to_string_lossy(), within(&subfolder, &file_name));
            let is_locale =
                locale.split('-').next().is_some_and(|it| it.len() == 2 && it.bytes().all(|c| c.is_ascii_alphabetic()));
            if is_locale && entries(&subfolder).iter().any(|device| within(device, &file_name).is_file()) {
                return Err(file.error(format!("the stylesheets for types of device in {locale} cannot be translated")));
            } else if is_locale && path.is_file() {
                found.push((Some(locale.into()), read(&path)?));
            }
        }
        let general = within(&folder, &file_name);
        if general.exists() || found.is_empty() {
            found.insert(0, (None, read(&general)?));
        }
        Ok(found)
    }
}

fn digest(class: Element<'_>, fields: &[Element<'_>]) -> Result<Settings> {
    let mut keys = Vec::new();
    for field in fields {
        if field.flag("DigestGrouping")? {
            keys.push(field.require("FieldName")?.text()?);
        }
    }
    let settings = [("digest", "batch".into()), ("digest_by", keys.join(", "))];
    let is_digest = class.flag("DigestDelivery")?;
    Ok(settings.into_iter().filter(|(_, value)| is_digest && !value.is_empty()).collect())
}

/// A Jinja template that gives just this text.
fn verbatim(text: &str) -> String {
    text.replace('{', "{{ '{' }}")
}
