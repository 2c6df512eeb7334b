//! Reads and writes of one image by a whole batch. Each gives `None`, with nothing done, where a lane
//! has a fault or anything else must be told; the lanes then go one by one.

use clstep_builtins::image::{BATCH, Codec, Coordinates, Image, MAX_PIXEL_SIZE, Row, Sampler};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{ImageQuery, Texel, Ty};
use clstep_jit::{MAX_LANES, Site};

use super::Turn;
use super::hook::each_lane;
use crate::Argument;
use crate::race::Lanes;

/// An idle lane takes the word of an active one, and so changes nothing.
#[inline]
fn row_of(words: &[[u8; 4]], lanes: u32) -> Row {
    if let Some(all) = words
        .first_chunk::<BATCH>()
        .filter(|_| lanes.count_ones() as usize == BATCH)
    {
        return std::array::from_fn(|lane| u32::from_le_bytes(all[lane]));
    }
    let mut row = [u32::from_le_bytes(words[lanes.trailing_zeros() as usize]); BATCH];
    each_lane(lanes).for_each(|lane| row[lane as usize] = u32::from_le_bytes(words[lane as usize]));
    row
}

impl<'a> Turn<'a, '_> {
    /// The image that all lanes name, at its first level.
    fn common_image(&self, site: &Site, lanes: u32) -> Option<(Allocation, &'a Image)> {
        let (allocation, level) = address::split(self.shared_operand(site, 0, lanes)?);
        let Allocation::Parameter(index) = allocation else {
            return None;
        };
        match self.setup.launch.args.get(index as usize)? {
            Argument::Image(_, image) if level == 0 => Some((allocation, image)),
            _ => None,
        }
    }

    pub(super) fn query_image_in_lanes(
        &mut self,
        site: &Site,
        query: ImageQuery,
        lanes: u32,
    ) -> Option<()> {
        let answer = self.common_image(site, lanes)?.1.query(query);
        self.words_mut(0).fill(answer.to_le_bytes());
        Some(())
    }

    pub(super) fn read_image_in_lanes(
        &mut self,
        site: &Site,
        texel: Texel,
        lanes: u32,
    ) -> Option<()> {
        let (allocation, image) = self.common_image(site, lanes)?;
        let (codec, memory) = (
            Codec::new(image, texel)?,
            self.unwatched(allocation.number().into(), false)?,
        );
        let sampler = Sampler::from_bits(self.shared_operand(site, 1, lanes)? as u32);
        let axes = [2, 3, 4].map(|slot| self.words(slot));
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
        let (mut colors, mut mark) = ([[Row::default(); 4]; MAX_LANES / BATCH], 0);
        let mut fetch = |offset, pixel: &mut [u8]| mark |= memory.read_part(offset, pixel);
        for (first, colors) in (0..).step_by(BATCH).zip(&mut colors) {
            let own = lanes >> first & ((1 << BATCH) - 1);
            let is_float = site.operands[2] == Ty::F32;
            let at = |axis: usize| row_of(&axes[axis][first as usize..], own);
            if own.count_ones() as usize >= BATCH / 4
                && (codec.read_batch(sampler, at, is_float, &mut fetch, colors)).is_some()
            {
                continue;
            }
            for lane in each_lane(own) {
                let color = codec.read(sampler, coordinates(first + lane), &mut fetch)?;
                (colors.iter_mut().zip(color)).for_each(|(row, it)| row[lane as usize] = it);
            }
        }
        (mark == 0).then(|| {
            for slot in 0..site.results.len() {
                for (results, colors) in self.words_mut(slot).chunks_mut(BATCH).zip(&colors) {
                    let row = colors.get(slot).unwrap_or(&[0; BATCH]);
                    (results.iter_mut().zip(row)).for_each(|(it, word)| *it = word.to_le_bytes());
                }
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
        let (allocation, image) = self.common_image(site, lanes)?;
        let (codec, memory) = (
            Codec::new(image, texel)?,
            self.unwatched(allocation.number().into(), true)?,
        );
        let (size, slots) = (
            codec.pixel_size(),
            [1, 2, 3, 4, 5, 6, 7].map(|it| self.words(it)),
        );
        let pitches = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|step| image.offset(step));
        let (mut offsets, mut pixels) = ([0; MAX_LANES], [0; MAX_LANES * MAX_PIXEL_SIZE]);
        for lane in each_lane(lanes).map(|lane| lane as usize) {
            let [x, y, z, color @ ..] = slots.map(|slot| u32::from_le_bytes(slot[lane]));
            let at = [x, y, z].map(|it| it.cast_signed() as u64);
            (0..3)
                .all(|axis| at[axis] < image.size[axis])
                .then_some(())?;
            let offset = (0..3).map(|axis| at[axis] * pitches[axis]).sum();
            offsets[lane] = Some(offset).filter(|it| it + size as u64 <= memory.size() as u64)?;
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
