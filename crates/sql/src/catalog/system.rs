//! The relations in which the server describes itself. Their ids are fixed, for rows are stored under them.

use tidewatch_types::{Field, TableId, Type};

use super::{Column, Definition, Kind, PrimaryKey, SYSTEM, Stream, Table, Watermark};

/// `tidewatch.templates (id bigint PRIMARY KEY, sql text, bindings bigint, subscriptions bigint, bytes bigint,
/// reads text[])`.
pub const TEMPLATES: TableId = TableId(1);
/// `tidewatch.operators (kind text, id bigint, position bigint, name text, depth bigint, operator text, rows_in bigint,
/// rows_out bigint, time interval, bytes bigint, PRIMARY KEY (kind, id, position))`.
pub const OPERATORS: TableId = TableId(7);
/// The stream `tidewatch.late_rows (stream text, event_time timestamptz, watermark timestamptz, commit bigint,
/// data jsonb)`.
pub const LATE_ROWS: TableId = TableId(4);
/// The stream `tidewatch.rejected_rows (source text, place text, record text, code text, error text)`.
pub const REJECTED_ROWS: TableId = TableId(5);
/// `tidewatch.streams (name text PRIMARY KEY, watermark timestamptz, rows bigint, bytes bigint, state_bytes bigint,
/// late bigint, latest timestamptz, lag interval, lateness interval, retention interval)`.
pub const STREAMS: TableId = TableId(6);
/// `tidewatch.sources (id bigint PRIMARY KEY, name text, type text, target text, position text, lag bigint, error text,
/// rows_read bigint, rows_rejected bigint, paused boolean)`.
pub const SOURCES: TableId = TableId(10);
/// `tidewatch.source_positions (source bigint, part text, state text, PRIMARY KEY (source, part))`.
pub const SOURCE_POSITIONS: TableId = TableId(11);
/// `tidewatch.rules (id bigint PRIMARY KEY, name text, trigger text, status text, waiting bigint, error text,
/// next_due timestamptz)`.
pub const RULES: TableId = TableId(20);
/// `tidewatch.rule_runs (rule_id bigint, run bigint, rule text, commit bigint, at timestamptz, rows_in bigint,
/// rows_out bigint, error text, duration interval, PRIMARY KEY (rule_id, run))`.
pub const RULE_RUNS: TableId = TableId(21);
/// `tidewatch.rule_batches (rule_id bigint, commit bigint, part bigint, rows bigint, data bytea,
/// PRIMARY KEY (rule_id, commit, part))`.
pub const RULE_BATCHES: TableId = TableId(22);
/// `tidewatch.schedule_positions (rule_id bigint, schedule text, since timestamptz, previous timestamptz,
/// PRIMARY KEY (rule_id, schedule))`.
pub const SCHEDULE_POSITIONS: TableId = TableId(25);
/// `tidewatch.schedule_exceptions (rule_id bigint, key bytea, since timestamptz, previous timestamptz,
/// PRIMARY KEY (rule_id, key))`.
pub const SCHEDULE_EXCEPTIONS: TableId = TableId(26);
/// `tidewatch.sinks (id bigint PRIMARY KEY, name text, type text, relation text, position bigint, lag bigint, error text,
/// rows_written bigint, paused boolean)`.
pub const SINKS: TableId = TableId(60);
/// `tidewatch.sink_positions (sink bigint PRIMARY KEY, next_row bigint, watermark timestamptz, state text,
/// restored_rows bigint)`.
pub const SINK_POSITIONS: TableId = TableId(61);
/// `tidewatch.idempotency_keys (hour bigint, relation bigint, key bytea, request bytea, rows bigint, commit bigint,
/// PRIMARY KEY (hour, relation, key))`.
pub const IDEMPOTENCY_KEYS: TableId = TableId(40);
/// `tidewatch.processes (address text PRIMARY KEY, joined boolean, error text, bytes_sent bigint)`.
pub const PROCESSES: TableId = TableId(70);

/// Those whose rows are written to disk.
pub(super) const DURABLE_TABLES: &[TableId] = &[
    tidewatch_plan::CLOCK,
    SOURCES,
    SOURCE_POSITIONS,
    SINK_POSITIONS,
    RULES,
    RULE_RUNS,
    RULE_BATCHES,
    SCHEDULE_POSITIONS,
    SCHEDULE_EXCEPTIONS,
    IDEMPOTENCY_KEYS,
];

/// How long the server's own streams keep their rows: seven days.
const RETENTION: i64 = 7 * 24 * 3600 * 1_000_000;

pub(super) fn definitions() -> Vec<Definition> {
    use Type::{Int8, Jsonb, Text, TimestampTz};
    let clock = columns(&[("now", TimestampTz)]);
    vec![
        Definition::new(tidewatch_plan::CLOCK, SYSTEM, "clock", clock, Kind::Table(Table::default())),
        table(
            TEMPLATES,
            "templates",
            &[
                ("id", Int8),
                ("sql", Text),
                ("bindings", Int8),
                ("subscriptions", Int8),
                ("bytes", Int8),
                ("reads", Text.array()),
            ],
        ),
        keyed_table(
            OPERATORS,
            "operators",
            3,
            &[
                ("kind", Text),
                ("id", Int8),
                ("position", Int8),
                ("name", Text),
                ("depth", Int8),
                ("operator", Text),
                ("rows_in", Int8),
                ("rows_out", Int8),
                ("time", Type::Interval),
                ("bytes", Int8),
            ],
        ),
        table(
            STREAMS,
            "streams",
            &[
                ("name", Text),
                ("watermark", TimestampTz),
                ("rows", Int8),
                ("bytes", Int8),
                ("state_bytes", Int8),
                ("late", Int8),
                ("latest", TimestampTz),
                ("lag", Type::Interval),
                ("lateness", Type::Interval),
                ("retention", Type::Interval),
            ],
        ),
        table(
            SOURCES,
            "sources",
            &[
                ("id", Int8),
                ("name", Text),
                ("type", Text),
                ("target", Text),
                ("position", Text),
                ("lag", Int8),
                ("error", Text),
                ("rows_read", Int8),
                ("rows_rejected", Int8),
                ("paused", Type::Bool),
            ],
        ),
        keyed_table(SOURCE_POSITIONS, "source_positions", 2, &[("source", Int8), ("part", Text), ("state", Text)]),
        table(
            SINKS,
            "sinks",
            &[
                ("id", Int8),
                ("name", Text),
                ("type", Text),
                ("relation", Text),
                ("position", Int8),
                ("lag", Int8),
                ("error", Text),
                ("rows_written", Int8),
                ("paused", Type::Bool),
            ],
        ),
        table(
            SINK_POSITIONS,
            "sink_positions",
            &[("sink", Int8), ("next_row", Int8), ("watermark", TimestampTz), ("state", Text), ("restored_rows", Int8)],
        ),
        table(
            RULES,
            "rules",
            &[
                ("id", Int8),
                ("name", Text),
                ("trigger", Text),
                ("status", Text),
                ("waiting", Int8),
                ("error", Text),
                ("next_due", TimestampTz),
            ],
        ),
        keyed_table(
            RULE_RUNS,
            "rule_runs",
            2,
            &[
                ("rule_id", Int8),
                ("run", Int8),
                ("rule", Text),
                ("commit", Int8),
                ("at", TimestampTz),
                ("rows_in", Int8),
                ("rows_out", Int8),
                ("error", Text),
                ("duration", Type::Interval),
            ],
        ),
        keyed_table(
            RULE_BATCHES,
            "rule_batches",
            3,
            &[("rule_id", Int8), ("commit", Int8), ("part", Int8), ("rows", Int8), ("data", Type::Bytea)],
        ),
        keyed_table(
            SCHEDULE_POSITIONS,
            "schedule_positions",
            2,
            &[("rule_id", Int8), ("schedule", Text), ("since", TimestampTz), ("previous", TimestampTz)],
        ),
        keyed_table(
            SCHEDULE_EXCEPTIONS,
            "schedule_exceptions",
            2,
            &[("rule_id", Int8), ("key", Type::Bytea), ("since", TimestampTz), ("previous", TimestampTz)],
        ),
        keyed_table(
            IDEMPOTENCY_KEYS,
            "idempotency_keys",
            3,
            &[
                ("hour", Int8),
                ("relation", Int8),
                ("key", Type::Bytea),
                ("request", Type::Bytea),
                ("rows", Int8),
                ("commit", Int8),
            ],
        ),
        table(
            PROCESSES,
            "processes",
            &[("address", Text), ("joined", Type::Bool), ("error", Text), ("bytes_sent", Int8)],
        ),
        stream(
            LATE_ROWS,
            "late_rows",
            &[
                ("stream", Text),
                ("event_time", TimestampTz),
                ("watermark", TimestampTz),
                ("commit", Int8),
                ("data", Jsonb),
            ],
        ),
        stream(
            REJECTED_ROWS,
            "rejected_rows",
            &[("source", Text), ("place", Text), ("record", Text), ("code", Text), ("error", Text)],
        ),
    ]
}

/// Its first column is its primary key.
pub(super) fn table(id: TableId, name: &str, fields: &[(&str, Type)]) -> Definition {
    keyed_table(id, name, 1, fields)
}

/// Its first `key` columns are its primary key.
pub(super) fn keyed_table(id: TableId, name: &str, key: usize, fields: &[(&str, Type)]) -> Definition {
    let primary_key = Some(PrimaryKey { index: id, columns: (0..key).collect() });
    Definition::new(id, SYSTEM, name, columns(fields), Kind::Table(Table { primary_key, ..Table::default() }))
}

fn stream(id: TableId, name: &str, fields: &[(&str, Type)]) -> Definition {
    let stream = Stream { retention: Some(RETENTION), ..Stream::new(fields.len(), Watermark::Clock) };
    Definition::new(id, SYSTEM, name, columns(fields), Kind::Stream(stream))
}

fn columns(fields: &[(&str, Type)]) -> Vec<Column> {
    fields.iter().map(|&(name, ty)| Field::new(name, ty).into()).collect()
}
