//! Which allocations a pointer may reach, where the code chooses between known ones.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Function, Op, Value, Values};
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

/// A choice among more values than this counts as unknown.
const MAX_CHOICES: usize = 64;

#[derive(Clone, Default)]
enum Source {
    #[default]
    Unknown,
    Known(Allocation),
    OneOf(Values),
}

pub struct Targets(SecondaryMap<Value, Source>);

impl Targets {
    pub fn new(function: &Function) -> Targets {
        let mut sources = SecondaryMap::with_capacity(function.values.len());
        for inst in function.insts() {
            let source = match inst.op {
                Op::Machine(Machine::Number(allocation)) => Source::Known(allocation),
                Op::Const(0) | Op::Machine(Machine::Undefined(_)) => {
                    Source::Known(Allocation::Null)
                }
                Op::Select => Source::OneOf(inst.args[1..].into()),
                _ => continue,
            };
            sources[inst.results[0]] = source;
        }
        for edge in function.blocks.values().flat_map(|block| block.end.edges()) {
            for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                match &mut sources[param] {
                    Source::OneOf(args) => args.push(arg),
                    source => *source = Source::OneOf(smallvec![arg]),
                }
            }
        }
        Targets(sources)
    }

    /// The allocations whose number a value may be; `None` if it may be any.
    pub fn of(&self, number: Value) -> Option<SmallVec<[Allocation; 2]>> {
        let (mut seen, mut found): (Values, _) = (smallvec![number], SmallVec::new());
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            match &self.0[value] {
                Source::Known(allocation) if found.contains(allocation) => {}
                Source::Known(allocation) => found.push(*allocation),
                Source::OneOf(values) if seen.len() <= MAX_CHOICES => {
                    for value in values {
                        if !seen.contains(value) {
                            seen.push(*value);
                        }
                    }
                }
                _ => return None,
            }
            next += 1;
        }
        Some(found)
    }
}
