//! The bytes that the program's own copies, fills and clears read and write.

use std::sync::Arc;

use ash::vk;

use super::Recording;
use crate::objects::Objects;
use crate::objects::images::Image;
use crate::{Command, Place, Stages};

/// A region in the form of Vulkan 1.0, whichever the program has used.
pub trait Region<T> {
    fn plain(&self) -> T;
}

macro_rules! regions {
    ($($plain:ident | $extensible:ident { $($field:ident),* })*) => {$(
        impl Region<vk::$plain> for vk::$plain {
            fn plain(&self) -> vk::$plain {
                *self
            }
        }

        impl Region<vk::$plain> for vk::$extensible<'_> {
            fn plain(&self) -> vk::$plain {
                vk::$plain { $($field: self.$field),* }
            }
        }
    )*};
}

regions! {
    BufferCopy | BufferCopy2 { src_offset, dst_offset, size }
    BufferImageCopy | BufferImageCopy2 {
        buffer_offset, buffer_row_length, buffer_image_height, image_subresource, image_offset, image_extent
    }
    ImageCopy | ImageCopy2 { src_subresource, src_offset, dst_subresource, dst_offset, extent }
    ImageBlit | ImageBlit2 { src_subresource, src_offsets, dst_subresource, dst_offsets }
    ImageResolve | ImageResolve2 { src_subresource, src_offset, dst_subresource, dst_offset, extent }
}

/// One command, while its places are gathered.
pub struct Transfer<'a> {
    objects: &'a Objects,
    name: &'static str,
    stage: Stages,
    reads: Vec<Place>,
    writes: Vec<Place>,
    /// Whether it writes an image whose bytes a buffer may show.
    writes_linear: bool,
}

impl<'a> Transfer<'a> {
    pub fn new(objects: &'a Objects, name: &'static str, stage: Stages) -> Self {
        Transfer {
            objects,
            name,
            stage,
            reads: Vec::new(),
            writes: Vec::new(),
            writes_linear: false,
        }
    }

    pub fn add_to(self, recording: &mut Recording) {
        let Transfer {
            name,
            stage,
            reads,
            writes,
            ..
        } = self;
        recording.add(Command::Transfer {
            name,
            stage,
            reads,
            writes,
        });
        if self.writes_linear {
            recording.held.clear();
        }
    }

    fn bytes(&self, buffer: vk::Buffer, offset: u64, size: u64) -> Option<Place> {
        let buffer = self.objects.buffers.get(buffer)?;
        Some(buffer.place(buffer.range(offset, size)))
    }

    fn written_image(&mut self, image: vk::Image) -> Option<Arc<Image>> {
        let image = self.objects.images.get(image)?;
        self.writes_linear |= image.is_linear;
        Some(image)
    }

    /// Joins it to the pair before, where both sides go on from there.
    fn add_pair(&mut self, read: Place, write: Place) {
        let continues = |last: &Place, next: &Place| {
            last.storage == next.storage && last.range.end == next.range.start
        };
        if let (Some(last_read), Some(last_write)) = (self.reads.last_mut(), self.writes.last_mut())
            && continues(last_read, &read)
            && continues(last_write, &write)
        {
            (last_read.range.end, last_write.range.end) = (read.range.end, write.range.end);
        } else {
            self.reads.push(read);
            self.writes.push(write);
        }
    }

    pub fn fill(mut self, buffer: vk::Buffer, offset: u64, size: u64) -> Self {
        self.writes.extend(self.bytes(buffer, offset, size));
        self
    }

    pub fn clear(mut self, image: vk::Image, ranges: &[vk::ImageSubresourceRange]) -> Self {
        if let Some(image) = self.written_image(image) {
            self.writes
                .extend(ranges.iter().flat_map(|range| image.places(range)));
        }
        self
    }

    pub fn copy_buffer(
        mut self,
        from: vk::Buffer,
        to: vk::Buffer,
        regions: &[impl Region<vk::BufferCopy>],
    ) -> Self {
        for region in regions.iter().map(Region::plain) {
            let read = self.bytes(from, region.src_offset, region.size);
            if let (Some(read), Some(write)) =
                (read, self.bytes(to, region.dst_offset, region.size))
            {
                self.add_pair(read, write);
            }
        }
        self
    }

    pub fn upload(
        mut self,
        buffer: vk::Buffer,
        image: vk::Image,
        regions: &[impl Region<vk::BufferImageCopy>],
    ) -> Self {
        self.written_image(image);
        self = self.download(image, buffer, regions);
        std::mem::swap(&mut self.reads, &mut self.writes);
        self
    }

    pub fn download(
        mut self,
        image: vk::Image,
        buffer: vk::Buffer,
        regions: &[impl Region<vk::BufferImageCopy>],
    ) -> Self {
        let (Some(image), Some(buffer)) = (
            self.objects.images.get(image),
            self.objects.buffers.get(buffer),
        ) else {
            return self;
        };
        for region in regions.iter().map(Region::plain) {
            let vk::Extent3D { width, height, .. } = region.image_extent;
            let [row_length, image_height] = [
                region.buffer_row_length.max(width),
                region.buffer_image_height.max(height),
            ];
            let rows = rows(
                &image,
                &region.image_subresource,
                region.image_offset,
                region.image_extent,
            );
            // The texels of a format that clstep lacks have no places, but the buffer's bytes may change.
            self.writes_linear |= rows.is_empty();
            for (at, row) in (0..).zip(rows) {
                let (slice, y) = (at / u64::from(height), at % u64::from(height));
                let pitch = row.size() / u64::from(width) * u64::from(row_length);
                let offset = region.buffer_offset + (slice * u64::from(image_height) + y) * pitch;
                let place = buffer.place(buffer.range(offset, row.size()));
                self.add_pair(row, place);
            }
        }
        self
    }

    pub fn copy_image(
        mut self,
        from: vk::Image,
        to: vk::Image,
        regions: &[impl Region<vk::ImageCopy>],
    ) -> Self {
        let (Some(from), Some(to)) = (self.objects.images.get(from), self.written_image(to)) else {
            return self;
        };
        for region in regions.iter().map(Region::plain) {
            let reads = rows(
                &from,
                &region.src_subresource,
                region.src_offset,
                region.extent,
            );
            let writes = rows(
                &to,
                &region.dst_subresource,
                region.dst_offset,
                region.extent,
            );
            for (read, write) in reads.into_iter().zip(writes) {
                self.add_pair(read, write);
            }
        }
        self
    }

    pub fn blit(
        mut self,
        from: vk::Image,
        to: vk::Image,
        regions: &[impl Region<vk::ImageBlit>],
    ) -> Self {
        let between = |image: &Option<Arc<Image>>, layers, [a, b]: [vk::Offset3D; 2]| {
            let (x, y, z) = (a.x.min(b.x), a.y.min(b.y), a.z.min(b.z));
            let (width, height, depth) = (a.x.abs_diff(b.x), a.y.abs_diff(b.y), a.z.abs_diff(b.z));
            let (offset, extent) = (
                vk::Offset3D { x, y, z },
                vk::Extent3D {
                    width,
                    height,
                    depth,
                },
            );
            image
                .as_ref()
                .map(|image| rows(image, layers, offset, extent))
                .unwrap_or_default()
        };
        let (from, to) = (self.objects.images.get(from), self.written_image(to));
        for region in Vec::from_iter(regions.iter().map(Region::plain)).iter() {
            self.reads
                .extend(between(&from, &region.src_subresource, region.src_offsets));
            self.writes
                .extend(between(&to, &region.dst_subresource, region.dst_offsets));
        }
        self
    }

    /// No dispatch that is handed over can use the image that is read.
    pub fn resolve(mut self, to: vk::Image, regions: &[impl Region<vk::ImageResolve>]) -> Self {
        if let Some(to) = self.written_image(to) {
            for region in regions.iter().map(Region::plain) {
                self.writes.extend(rows(
                    &to,
                    &region.dst_subresource,
                    region.dst_offset,
                    region.extent,
                ));
            }
        }
        self
    }
}

/// The rows of a box, layer by layer or slice by slice.
fn rows(
    image: &Image,
    layers: &vk::ImageSubresourceLayers,
    offset: vk::Offset3D,
    extent: vk::Extent3D,
) -> Vec<Place> {
    let [x, y, z] = [offset.x, offset.y, offset.z].map(|at| u64::from(at.max(0).cast_unsigned()));
    let mut rows = Vec::new();
    for level in image.levels(layers.aspect_mask, layers.mip_level, 1) {
        let [width, height, depth] = level.size;
        let slices = match (
            image.is_3d,
            image.layers(layers.base_array_layer, layers.layer_count),
        ) {
            (true, _) => z..depth.min(z + u64::from(extent.depth)),
            (false, layers) => layers.start.into()..layers.end.into(),
        };
        let size = u64::from(extent.width).min(width.saturating_sub(x)) * level.texel_size();
        for slice in slices.filter(|_| size > 0) {
            for y in y..height.min(y + u64::from(extent.height)) {
                let start = ((slice * height + y) * width + x) * level.texel_size();
                rows.push(level.place(start..start + size));
            }
        }
    }
    rows
}
