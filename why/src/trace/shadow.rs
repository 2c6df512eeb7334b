//! Interprets one work-item, a statement ahead of the runtime, and adds a node for each value.

use clstep_ir::address::Allocation;
use clstep_ir::{Block, FuncId, Inst, Module, Op, Span, Terminator, Ty, Value};
use clstep_runtime::Argument;
use clstep_runtime::stepping::Place;
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::joins::{self, Joins};
use super::memory::Memory;
use super::{Kind, Node, NodeId, evaluate};
use crate::{Error, Result};

/// A value of the IR. A constant has no node until something needs one.
#[derive(Clone, Copy, Default)]
pub struct Datum {
    pub bits: u64,
    pub node: Option<NodeId>,
    /// For a pointer: whether a subscript has left its array.
    pub is_stray: bool,
}

impl Datum {
    pub fn constant(bits: u64) -> Datum {
        Datum {
            bits,
            ..Datum::default()
        }
    }
}

pub type Data = SmallVec<[Datum; 4]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Statement,
    Wait,
    /// With its node, which still lacks the result, and the member that its argument names.
    Collective(NodeId, u64),
    End,
}

struct Frame {
    /// The instruction that is running.
    place: Place,
    values: Vec<Datum>,
    /// Each with the block at which its sides join, innermost last.
    guards: Vec<(Option<Block>, NodeId)>,
    /// The guard of the call.
    outer: Option<NodeId>,
    /// The call, while the function is storing its parameters.
    call: Option<Place>,
    /// The user's innermost call that has led here.
    users_call: Option<Span>,
}

pub struct Shadow<'a> {
    pub module: &'a Module,
    pub local: u32,
    pub nodes: PrimaryMap<NodeId, Node>,
    /// What the outermost function returned.
    pub results: Data,
    /// The user's call for the nodes that a library's code makes, from each of these nodes on.
    pub users_calls: Vec<(NodeId, Option<Span>)>,
    frames: Vec<Frame>,
    constants: FxHashMap<(u64, Ty), NodeId>,
    joins: FxHashMap<FuncId, Joins>,
}

impl<'a> Shadow<'a> {
    /// At the start of the launch's kernel. `module` is the program's, or has grown from it.
    pub fn new(module: &'a Module, memory: &mut Memory, local: u32) -> Shadow<'a> {
        let kernel = memory.launch.kernel();
        let mut shadow = Shadow {
            module,
            local,
            nodes: PrimaryMap::new(),
            results: Data::new(),
            users_calls: Vec::new(),
            frames: Vec::new(),
            constants: FxHashMap::default(),
            joins: FxHashMap::default(),
        };
        shadow.enter(kernel.function, &[]);
        let function = &module.functions[kernel.function];
        let mut params = function.params().iter();
        for ((index, arg), param) in (0..).zip(&memory.launch.args).zip(&kernel.params) {
            let pointer = Datum::constant(memory.pointer(Allocation::Parameter(index), local));
            let ty = params.clone().next().map(|&it| function.values[it]);
            let data = match (arg, ty) {
                (Argument::Value(_), Some(ty)) if ty != Ty::Ptr => {
                    let lanes = crate::layout::scalars(&module.types, param.ty).len();
                    shadow.load(memory, pointer, ty, lanes)
                }
                _ if let Some(sampler) = memory.launch.sampler_value(index as usize) => {
                    smallvec![Datum::constant(sampler.into())]
                }
                _ => smallvec![pointer],
            };
            (data.into_iter().zip(&mut params)).for_each(|(datum, &to)| shadow.set(to, datum));
        }
        shadow
    }

    /// Leaves every function, and starts one that has no parameters.
    pub fn restart(&mut self, function: FuncId) {
        self.frames.clear();
        self.enter(function, &[]);
    }

    fn enter(&mut self, id: FuncId, args: &[Datum]) {
        let function = &self.module.functions[id];
        let call = self.frames.last().map(|it| it.place);
        let (sources, callers) = (&self.module.sources, self.frames.last());
        let span = call.map(|it| self.span_at(it));
        let users_call = (span.filter(|&it| !sources.is_in_library(it)))
            .or(callers.and_then(|it| it.users_call));
        self.frames.push(Frame {
            place: Place {
                function: id,
                block: Block::ENTRY,
                inst: 0,
            },
            values: vec![Datum::default(); function.values.len()],
            guards: Vec::new(),
            outer: call.and_then(|_| self.guard()),
            call: call.filter(|_| function.is_builtin || !sources.is_in_library(function.span)),
            users_call,
        });
        (function.params().iter().zip(args)).for_each(|(&to, &datum)| self.set(to, datum));
    }

    fn span_at(&self, place: Place) -> Span {
        let data = &self.module.functions[place.function].blocks[place.block];
        (data.insts.get(place.inst as usize)).map_or(data.end_span, |inst| inst.span)
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("it has not ended")
    }

    fn set(&mut self, value: Value, datum: Datum) {
        self.frame().values[value.index()] = datum;
    }

    fn get(&mut self, values: &[Value]) -> Data {
        let frame = self.frame();
        values.iter().map(|it| frame.values[it.index()]).collect()
    }

    pub fn guard(&self) -> Option<NodeId> {
        let frame = self.frames.last()?;
        frame.guards.last().map(|it| it.1).or(frame.outer)
    }

    /// Adds a node for the running instruction. The store of a parameter belongs to the call.
    pub fn add(&mut self, bits: u64, ty: Ty, lane: usize, is_tainted: bool, kind: Kind) -> Datum {
        let frame = self.frame();
        let (place, lane) = match frame.call {
            Some(call) => (call, lane + 4 * frame.place.inst as usize + 16),
            None => (frame.place, lane),
        };
        let call = self.frame().users_call;
        let is_noted = self.users_calls.last().and_then(|it| it.1) == call;
        if !is_noted && self.module.sources.is_in_library(self.span_at(place)) {
            self.users_calls.push((self.nodes.next_key(), call));
        }
        let node = Node {
            bits,
            ty,
            lane: lane as u8,
            is_tainted,
            place,
            kind,
        };
        Datum {
            bits,
            node: Some(self.nodes.push(node)),
            is_stray: false,
        }
    }

    pub fn node(&mut self, datum: Datum, ty: Ty) -> NodeId {
        if let Some(known) = datum
            .node
            .or_else(|| self.constants.get(&(datum.bits, ty)).copied())
        {
            return known;
        }
        let id = self.nodes.next_key();
        self.add(datum.bits, ty, 0, false, Kind::Constant);
        self.constants.insert((datum.bits, ty), id);
        id
    }

    pub fn is_tainted(&self, datum: Datum) -> bool {
        datum.node.is_some_and(|id| self.nodes[id].is_tainted)
    }

    /// Gives the work-item the result of the collective at which it has paused.
    pub fn receive(&mut self, collective: NodeId, bits: u64) {
        let node = &mut self.nodes[collective];
        node.bits = bits & node.ty.mask();
        let (
            Place {
                function,
                block,
                inst,
            },
            bits,
        ) = (node.place, node.bits);
        let result = self.module.functions[function].blocks[block].insts[inst as usize].results[0];
        self.set(
            result,
            Datum {
                bits,
                node: Some(collective),
                is_stray: false,
            },
        );
    }

    /// Runs until it has passed a statement's mark or a wait.
    pub fn run(&mut self, memory: &mut Memory) -> Result<Pause> {
        let module = self.module;
        while let Some(place) = self.frames.last().map(|it| it.place) {
            let function = &module.functions[place.function];
            let Some(inst) = function.blocks[place.block].insts.get(place.inst as usize) else {
                self.leave_block(place);
                continue;
            };
            let args = self.get(&inst.args);
            let bits: SmallVec<[u64; 4]> = args.iter().map(|it| it.bits).collect();
            let types = |values: &[Value]| values.iter().map(|&it| function.values[it]).collect();
            let [operand_types, result_types]: [SmallVec<[Ty; 8]>; 2] =
                [&inst.args, &inst.results].map(|it| types(it));
            let constant = |bits| smallvec![Datum::constant(bits)];
            let mut pause = None;
            let results = match inst.op {
                Op::Address(id) => constant(memory.pointer(Allocation::Variable(id), self.local)),
                _ if let Some(result) = evaluate(module, function, inst, &bits) => {
                    smallvec![self.operate(inst, &args, &operand_types, result, result_types[0])]
                }
                Op::Call(callee) => {
                    self.enter(callee, &args);
                    continue;
                }
                Op::WorkItem(query) => {
                    let (group, width) =
                        (memory.group.index(), memory.past.recorded.sub_group_size);
                    let id = memory
                        .launch
                        .query(query, bits[0], group, self.local, width);
                    smallvec![self.add(id, Ty::I64, 0, false, Kind::Id)]
                }
                Op::Statement(_) => {
                    (self.frame().call, pause) = (None, Some(Pause::Statement));
                    Data::new()
                }
                Op::Barrier(_) | Op::WaitForCopies => {
                    pause = Some(Pause::Wait);
                    Data::new()
                }
                Op::Collective { .. } => {
                    let value = self.node(args[0], operand_types[0]);
                    pause = Some(Pause::Collective(self.nodes.next_key(), bits[1]));
                    smallvec![self.add(0, result_types[0], 0, false, Kind::Collective { value })]
                }
                Op::Fence | Op::Assert(_) => Data::new(),
                Op::Print(_) => constant(0),
                Op::Unsupported(ref what) => return Err(Error::Unsupported(what.to_string())),
                _ => self.access(memory, &inst.op, &args, &operand_types, &result_types),
            };
            (inst.results.iter().zip(results)).for_each(|(&to, datum)| self.set(to, datum));
            self.frame().place.inst += 1;
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
        Ok(Pause::End)
    }

    fn operate(&mut self, inst: &Inst, args: &[Datum], types: &[Ty], bits: u64, ty: Ty) -> Datum {
        let is_stray = match &inst.op {
            Op::Index {
                array: Some(array), ..
            } => args[0].is_stray || args[1].bits >= array.length,
            Op::Index { .. } | Op::Field(_) => args[0].is_stray,
            _ => false,
        };
        if args.iter().all(|arg| arg.node.is_none()) {
            return Datum {
                bits,
                node: None,
                is_stray,
            };
        }
        let is_tainted = match inst.op {
            Op::Select => {
                self.is_tainted(args[0]) || self.is_tainted(args[2 - args[0].bits as usize])
            }
            _ => args.iter().any(|&arg| self.is_tainted(arg)),
        };
        let operands =
            [0, 1, 2].map(|at| args.get(at).map(|&arg| self.node(arg, types[at])).into());
        Datum {
            is_stray,
            ..self.add(bits, ty, 0, is_tainted, Kind::Operation(operands))
        }
    }

    fn leave_block(&mut self, place: Place) {
        let function = &self.module.functions[place.function];
        let end = &function.blocks[place.block].end;
        let operands = self.get(end.operands());
        let condition = operands.first().copied().unwrap_or_default();
        let Some(edge) = end.taken(condition.bits) else {
            return self.leave_function(operands);
        };
        if let (Some(condition), false) = (condition.node, matches!(end, Terminator::Jump(_))) {
            let joins = self
                .joins
                .entry(place.function)
                .or_insert_with(|| joins::of(function));
            let join = joins[place.block];
            // Each iteration of a loop takes the place of the one before.
            let frame = self.frames.last_mut().expect("it has not ended");
            let again = frame
                .guards
                .iter()
                .position(|it| self.nodes[it.1].place == place);
            frame.guards.truncate(again.unwrap_or(usize::MAX));
            let (id, outer) = (self.nodes.next_key(), self.guard().into());
            self.add(
                edge.block.as_u32().into(),
                Ty::I32,
                0,
                false,
                Kind::Branch { condition, outer },
            );
            self.frame().guards.push((join, id));
        }

        let mut args = self.get(&edge.args);
        let params = &function.blocks[edge.block].params;
        let guards = &self.frame().guards;
        if let Some(first) = guards.iter().position(|it| it.0 == Some(edge.block)) {
            let guard = guards[guards.len() - 1].1;
            self.frame().guards.truncate(first);
            for (arg, &param) in args.iter_mut().zip(params) {
                let (ty, is_tainted) = (function.values[param], self.is_tainted(*arg));
                let value = self.node(*arg, ty);
                arg.node = self
                    .add(arg.bits, ty, 0, is_tainted, Kind::Chosen { value, guard })
                    .node;
            }
        }
        (params.iter().zip(args)).for_each(|(&to, datum)| self.set(to, datum));
        self.frame().place = Place {
            block: edge.block,
            inst: 0,
            ..place
        };
    }

    fn leave_function(&mut self, mut results: Data) {
        let function = &self.module.functions[self.frame().place.function];
        for (lane, (result, &ty)) in results.iter_mut().zip(&function.results).enumerate() {
            if !function.is_builtin && !self.module.sources.is_in_library(function.span) {
                let (value, guard) = (self.node(*result, ty), self.guard().into());
                let is_tainted = self.is_tainted(*result);
                *result = self.add(
                    result.bits,
                    ty,
                    lane,
                    is_tainted,
                    Kind::Return { value, guard },
                );
            }
        }
        self.frames.pop();
        let Some(Place {
            function,
            block,
            inst,
        }) = self.frames.last().map(|it| it.place)
        else {
            self.results = results;
            return;
        };
        let call = &self.module.functions[function].blocks[block].insts[inst as usize];
        (call.results.iter().zip(results)).for_each(|(&to, datum)| self.set(to, datum));
        self.frame().place.inst += 1;
    }
}
