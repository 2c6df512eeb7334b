//! Turns private variables into SSA values, where every access to them is at a known offset.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Block, Builder, Cast, Function, Graph, Inst, Module, Op, Space, Ty, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::edit::{self, Aliases, Edit};
use crate::{Piece, Role, Tables, known_numbers};

/// A larger variable has too many live values to gain from registers.
const MAX_SLICES: usize = 256;

/// A part of a variable that is only ever accessed whole. A pointer has two registers.
#[derive(Clone, Copy)]
struct Slice {
    piece: Piece,
    register: usize,
}

impl Slice {
    fn registers(self) -> std::ops::Range<usize> {
        self.register
            ..self.register
                + if self.piece.role == Role::Pointer {
                    2
                } else {
                    1
                }
    }
}

/// What an instruction does to a variable.
enum Touch<'a> {
    Read(u32, &'a [Piece]),
    Write(u32, &'a [Piece]),
    Declare,
    Zero,
}

struct Plan<'a> {
    tables: &'a Tables,
    numbers: SecondaryMap<Value, Option<Allocation>>,
    constants: SecondaryMap<Value, Option<u64>>,
    /// In order of offset.
    slices: FxHashMap<VarId, Vec<Slice>>,
    registers: Vec<(VarId, Ty)>,
}

/// Says whether it promoted any. The function must have been simplified.
pub fn promote(module: &Module, function: &mut Function, tables: &Tables) -> bool {
    let plan = Plan::new(module, function, tables);
    if plan.slices.is_empty() {
        return false;
    }
    let graph = Graph::new(function);
    let joins = plan.place_parameters(function, &graph);
    let aliases = edit::with_builder(function, |builder| plan.rename(builder, &graph, &joins));
    aliases.apply(function);
    true
}

impl<'a> Plan<'a> {
    fn new(module: &Module, function: &Function, tables: &'a Tables) -> Plan<'a> {
        let mut constants = SecondaryMap::new();
        for inst in function.insts() {
            if let Op::Const(bits) = inst.op {
                constants[inst.results[0]] = Some(bits);
            }
        }
        let numbers = known_numbers(function);
        let mut plan = Plan {
            tables,
            numbers,
            constants,
            slices: FxHashMap::default(),
            registers: vec![],
        };
        let mut candidates = std::collections::BTreeMap::<VarId, Option<Vec<Piece>>>::new();
        let mut escaping = Vec::new();
        for block in function.blocks.values() {
            escaping.extend(block.end.uses());
            for inst in &block.insts {
                let Some((variable, touch)) = plan.touch(inst) else {
                    escaping.extend(&inst.args);
                    continue;
                };
                escaping.extend(inst.args.iter().skip(3));
                let candidate = candidates.entry(variable).or_insert(Some(Vec::new()));
                if let (Some(all), Touch::Read(at, pieces) | Touch::Write(at, pieces)) =
                    (candidate, touch)
                {
                    all.extend(pieces.iter().map(|&piece| Piece {
                        offset: at + piece.offset,
                        ..piece
                    }));
                }
            }
        }
        for value in escaping {
            if let Some(Allocation::Variable(variable)) = plan.numbers[value] {
                candidates.insert(variable, None);
            }
        }
        for (id, pieces) in candidates {
            let variable = &module.variables[id];
            if let Some(pieces) = pieces.filter(|_| variable.space == Space::Private) {
                plan.add_variable(id, pieces, module.types.size(variable.ty));
            }
        }
        plan
    }

    fn add_variable(&mut self, variable: VarId, mut pieces: Vec<Piece>, size: u64) {
        let end = |piece: &Piece| piece.offset + piece.ty.size();
        pieces.sort_by_key(|piece| (piece.offset, end(piece), piece.role == Role::Opaque));
        pieces.dedup_by(|later, kept| {
            let is_same = (later.offset, end(later)) == (kept.offset, end(kept));
            if is_same && kept.role == Role::Pointer {
                kept.role = later.role;
            }
            is_same
        });
        let overlap = pieces.windows(2).any(|pair| end(&pair[0]) > pair[1].offset);
        let overruns = pieces
            .last()
            .is_some_and(|last| u64::from(end(last)) > size);
        if overlap || overruns || pieces.len() > MAX_SLICES {
            return;
        }
        let slices = pieces.into_iter().map(|piece| {
            let slice = Slice {
                piece,
                register: self.registers.len(),
            };
            self.registers
                .extend(slice.registers().map(|_| (variable, piece.ty)));
            slice
        });
        let slices = slices.collect();
        self.slices.insert(variable, slices);
    }

    fn touch(&self, inst: &Inst) -> Option<(VarId, Touch<'a>)> {
        let variable = |number: Value| match self.numbers[number] {
            Some(Allocation::Variable(variable)) => Some(variable),
            _ => None,
        };
        match inst.op {
            Op::Declare(variable) => Some((variable, Touch::Declare)),
            Op::Zero(_) => Some((variable(inst.args[0])?, Touch::Zero)),
            Op::Machine(op @ (Machine::Read(access) | Machine::Write(access))) => {
                self.constants[inst.args[0]].filter(|&guard| guard == 1)?;
                let offset =
                    self.constants[inst.args[2]].filter(|&offset| offset < 1 << 30)? as u32;
                let pieces = &self.tables.accesses[access].pieces;
                let touch = if op == Machine::Read(access) {
                    Touch::Read
                } else {
                    Touch::Write
                };
                Some((variable(inst.args[1])?, touch(offset, pieces)))
            }
            _ => None,
        }
    }

    /// The slices that an instruction touches, in the order of its pieces.
    fn touched(&self, inst: &Inst) -> Option<(Touch<'a>, SmallVec<[Slice; 4]>)> {
        let (variable, touch) = self.touch(inst)?;
        let slices = self.slices.get(&variable)?;
        let touched = match touch {
            Touch::Declare | Touch::Zero => slices[..].into(),
            Touch::Read(at, pieces) | Touch::Write(at, pieces) => {
                let find =
                    |offset| slices[slices.partition_point(|slice| slice.piece.offset < offset)];
                pieces.iter().map(|piece| find(at + piece.offset)).collect()
            }
        };
        Some((touch, touched))
    }

    /// The registers that each block needs a parameter for: those written on a path that joins
    /// there, unless no block reads them before writing them.
    fn place_parameters(
        &self,
        function: &Function,
        graph: &Graph,
    ) -> SecondaryMap<Block, Vec<usize>> {
        let mut writers = vec![Vec::new(); self.registers.len()];
        let mut is_shared = vec![false; self.registers.len()];
        let mut frontier = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in &graph.order {
            for (touch, slices) in function.blocks[block]
                .insts
                .iter()
                .filter_map(|inst| self.touched(inst))
            {
                for register in slices.into_iter().flat_map(Slice::registers) {
                    match touch {
                        _ if writers[register].last() == Some(&block) => {}
                        Touch::Read(..) => is_shared[register] = true,
                        _ => writers[register].push(block),
                    }
                }
            }
            for &(mut runner) in &graph.predecessors[block] {
                while runner != graph.dominator(block) && frontier[runner].last() != Some(&block) {
                    frontier[runner].push(block);
                    runner = graph.dominator(runner);
                }
            }
        }
        let mut joins = SecondaryMap::<Block, Vec<usize>>::new();
        for (register, mut pending) in writers
            .into_iter()
            .enumerate()
            .filter(|(at, _)| is_shared[*at])
        {
            while let Some(block) = pending.pop() {
                for &join in &frontier[block] {
                    if joins[join].last() != Some(&register) {
                        joins[join].push(register);
                        pending.push(join);
                    }
                }
            }
        }
        joins
    }

    /// Walks the dominator tree with each register's current value.
    fn rename(
        &self,
        b: &mut Builder,
        graph: &Graph,
        joins: &SecondaryMap<Block, Vec<usize>>,
    ) -> Aliases {
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        graph.order[1..]
            .iter()
            .for_each(|&block| children[graph.dominator(block)].push(block));
        let mut state = Registers {
            current: vec![None; self.registers.len()],
            undo: Vec::new(),
        };
        let mut aliases = Aliases::default();
        let mut pending = vec![(Block::ENTRY, 0)];
        while let Some((block, depth)) = pending.pop() {
            state.rewind(depth);
            for &register in &joins[block] {
                let param = b.function.values.push(self.registers[register].1);
                b.function.blocks[block].params.push(param);
                state.set(register, Some(param));
            }
            for inst in b.reopen(block) {
                b.follow(&inst);
                match self.touched(&inst) {
                    Some((touch, slices)) => {
                        self.replace(b, &inst, touch, &slices, &mut state, &mut aliases)
                    }
                    None => b.keep(inst),
                }
            }
            let mut end = std::mem::take(&mut b.function.blocks[block].end);
            for edge in end.edges_mut() {
                edge.args.extend(
                    joins[edge.block]
                        .iter()
                        .map(|&register| self.get(b, &state, register)),
                );
            }
            b.function.blocks[block].end = end;
            pending.extend(
                children[block]
                    .iter()
                    .map(|&child| (child, state.undo.len())),
            );
        }
        aliases
    }

    fn replace(
        &self,
        b: &mut Builder,
        inst: &Inst,
        touch: Touch,
        slices: &[Slice],
        state: &mut Registers,
        aliases: &mut Aliases,
    ) {
        for (index, slice) in slices.iter().enumerate() {
            let (register, is_pointer) = (slice.register, slice.piece.role == Role::Pointer);
            match touch {
                Touch::Declare => slice
                    .registers()
                    .for_each(|register| state.set(register, None)),
                Touch::Zero => slice
                    .registers()
                    .for_each(|at| state.set(at, Some(b.constant(slice.piece.ty, 0)))),
                Touch::Read(..) => {
                    let (result, value) = (inst.results[index], self.get(b, state, register));
                    let value = if is_pointer {
                        let offset = self.get(b, state, register + 1);
                        b.machine(Machine::Pack, &[value, offset], Ty::I64)
                    } else {
                        reinterpret(b, value, b.ty(result))
                    };
                    aliases.set(result, value);
                }
                Touch::Write(..) if is_pointer => {
                    for (register, part) in slice
                        .registers()
                        .zip([Machine::NumberOf, Machine::OffsetOf])
                    {
                        state.set(
                            register,
                            Some(b.machine(part, &[inst.args[3 + index]], Ty::I64)),
                        );
                    }
                }
                Touch::Write(..) => state.set(
                    register,
                    Some(reinterpret(b, inst.args[3 + index], slice.piece.ty)),
                ),
            }
        }
    }

    fn get(&self, b: &mut Builder, state: &Registers, register: usize) -> Value {
        let (variable, ty) = self.registers[register];
        state.current[register].unwrap_or_else(|| b.machine(Machine::Undefined(variable), &[], ty))
    }
}

fn reinterpret(b: &mut Builder, value: Value, ty: Ty) -> Value {
    if b.ty(value) == ty {
        value
    } else {
        b.cast(Cast::Bits, value, ty)
    }
}

struct Registers {
    /// `None` where a register is uninitialised.
    current: Vec<Option<Value>>,
    undo: Vec<(usize, Option<Value>)>,
}

impl Registers {
    fn set(&mut self, register: usize, value: Option<Value>) {
        self.undo.push((
            register,
            std::mem::replace(&mut self.current[register], value),
        ));
    }

    fn rewind(&mut self, depth: usize) {
        for (register, value) in self.undo.drain(depth..).rev() {
            self.current[register] = value;
        }
    }
}
