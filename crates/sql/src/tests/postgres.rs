//! Compares names, types, values and errors with PostgreSQL's, which `postgres.txt` records.

use tidewatch_types::expr::Context;
use tidewatch_types::format::write_text;

use super::*;

fn describe(sql: &str, with_values: bool) -> Result<String> {
    let bound = try_bind(sql, &[])?;
    let fields = match &bound.statement {
        Statement::Select(select) => &select.fields[..],
        Statement::Write(write) => write.returning.as_ref().map_or(&[][..], |returning| &returning.fields),
        Statement::Ddl(ddl) => ddl.apply(&environment(&CATALOG)).map(|_| &[][..])?,
        _ => &[],
    };
    let mut parts: Vec<_> = (1..).zip(&bound.parameters).map(|(n, ty)| format!("${n} {}", ty.catalog_name())).collect();
    for (position, field) in fields.iter().enumerate() {
        let mut part = format!("{} {}", field.name, field.ty.catalog_name()).into_bytes();
        if let typmod @ 0.. = field.modifier.to_typmod(field.ty) {
            part.extend(format!("({typmod})").bytes());
        }
        if with_values {
            let context =
                Context { parameters: bound.arguments(&source(sql), &[], None)?, now: 0, ..Context::default() };
            let value = select(&bound.statement).query.outputs[position].evaluate_constant(&context)?;
            part.extend(if value.is_null() { " = NULL" } else { " = " }.bytes());
            write_text(field.ty, &value, &UTC, &mut part);
        }
        parts.push(String::from_utf8(part).unwrap());
    }
    Ok(if parts.is_empty() { "ok".into() } else { parts.join(", ") })
}

#[test]
fn agrees_with_postgres() {
    let mut lines = include_str!("postgres.txt").lines().filter(|line| !line.is_empty());
    let (mut section, mut differences) = ("", String::new());
    while let Some(sql) = lines.next() {
        if sql.starts_with('#') {
            section = sql;
            continue;
        }
        let expected = lines.next().unwrap().trim_start();
        let actual = describe(sql, section == "# Values").unwrap_or_else(|error| {
            let place = error.position.map(|position| format!(" at {position}")).unwrap_or_default();
            format!("{}{place}: {}", error.code, error.message)
        });
        if actual != expected {
            differences += &format!("{sql}\n  expected {expected}\n  actual   {actual}\n");
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}
