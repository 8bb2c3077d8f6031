//! What goes to `tidewatch.late_rows` and `tidewatch.rejected_rows`, and the warnings that say so.

use tidewatch_dataflow::Rejected;
use tidewatch_sql::catalog::{Definition, LATE_ROWS, REJECTED_ROWS};
use tidewatch_types::format::{parse_text, to_text, write_json, write_json_string};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Column, Error, SqlState, TableId, Type, Value, Zone};

use super::round::Round;
use crate::sources::explain;

pub(super) fn times(batch: &Batch, rowtime: usize) -> &[i64] {
    if let Column::Int(times) = &batch.columns[rowtime] { times.values() } else { &[] }
}

/// Gives how many there are.
pub(super) fn list_late(
    round: &mut Round<'_>,
    stream: TableId,
    rows: &[Batch],
    rowtime: usize,
    watermark: i64,
) -> usize {
    let Some(definition) = round.root.catalog.get(stream).cloned() else { return 0 };
    let (name, commit) = (definition.full_name(), round.root.commit as i64);
    let rows = rows.iter().flat_map(|batch| (0..batch.rows).map(move |row| (batch, row, times(batch, rowtime)[row])));
    let late = rows.filter(|(.., time)| *time < watermark).map(|(batch, row, time)| {
        vec![name.as_str().into(), time.into(), watermark.into(), commit.into(), document(&definition, batch, row)]
    });
    let count = publish(round, LATE_ROWS, late);
    if definition.standing_query().is_none() {
        let watermark = to_text(Type::TimestampTz, &Value::Int(watermark), &Zone::utc());
        let message = format!(
            "{} late for stream \"{name}\"",
            if count == 1 { "1 row was".into() } else { format!("{count} rows were") }
        );
        let warning = Error::new(SqlState::WARNING, message)
            .with_detail(format!(
                "The watermark was {watermark}. Late rows are stored, but results that were final leave them out."
            ))
            .with_hint("See tidewatch.late_rows, and consider a longer lateness.");
        round.warnings.push(warning);
    }
    count
}

/// Lists the rows that a follower could not compute or keep.
pub(super) fn list_rejected(round: &mut Round<'_>, follower: &Definition, rejected: Vec<Rejected>) {
    let Some(first) = rejected.first().map(|first| first.error.message.clone()) else { return };
    let (name, place) = (follower.full_name(), format!("commit {}", round.root.commit));
    let rows = rejected.into_iter().map(|Rejected { error, row }| {
        let record = row.map(|(types, row)| {
            let values: Vec<_> = types
                .into_iter()
                .zip(row.values())
                .map(|(ty, value)| if value.is_null() { "null".into() } else { to_text(ty, &value, &Zone::utc()) })
                .collect();
            format!("({})", values.join(", "))
        });
        vec![
            name.as_str().into(),
            place.as_str().into(),
            record.into(),
            error.code.as_str().to_owned().into(),
            explain(&error).into(),
        ]
    });
    let count = publish(round, REJECTED_ROWS, rows);
    let message = format!(
        "{} \"{name}\" left out {count} row{}: {first}",
        follower.kind.noun(),
        if count == 1 { "" } else { "s" }
    );
    round.warnings.push(Error::new(SqlState::WARNING, message).with_hint("See tidewatch.rejected_rows."));
}

/// Leaves rows for one of the server's own streams pending, and counts them.
fn publish<'v>(round: &mut Round<'_>, stream: TableId, mut rows: impl Iterator<Item = Vec<Value<'v>>>) -> usize {
    let types: Vec<_> =
        round.root.catalog.get(stream).into_iter().flat_map(|it| &it.columns).map(|it| it.field.ty).collect();
    let mut count = 0;
    loop {
        let mut batch = BatchBuilder::new(types.iter().copied(), 1);
        rows.by_ref().take(BATCH_ROWS).for_each(|row| batch.push_values(row));
        if batch.rows() == 0 {
            return count;
        }
        count += batch.rows();
        round.root.pending.entry(stream).or_default().push_back(batch.finish());
    }
}

/// A row as a `jsonb` object. It is NULL if the row holds JSON that `jsonb` cannot.
fn document(definition: &Definition, batch: &Batch, row: usize) -> Value<'static> {
    let mut json = vec![b'{'];
    for (at, (column, value)) in definition.columns.iter().zip(batch.values(row)).enumerate() {
        json.extend((at > 0).then_some(b','));
        write_json_string(&column.field.name, &mut json);
        json.push(b':');
        match column.field.ty {
            ty @ (Type::Int8 | Type::Numeric) if !value.is_null() => {
                json.extend(to_text(ty, &value, &Zone::utc()).bytes())
            }
            ty => write_json(ty, &value, &mut json),
        }
    }
    json.push(b'}');
    parse_text(Type::Jsonb, &String::from_utf8_lossy(&json), &Zone::utc()).map_or(Value::Null, Value::into_owned)
}
