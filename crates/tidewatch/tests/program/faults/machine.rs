//! A folder in which the program runs again and again, on a disk that can be told to fail.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use hyper::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{Call, events};
use crate::support::{Process, tidewatch};

pub const DATA: &str = "disk/data";
/// About every fifth commit brings on a checkpoint.
const JOURNAL_SIZE: &str = "16kB";

static PRELOAD: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/program/faults/preload/lib.rs");
    let (folder, name) = (Path::new(env!("CARGO_TARGET_TMPDIR")), "preload.so");
    let draft = tempfile::tempdir_in(folder).unwrap();
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    crate::output(rustc.args(["--edition=2024", "--crate-type=cdylib", source, "-o"]).arg(draft.path().join(name)));
    // Another run of the test may have the last one loaded.
    fs::rename(draft.path().join(name), folder.join(name)).unwrap();
    folder.join(name)
});

pub struct Machine(TempDir);

/// The program, from its start to its end.
pub struct Life {
    pub process: Process,
    pub client: Client,
}

#[derive(Clone, Copy)]
pub struct Client(SocketAddr);

#[derive(Debug)]
pub enum Failure {
    /// With the SQLSTATE and the message.
    Refused(String, String),
    Unanswered,
}

impl Machine {
    pub fn new(schema: &str) -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        ["disk", "shadow"].into_iter().for_each(|name| fs::create_dir(machine.path(name)).unwrap());
        fs::write(machine.path("schema.sql"), schema).unwrap();
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Gives what it wrote to standard error, if it ends before it is ready.
    pub fn start(&self) -> Result<Life, String> {
        let mut command = tidewatch(self.0.path());
        command.args(["serve", "--data", DATA, "--journal-size", JOURNAL_SIZE, "--init", "schema.sql"]);
        command.args(["--sql", "127.0.0.1:0", "--http", "127.0.0.1:0"]).env("LD_PRELOAD", &*PRELOAD);
        let mut process = Process::spawn(command.stderr(File::create(self.path("log")).unwrap()));
        let address = process.lines.find_map(|line| line.unwrap().trim().strip_prefix("http")?.trim().parse().ok());
        address.map(|address| Life { process, client: Client(address) }).ok_or_else(|| self.log())
    }

    pub fn log(&self) -> String {
        let log = fs::read_to_string(self.path("log")).unwrap();
        assert!(!log.contains("panicked"), "{log}");
        log
    }

    /// It takes effect at once, or at the next start.
    pub fn plan(&self, effect: &str, place: &str, spared: usize, chance: u32) {
        fs::write(self.path("draft"), format!("{effect} {place} {spared} {chance}")).unwrap();
        fs::rename(self.path("draft"), self.path("plan")).unwrap();
    }

    /// Puts the disk right. Gives the call that went wrong, if one did: `write` or `sync`, and the path.
    pub fn mend(&self) -> Option<String> {
        let struck = fs::read_to_string(self.path("struck")).ok();
        ["plan", "struck"].into_iter().for_each(|name| _ = fs::remove_file(self.path(name)));
        struck
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            println!("the data directory and the last log are in {}", self.0.path().display());
        }
    }
}

/// It speaks HTTP, on which signing in costs far less than by SCRAM.
impl Client {
    pub fn get(self, path: &str) -> Call {
        Call::at(self.0, Method::GET, path, "")
    }

    pub async fn subscribe(self, sql: &str) -> events::Events {
        events::Events::open(self.get(&events::subscribe(sql))).await
    }

    /// Each row as its values, joined by spaces.
    pub async fn run(self, sql: &str) -> Result<Vec<String>, Failure> {
        let call = Call::at(self.0, Method::POST, "/v1/sql", json!({"sql": sql}).to_string());
        let response = call.try_send().await.map_err(|_| Failure::Unanswered)?;
        let body = http_body_util::BodyExt::collect(response.into_body()).await.map_err(|_| Failure::Unanswered)?;
        let answer: Value = serde_json::from_slice(&body.to_bytes()).unwrap();
        let rows = answer["rows"].as_array().map(|rows| rows.iter().map(text).collect());
        rows.ok_or_else(|| Failure::Refused(text(&answer["code"]), text(&answer["message"])))
    }
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Array(values) => Vec::from_iter(values.iter().map(text)).join(" "),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}
