//! Where a kernel's memory lies: its table of regions, and its frame.

use std::collections::BTreeMap;

use clstep_ir::address::{Allocation, FIRST_SHARED};
use clstep_ir::{FuncId, Module, Space, VarId};
use clstep_passes::{Flavour, Unit};
use rustc_hash::FxHashMap;

use crate::FrameHeader;

#[derive(Debug)]
pub struct Layout {
    /// The allocations that the kernel can reach, in order: null, every parameter, and variables.
    /// The regions of shared ones follow theirs.
    pub allocations: Vec<Allocation>,
    /// An index into `allocations` for each number; the last is 0, and serves all greater numbers.
    pub region_of_number: Vec<u32>,
    pub privates: FxHashMap<VarId, Private>,
    pub functions: BTreeMap<FuncId, FunctionLayout>,
    /// The work-items in a batch.
    pub lanes: u32,
    /// Where the lanes keep a collective's value, its argument and its shadow, laid out as in the
    /// scratch. The result replaces the value and the shadow.
    pub exchange: u64,
    /// In lanes, for each state of the kernel's function: how far behind a batch in it is. A lower
    /// rank, and then a lower state, goes first.
    pub ranks: Vec<u32>,
    pub frame_size: u64,
}

/// A private variable within a frame. Its lanes are interleaved, in units of `granule` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Private {
    pub offset: u64,
    /// For all lanes. Its shadow, if there are any, follows it.
    pub room: u64,
    pub granule: u32,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionLayout {
    /// Where the frame holds a `u32` like [`FrameHeader::state`]. A caller sets it for each call.
    pub state: u64,
    /// The sites that its states stand for.
    pub resume_points: Vec<u32>,
    /// Where the frame holds its parameters, and then its results, eight bytes each.
    pub(crate) exchange: u64,
}

impl Layout {
    pub(crate) fn new(module: &Module, unit: &Unit, flavour: Flavour) -> Layout {
        let mut allocations = unit.allocations();
        allocations.retain(|it| !matches!(it, Allocation::Shared(_)));
        let parameters = 0..module.kernels[unit.kernel].params.len() as u32;
        allocations.extend(
            parameters
                .map(Allocation::Parameter)
                .chain([Allocation::Null]),
        );
        // Memory may hold pointers to these, and a debugger shows even those that are not used.
        let lasting = module
            .variables
            .iter()
            .filter(|(id, _)| !module.aliases.contains_key(id))
            .filter(|(_, variable)| match variable.space {
                Space::Global | Space::Constant => true,
                _ => {
                    let function = variable.scope.map(|scope| module.scopes[scope].function);
                    flavour == Flavour::Debug
                        && function.is_some_and(|id| unit.functions.contains_key(&id))
                }
            });
        allocations.extend(lasting.map(|(id, _)| Allocation::Variable(id)));
        allocations.sort();
        allocations.dedup();
        let last = allocations
            .last()
            .map_or(0, |allocation| allocation.number());
        let mut region_of_number = vec![0; last as usize + 2];
        for (index, allocation) in allocations.iter().enumerate() {
            region_of_number[allocation.number() as usize] = index as u32;
        }
        let mut layout = Layout {
            allocations,
            region_of_number,
            privates: FxHashMap::default(),
            functions: BTreeMap::new(),
            lanes: unit.wide.as_ref().map_or(1, |wide| wide.lanes),
            exchange: 0,
            ranks: Vec::new(),
            frame_size: size_of::<FrameHeader>() as u64,
        };
        for (&id, function) in &unit.functions {
            let mut placed = FunctionLayout::default();
            if id != unit.root {
                placed.state = layout.reserve(4);
                placed.exchange =
                    layout.reserve(8 * function.params().len().max(function.results.len()) as u64);
            }
            layout.functions.insert(id, placed);
        }
        layout.place_privates(module, unit);
        layout
    }

    fn place_privates(&mut self, module: &Module, unit: &Unit) {
        for allocation in self.allocations.clone() {
            let Allocation::Variable(id) = allocation else {
                continue;
            };
            let variable = &module.variables[id];
            if variable.space == Space::Private {
                let granule = unit
                    .wide
                    .as_ref()
                    .and_then(|wide| wide.granules.get(&id))
                    .copied()
                    .unwrap_or(8);
                let room =
                    module.types.size(variable.ty).next_multiple_of(8) * u64::from(self.lanes);
                let room = if room > 8 {
                    room.next_multiple_of(16)
                } else {
                    room
                };
                let offset = self.reserve(room * if unit.has_shadows { 2 } else { 1 });
                self.privates.insert(
                    id,
                    Private {
                        offset,
                        room,
                        granule,
                    },
                );
            }
        }
    }

    pub(crate) fn reserve(&mut self, size: u64) -> u64 {
        let offset = self
            .frame_size
            .next_multiple_of(size.next_power_of_two().min(16));
        self.frame_size = offset + size;
        offset
    }

    #[inline]
    pub fn region(&self, number: u64) -> usize {
        if let Some(index) = number.checked_sub(FIRST_SHARED.into()) {
            return self.allocations.len() + index as usize;
        }
        self.region_of_number
            .get(number as usize)
            .map_or(0, |&index| index as usize)
    }
}
