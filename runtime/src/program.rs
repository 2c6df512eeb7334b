//! A built program: its module, its lasting variables, and the code made for it so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use clstep_ir::address::{self, Allocation};
use clstep_ir::{FuncId, Kernel, Module, Op, Space, Span, VarId, Verified};
use clstep_jit::{Code, CompileError};
use clstep_passes::{
    Batching, Given, Influence, Options, Rewrite, Summary, Unit, Usage, ValueFlow,
};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::constructors::construct;
use crate::{AllocationTable, Buffer, LaunchError, View};

/// We run on the host program's threads, whose stacks may be small.
const COMPILER_STACK: usize = 64 << 20;

/// Compiling takes about 2 KB of memory for each operation.
const MAX_KERNEL_SIZE: usize = 750_000;

pub struct Program {
    module: Arc<Verified>,
    storage: BTreeMap<VarId, Arc<Buffer>>,
    host: Option<Hosted>,
    rewrite: Option<Arc<Rewrite>>,
    compiled: Arc<Mutex<Compilations>>,
    analyses: Arc<Mutex<Analyses>>,
}

/// What a program has from its host program.
#[derive(Clone)]
struct Hosted {
    table: Arc<AllocationTable>,
    /// See [`Program::owner_of_local`].
    owner: Arc<Buffer>,
}

/// What has been worked out to judge and explain faults, which later launches are likely to repeat.
#[derive(Default)]
struct Analyses {
    influences: FxHashMap<(FuncId, Span), Influence>,
    /// By kernel. `None` if it could not be prepared.
    units: FxHashMap<usize, Option<Unit>>,
    atomics: FxHashMap<usize, bool>,
    loops: FxHashMap<usize, bool>,
    sizes: FxHashMap<(usize, Space), u64>,
    usages: FxHashMap<(usize, Vec<Given>), Arc<Usage>>,
    reaches: FxHashMap<(usize, Span), Arc<ValueFlow>>,
    adapting: FxHashMap<usize, FxHashSet<Span>>,
}

type Compilations = FxHashMap<(usize, Options), Arc<Compilation>>;
type Compilation = OnceLock<Result<Arc<Compiled>, LaunchError>>;

/// A kernel, compiled for one way of running it.
pub(crate) struct Compiled {
    pub unit: Unit,
    pub summary: Summary,
    pub code: Code,
}

impl Compiled {
    /// Whether several groups run as one.
    pub fn is_packed(&self) -> bool {
        let wide = self.unit.wide.as_ref();
        wide.is_some_and(|wide| matches!(wide.batching, Batching::Packs(..)))
    }
}

impl Program {
    /// A program whose launches stand alone: none meets a pointer that another has left.
    pub fn new(module: impl Into<Arc<Verified>>) -> Result<Arc<Program>, LaunchError> {
        construct(Program::bare(module.into(), None, None).with_storage(&BTreeMap::new())?)
    }

    /// One of a host's programs, which all share its table.
    pub fn in_host(
        module: impl Into<Arc<Verified>>,
        table: &Arc<AllocationTable>,
    ) -> Result<Arc<Program>, LaunchError> {
        let (table, owner) = (table.clone(), Buffer::uninitialized(1)?);
        let program = Program::bare(module.into(), Some(Hosted { table, owner }), None);
        construct(program.with_storage(&BTreeMap::new())?)
    }

    /// A program that shares this one's program-scope variables. `module` must be a rewritten copy
    /// of this one's that keeps them.
    pub fn with_module(
        &self,
        module: impl Into<Arc<Verified>>,
    ) -> Result<Arc<Program>, LaunchError> {
        Program::bare(module.into(), self.host.clone(), self.rewrite.clone())
            .with_storage(&self.storage)
    }

    /// Likewise, for a program whose functions are edited whenever a kernel is compiled.
    pub fn with_rewrite(&self, rewrite: Arc<Rewrite>) -> Arc<Program> {
        Arc::new(Program {
            storage: self.storage.clone(),
            ..Program::bare(self.module.clone(), self.host.clone(), Some(rewrite))
        })
    }

    /// The same program and code, with these buffers for some of its program-scope variables.
    pub fn with_variables(
        &self,
        variables: impl IntoIterator<Item = (VarId, Arc<Buffer>)>,
    ) -> Arc<Program> {
        Arc::new(Program {
            storage: self.storage.clone().into_iter().chain(variables).collect(),
            compiled: self.compiled.clone(),
            analyses: self.analyses.clone(),
            ..Program::bare(self.module.clone(), self.host.clone(), self.rewrite.clone())
        })
    }

    /// The same program and code, with the program-scope variables of the one that it was made from,
    /// or of a copy of that.
    pub(crate) fn with_storage_of(&self, other: &Program) -> Arc<Program> {
        self.with_variables(other.storage.clone())
    }

    fn bare(module: Arc<Verified>, host: Option<Hosted>, rewrite: Option<Arc<Rewrite>>) -> Program {
        Program {
            module,
            storage: BTreeMap::new(),
            host,
            rewrite,
            compiled: Arc::default(),
            analyses: Arc::default(),
        }
    }

    /// Gives each program-scope variable its storage: that in `shared`, or else a new one.
    fn with_storage(
        mut self,
        shared: &BTreeMap<VarId, Arc<Buffer>>,
    ) -> Result<Arc<Program>, LaunchError> {
        let mut new = Vec::new();
        for (id, variable) in &self.module.variables {
            if matches!(variable.space, Space::Global | Space::Constant) {
                let size = self.module.types.size(variable.ty);
                let buffer = match shared.get(&id).filter(|buffer| buffer.size() == size) {
                    Some(buffer) => buffer.clone(),
                    None => {
                        new.push(id);
                        Buffer::uninitialized(size)?
                    }
                };
                self.storage.insert(id, buffer);
            }
        }
        for id in new {
            let (buffer, initial) = (&self.storage[&id], &self.module.variables[id].initial);
            buffer.mark_written(0..buffer.size());
            buffer.write(0, &initial.bytes);
            for pointer in &initial.pointers {
                let target = address::advance(
                    address::base_of(self.tag(pointer.target)?),
                    pointer.addend as u64,
                );
                buffer.write(pointer.offset, &target.to_le_bytes());
            }
        }
        Ok(Arc::new(self))
    }

    pub(crate) fn table(&self) -> Option<&AllocationTable> {
        self.host.as_ref().map(|host| &*host.table)
    }

    pub(crate) fn tag(&self, variable: VarId) -> Result<u32, LaunchError> {
        match self.table().zip(self.owner_of_variable(variable)) {
            Some((table, owner)) => table.tag(&owner),
            None => Ok(Allocation::Variable(variable).number()),
        }
    }

    /// What the table knows a variable by; `None` for a private one.
    pub(crate) fn owner_of_variable(&self, variable: VarId) -> Option<View> {
        match self.storage(variable) {
            Some(buffer) => Some(View::whole(buffer.clone())),
            None if self.module.variables.get(variable)?.space == Space::Local => {
                self.owner_of_local(None, Allocation::Variable(variable))
            }
            None => None,
        }
    }

    /// Local memory has no buffer that could own its tag, so the program lends one. A parameter's
    /// number is its kernel's own, so it needs `kernel` too.
    pub(crate) fn owner_of_local(
        &self,
        kernel: Option<usize>,
        allocation: Allocation,
    ) -> Option<View> {
        Some(View {
            offset: kernel.map_or(0, |it| it as u64),
            size: allocation.number().into(),
            ..View::whole(self.host.as_ref()?.owner.clone())
        })
    }

    /// The pointer to a variable that kernels see; for a private one, in work-item 0.
    /// If the table is full, no kernel that takes an address can be launched, so any will do.
    pub fn address_of(&self, variable: VarId) -> u64 {
        let number = Allocation::Variable(variable).number();
        address::base_of(self.tag(variable).unwrap_or(number))
    }

    /// Where the value of a read can go in a kernel.
    pub(crate) fn influence(&self, kernel: &Kernel, read: Span) -> Influence {
        let find = || Influence::of(&self.module, kernel.function, read);
        let influences = &mut self.analyses.lock().influences;
        influences
            .entry((kernel.function, read))
            .or_insert_with(find)
            .clone()
    }

    pub(crate) fn usage(&self, kernel: usize, given: Vec<Given>) -> Arc<Usage> {
        let analyse = || {
            self.check_size(kernel)?;
            let unit = clstep_passes::for_usage(&self.module, kernel, &given);
            Ok(Usage::of(&unit))
        };
        let find = || on_large_stack(analyse).unwrap_or_else(|_| Usage::unknown());
        let usages = &mut self.analyses.lock().usages;
        usages
            .entry((kernel, given.clone()))
            .or_insert_with(|| find().into())
            .clone()
    }

    /// The operations that the value of a read reaches in a kernel.
    pub(crate) fn reach(&self, kernel: usize, read: Span) -> Arc<ValueFlow> {
        let Analyses { units, reaches, .. } = &mut *self.analyses.lock();
        let unit = units
            .entry(kernel)
            .or_insert_with(|| self.for_analysis(kernel));
        let find = || {
            unit.as_ref()
                .map(|unit| ValueFlow::of(&self.module, unit, read))
        };
        let reach = reaches.entry((kernel, read));
        reach
            .or_insert_with(|| find().unwrap_or_default().into())
            .clone()
    }

    /// Whether the bytes that an access reaches may be laid out to suit any local size.
    pub(crate) fn adapts_to_local_size(&self, kernel: usize, access: Span) -> bool {
        let Analyses {
            units, adapting, ..
        } = &mut *self.analyses.lock();
        let Some(unit) = units
            .entry(kernel)
            .or_insert_with(|| self.for_analysis(kernel))
        else {
            return true;
        };
        let find = || clstep_passes::adapting_to_local_size(&self.module, unit);
        adapting
            .entry(kernel)
            .or_insert_with(find)
            .contains(&access)
    }

    fn for_analysis(&self, kernel: usize) -> Option<Unit> {
        on_large_stack(|| Ok(clstep_passes::for_analysis(&self.module, kernel))).ok()
    }

    pub fn shared_module(&self) -> &Arc<Verified> {
        &self.module
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Whether a kernel, or anything that it calls, has an atomic operation.
    pub fn has_atomics(&self, kernel: usize) -> bool {
        let module = self.module();
        let find = || {
            let functions = clstep_passes::callees_first(module, module.kernels[kernel].function);
            let mut insts = functions
                .iter()
                .flat_map(|&id| module.functions[id].insts());
            insts.any(|inst| matches!(inst.op, Op::Atomic(_)))
        };
        *(self.analyses.lock().atomics.entry(kernel)).or_insert_with(find)
    }

    /// Likewise for a loop or a barrier.
    pub(crate) fn has_loops_or_barriers(&self, kernel: usize) -> bool {
        let has_loop = |id: FuncId| {
            let mut blocks = self.module.functions[id].blocks.iter();
            !self.module.functions[id].is_builtin
                && blocks.any(|(block, data)| {
                    data.end.edges().any(|edge| edge.block <= block)
                        || data.insts.iter().any(|inst| {
                            matches!(
                                inst.op,
                                Op::Barrier(_) | Op::WaitForCopies | Op::Collective { .. }
                            )
                        })
                })
        };
        let find = || self.functions_of(kernel).into_iter().any(has_loop);
        *(self.analyses.lock().loops.entry(kernel)).or_insert_with(find)
    }

    /// A kernel's function, and all that it may call.
    pub fn functions_of(&self, kernel: usize) -> Vec<FuncId> {
        clstep_passes::callees_first(&self.module, self.module.kernels[kernel].function)
    }

    /// The index of a kernel.
    pub fn find_kernel(&self, name: &str) -> Option<usize> {
        self.module
            .kernels
            .iter()
            .position(|kernel| kernel.name == name)
    }

    /// The bytes that a kernel's variables, and those of its callees, take in an address space.
    pub fn memory_used(&self, kernel: usize, space: Space) -> u64 {
        let find = || self.add_up_variables(kernel, space);
        *(self.analyses.lock().sizes.entry((kernel, space))).or_insert_with(find)
    }

    fn add_up_variables(&self, kernel: usize, space: Space) -> u64 {
        let module = self.module();
        let functions = clstep_passes::callees_first(module, module.kernels[kernel].function);
        let insts = functions
            .into_iter()
            .flat_map(|id| module.functions[id].insts());
        let used: BTreeSet<_> = insts
            .filter_map(|inst| {
                if let Op::Address(id) = inst.op {
                    Some(id)
                } else {
                    None
                }
            })
            .collect();
        let variables = used
            .into_iter()
            .map(|id| &module.variables[id])
            .filter(|variable| variable.space == space);
        variables
            .map(|variable| module.types.size(variable.ty))
            .fold(0, u64::saturating_add)
    }

    /// The storage of a program-scope variable, which lasts from launch to launch.
    pub fn storage(&self, variable: VarId) -> Option<&Arc<Buffer>> {
        self.storage.get(&variable)
    }

    fn check_size(&self, kernel: usize) -> Result<(), LaunchError> {
        let Kernel { name, function, .. } = &self.module.kernels[kernel];
        let reached = clstep_passes::callees_first(&self.module, *function).into_iter();
        let size: usize = reached
            .map(|id| self.module.functions[id].insts().count())
            .sum();
        if size > MAX_KERNEL_SIZE {
            return Err(LaunchError::TooLarge(format!(
                "`{name}` and what it calls have {size} operations, but the limit is {MAX_KERNEL_SIZE}"
            )));
        }
        Ok(())
    }

    pub(crate) fn compile(
        &self,
        kernel: usize,
        options: Options,
    ) -> Result<Arc<Compiled>, LaunchError> {
        let mut known = self.compiled.lock();
        let compilation = known.entry((kernel, options.clone())).or_default().clone();
        drop(known);
        let compile = || {
            self.check_size(kernel)?;
            let unit =
                clstep_passes::prepare(&self.module, kernel, &options, self.rewrite.as_deref());
            let code =
                Code::compile(&self.module, &unit, options.flavour).map_err(
                    |error| match error {
                        CompileError::Processor(_) => LaunchError::Unsupported(error.to_string()),
                        CompileError::FrameTooLarge(_) => LaunchError::TooLarge(error.to_string()),
                        CompileError::Cranelift(_) => LaunchError::Internal(error.to_string()),
                    },
                )?;
            Ok(Arc::new(Compiled {
                summary: Summary::of(&unit),
                unit,
                code,
            }))
        };
        compilation.get_or_init(|| on_large_stack(compile)).clone()
    }
}

fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, LaunchError> + Send,
) -> Result<T, LaunchError> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(COMPILER_STACK);
        let thread = builder.spawn_scoped(scope, work).map_err(|error| {
            LaunchError::Internal(format!("cannot start the compiler: {error}"))
        })?;
        let failed = |_| Err(LaunchError::Internal("the compiler failed".into()));
        thread.join().unwrap_or_else(failed)
    })
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_list()
            .entries(self.module.kernels.iter().map(|kernel| &kernel.name))
            .finish()
    }
}
