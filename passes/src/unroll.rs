//! Unrolls counted loops over arrays. Each subscript is then a constant that needs no check, and a
//! private array can become values, which need no shadow either.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Block, Function, Inst, Module, Op, Space, Terminator, Value, eval};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::counting::is_counter;
use crate::simplify::Context;
use crate::{Loops, Tables, edit, known_numbers, loops};

/// The most instructions that unrolling adds to a kernel.
const MAX_GROWTH: usize = 2000;
/// And to one loop that has no private array to gain.
const MAX_PLAIN_GROWTH: usize = 256;
/// A kernel must stay within these, or with its checks it might no longer run in lanes.
const MAX_SIZE: usize = 4500;
const MAX_EDGES: usize = 700;
const MAX_ROUNDS: usize = 128;

struct Unroller<'a> {
    module: &'a Module,
    is_large: bool,
    room: usize,
}

/// A loop whose rounds are known.
struct Counted {
    /// The header comes first.
    blocks: Vec<Block>,
    rounds: usize,
    /// The block that leaves the loop after those rounds, and by which of its edges.
    exit: (Block, usize),
}

/// Which arrays a block reaches at offsets that are not constant.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Indexing {
    #[default]
    None,
    Shared,
    Private,
}

type Constants = SecondaryMap<Value, Option<u64>>;

/// Leaves the function as it is unless the time to compile is likely to be won back: the launch is
/// large, or a private array that nested loops work on becomes values.
pub fn unroll_loops(context: &mut Context, function: &mut Function, is_large: bool) {
    let mut unroller = Unroller {
        module: context.module,
        is_large,
        room: MAX_GROWTH,
    };
    let (loops, indexing) = (Loops::new(function), unroller.indexing(function));
    let is_hot = |&block: &Block| {
        indexing[block] == Indexing::Private && loops.around(block).nth(1).is_some()
    };
    let is_small = |function: &Function| {
        let edges = function.blocks.values().flat_map(|it| it.end.edges());
        edit::size(function) <= MAX_SIZE && edges.count() <= MAX_EDGES
    };
    let has_chance = is_large || loops.graph.order.iter().any(is_hot);
    if !has_chance || !loops.is_reducible || !is_small(function) {
        return;
    }
    let mut unrolled = function.clone();
    while unroller.step(&mut unrolled, context.tables) {
        crate::promote_all(context, &mut unrolled);
    }
    let in_memory = |function| known_numbers(function).values().flatten().count();
    if is_small(&unrolled) && (is_large || in_memory(&unrolled) < in_memory(function)) {
        *function = unrolled;
    }
}

impl Unroller<'_> {
    /// Takes the innermost loops, and says whether it unrolled any. The function must be simplified
    /// before and afterwards.
    fn step(&mut self, function: &mut Function, tables: &Tables) -> bool {
        let (loops, indexing) = (Loops::new(function), self.indexing(function));
        let (known, mut chosen) = (constants(function), Vec::new());
        for &header in &loops.headers {
            let order = loops.graph.order.iter().copied();
            let blocks: Vec<_> = order.filter(|&it| loops.contains(header, it)).collect();
            let mut insts = blocks.iter().flat_map(|&it| &function.blocks[it].insts);
            let room = match blocks.iter().map(|&block| indexing[block]).max() {
                _ if blocks[1..].iter().any(|it| loops.headers.contains(it)) => continue,
                // A wait is told from the others by its place.
                _ if insts.any(|it| matches!(it.op, Op::Machine(Machine::Wait(_)))) => continue,
                Some(Indexing::Private) => self.room,
                Some(Indexing::Shared) if self.is_large => self.room.min(MAX_PLAIN_GROWTH),
                _ => continue,
            };
            if let Some((counted, growth)) =
                count(function, tables, &loops, blocks, known.clone(), room)
            {
                self.room -= growth;
                chosen.push(counted);
            }
        }
        if chosen.is_empty() {
            return false;
        }
        loops::close(function, &loops);
        chosen.iter().for_each(|counted| unroll(function, counted));
        true
    }

    fn indexing(&self, function: &Function) -> SecondaryMap<Block, Indexing> {
        let (numbers, constants) = (known_numbers(function), constants(function));
        let of = |inst: &Inst| match inst.op {
            Op::Machine(Machine::Read(_) | Machine::Write(_))
                if constants[inst.args[2]].is_none()
                    && let Some(Allocation::Variable(id)) = numbers[inst.args[1]] =>
            {
                match self.module.variables[id].space {
                    Space::Private => Indexing::Private,
                    _ => Indexing::Shared,
                }
            }
            _ => Indexing::None,
        };
        let mut indexing = SecondaryMap::new();
        for (block, data) in function.blocks.iter() {
            indexing[block] = data.insts.iter().map(of).max().unwrap_or_default();
        }
        indexing
    }
}

fn constants(function: &Function) -> Constants {
    let mut constants = SecondaryMap::new();
    for inst in function.insts() {
        if let Op::Const(bits) = inst.op {
            constants[inst.results[0]] = Some(bits);
        }
    }
    constants
}

/// Runs a loop on what is constant. Also gives the instructions that would be left of its rounds,
/// unless they exceed `room`.
fn count(
    function: &Function,
    tables: &Tables,
    loops: &Loops,
    blocks: Vec<Block>,
    mut known: Constants,
    room: usize,
) -> Option<(Counted, usize)> {
    let header = blocks[0];
    let (latches, entries): (Vec<Block>, Vec<Block>) =
        (loops.graph.predecessors[header].iter()).partition(|from| blocks.contains(from));
    let mut growth = 0;
    let mut run = || {
        for rounds in 0..=MAX_ROUNDS {
            let sources = if rounds == 0 { &entries } else { &latches };
            let params = &function.blocks[header].params;
            let passed = |index: usize| {
                let edges = sources
                    .iter()
                    .flat_map(|&it| function.blocks[it].end.edges());
                let args = edges
                    .filter(|it| it.block == header)
                    .map(|it| known[it.args[index]]);
                args.reduce(|a, b| a.filter(|_| a == b))?
            };
            let values: Vec<_> = (0..params.len()).map(passed).collect();
            (params.iter().zip(values)).for_each(|(&param, value)| known[param] = value);
            for &block in &blocks {
                let data = &function.blocks[block];
                growth += (data.insts.iter())
                    .filter(|inst| !is_counter(tables, inst) && !folds(function, inst, &mut known))
                    .count();
                if growth > room {
                    return None;
                }
                if latches.iter().all(|&it| loops.graph.dominates(block, it))
                    && let &[condition] = data.end.operands()
                    && let Some(edge) = known[condition].and_then(|bits| data.end.taken(bits))
                    && !blocks.contains(&edge.block)
                {
                    return Some((rounds, block, data.end.edges().position(|it| it == edge)?));
                }
            }
        }
        None
    };
    let (rounds, block, edge) = run()?;
    let counted = Counted {
        blocks,
        rounds,
        exit: (block, edge),
    };
    Some((counted, growth))
}

/// Evaluates an instruction if it can, and says whether nothing will be left of it.
fn folds(function: &Function, inst: &Inst, known: &mut Constants) -> bool {
    match inst.op {
        Op::Machine(Machine::Hook(_)) => known[inst.args[0]] == Some(0),
        _ if inst.op.is_pure() && !inst.args.is_empty() => {
            let args: Option<Vec<u64>> = inst.args.iter().map(|&arg| known[arg]).collect();
            let [from, to] = [inst.args[0], inst.results[0]].map(|it| function.values[it]);
            // Which NaN an operation gives is the processor's choice, so no float counts rounds.
            let bits = args.filter(|_| !to.is_float());
            known[inst.results[0]] = bits.and_then(|bits| eval::pure(&inst.op, &bits, from, to));
            known[inst.results[0]].is_some()
        }
        _ => false,
    }
}

/// Puts a copy of the loop before it for each round, and makes the loop itself leave.
fn unroll(function: &mut Function, counted: &Counted) {
    let (header, outer) = (counted.blocks[0], function.blocks.keys());
    let mut next = header;
    for _ in 0..counted.rounds {
        let blocks: FxHashMap<Block, Block> = (counted.blocks.iter())
            .map(|&block| (block, function.add_block(&[])))
            .collect();
        let mut values = FxHashMap::default();
        for block in &counted.blocks {
            let mut copy = function.blocks[*block].clone();
            let results = copy.insts.iter_mut().flat_map(|inst| &mut inst.results);
            for value in copy.params.iter_mut().chain(results) {
                let new = function.values.push(function.values[*value]);
                values.insert(std::mem::replace(value, new), new);
            }
            let renamed = |value| values.get(&value).copied().unwrap_or(value);
            let args = copy.insts.iter_mut().flat_map(|inst| &mut inst.args);
            args.for_each(|arg| *arg = renamed(*arg));
            copy.end.replace_uses(renamed);
            for edge in copy.end.edges_mut() {
                edge.block = match edge.block == header {
                    true => next,
                    false => blocks.get(&edge.block).copied().unwrap_or(edge.block),
                };
            }
            function.blocks[blocks[block]] = copy;
        }
        next = blocks[&header];
    }
    for block in outer.filter(|block| !counted.blocks.contains(block)) {
        let edges = function.blocks[block].end.edges_mut();
        edges
            .filter(|edge| edge.block == header)
            .for_each(|edge| edge.block = next);
    }
    let (block, index) = counted.exit;
    let end = &mut function.blocks[block].end;
    let exit = end.edges().nth(index).expect("it was found there").clone();
    *end = Terminator::Jump(exit);
}
