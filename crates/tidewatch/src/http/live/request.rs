//! What a client may say on the WebSocket. A field that would not be obeyed is refused.

use std::borrow::Cow;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tidewatch_engine::SubscribeOptions;
use tidewatch_types::{Result, format};

use crate::http::options::{self, Text, object, parameter};
use crate::http::problem::malformed;
use crate::sign_in::{Gate, Pass, refusal};

const MAX_ID: usize = 256;
const HOW_TO_SIGN_IN: &str = r#"Send {"type":"auth","user":"admin","password":"…"}, or {"type":"auth","token":"…"}."#;

pub enum Request<'a> {
    Subscribe(Query<'a>),
    Unsubscribe,
    Auth(Box<Auth>),
}

pub struct Query<'a> {
    pub sql: Cow<'a, str>,
    pub parameters: Vec<Option<Cow<'a, str>>>,
    pub options: SubscribeOptions,
}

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
    let fields = match object::<Fields>(message) {
        Ok(fields) if fields.r#type.0 != "auth" => fields,
        Ok(_) => return object(message).map(Request::Auth),
        Err(error) => {
            let envelope = Envelope::of(message);
            if envelope.is_auth() {
                return object(message).map(Request::Auth);
            }
            let _ = write_id(envelope.id, id);
            return Err(match envelope.conflate {
                Some(_) => error.with_hint("Set conflate for the whole socket, in the auth message."),
                None => error,
            });
        }
    };
    let has_id = write_id(fields.id, id);
    match fields.r#type.0.as_ref() {
        "subscribe" => has_id.and_then(|()| {
            let sql = fields.sql.ok_or_else(|| malformed("missing field `sql`"))?.0;
            format::utf8(sql.as_bytes())?;
            let parameters = fields.params.into_iter().flatten().map(parameter).collect::<Result<_>>()?;
            let snapshot = fields.snapshot.unwrap_or(true);
            let since = options::since(fields.since.as_ref().map(|since| since.0.as_ref()))?;
            let options = SubscribeOptions { snapshot, after: fields.after, since, ..Default::default() };
            Ok(Request::Subscribe(Query { sql, parameters, options }))
        }),
        "unsubscribe" => has_id.map(|()| Request::Unsubscribe),
        other => Err(malformed(format_args!("unknown type \"{other}\"")).with_hint("Send subscribe or unsubscribe.")),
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    #[serde(rename = "type")]
    _type: String,
    user: Option<String>,
    password: Option<String>,
    token: Option<String>,
    conflate: Option<serde_json::Value>,
}

impl Auth {
    pub fn first(message: &[u8]) -> Result<Self> {
        if !Envelope::of(message).is_auth() {
            return Err(refusal("the first message must be auth").with_hint(HOW_TO_SIGN_IN));
        }
        object(message)
    }

    pub async fn prove(&self, gate: &Gate) -> Result<Pass> {
        match (&self.user, &self.password, &self.token) {
            (Some(user), Some(password), None) => gate.by_password(user, password).await,
            (None, None, Some(token)) => gate.by_token(token),
            _ => Err(refusal("auth takes either a user and a password, or a token").with_hint(HOW_TO_SIGN_IN)),
        }
    }

    /// The outer `None` is for a message that does not mention it.
    pub fn conflate(&self) -> Result<Option<Option<Duration>>> {
        let text = |given: &serde_json::Value| given.as_str().map_or_else(|| given.to_string(), String::from);
        self.conflate.as_ref().map(|given| options::conflate(&text(given))).transpose()
    }
}
