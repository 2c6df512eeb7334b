//! Functions: their blocks, values and operands.

use rustc_hash::FxHashMap;

use super::tokens::{TokenKind, integer};
use super::{Entity, Parser, Result};
use crate::text::VALUE_TYPES;
use crate::{Block, Builder, Edge, Function, Inlined, Terminator, Ty, Value, Values, memory};

/// Words that stand for `i32` operands, unless a value has the same label.
const CONSTANTS: [(&str, u32); 13] = [
    ("local_fence", memory::LOCAL_FENCE),
    ("global_fence", memory::GLOBAL_FENCE),
    ("image_fence", memory::IMAGE_FENCE),
    ("relaxed", memory::RELAXED),
    ("acquire", memory::ACQUIRE),
    ("release", memory::RELEASE),
    ("acq_rel", memory::ACQ_REL),
    ("seq_cst", memory::SEQ_CST),
    ("scope_work_item", memory::SCOPE_WORK_ITEM),
    ("scope_sub_group", memory::SCOPE_SUB_GROUP),
    ("scope_work_group", memory::SCOPE_WORK_GROUP),
    ("scope_device", memory::SCOPE_DEVICE),
    ("scope_all_devices", memory::SCOPE_ALL_DEVICES),
];

/// The function that is being read.
struct Body<'a> {
    b: Builder,
    values: FxHashMap<&'a str, Value>,
    blocks: FxHashMap<&'a str, Block>,
    /// The blocks that have been named but not defined, with the token that first named each.
    awaited: FxHashMap<Block, usize>,
}

impl<'a> Parser<'a> {
    pub(super) fn function(&mut self, first: usize) -> Result<()> {
        let label = self.label()?;
        let name = self.name_or(self.tokens[label].text)?;
        let is_builtin = self.accept("builtin");
        let is_optimized = self.accept("optimized");
        let results = self.clause("->", |it| it.list(Self::value_type))?;
        let return_type = self.clause("returns", Self::ty)?;
        let span = self.place(first)?;
        let function = Function {
            is_builtin,
            is_optimized,
            return_type,
            ..Function::new(name, span, &[], &results.unwrap_or_default())
        };
        let mut body = Body {
            b: Builder::new(function),
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
            awaited: FxHashMap::default(),
        };
        self.expect("{")?;
        self.end_of_line()?;
        body.blocks.insert(self.peek(0).text, Block::ENTRY);
        body.awaited.insert(Block::ENTRY, self.next);
        self.block(&mut body)?;
        while !self.accept("}") {
            self.block(&mut body)?;
        }
        if let Some(&named) = body.awaited.values().min() {
            let label = self.tokens[named].text;
            return self.fail_at(named, format!("there is no block `{label}`"));
        }
        self.module.functions.push(body.b.finish());
        Ok(())
    }

    fn block(&mut self, body: &mut Body<'a>) -> Result<()> {
        let (label, block) = (self.next, self.block_id(body)?);
        if body.awaited.remove(&block).is_none() {
            return self.defined_twice(label);
        }
        for (label, ty) in self.parenthesized(Self::typed_label)? {
            let value = body.b.function.values.push(ty);
            body.b.function.blocks[block].params.push(value);
            self.define_value(body, label, value)?;
        }
        self.expect(":")?;
        self.end_of_line()?;
        body.b.switch_to(block);
        while body.b.is_open() {
            self.line_of_code(body)?;
            self.end_of_line()?;
        }
        Ok(())
    }

    /// An instruction or a terminator, after the constants that are its literal operands.
    fn line_of_code(&mut self, body: &mut Body<'a>) -> Result<()> {
        let (first, block) = (self.next, body.b.block);
        let earlier = body.b.function.blocks[block].insts.len();
        match self.terminator(body)? {
            Some(terminator) => body.b.end(terminator),
            None => self.inst(body)?,
        }
        let (span, mut inlined, mut freedom) = (self.place(first)?, Inlined::default(), None);
        while self.accept("#") {
            match self.labels.get(self.peek(0).text) {
                Some(Entity::Freedom(_)) => freedom = Some(self.freedom_id()?),
                _ => inlined = self.inlined_id()?,
            }
        }
        let data = &mut body.b.function.blocks[block];
        for inst in &mut data.insts[earlier..] {
            (inst.span, inst.inlined, inst.freedom) = (span, inlined, freedom);
        }
        (data.end_span, data.end_inlined) = (span, inlined);
        Ok(())
    }

    fn inst(&mut self, body: &mut Body<'a>) -> Result<()> {
        let is_label = self.peek(1).text == "(" || self.peek(2).kind == TokenKind::LineEnd;
        if self.peek(0).text == "}" || matches!(self.peek(1).text, "(" | ":") && is_label {
            return self.expected("`jump`, `branch`, `switch` or `return` to end the block");
        }
        let mut results = Vec::new();
        if self.peek(1).text == ":" {
            results = self.list(Self::typed_label)?;
            self.expect("=")?;
        }
        let types: Vec<Ty> = results.iter().map(|&(_, ty)| ty).collect();
        let (op, args) = (self.op(&types)?, self.operands(body)?);
        for ((label, _), value) in results.into_iter().zip(body.b.inst(op, &args, &types)) {
            self.define_value(body, label, value)?;
        }
        Ok(())
    }

    fn terminator(&mut self, body: &mut Body<'a>) -> Result<Option<Terminator>> {
        Ok(Some(if self.accept("jump") {
            Terminator::Jump(self.edge(body)?)
        } else if self.accept("branch") {
            Terminator::Branch {
                condition: self.operand(body)?,
                then: self.expect(",").and_then(|()| self.edge(body))?,
                otherwise: self.expect(",").and_then(|()| self.edge(body))?,
            }
        } else if self.accept("switch") {
            self.switch(body)?
        } else if self.accept("return") {
            Terminator::Return(self.operands(body)?)
        } else {
            return Ok(None);
        }))
    }

    fn switch(&mut self, body: &mut Body<'a>) -> Result<Terminator> {
        let (value, mut cases) = (self.operand(body)?, Vec::new());
        self.expect(",")?;
        while self.is_at(TokenKind::Number) {
            let case = self.literal(body.b.ty(value))?;
            self.expect(":")?;
            cases.push((case, self.edge(body)?));
            self.expect(",")?;
        }
        Ok(Terminator::Switch {
            value,
            cases,
            default: self.edge(body)?,
        })
    }

    fn edge(&mut self, body: &mut Body<'a>) -> Result<Edge> {
        Ok(Edge {
            block: self.block_id(body)?,
            args: self.parenthesized(|it| it.operand(body))?.into(),
        })
    }

    fn block_id(&mut self, body: &mut Body<'a>) -> Result<Block> {
        let (at, label) = (self.next, self.take(TokenKind::Word, "a block's label")?);
        Ok(*body.blocks.entry(label).or_insert_with(|| {
            let block = body.b.add_block(&[]);
            body.awaited.insert(block, at);
            block
        }))
    }

    fn operands(&mut self, body: &mut Body<'a>) -> Result<Values> {
        if self.is_at(TokenKind::LineEnd) || matches!(self.peek(0).text, "@" | "#") {
            return Ok(Values::new());
        }
        Ok(self.list(|it| it.operand(body))?.into())
    }

    /// A value's label, a type and a literal, or one of the [`CONSTANTS`].
    fn operand(&mut self, body: &mut Body<'a>) -> Result<Value> {
        if self.peek(1).kind == TokenKind::Number {
            let ty = self.value_type()?;
            return Ok(body.b.constant(ty, self.literal(ty)?));
        }
        let what = "an earlier value, or a literal such as `i32 1`";
        self.take_as(TokenKind::Word, what, |word| {
            body.values.get(word).copied().or_else(|| {
                let &(_, bits) = CONSTANTS.iter().find(|(name, _)| *name == word)?;
                Some(body.b.constant(Ty::I32, bits.into()))
            })
        })
    }

    /// The bits of a number. Hexadecimal gives them directly, even for a float.
    pub(super) fn literal(&mut self, ty: Ty) -> Result<u64> {
        let range = -(1 << (ty.bits() - 1))..=i128::from(ty.mask());
        let read = |text: &str| match (ty, text.starts_with("0x")) {
            (Ty::F32, false) => Some(text.parse::<f32>().ok()?.to_bits().into()),
            (Ty::F64, false) => Some(text.parse::<f64>().ok()?.to_bits()),
            _ => Some(integer(text).filter(|it| range.contains(it))? as u64 & ty.mask()),
        };
        self.take_as(TokenKind::Number, "a number that fits its type", read)
    }

    fn typed_label(&mut self) -> Result<(usize, Ty)> {
        Ok((self.label()?, self.after(":", Self::value_type)?))
    }

    fn value_type(&mut self) -> Result<Ty> {
        Ok(self.one_of(&VALUE_TYPES, |(word, _)| word)?.1)
    }

    fn define_value(&self, body: &mut Body<'a>, label: usize, value: Value) -> Result<()> {
        match body.values.insert(self.tokens[label].text, value) {
            Some(_) => self.defined_twice(label),
            None => Ok(()),
        }
    }
}
