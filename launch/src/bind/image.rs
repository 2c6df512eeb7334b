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
        index: usize,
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
        let format = self.format(index, &table, picture.as_ref())?;
        let (count, is_shader) = (coordinate_count(shape), self.signature.kernel.is_shader());
        let lengths: Vec<u64> = match (table.get("image"), &picture, table.get("data")) {
            (Some(size), ..) => size
                .items()
                .iter()
                .map(Value::count)
                .collect::<Result<_>>()?,
            (None, Some(picture), _) => picture.size.to_vec(),
            (None, None, Some(data)) if is_shader && count == 1 => {
                let row = reader.buffer(data, &Element::untyped(Layout::of_pixel(format)))?;
                vec![(row.bytes.len() / format.pixel_size()) as u64]
            }
            _ => bail!("an image is @FILE.png, or a table with its size and format"),
        };
        ensure!(
            lengths.len() == count,
            "the size of {} has {count} numbers",
            if is_shader {
                "this image".into()
            } else {
                format!("an {}", shape.type_name())
            }
        );
        ensure!(!lengths.contains(&0), "an image cannot be empty");
        ensure!(
            !self
                .signature
                .image_type(index)
                .is_some_and(|it| it.is_cube)
                || lengths[0] == lengths[1] && lengths[2].is_multiple_of(6),
            "a cube is square, and has six layers"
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

    fn format(&self, index: usize, table: &Table, picture: Option<&Picture>) -> Result<Format> {
        let given: Option<Format> = match table.get("format") {
            Some(name) => Some(name.word()?.parse()?),
            None => None,
        };
        let bits = picture.map(|picture| if picture.is_deep { 16 } else { 8 });
        if self.signature.kernel.is_shader() {
            let Some(given) = given else {
                return Ok(self.signature.usual_format(index, bits.unwrap_or(32)));
            };
            let format =
                (given.in_vulkan()).with_context(|| format!("Vulkan has no format `{given}`"))?;
            return match self.signature.declared_format(index) {
                // A capture must show what its program did.
                Some(declared) if declared != format && !self.is_capture => {
                    bail!("the shader declares the format {declared}, and not {format}")
                }
                _ => Ok(format),
            };
        }
        match (given, bits) {
            (Some(format @ Format::Vulkan(_)), _) => {
                bail!("`{format}` is a shader's format; write ORDER:TYPE, such as rgba:float")
            }
            (Some(format), _) => Ok(format),
            (None, Some(bits)) => Ok(format!("rgba:{}_int{bits}", self.channel_kind()).parse()?),
            (None, None) if table.contains_key("image") => {
                bail!("the image needs a format, such as \"rgba:float\"")
            }
            (None, None) => bail!("an image is @FILE.png, or a table with its size and format"),
        }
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
            ensure!(
                image.levels == 1,
                "a picture fills one level: give the data of all in another form"
            );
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
