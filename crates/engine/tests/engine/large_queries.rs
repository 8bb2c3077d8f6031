//! Queries over many batches, which may be shared among cores and must give what one core would.

use crate::client::start;

const ROWS: i64 = 80_000;
/// The keys of `dense` are close together, and those of `sparse` are not.
const TABLES: &str = "
    CREATE TABLE facts (id bigint PRIMARY KEY, k bigint, filler text);
    INSERT INTO facts SELECT n, nullif(n * 7919 % 1000, 5), repeat('x', 100) FROM generate_series(0, 79999) n;
    CREATE VIEW dense AS SELECT n % 400 AS k, n FROM generate_series(0, 599) n;
    CREATE VIEW sparse AS SELECT k::bigint * 1000000007 AS k, n FROM dense";

#[tokio::test]
async fn rows_come_whole_and_in_the_order_of_the_scan() {
    let (_database, mut client) = start(TABLES).await;
    let ids: Vec<_> = (0..ROWS).filter(|id| id % 3 > 0).map(|id| id.to_string()).collect();
    assert!(client.ask("SELECT id FROM facts WHERE id % 3 > 0 AND filler <> ''").await == ids.join(", "));

    let (mut pairs, mut unpaired, mut sum) = (0, 0, 0);
    for k in (0..ROWS).map(|id| id * 7919 % 1000) {
        let partners = || (0..600).filter(move |n| n % 400 == k && k != 5);
        (pairs, sum) = (pairs + partners().count(), sum + partners().sum::<i64>());
        unpaired += usize::from(partners().next().is_none());
    }
    for on in ["dense r ON r.k = f.k", "sparse r ON r.k = f.k * 1000000007", "dense r ON r.k::text = f.k::text"] {
        for (join, rows) in [("JOIN", pairs), ("LEFT JOIN", pairs + unpaired)] {
            let query = format!("SELECT count(filler), sum(n) FROM facts f {join} {on}");
            assert_eq!(client.ask(&query).await, format!("{rows}|{sum}"), "{query}");
        }
    }
}

#[tokio::test]
async fn groups_are_those_of_one_core_and_come_in_the_order_of_their_first_rows() {
    let (_database, mut client) = start(TABLES).await;
    // Few groups, some that come late, and few that become many.
    for divisor in [ROWS, 9000, 100] {
        let ids = |group| group * divisor..ROWS.min((group + 1) * divisor);
        let groups = || (0..=(ROWS - 1) / divisor).map(|group| (group, ids(group)));
        let from = format!("FROM facts WHERE filler <> '' GROUP BY id / {divisor}");

        let merged = format!("SELECT id / {divisor}, count(*), sum(id * 0.5), max(id), min(id::text || filler) {from}");
        let rows = groups().map(|(group, ids)| {
            let least = ids.clone().map(|id| format!("{id}{}", "x".repeat(100))).min().unwrap();
            format!(
                "{group}|{}|{:.1}|{}|{least}",
                ids.end - ids.start,
                ids.clone().sum::<i64>() as f64 / 2.0,
                ids.end - 1
            )
        });
        assert!(client.ask(&merged).await == Vec::from_iter(rows).join(", "), "{merged}");

        let apart = format!("SELECT count(DISTINCT id / 2), sum(id), (array_agg(id ORDER BY id DESC))[1] {from}");
        let rows = groups()
            .map(|(_, ids)| format!("{}|{}|{}", (ids.end - ids.start) / 2, ids.clone().sum::<i64>(), ids.end - 1));
        assert!(client.ask(&apart).await == Vec::from_iter(rows).join(", "), "{apart}");
    }
    let spelled = "SELECT CASE WHEN id = 70000 THEN 1 ELSE 1.00 END, count(*) FROM facts WHERE filler <> '' GROUP BY 1";
    assert_eq!(client.ask(spelled).await, "1|80000");
    let failing = "SELECT sum(CASE WHEN id < 60000 THEN 1 ELSE (id || filler)::int END) FROM facts";
    assert!(client.error(failing).await.message.contains("\"60000x"));
}

#[tokio::test]
async fn a_join_that_has_a_key_does_not_pair_every_row_with_every_other() {
    let (_database, mut client) = start(
        "CREATE TABLE t AS SELECT n AS k FROM generate_series(1, 300) n;
        CREATE VIEW halves AS SELECT k / 2 AS half FROM t; CREATE VIEW texts AS SELECT half::text AS half FROM halves",
    )
    .await;
    for (rest, count) in [
        ("LEFT JOIN generate_series(1, 200) g ON g = k WHERE g IS NULL", 100),
        ("LEFT JOIN unnest(array_fill(7, ARRAY[200])) u ON u = k", 499),
        ("WHERE k NOT IN (SELECT generate_series(1, 200))", 100),
        ("WHERE NOT EXISTS (SELECT FROM (VALUES (1), (2), (3), (4), (5), (6), (NULL)) v (n) WHERE n = k)", 294),
        ("WHERE k NOT IN (SELECT unnest(array(SELECT k + 5 FROM t)))", 5),
        ("JOIN (SELECT unnest(ARRAY[k, k + 200]) AS x FROM t) u ON x = k", 400),
        ("LEFT JOIN (SELECT unnest(ARRAY[k, k + 200]) AS x FROM t WHERE k > 50) u ON x = k", 350),
        ("LEFT JOIN (SELECT (SELECT k / 2 FROM t WHERE k = u.k) AS x FROM t u) u ON x = k", 449),
        ("JOIN t u ON t.k = u.k AND t.k < 11 OR u.k > 280 AND t.k = u.k", 30),
        ("JOIN t u ON t.k BETWEEN u.k AND u.k + 1", 599),
        ("JOIN t u ON t.k = ANY (ARRAY[u.k, u.k, NULL, u.k + 200])", 400),
        ("JOIN t u ON u.k = ANY (ARRAY[t.k, t.k, NULL, t.k + 200])", 400),
        ("WHERE k = ANY (array(SELECT k / 2 FROM t))", 150),
        ("JOIN halves ON half + 1 = k * 2", 150),
        ("JOIN texts ON half || '0' = k::text", 60),
    ] {
        let query = format!("SELECT count(*) FROM t {rest}");
        assert_eq!(client.ask(&query).await, count.to_string(), "{query}");
        let plan = client.ask(&format!("EXPLAIN ANALYZE {query}")).await;
        let rows = plan.split(" out=").skip(1).map(|rest| rest.split(',').next().unwrap().parse::<usize>().unwrap());
        assert!(rows.max().unwrap() < 1000, "{plan}");

        let live = format!("DECLARE c CURSOR FOR SUBSCRIBE {query}; FETCH 1 FROM c");
        assert!(client.ask(&live).await.ends_with(&format!("|{count}")), "{query}");
        client.ask("CLOSE c").await;
    }
}

#[tokio::test]
async fn the_first_error_is_told_unless_a_limit_ends_the_query_before_it() {
    let (_database, mut client) = start(TABLES).await;
    let failing = "SELECT CASE WHEN id < 60000 THEN 1 ELSE (id || filler)::int END FROM facts";
    let error = client.error(failing).await;
    assert!(error.message.contains("\"60000x"), "{}", error.message);
    assert_eq!(client.ask(&format!("SELECT count(c) FROM ({failing} LIMIT 55000) s (c)")).await, "55000");
}

#[tokio::test]
async fn keys_at_the_ends_of_their_range_join() {
    let (_database, mut client) = start("").await;
    let (least, greatest) = (i64::MIN, i64::MAX);
    let all = format!("(VALUES ({least}), (-1), (0), (NULL), ({greatest}))");
    for (keys, count) in [(vec![least], 1), (vec![greatest], 1), (vec![least, greatest], 2), (vec![-1, 0, 1], 2)] {
        let query =
            format!("SELECT count(b.k) FROM {all} a (k) LEFT JOIN unnest(ARRAY{keys:?}::bigint[]) b (k) USING (k)");
        assert_eq!(client.ask(&query).await, count.to_string(), "{query}");
    }
}

#[tokio::test]
async fn a_short_list_is_its_comparisons_however_few_rows_reach_it() {
    let (_database, mut client) =
        start("CREATE TABLE t AS SELECT n, nullif(n % 7, 3) AS x FROM generate_series(1, 5000) n").await;
    for (any, or) in [
        ("x IN (1, 2)", "x = 1 OR x = 2"),
        ("x::text IN ('1', NULL, '6')", "x = 1 OR NULL OR x = 6"),
        ("x::numeric < ANY ('{1.0, 4.5}')", "x < 5"),
        ("x = ANY ('{}')", "false"),
        ("x = ANY ('{NULL}')", "NULL::bool"),
    ] {
        for reached in ["true", "n % 50 = 0"] {
            let wrong =
                format!("SELECT count(*) FROM t WHERE CASE WHEN {reached} THEN ({any}) IS DISTINCT FROM ({or}) END");
            assert_eq!(client.ask(&wrong).await, "0", "{wrong}");
        }
    }
}

#[tokio::test]
async fn an_outer_value_finds_its_rows_whether_it_is_null_or_written_another_way() {
    let (_database, mut client) = start(
        "CREATE TABLE l (id int, k int, x numeric); INSERT INTO l VALUES (1, 1, 1.0), (2, NULL, 1.00), (3, 1, NULL), (4, 2, 2);
        CREATE TABLE r (k int, x numeric, n int); INSERT INTO r VALUES (1, 1, 10), (NULL, NULL, 20), (2, 2, -1)",
    )
    .await;
    for (rest, expected) in [
        ("r.k = l.k AND n > 0", "10, NULL, 10, NULL"),
        ("r.k < l.k AND n > 0", "NULL, NULL, NULL, 10"),
        ("r.k IS NOT DISTINCT FROM l.k AND n > 0", "10, 20, 10, NULL"),
        ("(r.k = l.k OR l.k IS NULL AND n = 20) AND n > 0", "10, 20, 10, NULL"),
        ("r.x = l.x AND scale(l.x) = 2", "NULL, 10, NULL, NULL"),
    ] {
        assert_eq!(client.ask(&format!("SELECT n FROM l LEFT JOIN r ON {rest} ORDER BY id")).await, expected, "{rest}");
    }
    let counts = "SELECT (SELECT count(*) FROM r WHERE r.k = l.k) FROM l ORDER BY id";
    assert_eq!(client.ask(counts).await, "1, 0, 1, 1");
}
