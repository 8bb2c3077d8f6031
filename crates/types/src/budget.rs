//! Limits on the memory and time of a piece of work, which hold wherever in it they are passed.
//!
//! Work runs [`within`] a [`Budget`]. Whatever grows with its input says so through a [`Held`], whatever is about to make
//! something large [claims](claim) it, and long loops [`spend`]. If the budget says no, the stack unwinds to `within`,
//! which gives the error. So inner loops carry no `Result`, and what the work was changing must then be thrown away.
//! Outside any budget none of this does anything.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use crate::Result;

/// A budget hears only of changes of this many bytes, so small work never calls it.
const USUAL_GRAIN: usize = 32 << 10;
/// It is asked whether to go on after work on about this many rows.
const STRETCH: usize = 16 << 10;
/// Less than this is made without asking.
const LEAST_CLAIM: usize = 1 << 20;

pub trait Budget: Send + Sync {
    /// Notes that something which took `from` bytes now takes `to`, even if it fails. An error stops the work, and is
    /// never given for shrinking.
    fn resize(&self, from: usize, to: usize) -> Result<()>;

    /// The least change that it wants to hear of.
    fn grain(&self) -> usize {
        USUAL_GRAIN
    }

    /// How many more bytes it can spare for what only makes the work quicker.
    fn room(&self) -> usize {
        0
    }
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Budget>>> = const { RefCell::new(None) };
    static GRAIN: Cell<usize> = const { Cell::new(USUAL_GRAIN) };
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// Puts back the budget that was current before.
struct Scope(Option<Arc<dyn Budget>>, usize);

impl Scope {
    fn enter(budget: Arc<dyn Budget>) -> Self {
        let grain = GRAIN.replace(budget.grain());
        Self(CURRENT.replace(Some(budget)), grain)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        GRAIN.set(self.1);
        CURRENT.replace(self.0.take());
    }
}

pub fn current() -> Option<Arc<dyn Budget>> {
    CURRENT.with_borrow(Clone::clone)
}

pub fn room() -> usize {
    CURRENT.with_borrow(|budget| budget.as_ref().map_or(usize::MAX, |budget| budget.room()))
}

pub fn within<T>(budget: Arc<dyn Budget>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _scope = Scope::enter(budget);
    catch(work)
}

/// Gives the error if the current budget stops this part of the work. A part that is small is never stopped.
pub fn attempt<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    SPENT.set(0);
    catch(work)
}

/// What a budget unwinds with is an [`Error`](crate::Error). A panic goes on its way.
fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|cause| Err(*cause.downcast().unwrap_or_else(|panic| resume_unwind(panic))))
}

/// Asks before this many bytes are allocated at once.
#[inline]
pub fn claim(bytes: usize) {
    if bytes >= LEAST_CLAIM {
        ask(bytes);
    }
}

/// Notes work on this many rows, and now and then asks whether to go on.
#[inline]
pub fn spend(rows: usize) {
    SPENT.set(SPENT.get() + rows);
    if SPENT.get() >= STRETCH {
        SPENT.set(0);
        ask(0);
    }
}

#[cold]
fn ask(bytes: usize) {
    obey(Held::of(current()).tell(bytes));
}

#[inline]
fn obey(verdict: Result<()>) {
    if let Err(error) = verdict {
        resume_unwind(Box::new(error));
    }
}

/// Bytes that count against a budget until this is dropped. By default that is the one in which it first grows large.
#[derive(Default)]
pub struct Held {
    bytes: usize,
    /// What the budget last heard.
    told: usize,
    budget: Option<Arc<dyn Budget>>,
}

impl Held {
    pub fn of(budget: Option<Arc<dyn Budget>>) -> Self {
        Self { bytes: 0, told: 0, budget }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn set(&mut self, bytes: usize) {
        obey(self.try_set(bytes));
    }

    #[inline]
    pub fn add(&mut self, bytes: usize) {
        obey(self.try_add(bytes));
    }

    /// Gives the budget's error and does not unwind, so it can be used outside [`within`].
    #[inline]
    pub fn try_set(&mut self, bytes: usize) -> Result<()> {
        self.bytes = bytes;
        if bytes.abs_diff(self.told) < GRAIN.get() { Ok(()) } else { self.tell(bytes) }
    }

    #[inline]
    pub fn try_add(&mut self, bytes: usize) -> Result<()> {
        self.try_set(self.bytes.saturating_add(bytes))
    }

    fn tell(&mut self, bytes: usize) -> Result<()> {
        // No machine has this much, and sums of it cannot overflow.
        let bytes = bytes.min(usize::MAX >> 12);
        self.budget = self.budget.take().or_else(current);
        self.budget.as_ref().map_or(Ok(()), |budget| budget.resize(std::mem::replace(&mut self.told, bytes), bytes))
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if self.told > 0 {
            _ = self.tell(0);
        }
    }
}

/// A size as `pg_size_pretty` writes it.
pub fn size_text(bytes: usize) -> String {
    let units = [("TB", 40), ("GB", 30), ("MB", 20), ("kB", 10)];
    match units.into_iter().find(|(_, shift)| bytes as u64 >> shift >= 10) {
        Some((unit, shift)) => format!("{} {unit}", (bytes as u64 >> (shift - 1)).div_ceil(2)),
        None => format!("{bytes} bytes"),
    }
}
