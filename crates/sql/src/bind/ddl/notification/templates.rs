//! The parts of a message, and `CREATE TEMPLATE` and `DROP TEMPLATE` for their variants.

use std::sync::Arc;

use tidewatch_types::{Error, Result, SqlState, TableId};

use crate::bind::ddl::Editor;
use crate::bind::ddl::dependencies::{Item, Part};
use crate::bind::ddl::names::check_kind;
use crate::bind::ddl::parameters::{Parameters, invalid, not_among};
use crate::catalog::{Definition, Formatter, Template, Variant};
use crate::parse::ddl::notification as syntax;
use crate::parse::ddl::syntax::Object;

const MAX_TEMPLATE_BYTES: usize = 1 << 20;
/// The library parses a chain of operators into a tree as deep as the chain is long, and compiles that by recursion.
const MAX_TEMPLATE_TOKENS: usize = 10_000;
const STACK_BYTES: usize = 128 << 20;

impl Editor<'_> {
    pub(in crate::bind::ddl) fn create_template(&mut self, written: &syntax::Template, or_replace: bool) -> Result<()> {
        let notification = self.find(&object(written), "notification")?;
        let mut parameters = Parameters::new(self.source, "template", &written.parameters)?;
        let variant = Variant { template: template(&mut parameters)?, ..self.variant(&notification, &mut parameters)? };
        parameters.finish()?;
        let Template { subject, body, html, headers, .. } = &variant.template;
        if [subject, body, html, headers].iter().all(|part| part.is_none()) {
            return Err(invalid("the template needs a subject, a body, html or headers"));
        }
        let place = place(&notification, &variant);
        if place.is_ok() && !or_replace {
            let message = format!("{} already exists", describe(&notification, &variant));
            return Err(Error::new(SqlState::DUPLICATE_OBJECT, message));
        }
        self.edit_notification(notification.id, |it| match place {
            Ok(at) => it.variants[at] = variant,
            Err(at) => it.variants.insert(at, variant),
        });
        Ok(())
    }

    pub(in crate::bind::ddl) fn drop_template(&mut self, written: &syntax::Template, if_exists: bool) -> Result<()> {
        let Some(notification) = self.find_unless_skipped(&object(written), "notification", if_exists)? else {
            return Ok(());
        };
        let mut parameters = Parameters::new(self.source, "template", &written.parameters)?;
        let variant = self.variant(&notification, &mut parameters)?;
        parameters.finish()?;
        let Ok(at) = place(&notification, &variant) else {
            let message = format!("{} does not exist", describe(&notification, &variant));
            return self.fail_unless(if_exists, Error::new(SqlState::UNDEFINED_OBJECT, message));
        };
        self.edit_notification(notification.id, |it| drop(it.variants.remove(at)));
        Ok(())
    }

    /// The variants that are for a channel.
    pub(in crate::bind::ddl) fn templates_on(&self, channel: &Definition) -> Vec<Item> {
        let name = channel.full_name();
        let has_any =
            |it: &&Arc<Definition>| variants(it).iter().any(|variant| variant.channel.as_ref() == Some(&name));
        self.catalog
            .definitions()
            .filter(has_any)
            .map(|it| Item { id: it.id, part: Part::Templates(name.clone()) })
            .collect()
    }

    pub(in crate::bind::ddl) fn remove_templates(&mut self, notification: TableId, channel: &str) {
        self.edit_notification(notification, |it| it.variants.retain(|it| it.channel.as_deref() != Some(channel)));
    }

    /// A variant's locale and channel, with no parts yet.
    fn variant(&self, notification: &Definition, parameters: &mut Parameters<'_>) -> Result<Variant> {
        check_kind(notification, "notification")?;
        let locale = parameters.take("locale", locale)?;
        let channel = parameters.take("channel", |name| {
            let missing = || Error::new(SqlState::UNDEFINED_OBJECT, format!("channel \"{name}\" does not exist"));
            self.catalog.channel(&notification.schema, name).map(|channel| channel.full_name()).ok_or_else(missing)
        })?;
        if locale.is_none() && channel.is_none() {
            return Err(invalid("the template needs a locale or a channel")
                .with_hint("What serves all others is given in CREATE NOTIFICATION."));
        }
        Ok(Variant { locale, channel, template: Template::default() })
    }
}

fn object(written: &syntax::Template) -> Object {
    Object::named("notification", written.notification.clone())
}

fn variants(definition: &Definition) -> &[Variant] {
    definition.as_notification().map_or(&[], |it| &it.variants)
}

/// Where a variant for the same locale and channel is, or else where it belongs.
fn place(notification: &Definition, variant: &Variant) -> Result<usize, usize> {
    variants(notification).binary_search_by_key(&(&variant.locale, &variant.channel), |it| (&it.locale, &it.channel))
}

fn describe(notification: &Definition, variant: &Variant) -> String {
    format!("template for \"{}\" with {variant}", notification.name)
}

fn locale(tag: &str) -> Result<String> {
    let is_subtag = |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|it| it.is_ascii_alphanumeric());
    if !tag.split(['-', '_']).all(is_subtag) {
        return Err(not_among("locale", tag, "a language tag such as 'fr' or 'fr-CA'"));
    }
    Ok(tag.to_ascii_lowercase().replace('_', "-"))
}

pub fn template(parameters: &mut Parameters<'_>) -> Result<Template> {
    let formatter = parameters.take("formatter", |name| match name {
        "jinja" => Ok(Formatter::Jinja),
        "xslt" => Ok(Formatter::Xslt),
        _ => Err(not_among("formatter", name, "'jinja' or 'xslt'")),
    })?;
    let formatter = formatter.unwrap_or_default();
    let mut part =
        |name, formatter| parameters.take(name, |text| check(name, text, formatter).map(|()| text.to_owned()));
    let (subject, headers) = (part("subject", Formatter::Jinja)?, part("headers", Formatter::Jinja)?);
    let (body, html) = (part("body", formatter)?, part("html", formatter)?);
    if formatter == Formatter::Xslt && body.is_none() && html.is_none() {
        return Err(invalid("the formatter \"xslt\" needs a stylesheet as the body or the html"));
    }
    Ok(Template { subject, body, html, headers, formatter })
}

fn check(name: &str, text: &str, formatter: Formatter) -> Result<()> {
    if text.len() > MAX_TEMPLATE_BYTES {
        let message = format!("the template \"{name}\" is longer than {MAX_TEMPLATE_BYTES} bytes");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    if formatter == Formatter::Xslt {
        return Ok(());
    }
    let mut tokens = minijinja::machinery::tokenize(text, false, Default::default()).map_while(Result::ok);
    if tokens.nth(MAX_TEMPLATE_TOKENS).is_some() {
        let message =
            format!("the template \"{name}\" has more than {MAX_TEMPLATE_TOKENS} names, values and operators");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    let parse = || minijinja::Environment::empty().template_from_named_str(name, text).map(drop);
    stacker::grow(STACK_BYTES, parse).map_err(|cause| {
        let (line, detail) = (cause.line().unwrap_or(1), cause.detail().unwrap_or("it cannot be read"));
        Error::new(SqlState::SYNTAX_ERROR, format!("syntax error in template \"{name}\", line {line}: {detail}"))
    })
}
