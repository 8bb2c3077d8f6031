//! The ways in which a plain query's rows come out.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_postgres::SimpleQueryMessage;

use super::{ALL, Side};
use crate::digest::Digest;
use crate::http::{Http, JSON};
use crate::sql;
use crate::timing::timed;

#[derive(Clone, Copy, PartialEq)]
pub enum WayOut {
    Select,
    Copy,
    Http,
}

#[derive(Deserialize)]
struct Answer {
    rows: Vec<Vec<Value>>,
}

impl WayOut {
    pub fn name(self) -> &'static str {
        match self {
            Self::Select => "SELECT",
            Self::Copy => "COPY out",
            Self::Http => "SELECT over HTTP",
        }
    }

    /// Reads the whole table. The time ends with its last byte.
    pub async fn read(self, side: Side<'_>) -> Result<(Digest, Duration)> {
        let mut digest = Digest::default();
        match self {
            Self::Select => {
                let (messages, time) = timed(async { Ok(side.client().simple_query(ALL).await?) }).await?;
                for message in &messages {
                    if let SimpleQueryMessage::Row(row) = message {
                        digest.add((0..row.len()).map(|at| row.get(at)));
                    }
                }
                Ok((digest, time))
            }
            Self::Copy => {
                let (text, time) = timed(sql::copy_out(side.client(), ALL)).await?;
                Ok((Digest::of_copy(&text)?, time))
            }
            Self::Http => {
                let (mut http, request) = (Http::connect(side.ours()?).await?, json!({"sql": ALL}).to_string());
                let (body, time) = timed(http.post("/v1/sql", JSON, None, request.into())).await?;
                serde_json::from_slice::<Answer>(&body)?.rows.into_iter().for_each(|row| digest.add_json(row));
                Ok((digest, time))
            }
        }
    }
}
