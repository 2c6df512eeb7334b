//! The module that units are lowered into, and the checks that need all of them.

use clstep_builtins::Emitter;
use clstep_ir::{
    Builder, FileId, FuncId, Function, Initializer, Module, Op, Space, Span, TypeId, VarId,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attributes::Attributes;
use super::printf::DynamicPrint;
use super::variables::Definition;
use crate::diagnostics::Diagnostics;
use crate::limits::MAX_CALL_DEPTH;
use crate::source::Parsed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Linkage {
    Internal,
    /// Any number of units may define it.
    Inline,
    External,
}

/// What the declarations of a function say, in the types of the unit that declared it last.
#[derive(Clone, Debug, Default)]
pub(super) struct Declared {
    pub params: Vec<TypeId>,
    /// `None` for the body of a built-in.
    pub result: Option<TypeId>,
    pub is_kernel: bool,
    pub is_overloadable: bool,
    pub attributes: Attributes,
    /// How it is defined, and by which unit.
    pub definition: Option<(Linkage, u32)>,
}

#[derive(Default)]
pub(crate) struct Linker {
    pub module: Module,
    pub(super) emitter: Emitter,
    pub(super) unit_count: u32,
    /// The module's numbers for the present unit's generations of macros.
    pub(super) macro_generations: std::ops::Range<u32>,
    /// How much code and how many initialised bytes there are so far.
    pub(super) code_size: usize,
    pub(super) contents_bytes: u64,
    pub(super) functions: SecondaryMap<FuncId, Declared>,
    pub(super) definitions: SecondaryMap<VarId, Definition>,
    pub(super) external_functions: FxHashMap<String, FuncId>,
    pub(super) external_variables: FxHashMap<String, VarId>,
    /// For each constant that an earlier unit has defined too, that earlier definition.
    pub(super) repeated_constants: FxHashMap<VarId, VarId>,
    pub(super) private_constants: FxHashMap<VarId, Initializer>,
    pub(super) defined_tags: FxHashSet<TypeId>,
    pub(super) type_depths: SecondaryMap<TypeId, u32>,
    pub(super) dynamic_prints: Vec<DynamicPrint>,
}

/// What expressions that are compiled later need to know of the functions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signatures(SecondaryMap<FuncId, Declared>);

impl Linker {
    /// A linker that adds to a finished module, for expressions that are compiled later.
    pub fn resume(module: Module, signatures: &Signatures) -> Linker {
        Linker {
            module,
            functions: signatures.0.clone(),
            ..Linker::default()
        }
    }

    /// Starts a unit, and tells how many files came before its own.
    pub(super) fn add_sources(&mut self, unit: &Parsed) -> u32 {
        self.unit_count += 1;
        let earlier = self.module.sources.append(&unit.cx.sources);
        let (cx, first) = (&unit.cx, self.macro_generations.end);
        self.macro_generations = first..first + cx.macros.generation() + 1;
        let macros = cx.macros.debug_info(&cx.sources, &cx.names, first);
        self.module.macros.extend(macros);
        for (from, build) in unit.builds.iter() {
            let file = FileId::from_u32(earlier + from.file.as_u32());
            self.module.builds.set(Span { file, ..from }, build);
        }
        earlier
    }

    pub(super) fn is_defined_by_this_unit(&self, function: FuncId) -> bool {
        self.functions[function]
            .definition
            .is_some_and(|(_, unit)| unit == self.unit_count)
    }

    /// Whether its address is the same for every work-item, and known at build time.
    pub(super) fn is_static(&self, variable: VarId) -> bool {
        matches!(
            self.module.variables[variable].space,
            Space::Constant | Space::Global
        )
    }

    /// The bytes of a variable that the program cannot change.
    pub(super) fn constant_contents(&self, id: VarId) -> Option<&Initializer> {
        let variable = &self.module.variables[id];
        match variable.space {
            Space::Constant if self.definitions[id] == Definition::Complete => {
                Some(&variable.initial)
            }
            Space::Private => self.private_constants.get(&id),
            _ => None,
        }
    }

    pub fn define_dynamic_prints(&mut self) {
        for print in std::mem::take(&mut self.dynamic_prints) {
            print.define(&mut self.module);
        }
    }

    /// Reports recursion, and what kernels use but no unit defines.
    pub fn finish(mut self, diagnostics: &mut Diagnostics) -> (Module, Signatures) {
        self.define_dynamic_prints();
        let mut walk = CallWalk {
            linker: &self,
            diagnostics,
            heights: SecondaryMap::new(),
            path: Vec::new(),
            needs_definitions: true,
            seen_variables: FxHashSet::default(),
        };
        self.module
            .kernels
            .iter()
            .for_each(|kernel| walk.visit(kernel.function));
        walk.needs_definitions = false;
        self.module
            .functions
            .keys()
            .for_each(|function| walk.visit(function));

        for (id, function) in self.module.functions.iter_mut() {
            if is_missing(&self.functions[id]) {
                *function = unsupported_body(function);
            }
        }
        (self.module, Signatures(self.functions))
    }
}

fn is_missing(function: &Declared) -> bool {
    function.result.is_some() && function.definition.is_none()
}

fn unsupported_body(prototype: &Function) -> Function {
    let mut code = Builder::new(prototype.clone());
    let what = format!("a call of `{}`, which is not defined", prototype.name);
    let results = code.inst(Op::Unsupported(what.into()), &[], &prototype.results);
    code.ret(&results);
    code.function
}

/// A depth-first walk over calls, which never goes deeper than calls may nest.
struct CallWalk<'a> {
    linker: &'a Linker,
    diagnostics: &'a mut Diagnostics,
    /// The longest chain of calls from each function that has been visited, itself included.
    heights: SecondaryMap<FuncId, Option<usize>>,
    path: Vec<FuncId>,
    needs_definitions: bool,
    seen_variables: FxHashSet<VarId>,
}

impl CallWalk<'_> {
    fn visit(&mut self, id: FuncId) {
        if self.heights[id].is_some() {
            return;
        }
        self.path.push(id);
        let mut height = 1;
        for inst in self.linker.module.functions[id].insts() {
            match inst.op {
                Op::Call(callee) => height = height.max(1 + self.follow(callee, inst.span)),
                Op::Address(variable)
                    if self.needs_definitions && self.linker.is_static(variable) =>
                {
                    self.require_variable(variable, inst.span);
                }
                _ => {}
            }
        }
        self.path.pop();
        self.heights[id] = Some(height);
    }

    /// Checks one call, and gives the height of its callee.
    fn follow(&mut self, callee: FuncId, span: Span) -> usize {
        let name = |id: &FuncId| self.linker.module.functions[*id].name.as_str();
        let problem = if let Some(start) = self.path.iter().position(|&open| open == callee) {
            let cycle: Vec<_> = self.path[start..]
                .iter()
                .chain([&callee])
                .map(name)
                .collect();
            format!("OpenCL C has no recursion: {}", cycle.join(" calls "))
        } else if self.needs_definitions
            && is_missing(&self.linker.functions[callee])
            // A vendor's compiler would define it, so it fails only the launch that reaches it.
            && !name(&callee).starts_with("__builtin_")
        {
            format!("`{}` is declared, but not defined", name(&callee))
        } else if self.path.len() + self.heights[callee].unwrap_or(1) > MAX_CALL_DEPTH {
            format!("calls nest more than {MAX_CALL_DEPTH} deep")
        } else {
            self.visit(callee);
            return self.heights[callee].unwrap_or(1);
        };
        self.diagnostics.error(span.into(), problem);
        0
    }

    fn require_variable(&mut self, first: VarId, span: Span) {
        let mut pending = vec![first];
        while let Some(id) = pending.pop() {
            if !self.seen_variables.insert(id) {
                continue;
            }
            let variable = &self.linker.module.variables[id];
            if self.linker.definitions[id] == Definition::Missing {
                let name = &variable.name;
                self.diagnostics.error(
                    span.into(),
                    format!("`{name}` is declared, but not defined"),
                );
            }
            pending.extend(
                variable
                    .initial
                    .pointers
                    .iter()
                    .map(|pointer| pointer.target),
            );
        }
    }
}
