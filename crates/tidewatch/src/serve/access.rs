//! How people get in: where the password comes from, where clients find it, and what is printed at start-up.

use std::fmt::Write;
use std::fs::{self, File};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::failure::{Failure, Outcome};
use crate::home::{self, Addresses, DEFAULT_ADDRESSES, Home};
use crate::server::{DATABASE, USER};
use crate::sign_in::invent;
use crate::terminal::shell_word;
use crate::tls::Tls;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub enum Keeping {
    Disk(PathBuf),
    Memory,
    /// In memory, with the password on file wherever it came from, for another terminal has another environment.
    Demo,
}

pub struct Access {
    pub password: String,
    pub token_key: String,
    keeping: Keeping,
    bound: Addresses,
    /// With the file that says that the server is running. None in memory when the environment gives the password.
    home: Option<(Home, File)>,
    password_is_on_file: bool,
    console: String,
}

impl Access {
    pub fn new(keeping: Keeping, bound: Addresses, tls: Option<&Tls>) -> Outcome<Self> {
        let given = home::password_from_environment()?;
        let password_is_on_file = given.is_none() || matches!(keeping, Keeping::Demo);
        let home = match &keeping {
            Keeping::Disk(data) => Some(Home(std::path::absolute(data)?)),
            _ if password_is_on_file => Some(private_home(bound.sql.port())?),
            _ => None,
        };
        let kept = match (&given, &keeping, &home) {
            (None, Keeping::Disk(_), Some(home)) => home.password()?,
            _ => None,
        };
        let needs_keeping = password_is_on_file && kept.is_none();
        let password = given.or(kept).unwrap_or_else(invent);
        if let Some(home) = home.as_ref().filter(|_| needs_keeping) {
            home.keep_password(&password)?;
        }
        let token_key = match (&keeping, &home) {
            (Keeping::Disk(_), Some(home)) => home.token_key()?,
            _ => invent(),
        };
        let addresses = Addresses { sql: reachable(bound.sql), http: reachable(bound.http) };
        home.iter().try_for_each(|home| home.show_certificate(tls.map(|tls| &tls.certificate)))?;
        let console = match tls.map(|tls| tls.name_for(addresses.http.ip())) {
            Some(Some(name)) => format!("https://{name}:{}/", addresses.http.port()),
            Some(None) => format!("https://{}/", addresses.http),
            None => format!("http://{}/", addresses.http),
        };
        let home = home.map(|home| home.publish(addresses).map(|file| (home, file))).transpose()?;
        Ok(Self { password, token_key, keeping, bound, home, password_is_on_file, console })
    }

    /// These lines may go to a log, and hold no secret.
    pub fn banner(&self) -> String {
        let Addresses { sql, http } = self.bound;
        let data = match &self.keeping {
            Keeping::Disk(data) => data.display().to_string(),
            _ => "in memory, and lost when the server stops".into(),
        };
        let password = self.password_file().map_or("from TIDEWATCH_PASSWORD".into(), |file| format!("in {file}"));
        let mut lines = format!("Tidewatch {} is ready.\n", env!("CARGO_PKG_VERSION"));
        let _ = write!(lines, "  sql       {sql}\n  http      {http}\n  console   {}\n", self.console);
        let _ = write!(lines, "  data      {data}\n  password  {password}\n");
        lines
    }

    /// Lines for a terminal alone. The console signs in with `code`, and opens on `query`.
    pub fn invitation(&self, code: &str, query: Option<&str>) -> String {
        let query = query.map_or(String::new(), |sql| format!("&sql={}", utf8_percent_encode(sql, ESCAPED)));
        let link = format!("{}#code={code}{query}", self.console);
        format!(
            "\nConnect with:\n  psql {}\n\nOpen the console, by a link that works once:\n  {link}\n",
            shell_word(&self.url())
        )
    }

    /// A client command that reaches this server from any folder, up to its last arguments.
    pub fn command(&self, name: &str) -> String {
        let is_usual = !matches!(self.keeping, Keeping::Disk(_)) && self.bound.sql == DEFAULT_ADDRESSES.sql;
        let home = self.home.as_ref().filter(|_| !is_usual);
        let place =
            home.map_or(String::new(), |(home, _)| format!(" --data {}", shell_word(&home.0.to_string_lossy())));
        format!("{} {name}{place}", shell_word(&program().to_string_lossy()))
    }

    fn password_file(&self) -> Option<String> {
        let (home, _) = self.home.as_ref().filter(|_| self.password_is_on_file)?;
        Some(home.password_file().display().to_string())
    }

    fn url(&self) -> String {
        let password = utf8_percent_encode(&self.password, ESCAPED);
        format!("postgresql://{USER}:{password}@{}/{DATABASE}", reachable(self.bound.sql))
    }
}

impl Drop for Access {
    fn drop(&mut self) {
        if let (Some((home, _)), Keeping::Memory | Keeping::Demo) = (&self.home, &self.keeping) {
            let _ = fs::remove_dir_all(&home.0);
        }
    }
}

fn private_home(sql_port: u16) -> Outcome<Home> {
    let home = Home::in_memory(sql_port).ok_or_else(|| Failure::new("there is no home folder for the password"));
    let created = home.and_then(|home| home.create().map(|()| home));
    created.map_err(|failure| failure.with_hint("Set XDG_STATE_HOME to a folder that you can write to."))
}

/// Where a client on this machine finds a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

/// This program's name if a shell would find it by that, and else its path, as after `cargo run`.
fn program() -> PathBuf {
    let name = Path::new("tidewatch");
    let Ok(this) = std::env::current_exe() else { return name.into() };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).find_map(|folder| folder.join(name).canonicalize().ok());
    if found.as_ref() == Some(&this) { name.into() } else { this }
}
