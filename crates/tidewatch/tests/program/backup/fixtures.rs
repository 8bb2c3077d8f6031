//! What earlier builds stored, which this one must open. Each folder of `tests/fixtures` is of one format, and has a data
//! directory as `kill -9` left it, a backup, and the transcript of what a server that was never stopped did next.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::history::{self, BEGINNING, PRESENT};
use super::{back_up, restored};
use crate::support::{Server, tidewatch};
use crate::{complaint, output};

const ARCHIVE: &str = "stored.tar.gz";
const TRANSCRIPT: &str = "transcript.sql";

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// The one for the format that this build writes.
fn fixture_for(server: &Server) -> PathBuf {
    let format = fs::read_to_string(server.folder().join("tidewatch-data/format")).unwrap();
    fixtures().join(format!("format-{}", format.trim()))
}

/// `cargo test --workspace --test program -- --ignored make_the_fixture`
#[tokio::test]
#[ignore = "it writes to the repository"]
async fn make_the_fixture() {
    let mut server = history::make(Server::start(&["serve", BEGINNING]), true).await;
    let fixture = fixture_for(&server);
    fs::create_dir_all(&fixture).unwrap();
    back_up(&server);
    server.process.signal("KILL");
    let mut tar = Command::new("tar");
    tar.current_dir(server.folder()).arg("-czSf").arg(fixture.join(ARCHIVE));
    output(tar.args(["--numeric-owner", "--exclude=token-key", "tidewatch-data", "backup"]));

    let unbroken = history::make(Server::start(&["serve", BEGINNING]), false).await;
    fs::write(fixture.join(TRANSCRIPT), history::transcript(&unbroken, include_str!("future.sql")).await).unwrap();
}

#[tokio::test]
async fn every_stored_format_opens_whole_and_goes_on() {
    for fixture in fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path()) {
        let (folder, due) = (tempfile::tempdir().unwrap(), fs::read_to_string(fixture.join(TRANSCRIPT)).unwrap());
        output(Command::new("tar").current_dir(&folder).arg("-xzf").arg(fixture.join(ARCHIVE)));
        let (copy, _) = restored(&folder.path().join("backup"), &[PRESENT]);
        let server = Server::start_with(folder, |command| command.args(["serve", PRESENT]));
        for server in [server, copy] {
            history::assert_same(&history::transcript(&server, &due).await, &due);
        }
    }
}

#[test]
fn this_format_has_a_fixture_and_a_newer_one_is_refused_untouched() {
    let mut server = Server::start(&["serve"]);
    assert!(fixture_for(&server).exists(), "run the ignored test make_the_fixture");
    server.process.signal("TERM");
    let data = server.folder().join("tidewatch-data");
    let lock = fs::read(data.join("lock")).unwrap();
    for (format, fault) in [
        ("900\n", "data directory \"tidewatch-data\" has format 900, but this program reads format"),
        ("", "file \"tidewatch-data/format\" is damaged"),
        ("x", "file \"tidewatch-data/format\" is damaged"),
    ] {
        fs::write(data.join("format"), format).unwrap();
        let said = complaint(tidewatch(&server.folder()).args(["serve", "--sql=127.0.0.1:0", "--http=127.0.0.1:0"]));
        assert!(said.contains(fault), "{said}");
        assert_eq!(fs::read(data.join("lock")).unwrap(), lock);
    }
}
