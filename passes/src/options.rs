//! One way of running a kernel.

use clstep_ir::{FuncId, Function, Kernel, Module, Type};

/// Edits a function after its variables are promoted, and before built-ins are inlined.
pub type Rewrite = dyn Fn(&Module, FuncId, &mut Function) + Send + Sync;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub flavour: Flavour,
    pub checks: Checks,
    pub counting: crate::Counting,
    /// Makes `Op::IsProbing` false.
    pub skips_probes: bool,
    /// Computes only what decides a branch or an address. Parameters are taken to be apart.
    pub keeps_only_steering: bool,
    /// For each parameter, if `uninitialized` is checked: whether its buffer has unwritten bytes.
    pub shadowed: Vec<bool>,
    /// For each parameter, if `races` are checked: the first whose buffer overlaps its own.
    pub aliases: Vec<u32>,
    /// The pairs of parameters whose buffers overlap though one of the two is `restrict`.
    pub restricted_overlaps: Vec<[u32; 2]>,
    /// `None` unless the launch can reach shared memory.
    pub shared: Option<crate::SharedOptions>,
    /// Known only in the wide flavour.
    pub group: Option<GroupShape>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flavour {
    /// One work-item at a time.
    #[default]
    Scalar,
    /// The same, but the runtime can hear of any access to memory that is not private.
    Observed,
    /// Several work-items in vector lanes, if the kernel allows it.
    Wide,
    /// Stops at each statement, and before each store to shared memory.
    Lockstep,
    /// Stops at each statement, with every variable in memory and every call a call.
    Debug,
}

impl Flavour {
    pub fn is_observed(self) -> bool {
        matches!(self, Flavour::Observed | Flavour::Debug)
    }
}

/// What all groups of a launch have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupShape {
    pub size: [u32; 3],
    /// Whether the launch is one work-item deep along each axis.
    pub is_flat: [bool; 3],
    /// If not, the groups at the far edges are smaller than `size`.
    pub is_uniform: bool,
    /// Whether the global offset along x is a multiple of any number of lanes.
    pub is_aligned: bool,
    /// Whether the launch will repay a longer time to compile, and the kernel may gain from one.
    pub is_large: bool,
    /// What `get_max_sub_group_size` gives.
    pub sub_group_size: u32,
    /// Set if several groups may share a batch, where the kernel allows it.
    pub packing: Option<Packing>,
}

/// Which groups may share a batch. They always have consecutive numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Neighbours along this axis.
    Along(usize),
    Anywhere,
}

impl GroupShape {
    /// The most work-items that a pack of small groups holds.
    pub const PACK_ITEMS: u32 = 256;

    /// Of a plain launch with one dimension.
    pub fn along_x(width: u32) -> GroupShape {
        GroupShape {
            size: [width, 1, 1],
            is_flat: [false, true, true],
            is_uniform: true,
            is_aligned: true,
            is_large: false,
            sub_group_size: width.min(32),
            packing: None,
        }
    }

    pub fn items(self) -> u32 {
        self.size.iter().product()
    }
}

/// The checks that need code of their own. Bounds are always checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Checks {
    pub alignment: bool,
    pub lifetimes: bool,
    pub races: bool,
    /// Whether two writes of the same value race.
    pub uniform_writes: bool,
    pub uninitialized: bool,
    pub divergence: bool,
    pub division: bool,
    pub assertions: bool,
    pub overflow: bool,
    pub conversion: bool,
    pub nan: bool,
}

/// Where each argument that is passed by value lies, and the size of them all.
pub fn argument_offsets(module: &Module, kernel: &Kernel) -> (Vec<u32>, u32) {
    let mut end = 0;
    let offsets = kernel.params.iter().map(|param| {
        let size = match module.types.resolve(param.ty) {
            Type::Pointer { .. } | Type::Image(..) => 0,
            _ => module.types.size(param.ty).next_multiple_of(8) as u32,
        };
        end += size;
        end - size
    });
    (offsets.collect(), end)
}
