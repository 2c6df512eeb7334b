//! Reads the declarations of types, and lays them out: by their decorations, or else as C does.

use std::sync::Arc;

use super::{Declarations, Image, Kind, Member, Number, Type};
use crate::error::malformed;
use crate::limits::{MAX_TYPE_BYTES, MAX_TYPE_DEPTH};
use crate::names::{Decoration, Op, StorageClass};
use crate::{Error, Id, Inst, Result};

impl Declarations<'_> {
    /// A type that we lack fails only the instructions that need it.
    pub(super) fn declare_type(&mut self, inst: Inst) -> Result<()> {
        let ty = match self.read_type(inst) {
            Err(Error::Unsupported(what)) => Type::new(inst.result, Kind::Lacking(what)),
            other => other?,
        };
        let id = match inst.op {
            Op::TypeForwardPointer => inst.word(0)?,
            _ => inst.result,
        };
        self.types.insert(id, Arc::new(ty));
        Ok(())
    }

    fn read_type(&self, inst: Inst) -> Result<Type> {
        let (id, lacking) = (inst.result, |what: &str| Kind::Lacking(what.into()));
        let kind = match inst.op {
            Op::TypeVoid => Kind::Void,
            Op::TypeBool => Kind::Number(Number::Bool),
            Op::TypeInt => match inst.words()? {
                [0, _] => malformed!("%{id} is an integer of no bits"),
                [bits @ ..=64, sign] => Kind::Number(Number::Int {
                    bits,
                    is_signed: sign != 0,
                }),
                [bits, _] => Kind::Lacking(format!("an integer of {bits} bits")),
            },
            Op::TypeFloat => match (inst.word(0)?, inst.rest(1)) {
                (bits @ (16 | 32 | 64), []) => Kind::Number(Number::Float { bits }),
                (bits, []) => Kind::Lacking(format!("a float of {bits} bits")),
                (bits, _) => Kind::Lacking(format!("a {bits}-bit float that is not IEEE 754's")),
            },
            Op::TypeVector | Op::TypeMatrix => self.read_vector(inst)?,
            Op::TypeArray | Op::TypeRuntimeArray => self.read_array(inst)?,
            Op::TypeStruct => return self.read_struct(inst),
            Op::TypeForwardPointer => {
                let pointer = self.binary.definition(inst.word(0)?)?;
                if pointer.op == Op::TypeForwardPointer || !pointer.op.is_type() {
                    malformed!("%{} is no pointer type", pointer.result);
                }
                return self.read_type(pointer);
            }
            Op::TypePointer => match StorageClass::from_u32(inst.word(0)?) {
                Some(StorageClass::CodeSectionINTEL) => lacking("a pointer to a function"),
                Some(class) => Kind::Pointer {
                    class,
                    pointee: inst.word(1)?,
                    laid_out: None,
                },
                None => Kind::Lacking(format!("storage class {}", inst.word(0)?)),
            },
            Op::TypeImage => {
                let [
                    sampled_type,
                    dim,
                    depth,
                    arrayed,
                    multisampled,
                    sampled,
                    format,
                ] = inst.words()?;
                Kind::Image(Image {
                    sampled_type: self.ty(sampled_type)?.lanes().map(|it| it.0),
                    dim,
                    depth,
                    is_arrayed: arrayed != 0,
                    is_multisampled: multisampled != 0,
                    sampled,
                    format,
                    access: inst.word(7).ok(),
                })
            }
            Op::TypeSampler => Kind::Sampler,
            Op::TypeSampledImage => Kind::SampledImage(self.part(inst.word(0)?)?),
            Op::TypeEvent => Kind::Event,
            Op::TypeFunction => {
                let params = inst.rest(1).iter().map(|&param| self.nested(param));
                Kind::Function {
                    result: self.nested(inst.word(0)?)?,
                    params: params.collect::<Result<_>>()?,
                }
            }
            Op::TypeOpaque => Kind::Struct(Vec::new()),
            Op::TypePipe | Op::TypeReserveId | Op::TypePipeStorage => lacking("pipes"),
            Op::TypeQueue | Op::TypeDeviceEvent => lacking("device-side enqueue"),
            _ => Kind::Lacking(inst.name()),
        };
        Type::new(id, kind).checked()
    }

    /// A type that another is made of.
    fn nested(&self, id: Id) -> Result<Arc<Type>> {
        let ty = self.ty(id)?;
        if matches!(ty.kind, Kind::Function { .. }) {
            malformed!("the function type %{id} is part of another type");
        }
        Ok(ty.clone())
    }

    /// Likewise, for one that it cannot do without.
    fn part(&self, id: Id) -> Result<Arc<Type>> {
        self.ty(id)?.require_supported()?;
        self.nested(id)
    }

    fn read_vector(&self, inst: Inst) -> Result<Kind> {
        let [element, count] = inst.words()?;
        let element = self.part(element)?;
        let stride = element.size;
        Ok(match (inst.op, &element.kind, count) {
            (Op::TypeVector, Kind::Number(_) | Kind::Pointer { .. }, 1..=16) => Kind::Vector {
                element,
                count,
                stride,
            },
            (Op::TypeVector, Kind::Number(_), 17..) => {
                Kind::Lacking(format!("a vector of {count} lanes"))
            }
            (Op::TypeMatrix, Kind::Vector { count: 2..=4, .. }, 2..=4) => Kind::Matrix {
                column: element,
                count,
                stride,
            },
            _ => malformed!("%{} cannot be {count} of %{}", inst.result, element.id),
        })
    }

    fn read_array(&self, inst: Inst) -> Result<Kind> {
        let element = self.part(inst.word(0)?)?;
        let length = match inst.op {
            Op::TypeArray => Some(self.require_integer(inst.word(1)?)?),
            _ => None,
        };
        let given = self.binary.literal(inst.result, Decoration::ArrayStride);
        Ok(Kind::Array {
            stride: given.map_or(element.size, u64::from),
            element,
            length,
        })
    }

    fn read_struct(&self, inst: Inst) -> Result<Type> {
        let id = inst.result;
        let is_packed = self.binary.decoration(id, Decoration::CPacked).is_some();
        let (mut members, mut end, mut is_explicit) = (Vec::new(), 0u64, false);
        for (index, &member) in (0..).zip(inst.operands) {
            let decoration = |kind| self.binary.member_decoration(id, index, kind);
            let literal = |kind| decoration(kind).and_then(|it| it.first().copied());
            let mut ty = self.part(member)?;
            if let Some(stride) = literal(Decoration::MatrixStride) {
                let is_row_major = decoration(Decoration::RowMajor).is_some();
                ty = with_matrix_layout(&ty, stride.into(), is_row_major)?;
            }
            is_explicit |= literal(Decoration::Offset).is_some();
            let offset = match literal(Decoration::Offset) {
                Some(offset) => offset.into(),
                None if is_packed => end,
                None => end.next_multiple_of(ty.align.into()),
            };
            end = offset + ty.size;
            members.push(Member { ty, offset });
        }
        // The padding of a last array or matrix belongs to the struct, and that of a vector does not.
        let padded = members
            .iter()
            .filter(|it| !matches!(it.ty.kind, Kind::Vector { .. }));
        let padded_end = padded.map(|it| it.offset + it.ty.size).max();
        let mut ty = Type::new(id, Kind::Struct(members));
        if is_explicit {
            ty.size = ty.extent.max(padded_end.unwrap_or(0));
        } else if is_packed {
            (ty.size, ty.align) = (end, 1);
        }
        ty.checked()
    }
}

fn with_matrix_layout(ty: &Arc<Type>, apart: u64, is_row_major: bool) -> Result<Arc<Type>> {
    let mut kind = ty.kind.clone();
    match &mut kind {
        Kind::Array { element, .. } => {
            *element = with_matrix_layout(element, apart, is_row_major)?;
        }
        Kind::Matrix { column, stride, .. } if is_row_major => {
            let mut lanes = column.kind.clone();
            if let Kind::Vector { stride: within, .. } = &mut lanes {
                *stride = std::mem::replace(within, apart);
            }
            *column = Arc::new(Type::new(column.id, lanes));
        }
        Kind::Matrix { stride, .. } => *stride = apart,
        _ => return Ok(ty.clone()),
    }
    Ok(Arc::new(Type::new(ty.id, kind).checked()?))
}

impl Type {
    /// With the size and alignment that C would give it.
    pub fn new(id: Id, kind: Kind) -> Type {
        let mut ty = Type {
            id,
            kind,
            size: 0,
            align: 1,
            extent: 0,
            scalars: 0,
            depth: 0,
        };
        let count = ty.child_count();
        if let Some((element, stride)) = ty.elements().map(|(it, stride)| (it.clone(), stride)) {
            let before_last = stride.saturating_mul(count.saturating_sub(1));
            ty.extent = before_last.saturating_add(element.extent) * count.min(1);
            ty.size = stride.saturating_mul(count).max(ty.extent);
            ty.scalars = element.scalars.saturating_mul(count);
            (ty.align, ty.depth) = (element.align, element.depth + 1);
            if matches!(ty.kind, Kind::Vector { .. }) && stride == element.size {
                ty.size = stride * count.next_power_of_two();
                ty.align = ty.size as u32;
            }
            // One column of a row-major matrix spans all its rows.
            if matches!(ty.kind, Kind::Matrix { .. }) {
                ty.size = ty.size.max(element.size);
            }
            return ty;
        }
        let (size, scalars) = match &ty.kind {
            Kind::Struct(members) => {
                for Member { ty: member, offset } in members {
                    ty.size = ty.size.max(offset + member.size);
                    ty.extent = ty.extent.max(offset + member.extent);
                    ty.align = ty.align.max(member.align);
                    ty.scalars = ty.scalars.saturating_add(member.scalars);
                    ty.depth = ty.depth.max(member.depth + 1);
                }
                ty.size = ty.size.next_multiple_of(ty.align.into());
                return ty;
            }
            Kind::Number(number) => (number.ty().size(), 1),
            Kind::Pointer { .. } | Kind::Image(_) | Kind::Event => (8, 1),
            Kind::Sampler => (4, 1),
            Kind::SampledImage(image) => {
                ty.depth = image.depth + 1;
                (16, 2)
            }
            _ => return ty,
        };
        (ty.size, ty.extent) = (size.into(), size.into());
        (ty.align, ty.scalars) = (size.min(8), scalars);
        ty
    }

    fn checked(self) -> Result<Type> {
        let what = if self.depth > MAX_TYPE_DEPTH {
            format!("types that nest more than {MAX_TYPE_DEPTH} deep")
        } else if self.size > MAX_TYPE_BYTES {
            format!("a type of more than {} GiB", MAX_TYPE_BYTES >> 30)
        } else {
            return Ok(self);
        };
        Err(Error::Unsupported(what))
    }
}
