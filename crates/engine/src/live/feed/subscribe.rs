//! From a statement to the request that the hub gets: its template, its constants, and where it starts.

use super::{Asked, Feed, Slot, State, SubscribeOptions, SubscriptionId};
use crate::compiled::Compiled;
use crate::live::queue::{Command, Request, Start};
use crate::live::refresh::{TICK, refresh};
use crate::live::template::Shape;
use std::sync::Arc;
use tidewatch_types::expr::Context;
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Result, SqlState, Value, Zone};
use tokio::time::Instant;

impl Feed {
    /// Subscribes to a query, or runs a `SUBSCRIBE`, with parameters in their text form. It does not wait for the
    /// snapshot, only for any index that has to be built.
    pub async fn subscribe(
        &mut self,
        sql: &str,
        parameters: &[Option<&str>],
        options: SubscribeOptions,
    ) -> Result<SubscriptionId> {
        let (statement, source) = self.database.compile_live(sql, &self.identity)?;
        let types = &statement.bound.parameters;
        if types.len() != parameters.len() {
            let message = format!("{} parameters were given, but the query has {}", parameters.len(), types.len());
            return Err(Error::new(SqlState::PROTOCOL_VIOLATION, message));
        }
        let parse = |(ty, text): (&_, &Option<_>)| text.map_or(Ok(Value::Null), |t| parse_text(*ty, t, &Zone::utc()));
        let values = types.iter().zip(parameters).map(parse).collect::<Result<Vec<_>>>()?;
        let written = statement.bound.options(&source, &values)?;
        if written.conflate.or(options.conflate).is_some() {
            let error = Error::unsupported("conflate for one of several subscriptions that are read together");
            return Err(error.with_hint("Set it for all of them: on a WebSocket, in the auth message."));
        }
        let (snapshot, after) = (options.snapshot && written.snapshot, options.after.or(written.after));
        let slots = statement.bound.arguments(&source, &values, self.identity.claims())?;
        // A client that resumes sends the same statement again.
        let since = options.since.or(written.since.filter(|_| options.after.is_none()));
        self.start(&statement, slots, SubscribeOptions { snapshot, after, since, conflate: None }).await
    }

    pub(crate) async fn start(
        &mut self,
        statement: &Arc<Compiled>,
        slots: Vec<Value<'static>>,
        options: SubscribeOptions,
    ) -> Result<SubscriptionId> {
        let (permit, account) = (statement.bound.permit.clone(), self.account.clone());
        let limits = self.database.limits();
        self.database.live().accounts.check_room(&self.identity, limits)?;
        let usual = (!self.identity.was_superuser()).then_some(limits.user_subscriptions);
        let limit = permit.as_ref().and_then(|permit| permit.subscription_limit).or(usual);
        let seat = account.as_ref().map(|account| account.seat(limit)).transpose()?;
        let context = Context { parameters: slots, now: self.database.committer().clock.now(), ..Context::default() };
        let is_repeat = self.last.as_ref().is_some_and(|last| Arc::ptr_eq(&last.statement, statement));
        let asked = match self.last.clone().filter(|_| is_repeat) {
            Some(asked) => asked,
            None => {
                let (shape, sql) = (Shape::of(statement)?, &statement.bound.template);
                let template = self.database.live().templates.get(&self.database, shape, sql, &context).await?;
                let columns = statement.select().map(|select| select.fields.clone()).unwrap_or_default();
                self.last.insert(Arc::new(Asked { statement: statement.clone(), template, columns })).clone()
            }
        };
        let (template, constants) = (asked.template.clone(), asked.template.constants(context)?);
        template.indexes.admit(self.database.committer()).await?;
        // Many subscriptions at once need not each wait for a commit.
        let is_fresh = || is_repeat && self.refreshed.is_some_and(|at| at.elapsed() < TICK);
        if !template.refreshed.is_empty() && !is_fresh() {
            for interest in &template.refreshed {
                refresh(self.database.committer(), interest.table()).await?;
            }
            self.refreshed = Some(Instant::now());
        }
        let start = match options.after {
            Some(commit) => Start::After { commit, or_snapshot: self.snapshot_when_too_old },
            None if options.snapshot => Start::Snapshot,
            None => Start::Now,
        };
        let subscription = self.free.last().copied().unwrap_or(SubscriptionId(self.slots.len() as u32));
        let inbox = self.inbox.clone();
        let mut request =
            Request { inbox, subscription, template, constants, start, permit, account, replay: None, _handed: None };
        let may_replay = options.after.is_some() || options.since.is_some() || request.template.has_timed_state();
        let query = statement.select().map(|select| &*select.query).filter(|_| may_replay);
        match query {
            Some(query) if Box::pin(request.prepare(self.database.committer(), query, options.since)).await? => {
                self.catching.add(request)
            }
            _ => self.tell(Command::Subscribe(request))?,
        }
        let slot = Slot { asked: Some(asked), state: State::Open, seat };
        self.database.live().accounts.add();
        match self.free.pop() {
            Some(reused) => self.slots[reused.0 as usize] = slot,
            None => self.slots.push(slot),
        }
        Ok(subscription)
    }

    /// Waits until the hub has fixed where the feed's one subscription starts.
    pub(crate) async fn started(&mut self) -> Result<()> {
        if !self.catching.is_done() {
            return Ok(());
        }
        self.inbox.refusal().await.map_or(Ok(()), Err)
    }
}
