//! Compiles a kernel, and owns its machine code.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Range;

use clstep_ir::machine::Machine;
use clstep_ir::{FuncId, Op, Verified};
use clstep_passes::{Flavour, Unit, reaching};
use cranelift_codegen::ir::{
    AbiParam, FuncRef, Function, InstBuilder, MemFlagsData, Signature, types,
};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module as _, ModuleError};

use crate::abi::status;
use crate::emit::emit;
use crate::{Batch, Context, Layout, Site};

/// Past this many instructions in one function, optimising takes longer than it is likely to save.
const MAX_OPTIMIZED_SIZE: usize = 16_000;
/// Frames are addressed with 32-bit offsets.
const MAX_FRAME_SIZE: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("kernels cannot run on this processor: {0}")]
    Processor(&'static str),
    #[error("the kernel's private variables take {0} bytes, but the limit is {MAX_FRAME_SIZE}")]
    FrameTooLarge(u64),
    #[error("cannot generate code: {0:?}")]
    Cranelift(Box<ModuleError>),
}

impl From<ModuleError> for CompileError {
    fn from(error: ModuleError) -> CompileError {
        CompileError::Cranelift(Box::new(error))
    }
}

type Entry = unsafe extern "C" fn(*mut Context, *const Batch, *const Batch) -> u32;

pub struct Code {
    pub layout: Layout,
    /// Those of a function are in the order in which work-items in lockstep pass them.
    pub sites: Vec<Site>,
    /// The sites within each loop.
    pub loops: Vec<Range<usize>>,
    /// Whether a batch can be suspended, and so needs a frame of its own.
    pub suspends: bool,
    entry: Entry,
    _memory: Memory,
}

/// Dropping a `JITModule` would leak its code.
struct Memory(ManuallyDrop<JITModule>);

// SAFETY: once the code is finalised, the module is touched again only to be freed.
unsafe impl Sync for Memory {}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the code is only reached through the `Code` that is being dropped.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() }
    }
}

/// What the functions of one kernel share while they are emitted.
pub(crate) struct Shared<'a> {
    pub source: &'a Verified,
    pub unit: &'a Unit,
    pub flavour: Flavour,
    pub module: &'a mut JITModule,
    pub ids: BTreeMap<FuncId, cranelift_module::FuncId>,
    pub trampoline: cranelift_module::FuncId,
    pub suspending: BTreeSet<FuncId>,
    pub layout: Layout,
    pub sites: Vec<Site>,
    pub loops: Vec<Range<usize>>,
}

impl Shared<'_> {
    /// Makes a function callable from another, by its whole address: each is allocated on its own,
    /// and a host's other mappings can put them further apart than a near call reaches.
    pub fn import(&mut self, id: cranelift_module::FuncId, caller: &mut Function) -> FuncRef {
        let callee = self.module.declare_func_in_func(id, caller);
        caller.dfg.ext_funcs[callee].colocated = false;
        callee
    }
}

impl Code {
    pub fn compile(source: &Verified, unit: &Unit, flavour: Flavour) -> Result<Code, CompileError> {
        let layout = Layout::new(source, unit, flavour);
        if layout.frame_size > MAX_FRAME_SIZE {
            return Err(CompileError::FrameTooLarge(layout.frame_size));
        }
        let builder = JITBuilder::with_isa(
            target(unit, flavour)?,
            cranelift_module::default_libcall_names(),
        );
        let mut memory = Memory(ManuallyDrop::new(JITModule::new(builder)));
        let module = &mut *memory.0;
        let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
        let trampoline = define_trampoline(module, &mut context, &mut scratch)?;
        let signatures = [1, 3].map(|count| {
            signature(
                module.isa().default_call_conv(),
                &vec![types::I64; count],
                true,
            )
        });
        let signature_of = |id: FuncId| &signatures[usize::from(id == unit.root)];
        let mut ids = BTreeMap::new();
        for &id in unit.functions.keys() {
            ids.insert(id, module.declare_anonymous_function(signature_of(id))?);
        }
        let suspending = reaching(unit, |inst| {
            matches!(inst.op, Op::Machine(Machine::Wait(_) | Machine::Stop(_)))
        });
        let mut shared = Shared {
            source,
            unit,
            flavour,
            module,
            ids,
            trampoline,
            suspending,
            layout,
            sites: Vec::new(),
            loops: Vec::new(),
        };
        for &id in unit.functions.keys() {
            context.clear();
            context.func.signature = signature_of(id).clone();
            emit(
                &mut shared,
                id,
                FunctionBuilder::new(&mut context.func, &mut scratch),
            );
            shared
                .module
                .define_function(shared.ids[&id], &mut context)?;
        }
        let Shared {
            module,
            ids,
            suspending,
            mut layout,
            sites,
            loops,
            ..
        } = shared;
        module.finalize_definitions()?;
        layout.frame_size = layout.frame_size.next_multiple_of(16);
        // SAFETY: the root was given this signature.
        let entry = unsafe {
            std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(ids[&unit.root]))
        };
        Ok(Code {
            layout,
            sites,
            loops,
            suspends: !suspending.is_empty(),
            entry,
            _memory: memory,
        })
    }

    pub fn scratch_size(&self) -> usize {
        let slots = self
            .sites
            .iter()
            .map(|site| site.operands.len().max(site.results.len()));
        slots.max().unwrap_or(0) * 8 * self.layout.lanes as usize
    }

    /// Runs each batch in turn until it finishes or is suspended. Returns `false` if the launch
    /// was stopped meanwhile.
    ///
    /// # Safety
    /// Every pointer in the context, its regions and the batches must be valid for the sizes that
    /// they and this code's layout give, and each frame's states must be those that it left.
    pub unsafe fn run(&self, context: *mut Context, batches: &[Batch]) -> bool {
        let batches = batches.as_ptr_range();
        // SAFETY: the caller vouches for the memory, and the code checks each access against it.
        batches.is_empty()
            || i64::from(unsafe { (self.entry)(context, batches.start, batches.end) })
                != status::STOPPED
    }
}

/// Whether the processor has the vector instructions that the wide flavour needs.
pub fn supports_lanes() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "aarch64")
}

fn target(unit: &Unit, flavour: Flavour) -> Result<OwnedTargetIsa, CompileError> {
    let sizes = unit
        .functions
        .values()
        .map(|function| function.insts().count());
    let is_huge = sizes.max().unwrap_or(0) > MAX_OPTIMIZED_SIZE;
    let mut flags = settings::builder();
    for (name, value) in [
        (
            "opt_level",
            if is_huge || flavour == Flavour::Debug {
                "none"
            } else {
                "speed"
            },
        ),
        (
            "regalloc_algorithm",
            if is_huge {
                "single_pass"
            } else {
                "backtracking"
            },
        ),
        (
            "enable_verifier",
            if cfg!(debug_assertions) {
                "true"
            } else {
                "false"
            },
        ),
        // Alias analysis would reuse an earlier load, so a spinning work-item could miss another
        // thread's store for ever.
        ("enable_alias_analysis", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let processor = cranelift_native::builder().map_err(CompileError::Processor)?;
    Ok(processor
        .finish(settings::Flags::new(flags))
        .map_err(ModuleError::Compilation)?)
}

fn signature(convention: CallConv, params: &[types::Type], has_status: bool) -> Signature {
    let mut signature = Signature::new(convention);
    signature
        .params
        .extend(params.iter().map(|&ty| AbiParam::new(ty)));
    signature
        .returns
        .extend(has_status.then(|| AbiParam::new(types::I32)));
    signature
}

/// Calls the hook and keeps every register, so that a rare call costs the code around it nothing.
fn define_trampoline(
    module: &mut JITModule,
    context: &mut cranelift_codegen::Context,
    scratch: &mut FunctionBuilderContext,
) -> Result<cranelift_module::FuncId, CompileError> {
    let params = [types::I64, types::I32, types::I32];
    context.func.signature = signature(CallConv::PreserveAll, &params, false);
    let id = module.declare_anonymous_function(&context.func.signature)?;
    let mut b = FunctionBuilder::new(&mut context.func, scratch);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let args = b.block_params(entry).to_vec();
    let hook = b.ins().load(
        types::I64,
        MemFlagsData::trusted(),
        args[0],
        offset_of!(Context, hook) as i32,
    );
    let hook_signature =
        b.import_signature(signature(module.isa().default_call_conv(), &params, false));
    b.ins().call_indirect(hook_signature, hook, &args);
    b.ins().return_(&[]);
    b.seal_all_blocks();
    b.finalize(module.target_config());
    module.define_function(id, context)?;
    Ok(id)
}
