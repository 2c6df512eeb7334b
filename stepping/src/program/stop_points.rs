//! The places at which a work-item can be shown, and which of them each instruction belongs to.
//!
//! A function's points are numbered in the order of its source, from its entry to its exit, so a
//! line is a range of numbers.

use std::ops::{Index, Range};

use clstep_ir::{Block, FuncId, Function, Graph, Kernel, Module, Op, ScopeId, Span};
use clstep_runtime::stepping::Place;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PointId(u32);
entity_impl!(PointId, "point");

impl PointId {
    pub(super) fn next(self) -> PointId {
        PointId(self.0 + 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointKind {
    /// The parameters are stored, and nothing else has run.
    Entry,
    Statement,
    /// A later line of a statement. Work-items never halt here, but a stop may be shown here.
    Continuation,
    /// A call of this function has returned.
    Return(FuncId),
    /// The closing brace.
    Exit,
}

#[derive(Clone, Debug)]
pub struct StopPoint {
    pub kind: PointKind,
    pub scope: ScopeId,
    pub span: Span,
    /// The instructions at which a breakpoint on this point halts. A function has one `Exit` for
    /// all its returns, and a `Continuation` halts at its statement.
    pub(crate) places: Vec<Place>,
}

#[derive(Default)]
pub struct StopPoints {
    points: PrimaryMap<PointId, StopPoint>,
    functions: Vec<(FuncId, Range<PointId>)>,
    /// The point of each instruction of a block, and then that of its terminator.
    owners: SecondaryMap<FuncId, SecondaryMap<Block, Vec<u32>>>,
    /// For each kernel's function, the last point of the one that the user takes for it.
    ends: FxHashMap<FuncId, PointId>,
}

impl StopPoints {
    /// `added` has the `Op::Statement`s that are no statements of the source.
    pub(super) fn new(module: &Module, added: &FxHashMap<Place, PointKind>) -> StopPoints {
        let mut points = StopPoints::default();
        let entries = added.iter().filter(|(_, kind)| **kind == PointKind::Entry);
        let mut entries: Vec<Place> = entries.map(|(&place, _)| place).collect();
        entries.sort();
        for entry in entries {
            points.add_function(Draft::of(module, entry, added), entry.function);
        }
        let last = |(id, all): &(FuncId, Range<PointId>)| (*id, PointId(all.end.0 - 1));
        let lasts: FxHashMap<_, _> = points.functions.iter().map(last).collect();
        for kernel in &module.kernels {
            let end = lasts.get(&module.own_function(kernel));
            points.ends.extend(end.map(|&end| (kernel.function, end)));
        }
        points
    }

    fn add_function(&mut self, draft: Draft, function: FuncId) {
        let start = self.points.next_key();
        let mut sorted: Vec<_> = draft.points.into_iter().enumerate().collect();
        sorted.sort_by_key(|(_, (rank, _))| *rank);
        let mut final_index = vec![0; sorted.len()];
        for (index, (_, point)) in sorted {
            final_index[index] = self.points.push(point).0;
        }
        let mut owners = draft.owners;
        for owner in owners.values_mut().flatten() {
            *owner = final_index[*owner as usize];
        }
        self.owners[function] = owners;
        self.functions
            .push((function, start..self.points.next_key()));
    }

    pub fn count(&self) -> u32 {
        self.points.len() as u32
    }

    pub fn iter(&self) -> impl Iterator<Item = (PointId, &StopPoint)> {
        self.points.iter()
    }

    /// Each function that has source, with its points.
    pub fn functions(&self) -> &[(FuncId, Range<PointId>)] {
        &self.functions
    }

    /// The last point of a kernel, as the user wrote it.
    pub fn end_of(&self, kernel: &Kernel) -> Option<PointId> {
        self.ends.get(&kernel.function).copied()
    }

    /// The entry of the function that a point is in.
    pub fn entry_of(&self, point: PointId) -> PointId {
        let index = self.functions.partition_point(|(_, all)| all.end <= point);
        self.functions[index].1.start
    }

    /// The point at which work-items halt before they run what lies at `point`.
    pub fn halting_point(&self, point: PointId) -> PointId {
        let owner = self.owner(self[point].places[0]);
        owner.expect("a point's instruction has an owner")
    }

    /// The points of a call stack of instructions, innermost first, without built-ins. A caller is
    /// shown at the point to which its call returns. Library code around the user's kernel, such as
    /// that of a reduction, is shown as that kernel's end.
    pub(crate) fn stack(&self, places: &[Place]) -> Vec<PointId> {
        if places.iter().all(|it| self.owner(*it).is_none()) {
            let end = places.last().and_then(|root| self.ends.get(&root.function));
            return Vec::from_iter(end.copied());
        }
        let mut places = places.iter().filter(|it| self.owner(**it).is_some());
        let innermost = places.next().copied();
        let callers = places.map(|call| Place {
            inst: call.inst + 1,
            ..*call
        });
        let places = innermost.into_iter().chain(callers);
        places.filter_map(|place| self.owner(place)).collect()
    }

    /// `None` inside a built-in.
    fn owner(&self, place: Place) -> Option<PointId> {
        let owners = &self.owners[place.function][place.block];
        owners.get(place.inst as usize).copied().map(PointId)
    }
}

impl Index<PointId> for StopPoints {
    type Output = StopPoint;

    fn index(&self, point: PointId) -> &StopPoint {
        &self.points[point]
    }
}

/// Orders a function's points: by part, then by statement, then by line within the statement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    part: Part,
    statement: (u32, u32),
    line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Entry,
    /// The statement that runs first, which debuggers expect straight after the entry.
    First,
    Rest,
    Exit,
}

/// One function's points, in the order in which they were met.
struct Draft<'a> {
    module: &'a Module,
    points: Vec<(Rank, StopPoint)>,
    owners: SecondaryMap<Block, Vec<u32>>,
    /// By the statement, and how many lines into it they are.
    continuations: FxHashMap<(u32, usize), u32>,
    exit: Option<u32>,
}

impl<'a> Draft<'a> {
    fn of(module: &'a Module, entry: Place, added: &FxHashMap<Place, PointKind>) -> Draft<'a> {
        let function: &Function = &module.functions[entry.function];
        let (points, owners) = (Vec::new(), SecondaryMap::new());
        let continuations = FxHashMap::default();
        let mut draft = Draft {
            module,
            points,
            owners,
            continuations,
            exit: None,
        };
        let graph = Graph::new(function);
        let mut last_statements = SecondaryMap::<Block, u32>::new();
        for &block in &graph.order {
            let mut statement = last_statements[graph.dominator(block)];
            let data = &function.blocks[block];
            for (index, inst) in data.insts.iter().enumerate() {
                let place = Place {
                    block,
                    inst: index as u32,
                    ..entry
                };
                let owner = match inst.op {
                    Op::Statement(scope) => {
                        let kind = added.get(&place).copied().unwrap_or(PointKind::Statement);
                        let (span, places) = (inst.span, vec![place]);
                        let point = StopPoint {
                            kind,
                            scope,
                            span,
                            places,
                        };
                        draft.add_point(point, &mut statement)
                    }
                    _ => draft.line_of(statement, inst.span),
                };
                draft.owners[block].push(owner);
            }
            let owner = draft.line_of(statement, data.end_span);
            draft.owners[block].push(owner);
            last_statements[block] = statement;
        }
        draft
    }

    /// Adds the point of an `Op::Statement`, and makes it the present `statement` if it starts one.
    fn add_point(&mut self, mut point: StopPoint, statement: &mut u32) -> u32 {
        let part = match point.kind {
            PointKind::Return(_) => {
                let line = self.line_of(*statement, point.span);
                let (rank, line) = &self.points[line as usize];
                point.span = line.span;
                return self.push(*rank, point);
            }
            PointKind::Exit => {
                if let Some(exit) = self.exit {
                    self.points[exit as usize].1.places.extend(point.places);
                    return exit;
                }
                self.exit = Some(self.points.len() as u32);
                Part::Exit
            }
            PointKind::Entry => Part::Entry,
            _ if self.points.len() == 1 => Part::First,
            _ => Part::Rest,
        };
        *statement = self.points.len() as u32;
        self.push(
            Rank {
                part,
                statement: (point.span.start, *statement),
                line: 0,
            },
            point,
        )
    }

    /// The point for the line of a statement on which a span starts.
    fn line_of(&mut self, statement: u32, span: Span) -> u32 {
        let Some((rank, point)) = self.points.get(statement as usize) else {
            return statement;
        };
        let file = &self.module.sources[span.file];
        let is_inside = point.kind == PointKind::Statement && point.span.to(span) == point.span;
        if !is_inside || span.file != point.span.file {
            return statement;
        }
        let line = file.line_index(span.start) - file.line_index(point.span.start);
        if line == 0 {
            return statement;
        }
        if let Some(&known) = self.continuations.get(&(statement, line)) {
            return known;
        }
        let continuation = StopPoint {
            kind: PointKind::Continuation,
            span,
            ..point.clone()
        };
        let index = self.push(Rank { line, ..*rank }, continuation);
        self.continuations.insert((statement, line), index);
        index
    }

    fn push(&mut self, rank: Rank, point: StopPoint) -> u32 {
        self.points.push((rank, point));
        self.points.len() as u32 - 1
    }
}
