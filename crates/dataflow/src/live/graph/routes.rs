//! Takes what an operator has made to the operators that read it, on this worker or another.

use super::{Address, Graph};
use crate::changes::{Changes, Failure, Output, Stamp, for_each_commit};
use crate::live::Fault;
use crate::live::parcel::{Parcel, owner};

impl Graph {
    pub(super) fn emit(&mut self, from: Address, mut out: Output) {
        for changes in out.take() {
            self.figures(from).rows_out += changes.rows() as u64;
            self.route(from, changes);
        }
        for Failure { binding, error, stamp: Stamp { commit, weight } } in out.failures {
            let fault = |binding| Fault { commit, template: from.template, binding, error: error.clone(), weight };
            match binding {
                Some(name) => self.report.faults.extend(self.audiences.bindings(name).map(Some).map(fault)),
                None => self.report.faults.push(fault(None)),
            }
        }
    }

    pub(super) fn route(&mut self, from: Address, changes: Changes) {
        let nodes = &self.templates[&from.template].nodes;
        let routes = &nodes[from.node as usize].routes;
        let mut local = Vec::new();
        for (route, changes) in routes.iter().zip(std::iter::repeat_n(changes, routes.len())) {
            let parcel = |worker, changes| Parcel {
                worker,
                to: Address { node: route.node, ..from },
                port: route.port,
                changes,
            };
            let Some(key) = &route.key else {
                local.push(parcel(self.worker, changes));
                continue;
            };
            for (worker, part) in scatter(&changes, key, self.workers) {
                if worker == self.worker {
                    local.push(parcel(worker, part));
                } else {
                    self.outbox.push((nodes[route.node as usize].stage, parcel(worker, part)));
                }
            }
        }
        local.into_iter().for_each(|parcel| self.receive(parcel));
    }

    pub fn receive(&mut self, parcel: Parcel) {
        let template = self.templates.get_mut(&parcel.to.template).expect("all workers have the template");
        if template.is_broken {
            return;
        }
        let sink = template.sink();
        if let Some(serial) = &mut template.serial
            && parcel.changes.stamps.iter().any(|stamp| Some(stamp.commit) != serial.commit)
        {
            let (to, port, mut parts) = (parcel.to, parcel.port, Vec::new());
            for_each_commit(vec![vec![parcel.changes]], |commit, runs| {
                let changes = runs[0].changes.slice(runs[0].rows.clone());
                let part = Parcel { worker: self.worker, to, port, changes };
                if Some(commit) == serial.commit { &mut parts } else { serial.later.entry(commit).or_default() }
                    .push(part);
            });
            // The sink runs last, and then lets the next commit in.
            self.ready.insert((0, sink));
            return parts.into_iter().for_each(|part| self.receive(part));
        }
        let node = &mut template.nodes[parcel.to.node as usize];
        let cost = parcel.changes.cost();
        template.usage.of(self.steps).bytes += cost;
        node.waiting += cost;
        node.figures.rows_in += parcel.changes.rows() as u64;
        node.inbox[parcel.port].push(parcel.changes);
        self.ready.insert((node.stage, parcel.to));
    }
}

fn scatter(changes: &Changes, key: &[usize], workers: usize) -> impl Iterator<Item = (usize, Changes)> {
    let (mut rows, mut encoded) = (vec![Vec::new(); workers], Vec::new());
    for row in 0..changes.rows() {
        encoded.clear();
        changes.batch.encode_key(row, key.iter().copied(), &mut encoded);
        rows[owner(&encoded, workers)].push(row as u32);
    }
    let parts = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    parts
        .map(|(worker, rows)| (worker, if rows.len() == changes.rows() { changes.clone() } else { changes.take(rows) }))
}
