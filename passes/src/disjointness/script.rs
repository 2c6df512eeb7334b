//! The slice of a kernel that says where and when it reaches some memories: the integer arithmetic,
//! the branches and the barriers that those accesses depend on.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Block, Edge, Function, Graph, Inst, Op, Team, Terminator, Ty, Value, Values};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Subject;
use super::opacity::{Clarity, Constants, clarities, constant_load, is_logical};
use super::regions::{Region, regions};
use crate::{Event, Piece, Tables, edit};

/// Values are numbered anew, without gaps. The first stands for all that are opaque.
#[derive(Debug)]
pub(super) struct Script {
    pub scenes: SecondaryMap<Block, Scene>,
    pub value_count: usize,
    /// The places and types of the arguments that it reads.
    pub arguments: Vec<(u32, Ty)>,
    /// The subjects whose offsets are not opaque, as bits.
    pub subjects: u64,
}

/// What is left of a block.
#[derive(Clone, Debug, Default)]
pub(super) struct Scene {
    pub params: Values,
    pub actions: Vec<Action>,
    pub end: Terminator,
    /// The bits that its condition uses.
    pub mask: u64,
    /// Where the sides of its branch meet again.
    pub join: Option<Block>,
    /// Whether a side may go round a loop and change known values. The condition must then be known,
    /// since the other side, and what follows the join, would need the earlier ones.
    pub counts_rounds: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Compute {
        op: Op,
        args: Values,
        result: Value,
        /// Of the first argument, and of the result.
        types: [Ty; 2],
    },
    Load(Load),
    Access(Access),
    /// For the whole group, with the flags of the memory that it orders.
    Wait(u32),
}

/// From a memory that the kernel never writes.
#[derive(Clone, Debug)]
pub(super) struct Load {
    pub guard: Value,
    pub allocation: Allocation,
    pub offset: Value,
    pub size: u32,
    pub results: Vec<(Piece, Value)>,
}

#[derive(Clone, Debug)]
pub(super) struct Access {
    pub guard: Value,
    pub number: Value,
    pub offset: Value,
    pub size: u32,
    pub is_write: bool,
    /// The subjects that it may reach.
    pub targets: Targets,
}

type Targets = SmallVec<[(Allocation, u8); 2]>;

struct Writer<'a> {
    function: &'a Function,
    tables: &'a Tables,
    definitions: &'a SecondaryMap<Value, Option<&'a Inst>>,
    regions: SecondaryMap<Block, Option<Region>>,
    constants: &'a Constants,
    clarities: SecondaryMap<Value, Clarity>,
    targets: FxHashMap<(Block, usize), Targets>,
    /// The new number of each value that is needed, and 0 for the others.
    numbers: SecondaryMap<Value, u32>,
    value_count: u32,
    is_needed: SecondaryMap<Block, bool>,
}

impl Script {
    /// `None` if it would tell about no subject.
    pub fn new<'a>(
        function: &'a Function,
        graph: &Graph,
        definitions: &'a SecondaryMap<Value, Option<&'a Inst>>,
        (tables, constants): (&'a Tables, &'a Constants),
        subjects: &[Subject],
    ) -> Option<Script> {
        let regions = regions(function, graph)?;
        let clarities = clarities(function, graph, &regions, (tables, constants));
        let (mut targets, mut told) = (FxHashMap::<_, Targets>::default(), 0);
        for (index, subject) in (0..).zip(subjects) {
            let offset = |&(block, at): &(Block, usize)| function.blocks[block].insts[at].args[2];
            if subject
                .accesses
                .iter()
                .all(|it| clarities[offset(it)] != Clarity::Opaque)
            {
                told |= 1 << index;
                for &access in &subject.accesses {
                    (targets.entry(access).or_default()).push((subject.allocation, index));
                }
            }
        }
        if told == 0 {
            return None;
        }
        let mut writer = Writer {
            function,
            tables,
            definitions,
            regions,
            constants,
            clarities,
            targets,
            numbers: SecondaryMap::new(),
            value_count: 1,
            is_needed: SecondaryMap::new(),
        };
        while writer.find_needs(graph) {}
        let mut scenes = SecondaryMap::new();
        (graph.order.iter()).for_each(|&block| scenes[block] = writer.scene(block));
        let arguments = function.insts().filter_map(|inst| match inst.op {
            Op::Machine(Machine::Argument(at)) if writer.has(inst.results[0]) => {
                Some((at, function.values[inst.results[0]]))
            }
            _ => None,
        });
        Some(Script {
            scenes,
            value_count: writer.value_count as usize,
            arguments: arguments.collect(),
            subjects: told,
        })
    }
}

impl Writer<'_> {
    fn has(&self, value: Value) -> bool {
        self.numbers[value] != 0
    }

    fn need(&mut self, value: Value) {
        let is_logic = self.definitions[value].is_some_and(|it| is_logical(self.function, it));
        if !self.has(value) && (is_logic || self.clarities[value] != Clarity::Opaque) {
            self.numbers[value] = self.value_count;
            self.value_count += 1;
        }
    }

    /// One pass backwards. Says whether it found more.
    fn find_needs(&mut self, graph: &Graph) -> bool {
        let (function, before) = (self.function, self.value_count);
        let mut has_grown = false;
        for &block in graph.order.iter().rev() {
            let data = &function.blocks[block];
            if self.is_followed(block) {
                data.end.operands().iter().for_each(|&it| self.need(it));
            }
            for edge in data.end.edges() {
                for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                    if self.has(param) {
                        self.need(arg);
                    }
                }
            }
            let mut is_needed = false;
            for (index, inst) in data.insts.iter().enumerate().rev() {
                let used = match &inst.results[..] {
                    _ if self.targets.contains_key(&(block, index)) => 3,
                    _ if self.flags_of_wait(inst).is_some() => 0,
                    results if results.iter().any(|&it| self.has(it)) => inst.args.len(),
                    _ => continue,
                };
                inst.args[..used].iter().for_each(|&arg| self.need(arg));
                is_needed = true;
            }
            is_needed |= data.params.iter().any(|&param| self.has(param));
            has_grown |= is_needed && !std::mem::replace(&mut self.is_needed[block], true);
        }
        has_grown || self.value_count > before
    }

    /// Whether a block ends in a branch whose way matters.
    fn is_followed(&self, block: Block) -> bool {
        self.regions[block].as_ref().is_some_and(|region| {
            let mut passed = (region.join.iter()).flat_map(|&it| &self.function.blocks[it].params);
            region.blocks.iter().any(|&it| self.is_needed[it]) || passed.any(|&it| self.has(it))
        })
    }

    fn flags_of_wait(&self, inst: &Inst) -> Option<u32> {
        let Op::Machine(Machine::Wait(event)) = inst.op else {
            return None;
        };
        let event = Some(&self.tables.events[event]);
        let event = event.filter(|it| it.team() == Some(Team::WorkGroup))?;
        let flags = inst.args.get(1).and_then(|&it| self.definitions[it]);
        Some(match (event, flags.map(|it| &it.op)) {
            (Event::Barrier(_), Some(&Op::Const(flags))) => flags as u32,
            _ => 0,
        })
    }

    fn renumbered(&self, value: Value) -> Value {
        Value::new(self.numbers[value] as usize)
    }

    fn scene(&self, block: Block) -> Scene {
        let (data, region) = (&self.function.blocks[block], self.regions[block].as_ref());
        let join = region.and_then(|region| region.join);
        let mut end = data.end.clone();
        if region.is_some() && !self.is_followed(block) {
            end = join.map_or(Terminator::Open, |it| Terminator::Jump(Edge::from(it)));
        }
        for edge in end.edges_mut() {
            let mut params = self.function.blocks[edge.block].params.iter();
            (edge.args).retain(|_| params.next().is_some_and(|&param| self.has(param)));
        }
        let condition = end.operands().first().copied();
        end.replace_uses(|value| self.renumbered(value));
        let params = data.params.iter().filter(|&&param| self.has(param));
        let insts = data.insts.iter().enumerate();
        Scene {
            params: params.map(|&param| self.renumbered(param)).collect(),
            actions: (insts.filter_map(|(index, inst)| self.action((block, index), inst)))
                .collect(),
            end,
            mask: condition.map_or(0, |it| self.function.values[it].mask()),
            join,
            counts_rounds: condition.is_some_and(|it| self.clarities[it] != Clarity::Opaque)
                && region.is_some_and(|region| !region.heads.is_empty()),
        }
    }

    fn action(&self, at: (Block, usize), inst: &Inst) -> Option<Action> {
        if let Some(targets) = self.targets.get(&at) {
            let (shape, is_write) = edit::plain_access(inst, self.tables)?;
            let [guard, number, offset] = [0, 1, 2].map(|it| self.renumbered(inst.args[it]));
            return Some(Action::Access(Access {
                guard,
                number,
                offset,
                size: shape.size,
                is_write,
                targets: targets.clone(),
            }));
        } else if let Some(flags) = self.flags_of_wait(inst) {
            return Some(Action::Wait(flags));
        } else if let Some((allocation, shape)) = constant_load(inst, self.tables, self.constants) {
            let needed = shape
                .pieces
                .iter()
                .zip(&inst.results)
                .filter(|(_, it)| self.has(**it));
            let load = Load {
                guard: self.renumbered(inst.args[0]),
                allocation,
                offset: self.renumbered(inst.args[2]),
                size: shape.size,
                results: needed
                    .map(|(&piece, &it)| (piece, self.renumbered(it)))
                    .collect(),
            };
            return (!load.results.is_empty()).then_some(Action::Load(load));
        }
        let result = *inst.results.first().filter(|&&result| self.has(result))?;
        let operand = inst.args.first().copied().unwrap_or(result);
        Some(Action::Compute {
            op: inst.op.clone(),
            args: inst.args.iter().map(|&arg| self.renumbered(arg)).collect(),
            result: self.renumbered(result),
            types: [operand, result].map(|value| self.function.values[value]),
        })
    }
}
