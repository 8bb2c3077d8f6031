//! The form in which a plan goes to another process: a list of its operators, so that those which are shared stay so.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tidewatch_types::Type;

use crate::{Operator, Plan, Recursion};

/// It names other operators by their places, which are earlier in the list.
#[derive(Serialize, Deserialize)]
struct Entry {
    operator: Operator,
    inputs: Vec<usize>,
    /// Of a recursion, the operator that its rows go round to.
    working: Option<usize>,
    types: Vec<Type>,
    bound: bool,
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let nodes = self.nodes();
        let place = |plan: &Plan| nodes.iter().position(|node| node.is_same(plan));
        out.collect_seq(nodes.iter().map(|node| Entry {
            operator: node.operator.clone(),
            inputs: node.inputs.iter().filter_map(place).collect(),
            working: if let Operator::Recurse(spec) = &node.operator { place(&spec.working) } else { None },
            types: node.types.clone(),
            bound: node.bound,
        }))
    }
}

impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (mut nodes, incomplete) = (Vec::<Plan>::new(), || D::Error::custom("a plan lacks an operator"));
        for Entry { mut operator, inputs, working, types, bound } in Vec::deserialize(input)? {
            let earlier = |place: usize| nodes.get(place).cloned().ok_or_else(incomplete);
            if let (Operator::Recurse(spec), Some(working)) = (&mut operator, working) {
                *spec = Arc::new(Recursion { working: earlier(working)?, distinct: spec.distinct });
            }
            let inputs = inputs.into_iter().map(earlier).collect::<Result<_, _>>()?;
            nodes.push(Plan::new(operator, inputs, types, bound));
        }
        nodes.pop().ok_or_else(incomplete)
    }
}
