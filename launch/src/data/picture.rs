//! PNG files, for images and for buffers of pixels.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use clstep_builtins::image::Format;
use clstep_ir::{Scalar, Texel};
use png::{BitDepth, ColorType, Transformations};

use crate::contents::pack;
use crate::snapshot::zeroed;
use crate::{Contents, Layout, Range, number};

pub(super) const NEEDS_SHAPE: &str =
    "a buffer becomes a picture only in a launch of two dimensions; --view draws any";

pub(crate) struct Picture {
    pub size: [u64; 2],
    pub is_deep: bool,
    channels: usize,
    /// Big-endian where they have 16 bits.
    samples: Vec<u8>,
}

impl Picture {
    pub fn decode(file: &[u8]) -> Result<Picture> {
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(Transformations::EXPAND);
        let mut reader = decoder.read_info().context("it is not a PNG file")?;
        let size = reader
            .output_buffer_size()
            .context("the picture is too large")?;
        let mut samples = zeroed(size as u64, 1)?;
        let frame = reader.next_frame(&mut samples)?;
        Ok(Picture {
            size: [frame.width.into(), frame.height.into()],
            is_deep: frame.bit_depth == BitDepth::Sixteen,
            channels: frame.color_type.samples(),
            samples,
        })
    }

    fn pixel_count(&self) -> usize {
        (self.size[0] * self.size[1]) as usize
    }

    fn white(&self) -> u32 {
        if self.is_deep { 0xffff } else { 0xff }
    }

    fn sample(&self, at: usize) -> u32 {
        match self.is_deep {
            true => u16::from_be_bytes([self.samples[2 * at], self.samples[2 * at + 1]]).into(),
            false => self.samples[at].into(),
        }
    }

    fn rgba(&self, pixel: usize) -> [u32; 4] {
        let channel = |index| self.sample(pixel * self.channels + index);
        let [r, g, b] = if self.channels < 3 {
            [channel(0); 3]
        } else {
            [0, 1, 2].map(channel)
        };
        let has_alpha = self.channels.is_multiple_of(2);
        [
            r,
            g,
            b,
            if has_alpha {
                channel(self.channels - 1)
            } else {
                self.white()
            },
        ]
    }

    /// Pixels of an image. Integer channels take the samples as they are, and others 0 to 1.
    pub fn to_pixels(&self, format: Format) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.pixel_count() as u64, format.pixel_size() as u64)?;
        for (index, pixel) in bytes.chunks_exact_mut(format.pixel_size()).enumerate() {
            let lanes = self.rgba(index).map(|sample| match format.texel() {
                Texel::Float => (sample as f32 / self.white() as f32).to_bits(),
                _ => sample,
            });
            format.encode(lanes, pixel);
        }
        Ok(bytes)
    }

    /// Elements of a buffer: a pixel for each vector, or else the file's own channels in a row.
    pub(super) fn to_buffer(&self, layout: &Layout) -> Result<Vec<u8>> {
        let lanes = layout.slots.len();
        ensure!(
            lanes <= 4,
            "a pixel has at most 4 channels, but an element has {lanes} numbers"
        );
        let count = self.pixel_count() * if lanes == 1 { self.channels } else { lanes };
        pack(layout, count, |at, scalar| {
            let sample = if lanes == 1 {
                self.sample(at)
            } else {
                self.rgba(at / lanes)[at % lanes]
            };
            if scalar.is_float() {
                return Ok(number::from_float(
                    scalar,
                    f64::from(sample) / f64::from(self.white()),
                ));
            }
            let fits = number::integer_range(scalar).contains(&sample.into());
            ensure!(
                fits,
                "the sample {sample} is outside the range of {}",
                scalar.name()
            );
            Ok(sample.into())
        })
    }
}

pub(super) fn encode(contents: &Contents, range: &Range) -> Result<Vec<u8>> {
    let layout = &contents.layout;
    let is_deep = layout.uniform_scalar() == Some(Scalar::UShort);
    let white = if is_deep { 65535.0 } else { 255.0 };
    let (size, levels): ([u64; 2], Vec<f64>) = match &contents.image {
        Some(image) => {
            let format = image.format;
            let lanes = contents
                .bytes
                .chunks_exact(layout.size)
                .flat_map(|p| format.decode(p));
            let level = |lane: u32| match format.texel() {
                Texel::Float => f64::from(f32::from_bits(lane)) * white,
                Texel::Signed => (lane as i32).into(),
                Texel::Unsigned | Texel::Byte => lane.into(),
            };
            // A single channel is grey.
            let step = if format.channels() == 1 { 4 } else { 1 };
            let size = [image.size[0], image.size[1] * image.size[2]];
            (size, lanes.step_by(step).map(level).collect())
        }
        None => {
            let &[width, height] = range.global.as_slice() else {
                bail!(NEEDS_SHAPE);
            };
            let level = |(scalar, bits): (Scalar, u64)| {
                number::to_float(scalar, bits) * if scalar.is_float() { white } else { 1.0 }
            };
            (
                [width, height],
                layout.numbers(&contents.bytes).map(level).collect(),
            )
        }
    };
    let pixels = size[0] * size[1];
    let colours = [
        ColorType::Grayscale,
        ColorType::GrayscaleAlpha,
        ColorType::Rgb,
        ColorType::Rgba,
    ];
    let colour = colours
        .into_iter()
        .find(|c| c.samples() as u64 * pixels == levels.len() as u64);
    let colour = colour.with_context(|| {
        format!(
            "{} numbers are not 1 to 4 for each of {}x{} pixels",
            levels.len(),
            size[0],
            size[1]
        )
    })?;
    let samples: Vec<u8> = match is_deep {
        true => levels
            .iter()
            .flat_map(|level| (level.round() as u16).to_be_bytes())
            .collect(),
        false => levels.iter().map(|level| level.round() as u8).collect(),
    };

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size[0].try_into()?, size[1].try_into()?);
    encoder.set_color(colour);
    encoder.set_depth(if is_deep {
        BitDepth::Sixteen
    } else {
        BitDepth::Eight
    });
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&samples)?;
    writer.finish()?;
    Ok(file)
}
