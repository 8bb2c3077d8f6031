//! The HTTP source, against services on loopback.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flate2::write::GzEncoder;

use crate::http::Call;
use crate::receivers::{Answer, Identity, Receiver, Request};
use crate::sources::until;
use crate::support::{Server, rows};

const TICKS: &str = "CREATE STREAM ticks (symbol text, price numeric)";
const ONE: &str = r#"[{"symbol": "AWKS", "price": 69.98}]"#;

fn start() -> Server {
    Server::start(&["serve", "--clock", "2026-03-07T09:00:00Z"])
}

fn ok(body: &'static str) -> Answer {
    Answer::Whole(200, Vec::new(), body.into())
}

async fn run(server: &Server, sql: &str) -> Vec<String> {
    rows(&server.connect().await, sql).await
}

async fn define(server: &Server, url: &str, options: &str) {
    run(server, &format!("CREATE OR REPLACE SOURCE px INTO ticks WITH (type = 'http', url = '{url}', {options})"))
        .await;
}

#[tokio::test]
async fn each_poll_is_a_batch_and_its_time_outlasts_a_kill() {
    let asked = AtomicUsize::new(0);
    let service = Receiver::http(move |_| {
        let (etag, price) = match asked.fetch_add(1, Ordering::Relaxed) {
            0 => ("\"a\"", "69.98"),
            1 => return Answer::Status(304),
            _ => ("\"b\"", "70.35"),
        };
        let mut body = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        write!(body, r#"{{"data": {{"quotes": [{{"Symbol": "AWKS", "Price": {price}}}, {{"price": "n/a"}}]}}}}"#)
            .unwrap();
        let headers =
            vec![("etag", etag), ("last-modified", "Sat, 07 Mar 2026 08:59:00 GMT"), ("content-encoding", "gzip")];
        Answer::Whole(200, headers, body.finish().unwrap().into())
    });
    let mut server = start();
    run(&server, TICKS).await;
    let options = "every = '20 minutes', format = 'json', records = 'data.quotes', headers = 'X-Key: k1\n Accept: a/b'";
    define(&server, &service.url("/quotes?s=AWKS"), options).await;
    until(&server, "tidewatch.sources", "position = 'poll at 2026-03-07 09:00:00+00'").await;

    // Neither a restart nor a new definition of the same request brings the next poll forward.
    server = server.restart();
    define(&server, &service.url("/quotes?s=AWKS"), &options.replace("k1", "k2")).await;
    run(&server, "ADVANCE CLOCK TO '2026-03-07 09:19:59Z'").await;
    run(&server, "ADVANCE CLOCK TO '2026-03-07 09:20:00Z'").await;
    until(&server, "tidewatch.sources", "position = 'poll at 2026-03-07 09:20:00+00, not modified'").await;
    // The polls that were missed are made up for by one.
    run(&server, "ADVANCE CLOCK TO '2026-03-07 12:00:00Z'").await;
    until(&server, "tidewatch.sources", "position = 'poll at 2026-03-07 12:00:00+00'").await;

    assert_eq!(run(&server, "SELECT * FROM ticks").await, ["AWKS|69.98", "AWKS|70.35"]);
    let rejected = run(&server, "SELECT place, record FROM tidewatch.rejected_rows LIMIT 1").await;
    assert_eq!(rejected, [r#"poll at 2026-03-07 09:00:00+00, line 1|{"price": "n/a"}"#]);
    let [first, second, third] = &service.received()[..] else { panic!("{:?}", service.received()) };
    assert_eq!([&first.path, first.header("x-key"), first.header("accept")], ["/quotes?s=AWKS", "k1", "a/b"]);
    assert!(!first.headers.contains_key("if-none-match"));
    for request in [second, third] {
        let headers = ["x-key", "if-none-match", "if-modified-since"].map(|name| request.header(name));
        assert_eq!(headers, ["k2", "\"a\"", "Sat, 07 Mar 2026 08:59:00 GMT"]);
    }
}

#[tokio::test]
async fn a_failure_is_shown_without_secrets_and_recovered_from() {
    let other = Receiver::http(|_| ok(ONE));
    let elsewhere: &str = other.url("/").leak();
    let stage = Arc::new(AtomicUsize::new(0));
    let current = stage.clone();
    let service = Receiver::http(move |request| match current.load(Ordering::Relaxed) {
        0 => Answer::Status(401),
        1 => Answer::Never,
        2 => Answer::Long(2000),
        3 => ok("<html>Please sign in</html>"),
        4 => ok(&ONE[..ONE.len() - 1]),
        5 => Answer::Whole(302, vec![("location", elsewhere)], "".into()),
        6 => Answer::Redirect,
        _ if request.path == "/elsewhere" => ok(ONE),
        _ => Answer::Redirect,
    });
    let causes = [
        "127.0.0.1 answered 401 Unauthorized",
        "timed out",
        "the response of 127.0.0.1: it holds more than 1024 bytes",
        "the response of 127.0.0.1: no record can be read: line 1: invalid JSON",
        "the response of 127.0.0.1: invalid JSON: the array has no end",
        "127.0.0.1 redirects to http://127.0.0.1",
        "127.0.0.1 redirects more than 5 times",
    ];
    let server = start();
    run(&server, TICKS).await;
    let url = service.url("/hush?key=hush").replace("//", "//ann:hush@");
    let options = "every = '20 ms', timeout = '2 s', max_size = '1kB', format = 'json', headers = 'X-Key: hush'";
    define(&server, &url, options).await;
    for cause in causes {
        until(&server, "tidewatch.sources", &format!("error LIKE '{cause}%'")).await;
        let (status, health) = Call::get(&server, "/healthz").answer().await;
        let health = health.to_string();
        assert!(status == 503 && health.contains("source px: ") && !health.contains("hush"), "{health}");
        stage.fetch_add(1, Ordering::Relaxed);
    }
    until(&server, "tidewatch.sources", "error IS NULL AND rows_read = 1 AND rows_rejected = 0").await;
    assert_eq!(Call::get(&server, "/healthz").answer().await.0, 200);
    assert_eq!(other.connections(), 0);
    assert_eq!(service.received().last().unwrap().header("authorization"), "Basic YW5uOmh1c2g=");
    assert!(!std::fs::read_to_string(server.folder().join("log")).unwrap().contains("hush"));
    for relation in ["sources", "objects"] {
        assert!(!run(&server, &format!("TABLE tidewatch.{relation}")).await.concat().contains("hush"));
    }
}

#[tokio::test]
async fn a_post_goes_over_tls_to_a_trusted_service_only() {
    let identity = Identity::of("localhost");
    let answer = |_: &Request| ok("<Envelope><Body><Quote symbol='AWKS'><price>72</price></Quote></Body></Envelope>");
    let (service, server) = (Receiver::https_with(&identity, answer), start());
    run(&server, TICKS).await;
    let url = format!("https://localhost:{}/soap", service.address.port());
    let options = "every = '1 hour', format = 'xml', records = 'Body/Quote', body = '<ask/>'";
    define(&server, &url, options).await;
    until(&server, "tidewatch.sources", "error LIKE 'could not start TLS%'").await;
    define(&server, &url, &format!("{options}, ca_file = '{}'", identity.ca_file())).await;
    until(&server, "ticks", "symbol = 'AWKS' AND price = 72").await;
    let [request] = &service.received()[..] else { panic!("{:?}", service.received()) };
    assert_eq!((&request.body[..], request.header("content-type")), (&b"<ask/>"[..], "text/xml; charset=utf-8"));
}

#[tokio::test]
async fn a_bad_option_is_refused_without_being_repeated() {
    let server = Server::in_memory();
    let client = server.connect().await;
    rows(&client, TICKS).await;
    for options in [
        "url = 'ftp://hush@127.0.0.1/', every = '1 h'",
        "url = 'http://127.0.0.1/hush'",
        "url = 'http://127.0.0.1/', every = '1 h', headers = 'Bearer hush'",
        "url = 'http://127.0.0.1/', every = '1 h', headers = 'Content-Length: hush'",
    ] {
        let create = format!("CREATE SOURCE px INTO ticks WITH (type = 'http', format = 'json', {options})");
        let error = client.batch_execute(&create).await.unwrap_err();
        assert!(error.code().is_some_and(|code| code.code() == "22023") && !format!("{error:?}").contains("hush"));
    }
}
