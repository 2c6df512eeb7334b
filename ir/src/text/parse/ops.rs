//! Operations: all of an instruction between its results and its operands.

use std::sync::Arc;

use super::tokens::TokenKind;
use super::{Parser, Result};
use crate::{
    Access, Array, Atomic, Binary, Cast, Combine, Compare, ImageQuery, Op, Pattern, Query,
    Sampling, Team, Texel, Ty, Unary,
};

impl Parser<'_> {
    pub(super) fn op(&mut self, results: &[Ty]) -> Result<Op> {
        let first = self.next;
        Ok(match self.take(TokenKind::Word, "an operation")? {
            "const" => Op::Const(self.literal(results.first().copied().unwrap_or(Ty::I64))?),
            "select" => Op::Select,
            "fma" => Op::Fma,
            "native" => self.native()?,
            "address" => Op::Address(self.variable_id()?),
            "field" => Op::Field(self.number()?),
            "index" => Op::Index {
                stride: self.number()?,
                array: None,
            },
            "subscript" => Op::Index {
                stride: self.number()?,
                array: Some(Arc::new(Array {
                    length: self.number()?,
                    name: self.name_or("")?,
                })),
            },
            "confine" => Op::Confine {
                stride: self.number()?,
                array: Some(Arc::new(Array {
                    length: self.number()?,
                    name: self.name_or("")?,
                })),
            },
            "unconfine" => Op::Confine {
                stride: 0,
                array: None,
            },
            "is_in" => Op::IsInSpace(self.space()?),
            "declare" => Op::Declare(self.variable_id()?),
            "load" => Op::Load(self.access()?),
            "store" => Op::Store(self.access()?),
            "copy" => Op::Copy {
                ty: self.ty()?,
                align: self.number()?,
            },
            "zero" => Op::Zero(self.number()?),
            "atomic" => Op::Atomic(self.one_of(Atomic::ALL, Atomic::name)?),
            "fence" => Op::Fence,
            "barrier" => Op::Barrier(self.one_of(Team::ALL, Team::name)?),
            "collective" => Op::Collective {
                team: self.one_of(Team::ALL, Team::name)?,
                pattern: self.one_of(Pattern::ALL, Pattern::name)?,
                combine: self.one_of(Combine::ALL, Combine::name)?,
            },
            "async_copy" => Op::AsyncCopy {
                element_size: self.number()?,
            },
            "wait_for_copies" => Op::WaitForCopies,
            "read_image" => Op::ReadImage(self.one_of(Texel::ALL, Texel::name)?),
            "write_image" => Op::WriteImage(self.one_of(Texel::ALL, Texel::name)?),
            "query_image" => Op::QueryImage(self.one_of(ImageQuery::ALL, ImageQuery::name)?),
            "sample_image" => Op::SampleImage(Sampling {
                texel: self.one_of(Texel::ALL, Texel::name)?,
                is_cube: self.accept("cube"),
                compares: self.accept("compare"),
                gathered: self.clause("gather", Self::number)?,
            }),
            "bytes_left" => Op::BytesLeft,
            "call" => Op::Call(self.function_id()?),
            "is_probing" => Op::IsProbing,
            "print" => Op::Print(self.print_id()?),
            "statement" => Op::Statement(self.scope_id()?),
            "assert" => Op::Assert(self.string()?.into()),
            "unsupported" => Op::Unsupported(self.string()?.into()),
            word => match named_op(word) {
                Some(op) => op,
                None => return self.fail_at(first, format!("`{word}` is no operation")),
            },
        })
    }

    fn access(&mut self) -> Result<Access> {
        Ok(Access {
            is_volatile: self.accept("volatile"),
            is_silent: self.accept("silent"),
            is_copy: self.accept("copy"),
            is_speculative: self.accept("speculative"),
            align: self.number()?,
        })
    }

    fn native(&mut self) -> Result<Op> {
        let (at, name) = (self.next, self.string()?);
        match self.natives.iter().find(|native| native.name == name) {
            Some(native) => Ok(Op::Native(native)),
            None => self.fail_at(at, format!("there is no native function `{name}`")),
        }
    }
}

/// The operations that are a case of a plain enum, and go by its name.
fn named_op(word: &str) -> Option<Op> {
    (Unary::named(word).map(Op::Unary))
        .or_else(|| Binary::named(word).map(Op::Binary))
        .or_else(|| Compare::named(word).map(Op::Compare))
        .or_else(|| Cast::named(word).map(Op::Cast))
        .or_else(|| Query::named(word).map(Op::WorkItem))
}
