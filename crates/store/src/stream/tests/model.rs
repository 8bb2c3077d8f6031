//! Random commits, syncs and restarts, against a list of the commits.

use fastrand::Rng;

use super::*;

#[derive(Clone)]
struct Commit {
    number: u64,
    watermark: i64,
    /// The ROWTIME and the number of each.
    rows: Vec<[i64; 2]>,
}

#[derive(Clone)]
struct Model {
    commits: Vec<Commit>,
    appended: i64,
    watermark: i64,
    horizon: i64,
}

impl Model {
    fn rows(&self) -> impl Iterator<Item = [i64; 2]> {
        self.commits.iter().flat_map(|commit| &commit.rows).copied()
    }

    fn append(&mut self, bench: &mut Bench, random: &mut Rng, retention: Option<i64>, largest: usize) {
        let now = self.watermark.max(0);
        let time = |random: &mut Rng| match random.u32(..3000) {
            0 => now + 1_000_000,
            1..30 => now - random.i64(0..1000),
            _ => now + random.i64(0..20),
        };
        let sizes: Vec<_> = (0..random.usize(..3)).map(|_| random.usize(..=largest)).collect();
        let times: Vec<Vec<_>> = sizes.iter().map(|&size| (0..size).map(|_| time(random)).collect()).collect();
        self.watermark = now + random.i64(0..if largest > 2 { 200 } else { 2 });
        self.horizon = retention.map_or(NEVER, |retention| self.watermark - retention);
        let width = if largest == 40 { 60_000 } else { 0 };
        let batches = times.iter().map(|times| rows(times.iter().copied(), width)).collect();
        let append = bench.append(batches, self.watermark, self.horizon);
        assert_eq!(append.first_row, self.appended);
        let rows: Vec<_> = times.concat().into_iter().zip(self.appended..).map(Into::into).collect();
        self.appended += rows.len() as i64;
        self.commits.push(Commit { number: append.commit, watermark: self.watermark, rows });
    }

    fn check(&self, stream: &Stream, random: &mut Rng) {
        let Some(last) = self.commits.last() else { return assert_eq!(stream.appended(), 0) };
        assert_eq!(
            (stream.last_commit(), stream.appended(), stream.watermark(), stream.horizon()),
            (last.number, self.appended, self.watermark, self.horizon)
        );
        assert_eq!(stream.latest(), self.rows().map(|[time, _]| time).max().unwrap_or(i64::MIN));
        let oldest = self.rows().map(|[time, _]| time).filter(|&time| time >= self.horizon).min();
        assert!(stream.oldest() <= oldest && stream.oldest() >= oldest.map(|_| self.horizon));
        for _ in 0..2 {
            let mut time = || if random.u8(..5) == 0 { i64::MIN } else { random.i64(-10..self.watermark + 30) };
            let (from, to) = (time(), time().max(time()).max(time()));
            let after = random.u64(..=last.number).max(random.u64(..=last.number));
            self.check_scan(stream, from, to, random.i64(0..=self.appended) * i64::from(random.bool()));
            self.check_replay(stream, after, from);
            self.check_losses(stream, after, from);
        }
    }

    fn check_scan(&self, stream: &Stream, from: i64, to: i64, from_row: i64) {
        let wanted = |&[time, row]: &[i64; 2]| (from.max(self.horizon)..=to).contains(&time) && row >= from_row;
        let found: Vec<_> = stream.scan(&[0, 1, 2], from..=to, from_row).flat_map(|it| read(&it.unwrap())).collect();
        assert!(found.iter().copied().eq(self.rows().filter(wanted)));
        assert_eq!(stream.scan(&[], from..=to, from_row).map(|it| it.unwrap().rows).sum::<usize>(), found.len());
    }

    fn check_replay(&self, stream: &Stream, after: u64, from: i64) {
        let from = from.max(self.horizon);
        let mut items = stream.replay(&[0, 1, 2], after, from).map(Result::unwrap).peekable();
        let (mut was_skipped, mut previous) = (false, None);
        for commit in self.commits.iter().filter(|commit| commit.number > after) {
            let parts: Vec<_> = std::iter::from_fn(|| items.next_if(|item| item.commit == commit.number)).collect();
            let found: Vec<_> = parts.iter().flat_map(|part| &part.batch).flat_map(read).collect();
            assert!(found.iter().eq(commit.rows.iter().filter(|[time, _]| *time >= from)));
            assert!(parts.iter().all(|part| part.watermark == commit.watermark));
            // A row is late or not by the watermark before its commit, so that one is never skipped.
            assert!(found.is_empty() || !was_skipped, "{previous:?} was skipped");
            assert!(!parts.is_empty() || commit.watermark <= from || stream.has_lost_after(after));
            (was_skipped, previous) = (parts.is_empty(), Some(commit.number));
        }
        assert!(!was_skipped && items.next().is_none());
    }

    fn check_losses(&self, stream: &Stream, after: u64, from: i64) {
        assert_eq!(stream.has_lost_since(from), self.rows().any(|[time, _]| (from..self.horizon).contains(&time)));
        let (earlier, later) = self.commits.split_at(self.commits.partition_point(|commit| commit.number <= after));
        let has_lost = later.iter().flat_map(|commit| &commit.rows).any(|[time, _]| *time < self.horizon);
        assert_eq!(stream.has_lost_after(after), has_lost);
        let (found, watermark) = (stream.watermark_at(after).unwrap(), earlier.last().map_or(NEVER, |it| it.watermark));
        assert!(has_lost || found == watermark || (found < watermark && watermark <= self.horizon));
    }
}

fn read(batch: &Batch) -> Vec<[i64; 2]> {
    let (times, last) = (ints(batch, 1), batch.rows - 1);
    assert!(matches!(batch.columns[0].get(last), Value::Text(found) if found == text(times[last], found.len())));
    times.into_iter().zip(ints(batch, 2)).map(Into::into).collect()
}

#[test]
fn a_stream_is_the_list_of_its_commits() {
    for (seed, retention) in (0..).zip([None, Some(0), Some(30), Some(400), Some(3000)]) {
        let (mut random, mut bench) = (Rng::with_seed(seed), Bench::new());
        let mut model = Model { commits: Vec::new(), appended: 0, watermark: NEVER, horizon: NEVER };
        let (mut synced, mut snapshot) = (model.clone(), None);
        for _ in 0..20 {
            let (commits, largest) = match random.u8(..12) {
                0 => (1, 35_000),
                1 | 2 => (1, 40),
                3 => (3000, 1),
                4 => (3000, 0),
                5 | 6 => (100, 2),
                _ => (random.usize(1..4), 10),
            };
            (0..commits).for_each(|_| model.append(&mut bench, &mut random, retention, largest));
            if random.u8(..4) > 0 {
                bench.sync();
                synced = model.clone();
            }
            if random.u8(..5) == 0 {
                snapshot = None;
                bench.reopen().unwrap();
                model = synced.clone();
            }
            model.check(&bench.stream, &mut random);
            if random.u8(..4) == 0
                && let Some((model, stream)) = snapshot.replace((model.clone(), bench.stream.clone()))
            {
                model.check(&stream, &mut random);
            }
        }
    }
}
