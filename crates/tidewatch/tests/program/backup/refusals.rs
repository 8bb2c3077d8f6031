//! What `backup` and `restore` refuse, and that they then leave nothing behind.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::back_up;
use crate::support::{PASSWORD, Process, tidewatch};
use crate::{code, complaint, output, soon, with_orders};

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_bad_file_is_refused_by_name_and_nothing_is_made() {
    let (server, _) = with_orders().await;
    let (whole, folder) = (fs::read(back_up(&server)).unwrap(), tempfile::tempdir().unwrap());
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 4], &whole[at + 1..]].concat();
    for (bytes, fault) in [
        (Vec::new(), "backup \"file\" is cut short"),
        (whole[..whole.len() - 1].into(), "backup \"file\" is cut short"),
        (flipped(whole.len() - 40), "backup \"file\" is damaged"),
        ([&whole[..], b"\n"].concat(), "backup \"file\" is damaged"),
        (b"CREATE TABLE t ();".into(), "\"file\" is not a Tidewatch backup"),
    ] {
        fs::write(folder.path().join("file"), bytes).unwrap();
        let said = complaint(tidewatch(folder.path()).args(["restore", "file", "--data", "new/data"]));
        assert!(said.contains(fault), "{said}");
        assert_eq!(names_in(folder.path()), ["file"]);
    }
}

#[tokio::test]
async fn only_an_empty_directory_is_restored_to() {
    let (server, _) = with_orders().await;
    let (backup, folder) = (back_up(&server), tempfile::tempdir().unwrap());
    let restore = || {
        let mut command = tidewatch(folder.path());
        command.arg("restore").arg(&backup).args(["--data", "."]);
        command
    };
    fs::write(folder.path().join("notes"), "mine").unwrap();
    assert!(complaint(&mut restore()).contains("data directory \".\" is not empty"));
    assert_eq!(names_in(folder.path()), ["notes"]);
    fs::remove_file(folder.path().join("notes")).unwrap();
    assert!(output(&mut restore()).starts_with("Restored commit "));
    assert!(complaint(&mut restore()).contains("is not empty"));
}

/// The backup comes through a pipe, which holds the restore at its last frame.
#[tokio::test]
async fn no_server_starts_on_a_restore_that_was_killed() {
    let (server, _) = with_orders().await;
    let (whole, folder) = (fs::read(back_up(&server)).unwrap(), tempfile::tempdir().unwrap());
    output(Command::new("mkfifo").arg(folder.path().join("pipe")));
    let mut restore = Process::spawn(tidewatch(folder.path()).args(["restore", "pipe"]).stderr(Stdio::null()));
    let mut pipe = File::options().write(true).open(folder.path().join("pipe")).unwrap();
    pipe.write_all(&whole[..whole.len() - 1]).unwrap();
    let has_begun = || folder.path().join("tidewatch-data/restoring/synced").exists();
    soon(async {
        while !has_begun() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    })
    .await;
    restore.signal("KILL");
    let said = complaint(tidewatch(folder.path()).args(["serve", "--sql=127.0.0.1:0", "--http=127.0.0.1:0"]));
    assert!(said.contains("is only partly restored"), "{said}");
}

#[tokio::test]
async fn only_a_superuser_backs_up_and_a_failure_spares_the_last_backup() {
    let (server, client) = with_orders().await;
    client.batch_execute(&format!("CREATE USER ann PASSWORD '{PASSWORD}'")).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "the last one").unwrap();
    let said =
        complaint(tidewatch(folder.path()).args(["backup", "file", "--url", &server.url().replace("admin", "ann")]));
    assert!(said.contains("42501"), "{said}");
    assert_eq!(names_in(folder.path()), ["file"]);
    assert_eq!(fs::read_to_string(folder.path().join("file")).unwrap(), "the last one");
    assert!(
        complaint(tidewatch(folder.path()).args(["backup", ".", "--url", &server.url()]))
            .contains("not a regular file")
    );

    assert_eq!(code(client.batch_execute("SELECT 1; BACKUP TO STDOUT").await), "25001");
    client.batch_execute("CREATE CHANNEL log WITH (type = 'file', path = 'log.jsonl'); SET ROLE ann").await.unwrap();
    assert_eq!(code(client.batch_execute("ALTER CHANNEL log PAUSE").await), "42501");
}
