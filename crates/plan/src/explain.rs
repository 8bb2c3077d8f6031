//! A plan as `EXPLAIN` shows it: an operator to a line, above its inputs.

use tidewatch_types::{Expr, Value};

use crate::{Aggregate, Figures, Generator, Line, Match, Names, Operator, Plan, Range, TemplatePlan};

impl Plan {
    pub fn explain(&self, names: &dyn Names) -> Vec<String> {
        self.lines(names, &[]).iter().map(Line::to_string).collect()
    }

    /// `figures`, if there are any, are in the order of its [nodes](Self::nodes).
    pub fn lines(&self, names: &dyn Names, figures: &[Figures]) -> Vec<Line> {
        let known: Vec<_> = self.nodes().into_iter().zip(figures).collect();
        let figures = |plan: &Plan| known.iter().find(|(node, _)| node.is_same(plan)).map(|(_, figures)| **figures);
        describe(self, names, &figures, &mut Vec::new()).lines
    }
}

impl TemplatePlan {
    /// A live plan's `figures` end with those of its results. A streaming plan has them for each stage.
    pub fn lines(&self, names: &dyn Names, figures: &[Figures]) -> Vec<Line> {
        match (self, figures.split_last()) {
            (Self::Live(plan), None) => plan.root.lines(names, &[]),
            (Self::Live(plan), Some((last, rest))) => {
                Line::above("Results".into(), Some(*last), plan.root.lines(names, rest))
            }
            (Self::Stream(plan), _) => plan.lines(names, figures),
        }
    }
}

struct Described {
    lines: Vec<Line>,
    /// What to call each of the operator's columns.
    columns: Vec<String>,
}

/// `shared` has the operators that are read more than once, with their columns. Each is spelled out only the first time.
fn describe(
    plan: &Plan,
    names: &dyn Names,
    figures: &dyn Fn(&Plan) -> Option<Figures>,
    shared: &mut Vec<(Plan, Vec<String>)>,
) -> Described {
    if let Some(at) = shared.iter().position(|(other, _)| other.is_same(plan)) {
        return Described { lines: Line::above(format!("Rows #{}", at + 1), None, []), columns: shared[at].1.clone() };
    }
    let mut inputs: Vec<Described> = Vec::new();
    for input in &plan.inputs {
        inputs.push(describe(input, names, figures, shared));
        if let (Operator::Recurse(spec), [base]) = (&plan.operator, &inputs[..]) {
            shared.push((spec.working.clone(), [&base.columns[..], &["depth".into()]].concat()));
        }
    }
    let input = inputs.first().map_or(&[][..], |input| &input.columns);
    let show = |expr: &Expr| expr.display(&|column| input[column].clone()).to_string();
    let pick = |side: &[String], columns: &[usize]| columns.iter().map(|&at| side[at].clone()).collect::<Vec<_>>();

    let (title, columns) = match &plan.operator {
        Operator::Unit | Operator::Working => (None, Vec::new()),
        Operator::Input => (None, (1..=plan.types.len()).map(|number| format!("#{number}")).collect()),
        Operator::Bindings => {
            let constants = (1..plan.types.len()).map(|number| format!("${number}"));
            (Some("Bindings".to_owned()), std::iter::once("binding".to_owned()).chain(constants).collect())
        }
        Operator::Map(map) => {
            let filters: Vec<_> = map.filters.iter().map(show).collect();
            let title = (!filters.is_empty()).then(|| format!("Filter: {}", filters.join(" AND ")));
            (title, map.outputs.iter().map(show).map(abridged).collect())
        }
        Operator::Expand(expand) => {
            let (title, name) = match &expand.generator {
                Generator::Values(rows) => (format!("Values: {} rows", rows.len()), "value".to_owned()),
                Generator::Series(args) => {
                    (format!("Series: {}", args.iter().map(show).collect::<Vec<_>>().join(", ")), "series".to_owned())
                }
                Generator::Unnest(arrays) => (
                    format!("Unnest: {}", arrays.iter().map(show).collect::<Vec<_>>().join(", ")),
                    "element".to_owned(),
                ),
                Generator::Members(array) => (format!("Each of: {}", show(array)), format!("any({})", show(array))),
            };
            let mut columns = pick(input, &expand.keep);
            columns.resize(plan.types.len(), name);
            (Some(title), columns)
        }
        Operator::Match(spec) => {
            let read = spec.columns.iter().map(|&column| names.column(spec.table, column));
            (Some(match_title(spec, input, names)), pick(input, &spec.keep).into_iter().chain(read).collect())
        }
        Operator::Join(join) => {
            let right = &inputs[1].columns;
            let keys = join.keys[0].iter().zip(&join.keys[1]).map(|(&a, &b)| format!("{} = {}", input[a], right[b]));
            let range = join.range.map(|range| bounds(range, &right[range.column], input));
            let title = format!("{}{}", if join.outer { "Outer join" } else { "Join" }, conditions(keys.chain(range)));
            (Some(title), [pick(input, &join.keep[0]), pick(right, &join.keep[1])].concat())
        }
        Operator::Aggregate(grouping) => {
            let group = &input[..grouping.group];
            let call = |call: &Aggregate| {
                format!("{}({})", call.function.name(), call.arguments.iter().map(show).collect::<Vec<_>>().join(", "))
            };
            let calls: Vec<_> = grouping.aggregates.iter().map(call).map(abridged).collect();
            (Some(format!("Aggregate{}{}", listed(": ", &calls), listed(" by ", group))), [group, &calls].concat())
        }
        Operator::Top(top) => {
            let direction = |descending| if descending { " DESC" } else { "" };
            let order: Vec<_> =
                top.order.iter().map(|(at, d)| format!("{}{}", input[*at], direction(d.descending))).collect();
            let count = |word, count: &Expr| match count.as_constant() {
                Some(Value::Null) => String::new(),
                _ => format!(" {word} {}", show(count)),
            };
            let (by, each) = (listed(" by ", &order), listed(" for each ", &input[..top.partition]));
            (
                Some(format!("Sort{by}{}{}{each}", count("limit", &top.limit), count("offset", &top.offset))),
                input.to_vec(),
            )
        }
        Operator::Window(spec) => {
            let calls: Vec<_> = spec.calls.iter().map(|call| format!("{}()", call.name())).collect();
            let order: Vec<_> = spec.order.iter().map(|(at, _)| input[*at].clone()).collect();
            let cutoff = spec.cutoff.map_or(String::new(), |(_, bound)| format!(" up to {}", input[bound]));
            let (by, each) = (listed(" by ", &order), listed(" for each ", &input[..spec.partition]));
            (Some(format!("Window: {}{by}{cutoff}{each}", calls.join(", "))), [input, &calls].concat())
        }
        Operator::Share => {
            shared.push((plan.clone(), input.to_vec()));
            (Some(format!("Rows #{}:", shared.len())), input.to_vec())
        }
        Operator::Recurse(spec) => {
            let working = shared.iter().position(|(other, _)| other.is_same(&spec.working)).unwrap_or_default();
            (Some(format!("Recursive union, as rows #{}", working + 1)), input.to_vec())
        }
        Operator::Union => (Some("Union".to_owned()), input.to_vec()),
    };
    // An aggregate's second input only repeats the seed.
    let shown = if matches!(plan.operator, Operator::Aggregate(_)) { 1 } else { inputs.len() };
    let mut lines: Vec<_> = inputs.into_iter().take(shown).flat_map(|input| input.lines).collect();
    match title {
        Some(title) => lines = Line::above(title, figures(plan), lines),
        None => Line::absorb(&mut lines, figures(plan)),
    }
    Described { lines, columns }
}

fn match_title(spec: &Match, input: &[String], names: &dyn Names) -> String {
    let column = |column| names.column(spec.table, column);
    let equal = spec.equal.iter().map(|&(outer, inner)| format!("{} = {}", column(inner), input[outer]));
    let range = spec.range.map(|range| bounds(range, &column(range.column), input));
    let (table, on) = (names.table(spec.table), conditions(equal.chain(range)));
    if spec.index.is_empty() {
        return format!("{} {table}{on}", if spec.equal.is_empty() { "Scan" } else { "Match" });
    }
    let index =
        names.index(spec.table, &spec.index).map_or("an automatic index".to_owned(), |name| format!("index {name}"));
    let columns: Vec<_> = spec.index.iter().copied().map(column).collect();
    let kind = if spec.outer { "Outer match" } else { "Match" };
    format!("{kind} {table}{on}, using {index} ({})", columns.join(", "))
}

/// A computed column is called by its expression, which may name another twice, and so double at every level.
fn abridged(name: String) -> String {
    const LONGEST: usize = 500;
    if name.len() > LONGEST { format!("{}…", &name[..name.floor_char_boundary(LONGEST)]) } else { name }
}

fn bounds(range: Range, column: &str, input: &[String]) -> String {
    let bound = |word, at: Option<usize>| at.map_or(String::new(), |at| format!(" {word} {}", input[at]));
    format!("{column}{}{}", bound("from", range.lower), bound("up to", range.upper))
}

fn conditions(parts: impl Iterator<Item = String>) -> String {
    listed(" on ", &parts.collect::<Vec<_>>())
}

fn listed(lead: &str, items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!("{lead}{}", items.join(", ")) }
}
