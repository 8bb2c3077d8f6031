//! What is wrong shows with its cause, and the source goes on by itself once that is mended.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use super::{Pair, source_at};
use crate::cluster::Cluster;
use crate::support::{Server, tidewatch};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1), (2), (3)";
const PUBLISH: &str = "CREATE PUBLICATION p FOR TABLE t";

#[test]
fn each_thing_that_upstream_lacks_is_named_with_its_remedy() {
    let schema = format!("{TABLE}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE ROLE ann LOGIN PASSWORD 'other'");
    let mut pair = Pair::of(Cluster::start(), Server::start(&["serve"]), &schema);
    pair.cluster.write("pg_hba.conf", "local all admin trust\nlocal all all scram-sha-256\n");
    pair.cluster.stop("fast");

    let mut shell = tidewatch(&pair.server.folder());
    let said =
        shell.args(["sql", "--url", &pair.server.url(), "-c", &pair.source("ann:s%40fe-word")]).output().unwrap();
    let warning = String::from_utf8(said.stderr).unwrap();
    assert!(said.status.success() && warning.contains("cannot start yet: could not connect to"), "{warning}");
    pair.until_unwell("source app: could not connect to");
    pair.revive_cluster();

    pair.until_unwell("password authentication failed");
    pair.there.rows("ALTER ROLE ann PASSWORD 's@fe-word'");
    pair.until_unwell("ALTER ROLE ann REPLICATION");
    pair.there.rows("ALTER ROLE ann REPLICATION");
    pair.until_unwell("ALTER SYSTEM SET wal_level = logical");
    pair.there.rows("ALTER SYSTEM SET wal_level = logical");
    pair.cluster.stop("fast");
    pair.revive_cluster();
    let remedies = [
        ("CREATE PUBLICATION p FOR TABLE", "CREATE PUBLICATION p FOR TABLE t WITH (publish = 'insert')"),
        ("leaves out some kinds", "ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')"),
        ("BYPASSRLS", "ALTER ROLE ann BYPASSRLS"),
        ("GRANT SELECT", "GRANT SELECT ON t TO ann"),
    ];
    for (words, remedy) in remedies {
        pair.until_unwell(words);
        pair.there.rows(remedy);
    }
    pair.catch_up();
    pair.assert_same("t");
    pair.until_well();

    let log = fs::read_to_string(pair.server.folder().join("log")).unwrap();
    let shown = pair.ask("SELECT * FROM tidewatch.sources, tidewatch.source_positions") + &log + &warning;
    assert!(log.contains("password authentication failed") && !shown.contains("fe-word"), "{shown}");
}

#[test]
fn a_slot_that_is_dropped_or_has_a_gap_is_mended_by_a_copy() {
    let mut pair = Pair::new(&format!("{TABLE}; {PUBLISH}")).follow();
    pair.listen("t");
    let rounds = [
        (
            "UPDATE t SET n = 1 WHERE id = 1; DELETE FROM t WHERE id = 2",
            "pg_drop_replication_slot(slot_name)",
            "was dropped",
        ),
        (
            "INSERT INTO t VALUES (4)",
            "pg_replication_slot_advance(slot_name, pg_current_wal_lsn())",
            "is not at the source",
        ),
    ];
    for (missed, mishap, cause) in rounds {
        pair.server.process.signal("KILL");
        pair.until(|pair| {
            (pair.ask_there("SELECT active FROM pg_replication_slots") == "f").then_some(()).ok_or("in use".into())
        });
        pair.there.rows(missed);
        pair.there.rows(&format!("SELECT {mishap} FROM pg_replication_slots"));
        // The copy waits for this.
        pair.there.rows("BEGIN; SELECT pg_current_xact_id()");
        pair = pair.restart();
        pair.until_unwell(cause);
        pair.there.rows("COMMIT");
        pair.catch_up();
        pair.assert_same("t");
    }
    assert_eq!(pair.heard(), "update 1, delete 2, insert 4");
}

/// Passes connections on to a port. What is sent while the flag is up is lost, and neither end is told of anything.
fn relay(to: u16, is_cut: Arc<AtomicBool>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let pass = move |mut from: TcpStream, mut to: TcpStream| {
        let (is_cut, mut bytes) = (is_cut.clone(), [0; 4096]);
        thread::spawn(move || {
            while let Ok(length @ 1..) = from.read(&mut bytes) {
                if !is_cut.load(Ordering::Relaxed) && to.write_all(&bytes[..length]).is_err() {
                    break;
                }
            }
            to.shutdown(Shutdown::Both).ok();
        });
    };
    thread::spawn(move || {
        for near in listener.incoming().map(Result::unwrap) {
            let Ok(far) = TcpStream::connect(("127.0.0.1", to)) else { return };
            pass(near.try_clone().unwrap(), far.try_clone().unwrap());
            pass(far, near);
        }
    });
    port
}

#[test]
fn a_peer_that_goes_silent_is_noticed() {
    let (mut pair, is_cut) = (Pair::new(&format!("{TABLE}; {PUBLISH}")), Arc::new(AtomicBool::new(false)));
    let port = relay(pair.cluster.port, is_cut.clone());
    pair.here.rows(&source_at(&format!("postgresql://admin@127.0.0.1:{port}/postgres")));
    pair.catch_up();
    is_cut.store(true, Ordering::Relaxed);
    pair.there.rows("DELETE FROM t WHERE id = 1");
    pair.until_unwell(&format!("127.0.0.1 port {port}"));
    is_cut.store(false, Ordering::Relaxed);
    pair.catch_up();
    pair.assert_same("t");
}

#[test]
fn a_crash_right_after_a_drop_leaves_no_slot() {
    let (mut pair, is_cut) = (Pair::new(&format!("{TABLE}; {PUBLISH}")), Arc::new(AtomicBool::new(false)));
    let port = relay(pair.cluster.port, is_cut.clone());
    pair.here.rows(&source_at(&format!("postgresql://admin@127.0.0.1:{port}/postgres")));
    pair.catch_up();
    is_cut.store(true, Ordering::Relaxed);
    pair.here.rows("DROP SOURCE app");
    pair.server.process.signal("KILL");
    let slots = "SELECT count(*) FROM pg_replication_slots";
    assert_eq!(pair.ask_there(slots), "1");
    is_cut.store(false, Ordering::Relaxed);
    pair.restart().until(|pair| (pair.ask_there(slots) == "0").then_some(()).ok_or("the slot is left".into()));
}

#[test]
fn a_value_that_has_no_place_here_stops_the_source_until_it_is_gone() {
    let mut pair = Pair::new(&format!("{TABLE}; {PUBLISH}")).follow();
    pair.there.rows("UPDATE t SET n = CASE id WHEN 2 THEN 'NaN' ELSE 5.0 END");
    pair.until_unwell("column n of public.t");
    assert_eq!(pair.ask("SELECT count(n) FROM app.t"), "0");
    pair.there.rows("UPDATE t SET n = 6 WHERE id = 2");
    pair.catch_up();
    pair.assert_same("t");
}

#[test]
fn sslmode_means_what_it_does_in_libpq() {
    let mut pair = Pair::new(&format!("{TABLE}; {PUBLISH}"));
    let port = pair.cluster.port;
    let source = |host: &str, options: &str| source_at(&format!("postgresql://admin@{host}:{port}/postgres?{options}"));
    pair.here.rows(&source("127.0.0.1", "sslmode=require"));
    pair.until_unwell("TLS is not enabled");

    let [own, client, other] = ["localhost", "admin", "localhost"].map(|name| {
        let (key, mut names) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([name.into()]).unwrap());
        names.distinguished_name.push(rcgen::DnType::CommonName, name);
        [names.self_signed(&key).unwrap().pem(), key.serialize_pem()]
    });
    for (name, text) in [("server.crt", &own[0]), ("server.key", &own[1]), ("clients.crt", &client[0])] {
        pair.cluster.write(name, text);
    }
    for (name, text) in [("own", &own[0]), ("other", &other[0]), ("client", &client[0]), ("key", &client[1])] {
        fs::write(pair.server.folder().join(name), text).unwrap();
    }
    pair.cluster.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'clients.crt'\n");
    pair.cluster.write("pg_hba.conf", "local all all trust\nhostssl all all 127.0.0.1/32 cert\n");
    pair.cluster.stop("fast");
    pair.revive_cluster();

    let cases = [
        ("127.0.0.1", "sslmode=require", None),
        ("127.0.0.1", "sslmode=disable", Some("no encryption")),
        ("127.0.0.1", "sslmode=prefer", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=own", Some("not valid for name")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=own", None),
        ("127.0.0.1", "sslmode=require&sslrootcert=other", Some("invalid peer certificate")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=none", Some("could not use")),
        ("localhost", "sslmode=verify-full", Some("invalid peer certificate")),
        ("localhost", "sslmode=verify-full&sslrootcert=own", None),
    ];
    for (id, (host, options, refusal)) in (10..).zip(cases) {
        pair.here.rows(&source(host, &format!("{options}&sslcert=client&sslkey=key")));
        pair.there.rows(&format!("INSERT INTO t VALUES ({id})"));
        match refusal {
            Some(words) => pair.until_unwell(words),
            None => pair.until_copied("t"),
        }
    }
}
