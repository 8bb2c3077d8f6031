//! Each line is read once, oldest first, whatever is done to the files.

use std::fs::{self, File};
use std::io::Write;

use super::{Rig, gzip, lines};

const NUMBERS: &str = r"format = 'regex', pattern = '^(?<n>\d+)$'";

impl Rig {
    async fn of_numbers() -> Self {
        let rig = Self::new().await;
        rig.ask("CREATE STREAM t (n int)").await;
        rig
    }

    /// Follows `log*`, in which `log` has the first numbers, and has read those.
    async fn having_read(last: u32) -> Self {
        let rig = Self::of_numbers().await;
        rig.append("log", lines(1..=last));
        rig.source("log*", NUMBERS).await;
        rig.expect(last).await;
        rig
    }

    /// Waits for the last number, and checks that all came once and in order.
    async fn expect(&self, last: u32) {
        self.until(&format!("rows_read >= {last} AND lag = 0")).await;
        assert_eq!(self.ask("SELECT n FROM t").await, lines(1..=last).trim_end().replace('\n', ", "));
        assert_eq!(
            self.ask("SELECT rows_read, rows_rejected, error FROM tidewatch.sources").await,
            format!("{last}|0|NULL")
        );
    }

    fn truncate(&self, name: &str) {
        File::options().write(true).open(self.path(name)).unwrap().set_len(0).unwrap();
    }
}

#[tokio::test]
async fn a_path_is_waited_for_and_so_is_the_end_of_a_line() {
    let rig = Rig::of_numbers().await;
    rig.source("logs/log*", NUMBERS).await;
    rig.until("position LIKE 'no file matches%' AND error IS NULL").await;
    fs::create_dir(rig.path("logs")).unwrap();
    rig.append("logs/log.1", "");
    rig.append("logs/log", lines(1..=9) + "1");
    rig.until("position LIKE '%log, waiting for the end of line 10' AND lag = 1 AND rows_read = 9").await;
    rig.append("logs/log", "0\n");
    rig.expect(10).await;
    assert_eq!(rig.ask("SELECT position FROM tidewatch.sources").await, "logs/log, line 10");
}

#[tokio::test]
async fn generations_are_read_oldest_first_whatever_their_times() {
    let rig = Rig::of_numbers().await;
    rig.append("log", lines(31..=70_000));
    rig.append("log.1", lines(21..=30));
    rig.append("log.2.gz", gzip(lines(11..=20).trim_end()));
    rig.append("log.10.gz", [gzip(lines(1..=5)), gzip(lines(6..=10))].concat());
    rig.source("log*", NUMBERS).await;
    rig.expect(70_000).await;
}

#[tokio::test]
async fn a_renamed_file_is_read_to_its_end() {
    let rig = Rig::having_read(10).await;
    rig.rename("log", "log.1");
    rig.append("log.1", lines(11..=20));
    rig.append("log", lines(21..=30));
    rig.expect(30).await;
}

#[tokio::test]
async fn a_file_that_is_renamed_out_of_sight_is_too() {
    let rig = Rig::having_read(10).await;
    rig.rename("log", "gone");
    rig.append("gone", lines(11..=20));
    rig.append("log", lines(21..=30));
    rig.expect(30).await;
}

#[tokio::test]
async fn a_last_line_is_read_once_its_file_is_finished() {
    let rig = Rig::having_read(10).await;
    rig.append("log", "11");
    rig.rename("log", "log.1");
    rig.until("position LIKE '%log.1, waiting%'").await;
    rig.append("log", "12\n");
    rig.expect(12).await;

    rig.append("log.1", "0\n13\n");
    rig.until("rows_read = 13").await;
    assert_eq!(rig.ask("SELECT place, record FROM tidewatch.rejected_rows").await, "log.1, line 11|0");
}

#[tokio::test]
async fn an_archive_goes_on_from_the_file_that_it_was() {
    let mut rig = Rig::having_read(5000).await;
    let archive = gzip(lines(1..=9000));
    let (first, rest) = archive.split_at(archive.len() / 4);
    let (second, third) = rest.split_at(rest.len() * 2 / 3);
    rig.restart(|rig| {
        rig.remove("log");
        rig.append("log.1.gz", first);
    })
    .await;
    rig.append("log.1.gz", second);
    rig.until("rows_read > 5000").await;
    rig.append("log.1.gz", third);
    rig.expect(9000).await;

    rig.restart(|rig| {
        rig.rename("log.1.gz", "log.2.gz");
        rig.append("log.2", lines(1..=9000));
        rig.append("log", lines(9001..=9010));
    })
    .await;
    rig.expect(9010).await;
}

#[tokio::test]
async fn a_copy_has_the_lines_that_truncation_took() {
    let mut rig = Rig::having_read(100).await;
    rig.restart(|rig| {
        rig.append("log", lines(101..=150));
        fs::copy(rig.path("log"), rig.path("log.1")).unwrap();
        rig.truncate("log");
        rig.append("log", lines(151..=400));
    })
    .await;
    rig.expect(400).await;
}

#[tokio::test]
async fn a_copy_that_is_shorter_than_what_was_read_adds_nothing() {
    let mut rig = Rig::having_read(100).await;
    rig.append("log.1", lines(1..=70));
    rig.append("log", lines(101..=110));
    rig.expect(110).await;
    rig.restart(|rig| {
        rig.truncate("log");
        rig.append("log", lines(111..=120));
    })
    .await;
    rig.expect(120).await;
}

#[tokio::test]
async fn a_writer_that_keeps_its_offset_leaves_a_hole() {
    let rig = Rig::of_numbers().await;
    let mut log = File::create(rig.path("log")).unwrap();
    log.write_all(lines(1..=3000).as_bytes()).unwrap();
    rig.source("log", NUMBERS).await;
    rig.expect(3000).await;
    rig.truncate("log");
    for last in [3010, 3020] {
        log.write_all(lines(last - 9..=last).as_bytes()).unwrap();
        rig.expect(last).await;
    }
}

#[tokio::test]
async fn files_that_begin_alike_are_told_apart() {
    let rig = Rig::of_numbers().await;
    let header = format!("n,{}\n", "x".repeat(5000));
    let file = |rows: &str| header.clone() + &rows.replace(' ', ",\n") + ",\n";
    rig.append("a.csv", file("0 1 2 3 4"));
    rig.append("b.csv", &header);
    rig.source("*.csv", "format = 'csv'").await;
    rig.until("rows_read = 5").await;
    rig.append("b.csv", "5,\n");
    rig.until("rows_read = 6").await;
    rig.append("c.csv", file("0 1 6"));
    rig.until("rows_read = 9").await;
    rig.append("d.csv", file("1000000 2000000"));
    rig.until("rows_read = 11").await;
    rig.remove("d.csv");
    rig.append("e.csv", file("1000000 7"));
    rig.until("rows_read = 13").await;
    assert_eq!(rig.ask("SELECT n FROM t").await, "0, 1, 2, 3, 4, 5, 0, 1, 6, 1000000, 2000000, 1000000, 7");
}

#[tokio::test]
async fn the_end_is_where_it_was_when_the_source_was_created() {
    let mut rig = Rig::of_numbers().await;
    rig.append("log.1.gz", gzip(lines(900..=950)));
    rig.append("log", lines(1000..=9000));
    rig.source("log*", &format!("{NUMBERS}, start = 'end'")).await;
    rig.append("log", lines(1..=10));
    rig.restart(|rig| {
        rig.append("log", lines(11..=20));
        rig.rename("log.1.gz", "log.2.gz");
        rig.append("log.1.gz", gzip(fs::read(rig.path("log")).unwrap()));
        rig.remove("log");
        rig.append("log", lines(21..=30));
    })
    .await;
    rig.expect(30).await;
}

#[tokio::test]
async fn content_that_has_gone_for_a_week_is_forgotten() {
    let rig = Rig::having_read(10).await;
    rig.truncate("log");
    rig.append("log", lines(11..=20));
    rig.until_any("SELECT 1 FROM tidewatch.source_positions WHERE state LIKE '%missing_since\":0%'").await;
    rig.expect(20).await;
    rig.ask("ADVANCE CLOCK TO '2000-01-09'").await;
    rig.until_any("SELECT 1 FROM tidewatch.source_positions WHERE part <> 'started' HAVING count(*) = 1").await;
    rig.append("log", lines(21..=30));
    rig.expect(30).await;
}

#[tokio::test]
async fn a_damaged_archive_is_reported_and_holds_up_nothing() {
    let rig = Rig::of_numbers().await;
    rig.append("log.1.gz", b"\x1f\x8b this is no archive");
    rig.append("log", lines(1..=10));
    rig.source("log*", NUMBERS).await;
    rig.until("rows_read = 10 AND error LIKE '%log.1.gz: %'").await;
    assert_eq!(rig.database.failing_sources()[0].0, "src");
    rig.remove("log.1.gz");
    rig.until("error IS NULL").await;
    rig.expect(10).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_mix_of_rotations_loses_or_doubles_a_line() {
    let (mut rig, mut random, mut last) = (Rig::having_read(1).await, fastrand::Rng::with_seed(7), 1);
    for generation in (1..=150).rev() {
        let text = lines(last + 1..=last + random.u32(1..300));
        last += text.lines().count() as u32;
        text.as_bytes().chunks(random.usize(3..2000)).for_each(|piece| rig.append("log", piece));
        let (old, packs) = (format!("log.{generation}"), random.bool());
        let rotate = |rig: &Rig, copies: bool| {
            if copies {
                fs::copy(rig.path("log"), rig.path(&old)).unwrap();
                rig.truncate("log");
            } else {
                rig.rename("log", &old);
            }
            if packs {
                let archive = gzip(fs::read(rig.path(&old)).unwrap());
                archive.chunks(100).for_each(|piece| rig.append(&format!("{old}.gz"), piece));
                rig.remove(&old);
            }
        };
        match random.u8(..12) {
            0 => rig.restart(|rig| rotate(rig, true)).await,
            1..3 => rig.until(&format!("rows_read >= {last}")).await,
            3..9 => rotate(&rig, random.bool()),
            _ => {}
        }
    }
    rig.until(&format!("rows_read >= {last} AND lag = 0")).await;
    assert_eq!(rig.ask("SELECT count(*), count(DISTINCT n), max(n) FROM t").await, format!("{last}|{last}|{last}"));
}
