//! What each query must come to, worked out from the events by plain loops.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use nexmark::event::Event;

const SECOND: u64 = 1000;
const WINDOW: u64 = 10 * SECOND;
const DAY: u64 = 86_400 * SECOND;

/// How many rows a result has, and the sum of its column `price` if it is kept and has one.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub rows: usize,
    pub prices: Option<usize>,
}

/// As much of the events as the answers depend on.
#[derive(Default)]
pub struct Facts {
    people: HashMap<usize, Person>,
    auctions: HashMap<usize, Auction>,
    bids: Vec<Bid>,
    channels: HashSet<(String, u64)>,
    bids_with_channel_id: usize,
}

struct Person {
    at: u64,
    is_local: bool,
}

struct Auction {
    at: u64,
    expires: u64,
    seller: usize,
    category: usize,
}

struct Bid {
    at: u64,
    auction: usize,
    bidder: usize,
    price: usize,
}

impl Facts {
    pub fn note(&mut self, event: &Event) {
        let at = event.timestamp();
        match event {
            Event::Person(person) => {
                self.people.insert(person.id, Person { at, is_local: ["or", "id", "ca"].contains(&&*person.state) });
            }
            Event::Auction(it) => {
                self.auctions
                    .insert(it.id, Auction { at, expires: it.expires, seller: it.seller, category: it.category });
            }
            Event::Bid(bid) => {
                self.bids.push(Bid { at, auction: bid.auction, bidder: bid.bidder, price: bid.price });
                self.channels.insert((bid.channel.clone(), at / DAY));
                let is_named = ["Apple", "Google", "Facebook", "Baidu"].contains(&&*bid.channel);
                self.bids_with_channel_id += usize::from(is_named || bid.url.contains("&channel_id="));
            }
        }
    }

    pub fn answer(&self, query: usize) -> Answer {
        let bids = || self.bids.iter();
        let sellers =
            || self.auctions.values().filter_map(|auction| Some((auction, self.people.get(&auction.seller)?)));
        let rows = match query {
            2 => bids().filter(|bid| bid.auction.is_multiple_of(123)).count(),
            3 => sellers().filter(|(auction, seller)| auction.category == 10 && seller.is_local).count(),
            4 => return self.average_sales(|auction| auction.category, usize::MAX),
            5 => distinct(bids().flat_map(|bid| (0..5).map(|back| bid.at / (2 * SECOND) - back))),
            6 => return self.average_sales(|auction| auction.seller, 10),
            7 => distinct(bids().map(|bid| bid.at / WINDOW)),
            8 => distinct(sellers().filter(|(it, seller)| it.at / WINDOW == seller.at / WINDOW).map(|it| it.0.seller)),
            9 => self.sales().len(),
            11 => self.sessions(),
            // The clock moves too little to leave the first window.
            12 => distinct(bids().map(|bid| bid.bidder)),
            14 => bids().filter(|bid| (1_000_000_001..50_000_000_000).contains(&(908 * bid.price))).count(),
            15 => distinct(bids().map(|bid| bid.at / DAY)),
            16 => self.channels.len(),
            17 => distinct(bids().map(|bid| (bid.auction, bid.at / DAY))),
            18 => {
                return kept(
                    bids().map(|it| ((it.bidder, it.auction), it.price)).collect::<HashMap<_, _>>().into_values(),
                );
            }
            19 => return kept(largest(bids().map(|bid| (bid.auction, bid.price)), 10).flatten()),
            20 => bids().filter(|bid| self.auctions.get(&bid.auction).is_some_and(|it| it.category == 10)).count(),
            21 => self.bids_with_channel_id,
            _ => self.bids.len(),
        };
        Answer { rows, prices: None }
    }

    /// The winning price of each auction that had a bid while it was open.
    fn sales(&self) -> HashMap<usize, usize> {
        let mut prices = HashMap::new();
        for bid in &self.bids {
            if self.auctions.get(&bid.auction).is_some_and(|auction| (auction.at..=auction.expires).contains(&bid.at)) {
                let price = prices.entry(bid.auction).or_default();
                *price = bid.price.max(*price);
            }
        }
        prices
    }

    /// For each group of auctions, the rounded average price of its last so many sales.
    fn average_sales(&self, group: impl Fn(&Auction) -> usize, last: usize) -> Answer {
        let sales = self.sales().into_iter().map(|(id, price)| (group(&self.auctions[&id]), (id, price)));
        kept(
            largest(sales, last)
                .map(|sales| (sales.iter().map(|sale| sale.1).sum::<usize>() + sales.len() / 2) / sales.len()),
        )
    }

    fn sessions(&self) -> usize {
        let mut latest = HashMap::new();
        self.bids.iter().filter(|bid| latest.insert(bid.bidder, bid.at).is_none_or(|at| bid.at - at >= WINDOW)).count()
    }
}

fn distinct<T: Eq + Hash>(values: impl Iterator<Item = T>) -> usize {
    let mut seen = HashSet::new();
    values.map(|value| usize::from(seen.insert(value))).sum()
}

/// The largest so many values of each key.
fn largest<T: Ord>(pairs: impl Iterator<Item = (usize, T)>, count: usize) -> impl Iterator<Item = Vec<T>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups.into_values().map(move |mut values| {
        values.sort_unstable();
        values.split_off(values.len().saturating_sub(count))
    })
}

fn kept(prices: impl Iterator<Item = usize>) -> Answer {
    let (rows, sum) = prices.fold((0, 0), |(rows, sum), price| (rows + 1, sum + price));
    Answer { rows, prices: Some(sum) }
}
