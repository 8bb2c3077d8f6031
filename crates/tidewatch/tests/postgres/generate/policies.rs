//! Row policies of each kind that is planned in a way of its own.

use fastrand::Rng;

use super::pick;

pub const READER: &str = "CREATE ROLE reader";

/// A table's conditions read only the tables before it, so none is recursive.
const CONDITIONS: [(&str, &[&str]); 5] = [
    ("traders", &["id <> 2", "active IS NOT FALSE", "current_user = 'reader'", "id + 1 <> 4"]),
    ("quotes", &["symbol <> current_user AND size <> 1", "bid IS NULL OR bid > 0", "size IN (SELECT id FROM traders)"]),
    (
        "orders",
        &[
            "trader IN (SELECT id FROM traders)",
            "NOT EXISTS (SELECT FROM quotes q WHERE q.symbol = orders.symbol AND q.size = 0)",
            "id > 0",
            "trader = length(current_user) - 5 OR px > 1",
        ],
    ),
    ("positions", &["qty <> 0", "qty <= (SELECT max(id) FROM traders)", "symbol NOT LIKE 'a_'"]),
    ("fills", &["id <> 3", "symbol IN (SELECT symbol FROM quotes) OR fee > 1", "true"]),
];

/// The statements that confine the reader.
pub fn choose(random: &mut Rng) -> Vec<String> {
    let mut statements =
        vec!["GRANT USAGE ON SCHEMA public TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader".into()];
    for (table, conditions) in CONDITIONS {
        statements.push(format!("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"));
        let kinds = ["PERMISSIVE", pick(random, &["PERMISSIVE", "RESTRICTIVE"])];
        for (number, kind) in kinds.into_iter().enumerate().take(random.usize(1..=2)) {
            statements
                .push(format!("CREATE POLICY p{number} ON {table} AS {kind} USING ({})", pick(random, conditions)));
        }
    }
    statements
}
