//! Expressions as typed values, for a debugger that takes them apart itself.

use std::sync::Arc;

use clstep_compiler::Mode;
use clstep_ir::{TypeId, Types};

use super::{Frame, Session};
use crate::expression::Expression;

#[derive(Clone)]
pub struct Value {
    /// The program's types, and any that the expression has added.
    pub types: Arc<Types>,
    pub ty: TypeId,
    pub contents: Contents,
}

#[derive(Clone)]
pub enum Contents {
    /// An lvalue. It may be too large to read whole.
    At(u64),
    /// The bytes of an expression's result, and where in them this part of it starts.
    Computed(Arc<[u8]>, usize),
}

impl Value {
    fn of(expression: &Expression, contents: Contents) -> Value {
        let (types, ty) = expression.ty();
        Value {
            types: types.clone(),
            ty,
            contents,
        }
    }
}

impl Session {
    /// Evaluates an expression, which is compiled only once for each stop point.
    pub fn value(&self, frame: Frame, text: &str) -> Result<Value, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let (point, subject) = (frame.kernel_point()?, self.subject(frame.item));
        if let Ok(lvalue) = program.compile_once(text, point, Mode::Address)
            && let Ok((address, size)) = lvalue.place(&subject)
            && self.is_readable(address, size)
        {
            return Ok(Value::of(&lvalue, Contents::At(address)));
        }
        let expression = program.compile_once(text, point, Mode::Value)?;
        let bytes = expression.bytes(&subject);
        let bytes = bytes.map_err(|problem| format!("`{text}`: {problem}"))?;
        Ok(Value::of(&expression, Contents::Computed(bytes.into(), 0)))
    }

    fn is_readable(&self, address: u64, size: u64) -> bool {
        let last = address.wrapping_add(size.saturating_sub(1));
        self.read(address, &mut [0]) == 1 && self.read(last, &mut [0]) == 1
    }
}
