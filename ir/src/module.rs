//! A linked program: its functions, its storage, and what a debugger needs to know of both.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::address::Allocation;
use crate::types::{ImageShape, Permission};
use crate::{
    Builds, Freedom, FreedomId, Function, Inlined, InlinedCalls, Op, Scalar, Sources, Space, Span,
    Type, TypeId, Types,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FuncId(u32);
entity_impl!(FuncId, "fn");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VarId(u32);
entity_impl!(VarId, "var");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(u32);
entity_impl!(ScopeId, "scope");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PrintId(u32);
entity_impl!(PrintId, "print");

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub sources: Sources,
    pub builds: Builds,
    pub types: Types,
    /// No function calls itself, however indirectly.
    pub functions: PrimaryMap<FuncId, Function>,
    pub variables: PrimaryMap<VarId, Variable>,
    /// The variables that have no memory of their own. No instruction names them.
    pub aliases: BTreeMap<VarId, Alias>,
    /// The variables at program scope that the host may read and write, by the names that it gives.
    pub host_variables: BTreeMap<String, VarId>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
    /// The scopes that hold an inlined function's parameters, each with its call. The parent of one
    /// is the scope of that call.
    pub inlined_scopes: BTreeMap<ScopeId, Inlined>,
    /// In order of definition.
    pub macros: Vec<Macro>,
    /// The calls that were inlined before the module was made.
    pub inlined_calls: InlinedCalls,
    pub prints: PrimaryMap<PrintId, Print>,
    pub freedoms: PrimaryMap<FreedomId, Freedom>,
    pub kernels: Vec<Kernel>,
}

impl Module {
    pub fn has_probes(&self) -> bool {
        (self.prints.values()).any(|print| matches!(print, Print::Probe { .. }))
    }

    /// Whether a kernel reaches variables that one launch can leave changed for the next.
    pub fn has_state(&self, kernel: &str) -> bool {
        let is_state = |variable: &Variable| variable.space == Space::Global;
        let Some(kernel) = self
            .kernel(kernel)
            .filter(|_| self.variables.values().any(is_state))
        else {
            return false;
        };
        let functions = self.reached_from(kernel.function).into_iter();
        let mut insts = functions.flat_map(|id| self.functions[id].insts());
        insts.any(|inst| match inst.op {
            crate::Op::Address(id) => {
                is_state(&self.variables[id]) || !self.variables[id].initial.pointers.is_empty()
            }
            _ => false,
        })
    }

    /// A function and all that it calls, however indirectly, in the order of their first calls.
    pub fn reached_from(&self, root: FuncId) -> Vec<FuncId> {
        let (mut reached, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![root]);
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            reached.push(id);
            let first = pending.len();
            pending.extend(self.functions[id].insts().filter_map(|inst| match inst.op {
                Op::Call(callee) => Some(callee),
                _ => None,
            }));
            pending[first..].reverse();
        }
        reached
    }

    /// The function that the user takes for a kernel. SYCL calls that from code of its own, which
    /// has no statements.
    pub fn own_function(&self, kernel: &Kernel) -> FuncId {
        let has_statement = |&id: &FuncId| self.functions[id].first_statement().is_some();
        let root = Some(kernel.function).filter(has_statement);
        root.or_else(|| (self.reached_from(kernel.function).into_iter()).find(has_statement))
            .unwrap_or(kernel.function)
    }

    /// A scope and those whose names it sees, from the innermost outwards.
    pub fn scopes_around(&self, innermost: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(innermost), |scope| {
            let parent = self.scopes[*scope].parent;
            parent.filter(|_| !self.inlined_scopes.contains_key(scope))
        })
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

/// One allocation: a variable of any address space, a parameter, a string or a temporary.
///
/// Without recursion a private variable exists once for each work-item, so it needs no frame.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Empty for a temporary or a string, which debuggers do not show.
    pub name: String,
    pub ty: TypeId,
    /// Never `Generic`.
    pub space: Space,
    pub align: u32,
    /// The name in its declaration, from where on it is visible.
    pub span: Span,
    /// `None` at program scope.
    pub scope: Option<ScopeId>,
    pub is_parameter: bool,
    /// The first contents of a constant or global variable.
    pub initial: Initializer,
}

impl Variable {
    /// Whether a place in its scope comes after its declaration.
    pub fn is_declared_by(&self, place: Span) -> bool {
        self.span.file != place.file || self.span.start <= place.start
    }
}

/// Where a variable lies that only names other memory, as a lambda's capture or a reference does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    /// No alias itself.
    pub base: VarId,
    /// The first is added to the address of `base`. Before each further one, a pointer is loaded.
    pub offsets: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// Bytes past these are zero.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Relocation>,
}

/// The eight bytes at `offset` point `addend` bytes into `target`.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub target: VarId,
    pub addend: i64,
}

/// A block of the source. The one with no parent holds the function's parameters.
#[derive(Clone, Debug)]
pub struct Scope {
    pub function: FuncId,
    pub parent: Option<ScopeId>,
    pub span: Span,
    /// Says which [`Macro`]s are defined at its statements. Where they change within a block, the
    /// statements get scopes of their own inside it.
    pub macro_generation: u32,
}

/// One definition of a preprocessor's macro, for a debugger.
///
/// A span cannot say where it holds, since a header may be included again with other macros. So a
/// front end counts generations: each definition or removal of a macro starts the next.
#[derive(Clone, Debug)]
pub struct Macro {
    pub name: String,
    /// On one line, as `NAME(PARAMETERS) BODY`.
    pub definition: Arc<str>,
    /// Those in which the name has this definition.
    pub generations: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub function: FuncId,
    pub params: Vec<Parameter>,
    /// From `reqd_work_group_size`.
    pub required_group_size: Option<[u64; 3]>,
    /// From `intel_reqd_sub_group_size` and its kin.
    pub required_sub_group_size: Option<u32>,
    /// As `CL_KERNEL_ATTRIBUTES` reports them.
    pub attributes: String,
    /// Whether the local size need not divide the global size.
    pub allows_non_uniform_groups: bool,
    /// Each shader has this, and no other kernel.
    pub robustness: Option<Robustness>,
}

impl Kernel {
    /// The `attributes` of a kernel that runs once, in one work-item, when its program is loaded.
    pub const CONSTRUCTOR: &str = "constructor";

    pub fn is_constructor(&self) -> bool {
        self.attributes == Kernel::CONSTRUCTOR
    }

    /// Whether Vulkan's rules hold for it.
    pub fn is_shader(&self) -> bool {
        self.robustness.is_some()
    }

    /// Whether it may reach past the end of this allocation.
    pub fn is_robust(&self, types: &Types, allocation: Allocation) -> bool {
        let (Some(robustness), Allocation::Parameter(index)) = (self.robustness, allocation) else {
            return false;
        };
        (self.params.get(index as usize)).is_some_and(|it| robustness.covers(types.resolve(it.ty)))
    }
}

/// The resources in which a Vulkan program has made it legal to reach past a descriptor's range.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Robustness {
    /// Storage texel buffers too.
    pub storage_buffers: bool,
    /// Uniform texel buffers too.
    pub uniform_buffers: bool,
    pub images: bool,
}

impl Robustness {
    /// Whether it holds for a parameter of this type.
    fn covers(self, ty: &Type) -> bool {
        match *ty {
            Type::Pointer {
                space: Space::Constant,
                ..
            } => self.uniform_buffers,
            Type::Image(ImageShape::D1Buffer, Permission::ReadOnly) => self.uniform_buffers,
            Type::Pointer { .. } | Type::Image(ImageShape::D1Buffer, _) => self.storage_buffers,
            Type::Image(..) => self.images,
            _ => false,
        }
    }
}

impl Kernel {
    /// Its name for people. That of a SYCL kernel is mangled.
    pub fn title(&self) -> Cow<'_, str> {
        crate::demangle::kernel(&self.name)
    }
}

/// One input of a kernel. A launch gives them in order, and the kernel's function takes them so.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Empty if the program gives it none.
    pub name: String,
    pub ty: TypeId,
    pub is_restrict: bool,
    pub binding: Binding,
}

/// How a host program says which of a kernel's inputs it is setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// By its position, as in OpenCL.
    Argument,
    /// A buffer, an image or a sampler in a descriptor set, as in Vulkan. `element` counts
    /// within an array of descriptors. An image and a sampler may share one.
    Descriptor {
        set: u32,
        binding: u32,
        element: u32,
    },
    /// The one struct that Vulkan passes by value.
    PushConstants,
}

/// What an [`Op::Print`](crate::Op::Print) writes.
#[derive(Clone, Debug)]
pub enum Print {
    /// A call of `printf`. The format has no final NUL.
    Format {
        format: Vec<u8>,
        args: Vec<PrintArg>,
    },
    /// A probe, with its index among those of the build. Each operand points to a private copy of
    /// a value.
    Probe { index: usize, values: Vec<Probed> },
}

/// An expression that a probe prints.
#[derive(Clone, Debug)]
pub struct Probed {
    pub expression: String,
    pub ty: TypeId,
}

/// An argument of `printf`, in its own type, before C's promotions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrintArg {
    /// One operand for each lane.
    Number { scalar: Scalar, lanes: u8 },
    /// One `Ptr` operand, for `%s` or `%p`.
    Pointer,
}
