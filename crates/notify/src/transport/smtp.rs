//! Hands mail to the channel's SMTP server.

use std::sync::OnceLock;

use lettre::message::Mailbox;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use tidewatch_engine::outbox::{Limits, Message, Outcome, Smtp, Tls};
use tidewatch_net::Pool;

use super::{Attempt, Carrier, failed, mail, within};
use crate::format::Content;

pub struct Mailer {
    settings: Smtp,
    tls: OnceLock<TlsParameters>,
    idle: Pool<(), AsyncSmtpConnection>,
}

impl Mailer {
    pub fn new(settings: Smtp) -> Self {
        Self { settings, tls: OnceLock::new(), idle: Pool::default() }
    }

    async fn connection(&self, own_name: &ClientId) -> Attempt<AsyncSmtpConnection> {
        while let Some(mut connection) = self.idle.take(&()) {
            if connection.test_connected().await {
                return Ok(connection);
            }
        }
        Box::pin(self.connect(own_name)).await
    }

    async fn connect(&self, own_name: &ClientId) -> Attempt<AsyncSmtpConnection> {
        let Smtp { host, port, tls, login, .. } = &self.settings;
        let implicit = (*tls == Tls::Implicit).then(|| self.tls()).transpose()?;
        let connecting = AsyncSmtpConnection::connect_tokio1((host.as_str(), *port), None, own_name, implicit, None);
        let mut connection = connecting.await.map_err(|cause| judge(&format!("connect to {host}"), &cause))?;
        if *tls == Tls::Required && !connection.can_starttls() {
            return Err(failed("start TLS", "the server does not offer STARTTLS"));
        }
        if *tls != Tls::None && connection.can_starttls() {
            connection.starttls(self.tls()?, own_name).await.map_err(|cause| judge("start TLS", &cause))?;
        }
        if let Some((user, password)) = login {
            let credentials = Credentials::new(user.clone(), password.reveal().into());
            connection.auth(DEFAULT_MECHANISMS, &credentials).await.map_err(|cause| judge("log in", &cause))?;
        }
        Ok(connection)
    }

    fn tls(&self) -> Attempt<TlsParameters> {
        if let Some(tls) = self.tls.get() {
            return Ok(tls.clone());
        }
        let Smtp { host, tls, ca_file, .. } = &self.settings;
        // Where plain text would do, an unknown certificate is no worse (RFC 7435).
        let is_lenient = *tls == Tls::Opportunistic && ca_file.is_none();
        let mut parameters = TlsParameters::builder(host.clone()).dangerous_accept_invalid_certs(is_lenient);
        if let Some(path) = ca_file {
            let pem = std::fs::read(path).map_err(|cause| failed(format_args!("read {path}"), cause))?;
            let certificates =
                Certificate::from_pem(&pem).map_err(|cause| failed(format_args!("read {path}"), cause))?;
            parameters = parameters.add_root_certificate(certificates);
        }
        let parameters = parameters.build_rustls().map_err(|cause| failed("start TLS", cause))?;
        Ok(self.tls.get_or_init(|| parameters).clone())
    }
}

impl Carrier for Mailer {
    /// One at a time keeps a mailbox's messages in order.
    const LIMITS: Limits = Limits { per_host: 8, per_address: 1 };

    async fn send(&self, message: &Message, content: Content) -> Attempt {
        let sender: Mailbox =
            self.settings.sender.parse().map_err(|cause| failed("read the channel's sender", cause))?;
        let own_name = ClientId::Domain(sender.email.domain().into());
        let mail = mail::compose(sender, message, content)?;
        let sending = async {
            let mut connection = self.connection(&own_name).await?;
            connection
                .send(mail.envelope(), &mail.formatted())
                .await
                .map_err(|cause| judge("send the mail", &cause))?;
            self.idle.put((), connection);
            Ok(())
        };
        within(self.settings.timeout, sending).await
    }

    fn tidy(&self) {
        self.idle.tidy();
    }
}

/// Only a 5xx reply is for good.
fn judge(doing: &str, cause: &Error) -> Outcome {
    if cause.is_permanent() { Outcome::Refused(format!("could not {doing}: {cause}")) } else { failed(doing, cause) }
}
