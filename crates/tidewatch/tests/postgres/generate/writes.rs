//! Random writes. Some break a primary key, so that their transaction must leave no trace.

use fastrand::Rng;

use super::pick;
use super::schema::{Kind, TABLES, Table};
use super::streams::Streams;

/// The statements that make the tables, with some rows and indexes, and give the streams some rows.
pub fn setup(random: &mut Rng, streams: &mut Streams) -> Vec<String> {
    let mut statements = Vec::new();
    for table in &TABLES {
        if streams.has(table) {
            statements.extend((0..random.usize(2..10)).map(|_| streams.insert(random, table)));
            continue;
        }
        statements.push(table.create());
        statements.extend((0..random.usize(..3)).map(|_| table.create_index(random)));
        statements.extend((0..random.usize(2..10)).map(|_| insert(random, table)));
    }
    statements
}

/// Statements to run as one transaction.
pub fn transaction(random: &mut Rng, streams: &mut Streams) -> String {
    let statements = (0..pick(random, &[1, 1, 2, 3, 6])).map(|_| write(random, streams));
    statements.collect::<Vec<_>>().join("; ")
}

fn write(random: &mut Rng, streams: &mut Streams) -> String {
    let table = &TABLES[random.usize(..TABLES.len())];
    let name = table.name;
    match random.u8(..100) {
        _ if streams.has(table) => streams.insert(random, table),
        0..45 => insert(random, table),
        45..76 => format!("UPDATE {name} SET {} WHERE {}", assignment(random, table), condition(random, table)),
        76..79 => format!("UPDATE {name} SET {}", assignment(random, table)),
        79..85 => {
            let (column, _, kind) = table.columns[0];
            let [new, old] = [(); 2].map(|()| kind.draw(random).literal());
            format!("UPDATE {name} SET {column} = {new} WHERE {column} = {old}")
        }
        85..99 => format!("DELETE FROM {name} WHERE {}", condition(random, table)),
        _ => format!("TRUNCATE {name}"),
    }
}

fn insert(random: &mut Rng, table: &Table) -> String {
    let (name, key, rows) = (table.name, table.key_names(), [row(random, table), row(random, table)]);
    let [first, second] = &rows;
    match (table.key, random.bool()) {
        (0, true) => format!("INSERT INTO {name} VALUES {first}, {first}"),
        (0, false) => format!("INSERT INTO {name} VALUES {first}"),
        (_, true) => format!("INSERT INTO {name} VALUES {first}, {second} ON CONFLICT DO NOTHING"),
        (_, false) => {
            let column = pick(random, &table.columns[table.key..]).0;
            format!("INSERT INTO {name} VALUES {first} ON CONFLICT ({key}) DO UPDATE SET {column} = excluded.{column}")
        }
    }
}

fn row(random: &mut Rng, table: &Table) -> String {
    format!("({})", values(random, table))
}

pub(super) fn values(random: &mut Rng, table: &Table) -> String {
    let value = |(at, &(_, _, kind)): (usize, &(_, _, Kind))| {
        if at < table.key { kind.draw(random) } else { kind.draw_or_null(random, 7) }.literal()
    };
    table.columns.iter().enumerate().map(value).collect::<Vec<_>>().join(", ")
}

fn assignment(random: &mut Rng, table: &Table) -> String {
    match pick(random, &table.columns[table.key..]) {
        (column, _, Kind::Int) if random.bool() => format!("{column} = ({column} + 1) % 6"),
        (column, _, kind) => format!("{column} = {}", kind.draw_or_null(random, 7).literal()),
    }
}

fn condition(random: &mut Rng, table: &Table) -> String {
    let (column, _, kind) = if random.bool() { table.columns[0] } else { pick(random, table.columns) };
    format!("{column} {} {}", pick(random, &["=", "=", "=", "=", "<", ">"]), kind.draw(random).literal())
}
