//! Random queries on one table, whose answers do not depend on how ties are broken, and random writes to it.

use fastrand::Rng;

const IDS: u32 = 160;

/// Each column but the key, with its type and an expression that makes a value of it from a small number `#`.
const COLUMNS: [(&str, &str, &str); 9] = [
    ("g", "int", "abs(#) % 2"),
    ("k", "int", "#"),
    ("v", "bigint", "# / 2"),
    ("n", "numeric(8,2)", "# * 1.25"),
    ("f", "float8", "# * 0.5"),
    ("s", "text", "'s' || abs(#) % 5"),
    ("b", "bool", "# > -8"),
    ("at", "timestamptz", "timestamptz '2026-03-08 00:00Z' + # * interval '7 hours'"),
    ("span", "interval", "# * interval '90 minutes'"),
];

/// Aggregates to which the order of rows makes no difference. `~` marks those whose last digits may differ.
const UNORDERED: &str = "count(*);count(v);count(s);sum(v);sum(k);sum(n);sum(f);sum(span);avg(v);avg(n);avg(f);avg(span);\
    min(v);max(v);min(s);max(n);max(at);min(f);bool_and(b);bool_or(NOT b);every(k > -9);bit_and(k);bit_or(v);bit_xor(k);\
    var_pop(k);var_samp(v);stddev(n);stddev_pop(k);variance(n);~var_samp(f);~stddev_pop(f);~corr(f, k);~covar_pop(f, v);\
    ~covar_samp(n, k);regr_count(f, k);~regr_slope(f, k);~regr_intercept(v, k);~regr_r2(f, k);~regr_sxx(f, k);\
    ~regr_syy(f, k);~regr_sxy(f, k);~regr_avgx(f, k);~regr_avgy(f, k);sum(100 / (k + 20))";
const ORDERED: &str =
    "array_agg(v);string_agg(s, ',');string_agg(s, s);json_agg(n);jsonb_agg(s);json_object_agg(id, v)";
const GROUP_ONLY: &str = "count(DISTINCT v);sum(DISTINCT n);avg(DISTINCT k);max(DISTINCT n);array_agg(DISTINCT v);\
    string_agg(DISTINCT s, '' ORDER BY s DESC);array_agg(n ORDER BY k DESC NULLS LAST, id);jsonb_agg(DISTINCT k);\
    string_agg(s, '-' ORDER BY id);json_agg(v ORDER BY at, id);jsonb_object_agg(id % 5, s ORDER BY id);\
    mode() WITHIN GROUP (ORDER BY v);mode() WITHIN GROUP (ORDER BY s DESC);percentile_cont(0.5) WITHIN GROUP (ORDER BY f);\
    percentile_cont(0.3) WITHIN GROUP (ORDER BY span DESC);percentile_disc(0.9) WITHIN GROUP (ORDER BY s);\
    percentile_cont(ARRAY[1, 0.25, NULL, 0]) WITHIN GROUP (ORDER BY id);\
    percentile_disc(ARRAY[0, 0.5, 0.75]) WITHIN GROUP (ORDER BY n DESC)";
const BY_PEERS: &str = "rank();dense_rank();percent_rank();cume_dist()";
const BY_POSITION: &str = "row_number();ntile(3);ntile(40);lag(v);lead(s);lag(v, 3, -1);lead(n, -2, 0);lag(id, k);\
    first_value(v);last_value(v);first_value(id);last_value(s);nth_value(v, 2);nth_value(id, 5);nth_value(v, abs(k) + 1)";
/// Keys for `RANGE`, with offsets that suit them.
const RANGES: [(&str, &str); 7] = [
    ("k", "0;1;3"),
    ("id", "2;30"),
    ("n", "1.25;4"),
    ("f", "0.5;2.25;'infinity'"),
    ("at", "'7 hours';interval '1 day';'1 day -3 hours'::interval"),
    ("at::date", "'1 day';'1 month'"),
    ("span", "'3 hours';'0'"),
];

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split(';').collect::<Vec<_>>()).unwrap()
}

fn value(random: &mut Rng, form: &str) -> String {
    if random.u8(..8) == 0 { "NULL".into() } else { form.replace('#', &format!("({})", random.i32(-10..10))) }
}

fn insert(random: &mut Rng, rows: usize) -> String {
    let mut row = |_| format!("({}, {})", random.u32(..IDS), COLUMNS.map(|(.., form)| value(random, form)).join(", "));
    format!("INSERT INTO t VALUES {} ON CONFLICT DO NOTHING", (0..rows).map(&mut row).collect::<Vec<_>>().join(", "))
}

pub fn setup(random: &mut Rng) -> String {
    let columns = COLUMNS.map(|(name, ty, _)| format!("{name} {ty}")).join(", ");
    let rows = [3, 30, 200][random.usize(..3)];
    format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, {columns}); {}", insert(random, rows))
}

pub fn transaction(random: &mut Rng) -> String {
    let statement = |random: &mut Rng| {
        let (first, (column, _, form)) = (random.u32(..IDS), COLUMNS[random.usize(..COLUMNS.len())]);
        let rows = format!("id BETWEEN {first} AND {}", first + [0, 2, 8][random.usize(..3)]);
        match random.u8(..8) {
            0..3 => insert(random, 3),
            3 => format!("DELETE FROM t WHERE {rows}"),
            _ => format!("UPDATE t SET {column} = {} WHERE {rows}", value(random, form)),
        }
    };
    (0..random.usize(1..4)).map(|_| statement(random)).collect::<Vec<_>>().join("; ")
}

pub fn query(random: &mut Rng) -> String {
    let calls = |random: &mut Rng, call: fn(&mut Rng) -> String| {
        (0..random.usize(1..4)).map(|number| format!("{} AS c{number}", call(random))).collect::<Vec<_>>().join(", ")
    };
    match random.u8(..10) {
        0 => format!("SELECT {} FROM t WHERE id < {}", calls(random, group_call), random.u32(..IDS)),
        1 | 2 => format!("SELECT {1}, {0} FROM t GROUP BY {1}", calls(random, group_call), pick(random, "g;s;g, b")),
        3 => {
            let ranking =
                pick(random, "rank() OVER w;dense_rank() OVER w;row_number() OVER (PARTITION BY g ORDER BY v, id)");
            let (window, bound) = (pick(random, "ORDER BY k;PARTITION BY s ORDER BY v DESC"), random.u8(..6));
            let ranked = format!("SELECT id, {ranking} AS place FROM t WINDOW w AS ({window})");
            format!("SELECT * FROM ({ranked}) r WHERE place {} {bound}", pick(random, "<=;<;="))
        }
        4 => {
            let over = pick(
                random,
                "rank() OVER (ORDER BY count(*));sum(sum(v)) OVER (ORDER BY k);lag(max(s)) OVER (ORDER BY k)",
            );
            format!("SELECT k, {over} FROM t GROUP BY k HAVING count(*) > {}", random.u8(..3))
        }
        _ => format!("SELECT id, {} FROM t", calls(random, window_call)),
    }
}

fn aggregate(random: &mut Rng, choices: &str, over: &str) -> String {
    let (call, filter) = (pick(random, choices), pick(random, ";;; FILTER (WHERE b); FILTER (WHERE k > 6)"));
    match call.strip_prefix('~') {
        // The odd addend keeps a value from falling just between two roundings.
        Some(call) => format!("round(({call}{filter}{over})::numeric + 0.000000123, 5)"),
        None => format!("{call}{filter}{over}"),
    }
}

fn group_call(random: &mut Rng) -> String {
    let choices = if random.bool() { UNORDERED } else { GROUP_ONLY };
    aggregate(random, choices, "")
}

fn window_call(random: &mut Rng) -> String {
    let (key, offsets) = RANGES[random.usize(..RANGES.len())];
    let units = pick(random, "ROWS;RANGE;GROUPS");
    let tie = if key != "id" && units != "RANGE" && (units == "ROWS" || random.bool()) { ", id" } else { "" };
    let over = format!(
        " OVER ({} ORDER BY {key} {}{tie} {})",
        pick(random, ";PARTITION BY g;PARTITION BY s, g"),
        pick(random, ";DESC;NULLS FIRST;DESC NULLS LAST"),
        frame(random, units, if units == "RANGE" { offsets } else { "0;1;2;5;40" }),
    );
    let is_total = key == "id" || !tie.is_empty();
    match random.u8(..8) {
        0 => format!("{}{over}", pick(random, BY_PEERS)),
        1..4 if is_total => format!("{}{over}", pick(random, BY_POSITION)),
        4 if is_total => aggregate(random, ORDERED, &over),
        5 => aggregate(random, UNORDERED, " OVER (PARTITION BY g)"),
        _ => aggregate(random, UNORDERED, &over),
    }
}

fn frame(random: &mut Rng, units: &str, offsets: &str) -> String {
    const BOUNDS: [&str; 5] =
        ["UNBOUNDED PRECEDING", "# PRECEDING", "CURRENT ROW", "# FOLLOWING", "UNBOUNDED FOLLOWING"];
    if units == "RANGE" && random.u8(..4) == 0 {
        return String::new();
    }
    let start = random.usize(..4);
    let [start, end] = [start, random.usize(start.max(1)..5)].map(|at| BOUNDS[at].replace('#', pick(random, offsets)));
    let exclusion = pick(random, ";;;;EXCLUDE NO OTHERS;EXCLUDE CURRENT ROW;EXCLUDE GROUP;EXCLUDE TIES");
    format!("{units} BETWEEN {start} AND {end} {exclusion}")
}
