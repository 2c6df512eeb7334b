//! Accesses to memory, with the checks of their subscripts and their alignment.

use clstep_ir::machine::{AccessId, Machine};
use clstep_ir::{
    Access, Atomic, Binary, Cast, Compare, Inst, Op, Space, Ty, TypeId, Value, Values, VarId,
};
use smallvec::smallvec;

use super::{Lowering, pieces};
use crate::edit::Edit;
use crate::{Event, Flavour, Piece, Role, Shape};

/// Larger copies are left to the runtime.
const MAX_INLINE_COPY: u64 = 256;

/// An access whose checks have been made: its guard, number and offset, and its shape.
struct Checked([Value; 3], AccessId);

/// How the source arrives at an address.
struct Path<'a> {
    /// From the outermost array inwards.
    subscripts: Vec<&'a Inst>,
    /// The variable that it starts at, with the furthest offset that valid subscripts reach.
    root: Option<(VarId, u64)>,
    /// If it passes a struct's array, how many bytes of that are left at the furthest such offset.
    member_room: Option<u64>,
}

impl<'a> Lowering<'a> {
    pub(super) fn load(&mut self, inst: &Inst, access: Access) -> Values {
        let shape = lanes(&self.source_types(&inst.results), access);
        let only_if = inst.args.get(1).map(|&guard| self.lowered[guard][0]);
        let pieces = self.read(inst.args[0], shape, only_if);
        match self.source.values[inst.results[0]] {
            Ty::Ptr => pieces
                .into_iter()
                .flat_map(|packed| self.unpack(packed))
                .collect(),
            _ => pieces,
        }
    }

    pub(super) fn store(&mut self, inst: &Inst, access: Access) -> Values {
        let shape = lanes(&self.source_types(&inst.args[1..]), access);
        let values = self.packed(&inst.args[1..]);
        self.write(inst.args[0], shape, &values)
    }

    pub(super) fn copy(&mut self, inst: &Inst, ty: TypeId, align: u32) -> Values {
        let (to, from, size) = (inst.args[0], inst.args[1], self.module.types.size(ty));
        if size > MAX_INLINE_COPY {
            let guards = [(from, false), (to, true)]
                .map(|(at, is_write)| self.guard(at, size, is_write, false));
            let guard = self.b.binary(Binary::And, guards[0], guards[1]);
            let operands = self.packed(&inst.args);
            return self.hook(Event::Copy { ty }, guard, &operands, &[]);
        }
        let pieces = pieces::pieces_of(&self.module.types, ty);
        let shape = Shape {
            is_aggregate: true,
            ..shape(pieces, Access::aligned(align))
        };
        let values = self.read(from, shape.clone(), None);
        self.write(to, shape, &values)
    }

    pub(super) fn zero(&mut self, inst: &Inst, size: u64) -> Values {
        let to = inst.args[0];
        if let Some(&Inst {
            op: Op::Address(variable),
            ..
        }) = self.definitions[to]
            && let variable = &self.module.variables[variable]
            && variable.space == Space::Private
            && self.module.types.size(variable.ty) == size
        {
            return self.b.inst(Op::Zero(size), &self.lowered[to][..1], &[]);
        }
        if size > MAX_INLINE_COPY {
            return self.delegate(inst, Event::Zero { size });
        }
        let shape = shape(pieces::opaque(size as u32), Access::aligned(1));
        let zeros: Values = shape
            .pieces
            .iter()
            .map(|piece| self.b.constant(piece.ty, 0))
            .collect();
        self.write(to, shape, &zeros)
    }

    pub(super) fn atomic(&mut self, inst: &Inst, op: Atomic) -> Values {
        let ty = self.source.values[inst.results[0]];
        let (size, args) = (ty.size(), self.parts(&inst.args[1..]));
        let shape = lanes(&[ty.as_int()], Access::aligned(size));
        let Checked([guard, number, offset], access) =
            self.check(inst.args[0], shape, op != Atomic::Load);
        // Hardware cannot do a misaligned one.
        let low_bits = self.b.binary_with(Binary::And, offset, (size - 1).into());
        let is_aligned = self.b.compare_with(Compare::Eq, low_bits, 0);
        let guard = self.b.binary(Binary::And, guard, is_aligned);
        let mut operands: Values = smallvec![guard, number, offset];
        operands.extend(
            args[2..]
                .iter()
                .map(|&value| self.b.cast(Cast::Bits, value, ty.as_int())),
        );
        let old = self
            .b
            .machine(Machine::Update(op, access), &operands, ty.as_int());
        if self.checks.races {
            let wrote = match op {
                Atomic::CompareExchange => self.b.compare(Compare::Eq, old, operands[3]),
                _ => self.b.constant(Ty::Bool, (op != Atomic::Load).into()),
            };
            let operands = [number, offset, args[0], args[1], wrote];
            self.hook(Event::WatchAtomic { op, size }, guard, &operands, &[]);
        }
        smallvec![self.b.cast(Cast::Bits, old, ty)]
    }

    fn read(&mut self, pointer: Value, shape: Shape, only_if: Option<Value>) -> Values {
        let types: Vec<Ty> = shape.pieces.iter().map(|piece| piece.ty).collect();
        if types.is_empty() {
            return Values::new();
        }
        let Checked(mut address, access) = self.check(pointer, shape, false);
        if let Some(condition) = only_if {
            address[0] = self.b.binary(Binary::And, address[0], condition);
        }
        self.b
            .inst(Op::Machine(Machine::Read(access)), &address, &types)
    }

    fn write(&mut self, pointer: Value, shape: Shape, values: &[Value]) -> Values {
        if values.is_empty() {
            return Values::new();
        }
        if self.options.flavour == Flavour::Lockstep && !self.is_private(&self.path(pointer)) {
            self.stop(Event::Statement);
        }
        let Checked(address, access) = self.check(pointer, shape, true);
        let args: Values = address.into_iter().chain(values.iter().copied()).collect();
        self.b.inst(Op::Machine(Machine::Write(access)), &args, &[])
    }

    fn check(&mut self, pointer: Value, mut shape: Shape, is_write: bool) -> Checked {
        let (number, offset) = (self.lowered[pointer][0], self.lowered[pointer][1]);
        let Shape { size, align, .. } = shape;
        let guard = self.guard(pointer, size.into(), is_write, shape.is_silent);
        let path = self.path(pointer);
        shape.is_within = path.root.is_some_and(|(variable, furthest)| {
            let is_unheard = self.options.flavour != Flavour::Debug
                && (self.is_private(&path) || !self.options.flavour.is_observed());
            let variable = &self.module.variables[variable];
            let fits = furthest.saturating_add(size.into()) <= self.module.types.size(variable.ty);
            is_unheard && fits && !(is_write && variable.space == Space::Constant)
        });
        let is_plain_variable =
            self.definitions[pointer].is_some_and(|def| matches!(def.op, Op::Address(_)));
        if self.checks.alignment && align > 1 && !is_plain_variable && !shape.is_silent {
            let low_bits = self.b.binary_with(Binary::And, offset, (align - 1).into());
            let is_misaligned = self.b.compare_with(Compare::Ne, low_bits, 0);
            let is_fault = self.b.binary(Binary::And, guard, is_misaligned);
            self.hook(
                Event::Misaligned {
                    align,
                    size,
                    is_write,
                },
                is_fault,
                &[number, offset],
                &[],
            );
        }
        self.may_pause = true;
        Checked([guard, number, offset], self.tables.access(shape))
    }

    /// Reports the event where the guard holds but the access is not valid, and narrows the guard.
    pub(super) fn require(
        &mut self,
        guard: Value,
        is_valid: Value,
        event: Event,
        operands: &[Value],
    ) -> Value {
        let is_invalid = self.b.not(is_valid);
        let is_fault = self.b.binary(Binary::And, guard, is_invalid);
        self.hook(event, is_fault, operands, &[]);
        self.b.binary(Binary::And, guard, is_valid)
    }

    /// Gives whether the access stays in its arrays and its variable is alive. Unless it is silent,
    /// reports the first fault.
    fn guard(&mut self, pointer: Value, size: u64, is_write: bool, is_silent: bool) -> Value {
        let path = self.path(pointer);
        let mut guard = self.b.constant(Ty::Bool, 1);
        for subscript in &path.subscripts {
            let Op::Index {
                array: Some(ref array),
                ..
            } = subscript.op
            else {
                continue;
            };
            let index = self.lowered[subscript.args[1]][0];
            let is_inside = self.b.compare_with(Compare::ULt, index, array.length);
            let event = Event::Subscript {
                array: array.clone(),
                span: subscript.span,
                variable: path.root.map(|(variable, _)| variable),
                is_write,
            };
            guard = match is_silent {
                true => self.b.binary(Binary::And, guard, is_inside),
                false => self.require(guard, is_inside, event, &[index]),
            };
        }
        if !is_silent {
            if path.member_room.is_none_or(|room| room < size) {
                guard = self.check_member(guard, pointer, size, is_write);
            }
            if crate::provenance::variable_of(&self.definitions, pointer).is_none() {
                guard = self.check_lifetime(guard, pointer, size, is_write);
                self.check_restrict(guard, pointer, size, is_write);
            }
        }
        if !is_silent && !self.is_private(&path) {
            let parts = [0, 1].map(|part| self.lowered[pointer][part]);
            self.count_access(guard, parts, size, is_write);
        }
        guard
    }

    fn path(&self, mut pointer: Value) -> Path<'a> {
        let (mut subscripts, mut furthest) = (Vec::new(), 0u64);
        let mut member_room = None;
        let root = loop {
            let Some(inst) = self.definitions[pointer] else {
                break None;
            };
            furthest = furthest.saturating_add(match inst.op {
                Op::Address(variable) => break Some((variable, furthest)),
                Op::Field(offset) => offset,
                Op::Confine { stride, ref array } => {
                    let size = array.as_ref().map(|it| stride.saturating_mul(it.length));
                    member_room.get_or_insert(size.unwrap_or(u64::MAX).saturating_sub(furthest));
                    0
                }
                Op::Index {
                    stride,
                    array: Some(ref array),
                } => {
                    subscripts.insert(0, inst);
                    stride.saturating_mul(array.length.saturating_sub(1))
                }
                _ => break None,
            });
            pointer = inst.args[0];
        };
        Path {
            subscripts,
            root,
            member_room,
        }
    }

    fn is_private(&self, path: &Path) -> bool {
        path.root
            .is_some_and(|(variable, _)| self.module.variables[variable].space == Space::Private)
    }
}

fn lanes(types: &[Ty], access: Access) -> Shape {
    let piece = |(lane, &ty): (usize, &Ty)| {
        let (ty, role) = if ty == Ty::Ptr {
            (Ty::I64, Role::Pointer)
        } else if access.is_copy {
            (ty, Role::Opaque)
        } else {
            (ty, Role::Number)
        };
        Piece {
            offset: lane as u32 * ty.size(),
            ty,
            role,
        }
    };
    shape(types.iter().enumerate().map(piece).collect(), access)
}

pub(super) fn shape(
    pieces: Vec<Piece>,
    Access {
        align,
        is_volatile,
        is_silent,
        is_speculative,
        ..
    }: Access,
) -> Shape {
    let size = pieces.last().map_or(0, |last| last.offset + last.ty.size());
    Shape {
        size,
        align,
        pieces,
        is_volatile,
        is_aggregate: false,
        is_within: false,
        is_shadowed: false,
        is_silent,
        is_speculative,
    }
}
