//! Notices results that hold addresses, which each device chooses for itself.

use anyhow::{Result, bail};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Cast, Op, Scalar, Ty};

use clstep_launch::Contents;

use super::case::Case;

/// Fails if a number that differs is, on the emulator, a pointer into one of the launch's allocations.
pub(crate) fn ensure_no_addresses(case: &Case, ours: &[Vec<u8>]) -> Result<()> {
    let module = case.module();
    let is_address = |bits: u64| {
        let (allocation, offset) = address::split(bits);
        let size = match allocation {
            Allocation::Null | Allocation::Shared(_) => None,
            Allocation::Variable(id) => module.variables.get(id).map(|it| module.types.size(it.ty)),
            Allocation::Parameter(index) => (case.snapshot.args.get(index as usize))
                .and_then(|arg| arg.window())
                .map(|(_, window)| window.len() as u64),
        };
        size.is_some_and(|size| (0..=size as i64).contains(&offset))
    };
    // An integer may look like an address by chance, so the kernel must have a way to store one.
    let can_store_one = || {
        let holds_pointer =
            |ty| matches!(module.types.resolve(ty), clstep_ir::Type::Pointer { .. });
        let casts = module.functions.values().any(|function| {
            let mut insts = function.insts();
            insts.any(|it| it.op == Op::Cast(Cast::Bits) && function.values[it.args[0]] == Ty::Ptr)
        });
        let mut fields = module
            .types
            .records
            .values()
            .flat_map(|record| &record.fields);
        casts || fields.any(|field| holds_pointer(field.ty))
    };
    if ours == case.theirs.memories || !can_store_one() {
        return Ok(());
    }
    let mut holder = None;
    case.differences(ours, &case.theirs.memories, |parameter, number| {
        if matches!(number.scalar, Scalar::ULong | Scalar::Long) && is_address(number.ours) {
            holder.get_or_insert(parameter);
        }
    });
    if let Some(Contents { name, .. }) = holder.and_then(|it| case.contents_of(it, ours)) {
        bail!("the kernel stores addresses in `{name}`, and each device has its own");
    }
    Ok(())
}
