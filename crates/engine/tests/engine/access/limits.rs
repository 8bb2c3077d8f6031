//! A role's limits, which each of its users has for themselves.

use super::{DESK, user};
use crate::client::start;

#[tokio::test]
async fn a_user_has_only_so_many_subscriptions() {
    let (database, _) = start(&format!("{DESK}; ALTER ROLE web SUBSCRIPTION LIMIT 2")).await;
    let mut clients = ["ann", "ann", "ann", "bob"].map(|name| user(&database, name));
    let [first, second, third, bob] = &mut clients;
    for client in [&mut *first, second, bob] {
        client.watch("orders").await;
    }
    assert_eq!(third.code("DECLARE c CURSOR FOR SUBSCRIBE orders").await, "53400");
    first.ask("CLOSE c").await;
    assert_eq!(third.watch("SELECT id FROM orders").await, "snapshot 1");
}

#[tokio::test]
async fn a_user_who_holds_too_much_loses_the_costliest_subscription() {
    let (database, mut admin) = start(&format!("{DESK}; ALTER ROLE web MEMORY LIMIT '100kB'")).await;
    let [mut heavy, mut light, mut bob] = ["ann", "ann", "bob"].map(|name| user(&database, name));
    heavy.watch("SELECT count(DISTINCT note) > 0 FROM orders").await;
    for client in [&mut light, &mut bob] {
        client.watch("SELECT id FROM orders WHERE id < 9").await;
    }
    admin.ask("INSERT INTO orders SELECT n, 'ann', 1, md5(n::text) FROM generate_series(10, 9999) n").await;
    assert_eq!(heavy.ending().await, "53400");
    admin.ask("DELETE FROM orders WHERE id < 9").await;
    assert_eq!([light.seen().await, bob.seen().await], ["delete 1", "delete 2"]);
    assert_eq!(admin.ask("SELECT count(*) FROM tidewatch.templates").await, "1");
    assert_eq!(admin.ask("SELECT memory FROM pg_role_limits").await, "102400");
    assert_eq!(admin.code("ALTER ROLE web MEMORY LIMIT 'much'").await, "22023");
}
