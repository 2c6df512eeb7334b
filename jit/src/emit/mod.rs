//! Lowers one function to Cranelift's IR.
//!
//! The kernel's function loops over the batches that it is given. A function that can be suspended
//! starts by jumping to where its frame says it was; values that are live there are kept in the
//! frame. Arguments and results of calls pass through the frame too.

mod hooks;
mod memory;
mod pointers;
mod scalar;
mod suspend;
mod values;
mod watch;
mod wide;

use std::mem::offset_of;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Block, Edge, FuncId, Function, Inst, Op, Terminator, Ty, Value};
use clstep_passes::{Event, Loops, Spread, known_numbers};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, Switch};
use cranelift_module::Module as _;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::abi::status;
use crate::code::Shared;
use crate::{Batch, Context, FrameHeader, liveness};
use values::Home;

/// The Cranelift values that hold one of ours.
type Parts = SmallVec<[clif::Value; 4]>;

/// For a kernel's own memory, which need not be aligned.
const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();
/// For what does not change while the code runs.
const FIXED: MemFlagsData = PLAIN.with_readonly().with_can_move();

struct Emitter<'a, 'b> {
    shared: &'a mut Shared<'b>,
    b: FunctionBuilder<'a>,
    id: FuncId,
    function: &'b Function,
    loops: &'a Loops,
    numbers: SecondaryMap<Value, Option<Allocation>>,
    homes: SecondaryMap<Value, Home<'b>>,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    gates: SecondaryMap<Block, Option<wide::Gate>>,
    shortcuts: SecondaryMap<Value, wide::Shortcut>,
    /// The active lanes, in a block that may run without some.
    active: Option<clif::Value>,
    /// As an `I64`, in code that runs for one lane after another.
    lane: Option<clif::Value>,
    /// The instructions in one round of each loop, if they count towards [`crate::Action::Lingering`].
    loop_sizes: SecondaryMap<Block, u32>,
    /// The values that are live across each suspension.
    across: FxHashMap<(Block, usize), Vec<Value>>,
    /// Where each state from 1 on goes on, if it can be resumed at all.
    resumes: Vec<Option<clif::Block>>,
    /// Where natives that work in lanes find their operands.
    native_slots: Option<clif::StackSlot>,
    /// Takes a status.
    exit: clif::Block,
    trampoline: clif::FuncRef,
    context: clif::Value,
    batch: clif::Value,
    frame: clif::Value,
}

pub fn emit(shared: &mut Shared, id: FuncId, mut b: FunctionBuilder) {
    let (unit, function) = (shared.unit, &shared.unit.functions[&id]);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let params = b.block_params(entry).to_vec();
    let context = params[0];
    let next_batch = (id == unit.root).then(|| b.create_block());
    let batch = match next_batch {
        Some(header) => {
            let batch = b.append_block_param(header, I64);
            b.ins().jump(header, &[params[1].into()]);
            b.switch_to_block(header);
            if unit.wide.is_some() {
                prevent_hoisting(&mut b, batch, params[2]);
            }
            b.ins()
                .store(PLAIN, batch, context, offset_of!(Context, batch) as i32);
            batch
        }
        None => b
            .ins()
            .load(I64, FIXED, context, offset_of!(Context, batch) as i32),
    };
    let frame = b
        .ins()
        .load(I64, FIXED, batch, offset_of!(Batch, frame) as i32);
    let (dispatch, exit) = (b.create_block(), b.create_block());
    b.append_block_param(exit, I32);
    let trampoline = shared.import(shared.trampoline, b.func);
    let loops = Loops::new(function);
    let mut emitter = Emitter {
        shared,
        b,
        id,
        function,
        loops: &loops,
        numbers: known_numbers(function),
        homes: SecondaryMap::with_capacity(function.values.len()),
        blocks: SecondaryMap::new(),
        gates: SecondaryMap::new(),
        shortcuts: SecondaryMap::new(),
        active: None,
        lane: None,
        loop_sizes: SecondaryMap::new(),
        across: FxHashMap::default(),
        resumes: Vec::new(),
        native_slots: None,
        exit,
        trampoline,
        context,
        batch,
        frame,
    };
    emitter.declare_gates();
    emitter.time_loops();
    emitter.b.ins().jump(dispatch, &[]);
    let start = emitter.body();
    emitter.b.switch_to_block(dispatch);
    emitter.dispatch(start);
    emitter.finish(next_batch.map(|header| (header, params[2])));
}

/// Starts the loop over batches with an exit that is never taken: see [`Emitter::branch`]. What
/// Cranelift hoists from there lives on the stack, and costs more than making it for each batch.
fn prevent_hoisting(b: &mut FunctionBuilder, batch: clif::Value, end: clif::Value) {
    let [more, done] = [(); 2].map(|()| b.create_block());
    let is_more = b.ins().icmp(IntCC::NotEqual, batch, end);
    b.ins().brif(is_more, more, &[], done, &[]);
    b.set_cold_block(done);
    b.switch_to_block(done);
    let status = b.ins().iconst(I32, status::RETURNED);
    b.ins().return_(&[status]);
    b.switch_to_block(more);
}

fn scalar_type(ty: Ty) -> clif::Type {
    match ty {
        Ty::Bool | Ty::I8 => I8,
        Ty::I16 => I16,
        Ty::I32 => I32,
        Ty::I64 | Ty::Ptr => I64,
        Ty::F32 => F32,
        Ty::F64 => F64,
    }
}

fn block_args(values: &[clif::Value]) -> SmallVec<[BlockArg; 8]> {
    values.iter().map(|&value| value.into()).collect()
}

impl<'b> Emitter<'_, 'b> {
    /// Returns the block at which a fresh call starts.
    fn body(&mut self) -> clif::Block {
        let (function, loops) = (self.function, self.loops);
        self.find_leaves();
        if self.shared.suspending.contains(&self.id) {
            let is_remade = |value| matches!(self.homes[value], Home::Leaf(_));
            self.across = liveness::across_suspensions(
                function,
                &loops.graph,
                |inst| self.suspends(inst),
                is_remade,
                |block| self.parked_during(block),
            );
            self.keep_in_frame();
        }
        let order = loops.compact_order();
        for &block in &order {
            let new = self.b.create_block();
            for &param in function.blocks[block]
                .params
                .iter()
                .filter(|_| block != Block::ENTRY)
            {
                for ty in self.part_types(param) {
                    self.b.append_block_param(new, ty);
                }
            }
            if self.is_partial(block) {
                self.b.append_block_param(new, I32);
            }
            self.blocks[block] = Some(new);
        }
        let mut loop_sites = FxHashMap::<Block, std::ops::Range<usize>>::default();
        for &block in &order {
            let first = self.shared.sites.len();
            self.emit_gate(block);
            self.b.switch_to_block(self.block(block));
            self.active = self
                .b
                .block_params(self.block(block))
                .last()
                .copied()
                .filter(|_| self.is_partial(block));
            let params = &function.blocks[block].params;
            match block {
                Block::ENTRY => self.receive(self.id, params),
                _ => self.define_all(params, &Parts::from(self.b.block_params(self.block(block)))),
            }
            for (index, inst) in function.blocks[block].insts.iter().enumerate() {
                self.inst(inst, (block, index));
            }
            self.terminator(block);
            for header in loops.around(block) {
                loop_sites.entry(header).or_insert(first..first).end = self.shared.sites.len();
            }
        }
        self.shared.loops.extend(loop_sites.into_values());
        self.block(Block::ENTRY)
    }

    fn block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("the block can be reached")
    }

    fn is_partial(&self, block: Block) -> bool {
        self.shared
            .unit
            .wide
            .as_ref()
            .is_some_and(|wide| wide.flow.is_partial(block))
    }

    fn inst(&mut self, inst: &'b Inst, at: (Block, usize)) {
        match inst.op {
            _ if inst
                .results
                .first()
                .is_some_and(|&result| matches!(self.homes[result], Home::Leaf(_))) => {}
            _ if inst.op.is_pure() => {
                let parts = self.pure(inst);
                self.define(inst.results[0], &parts);
                self.find_shortcut(inst);
            }
            Op::Declare(variable) => {
                let mark = self.shared.unit.mark(Allocation::Variable(variable));
                self.wide_reset(variable, mark);
            }
            Op::Zero(_) => match self.numbers[inst.args[0]] {
                Some(Allocation::Variable(variable)) => self.wide_reset(variable, 0),
                _ => unreachable!("only a whole variable is zeroed"),
            },
            Op::Machine(Machine::Read(_) | Machine::Write(_) | Machine::Update(..)) => {
                match self.is_alike_in_all_lanes(inst) {
                    true => self.access(inst),
                    false => self.wide_access(inst),
                }
            }
            Op::Machine(Machine::Hook(event)) => match self.shared.unit.tables.events[event] {
                Event::Collective {
                    pattern, combine, ..
                } => self.collective(inst, event, pattern, combine),
                _ => self.hook(inst, event),
            },
            Op::Machine(Machine::Poll) => {
                self.poll(inst);
                self.count_round(inst, at.0);
            }
            Op::Machine(Machine::Wait(event)) if self.shared.unit.wide.is_some() => {
                self.wide_wait(inst, event, at)
            }
            Op::Machine(Machine::Wait(event)) => self.wait(inst, event, at),
            Op::Machine(Machine::Stop(event)) => self.stop(inst, event, at),
            Op::Machine(Machine::Invoke(callee, event)) => self.invoke(inst, callee, event, at),
            _ => unreachable!("the passes leave no {:?}", inst.op),
        }
    }

    /// Each lane has its own copy of a private variable.
    fn is_alike_in_all_lanes(&self, access: &Inst) -> bool {
        self.shared.unit.wide.as_ref().is_none_or(|wide| {
            !wide.may_be_private(access.args[1])
                && self.is_uniform(&access.args)
                && self.is_uniform(&access.results)
        })
    }

    /// An affine value is held as its first lane's.
    fn pure(&mut self, inst: &Inst) -> Parts {
        if !matches!(
            self.spread(inst.results[0]),
            Spread::Uniform | Spread::Affine(_)
        ) {
            return self.wide_op(inst);
        }
        let args: Parts = inst.args.iter().map(|&arg| self.scalar(arg)).collect();
        [self.scalar_op(inst, &args)][..].into()
    }

    fn terminator(&mut self, block: Block) {
        let terminator = &self.function.blocks[block].end;
        match terminator {
            Terminator::Open => unreachable!("the verifier allows no open block"),
            Terminator::Jump(edge) => self.jump(block, edge),
            _ if !self.is_uniform(terminator.operands()) => self.split(block),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                let (condition, landings) = (
                    self.scalar(*condition),
                    [(); 2].map(|()| self.b.create_block()),
                );
                let is_exit = self.leaves_loop(block, otherwise.block)
                    && !self.leaves_loop(block, then.block);
                self.branch(condition, (landings[0], &[]), landings[1], is_exit);
                self.land(block, [then, otherwise].into_iter().zip(landings));
            }
            Terminator::Switch { value, cases, .. } => {
                // Equal edges share a landing: thousands of edges into one block with parameters
                // take the register allocator quadratic time.
                let (mut shared, mut distinct) = (FxHashMap::default(), Vec::new());
                let mut landings = Vec::new();
                for edge in terminator.edges() {
                    landings.push(*shared.entry((edge.block, &edge.args)).or_insert_with(|| {
                        let landing = self.b.create_block();
                        distinct.push((edge, landing));
                        landing
                    }));
                }
                self.switch(*value, cases, &landings);
                self.land(block, distinct.into_iter());
            }
            Terminator::Return(values) => {
                if self.id != self.shared.unit.root {
                    self.send(self.id, values);
                } else if self.shared.suspending.contains(&self.id) {
                    self.set_state(self.id, FrameHeader::FINISHED);
                }
                self.leave(status::RETURNED);
            }
        }
    }

    fn leaves_loop(&self, from: Block, to: Block) -> bool {
        let header = self.loops.around(from).next();
        header.is_some_and(|header| !self.loops.contains(header, to))
    }

    /// Cranelift visits a branch's second target first, and once it has seen a block outside a loop
    /// it hoists nothing from the rest. So where `otherwise` is an exit, the two change places.
    fn branch(
        &mut self,
        condition: clif::Value,
        (then, args): (clif::Block, &[BlockArg]),
        otherwise: clif::Block,
        is_exit: bool,
    ) {
        if is_exit {
            let opposite = self.b.ins().icmp_imm_u(IntCC::Equal, condition, 0);
            self.b.ins().brif(opposite, otherwise, &[], then, args);
        } else {
            self.b.ins().brif(condition, then, args, otherwise, &[]);
        }
    }

    /// There is a landing for each case, and then one for the default.
    fn switch(&mut self, value: Value, cases: &[(u64, Edge)], landings: &[clif::Block]) {
        let mut switch = Switch::new();
        cases
            .iter()
            .zip(landings)
            .for_each(|((case, _), &landing)| switch.set_entry((*case).into(), landing));
        let value = self.scalar(value);
        switch.emit(&mut self.b, value, landings[cases.len()]);
    }

    fn land<'e>(&mut self, from: Block, landings: impl Iterator<Item = (&'e Edge, clif::Block)>) {
        for (edge, landing) in landings {
            self.b.switch_to_block(landing);
            self.jump(from, edge);
        }
    }

    fn jump(&mut self, from: Block, edge: &Edge) {
        if self.try_park(from, edge) {
            return;
        }
        let params = self.function.blocks[edge.block]
            .params
            .iter()
            .zip(&edge.args);
        let mut args: Parts = params
            .flat_map(|(&param, &arg)| self.parts_for(param, arg))
            .collect();
        if self.is_partial(edge.block) {
            args.push(self.active_lanes());
        }
        let target = self.block(edge.block);
        self.b.ins().jump(target, &block_args(&args));
    }

    fn leave(&mut self, status: i64) {
        let ends_all = self.id == self.shared.unit.root && status == status::STOPPED;
        let status = self.b.ins().iconst(I32, status);
        match ends_all {
            true => self.b.ins().return_(&[status]),
            false => self.b.ins().jump(self.exit, &[status.into()]),
        };
    }

    /// The root goes on with its next batch, up to `end`.
    fn finish(mut self, batches: Option<(clif::Block, clif::Value)>) {
        self.b.switch_to_block(self.exit);
        let mut status = self.b.block_params(self.exit)[0];
        if let Some((header, end)) = batches {
            let next = self
                .b
                .ins()
                .iadd_imm_u(self.batch, size_of::<Batch>() as i64);
            let (is_more, done) = (
                self.b.ins().icmp(IntCC::NotEqual, next, end),
                self.b.create_block(),
            );
            self.b
                .ins()
                .brif(is_more, header, &[next.into()], done, &[]);
            self.b.switch_to_block(done);
            status = self.b.ins().iconst(I32, status::RETURNED);
        }
        self.b.ins().return_(&[status]);
        self.b.seal_all_blocks();
        self.b.finalize(self.shared.module.target_config());
    }

    fn context_field(&mut self, offset: usize) -> clif::Value {
        self.b.ins().load(I64, FIXED, self.context, offset as i32)
    }

    fn cold_block(&mut self) -> clif::Block {
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        block
    }

    /// Goes on in a new block if the condition holds, and else in `otherwise`.
    fn continue_if(&mut self, condition: clif::Value, otherwise: clif::Block) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, next, &[], otherwise, &[]);
        self.b.switch_to_block(next);
    }

    /// Emits code that runs only in the rare case that the condition holds. It must end its block,
    /// and is given the one to go on in.
    fn rarely(&mut self, condition: clif::Value, emit: impl FnOnce(&mut Self, clif::Block)) {
        let (rare, next) = (self.cold_block(), self.b.create_block());
        self.b.ins().brif(condition, rare, &[], next, &[]);
        self.b.switch_to_block(rare);
        emit(self, next);
        self.b.switch_to_block(next);
    }
}
