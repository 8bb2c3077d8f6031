//! The two listeners.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderValue;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::ListenerLimits;
use crate::door::{Door, Visitor};
use crate::failure::{Failure, Outcome};
use crate::home::{Addresses, DEFAULT_ADDRESSES};
use crate::server::Server;
use crate::sign_in::jwt::{self, Jwts};
use crate::tls::{self, Tls};
use crate::{http, pg};

/// As many as the system allows, for after a restart all clients come back at once.
const BACKLOG: u32 = 65_535;
/// Accepting fails for want of file descriptors, and trying again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Where to listen for PostgreSQL clients; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESSES.sql, value_parser = parse_address)]
    sql: SocketAddr,
    /// Where to listen for HTTP and WebSocket clients
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESSES.http, value_parser = parse_address)]
    http: SocketAddr,
    /// Let pages from this origin, such as `https://example.com`, use the HTTP API and the WebSocket; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = parse_origin)]
    allow_origin: Vec<HeaderValue>,
    #[command(flatten)]
    jwt: jwt::Options,
    #[command(flatten)]
    tls: tls::Options,
    /// Allow listening beyond this machine without TLS
    #[arg(long)]
    insecure: bool,
    #[command(flatten)]
    limits: ListenerLimits,
}

/// Where clients come in, and on what terms.
pub struct Entrance {
    pub listeners: Listeners,
    pub addresses: Addresses,
    pub allowed_origins: Vec<HeaderValue>,
    pub tls: Option<Tls>,
    pub jwts: Jwts,
    pub limits: ListenerLimits,
}

pub struct Listeners {
    sql: TcpListener,
    http: TcpListener,
    pub door: Arc<Door>,
}

impl Options {
    pub fn bind(&self) -> Outcome<Entrance> {
        let (tls, jwts) = (self.tls.load()?, self.jwt.load()?);
        // Each connection is a file, and many systems allow only 1,024 until a process asks for more.
        if let Err(cause) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%cause, "could not raise the limit on open files");
        }
        let files = usize::try_from(rlimit::Resource::NOFILE.get_soft()?).unwrap_or(usize::MAX);
        let door = Door::new(self.limits.max_connections, self.limits.max_user_connections, files);
        let listen = |flag, address| self.listen(flag, address, tls.is_some());
        let (sql, http) = (listen("--sql", self.sql)?, listen("--http", self.http)?);
        let addresses = Addresses { sql: sql.local_addr()?, http: http.local_addr()? };
        Ok(Entrance {
            listeners: Listeners { sql, http, door },
            addresses,
            allowed_origins: self.allow_origin.clone(),
            tls,
            jwts,
            limits: self.limits,
        })
    }

    fn listen(&self, flag: &str, address: SocketAddr, has_tls: bool) -> Outcome<TcpListener> {
        if !address.ip().is_loopback() && !has_tls && !self.insecure {
            let message = format!("{flag} {address} can be reached from other machines, and nothing is encrypted");
            let hint = "Pass --tls-cert and --tls-key, listen on 127.0.0.1, or pass --insecure on a network you trust.";
            return Err(Failure::new(message).with_hint(hint));
        }
        listen(address).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => Failure::new(format_args!("{address} is already in use")).with_hint(format!(
                "Stop what is listening there, or choose another port with {flag}; {flag} {} picks a free one.",
                SocketAddr::new(address.ip(), 0)
            )),
            _ => Failure::new(format_args!("could not listen on {address}: {cause}"))
                .with_hint(format!("Choose another address with {flag}.")),
        })
    }
}

impl Listeners {
    /// Takes connections until the result is dropped.
    pub fn accept(self, server: &Arc<Server>) -> JoinSet<()> {
        let (for_sql, for_http, routes) = (server.clone(), server.clone(), http::routes(server));
        let mut tasks = JoinSet::new();
        tasks.spawn(accept(self.sql, self.door.clone(), move |stream, visitor| {
            pg::serve(stream, visitor, for_sql.clone())
        }));
        tasks.spawn(accept(self.http, self.door, move |stream, visitor| {
            http::serve(stream, visitor, for_http.clone(), routes.clone())
        }));
        tasks
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Connections inherit this. It ends a quiet subscription whose client's machine has vanished.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    door: Arc<Door>,
    serve: impl Fn(TcpStream, Arc<Visitor>) -> F,
) {
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                let _ = stream.set_nodelay(true);
                let visitor = door.enter(address.ip().to_canonical()).await;
                visitor.spawn(serve(stream, visitor.clone()));
            }
            Err(cause) => {
                tracing::warn!(%cause, "could not accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("expected a host and a port, such as 127.0.0.1:7432")
}

/// In the form in which a browser sends it.
fn parse_origin(text: &str) -> Result<HeaderValue, &'static str> {
    let origin = text.trim_end_matches('/').to_ascii_lowercase();
    let default_port = if origin.starts_with("https:") { ":443" } else { ":80" };
    let origin = origin.strip_suffix(default_port).unwrap_or(&origin);
    let is_valid = origin.split_once("://").is_some_and(|(_, host)| !host.contains(['/', '*']));
    origin.parse().ok().filter(|_| is_valid).ok_or("expected a scheme and a host, such as http://localhost:5173")
}
