//! Follows single bits, in a kernel that builds a value bit by bit.
//!
//! In such a kernel a byte of a shadow is either a mark, from [`MARKS`], or a mask of the byte's
//! uninitialised bits. A mask that would look like a mark loses a bit, which can only hide a fault.
//! The exact rules are slow, so they serve just the operations that [`exact_operations`] picks.

use std::ops::Range;

use clstep_ir::{
    Binary, Cast, FuncId, Function, Inst, Module, Native, Op, Space, Span, Value, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::{self, Definitions};
use crate::provenance::{target, variable_of};

/// No mask of one bit, or of the bits at one end of a byte, is among these.
pub const MARKS: Range<u8> = 0xa0..0xc0;
const MAX_DEPTH: u32 = 8;

/// `(shadow) -> mask`
pub static MASK: Native = Native::new("shadow_mask", mask);
/// `(shadow, mask) -> shadow`: only the bits of the mask stay uninitialised.
pub static KEEP: Native = Native::new("shadow_keep", keep);
/// `(shadow, shadow) -> shadow`
pub static MERGE: Native = Native::new("shadow_merge", merge);
/// `(mask, shadow) -> shadow`: whole bytes take the shadow's mark.
pub static MARK: Native = Native::new("shadow_mark", mark);

extern "C" fn mask(shadow: u64, _: u64, _: u64) -> u64 {
    let bits = |byte| if MARKS.contains(&byte) { u8::MAX } else { byte };
    u64::from_le_bytes(shadow.to_le_bytes().map(bits))
}

extern "C" fn keep(shadow: u64, kept: u64, _: u64) -> u64 {
    mark(mask(shadow, 0, 0) & kept, shadow, 0)
}

extern "C" fn merge(a: u64, b: u64, _: u64) -> u64 {
    let marked = if mark_in(a).is_some() { a } else { b };
    mark(mask(a, 0, 0) | mask(b, 0, 0), marked, 0)
}

extern "C" fn mark(mask: u64, shadow: u64, _: u64) -> u64 {
    if mask == 0 {
        return 0;
    }
    let whole = mark_in(shadow).unwrap_or(u8::MAX);
    u64::from_le_bytes(mask.to_le_bytes().map(|bits| match bits {
        u8::MAX => whole,
        _ if MARKS.contains(&bits) => bits & !0x20,
        _ => bits,
    }))
}

pub fn mark_in(shadow: u64) -> Option<u8> {
    let bytes = shadow.to_le_bytes().into_iter();
    bytes.filter(|byte| MARKS.contains(byte)).max()
}

/// What the source says of a kernel that builds a value bit by bit.
pub struct Bitwise {
    /// The places of the operations that build such values, or that may test one of their bits.
    pub exact: FxHashSet<Span>,
    /// The variables that get a value as soon as they are declared, and so need no mark.
    pub initialized: FxHashSet<VarId>,
}

/// `None` unless the kernel assigns something like `x & ~bit` or `x << 1 | bit` to the same `x`,
/// which may be uninitialised.
pub fn exact_operations(module: &Module, functions: &[FuncId]) -> Option<Bitwise> {
    let (mut building, mut testing) = (FxHashSet::default(), FxHashSet::default());
    let (mut initialized, mut removes_bits) = (FxHashSet::default(), false);
    for function in functions.iter().map(|&id| &module.functions[id]) {
        let definitions = edit::definitions(function);
        add_initialized(module, function, &definitions, &mut initialized);
        for inst in function.insts() {
            let mut tree = Tree {
                module,
                definitions: &definitions,
                operations: Vec::new(),
            };
            match inst.op {
                Op::Store(_) => {
                    let variable = variable_of(&definitions, inst.args[0]);
                    let is_set = |id: VarId| {
                        let found = &module.variables[id];
                        initialized.contains(&id)
                            || found.is_parameter
                            || found.space == Space::Global
                    };
                    let is_same = |load: &Inst| variable_of(&definitions, load.args[0]) == variable;
                    if !variable.is_some_and(is_set) {
                        for &value in &inst.args[1..] {
                            tree.reaches(value, &is_same, MAX_DEPTH);
                        }
                    }
                    removes_bits |= tree.operations.iter().any(|it| may_remove_bits(&it.op));
                    building.extend(tree.operations.iter().map(|it| it.span));
                }
                Op::Binary(Binary::And) => {
                    tree.reaches(inst.results[0], &|_| true, 4);
                    testing.extend(tree.operations.iter().map(|it| it.span));
                }
                _ => {}
            }
        }
    }
    removes_bits.then(|| Bitwise {
        exact: building.into_iter().chain(testing).collect(),
        initialized,
    })
}

fn may_remove_bits(op: &Op) -> bool {
    use Binary::*;
    matches!(op, Op::Binary(And | Shl | UShr | SShr))
}

fn is_bitwise(op: &Op) -> bool {
    may_remove_bits(op) || matches!(op, Op::Binary(Binary::Or | Binary::Xor))
}

/// The bitwise operations between a value and some loads.
struct Tree<'a> {
    module: &'a Module,
    definitions: &'a Definitions<'a>,
    operations: Vec<&'a Inst>,
}

impl Tree<'_> {
    fn reaches(&mut self, value: Value, is_wanted: &dyn Fn(&Inst) -> bool, depth: u32) -> bool {
        let Some(inst) = self.definitions[value].filter(|_| depth > 0) else {
            return false;
        };
        let operands = match inst.op {
            Op::Load(_) => return is_wanted(inst),
            Op::Binary(Binary::Shl | Binary::UShr | Binary::SShr) => &inst.args[..1],
            Op::Cast(Cast::ZeroExtend | Cast::SignExtend | Cast::Truncate)
            | Op::Binary(Binary::Add | Binary::SAdd)
            | Op::Select
            | Op::Call(_) => &inst.args,
            ref op if is_bitwise(op) => &inst.args,
            _ => return false,
        };
        let mut is_reached = false;
        for &operand in operands {
            is_reached |= self.reaches(operand, is_wanted, depth - 1);
        }
        match inst.op {
            _ if !is_reached => {}
            Op::Call(callee) if self.module.functions[callee].is_builtin => {}
            Op::Call(callee) => {
                let insts = self.module.functions[callee].insts();
                self.operations
                    .extend(insts.filter(|it| is_bitwise(&it.op)));
            }
            _ => self.operations.push(inst),
        }
        is_reached
    }
}

/// Adds the variables whose first access, in the block that declares them, writes them whole.
fn add_initialized(
    module: &Module,
    function: &Function,
    definitions: &Definitions,
    initialized: &mut FxHashSet<VarId>,
) {
    for data in function.blocks.values() {
        let mut missing = FxHashMap::<VarId, u64>::default();
        for inst in &data.insts {
            let written = match inst.op {
                Op::Declare(id) => {
                    missing.insert(id, module.types.size(module.variables[id].ty));
                    continue;
                }
                Op::Load(_) => {
                    variable_of(definitions, inst.args[0]).map(|id| missing.remove(&id));
                    continue;
                }
                Op::Store(_) => {
                    let sizes = inst.args[1..].iter().map(|&it| function.values[it].size());
                    sizes.sum::<u32>().into()
                }
                Op::Zero(size) => size,
                _ => continue,
            };
            if let Some(id) = target(inst).and_then(|at| variable_of(definitions, at))
                && let Some(left) = missing.get_mut(&id)
            {
                *left = left.saturating_sub(written);
                initialized.extend((*left == 0).then_some(id));
            }
        }
    }
}
