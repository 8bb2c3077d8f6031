//! Each kind of object, by each interface, by a role with and without the right.
//!
//! Every write is of a row of Ann's and a row of Bob's, and policies let Ann see and write only her own.

use std::pin::pin;

use futures_util::{SinkExt, TryStreamExt};
use serde_json::{Value, json};
use tokio_postgres::Client;

use super::events::{self, Events};
use super::publish::publish;
use super::{Call, jwts};
use crate::soon;
use crate::support::{PASSWORD, Process, Server, connect, rows, tidewatch};
use crate::websocket::{Socket, subscribe};

const OBJECTS: &str = "
    CREATE TABLE a_table (trader text, n int);
    CREATE STREAM a_stream (trader text, n int);
    CREATE NOTIFICATION a_notification (trader text, n int);
    CREATE WINDOW a_window AS SELECT * FROM a_stream KEEP 10 ROWS;
    CREATE WINDOW a_mirror AS SELECT * FROM a_window WHERE n > 0;
    CREATE VIEW a_view AS SELECT * FROM a_table;
    CREATE MATERIALIZED VIEW a_kept_view AS SELECT trader, n FROM a_table GROUP BY trader, n;
    CREATE STREAM a_derived_stream AS SELECT STREAM * FROM a_stream;
    CREATE VIEW some_changes AS SELECT STREAM trader, n FROM CHANGES(a_table)";
/// The others are bound by the policies of what they read.
const STORED: [&str; 6] = ["a_table", "a_stream", "a_notification", "a_window", "a_kept_view", "a_derived_stream"];
const STREAMS: [&str; 4] = ["a_stream", "a_notification", "a_derived_stream", "some_changes"];
const RELATIONS: [&str; 8] =
    ["a_table", "a_stream", "a_notification", "a_window", "a_mirror", "a_view", "a_kept_view", "a_derived_stream"];

/// A role with a password, or a JWT of that role whose subject is Ann.
#[derive(Clone, Copy, Debug)]
enum Caller {
    Password(&'static str),
    Token(&'static str),
}

/// With whether each has been granted anything.
const CALLERS: [(Caller, bool); 4] = [
    (Caller::Password("ann"), true),
    (Caller::Token("web"), true),
    (Caller::Password("stranger"), false),
    (Caller::Token("stranger"), false),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interface {
    Statement,
    Copy,
    Cursor,
    HttpSql,
    Publish,
    WebSocket,
    QueryEvents,
    StreamEvents,
}

/// The text of what came back, or the SQLSTATE.
type Outcome = Result<String, String>;

struct Desk {
    server: Server,
    administrator: Client,
}

impl Desk {
    async fn open() -> Self {
        let server = jwts::server(&[]);
        let administrator = server.connect().await;
        let roles = format!(
            "CREATE USER ann PASSWORD '{PASSWORD}'; CREATE USER stranger PASSWORD '{PASSWORD}'; CREATE ROLE web"
        );
        let protect = STORED.map(|name| {
            format!(
                "ALTER TABLE {name} ENABLE ROW LEVEL SECURITY;
                CREATE POLICY by_role ON {name} TO ann USING (trader = current_user);
                CREATE POLICY by_claim ON {name} TO web USING (trader = jwt_claim('sub'))"
            )
        });
        let grants = format!(
            "GRANT SELECT ON {}, some_changes TO ann, web; GRANT INSERT ON a_table, a_stream, a_notification TO ann, web",
            RELATIONS.join(", ")
        );
        rows(&administrator, &[OBJECTS, &roles, &protect.join(";"), &grants].join(";")).await;
        Self { server, administrator }
    }

    async fn write_both(&self, n: usize) {
        let sql = format!(
            "INSERT INTO a_table VALUES ('bob', {n}), ('ann', {n}); INSERT INTO a_stream VALUES ('bob', {n}), ('ann', {n});
            INSERT INTO a_notification (subscriber, trader, n) VALUES ('x', 'bob', {n}), ('x', 'ann', {n})"
        );
        rows(&self.administrator, &sql).await;
    }

    /// None if the caller cannot use that interface.
    async fn client(&self, caller: Caller) -> Option<Client> {
        let Caller::Password(role) = caller else { return None };
        Some(connect(self.server.config().user(role)).await.unwrap())
    }

    /// What the caller is shown of the rows that are written with `n`.
    async fn read(&self, caller: Caller, interface: Interface, object: &str, n: usize) -> Option<Outcome> {
        let is_endless = object.to_lowercase().contains("changes");
        let sql = format!("SELECT {} trader FROM {object} WHERE n = {n}", if is_endless { "STREAM" } else { "" });
        Some(match interface {
            Interface::Statement | Interface::HttpSql if is_endless => return None,
            Interface::Statement => {
                let (client, ()) = (self.client(caller).await?, self.write_both(n).await);
                client
                    .query(&sql, &[])
                    .await
                    .map(|rows| rows.iter().map(|row| row.get::<_, &str>(0)).collect())
                    .map_err(code)
            }
            Interface::Copy => {
                let client = self.client(caller).await?;
                let copied = async {
                    let mut lines = pin!(client.copy_out(&format!("COPY (SUBSCRIBE {sql}) TO STDOUT")).await?);
                    let mut seen = String::new();
                    while !seen.contains("\tcommit\t") {
                        let line = String::from_utf8(lines.try_next().await?.unwrap().into()).unwrap();
                        if line.contains("\tready\t") {
                            self.write_both(n).await;
                        }
                        seen += &line;
                    }
                    Ok(seen)
                };
                soon(copied).await.map_err(code)
            }
            Interface::Cursor => {
                let client = self.client(caller).await?;
                if let Err(error) = client.batch_execute(&format!("DECLARE c CURSOR FOR SUBSCRIBE {sql}")).await {
                    return Some(Err(code(error)));
                }
                self.write_both(n).await;
                let mut seen = String::new();
                while !seen.contains("|commit|") {
                    seen += &soon(rows(&client, "FETCH ALL FROM c")).await.concat();
                }
                Ok(seen)
            }
            Interface::HttpSql => {
                self.write_both(n).await;
                outcome(caller.sign(Call::sql(&self.server, &sql)).answer().await.1)
            }
            Interface::WebSocket => {
                let mut socket = Socket::open(&self.server).await;
                assert_eq!(socket.ask(caller.auth()).await["type"], "welcome");
                if let Err(code) = outcome(socket.ask(subscribe("a", &sql)).await) {
                    return Some(Err(code));
                }
                self.write_both(n).await;
                outcome(socket.next().await)
            }
            Interface::QueryEvents => self.follow(caller, &events::subscribe(&sql), n).await,
            Interface::StreamEvents if STREAMS.contains(&object) => {
                self.follow(caller, &format!("/v1/streams/{object}"), n).await
            }
            Interface::StreamEvents | Interface::Publish => return None,
        })
    }

    async fn follow(&self, caller: Caller, path: &str, n: usize) -> Outcome {
        let call = caller.sign(Call::get(&self.server, path));
        if call.clone().send().await.status() != 200 {
            return outcome(call.answer().await.1);
        }
        let mut events = Events::open(call).await;
        outcome(events.next().await)?;
        self.write_both(n).await;
        // A key is arbitrary letters, and might spell a name.
        let changes = events.next().await["changes"].as_array().unwrap().clone();
        Ok(changes.iter().map(|change| change["row"].to_string()).collect())
    }

    async fn write(&self, caller: Caller, interface: Interface, object: &str, trader: &str) -> Option<Outcome> {
        let (columns, more) = if object == "a_notification" { ("trader,subscriber", "x") } else { ("trader,n", "1") };
        let insert = format!("INSERT INTO {object} ({columns}) VALUES ('{trader}', '{more}')");
        Some(match interface {
            Interface::Statement => {
                self.client(caller).await?.execute(&insert, &[]).await.map(|n| n.to_string()).map_err(code)
            }
            Interface::Copy => {
                let client = self.client(caller).await?;
                let copied = async {
                    let mut sink = pin!(client.copy_in(&format!("COPY {object} ({columns}) FROM STDIN")).await?);
                    sink.send(bytes::Bytes::from(format!("{trader}\t{more}\n"))).await?;
                    sink.finish().await
                };
                copied.await.map(|n| n.to_string()).map_err(code)
            }
            Interface::HttpSql => outcome(caller.sign(Call::sql(&self.server, &insert)).answer().await.1),
            _ => outcome(
                caller
                    .sign(publish(&self.server, object, "text/csv", format!("{columns}\n{trader},{more}")))
                    .answer()
                    .await
                    .1,
            ),
        })
    }
}

impl Caller {
    fn sign(self, call: Call) -> Call {
        match self {
            Self::Password(role) => call.basic(role, PASSWORD),
            Self::Token(role) => call.bearer(&jwts::token(role, "ann")),
        }
    }

    fn auth(self) -> Value {
        match self {
            Self::Password(role) => json!({"type": "auth", "user": role, "password": PASSWORD}),
            Self::Token(role) => json!({"type": "auth", "token": jwts::token(role, "ann")}),
        }
    }
}

fn code(error: tokio_postgres::Error) -> String {
    crate::code::<()>(Err(error))
}

fn outcome(answer: Value) -> Outcome {
    let changed = answer["changes"].as_array().into_iter().flatten().map(|change| change["row"].to_string());
    answer["code"].as_str().map_or(Ok(changed.chain([answer["rows"].to_string()]).collect()), |code| Err(code.into()))
}

#[tokio::test]
async fn reading_needs_a_grant_and_shows_only_what_policies_allow() {
    use Interface::*;
    let (desk, mut tried) = (Desk::open().await, 0);
    for object in RELATIONS.into_iter().chain(["CHANGES(a_table)", "CHANGES(a_window)", "some_changes"]) {
        for interface in [Statement, Copy, Cursor, HttpSql, WebSocket, QueryEvents, StreamEvents] {
            for (caller, is_granted) in CALLERS {
                let Some(seen) = desk.read(caller, interface, object, tried + 1).await else { continue };
                let counts = seen.map(|text| ["ann", "bob"].map(|trader| text.matches(trader).count()));
                let expected = if is_granted { Ok([1, 0]) } else { Err("42501".into()) };
                assert_eq!(counts, expected, "{object} by {interface:?} as {caller:?}");
                tried += 1;
            }
        }
    }
    assert_eq!(tried, 196);
}

#[tokio::test]
async fn writing_needs_a_grant_and_a_row_that_policies_allow() {
    use Interface::*;
    let desk = Desk::open().await;
    for object in RELATIONS {
        let takes_rows = STORED[..3].contains(&object);
        for interface in [Statement, Copy, HttpSql, Publish] {
            for ((caller, is_granted), trader) in
                CALLERS.into_iter().flat_map(|caller| [(caller, "ann"), (caller, "bob")])
            {
                let Some(done) = desk.write(caller, interface, object, trader).await else { continue };
                let case = format!("{trader} into {object} by {interface:?} as {caller:?}: {done:?}");
                assert_eq!(done.is_ok(), takes_rows && is_granted && trader == "ann", "{case}");
                assert!(!takes_rows || done.err().is_none_or(|code| code == "42501"), "{case}");
            }
        }
        let stored = rows(&desk.administrator, &format!("SELECT trader, count(*) FROM {object} GROUP BY trader")).await;
        assert_eq!(stored, [if object == "a_kept_view" { "ann|1" } else { "ann|6" }], "{object}");
    }
}

#[tokio::test]
async fn users_of_one_role_have_their_own_keys_and_defaults() {
    let Desk { server, administrator } = Desk::open().await;
    let sql = "CREATE STREAM clicks (page text, who text DEFAULT jwt_claim('sub'), role text DEFAULT current_user);
        GRANT INSERT ON clicks TO web";
    rows(&administrator, sql).await;
    for user in ["ann", "bob", "ann"] {
        let call = publish(&server, "clicks", "text/csv", "page\nhome").header("idempotency-key", "1");
        call.bearer(&jwts::token("web", user)).ok().await;
    }
    assert_eq!(rows(&administrator, "SELECT who, role FROM clicks ORDER BY who").await, ["ann|web", "bob|web"]);

    let web = Caller::Token("web");
    assert_eq!(web.sign(Call::get(&server, "/metrics")).refusal().await, "403 42501");
    assert_eq!(web.sign(Call::sql(&server, "TABLE tidewatch.idempotency_keys")).refusal().await, "403 42501");
}

#[tokio::test]
async fn a_password_and_its_tokens_end_when_it_is_changed() {
    let Desk { server, administrator } = Desk::open().await;
    let url = format!("--url=postgresql://ann@{}/tidewatch", server.sql);
    let mut watch = Process::spawn(tidewatch(&server.folder()).args(["watch", &url, "SELECT current_user"]));
    assert!(watch.lines.next().unwrap().unwrap().contains("\"ann\""));
    let call = Call::sql(&server, "SELECT current_user");
    let grant = Call::post(&server, "/v1/token", "").basic("ann", PASSWORD).ok().await;
    let by_token = call.clone().bearer(grant["token"].as_str().unwrap());
    assert_eq!(by_token.clone().ok().await["rows"], json!([["ann"]]));

    rows(&administrator, "ALTER ROLE ann PASSWORD 'another: one'").await;
    assert_eq!(by_token.refusal().await, "401 28000");
    call.clone().basic("ann", "another: one").ok().await;
    for user in ["ann", "web", "nobody"] {
        assert_eq!(call.clone().basic(user, PASSWORD).refusal().await, "401 28P01");
        assert_eq!(crate::code(connect(server.config().user(user)).await), "28P01");
    }
}

#[tokio::test]
async fn a_revoked_right_ends_subscriptions() {
    let Desk { server, administrator } = Desk::open().await;
    let (web, mut socket) = (Caller::Token("web"), Socket::open(&server).await);
    let mut events = Events::open(web.sign(Call::get(&server, "/v1/streams/a_stream"))).await;
    socket.ask(web.auth()).await;
    for id in ["a_stream", "a_table"] {
        assert_eq!(socket.ask(subscribe(id, &format!("TABLE {id}"))).await["type"], "snapshot");
    }
    assert_eq!(events.next().await["type"], "snapshot");
    rows(&administrator, "REVOKE SELECT ON a_stream FROM web; INSERT INTO a_stream VALUES ('ann', 1)").await;
    assert_eq!([&events.next().await["code"], &socket.next().await["code"]], ["42501", "42501"]);

    // Nor does one user's subscription pass to the next who signs in on the socket.
    assert_eq!(socket.ask(json!({"type": "auth", "token": jwts::token("web", "bob")})).await["type"], "welcome");
    let ended = socket.next().await;
    assert_eq!([&ended["id"], &ended["code"]], ["a_table", "42501"]);
}
