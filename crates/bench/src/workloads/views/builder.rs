//! Makes up queries as the users of a view builder would, each of a shape that none before it had.
//!
//! A view has one selective filter, its *anchor*, and up to three more. A few symbols are *quiet*: no anchor admits
//! them or any of their orders, so writes to those rows change no view.

use std::collections::HashSet;
use std::ops::Range;

use fastrand::Rng;

use crate::market::{Data, MAX_QTY, Order, Price, STATUSES, Symbol, Trader};

const ORDER_COLUMNS: &[&str] = &["o.id", "o.trader", "o.symbol", "o.qty", "o.px", "o.status"];
const QUOTE_COLUMNS: &[&str] = &["q.symbol", "q.bid", "q.ask", "q.ask - q.bid"];
const ORDER_FILTERS: &[&str] = &["o.status", "o.qty", "o.px", "o.qty * o.px"];
const QUOTE_FILTERS: &[&str] = &["q.bid", "q.ask"];
const GROUPS: &[&str] = &["o.trader", "o.symbol", "o.status"];
const ORDER_AGGREGATES: &[&str] = &["count(*)", "sum(o.qty)", "sum(o.qty * o.px)", "min(o.px)", "max(o.px)"];
const QUOTE_AGGREGATES: &[&str] = &["sum(o.qty * q.bid)", "max(q.ask)"];
/// About how many rows an anchor that is a range admits.
const RANGE_ROWS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Orders,
    Quotes,
    Both,
}

impl Source {
    fn tables(self) -> &'static str {
        match self {
            Self::Orders => "orders o",
            Self::Quotes => "quotes q",
            Self::Both => "orders o JOIN quotes q ON q.symbol = o.symbol",
        }
    }

    fn offers(self, of_orders: &[&'static str], of_quotes: &[&'static str]) -> Vec<&'static str> {
        match self {
            Self::Orders => of_orders.to_vec(),
            Self::Quotes => of_quotes.to_vec(),
            Self::Both => [of_orders, of_quotes].concat(),
        }
    }
}

struct Filter {
    column: &'static str,
    operator: &'static str,
    operand: String,
}

pub struct Builder<'a> {
    data: &'a Data,
    random: Rng,
    quiet_orders: Vec<usize>,
    /// The shapes so far, without their constants or their select lists.
    shapes: HashSet<String>,
}

impl<'a> Builder<'a> {
    pub fn new(data: &'a Data) -> Self {
        let quiet_orders = data.order_ids(|order| quiet_symbols(data).contains(&order.symbol.0));
        Self { data, random: Rng::with_seed(4), quiet_orders, shapes: HashSet::new() }
    }

    pub fn quiet_orders(&self) -> impl Iterator<Item = usize> {
        self.quiet_orders.iter().copied()
    }

    pub fn quiet_symbols(&self) -> Range<usize> {
        quiet_symbols(self.data)
    }

    pub fn view(&mut self) -> String {
        loop {
            if let Some(view) = self.attempt() {
                return view;
            }
        }
    }

    /// Gives nothing if its anchor admits a quiet row, or its shape is not new.
    fn attempt(&mut self) -> Option<String> {
        let source = self.pick(&[Source::Orders, Source::Orders, Source::Both, Source::Both, Source::Quotes]);
        let anchor = if source == Source::Quotes { self.quote_anchor() } else { self.order_anchor() }?;
        let mut columns = source.offers(ORDER_FILTERS, QUOTE_FILTERS);
        columns.retain(|&column| column != anchor.column);
        let mut filters = vec![anchor];
        filters.extend(self.some(&columns, 0..4).into_iter().map(|column| self.filter(column)));
        let (select, ending) = self.presentation(source);

        let tables = source.tables();
        let tests: Vec<_> = filters.iter().map(|filter| (filter.column, filter.operator)).collect();
        let conditions: Vec<_> = filters
            .iter()
            .map(|Filter { column, operator, operand }| format!("{column} {operator} {operand}"))
            .collect();
        let is_new = self.shapes.insert(format!("{tables} {tests:?} {ending}"));
        is_new.then(|| format!("SELECT {select} FROM {tables} WHERE {}{ending}", conditions.join(" AND ")))
    }

    fn order_anchor(&mut self) -> Option<Filter> {
        let (orders, traders) = (&self.data.orders, self.data.traders);
        let quiet = || self.quiet_orders.iter().map(|&id| &orders[id]);
        let (filter, admits_quiet) = match self.random.u8(..6) {
            0..3 => {
                let chosen = members(&mut self.random, 0..traders, Trader);
                (one_of("o.trader", &chosen), quiet().any(|order: &Order| chosen.contains(&order.trader)))
            }
            3 => (self.symbol_anchor("o.symbol"), false),
            4 => {
                let first = self.random.usize(..orders.len());
                let last = first + RANGE_ROWS;
                (between("o.id", first, last), self.quiet_orders.iter().any(|id| (first..=last).contains(id)))
            }
            _ => price_anchor(&mut self.random, "o.px", orders.len(), quiet().map(|order| order.px)),
        };
        (!admits_quiet).then_some(filter)
    }

    fn quote_anchor(&mut self) -> Option<Filter> {
        if self.random.bool() {
            return Some(self.symbol_anchor("q.symbol"));
        }
        let quiet = self.data.bids[self.quiet_symbols()].iter().copied();
        let (filter, admits_quiet) = price_anchor(&mut self.random, "q.bid", self.data.bids.len(), quiet);
        (!admits_quiet).then_some(filter)
    }

    fn symbol_anchor(&mut self, column: &'static str) -> Filter {
        let active = self.quiet_symbols().end..self.data.bids.len();
        one_of(column, &members(&mut self.random, active, Symbol))
    }

    fn filter(&mut self, column: &'static str) -> Filter {
        if column == "o.status" {
            let statuses = self.some(&STATUSES, 1..4);
            let differs = Filter { column, operator: "<>", operand: format!("'{}'", statuses[0]) };
            return if self.random.u8(..3) == 0 { differs } else { one_of(column, &statuses) };
        }
        let operator = self.pick(&["<", "<=", ">", ">=", "<>", "BETWEEN"]);
        let mut values = [(); 2].map(|()| match column {
            "o.qty" => self.random.usize(1..=MAX_QTY),
            "o.qty * o.px" => Price::random(&mut self.random).0 * MAX_QTY / 2,
            _ => Price::random(&mut self.random).0,
        });
        let show = |value: usize| if column == "o.qty" { value.to_string() } else { Price(value).to_string() };
        if operator == "BETWEEN" {
            values.sort_unstable();
            return between(column, show(values[0]), show(values[1]));
        }
        Filter { column, operator, operand: show(values[0]) }
    }

    /// The select list, and what follows the filters: nothing, a grouping, or an order and a limit.
    fn presentation(&mut self, source: Source) -> (String, String) {
        let columns = self.some(&source.offers(ORDER_COLUMNS, QUOTE_COLUMNS), 2..7).join(", ");
        match if source == Source::Quotes { 0 } else { self.random.u8(..10) } {
            0..5 => (columns, String::new()),
            5..8 => {
                let groups = self.some(GROUPS, 1..3).join(", ");
                let aggregates = self.some(&source.offers(ORDER_AGGREGATES, QUOTE_AGGREGATES), 1..4).join(", ");
                (format!("{groups}, {aggregates}"), format!(" GROUP BY {groups}"))
            }
            _ => (columns, format!(" ORDER BY {}, o.id LIMIT 20", self.pick(&["o.qty DESC", "o.px", "o.px DESC"]))),
        }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    /// Some of the options, in their order, so that no two shapes differ only in that.
    fn some(&mut self, options: &[&'static str], count: Range<usize>) -> Vec<&'static str> {
        let (mut kept, count) = (options.to_vec(), self.random.usize(count));
        while kept.len() > count {
            kept.remove(self.random.usize(..kept.len()));
        }
        kept
    }
}

fn quiet_symbols(data: &Data) -> Range<usize> {
    0..data.bids.len().div_ceil(1000)
}

/// One or three of a range.
fn members<T>(random: &mut Rng, range: Range<usize>, make: fn(usize) -> T) -> Vec<T> {
    let count = if random.bool() { 1 } else { 3 };
    (0..count).map(|_| make(random.usize(range.clone()))).collect()
}

/// A range of prices in a table of so many rows, and whether it admits a quiet price, as it is or a cent higher.
fn price_anchor(
    random: &mut Rng,
    column: &'static str,
    rows: usize,
    mut quiet: impl Iterator<Item = Price>,
) -> (Filter, bool) {
    let low = Price::random(random).0;
    let high = low + (Price::SPAN * RANGE_ROWS / rows).min(Price::SPAN / 20);
    (between(column, Price(low), Price(high)), quiet.any(|price| (low - 1..=high).contains(&price.0)))
}

fn between<T: std::fmt::Display>(column: &'static str, low: T, high: T) -> Filter {
    Filter { column, operator: "BETWEEN", operand: format!("{low} AND {high}") }
}

fn one_of(column: &'static str, values: &[impl std::fmt::Display]) -> Filter {
    let list = values.iter().map(|value| format!("'{value}'")).collect::<Vec<_>>().join(", ");
    match values {
        [_] => Filter { column, operator: "=", operand: list },
        _ => Filter { column, operator: "IN", operand: format!("({list})") },
    }
}
