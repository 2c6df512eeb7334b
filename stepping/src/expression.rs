//! Interprets a compiled expression for one work-item, without changing the launch.

use std::sync::Arc;

use clstep_buffers::Pointer;
use clstep_ir::address::{self, Allocation};
use clstep_ir::{
    Block, FuncId, Function, Inst, Module, Op, Query, Space, Type, TypeId, Types, VarId, eval,
};
use clstep_runtime::stepping::Group;
use clstep_runtime::{Argument, Launch};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::private_offset;
use crate::timeline::Timeline;

pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// Ends an expression that calls a function with an endless loop.
const MOST_BLOCKS: u32 = 1 << 20;

/// No group has this work-item, so an evaluation keeps its temporaries at its private addresses.
const SCRATCH_ITEM: u32 = 0x7fff;

type Bits = SmallVec<[u64; 4]>;

pub struct Expression {
    function: Function,
    callees: FxHashMap<FuncId, Function>,
    /// The variables that belong to the evaluation, with their first contents.
    temporaries: FxHashMap<VarId, Vec<u8>>,
    types: Arc<Types>,
    ty: TypeId,
}

/// The work-item for which an expression is evaluated.
pub struct Subject<'a> {
    pub timeline: &'a Timeline,
    /// Where private memory is read. All other memory is read in the present.
    pub private: &'a Group,
    pub item: u32,
}

impl Subject<'_> {
    /// A work-item of the present group, as it is.
    pub fn now(timeline: &Timeline, item: u32) -> Subject<'_> {
        let private = timeline.group();
        Subject {
            timeline,
            private,
            item,
        }
    }
}

impl Expression {
    /// `module` is the `program` with all that expressions have added to it.
    pub fn new(
        compiled: clstep_compiler::Expression,
        module: &Module,
        program: &Module,
    ) -> Expression {
        let (mut callees, mut temporaries) = (FxHashMap::default(), FxHashMap::default());
        let mut open = vec![(&compiled.function, false)];
        while let Some((function, is_callee)) = open.pop() {
            for inst in function.insts() {
                match inst.op {
                    Op::Call(id) if !callees.contains_key(&id) => {
                        callees.insert(id, module.functions[id].clone());
                        open.push((&module.functions[id], true));
                    }
                    Op::Address(id) => {
                        let variable = &module.variables[id];
                        let is_callees = is_callee && variable.space == Space::Private;
                        if is_callees || !program.variables.is_valid(id) {
                            let mut bytes = variable.initial.bytes.clone();
                            bytes.resize(
                                module.types.size(variable.ty).min(MAX_VALUE_BYTES as u64) as usize,
                                0,
                            );
                            temporaries.insert(id, bytes);
                        }
                    }
                    _ => {}
                }
            }
        }
        let clstep_compiler::Expression { function, ty } = compiled;
        Expression {
            function,
            callees,
            temporaries,
            types: Arc::new(module.types.clone()),
            ty,
        }
    }

    /// The function that computes it, and all that this calls.
    pub fn functions(&self) -> (&Function, &FxHashMap<FuncId, Function>) {
        (&self.function, &self.callees)
    }

    /// Tests a condition. One that cannot be evaluated counts as true, so that the user sees why.
    pub fn may_hold(&self, subject: &Subject) -> bool {
        self.holds(subject).unwrap_or(true)
    }

    pub fn holds(&self, subject: &Subject) -> Result<bool, String> {
        Ok(Evaluation::new(self, subject).run()?[0] != 0)
    }

    pub fn resolved_type(&self) -> &Type {
        self.types.resolve(self.ty)
    }

    /// The address and the size of an lvalue.
    pub fn place(&self, subject: &Subject) -> Result<(u64, u64), String> {
        Ok((
            Evaluation::new(self, subject).run()?[0],
            self.types.size(self.ty),
        ))
    }

    /// The value as text.
    pub fn show(&self, subject: &Subject) -> Result<String, String> {
        let bytes = self.bytes(subject)?;
        let launch = subject.timeline.launch();
        Ok(value_text(launch, &self.types, self.ty, &bytes))
    }

    /// The value as it would lie in memory.
    pub fn bytes(&self, subject: &Subject) -> Result<Vec<u8>, String> {
        let mut evaluation = Evaluation::new(self, subject);
        let lanes = evaluation.run()?;
        let size = self.types.size(self.ty) as usize;
        let mut bytes = match self.types.resolve(self.ty) {
            Type::Void => return Err("it has no value".into()),
            Type::Array { .. } | Type::Record(_) => evaluation.read(lanes[0], size)?.to_vec(),
            _ => {
                let lane = size / lanes.len().next_power_of_two();
                lanes
                    .iter()
                    .flat_map(|bits| bits.to_le_bytes().into_iter().take(lane))
                    .collect()
            }
        };
        bytes.resize(size, 0);
        Ok(bytes)
    }

    pub fn ty(&self) -> (&Arc<Types>, TypeId) {
        (&self.types, self.ty)
    }
}

/// A value, with each pointer as its buffer and index.
pub fn value_text(launch: &Launch, types: &Types, ty: TypeId, bytes: &[u8]) -> String {
    let pointer = |address, size| Some(Pointer::of(launch, address, size)?.text);
    clstep_builtins::text::value_with(types, ty, bytes, &pointer)
}

struct Evaluation<'a> {
    expression: &'a Expression,
    subject: &'a Subject<'a>,
    temporaries: FxHashMap<VarId, Vec<u8>>,
    blocks_run: u32,
}

impl<'a> Evaluation<'a> {
    fn new(expression: &'a Expression, subject: &'a Subject) -> Evaluation<'a> {
        Evaluation {
            expression,
            subject,
            temporaries: expression.temporaries.clone(),
            blocks_run: 0,
        }
    }

    fn run(&mut self) -> Result<Bits, String> {
        self.call(&self.expression.function, Bits::new())
    }

    fn call(&mut self, function: &Function, mut args: Bits) -> Result<Bits, String> {
        let mut values = SmallVec::<[u64; 32]>::from_elem(0, function.values.len());
        let index = |value: &clstep_ir::Value| value.as_u32() as usize;
        let mut block = Block::ENTRY;
        while self.blocks_run < MOST_BLOCKS {
            self.blocks_run += 1;
            let data = &function.blocks[block];
            data.params
                .iter()
                .zip(args)
                .for_each(|(param, bits)| values[index(param)] = bits);
            for inst in &data.insts {
                let operands: Bits = inst.args.iter().map(|arg| values[index(arg)]).collect();
                let results = self.execute(function, inst, operands)?;
                inst.results
                    .iter()
                    .zip(results)
                    .for_each(|(to, bits)| values[index(to)] = bits);
            }
            let operands = data.end.operands().iter().map(|it| values[index(it)]);
            let Some(edge) = data.end.taken(operands.clone().next().unwrap_or(0)) else {
                return Ok(operands.collect());
            };
            args = edge.args.iter().map(|arg| values[index(arg)]).collect();
            block = edge.block;
        }
        Err("it takes too long".into())
    }

    fn execute(&mut self, function: &Function, inst: &Inst, args: Bits) -> Result<Bits, String> {
        let one = |bits: u64| Ok(Bits::from_slice(&[bits]));
        let none = |()| Bits::new();
        match inst.op {
            Op::Statement(_) | Op::Declare(_) | Op::Fence | Op::Assert(_) => Ok(Bits::new()),
            Op::Address(id) => one(self.address(id, function)),
            Op::Call(callee) => self.call(&self.expression.callees[&callee], args),
            Op::WorkItem(query) => one(self.query(query, args[0])),
            Op::IsProbing => one(0),
            Op::IsInSpace(space) => one((self.space_of(args[0]) == Some(space)).into()),
            Op::Load(_) => {
                let lane = function.values[inst.results[0]].size() as usize;
                let bytes = self.read(args[0], lane * inst.results.len())?;
                let number = |bytes: &[u8]| {
                    bytes
                        .iter()
                        .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
                };
                Ok(bytes.chunks(lane).map(number).collect())
            }
            Op::Store(_) => {
                let lane = function.values[inst.args[1]].size() as usize;
                let bytes = args[1..]
                    .iter()
                    .flat_map(|bits| bits.to_le_bytes().into_iter().take(lane));
                self.write(args[0], &bytes.collect::<Vec<_>>()).map(none)
            }
            Op::Copy { ty, .. } => {
                let bytes = self.read(args[1], self.expression.types.size(ty) as usize)?;
                self.write(args[0], &bytes).map(none)
            }
            Op::Zero(size) => self.write(args[0], &vec![0; size as usize]).map(none),
            ref op => {
                let result = inst.results.first().map(|&result| function.values[result]);
                let operand = inst
                    .args
                    .first()
                    .map(|&arg| function.values[arg])
                    .or(result);
                let bits = operand
                    .zip(result)
                    .and_then(|(a, b)| eval::pure(op, &args, a, b));
                one(bits.ok_or("it needs more than arithmetic and reading memory")?)
            }
        }
    }

    /// A callee's private variables are temporaries, but the expression itself may name the
    /// work-item's own copies of them, and the offset tells the two apart.
    fn address(&self, id: VarId, function: &Function) -> u64 {
        let base = self.subject.timeline.launch().program.address_of(id);
        let is_outermost = std::ptr::eq(function, &self.expression.function);
        match self.subject.timeline.launch().module().variables.get(id) {
            Some(variable) if variable.space != Space::Private => base,
            Some(_) if is_outermost => base + private_offset(self.subject.item),
            _ => base + private_offset(SCRATCH_ITEM),
        }
    }

    fn temporary(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (Allocation::Variable(id), offset) = address::split(address) else {
            return None;
        };
        let offset = (offset as u64).checked_sub(private_offset(SCRATCH_ITEM))?;
        self.temporaries
            .get_mut(&id)?
            .get_mut(offset as usize..)?
            .get_mut(..size)
    }

    fn space_of(&self, address: u64) -> Option<Space> {
        let launch = self.subject.timeline.launch();
        match address::split(launch.by_number(address)).0 {
            Allocation::Null => None,
            Allocation::Shared(_) => Some(Space::Global),
            Allocation::Variable(id) => Some(
                launch
                    .module()
                    .variables
                    .get(id)
                    .map_or(Space::Private, |it| it.space),
            ),
            Allocation::Parameter(index) => Some(match launch.args.get(index as usize)? {
                Argument::Local(_) => Space::Local,
                _ => Space::Global,
            }),
        }
    }

    fn read(&mut self, address: u64, size: usize) -> Result<SmallVec<[u8; 32]>, String> {
        if let Some(bytes) = self.temporary(address, size) {
            return Ok(SmallVec::from_slice(bytes));
        }
        let Subject {
            timeline, private, ..
        } = *self.subject;
        let is_private = self.space_of(address) == Some(Space::Private);
        let group = if is_private {
            private
        } else {
            timeline.group()
        };
        if size > MAX_VALUE_BYTES {
            return Err(format!(
                "it reads more than {MAX_VALUE_BYTES} bytes at once"
            ));
        }
        let mut bytes = SmallVec::from_elem(0, size);
        let is_whole = timeline.read(group, address, &mut bytes) == size;
        is_whole
            .then_some(bytes)
            .ok_or_else(|| "it reads out of bounds".into())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), String> {
        let temporary = self
            .temporary(address, bytes.len())
            .ok_or("it would change memory")?;
        temporary.copy_from_slice(bytes);
        Ok(())
    }

    fn query(&self, query: Query, dimension: u64) -> u64 {
        let Subject { timeline, item, .. } = *self.subject;
        let (group, width) = (timeline.group().index(), timeline.sub_group_size);
        (timeline.launch()).query(query, dimension, group, item, width)
    }
}
