//! A power cut: whatever was not synced may be lost, each sector and each name in a directory by itself.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fastrand::Rng;

use super::shadow::{self, SECTOR};

/// Replaces `disk` in a folder by what is left of it. Says whether anything was lost.
pub fn cut(folder: &Path, random: &mut Rng) -> bool {
    let [disk, left, shadow] = ["disk", "left", "shadow"].map(|name| folder.join(name));
    let mut cut = Cut { shadow: &shadow, survival: [0.0, 0.5, 0.9][random.usize(..3)], random, has_lost: false };
    cut.directory(&disk, &left);
    [&disk, &shadow].into_iter().for_each(|gone| fs::remove_dir_all(gone).unwrap());
    fs::rename(left, &disk).unwrap();
    fs::create_dir(&shadow).unwrap();
    record_all(&shadow, &disk);
    cut.has_lost
}

fn record_all(shadow: &Path, path: &Path) {
    shadow::record(shadow, path);
    fs::read_dir(path).into_iter().flatten().for_each(|entry| record_all(shadow, &entry.unwrap().path()));
}

struct Cut<'a> {
    shadow: &'a Path,
    /// The chance that a change which was not synced has reached the disk.
    survival: f64,
    random: &'a mut Rng,
    has_lost: bool,
}

impl Cut<'_> {
    fn choose<T: PartialEq>(&mut self, synced: T, now: T) -> T {
        let is_lost = synced != now && self.random.f64() >= self.survival;
        self.has_lost |= is_lost;
        if is_lost { synced } else { now }
    }

    fn synced(&self, inode: &str) -> Vec<u8> {
        fs::read(self.shadow.join(inode)).unwrap_or_default()
    }

    /// The program deletes no directory.
    fn directory(&mut self, from: &Path, to: &Path) {
        fs::create_dir(to).unwrap();
        let synced = String::from_utf8(self.synced(&fs::metadata(from).unwrap().ino().to_string())).unwrap();
        let (listings, mut names) = ([synced, shadow::listing(self.shadow, from)], BTreeMap::<_, [_; 2]>::new());
        for (which, listing) in listings.iter().enumerate() {
            for (name, inode) in listing.lines().filter_map(|line| line.split_once(' ')) {
                names.entry(name).or_default()[which] = Some(inode);
            }
        }
        for (name, [synced, now]) in names {
            match self.choose(synced, now) {
                Some(_) if from.join(name).is_dir() => self.directory(&from.join(name), &to.join(name)),
                Some(inode) => fs::write(to.join(name), self.file(inode)).unwrap(),
                None => {}
            }
        }
    }

    /// A length may reach the disk before the bytes do, which then read as zeros.
    fn file(&mut self, inode: &str) -> Vec<u8> {
        let (mut left, now) = (self.synced(inode), fs::read(self.shadow.join(format!("{inode}.now"))).unwrap());
        left.resize(self.choose(left.len(), now.len()), 0);
        for (left, now) in left.chunks_mut(SECTOR).zip(now.chunks(SECTOR)) {
            let length = left.len().min(now.len());
            if self.choose(&left[..length], &now[..length]) == &now[..length] {
                left[..length].copy_from_slice(&now[..length]);
            }
        }
        left
    }
}
