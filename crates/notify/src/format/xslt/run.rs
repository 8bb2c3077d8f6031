//! One application of a stylesheet.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use sxd_xpath::nodeset::{Node, Nodeset};
use sxd_xpath::{Context, Value, XPath};

use super::output::{Method, Output};
use super::path::{self, Piece, Steps};
use super::{Result, instruction};

const MAX_DEPTH: usize = 200;

/// A node of the stylesheet, where a `Node` is one of the input.
type Style<'s> = roxmltree::Node<'s, 's>;
type Bindings<'s, 'd> = Vec<(&'s str, Value<'d>)>;

struct Run<'s, 'd> {
    sheet: Style<'s>,
    /// Templates with their priorities and all the nodes that they match. The last that fits prevails.
    rules: Vec<(Style<'s>, f64, Nodeset<'d>)>,
    paths: HashMap<String, XPath>,
    context: Context<'d>,
    globals: Bindings<'s, 'd>,
    locals: Bindings<'s, 'd>,
    /// What the template in hand was called with.
    arguments: Bindings<'s, 'd>,
    output: Output,
    depth: usize,
    steps: Steps,
}

/// The current node, and its place among those that were selected with it.
#[derive(Clone, Copy)]
struct Focus<'d> {
    node: Node<'d>,
    position: usize,
    last: usize,
}

pub fn transform(sheet: Style<'_>, root: Node<'_>) -> Result<String> {
    let method = children(sheet, "output").find_map(|it| it.attribute("method")).map(|method| match method {
        "html" => Method::Html,
        "text" => Method::Text,
        _ => Method::Xml,
    });
    let (rules, paths, context, globals, locals, arguments, depth, steps) = Default::default();
    let output = Output::new(method);
    let mut run = Run { sheet, rules, paths, context, globals, locals, arguments, output, depth, steps };
    run.context.set_function("format-number", path::FormatNumber);
    run.context.set_function(path::STEP, run.steps.clone());
    run.prepare(Focus { node: root, position: 1, last: 1 })?;
    run.apply(vec![root], None, &Vec::new()).map(|()| run.output.finish())
}

impl<'s, 'd> Run<'s, 'd> {
    fn prepare(&mut self, root: Focus<'d>) -> Result {
        for global in self.sheet.children().filter(|it| matches!(instruction(*it), Some("variable" | "param"))) {
            let binding = self.binding(global, root)?;
            self.globals.push(binding);
        }
        for template in children(self.sheet, "template") {
            let stated = template.attribute("priority").and_then(|it| it.parse().ok());
            for (path, priority) in template.attribute("match").map(path::alternatives).unwrap_or_default() {
                let matched = self.nodes(&path, root)?;
                self.rules.push((template, stated.unwrap_or(priority), matched));
            }
        }
        self.rules.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(())
    }

    fn apply(&mut self, nodes: Vec<Node<'d>>, mode: Option<&str>, arguments: &Bindings<'s, 'd>) -> Result {
        for focus in focuses(&nodes) {
            let rule = self.rules.iter().rfind(|it| it.0.attribute("mode") == mode && it.2.contains(focus.node));
            match (rule, focus.node) {
                (Some(&(template, ..)), _) => self.call(template, focus, arguments.clone())?,
                (None, Node::Text(text)) => self.output.write(text.text(), true),
                (None, node) => self.apply(node.children(), mode, &Vec::new())?,
            }
        }
        Ok(())
    }

    fn call(&mut self, template: Style<'s>, focus: Focus<'d>, arguments: Bindings<'s, 'd>) -> Result {
        let callers = (std::mem::take(&mut self.locals), std::mem::replace(&mut self.arguments, arguments));
        self.body(template, focus)?;
        (self.locals, self.arguments) = callers;
        Ok(())
    }

    fn body(&mut self, parent: Style<'s>, focus: Focus<'d>) -> Result {
        let outer = self.locals.len();
        self.steps.take(0)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the stylesheet went over {MAX_DEPTH} deep"));
        }
        for child in parent.children() {
            match (instruction(child), child.text()) {
                (Some(name), _) => self.obey(name, child, focus)?,
                _ if child.is_element() => self.literal(child, focus)?,
                (_, Some(text)) if child.is_text() && !text.trim_ascii().is_empty() => self.output.write(text, true),
                _ => {}
            }
            self.output.check_length()?;
        }
        self.depth -= 1;
        self.locals.truncate(outer);
        Ok(())
    }

    fn obey(&mut self, name: &str, element: Style<'s>, focus: Focus<'d>) -> Result {
        let attribute = |name| element.attribute(name).unwrap_or_default();
        let escapes = attribute("disable-output-escaping") != "yes";
        match name {
            "text" => self.output.write(element.text().unwrap_or_default(), escapes),
            "value-of" => {
                self.evaluate(attribute("select"), focus).map(|it| self.output.write(&it.string(), escapes))?
            }
            "attribute" => self.captured(element, focus).map(|it| self.output.attribute(attribute("name"), it))?,
            "if" => self.branch([element].into_iter(), focus)?,
            "choose" => self.branch(element.children().filter(Style::is_element), focus)?,
            "for-each" => focuses(&self.selection(element, focus)?).try_for_each(|focus| self.body(element, focus))?,
            "apply-templates" => {
                let (nodes, arguments) = (self.selection(element, focus)?, self.arguments(element, focus)?);
                self.apply(nodes, element.attribute("mode"), &arguments)?;
            }
            "call-template" => {
                let called =
                    children(self.sheet, "template").find(|it| it.attribute("name") == element.attribute("name"));
                let (missing, arguments) =
                    (|| format!("no template is named {}", attribute("name")), self.arguments(element, focus)?);
                self.call(called.ok_or_else(missing)?, focus, arguments)?;
            }
            "param" | "variable" => {
                let given = self.arguments.iter().find(|it| name == "param" && it.0 == attribute("name")).cloned();
                let binding = given.map_or_else(|| self.binding(element, focus), Ok)?;
                self.locals.push(binding);
            }
            "sort" => {}
            _ => return Err(format!("xsl:{name} is out of place")),
        }
        Ok(())
    }

    fn literal(&mut self, element: Style<'s>, focus: Focus<'d>) -> Result {
        self.output.start(element.tag_name().name());
        for attribute in element.attributes() {
            let value = path::pieces(attribute.value())?.into_iter().map(|piece| match piece {
                Piece::Text(text) => Ok(text.into()),
                Piece::Path(path) => self.evaluate(path, focus).map(Value::into_string),
            });
            let value = value.collect::<Result<String>>()?;
            self.output.attribute(attribute.name(), value);
        }
        self.body(element, focus).map(|()| self.output.end(element.tag_name().name()))
    }

    /// Runs the first whose test holds, or that has none.
    fn branch(&mut self, branches: impl Iterator<Item = Style<'s>>, focus: Focus<'d>) -> Result {
        for branch in branches {
            if self.evaluate(branch.attribute("test").unwrap_or("true()"), focus)?.boolean() {
                return self.body(branch, focus);
            }
        }
        Ok(())
    }

    fn captured(&mut self, element: Style<'s>, focus: Focus<'d>) -> Result<String> {
        let outer = std::mem::replace(&mut self.output, Output::new(Some(Method::Text)));
        self.body(element, focus)?;
        let text = std::mem::replace(&mut self.output, outer).finish();
        self.steps.take(text.len()).map(|()| text)
    }

    fn binding(&mut self, element: Style<'s>, focus: Focus<'d>) -> Result<(&'s str, Value<'d>)> {
        let value = match element.attribute("select") {
            Some(path) => self.evaluate(path, focus)?,
            None => self.captured(element, focus)?.into(),
        };
        Ok((element.attribute("name").unwrap_or_default(), value))
    }

    fn arguments(&mut self, element: Style<'s>, focus: Focus<'d>) -> Result<Bindings<'s, 'd>> {
        children(element, "with-param").map(|argument| self.binding(argument, focus)).collect()
    }

    /// What an element selects, in the order that it asks for. Text sorts without regard to case.
    fn selection(&mut self, element: Style<'s>, focus: Focus<'d>) -> Result<Vec<Node<'d>>> {
        let mut nodes = match element.attribute("select") {
            Some(path) => self.nodes(path, focus)?.document_order(),
            None => focus.node.children(),
        };
        for sort in children(element, "sort").rev() {
            let keys = focuses(&nodes).map(|focus| {
                let value = self.evaluate(sort.attribute("select").unwrap_or("."), focus)?;
                let key = match sort.attribute("data-type") {
                    Some("number") => (Some(value.number()).filter(|it| !it.is_nan()), String::new()),
                    _ => (None, value.string().to_lowercase()),
                };
                Ok((key, focus.node))
            });
            let mut keyed = keys.collect::<Result<Vec<_>>>()?;
            keyed.sort_by(|a, b| {
                let order = a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal);
                if sort.attribute("order") == Some("descending") { order.reverse() } else { order }
            });
            nodes = keyed.into_iter().map(|(_, node)| node).collect();
        }
        Ok(nodes)
    }

    fn nodes(&mut self, path: &str, focus: Focus<'d>) -> Result<Nodeset<'d>> {
        match self.evaluate(path, focus)? {
            Value::Nodeset(nodes) => Ok(nodes),
            _ => Err(format!("\"{path}\" does not select nodes")),
        }
    }

    fn evaluate(&mut self, text: &str, focus: Focus<'d>) -> Result<Value<'d>> {
        self.steps.take(0)?;
        if text.contains('$') {
            for (name, value) in self.globals.iter().chain(&self.locals).filter(|(name, _)| text.contains(name)) {
                // Each use is a copy, so a text could otherwise double with every call.
                if let Value::String(held) = value {
                    self.steps.take(held.len() * text.matches(&format!("${name}")).count())?;
                }
                self.context.set_variable(*name, value.clone());
            }
        }
        self.context.set_variable(path::POSITION, focus.position as f64);
        self.context.set_variable(path::LAST, focus.last as f64);
        self.context.set_variable(path::CURRENT, [focus.node].into_iter().collect::<Nodeset<'d>>());
        let path = match self.paths.entry(text.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(path::compile(text)?),
        };
        path.evaluate(&self.context, focus.node).map_err(|cause| format!("\"{text}\": {cause}"))
    }
}

fn children<'s>(parent: Style<'s>, name: &'static str) -> impl DoubleEndedIterator<Item = Style<'s>> {
    parent.children().filter(move |child| instruction(*child) == Some(name))
}

fn focuses<'d>(nodes: &[Node<'d>]) -> impl Iterator<Item = Focus<'d>> {
    nodes.iter().zip(1..).map(|(&node, position)| Focus { node, position, last: nodes.len() })
}
