//! Reads a module's debug information into its finished IR.
//!
//! The translator leaves every instruction at its place in the disassembly. This pass moves it to
//! the source, and adds statements, scopes, inlined calls, and the source's names and types. It
//! reads `OpLine`, `DebugInfo`, `OpenCL.DebugInfo.100` and `NonSemantic.Shader.DebugInfo.100` and
//! `.200`. Without any of them, each instruction of the disassembly is a statement.
//!
//! - It changes no result: what it adds to the code only writes variables that nothing reads.
//! - It never fails. What is malformed or unknown only loses a name or a line.
//! - A library's functions get no statements, so debuggers step over them and do not list them.

mod embedded;
mod entries;
mod extent;
mod files;
mod globals;
mod library;
mod locations;
mod parameters;
mod paths;
mod scopes;
mod statements;
mod types;
mod values;
mod variables;

use clstep_ir::{Block, Edge, FileRole, FuncId, Module, ScopeId, Terminator, Ty, Type, TypeId};
use rustc_hash::{FxHashMap, FxHashSet};

use self::entries::{Entry, tag};
use self::files::Files;
use self::locations::Locations;
use self::types::SourceTypes;
use self::variables::Naming;
use crate::names::Op;
use crate::translate::{Origins, Translator};
use crate::{Declarations, Function, Id};

struct Reader<'a> {
    declarations: &'a Declarations<'a>,
    module: &'a mut Module,
    origins: &'a Origins,
    files: Files<'a>,
    types: SourceTypes<'a>,
    pointees: FxHashMap<Id, TypeId>,
    /// The parameters and variables of each `DebugFunction`, in order.
    variables_of: FxHashMap<Id, Vec<Entry<'a>>>,
    inlined_functions: FxHashMap<Id, FuncId>,
    /// The class that each type of `this` points to.
    classes: FxHashMap<TypeId, Entry<'a>>,
    /// The names in each scope but the outermost ones.
    names_in_calls: FxHashSet<(ScopeId, &'a str)>,
}

/// One function of the module that was translated.
struct Translated<'a> {
    id: FuncId,
    source: &'a Function,
    locations: Locations,
}

pub(crate) fn apply<'a>(translator: &mut Translator<'a>) {
    let pointees = pointee_types(translator);
    let (declarations, binary) = (translator.declarations, translator.binary);
    let (module, origins) = (&mut *translator.module, &translator.origins);
    let translated = |source: &'a Function| {
        let id = *origins.functions.get(&source.id)?;
        let locations = Locations::read(declarations, source);
        Some(Translated {
            id,
            source,
            locations,
        })
    };
    let functions: Vec<_> = binary.functions().iter().filter_map(translated).collect();
    let sites = functions
        .iter()
        .flat_map(|it| it.locations.known().map(|it| it.site));
    let mut variables_of = FxHashMap::<_, Vec<_>>::default();
    for entry in binary
        .globals()
        .filter_map(|it| Entry::of(declarations, it)?.is(tag::LOCAL_VARIABLE))
    {
        if let Some(function) = entry.parent().and_then(Entry::function) {
            variables_of.entry(function.id).or_default().push(entry);
        }
    }
    let mut reader = Reader {
        declarations,
        module,
        origins,
        files: Files::new(declarations, sites),
        types: SourceTypes::default(),
        pointees,
        variables_of,
        inlined_functions: FxHashMap::default(),
        classes: FxHashMap::default(),
        names_in_calls: FxHashSet::default(),
    };
    reader.read(&functions);
}

/// A shader's types need no debug information. These are what its variables and parameters point
/// to, by the pointer's type.
fn pointee_types(translator: &mut Translator) -> FxHashMap<Id, TypeId> {
    let (declarations, mut types) = (translator.declarations, FxHashMap::default());
    let insts = translator.binary.instructions();
    let insts = insts.take_while(|_| declarations.binary.is_shader());
    for inst in insts.filter(|it| matches!(it.op, Op::Variable | Op::FunctionParameter)) {
        if let Ok(pointee) =
            (declarations.ty(inst.result_type)).and_then(|it| declarations.pointee(it))
        {
            types.insert(inst.result_type, translator.ir_type(&pointee));
        }
    }
    types
}

impl<'a> Reader<'a> {
    fn read(&mut self, functions: &[Translated<'a>]) {
        let stepped_over = self.find_library_code(functions);
        let is_shader = self.declarations.binary.is_shader();
        let built_ins = self.used_built_ins();
        let kernels = self.origins.kernels.clone();
        let kernels: FxHashMap<_, _> = kernels
            .map(|it| (self.module.kernels[it].function, it))
            .collect();
        let mut passed = FxHashMap::<FuncId, Vec<_>>::default();
        for &(function, variable, pointer) in &self.origins.passed {
            passed
                .entry(function)
                .or_default()
                .push((variable, pointer));
        }
        let mut roots = FxHashMap::default();
        for Translated {
            id,
            source,
            locations,
        } in functions
        {
            join_entry(&mut self.module.functions[*id]);
            let mut scopes = self.open_scopes(*id, locations);
            roots.extend(scopes.entry.map(|it| (it.id, scopes.root)));
            let is_stepped = scopes.is_users() || !stepped_over.contains(id);
            let mut naming = Naming {
                id: *id,
                source,
                scopes: &mut scopes,
                locations,
                additions: Default::default(),
                taken: FxHashSet::default(),
            };
            self.name_variables(&mut naming);
            if is_shader {
                self.name_shaders_globals(
                    &mut naming,
                    passed.remove(id).unwrap_or_default(),
                    &built_ins,
                );
            } else if let Some(&kernel) = kernels.get(id) {
                self.name_parameters(kernel, source);
                if is_stepped {
                    self.hold_parameters(&mut naming, kernel);
                }
            }
            let additions = naming.additions;
            self.place_code(*id, &mut scopes, locations, additions, is_stepped);
            if let Some(ty) = scopes.entry.and_then(|it| self.return_type(*id, it)) {
                self.module.functions[*id].return_type = Some(ty);
            }
        }
        self.name_globals(&roots);
        if is_shader {
            self.name_constants();
        }
        self.finish_types();
        for function in functions {
            paths::name_arrays(self.module, function.id);
            if is_shader && function.locations.known().next().is_some() {
                paths::place_accesses(self.module, function.id);
            }
        }
    }

    /// The functions of those kernels that have code of the user's. Where there is any, code without
    /// lines counts as a library's.
    fn find_library_code(&mut self, functions: &[Translated]) -> FxHashSet<FuncId> {
        let users = functions
            .iter()
            .filter(|it| self.has_users_code(&it.locations));
        let users: FxHashSet<FuncId> = users.map(|it| it.id).collect();
        if users.is_empty() {
            return users;
        }
        (self.module.sources).set_role(self.origins.listing.file, FileRole::Library);
        let kernels = &self.module.kernels[self.origins.kernels.clone()];
        let reached = kernels
            .iter()
            .map(|it| self.module.reached_from(it.function));
        reached
            .filter(|all| all.iter().any(|it| users.contains(it)))
            .flatten()
            .collect()
    }

    /// Only one that is returned as its lanes, which a debugger shows after stepping out.
    fn return_type(&mut self, function: FuncId, entry: Entry<'a>) -> Option<TypeId> {
        let ty = self.source_type(entry.entry(1)?.entry(1)?)?;
        let (lane, count) = match *self.module.types.resolve(ty) {
            Type::Scalar(scalar) => (scalar.ty(), 1),
            Type::Vector(scalar, lanes) => (scalar.ty(), lanes.into()),
            Type::Pointer { .. } => (Ty::Ptr, 1),
            _ => return None,
        };
        (self.module.functions[function].results == vec![lane; count]).then_some(ty)
    }

    fn pointee_type(&self, pointer: Id) -> Option<TypeId> {
        let ty = self
            .declarations
            .binary
            .definition(pointer)
            .ok()?
            .result_type;
        self.pointees.get(&ty).copied()
    }
}

/// The translator starts each function with a block of its own, but debuggers expect the first
/// statement in the first block.
fn join_entry(function: &mut clstep_ir::Function) {
    let Terminator::Jump(Edge {
        block: next,
        ref args,
    }) = function.blocks[Block::ENTRY].end
    else {
        return;
    };
    let edges = function.blocks.values().flat_map(|it| it.end.edges());
    if args.is_empty() && edges.filter(|it| it.block == next).count() == 1 {
        let mut joined = std::mem::take(&mut function.blocks[next]);
        let entry = std::mem::take(&mut function.blocks[Block::ENTRY]);
        joined.insts.splice(..0, entry.insts);
        joined.params = entry.params;
        function.blocks[Block::ENTRY] = joined;
    }
}
