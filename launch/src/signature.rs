//! A kernel's parameters, and what each can be given.

use std::borrow::Cow;
use std::{fmt, io};

use anyhow::{Result, anyhow, bail};
use clstep_builtins::image::{Image, coordinate_count};
use clstep_builtins::text;
use clstep_ir::types::Permission;
use clstep_ir::{Kernel, Module, Scalar, Space, Type, TypeId, Types};
use toml_edit::Value;

use crate::contents::{Element, named_fields};
use crate::dispatch::Place;
use crate::{Arg, Layout, toml_counts};

#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub types: &'a Types,
    pub kernel: &'a Kernel,
}

impl<'a> Signature<'a> {
    /// The kernel of that name, or the module's only one.
    pub fn find(module: &'a Module, name: Option<&str>) -> Result<Signature<'a>> {
        let names = || {
            module
                .kernels
                .iter()
                .map(Kernel::title)
                .collect::<Vec<_>>()
                .join(", ")
        };
        // Of SYCL's two kernels for a range, the one with the shorter name has no wrapper.
        let by_title = |name| {
            let titled = module.kernels.iter().filter(|it| it.title() == name);
            titled.min_by_key(|it| it.name.len())
        };
        let kernel = match (name, module.kernels.as_slice()) {
            (_, []) => bail!("the source has no kernel"),
            (None, [only]) => only,
            (None, _) => bail!(
                "the source has several kernels; choose with --kernel: {}",
                names()
            ),
            (Some(name), _) => module
                .kernel(name)
                .or_else(|| by_title(name))
                .ok_or_else(|| {
                    anyhow!("there is no kernel '{name}'; the source has: {}", names())
                })?,
        };
        Ok(Signature {
            types: &module.types,
            kernel,
        })
    }

    pub fn name_of(&self, index: usize) -> &'a str {
        &self.kernel.params[index].name
    }

    /// What a launch file calls a parameter: its name, or its position if it has none.
    pub fn key(&self, index: usize) -> String {
        match self.name_of(index) {
            "" => index.to_string(),
            name => name.into(),
        }
    }

    /// The parameter with this name, or at this position counted from 0.
    pub fn position(&self, name: &str) -> Result<usize> {
        let params = &self.kernel.params;
        if self.kernel.is_shader() {
            let by_name = params.iter().position(|param| param.name == name);
            let found = by_name.or_else(|| self.at_place(Place::parse(name)?));
            return found.ok_or_else(|| anyhow!("the shader uses no binding '{name}'\n  {self}"));
        }
        let by_name = params.iter().position(|param| param.name == name);
        by_name
            .or_else(|| name.parse().ok().filter(|&index| index < params.len()))
            .ok_or_else(|| anyhow!("the kernel has no parameter '{name}'\n  {self}"))
    }

    /// A sampler that has a binding to itself needs no `.sampler`.
    pub(crate) fn at_place(&self, place: Place) -> Option<usize> {
        let find = |place| {
            let mut params = self.kernel.params.iter();
            params.position(|param| Place::of_parameter(self.types, param) == place)
        };
        let is_sampler = true;
        find(place).or_else(|| {
            find(Place {
                is_sampler,
                ..place
            })
        })
    }

    pub(crate) fn resolved(&self, index: usize) -> &'a Type {
        self.types.resolve(self.kernel.params[index].ty)
    }

    /// What a pointer parameter points to, or else the parameter itself.
    pub(crate) fn element(&self, index: usize) -> Element {
        let ty = match *self.resolved(index) {
            Type::Pointer { pointee, .. } => pointee,
            _ => self.kernel.params[index].ty,
        };
        let is_void = matches!(self.types.resolve(ty), Type::Void);
        Element {
            layout: Layout::of(self.types, ty),
            ty: Some(ty).filter(|_| !is_void),
        }
    }

    /// Whether its type lets the kernel write to it.
    pub fn is_writable(&self, index: usize) -> bool {
        self.resolved(index).is_output()
    }

    /// The parameter as the source declares it.
    pub fn declaration(&self, index: usize) -> String {
        let param = &self.kernel.params[index];
        let ty = self.types.name(param.ty);
        let access = match self.resolved(index) {
            Type::Image(_, Permission::ReadOnly) => "read_only ",
            Type::Image(_, Permission::WriteOnly) => "write_only ",
            Type::Image(_, Permission::ReadWrite) => "read_write ",
            _ => "",
        };
        let gap = if ty.ends_with('*') { "" } else { " " };
        format!("{access}{ty}{gap}{}", param.name)
    }

    /// A value that the parameter takes, as a launch file would hold it, for a launch of `items`
    /// work-items in groups of `group`.
    pub fn example(&self, index: usize, items: u64, group: u64) -> Value {
        match *self.resolved(index) {
            Type::Pointer {
                space: Space::Local,
                ..
            } => format!("local:{group}").into(),
            Type::Pointer { .. } if self.is_writable(index) => format!("zeros:{items}").into(),
            Type::Pointer { .. } => format!("range:{items}").into(),
            Type::Image(shape, _) => {
                let size = toml_counts(&[16; 3][..coordinate_count(shape)]);
                Value::from_iter([("image", size), ("format", "rgba:float".into())])
            }
            Type::Sampler => Value::from_iter([("sampler", "nearest,clamp-to-edge")]),
            _ => self.example_value(self.kernel.params[index].ty),
        }
    }

    fn example_value(&self, ty: TypeId) -> Value {
        let one = |scalar: Scalar| match scalar.is_float() {
            true => Value::from(1.0),
            false => Value::from(1),
        };
        match *self.types.resolve(ty) {
            Type::Scalar(scalar) => one(scalar),
            Type::Vector(scalar, lanes) => (0..lanes).map(|_| one(scalar)).collect(),
            Type::Array { length, .. } => format!("zeros:{length}").into(),
            Type::Record(id) => {
                let fields = named_fields(self.types, &self.types.records[id], 0, true);
                let fields = fields.iter().enumerate();
                fields
                    .filter(|(at, field)| field.is_required || *at == 0)
                    .map(|(_, field)| (field.name, self.example_value(field.ty)))
                    .collect()
            }
            _ => 0.into(),
        }
    }

    /// What a buffer or an image holds, given the launch's memories. `None` for other arguments.
    pub fn contents<'m>(
        &self,
        index: usize,
        arg: &Arg,
        memories: &'m [impl AsRef<[u8]>],
    ) -> Option<Contents<'m>> {
        let (memory, window) = arg.window()?;
        let bytes = &memories[memory].as_ref()[window];
        let name = self.name_of(index).to_owned();
        Some(match arg {
            Arg::Image { image, .. } => Contents {
                name,
                layout: Layout::of_pixel(image.format),
                bytes: without_pitches(image, bytes),
                image: Some(Image::packed(image.shape, image.format, image.size)),
                record: None,
            },
            _ => {
                let Element { layout, ty } = self.element(index);
                let is_record = |&ty: &TypeId| {
                    matches!(self.types.resolve(ty), Type::Record(_))
                        && self.types.size(ty) == layout.size as u64
                };
                let record = ty.filter(is_record);
                Contents {
                    name,
                    layout,
                    bytes: bytes.into(),
                    image: None,
                    record,
                }
            }
        })
    }
}

impl fmt::Display for Signature<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let params: Vec<_> = (0..self.kernel.params.len())
            .map(|at| self.declaration(at))
            .collect();
        write!(
            out,
            "kernel void {}({})",
            self.kernel.name,
            params.join(", ")
        )
    }
}

/// An image's pixels, with no gaps between its rows.
pub fn without_pitches<'m>(image: &Image, bytes: &'m [u8]) -> Cow<'m, [u8]> {
    let [width, height, depth] = image.size;
    let row = width as usize * image.format.pixel_size();
    if bytes.len() == row * (height * depth) as usize {
        return bytes.into();
    }
    let starts = (0..depth).flat_map(|z| (0..height).map(move |y| image.offset([0, y, z])));
    starts
        .flat_map(|start| &bytes[start as usize..][..row])
        .copied()
        .collect()
}

/// The elements of a buffer, or the pixels of an image.
pub struct Contents<'a> {
    pub name: String,
    pub layout: Layout,
    pub bytes: Cow<'a, [u8]>,
    pub image: Option<Image>,
    record: Option<TypeId>,
}

impl Contents<'_> {
    pub fn count(&self) -> usize {
        self.bytes.len() / self.layout.size
    }

    /// The count of elements along each dimension, the fastest first.
    pub fn extent(&self) -> Vec<u64> {
        match &self.image {
            Some(image) => image.size[..coordinate_count(image.shape)].to_vec(),
            None => vec![self.count() as u64],
        }
    }

    /// The text of one element: a struct in braces, or else its numbers with commas.
    pub fn element_text(&self, types: &Types, index: usize) -> String {
        let element = &self.bytes[index * self.layout.size..][..self.layout.size];
        match self.record {
            Some(ty) => text::value(types, ty, element),
            None => {
                let numbers = self.layout.numbers(element);
                numbers
                    .map(|(scalar, bits)| text::scalar(scalar, bits))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
        }
    }

    /// Writes `NAME = [1, 2.5, 3]`. A terminal gets only the two ends of a long buffer.
    pub fn print(
        &self,
        out: &mut impl io::Write,
        types: &Types,
        is_terminal: bool,
    ) -> io::Result<()> {
        const SHOWN_AT_EACH_END: usize = 32;
        let (count, kept) = (
            self.count(),
            SHOWN_AT_EACH_END.div_ceil(self.layout.slots.len()),
        );
        let is_shortened = is_terminal && count > 4 * kept;
        let skipped = if is_shortened {
            kept..count - kept
        } else {
            count..count
        };
        write!(out, "{} = [", self.name)?;
        for index in (0..skipped.start).chain(skipped.end..count) {
            if index == skipped.end {
                write!(out, ", ... {} more ...", skipped.len())?;
            }
            let separator = if index == 0 { "" } else { ", " };
            write!(out, "{separator}{}", self.element_text(types, index))?;
        }
        writeln!(out, "]")
    }

    /// An expression for one of its numbers, such as `out[7].x`.
    pub fn place(&self, index: usize, slot: usize) -> String {
        let mut rest = index as u64;
        let coordinates = self.extent().into_iter().map(|length| {
            let coordinate = rest % length;
            rest /= length;
            coordinate.to_string()
        });
        let coordinates = coordinates.collect::<Vec<_>>().join(",");
        format!(
            "{}[{coordinates}]{}",
            self.name, self.layout.slots[slot].member
        )
    }
}
