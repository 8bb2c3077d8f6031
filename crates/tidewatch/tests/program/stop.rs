//! SIGTERM, while the server is in the middle of everything.

use std::fs;
use std::net::TcpListener;
use std::sync::{Mutex, mpsc};

use futures_util::future::join_all;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::copy::CopyData;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::http::Call;
use crate::http::events::Events;
use crate::raw::{Raw, query};
use crate::receivers::{Answer, Receiver};
use crate::soon;
use crate::sources::until;
use crate::support::{PASSWORD, Server, rows};
use crate::websocket::{Socket, subscribe};

const ENDLESS: &str = "SELECT count(*) FROM generate_series(1, 1000000000000)";

/// Lets the test's own tasks go on meanwhile.
async fn terminate(mut server: Server) -> Server {
    let stopping = tokio::task::spawn_blocking(move || (server.process.signal("TERM"), server));
    let (status, server) = soon(stopping).await.unwrap();
    let log = log(&server);
    assert!(
        status.success() && log.contains("INFO stopped") && !log.contains("WARN") && !log.contains("ERROR"),
        "{log}"
    );
    server
}

fn log(server: &Server) -> String {
    fs::read_to_string(server.folder().join("log")).unwrap()
}

#[tokio::test]
async fn every_client_is_told_and_what_it_had_begun_is_undone() {
    let server = Server::start(&["serve"]);
    rows(&server.connect().await, "CREATE TABLE t (n bigint); INSERT INTO t VALUES (0)").await;
    let mut socket = Socket::open(&server).await;
    socket.ask(json!({"type": "auth", "user": "admin", "password": PASSWORD})).await;
    socket.ask(subscribe(1, "SELECT n FROM t")).await;
    let mut events = Events::open(Call::get(&server, "/v1/subscribe?sql=SELECT+n+FROM+t")).await;
    events.next().await;

    let (mut clients, write) = (Vec::new(), format!("INSERT INTO t {ENDLESS}"));
    for (first, then) in [
        ("SELECT 1", None),
        ("BEGIN; INSERT INTO t VALUES (1)", None),
        ("SELECT 1", Some("SUBSCRIBE t")),
        ("DECLARE c CURSOR FOR SUBSCRIBE t; FETCH ALL FROM c", Some("FETCH ALL FROM c")),
        ("SELECT 1", Some("COPY t FROM STDIN")),
        ("SELECT 1", Some(ENDLESS)),
        // The first has the committer's lock, for which the second waits.
        ("SELECT 1", Some(write.as_str())),
        ("SELECT 1", Some(write.as_str())),
    ] {
        let mut raw = Raw::connect(&server).await;
        raw.exchange([query(first)]).await;
        raw.send(then.map(query)).await;
        raw.send([Request::CopyData(CopyData::new("2\n".into()))]).await;
        clients.push(raw);
    }
    let (mut reading, mut uploading) = (request(&server, ENDLESS, 0).await, request(&server, "SELECT 1", 1).await);
    Call::get(&server, "/healthz").ok().await;

    let server = terminate(server).await;
    for (at, mut raw) in clients.into_iter().enumerate() {
        let replies = raw.until("closed").await;
        assert!(replies.ends_with("57P01, closed"), "{at}: {replies}");
    }
    assert_eq!([&socket.next().await["code"], &events.next().await["code"]], ["57P01", "57P01"]);
    for stream in [&mut reading, &mut uploading] {
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains("HTTP/1.1 503") && answer.contains("57P01"), "{answer}");
    }

    let server = server.restart();
    assert_eq!(rows(&server.connect().await, "SELECT n FROM t").await, ["0"]);
    assert!(log(&terminate(server).await).contains("recovered the data"));
}

/// Sends a request for `/v1/sql` but for its last `withheld` bytes, once the server has asked for the body.
async fn request(server: &Server, sql: &str, withheld: usize) -> tokio::net::TcpStream {
    let token = Call::post(server, "/v1/token", "").ok().await["token"].as_str().unwrap().to_owned();
    let (body, mut stream) =
        (json!({"sql": sql}).to_string(), tokio::net::TcpStream::connect(server.http).await.unwrap());
    let head = format!(
        "POST /v1/sql HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    soon(stream.read_exact(&mut [0; "HTTP/1.1 100".len()])).await.unwrap();
    stream.write_all(&body.as_bytes()[..body.len() - withheld]).await.unwrap();
    stream
}

#[tokio::test]
async fn a_write_is_stored_exactly_if_it_was_acknowledged() {
    let mut server = Server::start(&["serve"]);
    rows(&server.connect().await, "CREATE TABLE t (n int)").await;
    let mut acknowledged = 0;
    for _ in 0..3 {
        let mut writers = Vec::new();
        for _ in 0..8 {
            let client = server.connect().await;
            writers.push(tokio::spawn(async move {
                let mut count = 0;
                while client.batch_execute("INSERT INTO t VALUES (1)").await.is_ok() {
                    count += 1;
                }
                count
            }));
        }
        until(&server, "(SELECT count(*) FROM t) it", &format!("count > {acknowledged} + 100")).await;
        server = terminate(server).await.restart();
        acknowledged += join_all(writers).await.into_iter().map(Result::unwrap).sum::<u64>();
        assert_eq!(rows(&server.connect().await, "SELECT count(*) FROM t").await, [acknowledged.to_string()]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sources_sinks_and_deliveries_stop_with_nothing_lost_or_doubled() {
    // The receiver holds the first message until the server has begun to stop.
    let (arrived, has_arrived) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let receiver = Receiver::http(move |_| {
        arrived.send(()).ok();
        released.lock().unwrap().recv().ok();
        Answer::Status(200)
    });
    let (server, mute) = (Server::start(&["serve"]), TcpListener::bind("127.0.0.1:0").unwrap());
    let padding = "x".repeat(200);
    let lines = String::from_iter((1..=100_000).map(|n| format!("{n},{padding}\n")));
    fs::write(server.folder().join("n.csv"), format!("n,padding\n{lines}")).unwrap();
    let define = format!(
        "CREATE CHANNEL hooks WITH (type = 'webhook', allow_private = true); CREATE NOTIFICATION note (n int);
         INSERT INTO tidewatch.subscribers (id) VALUES ('ann');
         INSERT INTO tidewatch.devices (subscriber, name, channel, address) VALUES ('ann', 'app', 'hooks', 'http://{}/');
         CREATE STREAM s (n int); CREATE RULE first ON s DO (INSERT INTO note (subscriber, n) SELECT 'ann', n FROM s WHERE n = 1);
         CREATE SINK out FROM s WITH (type = 'kafka', brokers = '{}', topic = 't', timeout = '5 minutes');
         CREATE SOURCE numbers INTO s WITH (type = 'file', path = 'n.csv', format = 'csv')",
        receiver.address,
        mute.local_addr().unwrap()
    );
    let mut idle = Raw::connect(&server).await;
    idle.exchange([query(&define)]).await;
    has_arrived.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    let answer = async move {
        idle.until("closed").await;
        drop(release);
    };
    let server = tokio::join!(terminate(server), answer).0.restart();

    let client = server.connect().await;
    assert_eq!(rows(&client, "SELECT status, attempts FROM tidewatch.deliveries").await, ["sent|1"]);
    until(&server, "tidewatch.sources", "rows_read >= 100000 AND lag = 0").await;
    assert_eq!(rows(&client, "SELECT count(*), count(DISTINCT n) FROM s").await, ["100000|100000"]);
    assert_eq!(rows(&client, "SELECT lag FROM tidewatch.sinks").await, ["100000"]);
    assert_eq!(receiver.received().len(), 1);
}
