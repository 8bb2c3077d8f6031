//! The flags that set limits. `docs/limits.md` says what each one binds.

use clap::builder::RangedU64ValueParser;
use tidewatch_engine::{Limits, Size, Timeout};

/// Those that the listeners apply.
#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct ListenerLimits {
    /// Connections of all kinds that have signed in; fewer if the process may not open that many files
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = count())]
    pub max_connections: usize,
    /// Connections of one user who is not a superuser
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = count())]
    pub max_user_connections: usize,
    /// A message of the PostgreSQL protocol
    #[arg(long, value_name = "SIZE", default_value = "256MB")]
    pub max_message_size: Size,
    /// A WebSocket message, or a body for /v1/sql
    #[arg(long, value_name = "SIZE", default_value = "16MB")]
    pub max_request_size: Size,
    /// A body that is published over HTTP
    #[arg(long, value_name = "SIZE", default_value = "64MB")]
    pub max_publish_size: Size,
}

/// Those that the engine applies.
#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct EngineLimits {
    /// The text of a statement, or of several that are sent as one
    #[arg(long, value_name = "SIZE", default_value_t = Limits::default().statement_size)]
    max_statement_size: Size,
    /// How long a statement may run, unless it is a subscription or a COPY that is being fed; 0 is for ever
    #[arg(long, value_name = "TIME", default_value_t = Limits::default().statement_timeout)]
    statement_timeout: Timeout,
    /// How long a transaction that has used a table may wait for its client; 0 is for ever
    #[arg(long, value_name = "TIME", default_value_t = Limits::default().idle_transaction_timeout)]
    idle_transaction_timeout: Timeout,
    /// The rows that one transaction writes
    #[arg(long, value_name = "SIZE", default_value_t = Limits::default().transaction_size)]
    max_transaction_size: Size,
    /// Subscriptions in all
    #[arg(long, value_name = "N", default_value_t = Limits::default().subscriptions, value_parser = count())]
    max_subscriptions: usize,
    /// Subscriptions of one user who is not a superuser, unless the role has a SUBSCRIPTION LIMIT
    #[arg(long, value_name = "N", default_value_t = Limits::default().user_subscriptions, value_parser = count())]
    max_user_subscriptions: usize,
    /// Cursors in one session
    #[arg(long, value_name = "N", default_value_t = Limits::default().cursors, value_parser = count())]
    max_cursors: usize,
    /// Prepared statements in one session
    #[arg(long, value_name = "N", default_value_t = Limits::default().prepared_statements, value_parser = count())]
    max_prepared_statements: usize,
    /// The batches that wait for one failed rule, past which writes that would add to them are refused
    #[arg(long, value_name = "SIZE", default_value_t = Limits::default().rule_backlog)]
    max_rule_backlog: Size,
    /// Pending messages of one notification, past which the rest wait in its stream
    #[arg(long, value_name = "N", default_value_t = Limits::default().pending_messages, value_parser = count())]
    max_pending_messages: usize,
    /// Idempotency keys that are kept, past which a request with a new one is refused
    #[arg(long, value_name = "N", default_value_t = Limits::default().idempotency_keys, value_parser = count())]
    max_idempotency_keys: usize,
}

impl From<EngineLimits> for Limits {
    fn from(flags: EngineLimits) -> Self {
        Self {
            statement_size: flags.max_statement_size,
            statement_timeout: flags.statement_timeout,
            idle_transaction_timeout: flags.idle_transaction_timeout,
            transaction_size: flags.max_transaction_size,
            subscriptions: flags.max_subscriptions,
            user_subscriptions: flags.max_user_subscriptions,
            cursors: flags.max_cursors,
            prepared_statements: flags.max_prepared_statements,
            rule_backlog: flags.max_rule_backlog,
            pending_messages: flags.max_pending_messages,
            idempotency_keys: flags.max_idempotency_keys,
        }
    }
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}
