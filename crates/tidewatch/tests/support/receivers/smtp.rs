//! A mail server. It refuses a recipient whose name is a reply code, such as `550@example.com`, with that code.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use mail_parser::{Message, MessageParser};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::watch;

use super::{Identity, Receiver};

/// The one user's name and password. A client need not log in.
pub const LOGIN: (&str, &str) = ("alerts", "sesame");

#[derive(Clone, Debug, Default)]
pub struct Mail {
    pub from: String,
    pub to: Vec<String>,
    pub text: String,
    pub is_encrypted: bool,
    pub is_authenticated: bool,
}

impl Mail {
    pub fn parsed(&self) -> Message<'_> {
        MessageParser::new().parse(&self.text).unwrap()
    }
}

#[derive(Clone, Copy)]
pub enum Security<'a> {
    Plain,
    StartTls(&'a Identity),
    Implicit(&'a Identity),
}

impl Receiver<Mail> {
    /// Keeps each mail before it acknowledges it.
    pub fn smtp(security: Security<'_>) -> Self {
        let (tls, is_implicit) = match security {
            Security::Plain => (None, false),
            Security::StartTls(identity) => (Some(identity.acceptor.clone()), false),
            Security::Implicit(identity) => (Some(identity.acceptor.clone()), true),
        };
        Self::start(move |mut stream, received| {
            let tls = tls.clone();
            async move {
                let mut session = Session { mail: Mail::default(), offers_tls: tls.is_some(), received };
                if !is_implicit {
                    stream.write_all(GREETING).await?;
                    session.converse(&mut stream).await?;
                }
                let mut stream = tls.ok_or(io::ErrorKind::Unsupported)?.accept(stream).await?;
                (session.mail.is_encrypted, session.offers_tls) = (true, false);
                if is_implicit {
                    stream.write_all(GREETING).await?;
                }
                session.converse(&mut stream).await
            }
        })
    }

    pub fn url(&self) -> String {
        format!("smtp://{}", self.address)
    }
}

const GREETING: &[u8] = b"220 receiver ready\r\n";

struct Session {
    mail: Mail,
    offers_tls: bool,
    received: watch::Sender<Vec<Mail>>,
}

impl Session {
    /// Returns when the client asks for TLS, and fails when it hangs up.
    async fn converse(&mut self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let command = line(&mut stream).await?;
            let reply = match command.trim_end() {
                "STARTTLS" => return stream.write_all(b"220 go on\r\n").await,
                "DATA" => self.data(&mut stream).await?.into(),
                command => self.reply(command),
            };
            stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
        }
    }

    fn reply(&mut self, command: &str) -> String {
        let address = command.split(['<', '>']).nth(1).unwrap_or_default().to_owned();
        match command.split(' ').next() {
            Some("EHLO") if self.offers_tls => return "250-receiver\r\n250 STARTTLS".into(),
            Some("EHLO") => return "250-receiver\r\n250 AUTH PLAIN".into(),
            Some("AUTH") => {
                self.mail.is_authenticated =
                    command.ends_with(&BASE64_STANDARD.encode(format!("\0{}\0{}", LOGIN.0, LOGIN.1)));
                return if self.mail.is_authenticated { "235 welcome" } else { "535 wrong password" }.into();
            }
            Some("MAIL") => (self.mail.from, self.mail.to) = (address, Vec::new()),
            Some("RCPT") => match address.split_once('@').and_then(|(name, _)| name.parse::<u16>().ok()) {
                Some(code @ 400..600) => return format!("{code} not for this recipient"),
                _ => self.mail.to.push(address),
            },
            Some("QUIT") => return "221 goodbye".into(),
            _ => {}
        }
        "250 ok".into()
    }

    async fn data(&mut self, stream: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>) -> io::Result<&'static str> {
        stream.write_all(b"354 go on\r\n").await?;
        let mut mail = self.mail.clone();
        loop {
            match line(stream).await?.as_str() {
                ".\r\n" => break,
                line => mail.text += line.strip_prefix('.').unwrap_or(line),
            }
        }
        self.received.send_modify(|all| all.push(mail));
        Ok("250 kept")
    }
}

async fn line(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line).await?;
    if line.ends_with('\n') { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
