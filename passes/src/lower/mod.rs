//! From the source's operations to [`Machine`] operations, before anything is optimised, so that
//! checks see every access and operation that the source has.

mod access;
mod arithmetic;
mod counts;
mod declarations;
mod origins;
mod pieces;
mod spins;
mod waits;

use std::collections::BTreeMap;

use clstep_ir::address::Allocation;
use clstep_ir::machine::{EventId, Machine, Property};
use clstep_ir::{
    Binary, Block, Builder, Cast, Compare, Edge, FuncId, Function, Inst, Module, Op, Terminator,
    Ty, Type, Value, Values,
};
use cranelift_entity::SecondaryMap;
use smallvec::smallvec;

use crate::edit::{self, Edit};
use crate::provenance::Provenance;
use crate::spins::Spin;
use crate::{Checks, Event, Flavour, Loops, Options, Place, Tables, argument_offsets};

/// A pointer's number and offset.
type Pointer = [Value; 2];

struct Lowering<'a> {
    module: &'a Module,
    options: &'a Options,
    /// None inside a built-in, whose arithmetic is not the user's.
    checks: Checks,
    tables: &'a mut Tables,
    source: &'a Function,
    definitions: SecondaryMap<Value, Option<&'a Inst>>,
    b: Builder,
    /// What stands for each value of the source.
    lowered: SecondaryMap<Value, Values>,
    place: Place,
    /// Whether the runtime may be called by what was made since the last pause.
    may_pause: bool,
    loops: &'a Loops,
    provenance: &'a Provenance,
    origins: origins::Origins,
    counters: spins::Counters,
    points: counts::Points,
    launched: usize,
}

/// What the analyses of the source say about one function.
pub struct Plan<'a> {
    /// Given for the root, which reads its parameters from the launch.
    pub kernel: Option<usize>,
    /// The same for every function.
    pub launched: usize,
    pub loops: &'a Loops,
    pub provenance: &'a Provenance,
    /// The wait with which the head of a loop starts.
    pub loop_waits: BTreeMap<Block, Event>,
    pub spins: BTreeMap<Block, Spin<'a>>,
}

pub fn lower(
    module: &Module,
    id: FuncId,
    mut plan: Plan,
    options: &Options,
    tables: &mut Tables,
) -> Function {
    let source = &module.functions[id];
    let mut function = Function::new(&source.name, source.span, &[], &flat(&source.results));
    function.is_builtin = source.is_builtin;
    let mut lowering = Lowering {
        module,
        options,
        checks: if source.is_builtin {
            Checks::default()
        } else {
            options.checks
        },
        tables,
        source,
        definitions: edit::definitions(source),
        b: Builder::new(function),
        lowered: SecondaryMap::with_capacity(source.values.len()),
        place: Place {
            function: id,
            block: Block::ENTRY,
            inst: 0,
        },
        may_pause: false,
        loops: plan.loops,
        provenance: plan.provenance,
        origins: Default::default(),
        counters: BTreeMap::new(),
        points: counts::Points::new(module, id, options),
        launched: plan.launched,
    };
    let graph = &plan.loops.graph;
    lowering.copy_blocks(plan.kernel);
    lowering.declare_origins(graph, plan.kernel.is_some());
    for &header in plan.spins.keys() {
        let counters = lowering.add_parameters(header);
        lowering.counters.insert(header, counters);
    }
    for variable in declarations::missing(module, source, graph) {
        lowering.b.effect(Op::Declare(variable), &[]);
    }
    for &block in &graph.order {
        lowering.block(
            block,
            plan.loop_waits.remove(&block),
            plan.spins.get(&block),
        );
    }
    lowering.b.function
}

fn flat(types: &[Ty]) -> Vec<Ty> {
    let parts = |&ty| {
        if ty == Ty::Ptr {
            vec![Ty::I64; 2]
        } else {
            vec![ty]
        }
    };
    types.iter().flat_map(parts).collect()
}

impl Lowering<'_> {
    fn copy_blocks(&mut self, kernel: Option<usize>) {
        for (block, data) in self.source.blocks.iter() {
            let params = match (block, kernel) {
                (Block::ENTRY, Some(kernel)) => self.arguments(kernel),
                _ => {
                    if block != Block::ENTRY {
                        self.b.add_block(&[]);
                    }
                    let types = flat(&self.source_types(&data.params));
                    let function = &mut self.b.function;
                    let params: Values = types.iter().map(|&ty| function.values.push(ty)).collect();
                    function.blocks[block].params = params.clone();
                    params
                }
            };
            self.define(&data.params, &params);
        }
    }

    fn arguments(&mut self, kernel: usize) -> Values {
        let kernel = &self.module.kernels[kernel];
        let (offsets, size) = argument_offsets(self.module, kernel);
        let shared = self.options.shared.as_ref();
        let mut types = self.source_types(self.source.params()).into_iter();
        let mut values = Values::new();
        for (index, (param, offset)) in kernel.params.iter().zip(offsets).enumerate() {
            let lanes = match self.module.types.resolve(param.ty) {
                Type::Vector(_, lanes) => u32::from(*lanes),
                _ => 1,
            };
            for (lane, ty) in (0..lanes).zip(&mut types) {
                match ty {
                    Ty::Ptr
                        if let Some(at) =
                            shared.and_then(|it| it.address_of(size, index as u32)) =>
                    {
                        let address = self.b.machine(Machine::Argument(at), &[], Ty::I64);
                        values.extend(self.unpack(address));
                    }
                    Ty::Ptr => values.extend(self.start_of(Allocation::Parameter(index as u32))),
                    _ => values.push(self.b.machine(
                        Machine::Argument(offset + lane * ty.size()),
                        &[],
                        ty,
                    )),
                }
            }
        }
        values
    }

    fn add_parameters<const N: usize>(&mut self, block: Block) -> [Value; N] {
        let params = [(); N].map(|()| self.b.function.values.push(Ty::I64));
        self.b.function.blocks[block].params.extend(params);
        params
    }

    fn block(&mut self, block: Block, first_wait: Option<Event>, spin: Option<&Spin>) {
        let data = &self.source.blocks[block];
        (self.b.block, self.place.block) = (block, block);
        self.place.inst = 0;
        self.enter_with_origins(&self.loops.graph, block);
        self.count_arrival(block);
        if let Some(event) = first_wait {
            (self.b.span, self.b.inlined) = (data.insts.first())
                .map_or((data.end_span, data.end_inlined), |it| {
                    (it.span, it.inlined)
                });
            self.wait(event, &[], &[]);
        }
        if let Some(spin) = spin {
            self.yield_at_times(block, spin);
        }
        for (index, inst) in data.insts.iter().enumerate() {
            self.place.inst = index as u32;
            self.b.follow(inst);
            self.count(inst);
            let results = self.inst(inst);
            self.define(&inst.results, &results);
            self.pass_origin(inst);
            self.pause_if_needed();
        }
        (self.b.span, self.b.inlined) = (data.end_span, data.end_inlined);
        self.count_departure(block);
        // The check of an uninitialised condition comes later, and needs a place to stop at.
        self.may_pause = self.checks.uninitialized
            && data.end.edges().nth(1).is_some()
            && !data.insts.is_empty();
        self.pause_if_needed();
        let end = self.terminator(&data.end);
        self.b.end(end);
        self.leave_with_origins(block);
    }

    fn edge(&mut self, edge: &Edge) -> Edge {
        let mut args = self.parts(&edge.args);
        args.extend(self.origins_for_block(&self.loops.graph, edge.block, &edge.args));
        args.extend(self.counters_for(edge.block));
        Edge {
            block: edge.block,
            args,
        }
    }

    fn terminator(&mut self, terminator: &Terminator) -> Terminator {
        match terminator {
            Terminator::Open => Terminator::Open,
            Terminator::Jump(to) => Terminator::Jump(self.edge(to)),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => Terminator::Branch {
                condition: self.lowered[*condition][0],
                then: self.edge(then),
                otherwise: self.edge(otherwise),
            },
            Terminator::Switch {
                value,
                cases,
                default,
            } => Terminator::Switch {
                value: self.lowered[*value][0],
                cases: cases
                    .iter()
                    .map(|(case, to)| (*case, self.edge(to)))
                    .collect(),
                default: self.edge(default),
            },
            Terminator::Return(values) => {
                let mut parts = self.parts(values);
                parts.extend(self.origins_for_return(values));
                Terminator::Return(parts)
            }
        }
    }

    fn inst(&mut self, inst: &Inst) -> Values {
        let args = self.parts(&inst.args);
        let types = self.source_types(&inst.results);
        let gives_pointer = types.first() == Some(&Ty::Ptr);
        match inst.op {
            Op::Const(0) if gives_pointer => self.start_of(Allocation::Null).into_iter().collect(),
            Op::Const(bits) if gives_pointer => {
                let packed = self.b.constant(Ty::I64, bits);
                self.unpack(packed).into_iter().collect()
            }
            Op::Address(variable) => self
                .start_of(Allocation::Variable(variable))
                .into_iter()
                .collect(),
            Op::Field(offset) => {
                smallvec![args[0], self.b.binary_with(Binary::Add, args[1], offset)]
            }
            Op::Index { stride, .. } => {
                let bytes = self.b.binary_with(Binary::Mul, args[2], stride);
                smallvec![args[0], self.b.binary(Binary::Add, args[1], bytes)]
            }
            Op::Confine { .. } => args,
            Op::IsInSpace(space) => {
                let found = self
                    .b
                    .machine(Machine::Describe(Property::Space), &args[..1], Ty::I64);
                smallvec![self.b.compare_with(Compare::Eq, found, space as u64)]
            }
            Op::BytesLeft => {
                let size = (self.b).machine(Machine::Describe(Property::Size), &args[..1], Ty::I64);
                smallvec![self.b.binary(Binary::Sub, size, args[1])]
            }
            Op::Select if gives_pointer => (1..3)
                .map(|part| self.b.select(args[0], args[part], args[part + 2]))
                .collect(),
            Op::Cast(Cast::Bits) if gives_pointer || args.len() == 2 => {
                let packed = self.packed(&inst.args)[0];
                match types[0] {
                    Ty::Ptr => self.unpack(packed).into_iter().collect(),
                    ty => smallvec![self.b.cast(Cast::Bits, packed, ty)],
                }
            }
            Op::Compare(op) => {
                let args = self.packed(&inst.args);
                smallvec![self.b.compare(op, args[0], args[1])]
            }
            Op::Unary(_) | Op::Binary(_) | Op::Cast(_) | Op::Fma => {
                smallvec![self.arithmetic(inst, &args, types[0])]
            }
            Op::Const(_) | Op::Select | Op::Native(_) | Op::WorkItem(_) | Op::Declare(_) => {
                self.b.inst(inst.op.clone(), &args, &types)
            }

            Op::Load(access) => self.load(inst, access),
            Op::Store(access) => self.store(inst, access),
            Op::Copy { ty, align } => self.copy(inst, ty, align),
            Op::Zero(size) => self.zero(inst, size),
            Op::Atomic(op) => self.atomic(inst, op),
            Op::Fence if self.checks.races => self.delegate(inst, Event::Fence),
            Op::Fence => Values::new(),

            Op::Barrier(team) => self.barrier(inst, team),
            Op::Collective {
                team,
                pattern,
                combine,
            } => self.collective(
                inst,
                Event::Collective {
                    team,
                    pattern,
                    combine,
                },
            ),
            Op::AsyncCopy { element_size } => {
                self.delegate(inst, Event::AsyncCopy { element_size })
            }
            Op::WaitForCopies => {
                self.delegate(inst, Event::NameCopies);
                self.wait(Event::WaitForCopies, &[], &[])
            }
            Op::ReadImage(texel) => self.delegate(inst, Event::ReadImage(texel)),
            Op::WriteImage(texel) => self.delegate(inst, Event::WriteImage(texel)),
            Op::QueryImage(query) => self.delegate(inst, Event::QueryImage(query)),
            Op::SampleImage(sampling) => self.delegate(inst, Event::SampleImage(sampling)),
            Op::Print(print) => self.delegate(inst, Event::Print(print)),
            Op::IsProbing => {
                let is_on = !self.options.skips_probes;
                smallvec![self.b.constant(Ty::Bool, is_on.into())]
            }
            Op::Assert(ref message) if self.checks.assertions => {
                let fails = self.b.not(args[0]);
                self.hook(Event::Assertion(message.clone()), fails, &[], &[])
            }
            Op::Assert(_) => Values::new(),
            Op::Unsupported(ref what) => {
                self.hook_always(Event::Unsupported(what.clone()), &[], &[]);
                flat(&types)
                    .into_iter()
                    .map(|ty| self.b.constant(ty, 0))
                    .collect()
            }
            Op::Call(callee) => self.call(inst, callee, args, &flat(&types)),
            Op::Statement(_) => {
                if matches!(self.options.flavour, Flavour::Debug | Flavour::Lockstep) {
                    self.stop(Event::Statement);
                }
                Values::new()
            }
            Op::Machine(_) => unreachable!("the verifier refuses machine operations"),
        }
    }

    fn call(&mut self, inst: &Inst, callee: FuncId, mut args: Values, own: &[Ty]) -> Values {
        args.extend(self.origins_for_call(callee, &inst.args));
        let origins = vec![Ty::I64; 4 * self.followed_results(callee).len()];
        let invoke = Op::Machine(Machine::Invoke(callee, self.event(Event::Call)));
        let results = self.b.inst(invoke, &args, &[own, &origins].concat());
        let (results, origins) = results.split_at(own.len());
        self.receive_origins(inst, callee, origins);
        if self.module.functions[callee].is_builtin {
            (results.iter()).for_each(|&result| self.check_finite(&args, result));
        }
        results.into()
    }

    /// Leaves the whole operation to the runtime.
    fn delegate(&mut self, inst: &Inst, event: Event) -> Values {
        let operands = self.packed(&inst.args);
        self.hook_always(event, &operands, &self.source_types(&inst.results))
    }

    fn wait(&mut self, event: Event, operands: &[Value], results: &[Ty]) -> Values {
        let token = self.b.int(Ty::I64, 0);
        let args: Values = std::iter::once(token)
            .chain(operands.iter().copied())
            .collect();
        let wait = Machine::Wait(self.event(event));
        self.b.inst(Op::Machine(wait), &args, results)
    }

    fn stop(&mut self, event: Event) {
        let stop = Machine::Stop(self.event(event));
        self.b.effect(Op::Machine(stop), &[]);
    }

    fn pause_if_needed(&mut self) {
        let is_stepped = self.options.flavour == Flavour::Debug && !self.source.is_builtin;
        if std::mem::take(&mut self.may_pause) && is_stepped {
            self.stop(Event::Pause);
        }
    }

    fn event(&mut self, event: Event) -> EventId {
        let id = self.tables.events.push(event);
        self.tables.places[id] = Some(self.place);
        id
    }

    fn hook(
        &mut self,
        event: Event,
        condition: Value,
        operands: &[Value],
        results: &[Ty],
    ) -> Values {
        self.may_pause = true;
        let event = self.event(event);
        self.b.hook(event, condition, operands, results)
    }

    fn hook_always(&mut self, event: Event, operands: &[Value], results: &[Ty]) -> Values {
        let always = self.b.constant(Ty::Bool, 1);
        self.hook(event, always, operands, results)
    }

    fn start_of(&mut self, allocation: Allocation) -> Pointer {
        [
            self.b.machine(Machine::Number(allocation), &[], Ty::I64),
            self.b.int(Ty::I64, 0),
        ]
    }

    fn unpack(&mut self, packed: Value) -> Pointer {
        [Machine::NumberOf, Machine::OffsetOf].map(|part| self.b.machine(part, &[packed], Ty::I64))
    }

    /// One value for each of the source's.
    fn packed(&mut self, values: &[Value]) -> Values {
        let pack = |&value: &Value| match self.lowered[value][..] {
            [number, offset] => self.b.machine(Machine::Pack, &[number, offset], Ty::I64),
            ref parts => parts[0],
        };
        values.iter().map(pack).collect()
    }

    /// Two values for each pointer, and one for anything else.
    fn parts(&self, values: &[Value]) -> Values {
        values
            .iter()
            .flat_map(|&value| &self.lowered[value])
            .copied()
            .collect()
    }

    fn define(&mut self, values: &[Value], mut parts: &[Value]) {
        for &value in values {
            let own;
            (own, parts) = parts.split_at(if self.source.values[value] == Ty::Ptr {
                2
            } else {
                1
            });
            self.lowered[value] = own.into();
        }
    }

    fn source_types(&self, values: &[Value]) -> smallvec::SmallVec<[Ty; 8]> {
        values
            .iter()
            .map(|&value| self.source.values[value])
            .collect()
    }
}
