//! The folder through which client commands find a server: its password, and its addresses while it runs.
//!
//! That is the data directory. A server that keeps its data in memory has a private folder named for its SQL port.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio_rustls::rustls::pki_types::CertificateDer;

use crate::failure::{Failure, Outcome};
use crate::sign_in::invent;

pub const DEFAULT_DATA: &str = "tidewatch-data";
pub const DEFAULT_ADDRESSES: Addresses = Addresses { sql: loopback(7432), http: loopback(7480) };

const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Addresses {
    pub sql: SocketAddr,
    pub http: SocketAddr,
}

pub struct Home(pub PathBuf);

impl Home {
    pub fn in_memory(sql_port: u16) -> Option<Self> {
        Some(Self(user_folder()?.join(format!("memory-{sql_port}"))))
    }

    /// The running server that a client command uses when it is given no options.
    pub fn usual() -> Option<Self> {
        let homes = [Some(Self(DEFAULT_DATA.into())), Self::in_memory(DEFAULT_ADDRESSES.sql.port())];
        homes.into_iter().flatten().find(|home| home.addresses().is_some())
    }

    pub fn create(&self) -> Outcome {
        create_private(&self.0).map_err(|cause| Failure::file("create", &self.0, cause))
    }

    pub fn password_file(&self) -> PathBuf {
        self.0.join("password")
    }

    pub fn password(&self) -> Outcome<Option<String>> {
        self.read("password")
    }

    pub fn keep_password(&self, password: &str) -> Outcome {
        self.keep("password", password)
    }

    /// The secret that signs the server's tokens. It is made when it is first asked for.
    pub fn token_key(&self) -> Outcome<String> {
        let make = || Ok(invent()).and_then(|key| self.keep("token-key", &key).map(|()| key));
        self.read("token-key")?.map_or_else(make, Ok)
    }

    fn read(&self, name: &str) -> Outcome<Option<String>> {
        let path = self.0.join(name);
        match fs::read_to_string(&path) {
            Ok(text) => Ok(text.lines().next().filter(|line| !line.is_empty()).map(String::from)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Failure::file("read", &path, cause)),
        }
    }

    fn keep(&self, name: &str, secret: &str) -> Outcome {
        let (draft, path) = (self.0.join(format!("{name}.new")), self.0.join(name));
        let write = || {
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
            file.write_all(format!("{secret}\n").as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(&self.0)?.sync_all()
        };
        write().map_err(|cause| Failure::file("write", &path, cause))
    }

    /// The addresses count for as long as the returned file stays open, so a killed server leaves none behind.
    pub fn publish(&self, addresses: Addresses) -> Outcome<File> {
        let path = self.0.join("addresses");
        let write = || {
            let mut file = File::create(&path)?;
            file.write_all(&serde_json::to_vec(&addresses)?)?;
            file.lock()?;
            Ok(file)
        };
        write().map_err(|cause| Failure::file("write", &path, cause))
    }

    /// Leaves the server's certificate for client commands to know it by, or says that it has none.
    pub fn show_certificate(&self, certificate: Option<&CertificateDer>) -> Outcome {
        let path = self.0.join("certificate");
        fs::write(&path, certificate.map_or(&[][..], |it| it)).map_err(|cause| Failure::file("write", &path, cause))
    }

    pub fn certificate(&self) -> Option<CertificateDer<'static>> {
        fs::read(self.0.join("certificate")).ok().filter(|bytes| !bytes.is_empty()).map(Into::into)
    }

    /// `None` unless a server is running here.
    pub fn addresses(&self) -> Option<Addresses> {
        let file = File::open(self.0.join("addresses")).ok()?;
        let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_held.then(|| serde_json::from_reader(io::BufReader::new(file)).ok())?
    }
}

pub fn password_from_environment() -> Outcome<Option<String>> {
    match std::env::var("TIDEWATCH_PASSWORD") {
        Err(std::env::VarError::NotPresent) => Ok(None),
        Ok(password) if !password.is_empty() => Ok(Some(password)),
        _ => Err(Failure::new("TIDEWATCH_PASSWORD is empty or is not UTF-8")
            .with_hint("Set it to a password, or unset it to use the one in the data directory.")),
    }
}

/// Where this user's own files go.
pub fn user_folder() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("tidewatch"))
}

pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
