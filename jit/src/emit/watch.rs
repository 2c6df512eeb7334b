//! Puts accesses in the [`Inbox`].

use std::mem::offset_of;

use clstep_ir::machine::EventId;
use clstep_ir::{Inst, Ty};
use clstep_passes::{Event, Flavour, Spread};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::{Emitter, FIXED, PLAIN};
use crate::{Action, Batch, Context, INBOX_SIZE, Inbox, Notice, NoticeLayout};

impl Emitter<'_, '_> {
    /// `None` if the event is for the hook. A debugger must hear of an access at once, and a
    /// callee's access while its callers are still known.
    pub(super) fn notice_of(&self, inst: &Inst, event: EventId) -> Option<(EventId, NoticeLayout)> {
        let unit = self.shared.unit;
        let Event::Watch { .. } = unit.tables.events[event] else {
            return None;
        };
        let can_wait = matches!(self.shared.flavour, Flavour::Wide | Flavour::Scalar)
            && self.id == unit.root
            && self.is_uniform(&inst.args[1..2]);
        let values = inst.args[3..].iter().map(|&it| self.function.values[it]);
        let layout = NoticeLayout::new(
            self.spread(inst.args[2]),
            &values.collect::<Vec<Ty>>(),
            self.shared.layout.lanes as usize,
        );
        Some((event, layout.filter(|_| can_wait)?))
    }

    pub(super) fn post(
        &mut self,
        inst: &Inst,
        (event, layout): (EventId, NoticeLayout),
        lanes: clif::Value,
    ) {
        let notice = self.reserve(inst, layout.size.into(), lanes);
        let site = self.add_site(inst, Action::Watch(event, layout), &inst.args[1..]);
        let site = self.b.ins().iconst(I32, i64::from(site));
        let first_item = offset_of!(Batch, linear_id) as i32;
        let first_item = self.b.ins().load(I32, FIXED, self.batch, first_item);
        let number = self.scalar(inst.args[1]);
        let number = self.resize(number, I32, false);
        let mut fields = vec![
            (site, offset_of!(Notice, site)),
            (lanes, offset_of!(Notice, lanes)),
            (first_item, offset_of!(Notice, first_item)),
            (number, offset_of!(Notice, number)),
        ];
        let offsets = self.parts(inst.args[2]);
        let scalars: &[usize] = match layout.offsets {
            Spread::Varying => &[],
            Spread::Scaled {
                stride: Some(_), ..
            } => &[offset_of!(Notice, base), offset_of!(Notice, index)],
            _ => &[offset_of!(Notice, base)],
        };
        let vectors = (size_of::<Notice>()..).step_by(16);
        fields.extend((offsets.into_iter()).zip(scalars.iter().copied().chain(vectors)));
        for (bits, at) in fields {
            self.b.ins().store(PLAIN, bits, notice, at as i32);
        }
        self.store_operands(&inst.args[3..], notice, layout.values_at as usize);
    }

    /// The address of so many bytes of the inbox.
    fn reserve(&mut self, inst: &Inst, size: i64, lanes: clif::Value) -> clif::Value {
        const USED: i32 = offset_of!(Inbox, used) as i32;
        let inbox = offset_of!(Context, inbox) as i32;
        let inbox = self.b.ins().load(I64, PLAIN, self.context, inbox);
        let used = self.b.ins().load(I64, PLAIN, inbox, USED);
        let room = INBOX_SIZE as i64 - size;
        let is_full = (self.b.ins()).icmp_imm_u(IntCC::UnsignedGreaterThan, used, room);
        self.rarely(is_full, |this, next| {
            this.call_hook(inst, Action::InboxFull, lanes, &[]);
            this.b.ins().jump(next, &[]);
        });
        let used = self.b.ins().load(I64, PLAIN, inbox, USED);
        let after = self.b.ins().iadd_imm_s(used, size);
        self.b.ins().store(PLAIN, after, inbox, USED);
        self.b.ins().iadd(inbox, used)
    }
}
