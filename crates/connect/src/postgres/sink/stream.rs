//! Appends a stream to a table. The number of the next row is kept there, and moves in the transaction that adds the rows.

use tidewatch_engine::sinks::{Export, Parcel};
use tidewatch_types::format::quote_literal;
use tidewatch_types::{Error, Result, SqlState};

use super::next;
use super::target::Target;
use crate::postgres::wire::malformed;

/// In the schema of the sink's table.
const POSITIONS: &str = "tidewatch_positions";

pub async fn append(mut target: Target, export: &mut Export, name: &str) -> Result<()> {
    let positions = format!("{}.{POSITIONS}", target.schema);
    if let Some((token, rows)) = export.state().map(quote_literal).zip(export.restored_rows()) {
        // The original keeps its row there. This copy goes on from the last of the stream's rows that the two share.
        let position = claim(&mut target, &positions, &token, name, export.position().unwrap_or(0)).await?;
        export.resume_at(position.min(rows))?;
    }
    // A name would not do: another server, or a later sink, may have the same and count other rows.
    if export.state().is_none() || export.restored_rows().is_some() {
        export.set_state(format!("{:016x}", fastrand::u64(..)));
        export.save().await?;
    }
    let token = quote_literal(export.state().expect("it was just set"));
    let mut position = claim(&mut target, &positions, &token, name, export.position().unwrap_or(0)).await?;
    export.resume_at(position)?;
    loop {
        let Parcel::Rows(parts) = next(export, &mut target).await? else { unreachable!("a stream gives rows") };
        let end = export.position().expect("a stream has a position");
        target.begin().await?;
        let advance =
            format!("UPDATE {positions} SET position = {end} WHERE id = {token} AND position = {position} RETURNING 1");
        if target.connection.value(&advance).await?.is_none() {
            let message = format!("something else has changed the sink's row of {positions}");
            return Err(Error::new(SqlState::SERIALIZATION_FAILURE, message));
        }
        target.copy(None, parts.iter().flat_map(|part| (0..part.rows.rows).map(|row| part.rows.values(row)))).await?;
        target.commit().await?;
        position = end;
        export.acknowledge();
    }
}

/// The position that is stored there, which is `first` if there was none.
async fn claim(target: &mut Target, positions: &str, token: &str, name: &str, first: i64) -> Result<i64> {
    target.begin().await?;
    let connection = &mut target.connection;
    // Even with IF NOT EXISTS, it would take the right to create tables.
    if connection.value(&format!("SELECT to_regclass({})", quote_literal(positions))).await?.is_none() {
        let create =
            format!("CREATE TABLE {positions} (id text PRIMARY KEY, sink text NOT NULL, position bigint NOT NULL)");
        connection.execute(&create).await.map_err(|error| error.with_context(format!("creating table {positions}")))?;
    }
    let claim = format!(
        "INSERT INTO {positions} VALUES ({token}, {}, {first}) ON CONFLICT (id) DO UPDATE SET sink = excluded.sink RETURNING position",
        quote_literal(name)
    );
    let position = connection.value(&claim).await?.and_then(|text| text.parse().ok()).ok_or_else(malformed)?;
    target.commit().await.map(|()| position)
}
