//! JSON, arrays, `uuid` and the catalog's types: scripts of chosen cases, and every operation on generated documents.

use fastrand::Rng;

use crate::scripts::compare;

const SEED: u64 = 11;
const DOCUMENTS: usize = 40;

fn agree(script: &str) {
    compare(|pair| {
        pair.checks_positions = false;
        pair.script(script);
    });
}

#[test]
fn json_scripts_agree() {
    agree(include_str!("json.sql"));
}

#[test]
fn array_scripts_agree() {
    agree(include_str!("arrays.sql"));
}

#[test]
fn identifier_scripts_agree() {
    agree(include_str!("identifiers.sql"));
}

/// Expressions of the documents `a` and `b`, the path `p`, the key `k` and the index `i`. Those on a line fail together.
const OPERATIONS: &str = "a, a::jsonb, json_typeof(a), jsonb_typeof(b), jsonb_pretty(b), jsonb_strip_nulls(b)
    json_strip_nulls(a), a -> k, a -> i, a ->> k, a ->> i, a #> p, a #>> p, to_jsonb(a), json_build_array(a, b, p)
    b -> k, b -> i, b ->> k, b ->> i, b #> p, b #>> p, b[k], b[i], b[k][i], b ? k, b ?| p, b ?& p, a::jsonb || b
    json_array_length(a)
    jsonb_array_length(b)
    b - k, b - p
    b - i
    b #- p
    jsonb_set(b, p, a::jsonb)
    jsonb_set(b, p, a::jsonb, false)
    jsonb_insert(b, p, a::jsonb)
    jsonb_insert(b, p, a::jsonb, true)
    json_array_elements(a), json_array_elements_text(a)
    jsonb_array_elements(b), jsonb_array_elements_text(b)
    json_object_keys(a)
    jsonb_object_keys(b)
    b::float8
    b::int";

#[test]
fn generated_documents_agree() {
    let rng = &mut Rng::with_seed(SEED);
    let mut script = String::from("CREATE TABLE d (id int PRIMARY KEY, a json, b jsonb, p text[], k text, i int)\n");
    for id in 0..DOCUMENTS {
        let path: Vec<_> = (0..rng.u8(..4)).map(|_| step(rng)).collect();
        let (a, b, path, key, index) = (document(3, rng), document(3, rng), path.join(","), step(rng), rng.i8(-3..4));
        script += &format!("INSERT INTO d VALUES ({id}, '{a}', '{b}', '{{{path}}}', '{key}', {index})\n");
        for operation in OPERATIONS.lines() {
            script += &format!("select {operation} FROM d WHERE id = {id}\n");
        }
        for subscripts in ["[k]", "[i]", "[k][i]", "[i][k][i]", "[p[1]][p[2]]"] {
            script += &format!("BEGIN\nUPDATE d SET b{subscripts} = a::jsonb WHERE id = {id} RETURNING b\nROLLBACK\n");
        }
    }
    script += "select x.id, y.id, x.b < y.b, x.b = y.b, x.b @> y.b, x.b || y.b @> y.b, x.b <@ y.a::jsonb FROM d x, d y
        select id FROM d ORDER BY b, id
        select id FROM d ORDER BY ARRAY[b -> 0, a::jsonb] DESC, id
        select count(*), min(id) FROM d GROUP BY b
        select id, e.* FROM d, json_each(CASE WHEN json_typeof(a) = 'object' THEN a END) e
        select id, e.* FROM d, json_each_text(CASE WHEN json_typeof(a) = 'object' THEN a END) e
        select id, e.* FROM d, jsonb_each(CASE WHEN jsonb_typeof(b) = 'object' THEN b END) e
        select id, e.* FROM d, jsonb_each_text(CASE WHEN jsonb_typeof(b) = 'object' THEN b END) e";
    agree(&script);
}

#[test]
fn damaged_documents_are_refused_alike() {
    let rng = &mut Rng::with_seed(SEED);
    let damaged = (0..10 * DOCUMENTS).map(|_| {
        let mut text: Vec<char> = document(2, rng).chars().collect();
        let at = rng.usize(..text.len());
        text.splice(at..at + rng.usize(..2), rng.choice("{}[],:\"\\-+.0eu é".chars().collect::<Vec<_>>()));
        format!("select '{0}'::json\nselect '{0}'::jsonb\n", String::from_iter(text))
    });
    let script: String = damaged.collect();
    agree(&script);
}

fn step(rng: &mut Rng) -> &'static str {
    rng.choice(["a", "a", "b", "aa", "0", "0", "1", "-1", "5", "-5", "NULL"]).unwrap()
}

/// Of few parts, so that many are alike and paths lead somewhere.
fn document(depth: u8, rng: &mut Rng) -> String {
    const SCALARS: &str =
        r#"null null true false 0 -0.0 1 1.00 2.5 -1e-3 12E+45 "" "a" "b" "\u00e9\t\/" "\ud83d\ude00""#;
    let (kind, count, space) = (rng.u8(..5), rng.u8(..4), rng.choice(["", " "]).unwrap());
    let mut members = |keys: &[&str]| {
        let members = (0..count).map(|_| rng.choice(keys).unwrap().to_string() + &document(depth - 1, rng));
        members.collect::<Vec<_>>().join(",")
    };
    let text = match kind {
        0 | 1 if depth > 0 => format!("[{}]", members(&[""])),
        2 | 3 if depth > 0 => {
            format!("{{{}}}", members(&[r#""a":"#, r#""\u0061" :"#, r#""b":"#, r#""aa":"#, r#""0":"#]))
        }
        _ => rng.choice(SCALARS.split(' ').collect::<Vec<_>>()).unwrap().into(),
    };
    format!("{space}{text}{space}")
}
