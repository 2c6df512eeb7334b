//! Reads and writes of images, which are parameters of the kernel.

use clstep_builtins::image::{Color, Coordinates, Image, Lookup, Sampler};
use clstep_findings::{Attempt, Fault, Reason};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{ImageQuery, Sampling, Texel, Ty};
use clstep_jit::Site;

use super::Turn;
use super::memory::Pointer;
use crate::Argument;

/// One mip level of an image.
struct Level {
    allocation: Allocation,
    /// The offset of its first byte.
    start: u64,
    image: Image,
}

impl Turn<'_, '_> {
    /// The whole image that a handle names, and the handle's mip level.
    fn image(&mut self, site: &Site, item: u32, handle: u64) -> Option<(Allocation, Image, i64)> {
        let (allocation, level) = address::split(handle);
        let reason = match allocation {
            Allocation::Parameter(index) => match self.setup.launch.args.get(index as usize) {
                Some(Argument::Image(_, image)) => return Some((allocation, *image, level)),
                Some(Argument::Null) => Reason::Null,
                _ => Reason::Wild,
            },
            Allocation::Null if handle == 0 => Reason::Null,
            _ => Reason::Wild,
        };
        self.report_missing(site, item, allocation, reason);
        None
    }

    fn report_missing(&mut self, site: &Site, item: u32, allocation: Allocation, reason: Reason) {
        let attempt = Attempt {
            allocation,
            offset: 0,
            size: 1,
            is_write: false,
        };
        self.report(site, item, Fault::Forbidden(attempt, reason));
    }

    fn level(&mut self, site: &Site, item: u32, handle: u64) -> Option<Level> {
        let (allocation, whole, level) = self.image(site, item, handle)?;
        match whole.checked_level(level) {
            Ok((start, image)) => Some(Level {
                allocation,
                start,
                image,
            }),
            Err(fault) => {
                self.report(site, item, Fault::Image(allocation, fault));
                None
            }
        }
    }

    /// The size of a level that does not exist is undefined, but asking for it is no fault.
    pub(super) fn query_image(
        &mut self,
        site: &Site,
        item: u32,
        query: ImageQuery,
        handle: u64,
    ) -> u32 {
        let found = self.image(site, item, handle);
        found.map_or(0, |(_, image, level)| image.query_level(level, query))
    }

    pub(super) fn read_image(
        &mut self,
        site: &Site,
        item: u32,
        texel: Texel,
        operands: &[u64],
        results: &mut [u64],
    ) {
        let Some(Level {
            allocation,
            start,
            image,
        }) = self.level(site, item, operands[0])
        else {
            return;
        };
        let at = [2, 3, 4].map(|index| operands[index] as u32);
        let at = match site.operands[2] {
            Ty::F32 => Coordinates::Float(at.map(f32::from_bits)),
            _ => Coordinates::Int(at.map(u32::cast_signed)),
        };
        if let Some(fault) = Sampler::from_bits(operands[1] as u32).misuse(at) {
            self.report(site, item, Fault::Image(allocation, fault));
        }
        let mut mark = 0;
        let color = image.read(texel, operands[1] as u32, at, |offset, pixel| {
            mark = mark.max(self.fetch(site, item, pixel_at(allocation, start + offset), pixel));
        });
        let color = color.unwrap_or_else(|fault| {
            self.report(site, item, Fault::Image(allocation, fault));
            let (kernel, types) = (self.setup.launch.kernel(), &self.setup.module().types);
            match kernel.is_robust(types, allocation) {
                true => image.outside(),
                false => [0; 4],
            }
        });
        give(results, color, mark);
    }

    pub(super) fn sample_image(
        &mut self,
        site: &Site,
        item: u32,
        sampling: Sampling,
        operands: &[u64],
        results: &mut [u64],
    ) {
        let Some((allocation, image, _)) = self.image(site, item, operands[0]) else {
            return;
        };
        let Some(sampler) = self.setup.launch.sampler(operands[1] as u32) else {
            let parameter = Allocation::Parameter(operands[1] as u32);
            return self.report_missing(site, item, parameter, Reason::Null);
        };
        let (lookup, mut mark) = (Lookup::of(sampling, &operands[2..]), 0);
        let color = image.sample(sampling.texel, &sampler, &lookup, |offset, pixel| {
            mark = mark.max(self.fetch(site, item, pixel_at(allocation, offset), pixel));
        });
        match color {
            Ok(color) => give(results, color, mark),
            Err(fault) => self.report(site, item, Fault::Image(allocation, fault)),
        }
    }

    /// Fills a pixel, and gives the mark of its shadow.
    fn fetch(&mut self, site: &Site, item: u32, at: Pointer, pixel: &mut [u8]) -> u8 {
        let Some(memory) = self.admit(site, item, at, pixel.len() as u64, false) else {
            return 0;
        };
        memory.read(pixel);
        if self.setup.launch.kernel().is_shader() {
            self.watch_memory(site, item, memory, false);
        }
        memory.mark()
    }

    pub(super) fn write_image(&mut self, site: &Site, item: u32, texel: Texel, operands: &[u64]) {
        let Some(Level {
            allocation,
            start,
            image,
        }) = self.level(site, item, operands[0])
        else {
            return;
        };
        let (at, color) = (
            [1, 2, 3].map(|index| operands[index] as i32),
            [4, 5, 6, 7].map(|index| operands[index] as u32),
        );
        let outcome = image.write(texel, at, color, |offset, pixel| {
            if let Some(memory) = self.admit(
                site,
                item,
                pixel_at(allocation, start + offset),
                pixel.len() as u64,
                true,
            ) {
                memory.write(pixel);
                self.watch_memory(site, item, memory, true);
            }
        });
        if let Err(fault) = outcome {
            self.report(site, item, Fault::Image(allocation, fault));
        }
    }
}

/// The last result, if there is one after the lanes, is their shadow.
fn give(results: &mut [u64], color: Color, mark: u8) {
    let values = color.into_iter().chain([u32::from_ne_bytes([mark; 4])]);
    for (result, value) in results.iter_mut().zip(values) {
        *result = value.into();
    }
}

fn pixel_at(image: Allocation, offset: u64) -> Pointer {
    Pointer {
        number: image.number().into(),
        offset: offset as i64,
    }
}
