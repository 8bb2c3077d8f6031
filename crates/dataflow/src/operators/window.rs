//! Window functions.

use std::sync::Arc;

use tidewatch_plan::{Plan, Windowing};

use super::Stateful;
use crate::changes::{Changes, Output};

pub(crate) struct Windower;

impl Windower {
    /// State is cheaper if no row is ever `retracted`.
    pub fn new(_plan: &Plan, _spec: &Arc<Windowing>, _retracted: bool) -> Self {
        Self
    }
}

impl Stateful for Windower {
    fn step(&mut self, _inputs: Vec<Vec<Changes>>, _out: &mut Output) {
        todo!()
    }

    fn size(&self) -> usize {
        0
    }
}
