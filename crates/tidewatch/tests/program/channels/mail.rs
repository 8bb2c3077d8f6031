//! The SMTP channel, against a server of the test's own.

use super::{Desk, assert_outcomes};
use crate::receivers::{Identity, LOGIN, Receiver, Security};

const NOTE: &str = "CREATE NOTIFICATION note (what text) WITH (subject = 'Été: {{ what }}', body = '.\n{{ what }}',
    html = '<p>{{ what }}</p>', headers = 'X-What: {{ what }}\nReply-To: desk@example.com')";

async fn channel(desk: &Desk, name: &str, url: &str, options: &str) {
    let sender = "sender = 'Alerts <alerts@example.com>'";
    desk.run(&format!("CREATE CHANNEL {name} WITH (type = 'smtp', url = '{url}', {sender} {options})")).await;
}

#[tokio::test]
async fn values_stay_text_in_every_part_of_a_mail() {
    let (desk, server) = (Desk::open().await, Receiver::smtp(Security::Plain));
    channel(&desk, "mail", &server.url(), "").await;
    desk.device("work", "mail", "ann@example.com").await;
    desk.run(NOTE).await;
    let long = "é".repeat(700);
    let values = ["<b>\r\nBcc: eve@example.com\r\n.\r\nQUIT", "=?utf-8?q?a?=", &long];
    for value in values {
        desk.client.execute("INSERT INTO note (subscriber, what) VALUES ('ann', $1)", &[&value]).await.unwrap();
    }
    assert_eq!(desk.outcomes(3).await, ["sent|"; 3]);
    let (mails, ids) = (server.wait_for(3).await, desk.run("SELECT id FROM tidewatch.deliveries ORDER BY id").await);
    for ((mail, value), id) in mails.iter().zip(values).zip(ids) {
        let parsed = mail.parsed();
        assert_eq!((&*mail.from, &*mail.to), ("alerts@example.com", &["ann@example.com".to_owned()][..]));
        assert_eq!(parsed.message_id().unwrap(), format!("{id}@example.com"));
        assert_eq!(parsed.subject().unwrap(), format!("Été: {}", value.replace("\r\n", "  ")));
        assert_eq!(parsed.body_text(0).unwrap(), format!(".\r\n{value}"));
        assert!(parsed.bcc().is_none() && parsed.reply_to().is_some() && parsed.header("X-What").is_some());
        assert!(mail.text.is_ascii() && mail.text.lines().all(|line| line.len() <= 998));
    }
    assert!(mails[0].parsed().body_html(0).unwrap().starts_with("<p>&lt;b&gt;"));
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn only_a_5xx_reply_is_for_good() {
    let (desk, server) = (Desk::open().await, Receiver::smtp(Security::Plain));
    channel(&desk, "mail", &server.url(), "").await;
    for (name, address) in
        [("a", "451@example.com"), ("b", "550@example.com"), ("c", "x>\r\nDATA"), ("d", "d@example.com")]
    {
        desk.device(name, "mail", address).await;
    }
    desk.run(&format!("{NOTE}; INSERT INTO note (subscriber) VALUES ('ann')")).await;
    let expected = [("pending", "451"), ("failed", "550"), ("failed", "not a mail address"), ("sent", "")];
    assert_outcomes(&desk.outcomes(4).await, &expected);
}

#[tokio::test]
async fn tls_and_logins() {
    let (desk, identity) = (Desk::open().await, Identity::of("127.0.0.1"));
    let [plain, starttls, implicit] =
        [Security::Plain, Security::StartTls(&identity), Security::Implicit(&identity)].map(Receiver::smtp);
    let login = format!(", username = '{}', password = '{}'", LOGIN.0, LOGIN.1);
    let trusting = format!(", ca_file = '{}'", identity.ca_file());
    let cases = [
        (starttls.url(), format!("{login}{trusting}, tls = 'required'"), ("sent", "")),
        (format!("smtps://{}", implicit.address), format!("{login}{trusting}"), ("sent", "")),
        (starttls.url(), String::new(), ("sent", "")),
        (plain.url(), login.clone(), ("sent", "")),
        (starttls.url(), format!("{login}, tls = 'required'"), ("pending", "certificate")),
        (format!("smtps://{}", implicit.address), String::new(), ("pending", "certificate")),
        (plain.url(), ", tls = 'required'".into(), ("pending", "does not offer STARTTLS")),
        (starttls.url(), ", username = 'alerts', password = 'wrong'".into(), ("failed", "535")),
    ];
    for (at, (url, options, _)) in cases.iter().enumerate() {
        channel(&desk, &format!("c{at}"), url, options).await;
        desk.device(&format!("d{at}"), &format!("c{at}"), &format!("d{at}@example.com")).await;
    }
    desk.run(&format!("{NOTE}; INSERT INTO note (subscriber) VALUES ('ann')")).await;
    assert_outcomes(&desk.outcomes(cases.len()).await, &cases.map(|(.., outcome)| outcome));
    let mut mails = [plain, starttls, implicit].map(|server| server.received()).concat();
    mails.sort_by(|a, b| a.to.cmp(&b.to));
    let how: Vec<_> = mails.iter().map(|mail| (mail.is_encrypted, mail.is_authenticated)).collect();
    assert_eq!(how, [(true, true), (true, true), (true, false), (false, true)]);
}
