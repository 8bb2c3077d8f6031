//! The thread between the committer, the dataflow and the feeds.
//!
//! Each turn takes all that is waiting: first the commits, then the commands. So a subscription starts at a commit no
//! older than its request, and gets every commit after that.

mod audit;
mod commits;
mod recovery;
mod rights;
mod runaways;
mod starts;
mod streams;

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use tidewatch_cluster::Crew;
use tidewatch_dataflow::{BindingId, Report, Step, TemplateId, Work};
use tidewatch_plan::Figures;
use tidewatch_sql::system::is_listed;
use tidewatch_types::{Error, Row, Value};
use tokio::sync::oneshot;

use self::audit::Audits;
use self::rights::PastRights;
use self::runaways::Runaways;
use super::audience::Audience;
use super::bindings::Bindings;
use super::closed;
use super::history::History;
use super::operators::{Measured, summed};
use super::queue::{Command, Queue, Request};
use super::views::Views;
use crate::root::Root;
use crate::streams::Alarm;

pub(super) struct Hub {
    crew: Crew,
    /// The tables as of the last commit that has been through the dataflow.
    root: Arc<Root>,
    queue: Arc<Queue>,
    alarm: Arc<Alarm>,
    bindings: Bindings,
    audience: Audience,
    history: History,
    past_rights: PastRights,
    audits: Audits,
    runaways: Runaways,
    views: Views,
    /// Subscriptions whose bindings are not yet loaded.
    starting: Vec<(BindingId, Request)>,
    /// How many groups of commits the next step may take.
    stride: usize,
}

impl Hub {
    pub fn new(crew: Crew, root: Arc<Root>, queue: Arc<Queue>, alarm: Arc<Alarm>, max_lag: usize) -> Self {
        let (bindings, history, past_rights, audits, views, starting) = Default::default();
        Self {
            crew,
            root,
            queue,
            alarm,
            bindings,
            audience: Audience::new(max_lag),
            history,
            past_rights,
            audits,
            runaways: Runaways::default(),
            views,
            starting,
            stride: 1,
        }
    }

    pub fn run(mut self) {
        while let Some((groups, commands)) = self.queue.take(self.deadline()) {
            self.commit(groups);
            self.obey(commands);
        }
    }

    /// When there will next be work to do unasked, if anything is running.
    fn deadline(&self) -> Option<Instant> {
        self.bindings.deadline(Instant::now()).map(|deadline| self.audits.due.map_or(deadline, |due| due.min(deadline)))
    }

    fn obey(&mut self, commands: Vec<Command>) {
        let awaited: HashSet<_> = self.starting.iter().map(|(binding, _)| *binding).collect();
        self.bindings.expire(Instant::now(), |binding| awaited.contains(&binding));
        let (mut flushes, mut describes, mut measures, mut weighing) = (Vec::new(), Vec::new(), Vec::new(), None);
        for command in commands {
            match command {
                Command::Subscribe(request) => self.request(request),
                Command::Unsubscribe(inbox, id) => {
                    self.forget(|request| request.subscription == id && Arc::ptr_eq(&request.inbox, &inbox));
                    self.audience.unsubscribe(&mut self.bindings, &inbox, id);
                }
                Command::Leave(inbox) => {
                    self.forget(|request| Arc::ptr_eq(&request.inbox, &inbox));
                    self.audience.leave(&mut self.bindings, &inbox);
                }
                Command::Knows(template, constants, start, permit, reply) => {
                    _ = reply.send(self.knows(template, &constants, start, permit.as_deref()))
                }
                Command::Flush(done) => flushes.push(done),
                Command::Views(views, reply) => self.views.request(&mut self.bindings, &self.root, views, reply),
                Command::Describe(reply) => describes.push(reply),
                Command::Regroup => self.regroup(),
                Command::Measure(reply) => measures.push(reply),
                Command::Weigh => weighing = self.begin_weighing(),
            }
        }
        if !describes.is_empty() || !measures.is_empty() || weighing.is_some() {
            self.bindings.control.measure = self.bindings.templates.keys().copied().collect();
        }
        let audit = self.begin_audit(!flushes.is_empty());
        let report = self.surely(&self.root.clone(), Self::control);
        let snapshots = report.snapshots.into_iter().collect();
        self.start(&snapshots);
        self.views.fill(&mut self.bindings, &snapshots);
        self.views.publish(&self.bindings, &self.root, &self.queue);
        let mut held = HashMap::<TemplateId, usize>::default();
        report.sizes.iter().for_each(|(template, size)| *held.entry(*template).or_default() += size);
        audit.into_iter().for_each(|audit| self.finish_audit(audit, &held));
        self.drop_forsaken();
        weighing.into_iter().for_each(|began| self.finish_weighing(began, &held));
        self.audience.wake();
        std::mem::take(&mut self.bindings.forgotten).into_iter().for_each(|latest| self.history.forget(latest));
        self.bindings.shrink();
        self.describe(describes, &held);
        self.give_figures(measures, report.figures);
        flushes.into_iter().for_each(|done| _ = done.send(()));
    }

    /// Tells the dataflow what has been asked and what no longer is, and lets it load for a while.
    fn control(&mut self) -> Option<Report> {
        if !self.bindings.has_work() {
            return Some(Report::default());
        }
        let control = &mut self.bindings.control;
        control.snapshots.sort_unstable();
        control.snapshots.dedup();
        let work = Work::Control(std::mem::take(control));
        let step = self.step_from(&self.root, work);
        self.take_control(&step).or_else(|| {
            self.ask_again(&step);
            None
        })
    }

    fn take_control(&mut self, step: &Arc<Step>) -> Option<Report> {
        let mut report = self.work(step)?;
        self.bindings.stepped(std::mem::take(&mut report.loading));
        report.faults.iter().for_each(|fault| self.bindings.count(fault));
        self.drop_broken(&report)?;
        Some(report)
    }

    fn step_from(&self, before: &Arc<Root>, work: Work) -> Arc<Step> {
        let (tables, limits) = (self.step_tables(before.clone(), &work), before.memory.template_limits());
        Arc::new(Step { commit: before.commit, tables, work, limits })
    }

    /// None, here and from all that call it, if the dataflow has been lost. See [`surely`](Self::surely).
    fn work(&mut self, step: &Arc<Step>) -> Option<Report> {
        let mut report = self.crew.step(step)?;
        if !matches!(step.work, Work::Commits(..)) {
            report.wakes.sort_unstable();
            self.alarm.want(std::mem::take(&mut report.wakes));
        }
        Some(report)
    }

    fn drop_broken(&mut self, report: &Report) -> Option<()> {
        for (template, error) in &report.broken {
            self.note_broken(*template, error);
            self.drop_template(*template, error);
        }
        self.remove_dropped()
    }

    /// Ends a template's subscriptions. [`forget_dropped`](Self::forget_dropped) must follow.
    fn drop_template(&mut self, template: TemplateId, error: &Error) {
        let Some(running) = self.bindings.templates.get(&template) else { return };
        for binding in running.bindings.iter().copied().collect::<Vec<_>>() {
            self.audience.end(&mut self.bindings, binding, error);
            self.views.forget_binding(binding, error);
        }
        for (_, request) in self.starting.extract_if(.., |(_, request)| request.template.id == template) {
            request.inbox.end(request.subscription, error.clone());
        }
        self.bindings.remove(template);
    }

    /// Takes dropped templates out of the dataflow, before their bindings' ids are used again.
    fn forget_dropped(&mut self) {
        self.surely(&self.root.clone(), Self::remove_dropped);
    }

    fn remove_dropped(&mut self) -> Option<()> {
        let remove = std::mem::take(&mut self.bindings.removed);
        if !remove.is_empty() {
            self.work(&self.step_from(&self.root, Work::Remove(remove)))?;
        }
        Some(())
    }

    fn drop_all(&mut self) {
        for template in self.bindings.templates.keys().copied().collect::<Vec<_>>() {
            self.drop_template(template, &closed());
        }
    }

    fn give_figures(&self, replies: Vec<oneshot::Sender<Measured>>, parts: Vec<(TemplateId, Vec<Figures>)>) {
        if replies.is_empty() {
            return;
        }
        let running = |(id, figures)| Some((self.bindings.templates.get(&id)?.template.clone(), figures));
        let measured: Measured = summed(parts).into_iter().filter_map(running).collect();
        replies.into_iter().for_each(|reply| _ = reply.send(measured.clone()));
    }

    fn describe(&self, replies: Vec<oneshot::Sender<Vec<Row>>>, held: &HashMap<TemplateId, usize>) {
        if replies.is_empty() {
            return;
        }
        let rows = self.bindings.templates.iter().map(|(id, running)| {
            let (subscriptions, bytes) = self.bindings.census(running);
            let counts = [running.bindings.len(), subscriptions, bytes + held.get(id).unwrap_or(&0)];
            let named = [Value::Int(id.0.into()), running.template.sql.as_str().into()];
            let reads = running.template.reads.iter().filter_map(|&id| self.root.catalog.get(id));
            let reads = Value::array(reads.filter(|it| is_listed(it)).map(|it| it.full_name().into()));
            named.into_iter().chain(counts.map(|count| Value::Int(count as i64))).chain([reads]).collect()
        });
        let rows: Vec<Row> = rows.collect();
        replies.into_iter().for_each(|reply| _ = reply.send(rows.clone()));
    }
}

/// Also after a panic, so that nobody waits on a hub that is gone.
impl Drop for Hub {
    fn drop(&mut self) {
        self.queue.close();
        *self.queue.with_views.write() = None;
        self.drop_all();
    }
}
