//! A message as a mail.

use base64::prelude::{BASE64_STANDARD, Engine};
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart, SinglePart};
use tidewatch_engine::outbox::{Message, Outcome};

use super::{Attempt, check_header};
use crate::format::Content;

const RESERVED: &[&str] = &[
    "bcc",
    "cc",
    "content-transfer-encoding",
    "content-type",
    "date",
    "from",
    "message-id",
    "mime-version",
    "subject",
    "to",
];
/// A line holds 998 bytes, and can be folded only at a space.
const LONGEST_WORD: usize = 900;
/// In base64 and with a short name before them, they fit a line of 76.
const ENCODED_WORD_BYTES: usize = 39;

pub fn compose(sender: Mailbox, message: &Message, content: Content) -> Attempt<lettre::Message> {
    let recipient =
        message.address.parse().map_err(|_| Outcome::Refused("the address is not a mail address".into()))?;
    let mut mail = lettre::Message::builder()
        .message_id(Some(format!("<{}@{}>", message.id, sender.email.domain())))
        .from(sender)
        .to(recipient)
        .raw_header(header("Subject".into(), content.subject)?)
        .raw_header(header("Auto-Submitted".into(), "auto-generated".into())?);
    for (name, value) in content.headers {
        check_header(&name, RESERVED)?;
        mail = mail.raw_header(header(name, value)?);
    }
    let mail = match content.html {
        Some(html) => mail.multipart(MultiPart::alternative_plain_html(content.body, html)),
        None => mail.singlepart(SinglePart::plain(content.body)),
    };
    mail.map_err(unfit)
}

fn header(name: String, value: String) -> Attempt<HeaderValue> {
    let name = HeaderName::new_from_ascii(name).map_err(unfit)?;
    // lettre encodes only what is not ASCII, but a reader would decode text that looks encoded already.
    if !value.contains("=?") && value.split(' ').all(|word| word.len() <= LONGEST_WORD) {
        return Ok(HeaderValue::new(name, value));
    }
    let (mut words, mut rest) = (Vec::new(), value.as_str());
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.floor_char_boundary(ENCODED_WORD_BYTES));
        words.push(format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(word)));
        rest = after;
    }
    Ok(HeaderValue::dangerous_new_pre_encoded(name, value, words.join("\r\n ")))
}

fn unfit(cause: impl std::fmt::Display) -> Outcome {
    Outcome::Refused(format!("could not make the mail: {cause}"))
}
