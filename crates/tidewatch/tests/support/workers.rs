//! Worker processes for a test's server, which can be killed and started again where they were.

use std::fs::{self, File};

use tempfile::TempDir;

use super::{Process, Server, tidewatch};

pub const SECRET: (&str, &str) = ("TIDEWATCH_CLUSTER_SECRET", "a secret that is only for the tests");

pub struct Workers {
    pub addresses: Vec<String>,
    pub processes: Vec<Option<Process>>,
    folder: TempDir,
}

impl Workers {
    pub fn start(count: usize) -> Self {
        // Other tests take their ports on 127.0.0.1, so none takes that of a worker while it is down.
        let (addresses, processes) = (0..count).map(|_| ("127.0.0.2:0".into(), None)).unzip();
        let mut workers = Self { addresses, processes, folder: tempfile::tempdir().unwrap() };
        (0..count).for_each(|worker| workers.revive(worker));
        workers
    }

    /// A server that has them all as its peers.
    pub fn serve(&self, arguments: &[&str]) -> Server {
        serve_with_peers(tempfile::tempdir().unwrap(), &self.addresses, arguments)
    }

    pub fn kill(&mut self, worker: usize) {
        self.processes[worker] = None;
    }

    pub fn revive(&mut self, worker: usize) {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = tidewatch(self.folder.path());
        command.args(["worker", "--listen", &self.addresses[worker]]).envs([SECRET]).stderr(log);
        let mut process = Process::spawn(&mut command);
        let line = process.lines.next().unwrap_or_else(|| panic!("a worker did not start: {}", self.log())).unwrap();
        self.addresses[worker] = line.rsplit(' ').next().unwrap().into();
        self.processes[worker] = Some(process);
    }

    /// Kills a worker that runs, or starts one that does not.
    pub fn upset(&mut self, worker: usize) {
        if self.processes[worker].is_some() { self.kill(worker) } else { self.revive(worker) }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// A fault in a worker can hide, since the server recovers from it.
    pub fn check_logs(&self, server: &Server) {
        let logs = self.log() + &fs::read_to_string(server.folder().join("log")).unwrap();
        let is_sound = !["panicked", "could not be read", "kept failing"].iter().any(|sign| logs.contains(sign));
        assert!(is_sound && logs.contains("a worker has joined"), "{logs}");
    }
}

pub fn serve_with_peers(folder: TempDir, peers: &[String], arguments: &[&str]) -> Server {
    Server::start_with(folder, |it| it.args(["serve", "--peers", &peers.join(",")]).args(arguments).envs([SECRET]))
}
