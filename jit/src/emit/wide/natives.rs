//! Calls of natives that take all lanes at once, and may have wider vectors than Cranelift.

use clstep_ir::{Ty, Value};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, StackSlotData, StackSlotKind};
use cranelift_module::Module as _;

use crate::emit::{Emitter, Parts};

/// Of an operand or of the result. See [`clstep_ir::Native::in_lanes`].
const SLOT_SIZE: i32 = 256;
/// The widest vectors are slow across cache lines, and the stack is not aligned to those.
const LINE: i32 = 64;

impl Emitter<'_, '_> {
    pub(super) fn call_in_lanes(&mut self, function: usize, args: &[Value], ty: Ty) -> Parts {
        let size = (3 * SLOT_SIZE + LINE) as u32;
        let room = StackSlotData::new(StackSlotKind::ExplicitSlot, size, 4);
        let room = *(self.native_slots).get_or_insert_with(|| self.b.create_sized_stack_slot(room));
        let slots = self.b.ins().stack_addr(I64, room, LINE - 1);
        let slots = self.b.ins().band_imm_s(slots, i64::from(-LINE));
        for (slot, &arg) in (0..).zip(args) {
            // Lanes that the batch lacks may be computed too. What lay there could be slow subnormals.
            let (vectors, least) = (self.vectors(arg), 4);
            let filled: Parts = (vectors.iter().copied().cycle())
                .take(vectors.len().max(least))
                .collect();
            self.store_lanes(&filled, slots, slot * SLOT_SIZE);
        }
        let mut signature = Signature::new(self.shared.module.isa().default_call_conv());
        signature.params = vec![AbiParam::new(I64), AbiParam::new(I32)];
        let signature = self.b.import_signature(signature);
        let (address, active) = (
            self.b.ins().iconst(I64, function as i64),
            self.active_lanes(),
        );
        (self.b.ins()).call_indirect(signature, address, &[slots, active]);
        self.load_lanes(ty, slots, 2 * SLOT_SIZE)
    }
}
