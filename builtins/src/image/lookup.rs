//! Sampling by Vulkan's rules: levels of detail, cubes, gathering and depth comparison.

use std::array::from_fn;

use clstep_ir::Texel;

use super::MAX_PIXEL_SIZE;
use super::fault::Fault;
use super::layout::Image;
use super::packing::{Color, one};
use super::sampler::Filter;
use super::vulkan_sampler::{AddressMode, Border, CompareOp, Reduction, VulkanSampler};

/// The operands of one sampling instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lookup {
    /// The coordinates, or a cube's direction, and then the layer.
    pub at: [f32; 4],
    pub is_cube: bool,
    pub lod: Lod,
    pub min_lod: Option<f32>,
    pub offset: [i32; 3],
    /// What each depth is compared with.
    pub reference: Option<f32>,
    /// The lane to take from each of four pixels, in place of filtering them.
    pub gather: Option<usize>,
}

impl Lookup {
    /// From the bits of those operands of [`Op::SampleImage`](clstep_ir::Op) that follow the sampler.
    pub fn of(sampling: clstep_ir::Sampling, operands: &[u64]) -> Lookup {
        let float = |index: usize| f32::from_bits(operands[index] as u32);
        let gradients = (operands.len() > 9)
            .then(|| Lod::Gradients(from_fn(|i| float(9 + i)), from_fn(|i| float(12 + i))));
        Lookup {
            at: from_fn(float),
            is_cube: sampling.is_cube,
            lod: gradients.unwrap_or(Lod::Level(float(4))),
            min_lod: gradients.map(|_| float(4)),
            offset: from_fn(|axis| operands[6 + axis] as i32),
            reference: sampling.compares.then(|| float(5)),
            gather: sampling.gathered.map(usize::from),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Lod {
    Level(f32),
    /// How the coordinates change along x and along y.
    Gradients([f32; 3], [f32; 3]),
}

impl Default for Lod {
    fn default() -> Lod {
        Lod::Level(0.0)
    }
}

/// For each face of a cube: the axis and the sign of its `s` and of its `t`.
const FACES: [[(usize, i8); 2]; 6] = [
    [(2, -1), (1, -1)],
    [(2, 1), (1, -1)],
    [(0, 1), (2, 1)],
    [(0, 1), (2, -1)],
    [(0, 1), (1, -1)],
    [(0, -1), (1, -1)],
];

/// The pixels that a gather gives, in its order.
const GATHERED: [[i64; 2]; 4] = [[0, 1], [1, 1], [1, 0], [0, 0]];

struct Sampling<'a, F> {
    image: &'a Image,
    sampler: &'a VulkanSampler,
    lookup: &'a Lookup,
    /// On the face, for a cube.
    at: [f32; 3],
    /// With the face, for a cube.
    layer: i64,
    fetch: F,
}

impl Image {
    /// `fetch` fills a pixel from a byte offset.
    pub fn sample(
        &self,
        texel: Texel,
        sampler: &VulkanSampler,
        lookup: &Lookup,
        fetch: impl FnMut(u64, &mut [u8]),
    ) -> Result<Color, Fault> {
        self.check_type(texel)?;
        if lookup.reference.is_some() != sampler.compare.is_some() {
            return Err(Fault::BadSampler(match sampler.compare {
                Some(_) => "a sampler that compares needs a depth to compare with",
                None => "a depth comparison needs a sampler that compares",
            }));
        }
        let [x, y, z, _] = lookup.at;
        let mut sampling = Sampling {
            image: self,
            sampler,
            lookup,
            at: [x, y, z],
            layer: 0,
            fetch,
        };
        let layers = self.size.get(self.dimensions()).map_or(1, |&n| n as i64);
        let layer = |at: f32, count: i64| (libm::rintf(at) as i64).clamp(0, count - 1);
        let mut lod = lookup.lod;
        if lookup.is_cube {
            if self.size[0] != self.size[1] || layers % 6 != 0 {
                return Err(Fault::BadSampler("a cube needs six square layers"));
            }
            let face;
            (face, sampling.at, lod) = onto_face([x, y, z], lod);
            sampling.layer = layer(lookup.at[3], layers / 6) * 6 + face as i64;
        } else {
            sampling.layer = layer(lookup.at[self.dimensions()], layers);
        }
        match lookup.gather {
            Some(lane) => Ok(sampling.gather(lane)),
            None => sampling.filter(lod),
        }
    }
}

impl<F: FnMut(u64, &mut [u8])> Sampling<'_, F> {
    fn gather(&mut self, lane: usize) -> Color {
        let first = self.position(self.image).map(|u| floor(u - 0.5));
        GATHERED.map(|[i, j]| self.pixel(0, [first[0] + i, first[1] + j, 0])[lane % 4])
    }

    fn filter(&mut self, lod: Lod) -> Result<Color, Fault> {
        let sampler = self.sampler;
        let lambda = self.level_of_detail(lod);
        let filter = match lambda <= 0.0 {
            true => sampler.mag_filter,
            false => sampler.min_filter,
        };
        let depth = lambda.clamp(0.0, (self.image.levels - 1) as f32);
        let (level, weight) = match sampler.mipmap {
            Filter::Nearest => (libm::ceilf(depth + 0.5) as u32 - 1, 0.0),
            Filter::Linear => (depth as u32, depth - libm::floorf(depth)),
        };
        if self.image.format.texel() != Texel::Float && (filter == Filter::Linear || weight > 0.0) {
            return Err(Fault::BadSampler(
                "an image of integers needs a sampler whose filters are nearest",
            ));
        }
        let near = self.filter_level(level, filter);
        if weight == 0.0 {
            return Ok(near);
        }
        let far = self.filter_level(level + 1, filter);
        Ok(reduce(
            sampler.reduction,
            [(1.0 - weight, near), (weight, far)].into_iter(),
        ))
    }

    fn level_of_detail(&self, lod: Lod) -> f32 {
        let scale = |gradient: [f32; 3]| {
            let axes = 0..self.image.dimensions();
            let squares = axes.map(|axis| (gradient[axis] * self.image.size[axis] as f32).powi(2));
            squares.sum::<f32>().sqrt()
        };
        let base = match lod {
            Lod::Level(level) => level,
            Lod::Gradients(x, y) => libm::log2f(scale(x).max(scale(y))),
        };
        let least = (self.sampler.min_lod).max(self.lookup.min_lod.unwrap_or(f32::MIN));
        (base + self.sampler.lod_bias)
            .max(least)
            .min(self.sampler.max_lod)
    }

    /// In pixels of a level.
    fn position(&self, level: &Image) -> [f32; 3] {
        from_fn(|axis| {
            let scale = match self.sampler.is_unnormalized {
                true => 1.0,
                false => level.size[axis] as f32,
            };
            self.at[axis] * scale + self.lookup.offset[axis] as f32
        })
    }

    fn filter_level(&mut self, level: u32, filter: Filter) -> Color {
        let position = self.position(&self.level(level).1);
        if filter == Filter::Nearest {
            let mut at = position.map(floor);
            if self.lookup.is_cube {
                let last = self.level(level).1.size[0] as i64 - 1;
                at = at.map(|index| index.clamp(0, last));
            }
            return self.pixel(level, at);
        }
        let first = position.map(|u| floor(u - 0.5));
        let fraction = position.map(|u| match u.is_finite() {
            true => u - 0.5 - libm::floorf(u - 0.5),
            false => 0.0,
        });
        let (dimensions, reduction) = (self.image.dimensions(), self.sampler.reduction);
        let corners = (0..1 << dimensions).filter_map(|corner: usize| {
            let side = |axis: usize| corner >> axis & 1;
            let weights = (0..dimensions).map(|i| [1.0 - fraction[i], fraction[i]][side(i)]);
            let weight: f32 = weights.product();
            // A pixel with no weight is not read, so it cannot count as uninitialised.
            let at = from_fn(|axis| first[axis] + side(axis) as i64);
            (weight != 0.0).then(|| (weight, self.pixel(level, at)))
        });
        reduce(reduction, corners)
    }

    fn level(&self, level: u32) -> (u64, Image) {
        self.image.level(level).expect("the level was clamped")
    }

    /// One input of a filter, from an index that may lie outside the level.
    fn pixel(&mut self, level: u32, mut at: [i64; 3]) -> Color {
        let (start, image) = self.level(level);
        if self.lookup.is_cube {
            return self.pixel_of_cube(start, &image, [at[0], at[1]]);
        }
        for (axis, index) in at.iter_mut().enumerate() {
            *index = match axis.cmp(&image.dimensions()) {
                std::cmp::Ordering::Less => {
                    wrap(self.sampler.address[axis], *index, image.size[axis] as i64)
                }
                std::cmp::Ordering::Equal => self.layer,
                std::cmp::Ordering::Greater => 0,
            };
        }
        self.read(start, &image, at)
    }

    /// Past an edge lies the next face. Past a corner, the three pixels that meet there are mixed.
    fn pixel_of_cube(&mut self, start: u64, image: &Image, at: [i64; 2]) -> Color {
        let (size, face) = (image.size[0] as i64, self.layer % 6);
        let [i, j] = at.map(|index| index.clamp(-1, size));
        let [near_i, near_j] = at.map(|index| index.clamp(0, size - 1));
        let mut read = |at: [i64; 2]| {
            let (next, [i, j]) = across_edge(face as usize, at, size);
            self.read(start, image, [i, j, self.layer - face + next as i64])
        };
        if i == near_i || j == near_j {
            return read([i, j]);
        }
        if image.format.texel() != Texel::Float {
            return read([near_i, near_j]);
        }
        let meeting = [[near_i, near_j], [i, near_j], [near_i, j]].map(|at| (1.0 / 3.0, read(at)));
        reduce(Reduction::WeightedAverage, meeting.into_iter())
    }

    fn read(&mut self, start: u64, image: &Image, at: [i64; 3]) -> Color {
        let format = image.format;
        let mut color = match image.locate(at) {
            Some(offset) => {
                let pixel = &mut [0; MAX_PIXEL_SIZE][..format.pixel_size()];
                (self.fetch)(start + offset, pixel);
                format.decode(pixel)
            }
            None => {
                let one = one(format.texel());
                let border = match self.sampler.border {
                    Border::TransparentBlack => [0; 4],
                    Border::OpaqueBlack => [0, 0, 0, one],
                    Border::OpaqueWhite => [one; 4],
                    Border::Custom(color) => color,
                };
                let mut color = format.border();
                format.lanes().for_each(|lane| color[lane] = border[lane]);
                color
            }
        };
        if let (Some(op), Some(mut reference)) = (self.sampler.compare, self.lookup.reference) {
            if format.is_unorm() {
                reference = reference.clamp(0.0, 1.0);
            }
            let holds = compare(op, reference, f32::from_bits(color[0]));
            color[0] = f32::from(holds).to_bits();
        }
        image.swizzle.apply(color, format.texel())
    }
}

/// Far enough from the ends of `i64` that a neighbour has an index too.
fn floor(position: f32) -> i64 {
    (libm::floorf(position) as i64).clamp(-1 << 62, 1 << 62)
}

fn wrap(mode: AddressMode, index: i64, size: i64) -> i64 {
    let mirror = |n: i64| if n >= 0 { n } else { -(1 + n) };
    match mode {
        AddressMode::Repeat => index.rem_euclid(size),
        AddressMode::MirroredRepeat => size - 1 - mirror(index.rem_euclid(2 * size) - size),
        AddressMode::ClampToEdge => index.clamp(0, size - 1),
        AddressMode::ClampToBorder => index,
        AddressMode::MirrorClampToEdge => mirror(index).min(size - 1),
    }
}

fn compare(op: CompareOp, reference: f32, depth: f32) -> bool {
    match op {
        CompareOp::Never => false,
        CompareOp::Less => reference < depth,
        CompareOp::Equal => reference == depth,
        CompareOp::LessOrEqual => reference <= depth,
        CompareOp::Greater => reference > depth,
        CompareOp::NotEqual => reference != depth,
        CompareOp::GreaterOrEqual => reference >= depth,
        CompareOp::Always => true,
    }
}

fn reduce(reduction: Reduction, weighted: impl Iterator<Item = (f32, Color)>) -> Color {
    let start = match reduction {
        Reduction::WeightedAverage => 0.0,
        Reduction::Min => f32::INFINITY,
        Reduction::Max => f32::NEG_INFINITY,
    };
    let result = weighted.fold([start; 4], |all, (weight, color)| {
        from_fn(|lane| match (reduction, f32::from_bits(color[lane])) {
            (Reduction::WeightedAverage, value) => all[lane] + weight * value,
            (Reduction::Min, value) => all[lane].min(value),
            (Reduction::Max, value) => all[lane].max(value),
        })
    });
    result.map(f32::to_bits)
}

/// The face that a direction points at, with the coordinates and the gradients on that face.
fn onto_face(direction: [f32; 3], lod: Lod) -> (usize, [f32; 3], Lod) {
    let longest = |a: &usize, b: &usize| direction[*a].abs().total_cmp(&direction[*b].abs());
    let major = (0..3).max_by(longest).unwrap_or(2);
    let face = 2 * major + usize::from(direction[major] < 0.0);
    let length = direction[major].abs();
    let on_face = |vector: [f32; 3]| FACES[face].map(|(axis, sign)| vector[axis] * f32::from(sign));
    let place = on_face(direction);
    let project = |gradient: [f32; 3]| {
        let (along, outward) = (
            on_face(gradient),
            gradient[major] * direction[major].signum(),
        );
        let change = |i: usize| 0.5 * (length * along[i] - place[i] * outward) / (length * length);
        [change(0), change(1), 0.0]
    };
    let lod = match lod {
        Lod::Gradients(x, y) => Lod::Gradients(project(x), project(y)),
        level => level,
    };
    let [s, t] = place.map(|it| 0.5 * it / length + 0.5);
    (face, [s, t, 0.0], lod)
}

/// The face and the index of a pixel that may lie one step past one edge of a face.
fn across_edge(face: usize, at: [i64; 2], size: i64) -> (usize, [i64; 2]) {
    // In half pixels from the cube's centre, so that the faces lie at a distance of `size`.
    let mut point = [0; 3];
    point[face / 2] = if face.is_multiple_of(2) { size } else { -size };
    for ((axis, sign), index) in FACES[face].into_iter().zip(at) {
        point[axis] = (2 * index + 1 - size) * i64::from(sign);
    }
    let Some(major) = (0..3).find(|&axis| point[axis].abs() > size) else {
        return (face, at);
    };
    point[face / 2] -= point[face / 2].signum();
    let next = 2 * major + usize::from(point[major] < 0);
    let at = FACES[next].map(|(axis, sign)| (point[axis] * i64::from(sign) + size - 1) / 2);
    (next, at)
}
