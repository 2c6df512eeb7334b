//! Changing a value.

use clstep_ir::{Type, Types};
use clstep_stepping::{Contents, Value};
use serde::Deserialize;
use serde_json::json;

use super::Debugger;
use super::nodes::{self, Node};
use super::text::Style;
use crate::wire::{Answer, Request, event};

impl Debugger {
    pub(super) fn set_variable(&mut self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Arguments {
            variables_reference: u32,
            name: String,
            value: String,
        }
        let asked: Arguments = request.arguments()?;
        let node = self.child(asked.variables_reference, &asked.name)?;
        self.assign(&node, &asked.value)?;
        Ok(self.describe(node, "value", Style::of(request)))
    }

    pub(super) fn set_expression(&mut self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        struct Arguments {
            expression: String,
            value: String,
        }
        let asked: Arguments = request.arguments()?;
        let node = self.node(self.frame_of(request)?, &asked.expression)?;
        self.assign(&node, &asked.value)?;
        Ok(self.describe(node, "value", Style::of(request)))
    }

    /// `text` is an expression, which is converted as by a cast, or a value as it is shown.
    pub(super) fn assign(&mut self, node: &Node, text: &str) -> Result<(), String> {
        let (Contents::At(address), false) = (&node.value.contents, node.path.is_empty()) else {
            return Err("this is only a value, and lies in no memory".into());
        };
        let new = self.converted(node, text.trim())?;
        let bytes = nodes::bytes(&new, size_in_use(&node.value), &self.session);
        if !bytes.is_some_and(|bytes| self.session.write(*address, &bytes)) {
            return Err(format!("`{}` is out of bounds", node.path));
        }
        self.forget_later_hits();
        self.summaries.get_mut().clear();
        self.show_messages();
        // Other variables and watches may show the same memory.
        if self.client.supports_invalidated_event == Some(true) {
            let body = json!({ "areas": ["variables"] });
            self.after_response.push(event("invalidated", body));
        }
        Ok(())
    }

    fn converted(&self, node: &Node, text: &str) -> Result<Value, String> {
        let (types, ty) = (&node.value.types, node.value.ty);
        let name = match *types.resolve(ty) {
            Type::Scalar(of) | Type::Atomic(of) => of.name().into(),
            Type::Enum(id) => types.enums[id].underlying.name().into(),
            Type::Image(..) | Type::Sampler | Type::Event => {
                return Err(format!("a `{}` cannot be changed", types.name(ty)));
            }
            _ => types.name(ty),
        };
        let is_vector = matches!(types.resolve(ty), Type::Vector(..));
        if !is_vector && text.contains(',') && !text.contains(['(', '{', '\'']) {
            return Err(format!(
                "`{text}` is more than one value; a fraction has a point"
            ));
        }
        let is_address = |types: &Types, ty| {
            matches!(types.resolve(ty), Type::Pointer { .. } | Type::Array { .. })
        };
        let evaluate = |text: &str| self.session.value(node.frame, text);
        let convert = |text: &str| match evaluate(text) {
            Ok(value) if value.types.name(value.ty) == types.name(ty) => Ok(value),
            _ if text.starts_with('{') => evaluate(&format!("({name}){text}")),
            Ok(value) if is_address(&value.types, value.ty) && !is_address(types, ty) => Err(
                format!("`{text}` is an address, and no `{}`", types.name(ty)),
            ),
            Ok(_) => evaluate(&format!("({name})({text})")),
            Err(problem) => Err(problem),
        };
        convert(text).or_else(|problem| convert(&as_source(text)).map_err(|_| problem))
    }
}

/// A value's size, but for the padding of three lanes, where a swizzle may have a fourth.
pub fn size_in_use(value: &Value) -> u64 {
    match *value.types.resolve(value.ty) {
        Type::Vector(of, lanes) => of.size() * u64::from(lanes),
        _ => value.types.size(value.ty),
    }
}

/// A value as it is shown, in OpenCL C: `{a = nan, b = -inf}` is `{.a = NAN, .b = -INFINITY}`.
fn as_source(shown: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut source, mut rest) = (String::new(), shown);
    while let Some(start) = rest.find(is_word) {
        let (before, from_word) = rest.split_at(start);
        let end = from_word.find(|c| !is_word(c)).unwrap_or(from_word.len());
        let (word, after) = from_word.split_at(end);
        source += before;
        source.extend(match word {
            _ if after.starts_with(" = ") && !before.ends_with('.') => [".", word],
            "nan" => ["", "NAN"],
            "inf" => ["", "INFINITY"],
            _ => ["", word],
        });
        rest = after;
    }
    source + rest
}
