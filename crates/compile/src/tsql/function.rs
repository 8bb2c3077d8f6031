//! Built-in functions.

use sqlparser::ast::{DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::expr::greatest_kind;
use super::{Kind, Result, Translator, Typed, unsupported};

/// Each part of a date, then its abbreviations.
const DATE_PARTS: [[&str; 3]; 10] = [
    ["year", "yy", "yyyy"],
    ["quarter", "qq", "q"],
    ["month", "mm", "m"],
    ["dayofyear", "dy", "y"],
    ["day", "dd", "d"],
    ["week", "wk", "ww"],
    ["weekday", "dw", "w"],
    ["hour", "hh", "hh"],
    ["minute", "mi", "n"],
    ["second", "ss", "s"],
];

impl Translator {
    pub(super) fn function(&mut self, function: &Function) -> Result<Typed> {
        let name = function.name.to_string().to_lowercase();
        let is_distinct = matches!(&function.args, FunctionArguments::List(list)
            if list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
        match name.as_str() {
            _ if function.over.is_some() => unsupported("a function with OVER"),
            "count" | "count_big" if function.args.to_string() == "(*)" => Ok(Kind::Integer.of("count(*)")),
            "count" | "count_big" | "sum" | "avg" | "min" | "max" => {
                self.aggregate(&name, is_distinct, &arguments(function)?)
            }
            _ => self.call(&name, &arguments(function)?),
        }
    }

    fn aggregate(&mut self, name: &str, is_distinct: bool, arguments: &[&Expr]) -> Result<Typed> {
        let [argument] = arguments else { return unsupported(format_args!("{name} of several values")) };
        let value = self.expr(argument)?;
        let (kind, is_count) = (value.kind, name.starts_with("count"));
        let sql = if is_distinct && is_count { self.folded(value) } else { value.sql };
        let list = if is_distinct { format!("(DISTINCT {sql})") } else { format!("({sql})") };
        Ok(match name {
            _ if is_count => Kind::Integer.of(format!("count{list}")),
            "avg" if kind == Kind::Integer => kind.of(format!("CAST(trunc(avg{list}) AS bigint)")),
            "avg" if kind == Kind::Money => kind.of(format!("trunc(avg{list}, 4)")),
            _ => kind.of(format!("{name}{list}")),
        })
    }

    pub(super) fn call(&mut self, name: &str, arguments: &[&Expr]) -> Result<Typed> {
        if let ("dateadd" | "datediff" | "datepart" | "datename", [part, rest @ ..]) = (name, arguments) {
            let written = part.to_string().to_lowercase();
            let Some([part, ..]) = DATE_PARTS.iter().find(|names| names.contains(&written.as_str())) else {
                return unsupported(format_args!("the date part {part}"));
            };
            return date_function(name, part, &self.exprs(rest.iter().copied())?);
        }
        let values = self.exprs(arguments.iter().copied())?;
        let all: Vec<_> = values.iter().map(|value| value.sql.as_str()).collect();
        let (kind, renamed) = (greatest_kind(&values), |name: &str| format!("{name}({})", all.join(", ")));
        Ok(match (name, &all[..]) {
            ("getdate" | "current_timestamp", []) => Kind::Time.of("localtimestamp"),
            ("getutcdate", []) => Kind::Time.of("(now() AT TIME ZONE 'UTC')"),
            ("year" | "month" | "day", [_]) => date_function("datepart", name, &values)?,
            ("newid", []) => Kind::Other.of("gen_random_uuid()"),
            ("isnull", [_, _]) | ("coalesce", [_, ..]) => kind.of(renamed("coalesce")),
            ("nullif", [value, _]) if kind == Kind::Text => {
                let test = self.compared(arguments.iter().copied())?.join(" = ");
                kind.of(format!("CASE WHEN {test} THEN NULL ELSE {value} END"))
            }
            ("nullif", [_, _]) => kind.of(renamed(name)),
            ("abs" | "sign" | "floor" | "ceiling", [_]) | ("power", [_, _]) if kind == Kind::Integer => {
                kind.of(format!("CAST({} AS bigint)", renamed(name)))
            }
            ("abs" | "sign" | "floor" | "ceiling", [_]) | ("power", [_, _]) => kind.of(renamed(name)),
            ("round", [value, places]) => match kind {
                Kind::Integer => kind.of(format!("CAST({} AS bigint)", renamed(name))),
                Kind::Float => kind.of(format!("round(CAST({value} AS numeric), {places})")),
                _ => kind.of(renamed(name)),
            },
            ("sqrt" | "exp" | "log10", [_]) => Kind::Float.of(renamed(name)),
            ("log", [_]) => Kind::Float.of(renamed("ln")),
            ("upper" | "lower" | "ltrim" | "rtrim" | "reverse", [_]) | ("left" | "right", [_, _]) => {
                Kind::Text.of(renamed(name))
            }
            ("replace", [_, _, _]) => Kind::Text.of(renamed(name)),
            ("substring", [_, _, _]) => Kind::Text.of(renamed("substr")),
            ("replicate", [_, _]) => Kind::Text.of(renamed("repeat")),
            ("char" | "nchar", [_]) => Kind::Text.of(renamed("chr")),
            ("space", [count]) => Kind::Text.of(format!("repeat(' ', {count})")),
            ("len", [text]) => Kind::Integer.of(format!("length(rtrim({text}))")),
            ("charindex", [_, _]) => {
                let swapped = self.compared(arguments.iter().rev().copied())?;
                Kind::Integer.of(format!("strpos({})", swapped.join(", ")))
            }
            _ => return unsupported(format_args!("the function {} of {} arguments", name.to_uppercase(), all.len())),
        })
    }
}

pub(super) fn arguments(function: &Function) -> Result<Vec<&Expr>> {
    let FunctionArguments::List(list) = &function.args else {
        return if function.args == FunctionArguments::None { Ok(Vec::new()) } else { unsupported(function) };
    };
    let plain = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) if list.clauses.is_empty() => Ok(expr),
        _ => unsupported(function),
    });
    plain.collect()
}

fn date_function(name: &str, part: &str, values: &[Typed]) -> Result<Typed> {
    let times: Vec<_> = values.iter().cloned().map(Typed::into_time).collect();
    let unit = if matches!(part, "dayofyear" | "weekday") { "day" } else { part };
    let whole = |sql: String| Kind::Integer.of(format!("CAST({sql} AS int)"));
    Ok(match (name, part, &times[..]) {
        ("dateadd", _, [_, time]) => {
            let step = if unit == "quarter" { "3 months".into() } else { format!("1 {unit}") };
            let count = &values[0];
            let count = if count.kind == Kind::Integer { count.operand() } else { format!("trunc({})", count.sql) };
            Kind::Time.of(format!("({time} + {count} * interval '{step}')"))
        }
        ("datediff", _, [from, to]) => whole(format!("{} - {}", periods(unit, to), periods(unit, from))),
        ("datename", "month", [time]) => Kind::Text.of(format!("to_char({time}, 'FMMonth')")),
        ("datename", "weekday", [time]) => Kind::Text.of(format!("to_char({time}, 'FMDay')")),
        ("datename", _, [_]) => {
            Kind::Text.of(format!("CAST({} AS text)", date_function("datepart", part, values)?.sql))
        }
        ("datepart", "weekday", [time]) => whole(format!("extract(dow FROM {time}) + 1")),
        ("datepart", "dayofyear", [time]) => whole(format!("extract(doy FROM {time})")),
        ("datepart", "second", [time]) => whole(format!("floor(extract(second FROM {time}))")),
        ("datepart", "week", [time]) => {
            whole(format!("{} - {} + 1", periods(unit, time), periods(unit, &format!("date_trunc('year', {time})"))))
        }
        ("datepart", _, [time]) => whole(format!("extract({part} FROM {time})")),
        _ => return unsupported(format_args!("{} of {} arguments", name.to_uppercase(), values.len() + 1)),
    })
}

/// The number of the period that a time is in. `DATEDIFF` counts the boundaries between two times.
fn periods(unit: &str, time: &str) -> String {
    let of_seconds = |length: u32| format!("floor(extract(epoch FROM {time}) / {length})");
    let of_year = |count: u32| format!("(extract(year FROM {time}) * {count} + extract({unit} FROM {time}))");
    match unit {
        "year" => format!("extract(year FROM {time})"),
        "quarter" => of_year(4),
        "month" => of_year(12),
        // Weeks begin on Sunday, and the epoch was a Thursday.
        "week" => format!("floor(({} + 4) / 7)", of_seconds(86_400)),
        "day" => of_seconds(86_400),
        "hour" => of_seconds(3600),
        "minute" => of_seconds(60),
        _ => of_seconds(1),
    }
}
