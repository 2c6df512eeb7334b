//! The check of uninitialised values.
//!
//! Each byte of memory, and of a value, has a shadow: zero if it is initialised, else the mark of
//! the variable or buffer that it came from. Copies, casts, constant shifts and masks move shadows
//! byte by byte; other operations give the greatest of their operands' shadows. A finding is made
//! when a value with a shadow decides a branch or an address, is printed, or is stored to global
//! memory. A struct may be stored there unless all of its members have shadows, and takes its
//! shadows along.
//!
//! It can miss a carry out of an uninitialised byte of a value whose other bytes are initialised.
//! It takes a byte for uninitialised if any bit of it is, except as [`bits`] says. A float's product
//! with zero stays uninitialised, as the garbage might have been a NaN.

pub mod bits;

use std::collections::BTreeSet;

use clstep_ir::address::Allocation;
use clstep_ir::machine::{AccessId, Machine, Property};
use clstep_ir::{
    Atomic, Binary, Block, Builder, Cast, Compare, FuncId, Function, Graph, ImageQuery, Inst,
    Module, Native, Op, Space, Span, Terminator, Ty, Type, Value, Values,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::edit::{self, Edit};
use crate::targets::Targets;
use crate::unit::space_of;
use crate::{Event, Options, Role, Shape, Unit, Use, inline, known_numbers};

/// Multiplies a mark into every byte.
const EVERY_BYTE: u64 = 0x0101_0101_0101_0101;

pub fn instrument(module: &Module, options: &Options, unit: &mut Unit) {
    let shared = options.shared.as_ref();
    let has_shadow = |allocation| match (allocation, space_of(module, unit.kernel, allocation)) {
        (_, Some(Space::Private | Space::Local)) => true,
        (Allocation::Parameter(index), _) => options.shadowed[index as usize],
        (Allocation::Shared(index), _) => shared.is_some_and(|it| it.shadowed[index as usize]),
        _ => false,
    };
    let shadowed: BTreeSet<_> = unit
        .allocations()
        .into_iter()
        .filter(|&each| has_shadow(each))
        .collect();
    let may_reach_unwritten = shared.is_some_and(|it| it.may_be_unwritten)
        && unit
            .insts()
            .any(|inst| inst.op == Op::Machine(Machine::NumberOf));
    let mut origins: BTreeSet<_> = shadowed.iter().copied().collect();
    origins.extend(unit.insts().filter_map(|inst| match inst.op {
        Op::Machine(Machine::Undefined(variable)) => Some(Allocation::Variable(variable)),
        _ => None,
    }));
    let functions = crate::callees_first(module, unit.root);
    let bitwise = bits::exact_operations(module, &functions);
    unit.follows_bits = bitwise.is_some();
    let (exact, initialized) = bitwise
        .map(|it| (it.exact, it.initialized))
        .unwrap_or_default();
    let is_set = |origin: &Allocation| match *origin {
        Allocation::Variable(id) => module.variables[id].is_parameter || initialized.contains(&id),
        _ => false,
    };
    unit.has_shadows = may_reach_unwritten
        || !origins.is_empty()
        || unit.tables.events.values().any(Event::may_be_undefined);
    unit.origins = origins
        .into_iter()
        .filter(|origin| !is_set(origin))
        .collect();
    if !unit.has_shadows {
        return;
    }
    let mut functions = std::mem::take(&mut unit.functions);
    for (&id, function) in &mut functions {
        let (numbers, targets) = (known_numbers(function), Targets::new(function));
        let (shadows, mut packed_numbers) = (SecondaryMap::new(), SecondaryMap::new());
        for inst in function
            .insts()
            .filter(|it| it.op == Op::Machine(Machine::Pack))
        {
            packed_numbers[inst.results[0]] = numbers[inst.args[0]];
        }
        edit::with_builder(function, |b| {
            Instrumenter {
                module,
                unit,
                b,
                numbers,
                targets,
                packed_numbers,
                shadowed: &shadowed,
                is_any_shadowed: may_reach_unwritten || !shadowed.is_empty(),
                exact: &exact,
                shadows,
                extended_from: SecondaryMap::new(),
            }
            .function(id);
        });
    }
    unit.functions = functions;
}

fn shadow_type(ty: Ty) -> Ty {
    if ty == Ty::Bool { Ty::I32 } else { ty.as_int() }
}

struct Instrumenter<'a> {
    module: &'a Module,
    unit: &'a mut Unit,
    b: &'a mut Builder,
    numbers: SecondaryMap<Value, Option<Allocation>>,
    targets: Targets,
    /// The allocation of each packed pointer that has a known one.
    packed_numbers: SecondaryMap<Value, Option<Allocation>>,
    shadowed: &'a BTreeSet<Allocation>,
    /// Whether an allocation that is not known may have a shadow.
    is_any_shadowed: bool,
    /// The places of the operations that follow single bits.
    exact: &'a FxHashSet<Span>,
    /// `None` for a value that is sure to be initialised.
    shadows: SecondaryMap<Value, Option<Value>>,
    /// For an extended `char` or `short`, the type that it had.
    extended_from: SecondaryMap<Value, Option<Ty>>,
}

impl Instrumenter<'_> {
    fn function(&mut self, id: FuncId) {
        let graph = Graph::new(&self.b.function);
        let is_suspect = self.suspects(&self.b.function, &graph);
        let mut shadowed_params = SecondaryMap::<Block, Vec<usize>>::new();
        for &block in &graph.order {
            for (index, param) in self.b.function.blocks[block]
                .params
                .clone()
                .into_iter()
                .enumerate()
            {
                if is_suspect[param] {
                    let shadow = self.b.function.values.push(shadow_type(self.b.ty(param)));
                    self.b.function.blocks[block].params.push(shadow);
                    self.shadows[param] = Some(shadow);
                    shadowed_params[block].push(index);
                }
            }
        }
        if id != self.unit.root {
            let results = &mut self.b.function.results;
            results.extend(results.clone().into_iter().map(shadow_type));
        }
        for &block in &graph.order {
            for inst in self.b.reopen(block) {
                self.b.follow(&inst);
                self.inst(inst);
            }
            self.terminator(&shadowed_params);
        }
    }

    /// The values that may have a shadow.
    fn suspects(&self, function: &Function, graph: &Graph) -> SecondaryMap<Value, bool> {
        let mut is_suspect = SecondaryMap::new();
        function
            .params()
            .iter()
            .for_each(|&param| is_suspect[param] = true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for data in graph.order.iter().map(|&block| &function.blocks[block]) {
                for inst in &data.insts {
                    let is_tainted = match inst.op {
                        Op::Machine(Machine::Undefined(_) | Machine::Invoke(..)) => true,
                        Op::Machine(Machine::Read(_)) => self.has_shadow(inst.args[1]),
                        Op::Machine(Machine::Update(..)) => false,
                        Op::Machine(Machine::Wait(event))
                            if self.unit.tables.events[event].may_be_undefined() =>
                        {
                            true
                        }
                        Op::Machine(Machine::Hook(event)) => {
                            matches!(
                                self.unit.tables.events[event],
                                Event::ReadImage(_) | Event::SampleImage(_)
                            )
                        }
                        _ => inst.args.iter().any(|&arg| is_suspect[arg]),
                    };
                    inst.results
                        .iter()
                        .for_each(|&result| is_suspect[result] = is_tainted);
                }
                for edge in data.end.edges() {
                    for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args)
                    {
                        changed |=
                            is_suspect[arg] && !std::mem::replace(&mut is_suspect[param], true);
                    }
                }
            }
        }
        is_suspect
    }

    fn has_shadow(&self, number: Value) -> bool {
        match self.targets.of(number) {
            Some(all) => all.iter().any(|each| self.shadowed.contains(each)),
            None => self.is_any_shadowed,
        }
    }

    fn terminator(&mut self, shadowed_params: &SecondaryMap<Block, Vec<usize>>) {
        self.b.follow_terminator();
        let block = self.b.block;
        let mut end = std::mem::take(&mut self.b.function.blocks[block].end);
        if let Terminator::Return(values) = &mut end {
            let shadows = self.all_shadows(values);
            values.extend(shadows);
        } else if self.b.span != inline::inside_builtin() {
            // The pause that may end the block belongs after the check.
            let insts = &mut self.b.function.blocks[block].insts;
            let events = &self.unit.tables.events;
            let pause = insts.pop_if(|last| match last.op {
                Op::Machine(Machine::Stop(at)) => matches!(events[at], Event::Pause),
                _ => false,
            });
            self.require(end.operands(), Use::Branch, None);
            self.b.function.blocks[block].insts.extend(pause);
        }
        for edge in end.edges_mut() {
            for &index in &shadowed_params[edge.block] {
                edge.args.push(self.shadow_or_zero(edge.args[index]));
            }
        }
        self.b.function.blocks[block].end = end;
    }

    fn inst(&mut self, mut inst: Inst) {
        match inst.op {
            Op::Machine(Machine::Read(access)) => return self.read(inst, access),
            Op::Machine(Machine::Write(access)) => self.write(&mut inst, access),
            Op::Machine(Machine::Update(op, access)) => self.update(&inst, op, access),
            Op::Machine(Machine::Invoke(..)) => {
                let shadows = self.all_shadows(&inst.args);
                inst.args.extend(shadows);
                self.add_shadow_results(&mut inst);
            }
            Op::Machine(Machine::Hook(event)) => {
                self.hook(&mut inst, self.unit.tables.events[event].clone())
            }
            Op::Machine(Machine::Wait(event)) if !inst.results.is_empty() => {
                let may_be_undefined = self.unit.tables.events[event].may_be_undefined();
                return self.collective(inst, may_be_undefined);
            }
            _ if inst.op.is_pure() => self.shadows[inst.results[0]] = self.pure(&inst),
            _ => {}
        }
        self.b.keep(inst);
    }

    fn hook(&mut self, inst: &mut Inst, event: Event) {
        let (condition, operands) = (inst.args[0], &inst.args[1..]);
        match event {
            Event::Print(_) => self.require(operands, Use::Print, None),
            Event::Subscript { .. } | Event::Zero { .. } => {
                self.require(operands, Use::Address, None)
            }
            Event::Copy { .. } => {
                self.require(operands, Use::Address, None);
                let target = self.packed_numbers[operands[0]];
                self.note_unsetting(target);
            }
            Event::AsyncCopy { .. } => self.require(&operands[..5], Use::Address, None),
            Event::WriteImage(_) => {
                self.require(&operands[..4], Use::Address, None);
                self.require_stored_lanes(operands[0], &operands[4..]);
            }
            Event::ReadImage(_) | Event::SampleImage(_) => {
                self.require(operands, Use::Address, None);
                let shadow = self.b.function.values.push(Ty::I32);
                inst.results
                    .iter()
                    .for_each(|&lane| self.shadows[lane] = Some(shadow));
                inst.results.push(shadow);
            }
            // An uninitialised divisor reads as zero, but that is only a consequence.
            Event::DivisionByZero => {
                if let Some(shadow) = self.shadows[condition] {
                    let is_initialised = self.b.compare_with(Compare::Eq, shadow, 0);
                    self.require(&[condition], Use::Divisor, None);
                    inst.args[0] = self.b.binary(Binary::And, condition, is_initialised);
                }
            }
            _ => {}
        }
    }

    /// The runtime moves and combines shadows as it does values.
    fn collective(&mut self, mut inst: Inst, may_be_undefined: bool) {
        let (value, argument, result) = (inst.args[1], inst.args[2], inst.results[0]);
        if may_be_undefined || self.shadows[value].is_some() {
            inst.args.push(self.shadow_or_zero(value));
            self.add_shadow_results(&mut inst);
        }
        self.b.keep(inst);
        self.shadows[result] = self.greatest(&[result, argument], shadow_type(self.b.ty(result)));
    }

    fn read(&mut self, mut inst: Inst, access: AccessId) {
        let number = inst.args[1];
        if self.unit.tables.accesses[access].is_silent {
            return self.b.keep(inst);
        }
        self.require(&inst.args[1..3], Use::Address, Some(inst.args[0]));
        if !self.has_shadow(number) {
            return self.b.keep(inst);
        }
        let values = inst.results.clone();
        inst.op = Op::Machine(Machine::Read(self.with_shadows(access)));
        self.add_shadow_results(&mut inst);
        self.b.keep(inst);
        for value in values {
            let shadow = self.shadow_or_zero(value);
            self.shadows[value] = Some(self.masked(shadow, number));
        }
    }

    fn write(&mut self, inst: &mut Inst, access: AccessId) {
        let (guard, number) = (inst.args[0], inst.args[1]);
        self.require(&inst.args[1..3], Use::Address, Some(guard));
        let Shape {
            pieces,
            is_aggregate,
            ..
        } = self.unit.tables.accesses[access].clone();
        let values = Values::from(&inst.args[3..]);
        let is_global = self.is_global(number);
        let named = (pieces.iter().zip(&values)).filter(|(piece, _)| piece.role != Role::Opaque);
        let named: Values = named.map(|(_, &value)| value).collect();
        let mut is_fault = self.b.binary(Binary::And, guard, is_global);
        if is_aggregate {
            let are_all_unset = self.are_all_marked(&named);
            is_fault = self.b.binary(Binary::And, is_fault, are_all_unset);
            if named.iter().any(|&value| self.shadows[value].is_some()) {
                self.note_unsetting(self.numbers[number]);
            }
        }
        self.require(&named, Use::Store, Some(is_fault));
        if !self.has_shadow(number) {
            return;
        }
        inst.op = Op::Machine(Machine::Write(self.with_shadows(access)));
        for (piece, value) in pieces.into_iter().zip(values) {
            // A value that was just reported is stored as initialised. Padding is stored as plain
            // "unwritten", since a buffer outlasts this launch and the meaning of its marks.
            let shadow = self.shadow_or_zero(value);
            let none = self.b.constant(self.b.ty(shadow), 0);
            let in_global = match piece.role {
                Role::Opaque => self.nonzero_bytes(shadow),
                _ if is_aggregate => {
                    let unset = self.nonzero_bytes(shadow);
                    self.b.select(is_fault, none, unset)
                }
                _ => none,
            };
            inst.args.push(self.b.select(is_global, in_global, shadow));
        }
    }

    fn are_all_marked(&mut self, values: &[Value]) -> Value {
        if values.iter().any(|&value| self.shadows[value].is_none()) {
            return self.b.constant(Ty::Bool, 0);
        }
        let always = self.b.constant(Ty::Bool, 1);
        values.iter().fold(always, |all, &value| {
            let shadow = self.shadow_or_zero(value);
            let is_marked = self.b.compare_with(Compare::Ne, shadow, 0);
            self.b.binary(Binary::And, all, is_marked)
        })
    }

    /// Notes that a struct with unset members may be stored there, or anywhere if that is unknown.
    fn note_unsetting(&mut self, target: Option<Allocation>) {
        let types = &self.module.types;
        let params = self.module.kernels[self.unit.kernel].params.iter();
        for (index, param) in (0..).zip(params) {
            if let Type::Pointer {
                pointee,
                space: Space::Global,
                ..
            } = *types.resolve(param.ty)
                && matches!(types.resolve(pointee), Type::Record(_))
                && target.is_none_or(|known| known == Allocation::Parameter(index))
            {
                self.unit.unsetting.insert(index);
            }
        }
    }

    /// An atomic that reads what was never written is reported at once, and leaves it written.
    fn update(&mut self, inst: &Inst, op: Atomic, access: AccessId) {
        let (guard, number) = (inst.args[0], inst.args[1]);
        self.require(&inst.args[1..3], Use::Address, Some(guard));
        self.require(&inst.args[3..], Use::Atomic, Some(guard));
        if self.has_shadow(number) {
            let (size, ty) = (
                self.unit.tables.accesses[access].size,
                self.b.ty(inst.results[0]),
            );
            let peek = Shape {
                is_shadowed: true,
                is_silent: true,
                ..self.unit.tables.accesses[access].clone()
            };
            let peek = Op::Machine(Machine::Read(self.unit.tables.access(peek)));
            let shadow = self.b.inst(peek, &inst.args[..3], &[ty, ty])[1];
            let shadow = self.masked(shadow, number);
            let is_marked = self.b.compare_with(Compare::Ne, shadow, 0);
            let event = self
                .unit
                .tables
                .events
                .push(Event::UnwrittenAtomic { op, size });
            self.b
                .hook(event, is_marked, &[number, inst.args[2], shadow], &[]);
        }
    }

    /// What counts of a shadow that was read from an allocation.
    fn masked(&mut self, shadow: Value, number: Value) -> Value {
        let mask = self
            .b
            .machine(Machine::Describe(Property::ShadowMask), &[number], Ty::I64);
        let mask = self.b.resize(mask, self.b.ty(shadow), false);
        self.b.binary(Binary::And, shadow, mask)
    }

    fn is_global(&mut self, number: Value) -> Value {
        match self.numbers[number] {
            Some(known) => self.b.constant(
                Ty::Bool,
                (self.unit.space(self.module, known) == Some(Space::Global)).into(),
            ),
            None => {
                let space = self
                    .b
                    .machine(Machine::Describe(Property::Space), &[number], Ty::I64);
                self.b
                    .compare_with(Compare::Eq, space, Space::Global as u64)
            }
        }
    }

    fn with_shadows(&mut self, access: AccessId) -> AccessId {
        let tables = &mut self.unit.tables;
        tables.access(Shape {
            is_shadowed: true,
            ..tables.accesses[access].clone()
        })
    }

    fn add_shadow_results(&mut self, inst: &mut Inst) {
        for value in inst.results.clone() {
            let shadow = self.b.function.values.push(shadow_type(self.b.ty(value)));
            self.shadows[value] = Some(shadow);
            inst.results.push(shadow);
        }
    }

    /// Makes a finding if one of the values has a shadow.
    fn require(&mut self, values: &[Value], used_for: Use, only_if: Option<Value>) {
        let Some(shadow) = self.greatest(values, Ty::I32) else {
            return;
        };
        let is_marked = self.b.compare_with(Compare::Ne, shadow, 0);
        let is_fault = only_if.map_or(is_marked, |condition| {
            self.b.binary(Binary::And, condition, is_marked)
        });
        let event = self.unit.tables.events.push(Event::Uninitialized(used_for));
        self.b.hook(event, is_fault, &[shadow], &[]);
    }

    /// Of a colour, only the lanes that the image's format has are stored.
    fn require_stored_lanes(&mut self, image: Value, colour: &[Value]) {
        if colour.iter().all(|&lane| self.shadows[lane].is_none()) {
            return;
        }
        let always = self.b.constant(Ty::Bool, 1);
        let query = self
            .unit
            .tables
            .events
            .push(Event::QueryImage(ImageQuery::StoredLanes));
        let stored = self.b.hook(query, always, &[image], &[Ty::I32])[0];
        for (lane, &value) in colour.iter().enumerate() {
            let bit = self.b.binary_with(Binary::And, stored, 1 << lane);
            let is_stored = self.b.compare_with(Compare::Ne, bit, 0);
            self.require(&[value], Use::Store, Some(is_stored));
        }
    }

    fn pure(&mut self, inst: &Inst) -> Option<Value> {
        let (args, ty) = (&inst.args[..], shadow_type(self.b.ty(inst.results[0])));
        if let Op::Machine(Machine::Undefined(variable)) = inst.op {
            let mark = self.unit.mark(Allocation::Variable(variable));
            return Some(self.b.constant(ty, u64::from(mark) * EVERY_BYTE));
        }
        args.iter().find_map(|&arg| self.shadows[arg])?;
        let (from, result) = (self.b.ty(args[0]), inst.results[0]);
        let (is_bool, is_narrow) = (from == Ty::Bool, matches!(from, Ty::I8 | Ty::I16));
        if let Op::Binary(op) = inst.op
            && !is_bool
            && self.exact.contains(&inst.span)
            && let Some(shadow) = self.bit_by_bit(op, args[0], args[1])
        {
            return Some(shadow);
        }
        match inst.op {
            Op::Cast(Cast::SignExtend) if is_narrow => {
                let shadow = self.greatest(args, ty)?;
                Some(self.repeated(shadow, from))
            }
            Op::Cast(Cast::ZeroExtend | Cast::Truncate) if !is_bool => {
                self.extended_from[result] = (is_narrow && from < ty).then_some(from);
                Some(self.b.resize(self.shadows[args[0]]?, ty, false))
            }
            Op::Binary(
                op @ (Binary::Add
                | Binary::Sub
                | Binary::Mul
                | Binary::SAdd
                | Binary::SSub
                | Binary::SMul),
            ) => {
                let is_product = matches!(op, Binary::Mul | Binary::SMul);
                let halves = [(args[0], args[1]), (args[1], args[0])]
                    .map(|(a, other)| self.carried(a, is_product.then_some(other)));
                halves
                    .into_iter()
                    .flatten()
                    .reduce(|a, b| self.b.binary(Binary::UMax, a, b))
            }
            Op::Select => {
                let [then, otherwise] = [args[1], args[2]].map(|arg| self.shadow_or_zero(arg));
                let chosen = self.b.select(args[0], then, otherwise);
                Some(self.greatest(&args[..1], ty).map_or(chosen, |condition| {
                    self.b.binary(Binary::UMax, chosen, condition)
                }))
            }
            Op::Binary(op @ (Binary::And | Binary::Or)) if is_bool || op == Binary::And => {
                let halves = [(args[0], args[1]), (args[1], args[0])]
                    .map(|(a, other)| self.unless_masked(op, a, other));
                halves
                    .into_iter()
                    .flatten()
                    .reduce(|a, b| self.b.binary(Binary::UMax, a, b))
            }
            Op::Binary(op @ (Binary::Shl | Binary::UShr | Binary::SShr | Binary::RotateLeft)) => {
                let count = self.greatest(&args[1..], ty);
                let moved = self.shadows[args[0]].map(|shadow| self.shift(op, shadow, args[1]));
                moved
                    .into_iter()
                    .chain(count)
                    .reduce(|a, b| self.b.binary(Binary::UMax, a, b))
            }
            _ => self.greatest(args, ty),
        }
    }

    /// The exact shadow of a bitwise operation, of whose operands at least one has a shadow.
    fn bit_by_bit(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let halves = match op {
            Binary::And | Binary::Or => [(a, b), (b, a)].map(|(own, other)| {
                let shadow = self.shadows[own]?;
                let mut kept = if op == Binary::Or {
                    self.b.not(other)
                } else {
                    other
                };
                if let Some(its) = self.shadows[other] {
                    let unknown = self.native(&bits::MASK, &[its]);
                    kept = self.b.binary(Binary::Or, kept, unknown);
                }
                Some(self.native(&bits::KEEP, &[shadow, kept]))
            }),
            Binary::Xor => [self.shadows[a], self.shadows[b]],
            Binary::Shl | Binary::UShr | Binary::SShr => {
                let moved = self.shadows[a].map(|shadow| {
                    let mask = self.native(&bits::MASK, &[shadow]);
                    let mask = self.b.binary(op, mask, b);
                    self.native(&bits::MARK, &[mask, shadow])
                });
                [moved, self.greatest(&[b], self.b.ty(a))]
            }
            _ => return None,
        };
        let halves = halves.into_iter().flatten();
        halves.reduce(|a, b| self.native(&bits::MERGE, &[a, b]))
    }

    fn native(&mut self, native: &'static Native, args: &[Value]) -> Value {
        self.b.value(Op::Native(native), args, self.b.ty(args[0]))
    }

    /// What integer arithmetic makes of the shadow of `a`: a narrow value reaches every byte, and
    /// an initialised factor of zero lets nothing through.
    fn carried(&mut self, a: Value, factor: Option<Value>) -> Option<Value> {
        let mut shadow = self.shadows[a]?;
        if let Some(narrow) = self.extended_from[a] {
            shadow = self.repeated(shadow, narrow);
        }
        let Some(factor) = factor else {
            return Some(shadow);
        };
        let either =
            self.shadows[factor].map_or(factor, |its| self.b.binary(Binary::Or, factor, its));
        let is_zero = self.b.compare_with(Compare::Eq, either, 0);
        let none = self.b.constant(self.b.ty(shadow), 0);
        Some(self.b.select(is_zero, none, shadow))
    }

    /// Fills a shadow with copies of its low part, of this type. The rest must be zero.
    fn repeated(&mut self, shadow: Value, part: Ty) -> Value {
        self.b
            .binary_with(Binary::Mul, shadow, u64::MAX / part.mask())
    }

    /// The shadow of `a`, but where an initialised `other` decides the result alone.
    fn unless_masked(&mut self, op: Binary, a: Value, other: Value) -> Option<Value> {
        let (shadow, other_shadow) = (self.shadows[a]?, self.shadow_or_zero(other));
        let keep = if self.b.ty(a) == Ty::Bool {
            let lets_through = if op == Binary::And {
                other
            } else {
                self.b.not(other)
            };
            let is_marked = self.b.compare_with(Compare::Ne, other_shadow, 0);
            let keep = self.b.binary(Binary::Or, lets_through, is_marked);
            self.b.cast(Cast::SignExtend, keep, Ty::I32)
        } else {
            let either = self.b.binary(Binary::Or, other, other_shadow);
            self.nonzero_bytes(either)
        };
        Some(self.b.binary(Binary::And, shadow, keep))
    }

    /// Moves marks by the nearest whole number of bytes that keeps them apart.
    fn shift(&mut self, op: Binary, shadow: Value, count: Value) -> Value {
        let bytes = self.b.binary_with(Binary::And, count, !7);
        self.b.binary(
            if op == Binary::SShr { Binary::UShr } else { op },
            shadow,
            bytes,
        )
    }

    /// 0xff in each byte that is not zero.
    fn nonzero_bytes(&mut self, value: Value) -> Value {
        let low = self.b.binary_with(Binary::And, value, 0x7f * EVERY_BYTE);
        let carried = self.b.binary_with(Binary::Add, low, 0x7f * EVERY_BYTE);
        let tops = self.b.binary(Binary::Or, carried, value);
        let tops = self.b.binary_with(Binary::UShr, tops, 7);
        let ones = self.b.binary_with(Binary::And, tops, EVERY_BYTE);
        self.b.binary_with(Binary::Mul, ones, 0xff)
    }

    /// The greatest shadow among the values, in the size of `ty`.
    fn greatest(&mut self, values: &[Value], ty: Ty) -> Option<Value> {
        let mut greatest = None;
        for &value in values {
            let Some(mut shadow) = self.shadows[value] else {
                continue;
            };
            while self.b.ty(shadow).size() > ty.size() {
                let half =
                    [Ty::I8, Ty::I16, Ty::I32][self.b.ty(shadow).size().ilog2() as usize - 1];
                let high = self.b.binary_with(Binary::UShr, shadow, half.bits().into());
                let [high, low] =
                    [high, shadow].map(|part| self.b.cast(Cast::Truncate, part, half));
                shadow = self.b.binary(Binary::UMax, high, low);
            }
            let shadow = self.b.resize(shadow, ty, false);
            greatest =
                Some(greatest.map_or(shadow, |known| self.b.binary(Binary::UMax, known, shadow)));
        }
        greatest
    }

    fn shadow_or_zero(&mut self, value: Value) -> Value {
        self.shadows[value].unwrap_or_else(|| self.b.constant(shadow_type(self.b.ty(value)), 0))
    }

    fn all_shadows(&mut self, values: &[Value]) -> Values {
        values
            .iter()
            .map(|&value| self.shadow_or_zero(value))
            .collect()
    }
}
