//! One wrong byte in a file of the data directory.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::machine::{DATA, Machine};

pub struct Damage {
    /// As the server knows it.
    pub name: String,
    file: File,
    at: u64,
    original: u8,
}

impl Damage {
    /// Picks a file whose path in the data directory is `wanted`, and a byte before the zeros that it may end in.
    pub fn inflict(machine: &Machine, wanted: impl Fn(&str) -> bool, random: &mut Rng) -> Self {
        let data = machine.path(DATA);
        let name = |path: &Path| path.strip_prefix(&data).unwrap().to_str().unwrap().to_owned();
        let mut paths = files_in(&data);
        paths.retain(|path| wanted(&name(path)) && path.metadata().unwrap().len() > 0);
        paths.sort();
        let path = random.choice(paths).expect("there is no such file");
        let bytes = fs::read(&path).unwrap();
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1);
        // What a file says of itself is at one end or the other.
        let near = random.usize(..used.min(200));
        let at = [near, used - 1 - near, random.usize(..used), random.usize(..used)][random.usize(..4)];
        let file = File::options().write(true).open(&path).unwrap();
        file.write_all_at(&[bytes[at] ^ random.u8(1..)], at as u64).unwrap();
        println!("  byte {at} of {}", name(&path));
        Self { name: format!("{DATA}/{}", name(&path)), file, at: at as u64, original: bytes[at] }
    }

    pub fn assert_named_in(&self, message: &str) {
        let is_named = ['"', '\\', ':'].iter().any(|end| message.contains(&format!("{}{end}", self.name)));
        // Another digit there is another format.
        let is_named = is_named || self.name.ends_with("/format") && message.contains(" has format ");
        assert!(is_named, "{} is not named in: {message}", self.name);
    }

    pub fn undo(&self) {
        self.file.write_all_at(&[self.original], self.at).unwrap();
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}
