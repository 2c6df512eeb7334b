//! Reads and writes of one image by a whole batch. Each gives `None`, with nothing done, where a lane
//! has a fault or anything else must be told; the lanes then go one by one.

use clstep_builtins::image::{Codec, Color, Coordinates, Image, MAX_PIXEL_SIZE, Sampler};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{ImageQuery, Texel, Ty};
use clstep_jit::{MAX_LANES, Site};

use super::Turn;
use super::hook::each_lane;
use crate::Argument;
use crate::race::Lanes;

impl<'a> Turn<'a, '_> {
    /// The image that all lanes name, at its first level.
    fn common_image(&self, lanes: u32) -> Option<(Allocation, &'a Image)> {
        let (allocation, level) = address::split(self.common_operand(0, Ty::I64, lanes)?);
        let Allocation::Parameter(index) = allocation else {
            return None;
        };
        match self.setup.launch.args.get(index as usize)? {
            Argument::Image(_, image) if level == 0 => Some((allocation, image)),
            _ => None,
        }
    }

    pub(super) fn query_image_in_lanes(&mut self, query: ImageQuery, lanes: u32) -> Option<()> {
        let answer = self.common_image(lanes)?.1.query(query);
        self.words_mut(0).fill(answer.to_le_bytes());
        Some(())
    }

    pub(super) fn read_image_in_lanes(
        &mut self,
        site: &Site,
        texel: Texel,
        lanes: u32,
    ) -> Option<()> {
        let (allocation, image) = self.common_image(lanes)?;
        let (codec, memory) = (
            Codec::new(image, texel)?,
            self.unwatched(allocation.number().into(), false)?,
        );
        let sampler = Sampler::from_bits(self.common_operand(1, Ty::I32, lanes)? as u32);
        let (axes, size) = (
            [2, 3, 4].map(|slot| self.words(slot)),
            codec.pixel_size() as u64,
        );
        let coordinates = |lane: u32| {
            let at = axes.map(|axis| u32::from_le_bytes(axis[lane as usize]));
            match site.operands[2] {
                Ty::F32 => Coordinates::Float(at.map(f32::from_bits)),
                _ => Coordinates::Int(at.map(u32::cast_signed)),
            }
        };
        let is_watched = self.setup.launch.kernel().is_shader()
            && self.worker.race_context.target(memory.region).is_some();
        if is_watched
            || image.byte_size() > memory.size() as u64
            || sampler
                .misuse(coordinates(lanes.trailing_zeros()))
                .is_some()
        {
            return None;
        }
        let (mut colors, mut mark) = ([Color::default(); MAX_LANES], 0);
        for lane in each_lane(lanes) {
            colors[lane as usize] = codec.read(sampler, coordinates(lane), |offset, pixel| {
                let part = memory.part(offset, size);
                part.read(pixel);
                mark |= part.mark();
            })?;
        }
        (mark == 0).then(|| {
            for slot in 0..site.results.len() {
                let results = self.words_mut(slot).iter_mut().zip(&colors);
                results.for_each(|(it, color)| *it = color.get(slot).unwrap_or(&0).to_le_bytes());
            }
        })
    }

    pub(super) fn write_image_in_lanes(
        &mut self,
        site: &Site,
        texel: Texel,
        first_item: u32,
        lanes: u32,
    ) -> Option<()> {
        let (allocation, image) = self.common_image(lanes)?;
        let (codec, memory) = (
            Codec::new(image, texel)?,
            self.unwatched(allocation.number().into(), true)?,
        );
        let (size, slots) = (
            codec.pixel_size(),
            [1, 2, 3, 4, 5, 6, 7].map(|it| self.words(it)),
        );
        let (mut offsets, mut pixels) = ([0; MAX_LANES], [0; MAX_LANES * MAX_PIXEL_SIZE]);
        for lane in each_lane(lanes).map(|lane| lane as usize) {
            let [x, y, z, color @ ..] = slots.map(|slot| u32::from_le_bytes(slot[lane]));
            let offset = image.locate([x, y, z].map(|it| it.cast_signed().into()));
            offsets[lane] = offset.filter(|it| it + size as u64 <= memory.size() as u64)?;
            codec.encode(color, &mut pixels[lane * size..][..size]);
        }
        for lane in each_lane(lanes).map(|lane| lane as usize) {
            (memory.part(offsets[lane], size as u64)).write(&pixels[lane * size..][..size]);
        }
        let Some(target) = self.worker.race_context.target(memory.region) else {
            return Some(());
        };
        let lanes = Lanes {
            site: self.race_site(site, first_item + lanes.trailing_zeros(), true),
            memory: target.memory,
            first_item,
            mask: lanes,
            offsets: &offsets.map(|offset| target.start + offset),
            size: size as u32,
            kind: crate::race::AccessKind::Write,
            values: &pixels,
        };
        self.tell(|monitor, races| monitor.access(races, lanes));
        self.after_watching();
        Some(())
    }
}
