//! A restored copy beside its original, which goes on using the same PostgreSQL.

use std::process::Stdio;

use super::{Pair, text};
use crate::client::Client;
use crate::support::{Server, tidewatch};

const SLOTS: &str = "SELECT slot_name FROM pg_replication_slots WHERE NOT temporary ORDER BY 1";

impl Pair {
    /// A server on a copy of this one as it is now, and what `restore` printed.
    fn copy(&self) -> (Server, String) {
        let folder = tempfile::tempdir().unwrap();
        let run = |arguments: &[&str]| {
            let output = tidewatch(folder.path()).args(arguments).stderr(Stdio::inherit()).output().unwrap();
            assert!(output.status.success());
            String::from_utf8(output.stdout).unwrap()
        };
        run(&["backup", "file", "--url", &self.server.url()]);
        let said = run(&["restore", "file"]);
        (Server::start_with(folder, |command| command.arg("serve")), said)
    }
}

#[test]
fn a_copy_leaves_the_slot_of_its_original_alone_and_so_does_a_pause() {
    let schema = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t";
    let mut pair = Pair::new(schema).follow();
    let slot = pair.ask_there(SLOTS);
    let ((mut dropping, said), (resuming, _)) = (pair.copy(), pair.copy());
    assert!(said.contains(&format!("pg_drop_replication_slot('{slot}')")), "{said}");

    // The slot is idle, so nothing upstream would defend it.
    pair.here.rows("ALTER SOURCE app PAUSE");
    pair.until_same("SELECT false", "SELECT bool_or(active) FROM pg_replication_slots");
    pair.there.rows("INSERT INTO t VALUES (2)");
    Client::of(&dropping).rows("DROP SOURCE app CASCADE");
    dropping.process.signal("TERM");
    let mut copy = Client::of(&resuming);
    assert_eq!(text(copy.rows("TABLE app.t")), "1");
    copy.rows("ALTER SOURCE app RESUME");
    pair.until(|_| {
        Some(text(copy.rows("SELECT id FROM app.t ORDER BY id"))).filter(|it| it != "1, 2").map_or(Ok(()), Err)
    });

    let slots = pair.ask_there(SLOTS);
    assert!(slots.split(", ").count() == 2 && slots.contains(&slot), "{slots}");
    assert_eq!(pair.ask("TABLE app.t"), "1");
    pair.here.rows("ALTER SOURCE app RESUME");
    pair.until_copied("t");
}

#[test]
fn a_resumed_sink_sends_the_rows_whose_numbers_the_original_gave_to_others() {
    let mut pair = Pair::new("SELECT");
    let options = format!("type = 'postgres', url = '{}', table = 's'", pair.cluster.url("admin"));
    pair.here
        .rows(&format!("CREATE STREAM s (n int); CREATE SINK out FROM s WITH ({options}); INSERT INTO s VALUES (1)"));
    pair.until_same("TABLE s", "TABLE s");
    // At the backup the sink is a row behind. The original sends that row, and then one more.
    pair.here.rows("ALTER SINK out PAUSE");
    pair.here.rows("INSERT INTO s VALUES (2)");
    let (copy, _) = pair.copy();
    pair.here.rows("ALTER SINK out RESUME; INSERT INTO s VALUES (3)");
    pair.until_same("TABLE s", "TABLE s");

    let mut client = Client::of(&copy);
    client.rows("INSERT INTO s VALUES (30), (40)");
    assert_eq!(text(client.rows("SELECT paused, rows_written FROM tidewatch.sinks")), "t|0");
    client.rows("ALTER SINK out RESUME");
    pair.until_same("VALUES (1), (2), (3), (30), (40)", "TABLE s");
}
