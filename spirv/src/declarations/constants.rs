//! Constants, with specialisation and the operations on them.

use std::sync::Arc;

use super::{Declarations, Kind, Number, Specialization, Type};
use crate::error::{malformed, unsupported};
use crate::limits::MAX_TYPE_DEPTH;
use crate::names::{Decoration, Op};
use crate::{Error, Id, Inst, Result, scalar};

/// The most parts of an aggregate that an operation on constants takes apart.
const MAX_OPENED_PARTS: u64 = 1024;

#[derive(Clone, Debug)]
pub enum Constant {
    /// A scalar, zero-extended; also a sampler, and a pointer that was made of a number.
    Bits(u64),
    /// One for each child of the type.
    Composite(Arc<[Constant]>),
    /// Each child of the type is this.
    Repeated(Arc<Constant>),
    Null,
    Undefined,
    /// A place in a variable at program scope.
    Address {
        variable: Id,
        offset: i64,
    },
    /// One that we cannot compute, by the name of what we lack.
    Lacking(Arc<str>),
}

impl Constant {
    pub fn bits(&self) -> Option<u64> {
        match *self {
            Constant::Bits(bits) => Some(bits),
            Constant::Null | Constant::Undefined => Some(0),
            _ => None,
        }
    }

    /// One member, element, column or lane.
    pub fn child(&self, index: u64) -> &Constant {
        match self {
            Constant::Composite(children) => {
                children.get(index as usize).unwrap_or(&Constant::Null)
            }
            Constant::Repeated(child) => child,
            _ => self,
        }
    }
}

/// A constant to which the host may give a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Specializable {
    /// Its `SpecId`.
    pub id: u32,
    /// Empty if it has none.
    pub name: String,
    pub number: Number,
    pub default: u64,
}

impl Declarations<'_> {
    pub fn specializable(&self) -> Vec<Specializable> {
        let describe = |inst: Inst| {
            Some(Specializable {
                id: self.spec_id(inst)?,
                name: self.binary.name(inst.result).unwrap_or_default().into(),
                number: self.ty(inst.result_type).ok()?.lanes()?.0,
                default: self.literal(inst).ok()?,
            })
        };
        self.binary.globals().filter_map(describe).collect()
    }

    fn spec_id(&self, inst: Inst) -> Option<u32> {
        let is_scalar = matches!(
            inst.op,
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse
        );
        let id = self.binary.literal(inst.result, Decoration::SpecId);
        id.filter(|_| is_scalar)
    }

    pub(super) fn declare_constant(&mut self, inst: Inst, given: &Specialization) -> Result<()> {
        let constant = match self.read_constant(inst, given) {
            Err(Error::Unsupported(what)) => Constant::Lacking(what.into()),
            other => other?,
        };
        self.constants.insert(inst.result, constant);
        Ok(())
    }

    fn read_constant(&self, inst: Inst, given: &Specialization) -> Result<Constant> {
        let ty = self.ty(inst.result_type)?;
        ty.require_supported()?;
        if let Some(bytes) = self.spec_id(inst).and_then(|id| given.get(&id)) {
            let bits = (bytes.iter().rev()).fold(0, |high, &low| high << 8 | u64::from(low));
            return Ok(Constant::Bits(match ty.numbers()?.0 {
                Number::Bool => (bits != 0).into(),
                number => bits & number.mask(),
            }));
        }
        Ok(match inst.op {
            Op::Constant
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::SpecConstant
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse => Constant::Bits(self.literal(inst)?),
            Op::ConstantNull => Constant::Null,
            Op::Undef => Constant::Undefined,
            Op::ConstantComposite | Op::SpecConstantComposite => self.composite(inst, ty)?,
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                Constant::Repeated(self.child_constant(ty, 0, inst.word(0)?)?.into())
            }
            Op::ConstantSampler => {
                let [addressing @ ..=4, is_normalized @ ..=1, filter @ ..=1] = inst.words()? else {
                    malformed!("the sampler %{} has an unknown mode", inst.result);
                };
                Constant::Bits((addressing << 1 | is_normalized | 0x10 << filter).into())
            }
            Op::Variable => Constant::Address {
                variable: inst.result,
                offset: 0,
            },
            Op::SpecConstantOp => {
                let opcode = inst.word(0)?;
                let operation = Inst {
                    op: Op::from_u32(opcode).unwrap_or(Op::Nop),
                    opcode: opcode as u16,
                    operands: inst.rest(1),
                    ..inst
                };
                self.evaluate(operation, ty)?
            }
            _ => unsupported!("{}", inst.name()),
        })
    }

    fn literal(&self, inst: Inst) -> Result<u64> {
        let bits = match (inst.op, inst.operands) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse, _) => 0,
            (_, &[low, high]) => u64::from(high) << 32 | u64::from(low),
            _ => inst.word(0)?.into(),
        };
        match self.ty(inst.result_type)?.kind {
            Kind::Number(number) => Ok(bits & number.mask()),
            _ => malformed!("the constant %{} is no scalar", inst.result),
        }
    }

    fn operand(&self, id: Id) -> Result<&Constant> {
        match self.constant(id) {
            Some(Constant::Lacking(what)) => unsupported!("{what}"),
            Some(constant) => Ok(constant),
            None => malformed!("%{id} is used as a constant, but none has been declared"),
        }
    }

    /// A constant that becomes a child of a type. The check bounds how deep constants nest.
    fn child_constant(&self, parent: &Type, index: u64, id: Id) -> Result<Constant> {
        let constant = self.operand(id)?;
        require_alike(parent.child(index)?.0, self.type_of(id)?)?;
        Ok(constant.clone())
    }

    fn composite(&self, inst: Inst, ty: &Type) -> Result<Constant> {
        // Intel's extension goes on in further instructions, where one cannot hold them all.
        let later = self.binary.instructions().skip(inst.index + 1);
        let continued = later.take_while(|next| {
            use Op::{ConstantCompositeContinuedINTEL, SpecConstantCompositeContinuedINTEL};
            matches!(
                next.op,
                ConstantCompositeContinuedINTEL | SpecConstantCompositeContinuedINTEL
            )
        });
        let ids = (inst.operands.iter()).chain(continued.flat_map(|next| next.operands));
        let children = (0..)
            .zip(ids)
            .map(|(at, &id)| self.child_constant(ty, at, id));
        let children: Arc<[Constant]> = children.collect::<Result<_>>()?;
        if children.len() as u64 != ty.child_count() {
            malformed!("the constant %{} has too few parts", inst.result);
        }
        Ok(Constant::Composite(children))
    }

    fn evaluate(&self, inst: Inst, ty: &Type) -> Result<Constant> {
        let first = inst.word(0)?;
        let (base, from) = (self.operand(first)?, self.type_of(first)?);
        let is_scalar = |ty: &Type| ty.child_count() == 0;
        match inst.op {
            Op::CompositeExtract => {
                let (mut part, mut part_type) = (base, from);
                for &index in inst.rest(1) {
                    (part, part_type) =
                        (part.child(index.into()), part_type.child(index.into())?.0);
                }
                require_alike(part_type, ty)?;
                Ok(part.clone())
            }
            Op::CompositeInsert => {
                require_alike(self.type_of(inst.word(1)?)?, ty)?;
                inserted(self.operand(inst.word(1)?)?, ty, inst.rest(2), (base, from))
            }
            Op::VectorShuffle => {
                let (second, count) = (self.operand(inst.word(1)?)?, from.numbers()?.1 as u32);
                self.type_of(inst.word(1)?)?.numbers()?;
                let lanes = inst.rest(2).iter().map(|&lane| match lane {
                    u32::MAX => Constant::Undefined,
                    _ if lane < count => base.child(lane.into()).clone(),
                    _ => second.child((lane - count).into()).clone(),
                });
                Ok(Constant::Composite(lanes.collect()))
            }
            Op::Select if is_scalar(from) => {
                let chosen = inst.word(if base.bits() == Some(0) { 2 } else { 1 })?;
                require_alike(self.type_of(chosen)?, ty)?;
                self.operand(chosen).cloned()
            }
            Op::AccessChain | Op::InBoundsAccessChain => self.chain(inst, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.chain(inst, true),
            Op::Bitcast
            | Op::ConvertPtrToU
            | Op::ConvertUToPtr
            | Op::GenericCastToPtr
            | Op::PtrCastToGeneric
                if is_scalar(from) && is_scalar(ty) =>
            {
                match (base, ty.lanes()) {
                    (Constant::Bits(bits), Some((to, _))) => Ok(Constant::Bits(bits & to.mask())),
                    (Constant::Address { .. }, Some(_)) if ty.size != 8 => {
                        unsupported!("a part of an address as a constant")
                    }
                    _ => Ok(base.clone()),
                }
            }
            _ => self.compute(inst, ty),
        }
    }

    fn chain(&self, inst: Inst, has_element: bool) -> Result<Constant> {
        let mut ty = self.pointee(self.type_of(inst.word(0)?)?)?;
        let mut distance = 0i64;
        for (position, &id) in inst.rest(1).iter().enumerate() {
            let unused = 64 - self.type_of(id)?.numbers()?.0.bits();
            let index = (self.require_integer(id)? as i64) << unused >> unused;
            let (next, step) = match ty.elements() {
                _ if has_element && position == 0 => (&ty, index.wrapping_mul(ty.size as i64)),
                Some((element, stride)) => (element, index.wrapping_mul(stride as i64)),
                None => ty.child(index as u64).map(|(it, at)| (it, at as i64))?,
            };
            (ty, distance) = (next.clone(), distance.wrapping_add(step));
        }
        Ok(match *self.operand(inst.word(0)?)? {
            Constant::Address { variable, offset } => Constant::Address {
                variable,
                offset: offset.wrapping_add(distance),
            },
            ref other => Constant::Bits(other.bits().unwrap_or(0).wrapping_add(distance as u64)),
        })
    }

    /// Arithmetic, by the code that a function would run for each lane.
    fn compute(&self, inst: Inst, ty: &Type) -> Result<Constant> {
        let lacking = || Error::Unsupported(format!("{} on these constants", inst.name()));
        let (result, count) = ty.lanes().ok_or_else(lacking)?;
        let lane = |lane: usize| {
            let mut code = scalar::scratch();
            let mut args = Vec::new();
            for &id in inst.operands {
                let (number, _) = self.type_of(id)?.lanes().ok_or_else(lacking)?;
                let bits = self.operand(id)?.child(lane as u64).bits();
                args.push((
                    number,
                    code.constant(number.ty(), bits.ok_or_else(lacking)?),
                ));
            }
            let value = scalar::apply(&mut code, inst.op, result, &args)?.ok_or_else(lacking)?;
            let bits = scalar::evaluate(&code, value).ok_or_else(lacking)?;
            Ok(Constant::Bits(bits))
        };
        match ty.kind {
            Kind::Number(_) => lane(0),
            _ => Ok(Constant::Composite(
                (0..count).map(lane).collect::<Result<_>>()?,
            )),
        }
    }
}

fn require_alike(wanted: &Type, given: &Type) -> Result<()> {
    if (wanted.depth, wanted.scalars) != (given.depth, given.scalars) {
        malformed!(
            "a constant of %{} stands for one of %{}",
            given.id,
            wanted.id
        );
    }
    Ok(())
}

fn inserted(
    whole: &Constant,
    ty: &Type,
    path: &[u32],
    new: (&Constant, &Type),
) -> Result<Constant> {
    let Some((&index, rest)) = path.split_first() else {
        return require_alike(ty, new.1).map(|()| new.0.clone());
    };
    if ty.child_count() > MAX_OPENED_PARTS || path.len() > MAX_TYPE_DEPTH as usize {
        unsupported!("OpCompositeInsert into a constant of more than {MAX_OPENED_PARTS} parts");
    }
    let index = u64::from(index);
    let changed = inserted(whole.child(index), ty.child(index)?.0, rest, new)?;
    let child = |at| {
        if at == index {
            &changed
        } else {
            whole.child(at)
        }
        .clone()
    };
    Ok(Constant::Composite(
        (0..ty.child_count()).map(child).collect(),
    ))
}
