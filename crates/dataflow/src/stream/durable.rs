//! A pipeline's state in stored form: a snapshot, and then a record for each later step.
//!
//! A record has what each timed operator was given, and not the streams' rows. So redoing it needs neither rows that
//! have expired nor tables as they then were.
//!
//! | part | holds |
//! |---|---|
//! | snapshot | the plan's outline, then for each timed stage its gates' state and its operator's |
//! | record | any number of: a timed stage's place among them, and for each input its rows and its two frontiers |

use serde::{Deserialize, Serialize};
use tidewatch_plan::{Timed, Work};
use tidewatch_types::{Batch, Error, Result, SqlState, TableId};

use super::Pipeline;
use super::timed::Given;
use super::timed::saved::{Reader, damaged, put_batch, put_bytes, put_count, put_int, put_number};
use crate::changes::Output;

/// What a column takes besides its values.
const COLUMN_BYTES: usize = 256;

/// A pipeline's state on its way to another process.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    snapshot: Vec<u8>,
    watermarks: Vec<(TableId, i64)>,
}

/// What the timed stages have been given in a step. It shares their batches, and so costs little until it is written.
pub struct Record {
    given: Vec<Input>,
    size: usize,
    /// It is given up if it would be larger.
    room: usize,
}

struct Input {
    /// Its stage's place among the timed ones, if it is that stage's first.
    stage: Option<usize>,
    rows: Vec<Batch>,
    frontiers: [i64; 2],
}

impl Record {
    pub fn within(room: usize) -> Self {
        Self { given: Vec::new(), size: 0, room }
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        for Input { stage, rows, frontiers } in &self.given {
            stage.iter().for_each(|&stage| put_number(stage as u64, out));
            put_count(rows.len(), out);
            rows.iter().for_each(|batch| put_batch(batch, out));
            frontiers.iter().for_each(|&frontier| put_int(frontier, out));
        }
    }
}

impl Pipeline {
    pub fn pack(mut self) -> Packed {
        Packed { snapshot: self.snapshot(), watermarks: self.watermarks }
    }

    /// Has a new pipeline go on from where one of the same plan was packed.
    pub fn unpack(mut self, Packed { snapshot, watermarks }: Packed) -> Result<Self> {
        self.restore(&snapshot, &[])?;
        self.watermarks = watermarks;
        Ok(self)
    }

    fn timed_stages(&self) -> impl Iterator<Item = usize> + use<'_> {
        (0..self.gated.len()).filter(|&stage| self.gated[stage].is_some())
    }

    /// Tells apart plans whose states cannot be each other's.
    fn outline(&self) -> Vec<u8> {
        let mut outline = Vec::new();
        for stage in &self.plan.stages {
            let Work::Timed(operator, _) = &stage.work else { continue };
            outline.push(match operator {
                Timed::Hold { .. } => 0,
                Timed::Periods { .. } => 1,
                Timed::Hops { .. } => 2,
                Timed::Over { .. } => 3,
                Timed::Sessions { .. } => 4,
                Timed::Join(_) => 5,
            });
            for plan in stage.inputs.iter().map(|&input| &self.plan.stages[input].output).chain([&stage.output]) {
                put_count(plan.types.len(), &mut outline);
                plan.types.iter().for_each(|ty| put_number(ty.oid().into(), &mut outline));
            }
        }
        outline
    }

    pub fn snapshot(&mut self) -> Vec<u8> {
        let mut out = Vec::new();
        put_bytes(&self.outline(), &mut out);
        self.gated.iter_mut().flatten().for_each(|gated| gated.save(&mut out));
        out
    }

    /// Adds to the record what a timed stage has just been given.
    pub(super) fn note(&mut self, stage: usize, inputs: &[Vec<Batch>]) {
        let (Some(record), Some(gated)) = (&mut self.record, &self.gated[stage]) else { return };
        let mut stage = Some(self.gated[..stage].iter().flatten().count());
        for (rows, port) in inputs.iter().zip(&gated.ports) {
            let sizes = rows.iter().map(|batch| batch.size() + batch.columns.len() * COLUMN_BYTES);
            record.size += size_of::<Input>() + sizes.sum::<usize>();
            record.given.push(Input { stage: stage.take(), rows: rows.clone(), frontiers: [port.passed, port.late] });
        }
        self.record.take_if(|record| record.size >= record.room);
    }

    /// Gives a new pipeline the state of one that had the same plan. The `records` are end to end.
    pub fn restore(&mut self, snapshot: &[u8], records: &[u8]) -> Result<()> {
        let mut saved = Reader::new(snapshot);
        if saved.bytes()? != self.outline() {
            return Err(Error::new(SqlState::DATA_CORRUPTED, "a streaming query's stored state is of another plan"));
        }
        self.gated.iter_mut().flatten().try_for_each(|gated| gated.restore(&mut saved))?;
        saved.finish()?;
        let mut saved = Reader::new(records);
        while !saved.is_empty() {
            self.redo(&mut saved)?;
        }
        Ok(())
    }

    fn redo(&mut self, saved: &mut Reader<'_>) -> Result<()> {
        let (plan, at) = (self.plan.clone(), self.timed_stages().nth(saved.number()? as usize).ok_or_else(damaged)?);
        let (stage, gated) = (&plan.stages[at], self.gated_mut(at));
        let Work::Timed(_, gates) = &stage.work else { unreachable!("the stage is timed") };
        let (mut out, mut passed) = (Given { rows: Output::new(&stage.output), partners: Vec::new() }, Vec::new());
        for (port, &input) in stage.inputs.iter().enumerate() {
            let rows = (0..saved.count()?).map(|_| saved.batch(&plan.stages[input].output.types));
            gated.add(port, &gates[port], &rows.collect::<Result<Vec<_>>>()?, &mut out);
            passed.push(saved.int()?);
            gated.ports[port].late = saved.int()?;
        }
        passed.into_iter().enumerate().for_each(|(port, passed)| gated.pass(port, passed, &mut out));
        Ok(())
    }
}
