//! What a channel's parameters come to.

use tidewatch_types::Result;
use tidewatch_types::time::SECOND;

use super::define;
use crate::Catalog;
use crate::catalog::{Channel, PUBLIC, Rate, Tls, Transport};

fn channel(parameters: &str) -> Result<Channel> {
    let catalog = define(&Catalog::default(), &format!("CREATE CHANNEL c WITH ({parameters})"))?;
    Ok(catalog.channel(PUBLIC, "c").and_then(|it| it.as_channel()).unwrap().clone())
}

fn smtp(url: &str) -> Result<Channel> {
    channel(&format!("type = 'smtp', sender = 'a@mail.test', url = '{url}'"))
}

#[test]
fn a_url_gives_the_server_and_how_it_is_secured() {
    for (url, expected) in [
        ("smtp://mail.test", ("mail.test", 25, Tls::Opportunistic)),
        ("smtps://mail.test/", ("mail.test", 465, Tls::Implicit)),
        ("smtp://me:p@ss@mail.test:587", ("mail.test", 587, Tls::Required)),
        ("smtp://me:pass@[::1]:2525", ("::1", 2525, Tls::Opportunistic)),
        ("smtp://me:pass@mail.test?tls=none", ("mail.test", 25, Tls::None)),
    ] {
        let Transport::Smtp(smtp) = smtp(url).unwrap().transport else { panic!("it is SMTP") };
        assert_eq!((&*smtp.host, smtp.port, smtp.tls), expected);
    }
    for url in ["mail.test", "smtp://", "smtp://a:0", "smtp://a/b", "smtp://me@a", "smtp://a:%é@b", "smtp://a?x=1"] {
        assert_eq!(smtp(url).expect_err(url).code.as_str(), "22023");
    }
}

#[test]
fn rates_and_retries_are_read_as_people_write_them() {
    let webhook = |more: &str| channel(&format!("type = 'webhook', {more}")).unwrap();
    for (rate, messages, seconds) in
        [("7", 7, 1), ("'7/s'", 7, 1), ("'2 per hour'", 2, 3600), ("'5 / 10 seconds'", 5, 10)]
    {
        assert_eq!(webhook(&format!("rate = {rate}")).rate, Some(Rate { messages, period: seconds * SECOND }));
    }
    assert_eq!(webhook("retry = '0 s, 2 minutes'").retry, [0, 120 * SECOND]);
    assert!(webhook("retry = ''").retry.is_empty());
}
