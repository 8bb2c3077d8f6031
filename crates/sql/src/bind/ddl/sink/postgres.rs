//! The parameters of a PostgreSQL sink.

use tidewatch_types::Result;

use crate::bind::ddl::parameters::{Parameters, not_among};
use crate::bind::ddl::postgres::server;
use crate::catalog::sink::{Peer, PostgresSink};
use crate::text::{Lexer, TokenKind, name_value};

pub fn peer(parameters: &mut Parameters<'_>) -> Result<Peer> {
    let server = server(parameters)?;
    let (schema, table) = parameters.require("table", |text| {
        table_name(text).ok_or_else(|| not_among("table", text, "a name as SQL writes it, such as 'public.orders'"))
    })?;
    Ok(Peer::Postgres(PostgresSink { server, schema, table }))
}

fn table_name(text: &str) -> Option<(Option<String>, String)> {
    let tokens: Vec<_> = Lexer::new(text).map(|token| (token.kind, &text[token.start..token.end])).collect();
    let name = |(kind, word): &(TokenKind, &str)| {
        matches!(kind, TokenKind::Word | TokenKind::QuotedName).then(|| name_value(word).into_owned())
    };
    match &tokens[..] {
        [table] => Some((None, name(table)?)),
        [schema, (_, "."), table] => Some((Some(name(schema)?), name(table)?)),
        _ => None,
    }
}
