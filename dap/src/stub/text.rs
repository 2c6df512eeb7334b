//! A value on one line.

use clstep_builtins::text;
use clstep_ir::{Scalar, Type};
use clstep_stepping::Value;

use super::Debugger;
use super::nodes::{self, Elements};
use crate::wire::Request;

#[derive(Clone, Copy)]
pub struct Style {
    is_hex: bool,
    /// How many numbers are shown, before `...` stands for the rest.
    room: u32,
}

impl Style {
    /// For text that cannot be expanded.
    pub const WHOLE: Style = Style {
        is_hex: false,
        room: 1 << 16,
    };

    pub fn of(request: &Request) -> Style {
        let is_copied = request.arguments["context"] == "clipboard";
        Style {
            is_hex: request.arguments["format"]["hex"] == true,
            room: if is_copied { Style::WHOLE.room } else { 16 },
        }
    }
}

impl Debugger {
    pub(super) fn text(&self, value: &Value, mut style: Style) -> String {
        self.text_within(value, &mut style)
    }

    fn text_within(&self, value: &Value, style: &mut Style) -> String {
        let ty = value.types.resolve(value.ty);
        if let Type::Vector(..) | Type::Record(_) = ty {
            let is_record = matches!(ty, Type::Record(_));
            let members = nodes::members(value).into_iter();
            let members = members.map(|(name, value)| (is_record.then_some(name), value));
            return self.braced(members, style);
        }
        if let (Type::Array { .. }, Some(elements)) = (ty, Elements::of(value, &self.session)) {
            let values = (0..elements.length).map(|index| (None, elements.get(index)));
            return self.braced(values, style);
        }
        style.room = style.room.saturating_sub(1);
        if let Some(image) = nodes::image(value, &self.session) {
            return image.declaration();
        }
        let Some(bits) = nodes::bits(value, &self.session) else {
            return "<out of bounds>".into();
        };
        match *ty {
            Type::Scalar(of) | Type::Atomic(of)
                if style.is_hex && !of.is_float() && of != Scalar::Bool =>
            {
                format!("{bits:#x}")
            }
            _ => {
                let pointer = |address, size| Some(self.session.pointer(address, size)?.text);
                text::value_with(&value.types, value.ty, &bits.to_le_bytes(), &pointer)
            }
        }
    }

    fn braced(
        &self,
        parts: impl Iterator<Item = (Option<String>, Value)>,
        style: &mut Style,
    ) -> String {
        let mut texts = Vec::new();
        for (name, value) in parts {
            if style.room == 0 || texts.len() == Style::WHOLE.room as usize {
                texts.push("...".into());
                break;
            }
            let text = self.text_within(&value, style);
            texts.push(match name {
                Some(name) => format!("{name} = {text}"),
                None => text,
            });
        }
        format!("{{{}}}", texts.join(", "))
    }
}
