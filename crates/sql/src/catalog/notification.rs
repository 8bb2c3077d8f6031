//! What a notification has besides being a stream. Lengths of time are in microseconds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Definition;

/// The columns that come before a notification's own.
pub const STANDARD_COLUMNS: [&str; 5] = ["id", "subscriber", "device", "locale", "not_before"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notification {
    pub template: Template,
    /// No two have the same locale and channel.
    pub variants: Vec<Variant>,
    pub expires: Option<i64>,
    pub digest: Option<Digest>,
    /// The positions of the columns in which the notifications of one digest all agree.
    pub digest_by: Vec<usize>,
    pub throttle: Option<Throttle>,
}

/// The parts of a message, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub subject: Option<String>,
    pub body: Option<String>,
    pub html: Option<String>,
    pub headers: Option<String>,
    pub formatter: Formatter,
}

/// The language of a template's `body` and `html`. Its other parts are always Jinja.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Formatter {
    #[default]
    Jinja,
    Xslt,
}

/// A template for some messages only. It has a locale, a channel or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// In lower case, with hyphens: `fr` or `fr-ca`.
    pub locale: Option<String>,
    /// With its schema, unless that is `public`.
    pub channel: Option<String>,
    pub template: Template,
}

/// Which of a device's notifications make one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Digest {
    /// Those of one commit.
    Batch,
    /// Those within this long of the first.
    Period(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Throttle {
    pub period: i64,
    /// The positions of the columns of its key.
    pub by: Vec<usize>,
}

/// What tells it from the others, as `CREATE TEMPLATE` has that.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = [("locale", &self.locale), ("channel", &self.channel)].into_iter();
        let given: Vec<_> = given.filter_map(|(name, value)| Some(format!("{name} = '{}'", value.as_ref()?))).collect();
        f.write_str(&given.join(", "))
    }
}

impl Definition {
    pub fn as_notification(&self) -> Option<&Notification> {
        self.as_stream()?.notification.as_deref()
    }
}
