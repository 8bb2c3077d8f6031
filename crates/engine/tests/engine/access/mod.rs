//! What roles may see and do, where PostgreSQL has nothing to compare with: live queries, streams, windows and rules.

mod hidden;
mod limits;
mod revoked;
mod stored;

use tidewatch_engine::{Database, Identity};

use crate::client::{Client, start};
use crate::durability::open;

const DESK: &str = "
    CREATE ROLE web;
    CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int, note text);
    INSERT INTO orders VALUES (1, 'ann', 10, '1'), (2, 'bob', 0, 'secret');
    CREATE STREAM trades (id int, trader text, note text);
    CREATE POLICY own ON orders USING (trader = jwt_claim('sub'));
    CREATE POLICY own ON trades USING (trader = jwt_claim('sub'));
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    ALTER STREAM trades ENABLE ROW LEVEL SECURITY;
    GRANT ALL ON orders, trades TO web";

fn token(database: &Database, subject: &str) -> Identity {
    database.identity("web", Some(&format!(r#"{{"sub": "{subject}"}}"#))).unwrap()
}

fn user(database: &Database, subject: &str) -> Client {
    Client(database.session_as(&token(database, subject)))
}

impl Client {
    /// Opens the cursor `c`, and gives its snapshot.
    async fn watch(&mut self, query: &str) -> String {
        self.ask(&format!("CLOSE ALL; DECLARE c CURSOR FOR SUBSCRIBE {query}")).await;
        self.seen().await
    }

    /// The rows of the cursor `c` so far, without commit numbers and markers.
    async fn seen(&mut self) -> String {
        self.ask("FLUSH").await;
        let all = self.ask("FETCH ALL FROM c WITH (timeout = '0 s')").await;
        let rows = all.split(", ").filter_map(|row| Some(row.split_once('|')?.1.replacen("|NULL|", " ", 1)));
        Vec::from_iter(rows.filter(|row| !row.starts_with("ready") && !row.starts_with("commit"))).join(", ")
    }

    /// The SQLSTATE with which the cursor `c` has ended. It must have no rows left.
    async fn ending(&mut self) -> &'static str {
        self.ask("FLUSH").await;
        self.code("FETCH ALL FROM c WITH (timeout = '0 s')").await
    }
}

#[tokio::test]
async fn roles_grants_and_policies_survive_reopening() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut admin) = open(home.path()).await.unwrap();
    admin.ask(DESK).await;
    admin
        .ask("CREATE USER ann PASSWORD 'x' IN ROLE web; CREATE ROLE gone; GRANT SELECT ON tidewatch.devices TO ann")
        .await;
    admin.ask("DROP ROLE gone; REVOKE INSERT ON orders FROM web; ALTER TABLE orders ADD extra int").await;
    let verifier = database.password_verifier("ann").unwrap();
    database.close().await;

    let (database, mut admin) = open(home.path()).await.unwrap();
    assert_eq!(database.password_verifier("ann").unwrap(), verifier);
    assert_eq!(database.identity("gone", None).unwrap_err().code.as_str(), "28000");
    assert_eq!(user(&database, "ann").ask("SELECT id FROM orders").await, "1");
    assert_eq!(user(&database, "ann").code("INSERT INTO orders VALUES (3, 'ann')").await, "42501");
    assert_eq!(admin.ask("SET ROLE ann; SELECT count(*) FROM tidewatch.devices, orders").await, "0");
}

#[tokio::test]
async fn a_password_works_only_while_its_role_may_log_in() {
    let (database, mut admin) = start("CREATE ROLE web PASSWORD 'x'").await;
    for (change, works) in [
        ("INHERIT", false),
        ("LOGIN", true),
        ("VALID UNTIL '2001-01-01'", false),
        ("VALID UNTIL 'infinity'", true),
        ("PASSWORD NULL", false),
    ] {
        admin.ask(&format!("ALTER ROLE web {change}")).await;
        assert_eq!(database.password_verifier("web").is_some(), works, "{change}");
    }
    assert_eq!(user(&database, "ann").code("ALTER ROLE web PASSWORD 'mine'").await, "42501");
    assert_eq!(admin.code("ALTER ROLE web PASSWORD 'SCRAM-SHA-256$9:a$b:c'").await, "22023");
    assert_eq!(admin.code("ALTER ROLE admin PASSWORD 'x'").await, "42501");
}

#[tokio::test]
async fn a_session_does_not_pass_to_a_new_role_of_the_same_name() {
    let (database, mut admin) = start("CREATE ROLE web; CREATE TABLE t (a int)").await;
    let mut old = user(&database, "ann");
    admin.ask("DROP ROLE web; CREATE ROLE web; GRANT SELECT ON t TO web").await;
    assert_eq!(old.code("TABLE t").await, "42501");
    assert_eq!(old.code("SET ROLE web").await, "42501");
    assert_eq!(old.code("SET ROLE admin").await, "42501");
    assert_eq!(old.code("SELECT set_config('role', 'admin', false)").await, "55P02");
}

#[tokio::test]
async fn what_reaches_outside_the_database_is_for_superusers() {
    let (database, _) = start(&format!("{DESK}; GRANT CREATE ON SCHEMA public TO web")).await;
    let mut ann = user(&database, "ann");
    ann.ask("CREATE TABLE mine (line text)").await;
    for sql in [
        "CREATE SOURCE s INTO mine WITH (type = 'file', path = 'x', format = 'csv')",
        "CREATE CHANNEL c WITH (type = 'file', path = 'x')",
        "CREATE NOTIFICATION n (a int) WITH (body = 'x')",
        "RETRY DELIVERIES",
        "ADVANCE CLOCK TO '2100-01-01'",
        "INSERT INTO tidewatch.subscribers (id) VALUES ('ann')",
    ] {
        assert_eq!(ann.code(sql).await, "42501", "{sql}");
    }
}

#[tokio::test]
async fn all_users_under_a_policy_share_a_template() {
    let (database, mut admin) = start(DESK).await;
    admin.ask("CREATE POLICY named ON orders USING (trader = current_user)").await;
    let mut users = Vec::new();
    for number in 0..50 {
        admin
            .ask(&format!("CREATE ROLE r{number} IN ROLE web; INSERT INTO orders VALUES (10 + {number}, 'r{number}')"))
            .await;
        let role = database.identity(&format!("r{number}"), Some(r#"{"sub": "nobody"}"#)).unwrap();
        for mut client in [user(&database, &format!("r{number}")), Client(database.session_as(&role))] {
            assert_eq!(client.watch("SELECT id FROM orders").await, format!("snapshot {}", 10 + number));
            users.push(client);
        }
    }
    assert_eq!(admin.ask("SELECT bindings FROM tidewatch.templates").await, "100");
}

#[tokio::test]
async fn claims_are_text_or_json() {
    let (database, _) = start("CREATE ROLE web").await;
    let sql = "SELECT jwt_claim('org')::int + 1, jwt_claim('app')::jsonb ->> 'plan', jwt_claim('none') GROUP BY jwt_claim('org')";
    for (claims, answer) in [
        (r#"{"org": 7, "app": {"plan": "pro"}, "none": null}"#, "8|pro|NULL"),
        (r#"{"org": "8", "app": {"plan": "free"}}"#, "9|free|NULL"),
        (r#"{"none": "a \"b\""}"#, r#"NULL|NULL|a "b""#),
    ] {
        let identity = database.identity("web", Some(claims)).unwrap();
        assert_eq!(Client(database.session_as(&identity)).ask(sql).await, answer);
    }
}
