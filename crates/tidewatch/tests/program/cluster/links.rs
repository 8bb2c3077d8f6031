//! What passes between the processes, and who may take part.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{SCHEMA, await_workers, drain, pay, replay, sorted};
use crate::complaint;
use crate::support::workers::{SECRET, Workers, serve_with_peers};
use crate::support::{Server, rows, tidewatch};

/// Stands between a server and a worker.
#[derive(Default)]
struct Relay {
    seen: Mutex<Vec<u8>>,
    /// The byte at this place in all that it has seen is changed on its way.
    spoils: AtomicUsize,
}

impl Relay {
    fn start(worker: String) -> (Arc<Self>, String) {
        let relay = Arc::new(Self { spoils: usize::MAX.into(), ..Self::default() });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (own, address) = (relay.clone(), listener.local_addr().unwrap().to_string());
        thread::spawn(move || {
            for near in listener.incoming().map_while(Result::ok) {
                let Ok(far) = TcpStream::connect(&worker) else { return };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let relay = own.clone();
                    thread::spawn(move || relay.pass(from, to));
                }
            }
        });
        (relay, address)
    }

    fn pass(&self, mut from: TcpStream, mut to: TcpStream) {
        let mut bytes = [0; 4096];
        to.set_nodelay(true).unwrap();
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            let mut seen = self.seen.lock().unwrap();
            let spoiled = self.spoils.load(Ordering::Relaxed).checked_sub(seen.len());
            spoiled.and_then(|at| bytes[..count].get_mut(at)).into_iter().for_each(|byte| *byte ^= 1);
            seen.extend(&bytes[..count]);
            drop(seen);
            _ = to.write_all(&bytes[..count]);
        }
        _ = to.shutdown(Shutdown::Both);
    }
}

#[tokio::test]
async fn rows_cannot_be_read_or_changed_on_their_way() {
    let workers = Workers::start(1);
    let (relay, address) = Relay::start(workers.addresses[0].clone());
    let server = serve_with_peers(tempfile::tempdir().unwrap(), &[address], &["--memory"]);
    let client = server.connect().await;
    client.batch_execute(SCHEMA).await.unwrap();
    let query = "SELECT 'confidential ' || branch, sum(balance) FROM accounts GROUP BY 1";
    rows(&client, &format!("DECLARE c CURSOR FOR SUBSCRIBE ({query})")).await;
    for n in 0..12 {
        if n % 4 == 1 {
            relay.spoils.store(relay.seen.lock().unwrap().len() + 100 * n, Ordering::Relaxed);
        }
        pay(&client, n).await;
        rows(&client, "FLUSH").await;
        await_workers(&client, 1).await;
    }
    assert_eq!(replay(drain(&client, "c").await), sorted(&client, query).await);
    assert!(workers.log().matches("left a cluster").count() >= 2, "{}", workers.log());
    let seen = relay.seen.lock().unwrap();
    assert!(seen.len() > 20_000 && !seen.windows(12).any(|part| part == b"confidential"));
}

#[tokio::test]
async fn only_a_process_with_the_secret_takes_part() {
    let workers = Workers::start(1);
    let mut stranger = TcpStream::connect(&workers.addresses[0]).unwrap();
    stranger.write_all(&[7; 48]).unwrap();
    assert_eq!(stranger.read(&mut [0]).unwrap(), 0);

    let other = Server::start_with(tempfile::tempdir().unwrap(), |command| {
        command.args(["serve", "--memory", "--peers", &workers.addresses[0]]).env(SECRET.0, "x".repeat(32))
    });
    let absent = rows(&other.connect().await, "SELECT error FROM tidewatch.processes WHERE NOT joined").await;
    assert_eq!(absent, ["the other side does not have this cluster's secret"]);
    assert!(workers.log().contains("refused a connection") && !workers.log().contains("joined"));
    await_workers(&workers.serve(&["--memory"]).connect().await, 1).await;
}

#[test]
fn what_stands_in_the_way_of_a_cluster_is_named() {
    let (mut workers, folder) = (Workers::start(1), tempfile::tempdir().unwrap());
    let said = |secret, arguments: &[&str]| complaint(tidewatch(folder.path()).env(SECRET.0, secret).args(arguments));
    let address = &workers.addresses[0];
    assert!(said("short", &["worker"]).contains("TIDEWATCH_CLUSTER_SECRET, of at least 32 characters"));
    assert!(said("", &["serve", "--peers", address]).contains("TIDEWATCH_CLUSTER_SECRET"));
    assert!(said(SECRET.1, &["serve", "--peers", address, "--peers", address]).contains("twice"));
    assert!(said(SECRET.1, &["worker", "--listen", address]).contains("--listen"));
    assert!(workers.processes[0].as_mut().unwrap().signal("TERM").success());
}
