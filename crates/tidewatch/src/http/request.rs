//! What a client may say on the WebSocket. A field that would not be obeyed is refused.

use std::borrow::Cow;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tidewatch_engine::SubscribeOptions;
use tidewatch_types::{Error, Interval, Result, SqlState, Type, Value, Zone, format};

const MAX_ID: usize = 256;
const MAX_CONFLATE: Duration = Duration::from_secs(24 * 60 * 60);

pub enum Request<'a> {
    Subscribe { sql: Cow<'a, str>, parameters: Vec<Option<Cow<'a, str>>>, options: SubscribeOptions },
    Unsubscribe,
}

/// A string that is borrowed from the message unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A flat struct is read in one pass, where an enum tagged by `type` would be buffered first.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    id: Option<&'a RawValue>,
    sql: Option<Text<'a>>,
    params: Option<Vec<&'a RawValue>>,
    snapshot: Option<bool>,
    after: Option<u64>,
    #[serde(borrow)]
    since: Option<Text<'a>>,
}

/// Just enough of a message to say what is wrong with it, and to whom.
#[derive(Default, Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    r#type: Option<Text<'a>>,
    id: Option<&'a RawValue>,
    conflate: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    fn of(message: &'a [u8]) -> Self {
        serde_json::from_slice(message).unwrap_or_default()
    }

    fn is_auth(&self) -> bool {
        self.r#type.as_ref().is_some_and(|kind| kind.0 == "auth")
    }
}

/// Reads a signed-in client's message. Its id goes to `id` as JSON, even if the rest is wrong.
pub fn parse<'a>(message: &'a [u8], id: &mut Vec<u8>) -> Result<Request<'a>> {
    id.clear();
    // The parser would also take an array, as the fields in order.
    if !message.trim_ascii_start().starts_with(b"{") {
        return Err(malformed("expected a JSON object"));
    }
    let fields: Fields = serde_json::from_slice(message).map_err(|cause| diagnose(message, cause, id))?;
    let has_id = write_id(fields.id, id);
    match fields.r#type.0.as_ref() {
        "subscribe" => has_id.and_then(|()| {
            let sql = fields.sql.ok_or_else(|| malformed("missing field `sql`"))?.0;
            format::utf8(sql.as_bytes())?;
            let parameters = fields.params.into_iter().flatten().map(parameter).collect::<Result<_>>()?;
            let snapshot = fields.snapshot.unwrap_or(true);
            let since = fields
                .since
                .map(|since| format::parse_text(Type::TimestampTz, &since.0, &Zone::utc()).map(|at| at.as_int()));
            let options = SubscribeOptions {
                snapshot,
                after: fields.after,
                since: since.transpose()?.flatten(),
                ..Default::default()
            };
            Ok(Request::Subscribe { sql, parameters, options })
        }),
        "unsubscribe" => has_id.map(|()| Request::Unsubscribe),
        other => Err(malformed(format_args!("unknown type \"{other}\"")).with_hint("Send subscribe or unsubscribe.")),
    }
}

fn diagnose(message: &[u8], cause: serde_json::Error, id: &mut Vec<u8>) -> Error {
    let envelope = Envelope::of(message);
    let _ = write_id(envelope.id, id);
    if envelope.is_auth() {
        malformed("the socket has already signed in")
    } else if envelope.conflate.is_some() {
        malformed(cause).with_hint("Set conflate for the whole socket, in the auth message.")
    } else {
        malformed(cause)
    }
}

/// Strings are written afresh, so that two spellings of one are the same id.
fn write_id(raw: Option<&RawValue>, out: &mut Vec<u8>) -> Result<()> {
    let json = raw.ok_or_else(|| malformed("missing field `id`"))?.get();
    let invalid = || malformed(format_args!("an id is an integer or a string, of at most {MAX_ID} bytes"));
    if json.parse::<i64>().is_ok() {
        out.extend_from_slice(json.as_bytes());
    } else {
        let text = serde_json::from_str::<Text>(json).ok().filter(|text| text.0.len() <= MAX_ID);
        format::write_json_string(&text.ok_or_else(invalid)?.0, out);
    }
    Ok(())
}

/// A parameter in PostgreSQL's text form. A number keeps the digits that it was written with, and an object is
/// its JSON.
fn parameter(raw: &RawValue) -> Result<Option<Cow<'_, str>>> {
    if !raw.get().starts_with('[') {
        return scalar(raw);
    }
    let element = |raw| {
        let quote = |text: Cow<str>| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        Ok(scalar(raw)?.map_or("NULL".into(), quote))
    };
    let elements: Vec<&RawValue> = serde_json::from_str(raw.get()).map_err(malformed)?;
    let elements: Vec<String> = elements.into_iter().map(element).collect::<Result<_>>()?;
    Ok(Some(format!("{{{}}}", elements.join(",")).into()))
}

fn scalar(raw: &RawValue) -> Result<Option<Cow<'_, str>>> {
    match raw.get().as_bytes() {
        b"null" => Ok(None),
        [b'[', ..] => Err(Error::unsupported("a parameter that is a nested array")),
        [b'"', ..] => {
            let Text(text) = serde_json::from_str(raw.get()).map_err(malformed)?;
            format::utf8(text.as_bytes())?;
            Ok(Some(text))
        }
        _ => Ok(Some(raw.get().into())),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    #[serde(rename = "type")]
    _type: String,
    #[serde(default)]
    pub user: String,
    #[serde(default)]
    pub password: String,
    token: Option<String>,
    conflate: Option<serde_json::Value>,
}

impl Auth {
    pub fn parse(message: &[u8]) -> Result<Self> {
        if !Envelope::of(message).is_auth() {
            return Err(Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, "the first message must be auth")
                .with_hint(r#"Send {"type":"auth","user":"admin","password":"…"}."#));
        }
        let auth: Self = serde_json::from_slice(message).map_err(malformed)?;
        if auth.token.is_some() { Err(Error::unsupported("signing in with a token")) } else { Ok(auth) }
    }

    /// An interval such as `"250 ms"`, or a number of milliseconds.
    pub fn conflate(&self) -> Result<Option<Duration>> {
        let Some(given) = &self.conflate else { return Ok(None) };
        let text = given.as_str().map_or_else(|| format!("{given} ms"), String::from);
        let duration = match format::parse_text(Type::Interval, &text, &Zone::utc())? {
            Value::Interval(Interval { months: 0, days: 0, micros }) => {
                micros.try_into().ok().map(Duration::from_micros)
            }
            _ => None,
        };
        let out_of_range = || Error::new(SqlState::INVALID_PARAMETER_VALUE, "conflate must be from 0 to 24 hours");
        let duration = duration.filter(|duration| *duration <= MAX_CONFLATE).ok_or_else(out_of_range)?;
        Ok((!duration.is_zero()).then_some(duration))
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, format!("invalid message: {cause}"))
}
