//! Accesses that come to the hook only because a lane that takes no part would be out of bounds, as
//! in `if (i >= gap) sum += sums[i - gap]`.

use clstep_ir::Ty;
use clstep_jit::{MAX_LANES, Site};
use clstep_passes::Shape;

use super::Turn;
use super::hook::each_lane;
use super::memory::{Memory, Pointer};

impl<'a> Turn<'a, '_> {
    /// All of a shared allocation, if generated code could reach it in this way without the hook.
    pub(super) fn unwatched(&self, number: u64, is_write: bool) -> Option<Memory<'a>> {
        let start = Pointer { number, offset: 0 };
        let region = &self.worker.objects.regions[self.memory(0, start, 0)?.region];
        let end = [region.read_end, region.write_end][usize::from(is_write)];
        let is_free = end == region.size && region.watched_start == region.watched_end;
        (self.memory(0, start, end)).filter(|_| is_free && region.private == 0)
    }

    /// `None`, with nothing done, unless all of these lanes may do the access.
    pub(super) fn transfer_in_lanes(
        &mut self,
        site: &Site,
        shape: &Shape,
        lanes: u32,
    ) -> Option<()> {
        let is_write = site.results.is_empty();
        self.common_operand(0, Ty::Bool, lanes)
            .filter(|&guard| guard != 0)?;
        let memory = self.unwatched(self.common_operand(1, Ty::I64, lanes)?, is_write)?;
        let last = (memory.size() as u64).checked_sub(shape.size.into())?;
        let mut offsets = [0; MAX_LANES];
        for lane in each_lane(lanes) {
            offsets[lane as usize] =
                Some(self.operand(2, Ty::I64, lane)).filter(|&it| it <= last)?;
        }
        let (count, planes) = (shape.pieces.len(), 1 + usize::from(shape.is_shadowed));
        for lane in each_lane(lanes) {
            for (index, piece) in shape.pieces.iter().enumerate() {
                let offset = offsets[lane as usize] + u64::from(piece.offset);
                let part = memory.part(offset, piece.ty.size().into());
                let slots = (0..planes).map(|plane| index + plane * count);
                if is_write {
                    part.set_words(slots.map(|slot| self.operand(3 + slot, piece.ty, lane)));
                } else {
                    for (slot, bits) in slots.zip(part.words()) {
                        self.set_result(slot, piece.ty, lane, bits);
                    }
                }
            }
        }
        Some(())
    }
}
