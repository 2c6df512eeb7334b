//! Reads and writes of images, which are parameters of the kernel.

use clstep_builtins::image::{Coordinates, Image, Sampler};
use clstep_findings::{Attempt, Fault, Reason};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Texel, Ty};
use clstep_jit::Site;

use super::Turn;
use super::memory::Pointer;
use crate::Argument;

impl Turn<'_, '_> {
    pub(super) fn image(
        &mut self,
        site: &Site,
        item: u32,
        handle: u64,
    ) -> Option<(Allocation, Image)> {
        let (allocation, _) = address::split(handle);
        if let Allocation::Parameter(index) = allocation
            && let Some(Argument::Image(_, image)) = self.setup.launch.args.get(index as usize)
        {
            return Some((allocation, *image));
        }
        self.report(
            site,
            item,
            Fault::Forbidden(
                Attempt {
                    allocation,
                    offset: 0,
                    size: 1,
                    is_write: false,
                },
                Reason::Wild,
            ),
        );
        None
    }

    pub(super) fn read_image(
        &mut self,
        site: &Site,
        item: u32,
        texel: Texel,
        operands: &[u64],
        results: &mut [u64],
    ) {
        let Some((allocation, image)) = self.image(site, item, operands[0]) else {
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
            if let Some(memory) = self.admit(
                site,
                item,
                pixel_at(allocation, offset),
                pixel.len() as u64,
                false,
            ) {
                memory.read(pixel);
                mark = mark.max(memory.mark());
            }
        });
        match color {
            Ok(color) => {
                let values = color.into_iter().chain([u32::from_ne_bytes([mark; 4])]);
                results
                    .iter_mut()
                    .zip(values)
                    .for_each(|(result, value)| *result = value.into());
            }
            Err(fault) => self.report(site, item, Fault::Image(allocation, fault)),
        }
    }

    pub(super) fn write_image(&mut self, site: &Site, item: u32, texel: Texel, operands: &[u64]) {
        let Some((allocation, image)) = self.image(site, item, operands[0]) else {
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
                pixel_at(allocation, offset),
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

fn pixel_at(image: Allocation, offset: u64) -> Pointer {
    Pointer {
        number: image.number().into(),
        offset: offset as i64,
    }
}
