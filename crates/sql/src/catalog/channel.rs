//! Channels: the ways by which messages leave. Lengths of time are in microseconds.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Definition, Kind, PUBLIC};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channel {
    pub transport: Transport,
    /// The wait after each failed attempt. A message that fails once more than this has failed for good.
    pub retry: Vec<i64>,
    pub rate: Option<Rate>,
}

/// At most `messages` attempts in each `period`. Neither is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub messages: u32,
    pub period: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transport {
    Smtp(Smtp),
    Webhook(Webhook),
    File { path: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Smtp {
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub tls: Tls,
    /// A file of PEM certificates to trust besides the usual ones.
    pub ca_file: Option<String>,
    /// A user's name and password.
    pub login: Option<(String, Secret)>,
    /// An address, or `Name <address>`.
    pub sender: String,
    pub timeout: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tls {
    None,
    /// STARTTLS if the server offers it.
    Opportunistic,
    /// STARTTLS, or no message.
    Required,
    /// TLS from the first byte.
    Implicit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    /// As it was written. One that starts with `whsec_` goes on in base64.
    pub secret: Option<Secret>,
    pub allow_private: bool,
    /// A file of PEM certificates to trust besides the usual ones.
    pub ca_file: Option<String>,
    pub timeout: i64,
}

/// Text that is stored, and never shown.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl Transport {
    /// The value of the option `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Smtp(_) => "smtp",
            Self::Webhook(_) => "webhook",
            Self::File { .. } => "file",
        }
    }
}

impl Definition {
    pub fn as_channel(&self) -> Option<&Channel> {
        if let Kind::Channel(channel) = &self.kind { Some(channel) } else { None }
    }
}

impl Catalog {
    /// The channel that a device or a template means by `name`, for a notification in `schema`.
    pub fn channel(&self, schema: &str, name: &str) -> Option<&Arc<Definition>> {
        let mut places = [(schema, name), (PUBLIC, name)].into_iter().chain(name.split_once('.'));
        places.find_map(|(schema, name)| self.named(schema, name).find(|found| found.as_channel().is_some()))
    }
}
