//! Objects' `WITH` clauses. Each option is picked by name, so that no secret can get into one.

use std::fmt;

use tidewatch_types::format::{quote_literal, to_text};
use tidewatch_types::time::{DAY, HOUR, MINUTE, SECOND};
use tidewatch_types::{Type, Value, Zone};

use crate::catalog::kafka::Topic;
use crate::catalog::sink::{Peer, Sink};
use crate::catalog::source::{Connector, Format, PostgresServer, Reading, Source, SslMode};
use crate::catalog::{
    Channel, Definition, Digest, Formatter, Notification, Smtp, Stream, Template, Tls, Transport, Variant, Watermark,
    Webhook,
};

#[derive(Default)]
pub(super) struct Options {
    given: Vec<String>,
    /// The names of those that have a secret value.
    withheld: Vec<&'static str>,
}

impl Options {
    fn text(self, name: &str, value: impl AsRef<str>) -> Self {
        self.optional(name, Some(value))
    }

    fn optional(mut self, name: &str, value: Option<impl AsRef<str>>) -> Self {
        self.given.extend(value.map(|value| format!("{name} = {}", quote_literal(value.as_ref()))));
        self
    }

    fn length(self, name: &str, micros: Option<i64>) -> Self {
        self.optional(name, micros.map(length))
    }

    fn secret(mut self, name: &'static str, is_set: bool) -> Self {
        self.withheld.extend(is_set.then_some(name));
        self
    }

    fn template(self, Template { subject, body, html, headers, formatter }: &Template) -> Self {
        self.optional("subject", subject.as_ref())
            .optional("body", body.as_ref())
            .optional("html", html.as_ref())
            .optional("headers", headers.as_ref())
            .optional("formatter", (*formatter == Formatter::Xslt).then_some("xslt"))
    }

    fn kafka(self, Topic { name, brokers, tls, login, timeout }: &Topic) -> Self {
        let brokers: Vec<_> = brokers.iter().map(|(host, port)| format!("{}:{port}", bracketed(host))).collect();
        let identity = tls.as_ref().and_then(|tls| tls.identity.as_ref());
        self.text("brokers", brokers.join(","))
            .text("topic", name)
            .optional("tls", (tls.is_some() || login.is_some()).then(|| tls.is_some().to_string()))
            .optional("ca_file", tls.as_ref().and_then(|tls| tls.ca_file.as_ref()))
            .optional("cert_file", identity.map(|(certificate, _)| certificate))
            .optional("key_file", identity.map(|(_, key)| key))
            .optional("sasl", login.as_ref().map(|login| login.mechanism.name()))
            .optional("username", login.as_ref().map(|login| &login.username))
            .secret("password", login.is_some())
            .length("timeout", Some(*timeout))
    }

    fn postgres(self, server: &PostgresServer) -> Self {
        let PostgresServer { host, port, database, user, password, ssl_mode, root_certificates, identity } = server;
        let mode = match ssl_mode {
            SslMode::Disable => "disable",
            SslMode::Prefer => "prefer",
            SslMode::Require => "require",
            SslMode::VerifyCa => "verify-ca",
            SslMode::VerifyFull => "verify-full",
        };
        let host = if host.starts_with('/') { escaped(host, "") } else { bracketed(host) };
        let mut url =
            format!("postgresql://{}@{host}:{port}/{}?sslmode={mode}", escaped(user, ""), escaped(database, ""));
        let roots = root_certificates.iter().map(|file| ("sslrootcert", file));
        let identity = identity.iter().flat_map(|(certificate, key)| [("sslcert", certificate), ("sslkey", key)]);
        url.extend(roots.chain(identity).map(|(keyword, file)| format!("&{keyword}={}", escaped(file, "/"))));
        self.text("url", url).secret("password", password.is_some())
    }

    fn reading(self, Reading { format, encoding, time_format, records, .. }: &Reading) -> Self {
        let mark = |byte: Option<u8>| byte.map(|byte| char::from(byte).to_string());
        let options = match format {
            Format::Csv(csv) => self
                .text("format", "csv")
                .optional("delimiter", mark(csv.delimiter))
                .optional("skip", (csv.skip > 0).then(|| csv.skip.to_string()))
                .optional("columns", csv.columns.as_ref().map(|names| names.join(", ")))
                .optional("null", csv.null.as_ref())
                .optional("decimal", mark(csv.decimal)),
            Format::Regex(pattern) => self.text("format", "regex").text("pattern", pattern),
            Format::Json => self.text("format", "json"),
            Format::Combined => self.text("format", "combined"),
            Format::Common => self.text("format", "common"),
            Format::Xml => self.text("format", "xml"),
        };
        let options = options.optional("records", records.as_ref().map(|steps| format!("/{}", steps.join("/"))));
        options.optional("encoding", encoding.as_ref()).optional("time_format", time_format.as_ref())
    }
}

/// With a space before it, unless it is empty.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.given.is_empty() {
            return Ok(());
        }
        write!(f, " WITH (\n  {}\n", self.given.join(",\n  "))?;
        self.withheld.iter().try_for_each(|name| writeln!(f, "  -- its {name} is not shown"))?;
        f.write_str(")")
    }
}

fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.into() }
}

/// As a part of a URL, in which the marks in `kept` can stand for themselves.
fn escaped(text: &str, kept: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || !c.is_ascii() || "-._~".contains(c) || kept.contains(c);
    text.chars().map(|c| if is_plain(c) { c.into() } else { format!("%{:02X}", u32::from(c)) }).collect()
}

/// In the largest unit that it is a whole number of.
fn length(micros: i64) -> String {
    let units = [(DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second"), (1000, "millisecond")];
    let fits = |&(size, _): &(i64, &str)| micros % size == 0 && (micros != 0 || size == SECOND);
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1, "microsecond"));
    format!("{} {unit}{}", micros / size, if micros == size { "" } else { "s" })
}

pub(super) fn of_stream(object: &Definition, stream: &Stream) -> Options {
    let options = match (stream.watermark, &stream.notification) {
        (Watermark::Rows { lateness, idle }, _) => Options::default()
            .text("rowtime", &object.columns[stream.rowtime].field.name)
            .length("lateness", Some(lateness))
            .length("idle", idle),
        (_, Some(notification)) => of_notification(object, notification),
        (_, None) => Options::default(),
    };
    let since = stream.since.map(|since| to_text(Type::TimestampTz, &Value::Int(since), &Zone::utc()));
    options.length("retention", stream.retention).optional("since", since)
}

fn of_notification(object: &Definition, notification: &Notification) -> Options {
    let Notification { template, expires, digest, digest_by, throttle, .. } = notification;
    let names = |columns: &[usize]| {
        let names: Vec<_> = columns.iter().map(|&at| object.columns[at].field.name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let digest = digest.map(|digest| if let Digest::Period(period) = digest { length(period) } else { "batch".into() });
    Options::default()
        .template(template)
        .length("expires", *expires)
        .optional("digest", digest)
        .optional("digest_by", names(digest_by))
        .length("throttle", throttle.as_ref().map(|throttle| throttle.period))
        .optional("throttle_by", throttle.as_ref().and_then(|throttle| names(&throttle.by)))
}

pub(super) fn of_variant(Variant { locale, channel, template }: &Variant) -> Options {
    Options::default().optional("locale", locale.as_ref()).optional("channel", channel.as_ref()).template(template)
}

pub(super) fn of_channel(Channel { transport, retry, rate }: &Channel) -> Options {
    let options = Options::default().text("type", transport.name());
    let options = match transport {
        Transport::File { path } => options.text("path", path),
        Transport::Webhook(Webhook { secret, allow_private, ca_file, timeout }) => options
            .secret("secret", secret.is_some())
            .optional("allow_private", allow_private.then_some("true"))
            .optional("ca_file", ca_file.as_ref())
            .length("timeout", Some(*timeout)),
        Transport::Smtp(Smtp { host, port, tls, ca_file, login, sender, timeout }) => {
            let (scheme, tls) = match tls {
                Tls::None => ("smtp", Some("none")),
                Tls::Opportunistic => ("smtp", Some("opportunistic")),
                Tls::Required => ("smtp", Some("required")),
                Tls::Implicit => ("smtps", None),
            };
            options
                .text("url", format!("{scheme}://{}:{port}", bracketed(host)))
                .text("sender", sender)
                .secret("login", login.is_some())
                .optional("tls", tls)
                .optional("ca_file", ca_file.as_ref())
                .length("timeout", Some(*timeout))
        }
    };
    options
        .text("retry", retry.iter().copied().map(length).collect::<Vec<_>>().join(", "))
        .optional("rate", rate.map(|rate| format!("{}/{}", rate.messages, length(rate.period))))
}

pub(super) fn of_source(source: &Source) -> Options {
    let options = Options::default().text("type", source.connector.name());
    let options = match &source.connector {
        Connector::File { path, from_end } => options.text("path", path).optional("start", from_end.then_some("end")),
        Connector::Kafka(source) => options
            .kafka(&source.topic)
            .optional("start", source.from_end.then_some("end"))
            .optional("skip_lost", source.skip_lost.then_some("true"))
            .length("partition_idle", Some(source.partition_idle)),
        Connector::Folder(folder) => options
            .text("path", &folder.path)
            .optional("files", folder.files.as_ref())
            .length("settle", Some(folder.settle))
            .text("max_size", folder.max_size.to_string()),
        Connector::Http(poll) => options
            .secret("url", true)
            .secret("headers", !poll.headers.is_empty())
            .secret("body", poll.body.is_some())
            .length("every", Some(poll.every))
            .length("timeout", Some(poll.timeout))
            .text("max_size", poll.max_size.to_string())
            .optional("ca_file", poll.ca_file.as_ref()),
        Connector::Postgres(publication) => {
            options.postgres(&publication.server).text("publication", &publication.name)
        }
    };
    source.reading.iter().fold(options, Options::reading)
}

pub(super) fn of_sink(sink: &Sink) -> Options {
    let options = Options::default().text("type", sink.peer.name());
    let options = match &sink.peer {
        Peer::Kafka(sink) => options.kafka(&sink.topic).optional("compression", sink.compression.map(|it| it.name())),
        Peer::Postgres(sink) => options.postgres(&sink.server).text("table", sink.table_name()),
    };
    options.optional("key", sink.key.as_ref().map(|key| key.join(", ")))
}
