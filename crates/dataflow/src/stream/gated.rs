//! A timed operator behind its gates, which keep late rows out and remember how far time has got.

use tidewatch_plan::{Gate, Plan, Timed};
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Error, Expr, Result, SqlState, TableId, Value};

use super::lows::Lows;
use super::timed::hold::Hold;
use super::timed::hops::Hops;
use super::timed::join::Join;
use super::timed::over::Over;
use super::timed::periods::Periods;
use super::timed::saved::{Reader, put_bytes, put_int};
use super::timed::sessions::Sessions;
use super::timed::{Given, Operator, times};

pub(super) struct Gated {
    operator: Box<dyn Operator>,
    pub ports: Vec<Port>,
}

/// One input.
pub(super) struct Port {
    /// The highest that its gate's frontier has been.
    pub passed: i64,
    /// Likewise for the frontier below which rows are late.
    pub late: i64,
    /// For the columns whose least held value some frontier depends on.
    lows: Vec<(usize, Lows)>,
    /// The last frontier that was due, and the watermarks that it takes, which are costly to find.
    needs: (i64, Vec<(TableId, i64)>),
}

impl Gated {
    pub fn new(spec: &Timed, inputs: &[&Plan], output: &Plan, context: &Context) -> Result<Self> {
        let operator: Box<dyn Operator> = match spec {
            Timed::Hold { time, order } => Box::new(Hold::new(output, *time, order)),
            Timed::Periods { grouping, period } => Box::new(Periods::new(output, grouping, *period)),
            Timed::Hops { grouping, first, last, slide } => {
                Box::new(Hops::new(inputs[0], output, grouping, *first, *last, length(slide, context)?))
            }
            Timed::Over { windowing, forget } => Box::new(Over::new(inputs[0], output, windowing, *forget)),
            Timed::Sessions { keys, time, gap } => {
                Box::new(Sessions::new(inputs[0], *keys, *time, length(gap, context)?))
            }
            Timed::Join(join) => Box::new(Join::new([inputs[0], inputs[1]], join, context)),
        };
        let port = |_| Port { passed: i64::MIN, late: i64::MIN, lows: Vec::new(), needs: (i64::MIN, Vec::new()) };
        Ok(Self { operator, ports: inputs.iter().map(port).collect() })
    }

    /// Makes [`least`](Self::least) answer for a column.
    pub fn track(&mut self, port: usize, column: usize) {
        let lows = &mut self.ports[port].lows;
        if let Err(at) = lows.binary_search_by_key(&column, |(tracked, _)| *tracked) {
            lows.insert(at, (column, Lows::default()));
        }
    }

    pub fn least(&self, port: usize, column: usize) -> Option<i64> {
        self.ports[port].lows.iter().find(|(tracked, _)| *tracked == column)?.1.least()
    }

    pub fn open(&self) -> Option<i64> {
        self.operator.open()
    }

    pub fn drop_late(&self, port: usize, gate: &Gate, rows: &mut Vec<Batch>) {
        let Some((column, _)) = gate.late else { return };
        for batch in rows.iter_mut() {
            let (values, late) = (&batch.columns[column], self.ports[port].late);
            if values.nulls().is_some() || times(batch, column).iter().any(|&time| time < late) {
                let is_in_time = |row: &u32| values.get(*row as usize).as_int() >= Some(late);
                *batch = batch.take((0..batch.rows as u32).filter(is_in_time).collect());
            }
        }
        rows.retain(|batch| batch.rows > 0);
    }

    pub fn add(&mut self, port: usize, gate: &Gate, rows: &[Batch], out: &mut Given) {
        for (column, lows) in &mut self.ports[port].lows {
            rows.iter().for_each(|batch| lows.add(&batch.columns[*column], &batch.columns[gate.column], batch.rows));
        }
        if !rows.is_empty() {
            self.operator.add(port, rows, out);
        }
    }

    pub fn pass(&mut self, port: usize, frontier: i64, out: &mut Given) {
        let Port { passed, lows, .. } = &mut self.ports[port];
        *passed = frontier.max(*passed);
        lows.iter_mut().for_each(|(_, lows)| lows.pass(*passed));
        self.operator.pass(port, *passed, out);
    }

    /// The watermarks at which one input will next give a row, or raise a frontier that it holds back.
    pub fn needs(&mut self, port: usize, gate: &Gate, context: &Context) -> &[(TableId, i64)] {
        let Port { lows, needs, .. } = &mut self.ports[port];
        let Some(due) = lows.iter().filter_map(|(_, lows)| lows.due()).chain(self.operator.due(port)).min() else {
            return &[];
        };
        if needs.0 != due {
            needs.0 = due;
            needs.1.clear();
            gate.frontier.needs(due, context, &mut |stream, watermark| needs.1.push((stream, watermark)));
        }
        &needs.1
    }

    pub fn size(&self) -> usize {
        self.operator.size() + self.ports.iter().flat_map(|port| &port.lows).map(|(_, lows)| lows.size()).sum::<usize>()
    }

    pub fn save(&mut self, out: &mut Vec<u8>) {
        for Port { passed, late, lows, .. } in &self.ports {
            [*passed, *late].into_iter().for_each(|frontier| put_int(frontier, out));
            lows.iter().for_each(|(_, lows)| lows.save(out));
        }
        let mut state = Vec::new();
        self.operator.save(&mut state);
        put_bytes(&state, out);
    }

    pub fn restore(&mut self, saved: &mut Reader<'_>) -> Result<()> {
        for port in &mut self.ports {
            (port.passed, port.late) = (saved.int()?, saved.int()?);
            port.lows.iter_mut().try_for_each(|(_, lows)| Lows::restore(saved).map(|restored| *lows = restored))?;
        }
        self.operator.restore(saved.bytes()?)
    }
}

fn length(interval: &Expr, context: &Context) -> Result<i64> {
    match interval.evaluate_constant(context)? {
        Value::Interval(length) if length.months == 0 && length.days == 0 && length.micros > 0 => Ok(length.micros),
        _ => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "a window's length must be positive")),
    }
}
