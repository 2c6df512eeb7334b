//! Scopes and variables, and the references by which the editor expands them.

use std::ops::Range;
use std::sync::Arc;

use clstep_ir::{Type, VarId};
use clstep_stepping::buffers::Element;
use clstep_stepping::{Contents, DebugProgram, Frame, PointKind, Value as Typed};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Debugger;
use super::nodes::{self, Elements, Node};
use super::text::Style;
use crate::wire::{Answer, Request};

/// An editor that asks for more elements than this at once gets ranges of them to expand.
const MOST_LISTED: u64 = 10_000;
/// Each of those ranges holds a power of this many.
const RANGE: u64 = 100;

const WORK_ITEM_FUNCTIONS: [&str; 6] = [
    "get_global_id",
    "get_local_id",
    "get_group_id",
    "get_global_size",
    "get_local_size",
    "get_num_groups",
];

#[derive(Clone)]
enum Container {
    Locals(Frame),
    Globals(Frame),
    WorkItem(Frame),
    Members(Node),
    Elements(Node, Range<u64>),
}

/// What the references of the present stop stand for. Those of earlier stops are not used again.
#[derive(Default)]
pub struct Containers {
    given_before: u32,
    list: Vec<Container>,
}

impl Containers {
    pub fn clear(&mut self) {
        // A reference must stay below 2^31.
        self.given_before = (self.given_before + self.list.len() as u32) % (1 << 30);
        self.list.clear();
    }

    fn add(&mut self, container: Container) -> u32 {
        self.list.push(container);
        self.given_before + self.list.len() as u32
    }

    fn get(&self, reference: u32) -> Result<Container, String> {
        let index = reference.checked_sub(self.given_before + 1);
        let container = index.and_then(|index| self.list.get(index as usize));
        let stale = || format!("the reference {reference} is not one of this stop");
        container.cloned().ok_or_else(stale)
    }
}

impl Debugger {
    pub(super) fn scopes(&mut self, request: &Request) -> Answer {
        let frame = self.frame_of(request)?;
        let Some(program) = self.session.program().filter(|_| frame.point.is_some()) else {
            return Ok(json!({ "scopes": [] }));
        };
        let has_globals = !globals(program).is_empty();
        let mut scope = |name, container| {
            let reference = self.containers.add(container);
            json!({ "name": name, "variablesReference": reference, "expensive": false })
        };
        let mut scopes = vec![scope("Locals", Container::Locals(frame))];
        scopes[0]["presentationHint"] = json!("locals");
        scopes.extend(has_globals.then(|| scope("Globals", Container::Globals(frame))));
        scopes.push(scope("Work-item", Container::WorkItem(frame)));
        Ok(json!({ "scopes": scopes }))
    }

    pub(super) fn variables(&mut self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Arguments {
            variables_reference: u32,
            filter: Option<String>,
            start: Option<u64>,
            count: Option<u64>,
        }
        let (asked, style): (Arguments, _) = (request.arguments()?, Style::of(request));
        let page = |all: Range<u64>| {
            let start = all.start.saturating_add(asked.start.unwrap_or(0));
            let count = asked.count.filter(|&count| count > 0).unwrap_or(u64::MAX);
            start.min(all.end)..start.saturating_add(count).min(all.end)
        };
        let container = self.containers.get(asked.variables_reference)?;
        let variables = match (container, asked.filter.as_deref()) {
            (Container::Elements(..), Some("named")) => Vec::new(),
            (Container::Elements(node, all), _) => self.list_elements(&node, page(all), style),
            (_, Some("indexed")) => Vec::new(),
            (container, _) => {
                let mut named = self.named(&container);
                let page = page(0..named.len() as u64);
                let listed = named.drain(page.start as usize..page.end as usize);
                let variables = listed.map(|(name, node)| self.variable(name, node, style));
                variables.collect()
            }
        };
        Ok(json!({ "variables": variables }))
    }

    fn list_elements(&mut self, node: &Node, range: Range<u64>, style: Style) -> Vec<Value> {
        if range.end - range.start > MOST_LISTED {
            return self.list_ranges(node, range);
        }
        if let Some(elements) = Elements::of(&node.value, &self.session) {
            let element = |index| {
                let node = node.element(index, elements.get(index));
                self.variable(format!("[{index}]"), node, style)
            };
            return range.map(element).collect();
        }
        let Some(image) = nodes::image(&node.value, &self.session) else {
            return Vec::new();
        };
        let pixel = |pixel: Element| {
            json!({
                "name": image.place(pixel.index)[image.name.len()..],
                "value": pixel.text,
                "variablesReference": 0,
                "presentationHint": { "attributes": ["readOnly"] },
            })
        };
        image.elements(range).into_iter().map(pixel).collect()
    }

    fn list_ranges(&mut self, node: &Node, range: Range<u64>) -> Vec<Value> {
        let step = RANGE.pow((range.end - range.start - 1).ilog(RANGE));
        let part = |start: u64| {
            let end = range.end.min(start + step);
            let container = Container::Elements(node.clone(), start..end);
            json!({
                "name": format!("[{start}..{}]", end - 1),
                "value": "",
                "variablesReference": self.containers.add(container),
            })
        };
        range.clone().step_by(step as usize).map(part).collect()
    }

    fn named(&self, container: &Container) -> Vec<(String, Node)> {
        let Some(program) = self.session.program() else {
            return Vec::new();
        };
        let module = program.module();
        let variables = |frame: Frame, ids: &[VarId]| {
            let types = Arc::new(module.types.clone());
            let variable = |&id: &VarId| {
                let value = Typed {
                    types: types.clone(),
                    ty: module.variables[id].ty,
                    contents: Contents::At(self.session.address_of(id, frame.item)),
                };
                let path = module.variables[id].name.clone();
                (path.clone(), Node { frame, path, value })
            };
            ids.iter().map(variable).collect::<Vec<_>>()
        };
        match *container {
            Container::Locals(frame) => {
                let Some(point) = frame.point else {
                    return Vec::new();
                };
                let place = program.naming_point(point);
                let visible = program.scopes().visible(module, place.scope, place.span);
                let mut locals = variables(frame, &visible);
                if let PointKind::Return(callee) = program.points()[point].kind
                    && let Some(result) = program.result_variable(callee)
                    && frame == self.innermost_frame(frame.item)
                {
                    let (_, mut node) = variables(frame, &[result]).remove(0);
                    node.path.clear();
                    let name = &module.functions[callee].name;
                    locals.insert(0, (format!("{name} returned"), node));
                }
                locals
            }
            Container::Globals(frame) => variables(frame, &globals(program)),
            Container::WorkItem(frame) => {
                let axes = 0..self.launch().map_or(0, |launch| launch.range.dimensions);
                let calls = WORK_ITEM_FUNCTIONS
                    .iter()
                    .flat_map(|name| axes.clone().map(move |axis| format!("{name}({axis})")));
                let evaluate = |call: String| Some((call.clone(), self.node(frame, &call).ok()?));
                calls.filter_map(evaluate).collect()
            }
            Container::Members(ref node) => {
                let members = nodes::members(&node.value).into_iter();
                let member = |(name, value): (String, _)| (name.clone(), node.member(&name, value));
                members.map(member).collect()
            }
            Container::Elements(..) => Vec::new(),
        }
    }

    /// The variable of a container that the editor lists under a name.
    pub(super) fn child(&self, reference: u32, name: &str) -> Result<Node, String> {
        let found = match self.containers.get(reference)? {
            Container::Elements(node, range) => {
                let index = name.trim_matches(['[', ']']).parse().ok();
                let index = index.filter(|index| range.contains(index));
                let elements = Elements::of(&node.value, &self.session).zip(index);
                elements.map(|(elements, index)| node.element(index, elements.get(index)))
            }
            container => {
                let mut named = self.named(&container).into_iter();
                named.find(|(own, _)| own == name).map(|(_, node)| node)
            }
        };
        found.ok_or_else(|| format!("there is no `{name}` here"))
    }

    pub(super) fn node(&self, frame: Frame, text: &str) -> Result<Node, String> {
        Ok(Node {
            frame,
            path: text.trim().into(),
            value: self.session.value(frame, text.trim())?,
        })
    }

    fn variable(&mut self, name: String, node: Node, style: Style) -> Value {
        let path = node.path.clone();
        let mut variable = self.describe(node, "value", style);
        variable["name"] = json!(name);
        if !path.is_empty() {
            variable["evaluateName"] = json!(path);
        }
        variable
    }

    /// The fields that a variable shares with the result of an evaluation. `key` names its text.
    pub(super) fn describe(&mut self, node: Node, key: &str, style: Style) -> Value {
        let (types, ty) = (&node.value.types, node.value.ty);
        let mut fields = json!({ key: self.text(&node.value, style) });
        if self.client.supports_variable_type != Some(false) {
            fields["type"] = json!(types.name(ty));
        }
        let length = Elements::of(&node.value, &self.session).map(|elements| elements.length);
        let length = length.or_else(|| Some(nodes::image(&node.value, &self.session)?.length));
        let container = if let Some(length) = length {
            // The protocol has no larger counts. Such a buffer is listed in ranges.
            if let Ok(length) = i32::try_from(length) {
                fields["indexedVariables"] = json!(length);
            }
            Some(Container::Elements(node, 0..length))
        } else {
            let has_members = matches!(types.resolve(ty), Type::Vector(..) | Type::Record(_));
            has_members.then_some(Container::Members(node))
        };
        let reference = container.map_or(0, |container| self.containers.add(container));
        fields["variablesReference"] = json!(reference);
        fields
    }
}

/// Without the variable that pyopencl appends to each source.
fn globals(program: &DebugProgram) -> Vec<VarId> {
    let name = |id: VarId| &program.module().variables[id].name;
    let all = program.scopes().at_program_scope().iter().copied();
    let own = all.filter(|&id| !name(id).starts_with("pyopencl_defeat_cache_"));
    own.collect()
}
