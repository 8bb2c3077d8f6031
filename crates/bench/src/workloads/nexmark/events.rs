//! Nexmark's people, auctions and bids, as lines of CSV. The test against PostgreSQL uses this file too.

use std::io::{self, Write};

use jiff::Timestamp;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};

/// One kind of event.
pub struct Input {
    pub name: &'static str,
    pub columns: &'static str,
}

pub const INPUTS: [Input; 3] = [
    Input {
        name: "people",
        columns: "id bigint, name text, email text, card text, city text, state text, at timestamp, extra text",
    },
    Input {
        name: "auctions",
        columns: "id bigint, item text, description text, initial_bid bigint, reserve bigint, at timestamp, \
                  expires timestamp, seller bigint, category bigint, extra text",
    },
    Input {
        name: "bids",
        columns: "auction bigint, bidder bigint, price bigint, channel text, url text, at timestamp, extra text",
    },
];

/// The same endless events every time, in order of time. Times are milliseconds from 1970.
pub fn events(start: u64, per_second: usize) -> impl Iterator<Item = Event> {
    let (first_rate, next_rate) = (per_second, per_second);
    EventGenerator::new(NexmarkConfig { base_time: start, first_rate, next_rate, ..NexmarkConfig::default() })
}

/// The place in [`INPUTS`] of an event's kind.
pub fn input_of(event: &Event) -> usize {
    match event {
        Event::Person(_) => 0,
        Event::Auction(_) => 1,
        Event::Bid(_) => 2,
    }
}

/// No value needs quotes.
pub fn write_line(event: &Event, out: &mut impl Write) -> io::Result<()> {
    let at = time(event.timestamp());
    match event {
        Event::Person(Person { id, name, email_address, credit_card, city, state, extra, .. }) => {
            writeln!(out, "{id},{name},{email_address},{credit_card},{city},{state},{at},{extra}")
        }
        Event::Auction(Auction {
            id,
            item_name,
            description,
            initial_bid,
            reserve,
            expires,
            seller,
            category,
            extra,
            ..
        }) => {
            let expires = time(*expires);
            writeln!(
                out,
                "{id},{item_name},{description},{initial_bid},{reserve},{at},{expires},{seller},{category},{extra}"
            )
        }
        Event::Bid(Bid { auction, bidder, price, channel, url, extra, .. }) => {
            writeln!(out, "{auction},{bidder},{price},{channel},{url},{at},{extra}")
        }
    }
}

/// A time in UTC, as SQL writes it.
pub fn time(millis: u64) -> String {
    let time = Timestamp::from_millisecond(millis as i64).expect("events are of this era");
    time.strftime("%F %T%.3f").to_string()
}
