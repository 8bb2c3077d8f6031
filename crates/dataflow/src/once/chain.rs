//! A *chain*: operators, one on top of another, that work on each batch by itself.
//!
//! Once a chain has read much, spare cores take portions of its input through it. The caller still reads the input and
//! gets the rows, and any error, in their order, so the result is that of one core. An aggregate can have each portion
//! [folded](Fold) there too.

use std::cell::OnceCell;
use std::sync::Arc;

use tidewatch_plan::{Map, Match, Operator, Plan};
use tidewatch_types::Result;
use tidewatch_types::budget::{self, Held};

use super::joins::Right;
use super::{Run, Source, just, pull};
use crate::Ahead;
use crate::changes::Changes;
use crate::operators::groups::Groups;

/// In bytes of input: enough to be worth handing to another thread. A chain reads its first portion alone.
const PORTION: usize = 1 << 20;
/// Likewise where every row is looked up in a table, which takes far longer.
const LOOKUP_PORTION: usize = 64 << 10;
/// What a portion makes beyond this is left for the caller to ask for.
const MOST_MADE: usize = 2 << 20;
/// Reading ahead must not take a query past its limit, so that must leave room for this many of the largest batch.
const SPARE_BATCHES: usize = 32;

enum Link {
    Map(Arc<Map>),
    Lookup(Plan, Arc<Match>),
    Join(Arc<Right>),
}

/// Aggregates a portion's rows, in the cache of the core that has made them.
pub(super) type Fold = Arc<dyn Fn(Source) -> Result<(Groups, Held)> + Send + Sync>;

pub(super) enum Made<Rows = Changes> {
    Rows(Rows),
    Groups(Box<(Groups, Held)>),
}

pub(super) struct Chain {
    run: Arc<Run>,
    /// The top one is first.
    links: Vec<Link>,
    below: Plan,
    recurses: OnceCell<bool>,
    /// None once it has ended.
    input: Option<Source>,
    /// How many bytes of that it has read alone.
    read: usize,
    /// The bytes of the largest batch that it has given.
    largest: usize,
    current: Source,
    ahead: Ahead<Made<Source>>,
}

impl Run {
    fn link(self: &Arc<Self>, plan: &Plan) -> Option<Link> {
        match &plan.operator {
            Operator::Map(spec) => Some(Link::Map(spec.clone())),
            Operator::Match(spec) if spec.stream.is_none() && !spec.is_scan() => {
                Some(Link::Lookup(plan.clone(), spec.clone()))
            }
            Operator::Join(spec) if spec.range.is_none() => {
                Some(Link::Join(Right::new(spec, &plan.inputs[1], self.open(&plan.inputs[1]))))
            }
            _ => None,
        }
    }
}

impl Chain {
    /// Opens the longest that ends in this operator and has at most so many. A profile must stand between every two.
    pub fn new(run: &Arc<Run>, mut plan: &Plan, most: usize) -> Self {
        let mut links = Vec::new();
        while links.len() < most
            && let Some(link) = run.link(plan)
        {
            links.push(link);
            plan = &plan.inputs[0];
        }
        Self {
            run: run.clone(),
            links,
            below: plan.clone(),
            recurses: OnceCell::new(),
            input: Some(run.open(plan)),
            read: 0,
            largest: MOST_MADE,
            current: Box::new(|| Ok(None)),
            ahead: Ahead::default(),
        }
    }

    pub fn next_rows(&mut self) -> Result<Option<Changes>> {
        Ok(self.next(None)?.map(|made| match made {
            Made::Rows(changes) => changes,
            Made::Groups(_) => unreachable!("nothing has been folded"),
        }))
    }

    /// A `fold` is applied to the portions that are begun in this call.
    pub fn next(&mut self, fold: Option<&Fold>) -> Result<Option<Made>> {
        loop {
            if let Some(changes) = (self.current)()? {
                self.largest = self.largest.max(changes.cost());
                return Ok(Some(Made::Rows(changes)));
            }
            while (fold.is_some() || !self.links.is_empty())
                && self.is_worth_sharing()
                && !self.ahead.is_full()
                && let Some(portion) = self.portion()
            {
                let (source, fold) = (self.through(portion), fold.cloned());
                self.ahead.push(move || match fold {
                    Some(fold) => fold(source).map(|groups| Made::Groups(Box::new(groups))),
                    None => Ok(Made::Rows(begun(source))),
                });
            }
            match self.ahead.pop()? {
                Some(Made::Rows(next)) => self.current = next,
                Some(Made::Groups(groups)) => return Ok(Some(Made::Groups(groups))),
                None => {
                    let next = self.input.as_mut().map_or(Ok(None), |input| input())?;
                    let Some(changes) = next else { return Ok(None) };
                    self.read += changes.cost();
                    self.current = self.through(just(changes));
                }
            }
        }
    }

    fn is_worth_sharing(&self) -> bool {
        // To read ahead in a recursion could take for ever.
        let recurses = || self.below.nodes().iter().any(|node| matches!(node.operator, Operator::Recurse(_)));
        self.run.may_share
            && self.read >= self.portion_size()
            && self.links.iter().all(Link::is_shareable)
            && budget::room() / SPARE_BATCHES >= self.largest
            && !self.recurses.get_or_init(recurses)
    }

    fn portion_size(&self) -> usize {
        if let Some(Link::Lookup(..)) = self.links.last() { LOOKUP_PORTION } else { PORTION }
    }

    fn portion(&mut self) -> Option<Source> {
        let size = self.portion_size();
        let (portion, has_more) = Read::some(self.input.as_mut()?, size);
        self.input.take_if(|_| !has_more);
        (!portion.batches.is_empty()).then(|| portion.then(Box::new(|| Ok(None))))
    }

    fn through(&self, input: Source) -> Source {
        self.links.iter().rev().fold(input, |input, link| match link {
            Link::Map(spec) => self.run.clone().map(spec.clone(), input),
            Link::Lookup(plan, spec) => self.run.clone().lookup(plan.clone(), spec.clone(), input),
            Link::Join(right) => self.run.clone().hash_join(right.clone(), input),
        })
    }
}

impl Link {
    /// Only the caller reads a join's right side, for other operators may share that.
    fn is_shareable(&self) -> bool {
        !matches!(self, Self::Join(right) if !right.is_held())
    }
}

/// The same source, with its first batches made already.
fn begun(mut source: Source) -> Source {
    Read::some(&mut source, MOST_MADE).0.then(source)
}

/// Batches that have been read before they are wanted. Only the last can be an error.
#[derive(Default)]
struct Read {
    batches: Vec<Result<Changes>>,
    held: Held,
}

impl Read {
    /// Reads about so many bytes, and says whether the source may have more.
    fn some(source: &mut Source, bytes: usize) -> (Self, bool) {
        let mut read = Self::default();
        for next in pull(source) {
            read.held.add(next.as_ref().map_or(0, Changes::cost));
            let has_more = next.is_ok();
            read.batches.push(next);
            if !has_more || read.held.bytes() >= bytes {
                return (read, has_more);
            }
        }
        (read, false)
    }

    fn then(self, mut rest: Source) -> Source {
        let (mut batches, mut held) = (self.batches.into_iter(), self.held);
        Box::new(move || {
            let Some(next) = batches.next().transpose()? else { return rest() };
            held.set(held.bytes() - next.cost());
            Ok(Some(next))
        })
    }
}
