//! A client's message on the WebSocket.
//!
//! The program has no library, so the two files that read messages are compiled here, with stand-ins for what they name.

#![cfg_attr(fuzzing, no_main)]

use tidewatch_fuzz::{ZONE, is_json, text};
use tidewatch_types::Type;
use tidewatch_types::format::{parse_text, utf8};

use self::request::{Auth, Request, parse};

#[path = "../../crates/tidewatch/src/http/options.rs"]
pub mod options;
#[path = "../../crates/tidewatch/src/http/live/request.rs"]
#[allow(dead_code, reason = "nobody is signed in")]
mod request;

mod http {
    pub use crate::{options, problem};
}

pub mod problem {
    pub use crate::sign_in::refusal as malformed;
}

mod sign_in {
    use tidewatch_types::{Error, Result, SqlState};

    pub enum Gate {}
    pub enum Pass {}

    impl Gate {
        pub async fn by_password(&self, _: &str, _: &str) -> Result<Pass> {
            match *self {}
        }

        pub fn by_token(&self, _: &str) -> Result<Pass> {
            match *self {}
        }
    }

    pub fn refusal(cause: impl std::fmt::Display) -> Error {
        Error::new(SqlState::PROTOCOL_VIOLATION, cause.to_string())
    }
}

tidewatch_fuzz::target!(check);

fn check(input: &[u8]) {
    let repeated = text(input);
    let (message, mut id) = (repeated.as_ref().map_or(input, String::as_bytes), Vec::new());
    let request = parse(message, &mut id);
    assert!(id.is_empty() || is_json(&id), "the id is sent back as {}", id.escape_ascii());
    assert!(request.is_err() || is_json(message));
    assert_eq!(Auth::first(message).is_ok(), matches!(request, Ok(Request::Auth(_))));
    match request {
        Ok(Request::Auth(auth)) => _ = auth.conflate(),
        Ok(Request::Subscribe(query)) => {
            assert!(!id.is_empty() && utf8(query.sql.as_bytes()).is_ok());
            let whole: serde_json::Value = serde_json::from_slice(message).unwrap_or_default();
            for (at, parameter) in query.parameters.iter().enumerate() {
                let Some((given, text)) = whole["params"][at].as_array().zip(parameter.as_ref()) else { continue };
                let read = parse_text(Type::Text.array(), text, &ZONE).unwrap();
                let mut json = Vec::new();
                tidewatch_types::format::write_json(Type::Text.array(), &read, &mut json);
                let read: Vec<serde_json::Value> = serde_json::from_slice(&json).unwrap();
                assert_eq!(read.len(), given.len());
                assert!(given.iter().zip(&read).all(|(given, read)| given == read || !given.is_string()), "{text}");
            }
        }
        Ok(Request::Unsubscribe) => assert!(!id.is_empty()),
        Err(_) => {}
    }
}
