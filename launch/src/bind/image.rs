//! Arguments that are images or samplers.

use anyhow::{Context, Result, bail, ensure};
use clstep_builtins::image::{Format, Image, Sampler, coordinate_count};
use clstep_ir::types::ImageShape;
use clstep_ir::{Op, Texel};

use super::{Binder, Memories, mark_unwritten};
use crate::contents::{Element, Reader};
use crate::data::picture::Picture;
use crate::snapshot::zeroed;
use crate::value::{Table, check_keys};
use crate::{Arg, Layout, Memory, Value, data};

impl Binder<'_> {
    pub(super) fn image(
        &self,
        reader: &Reader,
        value: &Value,
        shape: ImageShape,
        memories: &mut Memories,
    ) -> Result<Arg> {
        let table = match value {
            Value::Table(table) => table.clone(),
            file => Table::from([("data".into(), file.clone())]),
        };
        let mut keys = vec!["image", "format", "data", "unwritten", "memory", "offset"];
        if self.signature.kernel.is_shader() {
            keys.extend(["levels", "swizzle"]);
        }
        check_keys(&table, &keys)?;
        let picture = table
            .get("data")
            .and_then(|data| picture(reader, data))
            .transpose()?;
        let lengths: Vec<u64> = match (table.get("image"), &picture) {
            (Some(size), _) => size
                .items()
                .iter()
                .map(Value::count)
                .collect::<Result<_>>()?,
            (None, Some(picture)) => picture.size.to_vec(),
            (None, None) => bail!("an image is @FILE.png, or a table with its size and format"),
        };
        let count = coordinate_count(shape);
        ensure!(
            lengths.len() == count,
            "the size of an {} has {count} numbers",
            shape.type_name()
        );
        ensure!(!lengths.contains(&0), "an image cannot be empty");
        let format = match (table.get("format"), &picture) {
            (Some(format), _) => format.word()?.to_owned(),
            (None, Some(picture)) => {
                format!(
                    "rgba:{}_int{}",
                    self.channel_kind(),
                    if picture.is_deep { 16 } else { 8 }
                )
            }
            (None, None) => bail!("the image needs a format, such as \"rgba:float\""),
        };
        let format: Format = format.parse()?;
        ensure!(
            self.signature.kernel.is_shader() || format.opencl_codes().is_some(),
            "`{format}` is a shader's format; write ORDER:TYPE, such as rgba:float"
        );

        let size = [0, 1, 2].map(|axis| lengths.get(axis).copied().unwrap_or(1));
        let image = view(Image::packed(shape, format, size), &table)?;
        let (memory, offset) = match table.get("memory") {
            Some(name) => {
                let offset = table.get("offset").map_or(Ok(0), Value::count)?;
                (memories.find(name)?, offset)
            }
            None => {
                let mut memory = match table.get("data") {
                    Some(data) => pixels(reader, data, &image)?,
                    None => Memory {
                        bytes: zeroed(image.byte_size(), 1)?,
                        unwritten: Vec::new(),
                    },
                };
                mark_unwritten(&mut memory, &table)?;
                (memories.add(memory), 0)
            }
        };
        let (needed, room) = (image.byte_size(), memories.size(memory));
        ensure!(
            needed.saturating_add(offset) <= room,
            "its {needed} bytes from {offset} on exceed the memory's {room}"
        );
        Ok(Arg::Image {
            memory,
            offset,
            image,
        })
    }

    /// The kind of channel that the source reads, where it reads only one.
    fn channel_kind(&self) -> &'static str {
        let insts = self
            .module
            .functions
            .values()
            .flat_map(|function| function.insts());
        let mut reads = insts.filter_map(|inst| match inst.op {
            Op::ReadImage(texel) => Some(texel),
            _ => None,
        });
        let is_unsigned = |texel| texel == Texel::Unsigned;
        if reads.next().is_some_and(is_unsigned) && reads.all(is_unsigned) {
            "unsigned"
        } else {
            "unorm"
        }
    }
}

/// With the levels and the swizzle that a table gives it.
fn view(mut image: Image, table: &Table) -> Result<Image> {
    if let Some(levels) = table.get("levels") {
        let (levels, most) = (levels.count()?, image.max_levels());
        ensure!(
            (1..=most.into()).contains(&levels),
            "an image of this size has 1 to {most} levels, not {levels}"
        );
        image.levels = levels as u32;
    }
    if let Some(swizzle) = table.get("swizzle") {
        image.swizzle = swizzle.word()?.parse()?;
    }
    Ok(image)
}

fn picture(reader: &Reader, value: &Value) -> Option<Result<Picture>> {
    let path = reader.folder.join(value.word().ok()?.strip_prefix('@')?);
    let decode = || Picture::decode(&data::read_bytes(&path)?).context(path.display().to_string());
    (data::FileFormat::of(&path).ok()? == data::FileFormat::Png).then(decode)
}

pub(super) fn pixels(reader: &Reader, value: &Value, image: &Image) -> Result<Memory> {
    let memory = match picture(reader, value).transpose()? {
        Some(picture) => {
            let [width, height] = picture.size;
            let wanted = [image.size[0], image.size[1] * image.size[2]];
            ensure!(
                picture.size == wanted,
                "the picture is {width}x{height}, not {}x{}",
                wanted[0],
                wanted[1]
            );
            Memory {
                bytes: picture.to_pixels(image.format)?,
                unwritten: Vec::new(),
            }
        }
        None => reader.buffer(
            value,
            &Element {
                layout: Layout::of_pixel(image.format),
                ty: None,
            },
        )?,
    };
    let count = |bytes: u64| bytes / image.format.pixel_size() as u64;
    let (given, needed) = (memory.bytes.len() as u64, image.byte_size());
    ensure!(
        given == needed,
        "the image has {} pixels, but its data has {}",
        count(needed),
        count(given)
    );
    Ok(memory)
}

pub(super) fn sampler(value: &Value, is_shader: bool) -> Result<Arg> {
    let words = match value {
        Value::Table(table) => {
            check_keys(table, &["sampler"])?;
            table
                .get("sampler")
                .context("the table needs the key 'sampler'")?
        }
        words => words,
    };
    let words = words
        .items()
        .iter()
        .map(Value::word)
        .collect::<Result<Vec<_>>>()?;
    Ok(match is_shader {
        true => Arg::VulkanSampler(words.join(",").parse()?),
        false => Arg::Sampler(words.join(",").parse::<Sampler>()?.bits()),
    })
}
