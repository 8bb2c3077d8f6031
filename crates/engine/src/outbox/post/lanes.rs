//! The messages that are due, as ids in *lanes* that take turns: one lane for each address, under its host and channel.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use hashbrown::HashMap;
use tidewatch_sql::catalog::Transport;
use tidewatch_types::TableId;

/// How many messages may have been taken and not yet reported.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A webhook's host is the authority in its URL. Any other channel has just one.
    pub per_host: usize,
    /// It does not bind a file channel, whose messages come in order whatever their addresses.
    pub per_address: usize,
}

/// Hosts and addresses are known by their hashes. Two that collide only share their turns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Lane {
    channel: TableId,
    host: u64,
    address: u64,
}

/// The hash that stands for every address of a file channel. No other is even.
const ANY: u64 = 0;

#[derive(Default)]
pub(super) struct Lanes {
    waiting: BTreeSet<(Lane, i64)>,
    /// How many messages have been taken from each lane, and from each host.
    taken: HashMap<Lane, usize>,
    taken_of_host: HashMap<(TableId, u64), usize>,
    /// Whose turn it was last, in each channel and in each host that has messages waiting.
    last_host: HashMap<TableId, u64>,
    last_address: HashMap<(TableId, u64), u64>,
}

impl Lane {
    pub fn of(channel: TableId, transport: &Transport, address: &str) -> Self {
        let hash = |text: &str| foldhash::quality::FixedState::default().hash_one(text) | 1;
        let (host, address) = match transport {
            Transport::File { .. } => (ANY, ANY),
            Transport::Smtp(_) => (ANY, hash(address)),
            Transport::Webhook(_) => {
                let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
                let authority = rest.split(['/', '?', '#']).next().and_then(|it| it.rsplit('@').next());
                (hash(&authority.unwrap_or_default().to_ascii_lowercase()), hash(address))
            }
        };
        Self { channel, host, address }
    }
}

impl Lanes {
    pub fn push(&mut self, lane: Lane, id: i64) {
        self.waiting.insert((lane, id));
    }

    /// Takes the oldest message of the next lane that has room. It counts until it [leaves](Self::leave).
    pub fn pop(&mut self, channel: TableId, limits: Limits) -> Option<(Lane, i64)> {
        let first_host = |hosts: RangeInclusive<u64>| Some(self.first(channel, hosts, 0..=u64::MAX)?.0.host);
        let (lane, id) = turns(self.last_host.get(&channel), first_host)
            .filter(|&host| self.taken_of_host.get(&(channel, host)).unwrap_or(&0) < &limits.per_host)
            .find_map(|host| self.next_of_host(channel, host, limits.per_address))?;
        let host = (channel, lane.host);
        self.waiting.remove(&(lane, id));
        *self.taken.entry(lane).or_default() += 1;
        *self.taken_of_host.entry(host).or_default() += 1;
        self.last_host.insert(channel, lane.host);
        match self.first(channel, lane.host..=lane.host, 0..=u64::MAX) {
            Some(_) => self.last_address.insert(host, lane.address),
            None => self.last_address.remove(&host),
        };
        Some((lane, id))
    }

    pub fn leave(&mut self, lane: Lane) {
        count_down(&mut self.taken, lane);
        count_down(&mut self.taken_of_host, (lane.channel, lane.host));
    }

    /// Takes all the messages of a channel.
    pub fn clear(&mut self, channel: TableId) -> Vec<i64> {
        self.last_host.remove(&channel);
        self.last_address.retain(|(own, _), _| *own != channel);
        self.waiting.extract_if(.., |(lane, _)| lane.channel == channel).map(|(_, id)| id).collect()
    }

    fn next_of_host(&self, channel: TableId, host: u64, most: usize) -> Option<(Lane, i64)> {
        let has_room =
            |&address: &u64| address == ANY || self.taken.get(&Lane { channel, host, address }).unwrap_or(&0) < &most;
        let first_address = |addresses| Some(self.first(channel, host..=host, addresses)?.0.address);
        let address = turns(self.last_address.get(&(channel, host)), first_address).find(has_room)?;
        self.first(channel, host..=host, address..=address)
    }

    fn first(
        &self,
        channel: TableId,
        hosts: RangeInclusive<u64>,
        addresses: RangeInclusive<u64>,
    ) -> Option<(Lane, i64)> {
        let from = Lane { channel, host: *hosts.start(), address: *addresses.start() };
        let to = Lane { channel, host: *hosts.end(), address: *addresses.end() };
        self.waiting.range((from, i64::MIN)..=(to, i64::MAX)).next().copied()
    }
}

/// Goes once round a set of hashes, from after `last`. `first` gives the least that the set has within a range.
fn turns(last: Option<&u64>, first: impl Fn(RangeInclusive<u64>) -> Option<u64> + Copy) -> impl Iterator<Item = u64> {
    let sweep = move |mut from: Option<u64>, to: u64| {
        std::iter::from_fn(move || {
            let found = first(from.filter(|&from| from <= to)?..=to)?;
            from = found.checked_add(1);
            Some(found)
        })
    };
    let last = last.copied().unwrap_or(u64::MAX);
    sweep(last.checked_add(1), u64::MAX).chain(sweep(Some(0), last))
}

fn count_down<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: K) {
    counts.entry(key).and_replace_entry_with(|_, count| (count > 1).then(|| count - 1));
}
