//! The hub's part in streaming subscriptions: the last few commits of a replay, and the start of a pipeline.

use std::sync::Arc;

use tidewatch_dataflow::{Arrival, BindingId, Delta, Pipeline, Published};
use tidewatch_plan::StreamPlan;
use tidewatch_types::{Result, Row, Value};

use super::Hub;
use crate::live::queue::{Request, Start};
use crate::root::{Commit, Root};
use crate::streams::{Begin, Replay};
use crate::work::guard;

impl Hub {
    /// The binding of a streaming request. Unless it is running already, it starts from the request's own replay.
    pub(super) fn stream_binding(&mut self, request: &mut Request, plan: &Arc<StreamPlan>) -> Result<BindingId> {
        let (template, constants) = (request.template.clone(), request.constants.clone());
        let is_running = self.knows(template.id, &constants, Start::Now, None);
        if request.replay.is_none() && plan.has_state() && !is_running {
            // It was running a moment ago, when the feed asked.
            request.replay = Some(Box::new(replay_until_now(plan, &constants, &self.root)?));
        }
        let pipeline = self.catch_up(request)?.filter(|_| plan.has_state());
        let has_failed = !is_running && self.bindings.find(template.id, &constants).is_some();
        let binding = self.bindings.acquire(&template, &constants);
        if has_failed || !is_running && pipeline.is_some() {
            self.bindings.restart(binding, pipeline);
        }
        Ok(binding)
    }

    /// Takes a request's replay through the commits that have come since the feed handed it over.
    pub(super) fn catch_up(&self, request: &mut Request) -> Result<Option<Pipeline>> {
        let Some(mut replay) = request.replay.take() else { return Ok(None) };
        while let Some((commit, rows)) = guard(|| replay.next(&self.root))? {
            if request.start == Start::CaughtUp {
                request.inbox.push_commit(commit, vec![(request.subscription, Delta::of_inserts(&rows))]);
            }
        }
        Ok(Some(replay.pipeline))
    }
}

/// A replay that gives no rows, and leaves its pipeline as one that had always been running would be at `root`.
pub(super) fn replay_until_now(plan: &Arc<StreamPlan>, constants: &Row, root: &Arc<Root>) -> Result<Replay> {
    let pipeline = Pipeline::new(plan.clone(), constants.values().map(Value::into_owned).collect(), None)?;
    Replay::new(pipeline, root, Begin::Now, tidewatch_types::time::now())
}

/// A commit as streaming templates see it, if it reached any stream.
pub(super) fn published(commit: &mut Commit) -> Option<Published> {
    let [before, after] = commit.roots.take()?;
    let arrivals = commit.appends.iter().map(|(stream, it)| Arrival {
        stream: *stream,
        first_row: it.first_row,
        batches: it.batches.clone(),
    });
    Some(Published {
        commit: commit.number,
        now: commit.time,
        tables: after.clone(),
        watermarks: Box::new(move |stream| [before.watermark(stream), after.watermark(stream)]),
        arrivals: arrivals.collect(),
    })
}
