//! The commands that the layer adds to a command buffer.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use ash::vk::{self, AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};

use super::held::Held;
use super::resources::{Origin, Use};
use crate::staging::Staged;

/// A driver may refuse allocations from 1 GiB up.
const LARGEST_PIECE: u64 = 256 << 20;

pub struct Copy {
    origin: Origin,
    /// In the origin's storage.
    range: Range<u64>,
    to: Staged,
}

/// The copies after which all of these are held.
pub fn fill_gaps(
    held: &mut Held,
    uses: &[Use],
    allocate: impl Fn(u64) -> Result<Staged>,
) -> Result<Vec<Copy>> {
    let mut copies = Vec::new();
    for Use { origin, place, .. } in uses {
        // The gaps of an image are whole layers.
        let most = match origin {
            Origin::Buffer(_) => LARGEST_PIECE,
            Origin::Image(_, level, _) => LARGEST_PIECE.next_multiple_of(level.layer_size()),
        };
        for mut gap in held.gaps(place) {
            while !gap.is_empty() {
                let range = gap.start..gap.end.min(gap.start + most);
                gap.start = range.end;
                let to = allocate(range.end - range.start)?;
                held.add(place.storage, range.start, to.clone());
                let origin = origin.clone();
                copies.push(Copy { origin, range, to });
            }
        }
    }
    Ok(copies)
}

/// Records into a command buffer that is outside any render pass.
pub struct Recorder<'a> {
    pub api: &'a ash::Device,
    pub commands: vk::CommandBuffer,
}

impl Recorder<'_> {
    /// Copies once all earlier work is done, and then sets a marker.
    pub unsafe fn copy(&self, copies: &[Copy], marker: &Staged) {
        let (there, back) = transitions(copies);
        self.begin_transfers(&there);
        for Copy { origin, range, to } in copies {
            match origin {
                Origin::Buffer(buffer) => {
                    let start = buffer.place(0..0).range.start;
                    self.copy_bytes(buffer.handle, range.start - start, to);
                }
                Origin::Image(image, level, layout) => {
                    let [width, height, depth] = level.size.map(|length| length as u32);
                    let first = level.layer_at(range.start);
                    let region = vk::BufferImageCopy::default()
                        .buffer_offset(to.offset)
                        .image_extent(vk::Extent3D {
                            width,
                            height,
                            depth,
                        })
                        .image_subresource(vk::ImageSubresourceLayers {
                            aspect_mask: level.plane.aspect,
                            mip_level: level.number,
                            base_array_layer: first,
                            layer_count: level.layer_at(range.end) - first,
                        });
                    let layout = layout_for_copying(*layout);
                    (self.api).cmd_copy_image_to_buffer(
                        self.commands,
                        image.handle,
                        layout,
                        to.buffer(),
                        &[region],
                    );
                }
            }
        }
        self.end_transfers(&back);
        self.mark(&[marker]);
    }

    pub unsafe fn copy_bytes(&self, from: vk::Buffer, offset: u64, to: &Staged) {
        let region = vk::BufferCopy {
            src_offset: offset,
            dst_offset: to.offset,
            size: to.size,
        };
        (self.api).cmd_copy_buffer(self.commands, from, to.buffer(), &[region]);
    }

    pub unsafe fn begin_transfers(&self, images: &[vk::ImageMemoryBarrier]) {
        let to = (
            Stage::TRANSFER,
            Access::TRANSFER_READ | Access::TRANSFER_WRITE,
        );
        self.barrier((Stage::ALL_COMMANDS, Access::MEMORY_WRITE), to, images);
    }

    pub unsafe fn end_transfers(&self, images: &[vk::ImageMemoryBarrier]) {
        let access = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let to = (Stage::ALL_COMMANDS | Stage::HOST, access);
        self.barrier((Stage::TRANSFER, Access::TRANSFER_WRITE), to, images);
    }

    /// Tells the host that it can read what has been copied, before any later command starts.
    pub unsafe fn mark(&self, markers: &[&Staged]) {
        for marker in markers {
            (self.api).cmd_fill_buffer(
                self.commands,
                marker.buffer(),
                marker.offset,
                marker.size,
                1,
            );
        }
        self.end_transfers(&[]);
    }

    unsafe fn barrier(
        &self,
        from: (Stage, Access),
        to: (Stage, Access),
        images: &[vk::ImageMemoryBarrier],
    ) {
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(from.1)
            .dst_access_mask(to.1);
        let images = images
            .iter()
            .map(|it| it.src_access_mask(from.1).dst_access_mask(to.1));
        let (flags, images) = (vk::DependencyFlags::empty(), Vec::from_iter(images));
        (self.api).cmd_pipeline_barrier(
            self.commands,
            from.0,
            to.0,
            flags,
            &[memory],
            &[],
            &images,
        );
    }

    pub unsafe fn start_clock(&self, queries: vk::QueryPool) {
        self.api.cmd_reset_query_pool(self.commands, queries, 0, 2);
        (self.api).cmd_write_timestamp(self.commands, Stage::BOTTOM_OF_PIPE, queries, 0);
    }

    pub unsafe fn stop_clock(&self, queries: vk::QueryPool, to: &Staged) {
        (self.api).cmd_write_timestamp(self.commands, Stage::BOTTOM_OF_PIPE, queries, 1);
        self.begin_transfers(&[]);
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        (self.api).cmd_copy_query_pool_results(
            self.commands,
            queries,
            0,
            2,
            to.buffer(),
            to.offset,
            8,
            flags,
        );
        self.end_transfers(&[]);
    }
}

fn layout_for_copying(layout: Layout) -> Layout {
    match layout {
        Layout::GENERAL | Layout::SHARED_PRESENT_KHR => layout,
        _ => Layout::TRANSFER_SRC_OPTIMAL,
    }
}

type Transitions = Vec<vk::ImageMemoryBarrier<'static>>;

/// The changes of layout that the copies need, and those that undo them.
fn transitions(copies: &[Copy]) -> (Transitions, Transitions) {
    // Planes may share their layout, which must change only once.
    let mut layouts = BTreeMap::new();
    for Copy { origin, range, .. } in copies {
        if let Origin::Image(image, level, layout) = origin
            && layout_for_copying(*layout) != *layout
        {
            let aspects = match *layout {
                Layout::DEPTH_READ_ONLY_OPTIMAL | Layout::STENCIL_READ_ONLY_OPTIMAL => {
                    level.plane.aspect
                }
                _ => image.barrier_aspects(level.plane),
            };
            for layer in level.layer_at(range.start)..level.layer_at(range.end) {
                layouts.insert((image.handle, aspects, level.number, layer), *layout);
            }
        }
    }
    let both_ways = layouts
        .into_iter()
        .map(|((image, aspect_mask, level, layer), layout)| {
            let barrier = vk::ImageMemoryBarrier::default()
                .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .image(image)
                .subresource_range(vk::ImageSubresourceRange {
                    aspect_mask,
                    base_mip_level: level,
                    level_count: 1,
                    base_array_layer: layer,
                    layer_count: 1,
                });
            let copying = Layout::TRANSFER_SRC_OPTIMAL;
            (
                barrier.old_layout(layout).new_layout(copying),
                barrier.old_layout(copying).new_layout(layout),
            )
        });
    both_ways.unzip()
}
