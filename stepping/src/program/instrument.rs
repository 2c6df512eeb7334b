//! Adds the stop points that debuggers expect besides statements: where a function is entered,
//! where it is left, and where a call comes back.

use clstep_ir::{
    Access, Block, FuncId, Function, Graph, Inlined, Inst, Module, Op, ScopeId, Space, Span,
    Terminator, Ty, TypeId, Value, Values, VarId, Variable,
};
use clstep_runtime::stepping::Place;
use rustc_hash::{FxHashMap, FxHashSet};

use super::PointKind;

/// What was added to a module.
#[derive(Default)]
pub struct Added {
    pub points: FxHashMap<Place, PointKind>,
    /// The hidden variable that keeps each function's last result, for a debugger to show after stepping out.
    pub results: FxHashMap<FuncId, VarId>,
}

pub fn add(module: &mut Module) -> Added {
    let mut added = Added::default();
    let bodies = module
        .scopes
        .iter()
        .filter(|(_, scope)| scope.parent.is_none());
    let bodies: FxHashMap<FuncId, (ScopeId, Span)> = bodies
        .filter(|(_, scope)| module.functions[scope.function].first_statement().is_some())
        .map(|(id, scope)| (scope.function, (id, scope.span)))
        .collect();
    let stopping = with_callers(module, bodies.keys().copied());
    for id in module.functions.keys() {
        let Some(&(scope, body)) = bodies.get(&id) else {
            continue;
        };
        let result = module.functions[id]
            .return_type
            .map(|ty| add_result(module, id, ty));
        added
            .results
            .extend(result.map(|result| (id, result.variable)));
        let function = &mut module.functions[id];
        let closing_brace = Span {
            start: body.end.saturating_sub(1),
            ..body
        };
        let graph = Graph::new(function);
        let mut last_scopes = FxHashMap::default();
        for &block in &graph.order {
            let inherited = last_scopes.get(&graph.dominator(block)).copied();
            let mut rewrite = Rewrite {
                place: Place {
                    function: id,
                    block,
                    inst: 0,
                },
                scope: inherited.unwrap_or(scope),
                insts: Vec::new(),
                points: &mut added.points,
            };
            let mut insts = std::mem::take(&mut function.blocks[block].insts)
                .into_iter()
                .peekable();
            if block == Block::ENTRY {
                // The parameters are stored before the first statement.
                while let Some(inst) = insts.next_if(|inst| !matches!(inst.op, Op::Statement(_))) {
                    rewrite.insts.push(inst);
                }
                rewrite.point(PointKind::Entry, scope, function.span);
            }
            for inst in insts {
                rewrite.copy(inst, |callee| stopping.contains(&callee));
            }
            if let Terminator::Return(values) = function.blocks[block].end.clone() {
                if let Some(result) = result {
                    rewrite
                        .insts
                        .extend(result.keep(function, &values, closing_brace));
                }
                rewrite.point(PointKind::Exit, scope, closing_brace);
            }
            last_scopes.insert(block, rewrite.scope);
            function.blocks[block].insts = rewrite.insts;
        }
    }
    added
}

/// Some functions, and all that lead to them: a library's function may call back into the user's.
fn with_callers(module: &Module, functions: impl Iterator<Item = FuncId>) -> FxHashSet<FuncId> {
    let mut callers = FxHashMap::<FuncId, Vec<FuncId>>::default();
    for (caller, function) in &module.functions {
        for inst in function.insts() {
            if let Op::Call(callee) = inst.op {
                callers.entry(callee).or_default().push(caller);
            }
        }
    }
    let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(functions));
    while let Some(id) = pending.pop() {
        found.insert(id);
        pending.extend(callers.remove(&id).unwrap_or_default());
    }
    found
}

/// The new instructions of one block.
struct Rewrite<'a> {
    place: Place,
    scope: ScopeId,
    insts: Vec<Inst>,
    points: &'a mut FxHashMap<Place, PointKind>,
}

impl Rewrite<'_> {
    fn copy(&mut self, inst: Inst, may_stop: impl Fn(FuncId) -> bool) {
        let (op, span) = (inst.op.clone(), inst.span);
        self.insts.push(inst);
        match op {
            Op::Statement(scope) => self.scope = scope,
            Op::Call(callee) if may_stop(callee) => {
                self.point(PointKind::Return(callee), self.scope, span);
            }
            _ => {}
        }
    }

    fn point(&mut self, kind: PointKind, scope: ScopeId, span: Span) {
        self.points.insert(
            Place {
                inst: self.insts.len() as u32,
                ..self.place
            },
            kind,
        );
        self.insts.push(inst(Op::Statement(scope), &[], &[], span));
    }
}

#[derive(Clone, Copy)]
struct ResultVariable {
    variable: VarId,
    ty: TypeId,
    align: u32,
}

fn add_result(module: &mut Module, function: FuncId, ty: TypeId) -> ResultVariable {
    let align = module.types.align(ty);
    let variable = module.variables.push(Variable {
        name: String::new(),
        ty,
        space: Space::Private,
        align,
        span: module.functions[function].span,
        scope: None,
        is_parameter: false,
        initial: Default::default(),
    });
    ResultVariable {
        variable,
        ty,
        align,
    }
}

impl ResultVariable {
    /// The instructions that copy what a function returns into the variable.
    fn keep(self, function: &mut Function, values: &[Value], span: Span) -> [Inst; 2] {
        let pointer = function.values.push(Ty::Ptr);
        let (op, sources) = match values {
            [] => (
                Op::Copy {
                    ty: self.ty,
                    align: self.align,
                },
                &function.params()[..1],
            ),
            lanes => (Op::Store(Access::aligned(self.align)), lanes),
        };
        [
            inst(Op::Address(self.variable), &[], &[pointer], span),
            inst(op, &[&[pointer], sources].concat(), &[], span),
        ]
    }
}

fn inst(op: Op, args: &[Value], results: &[Value], span: Span) -> Inst {
    let (args, results) = (Values::from_slice(args), Values::from_slice(results));
    Inst {
        op,
        args,
        results,
        span,
        inlined: Inlined::default(),
        freedom: None,
    }
}
