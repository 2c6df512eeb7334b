//! Lvalues: finding them, reading them and writing them.

use clstep_ir::types::Qualifiers;
use clstep_ir::{
    Access, Array, Initializer, Language, Op, Space, Ty, Type, TypeId, Value, Values, VarId,
};
use smallvec::smallvec;

use super::code::Known;
use super::expressions::{Operand, Rvalue};
use super::swizzle::{self, Swizzle};
use super::typing::{Pointer, Qualified};
use super::{Lowerer, Result};
use crate::ast::{ExprId, Name};
use crate::location::Loc;

/// An object in memory.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub pointer: Value,
    pub ty: TypeId,
    pub space: Space,
    pub qualifiers: Qualifiers,
    /// What the source promises of `pointer`.
    pub align: u32,
    pub category: Category,
    /// Not empty for components of the vector at `pointer`.
    pub swizzle: Swizzle,
}

/// What the language allows of a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Category {
    Lvalue,
    /// An array of one element at the end of a struct, which C code indexes past on purpose.
    OpenEnded,
    /// A part of a struct that is only a value, such as the result of a call.
    Temporary,
}

impl Place {
    fn access(&self, align: u32) -> Access {
        Access {
            is_volatile: self.qualifiers.is_volatile,
            ..Access::aligned(align)
        }
    }
}

/// The alignment of the address `offset` bytes after one that is aligned to `align`.
pub(super) fn align_at(align: u32, offset: u64) -> u32 {
    1 << align.trailing_zeros().min(offset.trailing_zeros())
}

impl Lowerer<'_> {
    pub(super) fn place(&self, pointer: Value, to: Pointer) -> Place {
        let Pointer {
            pointee: ty,
            space,
            qualifiers,
        } = to;
        let align = self.types().align(ty);
        Place {
            pointer,
            ty,
            space,
            qualifiers,
            align,
            category: Category::Lvalue,
            swizzle: Swizzle::new(),
        }
    }

    pub(super) fn variable_place(&mut self, id: VarId, ty: Qualified) -> Place {
        let module = &self.linker.module;
        let (base, offsets) = match module.aliases.get(&id) {
            Some(alias) => (alias.base, &alias.offsets[..]),
            None => (id, &[][..]),
        };
        let (mut pointer, mut space) = (self.code.address(base), module.variables[base].space);
        for (step, &offset) in offsets.iter().enumerate() {
            if step > 0 {
                pointer = self.code.load(pointer, Ty::Ptr, 1, Access::aligned(8))[0];
                space = Space::Generic;
            }
            pointer = self.code.field(pointer, offset);
        }
        self.place(
            pointer,
            Pointer {
                pointee: ty.id,
                space,
                qualifiers: ty.qualifiers,
            },
        )
    }

    /// The object that stands for the value of a struct or union.
    fn place_of_value(&self, value: &Rvalue) -> Place {
        let (space, qualifiers) = (Space::Private, Qualifiers::default());
        let place = self.place(
            value.lanes[0],
            Pointer {
                pointee: value.ty,
                space,
                qualifiers,
            },
        );
        Place {
            category: Category::Temporary,
            align: value.align,
            ..place
        }
    }

    pub(super) fn dereference(&mut self, value: &Rvalue, loc: Loc) -> Result<Place> {
        match self.pointer(value.ty) {
            Some(pointer) => Ok(self.place(value.lanes[0], pointer)),
            None => self.fail(loc, format!("`{}` is not a pointer", self.name(value.ty))),
        }
    }

    pub(super) fn address_of(&mut self, operand: Operand, loc: Loc) -> Result<Rvalue> {
        match operand {
            Operand::Place(place) if !place.swizzle.is_empty() => {
                self.fail(loc, "the components of a vector have no address")
            }
            Operand::Place(place) if place.category != Category::Temporary => {
                let Place {
                    ty: pointee,
                    space,
                    qualifiers,
                    ..
                } = place;
                let ty = self.pointer_type(Pointer {
                    pointee,
                    space,
                    qualifiers,
                });
                Ok(Rvalue::single(ty, place.pointer))
            }
            _ => self.fail(loc, "this is only a value, and has no address"),
        }
    }

    pub(super) fn member(&mut self, base: Operand, name: Name, loc: Loc) -> Result<Operand> {
        self.at(loc);
        let base = self.as_shaders_vector(base);
        if let Some(vector) = self.vector(base.ty()) {
            return match swizzle::parse(self.text(name.symbol), vector.lanes) {
                Ok(lanes) => Ok(self.components(base, vector, lanes)),
                Err(problem) => self.fail(
                    name.loc,
                    format!("in {}, {problem}", self.with_article(base.ty())),
                ),
            };
        }
        let path = self.find_member(base.ty(), name)?;
        let mut place = match base {
            Operand::Place(place) => place,
            Operand::Value(value) => self.place_of_value(&value),
        };
        for index in path {
            let fields = self.fields(place.ty);
            let (field, is_last) = (&fields[index], index + 1 == fields.len());
            let is_union = matches!(*self.resolve(place.ty), Type::Record(id) if self.types().records[id].is_union);
            // C code runs past an array that ends its struct, into room that it has allocated.
            let bounds = self.array(field.ty).map(|(element, length)| {
                let name = field.name.clone().unwrap_or_default();
                let is_bounded = length != 0 && !is_last && !is_union;
                (
                    self.size(element),
                    is_bounded.then_some(Array { length, name }),
                )
            });
            place.ty = field.ty;
            place.align = align_at(place.align, field.offset).min(self.types().align(field.ty));
            place.qualifiers.is_const |= field.qualifiers.is_const;
            place.qualifiers.is_volatile |= field.qualifiers.is_volatile;
            if place.category != Category::Temporary {
                let is_open = is_last && matches!(self.array(field.ty), Some((_, 1)));
                place.category = if is_open {
                    Category::OpenEnded
                } else {
                    Category::Lvalue
                };
            }
            place.pointer = self.code.field(place.pointer, field.offset);
            if let Some((stride, array)) = bounds {
                place.pointer = self.code.confine(place.pointer, stride, array);
            }
        }
        Ok(Operand::Place(place))
    }

    /// In a shader's buffer, a vector of three lanes is an array if a member follows in its fourth.
    fn as_shaders_vector(&mut self, base: Operand) -> Operand {
        let language = self.linker.module.builds.at(self.code.span).language;
        match (base, language) {
            (Operand::Place(place), Language::Shader)
                if let Some((element, 3)) = self.array(place.ty)
                    && let Type::Scalar(lane) = *self.resolve(element) =>
            {
                let ty = self.intern(Type::Vector(lane, 3));
                Operand::Place(Place { ty, ..place })
            }
            (base, _) => base,
        }
    }

    /// `base[index]`, where `base` is what `base_expr` was lowered to.
    pub(super) fn subscript(
        &mut self,
        base: Operand,
        mut base_expr: ExprId,
        index: ExprId,
        loc: Loc,
    ) -> Result<Operand> {
        // A pointer is loaded before its index is evaluated, to keep the order of the source.
        let is_indexed_in_place =
            self.array(base.ty()).is_some() || self.vector(base.ty()).is_some();
        let base = if is_indexed_in_place {
            base
        } else {
            Operand::Value(self.read(base, loc)?)
        };
        let (index_expr, index_loc) = (index, self.loc(index));
        let (mut base, mut index) = (base, self.operand(index)?);
        if self.integer(base.ty()).is_some() && self.integer(index.ty()).is_none() {
            std::mem::swap(&mut base, &mut index);
            base_expr = index_expr;
        }
        let index = self.read(index, index_loc)?;
        let Some(scalar) = self.integer(index.ty) else {
            let found = self.with_article(index.ty);
            return self.fail(index_loc, format!("a subscript is an integer, not {found}"));
        };
        self.at(loc);
        let index = self
            .code
            .resize(index.lanes[0], Ty::I64, scalar.is_signed());
        if let Some(vector) = self.vector(base.ty()) {
            return self.component_at(base, self.path(base_expr, loc), vector, index, loc);
        }
        if let Operand::Place(array) = &base
            && let Some((element, length)) = self.array(array.ty)
        {
            let is_bounded = length != 0 && array.category != Category::OpenEnded;
            let bound = is_bounded.then(|| Array {
                length,
                name: self.path(base_expr, loc),
            });
            return Ok(Operand::Place(self.element(array, element, index, bound)));
        }
        let base = self.read(base, loc)?;
        let Some(pointer) = self.pointer(base.ty) else {
            let found = self.name(base.ty);
            return self.fail(
                loc,
                format!("`{found}` is not an array, a pointer or a vector"),
            );
        };
        self.require_complete(pointer.pointee, loc)?;
        let stride = self.size(pointer.pointee);
        let element = self.code.index(base.lanes[0], index, stride, None);
        Ok(Operand::Place(self.place(element, pointer)))
    }

    pub(super) fn element(
        &mut self,
        whole: &Place,
        ty: TypeId,
        index: Value,
        array: Option<Array>,
    ) -> Place {
        let stride = match *self.resolve(whole.ty) {
            Type::Array { stride, .. } => stride,
            _ => self.size(ty),
        };
        Place {
            pointer: self.code.index(whole.pointer, index, stride, array),
            ty,
            align: align_at(whole.align, stride),
            category: if whole.category == Category::OpenEnded {
                Category::Lvalue
            } else {
                whole.category
            },
            ..whole.clone()
        }
    }

    /// The value of an operand. An array becomes a pointer to its first element.
    pub(super) fn read(&mut self, operand: Operand, loc: Loc) -> Result<Rvalue> {
        match operand {
            Operand::Value(value) => Ok(value),
            Operand::Place(place) => self.load(&place, loc),
        }
    }

    pub(super) fn load(&mut self, place: &Place, loc: Loc) -> Result<Rvalue> {
        self.at(loc);
        let Place {
            pointer,
            ty,
            space,
            qualifiers,
            align,
            ..
        } = *place;
        match *self.resolve(ty) {
            Type::Array {
                element: pointee, ..
            } => {
                let ty = self.pointer_type(Pointer {
                    pointee,
                    space,
                    qualifiers,
                });
                return Ok(Rvalue::single(ty, pointer));
            }
            Type::Record(_) => {
                self.require_complete(ty, loc)?;
                return Ok(Rvalue {
                    ty,
                    lanes: smallvec![pointer],
                    align,
                });
            }
            Type::Void => return Ok(Rvalue::new(ty, Values::new())),
            _ => {}
        }
        let (lane, count) = self.lanes(ty);
        if place.swizzle.is_empty() {
            return Ok(Rvalue::new(
                ty,
                self.load_lanes(pointer, lane, count, place.access(align)),
            ));
        }
        let mut lanes = Values::new();
        for run in swizzle::runs(&place.swizzle) {
            let (pointer, access) = self.lane_access(place, lane, run[0]);
            lanes.extend(self.load_lanes(pointer, lane, run.len(), access));
        }
        Ok(Rvalue::new(ty, lanes))
    }

    /// The address of a place's first byte, unless it is scattered over a vector.
    pub(super) fn start_of(&mut self, place: &Place) -> Option<Value> {
        match swizzle::runs(&place.swizzle).collect::<Vec<_>>()[..] {
            [] => Some(place.pointer),
            [run] => Some(self.lane_access(place, self.lanes(place.ty).0, run[0]).0),
            _ => None,
        }
    }

    fn lane_access(&mut self, vector: &Place, ty: Ty, lane: u8) -> (Value, Access) {
        let pointer = self
            .code
            .field(vector.pointer, u64::from(lane) * u64::from(ty.size()));
        (pointer, vector.access(vector.align.min(ty.size())))
    }

    fn load_lanes(&mut self, pointer: Value, ty: Ty, count: usize, access: Access) -> Values {
        let lanes = self.code.load(pointer, ty, count, access);
        if let Known::Address(variable, offset) = self.code.known(pointer)
            && let Ok(offset) = u64::try_from(offset)
            && let Some(contents) = self.linker.constant_contents(variable)
        {
            for (index, &lane) in lanes.iter().enumerate() {
                let offset = offset + index as u64 * u64::from(ty.size());
                self.code.learn(lane, known_at(contents, offset, ty));
            }
        }
        lanes
    }

    /// Writes a value of the place's own type.
    pub(super) fn store(&mut self, place: &Place, value: &Rvalue) {
        if self.is_aggregate(place.ty) {
            let copy = Op::Copy {
                ty: place.ty,
                align: place.align.min(value.align),
            };
            return self.code.effect(copy, &[place.pointer, value.lanes[0]]);
        }
        if place.swizzle.is_empty() {
            return self
                .code
                .store(place.pointer, &value.lanes, place.access(place.align));
        }
        let mut rest = &value.lanes[..];
        for run in swizzle::runs(&place.swizzle) {
            let (lanes, later) = rest.split_at(run.len());
            let (pointer, access) = self.lane_access(place, self.code.ty(lanes[0]), run[0]);
            self.code.store(pointer, lanes, access);
            rest = later;
        }
    }

    /// The place that an assignment or an increment changes.
    pub(super) fn modifiable(&mut self, target: ExprId) -> Result<Place> {
        let problem = match self.operand(target)? {
            Operand::Place(place) if place.category != Category::Temporary => {
                match self.resolve(place.ty) {
                    _ if place.space == Space::Constant => "it lies in constant memory",
                    _ if place.qualifiers.is_const => "it is `const`",
                    _ if swizzle::repeats(&place.swizzle) => "it names a component twice",
                    Type::Array { .. } => "it is an array",
                    Type::Atomic(_) => "it is atomic; use `atomic_store` or `atomic_init`",
                    Type::Image(..) => "it is an image",
                    Type::Void => "it is `void`",
                    _ => return Ok(place),
                }
            }
            _ => "it is only a value",
        };
        self.fail(
            self.loc(target),
            format!("this cannot be changed: {problem}"),
        )
    }
}

fn known_at(contents: &Initializer, offset: u64, ty: Ty) -> Known {
    if let Some(pointer) = contents
        .pointers
        .iter()
        .find(|pointer| pointer.offset == offset)
    {
        return Known::Address(pointer.target, pointer.addend);
    }
    let byte = |index: u32| {
        contents
            .bytes
            .get(offset as usize + index as usize)
            .copied()
    };
    let bytes = (0..ty.size()).rev().map(|index| byte(index).unwrap_or(0));
    Known::Computed(bytes.fold(0, |bits, byte| bits << 8 | u64::from(byte)))
}
