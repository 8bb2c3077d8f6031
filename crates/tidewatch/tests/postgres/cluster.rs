//! A throwaway PostgreSQL cluster, in UTC and the C collation, that listens on a socket in its own folder.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::client::Client;

/// It also names the socket, so it is set here and not left to `PGPORT`.
const PORT: u16 = 5432;

pub struct Cluster {
    /// A child and not a daemon, so that Ctrl-C stops it too.
    server: Child,
    command: Command,
    home: Home,
    pub port: u16,
}

struct Home {
    folder: TempDir,
    programs: PathBuf,
    /// PostgreSQL refuses to run as root, so root runs it as this user and group.
    owner: Option<(u32, u32)>,
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_on("", PORT, &[])
    }

    /// It can publish its tables.
    pub fn start_logical() -> Self {
        Self::start_on("127.0.0.1", free_port(), &["--wal_level=logical"])
    }

    /// It also listens on a free loopback port, for clients that cannot use a socket.
    pub fn start_with_tcp() -> Self {
        Self::start_on("127.0.0.1", free_port(), &[])
    }

    fn start_on(address: &str, port: u16, settings: &[&str]) -> Self {
        let home = Home::new();
        let mut initdb = home.command("initdb");
        initdb.args(["--username=admin", "--auth=trust", "--locale=C", "--encoding=UTF8", "--no-sync"]);
        assert!(initdb.status().unwrap().success(), "initdb failed:\n{}", home.log());

        let mut postgres = home.command("postgres");
        postgres.args(["--timezone=UTC", "--fsync=off", "--jit=off", "--autovacuum=off"]);
        postgres.args([format!("--listen_addresses={address}"), format!("--port={port}")]);
        postgres.args(settings).arg("-k").arg(home.folder.path());
        Self { server: postgres.spawn().unwrap(), command: postgres, home, port }
    }

    /// `mode` is `fast`, or `immediate` for a crash.
    pub fn stop(&mut self, mode: &str) {
        let stopped = self.home.command("pg_ctl").args(["stop", "--mode", mode]).status();
        if !stopped.is_ok_and(|status| status.success()) {
            self.server.kill().ok();
        }
        self.server.wait().ok();
    }

    pub fn start_again(&mut self) {
        self.server = self.command.spawn().unwrap();
    }

    /// The URL of its socket. `login` is a user, with any password.
    pub fn url(&self, login: &str) -> String {
        format!("postgresql://{login}@/postgres?host={}&port={}", self.home.folder.path().display(), self.port)
    }

    /// One of PostgreSQL's programs, which prints to the cluster's log.
    pub fn command(&self, program: &str) -> Command {
        self.home.command(program)
    }

    /// Writes a file of its data directory, which only it may read.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.home.folder.path().join("data").join(name);
        fs::write(&path, text).and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o600))).unwrap();
        chown(&path, self.home.owner.map(|ids| ids.0), self.home.owner.map(|ids| ids.1)).unwrap();
    }

    /// Waits until the server is ready.
    pub fn connect(&self) -> Client {
        let socket = self.home.folder.path().join(format!(".s.PGSQL.{}", self.port));
        let deadline = Instant::now() + Duration::from_secs(30);
        while Instant::now() < deadline {
            if let Some(client) = UnixStream::connect(&socket).ok().and_then(|s| Client::new(s, "postgres", "").ok()) {
                return client;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        panic!("PostgreSQL did not start:\n{}", self.home.log());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop("immediate");
    }
}

impl Home {
    fn new() -> Self {
        let programs = programs().expect(
            "these tests need PostgreSQL's server programs, and found no initdb through pg_config or under \
             /usr/lib/postgresql; on Debian or Ubuntu, `apt-get install postgresql`",
        );
        let id = |which| output("id", &[which, "postgres"]).and_then(|id| id.parse().ok());
        let is_root = output("id", &["-u"]).as_deref() == Some("0");
        let owner =
            is_root.then(|| id("-u").zip(id("-g")).expect("root needs a user named postgres to run PostgreSQL"));
        let folder = tempfile::tempdir().unwrap();
        chown(folder.path(), owner.map(|ids| ids.0), owner.map(|ids| ids.1)).unwrap();
        Self { folder, programs, owner }
    }

    fn command(&self, program: &str) -> Command {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).env("PGDATA", "data").stdout(log.try_clone().unwrap()).stderr(log);
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port()
}

fn programs() -> Option<PathBuf> {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let configured = output("pg_config", &["--bindir"]).map(PathBuf::from);
    let mut folders = configured.into_iter().chain(versions.map(|version| version.path().join("bin")));
    folders.find(|folder| folder.join("initdb").exists())
}

fn output(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
