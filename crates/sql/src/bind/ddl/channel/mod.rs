//! `CREATE [OR REPLACE] CHANNEL`. No message here repeats a value that may hold a secret.

mod smtp;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tidewatch_types::Result;
use tidewatch_types::time::SECOND;

use super::Editor;
use super::names::exists;
use super::parameters::{Parameters, invalid, length, not_among, period};
use crate::catalog::{Channel, Kind, Rate, Secret, Transport, Webhook};
use crate::parse::ddl::notification as syntax;

const RETRY: [i64; 3] = [60 * SECOND, 600 * SECOND, 3600 * SECOND];
const TIMEOUT: i64 = 30 * SECOND;

impl Editor<'_> {
    pub(super) fn create_channel(&mut self, written: &syntax::Channel) -> Result<()> {
        let (schema, name) = self.new_name(&written.name)?;
        let old = self.catalog.named(&schema, &name).find(|it| it.as_channel().is_some()).cloned();
        if let Some(old) = old.as_ref().filter(|_| !written.or_replace) {
            return self.fail_unless(written.if_not_exists, exists(old));
        }
        let mut parameters = Parameters::new(self.source, "channel", &written.parameters)?;
        let transport = transport(&mut parameters)?;
        let retry = parameters.take("retry", retry)?.unwrap_or(RETRY.into());
        let kind = Kind::Channel(Box::new(Channel { transport, retry, rate: parameters.take("rate", rate)? }));
        parameters.finish()?;
        let Some(old) = old else { return self.create(&schema, &name, Vec::new(), kind).map(drop) };
        self.edit(old.id, |channel| channel.kind = kind);
        Ok(())
    }
}

fn transport(parameters: &mut Parameters<'_>) -> Result<Transport> {
    type Reader = fn(&mut Parameters<'_>) -> Result<Transport>;
    let types: [(_, Reader); 3] = [
        ("smtp", |it| smtp::smtp(it).map(Transport::Smtp)),
        ("webhook", |it| webhook(it).map(Transport::Webhook)),
        ("file", |it| Ok(Transport::File { path: it.require("path", |text| path("path", text))? })),
    ];
    parameters.require_type(&types)?(parameters)
}

fn webhook(parameters: &mut Parameters<'_>) -> Result<Webhook> {
    Ok(Webhook {
        secret: parameters.take("secret", secret)?,
        allow_private: parameters.flag("allow_private")?.unwrap_or(false),
        ca_file: parameters.take("ca_file", |text| path("ca_file", text))?,
        timeout: parameters.period("timeout")?.unwrap_or(TIMEOUT),
    })
}

fn secret(text: &str) -> Result<Secret> {
    match text.strip_prefix("whsec_") {
        None if text.is_empty() => Err(invalid("the secret is empty")),
        Some(key) if key.is_empty() || BASE64_STANDARD.decode(key).is_err() => {
            Err(invalid("a secret that starts with whsec_ must go on in base64"))
        }
        _ => Ok(Secret::new(text)),
    }
}

pub(super) fn path(name: &str, text: &str) -> Result<String> {
    if text.is_empty() || text.ends_with('/') { Err(not_among(name, text, "a file's path")) } else { Ok(text.into()) }
}

fn retry(list: &str) -> Result<Vec<i64>> {
    if list.trim().is_empty() { Ok(Vec::new()) } else { list.split(',').map(|it| length("retry", it.trim())).collect() }
}

/// `100`, which is a second's, `100/minute`, `100 per minute` or `5/10 seconds`.
fn rate(text: &str) -> Result<Rate> {
    let (messages, time) = text.split_once('/').or(text.split_once(" per ")).unwrap_or((text, "second"));
    let period = period("rate", time).or_else(|_| period("rate", &format!("1 {time}"))).ok();
    match (messages.trim().parse(), period) {
        (Ok(messages @ 1..), Some(period)) => Ok(Rate { messages, period }),
        _ => Err(not_among("rate", text, "a number of messages and a time, such as '100/minute'")),
    }
}
