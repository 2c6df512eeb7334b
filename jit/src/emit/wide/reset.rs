//! Declares a private variable again, for the active lanes alone.

use clstep_ir::VarId;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::{Emitter, PLAIN};

impl Emitter<'_, '_> {
    /// Lanes that wait elsewhere may still need their copy of the variable.
    pub(in crate::emit) fn wide_reset(&mut self, variable: VarId, mark: u8) {
        if self.active.is_none() {
            return self.reset(variable, mark);
        }
        let (private, lanes) = (self.shared.layout.privates[&variable], self.lanes() as i64);
        let (granule, room) = (i64::from(private.granule), private.room as i64);
        let (unit, step, extent) = if room > granule * lanes {
            (granule, granule * lanes, room)
        } else {
            (granule.min(8), granule.min(8), granule)
        };
        let ty =
            clif::Type::int_with_byte_size(unit as u16).expect("a granule is an element's size");
        let reset_active = |this: &mut Self| {
            this.for_each_active(|this, lane| {
                let start = this.b.ins().iadd_imm_u(this.frame, private.offset as i64);
                let (start, again, done) = (
                    this.add_scaled(start, lane, granule),
                    this.b.create_block(),
                    this.b.create_block(),
                );
                let (at, end) = (
                    this.b.append_block_param(again, I64),
                    this.b.ins().iadd_imm_s(start, extent),
                );
                this.b.ins().jump(again, &[start.into()]);
                this.b.switch_to_block(again);
                for (byte, offset) in [(0, 0), (mark, room)]
                    .into_iter()
                    .take(1 + usize::from(this.shared.unit.has_shadows))
                {
                    let pattern = this.b.ins().iconst(
                        ty,
                        (u64::from_ne_bytes([byte; 8]) >> (64 - ty.bits())) as i64,
                    );
                    this.b.ins().store(PLAIN, pattern, at, offset as i32);
                }
                let next = this.b.ins().iadd_imm_s(at, step);
                let is_more = this.b.ins().icmp(IntCC::UnsignedLessThan, next, end);
                this.b.ins().brif(is_more, again, &[next.into()], done, &[]);
                this.b.switch_to_block(done);
            });
        };
        if room > 0 {
            self.whole_or_part(|this| this.reset(variable, mark), reset_active);
        }
    }
}
