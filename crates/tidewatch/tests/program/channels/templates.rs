//! What templates print, read from a file channel.

use serde_json::Value;

use super::{Desk, assert_outcomes};
use crate::code;

const COLUMNS: &str = "symbol text, price numeric(12,2), big numeric, qty int, ratio real, up bool, note text, \
    missing numeric, at timestamptz, day date, tags text[], doc jsonb";
const ROW: &str = r#"'A&B', 71.5, -1234567.895, 3, 0.1, true, NULL, NULL, '2026-03-08 19:05Z', '2026-08-02', '{a,b c}',
    '{"fee": 1.50, "to": ["x"]}'"#;

async fn with_journal() -> Desk {
    let desk = Desk::open().await;
    desk.run("CREATE CHANNEL journal WITH (type = 'file', path = 'out')").await;
    desk.device("log", "journal", "-").await;
    desk
}

async fn send(desk: &Desk, name: &str, options: &str) {
    desk.run(&format!("CREATE NOTIFICATION {name} ({COLUMNS}) WITH ({options})")).await;
    let columns: Vec<_> = COLUMNS.split(", ").filter_map(|column| column.split(' ').next()).collect();
    desk.run(&format!("INSERT INTO {name} (subscriber, {}) VALUES ('ann', {ROW})", columns.join(", "))).await;
}

/// Each case is a template, ` => ` and what it prints, with `_` for a space that does not break.
async fn assert_prints(cases: &str) {
    let (templates, expected): (Vec<_>, Vec<_>) =
        cases.lines().filter_map(|case| case.trim().split_once(" => ")).unzip();
    let desk = with_journal().await;
    send(&desk, "alert", &format!("body = $${}$$", templates.join("\n"))).await;
    assert_eq!(desk.outcomes(1).await, ["sent|"]);
    let body = desk.lines("out")[0]["body"].as_str().unwrap().replace(['\u{a0}', '\u{202f}'], "_");
    assert_eq!(body.lines().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn values_print_and_compute_as_in_sql() {
    assert_prints(
        r#"{{ symbol }} {{ price }} {{ qty }} {{ ratio }} {{ up }} => A&B 71.50 3 0.1 true
        {{ at }} {{ day }} {{ rowtime }} => 2026-03-08 15:05:00-04 2026-08-02 2026-03-07 09:05:00-05
        {{ subscriber }} {{ device }} {{ locale }} => ann log en-US
        {{ tags }} {{ tags|join("+") }} {{ doc.fee * 2 }} {{ doc.to[0] }} => {a,"b c"} a+b c 3.00 x
        {{ doc }} => {"to": ["x"], "fee": 1.50}
        [{{ note }}{{ note|upper }}{{ "" ~ note }}{{ missing * 2 }}{{ missing|number }}{{ missing|date }}] => []
        {{ note|default("-") }} {{ note is none }} {{ missing < 1 }} {{ note == none }} => - true false true
        {{ price * qty }} {{ price + 0.1 }} {{ -price }} {{ price % 2 }} {{ price // 2 }} => 214.50 71.60 -71.50 1.50 35
        {{ price > 71 }} {{ price == 71.5 }} {{ 70 < price < 71 }} {{ 70 < price < 72 }} => true true false true
        {{ price in [71.5] }} {{ ratio == 0.1 }} {{ big < price }} {{ day > "2026-08-01" }} => true true true true
        {{ qty + 1 }} {{ qty / 2 }} {{ -qty }} {{ "a" + "b" }} {{ "$" ~ price }} => 4 1.5 -3 ab $71.50
        {{ price|round }} {{ big|round(2) }} {{ big|abs }} {{ price|int }} => 72 -1234567.90 1234567.895 71
        {{ "%.3f"|format(price) }} {{ [price, price]|sum }} {{ [big, price]|max }} => 71.500 143.00 71.50
        {{ [big, price]|select("gt", 5)|join }} {% set p = price %}{{ p }} => 71.50 71.50
        {% set n = namespace(sum=0) %}{% for x in [1, 2] %}{% set n.sum = n.sum + price %}{% endfor %}{{ n.sum }} => 143.00
        {% macro twice(x) %}{{ (x * 2)|number }}{% endmacro %}{{ twice(big) }} => -2,469,135.790"#,
    )
    .await;
}

#[tokio::test]
async fn filters_follow_the_locale_and_the_time_zone() {
    assert_prints(
        r#"{{ big|number }} {{ big|number(0) }} {{ qty|number(1) }} {{ ratio|number }} => -1,234,567.895 -1,234,568 3.0 0.1
        {{ big|currency("USD") }} {{ price|currency("JPY") }} {{ qty|currency("EUR") }} => -$1,234,567.90 JPY_72 €3.00
        {{ at|datetime }}, {{ day|date }}, {{ at|time("%H:%M %Z") }} => 03/08/2026 03:05:00 PM, 08/02/2026, 15:05 EDT
        {% set locale = "fr" %}{{ big|number(1) }} {{ price|currency("EUR") }} => -1_234_567,9 71,50_€
        {{ day|date("%A %-d %B") }} {{ at|datetime }} => dimanche 2 août 08/03/2026 15:05:00
        {% set locale = "fr-CA" %}{{ price|currency("CAD") }} {{ price|currency("USD") }} => 71,50_$ 71,50_US$
        {% set locale = "de_AT" %}{{ big|number(1) }} => -1.234.567,9
        {% set locale = "en-IN" %}{{ big|number(0) }} => -12,34,568
        {% set locale = "ja" %}{{ day|date }} => 2026年08月02日
        {% set locale = "xx" %}{{ day|date }} => 08/02/2026"#,
    )
    .await;
}

#[tokio::test]
async fn the_most_specific_variant_wins_part_by_part() {
    let desk = with_journal().await;
    desk.run(
        "CREATE CHANNEL other WITH (type = 'file', path = 'other');
         CREATE NOTIFICATION note (n int) WITH (subject = 'default', body = 'default');
         CREATE TEMPLATE FOR note WITH (locale = 'fr-CA', subject = 'fr-CA');
         CREATE TEMPLATE FOR note WITH (locale = 'fr', subject = 'fr', body = 'fr');
         CREATE TEMPLATE FOR note WITH (locale = 'fr', channel = 'journal', subject = 'fr journal');
         CREATE TEMPLATE FOR note WITH (channel = 'journal', body = 'journal');
         CREATE TEMPLATE FOR note WITH (locale = 'en', channel = 'other', subject = 'other')",
    )
    .await;
    desk.run("INSERT INTO note (subscriber, locale) SELECT 'ann', unnest(ARRAY['fr-CA', 'fr-BE', 'fry', NULL])").await;
    desk.until(4, "status = 'sent'").await;
    let parts = |line: &Value| format!("{} {}", line["subject"], line["body"]).replace('"', "");
    let printed: Vec<_> = desk.lines("out").iter().map(parts).collect();
    assert_eq!(printed, ["fr-CA fr", "fr journal fr", "default journal", "default journal"]);
}

#[tokio::test]
async fn the_longest_chain_of_operators_fits_the_stack() {
    let (desk, chain) = (with_journal().await, |terms| format!("body = '{{{{ 0{} }}}}'", "+qty".repeat(terms)));
    send(&desk, "long", &chain(4990)).await;
    assert_eq!(desk.outcomes(1).await, ["sent|"]);
    assert_eq!(desk.lines("out")[0]["body"], "14970");
    let longer = format!("CREATE NOTIFICATION longer (qty int) WITH ({})", chain(100_000));
    assert_eq!(code(desk.client.batch_execute(&longer).await), "54000");
}

#[tokio::test]
async fn a_digest_has_all_its_notifications() {
    let desk = with_journal().await;
    desk.run(
        "CREATE NOTIFICATION note (price numeric) WITH (digest = 'batch', subject = '{{ subscriber }} {{ device }}',
           body = '{% for n in notifications %}{{ n.price }} {% endfor %}{{ notifications|sum(attribute=\"price\") }}');
         INSERT INTO note (subscriber, price) VALUES ('ann', 1.10), ('ann', 2.2)",
    )
    .await;
    assert_eq!(desk.outcomes(1).await, ["sent|"]);
    let line = &desk.lines("out")[0];
    assert_eq!([&line["subject"], &line["body"]], ["ann log", "1.10 2.2 3.30"]);
    assert_eq!(line["data"], serde_json::json!([{"price": "1.10"}, {"price": "2.2"}]));
}

#[tokio::test]
async fn a_template_that_fails_says_why_and_is_not_retried() {
    let cases = [
        ("body = '{{ prise }}'", "the body template of n0 failed: column \"prise\" does not exist"),
        ("body = '{{ notifications[0].prise }}'", "line 1: column \"prise\" does not exist"),
        ("subject = '\n{{ price / 0 }}'", "line 2: division by zero"),
        ("html = '{{ symbol|number }}'", "\"A&B\" is not a number"),
        ("body = '{{ price|currency }}'", "currency needs a code"),
        ("body = '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'", "1000000 steps"),
        ("body = '{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}'", "recursion"),
        ("body = '{% set n = namespace() %}{% set n.a = [n] %}{{ n }}'", "no list or map"),
        ("subject = '{{ symbol * 20000 }}'", "over 32768 bytes"),
        ("headers = '{{ symbol }}: x'", "must be written in the template"),
    ];
    let desk = with_journal().await;
    for (at, (options, _)) in cases.iter().enumerate() {
        send(&desk, &format!("n{at}"), options).await;
    }
    assert_outcomes(&desk.outcomes(cases.len()).await, &cases.map(|(_, error)| ("failed", error)));
}
